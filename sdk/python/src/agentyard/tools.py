"""Tools on MCP servers, as the grant's `[[tools]]` name them: `tools.invoke("add", {"a": 1, "b": 2}).text`."""

import builtins
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Never

from wit_world.imports import calls
from wit_world.imports import tools as host

from ._boundary import dump, string
from ._calls import Done, Pending, read_json

__all__ = ["Result", "Tool", "for_model", "invoke", "list", "start"]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    input_schema: dict[str, Any]


@dataclass(frozen=True)
class Result:
    content: builtins.list[dict[str, Any]]
    """MCP's content blocks."""
    structured_content: Any
    is_error: bool
    """The tool ran, and reports a failure of its own."""

    @property
    def text(self) -> str:
        """The text blocks, one to a line."""
        return "\n".join(block["text"] for block in self.content if "text" in block)


def list() -> builtins.list[Tool]:
    with host.list() as handle:
        return [Tool(tool["name"], tool.get("description") or "", tool["inputSchema"]) for tool in read_json(handle)]


def for_model(tools: Iterable[Tool] | None = None) -> builtins.list[dict[str, Any]]:
    """The `tools` of `llm.chat`: these, or by default all that are granted."""
    chosen = list() if tools is None else tools
    functions = [
        {"name": tool.name, "description": tool.description, "parameters": tool.input_schema} for tool in chosen
    ]
    return [{"type": "function", "function": function} for function in functions]


def invoke(name: str, arguments: Mapping[str, Any] | None = None) -> Result:
    """Calls a tool and waits for its result."""
    return start(name, arguments).result()


def start(name: str, arguments: Mapping[str, Any] | None = None) -> Pending[Result, Never]:
    """Calls a tool and returns at once, so that several can be under way."""
    return Pending(host.invoke(string(name), dump(dict(arguments or {}))), _step)


def _step(handle: calls.Call) -> Done[Result]:
    fields = read_json(handle)
    return Done(Result(fields.get("content") or [], fields.get("structuredContent"), fields.get("isError") is True))
