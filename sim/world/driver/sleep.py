"""Sleepiness on the Karolinska scale (KSS, 1 to 9).

The three-process model of alertness (Åkerstedt and Folkard; Ingre et al. 2014), in hours, with assumed terms for time
at the wheel, stale air and alerts.
"""

from math import cos, exp, pi

from sim.runtime.compiler import compiled
from sim.world.state import Time, approach, clamp, state, truth
from sim.world.vehicle.cabin import Cabin
from sim.world.vehicle.car import Car

LOWEST_S, HIGHEST_S, SLOWING_S = 2.4, 14.3, 12.2
DECAY_PER_H, RECOVERY_PER_H, LATE_RECOVERY_PER_H = 0.0353, 0.801, 0.38136
RESTED_S = 14.0

# Assumed.
KSS_PER_HOUR_DRIVEN = 0.2
MOST_KSS_FROM_DRIVING = 2.0
STALE_AIR_PPM, KSS_PER_1000_PPM, MOST_KSS_FROM_AIR = 1000.0, 0.3, 1.5
AROUSAL_BUILDS_S, AROUSAL_FADES_S, HABIT_FADES_S = 20.0, 300.0, 3600.0


@state
class Sleep:
    reserve: float = RESTED_S
    """Process S, which waking drains and sleep restores."""
    awake_h: float = 0.0
    napping: float = False
    offset_kss: float = 0.0
    """How much sleepier this person is than the average one."""
    roused_kss: float = 0.0
    """What the arousal makes for."""
    arousal_kss: float = 0.0
    """What alerts have taken off, for now."""
    habit: float = 0.0
    """How many alerts the driver has got used to."""
    kss: float = truth("sleepiness on the Karolinska scale", 3.0, decimals=2)
    driving_s: float = truth("time at the wheel since the last rest")


@compiled
def drained(reserve: float, awake_h: float) -> float:
    return LOWEST_S + (reserve - LOWEST_S) * exp(-DECAY_PER_H * awake_h)


@compiled
def restored(reserve: float, asleep_h: float) -> float:
    steady_h = clamp((SLOWING_S - reserve) / RECOVERY_PER_H, 0.0, asleep_h)
    reserve += RECOVERY_PER_H * steady_h
    return HIGHEST_S - (HIGHEST_S - reserve) * exp(-LATE_RECOVERY_PER_H * (asleep_h - steady_h))


@compiled
def unbounded_kss(sleep: Sleep, hour: float, co2_ppm: float) -> float:
    circadian = 2.5 * cos(2 * pi * (hour - 16.8) / 24)
    ultradian = -0.5 + 0.5 * cos(2 * pi * (hour - 19.8) / 12)
    inertia = -5.72 * exp(-1.51 * sleep.awake_h)
    from_driving = min(KSS_PER_HOUR_DRIVEN * sleep.driving_s / 3600, MOST_KSS_FROM_DRIVING)
    from_air = clamp(KSS_PER_1000_PPM * (co2_ppm - STALE_AIR_PPM) / 1000, 0.0, MOST_KSS_FROM_AIR)
    return 10.6 - 0.6 * (sleep.reserve + circadian + ultradian + inertia) + from_driving + from_air + sleep.offset_kss


@compiled
def hour_of_day(time: Time) -> float:
    return time.start_hour + time.now_ms / 3_600_000


@compiled
def update_sleepiness(sleep: Sleep, car: Car, cabin: Cabin, time: Time, elapsed_s: float) -> None:
    """Slow. A short nap restores some reserve, and brings no inertia."""
    elapsed_h = elapsed_s / 3600
    sleep.reserve = restored(sleep.reserve, elapsed_h) if sleep.napping else drained(sleep.reserve, elapsed_h)
    sleep.awake_h += elapsed_h
    if car.speed_mps > 0 or not (car.parking or car.crashed or car.emergency_stop or car.cruise_mps == 0):
        sleep.driving_s += elapsed_s
    sleep.roused_kss = approach(sleep.roused_kss, 0.0, AROUSAL_FADES_S, elapsed_s)
    sleep.arousal_kss = approach(sleep.arousal_kss, sleep.roused_kss, AROUSAL_BUILDS_S, elapsed_s)
    sleep.habit = approach(sleep.habit, 0.0, HABIT_FADES_S, elapsed_s)
    kss = min(unbounded_kss(sleep, hour_of_day(time), cabin.co2_ppm), 9.0)
    sleep.kss = max(kss - sleep.arousal_kss, 1.0)


def wake(sleep: Sleep, slept_h: float, awake_h: float) -> None:
    """A person who woke rested, slept that long of the next 24 hours, at their end, and has been up since."""
    sleep.reserve = drained(restored(drained(RESTED_S, max(24 - slept_h, 0)), slept_h), awake_h)
    sleep.awake_h, sleep.habit, sleep.driving_s = awake_h, 0, 0
    sleep.arousal_kss = sleep.roused_kss = 0
