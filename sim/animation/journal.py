"""The calls, animations and events of an episode, and their one order."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from sim.tools import Layer, Registry, Tool

Transition = Literal["start", "update", "stop"]
Reason = Literal["condition", "expired", "completed", "dismissed", "settled", "end"]
EVENTS: tuple[Transition, ...] = get_args(Transition)
REASONS: tuple[Reason, ...] = get_args(Reason)
ABSENT = -1

EventName = Literal[
    "road",
    "step",
    "scenario.ends",
    "driver.accepts",
    "driver.brakes",
    "driver.ignores",
    "driver.leaves",
    "driver.microsleep",
    "driver.responds",
    "driver.rests",
    "driver.returns",
    "pedestrian.stops",
    "crash",
    "crash.cleared",
    "help.arrives",
    "policy.timeout",
    "error",
]
EVENT_NAMES: tuple[str, ...] = get_args(EventName)

TIMERS, SETTLING, STEPS, MODELS, SENSORS, RESPONSES, END = range(7)
"""The order within an instant, for the clock and the recording alike.

Timers run out, Context transitions settle, steps start in the file's order, the models' processes run, the sensors
take their sample, and the policy responds. What a later phase sets off at once belongs to that later phase.
"""


class Animation(NamedTuple):
    t_ms: int
    tool: str
    layer: Layer
    event: Transition
    severity: int | None
    emphasis: bool
    reason: Reason | None


class CallRecord(NamedTuple):
    t_ms: int
    tool: str
    arguments: str
    cause: str | None
    observed_ms: int | None
    error: str | None


class EventRecord(NamedTuple):
    t_ms: int
    name: str
    detail: str


class Rows(NamedTuple):
    """A stretch of a journal. Animation events are many, so they stay whole numbers until they are written."""

    tools: Sequence[Tool]
    coded_animations: NDArray[np.int64]
    """Rows of t_ms, seq, position in `tools` and in EVENTS, severity, emphasis, position in REASONS; ABSENT is None."""
    others: list[tuple[int, CallRecord | EventRecord]]
    """Each with its seq."""
    draws: list[tuple[int, str, float]]
    """The time, name and quantile of each."""

    @classmethod
    def joined(cls, stretches: Sequence["Rows"]) -> "Rows":
        if len(stretches) == 1:
            return stretches[0]
        coded = np.concatenate([it.coded_animations for it in stretches])
        others, draws = [row for it in stretches for row in it.others], [row for it in stretches for row in it.draws]
        return cls(stretches[0].tools, coded, others, draws)

    def animations(self) -> Iterator[Animation]:
        for t_ms, _, position, event, severity, emphasis, reason in self.coded_animations.tolist():
            tool, style = self.tools[position], (None if severity == ABSENT else severity, bool(emphasis))
            yield Animation(t_ms, tool.name, tool.layer, EVENTS[event], *style, (*REASONS, None)[reason])


_WIDTH = 7


class Journal:
    """Collects rows as they are made, and gives them out by time and phase.

    Context animations are worked out later than the rest, a block at a time, and take their places here.
    """

    def __init__(self, registry: Registry) -> None:
        self.phase = TIMERS
        """The phase that rows are filed under."""
        self._tools = list(registry.tools.values())
        self._numbers: list[int] = []
        self._others: list[CallRecord | EventRecord] = []
        self._next_seq = 0
        self.draws: list[tuple[int, str, float]] = []

    def add(self, row: CallRecord | EventRecord) -> None:
        self._numbers += (row.t_ms, self.phase, ABSENT, 0, 0, 0, 0)
        self._others.append(row)

    def add_animation(self, t_ms: int, tool: Tool, event: int, severity: int, emphasis: bool, reason: int) -> None:
        phase = self.phase if tool.layer == "action" else _STATUS_PHASES[reason]
        self._numbers += (t_ms, phase, tool.position, event, severity, emphasis, reason)

    def drain(self, before_ms: int) -> Rows:
        """Take out the rows before a time, and number them in the episode's sequence."""
        table = np.fromiter(self._numbers, np.int64, len(self._numbers)).reshape(-1, _WIDTH)
        self._numbers = []
        if not (due := table[:, 0] < before_ms).all():
            self._numbers, table = table[~due].ravel().tolist(), table[due]
        order = np.lexsort((table[:, 1], table[:, 0]))
        table[order, 1] = np.arange(self._next_seq, self._next_seq + len(table))
        self._next_seq += len(table)
        # Calls and events are added in order of time, so those that are due come first.
        seqs = table[table[:, 2] == ABSENT, 1].tolist()
        others, self._others = sorted(zip(seqs, self._others, strict=False)), self._others[len(seqs) :]
        table = table[order]
        draws, self.draws = self.draws, []
        return Rows(self._tools, table[table[:, 2] != ABSENT], others, draws)


_STATUS_PHASES = [{"condition": SENSORS, None: SENSORS, "end": END}.get(it, SETTLING) for it in (*REASONS, None)]
