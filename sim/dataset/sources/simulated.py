"""Episodes that are simulated when they are asked for, and recorded nowhere."""

import itertools
from collections.abc import Container, Iterator, Mapping
from math import inf
from random import Random

from sim.dataset.sources.drive import Drive, Moment, drive_name, work_ahead
from sim.dataset.sources.lookout import Lookout
from sim.engine import Episode, Plan, Recorder
from sim.runtime.randomness import stream
from sim.scenario.scenario import Scenario
from sim.tools import Call

STRIDE_MS = 600_000
"""A long episode hands over its moments this often, so that they do not pile up."""
WHOLE_EVERY = 10
"""One episode in so many runs to its end. The others stop soon after the latest call that the scenario has had."""
AFTER_LATEST_CALL_MS = 5000


class Simulated:
    """A scenario's replicates, in order. Each goes to the split that asks next."""

    def __init__(
        self,
        scenario: Scenario,
        plans: Mapping[str, Plan],
        recorder: Recorder,
        lookout: Lookout,
        splits: Container[str],
        recorded: Container[str],
    ) -> None:
        """`plans` are by language. Episodes named in `recorded` are left to their recordings."""
        self.scenario = scenario.name
        self._scenario, self._plans, self._recorder = scenario, plans, recorder
        self._lookout, self._splits = lookout, splits
        self._seed = seed = next(iter(plans.values())).seed
        self._replicates = (it for it in itertools.count() if drive_name(scenario.name, seed, it) not in recorded)
        self._causes: dict[int, str] = {}
        """Of the last episode's calls, by time. They are the best guess at the next one's."""
        self._driven = 0
        self._latest_call_ms = -1

    def left(self, split: str) -> float:
        return inf if split in self._splits else 0

    def drives(self, split: str, count: int) -> Iterator[Drive]:
        return work_ahead(self._set_up(next(self._replicates)) for _ in range(count))

    def _set_up(self, replicate: int) -> Drive:
        name = drive_name(self.scenario, self._seed, replicate)
        random = stream("looks", name)
        language = random.choice([*self._plans])
        episode = Episode(self._plans[language], self._scenario, self._recorder, replicate=replicate)
        duration_ms = episode.script.duration_ms
        if self._driven % WHOLE_EVERY and self._latest_call_ms >= 0:
            duration_ms = min(duration_ms, self._latest_call_ms + AFTER_LATEST_CALL_MS)
        self._driven += 1
        return Drive(name, language, duration_ms, self._moments(episode, language, duration_ms, random))

    def _moments(self, episode: Episode, language: str, duration_ms: int, random: Random) -> Iterator[Moment]:
        looks = self._lookout.plan(duration_ms, self._causes, random)
        decisions: list[Moment] = []
        self._causes = causes = {}

        def on_calls(calls: list[Call]) -> None:
            decisions.append(Moment(episode.clock.now_ms, episode.observe(), calls))
            causes[episode.clock.now_ms] = calls[0].cause or ""

        episode.decider.on_calls = on_calls
        for t_ms in sorted({*looks, *range(STRIDE_MS, duration_ms, STRIDE_MS), duration_ms}):
            episode.run_until(t_ms)
            yield from decisions
            decisions.clear()
            if t_ms in looks and t_ms not in causes:
                yield self._lookout.moment(t_ms, episode.observe(), looks[t_ms], language)
        self._latest_call_ms = max([self._latest_call_ms, *causes])
