"""An agent on the official Python SDK's server, of either generation. It asks for a name, then says hello.

Usage: python_server.py [JSONRPC|HTTP+JSON|blocking], where `blocking` is JSON-RPC without streaming.
"""

import socket
import sys
from importlib.metadata import version

import uvicorn
from a2a import types
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette

OLD = version("a2a-sdk").startswith("0.")

if OLD:
    from a2a.server.apps import A2ARESTFastAPIApplication, A2AStarletteApplication
    from a2a.utils import new_task
else:
    from a2a.helpers import new_task_from_user_message as new_task
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes


def text(words):
    return [types.Part(types.TextPart(text=words)) if OLD else types.Part(text=words)]


class Greeter(AgentExecutor):
    async def execute(self, context, event_queue):
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        if context.current_task:
            await task.add_artifact(text(f"hello {context.get_user_input()}"))
            await task.complete()
        else:
            await event_queue.enqueue_event(new_task(context.message))
            await task.requires_input(task.new_agent_message(text("name?")), **({"final": True} if OLD else {}))

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def application(url, form="JSONRPC"):
    binding = {"JSONRPC": "JSONRPC", "HTTP+JSON": "HTTP+JSON", "blocking": "JSONRPC"}[form]
    about = {
        "name": "Greeter",
        "description": "Says hello.",
        "version": "1.0.0",
        "capabilities": types.AgentCapabilities(streaming=form != "blocking"),
        "default_input_modes": ["text/plain"],
        "default_output_modes": ["text/plain"],
        "skills": [types.AgentSkill(id="greet", name="Greet", description="Says hello.", tags=["test"])],
    }
    if OLD:
        card = types.AgentCard(url=url, preferred_transport=binding, **about)
        builder = A2AStarletteApplication if binding == "JSONRPC" else A2ARESTFastAPIApplication
        return builder(card, DefaultRequestHandler(Greeter(), InMemoryTaskStore())).build()
    interface = types.AgentInterface(url=url, protocol_binding=binding, protocol_version="1.0")
    card = types.AgentCard(supported_interfaces=[interface], **about)
    handler = DefaultRequestHandler(Greeter(), InMemoryTaskStore(), card)
    routes = create_jsonrpc_routes(handler, "/") if binding == "JSONRPC" else create_rest_routes(handler)
    return Starlette(routes=create_agent_card_routes(card) + routes)


listener = socket.create_server(("127.0.0.1", 0))
address = f"http://127.0.0.1:{listener.getsockname()[1]}"
server = uvicorn.Server(uvicorn.Config(application(address, *sys.argv[1:]), log_level="warning"))
print(f"serving at {address}", flush=True)
server.run([listener])
