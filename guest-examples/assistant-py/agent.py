"""Streams a model's answer, and runs the tools that it asks for. The host holds the keys and counts the tokens."""

import json
from collections.abc import Generator

import agentyard
from agentyard import Ask, HostError, Message, Skill, llm, state, task, tools

INSTRUCTIONS = {"role": "system", "content": "You are a helpful assistant. Use the tools where they help."}


@agentyard.agent(
    name="Assistant",
    description="Answers with a language model and the granted tools, and remembers the conversation.",
    skills=[Skill("chat", "Chat", "Answers a question.", tags=["chat"], examples=["What is 1 + 2?"])],
    asks=[Ask.llm(why="Writes the answers.", required=True)],
)
def handle(message: Message) -> Generator[str, None, str]:
    earlier = state.context.get("conversation", [])
    added = [{"role": "user", "content": message.text}]
    offered = tools.for_model()
    # The grant's limits on tokens and time stop a model that never does.
    while True:
        answer = yield from llm.chat([INSTRUCTIONS, *earlier, *added], tools=offered)
        added.append(answer.message)
        if not answer.tool_calls:
            break
        added += [{"role": "tool", "tool_call_id": call.id, "content": run(call)} for call in answer.tool_calls]
    state.context.update("conversation", lambda conversation: conversation + added, default=[])
    return answer.text


def run(call: llm.ToolCall) -> str:
    """A failure goes back to the model, which can mend its call or explain."""
    task.progress(f"Calling {call.name}")
    try:
        result = tools.invoke(call.name, json.loads(call.arguments or "{}"))
    except HostError as error:
        return f"Error ({error.code}): {error}"
    except (TypeError, ValueError):
        return "Error: the arguments must be a JSON object."
    text = result.text or json.dumps(result.structured_content)
    return f"Error: {text}" if result.is_error else text
