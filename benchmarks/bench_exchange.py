"""Export and import: MCAP against a plain loop, speed on long, dense and short episodes, and memory."""

import json
import random
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from mcap.writer import CompressionType, Writer

import sim
from benchmarks.harness import SIM, best_s, one_core, peak_mb, report
from benchmarks.inputs import DENSE
from sim.playback.messages import Messages

IMPORTED = ("jsonl", "csv", "mcap")


def plain_mcap(messages: list[dict[str, Any]], path: Path) -> None:
    """It is handed its messages ready in memory, whereas our export also reads the recording."""
    with path.open("wb") as file:
        writer = Writer(file, compression=CompressionType.ZSTD)
        writer.start()
        channels: dict[tuple[str, str], int] = {}
        for message in messages:
            key = message["type"], message.get("tool", "")
            if key not in channels:
                schema = writer.register_schema(key[1], "jsonschema", b'{"type":"object"}')
                channels[key] = writer.register_channel("/".join(key), "json", schema)
            time_ns = message["t_ms"] * 1_000_000
            writer.add_message(channels[key], time_ns, json.dumps(message.get("state", message)).encode(), time_ns)
        writer.finish()


def unrounded(messages: list[dict[str, Any]], path: Path) -> Path:
    """The same log from sensors that never report the same confidence twice."""
    draw = random.Random(0).random
    with path.open("w", encoding="utf-8") as file:
        for message in messages:
            if "confidence" in message.get("state", ()):
                message = message | {"state": message["state"] | {"confidence": draw()}}
            print(json.dumps(message), file=file)
    return path


def speeds(folder: Path) -> None:
    recording = sim.run("daily_commute", duration="1h", out=folder / "1h", plot=False)
    with sim.export(recording, folder / "drive.jsonl").open("rb") as file:
        messages = [json.loads(line) for line in file]
    export_s = {}
    for ending in ("jsonl", "csv", "mcap", "rrd"):
        export_s[ending] = best_s(partial(sim.export, recording, folder / f"drive.{ending}", overwrite=True))
        report(f"export of an hour to .{ending}", len(messages) / export_s[ending], "messages/s")
    plain_s = best_s(partial(plain_mcap, messages, folder / "plain.mcap"))
    report("MCAP export, against json.dumps and the mcap writer", plain_s / export_s["mcap"], "times")
    logs = {f".{ending}": folder / f"drive.{ending}" for ending in IMPORTED}
    logs[".jsonl with unrounded numbers"] = unrounded(messages, folder / "unrounded.jsonl")
    for name, log in logs.items():
        import_s = best_s(partial(sim.import_log, log, folder / "imported", overwrite=True), tries=2)
        report(f"import of {name}", len(messages) / import_s, "lines/s")


def dense(folder: Path) -> None:
    """A fifth of these messages are calls, animations and events."""
    (scenario := folder / "dense.json").write_text(json.dumps({"duration": "30min", "timeline": DENSE}))
    recording = sim.run(scenario, out=folder / "dense", plot=False)
    count = sum(frame.height for frame in Messages(recording, events=True).frames())
    for ending in IMPORTED:
        file = folder / f"dense.{ending}"
        export_s = best_s(partial(sim.export, recording, file, events=True, overwrite=True), tries=2)
        report(f"export of 6 steps a second to .{ending}", count / export_s, "messages/s")
        import_s = best_s(partial(sim.import_log, file, folder / "imported", overwrite=True), tries=2)
        report("  its import", count / import_s, "lines/s")


def short_episodes(folder: Path) -> None:
    sim.sweep(["sudden_braking"], episodes=1000, workers=1, out=folder / "sweep")
    sweep = sim.load(folder / "sweep")
    for ending in IMPORTED:
        file, export_s, import_s = folder / f"short.{ending}", [], []
        for episode in range(0, 1000, 50):
            export_s.append(best_s(partial(sim.export, sweep, file, episode=episode, overwrite=True), tries=1))
            import_s.append(best_s(partial(sim.import_log, file, folder / "imported", overwrite=True), tries=1))
        report(f"export of a minute from a sweep of 1,000 to .{ending}: median of 20", 1000 * median(export_s), "ms")
        report("  its import", 1000 * median(import_s), "ms")


def memory(folder: Path) -> None:
    peaks: dict[str, list[float]] = {}
    for length in ("2h", "6h"):
        recording = sim.run("daily_commute", duration=length, out=folder / length, plot=False).path
        for ending in ("jsonl", "csv", "mcap", "rrd"):
            command = [*SIM, "export", recording, folder / f"{length}.{ending}"]
            peaks.setdefault(f"export to .{ending}", []).append(peak_mb(command))
        command = [*SIM, "import", folder / f"{length}.jsonl", "--out", folder / f"{length}-imported"]
        peaks.setdefault("import of .jsonl", []).append(peak_mb(command))
    for name, (short_mb, long_mb) in peaks.items():
        report(f"{name}: memory for 6 h, against {short_mb:.0f} MB for 2 h", long_mb / short_mb, "times")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        with one_core():
            for benchmark in (speeds, dense, short_episodes):
                benchmark(Path(scratch))
        memory(Path(scratch))
