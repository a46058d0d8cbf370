"""An episode as a dataset sees it: some moments, each with what the policy saw and did."""

from collections.abc import Iterable, Sequence
from random import Random
from typing import NamedTuple, Protocol

from sim.dataset.prompt.focus import Focus, Lens
from sim.policy import Observation
from sim.tools import Call

LOOKS = 1
SHARE_BEFORE_CALLS = 0.7
ONE_MORE_LOOK_EVERY_MS = 300_000
LONGEST_LEAD_MS = 800


class Moment(NamedTuple):
    t_ms: int
    observation: Observation
    calls: Sequence[Call]
    focus: Focus | None = None

    def focused(self, lens: Lens | None) -> "Moment":
        """With its Focus, where there is a rule file. That takes time, so it is found late and once."""
        if self.focus or not lens:
            return self
        return Moment(self.t_ms, self.observation, self.calls, lens.focus(self.observation))


class Drive(NamedTuple):
    name: str
    """The same for episodes that share their draws and noise, and so belong in one split."""
    language: str
    duration_ms: int
    moments: Iterable[Moment]


class Source(Protocol):
    """The episodes of one scenario."""

    scenario: str

    def left(self, split: str) -> float:
        """How many more episodes it has for a split. May be infinite."""

    def drive(self, split: str) -> Drive:
        """The next of them."""


def drive_name(scenario: str, seed: int, replicate: int) -> str:
    return f"{scenario}/{seed}/{replicate}"


def look_times(duration_ms: int, call_times_ms: Sequence[int], random: Random) -> list[int]:
    """When to look for moments with no call. Near misses lie just before calls, so most of the looks go there."""
    times_ms = set()
    for _ in range(LOOKS + duration_ms // ONE_MORE_LOOK_EVERY_MS + len(call_times_ms) // 2):
        if call_times_ms and random.random() < SHARE_BEFORE_CALLS:
            times_ms.add(random.choice(call_times_ms) - random.randrange(100, LONGEST_LEAD_MS, 100))
        else:
            times_ms.add(random.randrange(0, duration_ms + 1, 100))
    return sorted(t_ms for t_ms in times_ms if 0 <= t_ms <= duration_ms)
