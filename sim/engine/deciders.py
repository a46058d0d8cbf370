"""When a policy is consulted."""

import traceback
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from sim.animation.journal import RESPONSES
from sim.engine.watching import Watcher, Watchlist, watches_for_change
from sim.errors import EpisodeError, describe, storable
from sim.policy import Decision, Policy, Rejected, RulePolicy, policy_to_data
from sim.tools import Call
from sim.world.clock import POLICY, SENSORS
from sim.world.kernel import cells_by_name

if TYPE_CHECKING:
    from sim.engine.episode import Episode

MOST_CALLS_AT_ONCE = 1000
_AT_ONCE = Decision()


class Decider:
    """Consults a policy at most once an instant, after all else that happens in it."""

    watches: Any

    def __init__(self, episode: "Episode") -> None:
        self._episode, self._clock = episode, episode.clock
        self._asked_for_ms = -1

    def sensed(self, flipped: list[int]) -> None:
        raise NotImplementedError

    def action_changed(self, tool: str, called: bool) -> None:
        """The scenario has called an Action, or its animation has ended."""

    def _decide(self) -> None:
        raise NotImplementedError

    def _ask(self) -> None:
        if self._asked_for_ms != self._clock.now_ms:
            self._asked_for_ms = self._clock.now_ms
            if self._episode.journal.phase < RESPONSES:
                self._clock.after(0, SENSORS, self._episode.look)
            self._clock.after(0, POLICY, self._decide)


class RuleDecider(Decider):
    """Consults a rule file whenever its answer could change."""

    def __init__(self, episode: "Episode", policy: RulePolicy) -> None:
        super().__init__(episode)
        self._policy = policy
        self._watcher = Watcher(
            _watchlist(policy), episode.machine.cells, episode.world.pool, self._clock, episode.look
        )
        self.watches = self._watcher.watches
        self._again_ms: dict[str, int] = {}
        self._wakes_ms: set[int] = set()

    def sensed(self, flipped: list[int]) -> None:
        if self._watcher.update(flipped):
            self._ask()

    def action_changed(self, tool: str, called: bool) -> None:
        if tool in self._again_ms:
            self._wake(self._clock.now_ms if called else self._again_ms[tool])

    def _decide(self) -> None:
        now_ms, calls, rules = self._clock.now_ms, self._episode.calls, self._policy.rules
        answer = self._policy.answer([rules[index] for index in sorted(self._watcher.holding)], calls.statuses())
        self._episode.on_decision()
        for rule_call in answer.calls:
            calls.make(rule_call.call, rule_call.cause, now_ms)
        self._again_ms = {tool: now_ms + repeat_ms for tool, repeat_ms in answer.repeats_ms.items()}
        for tool, again_ms in self._again_ms.items():
            if not calls.is_in_effect(tool):
                self._wake(again_ms)
        if answer.hold_ms:
            self._wake(now_ms + answer.hold_ms)

    def _wake(self, t_ms: int) -> None:
        if t_ms <= self._clock.now_ms:
            self._ask()
        elif t_ms not in self._wakes_ms:
            self._wakes_ms.add(t_ms)
            self._clock.after(t_ms - self._clock.now_ms, SENSORS, self._awake)

    def _awake(self) -> None:
        self._wakes_ms.remove(self._clock.now_ms)
        if self._again_ms:
            self._ask()


@lru_cache(maxsize=8)
def _watchlist(policy: RulePolicy) -> Watchlist:
    return Watchlist([rule.when for rule in policy.rules], cells_by_name(policy.registry))


class CallableDecider(Decider):
    """Consults a callable at 0, when an enum, boolean or list changes, and at a steady period.

    While a Decision is on its way the policy is busy. If it missed a look, it takes one as soon as it is free.
    """

    def __init__(self, episode: "Episode", policy: Policy, period_ms: int) -> None:
        super().__init__(episode)
        self._policy, self._period_ms = policy, period_ms
        self._name = policy_to_data(policy)["name"]
        self._busy = self._missed_a_look = False
        columns = episode.registry.columns.values()
        self.watches = watches_for_change(at for at, it in enumerate(columns) if it.kind not in ("number", "integer"))
        self._clock.after(0, SENSORS, self._beat)

    def sensed(self, flipped: list[int]) -> None:
        if flipped:
            self._ask()

    def _beat(self) -> None:
        self._ask()
        self._clock.after(self._period_ms, SENSORS, self._beat)

    def _ask(self) -> None:
        if self._busy:
            self._missed_a_look = True
        else:
            super()._ask()

    def _decide(self) -> None:
        observation = self._episode.observe()
        self._episode.on_decision()
        try:
            answer = self._policy(observation)
            calls = _calls_of(answer)
        except (EpisodeError, KeyboardInterrupt):
            raise
        except BaseException as error:  # sys.exit() too, which must not pass for a run that ended well
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = "" if frame.filename == __file__ else f" ({frame.filename}:{frame.lineno})"
            raise EpisodeError(f"the policy {self._name} failed: {describe(error)}{place}") from error
        decision = answer if isinstance(answer, Decision) else _AT_ONCE
        if decision.timed_out:  # Noted at the look, since the episode may end before the wait does.
            self._episode.world.note("policy.timeout", waited_ms=decision.latency_ms)
        act = partial(self._act, calls, decision.rejected, self._clock.now_ms)
        if decision.latency_ms:
            self._busy = True
            self._clock.after(decision.latency_ms, SENSORS, self._episode.look)
            self._clock.after(decision.latency_ms, POLICY, act)
        else:
            act()

    def _act(self, calls: list[Call], rejected: Sequence[Rejected], observed_ms: int) -> None:
        for call in calls:
            self._episode.calls.request(self._signed(call), observed_ms)
        for call, error in rejected:
            self._episode.calls.reject(self._signed(call), error, observed_ms)
        self._busy = False
        if self._missed_a_look:
            self._missed_a_look = False
            self._ask()

    def _signed(self, call: Call) -> Call:
        return call._replace(cause=storable(str(call.cause or self._name)))


def _calls_of(answer: Any) -> list[Call]:
    calls = []
    for call in [answer] if isinstance(answer, Call) else answer or ():
        if not isinstance(call, tuple):
            raise TypeError(f"expected sim.Call(tool, arguments), got {call!r}")
        calls.append(Call(*call))
        if len(calls) > MOST_CALLS_AT_ONCE:
            raise ValueError(f"it made more than the limit of {MOST_CALLS_AT_ONCE} calls at once")
    return calls
