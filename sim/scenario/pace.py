"""How fast a timeline may go. These limits keep an episode's memory flat, however long it lasts."""

from collections.abc import Sequence

from sim.durations import HOUR_MS
from sim.errors import InputError
from sim.scenario.steps import Step

MOST_STARTS_AN_HOUR = 500_000
MOST_PENDING = 100_000

TOO_FAST = f"steps start more often than the limit of {MOST_STARTS_AN_HOUR:,} times in an hour"
TOO_MANY_PENDING = f"more than the limit of {MOST_PENDING:,} starts wait at once for a `delay` or a `for` to end"


def check_pace(steps: Sequence[Step], duration_ms: int) -> None:
    """Judge the steps that repeat, and those that follow them. What `when` sets off shows only in the episode."""
    repeating = [(position, step.every.mean) for position, step in enumerate(steps) if step.every]
    if not repeating:
        return
    followers: dict[str | None, list[int]] = {}
    for position, step in enumerate(steps):
        followers.setdefault(step.entry.after, []).append(position)
    starts = pending = 0.0
    while repeating:
        position, period_ms = repeating.pop()
        step = steps[position]
        pending_ms = (0 if step.every else step.entry.delay) + (step.entry.for_ or 0)
        starts += min(duration_ms, HOUR_MS) / period_ms
        pending += min(duration_ms, pending_ms) / period_ms
        if starts > MOST_STARTS_AN_HOUR or pending > MOST_PENDING:
            problem = TOO_FAST if starts > MOST_STARTS_AN_HOUR else TOO_MANY_PENDING
            raise InputError(f"with this step, {problem}", place=(position,))
        repeating += [(follower, period_ms) for follower in followers.get(step.id, ())]
