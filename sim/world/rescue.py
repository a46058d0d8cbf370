"""Help that comes after an emergency call. All is assumed."""

from sim.world.car import Car, stays_put
from sim.world.collisions import clear_crash
from sim.world.core import Command, Live, response, state
from sim.world.driver import Driver
from sim.world.seats import Seats, seat_people

HELP_ARRIVES_S = 480.0


@state
class Rescue:
    due_ms: float = 0.0
    """When help will arrive; 0 while none is on its way."""


@response("trigger_emergency_call")
def call_for_help(live: Live, command: Command) -> None:
    rescue = live[Rescue]
    if not command.enabled:
        rescue.due_ms = 0
    elif not rescue.due_ms:
        rescue.due_ms = live.now_ms + 1000 * HELP_ARRIVES_S
        live.after(HELP_ARRIVES_S, lambda: _arrive(live))


def _arrive(live: Live) -> None:
    """Help clears a crash, and takes everyone out of a standing car that has nobody fit to drive it."""
    if live[Rescue].due_ms != live.now_ms:
        return
    live[Rescue].due_ms = 0
    stranded = stays_put(live) and (live[Driver].unresponsive or not live[Seats].driver_present)
    live.note("help.arrives", rescued=int(live[Seats].occupants) if stranded else 0)
    clear_crash(live)
    if stranded:
        seat_people(live, {})
        live.hold(live[Driver], None, unresponsive=False)
        live.hold(live[Car], None, parking=True)
