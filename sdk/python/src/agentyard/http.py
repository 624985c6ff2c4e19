"""HTTP through the host, to the URLs that the grant allows: `http.get(url).text()`.

A refusal or a network fault raises `HostError`. Redirects are not followed. Timeouts are in seconds.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias, TypedDict, Unpack

from wit_world.imports import calls
from wit_world.imports import http as host

from ._boundary import binary, call, dump, string
from ._calls import Call, first_ready

__all__ = ["Call", "Pending", "Response", "first_ready", "get", "post", "request", "start"]

_Headers: TypeAlias = Mapping[str, str] | Iterable[tuple[str, str]]


class _Options(TypedDict, total=False):
    headers: _Headers
    body: bytes | str
    json: object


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
