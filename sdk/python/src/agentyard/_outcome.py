"""The ways in which a turn ends.

Each takes what to say, then any artifacts. `details` may hold the `metadata`, `extensions` and `referenceTaskIds`
of what is said.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from wit_world.imports import model

from ._boundary import dump_object
from ._message import Artifact, Content, wire_artifact, wire_message

_Details: TypeAlias = Mapping[str, Any] | None


class Outcome:
    """Made by `completed`, `reply`, `input_required`, `auth_required`, `rejected` or `failed`."""

    __slots__ = ("_wire",)

    def __init__(
        self, ending: model.Ending, say: Content, artifacts: Sequence[Artifact | Content], details: _Details
    ) -> None:
        results = [wire_artifact(artifact) for artifact in artifacts]
        self._wire = model.Outcome(ending, wire_message(say), dump_object(details), results)


def completed(summary: Content, *artifacts: Artifact | Content, details: _Details = None) -> Outcome:
    """Some clients show only the summary, so put the gist of the result in it."""
    return Outcome(model.Ending.COMPLETED, summary, artifacts, details)


def reply(answer: Content, *, details: _Details = None) -> Outcome:
    """A bare message and no task. Needs `may_reply=True` in `@agent`."""
    return Outcome(model.Ending.REPLY, answer, (), details)


def input_required(question: Content, *artifacts: Artifact | Content, details: _Details = None) -> Outcome:
    """Pauses the task. The answer arrives in a new turn, in a fresh instance."""
    return Outcome(model.Ending.INPUT_REQUIRED, question, artifacts, details)


def auth_required(instructions: Content, *artifacts: Artifact | Content, details: _Details = None) -> Outcome:
    """Pauses the task until the caller has obtained authorization and sends another message."""
    return Outcome(model.Ending.AUTH_REQUIRED, instructions, artifacts, details)


def rejected(reason: Content, *artifacts: Artifact | Content, details: _Details = None) -> Outcome:
    return Outcome(model.Ending.REJECTED, reason, artifacts, details)


def failed(reason: Content, *artifacts: Artifact | Content, details: _Details = None) -> Outcome:
    return Outcome(model.Ending.FAILED, reason, artifacts, details)
