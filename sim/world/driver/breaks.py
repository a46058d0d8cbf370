"""When the driver gets out: for a rest, on an errand, or with the help that an emergency call brings."""

from sim.world.driver.attention import Driver, is_absent
from sim.world.driver.sleep import Sleep
from sim.world.hooks import ActionCall, Process, World, effect, named_draw, response
from sim.world.road.collisions import clear_crash
from sim.world.state import state
from sim.world.vehicle.cabin import Seats, seat_people, weights_kg
from sim.world.vehicle.car import Car, stays_put

# Assumed.
DECIDING_S, IGNORING_S, TO_REST_AREA_S, REST_S = 8.0, 120.0, 240.0, 1200.0
REFRESHED_KSS = 1.0

_REST = named_draw("rest", "Whether the driver takes advice to rest. Low does.")


@state
class Breaks:
    under_way: float = False
    """A rest has been decided on, or is being taken."""


@effect("driver.rest")
def rest(world: World, for_ms: int | None) -> None:
    """Everyone gets out, and the driver naps for `for` or 20 minutes. Time at the wheel then counts from 0."""
    if world[Seats].driver_present and not world[Breaks].under_way:
        _begin_rest(world, 0, REST_S if for_ms is None else for_ms / 1000)


@effect("driver.leave")
def leave(world: World, for_ms: int | None) -> None:
    """The driver parks and gets out alone. `for` counts from then."""

    def errand() -> Process:
        yield from _park(world)
        others = weights_kg(world)
        driver = {"driver": others.pop("driver")} if "driver" in others else {}
        seat_people(world, others)
        world.note("driver.leaves")
        if for_ms:
            yield world.wait(for_ms / 1000)
            _drive_on(world, driver)

    world.begin(errand())


@response("trigger_rest_recommendation")
def consider_rest(world: World, call: ActionCall) -> None:
    driver = world[Driver]
    willing = world.draw(_REST) < driver.takes_rest and not world[Car].traced

    def decide() -> Process:
        yield world.wait(DECIDING_S)
        while driver.eyes_closed and not driver.unresponsive:
            yield world.wait(1)
        if driver.unresponsive or not world[Seats].driver_present:
            return
        if willing and not world[Breaks].under_way:
            world.note("driver.accepts", to=call.tool)
            _begin_rest(world, TO_REST_AREA_S, REST_S)
        elif not world[Breaks].under_way:
            world.note("driver.ignores", to=call.tool)
            yield world.wait(IGNORING_S)
        world.end_action(call.tool, "dismissed")

    world.begin(decide())


def _begin_rest(world: World, driving_on_s: float, length_s: float) -> None:
    world[Breaks].under_way = True
    world.begin(_rest(world, driving_on_s, length_s))


def _rest(world: World, driving_on_s: float, length_s: float) -> Process:
    sleep = world[Sleep]
    yield world.wait(driving_on_s)
    yield from _park(world)
    everyone = weights_kg(world)
    seat_people(world, {})
    sleep.napping, sleep.driving_s = True, 0
    world.note("driver.rests", length_ms=round(length_s * 1000))
    yield world.wait(length_s)
    sleep.napping, sleep.habit = False, 0
    sleep.arousal_kss = sleep.roused_kss = REFRESHED_KSS
    world[Breaks].under_way = False
    _drive_on(world, everyone)


def _park(world: World) -> Process:
    world.override(world[Car], None, parking=True)
    while is_absent(world[Driver]) or not stays_put(world):
        yield world.wait(1)


def _drive_on(world: World, returning: dict[str, float]) -> None:
    seat_people(world, weights_kg(world) | returning)
    world.override(world[Car], None, parking="driver" not in weights_kg(world))
    world.note("driver.returns")


HELP_ARRIVES_S = 480.0


@state
class Rescue:
    due_ms: float = 0.0
    """When help will arrive; 0 while none is on its way."""


@response("trigger_emergency_call")
def call_for_help(world: World, call: ActionCall) -> None:
    rescue = world[Rescue]
    if not call.enabled:
        rescue.due_ms = 0
    elif not rescue.due_ms:
        rescue.due_ms = world.now_ms + 1000 * HELP_ARRIVES_S
        world.after(HELP_ARRIVES_S, lambda: _arrive(world))


def _arrive(world: World) -> None:
    """Help clears a crash, and takes everyone out of a standing car that has nobody fit to drive it."""
    if world[Rescue].due_ms != world.now_ms:
        return
    world[Rescue].due_ms = 0
    stranded = stays_put(world) and (world[Driver].unresponsive or not world[Seats].driver_present)
    world.note("help.arrives", rescued=int(world[Seats].occupants) if stranded else 0)
    clear_crash(world)
    if stranded:
        seat_people(world, {})
        world.override(world[Driver], None, unresponsive=False)
        world.override(world[Car], None, parking=True)
