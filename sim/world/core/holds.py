"""Values that are set for a while, and may overlap."""

from functools import partial
from typing import Any

from sim.world.core.clock import TIMERS, Clock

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
