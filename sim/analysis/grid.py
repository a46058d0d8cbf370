"""A sweep as a test protocol's grid: by speed and overlap, when the warning came and whether there was contact."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from math import inf
from pathlib import Path
from statistics import median
from typing import Any

import polars as pl

from sim.analysis.lead_time import COLLISION, TRUE_CONTACT
from sim.analysis.subjects import recorded_rules, subjects_in
from sim.analysis.timing.detection import truth_at
from sim.animation.animator import stands_down
from sim.errors import InputError, unknown
from sim.recording import Recording, load
from sim.recording.arrow import rows_with
from sim.scenario.file import CASE
from sim.world.driver.alerts import alert_tools

_SPEED = re.compile(r"(ego|vut|hero).*speed|^speed", re.IGNORECASE)
_OVERLAP = re.compile(r"impact.?location|overlap|lateral.?offset", re.IGNORECASE)


@dataclass
class Result:
    """Of one episode."""

    episode: int
    scenario: str
    outcome: str
    parameters: dict[str, Any]
    warned_ms: int | None = None
    """The first warning about a collision that came while we were heading for one, and before any contact."""
    lead_s: float | None = None
    """The true time to contact then."""
    contact_ms: int | None = None
    impact_kph: float | None = None


@dataclass(frozen=True)
class Grid:
    """One scenario's. Each parameter that varies labels either the rows or the columns."""

    scenario: str
    rows: list[str]
    column: str | None
    results: list[Result]

    def table(self) -> tuple[list[str], list[list[Any]]]:
        """A header and rows to print."""
        cells: dict[tuple[str, ...], dict[str, list[Result]]] = {}
        for it in self.results:
            row = cells.setdefault(tuple(_shown(it.parameters.get(name)) for name in self.rows), {})
            row.setdefault(_shown(it.parameters.get(self.column)) if self.column else "result", []).append(it)
        columns = sorted({name for row in cells.values() for name in row}, key=_order)
        rows = sorted(cells, key=lambda row: list(map(_order, row)))
        return [*self.rows, *columns], [[*row, *(_cell(cells[row].get(it, [])) for it in columns)] for row in rows]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def grid(recording: Recording | Path | str, columns: str | None = None) -> list[Grid]:
    """A grid for each scenario of a sweep.

    `columns` names their parameter. Otherwise that is the overlap or, with none, the other party's speed.
    """
    by_scenario: dict[str, list[Result]] = {}
    for result in _results(load(recording)):
        by_scenario.setdefault(result.scenario, []).append(result)
    names = dict.fromkeys(name for results in by_scenario.values() for it in results for name in it.parameters)
    if columns is not None and columns not in names:
        raise InputError(unknown("parameter", columns, names), field="columns")
    return [_laid_out(scenario, results, columns) for scenario, results in by_scenario.items()]


def _laid_out(scenario: str, results: list[Result], column: str | None) -> Grid:
    names = dict.fromkeys(name for it in results for name in it.parameters if name != CASE)
    values = {name: [_shown(it.parameters.get(name)) for it in results] for name in names}
    if column not in values:
        others = [name for name in values if "speed" in name.lower() and not _SPEED.search(name)]
        overlaps = [name for name in values if _OVERLAP.search(name)]
        column = next(iter(overlaps or [name for name in others if len(set(values[name])) > 1]), None)
    rows, told_apart = list[str](), 1
    # A parameter that only goes along with others, as a road does with its lighting, says nothing more.
    for name in sorted(values, key=lambda name: (not _SPEED.search(name), max(map(len, values[name])))):
        count = len(set(zip(*(values[it] for it in (*rows, name)), strict=True)))
        if name != column and (count > told_apart or (not rows and _SPEED.search(name))):
            rows, told_apart = [*rows, name], count
    return Grid(scenario, rows, column, results)


def _results(recording: Recording) -> list[Result]:
    if TRUE_CONTACT not in {it["name"] for it in recording.manifest.get("truth", ())}:
        raise InputError("a grid needs the true time to contact, which this recording does not have", recording.path)
    results = {
        row["episode"]: Result(row["episode"], row["scenario"], row["outcome"], json.loads(row["parameters"]))
        for rows in recording.batches("episodes", ["episode", "scenario", "outcome", "parameters"])
        for row in rows.to_pylist()
    }
    for rows in recording.batches("events", ["episode", "name", "detail"]):
        for row in rows_with(rows, "name", ["crash"]).to_pylist():
            if (result := results[row["episode"]]).contact_ms is None:
                crash = json.loads(row["detail"])
                result.contact_ms, result.impact_kph = crash["contact_ms"], crash["impact_kph"]
    warnings = pl.DataFrame(list(_warnings(recording)), {"episode": pl.Int64, "t_ms": pl.Int64}, orient="row")
    truth = recording.batches("truth", ["episode", "t_ms", TRUE_CONTACT])
    leads_s = truth_at(truth, warnings.with_columns(quantity=pl.lit(TRUE_CONTACT)))
    for (episode, t_ms), lead_s in zip(warnings.iter_rows(), leads_s, strict=True):
        result = results[episode]
        if lead_s is not None and result.warned_ms is None and (result.contact_ms is None or t_ms <= result.contact_ms):
            result.warned_ms, result.lead_s = t_ms, lead_s
    return list(results.values())


def _warnings(recording: Recording) -> Iterator[tuple[int, int]]:
    """The policy's alerts about a collision, each as its episode and time."""
    registry = recording.registry
    subjects = subjects_in(registry, recorded_rules(recording))
    for rows in recording.batches("actions"):
        for call in rows_with(rows, "tool", alert_tools(registry)).to_pylist():
            is_made = call["error"] is None and call["observed_ms"] is not None
            is_about_it = COLLISION in subjects.get(call["cause"] or "", [COLLISION])
            if is_made and is_about_it and not stands_down(registry.actions[call["tool"]], call["arguments"]):
                yield call["episode"], call["t_ms"]


def _shown(value: Any) -> str:
    return "-" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _order(text: str) -> tuple[float, str]:
    try:
        return float(text), ""
    except ValueError:
        return inf, text


def _cell(results: list[Result]) -> str:
    """The lead of the warning and the speed of the impact. Of several episodes, their medians and how many had one."""

    def told(values: list[float], form: str) -> str:
        return form.format(median(values)) + (f" ({len(values)}/{len(results)})" if len(results) > 1 else "")

    if not results or any(it.outcome == "error" for it in results):
        return "error" if results else ""
    leads_s = [it.lead_s for it in results if it.lead_s is not None]
    impacts_kph = [it.impact_kph for it in results if it.impact_kph is not None]
    warning = told(leads_s, "{:.1f} s") if leads_s else "-"
    return f"{warning}, {told(impacts_kph, 'hit {:.0f}')}" if impacts_kph else warning


LEGEND = (
    "Each cell has the time to contact at the first collision warning, or - for none,\n"
    "and after `hit` the speed of the impact in km/h. Of several episodes it has medians, and how many had one."
)
