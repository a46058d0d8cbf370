"""Who sits where, and their air: CO2 from the occupants, particles from outside, and heat in a car left in the sun."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from sim.runtime.compiler import compiled
from sim.world.hooks import ActionCall, World, effect, response, setup
from sim.world.road.weather import Weather
from sim.world.state import approach, listed, state, truth
from sim.world.vehicle.car import Car

Passenger = Literal["front_passenger", "rear_left", "rear_center", "rear_right"]
Weight = Annotated[float, Field(gt=0, le=250)]
SEATS = ("driver", *get_args(Passenger))

ADULT_KG = 72.0  # assumed


@state
class Seats:
    seats: float = listed("each seat, whether it is taken, and the weight on it")
    adults: float = 0.0
    """The occupants' weight in adults, which is how much they breathe out."""
    occupants: float = truth("how many people are in the car")
    driver_present: float = truth("the driver's seat is taken", True)
    rear_occupied: float = truth("a rear seat is taken", False)


def weights_kg(world: World) -> dict[str, float]:
    """The weight on each seat that is taken."""
    return {seat["seat"]: seat["weight"] for seat in world.entries(world[Seats].seats) if seat["occupied"]}


def seat_people(world: World, weights: dict[str, float]) -> None:
    """These people, and no others, are in the car."""
    seats = world[Seats]
    rows = [{"seat": seat, "occupied": seat in weights, "weight": float(weights.get(seat, 0))} for seat in SEATS]
    seats.seats, seats.occupants, seats.adults = world.pool.add(rows), len(weights), sum(weights.values()) / ADULT_KG
    seats.driver_present = "driver" in weights
    seats.rear_occupied = any(seat.startswith("rear") for seat in weights)


@effect("seat.enter")
def enter(world: World, for_ms: int | None, *, seat: Passenger, weight_kg: Weight = ADULT_KG) -> None:
    """A passenger gets in."""
    seat_people(world, weights_kg(world) | {seat: weight_kg})
    if for_ms:
        world.after(for_ms / 1000, lambda: leave(world, seat=seat))


@effect("seat.leave")
def leave(world: World, *, seat: Passenger) -> None:
    """A passenger gets out."""
    seat_people(world, {taken: weight for taken, weight in weights_kg(world).items() if taken != seat})


Air = Literal["fresh_air", "recirculate"]
Opening = Literal["close", "vent", "open"]
Aqi = Annotated[float, Field(ge=0, le=1000)]

OUTSIDE_CO2_PPM = 420.0
ADULT_CO2_M3_PER_S = 0.005e-3  # published: about 0.005 L/s
VOLUME_M3 = 3.0  # assumed

# Air changes an hour. Published: under 1 parked, 4 to 6 moving on recirculation, 76 at most,
# and an open window multiplies them by 8 to 16. The figures within those ranges are assumed.
PARKED_ACH, ACH_PER_KPH, FRESH_AIR_ACH, MOST_ACH = 0.8, 0.04, 40.0, 76.0
OPENINGS, OPENING_FACTORS = get_args(Opening), (1.0, 4.0, 12.0)

DEPOSITION_PER_AIR_CHANGE = 1.3  # Ott 2008
PURIFIER_ACH = (15.0, 30.0, 60.0)  # assumed, by level

# McLaren 2005: 22 °C warmer in an hour, 80% of it in the first 30 minutes.
SUN_HEAT_C, SUN_HEATING_S = 23.5, 1300.0
CLIMATE_C, CLIMATE_S = 22.0, 180.0  # assumed


@state
class Cabin:
    outside_aqi: float = 30.0
    purifier_ach: float = 0.0
    in_sun: float = False
    recirculating: float = truth("the vents take no outside air", False)
    co2_ppm: float = truth("CO2 in the cabin", OUTSIDE_CO2_PPM)
    aqi: float = truth("particles in the cabin, as an air quality index")
    cabin_c: float = truth("temperature in the cabin", CLIMATE_C, decimals=1)
    windows: float = truth("how far the side windows are open", of=OPENINGS, ordered=True)
    sunroof: float = truth("how far the sunroof is open", of=OPENINGS, ordered=True)


