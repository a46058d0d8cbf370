"""How a model offers itself: a section of `setup`, effects for `do`, and answers to Actions and to its own state."""

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import Field, create_model

from sim.tools import Payload
from sim.validation import Strict, validate
from sim.world.core.live import Live

Function = TypeVar("Function", bound=Callable[..., None])


class Command(NamedTuple):
    """An accepted call of an Action, as the world gets it."""

    tool: str
    arguments: Payload
    severity: int
    """From 0 to 3; 0 for an Action that has no level."""

    @property
    def enabled(self) -> bool:
        return bool(self.arguments.get("enabled", True))

    def switch(self, live: Live, state: object, field: str) -> None:
        """Turn a field on or off as the call says, and off again after its `duration_ms`."""
        live.hold(state, None, **{field: False})
        if self.enabled:
            live.hold(state, self.arguments.get("duration_ms"), **{field: True})


Response = Callable[[Live, Command], None]

Speed = Annotated[float, Field(ge=0, le=360)]
Distance = Annotated[float, Field(gt=0, le=100_000)]
Acceleration = Annotated[float, Field(gt=0, le=15)]


class Hook:
    """A function of a Live. Its keyword-only parameters are what a scenario may give, checked as annotated."""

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
    function: Callable[[Live], None]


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
