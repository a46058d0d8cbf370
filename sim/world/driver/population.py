"""Who drives: the traits in which people differ, each of which is a named draw."""

from math import inf
from typing import Annotated

from pydantic import Field

from sim.files.durations import HOUR_MS
from sim.files.validation import Duration, Period, Share
from sim.runtime.randomness import lognormal_at, normal_at
from sim.world.driver.attention import Driver, Kss, set_sleepiness
from sim.world.driver.blinks import Blinks
from sim.world.driver.body import Body
from sim.world.driver.sleep import Sleep, wake
from sim.world.hooks import World, effect, named_draw, setup
from sim.world.road import following
from sim.world.road.actors import Cast, Road
from sim.world.vehicle.car import Car

KSS_SD = 0.84  # Ingre et al. 2014
PULSE_SD_BPM = 7.7  # Quer et al. 2020
BLINK_LENGTH_LOG_SD = 0.1  # fitted: detectors that watch the eyelids are right 82% of the time

# Assumed. But for the temperature, each is the deviation of a factor's logarithm.
SPEED_LOG_SD, REACTION_LOG_SD, WANDER_LOG_SD = 0.08, 0.15, 0.2
GLANCE_RATE_LOG_SD, GLANCE_LENGTH_LOG_SD, SIDE_TASK_LOG_SD = 0.35, 0.15, 0.7
BLINK_RATE_LOG_SD = 0.3
BODY_SD_C = 0.3

_TRAITS = {
    name: named_draw(f"driver.{name}", meaning)
    for name, meaning in {
        "time_gap": "The driver's time gap to the car ahead.",
        "speed": "Their speed on a free road, where the scenario gives none.",
        "reaction": "How slowly they react, on the whole.",
        "glance_rate": "How often they look away.",
        "glance_length": "For how long.",
        "side_tasks": "How much of the time they do something else as well.",
        "lane_keeping": "How far they wander in the lane.",
        "sleepiness": "How much sleepier they are than the average person.",
        "pulse": "Their resting heart rate.",
        "temperature": "Their usual body temperature.",
        "blink_length": "How long their blinks are when rested, which misleads a detector of drowsiness.",
        "blink_rate": "How often they blink.",
    }.items()
}


@setup("driver")
def set_up(
    world: World,
    *,
    slept: Duration = 8 * HOUR_MS,
    awake: Duration = 3 * HOUR_MS,
    driven: Duration = 0,
    kss: Kss | None = None,
    glance_every: Period | None = None,
    headway_s: Annotated[float, Field(ge=0.3, le=5)] | None = None,
    reaction_factor: Annotated[float, Field(ge=0.2, le=5)] | None = None,
    heeds: Share = 1,
    takes_rest: Share = 0.5,
    dismisses: Share = 0.2,
    changes_lanes: bool | None = None,
    steady: bool = False,
) -> None:
    """Last night's sleep, the time awake and at the wheel since, and habits. `kss` sets the sleepiness at the start.

    `heeds`, `takes_rest` and `dismisses` are the chances of following a warning, taking advice to rest, and closing a
    prompt early. The driver changes lanes in traffic, unless there are named actors. A `steady` one is a test driver:
    typical in every way, with an even foot, and with no glances but those of `glance_every`.
    """
    driver, has_traffic = world[Driver], world[Road].window_m < inf
    driver.heeds, driver.takes_rest, driver.dismisses, driver.steady = heeds, takes_rest, dismisses, steady
    driver.changes_lanes = has_traffic and not world[Cast].entries if changes_lanes is None else changes_lanes
    driver.glance_every_s = max(glance_every / 1000, 1) if glance_every else 0
    driver.glances = bool(glance_every) or (not steady and (has_traffic or world.is_replicate))
    driver.fixed_headway_s, driver.fixed_reaction = headway_s or 0, reaction_factor or 0
    speed_factor = _take_the_wheel(world, slept, awake)
    if not world[Car].speed_is_given:
        world[Car].cruise_mps *= speed_factor
    world[Sleep].driving_s = driven / 1000
    if kss is not None:
        set_sleepiness(world, kss=kss)


@effect("driver.swap")
def swap(world: World, *, slept: Duration = 8 * HOUR_MS, awake: Duration = 3 * HOUR_MS) -> None:
    """Another driver takes over at once, and keeps to the same speed."""
    _take_the_wheel(world, slept, awake)


def _take_the_wheel(world: World, slept_ms: int, awake_ms: int) -> float:
    """Draw a person or, outside a replicate, take the typical one. Gives their speed as a share of the usual."""
    driver, blinks, body, ego = world[Driver], world[Blinks], world[Body], world[Cast].ego
    usual = None if world.is_replicate and not driver.steady else 0.5
    drawn = {trait: world.draw(name, usual) for trait, name in _TRAITS.items()}

    def factor(trait: str, log_sd: float) -> float:
        return lognormal_at(drawn[trait], 0, log_sd)

    wake(world[Sleep], slept_ms / HOUR_MS, awake_ms / HOUR_MS)
    world[Sleep].offset_kss = KSS_SD * normal_at(drawn["sleepiness"])
    headway_s = driver.fixed_headway_s or following.HEADWAY_S * factor("time_gap", following.HEADWAY_LOG_SD)
    ego.usual_headway_s = ego.headway_s = headway_s
    driver.reaction_factor = driver.fixed_reaction or factor("reaction", REACTION_LOG_SD)
    driver.wander_factor = factor("lane_keeping", WANDER_LOG_SD)
    driver.glance_rate = factor("glance_rate", GLANCE_RATE_LOG_SD)
    driver.glance_length = factor("glance_length", GLANCE_LENGTH_LOG_SD)
    driver.side_tasks = factor("side_tasks", SIDE_TASK_LOG_SD)
    blinks.length_factor = factor("blink_length", BLINK_LENGTH_LOG_SD)
    blinks.rate_factor, blinks.mean_ms = factor("blink_rate", BLINK_RATE_LOG_SD), 0
    body.own_bpm, body.own_c = PULSE_SD_BPM * normal_at(drawn["pulse"]), BODY_SD_C * normal_at(drawn["temperature"])
    return factor("speed", SPEED_LOG_SD)
