"""The whole world: every model's state, and the order in which one tick advances them."""

from sim.world.alerts import Alerts
from sim.world.battery import Battery, heat_battery
from sim.world.body import Body, feel, warm_body
from sim.world.breaks import Breaks
from sim.world.cabin import Cabin, ventilate
from sim.world.car import Car, move_car
from sim.world.collisions import Collisions, assess_risk, collide
from sim.world.core import Time, Trace, compiled
from sim.world.driver import Driver, attend
from sim.world.lane import Lane, loosen_steering, steer
from sim.world.lead import Lead, move_lead
from sim.world.network import Network, intrude
from sim.world.obstacles import Obstacles, walk
from sim.world.pedals import Pedals, work_pedals
from sim.world.rescue import Rescue
from sim.world.seats import Seats
from sim.world.sensing.faults import Faults, check_health
from sim.world.signals import Signals, cycle_signals
from sim.world.sleep import Sleep, tire
from sim.world.traffic import Traffic, pass_by
from sim.world.trailer import Trailer, sway
from sim.world.weather import Weather, dim_the_view, grip_the_road, weather_the_road

SLOW_MS = 1000
"""Models that change over minutes advance this often."""


class World:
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
def tick(world: World, car_trace: Trace, lead_trace: Trace) -> None:
    """Vehicles move as was decided at the last tick, and then the driver decides anew."""
    time, weather, car, lead, driver = world.time, world.weather, world.car, world.lead, world.driver
    sleep, cabin, lane, obstacles, traffic = world.sleep, world.cabin, world.lane, world.obstacles, world.traffic

    move_car(car, car_trace, time)
    if int(time.now_ms) % SLOW_MS == 0:
        elapsed_s = SLOW_MS / 1000 if time.now_ms else 0.0
        weather_the_road(weather, elapsed_s)
        dim_the_view(weather, elapsed_s)
        ventilate(cabin, car, world.seats, weather, elapsed_s)
        tire(sleep, car, cabin, time, elapsed_s)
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
