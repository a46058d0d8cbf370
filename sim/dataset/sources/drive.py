"""An episode as a dataset sees it: some moments, each with what the policy saw and did."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple, Protocol

from sim.dataset.explanation import Explanation
from sim.policy import Observation
from sim.tools import Call

MOST_MOMENTS_AHEAD = 500


class Moment(NamedTuple):
    t_ms: int
    observation: Observation
    calls: Sequence[Call]
    explanation: Explanation | None = None
    """Only where there is a rule file and no call. It takes time to find, so a call's waits until it is to be a row."""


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

    def drives(self, split: str, count: int) -> Iterator[Drive]:
        """The next so many of them, or all that are left. Each is to be used before the next is taken."""


def drive_name(scenario: str, seed: int, replicate: int) -> str:
    return f"{scenario}/{seed}/{replicate}"


def work_ahead(drives: Iterable[Drive]) -> Iterator[Drive]:
    """The same drives, with the moments of several worked out in one go, but never so many that they pile up."""
    ready, room = [], MOST_MOMENTS_AHEAD
    for drive in drives:
        first = list(islice(rest := iter(drive.moments), room))
        ready.append(drive._replace(moments=chain(first, rest)))
        if not (room := room - len(first)):
            yield from ready
            ready, room = [], MOST_MOMENTS_AHEAD
    yield from ready
