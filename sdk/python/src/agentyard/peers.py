"""Other agents, as the grant's `[[peers]]` name them: `peers.send("3 mugs", skill="place-order").data`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias, TypedDict, Unpack

from wit_world.imports import calls
from wit_world.imports import peers as host

from ._boundary import dump, optional_string, string
from ._calls import Done, Pending, milliseconds, read_json
from ._card import Skill
from ._message import Artifact, Content, Part, data_of, received_artifact, received_parts, text_of, wire_parts

__all__ = ["Delegation", "Peer", "Update", "cancel", "find", "send", "start"]


@dataclass(frozen=True)
class Peer:
    name: str
    description: str
    skills: list[Skill]


@dataclass(frozen=True)
class Update:
    """News of a peer's task."""

    peer: str
    task_id: str
    """Empty if the peer answered with a bare message."""
    context_id: str
    state: str
    """`working`, `completed`, `input-required`, `auth-required`, `rejected`, `failed` or `canceled`."""
    message: list[Part]
    """What the peer said with that state. May be empty."""
    artifacts: list[Artifact]
    """In the result, all of the task's artifacts. Before that, the chunk that just came, if any."""

    @property
    def text(self) -> str:
        """The message's text parts, one to a line."""
        return text_of(self.message)

    @property
    def data(self) -> Any:
        """The value of the first data part of the artifacts, or else of the message."""
        return data_of([part for artifact in self.artifacts for part in artifact.parts] + self.message)


Delegation: TypeAlias = Pending[Update, Update]
"""Its pieces are the updates before the last, which is its result."""


class _Options(TypedDict, total=False):
    peer: str | None
    skill: str | None
    task_id: str | None
    context_id: str | None
    key: str | None
    timeout: float | None
    metadata: Mapping[str, Any] | None


def find(skill: str | None = None) -> list[Peer]:
    """The granted peers that can be reached: all, or those with this skill id or tag."""
    with host.find(optional_string(skill)) as handle:
        found = read_json(handle)
    return [Peer(peer["name"], peer["description"], [_skill(each) for each in peer["skills"]]) for peer in found]


def send(content: Content, **options: Unpack[_Options]) -> Update:
    """Like `start`, but waits until the peer's turn has ended. A task that failed is a `state`, not an error."""
    return start(content, **options).result()


def start(
    content: Content,
    *,
    peer: str | None = None,
    skill: str | None = None,
    task_id: str | None = None,
    context_id: str | None = None,
    key: str | None = None,
    timeout: float | None = None,
    metadata: Mapping[str, Any] | None = None,
    stream: bool = False,
) -> Delegation:
    """Sends a message to a `peer`, or to the first with a `skill` that takes it, and returns at once.

    `task_id` answers that task's question. Within this task, sends with the same `key` and content are one message.
    After `timeout` seconds the call fails with `outcome-unknown`, and the peer's task goes on. With `stream`, there
    are updates to read before the result.
    """
    options = {
        "peer": peer,
        "skill": skill,
        "taskId": task_id,
        "contextId": context_id,
        "key": key,
        "timeoutMs": None if timeout is None else milliseconds(timeout),
        "metadata": None if metadata is None else dict(metadata),
        "stream": bool(stream),
    }
    given = {name: value for name, value in options.items() if value is not None}
    return Pending(host.send(wire_parts(content), dump(given)), _step)


def cancel(peer: str, task_id: str) -> Update:
    """Cancels a peer's task, and gives it as it then is."""
    pending: Delegation = Pending(host.cancel(string(peer), string(task_id)), _step)
    return pending.result()


def _step(handle: calls.Call) -> Update | Done[Update]:
    wire = host.next(handle)
    if wire is None:
        raise EOFError("the call ended without an answer")
    artifacts = [received_artifact(artifact) for artifact in wire.artifacts]
    update = Update(wire.peer, wire.task_id, wire.context_id, wire.state, received_parts(wire.message), artifacts)
    return Done(update) if wire.last else update


def _skill(fields: dict[str, Any]) -> Skill:
    """A remote peer's card may leave any of these out."""
    id, name, description = (fields.get(key, "") for key in ("id", "name", "description"))
    return Skill(id, name, description, fields.get("tags", ()), fields.get("examples", ()))
