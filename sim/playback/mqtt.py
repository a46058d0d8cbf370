"""The MQTT target: every message on PREFIX/messages, and each tool's state retained under PREFIX/state.

A live drive also reads PREFIX/control, and answers bad messages on PREFIX/errors.
"""

import os
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from math import ceil
from queue import Empty, Queue
from threading import Condition
from typing import Any, Self

from paho.mqtt.client import Client, DisconnectFlags, MQTTMessage, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from pydantic_core import from_json

from sim.errors import InputError
from sim.playback.controls import MOST_CONTROL_BYTES, Source, apply_control, error_message
from sim.playback.messages import Message
from sim.playback.pacer import POLL_S
from sim.tools.tool import to_json

USERNAME, PASSWORD = "SIM_MQTT_USERNAME", "SIM_MQTT_PASSWORD"
KEEPALIVE_S = 10
MOST_UNACKNOWLEDGED = 100
_REQUIRED_FEATURES = {"MaximumQoS": "QoS 1", "RetainAvailable": "retained messages"}

_ADVICE = f"It must speak MQTT 5; a login goes in {USERNAME} and {PASSWORD}"

CLEARED = ""


def new_client(username: str | None, tls: bool) -> Client:
    """With the user's login. It does not reconnect by itself, which would leave a gap that nobody is told of."""
    client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5, reconnect_on_failure=False)
    if username := username or os.environ.get(USERNAME):
        client.username_pw_set(username, os.environ.get(PASSWORD))
    if tls:
        client.tls_set()
    client.on_socket_open = _disable_nagle
    return client


@contextmanager
def subscription(
    host: str, port: int, prefix: str, username: str | None, tls: bool
) -> Iterator[Queue[MQTTMessage | ConnectionError]]:
    """A queue of a stream's retained states, then of its messages, and at last of why the connection ended."""
    arrivals: Queue[MQTTMessage | ConnectionError] = Queue()

    def connected(_client: Client, _data: Any, _flags: Any, reason: ReasonCode, properties: Any) -> None:
        if reason.is_failure:
            arrivals.put(ConnectionError(f"the broker refused: {_explained(reason, properties)}. {_ADVICE}"))
        else:
            client.subscribe([(f"{prefix}/state/#", 0), (f"{prefix}/messages", 0)])

    def subscribed(_client: Client, _data: Any, _id: int, reasons: list[ReasonCode], properties: Any) -> None:
        if reasons[-1].is_failure:
            arrivals.put(ConnectionError(f"the broker does not let us read: {_explained(reasons[-1], properties)}"))

    client = new_client(username, tls)
    client.on_connect, client.on_subscribe = connected, subscribed
    client.on_message = lambda _client, _data, message: arrivals.put(message)
    client.on_disconnect = lambda *_: arrivals.put(ConnectionError("the broker closed the connection"))
    try:
        client.connect(host, port, KEEPALIVE_S)
    except (OSError, UnicodeError) as error:
        raise ConnectionError(str(error)) from None
    client.loop_start()
    try:
        yield arrivals
    finally:
        client.disconnect()
        client.loop_stop()


