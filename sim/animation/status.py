"""The status layer: Context animations, worked out from blocks of samples."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.animation.animator import Animator, Fields
from sim.animation.journal import Journal
from sim.animation.scan import CHANGE, PROBE, find_changes
from sim.compiled import kernel
from sim.conditions import MISSING
from sim.tools import Registry
from sim.tools.samples import Samples


class _Meaning(NamedTuple):
    """What a change at a probe means to its tool."""

    field: str
    pooled: bool
    sets_value: bool
    is_move: bool


class StatusLayer:
    """The Context animations of one episode. The samples' first columns must be the registry's."""

    def __init__(self, registry: Registry, journal: Journal) -> None:
        probes, self._meanings, self._unreported = _plan(registry)
        self._probes = probes.copy()
        self._animators = [Animator(tool, journal) for tool in registry.context.values()]
        self._find_changes = kernel(find_changes, "the animation scan")

    def scan(self, samples: Samples, first_row: int, before_ms: int) -> None:
        """Animate the filled rows from `first_row`. No later sample may come before `before_ms`."""
        room = np.empty((samples.filled - first_row) * len(self._probes), CHANGE)
        changes = room[: self._find_changes(samples.values, first_row, samples.filled, self._probes, room)]
        tools = self._probes["tool"][changes["probe"]]
        order = np.lexsort((changes["row"], tools))
        changes = changes[order]
        ends = np.searchsorted(tools[order], np.arange(len(self._animators)), side="right").tolist()
        columns = (samples.t_ms[changes["row"]], changes["probe"], changes["direction"], changes["value"])
        listed = list(zip(*(column.tolist() for column in columns), strict=True))
        begin = 0
        for animator, unreported, end in zip(self._animators, self._unreported, ends, strict=True):
            if end > begin:
                self._feed(animator, animator.fields or unreported, listed[begin:end], samples)
            animator.expire(before_ms - 1)
            begin = end

    def _feed(self, animator: Animator, latest: Fields, changes: list[tuple[Any, ...]], samples: Samples) -> None:
        instant_ms, fields = changes[0][0], Fields(latest)
        moves: list[tuple[str, int]] = []
        for t_ms, probe, direction, value in changes:
            if t_ms != instant_ms:
                animator.feed(instant_ms, fields, moves)
                instant_ms, fields, moves = t_ms, Fields(fields), []
            field, pooled, sets_value, is_move = self._meanings[probe]
            if pooled:
                fields[field] = samples.pool.value(value) if value == value else None
            elif sets_value:
                fields[field] = value
            if is_move:
                moves.append((field, direction))
        animator.feed(instant_ms, fields, moves)

    def end(self, t_ms: int) -> None:
        for animator in self._animators:
            animator.stop(t_ms, "end")


@lru_cache(maxsize=8)
def _plan(registry: Registry) -> tuple[NDArray[np.void], list[_Meaning], list[Fields]]:
    column_of = {name: index for index, name in enumerate(registry.columns)}
    probes, meanings = [], []
    for index, tool in enumerate(registry.context.values()):
        rule = tool.trigger
        for field in sorted(rule.reads):
            column, step = column_of[f"{tool.name}.{field}"], rule.steps.get(field, 0)
            # A condition must see the exact value, even of a number that has to move a step to count as changed.
            exact_too = bool(step) and field in rule.compares
            probes.append((column, index, step, MISSING))
            meanings.append(_Meaning(field, not tool.fields[field].scalar, not exact_too, is_move=True))
            if exact_too:
                probes.append((column, index, 0, MISSING))
                meanings.append(_Meaning(field, pooled=False, sets_value=True, is_move=False))
    return np.array(probes, PROBE), meanings, [Fields(tool.coded({})) for tool in registry.context.values()]
