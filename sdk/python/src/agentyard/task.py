"""The task that this turn belongs to."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from wit_world.imports import model
from wit_world.imports import task as host

from ._boundary import call, dump_object, load_object, optional_string, string
from ._message import Artifact, Content, Message, wire_artifact, wire_message, wire_parts

__all__ = ["Caller", "Info", "Stream", "history", "info", "progress", "publish", "read"]


@dataclass(frozen=True)
class Caller:
    """As the host authenticated it. If other agents passed the call on, this is the original caller."""

    id: str
    """Anonymous callers all share one id."""
    anonymous: bool
    scopes: list[str]
    claims: dict[str, Any]
    """Those of the caller's token, if it had one."""
    via: list[str]
    """The agents that passed the call on, in order."""


@dataclass(frozen=True)
class Info:
    task_id: str
    context_id: str
    turn: int
    """Counts from 1."""
    caller: Caller
    trace_id: str
    """The W3C trace id of this turn."""
    deadline: datetime
    """When the turn times out."""
    accepted_output_modes: list[str]
    extensions: list[str]
    """The agent's extensions that the caller activated."""
    metadata: dict[str, Any]
    """The request's metadata."""


def info() -> Info:
    fields = load_object(host.info())
    caller = fields["caller"]
    return Info(
        task_id=fields["taskId"],
        context_id=fields["contextId"],
        turn=fields["turn"],
        caller=Caller(caller["id"], caller["anonymous"], caller["scopes"], caller["claims"] or {}, caller["via"]),
        trace_id=fields["traceId"],
        deadline=datetime.fromisoformat(fields["deadline"]),
        accepted_output_modes=fields["acceptedOutputModes"],
        extensions=fields["extensions"],
        metadata=fields["metadata"] or {},
    )


def history() -> list[Message]:
    """The earlier messages of this task, oldest first: the caller's, and the agent's questions."""
    return [Message(message) for message in host.history()]


def read(id: str) -> dict[str, Any]:
    """This task, or one that the current message refers to, as an A2A Task."""
    return load_object(call(host.read, string(id)))


def progress(say: Content = "", *, details: Mapping[str, Any] | None = None) -> None:
    """Tells the caller that work goes on."""
    host.progress(wire_message(say), dump_object(details))


def publish(artifact: Artifact | Content) -> str:
    """Adds a whole artifact now, and returns its id."""
    return host.publish(wire_artifact(artifact), False, True)


class Stream:
    """One artifact, sent in chunks as they are made."""

    def __init__(self, name: str | None = None) -> None:
        self._name = optional_string(name)
        self._id: str | None = None

    def send(self, chunk: Content, *, last: bool = False) -> None:
        artifact = model.Artifact(self._id, self._name, wire_parts(chunk), None)
        self._id = host.publish(artifact, self._id is not None, bool(last))
        self._name = None
