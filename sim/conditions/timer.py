"""What `for` means. Rules, steps, trigger rules, expectations and Observations all count time with this."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from math import inf
from operator import itemgetter
from typing import Any

from sim.conditions.tree import Condition, Facts, Latched, Sustained

_MOST_STRETCHES_FORGOTTEN = 64
_START, _HELD_BEFORE, _IDLE_BEFORE = map(itemgetter, range(3))


class Timer:
    """Counts how long a condition has held without a break. `X for 3s` holds while the count is 3 s or more."""

    def __init__(self, for_ms: int) -> None:
        self.for_ms = for_ms
        self.holds = False
        self.due_ms = inf
        """When `holds` flips, unless the condition changes first. Call `update` then."""
        self.counting, self._changed_ms = False, 0

    def update(self, t_ms: int, inner: bool) -> None:
        """Tell it what its condition is from `t_ms` on."""
        if inner != self.counting:
            self.counting, self._changed_ms = inner, t_ms
        self.holds = inner and t_ms - self._changed_ms >= self.for_ms
        self.due_ms = self._changed_ms + self.for_ms if inner and not self.holds else inf

    def count_ms(self, t_ms: int) -> int:
        """The count at a time from the last update on."""
        return t_ms - self._changed_ms if self.counting else 0


class WindowTimer(Timer):
    """Counts how long a condition has held in all within the last `window_ms`. A break of `reset_ms` clears it."""

    def __init__(self, for_ms: int, window_ms: int, reset_ms: float) -> None:
        super().__init__(for_ms)
        self._window_ms, self._reset_ms = window_ms, reset_ms
        self._stretches: list[tuple[int, int, int]] = []
        """When each stretch of holding began, and for how long the condition had held and not held by then."""
        self._held_ms = 0
        """In all, up to the last change."""

    def update(self, t_ms: int, inner: bool) -> None:
        if inner != self.counting:
            self._held_ms = self._held_by(t_ms)
            if inner:
                self._forget(t_ms)
                self._stretches.append((t_ms, self._held_ms, t_ms - self._held_ms))
            self.counting, self._changed_ms = inner, t_ms
        self.holds = self.count_ms(t_ms) >= self.for_ms
        # The count cannot fall while the condition holds, nor rise while it does not.
        self.due_ms = inf if self.holds == inner else self._reached_ms() if inner else self._lost_ms()

    def count_ms(self, t_ms: int) -> int:
        if not self.counting and t_ms - self._changed_ms >= self._reset_ms:
            return 0
        return self._held_by(t_ms) - self._held_by(t_ms - self._window_ms)

    def _held_by(self, t_ms: int) -> int:
        stretches = self._stretches
        after = bisect_right(stretches, t_ms, key=_START)
        at_most = stretches[after][1] if after < len(stretches) else inf if self.counting else self._held_ms
        return int(min(at_most, t_ms - stretches[after - 1][2]) if after else at_most)

    def _reached_ms(self) -> int:
        """When enough of the time without the condition has left the window."""
        idle_ms = self._stretches[-1][2] - (self._window_ms - self.for_ms)
        _, held_ms, _ = self._stretches[bisect_left(self._stretches, idle_ms, key=_IDLE_BEFORE)]
        return idle_ms + held_ms + self._window_ms

    def _lost_ms(self) -> float:
        """When too much of the time with the condition has left the window."""
        held_ms = self._held_ms - self.for_ms + 1
        _, _, idle_ms = self._stretches[bisect_left(self._stretches, held_ms, key=_HELD_BEFORE) - 1]
        return min(idle_ms + held_ms + self._window_ms, self._changed_ms + self._reset_ms)

    def _forget(self, t_ms: int) -> None:
        if t_ms - self._changed_ms >= self._reset_ms:
            self._stretches.clear()
        elif (old := bisect_right(self._stretches, t_ms - self._window_ms, key=_START) - 1) > _MOST_STRETCHES_FORGOTTEN:
            del self._stretches[:old]


def timer_for(condition: Sustained) -> Timer:
    if condition.window_ms is None:
        return Timer(condition.for_ms)
    return WindowTimer(condition.for_ms, condition.window_ms, condition.reset_ms or inf)


def is_kept(condition: Sustained, facts: Facts) -> Any:
    """Whether a timer that counts goes on without its inner condition."""
    return isinstance(condition, Latched) and condition.release.holds(facts) ^ True


class TimerSet:
    """The timers of some conditions, to the millisecond, for values that change now and then.

    It is the facts for those conditions as of the last `update`.
    """

    def __init__(self, conditions: Iterable[Condition]) -> None:
        nodes = [node for condition in conditions for node in condition.walk() if isinstance(node, Sustained)]
        self.timers = {node: timer_for(node) for node in reversed(nodes)}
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
        return self.timers[condition].holds
