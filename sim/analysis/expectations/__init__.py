"""Judges a scenario's expectations."""

from sim.analysis.expectations.judges import LiveJudge, judge_expectations
from sim.analysis.expectations.verdicts import Status, Tally, Verdict, tally

__all__ = ["LiveJudge", "Status", "Tally", "Verdict", "judge_expectations", "tally"]
