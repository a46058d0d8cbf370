"""The tables that the terminal and the HTML report share. Each fits in 100 columns."""

from collections.abc import Sequence
from itertools import groupby
from math import floor, log10
from operator import itemgetter
from textwrap import shorten
from typing import Any, NamedTuple

from sim.analysis.comparison import MEASURES
from sim.analysis.timing.chain import CONTACT, LINKS
from sim.files.durations import format_duration

LINK_LABELS = dict(zip(LINKS, ("detection", "animation", "first Action", "warning", "driver response"), strict=True))
MOST_HAZARDS_LISTED, MOST_CELLS_LISTED = 20, 60

Data = dict[str, Any]


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: list[tuple[Any, ...]]
    remark: str = ""


def timing_tables(data: Data, whole_chain: bool = False) -> list[Table]:
    """The tables of a timing's `to_dict()`, without those that have no rows."""
    sensed = {it["kind"]: it for it in data["tools"].values() if "kind" in it}
    of_truth = (
        [_detection(sensed), _links(sensed), _lead(sensed), *map(_grid, data["grids"])] if data["has_truth"] else []
    )
    tables = [_overview(data), *of_truth, _answers(sensed), _chain(data.get("chain", []), whole_chain)]
    return [table for table in (*tables, _spans(data["tools"]), _overlap(data)) if table.rows]


def _overview(data: Data) -> Table:
    outcomes = ", ".join(f"{outcome} {count:,}" for outcome, count in data["outcomes"].items())
    rows = [("Recording", data["path"]), ("Policy", data["policy"]), *_filter(data)]
    rows.append(("Episodes", f"{data['episodes']:,} ({outcomes}), {format_duration(data['duration_ms'])} in all"))
    for measure in ("warnings", "false_warnings"):
        if data.get(f"{measure}_per_hour") is not None:
            text = f"{data[measure]:,} ({rounded(data[f'{measure}_per_hour']):,} an hour)"
            rows.append((measure.replace("_", " ").capitalize(), text))
    if (decision := data["decision_ms"])["max"]:
        rows.append(("Decision", f"p50 {decision['p50']:,} ms and p99 {decision['p99']:,} ms from looking to calling"))
    return Table("", (), [row for row in rows if row[1] is not None])


def _filter(data: Data) -> list[tuple[str, Any]]:
    only, episode = data["filter"]["only"], data["filter"]["episode"]
    parts = [*(only or ()), *([] if episode is None else [f"episode {episode}"])]
    return [("Only", ", ".join(parts))] if parts else []


def _detection(sensed: Data) -> Table:
    counts = ("hazards", "detected", "already_reported", "misses", "cut_off", "false_alarms")
    rows = [(kind, *map(it.get, counts), rounded(it["false_alarms_per_hour"])) for kind, it in sensed.items()]
    header = ("Hazard", "Count", "Detected", "Already reported", "Missed", "Cut off", "False alarms", "an hour")
    return Table("Detection", header, rows, "A false alarm is a sensor's report with no hazard behind it.")


def _links(sensed: Data) -> Table:
    columns = ("count", "left_out", "min", "p50", "p90", "p99", "max")
    rows = []
    for kind, measures in sensed.items():
        reached = [(label, measures[link]) for link, label in LINK_LABELS.items() if measures[link]["count"]]
        rows += [("" if at else kind, label, *map(it.get, columns)) for at, (label, it) in enumerate(reached)]
    remark = "Percentiles are of the hazards that reached the step; the others are left out."
    return Table("Time from onset, in ms", ("Hazard", "To", "Reached", "Left out", *columns[2:]), rows, remark)


def _lead(sensed: Data) -> Table:
    """An older recording has only the TTC, which takes both speeds to be constant."""
    columns = ("count", "left_out", "min", "p10", "p50", "p90")
    name, to = (
        (CONTACT, "contact") if any(CONTACT in it for it in sensed.values()) else ("ttc_at_warning_s", "collision")
    )
    rows = [(kind, *map(it[name].get, columns)) for kind, it in sensed.items() if it["hazards"] and name in it]
    header = ("Hazard", "Warned", "Not warned", *columns[2:])
    return Table(f"Time to {to} at the warning, in s", header, rows, "60 stands for 60 s or more, or not closing.")


def _grid(grid: Data) -> Table:
    cells = grid["cells"][:MOST_CELLS_LISTED]
    columns = {"episodes": "Episodes", "crashes": "Crashes", "hardest_kph": "Hardest km/h", "warned": "Warned"}
    columns |= {"to_warning_ms": "After ms", CONTACT: "To contact s"}
    shown = [name for name in columns if any(cell.get(name) is not None for cell in cells)]
    rows = [
        (*cell["values"], *(rounded(cell[it]) if it == "to_warning_ms" else cell[it] for it in shown)) for cell in cells
    ]
    remark = f"Times are medians, of the first warning of {grid['kind']}." if "to_warning_ms" in shown else ""
    if len(cells) < len(grid["cells"]):
        remark += f" The first {len(cells)} of {len(grid['cells']):,}; --json has all."
    return Table(
        f"The grid of {grid['scenario']}", (*grid["parameters"], *map(columns.get, shown, shown)), rows, remark.strip()
    )


