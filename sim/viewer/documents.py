"""All that the page reads, as JSON documents with paths. A server makes them on request, and a file holds them all."""

import re
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import polars as pl

from sim.playback.messages import Messages, encode_actions, encode_events
from sim.recording import Recording
from sim.tools import Tool
from sim.tools.tool import to_json

if TYPE_CHECKING:
    from sim.viewer.strips import Strips

MARGIN_MS = 1000
"""A clip reaches this far past both its ends: back for the transitions under way, and on for the next sample."""
EPISODES_PER_PAGE = 50
ZOOM_FACTOR = 4
"""Each level of the timeline cuts a strip of the level above into this many."""
SHORTEST_STRIP_MS = 5000


def overview(recording: Recording, episode: int, episodes: int) -> str:
    """The tools, the episode to show first, and how many there are to choose from."""
    return to_json(
        {
            "complete": recording.complete,
            "episode": episode,
            "episodes": episodes,
            "episodes_a_page": EPISODES_PER_PAGE,
            "tools": [_described(tool) for tool in recording.registry.tools.values()],
        }
    )


def episodes_page(recording: Recording, number: int) -> str:
    return to_json(recording.table("episodes").slice(number * EPISODES_PER_PAGE, EPISODES_PER_PAGE).to_pylist())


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
        selection = self._selection
        layout = {"clip_ms": self._clip_ms, "strips": [ZOOM_FACTOR**level for level in range(self._levels)]}
        return to_json(
            {**asdict(selection.episode), "from_ms": selection.from_ms, "until_ms": selection.until_ms, **layout}
        )

    def _clip(self, number: int) -> str:
        """A snapshot, the messages after it and the truth: enough to draw any moment of the clip."""
        selection = self._selection
        episode, begins_ms = selection.episode.episode, selection.from_ms + number * self._clip_ms
        from_ms = max(begins_ms - MARGIN_MS, selection.from_ms)
        until_ms = min(begins_ms + self._clip_ms + MARGIN_MS, selection.until_ms)
        messages = Messages(
            selection.recording, episode=episode, from_ms=from_ms, until_ms=until_ms, only=selection.only
        )
        lines = ",".join(chain.from_iterable(frame["line"].to_list() for frame in messages.frames()))
        return f'{{"messages":[{lines}],"truth":{self._truth(from_ms, until_ms)}}}'

    def _truth(self, from_ms: int, until_ms: int) -> str:
        """The true quantities by column. As messages they would be most of a clip's size."""
        # No tick is longer than the margin, so there is a sample at or before `from_ms`.
        span = {"episode": self._selection.episode.episode, "from_ms": from_ms - MARGIN_MS, "until_ms": until_ms}
        samples = pl.DataFrame(self._selection.recording.table("truth", None, encoded=True, **span))
        samples = samples.cast({pl.Categorical: pl.String})  # Polars before 1.32 cannot write a list of those.
        return samples.select(pl.exclude("episode").implode()).write_ndjson()

    def _log(self) -> str:
        """The calls and events, and the times to jump to: theirs, and the starts of animations that last."""
        selection, tools = self._selection, self._selection.recording.registry.tools

        def rows(table: str) -> pl.DataFrame:
            span = {"episode": selection.episode.episode, "from_ms": selection.from_ms, "until_ms": selection.until_ms}
            return selection.wanted_rows(pl.DataFrame(selection.recording.table(table, None, **span)))

        entries = pl.concat([encode_actions(rows("actions")), encode_events(rows("events"))]).sort("t_ms", "order")
        lasting = [name for name, tool in tools.items() if not tool.trigger.settles]
        starts = rows("animations").filter(pl.col("event") == "start", pl.col("tool").is_in(lasting))
        marks = pl.concat([entries["t_ms"], starts["t_ms"]]).unique().sort()
        return f'{{"entries":[{",".join(entries["line"])}],"marks_ms":{to_json(marks.to_list())}}}'


def _described(tool: Tool) -> dict[str, Any]:
    return {
        "name": tool.name,
        "label": tool.trigger.label,
        "group": tool.trigger.group,
        "layer": tool.layer,
        "description": tool.description,
        "fields": list(tool.fields),
        "units": tool.trigger.entry.units,
    }
