"""What a client does with messages, written apart from the product."""

import asyncio
import json
from concurrent.futures import Future
from contextlib import asynccontextmanager
from pathlib import Path
from threading import Thread

from jsonschema import Draft202012Validator

from sim.playback.server import Server
from tests.conftest import PATIENCE_S

DOCS = Path(__file__).parents[2] / "docs"
SCHEMA = json.loads((DOCS / "messages.schema.json").read_text(encoding="utf-8"))
validate = Draft202012Validator(SCHEMA).validate


def applied(messages):
    state = {"context": {}, "actions": {}, "animations": {}}
    for message in messages:
        type_, tool = message["type"], message.get("tool")
        if type_ == "snapshot":
            state = {key: dict(message[key]) for key in ("context", "actions", "truth") if key in message}
            state["animations"] = {running["tool"]: running for running in message["animations"]}
        elif type_ == "context":
            state["context"][tool] = message["state"]
        elif type_ == "truth":
            state["truth"] = message["state"]
        elif type_ == "action" and "error" not in message:
            state["actions"][tool] = message["arguments"]
        elif type_ == "animation":
            before = state["animations"].pop(tool, None)
            assert (before is None) == (message["event"] == "start")
            if message["event"] != "stop":
                looks = {key: message[key] for key in ("tool", "layer", "severity", "emphasis")}
                state["animations"][tool] = {**looks, "started_ms": before["started_ms"] if before else message["t_ms"]}
    return state


def recorded(recording, t_ms):
    state = recording.state(t_ms)
    animations = {running["tool"]: running for running in state.animations}
    return {"context": state.context, "actions": state.actions, "animations": animations}


def never_goes_back(messages):
    times = [message["play_ms"] for message in messages if message["type"] != "error"]
    return times == sorted(times)


def in_background(work, *arguments, **options):
    """A future. If the work never ends, its test fails without holding up the others."""
    future = Future()

    def attempt():
        try:
            future.set_result(work(*arguments, **options))
        except Exception as error:
            future.set_exception(error)

    Thread(target=attempt, daemon=True).start()
    return future


def run(story):
    return asyncio.run(asyncio.wait_for(story(), PATIENCE_S))


@asynccontextmanager
async def serving(source, **options):
    server = Server(source, **options)
    server.task, server.url = asyncio.create_task(server.serve()), f"ws://{server.address}"
    try:
        yield server
    finally:
        server.task.cancel()


async def rest(client):
    return [json.loads(text) async for text in client]


async def up_to(client, type_):
    messages = [json.loads(await client.recv())]
    while messages[-1]["type"] != type_:
        messages.append(json.loads(await client.recv()))
    return messages


async def control(client, type_, **fields):
    await client.send(json.dumps({"type": type_, **fields}))
    return await up_to(client, "status")
