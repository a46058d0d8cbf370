"""The names that a row of the events table can have."""

from typing import Literal, get_args

EventName = Literal[
    "step",
    "driver.accepts",
    "driver.brakes",
    "driver.ignores",
    "driver.leaves",
    "driver.microsleep",
    "driver.responds",
    "driver.rests",
    "driver.returns",
    "pedestrian.stops",
    "crash",
    "crash.cleared",
    "help.arrives",
    "policy.timeout",
    "error",
]
EVENT_NAMES: tuple[str, ...] = get_args(EventName)
