"""The author's function: how it is declared, and what its result means."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, TypeAlias, TypeVar

from . import task
from ._boundary import dump
from ._card import Ask, Extension, Skill
from ._limits import NO_ASYNCIO
from ._message import Artifact, Content, Message
from ._outcome import Outcome, completed

Result: TypeAlias = Outcome | Artifact | Content | Iterator[Artifact | Content] | None
"""What a handler may return. An iterator, such as a generator, is streamed."""

F = TypeVar("F", bound=Callable[[Message], Result])


@dataclass(frozen=True)
class Agent:
    card: str
    function: Callable[[Message], Result]


declared: list[Agent] = []


def agent(
    *,
    description: str,
    name: str | None = None,
    version: str | None = None,
    skills: Sequence[Skill] = (),
    extended_skills: Sequence[Skill] = (),
    input_modes: Sequence[str] = (),
    output_modes: Sequence[str] = (),
    extensions: Sequence[Extension] = (),
    asks: Sequence[Ask] = (),
    may_reply: bool = False,
    card: Mapping[str, Any] | None = None,
) -> Callable[[F], F]:
    """Marks the function that handles each message.

    The host refuses parts that are not among the `input_modes`; by default it takes any. Only the authenticated
    extended card shows `extended_skills`. `card` sets any other key, such as `provider` or `iconUrl`.
    """
    optional = {
        "name": name,
        "version": version,
        "skills": [asdict(skill) for skill in skills],
        "extendedSkills": [asdict(skill) for skill in extended_skills],
        "defaultInputModes": input_modes,
        "defaultOutputModes": output_modes,
        "extensions": [asdict(extension) for extension in extensions],
        "asks": [ask.fields for ask in asks],
        "mayReply": may_reply,
    }
    fields = {"description": description, **{key: value for key, value in optional.items() if value}, **(card or {})}

    def declare(function: F) -> F:
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(NO_ASYNCIO)
        declared.append(Agent(dump(fields), function))
        return function

    return declare


def conclude(result: Result) -> Outcome:
    if isinstance(result, Outcome):
        return result
    if result is None or isinstance(result, str):
        return completed(result or "")
    if isinstance(result, Iterator):
        return conclude(_stream(result))
    return completed("", result)


def _stream(chunks: Iterator[Artifact | Content]) -> Result:
    """Publishes each chunk as it is yielded, and gives what the generator returned."""
    stream = task.Stream()
    while True:
        try:
            chunk = next(chunks)
        except StopIteration as end:
            result: Result = end.value
            return result
        if isinstance(chunk, Artifact):
            task.publish(chunk)
        else:
            stream.send(chunk)
