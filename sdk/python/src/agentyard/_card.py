"""What an agent says about itself. The host builds the Agent Card from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self


@dataclass(frozen=True)
class Skill:
    id: str
    name: str
    description: str
    tags: Sequence[str] = ()
    examples: Sequence[str] = ()


@dataclass(frozen=True)
class Extension:
    """An A2A extension. The host refuses a caller who does not activate a required one."""

    uri: str
    description: str
    required: bool = False
    params: Mapping[str, Any] = field(default_factory=dict)


class Ask:
    """A permission that the agent would like, and why. The host will not serve it without a `required` one."""

    def __init__(self, kind: str, *, why: str, required: bool = False, **fields: object) -> None:
        self.fields = {"kind": kind, "why": why, "required": required, **fields}

    @classmethod
    def http(cls, url: str, methods: Sequence[str] = ("GET",), *, why: str, required: bool = False) -> Self:
        return cls("http", url=url, methods=methods, why=why, required=required)

    @classmethod
    def config(cls, key: str, *, why: str, required: bool = False) -> Self:
        return cls("config", key=key, why=why, required=required)

    @classmethod
    def files(cls, path: str, *, write: bool = False, why: str, required: bool = False) -> Self:
        """A folder to read at this path, or with `write` an empty one to write in during each turn."""
        return cls("files", path=path, write=write, why=why, required=required)

    @classmethod
    def agent_state(cls, *, why: str, required: bool = False) -> Self:
        """State that all of the agent's callers share."""
        return cls("state", scope="agent", why=why, required=required)

    @classmethod
    def peer(cls, name: str, *, why: str, required: bool = False) -> Self:
        return cls("peer", name=name, why=why, required=required)

    @classmethod
    def tool(cls, name: str, *, why: str, required: bool = False) -> Self:
        return cls("tool", name=name, why=why, required=required)

    @classmethod
    def llm(cls, *, why: str, required: bool = False) -> Self:
        return cls("llm", why=why, required=required)
