"""`sim check`: a recording against its scenarios' expectations and against timing rules."""

from sim.analysis.checks.checking import check
from sim.analysis.checks.report import Failure, Report, Result

__all__ = ["Failure", "Report", "Result", "check"]
