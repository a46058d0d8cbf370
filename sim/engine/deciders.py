"""When a policy is consulted."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

from sim.animation.journal import RESPONSES, SENSORS
from sim.conditions import Sustained
from sim.engine.calls import Calls
from sim.engine.plan import Plan
from sim.engine.watching import Watcher, Watchlist
from sim.errors import EpisodeError, failure_of, storable
from sim.policy import Decision, Observation, Policy, Rejected, RulePolicy, policy_to_data
from sim.policy.rules import Answer, Rule
from sim.tools import Call
from sim.world.hooks import World
from sim.world.kernel import Kernel
from sim.world.layout import CellLayout

MOST_CALLS_AT_ONCE = 1000
_AT_ONCE = Decision()


class Decider:
    """Consults a policy at most once an instant, after all else that happens in it. This one has none to consult."""

    def __init__(self, plan: Plan, world: World, kernel: Kernel, calls: Calls, sense: Callable[[], None]) -> None:
        """`sense` takes this instant's sample, if that is still to be done."""
        self._world, self._clock, self._calls, self._sense = world, world.clock, calls, sense
        watchlist = _watchlist(self._watched(plan), tuple(plan.timers.items()), kernel.layout)
        self.watcher = Watcher(watchlist)
        self.on_calls: Callable[[list[Call]], None] | None = None
        """Is shown the calls of each decision of a rule file, just before they are made."""
        self._asked_for_ms = -1

    def sensed(self, context_changed: bool) -> None:
        """At each instant at which the kernel may have news."""
        self.watcher.changes()

    def _watched(self, plan: Plan) -> RulePolicy | tuple[Sustained, ...]:
        """What has the policy consulted when it flips."""
        return ()

    def _decide(self) -> None:
        raise NotImplementedError

    def _ask(self) -> None:
        if self._asked_for_ms != self._clock.now_ms:
            self._asked_for_ms = self._clock.now_ms
            if self._world.journal.phase < RESPONSES:
                self._clock.after(0, SENSORS, self._sense)
            self._clock.after(0, RESPONSES, self._decide)


@lru_cache(maxsize=8)
def _watchlist(
    watched: RulePolicy | tuple[Sustained, ...], timers: tuple[tuple[str, Sustained], ...], layout: CellLayout
) -> Watchlist:
    conditions = [rule.when for rule in watched.rules] if isinstance(watched, RulePolicy) else watched
    return Watchlist(conditions, layout.cell_of, dict(timers))


class RuleDecider(Decider):
    """Consults a rule file whenever its answer could change."""

    def __init__(self, plan: Plan, world: World, kernel: Kernel, calls: Calls, sense: Callable[[], None]) -> None:
        assert isinstance(plan.policy, RulePolicy)
        self._policy = plan.policy
        super().__init__(plan, world, kernel, calls, sense)
        self._again_ms: dict[str, int] = {}
        self._wakes_ms: set[int] = set()
        calls.on_change = self._action_changed

    def _watched(self, plan: Plan) -> RulePolicy:
        return self._policy

    def sensed(self, context_changed: bool) -> None:
        if self.watcher.changes():
            self._ask()

    def _action_changed(self, tool: str, called: bool) -> None:
        if tool in self._again_ms:
            self._wake(self._clock.now_ms if called else self._again_ms[tool])

    def _decide(self) -> None:
        now_ms, calls = self._clock.now_ms, self._calls
        holding: list[Rule] = [self._policy.rules[index] for index in sorted(self.watcher.holding)]
        answer = self._policy.answer(holding, calls.statuses())
        if self.on_calls and answer.calls:
            self.on_calls([Call(it.call.tool.name, it.call.arguments, it.cause) for it in answer.calls])
        self._act(answer, now_ms)

    def _act(self, answer: Answer, observed_ms: int) -> None:
        now_ms, calls = self._clock.now_ms, self._calls
        for each in answer.calls:
            calls.make(each.call, each.cause, observed_ms)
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


class CallableDecider(Decider):
    """Consults a callable at 0, when an enum, boolean, list or timer of its own flips, and at a steady period.

    While a Decision is on its way the policy is busy. If it missed a look, it takes one as soon as it is free.
    """

    def consult(self, policy: Policy, observe: Callable[[], Observation], period_ms: int) -> None:
        """Begin, at time 0."""
        self._policy, self._observe, self._period_ms = policy, observe, period_ms
        self._name = policy_to_data(policy)["name"]
        self._busy = self._missed_a_look = False
        self._clock.after(0, SENSORS, self._beat)

    def sensed(self, context_changed: bool) -> None:
        if self.watcher.changes() or context_changed:
            self._ask()

    def _watched(self, plan: Plan) -> tuple[Sustained, ...]:
        return tuple(plan.timers[name] for name in plan.alarms)

    def _beat(self) -> None:
        self._ask()
        self._clock.after(self._period_ms, SENSORS, self._beat)

    def _ask(self) -> None:
        if self._busy:
            self._missed_a_look = True
        else:
            super()._ask()

    def _decide(self) -> None:
        observation = self._observe()
        try:
            answer = self._policy(observation)
            calls = _calls_of(answer)
        except (EpisodeError, KeyboardInterrupt):
            raise
        except BaseException as error:  # sys.exit() too, which must not pass for a run that ended well
            raise failure_of(f"the policy {self._name}", error) from error
        decision = answer if isinstance(answer, Decision) else _AT_ONCE
        if decision.timed_out:  # Noted at the look, since the episode may end before the wait does.
            self._world.note("policy.timeout", waited_ms=decision.latency_ms)
        act = partial(self._act, calls, decision.rejected, self._clock.now_ms)
        if decision.latency_ms:
            self._busy = True
            self._clock.after(decision.latency_ms, SENSORS, self._sense)
            self._clock.after(decision.latency_ms, RESPONSES, act)
        else:
            act()

    def _act(self, calls: list[Call], rejected: Sequence[Rejected], observed_ms: int) -> None:
        for call in calls:
            self._calls.request(self._signed(call), observed_ms)
        for call, error in rejected:
            self._calls.reject(self._signed(call), error, observed_ms)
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
