"""The timers that an Observation shows: a rule file's, or those that a Python policy declares."""

from collections.abc import Iterable, Mapping
from typing import Any

from sim.conditions import Compare, Condition, Sustained, parse_condition
from sim.conditions.tree import Latched, Until
from sim.errors import InputError, inside
from sim.tools import Registry

Timers = Mapping[str, Sustained]
"""By their names in the Observation."""

MOST_TIMERS = 1000


def is_told_by_held_ms(condition: Sustained) -> bool:
    inner = condition.inner
    is_one_value = isinstance(inner, Compare) and inner.operator == "==" and bool(inner.choices) and not inner.other
    return is_one_value and condition.window_ms is None and not isinstance(condition, Latched)


def timers_in(conditions: Iterable[Condition]) -> dict[str, Sustained]:
    """Those that it takes to judge the conditions on an Observation, each named by what it counts."""
    leaves = (leaf for condition in conditions for leaf in condition.leaves())
    return {leaf.counts: leaf for leaf in leaves if isinstance(leaf, Sustained) and not is_told_by_held_ms(leaf)}


def read_timers(declared: Any, registry: Registry) -> dict[str, Sustained]:
    """From a mapping of names to conditions that end in a `for`."""
    with inside("timers"):
        if not (isinstance(declared, Mapping) and all(isinstance(it, str) for it in (*declared, *declared.values()))):
            raise InputError("expected names with conditions, such as {'fast': 'get_vehicle_speed.value > 130 for 5s'}")
        if len(declared) > MOST_TIMERS:
            raise InputError(f"there are more than the limit of {MOST_TIMERS} timers")
        timers = {}
        for name, text in declared.items():
            with inside(name):
                if isinstance(condition := parse_condition(text, registry.columns), Until):
                    condition = condition.parts[1]
                if not isinstance(condition, Sustained):
                    raise InputError("a timer is one condition with a `for`; put a longer one in brackets before it")
                timers[name] = condition
        return timers


def timers_to_data(timers: Timers) -> dict[str, str]:
    """What `read_timers` reads."""
    return {name: str(condition) for name, condition in timers.items()}


def tools_of(condition: Condition) -> frozenset[str]:
    """The Context tools that a condition reads."""
    return frozenset(name.partition(".")[0] for name in condition.names())
