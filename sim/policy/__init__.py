"""Policies: pure functions from an Observation to Action calls."""

from sim.policy.loading import load_policy, policy_to_data
from sim.policy.observation import ActionStatus, Observation, Policy, action_status
from sim.policy.rules import RulePolicy

__all__ = ["ActionStatus", "Observation", "Policy", "RulePolicy", "action_status", "load_policy", "policy_to_data"]
