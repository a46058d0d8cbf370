"""Where the driver's eyes and hands are: glances, distractions, microsleeps and collapse."""

from math import exp, inf, log
from typing import Annotated, Literal, get_args

from pydantic import Field

from sim.runtime.compiler import compiled
from sim.runtime.randomness import exponential_at, lognormal_at, stream_key
from sim.world.driver.sleep import Sleep, hour_of_day, unbounded_kss
from sim.world.hooks import Process, World, at_start, effect, named_draw
from sim.world.state import Time, normal, state, truth, uniform
from sim.world.vehicle.cabin import Cabin, Seats
from sim.world.vehicle.car import Car

Direction = Literal["forward", "left", "right", "down"]
Kss = Annotated[float, Field(ge=1, le=9)]
GAZES = (*get_args(Direction), "unknown")
FORWARD, LEFT, RIGHT, DOWN, UNSEEN = range(5)

TASK_GLANCE_LOG_S, TASK_GLANCE_LOG_SD = -0.19, 0.50  # Morando et al. 2019

# Fitted to eyes on the road for 80% of the time and 50% during a side task (Morando et al. 2019), and to how often
# long and repeated glances come (Mulhall et al. 2023).
GLANCE_LOG_S, GLANCE_LOG_SD = -0.45, 0.35
ON_ROAD_S, ON_ROAD_IN_TASK_S, ON_ROAD_LOG_SD = 3.8, 0.95, 0.8
SIDE_TASK_SHARE, SIDE_TASK_MS = 0.06, 8000.0

# Assumed.
MICROSLEEPS_PER_H_AT_KSS_9, MICROSLEEP_GROWTH_PER_KSS, MICROSLEEPS_FROM_KSS = 30.0, 1.6, 6.5
MICROSLEEP_LOG_S, MICROSLEEP_LOG_SD = 0.5, 0.5
EYES_CLOSED_SHOWS_MS = 1000.0
WARY_MS = 5000.0
"""How long after a warning the driver watches the road and expects to brake."""

_TASKS, _LENGTHS, _WAITS, _AIMS = (stream_key("glances", it) for it in range(4))
_MICROSLEEP_WAIT = named_draw("microsleep.wait", "The time until the next chance of a microsleep.")
_MICROSLEEP = named_draw("microsleep.taken", "Whether a sleepy driver takes that chance. Low does.")
_MICROSLEEP_LENGTH = named_draw("microsleep.length", "How long the microsleep lasts.")


@state
class Driver:
    looking: float = FORWARD
    """Where a step has the driver look."""
    away_until_ms: float = 0.0
    """When the last step that took the eyes off the road ends."""
    glancing: float = FORWARD
    glance_until_ms: float = 0.0
    glances: float = False
    """They look away now and then, with no step."""
    glance_every_s: float = 0.0
    glance_count: float = 0.0
    next_glance_ms: float = 0.0
    engaged: float = False
    """The road asks for something, so they begin no glance."""
    hands_off: float = False
    asleep: float = False
    slumped: float = False
    """An unresponsive driver's eyes are open, and look down."""
    microsleep_until_ms: float = 0.0
    eyes_open_ms: float = 0.0
    """When they last were."""
    shut_long: float = False
    eyes_on_road: float = True
    eyes_back_ms: float = -inf
    warned_ms: float = -inf
    """When the driver last took in a warning."""
    heeds: float = 1.0
    takes_rest: float = 0.5
    dismisses: float = 0.2
    steady: float = False
    changes_lanes: float = False
    fixed_headway_s: float = 0.0
    fixed_reaction: float = 0.0
    # As multiples of the typical person's.
    reaction_factor: float = 1.0
    wander_factor: float = 1.0
    glance_rate: float = 1.0
    glance_length: float = 1.0
    side_tasks: float = 1.0
    gaze: float = truth("where the driver looks; unknown with eyes closed or the seat empty", of=GAZES)
    hands_on: float = truth("the driver holds the wheel", True)
    eyes_closed: float = truth("the driver is asleep, or has collapsed with closed eyes", False)
    unresponsive: float = truth("nothing rouses the driver", False)
    apparent_kss: float = truth("sleepiness as it shows: KSS, or 9 once the eyes stay closed", decimals=2)


@compiled
def attend(driver: Driver, sleep: Sleep, seats: Seats, time: Time) -> None:
    present, was_on_road = seats.driver_present, driver.eyes_on_road
    while driver.glances and time.now_ms >= driver.next_glance_ms:
        _glance(driver, time)
    dozing = driver.asleep or time.now_ms < driver.microsleep_until_ms
    driver.eyes_closed = present and (not driver.slumped if driver.unresponsive else dozing)
    driver.hands_on = present and not (driver.hands_off or driver.unresponsive)
    if driver.eyes_closed or not present:
        driver.gaze = UNSEEN
    elif driver.unresponsive:
        driver.gaze = DOWN
    elif driver.looking == FORWARD and time.now_ms < driver.glance_until_ms:
        driver.gaze = driver.glancing
    else:
        driver.gaze = driver.looking
    driver.eyes_on_road = driver.gaze == FORWARD
    if driver.eyes_on_road and not was_on_road:
        driver.eyes_back_ms = -inf  # To the millisecond, so that the reaction does not wait for a tick.
        for ended_ms in (driver.glance_until_ms, driver.microsleep_until_ms, driver.away_until_ms, driver.warned_ms):
            if 0 <= time.now_ms - ended_ms < 1000 * time.elapsed_s:
                driver.eyes_back_ms = max(driver.eyes_back_ms, ended_ms)
        driver.eyes_back_ms = driver.eyes_back_ms if driver.eyes_back_ms >= 0 else time.now_ms
    if not driver.eyes_closed:
        driver.eyes_open_ms = time.now_ms
    driver.shut_long = time.now_ms - driver.eyes_open_ms > EYES_CLOSED_SHOWS_MS
    driver.apparent_kss = 9.0 if driver.shut_long else sleep.kss if present else 1.0


