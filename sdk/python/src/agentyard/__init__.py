"""Write an agentyard agent in Python: one function in agent.py, marked with `@agentyard.agent`.

The comments in the WIT files are the reference for what each import does.
"""

from . import config, http, llm, peers, state, task, tools
from ._boundary import HostError
from ._calls import Pending, first_ready
from ._card import Ask, Extension, Skill
from ._handler import Result, agent
from ._message import Artifact, Content, Data, File, Link, Message, Part, Text
from ._outcome import Outcome, auth_required, completed, failed, input_required, rejected, reply

__all__ = [
    "Artifact",
    "Ask",
    "Content",
    "Data",
    "Extension",
    "File",
    "HostError",
    "Link",
    "Message",
    "Outcome",
    "Part",
    "Pending",
    "Result",
    "Skill",
    "Text",
    "agent",
    "auth_required",
    "completed",
    "config",
    "failed",
    "first_ready",
    "http",
    "input_required",
    "llm",
    "peers",
    "rejected",
    "reply",
    "state",
    "task",
    "tools",
]
