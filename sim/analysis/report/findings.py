"""What a timing or a comparison found, in the few sentences that its report opens with."""

from itertools import groupby
from operator import itemgetter

from sim.analysis.comparison import MEASURES
from sim.analysis.report.tables import Data, rounded, verdict
from sim.analysis.timing.chain import CONTACT

MOST_KINDS, MOST_CHANGES = 4, 8


def timing_findings(data: Data) -> list[str]:
    """From a timing's `to_dict()`."""
    if not data["has_truth"]:
        return [f"The policy gave {data['warnings']:,} warnings. With no truth, none can be told right or wrong."]
    sensed = [it for it in data["tools"].values() if it.get("hazards")]
    sensed.sort(key=lambda it: (-it["to_warning_ms"]["count"], -it["misses"], -it["hazards"]))
    return [
        f"{data['crashes']:,} of {data['episodes']:,} episodes had a crash.",
        *map(_of_kind, sensed[:MOST_KINDS]),
        f"False alarms, which are a sensor's reports with no hazard behind them: {data['false_alarms']:,}. "
        f"False warnings, where the policy bothered the driver with no hazard: {data['false_warnings']:,}.",
    ]


def _of_kind(measures: Data) -> str:
    warned, contact = measures["to_warning_ms"], measures.get(CONTACT, {})
    text = f"{measures['kind']}: {measures['hazards']:,} in all, {measures['misses']:,} missed by the sensor"
    if not warned["count"]:
        return f"{text}, none warned of."
    onset = f"{abs(warned['p50']):,} ms {'before' if warned['p50'] < 0 else 'after'} onset"
    lead = f", {contact['p50']} s before contact" if contact.get("count") else ""
    return f"{text}, {warned['count']:,} warned of. The median warning came {onset}{lead}."


def comparison_findings(data: Data) -> list[str]:
    """From a comparison's `to_dict()`."""
    findings = [
        f"{it['scenario']}: only B fails `{it['check']}` in {it['newly_failed']:,} of {it['pairs']:,} pairs, "
        f"and only A in {it['newly_passed']:,}."
        for it in data["checks"]
        if it["newly_failed"] > it["newly_passed"]
    ]
    changes = list(filter(_matters, data["by_scenario"]))
    changes.sort(key=lambda it: list(MEASURES).index(it["measure"]))
    findings[:0] = map(_of_change, (it for it in changes if it["measure"] == "crash_share"))
    findings += map(_of_change, (it for it in changes if it["measure"] != "crash_share"))
    if len(findings) > MOST_CHANGES:
        findings[MOST_CHANGES:] = [f"The tables have {len(findings) - MOST_CHANGES:,} more changes."]
    return findings or ["No difference is larger than chance could explain, and no check newly fails."]


def _matters(row: Data) -> bool:
    """With many pairs, even a few milliseconds are beyond chance."""
    measure = MEASURES[row["measure"]]
    is_clear = verdict(row) in ("higher", "lower") and row["measure"] != "ttc_at_warning_s"
    return is_clear and (not measure.is_time or abs(row["difference"]) >= measure.step / 2)


def _of_change(row: Data) -> str:
    where = row["scenario"] + (f", {row['kind']}" if row["kind"] else "")
    return f"{where}. {MEASURES[row['measure']].label}: from {rounded(row['a']):,} to {rounded(row['b']):,}."


def worst_cases(worst: list[Data]) -> list[tuple[str, ...]]:
    """The worst for each fault, as a sentence with the commands that plot it and play it."""
    firsts = [next(cases) for _, cases in groupby(worst, itemgetter("fault"))]
    return [(f"Episode {it['episode']} of {it['scenario']}: {it['why']}", it["command"], it["view"]) for it in firsts]


def newly_failed(checks: list[Data]) -> list[tuple[str, ...]]:
    failed = [it for it in checks if it["newly_failed"] > it["newly_passed"]][:MOST_CHANGES]
    return [(f"{it['scenario']}: {it['check']}: {it['came']}", it["command"], it["view"]) for it in failed]
