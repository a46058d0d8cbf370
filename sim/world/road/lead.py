"""The car ahead: it keeps a speed or follows a log, brakes, cuts in, leaves, and stops at red."""

from math import isnan

from sim.runtime.compiler import compiled
from sim.world.hooks import Acceleration, Distance, Speed, World, effect, setup
from sim.world.road.signals import Signals, braking_for_light
from sim.world.road.weather import Weather
from sim.world.state import KPH, NONE, Time, Trace, clamp, state, truth
from sim.world.vehicle.car import Car, advance, logged_accel

# Assumed.
LENGTH_M = 4.5
USUAL_ACCEL_MPS2 = 1.2


@state
class Lead:
    speed_mps: float = 0.0
    target_mps: float = 0.0
    rate_mps2: float = USUAL_ACCEL_MPS2
    """How quickly it makes for its target speed."""
    traced: float = False
    arriving_m: float = NONE
    """The gap at which a new lead appears in the next tick."""
    gap_m: float = truth("from our front bumper to the lead's rear one", NONE, decimals=2)
    lead_speed_kph: float = truth("the lead's speed", NONE, decimals=2)
    lead_accel_mps2: float = truth("the lead's acceleration, until the next tick", NONE, decimals=2)


@compiled
def move_lead(lead: Lead, trace: Trace, car: Car, signals: Signals, weather: Weather, time: Time) -> None:
    if lead.arriving_m > 0:
        lead.gap_m, lead.arriving_m = lead.arriving_m, NONE
    elif isnan(lead.gap_m):
        lead.lead_speed_kph = lead.lead_accel_mps2 = NONE
        return
    else:
        lead.speed_mps, moved_m = advance(lead.speed_mps, lead.lead_accel_mps2, time.elapsed_s)
        lead.gap_m += moved_m - car.moved_m
    lead.lead_speed_kph = lead.speed_mps * KPH
    if lead.traced:
        lead.lead_accel_mps2 = logged_accel(trace, lead.speed_mps, time)
        return
    accel_mps2 = clamp((lead.target_mps - lead.speed_mps) / time.tick_s, -lead.rate_mps2, lead.rate_mps2)
    front_at_m, limit_mps2 = car.distance_m + lead.gap_m + LENGTH_M, weather.braking_limit_mps2
    accel_mps2 = min(accel_mps2, braking_for_light(signals, front_at_m, lead.speed_mps, limit_mps2))
    lead.lead_accel_mps2 = clamp(accel_mps2, -limit_mps2 if lead.speed_mps > 0 else 0.0, limit_mps2)


@setup("lead", optional=True)
def set_up(world: World, *, speed_kph: Speed | None = None, gap_m: Distance = 40) -> None:
    """A car ahead from the start, at our speed unless given."""
    trace = world.traces.get("lead")
    _arrive(world, gap_m, world[Car].speed_mps if speed_kph is None else speed_kph / KPH)
    if trace is not None:
        world[Lead].traced, world[Lead].speed_mps = True, trace[1, 0]


@effect("lead.cut_in")
def cut_in(world: World, *, gap_m: Distance = 20, speed_kph: Speed | None = None) -> None:
    """Another car becomes the lead, at our speed unless given, and goes on at our cruising speed or that one.

    It needs room: nothing happens if the lead is nearer than that, or while we are stopped or stopping.
    """
    car = world[Car]
    if world[Lead].gap_m < gap_m + LENGTH_M or car.crashed or car.parking or car.emergency_stop:
        return
    _arrive(world, gap_m, car.speed_mps if speed_kph is None else speed_kph / KPH)
    if speed_kph is None:
        world[Lead].target_mps = max(car.cruise_mps, car.speed_mps)


def _arrive(world: World, gap_m: float, speed_mps: float) -> None:
    lead = world[Lead]
    lead.arriving_m, lead.speed_mps = gap_m, speed_mps
    world.override(lead, None, target_mps=speed_mps, rate_mps2=USUAL_ACCEL_MPS2, traced=False)


@effect("lead.brake")
def brake(world: World, for_ms: int | None, *, decel_mps2: Acceleration = 6, to_kph: Speed = 0) -> None:
    """The lead brakes, as hard as grip allows. After `for`, it returns to its speed."""
    _make_for(world, for_ms, min(to_kph / KPH, world[Lead].speed_mps), decel_mps2)


@effect("lead.accelerate")
def accelerate(world: World, for_ms: int | None, *, to_kph: Speed, accel_mps2: Acceleration = USUAL_ACCEL_MPS2) -> None:
    """The lead makes for another speed."""
    _make_for(world, for_ms, to_kph / KPH, accel_mps2)


def _make_for(world: World, for_ms: int | None, target_mps: float, rate_mps2: float) -> None:
    lead = world[Lead]
    if lead.traced:  # It leaves its log for good: to rejoin it would take a jump in speed.
        lead.traced, lead.target_mps = False, lead.speed_mps
    world.override(lead, for_ms, target_mps=target_mps, rate_mps2=rate_mps2)


@effect("lead.leave")
def leave(world: World) -> None:
    """The lead leaves our lane."""
    world[Lead].gap_m = world[Lead].arriving_m = NONE
