"""The steps of a timeline: one trigger and one effect each, at a pace that keeps memory flat."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pydantic import Field, model_validator

from sim.conditions import Condition, parse_condition
from sim.errors import InputError, inside, unknown
from sim.files.durations import HOUR_MS, parse_duration
from sim.files.validation import Duration, Period, Strict, exactly_one, validate
from sim.scenario.distributions import Distribution, is_draw
from sim.tools import CheckedCall, Payload, Registry, Tool
from sim.world.hooks import Hook
from sim.world.models import ModelSet
from sim.world.road.manoeuvres import actor_columns

SHORTEST_PERIOD_MS = 10


class StepEntry(Strict):
    id: str | None = None
    """The name by which `after` and expectations refer to this step."""
    at: Duration | None = None
    after: str | None = None
    """Each time that the step with this id starts."""
    when: str | None = None
    """Each time that this condition becomes true."""
    every: Any = None
    """A period, or a distribution of periods such as {exponential: 20s}."""
    delay: Duration = 0
    """From the trigger to the effect."""
    do: str | None = None
    """An effect on the world."""
    pin: str | None = None
    """A Context tool, whose fields in `with` are overridden."""
    call: str | None = None
    """An Action to call."""
    with_: dict[str, Any] = Field({}, alias="with")
    for_: Period | None = Field(None, alias="for")
    """How long the effect or the pin lasts. Without it, to the end."""

    @model_validator(mode="after")
    def _has_one_trigger_and_one_effect(self) -> Self:
        exactly_one(self, "trigger", ("at", "after", "when", "every"))
        exactly_one(self, "effect", ("do", "pin", "call"))
        return self


@dataclass(frozen=True)
class Do:
    hook: Hook
    given: Payload
    draws: Mapping[str, Distribution]
    """The arguments that are drawn anew each time."""
    checked: Payload

    def arguments(self, draw: Callable[[str], float]) -> tuple[Payload, Payload]:
        """As they would be written, and as the effect takes them. `draw` gives an argument's quantile."""
        if not self.draws:
            return self.given, self.checked
        written = self.given | {name: distribution.at(draw(name)) for name, distribution in self.draws.items()}
        return written, self.hook.check(written)


@dataclass(frozen=True)
class Pin:
    tool: Tool
    state: Payload


@dataclass(frozen=True)
class Step:
    id: str
    entry: StepEntry
    when: Condition | None
    every: Distribution | None
    """Of periods in milliseconds."""
    effect: Do | Pin | CheckedCall

    @property
    def is_cued(self) -> bool:
        """Whether a storyboard starts it, and no trigger of its own."""
        return (
            isinstance(self.effect, Do) and self.entry.at is None and not (self.entry.after or self.when or self.every)
        )

    def draw_names(self) -> list[str]:
        drawn = [*(self.effect.draws if isinstance(self.effect, Do) else ()), *(["every"] if self.every else ())]
        return [f"step.{self.id}.{name}" for name in drawn]


def read_step(
    data: Any,
    position: int,
    registry: Registry,
    models: ModelSet,
    parameters: Mapping[str, Any],
    actors: Collection[str] = (),
) -> Step:
    entry = validate(StepEntry, data)
    when = every = None
    if entry.when is not None:
        with inside("when"):
            when = parse_condition(
                entry.when, registry.columns | models.named_truth | actor_columns(actors), parameters
            )
    if entry.every is not None:
        with inside("every"):
            every = _periods(entry.every)
    return Step(entry.id or f"step_{position + 1}", entry, when, every, _effect(entry, registry, models, actors))


def check_links(steps: Sequence[Step]) -> None:
    """Ids are distinct, and each chain of `after` leads back to a step that has another trigger."""
    by_id: dict[str, Step] = {}
    for position, step in enumerate(steps):
        if by_id.setdefault(step.id, step) is not step:
            raise InputError(f"another step has the id {step.id!r}", place=(position, "id"))
    for position, step in enumerate(steps):
        if step.entry.after is not None and step.entry.after not in by_id:
            named = [other.id for other in steps if other.entry.id or other.is_cued]
            raise InputError(unknown("step id", step.entry.after, named), place=(position, "after"))
    rooted: set[str] = set()
    for position, step in enumerate(steps):
        chain = set()
        while step.entry.after is not None and step.id not in rooted:
            if step.id in chain:
                raise InputError("these steps wait for each other, so none would start", place=(position, "after"))
            chain.add(step.id)
            step = by_id[step.entry.after]
        rooted |= chain


def _periods(data: Any) -> Distribution:
    periods = (
        Distribution.read(data)
        if isinstance(data, dict)
        else Distribution("uniform", (parse_duration(data),) * 2, True, None)
    )
    if not periods.of_durations:
        raise InputError("expected a period such as 20s, {exponential: 20s} or {uniform: [10s, 30s]}")
    if periods.mean < SHORTEST_PERIOD_MS:
        raise InputError(f"a step can repeat at most every {SHORTEST_PERIOD_MS}ms")
    return periods


def _effect(entry: StepEntry, registry: Registry, models: ModelSet, actors: Collection[str]) -> Do | Pin | CheckedCall:
    if entry.do is not None:
        do = _do(entry.do, entry, models.effects)
        if entry.do == "sensor.stick":
            _check_named(do, "tool", "tool with a sensor", registry.sensors.tools)
        elif entry.do.startswith("actor.") and "actor" in do.checked:
            _check_named(do, "actor", "actor of setup.actors", actors)
        return do
    with inside("pin" if entry.call is None else "call"):
        tool = registry.context_tool(entry.pin or "") if entry.call is None else registry.action(entry.call)
    if entry.call is not None and entry.for_:
        raise InputError("a call does not last `for` a time; give it duration_ms, or call again", place=("for",))
    with inside("with"):
        if entry.call is not None:
            return CheckedCall.of(tool, entry.with_)
        if not entry.with_:
            raise InputError(f"expected the fields to pin, of: {', '.join(tool.fields)}")
        return Pin(tool, tool.check(entry.with_, partial=True))


def _check_named(do: Do, argument: str, what: str, known: Collection[str]) -> None:
    for name in do.draws[argument].values if argument in do.draws else [do.checked[argument]]:
        if name not in known:
            raise InputError(unknown(what, name, known), place=("with", argument))


def _do(name: str, entry: StepEntry, effects: Mapping[str, Hook]) -> Do:
    if name not in effects:
        raise InputError(unknown("effect", name, effects), place=("do",))
    hook = effects[name]
    if entry.for_ and not hook.can_last:
        raise InputError(f"{name} happens at once, and does not last `for` a time", place=("for",))
    draws = {}
    for argument, value in entry.with_.items():
        if is_draw(value):
            with inside("with", argument):
                draws[argument] = Distribution.read(value)
                if draws[argument].kind == "exponential":
                    raise InputError("an exponential draw has no bounds, and an argument has; use uniform")
                if not draws[argument].bounded:
                    raise InputError("an argument has bounds, so give this draw `within: [low, high]`")
    usual = entry.with_ | {argument: draw.default for argument, draw in draws.items()}
    with inside("with"):
        for argument, draw in draws.items():
            for extreme in draw.extremes():
                hook.check(usual | {argument: extreme})
        return Do(hook, usual, draws, hook.check(usual))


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
