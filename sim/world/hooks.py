"""The Python side of a model: the running world as it sees it, and how scenarios and Actions reach it."""

import inspect
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from typing import Annotated, Any, NamedTuple, TypeVar

import simpy
from pydantic import Field, create_model

from sim.animation.journal import MODELS, TIMERS, EventName, EventRecord, Journal, Reason
from sim.errors import InputError
from sim.files.validation import Strict, validate
from sim.runtime.randomness import Draws
from sim.tools import Payload, to_json
from sim.tools.samples import Pool
from sim.world.clock import Clock
from sim.world.state import Trace

State = TypeVar("State")
Function = TypeVar("Function", bound=Callable[..., str | None])
Process = Generator[simpy.Event, None, None]

Speed = Annotated[float, Field(ge=0, le=360)]
Distance = Annotated[float, Field(gt=0, le=100_000)]
LaneNumber = Annotated[int, Field(ge=1, le=12)]
Acceleration = Annotated[float, Field(gt=0, le=15)]

DRAWS: dict[str, str] = {}
"""What each named draw of the built-in models decides."""


def named_draw(name: str, meaning: str) -> str:
    """Declare a name for `World.draw`, so that a scenario can set it."""
    DRAWS[name] = meaning
    return name


@dataclass
class World:
    """A running episode. `world[Cabin]` is the cabin's state."""

    clock: Clock
    journal: Journal
    states: dict[type, Any]
    stuck: Any
    """Whether each tool's sensor is stuck, as an attribute of the tool's name."""
    pool: Pool
    key: int
    draw: Draws
    is_replicate: bool
    """Whether the driver is drawn from the population, and not the typical one."""
    start: datetime
    traces: Mapping[str, Trace]
    end_action: Callable[[str, Reason], None]
    """Stops an Action's animation, where the world knows its end."""

    def __post_init__(self) -> None:
        self._overrides: dict[tuple[int, str], dict[object, Any]] = {}

    def __getitem__(self, model: type[State]) -> State:
        state: State = self.states[model]
        return state

    @property
    def now_ms(self) -> int:
        return self.clock.now_ms

    def after(self, seconds: float, action: Callable[[], None]) -> None:
        self.clock.after(round(seconds * 1000), MODELS, action)

    def wait(self, seconds: float) -> simpy.Event:
        """For a process to yield."""
        return self.clock.timeout(seconds * 1000)

    def begin(self, process: Process) -> None:
        self.clock.process(process)

    def note(self, name: EventName, /, **detail: Any) -> None:
        """Add a row to the events table."""
        self.journal.add(EventRecord(self.now_ms, name, to_json(detail)))

    def entries(self, code: float) -> list[Any]:
        """A copy of the list that a `listed` field holds. `world.pool.add(entries)` gives the code to store."""
        return list(self.pool.value(code))

    def override(self, target: Any, for_ms: int | None, /, **values: Any) -> None:
        """Set fields of `target` for a time or, with None, for good, which also ends their earlier overrides.

        The latest override of a field is in force. When it ends, the one beneath returns, or the value before them all.
        """
        token = object()
        for field, value in values.items():
            if for_ms is None:
                self._overrides.pop((id(target), field), None)
            else:
                self._overrides.setdefault((id(target), field), {None: getattr(target, field)})[token] = value
                self.clock.after(for_ms, TIMERS, partial(self._end_override, target, field, token))
            setattr(target, field, value)

    def forget_overrides(self, target: Any) -> None:
        """Its fields keep their values, and no earlier override will change them."""
        for key in [it for it in self._overrides if it[0] == id(target)]:
            del self._overrides[key]

    def _end_override(self, target: Any, field: str, token: object) -> None:
        layers = self._overrides.get((id(target), field), {})
        if token in layers:
            del layers[token]
            setattr(target, field, next(reversed(layers.values())))
            if len(layers) == 1:
                del self._overrides[id(target), field]


class ActionCall(NamedTuple):
    """An accepted call of an Action, as a model gets it."""

    tool: str
    arguments: Payload
    severity: int
    """From 0 to 3; 0 for an Action that has no level."""

    @property
    def enabled(self) -> bool:
        return bool(self.arguments.get("enabled", True))

    def switch(self, world: World, state: object, field: str) -> None:
        """Turn a field on or off as the call says, and off again after its `duration_ms`."""
        world.override(state, None, **{field: False})
        if self.enabled:
            world.override(state, self.arguments.get("duration_ms"), **{field: True})


class Offer(NamedTuple):
    """What a decorator below has marked a function as."""

    kind: str
    names: tuple[Any, ...]
    optional: bool = False


def _marker(offer: Offer) -> Callable[[Function], Function]:
    def mark(function: Function) -> Function:
        vars(function).setdefault("offers", []).append(offer)
        return function

    return mark


def setup(section: str, *, optional: bool = False) -> Callable[[Function], Function]:
    """Run this before the first tick, with that section of `setup`. An `optional` one runs only if it is given."""
    return _marker(Offer("setup", (section,), optional))


at_start = _marker(Offer("start", (None,)))
"""Run this before the first tick, after all of `setup`."""


def effect(name: str) -> Callable[[Function], Function]:
    """Offer this to a step's `do`. Its parameters are the step's `with`, and one named `for_ms` gets its `for`.

    If it cannot happen, it changes nothing and returns the reason.
    """
    return _marker(Offer("effect", (name,)))


def response(*actions: str) -> Callable[[Function], Function]:
    """Run this on each accepted call of the Actions."""
    return _marker(Offer("response", actions))


def on_change(model: type, field: str) -> Callable[[Function], Function]:
    """Run this after each tick in which the field has changed. The field must begin as 0."""
    return _marker(Offer("change", ((model, field),)))


class Hook:
    """A section of `setup` or an effect. Its parameters are what a scenario may give, checked as annotated.

    A lone parameter `entries` takes a whole section, whose keys the scenario chooses.
    """

    def __init__(self, function: Callable[..., str | None], optional: bool = False) -> None:
        self.function, self.optional = function, optional
        _, *parameters = inspect.signature(function, eval_str=True).parameters.values()
        self._parameters = [it for it in parameters if it.name != "for_ms"]
        self.can_last = len(self._parameters) < len(parameters)
        """Whether an effect takes a step's `for`."""
        self.takes_entries = [it.name for it in parameters] == ["entries"]

    def __call__(self, world: World, for_ms: int | None, arguments: Payload) -> str | None:
        return self.function(world, **arguments, **({"for_ms": for_ms} if self.can_last else {}))

    @cached_property
    def model(self) -> type[Strict]:
        fields: dict[str, Any] = {
            it.name: (
                Any if it.annotation is it.empty else it.annotation,
                Field(... if it.default is it.empty else it.default, validate_default=False),
            )
            for it in self._parameters
        }
        return create_model(self.function.__name__, __base__=Strict, __doc__=inspect.getdoc(self.function), **fields)

    def check(self, arguments: Any) -> dict[str, Any]:
        try:
            return vars(validate(self.model, {"entries": arguments} if self.takes_entries else arguments))
        except InputError as error:
            raise InputError(error.problem, place=error.place[self.takes_entries :]) from None
