"""An intruder on the car's network, who gains ground until safe mode shuts them out. All is assumed."""

from typing import Literal, get_args

from sim.files.validation import Period
from sim.runtime.compiler import compiled
from sim.world.hooks import World, effect
from sim.world.state import Time, state, truth
from sim.world.vehicle.car import Car

Level = Literal["low", "mid", "high", "critical"]
LEVELS = get_args(Level)

SHUT_OUT_S = 45.0


@state
class Network:
    foothold: float = 0.0
    """In levels, as a fraction."""
    levels_per_s: float = 0.0
    furthest: float = 0.0
    resisted_s: float = 0.0
    intruded: float = truth("an intruder is on the network", False)
    intrusion: float = truth("how far the intruder has got", of=LEVELS, ordered=True)


@compiled
def intrude(network: Network, car: Car, time: Time) -> None:
    if network.intruded:
        network.foothold = min(network.foothold + network.levels_per_s * time.elapsed_s, network.furthest)
        network.resisted_s = network.resisted_s + time.elapsed_s if car.safe_mode else 0.0
        network.intruded = network.resisted_s < SHUT_OUT_S
    network.intrusion = int(network.foothold) if network.intruded else 0


@effect("network.intrude")
def begin_intrusion(
    world: World, for_ms: int | None, *, level: Level = "low", up_to: Level = "critical", rising_every: Period = 20_000
) -> None:
    """An intrusion begins at `level` and escalates. It ends after `for`, or after 45 s of safe mode."""
    network = world[Network]
    network.foothold, network.furthest = LEVELS.index(level), max(LEVELS.index(level), LEVELS.index(up_to))
    network.levels_per_s, network.resisted_s = 1000 / rising_every, 0
    world.override(network, None, intruded=False)
    world.override(network, for_ms, intruded=True)
