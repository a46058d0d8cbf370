"""A recording in a few figures."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sim.recording import Recording, load
from sim.recording.arrow import listed, rows_with
from sim.recording.format import Manifest
from sim.recording.reader import first_ms_of


def info(recording: Recording | Path | str, episode: int | None = None) -> dict[str, Any]:
    """What `sim info --json` prints, of the whole recording or of one episode."""
    recording = load(recording)
    manifest = recording.manifest
    if episode is not None:
        recording.episode(episode)
    episodes = recording.table("episodes", ["scenario", "outcome", "duration_ms"], episode=episode).to_pydict()

    def counted(table: str, *columns: str) -> Counter[tuple[Any, ...]]:
        counts: Counter[tuple[Any, ...]] = Counter()
        for rows in recording.batches(table, columns, episode=episode, encoded=True):
            counts.update(zip(*map(listed, rows.columns), strict=True))
        return counts

    def row_count(table: str) -> int:
        if episode is None:
            return recording.row_count(table)
        return sum(rows.num_rows for rows in recording.batches(table, ["episode"], episode=episode))

    first_ms = first_ms_of(recording)
    calls, animations = counted("actions", "tool", "error"), counted("animations", "tool", "event")
    return {
        "path": str(recording.path),
        "format_version": manifest["format_version"],
        "complete": recording.complete,
        "seed": manifest.get("seed"),
        "policy": manifest.get("policy", {}).get("name"),
        "shadow_of": manifest.get("shadow_of"),
        "logged": logged_names(manifest),
        "notes": origin_notes(recording.manifest) + ending_notes(recording, episode),
        "episodes": len(episodes["outcome"]),
        "scenarios": dict(Counter(episodes["scenario"])),
        "outcomes": dict(Counter(episodes["outcome"])),
        "first_ms": first_ms,
        "duration_ms": sum(end_ms - first_ms for end_ms in episodes["duration_ms"]),
        "bytes": sum((recording.path / part).stat().st_size for part in manifest["parts"]),
        "rows": {table: row_count(table) for table in recording.tables},
        "hazards": {kind: count for (kind,), count in counted("hazards", "kind").most_common()},
        "calls": {tool: count for (tool, error), count in calls.most_common() if error is None},
        "rejected_calls": sum(count for (_, error), count in calls.items() if error is not None),
        "skipped_steps": skipped_steps(recording, episode),
        "animations": {tool: count for (tool, event), count in animations.most_common() if event == "start"},
    }


def logged_names(manifest: Manifest) -> list[str]:
    """The true quantities and Context fields that a scenario took from a log."""
    return list(dict.fromkeys(name for it in manifest.get("scenarios", ()) for name in it.get("logged", ())))


def origin_notes(manifest: Manifest) -> list[str]:
    """What a reader has to know of a recording that is a shadow, or is not all simulated."""
    notes = []
    if of := manifest.get("shadow_of"):
        under = f", under the policy {of['policy']}" if of["policy"] else ""
        notes.append(f"This is a shadow: its calls changed nothing. The drive is that of {of['recording']}{under}.")
    if logged := logged_names(manifest):
        notes.append(f"From a log: {', '.join(logged)}. All else is simulated, or worked out from these.")
    if any(not name.startswith("truth.") for name in logged):
        notes.append(
            "The truth behind a logged Context field is simulated, so its misses and false alarms mean nothing."
        )
    return [
        *notes,
        *dict.fromkeys(note for it in manifest.get("scenarios", ()) for note in it.get("notes", ())),
    ]


def ending_notes(recording: Recording, episode: int | None = None) -> list[str]:
    """How many episodes of an OpenSCENARIO file ended in another way than the file says."""
    counts: Counter[str] = Counter()
    if any("openscenario" in it["file"] for it in recording.manifest.get("scenarios", ())):
        ends = map(json.loads, _details(recording, "scenario.ends", episode))
        counts.update(it["reason"] for it in ends if not it["as_written"])
    return [
        f"{count:,} episode{'s' * (count > 1)} ended before the stop trigger fired: {why}."
        for why, count in counts.items()
    ]


def skipped_steps(recording: Recording, episode: int | None = None) -> list[dict[str, Any]]:
    """How often each step could not happen, for each reason."""
    counts: Counter[tuple[str, str]] = Counter()
    for detail in _details(recording, "step", episode):
        if '"skipped"' in detail and "skipped" in (step := json.loads(detail)):
            counts[str(step.get("id")), str(step["skipped"])] += 1
    return [{"step": step, "reason": reason, "times": times} for (step, reason), times in counts.most_common()]


def _details(recording: Recording, name: str, episode: int | None) -> Iterator[str]:
    """The JSON text of each event of that name."""
    for rows in recording.batches("events", ["name", "detail"], episode=episode):
        yield from rows_with(rows, "name", [name])["detail"].to_pylist()
