import json
import shutil

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sim
from sim.files import bundled

TABLES = ("context", "truth", "actors", "hazards", "actions", "animations", "events", "draws", "episodes")
SCENE = """
    duration: 10s
    sensors: perfect
    setup: {driver: {steady: true, heeds: 0}}
    timeline:
      - {at: 1s, pin: get_forward_collision_risk, with: {score: 0.5, level: mid}, for: 3s}
      - {at: 2s, pin: get_forward_collision_risk, with: {score: 0.9, level: high}, for: 1s}
      - {at: 2500ms, call: activate_cabin_purification, with: {enabled: true, level: low}}
      - {at: 9s, do: driver.hands_off}
"""


@pytest.fixture
def scene(simulate):
    return simulate(SCENE, policy="none")


@pytest.mark.parametrize("scenario", ["duration: 1s", "sudden_braking"])
def test_four_readers_open_every_table_with_no_help(simulate, scenario):
    recording = simulate(scenario)
    for table in TABLES:
        folder, ours = recording.path / table, recording.table(table)
        assert all(path.match("part-*.parquet") for path in folder.iterdir())
        assert pq.read_table(folder) == ours
        assert pd.read_parquet(folder).shape == pl.read_parquet(folder).shape == ours.shape
        assert duckdb.sql(f"select count(*) from '{folder}/*.parquet'").fetchall() == [(ours.num_rows,)]
    assert {path.name for path in recording.path.iterdir()} == {*TABLES, "manifest.json"}


def test_context_columns_are_named_and_typed_as_the_schemas_say(scene):
    types = {"NUMBER": pa.float64(), "INTEGER": pa.int64(), "BOOLEAN": pa.bool_()}
    expected = {"episode": pa.int64(), "t_ms": pa.int64()}
    for tool in json.loads((bundled.TOOL_SCHEMA / "Context_tool_schema.json").read_text(encoding="utf-8")):
        for name, field in tool["function"]["parameters"]["properties"].items():
            expected[f"{tool['function']['name']}.{name}"] = types.get(field["type"], pa.string())
    context = pq.read_table(scene.path / "context")
    assert context.schema == pa.schema(expected)
    assert context["get_v2x_traffic_info.time_to_change"].null_count == context.num_rows


def test_spans_have_start_and_stop_on_one_row(scene):
    spans = scene.frame("spans")[["tool", "start_ms", "stop_ms", "duration_ms", "emphasis", "updates", "reason"]]
    assert spans.to_numpy().tolist() == [
        ["get_forward_collision_risk", 1000, 4000, 3000, True, 2, "condition"],
        ["activate_cabin_purification", 2500, 10_000, 7500, False, 0, "end"],
        ["get_steering_grip_status", 9000, 10_000, 1000, False, 0, "end"],
    ]
    assert scene.spans()["severity"].to_pylist() == [2, 0, None]


def test_the_state_between_two_samples(scene):
    state = scene.state(2555)
    assert len(state.context) == 25
    assert state.context["get_forward_collision_risk"] == {"score": 0.9, "level": "high", "confidence": 0.95}
    assert state.actions == {"activate_cabin_purification": {"enabled": True, "level": "low"}}
    assert [(it["tool"], it["severity"], it["emphasis"], it["started_ms"]) for it in state.animations] == [
        ("get_forward_collision_risk", 2, True, 1000),
        ("activate_cabin_purification", 0, False, 2500),
    ]
    with pytest.raises(sim.InputError, match="outside the episode, which lasts 10s"):
        scene.state(10_001)


def test_a_hazard_that_the_end_cuts_off_has_no_end(scene):
    assert scene.table("hazards", ["t_ms", "kind", "end_ms"]).to_pylist() == [
        {"t_ms": 9000, "kind": "hands_off", "end_ms": None}
    ]


def test_a_hazard_that_outlasts_its_part_gets_its_end(simulate):
    recording = simulate("""
        duration: 16h
        timeline: [{at: 1min, do: traffic.incident, for: 15h30min}]
    """)
    assert len(list((recording.path / "hazards").iterdir())) == 3
    incidents = recording.frame("hazards").query("kind == 'traffic_incident'")
    assert incidents[["t_ms", "end_ms"]].to_numpy().tolist() == [[60_000, 55_860_000]]
    assert recording.table("episodes", ["duration_ms"]).to_pylist() == [{"duration_ms": 57_600_000}]


def test_the_manifest_is_enough_to_repeat_the_run(simulate, tmp_path):
    first = simulate("sudden_braking", seed=5, settings={"decel": 7, "policy.confident": 0.7}, language="ko")
    manifest = json.loads((first.path / "manifest.json").read_text(encoding="utf-8"))
    (tmp_path / "rules.json").write_text(json.dumps(manifest["policy"]["file"]))
    again = simulate(
        manifest["scenarios"][0]["file"],
        seed=manifest["seed"],
        policy=tmp_path / "rules.json",
        language=manifest["policy"]["language"],
    )
    assert all(again.table(table) == first.table(table) for table in TABLES)


def edit_manifest(path, **changes):
    manifest = json.loads((path / "manifest.json").read_text(encoding="utf-8"))
    (path / "manifest.json").write_text(json.dumps(manifest | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: edit_manifest(path, format_version=3), "format_version 3"),
        (lambda path: edit_manifest(path, parts=["../elsewhere/part-0.parquet"]), "not a part inside"),
        (lambda path: edit_manifest(path, tools=None), "tools: this field is missing or damaged"),
        (lambda path: (path / "manifest.json").write_text("{"), "not valid JSON"),
        (lambda path: (path / "manifest.json").unlink(), "not a recording"),
        (lambda path: shutil.rmtree(path / "truth"), "part-000000.parquet: the manifest names this part"),
        (lambda path: next((path / "context").iterdir()).write_bytes(b"PAR1"), "damaged or cut off"),
    ],
)
def test_a_damaged_recording_is_refused_by_name(scene, command, damage, message):
    damage(scene.path)
    result = command("info", scene.path)
    assert (result.status, message in result.err) == (2, True), result.err


def test_a_part_that_the_manifest_does_not_name_does_not_count(scene):
    shutil.copy(next((scene.path / "context").iterdir()), scene.path / "context" / "part-000009.parquet")
    assert sim.load(scene.path).table("context").num_rows == 101
