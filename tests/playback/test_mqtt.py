import json
import shlex
import socket
import subprocess
from contextlib import contextmanager, suppress
from queue import Queue
from select import select
from threading import Thread, Timer
from types import SimpleNamespace

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from sim.playback import replay, send
from tests.conftest import PATIENCE_S, program
from tests.playback.following import applied, recorded, validate

pytestmark = pytest.mark.slow

PASSWORD = "correct horse"


class Subscriber:
    def __init__(self, broker, topic):
        self.queue, self.client = Queue(), Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        self.client.on_message = lambda _client, _data, message: self.queue.put(message)
        self.client.on_subscribe = lambda *_: self.queue.put(None)
        self.client.connect("127.0.0.1", broker.port)
        self.client.loop_start()
        self.client.subscribe([(topic, 0), ("marker", 0)])
        assert self.queue.get(timeout=PATIENCE_S) is None

    def received(self):
        """All that the broker has for us by now."""
        self.client.publish("marker")
        messages = []
        while (message := self.queue.get(timeout=PATIENCE_S)).topic != "marker":
            messages.append(json.loads(message.payload))
        self.client.disconnect()
        return messages


def retained(broker):
    messages = Subscriber(broker, "lab/car/state/#").received()
    for message in messages:
        validate(message)
    return applied(messages)


def test_a_subscriber_gets_every_message_and_a_late_one_the_state(braking, mosquitto):
    broker, part = mosquitto("allow_anonymous true"), {"rate": "max", "from_ms": 29_000, "until_ms": 32_000}
    early = Subscriber(broker, "lab/car/messages")
    send(replay(braking, **part), broker.url)
    assert early.received() == list(replay(braking, **part))
    assert retained(broker) == recorded(braking, 32_000)


def test_nothing_is_left_from_an_earlier_replay(braking, mosquitto):
    broker = mosquitto("allow_anonymous true")
    send(replay(braking, rate="max", from_ms=31_500, until_ms=32_000, truth=True), broker.url)
    assert all(retained(broker).values())
    other = Subscriber(broker, "nothing").client
    other.publish("lab/car/state/context/get_tyre_pressure", "{}", qos=1, retain=True).wait_for_publish()
    send(replay(braking, rate="max", until_ms=1000), broker.url)
    assert retained(broker) == recorded(braking, 1000)


@pytest.mark.parametrize("how", ["seek", "loop"])
def test_the_retained_state_is_right_after_going_back(braking, mosquitto, how):
    class Clock:
        """Goes back after the warnings have begun, and stops before they begin again."""

        now_s = 0

        def monotonic(self):
            return self.now_s

        def sleep(self, seconds):
            self.now_s += seconds
            if how == "seek" and player.t_ms >= 31_900:
                player.seek(29_000)
            if player.play_ms > 3300:
                player.stop()

    broker = mosquitto("allow_anonymous true")
    player = replay(braking, from_ms=29_000, until_ms=32_000, loop=how == "loop", clock=Clock())
    send(player, broker.url)
    assert recorded(braking, 31_900)["actions"].keys() > recorded(braking, player.t_ms)["actions"].keys()
    assert retained(broker) == recorded(braking, player.t_ms)


def test_the_password_comes_from_the_environment(braking, mosquitto, command, tmp_path, monkeypatch):
    subprocess.run([program("mosquitto_passwd"), "-b", "-c", tmp_path / "users", "kim", PASSWORD], check=True)
    (tmp_path / "rights").write_text("user kim\ntopic readwrite lab/#\n")
    broker = mosquitto(f"password_file {tmp_path / 'users'}", f"acl_file {tmp_path / 'rights'}")

    def attempt(password, url):
        monkeypatch.setenv("SIM_MQTT_PASSWORD", password)
        result = command("replay", braking.path, "--until", "0", "--to", url)
        assert password not in result.out + result.err
        return result

    assert attempt(PASSWORD, broker.url.replace("//", "//kim@")).status == 0
    monkeypatch.setenv("SIM_MQTT_USERNAME", "kim")
    assert attempt(PASSWORD, broker.url).status == 0
    wrong, forbidden = attempt("wrong horse", broker.url), attempt(PASSWORD, broker.url.replace("lab", "road"))
    assert (wrong.status, forbidden.status) == (1, 1)
    assert "refused the connection: Not authorized" in wrong.err
    assert "refused a message under road/car: Not authorized" in forbidden.err


