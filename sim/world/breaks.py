"""Breaks: the driver pulls over, gets out, and comes back rested, of their own accord or on advice."""

from sim.world.car import Car, stays_put
from sim.world.core import Command, Live, Process, effect, response, state
from sim.world.driver import Driver
from sim.world.seats import Seats, seat_people, weights_kg
from sim.world.sleep import Sleep

# Assumed.
DECIDING_S, IGNORING_S, TO_REST_AREA_S, REST_S = 8.0, 120.0, 240.0, 1200.0
REFRESHED_KSS = 1.0


@state
class Breaks:
    under_way: float = False
    """A rest has been decided on, or is being taken."""


@effect("driver.rest")
def rest(live: Live, for_ms: int | None) -> None:
    """Everyone gets out, and the driver naps for `for` or 20 minutes. Time at the wheel then counts from 0."""
    if live[Seats].driver_present and not live[Breaks].under_way:
        _begin_rest(live, 0, REST_S if for_ms is None else for_ms / 1000)


@effect("driver.leave")
def leave(live: Live, for_ms: int | None) -> None:
    """The driver parks and gets out alone. `for` counts from then."""

    def errand() -> Process:
        yield from _park(live)
        others = weights_kg(live)
        driver = {"driver": others.pop("driver")} if "driver" in others else {}
        seat_people(live, others)
        live.note("driver.leaves")
        if for_ms:
            yield live.wait(for_ms / 1000)
            _drive_on(live, driver)

    live.begin(errand())


@response("trigger_rest_recommendation")
def consider_rest(live: Live, command: Command) -> None:
    driver = live[Driver]
    willing = live.random("rest").random() < driver.takes_rest and not live[Car].traced

    def decide() -> Process:
        yield live.wait(DECIDING_S)
        while driver.eyes_closed and not driver.unresponsive:
            yield live.wait(1)
        if driver.unresponsive or not live[Seats].driver_present:
            return
        if willing and not live[Breaks].under_way:
            live.note("driver.accepts", to=command.tool)
            _begin_rest(live, TO_REST_AREA_S, REST_S)
        elif not live[Breaks].under_way:
            live.note("driver.ignores", to=command.tool)
            yield live.wait(IGNORING_S)
        live.end_action(command.tool, "dismissed")

    live.begin(decide())


def _begin_rest(live: Live, driving_on_s: float, length_s: float) -> None:
    live[Breaks].under_way = True
    live.begin(_rest(live, driving_on_s, length_s))


def _rest(live: Live, driving_on_s: float, length_s: float) -> Process:
    sleep = live[Sleep]
    yield live.wait(driving_on_s)
    yield from _park(live)
    everyone = weights_kg(live)
    seat_people(live, {})
    sleep.napping, sleep.driving_s = True, 0
    live.note("driver.rests", length_ms=round(length_s * 1000))
    yield live.wait(length_s)
    sleep.napping, sleep.habit, sleep.arousal_kss = False, 0, REFRESHED_KSS
    live[Breaks].under_way = False
    _drive_on(live, everyone)


def _park(live: Live) -> Process:
    live.hold(live[Car], None, parking=True)
    while live[Driver].eyes_closed or not stays_put(live):
        yield live.wait(1)


def _drive_on(live: Live, returning: dict[str, float]) -> None:
    seat_people(live, weights_kg(live) | returning)
    live.hold(live[Car], None, parking="driver" not in weights_kg(live))
    live.note("driver.returns")
