"""What V2X announces beside the signals: emergency vehicles, which are no actors, and incidents. All is assumed."""

from math import isnan
from typing import Annotated, Literal, get_args

from pydantic import Field

from sim.runtime.compiler import compiled
from sim.world.hooks import Distance, World, effect
from sim.world.state import KPH, NONE, Time, state, truth

Level = Literal["low", "mid", "high"]
Bearing = Literal["front", "rear", "left", "right"]
Closing = Annotated[float, Field(ge=1, le=200)]
LEVELS, BEARINGS = get_args(Level), get_args(Bearing)
FRONT, REAR, LEFT, RIGHT, NOWHERE = range(5)
OPPOSITE = (REAR, FRONT, RIGHT, LEFT)

V2X_RANGE_M, ALONGSIDE_M, GONE_M, YIELD_M = 300.0, 10.0, 100.0, 120.0


@state
class V2x:
    siren_to_go_m: float = NONE
    """Until the emergency vehicle is level with us; negative once it has passed."""
    siren_closing_mps: float = 0.0
    siren_from: float = REAR
    yielding: float = False
    siren_near: float = truth("an emergency vehicle is within V2X range", False)
    siren_distance_m: float = truth("distance to that vehicle", NONE)
    siren_direction: float = truth("where that vehicle is", NOWHERE, of=(*BEARINGS, "unknown"))
    incident: float = truth("the traffic incident nearby", of=("none", *LEVELS), ordered=True)


@compiled
def move_siren(v2x: V2x, time: Time) -> None:
    v2x.siren_to_go_m -= v2x.siren_closing_mps * time.elapsed_s
    if v2x.siren_to_go_m < -GONE_M:
        v2x.siren_to_go_m = NONE
    to_go_m = v2x.siren_to_go_m
    v2x.siren_near = to_go_m <= V2X_RANGE_M
    v2x.yielding = -ALONGSIDE_M < to_go_m < YIELD_M
    v2x.siren_distance_m = abs(to_go_m) if v2x.siren_near else NONE
    if not v2x.siren_near:
        v2x.siren_direction = NOWHERE
    elif abs(to_go_m) < ALONGSIDE_M:
        v2x.siren_direction = LEFT if v2x.siren_from <= REAR else FRONT
    else:
        v2x.siren_direction = v2x.siren_from if to_go_m > 0 else OPPOSITE[int(v2x.siren_from)]


@effect("traffic.emergency_vehicle")
def approach_with_siren(
    world: World, *, direction: Bearing = "rear", distance_m: Distance = V2X_RANGE_M, closing_kph: Closing = 50
) -> str | None:
    """An emergency vehicle comes from that direction and passes. The driver yields."""
    v2x = world[V2x]
    if not isnan(v2x.siren_to_go_m):
        return "another is near already"
    v2x.siren_to_go_m, v2x.siren_closing_mps, v2x.siren_from = distance_m, closing_kph / KPH, BEARINGS.index(direction)
    return None


@effect("traffic.incident")
def incident(world: World, for_ms: int | None, *, level: Literal["none", "low", "mid", "high"] = "mid") -> None:
    """V2X announces an incident, and traffic slows with its level."""
    world.override(world[V2x], for_ms, incident=("none", *LEVELS).index(level))
