"""How a drive went, and what gathers that while it runs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from sim.analysis.expectations import LiveJudge, Verdict
from sim.analysis.lead_time import LeadTime
from sim.animation.animator import stands_down
from sim.animation.journal import CallRecord, Rows
from sim.recording import Recording
from sim.tools import Payload
from sim.tools.samples import Samples
from sim.world.driver.alerts import alert_tools

INTERRUPTION_MS = 10_000
"""Assumed: about as long as one conflict lasts, from the first caution to the last alarm."""


@dataclass(frozen=True)
class DriveResult:
    """How a drive went."""

    outcome: str
    """`completed`, `crash`, `error`, or `incomplete` if it was finished before its end."""
    duration_ms: int
    warnings: int
    """At how many instants the policy warned the driver."""
    margins: dict[str, float | None]
    """The least `time_to_contact_s` and `gap_m` of the drive. None if there was nothing ahead."""
    verdicts: list[Verdict]
    """On the scenario's expectations, in their order."""
    parameters: Payload
    draws: dict[str, float]
    recording: Recording | None
    harm_kph: float = 0.0
    """The sum of its crashes' `harm_kph`: the speed of the impact, less what belts or bonnet spared."""
    interruptions: int = 0
    """How often the policy claimed the driver's attention. Each alert counts, but not again within 10 s."""
    braking_needed: float = 0.0
    """The most that it would have taken to avoid what was ahead, as a share of what the road allowed."""
    error: str | None = None
    """Why its outcome is `error`."""
    expectation_margins: list[float] | None = None
    """For each verdict, how near it came to failing, in its condition's unit or in seconds to spare."""
    rule_verdicts: Sequence[Verdict] = ()
    latencies_ms: Sequence[int] = ()
    """From look to call, for each of the policy's calls that took any time."""
    lead_s: float | None = None
    """The time to contact at the first warning of a real risk of collision."""
    timeouts: int = 0
    """How often the policy gave up waiting for a model."""

    @property
    def failed(self) -> bool:
        """Whether it crashed, or an expectation failed."""
        return self.outcome == "crash" or any(verdict.status == "failed" for verdict in self.verdicts)


_alerts_of = lru_cache(maxsize=8)(alert_tools)


class DriveTally:
    """Gathers from an episode's blocks what its result needs."""

    def __init__(self, judge: LiveJudge, lead: LeadTime | None) -> None:
        self.lead, self.needed = lead, judge.needed | (lead.needed if lead else set())
        self.judge, self.animated, self._alerts = judge, judge.animated, _alerts_of(judge.registry)
        self.warnings, self._warned_ms = 0, -1
        self.interruptions = self.timeouts = 0
        self._counted_until_ms: dict[str, int] = {}
        self.harm_kph = 0.0
        self.latencies_ms: list[int] = []
        self.error: str | None = None
        self.draws: dict[str, float] = {}

    def take(self, samples: Samples, rows: range, journal: Rows) -> None:
        self.judge.take(samples, rows, journal)
        self.draws.update((name, drawn) for _, name, drawn in journal.draws)
        for _, row in journal.others:
            if isinstance(row, CallRecord):
                self._count(row, samples, rows)
            elif row.name == "crash":
                self.harm_kph += json.loads(row.detail)["harm_kph"]
            elif row.name == "policy.timeout":
                self.timeouts += 1
            elif row.name == "error":
                self.error = json.loads(row.detail)["message"]

    def _count(self, call: CallRecord, samples: Samples, rows: range) -> None:
        if call.observed_ms is not None and call.observed_ms < call.t_ms:
            self.latencies_ms.append(call.t_ms - call.observed_ms)
        is_made = call.error is None and call.observed_ms is not None
        if not is_made or call.tool not in self._alerts:
            return
        if stands_down(self.judge.registry.actions[call.tool], call.arguments):
            return
        if self.lead:
            self.lead.take(call, samples, rows)
        if call.t_ms != self._warned_ms:
            self.warnings, self._warned_ms = self.warnings + 1, call.t_ms
        if call.t_ms >= self._counted_until_ms.get(call.tool, 0):
            self.interruptions, self._counted_until_ms[call.tool] = self.interruptions + 1, call.t_ms + INTERRUPTION_MS
