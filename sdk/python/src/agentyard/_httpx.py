"""Makes the host's HTTP client the default transport of httpx."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from . import http
from ._boundary import HostError

_ERRORS: dict[str, type[httpx.TransportError]] = {
    "not-granted": httpx.ConnectError,
    "unreachable": httpx.ConnectError,
    "busy": httpx.PoolTimeout,
    "invalid": httpx.LocalProtocolError,
}


@contextmanager
def _httpx_errors() -> Iterator[None]:
    try:
        yield
    except HostError as error:
        raise _ERRORS.get(error.code, httpx.ReadError)(str(error)) from error
    except TimeoutError as error:
        raise httpx.ReadTimeout(str(error)) from error


class _Body(httpx.SyncByteStream):
    def __init__(self, response: http.Response, timeout: float | None) -> None:
        self._response = response
        self._timeout = timeout

    def __iter__(self) -> Iterator[bytes]:
        with _httpx_errors():
            while (chunk := self._response.chunk(self._timeout)) is not None:
                yield chunk

    def close(self) -> None:
        self._response.close()


class HostTransport(httpx.BaseTransport):
    """Takes the arguments of `httpx.HTTPTransport`, though connections and TLS are the host's business."""

    def __init__(self, *_: object, **options: object) -> None:
        for option in ("proxy", "uds", "cert"):
            if options.get(option) is not None:
                raise ValueError(f"httpx's `{option}` cannot work in an agent, as the host makes the connections")

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        timeout = request.extensions.get("timeout", {}).get("read")
        headers = request.headers.multi_items()
        with _httpx_errors():
            response = http.request(
                request.method, str(request.url), headers=headers, body=request.read(), timeout=timeout
            )
        received = [(name.encode(), value.encode()) for name, value in response.headers]
        return httpx.Response(response.status, headers=received, stream=_Body(response, timeout))


def install() -> None:
    # httpx has no setting for its default transport, and libraries make their own clients.
    for module in (httpx, httpx._client):
        vars(module)["HTTPTransport"] = HostTransport
    # Its INFO lines would copy every URL, query included, to the operator's log.
    logging.getLogger("httpx").setLevel(logging.WARNING)
