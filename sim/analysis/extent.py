"""Where an episode begins, and on what date. A simulated one has both by design; an imported log may not."""

from dataclasses import replace

from sim.recording import Recording
from sim.recording.tables import EpisodeRow

_PLACEHOLDER_START = "2026-02-04T09:00:00+09:00"
"""What an import with no `first_ms` in its manifest holds in place of a date that its log did not give."""


def first_ms_of(recording: Recording) -> int:
    """The time of an imported log's first line, and 0 for a simulation. An episode lasts from then to `duration_ms`."""
    if not _is_early_import(recording):
        return int(recording.manifest.get("first_ms", 0))
    # The calls that stand for a snapshot's running Actions are dated back to before the log.
    calls = (call for rows in recording.batches("actions", ["t_ms", "cause"]) for call in rows.to_pylist())
    tables = [
        (rows["t_ms"][0].as_py() for rows in recording.batches("context", ["t_ms"])),
        (rows["t_ms"][0].as_py() for rows in recording.batches("events", ["t_ms"])),
        (call["t_ms"] for call in calls if call["cause"] != "snapshot"),
    ]
    return min((int(t_ms) for times_ms in tables if (t_ms := next(times_ms, None)) is not None), default=0)


def episode_of(recording: Recording, episode: int) -> EpisodeRow:
    """An episode's row, with a `start` only if its date is known."""
    row = recording.episode(episode)
    return replace(row, start=None) if _is_early_import(recording) and row.start == _PLACEHOLDER_START else row


def _is_early_import(recording: Recording) -> bool:
    return "imported_from" in recording.manifest and "first_ms" not in recording.manifest