class Publisher:
    """A connection to a broker. Whatever the broker refuses or fails to acknowledge is a ConnectionError."""

    def __init__(self, player: Source, host: str, port: int, prefix: str, username: str | None, tls: bool) -> None:
        self._player, self._address, self._prefix = player, (host, port), prefix
        self._answered = Condition()
        self._unacknowledged = 0
        self._largest: dict[str, int] = {}
        self._limits: Properties | None = None
        self._failure: str | None = None
        self._found: set[str] = set()
        self._controls: Queue[bytes] = Queue()
        client = self._client = new_client(username, tls)
        client.on_connect, client.on_publish = self._connected, self._published
        client.on_unsubscribe, client.on_message = lambda *_: self._acknowledge(), self._received
        client.on_subscribe, client.on_disconnect = self._subscribed, self._disconnected

    def __enter__(self) -> Self:
        try:
            self._request(lambda: self._client.connect(*self._address, KEEPALIVE_S))
        except (OSError, UnicodeError) as error:
            raise self._error(f"cannot be reached: {error}") from None
        self._client.loop_start()
        try:
            self._wait_for(0)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._client.on_disconnect = None
        self._client.disconnect()
        self._client.loop_stop()

    def play(self, batches: Iterable[list[str]]) -> None:
        """Publish them all, and return when the broker has acknowledged that."""
        retained = _RetainedState(self._stale_topics())
        for lines in batches:
            for line in lines:
                for topic, payload in retained.changes(line):
                    self._publish(f"state/{topic}", payload, retain=True)
                self._publish("messages", line, retain=False)
        self._wait_for(0)

    def accept_controls(self) -> None:
        self._client.message_callback_add(topic := f"{self._prefix}/control", self._controlled)
        self._request(lambda: self._client.subscribe(topic, qos=1))
        self._wait_for(0)

    def steered(self, token: str | None, *, wait: bool) -> Iterator[list[str]]:
        """The source's batches, while it obeys the controls that arrive. With `wait`, it starts at the first."""
        source = self._player
        while wait and self._controls.empty() and not source.finished:
            time.sleep(POLL_S)
        while not source.finished:
            yield source.take()
            try:
                reply = apply_control(source, self._controls.get(timeout=source.wait_s()), token)
            except Empty:
                continue
            except InputError as error:
                self._publish("errors", error_message(error), retain=False)
                continue
            yield source.take()
            while source.busy:
                yield source.take()
            if reply != "nobody":
                yield [to_json(source.status())]

    def _stale_topics(self) -> set[str]:
        """The topics that the broker retains and, since it may not let us read, those of all our own tools."""
        self._client.on_subscribe = None
        self._client.subscribe(everything := f"{self._prefix}/state/#")
        self._request(lambda: self._client.unsubscribe(everything))
        self._wait_for(0)
        registry = self._player.stream.registry
        tools = {"context": registry.context, "action": registry.actions, "animation": registry.tools}
        with self._answered:
            return {"truth", *self._found, *(f"{type_}/{tool}" for type_, names in tools.items() for tool in names)}

    def _publish(self, topic: str, payload: str, *, retain: bool) -> None:
        topic, data = f"{self._prefix}/{topic}", payload.encode()
        if (size := _packet_bytes(topic, data)) > (most := getattr(self._limits, "MaximumPacketSize", size)):
            raise self._error(f"takes packets of up to {most:,} bytes, and a message for {topic} needs {size:,}")
        self._request(lambda: self._client.publish(topic, data, qos=1, retain=retain))
        # A broker may hang up after a refusal, and a write that fails would hide its reason. So nothing follows the
        # first or the largest message of a branch of topics until it is answered.
        if size > self._largest.get(branch := topic.rpartition("/")[0], 0):
            self._largest[branch] = size
            self._wait_for(0)
        # Paho does not heed the Receive Maximum. There must be room for the next message.
        self._wait_for(min(getattr(self._limits, "ReceiveMaximum", MOST_UNACKNOWLEDGED), MOST_UNACKNOWLEDGED) - 1)

    def _request(self, send: Callable[[], object]) -> None:
        with self._answered:
            self._unacknowledged += 1
        send()

    def _wait_for(self, most_unacknowledged: int) -> None:
        with self._answered:
            while self._unacknowledged > most_unacknowledged and not self._failure:
                if not self._answered.wait(2 * KEEPALIVE_S):
                    self._failure = "stopped answering"
            if self._failure:
                raise self._error(self._failure)

    def _error(self, problem: str) -> ConnectionError:
        return ConnectionError(f"the broker at {self._address[0]}:{self._address[1]} {problem}")

    # Paho calls the rest in its own thread.

    def _acknowledge(self, failure: str | None = None) -> None:
        with self._answered:
            self._unacknowledged -= 1
            self._failure = self._failure or failure
            self._answered.notify()
        if failure:
            self._player.stop()

    def _connected(self, _client: Client, _data: Any, _flags: Any, reason: ReasonCode, limits: Any) -> None:
        self._limits, failure = limits, None
        if reason.is_failure:
            failure = f"refused the connection: {_explained(reason, limits)}. {_ADVICE}"
        elif lacking := [feature for name, feature in _REQUIRED_FEATURES.items() if getattr(limits, name, 1) == 0]:
            failure = f"does not allow {' or '.join(lacking)}, which a replay needs"
        self._acknowledge(failure)

    def _published(self, _client: Client, _data: Any, _id: int, reason: ReasonCode, properties: Any) -> None:
        refusal = reason.is_failure and f"refused a message under {self._prefix}: {_explained(reason, properties)}"
        self._acknowledge(refusal or None)

    def _subscribed(self, _client: Client, _data: Any, _id: int, reasons: list[ReasonCode], properties: Any) -> None:
        refusal = f"does not let us read {self._prefix}/control: {_explained(reasons[0], properties)}"
        self._acknowledge(refusal if reasons[0].is_failure else None)

    def _controlled(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        if not message.retain:  # That would have been meant for an earlier drive.
            self._controls.put(bytes(message.payload[: MOST_CONTROL_BYTES + 1]))

    def _disconnected(
        self, _client: Client, _data: Any, flags: DisconnectFlags, reason: ReasonCode, properties: Any
    ) -> None:
        if flags.is_disconnect_packet_from_server and reason.is_failure:
            self._acknowledge(f"closed the connection: {_explained(reason, properties)}")
        elif reason == "Protocol error":
            self._acknowledge("answered against the protocol, as Mosquitto does to a message over message_size_limit")
        else:
            self._acknowledge("closed the connection, or stopped answering")

    def _received(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        topic = message.topic.removeprefix(f"{self._prefix}/state/")
        if message.retain and topic.startswith(("context/", "action/", "animation/")):
            with self._answered:
                self._found.add(topic)


def _explained(reason: ReasonCode, properties: Properties | None) -> str:
    words = getattr(properties, "ReasonString", None)
    return f"{reason} ({words!r})" if words else str(reason)


def _packet_bytes(topic: str, data: bytes) -> int:
    """A PUBLISH has a type, a length at 7 bits a byte, the topic after its length, an id, no properties, and data."""
    rest = 2 + len(topic.encode()) + 2 + 1 + len(data)
    return 1 + ceil(rest.bit_length() / 7) + rest


def _disable_nagle(_client: Client, _data: Any, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)


class _RetainedState:
    """The retained messages, one for each tool. In any order, they give a late subscriber the present state."""

    def __init__(self, stale_topics: Iterable[str]) -> None:
        """`stale_topics` are the topics that may hold something from before."""
        self._topics = set(stale_topics)
        self._started_ms: dict[str, int] = {}

    def changes(self, line: str) -> Iterator[tuple[str, str]]:
        """The topics that a message changes, each with its new payload."""
        message = from_json(line)
        if message["type"] == "snapshot":
            parts = {_topic(part): part for part in _as_messages(message)}
            yield from ((topic, CLEARED) for topic in sorted(self._topics - parts.keys()))
            self._topics.clear()
            for part in parts.values():
                yield self._keep(part, to_json(part))
        elif message["type"] in ("context", "action", "animation", "truth") and "error" not in message:
            yield self._keep(message, line)

    def _keep(self, message: Message, line: str) -> tuple[str, str]:
        self._topics.add(topic := _topic(message))
        match message.get("event"):
            case "start":
                self._started_ms[topic] = message["t_ms"]
            case "update":  # A late subscriber has seen no start.
                line = to_json({**message, "event": "start", "t_ms": self._started_ms[topic]})
            case "stop":
                self._topics.remove(topic)
                line = CLEARED
        return topic, line


def _topic(message: Message) -> str:
    return f"{message['type']}/{message['tool']}" if "tool" in message else str(message["type"])


def _as_messages(snapshot: Message) -> Iterator[Message]:
    def part(type_: str, **fields: object) -> Message:
        return {"type": type_, "t_ms": snapshot["t_ms"], **fields, "play_ms": snapshot["play_ms"]}

    yield from (part("context", tool=tool, state=state) for tool, state in snapshot["context"].items())
    yield from (part("action", tool=tool, arguments=arguments) for tool, arguments in snapshot["actions"].items())
    for running in snapshot["animations"]:
        style = {key: value for key, value in running.items() if key != "started_ms"}
        yield part("animation", t_ms=running["started_ms"], event="start", **style)
    if "truth" in snapshot:
        yield part("truth", state=snapshot["truth"])
