"""Twins: an Observation with one reading or timer changed, so that the rules give the other answer."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice, repeat
from random import Random
from typing import NamedTuple

from sim.conditions import Compare, Condition, Sustained
from sim.conditions.tree import Latched
from sim.dataset.episodes import Moment
from sim.dataset.explanation import CACHE_SIZE, Explainer, Explanation
from sim.policy import Observation
from sim.policy.rules import STAND_DOWN, ObservedFacts
from sim.policy.timers import is_told_by_held_ms, tools_of
from sim.tools import Payload, to_json

MOST_TRIES, NEAR_TRIES = 6, 2
"""The first tries go to the rules that hold, nearly do, or only wait for a timer."""
MOST_BY_TIMER = 0.12
"""Of the twins that make a call. With many more, the timers alone would tell most answers."""
SCARCE = 0.02
"""An Action that fewer of the moments have is tried first, and past that limit. Some take hours of driving."""
COUNT_FIRST = 0.5
"""How often a `for` is flipped by its count, and not by its reading."""
ALL, BY_A_TIMER = "all", "by a timer"
STEP_MS = 100
LATCHED_MS = 30_000
"""The longest count that a twin's `until` is given."""


class _Pivot(NamedTuple):
    """A leaf that would switch its rule alone, with that rule's Actions."""

    leaf: Condition
    actions: set[str]


