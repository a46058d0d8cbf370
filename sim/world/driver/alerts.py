"""How warnings reach the driver, and the history of those that were issued. All is assumed."""

from datetime import timedelta
from typing import NamedTuple

from sim.runtime.randomness import lognormal_at
from sim.tools import Registry
from sim.world.driver.attention import Driver
from sim.world.driver.pedals import Pedals
from sim.world.driver.sleep import Sleep
from sim.world.hooks import ActionCall, World, named_draw, response
from sim.world.state import listed, state
from sim.world.vehicle.cabin import Seats


class Reach(NamedTuple):
    """The chance that an alert is noticed, by what the driver is doing."""

    watching: float
    looking_away: float
    asleep: float
    rousing_kss: float


LOUDEST_KSS = 0.5
HEARD, SEEN = Reach(0.98, 0.95, 0.9, 0.3), Reach(0.8, 0.3, 0.0, 0.05)
REACH = {
    "trigger_steering_vibration": HEARD,
    "trigger_drowsiness_alert_sound": HEARD._replace(rousing_kss=LOUDEST_KSS),
    "trigger_voice_prompt": HEARD,
    "pre_tension_safety_belts": HEARD,
    "trigger_hud_warning": SEEN._replace(watching=0.95),
    "trigger_cluster_visual_warning": SEEN,
    "trigger_navigation_notification": SEEN._replace(watching=0.6),
    "update_ambient_mood_lighting": SEEN._replace(watching=0.5, looking_away=0.5),
}
NOTICING_LOG_S, NOTICING_LOG_SD = -1.2, 0.3
ONE_ALERT_MS = 1500
"""Alerts that land this close together are taken in as one."""
HABITUATION = 0.7
"""Each alert rouses this much of what the one before it did."""
SCENT_KSS = 0.2
DISMISSING_S, CAUTION_MS = 2.0, 60_000

WARNINGS = (
    "trigger_steering_vibration",
    "trigger_drowsiness_alert_sound",
    "trigger_cluster_visual_warning",
    "trigger_hud_warning",
    "trigger_voice_prompt",
    "trigger_navigation_notification",
    "trigger_rest_recommendation",
)
SEVERITIES = ("info", "warning", "danger")
MOST_REMEMBERED, REMEMBERED_S = 5, 600.0

_NOTICED = {it: named_draw(f"noticed.{it}", "Whether an alert gets through. High is missed.") for it in REACH}
_NOTICING = {it: named_draw(f"noticing.{it}", "How long an alert takes to get through.") for it in REACH}
_CAUTION = named_draw("caution", "Whether the driver slows when told of trouble ahead. Low does.")
_DISMISSAL = named_draw("dismissal", "Whether the driver closes a prompt early. Low does.")


@state
class Alerts:
    warnings: float = listed("the warnings that were issued, newest first")
    escalation: float = 0.0


@response(*REACH)
def alert(world: World, call: ActionCall) -> None:
    """An alert above the lowest level that is noticed brings back the driver's eyes and hands, and rouses them."""
    driver, reach, draw = world[Driver], REACH[call.tool], world.draw(_NOTICED[call.tool])
    noticing_s = lognormal_at(world.draw(_NOTICING[call.tool]), NOTICING_LOG_S, NOTICING_LOG_SD)
    chance = reach.asleep if driver.eyes_closed else reach.watching if driver.eyes_on_road else reach.looking_away
    # At a higher warning level, alerts are harder to miss.
    chance = 1 - (1 - chance) ** (1 + world[Alerts].escalation / 2)
    felt = driver.hands_on or call.tool != "trigger_steering_vibration"
    pressing = call.enabled and (call.severity > 0 or reach.asleep > 0)
    if pressing and felt and draw < chance * driver.heeds:
        world.after(noticing_s, lambda: _take_in(world, call.tool, reach))


def _take_in(world: World, tool: str, reach: Reach) -> None:
    driver = world[Driver]
    if driver.unresponsive or not world[Seats].driver_present or world.now_ms < driver.warned_ms + ONE_ALERT_MS:
        return
    world.override(driver, None, looking=0, hands_off=False, asleep=False)
    driver.glance_until_ms = driver.microsleep_until_ms = 0
    driver.warned_ms = world.now_ms
    _rouse(world[Sleep], reach.rousing_kss)
    world.note("driver.responds", to=tool)


def _rouse(sleep: Sleep, kss: float) -> None:
    sleep.roused_kss = max(sleep.roused_kss, kss * HABITUATION**sleep.habit)
    sleep.habit += kss / LOUDEST_KSS


@response("release_refreshing_scent")
def refresh(world: World, call: ActionCall) -> None:
    if call.enabled:
        _rouse(world[Sleep], SCENT_KSS)


@response("escalate_warning_level")
def escalate(world: World, call: ActionCall) -> None:
    world[Alerts].escalation = call.severity


@response("trigger_navigation_notification")
def caution(world: World, call: ActionCall) -> None:
    """A driver who is told of trouble ahead slows a little."""
    if call.severity > 0 and world.draw(_CAUTION) < world[Driver].heeds:
        world.override(world[Pedals], CAUTION_MS, cautious=True)


@response("trigger_cluster_visual_warning", "trigger_navigation_notification", "trigger_voice_prompt")
def maybe_dismiss(world: World, call: ActionCall) -> None:
    driver = world[Driver]

    def dismiss() -> None:
        if driver.eyes_on_road:
            world.end_action(call.tool, "dismissed")

    if world.draw(_DISMISSAL) < driver.dismisses:
        world.after(DISMISSING_S, dismiss)


@response(*WARNINGS)
def remember(world: World, call: ActionCall) -> None:
    if not call.enabled:
        return
    alerts = world[Alerts]
    issued = (world.start + timedelta(milliseconds=world.now_ms)).isoformat(timespec="milliseconds")
    warning = {"type": call.tool, "severity": SEVERITIES[min(call.severity, 2)], "timestamp": issued}
    alerts.warnings = world.pool.add([warning, *world.entries(alerts.warnings)][:MOST_REMEMBERED])

    def forget() -> None:
        alerts.warnings = world.pool.add([it for it in world.entries(alerts.warnings) if it != warning])

    world.after(REMEMBERED_S, forget)


def alert_tools(registry: Registry) -> list[str]:
    """The Actions that address the driver."""
    return [name for name, tool in registry.actions.items() if tool.trigger.group == "alerts" or name in WARNINGS]
