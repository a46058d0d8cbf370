"""The status layer: Context animations, worked out from blocks of samples."""

import sys
from functools import lru_cache
from math import inf, isnan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.animation.animator import Animator, Fields
from sim.animation.journal import Journal
from sim.conditions import MISSING
from sim.runtime.compiler import fresh, kernel
from sim.tools import Registry, Tool
from sim.tools.samples import Samples


class _Meaning(NamedTuple):
    """What a change at a probe means to its tool."""

    field: str
    pooled: bool
    sets_value: bool
    is_move: bool


class _Followed(NamedTuple):
    probes_so_far: int
    only_transitions: bool
    """As with speed, which makes most of all events: its rule need not be asked about each."""
    unreported: Fields


class StatusLayer:
    """The Context animations of one episode. The samples' first columns must be the registry's."""

    def __init__(self, registry: Registry, journal: Journal, tools: tuple[str, ...] | None = None) -> None:
        """With `tools`, only those are animated."""
        tools = tuple(registry.context) if tools is None else tools
        self._plan = _Probes(registry, tools)
        self._probes = fresh(self._plan.probes)
        self._animators = [Animator(registry.context[tool], journal) for tool in tools]

    def scan(self, samples: Samples, rows: range, before_ms: int) -> None:
        """Animate these rows. No later sample may come before `before_ms`."""
        room = np.empty(len(rows) * len(self._probes), CHANGE)
        arguments = samples.t_ms, samples.values, samples.steady, rows.start, rows.stop, self._probes, room
        changes = room[: kernel(find_changes, "the animation scan", *arguments)(*arguments)].tolist()
        # The changes come probe by probe, so each tool's lie together.
        begin, ends = 0, [0, *self._probes["changes_so_far"].tolist()]
        for animator, (probes_so_far, only_transitions, unreported) in zip(
            self._animators, self._plan.tools, strict=True
        ):
            end = ends[probes_so_far]
            if only_transitions:
                animator.play_transitions(sorted({t_ms for t_ms, _, direction, _ in changes[begin:end] if direction}))
            elif end > begin:
                self._feed(animator, animator.fields or unreported, sorted(changes[begin:end]), samples)
            if animator.running or animator.timers:
                animator.advance(before_ms - 1)
            begin = end

    def _feed(self, animator: Animator, latest: Fields, changes: list[tuple[Any, ...]], samples: Samples) -> None:
        instant_ms, fields = changes[0][0], Fields(latest)
        moves: list[tuple[str, int]] = []
        for t_ms, probe, direction, value in changes:
            if t_ms != instant_ms:
                animator.feed(instant_ms, fields, moves)
                instant_ms, fields, moves = t_ms, Fields(fields), []
            field, pooled, sets_value, is_move = self._plan.meanings[probe]
            if pooled:
                fields[field] = samples.pool.value(value) if value == value else None
            elif sets_value:
                fields[field] = value
            if is_move:
                moves.append((field, direction))
        animator.feed(instant_ms, fields, moves)

    @property
    def due_ms(self) -> float:
        """When the next transition settles."""
        return min((it.deadline_ms for it in self._animators if it.deadline_ms is not None), default=inf)

    def end(self, t_ms: int) -> None:
        for animator in self._animators:
            animator.stop(t_ms, "end")


@lru_cache(maxsize=8)
class _Probes:
    """What to look for in a registry's columns."""

    def __init__(self, registry: Registry, tools: tuple[str, ...]) -> None:
        column_of = {name: index for index, name in enumerate(registry.columns)}
        probes = []
        self.tools: list[_Followed] = []
        self.meanings: list[_Meaning] = []
        for tool in map(registry.context_tool, tools):
            rule = tool.trigger
            for field in sorted(rule.reads):
                column, step = column_of[f"{tool.name}.{field}"], rule.steps.get(field, 0)
                # A condition must see the exact value, even of a number that has to move a step to count as changed.
                exact_too = bool(step) and field in rule.compares
                probes.append((column, step, MISSING, 0))
                self.meanings.append(_Meaning(field, not tool.fields[field].scalar, not exact_too, is_move=True))
                if exact_too:
                    probes.append((column, 0, MISSING, 0))
                    self.meanings.append(_Meaning(field, pooled=False, sets_value=True, is_move=False))
            self.tools.append(_Followed(len(probes), _fires_on_any_move(tool), Fields(tool.coded({}))))
        self.probes = np.array(probes, PROBE)


def _fires_on_any_move(tool: Tool) -> bool:
    rule = tool.trigger
    all_moves = {(field, direction) for field in rule.reads for direction in (1, -1)}
    plain = rule.settles and not (rule.compares or rule.severity or rule.restart)
    return plain and rule.start.moves == all_moves and all(tool.fields[field].scalar for field in rule.reads)


PROBE = np.dtype([("column", "i8"), ("step", "f8"), ("reference", "f8"), ("changes_so_far", "i8")])
"""A column to follow. With a step of 0, every change counts."""
CHANGE = np.dtype([("t_ms", "i8"), ("probe", "i8"), ("direction", "i8"), ("value", "f8")])

# 0.3 - 0.2 falls short of 0.1 in floats.
TOLERANCE = 1e-9
SMALLEST = sys.float_info.min


def find_changes(
    t_ms: NDArray[np.int64],
    values: NDArray[np.float64],
    steady: NDArray[np.int64],
    first_row: int,
    end_row: int,
    probes: NDArray[np.void],
    changes: NDArray[np.void],
) -> int:
    """List in `changes`, probe by probe, where a column is a step from its reference, and move the reference there.

    A value that appears or goes missing is listed with direction 0. Returns how many were listed.
    """
    count = 0
    for index in range(len(probes)):
        probe = probes[index]
        column = values[probe.column, first_row : min(first_row + 1, end_row) if steady[probe.column] else end_row]
        reference, least = probe.reference, max(probe.step * (1 - TOLERANCE), SMALLEST)
        for row in range(len(column)):
            value = column[row]
            if abs(value - reference) < least or (isnan(value) and isnan(reference)):
                continue
            change = changes[count]
            change.t_ms, change.probe, change.value = t_ms[first_row + row], index, value
            change.direction = 1 if value > reference else -1 if value < reference else 0
            reference = value
            count += 1
        probe.reference, probe.changes_so_far = reference, count
    return count
