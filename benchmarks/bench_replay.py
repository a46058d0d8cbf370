"""Replay: pacing, seeking, the top rate, memory, and many clients."""

import asyncio
import json
import random
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from websockets.asyncio.client import connect

import sim
from benchmarks.harness import SIM, best_s, peak_mb, report
from sim.files.durations import HOUR_MS
from sim.playback import replay
from tests.playback.following import applied, recorded

HOURS, CLIENTS = 24, 50


def started(recording: sim.Recording, *options: str) -> subprocess.Popen[bytes]:
    words = [*SIM, "replay", str(recording.path), *options]
    return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def pacing(recording: sim.Recording) -> None:
    """As the reader of a pipe sees it, counted from the first message."""
    with started(recording, "--until", "60s") as process:
        arrivals = [(perf_counter(), line) for line in process.stdout]
    late_ms = [1000 * (at_s - arrivals[0][0]) - json.loads(line)["play_ms"] for at_s, line in arrivals]
    report("Rate 1 for 60 s: messages within 5 ms", 100 * np.mean(np.abs(late_ms) < 5), "%")
    report("  the 99th percentile", np.percentile(np.abs(late_ms), 99), "ms")
    report("  drift at the end", abs(late_ms[-1]), "ms")


def seeking(recording: sim.Recording) -> None:
    player, draw, took_ms = replay(recording), random.Random(0), []
    next(player)
    for _ in range(30):
        began = perf_counter()
        player.seek(draw.randrange(player.messages.until_ms))
        assert next(player)["reason"] == "seek"
        took_ms.append(1000 * (perf_counter() - began))
    report(f"A seek in {HOURS} h, to its snapshot: median of 30", np.median(took_ms), "ms")
    report("  the slowest", max(took_ms), "ms")


def top_rate(recording: sim.Recording) -> None:
    count = 0

    def read_all() -> None:
        nonlocal count
        with started(recording, "--rate", "max") as process:
            count = sum(chunk.count(b"\n") for chunk in iter(process.stdout.read1, b""))
        assert process.returncode == 0

    took_s = best_s(read_all, tries=2)
    report(f"--rate max to a pipe, {HOURS} h with start-up", count / took_s, "messages/s")


def iterating(recording: sim.Recording) -> None:
    began = perf_counter()
    count = sum(1 for _ in replay(recording, rate="max", until_ms=2 * HOUR_MS))
    report("sim.replay() as an iterator of dicts, 2 h", count / (perf_counter() - began), "messages/s")


def memory(short: sim.Recording, long: sim.Recording) -> None:
    short_mb, long_mb = (peak_mb([*SIM, "replay", it.path, "--rate", "max"]) for it in (short, long))
    report(f"Peak memory of sim replay, {HOURS} h", short_mb, "MB")
    report("  more at four times the length", 100 * (long_mb / short_mb - 1), "%")


def many_clients(recording: sim.Recording) -> None:
    async def follow(url: str) -> list[str | bytes]:
        async with connect(url) as connection:
            return [text async for text in connection]

    async def crowd(url: str) -> list[list[str | bytes]]:
        return await asyncio.gather(*(follow(url) for _ in range(CLIENTS)))

    with started(recording, "--until", "100s", "--rate", "10", "--to", "ws://127.0.0.1:0") as process:
        streams = asyncio.run(crowd(re.search(r"ws://\S+", process.stderr.readline().decode())[0]))
        reached = float(re.search(r"at ([\d.]+) times", process.stderr.read().decode())[1])
    expected = recorded(recording, 100_000)
    right = sum(applied(map(json.loads, texts)) == expected for texts in streams)
    report(f"{CLIENTS} clients at rate 10: in the right state at the end", right, "clients")
    report("  the rate reached", reached, "times")
    report("  lag snapshots", sum('"reason":"lag"' in text for texts in streams for text in texts))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        day, days = (
            sim.run("daily_commute", duration=f"{hours}h", out=Path(scratch, str(hours)), plot=False)
            for hours in (HOURS, 4 * HOURS)
        )
        for benchmark in (pacing, seeking, top_rate, iterating, many_clients):
            benchmark(day)
        memory(day, days)
