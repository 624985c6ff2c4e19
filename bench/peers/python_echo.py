"""The peer: an echo server on the official Python SDK, in one process on uvloop and httptools."""

import contextlib
import os
import socket
import sys
from collections.abc import AsyncIterator

import uvicorn
from a2a import types
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import DatabaseTaskStore, InMemoryTaskStore, TaskStore, TaskUpdater
from sqlalchemy.ext.asyncio import create_async_engine
from starlette.applications import Starlette

EVERY_EVENT = "--every-event" in sys.argv


class Echo(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        """Publishes what agentyard does, or else only the finished task: the least work that the SDK can be given."""
        assert context.message is not None
        task = types.Task(id=context.task_id, context_id=context.context_id, history=[context.message])
        if EVERY_EVENT:
            task.status.state = types.TaskState.TASK_STATE_WORKING
            await event_queue.enqueue_event(task)
            updater = TaskUpdater(event_queue, task.id, task.context_id)
            await updater.add_artifact(list(context.message.parts), last_chunk=True)
            await updater.complete()
        else:
            task.status.state = types.TaskState.TASK_STATE_COMPLETED
            task.artifacts.add(artifact_id="echo", parts=context.message.parts)
            await event_queue.enqueue_event(task)

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise types.TaskNotCancelableError


card = types.AgentCard(
    name="Echo",
    description="Returns what it was sent.",
    version="1",
    supported_interfaces=[
        types.AgentInterface(url="http://127.0.0.1/", protocol_binding="JSONRPC", protocol_version="1.0")
    ],
    capabilities=types.AgentCapabilities(streaming=False),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[types.AgentSkill(id="echo", name="Echo", description="Returns what it was sent.", tags=["test"])],
)
store: TaskStore = InMemoryTaskStore()
if url := os.environ.get("DATABASE_URL"):
    store = DatabaseTaskStore(create_async_engine(url.replace("postgres:", "postgresql+asyncpg:"), pool_size=32))
handler = DefaultRequestHandler(Echo(), store, card)


@contextlib.asynccontextmanager
async def lifespan(_: Starlette) -> AsyncIterator[None]:
    if isinstance(store, DatabaseTaskStore):
        await store.initialize()
    yield


application = Starlette(routes=create_jsonrpc_routes(handler, "/"), lifespan=lifespan)
listener = socket.create_server(("127.0.0.1", 0))
print(f"serving at http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
uvicorn.Server(uvicorn.Config(application, loop="uvloop", http="httptools", log_level="warning")).run([listener])
