"""Messages as Foxglove and Lichtblick take them: a topic for each tool, in a file or from a live server."""

import time
from threading import Event, Lock
from typing import Self

import foxglove
from foxglove.websocket import Capability, ChannelView, Client, ServerListener
from pydantic_core import from_json, to_json

from sim.errors import InputError
from sim.playback.foxglove_scene import SceneChannels
from sim.playback.messages import NS_PER_MS, Message, Stream, state_messages
from sim.tools import Payload

BACKLOG = 100_000
"""Messages that wait for a slow client. Beyond that, the SDK drops the oldest."""
SETTLE_S = 0.3
"""The SDK tells neither when a client has sent all its subscriptions, nor when it has been sent all its messages."""

_TEXT, _INTEGER, _BOOLEAN = ({"type": name} for name in ("string", "integer", "boolean"))


class Channels(dict[str, foxglove.Channel]):
    """Each topic's channel, made when it is first asked for."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self.context = foxglove.Context()  # The default one is shared with whatever else the program logs.

    def __missing__(self, topic: str) -> foxglove.Channel:
        name, json_schema = _schema(topic, self._stream)
        schema = foxglove.Schema(name=name, encoding="jsonschema", data=to_json(json_schema))
        self[topic] = foxglove.Channel(topic, schema=schema, message_encoding="json", context=self.context)
        return self[topic]


class FoxgloveServer(ServerListener):
    """Listens from the moment it is made. Its clients only watch, since the SDK does not check a page's origin."""

    def __init__(self, stream: Stream, host: str, port: int) -> None:
        self._origin_ns = stream.start_ns() + stream.from_ms * NS_PER_MS
        self._channels, self._subscribed, self._lock = Channels(stream), Event(), Lock()
        self._scene = SceneChannels(self._channels.context)
        self._states: dict[str, bytes] = {}
        self._now_ns = self._origin_ns
        registry = stream.registry
        tools = {"context": registry.context, "action": registry.actions, "animation": registry.tools}
        topics = ["/snapshot", "/event", "/rejected", "/end", *(["/truth"] if stream.truth else [])]
        for topic in [*topics, *(f"/{kind}/{tool}" for kind, names in tools.items() for tool in names)]:
            self._channels[topic]  # A client can subscribe only to what has been advertised.
        try:
            self._server = foxglove.start_server(
                name="das-sim",
                host=host,
                port=port,
                capabilities=[Capability.Time],
                server_listener=self,
                context=self._channels.context,
                message_backlog_size=BACKLOG,
            )
        except RuntimeError as error:
            raise InputError(f"cannot listen on {host}, port {port}: {error}. Port 0 picks a free one") from None
        self.address = f"[{host}]:{self._server.port}" if ":" in host else f"{host}:{self._server.port}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._subscribed.is_set():
            time.sleep(SETTLE_S)
        self._server.stop()

    def wait_for_client(self) -> None:
        self._subscribed.wait()
        time.sleep(SETTLE_S)

    def show(self, lines: list[str]) -> None:
        """Times follow `play_ms`, so that they go on through a loop or a seek."""
        with self._lock:
            for message in map(from_json, lines):
                self._now_ns = self._origin_ns + message.pop("play_ms") * NS_PER_MS
                self._scene.show(message, self._now_ns)
                if message["type"] == "actors":
                    continue
                for each in [message, *(state_messages(message) if message["type"] == "snapshot" else ())]:
                    self._log(each)
        self._server.broadcast_time(self._now_ns)

    def on_subscribe(self, client: Client, channel: ChannelView) -> None:
        """A state is sent only when it changes, so a new panel would stay empty. The SDK calls this in its thread."""
        with self._lock:
            if state := self._states.get(channel.topic):
                self._channels[channel.topic].log(state, log_time=self._now_ns)
            elif channel.topic in ("/tf", "/scene/road", "/scene/actors"):
                self._scene.show_again(self._now_ns)
        self._subscribed.set()

    def _log(self, message: Message) -> None:
        topic = "/".join(["", message["type"], *([message["tool"]] if "tool" in message else [])])
        if "state" in message:
            data = self._states[topic] = to_json(message["state"])
        else:
            data = to_json({key: value for key, value in message.items() if value is not None})
        self._channels["/rejected" if "error" in message else topic].log(data, log_time=self._now_ns)


def _schema(topic: str, stream: Stream) -> tuple[str, Payload]:
    """The name and the schema of a topic's messages."""
    registry = stream.registry
    kind, _, tool = topic[1:].partition("/")
    style = {"tool": _TEXT, "layer": _TEXT, "severity": _INTEGER, "emphasis": _BOOLEAN}
    call = {"tool": _TEXT, "cause": _TEXT, "observed_ms": _INTEGER, "scripted": _BOOLEAN, "order": _INTEGER}
    fields: Payload = {}
    match kind:
        case "context":
            return f"das_sim.{tool}", registry.context[tool].json_schema
        case "truth":
            return "das_sim.truth", _object(
                {it.name: _TEXT if it.choices else {"type": it.kind} for it in stream.truth}
            )
        case "action":
            kind, fields = tool, {**call, "arguments": registry.actions[tool].json_schema}
        case "rejected":
            fields = {**call, "error": _TEXT}
        case "animation":
            fields = {**style, "event": _TEXT, "reason": _TEXT, "order": _INTEGER}
        case "event":
            fields = {"name": _TEXT, "detail": _object({}), "order": _INTEGER}
        case "snapshot":
            fields = {
                "reason": _TEXT,
                "version": _INTEGER,
                "episode": _INTEGER,
                "start": _TEXT,
                "context": _object({name: it.json_schema for name, it in registry.context.items()}),
                "actions": _object({name: it.json_schema for name, it in registry.actions.items()}),
                "animations": {"type": "array", "items": _object({**style, "started_ms": _INTEGER})},
            }
    return f"das_sim.{kind}", _object({"type": _TEXT, "t_ms": _INTEGER, **fields})


def _object(properties: Payload) -> Payload:
    return {"type": "object", "properties": properties}
