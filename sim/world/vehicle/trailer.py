"""A trailer's sway, as the amplitude of an oscillation whose damping falls to zero at a critical speed."""

from math import pi
from typing import Annotated

from pydantic import Field

from sim.runtime.compiler import compiled
from sim.runtime.randomness import stream_key
from sim.world.hooks import World, effect, setup
from sim.world.road.weather import Weather
from sim.world.state import Time, clamp, state, truth, uniform
from sim.world.vehicle.car import Car

CRITICAL_KPH = 100.0  # published as typical

# Assumed.
SWAY_RATE = 2 * pi * 0.65
"""Radians a second."""
DAMPING_AT_REST = 0.3
TYRES_SATURATE_DEG = 30.0
WIND_DEG_PER_S = 0.012
"""What each km/h of wind adds at the critical speed, on average."""
ROUGH_ROAD_KPH = 5.0
"""In still air, the road shakes the trailer as this much wind would."""
GUSTS_LAST_MS = 2000.0

_GUSTS = stream_key("gusts")


@state
class Trailer:
    hitched: float = False
    critical_kph: float = CRITICAL_KPH
    sway_deg: float = truth("the amplitude of the trailer's sway", decimals=1)


@compiled
def sway(trailer: Trailer, car: Car, weather: Weather, time: Time) -> None:
    if not trailer.hitched:
        return
    pace = car.speed_kph / trailer.critical_kph
    damping = DAMPING_AT_REST * (1 - pace + (trailer.sway_deg / TYRES_SATURATE_DEG) ** 2)
    gust = 2 * uniform(time.key, _GUSTS, time.now_ms // GUSTS_LAST_MS)
    shaking_deg_per_s = WIND_DEG_PER_S * max(weather.wind_kph, ROUGH_ROAD_KPH) * pace * gust
    growth_deg_per_s = shaking_deg_per_s - damping * SWAY_RATE * trailer.sway_deg
    trailer.sway_deg = clamp(trailer.sway_deg + growth_deg_per_s * time.elapsed_s, 0.0, TYRES_SATURATE_DEG)


@setup("trailer", optional=True)
def set_up(world: World, *, critical_kph: Annotated[float, Field(ge=40, le=200)] = CRITICAL_KPH) -> None:
    """A trailer, whose sway grows by itself above its critical speed."""
    world[Trailer].hitched, world[Trailer].critical_kph = True, critical_kph


@effect("trailer.gust")
def gust(world: World, *, sway_deg: Annotated[float, Field(gt=0, le=20)] = 4) -> None:
    """A gust or a passing lorry swings the trailer, if there is one."""
    trailer = world[Trailer]
    trailer.sway_deg = min(trailer.sway_deg + sway_deg * trailer.hitched, TYRES_SATURATE_DEG)
