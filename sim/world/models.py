"""The whole world: every model's state, the order in which one tick advances them, and all that they offer."""

import ctypes
import inspect
import io
import pickle
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from sim.errors import InputError
from sim.policy.pickling import ByValuePickler
from sim.runtime.compiler import compiled
from sim.world.driver import population
from sim.world.driver.alerts import Alerts
from sim.world.driver.attention import Driver, attend
from sim.world.driver.blinks import Blinks, blink
from sim.world.driver.body import Body, feel, warm_body
from sim.world.driver.breaks import Breaks, Rescue
from sim.world.driver.pedals import Pedals, work_pedals
from sim.world.driver.sleep import Sleep, update_sleepiness
from sim.world.driver.steering import Lane, choose_lane, loosen_steering, move_sideways, steer
from sim.world.gauges import read_gauges
from sim.world.hooks import ActionCall, Hook, World
from sim.world.logged import Placement, Playback, place, play, set_fields
from sim.world.road import manoeuvres
from sim.world.road.actors import Road, Scene, move_actors, survey
from sim.world.road.camera import Camera, estimate_risk, look_ahead
from sim.world.road.collisions import Collisions, assess_risk, collide
from sim.world.road.lead import Lead, find_lead
from sim.world.road.obstacles import Obstacles, find_hazards
from sim.world.road.signals import Signals, cycle_signals
from sim.world.road.traffic import Traffic, circulate, drive_actors, watch_blind_spots
from sim.world.road.v2x import V2x, move_siren
from sim.world.road.weather import Weather, dim_the_view, grip_the_road, weather_the_road
from sim.world.scripted import move_scripted
from sim.world.state import BEAT_S, Quantity, Time
from sim.world.user_models import Model, as_hook
from sim.world.vehicle.battery import Battery, heat_battery
from sim.world.vehicle.cabin import Cabin, Seats, ventilate
from sim.world.vehicle.car import Car, move_car
from sim.world.vehicle.faults import Faults, check_health
from sim.world.vehicle.network import Network, intrude
from sim.world.vehicle.trailer import Trailer, sway

SLOW_MS = 1000
"""Models that change over minutes advance this often."""
SET_UP_FIRST = ("weather", "car", "road", "signals", "actors", "lead", "traffic", "cabin", "driver")
"""These sections of `setup` build on each other, in this order."""


class WorldState:
    """Every built-in model's fields."""

    time: Time
    weather: Weather
    car: Car
    road: Road
    signals: Signals
    lead: Lead
    obstacles: Obstacles
    seats: Seats
    cabin: Cabin
    sleep: Sleep
    driver: Driver
    blinks: Blinks
    breaks: Breaks
    lane: Lane
    traffic: Traffic
    v2x: V2x
    camera: Camera
    pedals: Pedals
    collisions: Collisions
    rescue: Rescue
    body: Body
    trailer: Trailer
    battery: Battery
    network: Network
    alerts: Alerts
    faults: Faults
    placement: Placement


