"""Models and agents in the loop: an endpoint as the policy, and a live drive for MCP clients."""

from sim.agent.model_policy import ModelPolicy
from sim.agent.predictions import predict
from sim.agent.toolbox import ClientDrive as Drive

__all__ = ["Drive", "ModelPolicy", "predict"]
