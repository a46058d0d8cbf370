"""A running episode, as the Python side of a model sees it."""

import dataclasses
import inspect
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from random import Random
from typing import Annotated, Any, NamedTuple, TypeVar

import numpy as np
import simpy
from numpy.typing import NDArray
from pydantic import Field, create_model

from sim.animation.journal import EventName, EventRecord, Reason
from sim.files.validation import Strict, validate
from sim.runtime.randomness import stream
from sim.tools import Payload, to_json
from sim.tools.samples import Pool
from sim.world.clock import MODELS, TIMERS, Clock

Model = TypeVar("Model")
Process = Generator[simpy.Event, None, None]
Trace = NDArray[np.float64]
"""Two rows: seconds, and speeds in m/s."""


@dataclass
class World:
    """`world[Cabin]` is the cabin's state."""

    clock: Clock
    states: Mapping[type, Any]
    stuck: Any
    """Whether each tool's sensor is stuck, as an attribute of the tool's name."""
    pool: Pool
    key: int
    start: datetime
    traces: Mapping[str, Trace]
    record: Callable[[EventRecord], None]
    end_action: Callable[[str, Reason], None]
    """Stops an Action's animation, where the world knows its end."""
    _streams: dict[str, Random] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        self.override = Holds(self.clock).set

    def __getitem__(self, model: type[Model]) -> Model:
        state: Model = self.states[model]
        return state

    @property
    def now_ms(self) -> int:
        return self.clock.now_ms

    def random(self, name: str) -> Random:
        if name not in self._streams:
            self._streams[name] = stream(self.key, name)
        return self._streams[name]

    def after(self, seconds: float, action: Callable[[], None]) -> None:
        self.clock.after(round(seconds * 1000), MODELS, action)

    def wait(self, seconds: float) -> simpy.Event:
        """For a process to yield."""
        return self.clock.timeout(round(seconds * 1000))

    def begin(self, process: Process) -> None:
        self.clock.process(process)

    def note(self, name: EventName, /, **detail: Any) -> None:
        """Add a row to the events table."""
        self.record(EventRecord(self.now_ms, name, to_json(detail)))

    def entries(self, code: float) -> list[Any]:
        """A copy of the list that a `listed` field holds. `world.pool.add(entries)` gives the code to store."""
        return list(self.pool.value(code))


Key = tuple[int, str]


class Holds:
    """The latest hold on a field is in force. When it ends, the one beneath returns, or the value before them all."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._layers: dict[Key, dict[object, float]] = {}

    def set(self, target: Any, for_ms: int | None, /, **values: float) -> None:
        """Set fields of `target` for a time or, with None, for good: that also ends the holds on them."""
        token = object()
        for field, value in values.items():
            key = (id(target), field)
            if for_ms is None:
                self._layers.pop(key, None)
            else:
                self._layers.setdefault(key, {None: getattr(target, field)})[token] = value
                self._clock.after(for_ms, TIMERS, partial(self._end, target, field, token))
            setattr(target, field, value)

    def _end(self, target: Any, field: str, token: object) -> None:
        layers = self._layers.get((id(target), field), {})
        if token in layers:
            del layers[token]
            setattr(target, field, next(reversed(layers.values())))
            if len(layers) == 1:
                del self._layers[id(target), field]


Function = TypeVar("Function", bound=Callable[..., None])


class ActionCall(NamedTuple):
    """An accepted call of an Action, as the world gets it."""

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


Response = Callable[[World, ActionCall], None]

Speed = Annotated[float, Field(ge=0, le=360)]
Distance = Annotated[float, Field(gt=0, le=100_000)]
Acceleration = Annotated[float, Field(gt=0, le=15)]


class Hook:
    """A function of a World. Its keyword-only parameters are what a scenario may give, checked as annotated."""

    def __init__(self, function: Callable[..., None], optional: bool = False) -> None:
        self.function = function
        self.optional = optional
        """Whether a section of `setup` stands for a thing that is absent unless the scenario has the section."""
        self._parameters = inspect.signature(function).parameters
        self.can_last = "for_ms" in self._parameters
        """Whether an effect takes a step's `for`."""

    @cached_property
    def model(self) -> type[Strict]:
        fields: dict[str, Any] = {
            name: (it.annotation, Field(... if it.default is it.empty else it.default, validate_default=False))
            for name, it in self._parameters.items()
            if it.kind is it.KEYWORD_ONLY
        }
        return create_model(self.function.__name__, __base__=Strict, __doc__=inspect.getdoc(self.function), **fields)

    def check(self, arguments: Any) -> dict[str, Any]:
        return vars(validate(self.model, arguments))


class Reaction(NamedTuple):
    model: type
    field: str
    function: Callable[[World], None]


SETUPS: dict[str, Hook] = {}
EFFECTS: dict[str, Hook] = {}
RESPONSES: dict[str, list[Response]] = {}
REACTIONS: list[Reaction] = []


def _registrar(register: Callable[[Any], object]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        register(function)
        return function

    return decorate


def setup(section: str, *, optional: bool = False) -> Callable[[Function], Function]:
    """Run this before the first tick, with that section of the scenario's `setup`."""
    return _registrar(lambda function: SETUPS.setdefault(section, Hook(function, optional)))


def effect(name: str) -> Callable[[Function], Function]:
    """Offer this to a step's `do`."""
    return _registrar(lambda function: EFFECTS.setdefault(name, Hook(function)))


def response(*actions: str) -> Callable[[Function], Function]:
    """Run this on each accepted call of the Actions."""

    def register(function: Response) -> None:
        for action in actions:
            RESPONSES.setdefault(action, []).append(function)

    return _registrar(register)


def on_change(model: type, field: str) -> Callable[[Function], Function]:
    """Run this after each tick in which the field has changed."""
    return _registrar(lambda function: REACTIONS.append(Reaction(model, field, function)))
