"""The traction battery's temperature, as that of one cell: m c dT/dt = I² R + fault - hA (T - T_around)."""

from typing import Annotated

from pydantic import Field

from sim.runtime.compiler import compiled
from sim.world.hooks import World, effect, setup
from sim.world.road.weather import GRAVITY_MPS2, Weather
from sim.world.state import state, truth
from sim.world.vehicle.car import Car
from sim.world.vehicle.trailer import Trailer

# A 33 Ah cell of 0.8 kg, at an assumed 1,000 J/(kg K). Its resistance is fitted to Oak Ridge's
# measurement of an uncooled cell: 10 K in 1,762 s at 61 A.
HEAT_CAPACITY_J_PER_K, RESISTANCE_OHM = 800.0, 1.36e-3
CELLS, CELL_V = 192, 3.75

# Assumed.
MASS_KG, TRAILER_KG, DRAG_N_PER_MPS2, TRAILER_DRAG_N_PER_MPS2, ROLLING = 1700.0, 1200.0, 0.4, 0.6, 0.01
EFFICIENCY, RECOVERED_SHARE = 0.88, 0.5
TO_AIR_W_PER_K, TO_COOLANT_W_PER_K, COOLANT_C = 0.1, 0.5, 22.0
COOLING_ON_C, COOLING_OFF_C = 38.0, 34.0
SELF_HEATING_FROM_C, SELF_HEATING_W_PER_K, HOTTEST_C = 80.0, 0.5, 300.0


@state
class Battery:
    extra_kw: float = 0.0
    fault_w: float = 0.0
    cooling_failed: float = False
    battery_c: float = truth("the battery's temperature", 25.0, decimals=1)
    battery_cooling: float = truth("the battery's cooling runs", False)


@compiled
def heat_battery(battery: Battery, car: Car, trailer: Trailer, weather: Weather, elapsed_s: float) -> None:
    """Slow."""
    mass_kg = MASS_KG + TRAILER_KG * trailer.hitched
    drag_n = (DRAG_N_PER_MPS2 + TRAILER_DRAG_N_PER_MPS2 * trailer.hitched) * car.speed_mps**2
    wheel_w = (mass_kg * (max(car.accel_mps2, -2.0) + ROLLING * GRAVITY_MPS2) + drag_n) * car.speed_mps
    power_w = (wheel_w / EFFICIENCY if wheel_w > 0 else wheel_w * RECOVERED_SHARE) + 1000 * battery.extra_kw
    cell_a = power_w / (CELLS * CELL_V)

    cell_c = battery.battery_c
    cooling_from_c = COOLING_OFF_C if battery.battery_cooling else COOLING_ON_C
    battery.battery_cooling = cell_c >= cooling_from_c and not battery.cooling_failed
    heat_w = (
        cell_a**2 * RESISTANCE_OHM + battery.fault_w + SELF_HEATING_W_PER_K * max(cell_c - SELF_HEATING_FROM_C, 0.0)
    )
    heat_w -= TO_AIR_W_PER_K * (cell_c - weather.ambient_c)
    heat_w -= TO_COOLANT_W_PER_K * (cell_c - COOLANT_C) * battery.battery_cooling
    battery.battery_c = min(cell_c + heat_w * elapsed_s / HEAT_CAPACITY_J_PER_K, HOTTEST_C)


@setup("battery")
def set_up(world: World, *, temperature_c: Annotated[float, Field(ge=-40, le=150)] = 25, cooling: bool = True) -> None:
    """The temperature at the start, and whether the cooling works."""
    world[Battery].battery_c, world[Battery].cooling_failed = temperature_c, not cooling


@effect("battery.load")
def load(world: World, for_ms: int | None, *, power_kw: Annotated[float, Field(ge=0, le=500)] = 50) -> None:
    """Power on top of what the drive takes, as on a long climb or at a fast charger."""
    world.override(world[Battery], for_ms, extra_kw=power_kw)


@effect("battery.fault")
def fault(world: World, for_ms: int | None, *, heat_w: Annotated[float, Field(ge=0, le=1000)] = 40) -> None:
    """A short circuit heats a cell."""
    world.override(world[Battery], for_ms, fault_w=heat_w)


@effect("battery.cooling_fails")
def fail_cooling(world: World, for_ms: int | None) -> None:
    """The cooling stops."""
    world.override(world[Battery], for_ms, cooling_failed=True)
