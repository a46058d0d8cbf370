"""Where the driver's eyes and hands are: glances, distractions, microsleeps and collapse."""

from math import exp, inf
from typing import Annotated, Literal, get_args

from pydantic import Field

from sim.files.durations import HOUR_MS
from sim.files.validation import Duration, Period, Share
from sim.runtime.compiler import compiled
from sim.runtime.randomness import exponential_at, lognormal_at, stream
from sim.world.driver.sleep import Sleep, hour_of_day, unbounded_kss, wake
from sim.world.hooks import Process, World, effect, named_draw, setup
from sim.world.state import NONE, Time, state, truth
from sim.world.vehicle.cabin import Cabin, Seats
from sim.world.vehicle.car import Car

Direction = Literal["forward", "left", "right", "down"]
Kss = Annotated[float, Field(ge=1, le=9)]
GAZES = (*get_args(Direction), "unknown")
FORWARD, LEFT, RIGHT, DOWN, UNSEEN = range(5)

GLANCE_LOG_S, GLANCE_LOG_SD = -0.19, 0.50  # Morando et al. 2019

# Assumed.
MICROSLEEPS_PER_H_AT_KSS_9, MICROSLEEP_GROWTH_PER_KSS, MICROSLEEPS_FROM_KSS = 30.0, 1.6, 6.5
MICROSLEEP_LOG_S, MICROSLEEP_LOG_SD = 0.5, 0.5
EYES_CLOSED_SHOWS_MS = 1000.0
WARY_MS = 5000.0
"""How long after a warning the driver watches the road and expects to brake."""

_MICROSLEEP_WAIT = named_draw("microsleep.wait", "The time until the next chance of a microsleep.")
_MICROSLEEP = named_draw("microsleep.taken", "Whether a sleepy driver takes that chance. Low does.")
_MICROSLEEP_LENGTH = named_draw("microsleep.length", "How long the microsleep lasts.")


@state
class Driver:
    looking: float = FORWARD
    """Where a step has the driver look."""
    glancing: float = FORWARD
    glance_until_ms: float = 0.0
    hands_off: float = False
    asleep: float = False
    microsleep_until_ms: float = 0.0
    eyes_open_ms: float = 0.0
    """When they last were."""
    eyes_on_road: float = True
    warned_ms: float = -inf
    """When the driver last took in a warning."""
    heeds: float = 1.0
    takes_rest: float = 0.5
    dismisses: float = 0.2
    headway_s: float = NONE
    reaction_factor: float = 1.0
    gaze: float = truth("where the driver looks; unknown with eyes closed or the seat empty", of=GAZES)
    hands_on: float = truth("the driver holds the wheel", True)
    eyes_closed: float = truth("the driver is asleep or unresponsive", False)
    unresponsive: float = truth("nothing rouses the driver", False)
    apparent_kss: float = truth("sleepiness as it shows: KSS, or 9 once the eyes stay closed", decimals=2)


@compiled
def attend(driver: Driver, sleep: Sleep, seats: Seats, time: Time) -> None:
    present = seats.driver_present
    driver.eyes_closed = present and (driver.unresponsive or driver.asleep or time.now_ms < driver.microsleep_until_ms)
    driver.hands_on = present and not (driver.hands_off or driver.unresponsive)
    if driver.eyes_closed or not present:
        driver.gaze = UNSEEN
    elif driver.looking == FORWARD and time.now_ms < driver.glance_until_ms:
        driver.gaze = driver.glancing
    else:
        driver.gaze = driver.looking
    driver.eyes_on_road = driver.gaze == FORWARD
    if not driver.eyes_closed:
        driver.eyes_open_ms = time.now_ms
    shut_long = time.now_ms - driver.eyes_open_ms > EYES_CLOSED_SHOWS_MS
    driver.apparent_kss = 9.0 if shut_long else sleep.kss if present else 1.0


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
    reaction_factor: Annotated[float, Field(ge=0.2, le=5)] = 1,
    heeds: Share = 1,
    takes_rest: Share = 0.5,
    dismisses: Share = 0.2,
) -> None:
    """Last night's sleep, the time awake and at the wheel since, and habits. `kss` sets the sleepiness at the start.

    `heeds`, `takes_rest` and `dismisses` are the chances of following a warning, taking advice to rest, and closing a
    prompt early. Without `glance_every`, the driver looks away only when a step says so.
    """
    driver, sleep = world[Driver], world[Sleep]
    wake(sleep, slept / HOUR_MS, awake / HOUR_MS)
    sleep.driving_s = driven / 1000
    if kss is not None:
        set_sleepiness(world, kss=kss)
    driver.headway_s, driver.reaction_factor = headway_s or NONE, reaction_factor
    driver.heeds, driver.takes_rest, driver.dismisses = heeds, takes_rest, dismisses
    world.begin(_microsleeps(world))
    if glance_every:
        world.begin(_glances(world, max(glance_every / 1000, 1)))


# Both processes draw the same numbers whatever happens, so that every policy meets the same glances and microsleeps.


def _glances(world: World, every_s: float) -> Process:
    driver, car, random = world[Driver], world[Car], stream(world.key, "glances")
    while True:
        yield world.wait(random.expovariate(1 / every_s))
        direction, length_s = random.choice((LEFT, RIGHT, DOWN)), random.lognormvariate(GLANCE_LOG_S, GLANCE_LOG_SD)
        if car.accel_mps2 > -0.5 and world.now_ms > max(driver.warned_ms + WARY_MS, driver.glance_until_ms + 500):
            driver.glancing, driver.glance_until_ms = direction, world.now_ms + length_s * 1000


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


@effect("driver.hands_off")
def take_hands_off(world: World, for_ms: int | None) -> None:
    """The driver lets go of the wheel, until `for` is over or a warning gets through."""
    world.override(world[Driver], for_ms, hands_off=True)


@effect("driver.sleep")
def fall_asleep(world: World, for_ms: int | None) -> None:
    """The driver nods off, until `for` is over or a sound or vibration gets through."""
    world.override(world[Driver], for_ms, asleep=True)


@effect("driver.collapse")
def collapse(world: World, for_ms: int | None) -> None:
    """The driver's eyes close and the hands drop. No warning gets through."""
    world.override(world[Driver], for_ms, unresponsive=True)


@effect("driver.sleepiness")
def set_sleepiness(world: World, *, kss: Kss) -> None:
    """From the next whole second the driver is this sleepy, and goes on from there."""
    sleep = world[Sleep]
    sleep.arousal_kss = 0
    sleep.offset_kss += kss - unbounded_kss(sleep, hour_of_day(world[Time]), world[Cabin].co2_ppm)


@effect("driver.swap")
def swap(world: World, *, slept: Duration = 8 * HOUR_MS, awake: Duration = 3 * HOUR_MS) -> None:
    """Another driver takes over at once."""
    wake(world[Sleep], slept / HOUR_MS, awake / HOUR_MS)
    world[Sleep].offset_kss = 0
