"""A user's own model: a class with true quantities, a SimPy process, effects, and answers to Actions."""

import re
import runpy
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import wraps
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar

import simpy

from sim.animation.journal import RESPONSES
from sim.conditions import MISSING
from sim.errors import EpisodeError, InputError, describe, failure_of, unknown
from sim.world.hooks import Process, World
from sim.world.state import Quantity


class _TrueValue:
    """An attribute that lies in the kernel's memory, where sensors and the recorder find it."""

    def __init__(self, name: str, quantity: Quantity) -> None:
        self._name, self._column = name, quantity.column(name)

    def __get__(self, model: "Model | None", _: type) -> Any:
        if model is None:
            return self
        code = model._cells[model._cell_of[self._name]]
        return self._column.value(code) if code == code else None

    def __set__(self, model: "Model", value: Any) -> None:
        column = self._column
        if value is None and not column.nullable:
            raise ValueError(f"{self._name} can be None only if it begins as None")
        if column.choices and value not in column.choices:
            raise ValueError(unknown(f"value of {self._name}", value, column.choices))
        if column.kind == "number" and value is not None and not (isinstance(value, Real) and abs(float(value)) < 1e15):
            raise ValueError(f"{self._name} must be a finite number, got {value!r}")
        code = column.code(bool(value) if column.kind == "boolean" else value)
        model._cells[model._cell_of[self._name]] = MISSING if value is None else code


class Model:
    """Subclass this. Each episode makes its own instance, so keep all state on `self`.

    An attribute made with `sim.truth` is recorded, and sensors and conditions can read it. The parameters of `setup`
    are a section of a scenario's `setup`, named as the class is, in snake case.
    """

    section: ClassVar[str]
    quantities: ClassVar[dict[str, Quantity]] = {}

    _world: World
    _cells: Any
    _cell_of: dict[str, int]
    _read: Callable[[str], Any]
    _do: Callable[[str, int | None, dict[str, Any]], None]

    def __init_subclass__(cls) -> None:
        cls.section = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
        own = {name: it for name, it in vars(cls).items() if isinstance(it, Quantity)}
        cls.quantities = cls.quantities | own
        for name, quantity in own.items():
            setattr(cls, name, _TrueValue(name, quantity))

    def setup(self) -> None:
        """Runs before the first sample."""

    def run(self) -> Process | None:
        """The SimPy process. It begins just after the first sample, and yields `self.wait(seconds)` or any event."""
        return None

    @property
    def env(self) -> simpy.Environment:
        """The episode's SimPy environment, whose time is in milliseconds."""
        return self._world.clock

    def wait(self, seconds: float) -> simpy.Event:
        if not seconds >= 0.001:
            raise ValueError(f"a wait must be at least 0.001 s, got {seconds!r}")
        return self._world.wait(seconds)

    def read(self, name: str) -> Any:
        """Any true quantity, as of the last sample."""
        return self._read(name)

    def do(self, effect: str, for_ms: int | None = None, **arguments: Any) -> None:
        """Set off any effect, such as car.cruise."""
        self._do(effect, for_ms, arguments)

    def override(self, for_ms: int | None, **values: Any) -> None:
        """Set attributes for a time or, with None, for good."""
        self._world.override(self, for_ms, **values)

    def draw(self, name: str) -> float:
        """A quantile between 0 and 1. It is recorded, and a scenario can set it, as `section.name`."""
        return self._world.draw(f"{self.section}.{name}")


def start_model(kind: type[Model], world: World, **links: Any) -> None:
    """Make an episode's instance, and have its process begin. `links` are the private attributes of `Model`."""
    world.states[kind] = model = kind.__new__(kind)
    # A list on the class would otherwise carry what one episode put in it into the next.
    shared = {name: it for base in kind.__mro__[-3::-1] for name, it in vars(base).items() if name != "quantities"}
    vars(model).update(deepcopy({name: it for name, it in shared.items() if type(it) in (list, dict, set)}))
    vars(model).update(links, _world=world)

    def process() -> Process:
        with _failing_as(kind):
            yield from model.run() or ()

    with _failing_as(kind):
        kind.__init__(model)
    world.clock.after(0, RESPONSES, lambda: world.begin(process()), rank=0)


def as_hook(kind: type[Model], method: Callable[..., Any]) -> Callable[..., None]:
    """The method as a function of the world, which is what built-in models offer."""

    @wraps(method)
    def hook(world: World, /, *arguments: Any, **keywords: Any) -> None:
        def process(steps: Process) -> Process:
            with _failing_as(kind):
                yield from steps

        with _failing_as(kind):
            if steps := method(world[kind], *arguments, **keywords):  # One that yields is a process of its own.
                world.begin(process(iter(steps)))

    return hook


@contextmanager
def _failing_as(kind: type[Model]) -> Iterator[None]:
    try:
        yield
    except EpisodeError:
        raise
    except (Exception, SystemExit) as error:
        raise failure_of(f"the model {kind.__name__}", error) from error


ModelSource = str | Path | type[Model]


def load_models(sources: ModelSource | Iterable[ModelSource] | None) -> list[type[Model]]:
    """The classes that are given, and those that the given Python files define."""
    models: list[type[Model]] = []
    for source in [sources] if isinstance(sources, str | Path | type) else sources or ():
        if isinstance(source, str | Path):
            models += _defined_in(Path(source))
        elif isinstance(source, type) and issubclass(source, Model):
            models.append(source)
        else:
            raise InputError(f"expected a Python file or a subclass of sim.Model, got {source!r}", field="models")
    return models


def _defined_in(path: Path) -> list[type[Model]]:
    if path.suffix != ".py" or not path.is_file():
        raise InputError("there is no such Python file", path)
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # as for a script, so that it can import what lies beside it
    module_name = f"<{path.stem}>"
    try:
        names = runpy.run_path(str(path), run_name=module_name)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot run this file: {describe(error)}", path) from error
    found = [it for it in names.values() if isinstance(it, type) and issubclass(it, Model)]
    found = [it for it in dict.fromkeys(found) if it.__module__ == module_name]
    if not found:
        raise InputError("this file defines no subclass of sim.Model", path)
    return [it for it in found if not any(it in other.__mro__[1:] for other in found)]
