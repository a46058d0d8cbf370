"""Blinks, the share of time with closed eyes, and the sleepiness that a camera infers from them."""

from math import exp, log

from sim.runtime.compiler import compiled
from sim.runtime.randomness import stream_key
from sim.world.driver.attention import Driver
from sim.world.driver.sleep import Sleep
from sim.world.state import Time, approach, clamp, estimated, normal, state, truth, uniform
from sim.world.vehicle.cabin import Seats

# Fitted to unconfirmed figures: blinks of about 200 ms when alert and 260 ms when drowsy, 15 to 20 a minute, and to
# closed eyes for 6.1% of the time at the start of a drive and 10.5% at its first microsleep.
ALERT_MS, SLEEPY_MS, GROWTH_PER_KSS = 190.0, 100.0, 0.45
ALERT_PER_MIN, SLEEPY_PER_MIN = 18.0, 6.0

# Assumed.
LENGTH_LOG_SD = 0.25
PERCLOS_S, DETECTOR_S = 60.0, 90.0

_WAITS, _LENGTHS = stream_key("blink waits"), stream_key("blink lengths")


@state
class Blinks:
    length_factor: float = 1.0
    rate_factor: float = 1.0
    count: float = 0.0
    next_ms: float = 0.0
    until_ms: float = 0.0
    mean_ms: float = 0.0
    """The detector's running mean of their length; 0 for a driver whom it has yet to see."""
    inferred_kss: float = 1.0
    blinking: float = truth("the driver's eyes are shut in a blink", False)
    blink_ms: float = truth("the length of the last blink")
    perclos: float = truth("the share of the last minute with closed eyes, as a running mean", decimals=3)
    seen_kss: float = estimated("from the mean length of blinks, as if this were the typical person", decimals=2)
    seen_kss_noise: float = 1.0


@compiled
def blink(blinks: Blinks, driver: Driver, sleep: Sleep, seats: Seats, time: Time) -> None:
    if time.now_ms >= blinks.next_ms or not blinks.mean_ms:
        sleepy = exp(GROWTH_PER_KSS * (sleep.kss - 9))
        usual_ms = (ALERT_MS + SLEEPY_MS * sleepy) * blinks.length_factor
        every_ms = 60_000 / ((ALERT_PER_MIN + SLEEPY_PER_MIN * sleepy) * blinks.rate_factor)
        blinks.count += 1
        if not blinks.mean_ms:
            blinks.next_ms, blinks.perclos = time.now_ms, usual_ms / every_ms
            blinks.mean_ms = blinks.blink_ms = usual_ms
        elif seats.driver_present and not driver.eyes_closed:
            drawn = normal(time.key, _LENGTHS, blinks.count)
            blinks.blink_ms = usual_ms * exp(LENGTH_LOG_SD * drawn - LENGTH_LOG_SD**2 / 2)
            blinks.until_ms = blinks.next_ms + blinks.blink_ms
            blinks.perclos += (1 - blinks.perclos / 2) * blinks.blink_ms / 1000 / PERCLOS_S
            blinks.mean_ms = approach(blinks.mean_ms, blinks.blink_ms, DETECTOR_S, every_ms / 1000)
        blinks.next_ms += every_ms * (0.3 - 0.7 * log(uniform(time.key, _WAITS, blinks.count)))
        blinks.inferred_kss = 9 + log(max(blinks.mean_ms - ALERT_MS, 1.0) / SLEEPY_MS) / GROWTH_PER_KSS
    blinks.blinking = time.now_ms < blinks.until_ms
    blinks.perclos = min(approach(blinks.perclos, driver.eyes_closed, PERCLOS_S, time.elapsed_s), 1.0)
    error_kss = (clamp(blinks.inferred_kss, 1.0, 9.0) - sleep.kss) * blinks.seen_kss_noise
    plain = driver.shut_long or not seats.driver_present
    blinks.seen_kss = driver.apparent_kss if plain else clamp(sleep.kss + error_kss, 1.0, 9.0)