@compiled
def is_absent(driver: Driver) -> bool:
    """Asleep or unresponsive."""
    return bool(driver.eyes_closed or driver.unresponsive)


# Glances and microsleeps draw the same numbers whatever happens, so that every policy meets the same ones.


@compiled
def _glance(driver: Driver, time: Time) -> None:
    """Take the glance that is due, at a mirror, the instruments or a side task, and plan the next."""
    due_ms, count, key = driver.next_glance_ms, driver.glance_count, time.key
    in_task = uniform(key, _TASKS, due_ms // SIDE_TASK_MS) < SIDE_TASK_SHARE * driver.side_tasks
    log_s, log_sd, on_road_s = GLANCE_LOG_S, GLANCE_LOG_SD, ON_ROAD_S / driver.glance_rate
    if in_task or driver.glance_every_s:
        log_s, log_sd, on_road_s = TASK_GLANCE_LOG_S, TASK_GLANCE_LOG_SD, ON_ROAD_IN_TASK_S
    length_s = driver.glance_length * exp(log_s + log_sd * normal(key, _LENGTHS, count))
    if count and not driver.engaged and due_ms > max(driver.warned_ms + WARY_MS, driver.glance_until_ms):
        aim = DOWN if in_task and not driver.glance_every_s else LEFT + int(3 * uniform(key, _AIMS, count))
        driver.glancing, driver.glance_until_ms = aim, due_ms + 1000 * length_s
    if driver.glance_every_s:
        wait_s = -driver.glance_every_s * log(uniform(key, _WAITS, count))
    else:
        wait_s = length_s + on_road_s * exp(ON_ROAD_LOG_SD * normal(key, _WAITS, count) - ON_ROAD_LOG_SD**2 / 2)
    driver.glance_count, driver.next_glance_ms = count + 1, due_ms + 1000 * wait_s


@at_start
def begin_microsleeps(world: World) -> None:
    world.begin(_microsleeps(world))


def _microsleeps(world: World) -> Process:
    """Chances come at the rate of KSS 9, and the sleepiness of the moment decides which are taken."""
    driver, sleep = world[Driver], world[Sleep]
    while True:
        yield world.wait(exponential_at(world.draw(_MICROSLEEP_WAIT), 3600 / MICROSLEEPS_PER_H_AT_KSS_9))
        chance = world.draw(_MICROSLEEP)
        length_s = lognormal_at(world.draw(_MICROSLEEP_LENGTH), MICROSLEEP_LOG_S, MICROSLEEP_LOG_SD)
        likely = sleep.kss >= MICROSLEEPS_FROM_KSS and chance < exp(MICROSLEEP_GROWTH_PER_KSS * (sleep.kss - 9))
        if likely and world[Car].speed_mps > 0 and not driver.eyes_closed:
            driver.microsleep_until_ms = world.now_ms + length_s * 1000
            world.note("driver.microsleep", length_ms=round(length_s * 1000))


@effect("driver.look")
def look(world: World, for_ms: int | None, *, direction: Direction = "down") -> None:
    """The driver looks there, until `for` is over or a warning gets through."""
    world.override(world[Driver], for_ms, looking=GAZES.index(direction))
    world[Driver].away_until_ms = world.now_ms + (for_ms or inf)


@effect("driver.hands_off")
def take_hands_off(world: World, for_ms: int | None) -> None:
    """The driver lets go of the wheel, until `for` is over or a warning gets through."""
    world.override(world[Driver], for_ms, hands_off=True)


@effect("driver.sleep")
def fall_asleep(world: World, for_ms: int | None) -> None:
    """The driver nods off, until `for` is over or a sound or vibration gets through."""
    world.override(world[Driver], for_ms, asleep=True)
    world[Driver].away_until_ms = world.now_ms + (for_ms or inf)


@effect("driver.collapse")
def collapse(world: World, for_ms: int | None, *, eyes: Literal["closed", "open"] = "closed") -> None:
    """The driver's head and hands drop. No warning gets through."""
    world.override(world[Driver], for_ms, unresponsive=True, slumped=eyes == "open")


@effect("driver.sleepiness")
def set_sleepiness(world: World, *, kss: Kss) -> None:
    """From the next whole second the driver is this sleepy, and goes on from there."""
    sleep = world[Sleep]
    sleep.arousal_kss = sleep.roused_kss = 0
    sleep.offset_kss += kss - unbounded_kss(sleep, hour_of_day(world[Time]), world[Cabin].co2_ppm)
