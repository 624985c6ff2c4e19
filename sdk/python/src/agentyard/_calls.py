"""What requests, delegations, chats and tool calls share: they run in the host, so several can be under way."""

import json
import math
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from wit_world.imports import calls

from ._boundary import HostError, call

_LONGEST_WAIT_MS = 2**32 - 1

C = TypeVar("C", bound="Call")
Result = TypeVar("Result")
Piece = TypeVar("Piece")


class Call:
    """A call in flight. Closing it cancels it, as do dropping it and the end of the turn. A peer's task goes on."""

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


def first_ready(pending: Iterable[C], timeout: float | None = None) -> C | None:
    """One that has news or is over, or None if the timeout, in seconds, comes first or there are no calls."""
    pending = list(pending)
    if over := [each for each in pending if each._handle is None]:
        return over[0]
    position = calls.wait([each._open() for each in pending], None if timeout is None else milliseconds(timeout))
    return None if position is None else pending[position]


def milliseconds(seconds: float) -> int:
    return math.ceil(min(max(seconds * 1000, 0), _LONGEST_WAIT_MS))


@dataclass(frozen=True)
class Done(Generic[Result]):
    result: Result


class Pending(Call, Generic[Result, Piece]):
    """A call that gives any number of pieces, and then a result."""

    def __init__(self, handle: calls.Call, step: Callable[[calls.Call], Piece | Done[Result]]) -> None:
        super().__init__(handle)
        self._step = step
        self._end: Done[Result] | HostError | None = None

    def read(self, timeout: float | None = None) -> Piece | None:
        """Waits for the next piece. None means that the result has come."""
        if self._end is None:
            try:
                step = call(self._step, self._ready(timeout))
                if not isinstance(step, Done):
                    return step
                self._end = step
            except HostError as error:
                self._end = error
            self.close()
        if isinstance(self._end, HostError):
            raise self._end
        return None

    def result(self) -> Result:
        """Waits for the result, and skips any pieces that were not read."""
        while not isinstance(self._end, Done):
            self.read()
        return self._end.result

    def __iter__(self) -> Generator[Piece, None, Result]:
        """Yields the pieces and returns the result, so `yield from` gives both."""
        while (piece := self.read()) is not None:
            yield piece
        return self.result()


def read_json(handle: calls.Call) -> Any:
    """The next piece of a call whose pieces are JSON."""
    piece = call(handle.read)
    if piece is None:
        raise EOFError("the call ended without an answer")
    return json.loads(piece)
