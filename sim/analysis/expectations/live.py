"""Judges a scenario's expectations while its episode runs, with no recording."""

from typing import TYPE_CHECKING

import numpy as np

from sim.analysis.expectations.occurrences import TABLE_OF, Row, sought_names, stretches_of
from sim.analysis.expectations.samples import Stretch, Watch
from sim.analysis.expectations.verdicts import Verdict
from sim.analysis.expectations.windows import judge
from sim.animation.journal import CallRecord, Rows
from sim.conditions import MISSING, Condition
from sim.conditions.series import Floats
from sim.recording.format import UNFINISHED, EpisodeRow
from sim.scenario.expectations import Occurrence, label_of
from sim.tools.samples import Samples

if TYPE_CHECKING:
    from sim.scenario.scenario import Scenario, Script


class LiveJudge:
    """Show it each block of one episode, and then ask for its `verdicts`."""

    def __init__(self, scenario: "Scenario", script: "Script") -> None:
        self.registry, self._expectations = scenario.registry, script.expectations
        self._labels = [label_of(entry) for entry in scenario.document.data.get("expect", ())]
        self._watches = {id(it): Watch(it) for expected in script.expectations for it in expected.conditions()}
        self._sought = sought_names(it for expected in script.expectations for it in expected.occurrences())
        self._rows: dict[str, list[Row]] = {table: [] for table in TABLE_OF.values()}
        self._position_of = {name: at for at, name in enumerate(scenario.columns)}
        self.animated = tuple(tool for tool in self.registry.context if tool in self._sought["animations"])
        self.needed = {name for watch in self._watches.values() for name in watch.names}
        """The columns that it reads, and those from which the Context tools in `animated` are animated."""
        self.needed |= {f"{tool}.{it}" for tool in self.animated for it in self.registry.context[tool].trigger.reads}

    def take(self, samples: Samples, rows: range, journal: Rows) -> None:
        def read(name: str) -> Floats:
            codes: Floats = samples.values[self._position_of[name], : rows.stop]
            if samples.columns[self._position_of[name]].scalar:
                return codes
            distinct, positions = np.unique(codes, return_inverse=True)
            return np.array([len(samples.pool.value(it)) if it == it else MISSING for it in distinct])[positions]

        for watch in self._watches.values() if rows else ():
            watch.scan(slice(rows.start, rows.stop), samples.episode, samples.t_ms, samples.episode[:0], read)
        if names := self._sought["animations"]:
            animations = (it for it in journal.animations() if it.tool in names)
            self._rows["animations"] += [(it.tool, it.t_ms, it.event, it.severity, it.reason) for it in animations]
        for _, row in journal.others:
            if isinstance(row, CallRecord):
                if row.tool in self._sought["actions"]:
                    self._rows["actions"].append((row.tool, row.t_ms, row.arguments, row.error))
            elif row.name in self._sought["events"]:
                self._rows["events"].append((row.name, row.t_ms, row.detail))

    def verdicts(self, row: EpisodeRow) -> list[Verdict]:
        def find(sought: Occurrence | Condition) -> list[Stretch]:
            if isinstance(sought, Occurrence):
                return stretches_of(sought, self._rows[TABLE_OF[sought.kind]])
            return self._watches[id(sought)].stretches(row.episode)

        finished = row.outcome not in UNFINISHED
        return [
            Verdict(row.episode, row.scenario, label, *judge(expected, find, 0, row.duration_ms, finished))
            for label, expected in zip(self._labels, self._expectations, strict=True)
        ]
