"""Other traffic: cars in the blind spot, emergency vehicles, and incidents announced over V2X. All is assumed."""

from math import isnan
from typing import Annotated, Literal, get_args

from pydantic import Field

from sim.runtime.compiler import compiled
from sim.world.hooks import ActionCall, Distance, World, effect, response
from sim.world.state import KPH, NONE, Time, state, truth
from sim.world.vehicle.lane import SIDES, Lane, Side

Level = Literal["low", "mid", "high"]
Bearing = Literal["front", "rear", "left", "right"]
Closing = Annotated[float, Field(ge=1, le=200)]
LEVELS, BEARINGS = get_args(Level), get_args(Bearing)
FRONT, REAR, LEFT, RIGHT, NOWHERE = range(5)
OPPOSITE = (REAR, FRONT, RIGHT, LEFT)

BLIND_SPOT_M = 10.0
"""How far another car travels, relative to us, while it is hidden."""
CLOSE_M, VERY_CLOSE_M = 0.4, 0.7
"""Our offsets towards that car at which the risk is mid and high."""
WIDE_BERTH_M = 0.3
"""The room that others give a car whose hazard lights are on."""
V2X_RANGE_M, ALONGSIDE_M, GONE_M, YIELD_M = 300.0, 10.0, 100.0, 120.0


@state
class Traffic:
    passing_until_ms: float = 0.0
    passing_side: float = 0.0
    hazard_lights: float = False
    siren_to_go_m: float = NONE
    """Until the emergency vehicle is level with us; negative once it has passed."""
    siren_closing_mps: float = 0.0
    siren_from: float = REAR
    yielding: float = False
    blind_spot_occupied: float = truth("a vehicle is in a blind spot", False)
    blind_spot_risk: float = truth("how near we are to that vehicle", of=LEVELS, ordered=True)
    siren_near: float = truth("an emergency vehicle is within V2X range", False)
    siren_distance_m: float = truth("distance to that vehicle", NONE)
    siren_direction: float = truth("where that vehicle is", NOWHERE, of=(*BEARINGS, "unknown"))
    incident: float = truth("the traffic incident nearby", of=("none", *LEVELS), ordered=True)


@compiled
def pass_by(traffic: Traffic, lane: Lane, time: Time) -> None:
    traffic.blind_spot_occupied = time.now_ms < traffic.passing_until_ms
    towards_m = lane.lane_offset_m * traffic.passing_side - WIDE_BERTH_M * traffic.hazard_lights
    traffic.blind_spot_risk = traffic.blind_spot_occupied * (int(towards_m > CLOSE_M) + int(towards_m > VERY_CLOSE_M))

    traffic.siren_to_go_m -= traffic.siren_closing_mps * time.elapsed_s
    if traffic.siren_to_go_m < -GONE_M:
        traffic.siren_to_go_m = NONE
    to_go_m = traffic.siren_to_go_m
    traffic.siren_near = to_go_m <= V2X_RANGE_M
    traffic.yielding = -ALONGSIDE_M < to_go_m < YIELD_M
    traffic.siren_distance_m = abs(to_go_m) if traffic.siren_near else NONE
    if not traffic.siren_near:
        traffic.siren_direction = NOWHERE
    elif abs(to_go_m) < ALONGSIDE_M:
        traffic.siren_direction = LEFT if traffic.siren_from <= REAR else FRONT
    else:
        traffic.siren_direction = traffic.siren_from if to_go_m > 0 else OPPOSITE[int(traffic.siren_from)]


@effect("traffic.overtake")
def overtake(world: World, for_ms: int | None, *, side: Side = "left", closing_kph: Closing = 12) -> None:
    """A car passes through the blind spot, or lingers there for `for`."""
    traffic = world[Traffic]
    hidden_ms = for_ms or 1000 * BLIND_SPOT_M / (closing_kph / KPH)
    traffic.passing_until_ms, traffic.passing_side = (
        max(traffic.passing_until_ms, world.now_ms + hidden_ms),
        SIDES[side],
    )


@effect("traffic.emergency_vehicle")
def approach_with_siren(
    world: World, *, direction: Bearing = "rear", distance_m: Distance = V2X_RANGE_M, closing_kph: Closing = 50
) -> None:
    """An emergency vehicle comes from that direction and passes, unless one is already near. The driver yields."""
    traffic = world[Traffic]
    if isnan(traffic.siren_to_go_m):
        traffic.siren_to_go_m, traffic.siren_closing_mps = distance_m, closing_kph / KPH
        traffic.siren_from = BEARINGS.index(direction)


@effect("traffic.incident")
def incident(world: World, for_ms: int | None, *, level: Literal["none", "low", "mid", "high"] = "mid") -> None:
    """V2X announces an incident, and traffic slows with its level."""
    world.override(world[Traffic], for_ms, incident=("none", *LEVELS).index(level))


@response("activate_hazard_warning_signals")
def flash(world: World, call: ActionCall) -> None:
    call.switch(world, world[Traffic], "hazard_lights")
