"""Tools as a model is offered them, and the status tool, which gives the rest of the Observation."""

from sim.policy import Observation
from sim.tools import Payload, Tool

STATUS_TOOL = "get_assistance_status"

_STATUS_DESCRIPTION = (
    "Read how long readings have had their value (held_ms), and each action's last call: its arguments, "
    "how long ago it was made, and whether it is still in effect. Use before acting, so as not to repeat a call."
)


def declaration(tool: Tool) -> Payload:
    """An entry of OpenAI's `tools`. A Context tool takes no arguments, since its schema is that of its result."""
    return _function(tool.name, tool.description, tool.json_schema if tool.layer == "action" else None)


def status_declaration() -> Payload:
    return _function(STATUS_TOOL, _STATUS_DESCRIPTION, None)


def status_of(observation: Observation) -> Payload:
    """The status tool's result."""
    return {"held_ms": observation.held_ms, "actions": observation.actions}


def _function(name: str, description: str, parameters: Payload | None) -> Payload:
    parameters = parameters or {"type": "object", "properties": {}, "additionalProperties": False}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}
