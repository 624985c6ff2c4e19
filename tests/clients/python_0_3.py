"""Drives a host with the official Python client for A2A 0.3. Usage: python_0_3.py HOST_URL"""

import asyncio
import sys
from contextlib import contextmanager
from uuid import uuid4

import httpx
from a2a import client as sdk
from a2a import types
from a2a.utils import signing
from jwt import PyJWKSet

# python_1.py imports what comes before `message`, which is the same in both generations of the SDK.
HOOK = "https://example.com/hook"  # Only ever set on a finished task, so never called.
CHUNKS = [str(number) for number in range(20)]
STREAM_CHUNKS = {"steps": [{"do": "chunks", "count": len(CHUNKS), "delay_ms": 100}]}
SLEEP = {"steps": [{"do": "sleep", "ms": 60_000}]}


@contextmanager
def raises(kind):
    caught = []
    try:
        yield caught
    except kind as error:
        caught.append(error)
    assert caught, f"expected {kind.__name__}"


async def check_signatures(http, host):
    """Returns the verifier that the host's cards passed."""
    keys = PyJWKSet.from_dict((await http.get(f"{host}/.well-known/jwks.json")).json())
    verify = signing.create_signature_verifier(lambda kid, _: keys[kid], [key.algorithm_name for key in keys.keys])
    for agent, headers in [("ordering", {}), ("toolbox", {}), ("toolbox", {"X-Forwarded-For": "203.0.113.7"})]:
        resolver = sdk.A2ACardResolver(http, f"{host}/agents/{agent}")
        card = await resolver.get_agent_card(http_kwargs={"headers": headers}, signature_verifier=verify)
        assert ("bearer" in (card.security_schemes or {})) == bool(headers), card
        card.description += " Tampered."
        with raises(signing.InvalidSignaturesError):
            verify(card)
    return verify


def message(*parts, task_id=None):
    return types.Message(message_id=str(uuid4()), role="user", parts=list(parts), task_id=task_id)


async def stream(client, request):
    """Returns the task as the SDK assembled it, and the last update."""
    return [event async for event in client.send_message(request)][-1]


async def check_echo(echo):
    sent = message(
        types.TextPart(text="héllo ☕"),
        types.FilePart(file=types.FileWithBytes(bytes="AP/+", name="a.bin", mime_type="application/octet-stream")),
        types.DataPart(data={"count": 3, "tags": ["a", None]}),
    )
    task, _ = await stream(echo, sent)
    assert task.status.state == "completed" and task.artifacts[0].parts == sent.parts, task
    stored = await echo.get_task(types.TaskQueryParams(id=task.id))
    assert (stored.status, stored.artifacts) == (task.status, task.artifacts), stored

    # This client has no call that deletes a config.
    config = types.PushNotificationConfig(id="hook", url=HOOK)
    push = types.TaskPushNotificationConfig(task_id=task.id, push_notification_config=config)
    assert await echo.set_task_callback(push) == push
    name = types.GetTaskPushNotificationConfigParams(id=task.id, push_notification_config_id="hook")
    assert await echo.get_task_callback(name) == push

    with raises(sdk.errors.A2AClientJSONRPCError) as caught:
        await echo.get_task(types.TaskQueryParams(id=str(uuid4())))
    assert caught[0].error.code == types.TaskNotFoundError().code, caught


async def check_ordering(ordering):
    task, last = await stream(ordering, message(types.TextPart(text="blue mugs")))
    assert task.status.state == "input-required" and last.final, last
    assert "quantity of blue mugs" in task.status.message.parts[0].root.text, task
    done, last = await stream(ordering, message(types.TextPart(text="3"), task_id=task.id))
    assert done.status.state == "completed" and last.final, last
    assert done.artifacts[0].parts[0].root.data == {"orderId": f"order-{task.id}", "item": "blue mugs", "quantity": 3}


async def check_probe(starter, watcher):
    task, _ = await stream(starter, message(types.DataPart(data=STREAM_CHUNKS)))
    await asyncio.sleep(0.3)  # Some chunks then come in the snapshot, and the rest as updates.
    done, _ = [event async for event in watcher.resubscribe(types.TaskIdParams(id=task.id))][-1]
    assert done.status.state == "completed", done
    assert [part.root.text for artifact in done.artifacts for part in artifact.parts] == CHUNKS, done

    task, _ = await stream(starter, message(types.DataPart(data=SLEEP)))
    assert (await starter.cancel_task(types.TaskIdParams(id=task.id))).status.state == "canceled"


async def main(host):
    async with httpx.AsyncClient(timeout=30) as http:

        def connect(agent, **options):
            return sdk.ClientFactory.connect(f"{host}/agents/{agent}", sdk.ClientConfig(httpx_client=http, **options))

        verify = await check_signatures(http, host)
        await check_echo(await connect("echo", streaming=False))
        await check_ordering(await connect("ordering"))
        await check_probe(await connect("probe", streaming=False, polling=True), await connect("probe"))
        extended = await (await connect("toolbox")).get_card(signature_verifier=verify)
        assert [skill.id for skill in extended.skills] == ["tools", "hidden"], extended
    print("ok")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1].rstrip("/")))
