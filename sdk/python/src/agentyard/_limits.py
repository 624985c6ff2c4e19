"""What Python cannot do in an agent, and the way round each."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import NoReturn

import componentize_py_runtime

_USE_HTTP = "Use httpx or agentyard.http, which go through the host, and add an [[http]] rule to the grant."
_OVERLAP = "To overlap requests, use agentyard.http.start and first_ready."
_NO_SOCKETS = f"An agent has no sockets, so socket, urllib and requests cannot connect. {_USE_HTTP}"
_NO_THREADS = f"An agent has no threads. Call the function directly. {_OVERLAP}"
NO_ASYNCIO = f"An agent cannot use asyncio. Write plain functions or generators, and use httpx.Client. {_OVERLAP}"

# The errors keep the types that libraries expect from these functions.
_REFUSED: list[tuple[str, str, type[Exception], str]] = [
    ("socket", "socket.__init__", OSError, _NO_SOCKETS),
    ("socket", "getaddrinfo", OSError, _NO_SOCKETS),
    ("socket", "gethostbyname", OSError, _NO_SOCKETS),
    # For https, these would otherwise complain of missing TLS support.
    ("urllib.request", "UnknownHandler.unknown_open", OSError, _NO_SOCKETS),
    ("urllib3.connectionpool", "HTTPConnectionPool.urlopen", OSError, _NO_SOCKETS),
    ("requests.adapters", "HTTPAdapter.send", OSError, _NO_SOCKETS),
    ("threading", "Thread.start", RuntimeError, _NO_THREADS),
    ("asyncio", "new_event_loop", RuntimeError, NO_ASYNCIO),
    ("asyncio.events", "new_event_loop", RuntimeError, NO_ASYNCIO),
    ("httpx", "AsyncHTTPTransport.__init__", RuntimeError, NO_ASYNCIO),
]


def _refusal(kind: type[Exception], message: str) -> Callable[..., NoReturn]:
    def refuse(*_args: object, **_kwargs: object) -> NoReturn:
        raise kind(message)

    return refuse


def explain_refusals() -> None:
    """In the modules imported so far, replaces what would fail obscurely with what fails helpfully."""
    for module, path, kind, message in _REFUSED:
        if module in sys.modules:
            *owners, name = path.split(".")
            setattr(reduce(getattr, owners, sys.modules[module]), name, _refusal(kind, message))


@contextmanager
def without_host() -> Iterator[None]:
    """A call to the host during the build would trap with no traceback, so it raises instead."""
    message = "Top-level code runs once, at build time, when there is no host. Move this call into the handler."
    runtime = vars(componentize_py_runtime)
    call_import = runtime["call_import"]
    runtime["call_import"] = _refusal(RuntimeError, message)
    try:
        yield
    finally:
        runtime["call_import"] = call_import


def advice(error: BaseException, *, building: bool) -> str | None:
    """The way round an error that comes from a missing module."""
    if isinstance(error, LookupError) and str(error).startswith("unknown encoding"):
        return "Only common codecs are bundled. Import its module, such as encodings.cp1251, at the top of agent.py."
    if not isinstance(error, ModuleNotFoundError) or error.name is None:
        return None
    if error.name in ("ssl", "_ssl"):
        return f"An agent has no ssl module; the host does TLS. {_USE_HTTP}"
    if not building:
        return f"Only modules imported at build time are bundled. Add `import {error.name}` at the top of agent.py."
    if error.name in sys.stdlib_module_names:
        return "This part of the standard library is not built for WebAssembly."
    return None if "." in error.name else "Add the package that provides it to `dependencies` in pyproject.toml."
