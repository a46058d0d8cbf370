"""Policies: pure functions from an Observation to Action calls."""

from sim.policy.loading import OutsidePolicy, load_policy, policy_to_data
from sim.policy.observation import ActionStatus, Decision, Observation, Policy, Rejected, action_status
from sim.policy.rules import RulePolicy

__all__ = [
    "ActionStatus",
    "Decision",
    "Observation",
    "OutsidePolicy",
    "Policy",
    "Rejected",
    "RulePolicy",
    "action_status",
    "load_policy",
    "policy_to_data",
]
