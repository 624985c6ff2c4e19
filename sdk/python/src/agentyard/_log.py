"""Carries `logging` and tracebacks to the operator's log. The host itself collects what is printed."""

import logging
import re
import sys
import traceback

from wit_world.imports import log as host

from ._boundary import printable

# The build mounts the project, the SDK and the packages as /0, /1 and /2.
_MOUNT = re.compile(r'(?<=File ")/\d+/')
_LEVELS = [(logging.ERROR, host.Level.ERROR), (logging.WARNING, host.Level.WARN), (logging.INFO, host.Level.INFO)]


def write(level: int, text: str) -> None:
    host.write(next((ours for least, ours in _LEVELS if level >= least), host.Level.DEBUG), printable(text))


def trace(error: BaseException) -> str:
    return _MOUNT.sub("", "".join(traceback.format_exception(error))).rstrip()


class _HostHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            write(record.levelno, self.format(record))
        except Exception:  # noqa: BLE001 - a faulty log call must not fail the turn
            self.handleError(record)


def install() -> None:
    """Takes the place of any console handler from `logging.basicConfig`, whose lines would lose their level."""
    handler = _HostHandler()
    for other in logging.root.handlers[:]:
        if isinstance(other, logging.StreamHandler) and other.stream in (sys.stdout, sys.stderr):
            handler.setFormatter(other.formatter)
            logging.root.removeHandler(other)
    logging.root.addHandler(handler)