def packets_from(connection, unread):
    """The whole packets that have arrived. `unread` keeps the beginning of the next."""
    if not (data := connection.recv(1 << 16)):
        raise ConnectionError
    unread += data
    while last := next((at for at in range(1, len(unread)) if unread[at] < 128), None):
        size = last + 1 + sum((byte & 127) << 7 * place for place, byte in enumerate(unread[1 : last + 1]))
        if size > len(unread):
            break
        yield bytes(unread[:size])
        del unread[:size]


@contextmanager
def relay(broker, change=lambda packet: packet):
    """A slow line to the broker, which notes the most messages in flight and may `change` the broker's packets."""
    publish, puback = 3, 4

    def carry():
        in_flight, sent, answered = 0, bytearray(), bytearray()
        client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", broker.port))
        with client, server, suppress(ConnectionError):
            while True:
                if select([client], [], [], 0.002)[0]:  # Answers wait until the client has sent all that it will.
                    for packet in packets_from(client, sent):
                        in_flight += packet[0] >> 4 == publish
                        line.most_in_flight = max(line.most_in_flight, in_flight)
                        server.sendall(packet)
                elif select([server], [], [], 0)[0]:
                    for packet in packets_from(server, answered):
                        in_flight -= packet[0] >> 4 == puback
                        client.sendall(change(packet))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        line = SimpleNamespace(url=f"mqtt://127.0.0.1:{listener.getsockname()[1]}/lab/car", most_in_flight=0)
        Thread(target=carry, daemon=True).start()
        yield line


@pytest.mark.parametrize("receive_maximum", [1, 3])
def test_no_more_is_in_flight_than_the_broker_allows(braking, mosquitto, receive_maximum):
    broker = mosquitto("allow_anonymous true", f"max_inflight_messages {receive_maximum}")
    with relay(broker) as line:
        send(replay(braking, rate="max", until_ms=300), line.url)
    assert 1 <= line.most_in_flight <= receive_maximum
    assert retained(broker) == recorded(braking, 300)


@pytest.mark.parametrize(
    ("setting", "problem"),
    [
        ("max_qos 0", "does not allow QoS 1"),
        ("retain_available false", "does not allow retained messages"),
        ("max_packet_size 300", "takes packets of up to 300 bytes, and a message for lab/car/state/"),
        ("message_size_limit 300", "message_size_limit|Packet too large"),
    ],
)
def test_a_limit_of_the_broker_is_named(braking, mosquitto, setting, problem):
    with pytest.raises(ConnectionError, match=problem):
        send(replay(braking, rate="max", until_ms=300), mosquitto("allow_anonymous true", setting).url)


def test_a_refusal_among_accepted_messages_fails_the_replay(braking, mosquitto, command, tmp_path):
    (tmp_path / "rights").write_text("topic readwrite lab/car/state/#\n")
    broker = mosquitto("allow_anonymous true", f"acl_file {tmp_path / 'rights'}")
    result = command("replay", braking.path, "--from", "1s", "--until", "1s", "--to", broker.url)
    assert result.status == 1
    assert "refused a message under lab/car: Not authorized" in result.err
    assert "Played" not in result.err


def test_the_brokers_reason_for_hanging_up_is_passed_on(braking, mosquitto):
    quota_exceeded = b"\xe0\x0e\x97\x0c\x1f\x00\x09100 a day"  # DISCONNECT, with a Reason String
    with (
        relay(mosquitto("allow_anonymous true"), lambda it: quota_exceeded if it[0] == 0x40 else it) as line,
        pytest.raises(ConnectionError, match=r"closed the connection: Quota exceeded \('100 a day'\)"),
    ):
        send(replay(braking, until_ms=0), line.url)


def test_tls_needs_a_trusted_certificate(braking, mosquitto, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = shlex.split("req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=IP:127.0.0.1")
    subprocess.run([program("openssl"), *request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    url = mosquitto("allow_anonymous true", f"certfile {certificate}", f"keyfile {key}").url.replace("mqtt", "mqtts")
    with pytest.raises(ConnectionError, match="certificate verify failed"):
        send(replay(braking, until_ms=0), url)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert send(replay(braking, until_ms=0), url)


def test_a_lost_broker_is_an_error_even_while_nothing_is_sent(braking, mosquitto):
    broker, player = mosquitto("allow_anonymous true"), replay(braking)
    player.pause()
    with pytest.raises(ConnectionError, match=f"the broker at 127.0.0.1:{broker.port} closed the connection"):
        send(player, broker.url, say=lambda _: Timer(0.3, broker.process.kill).start())
    broker.process.wait()
    with pytest.raises(ConnectionError, match="cannot be reached"):
        send(replay(braking), broker.url)
