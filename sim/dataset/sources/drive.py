"""An episode as a dataset sees it: some moments, each with what the policy saw and did."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from sim.dataset.prompt.focus import Focus
from sim.policy import Observation
from sim.tools import Call


class Moment(NamedTuple):
    t_ms: int
    observation: Observation
    calls: Sequence[Call]
    focus: Focus | None = None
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

    def drive(self, split: str) -> Drive:
        """The next of them."""


def drive_name(scenario: str, seed: int, replicate: int) -> str:
    return f"{scenario}/{seed}/{replicate}"
