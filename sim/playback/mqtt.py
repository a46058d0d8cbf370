"""The MQTT target: every message on PREFIX/messages, and each tool's state retained under PREFIX/state."""

import os
import socket
from collections.abc import Callable
from math import ceil
from threading import Condition
from typing import Any, Self

from paho.mqtt.client import Client, DisconnectFlags, MQTTMessage, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from sim.playback.player import Player
from sim.playback.retained import Retained

USERNAME, PASSWORD = "SIM_MQTT_USERNAME", "SIM_MQTT_PASSWORD"
KEEPALIVE_S = 10
MOST_UNACKNOWLEDGED = 100
_NEEDS = {"MaximumQoS": "QoS 1", "RetainAvailable": "retained messages"}


class Publisher:
    """A connection to a broker. Whatever the broker refuses or fails to acknowledge is a ConnectionError."""

    def __init__(self, player: Player, host: str, port: int, prefix: str, username: str | None, tls: bool) -> None:
        self._player, self._address, self._prefix = player, (host, port), prefix
        self._heard = Condition()
        self._unacknowledged = 0
        self._largest: dict[str, int] = {}
        self._limits: Properties | None = None
        self._failure: str | None = None
        self._found: set[str] = set()
        # After a reconnect there would be a gap that nobody is told of.
        client = self._client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5, reconnect_on_failure=False)
        if username := username or os.environ.get(USERNAME):
            client.username_pw_set(username, os.environ.get(PASSWORD))
        if tls:
            client.tls_set()
        client.on_connect, client.on_publish = self._connected, self._published
        client.on_unsubscribe, client.on_message = lambda *_: self._acknowledge(), self._note
        client.on_disconnect = self._disconnected
        client.on_socket_open = _send_at_once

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

    def play(self) -> None:
        """Returns when the broker has acknowledged everything."""
        retained = Retained(self._leftovers())
        for lines in self._player.batches():
            for line in lines:
                for topic, payload in retained.changes(line):
                    self._publish(f"state/{topic}", payload, retain=True)
                self._publish("messages", line, retain=False)
        self._wait_for(0)

    def _leftovers(self) -> set[str]:
        """What the broker says that it keeps and, since it may not let us read, the topics of all our own tools."""
        self._client.subscribe(everything := f"{self._prefix}/state/#")
        self._request(lambda: self._client.unsubscribe(everything))
        self._wait_for(0)
        registry = self._player.messages.recording.registry
        tools = {"context": registry.context, "action": registry.actions, "animation": registry.tools}
        with self._heard:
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
        with self._heard:
            self._unacknowledged += 1
        send()

    def _wait_for(self, most_unacknowledged: int) -> None:
        with self._heard:
            while self._unacknowledged > most_unacknowledged and not self._failure:
                if not self._heard.wait(2 * KEEPALIVE_S):
                    self._failure = "stopped answering"
            if self._failure:
                raise self._error(self._failure)

    def _error(self, problem: str) -> ConnectionError:
        return ConnectionError(f"the broker at {self._address[0]}:{self._address[1]} {problem}")

    # Paho calls the rest in its own thread.

    def _acknowledge(self, failure: str | None = None) -> None:
        with self._heard:
            self._unacknowledged -= 1
            self._failure = self._failure or failure
            self._heard.notify()
        if failure:
            self._player.stop()

    def _connected(self, _client: Client, _data: Any, _flags: Any, reason: ReasonCode, limits: Any) -> None:
        self._limits, failure = limits, None
        if reason.is_failure:
            advice = f"It must speak MQTT 5; a login goes in {USERNAME} and {PASSWORD}"
            failure = f"refused the connection: {_explained(reason, limits)}. {advice}"
        elif lacking := [need for name, need in _NEEDS.items() if getattr(limits, name, 1) == 0]:
            failure = f"does not allow {' or '.join(lacking)}, which a replay needs"
        self._acknowledge(failure)

    def _published(self, _client: Client, _data: Any, _id: int, reason: ReasonCode, properties: Any) -> None:
        refusal = reason.is_failure and f"refused a message under {self._prefix}: {_explained(reason, properties)}"
        self._acknowledge(refusal or None)

    def _disconnected(
        self, _client: Client, _data: Any, flags: DisconnectFlags, reason: ReasonCode, properties: Any
    ) -> None:
        if flags.is_disconnect_packet_from_server and reason.is_failure:
            self._acknowledge(f"closed the connection: {_explained(reason, properties)}")
        elif reason == "Protocol error":
            self._acknowledge("answered against the protocol, as Mosquitto does to a message over message_size_limit")
        else:
            self._acknowledge("closed the connection, or stopped answering")

    def _note(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        topic = message.topic.removeprefix(f"{self._prefix}/state/")
        if message.retain and topic.startswith(("context/", "action/", "animation/")):
            with self._heard:
                self._found.add(topic)


def _explained(reason: ReasonCode, properties: Properties | None) -> str:
    words = getattr(properties, "ReasonString", None)
    return f"{reason} ({words!r})" if words else str(reason)


def _packet_bytes(topic: str, data: bytes) -> int:
    """A PUBLISH has a type, a length at 7 bits a byte, the topic after its length, an id, no properties, and data."""
    rest = 2 + len(topic.encode()) + 2 + 1 + len(data)
    return 1 + ceil(rest.bit_length() / 7) + rest


def _send_at_once(_client: Client, _data: Any, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
