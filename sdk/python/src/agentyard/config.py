"""The `[config]` table of the agent's grant. It never holds secrets."""

from typing import overload

from wit_world.imports import config as host

from ._boundary import string

__all__ = ["get"]


@overload
def get(key: str) -> str | None: ...
@overload
def get(key: str, default: str) -> str: ...
def get(key: str, default: str | None = None) -> str | None:
    """A string as it is, and any other value as JSON."""
    value = host.get(string(key))
    return default if value is None else value
