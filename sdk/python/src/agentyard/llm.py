"""Language models, as the grant's `[llm]` names them: `llm.chat([{"role": "user", "content": "Hi"}]).result().text`.

Options and messages have OpenAI's form.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypedDict, Unpack

from wit_world.imports import calls
from wit_world.imports import llm as host

from ._boundary import dump
from ._calls import Done, Pending, read_json

__all__ = ["Chat", "Completion", "ToolCall", "chat"]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """The model's own text, which may not be valid JSON."""


@dataclass(frozen=True)
class Completion:
    message: dict[str, Any]
    """Can be added to the messages as it is."""
    finish_reason: str | None
    tokens: int

    @property
    def text(self) -> str:
        return self.message.get("content") or ""

    @property
    def tool_calls(self) -> list[ToolCall]:
        asked = self.message.get("tool_calls") or []
        return [ToolCall(each["id"], each["function"]["name"], each["function"]["arguments"]) for each in asked]


Chat: TypeAlias = Pending[Completion, str]
"""Its pieces are the answer's text as it streams."""


class _Options(TypedDict, total=False):
    model: str
    tools: list[dict[str, Any]]
    tool_choice: str | dict[str, Any]
    parallel_tool_calls: bool
    response_format: dict[str, Any]
    max_tokens: int
    temperature: float
    top_p: float
    stop: str | list[str]
    seed: int
    presence_penalty: float
    frequency_penalty: float
    reasoning_effort: str


def chat(messages: Iterable[dict[str, Any]], **options: Unpack[_Options]) -> Chat:
    """Starts a chat completion and returns at once. The default `model` is the first one granted."""
    return Pending(host.chat(dump({"messages": list(messages), **options})), _step)


def _step(handle: calls.Call) -> str | Done[Completion]:
    piece = read_json(handle)
    if "message" in piece:
        return Done(Completion(piece["message"], piece["finishReason"], piece["tokens"]))
    return str(piece["text"])
