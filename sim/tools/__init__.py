"""The registry: every tool's schema and trigger rule, read from data."""

from sim.tools.registry import Registry, load_registry
from sim.tools.tool import Call, CheckedCall, Layer, Payload, Tool, to_json

__all__ = ["Call", "CheckedCall", "Layer", "Payload", "Registry", "Tool", "load_registry", "to_json"]
