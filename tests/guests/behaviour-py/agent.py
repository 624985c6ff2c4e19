"""The Python guest of the behaviour suite. The first word of the text chooses what it does."""

import importlib
import logging
import random
import secrets
import socket
import time
from collections.abc import Iterator

import agentyard
import httpx
from agentyard import HostError, Message, Result, config, http, llm, peers, state, task, tools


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
        case "delegate":
            return delegate()
        case "resume":
            return resume(argument)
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


def delegate() -> Result:
    try:
        echoed = peers.send("hi", peer="echo").artifacts[0].text
        said = "".join(llm.chat([{"role": "user", "content": "hello"}]))
        listed = tools.list()
        total = tools.invoke("add", {"a": 1, "b": 2}).content[0]["text"]
    except HostError as error:
        return agentyard.failed(f"{error.code}: {error}")
    return f"{echoed}|{said}|{listed[0].name}|{total}"


def resume(url: str) -> str:
    drawn = f"{random.getrandbits(53)} {time.time_ns() // 1_000_000}"
    task.publish(drawn)
    first = httpx.post(f"{url}/first", content=drawn, timeout=None).text
    httpx.get(f"{url}/wait", timeout=None)
    return f"{drawn} {first}"


def explode() -> None:
    raise RuntimeError("boom")