def _answers(sensed: Data) -> Table:
    rows = []
    for kind, it in sensed.items():
        answered = map(it["report_to_action_ms"].get, ("count", "p50", "p90"))
        false = it.get("false_warnings"), rounded(it.get("false_warnings_per_hour"))
        rows.append((kind, it["reports"], *answered, it["warnings"], *false))
    header = ("Hazard", "Reports", "Answered", "p50 ms", "p90 ms", "Warnings", "False warnings", "an hour")
    remark = "A false warning reached the driver with no hazard behind it, mostly from a false alarm."
    return Table("From a report to the policy's answer", header, rows, remark)


def _chain(chain: list[Data], whole: bool) -> Table:
    listed = chain if whole else chain[:MOST_HAZARDS_LISTED]
    rows = []
    for it in listed:
        status = it["status"].removesuffix("_reported").replace("_", " ")
        rows.append((it["episode"], format_duration(it["onset_ms"]), it["kind"], status, *map(it.get, LINKS)))
    header = ("Episode", "Onset", "Hazard", "Status", "Detect", "Animate", "Act", "Warn", "Respond")
    remark = f"The first {len(listed)} of {len(chain):,}; --chain lists all." if len(listed) < len(chain) else ""
    return Table("Each hazard, in ms from its onset", header, rows, remark)


def _spans(tools: Data) -> Table:
    rows = []
    for tool, it in tools.items():
        lengths = map(it["span_ms"].get, ("left_out", "p50", "p90"))
        rows.append((tool, it["spans"], *lengths, _percent(it["active_share"]), it["restarts"], it["short_spans"]))
    header = ("Tool", "Spans", "Cut", "p50 ms", "p90 ms", "Active %", "Restarts", "Short")
    return Table("Animations", header, rows, "Spans that the episode's end cut are left out of the percentiles.")


def _overlap(data: Data) -> Table:
    tools, overlap = data["tools"], data["alert_overlap"]
    rows = [(tool, it["spans"], it["overlapping_spans"]) for tool, it in tools.items() if "overlapping_spans" in it]
    remark = (
        f"Two or more ran for {_percent(overlap['overlap_share'])}% of the time that any did, "
        f"and at most {overlap['most_at_once']} at once."
    )
    return Table("Overlap of alerts", ("Alert", "Spans", "Overlapping"), rows, remark if overlap["overlap_ms"] else "")


def comparison_tables(data: Data) -> list[Table]:
    """The tables of a comparison's `to_dict()`, without those that have no rows."""
    sides = [(side.upper(), f"{data[side]['path']} (policy {data[side]['policy']})") for side in "ab"]
    overall = [{"measure": name, **it} for name, it in data["differences"].items() if not MEASURES[name].is_time]
    tables = [
        Table("", (), [*sides, ("Pairs", f"{data['pairs']:,}"), *_filter(data)]),
        _checks(data["checks"]),
        _means("Means over the pairs", overall),
    ]
    for kind, rows in groupby(data["by_kind"], itemgetter("kind")):
        tables.append(_means(f"Times of {kind}", list(rows)))
    if len({row["scenario"] for row in data["by_scenario"]}) > 1:
        changed = (row for row in data["by_scenario"] if row["higher"] or row["lower"])
        for (scenario, kind), rows in groupby(changed, itemgetter("scenario", "kind")):
            tables.append(_means(f"What differs in {scenario}{f': {kind}' if kind else ''}", list(rows)))
    one_sided = [
        (it["kind"], MEASURES[it["measure"]].label, it["only_in_a"], it["only_in_b"])
        for it in data["by_kind"]
        if it["only_in_a"] or it["only_in_b"]
    ]
    title = "Pairs left out of a mean, since only one side has the measure"
    return [it for it in (*tables, Table(title, ("Hazard", "Measure", "Only A", "Only B"), one_sided)) if it.rows]


def _means(title: str, differences: list[Data]) -> Table:
    superseded = "ttc_at_warning_s" if any(it["measure"] == CONTACT and it["pairs"] for it in differences) else None
    figures = itemgetter("a", "b", "difference", "low", "high")
    rows = [
        (MEASURES[it["measure"]].label, it["pairs"], *map(rounded, figures(it)), verdict(it))
        for it in differences
        if it["pairs"] and it["measure"] != superseded
    ]
    return Table(title, ("Measure", "Pairs", "A", "B", "B - A", "95% from", "to", "B is"), rows)


def _checks(checks: list[Data]) -> Table:
    rows = [
        (it["scenario"], shorten(it["check"], 48), it["pairs"], it["newly_failed"], it["newly_passed"]) for it in checks
    ]
    return Table("Checks that only one side fails", ("Scenario", "Check", "Pairs", "Only B", "Only A"), rows)


def verdict(difference: Data) -> str:
    """What its interval says of B against A: higher, lower, equal or unclear."""
    if difference["low"] is None:
        return ""
    if difference["low"] <= 0 <= difference["high"]:
        return "unclear" if difference["higher"] or difference["lower"] else "equal"
    return "higher" if difference["low"] > 0 else "lower"


def rounded(number: float | None) -> float | None:
    """Round to three significant digits, but no coarser than whole numbers."""
    if not number:
        return number and 0.0
    return round(number) if abs(number) >= 100 else round(number, min(2 - floor(log10(abs(number))), 4)) + 0.0


def _percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 1)
