"""Faults of the sensors, and the health that they add up to."""

from typing import Literal

from sim.runtime.compiler import compiled
from sim.world.hooks import World, effect
from sim.world.state import state, truth


@state
class Faults:
    road_camera_blocked: float = False
    cabin_camera_blocked: float = False
    model_failed: float = False
    any_stuck: float = False
    camera_ok: float = truth("no camera is blocked", True)
    model_ok: float = truth("the perception model runs", True)
    sensors_ok: float = truth("both are well, and no sensor is stuck", True)


@compiled
def check_health(faults: Faults) -> None:
    faults.camera_ok = not (faults.road_camera_blocked or faults.cabin_camera_blocked)
    faults.model_ok = not faults.model_failed
    faults.sensors_ok = faults.camera_ok and faults.model_ok and not faults.any_stuck


@effect("sensor.block")
def block(world: World, for_ms: int | None, *, camera: Literal["road", "cabin"] = "road") -> None:
    """A camera is blocked: the tools that rely on it see nothing, with low confidence."""
    world.override(world[Faults], for_ms, **{f"{camera}_camera_blocked": True})


@effect("sensor.model_fails")
def fail_model(world: World, for_ms: int | None) -> None:
    """The perception model stops: the tools that rely on either camera see nothing, with no confidence."""
    world.override(world[Faults], for_ms, model_failed=True)


@effect("sensor.stick")
def stick(world: World, for_ms: int | None, *, tool: str) -> None:
    """A tool keeps reporting its last reading, with low confidence."""
    world.override(world.stuck, for_ms, **{tool: True})