@compiled
def tick(world: WorldState, scene: Scene, log: Playback) -> None:
    """All move as was decided at the last tick. Then they look around, and decide anew."""
    time, weather, car, road, driver, v2x = world.time, world.weather, world.car, world.road, world.driver, world.v2x
    sleep, cabin, lane, obstacles, traffic = world.sleep, world.cabin, world.lane, world.obstacles, world.traffic
    ego, beats = scene.actors[0], float(int(time.now_ms) // round(1000 * BEAT_S))
    time.beat, time.beats = beats != time.beats, beats

    play(log, time.now_ms / 1000)
    set_fields(log)
    move_car(car, scene.car_trace, time)
    if int(time.now_ms) % SLOW_MS == 0:
        elapsed_s = SLOW_MS / 1000 if time.now_ms else 0.0
        weather_the_road(weather, elapsed_s)
        dim_the_view(weather, elapsed_s)
        ventilate(cabin, car, world.seats, weather, elapsed_s)
        update_sleepiness(sleep, car, cabin, time, elapsed_s)
        loosen_steering(lane, driver, sleep)
        warm_body(world.body, cabin, time)
        heat_battery(world.battery, car, world.trailer, weather, elapsed_s)
    grip_the_road(weather)
    set_fields(log)
    cycle_signals(world.signals, car, time)
    move_siren(v2x, time)
    move_sideways(lane, ego, car, time)
    place(world.placement, scene, road, car)
    move_actors(scene, road, car, time)
    is_scripted = len(scene.script.gauges) > 0
    has_news = is_scripted and move_scripted(scene, road, car, lane, time)
    circulate(scene, road, traffic, time)
    collide(world.collisions, scene, road, car, time)
    if is_scripted:
        read_gauges(scene, has_news)

    survey(scene, road)
    attend(driver, sleep, world.seats, time)
    set_fields(log)
    blink(world.blinks, driver, sleep, world.seats, time)
    look_ahead(scene, road, weather)
    watch_blind_spots(scene, road, traffic)
    find_hazards(obstacles, scene, road, time)

    drive_actors(scene, road, traffic, car, world.signals, v2x, weather, time)
    choose_lane(lane, scene, road, car, driver, traffic, weather, time)
    work_pedals(world.pedals, scene, road, car, driver, sleep, obstacles, world.signals, v2x, weather, time)
    steer(lane, ego, road, car, driver, world.faults, weather, time)

    find_lead(world.lead, scene, road)
    assess_risk(world.collisions, scene, road, car, world.lead, weather, time)
    estimate_risk(world.camera, scene, road, car, weather, time)
    feel(world.body, sleep, car, world.collisions, lane, v2x, weather, time)
    sway(world.trailer, car, weather, time)
    intrude(world.network, car, time)
    check_health(world.faults)


STATES: dict[str, Any] = WorldState.__annotations__
Memory: Any = type("Memory", (ctypes.Structure,), {"_fields_": list(STATES.items())})


@lru_cache(maxsize=8)
class ModelSet:
    """The built-in models and a user's `own`: their true quantities, and what scenarios and Actions can do to them."""

    def __init__(self, own: tuple[type[Model], ...] = ()) -> None:
        self.own = own
        fields = [(model, *it) for model in STATES.values() for it in model.initial.items()]
        fields[:0] = [(model, *it) for model in own for it in model.quantities.items()]
        self.position_of = {(model, name): position for position, (model, name, _) in enumerate(fields)}
        """Of each field among `initial`, where the user's come first."""
        self.initial = np.array([it.initial if isinstance(it, Quantity) else it for _, _, it in fields], np.float64)
        recorded = [row for row in fields if isinstance(row[2], Quantity)]
        recorded.sort(key=lambda row: (not row[2].is_recorded, row[0] in own))
        self.quantities: dict[str, Quantity] = {}
        """What sensors can read: the truth table's columns, and then the lists and estimates."""
        for _, name, quantity in recorded:
            _add(self.quantities, "true quantity", name, quantity)
        self.measured = np.array([self.position_of[model, name] for model, name, _ in recorded], np.uint64)
        self.scales = np.array([10.0**it.decimals for it in self.quantities.values()])
        self.truth = [it.column(name) for name, it in self.quantities.items() if it.is_recorded]
        self.named_truth = {f"truth.{it.name}": replace(it, name=f"truth.{it.name}") for it in self.truth}
        """The truth's columns as conditions name them."""
        self.sections: dict[str, Hook] = {}
        """Those of `setup`, in the order that they are applied."""
        self.starts: list[Callable[[World], None]] = []
        self.effects: dict[str, Hook] = {}
        self.responses: dict[str, list[Callable[[World, ActionCall], None]]] = {}
        self.reactions: list[tuple[int, Callable[[World], None]]] = []
        """Each with the position of the field whose changes it follows."""
        for module in dict.fromkeys(
            [*(it.__module__ for it in STATES.values()), manoeuvres.__name__, population.__name__]
        ):
            self._gather(it for it in vars(sys.modules[module]).values() if getattr(it, "__module__", None) == module)
        self.sections = {name: self.sections[name] for name in (*SET_UP_FIRST, *self.sections)}
        for model in own:
            _add(self.sections, "section of setup", model.section, Hook(as_hook(model, model.setup)))
            self._gather(as_hook(model, method) for _, method in inspect.getmembers(model, inspect.isfunction))

    def _gather(self, functions: Iterable[Any]) -> None:
        for function in functions:
            for kind, names, optional in getattr(function, "offers", ()):
                for name in names:
                    if kind == "response":
                        self.responses.setdefault(name, []).append(function)
                    elif kind == "start":
                        self.starts.append(function)
                    elif kind == "change":
                        self.reactions.append((self.position_of[name], function))
                    else:
                        _add(self.sections if kind == "setup" else self.effects, kind, name, Hook(function, optional))

    def __reduce__(self) -> tuple[Any, ...]:
        """By value, so that a worker runs the very classes that this process holds."""
        ByValuePickler(file := io.BytesIO()).dump(self.own)
        return _unpickled, (file.getvalue(),)


def _unpickled(own: bytes) -> ModelSet:
    return ModelSet(pickle.loads(own))


def _add(named: dict[str, Any], what: str, name: str, value: Any) -> None:
    if name in (*named, "episode", "t_ms"):
        raise InputError(f"the {what} {name} exists already; give yours another name", field="models")
    named[name] = value


BUILT_IN = ModelSet(())
