"""HTTP through the host, to the URLs that the grant allows: `http.get(url).text()`.

A refusal or a network fault raises `HostError`. Redirects are not followed. Timeouts are in seconds.
"""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self, TypeAlias, TypedDict, TypeVar, Unpack

from wit_world.imports import calls
from wit_world.imports import http as host

from ._boundary import binary, call, dump, string

__all__ = ["Call", "Pending", "Response", "first_ready", "get", "post", "request", "start"]

_Headers: TypeAlias = Mapping[str, str] | Iterable[tuple[str, str]]
_LONGEST_WAIT_MS = 2**32 - 1


class _Options(TypedDict, total=False):
    headers: _Headers
    body: bytes | str
    json: object


class Call:
    """A call in flight. Closing it cancels it, as do dropping it and the end of the turn."""

    def __init__(self, handle: calls.Call) -> None:
        self._handle: calls.Call | None = handle

    def close(self) -> None:
        if self._handle is not None:
            self._handle.__exit__(None, None, None)
            self._handle = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> calls.Call:
        # The bindings trap on a handle that was released.
        if self._handle is None:
            raise ValueError("the call is closed, or its response was already taken")
        return self._handle

    def _ready(self, timeout: float | None) -> calls.Call:
        if timeout is not None and first_ready([self], timeout) is None:
            raise TimeoutError(f"no answer within {timeout:g} s")
        return self._open()


class Response(Call):
    """The status and headers have come. Iterating gives the pieces of the body as they arrive."""

    def __init__(self, handle: calls.Call, head: host.Head) -> None:
        super().__init__(handle)
        self.status: int = head.status
        self.headers: list[tuple[str, str]] = head.headers
        self._body: bytes | None = None

    def header(self, name: str) -> str | None:
        return next((value for key, value in self.headers if key == name.lower()), None)

    def chunk(self, timeout: float | None = None) -> bytes | None:
        """The next piece of the body, or None at its end."""
        return call(self._ready(timeout).read)

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.chunk, None)

    def read(self) -> bytes:
        """The body, less any pieces already taken."""
        if self._body is None:
            self._body = b"".join(self)
        return self._body

    def text(self, encoding: str = "utf-8") -> str:
        return self.read().decode(encoding)

    def json(self) -> Any:
        return json.loads(self.read())


class Pending(Call):
    """A request under way."""

    def response(self, timeout: float | None = None) -> Response:
        """Waits for the status and headers. The response then owns the call."""
        handle = self._ready(timeout)
        response = Response(handle, call(host.response, handle))
        self._handle = None
        return response


def start(method: str, url: str, *, headers: _Headers = (), body: bytes | str = b"", json: object = None) -> Pending:
    """Sends a request and returns at once, so that several can be under way."""
    pairs = headers.items() if isinstance(headers, Mapping) else headers
    fields = [(string(name), string(value)) for name, value in pairs]
    if json is not None:
        body = dump(json)
        if all(name.lower() != "content-type" for name, _ in fields):
            fields.append(("content-type", "application/json"))
    content = body.encode() if isinstance(body, str) else binary(body)
    return Pending(host.send(host.Request(string(method), string(url), fields, content)))


def request(method: str, url: str, *, timeout: float | None = None, **options: Unpack[_Options]) -> Response:
    """Sends a request and waits for the status and headers."""
    with start(method, url, **options) as pending:
        return pending.response(timeout)


def get(url: str, *, timeout: float | None = None, headers: _Headers = ()) -> Response:
    return request("GET", url, timeout=timeout, headers=headers)


def post(url: str, *, timeout: float | None = None, **options: Unpack[_Options]) -> Response:
    return request("POST", url, timeout=timeout, **options)


C = TypeVar("C", bound=Call)


def first_ready(pending: Iterable[C], timeout: float | None = None) -> C | None:
    """One whose `response` or `chunk` would not wait, or None if the timeout comes first or there are no calls."""
    pending = list(pending)
    milliseconds = None if timeout is None else math.ceil(min(max(timeout * 1000, 0), _LONGEST_WAIT_MS))
    position = calls.wait([each._open() for each in pending], milliseconds)
    return None if position is None else pending[position]
