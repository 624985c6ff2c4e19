"""Drives a host with the official Python client for A2A 1.0. Usage: python_1.py HOST_URL [JSONRPC|HTTP+JSON|GRPC]"""

import asyncio
import sys
from contextlib import AsyncExitStack
from uuid import uuid4

import grpc
import httpx
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_data_parts, get_message_text, new_data_part
from a2a.types import Part, TaskState
from a2a.utils.errors import TaskNotFoundError
from python_0_3 import CHUNKS, HOOK, SLEEP, STREAM_CHUNKS, check_signatures, raises


async def send(client, *parts, task_id=None):
    message = types.Message(message_id=str(uuid4()), role=types.Role.ROLE_USER, parts=parts, task_id=task_id)
    return [event async for event in client.send_message(types.SendMessageRequest(message=message))]


def streamed_parts(events):
    artifacts = [*events[0].task.artifacts, *(event.artifact_update.artifact for event in events)]
    return [part for artifact in artifacts for part in artifact.parts]


async def check_echo(echo):
    parts = [
        Part(text="héllo ☕"),
        Part(raw=b"\x00\xff\xfe", filename="a.bin", media_type="application/octet-stream"),
        new_data_part({"count": 3, "tags": ["a", None]}),
    ]
    [reply] = await send(echo, *parts)
    task = reply.task
    assert task.status.state == TaskState.TASK_STATE_COMPLETED and streamed_parts([reply]) == parts, task
    stored = await echo.get_task(types.GetTaskRequest(id=task.id))
    assert (stored.status, stored.artifacts) == (task.status, task.artifacts), stored
    page = await echo.list_tasks(types.ListTasksRequest(context_id=task.context_id))
    assert [listed.id for listed in page.tasks] == [task.id] and page.total_size == 1, page

    created = await echo.create_task_push_notification_config(
        types.TaskPushNotificationConfig(task_id=task.id, url=HOOK)
    )
    assert created.id and (created.task_id, created.url) == (task.id, HOOK), created
    name = {"task_id": task.id, "id": created.id}
    assert await echo.get_task_push_notification_config(types.GetTaskPushNotificationConfigRequest(**name)) == created
    await echo.delete_task_push_notification_config(types.DeleteTaskPushNotificationConfigRequest(**name))
    left = await echo.list_task_push_notification_configs(types.ListTaskPushNotificationConfigsRequest(task_id=task.id))
    assert not left.configs, left

    with raises(TaskNotFoundError):
        await echo.get_task(types.GetTaskRequest(id=str(uuid4())))


async def check_ordering(ordering):
    events = await send(ordering, Part(text="blue mugs"))
    task, status = events[0].task, events[-1].status_update.status
    assert status.state == TaskState.TASK_STATE_INPUT_REQUIRED, events
    assert "quantity of blue mugs" in get_message_text(status.message), status
    events = await send(ordering, Part(text="3"), task_id=task.id)
    assert events[-1].status_update.status.state == TaskState.TASK_STATE_COMPLETED, events
    order = {"orderId": f"order-{task.id}", "item": "blue mugs", "quantity": 3}
    assert get_data_parts(streamed_parts(events)) == [order], events


async def check_probe(starter, watcher):
    [started] = await send(starter, new_data_part(STREAM_CHUNKS))
    await asyncio.sleep(0.3)  # Some chunks then come in the snapshot, and the rest as updates.
    events = [event async for event in watcher.subscribe(types.SubscribeToTaskRequest(id=started.task.id))]
    assert events[-1].status_update.status.state == TaskState.TASK_STATE_COMPLETED, events
    assert [part.text for part in streamed_parts(events)] == CHUNKS, events

    [started] = await send(starter, new_data_part(SLEEP))
    canceled = await starter.cancel_task(types.CancelTaskRequest(id=started.task.id))
    assert canceled.status.state == TaskState.TASK_STATE_CANCELED, canceled


async def main(host, binding="JSONRPC"):
    async with httpx.AsyncClient(timeout=30) as http, AsyncExitStack() as clients:

        async def connect(agent, **options):
            config = ClientConfig(
                httpx_client=http,
                grpc_channel_factory=grpc.aio.insecure_channel,
                supported_protocol_bindings=[binding],
                **options,
            )
            return await clients.enter_async_context(await create_client(f"{host}/agents/{agent}", config))

        verify = await check_signatures(http, host)
        await check_echo(await connect("echo", streaming=False))
        await check_ordering(await connect("ordering"))
        await check_probe(await connect("probe", streaming=False, polling=True), await connect("probe"))
        # Only toolbox has an extended skill, but its card does not list gRPC.
        agent, skills = ("echo", ["echo"]) if binding == "GRPC" else ("toolbox", ["tools", "hidden"])
        request = types.GetExtendedAgentCardRequest()
        extended = await (await connect(agent)).get_extended_agent_card(request, signature_verifier=verify)
        assert [skill.id for skill in extended.skills] == skills, extended
    print("ok")


asyncio.run(main(sys.argv[1].rstrip("/"), *sys.argv[2:]))
