"""A running episode, as the Python side of a model sees it."""

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from random import Random
from typing import Any, TypeVar

import numpy as np
import simpy
from numpy.typing import NDArray

from sim.animation.journal import Happening, Reason
from sim.event_names import EventName
from sim.randomness import stream
from sim.tools import to_json
from sim.tools.samples import Pool
from sim.world.core.clock import MODELS, Clock
from sim.world.core.holds import Holds

Model = TypeVar("Model")
Process = Generator[simpy.Event, None, None]
Trace = NDArray[np.float64]
"""Two rows: seconds, and speeds in m/s."""


@dataclass
class Live:
    """`live[Cabin]` is the cabin's state."""

    clock: Clock
    states: Mapping[type, Any]
    stuck: Any
    """Whether each tool's sensor is stuck, as an attribute of the tool's name."""
    pool: Pool
    key: int
    start: datetime
    traces: Mapping[str, Trace]
    record: Callable[[Happening], None]
    end_action: Callable[[str, Reason], None]
    """Stops an Action's animation, where the world knows its end."""
    _streams: dict[str, Random] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.hold = Holds(self.clock).set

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
        self.record(Happening(self.now_ms, name, to_json(detail)))

    def entries(self, code: float) -> list[Any]:
        """A copy of the list that a `listed` field holds. `live.pool.add(entries)` gives the code to store."""
        return list(self.pool.value(code))
