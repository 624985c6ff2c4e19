"""Places an order through the official `mcp` package's client, of either generation, and prints the protocol version.

Usage: mcp_client.py URL [KEY [ISSUER]], where URL ends in /mcp. With ISSUER, it signs in there as alice.
"""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from importlib.metadata import version
from unittest.mock import AsyncMock

import mcp
from mcp.client.auth.extensions.client_credentials import ClientCredentialsOAuthProvider
from mcp.client.streamable_http import streamable_http_client

OLD = version("mcp").startswith("1.")

if OLD:
    from httpx import AsyncClient
else:
    from httpx2 import AsyncClient


def sign_in(url, issuer):
    empty_storage = AsyncMock(**{"get_tokens.return_value": None})
    return ClientCredentialsOAuthProvider(url, empty_storage, "alice", "secret", issuer=issuer)


@asynccontextmanager
async def connect(url, key, issuer):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    async with AsyncClient(headers=headers, auth=issuer and sign_in(url, issuer), timeout=60) as http:
        transport = streamable_http_client(url, http_client=http)
        if OLD:
            async with transport as (read, write, _), mcp.ClientSession(read, write) as session:
                yield session, (await session.initialize()).protocolVersion
        else:
            async with mcp.Client(transport) as client:
                yield client, client.protocol_version


async def order(client, **arguments):
    # The generations name these fields differently in Python, and alike on the wire.
    result = (await client.call_tool("ordering", arguments)).model_dump(by_alias=True)
    assert not result["isError"], result
    return " ".join(part["text"] for part in result["content"] if part["type"] == "text"), result["structuredContent"]


async def main(url, key=None, issuer=None):
    async with connect(url, key, issuer) as (client, protocol):
        tools = [tool.name for tool in (await client.list_tools()).tools]
        assert "ordering" in tools, tools
        resources = [str(resource.uri) for resource in (await client.list_resources()).resources]
        assert "agent://ordering" in resources, resources
        card = json.loads((await client.read_resource("agent://ordering")).contents[0].text)
        assert card["name"] == "Ordering", card

        question, asked = await order(client, message="mug")
        assert asked["state"] == "input-required" and "quantity" in question, (question, asked)
        summary, placed = await order(client, message="3", taskId=asked["taskId"])
        assert placed["state"] == "completed" and placed["taskId"] == asked["taskId"], placed
        order_id = f"order-{asked['taskId']}"
        assert "3 x mug" in summary and order_id in summary, summary
        assert order_id in json.dumps(placed["data"]), placed
    print(protocol)


asyncio.run(main(*sys.argv[1:]))
