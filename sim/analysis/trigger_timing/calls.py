"""The policy's calls, and which Context tools each of them can be an answer to."""

import json
from collections.abc import Iterator

import polars as pl
from polars import col

from sim.analysis.trigger_timing.blocks import with_nearest
from sim.analysis.trigger_timing.reports import calm_codes
from sim.animation.animator import Fields
from sim.conditions import OPERATORS, Compare, Condition, parse_condition
from sim.conditions.tree import Not
from sim.parameters import fill
from sim.policy.rules import STAND_DOWN
from sim.recording import Recording
from sim.tools import Registry
from sim.world.alerts import WARNINGS
from sim.world.sensing.catalogue import SENSORS


def alert_tools(registry: Registry) -> list[str]:
    """The Actions that address the driver."""
    return [name for name, tool in registry.actions.items() if tool.trigger.group == "alerts" or name in WARNINGS]


def policy_calls(actions: pl.DataFrame, registry: Registry) -> pl.DataFrame:
    """The calls by which the policy does something: accepted, not the scenario's own, and no stand-down."""
    calls = actions.filter(
        col("error").is_null(), col("observed_ms").is_not_null(), col("cause").ne_missing(STAND_DOWN)
    )

    def stops(name: str, arguments: str) -> bool:
        tool = registry.actions[name]
        return bool(tool.trigger.stop and tool.trigger.stop.holds(Fields(tool.coded(json.loads(arguments)))))

    distinct = calls.select("tool", "arguments").unique()
    stand_downs = distinct.filter(pl.Series([stops(*row) for row in distinct.iter_rows()], dtype=pl.Boolean))
    return calls.join(stand_downs, on=["tool", "arguments"], how="anti").select(
        "episode", "seq", "t_ms", "observed_ms", "cause", action="tool", warns=col("tool").is_in(alert_tools(registry))
    )


def causes_of(recording: Recording) -> pl.DataFrame:
    """Each known `cause`, with each `tool` whose hazard it looks for, and whether it can act `ahead` of a report."""
    registry = recording.registry
    hazards = {tool: sensor.hazard for tool, sensor in SENSORS.items() if sensor.hazard}
    rows: list[tuple[str, str | None, bool]] = []
    if file := recording.manifest.get("policy", {}).get("file"):
        calm: dict[str, float] = {}
        for tool in hazards:
            for channel in SENSORS[tool].channels:
                calm |= calm_codes(registry, tool, channel)
        for name, rule in file["rules"].items():
            when = parse_condition(fill(rule["when"], file["parameters"]), registry.columns, file["parameters"])
            rows.append((name, None, False))
            for test in _alarm_tests(when, calm):
                rows.append(
                    (name, test.name.partition(".")[0], registry.columns[test.name].kind in ("number", "integer"))
                )
    else:
        rows = [(cause, tool, True) for tool, hazard in hazards.items() for cause in (tool, hazard.kind)]
    causes = pl.DataFrame(rows, {"cause": pl.String, "tool": pl.String, "ahead": pl.Boolean}, orient="row")
    return causes.group_by("cause", "tool").agg(col("ahead").any())


def _alarm_tests(when: Condition, calm: dict[str, float]) -> Iterator[Compare]:
    """The comparisons that count against `when` while all is calm: `level >= mid`, but not `level == low`."""
    negations = [node.comparisons() for node in when.walk() if isinstance(node, Not)]
    for test in when.comparisons():
        negated = sum(any(test is inner for inner in inside) for inside in negations) % 2 == 1
        if test.name in calm and OPERATORS[test.operator](calm[test.name], test.number) == negated:
            yield test


def answers_of(calls: pl.DataFrame, causes: pl.DataFrame, reports: pl.DataFrame) -> pl.DataFrame:
    """A row for each call and `tool` that it answers, with the start of the report that the policy then saw, if any.

    A call whose cause tells nothing answers the newest of the reports that the policy saw.
    """
    spans = reports.select("episode", "tool", "start_ms", "stop_ms", "near")

    def with_report(rows: pl.DataFrame) -> pl.DataFrame:
        rows = with_nearest(rows, col("observed_ms"), "backward", spans, "start_ms")
        return rows.with_columns(start_ms=pl.when(col("observed_ms") < col("stop_ms")).then("start_ms"))

    explained = with_report(calls.join(causes.drop_nulls("tool"), on="cause"))
    reporting = reports.select("episode", "tool").unique().with_columns(ahead=False)
    guessed = with_report(calls.join(causes, on="cause", how="anti").join(reporting, on="episode"))
    return pl.concat(
        [
            explained.filter(col("start_ms").is_not_null() | col("ahead")),
            guessed.filter(col("start_ms") == col("start_ms").max().over("episode", "seq")),
        ]
    )
