"""The policy's calls, and which Context tools each of them can be an answer to."""

import json
from collections.abc import Iterator

import polars as pl
from polars import col

from sim.analysis.trigger_timing.blocks import with_nearest
from sim.analysis.trigger_timing.reports import calm_codes
from sim.animation.animator import Fields
from sim.conditions import OPERATORS, Compare, Condition, Sustained, parse_condition
from sim.conditions.tree import All, Either, Not
from sim.files.parameters import fill
from sim.policy.rules import STAND_DOWN
from sim.recording import Recording
from sim.tools import Registry
from sim.world.driver.alerts import WARNINGS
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
        fields = Fields(tool.coded(tool.trigger.rest | json.loads(arguments)))
        return bool(tool.trigger.stop and tool.trigger.stop.holds(fields))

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
            needed = _needed_tools(when, calm)
            for test in _alarm_tests(when, calm):
                if _tool_of(test) in needed or not needed:
                    rows.append((name, _tool_of(test), registry.columns[test.name].kind in ("number", "integer")))
    else:
        rows = [(cause, tool, True) for tool, hazard in hazards.items() for cause in (tool, hazard.kind)]
    causes = pl.DataFrame(rows, {"cause": pl.String, "tool": pl.String, "ahead": pl.Boolean}, orient="row")
    return causes.group_by("cause", "tool").agg(col("ahead").any())


def _alarm_tests(node: Condition, calm: dict[str, float], negated: bool = False) -> Iterator[Compare]:
    """The comparisons that count against a condition while all is calm: `level >= mid`, but not `level == low`."""
    if not isinstance(node, Compare):
        for part in _parts(node):
            yield from _alarm_tests(part, calm, negated != isinstance(node, Not))
    elif node.name in calm and OPERATORS[node.operator](calm[node.name], node.number) == negated:
        yield node


def _needed_tools(node: Condition, calm: dict[str, float], negated: bool = False) -> set[str]:
    """The tools without whose trouble a condition cannot hold. Of an `or`, those that each branch needs."""
    if isinstance(node, Compare):
        return set(map(_tool_of, _alarm_tests(node, calm, negated)))
    needs = [_needed_tools(part, calm, negated != isinstance(node, Not)) for part in _parts(node)]
    return set.intersection(*needs) if isinstance(node, Either) != negated else set.union(*needs)


def _parts(node: Condition) -> tuple[Condition, ...]:
    if isinstance(node, Sustained):
        return (node.inner,)
    return node.parts if isinstance(node, All | Either | Not) else ()


def _tool_of(test: Compare) -> str:
    return test.name.partition(".")[0]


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
