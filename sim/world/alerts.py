"""How warnings reach the driver, and the history of those that were issued. All is assumed."""

from datetime import timedelta
from typing import NamedTuple

from sim.world.core import Command, Live, listed, response, state
from sim.world.driver import Driver
from sim.world.pedals import Pedals
from sim.world.seats import Seats
from sim.world.sleep import Sleep


class Reach(NamedTuple):
    """The chance that an alert is noticed, by what the driver is doing."""

    watching: float
    looking_away: float
    asleep: float
    rousing_kss: float


HEARD, SEEN = Reach(0.98, 0.95, 0.9, 0.6), Reach(0.8, 0.3, 0.0, 0.1)
REACH = {
    "trigger_steering_vibration": HEARD,
    "trigger_drowsiness_alert_sound": HEARD._replace(rousing_kss=1.0),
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
SCENT_KSS = 0.4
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


@state
class Alerts:
    warnings: float = listed("the warnings that were issued, newest first")
    escalation: float = 0.0


@response(*REACH)
def alert(live: Live, command: Command) -> None:
    """An alert above the lowest level that is noticed brings back the driver's eyes and hands, and rouses them."""
    driver, reach, random = live[Driver], REACH[command.tool], live.random(command.tool)
    draw, noticing_s = random.random(), random.lognormvariate(NOTICING_LOG_S, NOTICING_LOG_SD)
    chance = reach.asleep if driver.eyes_closed else reach.watching if driver.eyes_on_road else reach.looking_away
    # At a higher warning level, alerts are harder to miss.
    chance = 1 - (1 - chance) ** (1 + live[Alerts].escalation / 2)
    felt = driver.hands_on or command.tool != "trigger_steering_vibration"
    pressing = command.enabled and (command.severity > 0 or reach.asleep > 0)
    if pressing and felt and draw < chance * driver.heeds:
        live.after(noticing_s, lambda: _take_in(live, command.tool, reach))


def _take_in(live: Live, tool: str, reach: Reach) -> None:
    driver = live[Driver]
    if driver.unresponsive or not live[Seats].driver_present or live.now_ms < driver.warned_ms + ONE_ALERT_MS:
        return
    live.hold(driver, None, looking=0, hands_off=False, asleep=False)
    driver.glance_until_ms = driver.microsleep_until_ms = 0
    driver.warned_ms = live.now_ms
    _rouse(live[Sleep], reach.rousing_kss)
    live.note("driver.responds", to=tool)


def _rouse(sleep: Sleep, kss: float) -> None:
    sleep.arousal_kss = max(sleep.arousal_kss, kss * HABITUATION**sleep.habit)
    sleep.habit += kss


@response("release_refreshing_scent")
def refresh(live: Live, command: Command) -> None:
    if command.enabled:
        _rouse(live[Sleep], SCENT_KSS)


@response("escalate_warning_level")
def escalate(live: Live, command: Command) -> None:
    live[Alerts].escalation = command.severity


@response("trigger_navigation_notification")
def caution(live: Live, command: Command) -> None:
    """A driver who is told of trouble ahead slows a little."""
    if command.severity > 0 and live.random("caution").random() < live[Driver].heeds:
        live.hold(live[Pedals], CAUTION_MS, cautious=True)


@response("trigger_cluster_visual_warning", "trigger_navigation_notification", "trigger_voice_prompt")
def maybe_dismiss(live: Live, command: Command) -> None:
    driver = live[Driver]

    def dismiss() -> None:
        if driver.eyes_on_road:
            live.end_action(command.tool, "dismissed")

    if live.random("dismissals").random() < driver.dismisses:
        live.after(DISMISSING_S, dismiss)


@response(*WARNINGS)
def remember(live: Live, command: Command) -> None:
    if not command.enabled:
        return
    alerts = live[Alerts]
    issued = (live.start + timedelta(milliseconds=live.now_ms)).isoformat(timespec="milliseconds")
    warning = {"type": command.tool, "severity": SEVERITIES[min(command.severity, 2)], "timestamp": issued}
    alerts.warnings = live.pool.add([warning, *live.entries(alerts.warnings)][:MOST_REMEMBERED])

    def forget() -> None:
        alerts.warnings = live.pool.add([it for it in live.entries(alerts.warnings) if it != warning])

    live.after(REMEMBERED_S, forget)
