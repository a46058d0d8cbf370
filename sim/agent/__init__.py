"""Models and agents in the loop: an endpoint as the policy, and a live drive for MCP clients."""

from sim.agent.drive import Drive
from sim.agent.model_policy import ModelPolicy
from sim.agent.predictions import predict

__all__ = ["Drive", "ModelPolicy", "predict"]
