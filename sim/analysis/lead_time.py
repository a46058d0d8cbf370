"""The lead time of a collision warning, measured while an episode runs."""

from math import isnan

from sim.analysis.subjects import Subjects
from sim.animation.journal import CallRecord
from sim.scenario.scenario import Scenario
from sim.tools.samples import Samples
from sim.world.road.collisions import LONGEST_TTC_S

COLLISION = "forward_collision"
TRUE_CONTACT = "time_to_contact_s"
"""A true quantity, which recordings of format 1 lack."""
LONGEST_LEAD_S = 6.0
"""In a mean, an earlier warning counts as this. It is no better, and one of 60 s would outweigh many."""

_READ = ("truth.collision_risk", f"truth.{TRUE_CONTACT}")


class LeadTime:
    """The true time to contact at the first warning about a collision that came while there was a risk of one."""

    def __init__(self, scenario: Scenario, subjects: Subjects) -> None:
        self.needed = set(_READ)
        self._columns, self._subjects = [scenario.position_of[name] for name in _READ], subjects
        self.seconds: float | None = None

    def take(self, warning: CallRecord, samples: Samples, rows: range) -> None:
        """A warning that was given during these rows."""
        if self.seconds is None and rows and COLLISION in self._subjects.get(warning.cause or "", [COLLISION]):
            before = int(samples.t_ms[rows.start : rows.stop].searchsorted(warning.t_ms, "right"))
            risk, contact_s = samples.values[self._columns, rows[max(before - 1, 0)]].tolist()
            if risk > 0:
                self.seconds = LONGEST_TTC_S if isnan(contact_s) else contact_s
