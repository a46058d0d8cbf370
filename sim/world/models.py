"""The whole world: every model's state, and the order in which one tick advances them."""

import ctypes
from dataclasses import replace
from typing import Any

import numpy as np

from sim.runtime.compiler import compiled
from sim.world.driver.alerts import Alerts
from sim.world.driver.attention import Driver, attend
from sim.world.driver.body import Body, feel, warm_body
from sim.world.driver.breaks import Breaks, Rescue
from sim.world.driver.pedals import Pedals, work_pedals
from sim.world.driver.sleep import Sleep, update_sleepiness
from sim.world.hooks import SETUPS, Trace
from sim.world.road.collisions import Collisions, assess_risk, collide
from sim.world.road.lead import Lead, move_lead
from sim.world.road.obstacles import Obstacles, walk
from sim.world.road.signals import Signals, cycle_signals
from sim.world.road.traffic import Traffic, pass_by
from sim.world.road.weather import Weather, dim_the_view, grip_the_road, weather_the_road
from sim.world.state import Quantity, Time
from sim.world.vehicle.battery import Battery, heat_battery
from sim.world.vehicle.cabin import Cabin, Seats, ventilate
from sim.world.vehicle.car import Car, move_car
from sim.world.vehicle.faults import Faults, check_health
from sim.world.vehicle.lane import Lane, loosen_steering, steer
from sim.world.vehicle.network import Network, intrude
from sim.world.vehicle.trailer import Trailer, sway

SLOW_MS = 1000
"""Models that change over minutes advance this often."""


class WorldState:
    """The sections of `setup` are applied in this order."""

    time: Time
    weather: Weather
    car: Car
    signals: Signals
    lead: Lead
    obstacles: Obstacles
    seats: Seats
    cabin: Cabin
    sleep: Sleep
    driver: Driver
    breaks: Breaks
    lane: Lane
    traffic: Traffic
    pedals: Pedals
    collisions: Collisions
    rescue: Rescue
    body: Body
    trailer: Trailer
    battery: Battery
    network: Network
    alerts: Alerts
    faults: Faults


@compiled
def tick(world: WorldState, car_trace: Trace, lead_trace: Trace) -> None:
    """Vehicles move as was decided at the last tick, and then the driver decides anew."""
    time, weather, car, lead, driver = world.time, world.weather, world.car, world.lead, world.driver
    sleep, cabin, lane, obstacles, traffic = world.sleep, world.cabin, world.lane, world.obstacles, world.traffic

    move_car(car, car_trace, time)
    if int(time.now_ms) % SLOW_MS == 0:
        elapsed_s = SLOW_MS / 1000 if time.now_ms else 0.0
        weather_the_road(weather, elapsed_s)
        dim_the_view(weather, elapsed_s)
        ventilate(cabin, car, world.seats, weather, elapsed_s)
        update_sleepiness(sleep, car, cabin, time, elapsed_s)
        loosen_steering(lane, sleep)
        warm_body(world.body, cabin, time)
        heat_battery(world.battery, car, world.trailer, weather, elapsed_s)
    grip_the_road(weather)
    cycle_signals(world.signals, car, time)
    move_lead(lead, lead_trace, car, world.signals, weather, time)
    walk(obstacles, car, time)
    attend(driver, sleep, world.seats, time)
    steer(lane, car, driver, world.faults, time)
    pass_by(traffic, lane, time)
    collide(world.collisions, car, lead, obstacles, lane)
    work_pedals(world.pedals, car, driver, sleep, lead, obstacles, world.signals, traffic, weather, time)
    assess_risk(world.collisions, car, lead, obstacles, time)
    feel(world.body, sleep, car, world.collisions, lane, traffic, weather, time)
    sway(world.trailer, car, weather, time)
    intrude(world.network, car, time)
    check_health(world.faults)


MODELS: dict[str, Any] = WorldState.__annotations__
Memory: Any = type("Memory", (ctypes.Structure,), {"_fields_": list(MODELS.items())})
RECORD = np.dtype(Memory)

_FIELDS = [(model, name, initial) for model in MODELS.values() for name, initial in model.initial.items()]
POSITION = {(model, name): position for position, (model, name, _) in enumerate(_FIELDS)}
INITIAL = np.array([it.initial if isinstance(it, Quantity) else it for _, _, it in _FIELDS], np.float64)

_QUANTITIES = sorted((row for row in _FIELDS if isinstance(row[2], Quantity)), key=lambda row: row[2].kind == "list")
QUANTITIES: dict[str, Quantity] = {name: quantity for _, name, quantity in _QUANTITIES}
"""What sensors can read: the truth table's columns, and then the lists."""
QUANTITY_POSITIONS = np.array([POSITION[model, name] for model, name, _ in _QUANTITIES], np.uint64)
QUANTITY_SCALES = np.array([10.0**quantity.decimals for quantity in QUANTITIES.values()])
TRUTH = [quantity.column(name) for name, quantity in QUANTITIES.items() if quantity.kind != "list"]
NAMED_TRUTH = {f"truth.{column.name}": replace(column, name=f"truth.{column.name}") for column in TRUTH}
"""The truth's columns as conditions name them."""

SECTIONS = {name: SETUPS[name] for name in MODELS if name in SETUPS}
"""The sections of `setup`, in the order that they are applied."""
