"""Episodes that are simulated when they are asked for, and recorded nowhere."""

from collections.abc import Container, Iterator, Mapping
from itertools import count
from math import inf

from sim.dataset.prompt.focus import Lens
from sim.dataset.sources.drive import Drive, Moment, drive_name, look_times
from sim.engine import Episode, Plan, Recorder
from sim.randomness import stream
from sim.scenario.scenario import Scenario
from sim.tools import Call

STRIDE_MS = 600_000
"""A long episode hands over its moments this often, so that they do not pile up."""


class Simulated:
    """A scenario's replicates. Which split one is in follows from its number."""

    def __init__(
        self,
        scenario: Scenario,
        plans: Mapping[str, tuple[Plan, Lens]],
        recorder: Recorder,
        deal: tuple[str, ...],
        recorded: Container[str],
    ) -> None:
        """`plans` are by language. Episodes named in `recorded` are left to their recordings."""
        self.scenario = scenario.name
        self._scenario, self._plans, self._recorder = scenario, plans, recorder
        self._seed = next(iter(plans.values()))[0].seed
        self._replicates = {split: self._dealt(split, deal, recorded) for split in deal}
        self._call_times_ms: list[int] = []

    def _dealt(self, split: str, deal: tuple[str, ...], recorded: Container[str]) -> Iterator[int]:
        for replicate in count():
            if (
                deal[replicate % len(deal)] == split
                and drive_name(self.scenario, self._seed, replicate) not in recorded
            ):
                yield replicate

    def left(self, split: str) -> float:
        return inf if split in self._replicates else 0

    def drive(self, split: str) -> Drive:
        replicate = next(self._replicates[split])
        name = drive_name(self.scenario, self._seed, replicate)
        random = stream("looks", name)
        language = random.choice([*self._plans])
        plan, lens = self._plans[language]
        episode = Episode(plan, self._scenario, self._recorder, replicate=replicate)
        duration_ms = episode.script.duration_ms
        # The last episode's calls are the best guess at when this one's will come.
        looks_ms = look_times(duration_ms, self._call_times_ms, random)
        return Drive(name, language, duration_ms, self._moments(episode, lens, set(looks_ms)))

    def _moments(self, episode: Episode, lens: Lens, looks_ms: set[int]) -> Iterator[Moment]:
        def now() -> Moment:
            observation = episode.observe()
            focus = lens.focus(observation)
            calls = [Call(wish.call.tool.name, wish.call.arguments, wish.cause) for wish in focus.calls]
            return Moment(episode.clock.now_ms, observation, calls, focus)

        decisions: list[Moment] = []
        episode.on_decision = lambda: decisions.append(now())
        duration_ms, self._call_times_ms = episode.script.duration_ms, []
        for t_ms in sorted({*looks_ms, *range(STRIDE_MS, duration_ms, STRIDE_MS), duration_ms}):
            episode.run_until(t_ms)
            self._call_times_ms += [moment.t_ms for moment in decisions if moment.calls]
            yield from decisions
            if t_ms in looks_ms and not (decisions and decisions[-1].t_ms == t_ms) and not (look := now()).calls:
                yield look
            decisions.clear()
        episode.finish()
