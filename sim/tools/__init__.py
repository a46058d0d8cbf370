"""The registry: every tool's schema and trigger rule, read from data."""

from sim.tools.calls import Call, CheckedCall, to_json
from sim.tools.registry import Registry, load_registry
from sim.tools.tool import Layer, Payload, Tool

__all__ = ["Call", "CheckedCall", "Layer", "Payload", "Registry", "Tool", "load_registry", "to_json"]
