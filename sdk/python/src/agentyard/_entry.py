"""The component's exports. Importing this, at build time, loads the agent; every turn starts from the result."""

import gc
import importlib
import importlib.util
import logging
import sys

from wit_world import exports
from wit_world.imports import model

from . import _limits, _log
from ._boundary import printable
from ._handler import Agent, conclude, declared
from ._message import Message
from ._outcome import failed

_CODECS = (
    "ascii cp1252 idna latin_1 punycode raw_unicode_escape unicode_escape utf_8_sig "
    "utf_16 utf_16_be utf_16_le utf_32 utf_32_be utf_32_le"
)
# The standard library imports these on first use, which would be too late.
_BUNDLED = ["_strptime", "hashlib", "heapq", "socket", "warnings", *(f"encodings.{name}" for name in _CODECS.split())]


def _report_build_error(_kind: object, error: BaseException, _traceback: object) -> None:
    if advice := _limits.advice(error, building=True):
        error.add_note(advice)
    print(_log.trace(error), file=sys.stderr)


def _load() -> Agent:
    sys.excepthook = _report_build_error
    sys.dont_write_bytecode = True
    logging.root.setLevel(logging.INFO)
    for module in _BUNDLED:
        importlib.import_module(module)
    if importlib.util.find_spec("httpx"):
        from . import _httpx

        _httpx.install()

    # Once for the agent's top-level code, and again for the modules that it brings in.
    _limits.explain_refusals()
    with _limits.without_host():
        __import__("agent")
    _limits.explain_refusals()
    _log.install()

    if len(declared) != 1:
        raise RuntimeError(f"agent.py must mark one function with @agentyard.agent(...), but it marks {len(declared)}")
    return declared[0]


def _failure(error: BaseException) -> model.Outcome:
    """The caller gets the error's message; only the log gets the traceback."""
    reason = str(error) or type(error).__name__
    if advice := _limits.advice(error, building=False):
        error.add_note(advice)
        reason = f"{reason}. {advice}"
    _log.write(logging.ERROR, _log.trace(error))
    return failed(printable(reason))._wire


class Handler(exports.Handler):
    def describe(self) -> str:
        return _agent.card

    def handle(self, message: model.Message) -> model.Outcome:
        try:
            return conclude(_agent.function(Message(message)))._wire
        except BaseException as error:  # noqa: BLE001 - whatever escapes, even SystemExit, is a bare trap
            return _failure(error)


_agent = _load()
# A collection during a turn would otherwise write to, and so copy, every page of the snapshot.
gc.collect()
gc.freeze()
