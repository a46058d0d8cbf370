"""The 3D scene as Foxglove and Lichtblick draw it."""

from functools import cache, lru_cache
from typing import Any

import foxglove
from foxglove import messages as shapes
from foxglove.channels import FrameTransformChannel, SceneUpdateChannel

from sim.playback.messages import Message
from sim.playback.scene import LINE_WIDTH_M, MARKING, Box, Scene, View


class SceneChannels:
    """All is drawn in the frame `road`, in which the frame `ego` moves."""

    def __init__(self, context: foxglove.Context) -> None:
        self._scene = Scene()
        self._transforms = FrameTransformChannel("/tf", context=context)
        self._channels = {it: SceneUpdateChannel(f"/scene/{it}", context=context) for it in ("road", "actors")}
        self._view: View | None = None

    def show(self, message: Message, time_ns: int) -> None:
        if view := self._scene.after(message):
            self._draw(view, time_ns)
            self._view = view if view.markings or not self._view else view._replace(markings=self._view.markings)

    def show_again(self, time_ns: int) -> None:
        if self._view:
            self._draw(self._view, time_ns)

    def _draw(self, view: View, time_ns: int) -> None:
        now = shapes.Timestamp(*divmod(time_ns, 10**9))

        def log(name: str, **primitives: Any) -> None:
            entity = shapes.SceneEntity(timestamp=now, frame_id="road", id=name, frame_locked=True, **primitives)
            self._channels[name].log(shapes.SceneUpdate(entities=[entity]), log_time=time_ns)

        place, rotation = _vector(*view.ego.centre[:2], 0), _quaternion(*view.ego.quaternion)
        frames = {"parent_frame_id": "road", "child_frame_id": "ego"}
        self._transforms.log(
            shapes.FrameTransform(timestamp=now, translation=place, rotation=rotation, **frames), log_time=time_ns
        )
        log("actors", cubes=list(map(_cube, view.boxes)), texts=[_label(box) for box in view.boxes if box.label])
        if view.markings:
            # Counted from our car, since a renderer holds the points in 32 bits.
            x_m, y_m, _ = view.ego.centre
            lines = shapes.LinePrimitive(
                type=shapes.LinePrimitiveLineType.LineList,
                pose=shapes.Pose(position=place, orientation=_quaternion(0, 0, 0, 1)),
                thickness=LINE_WIDTH_M,
                points=[shapes.Point3(x=x - x_m, y=y - y_m, z=z) for ends in view.markings for x, y, z in ends],
                color=_colour(*MARKING),
            )
            log("road", lines=[lines])


def _cube(box: Box) -> shapes.CubePrimitive:
    _, (x_m, y_m, z_m), size, quaternion, colour = box
    pose = shapes.Pose(position=shapes.Vector3(x=x_m, y=y_m, z=z_m), orientation=_quaternion(*quaternion))
    return shapes.CubePrimitive(pose=pose, size=_size(*size), color=_colour(*colour))


def _label(box: Box) -> shapes.TextPrimitive:
    pose = shapes.Pose(position=_vector(*box.centre[:2], box.size[2] + 1), orientation=_quaternion(0, 0, 0, 1))
    return shapes.TextPrimitive(
        pose=pose, billboard=True, font_size=14, scale_invariant=True, color=_colour(*box.colour), text=box.label
    )


def _vector(x: float, y: float, z: float) -> shapes.Vector3:
    return shapes.Vector3(x=x, y=y, z=z)


_size = lru_cache(maxsize=64)(_vector)


@lru_cache(maxsize=64)
def _quaternion(x: float, y: float, z: float, w: float) -> shapes.Quaternion:
    return shapes.Quaternion(x=x, y=y, z=z, w=w)


@cache
def _colour(red: int, green: int, blue: int) -> shapes.Color:
    return shapes.Color(r=red / 255, g=green / 255, b=blue / 255, a=1)
