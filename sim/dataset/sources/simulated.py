"""Episodes that are simulated when they are asked for, and recorded nowhere."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count
from math import inf

from sim.dataset.sources.drive import Drive, Moment, drive_name, look_times
from sim.engine import Episode, Plan, Recorder
from sim.policy import ActionStatus, RulePolicy
from sim.policy.rules import Answer, Rule
from sim.randomness import stream
from sim.scenario.scenario import Scenario
from sim.tools import Call

STRIDE_MS = 600_000
"""A long episode hands over its moments this often, so that they do not pile up."""
WHOLE_EVERY = 10
"""One episode in so many runs to its end. The others stop soon after the latest call that the scenario has had."""
AFTER_LATEST_CALL_MS = 5000


class Overheard(RulePolicy):
    """Keeps its last answer, so that only decisions with calls cost an Observation."""

    last: Answer

    def answer(self, holding: Iterable[Rule], actions: Mapping[str, ActionStatus]) -> Answer:
        self.last = super().answer(holding, actions)
        return self.last


def overhear(plan: Plan, rules: RulePolicy) -> tuple[Plan, Overheard]:
    policy = Overheard(rules.name, rules.rules, rules.registry, rules.source)
    return replace(plan, policy=policy), policy


class Simulated:
    """A scenario's replicates. Which split one is in follows from its number."""

    def __init__(
        self,
        scenario: Scenario,
        plans: Mapping[str, tuple[Plan, Overheard]],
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
        self._driven = self._latest_call_ms = 0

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
        plan, policy = self._plans[language]
        episode = Episode(plan, self._scenario, self._recorder, replicate=replicate)
        duration_ms = episode.script.duration_ms
        if self._driven % WHOLE_EVERY and self._latest_call_ms:
            duration_ms = min(duration_ms, self._latest_call_ms + AFTER_LATEST_CALL_MS)
        self._driven += 1
        # The last episode's calls are the best guess at when this one's will come.
        looks_ms = look_times(duration_ms, self._call_times_ms, random)
        return Drive(name, language, duration_ms, self._moments(episode, policy, duration_ms, set(looks_ms)))

    def _moments(self, episode: Episode, policy: Overheard, duration_ms: int, looks_ms: set[int]) -> Iterator[Moment]:
        decisions: list[Moment] = []

        def on_decision() -> None:
            if wishes := policy.last.calls:
                calls = [Call(wish.call.tool.name, wish.call.arguments, wish.cause) for wish in wishes]
                decisions.append(Moment(episode.clock.now_ms, episode.observe(), calls))

        episode.on_decision = on_decision
        self._call_times_ms = []
        for t_ms in sorted({*looks_ms, *range(STRIDE_MS, duration_ms, STRIDE_MS), duration_ms}):
            episode.run_until(t_ms)
            self._call_times_ms += [moment.t_ms for moment in decisions]
            yield from decisions
            if t_ms in looks_ms and t_ms not in self._call_times_ms[-1:]:
                yield Moment(t_ms, episode.observe(), ())
            decisions.clear()
        self._latest_call_ms = max([self._latest_call_ms, *self._call_times_ms])
