"""The Python guest of the behaviour suite. The first word of the text chooses what it does."""

import importlib
import logging
import random
import secrets
import socket
from collections.abc import Iterator

import agentyard
import httpx
from agentyard import HostError, Message, Result, config, http, state, task


@agentyard.agent(name="Behaviour", description="Does what the first word of the message says.")
def handle(message: Message) -> Result:
    command, _, argument = message.text.partition(" ")
    match command:
        case "stream":
            stream(int(argument))
        case "count":
            return agentyard.input_required(str(state.task.update("count", lambda count: count + 1, default=0)))
        case "done":
            return f"{state.task.get('count', 0)} {len(task.history())}"
        case "http":
            return fetch(argument)
        case "native":
            return fetch_with_httpx(argument)
        case "native-stream":
            return stream_with_httpx(argument)
        case "throw":
            explode()
        case "spin":
            while True:
                pass
        case "random":
            return f"{random.getrandbits(128):032x} {secrets.token_hex(16)}"
        case "config":
            return config.get(argument, "none")
        case "log":
            logging.getLogger(__name__).info(argument)
        case "info":
            return task.info().task_id
        case "lazy":
            importlib.import_module("colorsys")
        case "socket":
            socket.create_connection(("127.0.0.1", int(argument or 0)))
        case _:
            return agentyard.rejected(f"unknown command {command}")
    return None


def stream(count: int) -> None:
    chunks = task.Stream()
    for number in range(count):
        chunks.send(str(number), last=number == count - 1)


def fetch(url: str) -> str:
    try:
        response = http.get(url)
        return f"{response.status} {response.text()}"
    except HostError as error:
        return f"error {error.code}"


def fetch_with_httpx(url: str) -> str:
    try:
        response = httpx.get(url)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return f"error {error}"
    return f"{response.status_code} {response.text}"


def stream_with_httpx(url: str) -> Iterator[str]:
    with httpx.stream("GET", url) as response:
        yield from response.iter_text()


def explode() -> None:
    raise RuntimeError("boom")
