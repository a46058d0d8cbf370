"""The whole library under the default policy: what it covers, and that all it produces is valid and expected."""

import json
import re
from collections import defaultdict
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

import sim
from sim.files import bundled
from sim.files.documents import Document
from sim.files.durations import MINUTE_MS, parse_duration
from tests.tools.payloads import ACTIONS, CONTEXT, PARAMETERS

FILES = {path.stem: Document.read(path).data for path in sorted(bundled.SCENARIOS.glob("*.yaml"))}
SHORT = [name for name, file in FILES.items() if parse_duration(file["duration"]) <= 10 * MINUTE_MS]
SCRIPTED = {name for name, file in FILES.items() for step in file.get("timeline", ()) if step.keys() & {"pin", "call"}}


@pytest.fixture(scope="module")
def library(record):
    """Each scenario with its defaults, and each short one with three draws of its parameters."""
    return record([(name, 0, None) for name in FILES] + [(name, 0, number) for name in SHORT for number in (1, 2, 3)])


@pytest.fixture(scope="module")
def payloads(library):
    """The distinct states of each Context tool, from the stored columns."""
    table, found = library.table("context"), defaultdict(list)
    for tool in CONTEXT:
        fields = PARAMETERS[tool]["properties"]
        columns = [f"{tool}.{field}" for field in fields]
        for row in table.group_by(columns).aggregate([]).to_pylist():
            given = {field: it for field in fields if (it := row[f"{tool}.{field}"]) is not None}
            found[tool].append({key: json.loads(it) if "items" in fields[key] else it for key, it in given.items()})
    return found


def faults(report, with_shares=True):
    """What failed, and which of the scenarios' own expectations went unjudged."""
    return [
        (it.tally.scenario, it.tally.expectation, it.tally.failures[:1] or it.tally.reason)
        for it in report.results
        if (it.status == "failed" and (with_shares or it.tally.share == 1))
        or (it.tally.scenario and it.status == "not applicable")
    ]


def test_each_scenario_has_its_head_first_and_ranges_and_expectations():
    assert len(FILES) >= 24
    for name, file in FILES.items():
        assert list(file)[:3] == ["name", "description", "duration"], name
        assert file["name"] == name
        assert any(isinstance(value, dict) for value in file["parameters"].values()), name
        assert file["expect"], name
        assert sim.validate(name) == "scenario"


def test_the_manual_lists_each_scenario_with_its_length_and_parameters():
    page = (Path(__file__).parents[2] / "docs" / "library.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \| (\w+) \| .* \| (.*) \|$", page, re.MULTILINE)
    listed = {name: (lasts, re.findall(r"`(\w+)`", parameters)) for name, lasts, parameters in rows}
    assert listed == {name: (file["duration"], list(file["parameters"])) for name, file in FILES.items()}


def test_each_of_the_50_tools_starts_an_animation_with_no_pin_or_call(library):
    scenario_of = library.table("episodes")["scenario"].to_pylist()
    rows = library.table("animations", ["episode", "tool", "event"]).to_pylist()
    started = {row["tool"] for row in rows if row["event"] == "start" and scenario_of[row["episode"]] not in SCRIPTED}
    assert started == set(PARAMETERS)
    assert len(started) == 50


def test_every_payload_and_call_passes_an_independent_validator(library, payloads):
    calls = library.table("actions").group_by(["tool", "arguments", "error"]).aggregate([]).to_pylist()
    assert {call["error"] for call in calls} == {None}
    assert {call["tool"] for call in calls} == set(ACTIONS)
    for tool, parameters in PARAMETERS.items():
        schema = json.loads(re.sub(r'"type": "[A-Z]+"', lambda it: it[0].lower(), json.dumps(parameters)))
        validator = Draft202012Validator(schema | {"additionalProperties": False})
        for payload in payloads.get(tool) or [json.loads(it["arguments"]) for it in calls if it["tool"] == tool]:
            validator.validate(payload)


def test_every_enum_value_of_a_context_tool_occurs(payloads):
    def missing(schema, values, place):
        if "items" in schema:
            yield from missing(schema["items"], [entry for entries in values for entry in entries], place)
        for field, inner in schema.get("properties", {}).items():
            yield from missing(inner, [it[field] for it in values if field in it], f"{place}.{field}")
        yield from (f"{place} == {value}" for value in schema.get("enum", ()) if value not in values)

    assert [it for tool in CONTEXT for it in missing(PARAMETERS[tool], payloads[tool], tool)] == []


def test_every_expectation_and_published_timing_rule_holds(library):
    report = sim.check(library)
    assert faults(report, with_shares=False) == []  # A share cannot be told from so few episodes.
    assert [it.tally.expectation for it in report.results if not it.tally.passed] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_they_hold_over_many_seeds_and_drawn_parameters(record, name):
    numbers = range(30 if name in SHORT else 4)
    episodes = [(name, seed, None) for seed in numbers] + [(name, 1, replicate) for replicate in numbers]
    assert faults(sim.check(record(episodes)), with_shares=name in SHORT) == []


def test_the_night_drive_of_the_readme_tires_the_driver_and_ends_well(library):
    episode = list(FILES).index("drowsy_night_drive")
    kss = library.table("truth", ["kss"], episode=episode)["kss"]
    assert kss[0].as_py() < 7 < 8 < kss[-1].as_py()
    assert 2 <= library.table("hazards", episode=episode)["kind"].to_pylist().count("forward_collision") <= 12
    assert "crash" not in library.table("events", episode=episode)["name"].to_pylist()
