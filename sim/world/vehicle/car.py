"""Our car's motion along the road, and the modes that limit or stop it."""

from math import inf

import numpy as np

from sim.runtime.compiler import compiled
from sim.world.hooks import ActionCall, LaneNumber, Speed, World, effect, on_change, response, setup
from sim.world.state import KPH, Time, Trace, state, truth

# Assumed.
USUAL_SPEED_KPH = 80.0
KEEPING_UP = 1.3
"""Behind a lead that follows a log, the driver would go this many times its top speed."""
SAFE_MODE_KPH = 60.0
VALET_KPH = (80.0, 50.0, 30.0)
"""By the level of the limitation."""


@state
class Car:
    speed_mps: float = 0.0
    moved_m: float = 0.0
    """In the last tick."""
    cruise_mps: float = 0.0
    """The speed that the driver keeps on a free road."""
    speed_is_given: float = False
    first_lane: float = 1.0
    traced: float = False
    parking: float = False
    """The driver is pulling over to stop, or has stopped."""
    stopped_in_emergency: float = False
    valet_limit_mps: float = inf
    speed_kph: float = truth("our speed", decimals=2)
    accel_mps2: float = truth("our acceleration, until the next tick", decimals=2)
    distance_m: float = truth("distance driven", decimals=1)
    safe_mode: float = truth("safe mode limits the speed", False)
    emergency_stop: float = truth("the car is stopping by itself, or has stopped", False)
    crashed: float = truth("the car has crashed, and has not yet been cleared", False)


@compiled
def advance(speed_mps: float, accel_mps2: float, elapsed_s: float) -> tuple[float, float]:
    """A vehicle's new speed and the distance that it covers. Braking ends at rest."""
    if speed_mps + accel_mps2 * elapsed_s < 0:
        return 0.0, speed_mps**2 / (-2 * accel_mps2)
    return speed_mps + accel_mps2 * elapsed_s, (speed_mps + accel_mps2 * elapsed_s / 2) * elapsed_s


@compiled
def logged_speed(trace: Trace, t_s: float) -> float:
    """Linear between the log's rows, and its last speed after them."""
    later = np.searchsorted(trace[0], t_s, side="right")
    if later == trace.shape[1]:
        return float(trace[1, -1])
    share = (t_s - trace[0, later - 1]) / (trace[0, later] - trace[0, later - 1])
    return float(trace[1, later - 1] + share * (trace[1, later] - trace[1, later - 1]))


@compiled
def logged_accel(trace: Trace, speed_mps: float, time: Time) -> float:
    """The acceleration that meets the log at the next tick."""
    return (logged_speed(trace, time.now_ms / 1000 + time.tick_s) - speed_mps) / time.tick_s


@compiled
def move_car(car: Car, trace: Trace, time: Time) -> None:
    car.speed_mps, car.moved_m = advance(car.speed_mps, car.accel_mps2, time.elapsed_s)
    car.distance_m += car.moved_m
    car.speed_kph = car.speed_mps * KPH
    car.stopped_in_emergency = car.emergency_stop and car.speed_mps == 0
    if car.traced:
        car.accel_mps2 = logged_accel(trace, car.speed_mps, time)


@compiled
def speed_limit_mps(car: Car) -> float:
    return min(car.valet_limit_mps, SAFE_MODE_KPH / KPH if car.safe_mode else inf)


@setup("car")
def set_up(
    world: World, *, speed_kph: Speed | None = None, cruise_kph: Speed | None = None, lane: LaneNumber = 1
) -> None:
    """The speed at the start, and the one that the driver keeps on a free road, which is the same unless given.

    Behind a lead that follows a log, the car starts at the log's speed and keeps up with it.
    """
    car, own, leads = world[Car], world.traces.get("car"), world.traces.get("lead")
    car.traced, car.first_lane = own is not None, lane
    car.speed_is_given = speed_kph is not None or cruise_kph is not None or leads is not None
    if own is not None:
        car.speed_mps = own[1, 0]
    elif speed_kph is not None:
        car.speed_mps = speed_kph / KPH
    else:
        car.speed_mps = USUAL_SPEED_KPH / KPH if leads is None else leads[1, 0]
    keeping_up_mps = 0.0 if leads is None else KEEPING_UP * leads[1].max()
    car.cruise_mps = max(car.speed_mps, keeping_up_mps) if cruise_kph is None else cruise_kph / KPH


def stays_put(world: World) -> bool:
    """Whether the car is at rest, with no log that will move it on."""
    log = world.traces.get("car")
    return world[Car].speed_mps < 1e-9 and (log is None or not log[1, log[0] > world.now_ms / 1000].any())


@effect("car.cruise")
def cruise(world: World, for_ms: int | None, *, speed_kph: Speed) -> None:
    """The driver aims for another speed."""
    world.override(world[Car], for_ms, cruise_mps=speed_kph / KPH)


@effect("car.park")
def park(world: World, for_ms: int | None) -> None:
    """The driver pulls over and stops."""
    world.override(world[Car], for_ms, parking=True)


@response("request_safe_mode")
def enter_safe_mode(world: World, call: ActionCall) -> None:
    world[Car].safe_mode = call.enabled


@response("set_valet_mode_limitations")
def limit_for_valet(world: World, call: ActionCall) -> None:
    world[Car].valet_limit_mps = VALET_KPH[min(call.severity, 2)] / KPH if call.enabled else inf


@response("execute_emergency_stop_pull_over")
def stop_in_emergency(world: World, call: ActionCall) -> None:
    world[Car].emergency_stop = call.enabled
    world.after(0, lambda: complete_emergency_stop(world))


@on_change(Car, "stopped_in_emergency")
def complete_emergency_stop(world: World) -> None:
    if world[Car].emergency_stop and world[Car].speed_mps == 0:
        world.end_action("execute_emergency_stop_pull_over", "completed")