@compiled
def ventilate(cabin: Cabin, car: Car, seats: Seats, weather: Weather, elapsed_s: float) -> None:
    """Slow. dC/dt = 1e6 N G / V - ACH (C - C_out), and likewise for particles, which also settle and are filtered."""
    switched_on = seats.driver_present
    opening_factor = OPENING_FACTORS[int(max(cabin.windows, cabin.sunroof))]
    leaks = (PARKED_ACH + ACH_PER_KPH * car.speed_kph) * opening_factor
    fan = FRESH_AIR_ACH if switched_on and not cabin.recirculating else 0.0
    exchange_per_s = min(leaks + fan, MOST_ACH) / 3600

    exhaled_ppm_per_s = 1e6 * seats.adults * ADULT_CO2_M3_PER_S / VOLUME_M3
    steady_co2_ppm = OUTSIDE_CO2_PPM + exhaled_ppm_per_s / exchange_per_s
    cabin.co2_ppm = approach(cabin.co2_ppm, steady_co2_ppm, 1 / exchange_per_s, elapsed_s)

    removal_per_s = exchange_per_s * (1 + DEPOSITION_PER_AIR_CHANGE) + cabin.purifier_ach / 3600
    cabin.aqi = approach(cabin.aqi, cabin.outside_aqi * exchange_per_s / removal_per_s, 1 / removal_per_s, elapsed_s)

    if switched_on:
        cabin.cabin_c = approach(cabin.cabin_c, CLIMATE_C, CLIMATE_S, elapsed_s)
    else:
        trapped_c = cabin.in_sun * SUN_HEAT_C / opening_factor**0.25
        cabin.cabin_c = approach(cabin.cabin_c, weather.ambient_c + trapped_c, SUN_HEATING_S, elapsed_s)


@setup("cabin")
def set_up(
    world: World,
    *,
    passengers: dict[Passenger, Weight] | None = None,
    air: Air = "fresh_air",
    co2_ppm: Annotated[float, Field(ge=OUTSIDE_CO2_PPM, le=50_000)] = 500,
    outside_aqi: Aqi = 30,
    in_sun: bool = False,
) -> None:
    """Passengers by seat, with their weights in kg, and the air at the start."""
    cabin = world[Cabin]
    seat_people(world, {"driver": ADULT_KG, **{str(seat): weight for seat, weight in (passengers or {}).items()}})
    cabin.recirculating, cabin.co2_ppm, cabin.in_sun = air == "recirculate", co2_ppm, in_sun
    cabin.outside_aqi, cabin.aqi = outside_aqi, outside_aqi / (1 + DEPOSITION_PER_AIR_CHANGE)


@effect("cabin.air")
def set_air(world: World, for_ms: int | None, *, mode: Air) -> None:
    """The driver switches the vents."""
    world.override(world[Cabin], for_ms, recirculating=mode == "recirculate")


@effect("cabin.window")
def set_window(world: World, for_ms: int | None, *, action: Opening = "open") -> None:
    """The driver opens or closes a window."""
    world.override(world[Cabin], for_ms, windows=OPENINGS.index(action))


@effect("weather.smog")
def smog(world: World, for_ms: int | None, *, outside_aqi: Aqi = 300) -> None:
    """The outside air turns dirty, as in a tunnel or behind a lorry."""
    world.override(world[Cabin], for_ms, outside_aqi=outside_aqi)


@response("switch_cabin_air_circulation")
def switch_air(world: World, call: ActionCall) -> None:
    set_air(world, None, mode=call.arguments["mode"])


@response("control_window_and_sunroof")
def move_windows(world: World, call: ActionCall) -> None:
    moved = {"window": ["windows"], "sunroof": ["sunroof"], "all": ["windows", "sunroof"]}[call.arguments["target"]]
    world.override(world[Cabin], None, **dict.fromkeys(moved, OPENINGS.index(call.arguments["action"])))


@response("activate_cabin_purification")
def purify(world: World, call: ActionCall) -> None:
    world[Cabin].purifier_ach = PURIFIER_ACH[min(call.severity, 2)] if call.enabled else 0
