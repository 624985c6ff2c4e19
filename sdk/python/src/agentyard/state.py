"""Durable values, kept as JSON: `state.task.set("cart", cart)`."""

import copy
import json
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from wit_world.imports import state as host

from ._boundary import binary, call, dump, string

__all__ = ["Scope", "agent", "context", "task"]

T = TypeVar("T")


class Scope:
    """A write is on disk when it returns, and stays if the turn then fails. A refusal raises `HostError`."""

    def __init__(self, scope: host.Scope) -> None:
        self._scope = scope

    def get(self, key: str, default: Any = None) -> Any:
        stored = self.get_bytes(key)
        return default if stored is None else json.loads(stored)

    def set(self, key: str, value: object) -> None:
        self.set_bytes(key, dump(value).encode())

    def remove(self, key: str) -> None:
        self.set_bytes(key, None)

    def update(self, key: str, change: Callable[[Any], T], default: Any = None) -> T:
        """Stores what `change` makes of the current value, and returns it.

        If another turn wrote in between, `change` runs again on the newer value, so no update is lost.
        """
        while True:
            seen = self.get_bytes(key)
            # `change` may alter its argument, and may run again.
            value = change(copy.deepcopy(default) if seen is None else json.loads(seen))
            if self.swap_bytes(key, seen, dump(value).encode()):
                return value

    def keys(self, prefix: str = "") -> Iterator[str]:
        """Every key that starts with `prefix`, in byte order."""
        after = None
        while page := call(host.keys, self._scope, string(prefix), after):
            yield from page
            after = page[-1]

    def get_bytes(self, key: str) -> bytes | None:
        return call(host.get, self._scope, string(key))

    def set_bytes(self, key: str, value: bytes | None) -> None:
        call(host.set, self._scope, string(key), _optional(value))

    def swap_bytes(self, key: str, expected: bytes | None, value: bytes | None) -> bool:
        """Writes only if the key holds `expected` (None: is absent), and returns whether it did."""
        return call(host.swap, self._scope, string(key), _optional(expected), _optional(value))


def _optional(value: bytes | None) -> bytes | None:
    return None if value is None else binary(value)


task = Scope(host.Scope.TASK)
"""Shared by the turns of this task."""
context = Scope(host.Scope.CONTEXT)
"""Shared by this caller's tasks in this context."""
agent = Scope(host.Scope.AGENT)
"""Shared by every task of this agent, whoever called. Off unless granted."""
