"""Follows a replay, and prints its state at the end: python client.py ws://127.0.0.1:8765"""

import json
import sys

from websockets.sync.client import connect


def apply(state, message):
    tool = message.get("tool")
    match message["type"], message.get("event"):
        case "snapshot", _:
            animations = {running["tool"]: running for running in message["animations"]}
            state.update(context=message["context"], actions=message["actions"], animations=animations)
        case "context", _:
            state["context"][tool] = message["state"]
        case "action", _ if "error" not in message:
            state["actions"][tool] = message["arguments"]
        case "animation", "stop":
            del state["animations"][tool]
        case "animation", event:
            started_ms = message["t_ms"] if event == "start" else state["animations"][tool]["started_ms"]
            looks = {key: message[key] for key in ("tool", "layer", "severity", "emphasis")}
            state["animations"][tool] = {**looks, "started_ms": started_ms}


state = {}
with connect(sys.argv[1]) as connection:
    for text in connection:
        apply(state, json.loads(text))
print(json.dumps(state))
