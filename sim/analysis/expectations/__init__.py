"""Judges expectations on a recording, all episodes in one pass."""

from sim.analysis.expectations.judging import judge_expectations
from sim.analysis.expectations.live import LiveJudge
from sim.analysis.expectations.verdicts import Status, Tally, Verdict, tally

__all__ = ["LiveJudge", "Status", "Tally", "Verdict", "judge_expectations", "tally"]
