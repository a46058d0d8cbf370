"""A running drive as JSON messages."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from math import isfinite
from operator import itemgetter
from typing import Any

import numpy as np
from pydantic_core import from_json

from sim.animation.journal import CallRecord, EventRecord, Rows
from sim.drive import Drive
from sim.playback.messages import STRAIGHT_ROAD, VERSION, Message, Reason
from sim.recording.format import ROW_SCHEMAS
from sim.tools import Payload, to_json
from sim.tools.samples import Samples
from sim.world.road.actors import describe_label

_ACTOR_FIELDS = ROW_SCHEMAS["actors"].names[2:]


def line_of(message: Message) -> str:
    return to_json({**message, "play_ms": message["t_ms"]})


class LiveEncoder:
    """Turns a drive's rows into the messages that a replay of its recording gives, and keeps the state that they make.

    `Messages` encodes thousands of rows in one query. Here they come a tick at a time, for which that is too slow.
    """

    def __init__(self, drive: Drive, *, truth: bool, events: bool, actors: bool) -> None:
        registry = drive.registry
        self._start, self._events = drive.start, events
        self._scene: Message = {"road": STRAIGHT_ROAD, "actors": []} if actors else {}
        self._fields = {
            tool.name: [(key, registry.columns[f"{tool.name}.{key}"]) for key in tool.fields]
            for tool in registry.context.values()
        }
        """The truth counts as one more tool."""
        if truth:
            self._fields["truth"] = [(column.name, column) for column in drive.truth_columns]
        self._tool_of = [tool for tool, fields in self._fields.items() for _ in fields]
        self._first_column = {tool: at for at, tool in reversed(list(enumerate(self._tool_of)))}
        self._latest_bits: Any = None
        self._states: dict[str, Payload] = {tool: {} for tool in self._fields}
        self._actions: dict[str, Payload] = {}
        self._running: dict[str, Payload] = {}
        self._lines: list[str] = []

    def take(self) -> list[str]:
        lines, self._lines = self._lines, []
        return lines

    def snapshot(self, t_ms: int, reason: Reason) -> Message:
        head = {"type": "snapshot", "t_ms": t_ms, "reason": reason, "version": VERSION, "episode": 0}
        context = dict(self._states)
        truth = {"truth": context.pop("truth")} if "truth" in context else {}
        calls = {"actions": self._actions, "animations": list(self._running.values())}
        return {**head, "start": self._start, "context": context, **calls, **truth, **self._scene}

    def encode(self, samples: Samples, rows: range, journal: Rows) -> None:
        for _, event in journal.others if self._scene else ():
            if isinstance(event, EventRecord) and event.name == "road":
                self._scene["road"] = from_json(event.detail)
        # The sort is stable, and samples come first in their instant.
        for message in sorted([*self._sampled(samples, rows), *self._logged(journal)], key=itemgetter("t_ms")):
            self.add(message)

    def add(self, message: Message) -> None:
        self._lines.append(line_of(message))
        match message["type"], message.get("event"):
            case "context" | "truth", _:
                self._states[message.get("tool", "truth")] = message["state"]
            case "action", _ if "error" not in message:
                self._actions[message["tool"]] = message["arguments"]
            case "animation", "stop":
                del self._running[message["tool"]]
            case "animation", _:
                style = {key: message[key] for key in ("tool", "layer", "severity", "emphasis")}
                self._running.setdefault(message["tool"], {**style, "started_ms": message["t_ms"]}).update(style)

    def _sampled(self, samples: Samples, rows: range) -> Iterator[Message]:
        ticks = _actors_of(samples, rows)
        for row in rows:
            t_ms = int(samples.t_ms[row])
            if self._scene:
                self._scene["actors"] = next(ticks)
            codes = samples.values[: len(self._tool_of), row] + 0.0  # a copy, in which -0 has the bits of 0
            before, self._latest_bits = self._latest_bits, codes.view(np.int64)
            if before is None:
                self._states = {tool: self._state(tool, codes, samples) for tool in self._fields}
                self._lines.append(line_of(self.snapshot(t_ms, "begin")))
                continue
            changed = np.flatnonzero(self._latest_bits != before).tolist()
            for tool in dict.fromkeys(map(self._tool_of.__getitem__, changed)):
                state = self._state(tool, codes, samples)
                if tool == "truth":
                    yield {"type": "truth", "t_ms": t_ms, "state": state}
                else:
                    yield {"type": "context", "t_ms": t_ms, "tool": tool, "state": state}
            if self._scene:
                yield {"type": "actors", "t_ms": t_ms, "actors": self._scene["actors"]}

    def _state(self, tool: str, codes: Any, samples: Samples) -> Payload:
        fields, first = self._fields[tool], self._first_column.get(tool, 0)
        return {
            key: column.value(code) if column.scalar else samples.pool.value(code)
            for (key, column), code in zip(fields, codes[first : first + len(fields)].tolist(), strict=True)
            if isfinite(code)
        }

    def _logged(self, journal: Rows) -> list[Message]:
        numbered: list[tuple[int, Message]] = []
        for seq, animation in zip(journal.coded_animations[:, 1].tolist(), journal.animations(), strict=True):
            message = {"type": "animation", **animation._asdict()}
            if animation.reason is None:
                del message["reason"]
            numbered.append((seq, message))
        for seq, row in journal.others:
            if isinstance(row, CallRecord):
                numbered.append((seq, _call_message(row)))
            elif self._events:
                numbered.append((seq, _event_message(row)))
        return [message for _, message in sorted(numbered, key=itemgetter(0))]


def _actors_of(samples: Samples, rows: range) -> Iterator[list[Payload]]:
    """For each of the block's latest `rows`."""
    actors = samples.actors
    counts = actors.per_tick[rows.start : rows.stop].tolist()
    for begin, end in pairwise(accumulate(counts, initial=int(actors.counts[0]) - sum(counts))):
        labels = (describe_label(label, samples.pool) for label in actors.labels[actors.entry[begin:end]].tolist())
        motions = zip(*(it[begin:end].tolist() for it in (actors.s_m, actors.d_m, actors.speed_mps)), strict=True)
        yield [
            dict(zip(_ACTOR_FIELDS, (name, *motion, *body), strict=True))
            for (name, *body), motion in zip(labels, motions, strict=True)
        ]


def _call_message(call: CallRecord) -> Message:
    optional = {
        "cause": call.cause,
        "observed_ms": None if call.observed_ms == call.t_ms else call.observed_ms,
        "scripted": call.observed_ms is None or None,
        "error": call.error,
    }
    given = {key: value for key, value in optional.items() if value is not None}
    return {"type": "action", "t_ms": call.t_ms, "tool": call.tool, "arguments": from_json(call.arguments), **given}


def _event_message(event: EventRecord) -> Message:
    return {"type": "event", "t_ms": event.t_ms, "name": event.name, "detail": from_json(event.detail)}
