"""What crosses to and from the host. The bindings trap on a value of the wrong type, so it is checked here first."""

import json
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

from componentize_py_types import Err

P = ParamSpec("P")
T = TypeVar("T")

_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


class HostError(Exception):
    """The host did not do what was asked. `code` says why, for example `not-granted` or `quota`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def call(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    try:
        return function(*args, **kwargs)
    except Err as error:
        raise HostError(error.value.code, error.value.message) from None


def string(value: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected str, not {type(value).__name__}")
    if not value.isascii():
        value.encode()  # Raises on a lone surrogate.
    return value


def optional_string(value: str | None) -> str | None:
    return None if value is None else string(value)


def printable(text: str) -> str:
    """For logs and error messages, which must get through whatever they hold."""
    return text.encode(errors="backslashreplace").decode()


def binary(value: bytes | bytearray | memoryview) -> bytes:
    return value if type(value) is bytes else memoryview(value).tobytes()


def dump(value: object) -> str:
    return string(_ENCODER.encode(value))


def dump_object(fields: Mapping[str, Any] | None) -> str | None:
    return None if fields is None else dump(dict(fields))


def load_object(text: str | None) -> dict[str, Any]:
    return json.loads(text) if text else {}
