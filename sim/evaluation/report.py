"""A scorecard's `to_dict()` for people and build servers: sentences, tables, an HTML page and JUnit cases."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sim.analysis.checks.junit import JunitCase
from sim.analysis.report import page
from sim.analysis.report.tables import Data, Table, rounded
from sim.files.durations import SECOND_MS, format_duration

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_CASES, MOST_CRASHES = 12, 3

_FIGURES = {
    "harm_kph": "the mean harm goes from {} to {} km/h",
    "lead_s": "the mean time from warning to contact goes from {} to {} s",
    "nuisance_per_h": "interruptions go from {} to {} an hour",
}


def findings(data: Data) -> list[str]:
    total, sentences = data["total"], []
    if errors := sum(it["episodes"] for it in data["errors"]):
        sentences.append(f"ERRORS cut {errors:,} of the episodes short, so the figures are incomplete.")
    if total["timeouts"]:
        sentences.append(f"The model TIMED OUT in {total['timeouts']:,} of its decisions, and so called nothing there.")
    if data["worse"]:
        sentences.append(f"WORSE than {data['baseline']}, in {_scenarios_of(data['worse'])}.")
    elif data["baseline"] and not errors:
        doubt = " Some losses are unclear: give their scenarios more --episodes." if data["unclear"] else ""
        sentences.append(f"Nothing is worse than under {data['baseline']} by more than chance could explain.{doubt}")
    if data["better"]:
        sentences.append(f"Better in {_scenarios_of(data['better'])}.")
    sentences.append(_summary("The policy", total))
    if total["baseline"]:
        sentences.append(_summary("The baseline", total["baseline"]))
    return sentences


def _scenarios_of(changes: list[Data]) -> str:
    return ", ".join(dict.fromkeys(it["scenario"] for it in changes))


def _summary(whose: str, total: Data) -> str:
    text = (
        f"{whose} has a crash in {total['crashes']:,} of {total['episodes']:,} episodes, and a needless intervention "
        f"in {total['needless_interventions']:,}."
    )
    if met := [f"{_met(total[kind])} {kind}" for kind in ("expectations", "rules") if total[kind]["of"]]:
        text += f" Scenario by scenario, it meets {' and '.join(met)}."
    if total["nuisance_per_h"] is not None:
        text += f" On ordinary drives it interrupts {rounded(total['nuisance_per_h'])} times an hour."
    return text


def cases(data: Data) -> dict[str, list[tuple[str, str]]]:
    """By heading, the cases to look at: each a sentence, and the command that shows it."""
    scenarios = data["scenarios"].items()
    unmet = [
        (
            f"{name}: {it['name']} fails in {it['failed']:,} of {it['failed'] + it['passed']:,}: {it['came']}",
            it["command"],
        )
        for name, own in scenarios
        for it in own["checks"]
        if it["status"] == "failed"
    ]
    crashes = sorted(
        ((own["hardest"], name) for name, own in scenarios if own["hardest"]), key=lambda it: -it[0]["harm_kph"]
    )
    found = {
        "Errors": [(f"{it['scenario']}, under the {it['of']}: {it['error']}", it["command"]) for it in data["errors"]],
        "Worse than the baseline": [(_change(it), it["command"]) for it in data["worse"]],
        "Unclear": [(_change(it), it["command"]) for it in data["unclear"][:MOST_CRASHES]],
    }
    if not data["baseline"]:
        found["Not met"] = unmet
        found["Hardest crashes"] = [
            (f"{name}: harm {it['harm_kph']} km/h", it["command"]) for it, name in crashes[:MOST_CRASHES]
        ]
    # An error ends the command before the viewer could open.
    found |= {key: [(text, f"{run} --view") for text, run in own] for key, own in found.items() if key != "Errors"}
    return {_heading(title, len(own)): own[:MOST_CASES] for title, own in found.items()}


def _heading(title: str, count: int) -> str:
    return f"{title} (the first {MOST_CASES} of {count:,}; --json has all)" if count > MOST_CASES else title


def _change(change: Data) -> str:
    where = f"All scenarios, and most of all {change['scenario']}" if change["in_total"] else change["scenario"]
    before, now, pairs = change["baseline"], change["policy"], change["pairs"]
    if change["kind"] == "figure" and change["measure"] in _FIGURES:
        text = _FIGURES[change["measure"]].format(rounded(before), rounded(now))
    else:
        what = "crashes" if change["kind"] == "figure" else f"failures of `{change['measure']}`"
        text = f"{what} go from {round(before * pairs):,} to {round(now * pairs):,} in {pairs:,} episodes"
    return f"{where}: {text}. One case: {change['came']}"


def tables(data: Data) -> list[Table]:
    """The first says what was run."""
    total = data["total"]
    run = f"{total['episodes']:,}, {format_duration(total['duration_ms'] // SECOND_MS * SECOND_MS)} in all"
    overview = [("Policy", data["policy"]), ("Baseline", data["baseline"]), ("Episodes", f"{run}, seed {data['seed']}")]
    rows = [_row(name, it) for name, it in (*data["scenarios"].items(), ("Total", total))]
    header = (
        "Scenario",
        "Episodes",
        "Crashes",
        "Harm km/h",
        "Expectations",
        "Rules",
        "Lead s",
        "Needless",
        "Nuisance/h",
    )
    remark = "Harm is a mean over episodes, and lead the median time from a collision warning to contact."
    remark += "\nWhere the baseline differs, its figure is in brackets." * bool(data["baseline"])
    unmet = [
        (name, it["name"], it["passed"], it["failed"], it["baseline_failed"])
        for name, own in data["scenarios"].items()
        for it in own["checks"]
        if it["status"] == "failed" and data["baseline"]
    ]
    found = [
        Table("", (), [row for row in overview if row[1]]),
        Table("Scorecard", header, rows, remark),
        Table("Checks that are not met", ("Scenario", "Check", "Passed", "Failed", "Baseline failed"), unmet),
    ]
    return [table for table in found if table.rows]


def _row(name: str, figures: Data) -> tuple[Any, ...]:
    def cells(it: Data) -> list[Any]:
        harm, nuisance = (None if it[key] is None else round(it[key], 1) for key in ("harm_kph", "nuisance_per_h"))
        lead = it["lead_s"] and round(it["lead_s"]["p50"], 1)
        return [
            it["crashes"],
            harm,
            _met(it["expectations"]),
            _met(it["rules"]),
            lead,
            it["needless_interventions"],
            nuisance,
        ]

    both = zip(cells(figures), cells(figures["baseline"] or figures), strict=True)
    return (
        name,
        figures["episodes"],
        *(own if own == other else f"{_text(own)} ({_text(other)})" for own, other in both),
    )


def _text(value: Any) -> str:
    return "-" if value is None else str(value)


def _met(counts: Data) -> str | None:
    return f"{counts['met']}/{counts['of']}" if counts["of"] else None


def junit_cases(data: Data) -> Iterator[JunitCase]:
    worse = {(it["scenario"], it["kind"], it["measure"]): it for it in data["worse"]}
    for name, own in data["scenarios"].items():
        checks = {(it["kind"], it["name"]): it for it in own["checks"]}
        figures = ("crashes", "harm_kph", "lead_s", "nuisance_per_h") if data["baseline"] else ()
        named = [
            *(("figure", it) for it in figures if own[it] is not None),
            *checks,
            *(it[1:] for it in worse if it[0] == name),
        ]
        for kind, measure in dict.fromkeys(named):
            check = checks.get((kind, measure))
            if change := worse.get((name, kind, measure)):
                yield JunitCase(name, measure, "failed", _change(change), change["command"])
            elif check and check["status"] == "failed" and not data["baseline"]:
                yield JunitCase(name, measure, "failed", check["came"], check["command"])
            else:
                yield JunitCase(name, measure, "passed")
    for it in data["errors"]:
        yield JunitCase(it["scenario"], f"the {it['of']} raises no error", "failed", it["error"], it["command"])


def write_page(data: Data, path: Path, overwrite: bool) -> Path:
    from sim.analysis import figures

    overview, *others = tables(data)
    with figures.style():
        picture = _crashes(data)
        sections = [
            page.findings(findings(data)),
            *(page.cases(title, shown) for title, shown in cases(data).items()),
            page.table(overview._replace(title="What was run", remark=page.CAUTION)),
            page.notes(data["notes"]),
            page.picture(picture, "Crashes", "Only scenarios with a crash, with 95% intervals.") if picture else "",
            *map(page.table, others),
        ]
    against = f" against {data['baseline']}" if data["baseline"] else ""
    return page.save(page.page(f"Scorecard of {data['policy']}{against}", sections), path, overwrite)


def _crashes(data: Data) -> "Figure | None":
    from matplotlib.figure import Figure

    from sim.analysis.figures import BLUE, GREY

    shown = {name: it for name, it in data["scenarios"].items() if it["crashes"] or (it["baseline"] or it)["crashes"]}
    if not shown:
        return None
    figure = Figure((9, 1.1 + 0.32 * len(shown)), layout="constrained")
    axes = figure.subplots()
    sides = [(data["policy"], BLUE, list(shown.values()))]
    if data["baseline"]:
        sides.append((f"{data['baseline']} (baseline)", GREY, [it["baseline"] for it in shown.values()]))
    for at, (label, colour, figures) in enumerate(sides):
        rows = [row + 0.3 * at - 0.15 * (len(sides) - 1) for row in range(len(shown))]
        low, high = ([100 * it["crash_share_interval"][end] for it in figures] for end in (0, 1))
        axes.hlines(rows, low, high, colour, linewidth=2, alpha=0.5)
        axes.plot([100 * it["crashes"] / it["episodes"] for it in figures], rows, "o", color=colour, label=f" {label}")
    axes.set_yticks(range(len(shown)), list(shown))
    axes.set(xlabel="% of episodes", xlim=(-2, 102), ylim=(len(shown) - 0.4, -0.6))
    axes.grid(axis="x")
    figure.legend(loc="outside upper center", ncols=2, handletextpad=0)
    return figure