class TwinMaker:
    """One split's. It learns what real readings look like from the moments that it is given."""

    def __init__(self, explainer: Explainer, random: Random) -> None:
        self._explainer, self._random = explainer, random
        self._rules, self._registry = explainer.policy, explainer.policy.registry
        self._states = {
            name: [field for field, column in tool.fields.items() if column.kind not in ("number", "integer")]
            for name, tool in self._registry.context.items()
        }
        self._seen: dict[str, dict[tuple[object, ...], Payload]] = defaultdict(dict)
        """For each tool, its latest reading in each state of its enums, booleans and lists."""
        timers = [(name, it, tools_of(it)) for name, it in self._rules.timed.items()]
        self._timers = {tool: [(name, it) for name, it, read in timers if tool in read] for tool in self._states}
        self._moments, self._called = 0, Counter[str]()
        self._made = Counter[int | str]()
        """The twins that make a call: all, those by a timer, and those by each leaf's id."""
        self._deciding = lru_cache(CACHE_SIZE)(self._deciding_afresh)

    def twin(self, moment: Moment) -> Moment | None:
        """A moment with calls where this has none, or the reverse. None if no one change was found to do that."""
        observation, explanation = moment.observation, moment.explanation
        assert explanation
        self._learn(observation, explanation)
        ended = (it.tool for it in moment.calls if it.cause == STAND_DOWN)
        at_stake = self._deciding(
            explanation, tuple((it, to_json(observation.actions[it]["arguments"])) for it in ended)
        )
        in_turn = self._to_silence(*at_stake) if moment.calls else self._to_call(*at_stake)
        for leaf, may_time in islice(in_turn, MOST_TRIES):
            changed = self._flipped(observation, leaf)
            by_timer = changed and (changed.held_ms, changed.timers) != (observation.held_ms, observation.timers)
            if changed and (may_time or not by_timer):
                explained = self._explainer.explain(changed)
                if bool(explained.calls) != bool(moment.calls):
                    if explained.calls:
                        self._made.update((ALL, id(leaf), *[BY_A_TIMER] * bool(by_timer)))
                        self._called.update(call.tool for call in explained.calls)
                    return Moment(moment.t_ms, changed, explained.calls, explained)
        return None

    def _to_silence(self, _: list[_Pivot], pivots: list[_Pivot]) -> Iterator[tuple[Condition, bool]]:
        """The leaves to try, each with whether a timer may change."""
        return ((it.leaf, True) for it in self._random.sample(pivots, len(pivots)))

    def _to_call(self, near: list[_Pivot], pivots: list[_Pivot]) -> Iterator[tuple[Condition, bool]]:
        """Many rules could set off a call. Of a few, that one is tried which has done so least."""
        enough, made = SCARCE * self._moments, self._made
        if scarce := [it for it in near if any(self._called[tool] < enough for tool in it.actions)]:
            yield self._random.choice(scarce).leaf, True
        for among in chain([near] * min(len(near), NEAR_TRIES), repeat(pivots)) if pivots else ():
            leaf = min((it.leaf for it in self._random.choices(among, k=3)), key=lambda it: made[id(it)])
            yield leaf, made[BY_A_TIMER] <= MOST_BY_TIMER * made[ALL]

    def _learn(self, observation: Observation, explanation: Explanation) -> None:
        self._moments += 1
        self._called.update(call.tool for call in explanation.calls)
        for tool in observation.context.keys() & explanation.readings if self._seen else observation.context:
            reading = observation.context[tool]
            state = tuple(
                bool(it) if isinstance(it, list | dict) else it for it in map(reading.get, self._states[tool])
            )
            self._seen[tool][state] = reading

    def _deciding_afresh(
        self, explanation: Explanation, ended: tuple[tuple[str, str], ...]
    ) -> tuple[list[_Pivot], list[_Pivot]]:
        """The leaves that might each turn the answer: those of the rules at stake, and all.

        `ended` are the Actions that are stood down, each with the arguments that a rule would have to want still.
        """
        causes, near, every = {call.cause for call in explanation.calls}, [], []
        for rule, holds, leaves in self._explainer.pivots(explanation):
            keeps = not holds and any((it.call.tool.name, it.call.text) in ended for it in rule.calls)
            if not causes or keeps or rule.name in causes:
                every += (pivots := [_Pivot(leaf, self._explainer.calls[rule.name]) for leaf in leaves])
                near += [
                    it
                    for it in pivots
                    if it.actions <= explanation.actions or self._explainer.is_running(it.leaf, explanation)
                ]
        return near, every

    def _flipped(self, observation: Observation, leaf: Condition) -> Observation | None:
        if len(observation.context) < len(self._states) and not tools_of(leaf) <= observation.context.keys():
            return None
        if isinstance(leaf, Sustained):
            count_ms = ObservedFacts(observation, self._registry).count_ms(leaf)
            facts = self._facts(observation.context, observation.held_ms)
            if isinstance(leaf, Latched):
                could_differ = not (leaf.inner.holds(facts) or leaf.release.holds(facts))
            else:
                could_differ = bool(leaf.window_ms or count_ms or leaf.inner.holds(facts))
            if could_differ and (count_ms < leaf.for_ms or self._random.random() < COUNT_FIRST):
                return self._with_other_count(observation, leaf, count_ms)
        compare = self._random.choice(leaf.comparisons())
        tool, _, field = compare.name.partition(".")
        # A number that has a level beside it cannot change alone.
        is_free = field == "confidence" or not self._states[tool]
        reading = (self._moved if is_free else self._swapped)(observation, compare, tool, field)
        return self._with_reading(observation, tool, reading) if reading else None

    def _facts(self, context: dict[str, Payload], held_ms: dict[str, int]) -> ObservedFacts:
        """For what is inside a timer. Any `for` there has no count of its own, and goes by `held_ms`."""
        return ObservedFacts(Observation(context, held_ms, {}), self._registry)

    def _moved(self, observation: Observation, compare: Compare, tool: str, field: str) -> Payload | None:
        """The reading with its number on the threshold's other side, more often near it than far."""
        reading, threshold, share = observation.context[tool], compare.number, self._random.random() ** 2
        if field not in reading or compare.other:
            return None
        is_a_share, holds = field == "confidence", compare.holds(ObservedFacts(observation, self._registry))
        if holds == compare.operator.startswith(">"):
            moved = threshold - share * abs(threshold)
        else:
            moved = threshold + share * (1 - threshold if is_a_share else abs(threshold))
        digits = None if type(reading[field]) is int else 2 if abs(threshold) < 1 else 1
        return reading | {field: round(moved, digits)}

    def _swapped(self, observation: Observation, compare: Compare, tool: str, field: str) -> Payload | None:
        """A reading from another moment, for which the comparison comes out the other way."""
        own = observation.context[tool]

        def holds(reading: Payload) -> bool:
            context = observation.context | {tool: reading} if compare.other else {tool: reading}
            return bool(compare.holds(self._facts(context, {})))

        before = holds(own)
        if not (others := [it for it in self._seen[tool].values() if holds(it) != before]):
            return None
        return self._random.choice(others) | {key: own[key] for key in own.keys() & {"confidence"}}

    def _with_reading(self, observation: Observation, tool: str, reading: Payload) -> Observation:
        """`held_ms` stays, so that it tells nothing of the answer. A timer whose condition has flipped follows it."""
        context, timers = observation.context | {tool: reading}, dict(observation.timers)
        before, after = (self._facts(it, observation.held_ms) for it in (observation.context, context))
        for name, timed in self._timers[tool]:
            if name not in timers:
                continue
            if isinstance(timed, Latched):
                timers[name] *= bool(timed.inner.holds(after) or not timed.release.holds(after))
            elif timed.inner.holds(before) != timed.inner.holds(after):
                count_ms = after.count_ms(timed)
                timers[name] = max(timers[name], min(count_ms, timed.window_ms)) if timed.window_ms else count_ms
        return Observation(context, observation.held_ms, observation.actions, timers)

    def _with_other_count(self, observation: Observation, leaf: Sustained, count_ms: int) -> Observation:
        """The count on the other side of its length. Clocks of the same fields that began with it move with it."""
        reach_ms = LATCHED_MS if isinstance(leaf, Latched) else leaf.for_ms
        offset_ms = int(self._random.random() ** 2 * reach_ms) // STEP_MS * STEP_MS
        other_ms = max(leaf.for_ms - STEP_MS - offset_ms, 0) if count_ms >= leaf.for_ms else leaf.for_ms + offset_ms
        other_ms += -other_ms % STEP_MS  # A drive has no counts between its ticks.
        other_ms, names = min(other_ms, leaf.window_ms or other_ms), leaf.names()
        held_ms, timers = dict(observation.held_ms), dict(observation.timers)
        if is_told_by_held_ms(leaf):
            held_ms |= dict.fromkeys(names, other_ms)
        else:
            timers[leaf.counts] = other_ms
        if not (leaf.window_ms or isinstance(leaf, Latched)):
            held_ms |= {it: other_ms for it in names if held_ms.get(it) == count_ms}
            for name, timed in self._rules.timed.items():
                if count_ms and timers.get(name) == count_ms and timed.names() & names:
                    timers[name] = min(other_ms, timed.window_ms or other_ms)
        return replace(observation, held_ms=held_ms, timers=timers)
