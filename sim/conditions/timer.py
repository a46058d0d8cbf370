"""What `for` means. Rules, steps, trigger rules, expectations and Observations all count time with this.

The functions run in the kernel too, where a timer is a record with the same fields.
"""

from collections.abc import Iterable
from math import inf
from typing import Any

from sim.conditions.tree import Condition, Facts, Latched, Sustained
from sim.runtime.compiler import compiled

Stretches = Any
"""Three rows: when each stretch of holding began, and for how long the condition had held and not held by then."""
START, HELD_BEFORE, IDLE_BEFORE = range(3)
FIRST_STRETCHES = 64
"""There is room for this many at first, and there must always be room for one more."""


class Timer:
    """`X for 3s` holds while its count is 3 s or more.

    It counts how long a condition has held without a break or, with a window, in all within the last `window_ms`.
    A break of `reset_ms` then clears it.
    """

    for_ms: float
    window_ms: float
    reset_ms: float
    holds: int
    due_ms: float
    """When `holds` flips, unless the condition changes first. Call `update` then."""
    counting: int
    changed_ms: float
    held_ms: float
    """In all, up to the last change."""
    stretch_count: int

    def __init__(self, condition: Sustained) -> None:
        self.for_ms, self.window_ms = condition.for_ms, condition.window_ms or 0
        self.reset_ms, self.due_ms = condition.reset_ms or inf, inf
        self.holds = self.counting = False
        self.changed_ms = self.held_ms = self.stretch_count = 0
        self._stretches: Stretches = [], [], []

    def update(self, t_ms: int, inner: bool) -> None:
        """Tell it what its condition is from `t_ms` on."""
        if self.window_ms and self.stretch_count == len(self._stretches[START]):
            for row in self._stretches:
                row.append(0)
        update_timer(self, self._stretches, t_ms, inner)

    def count_ms(self, t_ms: int) -> int:
        """The count at a time from the last update on."""
        return int(count_of(self, self._stretches, t_ms))


@compiled
def update_timer(timer: Timer, stretches: Stretches, t_ms: float, inner: bool) -> None:
    if inner != timer.counting:
        if timer.window_ms:
            timer.held_ms = _held_by(timer, stretches, t_ms)
            if inner:
                _begin_stretch(timer, stretches, t_ms)
        timer.counting, timer.changed_ms = inner, t_ms
    if not timer.window_ms:
        timer.holds = inner and t_ms - timer.changed_ms >= timer.for_ms
        timer.due_ms = inf if timer.holds == inner else timer.changed_ms + timer.for_ms
        return
    timer.holds = count_of(timer, stretches, t_ms) >= timer.for_ms
    # The count cannot fall while the condition holds, nor rise while it does not.
    timer.due_ms = (
        inf if timer.holds == inner else _reached_ms(timer, stretches) if inner else _lost_ms(timer, stretches)
    )


@compiled
def count_of(timer: Timer, stretches: Stretches, t_ms: float) -> float:
    if not timer.window_ms:
        return t_ms - timer.changed_ms if timer.counting else 0.0
    if not timer.counting and t_ms - timer.changed_ms >= timer.reset_ms:
        return 0.0
    return _held_by(timer, stretches, t_ms) - _held_by(timer, stretches, t_ms - timer.window_ms)


@compiled
def _count_up_to(timer: Timer, row: Any, most_ms: float) -> int:
    """Of the stretches, by one of their rows. This is `bisect_right`, which cannot be compiled."""
    low, high = 0, timer.stretch_count
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if row[middle] <= most_ms else (low, middle)
    return low


@compiled
def _held_by(timer: Timer, stretches: Stretches, t_ms: float) -> float:
    after = _count_up_to(timer, stretches[START], t_ms)
    most_ms = stretches[HELD_BEFORE][after] if after < timer.stretch_count else inf if timer.counting else timer.held_ms
    return float(min(most_ms, t_ms - stretches[IDLE_BEFORE][after - 1]) if after else most_ms)


@compiled
def _reached_ms(timer: Timer, stretches: Stretches) -> float:
    """When enough of the time without the condition has left the window."""
    idle_ms = stretches[IDLE_BEFORE][timer.stretch_count - 1] - (timer.window_ms - timer.for_ms)
    held_ms = stretches[HELD_BEFORE][_count_up_to(timer, stretches[IDLE_BEFORE], idle_ms - 1)]
    return float(idle_ms + held_ms + timer.window_ms)


@compiled
def _lost_ms(timer: Timer, stretches: Stretches) -> float:
    """When too much of the time with the condition has left the window."""
    held_ms = timer.held_ms - timer.for_ms + 1
    idle_ms = stretches[IDLE_BEFORE][_count_up_to(timer, stretches[HELD_BEFORE], held_ms - 1) - 1]
    return float(min(idle_ms + held_ms + timer.window_ms, timer.changed_ms + timer.reset_ms))


@compiled
def _begin_stretch(timer: Timer, stretches: Stretches, t_ms: float) -> None:
    """Those that no longer count are forgotten once they are the most."""
    old = _count_up_to(timer, stretches[START], t_ms - timer.window_ms) - 1
    if t_ms - timer.changed_ms >= timer.reset_ms:
        timer.stretch_count = 0
    elif 2 * old > timer.stretch_count:
        timer.stretch_count -= old
        for row in range(3):
            for at in range(timer.stretch_count):
                stretches[row][at] = stretches[row][at + old]
    new, timer.stretch_count = timer.stretch_count, timer.stretch_count + 1
    stretches[START][new], stretches[HELD_BEFORE][new] = t_ms, timer.held_ms
    stretches[IDLE_BEFORE][new] = t_ms - timer.held_ms


def is_kept(condition: Sustained, facts: Facts) -> Any:
    """Whether a timer that counts goes on without its inner condition."""
    return isinstance(condition, Latched) and condition.release.holds(facts) ^ True


class TimerSet:
    """The timers of some conditions, to the millisecond, for values that change now and then.

    It is the facts for those conditions as of the last `update`.
    """

    def __init__(self, conditions: Iterable[Condition]) -> None:
        nodes = [node for condition in conditions for node in condition.walk() if isinstance(node, Sustained)]
        self.timers = {node: Timer(node) for node in reversed(nodes)}
        """Each comes before any that contains it."""
        self.due_ms = inf
        """When the next one flips, unless a value changes first."""

    def update(self, t_ms: int, values: Facts) -> None:
        """From `t_ms` on, the columns have these values."""
        self.advance(t_ms - 1)
        self.value, self.length = values.value, values.length
        self._judge(t_ms)

    def advance(self, t_ms: int) -> None:
        """No value has changed up to and including `t_ms`."""
        while self.due_ms <= t_ms:
            self._judge(int(self.due_ms))

    def _judge(self, t_ms: int) -> None:
        facts: Any = self
        for node, timer in self.timers.items():
            timer.update(t_ms, bool(node.inner.holds(facts) or (timer.counting and is_kept(node, facts))))
        self.due_ms = min((timer.due_ms for timer in self.timers.values()), default=inf)

    def sustained(self, condition: Sustained) -> bool:
        return bool(self.timers[condition].holds)
