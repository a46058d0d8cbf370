"""All that the page reads, as JSON documents with paths. A server makes them on request, and a file holds them all."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import polars as pl

from sim.analysis.summary import origin_notes
from sim.files.durations import format_duration
from sim.playback.messages import Messages, encode_actions, encode_events
from sim.recording import Recording
from sim.recording.arrow import rows_with
from sim.recording.format import Manifest
from sim.tools import Tool
from sim.tools.tool import to_json

if TYPE_CHECKING:
    from sim.viewer.strips import Strips

MARGIN_MS = 1000
"""A clip reaches this far past both its ends: back for the transitions under way, and on for the next sample."""
ZOOM_FACTOR = 4
"""Each level of the timeline cuts a strip of the level above into this many."""
SHORTEST_STRIP_MS = 5000


def overview(recording: Recording, episode: int) -> dict[str, Any]:
    """What a recording is and what it lacks, its tools, and the episode to show."""
    return {
        "name": recording.path.resolve().name,
        "policy": recording.manifest.get("policy", {}).get("name"),
        "notes": list(_notes(recording)),
        "path": "",
        "episode": episode,
        "episodes": recording.row_count("episodes"),
        "tools": [described(tool) for tool in recording.registry.tools.values()],
    }


def excerpt_overview(selection: Messages) -> dict[str, Any]:
    """The overview of a file, which holds one episode, and may hold only some of its time and tools."""
    whole, end_ms = overview(selection.recording, selection.episode.episode), selection.episode.duration_ms
    parts = []
    if selection.first_reason != "begin" or selection.until_ms < end_ms:
        times = map(format_duration, (selection.from_ms, selection.until_ms, end_ms))
        parts.append("{} to {} of an episode that ends at {}".format(*times))
    if selection.only is not None:
        parts.append(f"{len(selection.only)} of {len(whole['tools'])} tools")
    return whole | {
        "episodes": 1,
        "notes": [f"This is an excerpt: {', and '.join(parts)}."] * bool(parts) + whole["notes"],
        "tools": [it | {"left_out": not selection.wants(it["name"])} for it in whole["tools"]],
    }


def _notes(recording: Recording) -> Iterator[str]:
    if not recording.complete:
        yield "This recording is incomplete: its run was stopped, or is still going."
    if not recording.row_count("truth"):
        yield "It has no truth: the weather and the driver follow the reports, and nothing is known of other traffic."
    elif "actors" not in recording.tables:
        yield "Format 1 has no lanes, curves, stop lines or actors: only the car ahead and a pedestrian are placed."
    yield from origin_notes(recording.manifest)


def is_towing(manifest: Manifest, scenario: str) -> bool:
    files = (it["file"] for it in manifest.get("scenarios", ()) if it["name"] == scenario)
    return any("trailer" in (file.get("setup") or {}) for file in files)


class EpisodeDocuments:
    """The documents for the time range and the tools of `selection`, always with truth and events."""

    def __init__(self, selection: Messages, clip_ms: int, most_levels: int = 16) -> None:
        self._selection, self._clip_ms = selection, clip_ms
        length_ms = selection.until_ms - selection.from_ms
        self._clips = length_ms // clip_ms + 1
        self._levels = 1 + sum(length_ms > SHORTEST_STRIP_MS * ZOOM_FACTOR**it for it in range(most_levels - 1))

    def paths(self) -> Iterator[str]:
        yield from ("about", "log", "rows")
        yield from (f"clip/{number}" for number in range(self._clips))
        for level in range(self._levels):
            yield from (f"strip/{level}/{number}" for number in range(ZOOM_FACTOR**level))

    def read(self, path: str) -> str | None:
        """The JSON text of the document at `path`, or None if there is none."""
        name, *words = path.split("/")
        match name, *(int(word) if re.fullmatch(r"\d{1,12}", word) else word for word in words):
            case ("about",):
                return self._about()
            case ("log",):
                return self._log()
            case ("rows",):
                return to_json(self._strips.rows())
            case ("clip", int(number)) if number < self._clips:
                return self._clip(number)
            case ("strip", int(level), int(number)) if level < self._levels and number < ZOOM_FACTOR**level:
                return to_json(self._strips.strip(number, ZOOM_FACTOR**level))
        return None

    @cached_property
    def _strips(self) -> "Strips":
        from sim.viewer.strips import Strips  # It brings Matplotlib, which the first picture must not wait for.

        return Strips(self._selection)

    def _about(self) -> str:
        """The episode's row, the layout of its documents, and what the scene needs beside a clip."""
        selection, row = self._selection, self._selection.episode
        events = selection.recording.table("events", episode=row.episode, until_ms=selection.until_ms)
        roads, crashes = (
            [
                {**detail, "t_ms": it["t_ms"]}
                for it in rows.to_pylist()
                if isinstance(detail := json.loads(it["detail"]), dict)
            ]
            for rows in (rows_with(events, "name", [name]) for name in ("road", "crash"))
        )
        return to_json(
            {
                **asdict(row),
                "start": row.start and datetime.fromisoformat(row.start).isoformat(),  # A log may spell it otherwise.
                "from_ms": selection.from_ms,
                "until_ms": selection.until_ms,
                "clip_ms": self._clip_ms,
                "strips": [ZOOM_FACTOR**level for level in range(self._levels)],
                "road": next((it for it in roads if it.keys() >= {"lanes", "oncoming_lanes", "curves"}), None),
                "crashes": crashes,
                "towing": is_towing(selection.recording.manifest, row.scenario),
            }
        )

    def _clip(self, number: int) -> str:
        """A snapshot, the messages after it, the truth and the actors: enough to draw any of its moments."""
        selection = self._selection
        episode, begins_ms = selection.episode.episode, selection.from_ms + number * self._clip_ms
        from_ms = max(begins_ms - MARGIN_MS, selection.from_ms)
        until_ms = min(begins_ms + self._clip_ms + MARGIN_MS, selection.until_ms)
        messages = Messages(
            selection.recording, episode=episode, from_ms=from_ms, until_ms=until_ms, only=selection.only
        )
        lines = ",".join(chain.from_iterable(frame["line"].to_list() for frame in messages.frames()))
        truth, actors = (self._samples(table, from_ms, until_ms) for table in ("truth", "actors"))
        # By column, since as messages they would be most of a clip's size.
        tracks = actors.group_by("actor", "kind", "length_m", "width_m", "heading_deg", maintain_order=True).all()
        columns = f'"truth":{truth.select(pl.all().implode()).write_ndjson()},"actors":{tracks.write_json()}'
        return f'{{"messages":[{lines}],{columns}}}'

    def _samples(self, table: str, from_ms: int, until_ms: int) -> pl.DataFrame:
        # No tick is longer than the margin, so there is a sample at or before `from_ms`.
        span = {"episode": self._selection.episode.episode, "from_ms": from_ms - MARGIN_MS, "until_ms": until_ms}
        samples = pl.DataFrame(self._selection.recording.table(table, None, encoded=True, **span))
        return samples.drop("episode").cast({pl.Categorical: pl.String})  # Polars before 1.32 cannot list those.

    def _log(self) -> str:
        """The calls, events and true onsets, and the times to jump to: theirs, and lasting animations' starts."""
        selection, tools = self._selection, self._selection.recording.registry.tools

        def rows(table: str) -> pl.DataFrame:
            span = {"episode": selection.episode.episode, "from_ms": selection.from_ms, "until_ms": selection.until_ms}
            return selection.wanted_rows(pl.DataFrame(selection.recording.table(table, None, **span)))

        onset = pl.struct("t_ms", "kind", "tool", type=pl.lit("onset")).struct.json_encode()
        kinds = [encode_actions(rows("actions")), encode_events(rows("events"))]
        onsets = rows("hazards").select("t_ms", line=onset, order=pl.lit(-1, pl.Int64))
        entries = pl.concat([onsets, *(it.select(onsets.columns) for it in kinds)]).sort("t_ms", "order")
        lasting = [name for name, tool in tools.items() if not tool.trigger.settles]
        starts = rows("animations").filter(pl.col("event") == "start", pl.col("tool").is_in(lasting))
        marks = pl.concat([entries["t_ms"], starts["t_ms"]]).unique().sort()
        return f'{{"entries":[{",".join(entries["line"])}],"marks_ms":{to_json(marks.to_list())}}}'


def described(tool: Tool) -> dict[str, Any]:
    return {
        "name": tool.name,
        "label": tool.trigger.label,
        "group": tool.trigger.group,
        "layer": tool.layer,
        "description": tool.description,
        "fields": list(tool.fields),
        "units": tool.trigger.entry.units,
    }
