"""The viewer: a recording as the car's digital twin, in a browser."""

from sim.viewer.server import view, viewer_server

__all__ = ["view", "viewer_server"]
