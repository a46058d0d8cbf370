"""A live drive: from a call to its animation, a client's measured latency, and memory."""

import json
import random
import re
import selectors
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import numpy as np
import psutil
from websockets.client import ClientProtocol
from websockets.sync.client import connect
from websockets.uri import parse_uri

import sim
from benchmarks.harness import SIM, report

CALLS, WATCHERS, WAIT_S = 1000, 50, 0.2
HUD = "trigger_hud_warning"
BRAKE = {"type": "action", "tool": HUD, "arguments": {"message": "Brake", "level": "danger"}}


@contextmanager
def served(out: Path, *options: str) -> Iterator[tuple[str, psutil.Popen]]:
    words = [*SIM, "serve", "daily_commute", "--to", "ws://127.0.0.1:0", "--out", str(out), "--overwrite", *options]
    with psutil.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"ws://\S+", process.stderr.readline())[0], process
        finally:
            process.terminate()
            process.stderr.read()


def watch(url: str, count: int) -> None:
    """Clients that read all and parse nothing, since on a small machine their work would be most of what is timed."""
    selector, address = selectors.DefaultSelector(), parse_uri(url)
    for _ in range(count):
        protocol, connection = ClientProtocol(address), socket.create_connection((address.host, address.port))
        protocol.send_request(protocol.connect())
        connection.sendall(b"".join(protocol.data_to_send()))
        assert connection.recv(12).endswith(b"101")
        selector.register(connection, selectors.EVENT_READ)
    print(flush=True)
    while all(key.fileobj.recv(1 << 16) for key, _ in selector.select()):
        pass


def call_to_animation(out: Path, watchers: int) -> None:
    draw, took_ms = random.Random(0), []
    with served(out) as (url, _):
        crowd = subprocess.Popen([sys.executable, "-m", __spec__.name, url, str(watchers)], stdout=subprocess.PIPE)
        crowd.stdout.readline()
        with connect(url, max_queue=None) as client:
            for _ in range(CALLS):
                sleep(draw.uniform(0.005, 0.035))  # so that calls meet every moment of a tick
                began = perf_counter()
                client.send(json.dumps(BRAKE))
                while not re.match(f'.*"{HUD}","layer":"action","event":"(start|update)', client.recv()):
                    pass
                took_ms.append(1000 * (perf_counter() - began))
        crowd.kill()
        crowd.wait()
    report(f"A call to its animation, {watchers} others watching: median of {CALLS:,}", np.median(took_ms), "ms")
    report("  the 99th percentile", np.percentile(took_ms, 99), "ms")


def decision_latency(out: Path) -> None:
    with served(out, "--duration", "30s") as (url, _), connect(url, max_queue=None) as client:
        due_ms = 500
        for message in map(json.loads, client):
            if message["type"] == "context" and due_ms <= message["t_ms"] < 29_000:
                sleep(WAIT_S)
                client.send(json.dumps(BRAKE | {"observed_ms": message["t_ms"]}))
                due_ms = message["t_ms"] + 500
    calls = sim.load(out).frame("actions").dropna(subset="observed_ms")
    latencies_ms = calls.t_ms - calls.observed_ms
    report(
        f"A client that waits {WAIT_S * 1000:.0f} ms: least recorded latency of {len(calls)}", latencies_ms.min(), "ms"
    )
    report("  the most", latencies_ms.max(), "ms")


def memory(out: Path, hours: int) -> None:
    sizes_mb = []
    with (
        served(out, "--duration", f"{hours}h", "--rate", "60" if hours == 1 else "max", "--policy", "default") as (
            url,
            process,
        ),
        connect(url) as client,
    ):
        for count, _ in enumerate(client):
            if count % 2000 == 0:
                sizes_mb.append(process.memory_info().rss / 1e6)
    quarters = np.array_split(sizes_mb, 4)
    pace = "an hour at rate 60" if hours == 1 else f"{hours} h at rate max"
    report(f"Memory of sim serve, {pace}: peak in the first quarter", quarters[0].max(), "MB")
    report("  in the last", quarters[-1].max(), "MB")


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(watch(sys.argv[1], int(sys.argv[2])))
    with TemporaryDirectory() as scratch:
        recording = Path(scratch, "recording")
        call_to_animation(recording, 0)
        call_to_animation(recording, WATCHERS)
        decision_latency(recording)
        memory(recording, 1)
        memory(recording, 12)
