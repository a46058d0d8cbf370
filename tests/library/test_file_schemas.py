"""The JSON Schemas of scenario and rule files, judged by an independent validator."""

import json
from functools import cache
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from sim.files import bundled
from sim.files.documents import Document

FOLDER = Path(__file__).parents[2] / "docs" / "schemas"
LIBRARIES = {"scenario": bundled.SCENARIOS, "policy": bundled.POLICIES}


@cache
def validator(kind):
    return Draft7Validator(json.loads((FOLDER / f"{kind}.schema.json").read_text(encoding="utf-8")))


def scenario(text):
    return "scenario", f"duration: 1min\nparameters: {{fast: 90, side: left}}\n{text}"


def step(text):
    return scenario(f"timeline: [{{{text}}}]")


def rule(text):
    return "policy", f"parameters: {{level: info}}\nrules: {{mine: {{when: get_lka_status.value == true, {text}}}}}"


@pytest.mark.parametrize("kind", LIBRARIES)
def test_the_published_schema_is_current(command, kind):
    hint = f"run: sim schema {kind} > docs/schemas/{kind}.schema.json"
    assert json.loads(command("schema", kind).out) == validator(kind).schema, hint
    Draft7Validator.check_schema(validator(kind).schema)


@pytest.mark.parametrize("kind", LIBRARIES)
def test_every_bundled_file_passes(kind):
    paths = list(LIBRARIES[kind].glob("*.yaml"))
    assert paths
    for path in paths:
        validator(kind).validate(Document.read(path).data)


RIGHT = [
    scenario("sensors: perfect"),
    scenario("sensors: {preset: poor, all: {delay: 300ms}, get_vehicle_speed: {noise: $fast}}"),
    scenario("setup: {lead: null, cabin: {passengers: {rear_left: $fast}}}"),
    scenario("expect: [{never: {call: [trigger_hud_warning]}, after: {event: crash}, within: 2s}]"),
    ("scenario", "log: {file: log.csv, time: t, signals: {speed_kph: {column: v, unit: m/s, absent: [-1]}}}"),
    ("scenario", "setup: {car: {trace: {file: log.csv, time: t, speed: v, unit: m/s, where: {id: 1}}}}"),
    step("at: 0, do: traffic.overtake, with: {side: $side, closing_kph: {uniform: [5, $fast]}}"),
    step("every: {exponential: 20s}, do: lead.leave"),
    step("at: 1s, pin: get_forward_collision_risk, with: {level: high}, for: 2s"),
    step("at: 1s, pin: get_passenger_seat_occupancy, with: {seats: [{seat: driver, occupied: true, weight: $fast}]}"),
    rule("call: {trigger_hud_warning: {message: Hello, level: $level}}, repeat: 5s"),
    ("policy", "extends: default\nrules: {drowsy: null}"),
]
WRONG = [
    ("scenario", "name: no_duration"),
    ("scenario", "duration: 60"),
    ("scenario", "duration: 1min\nparameters: {gap: {uniform: [1, 2, 3]}}"),
    scenario("timelines: []"),
    scenario("setup: {car: {speed: 90}}"),
    scenario("setup: {car: {speed_kph: fast}}"),
    scenario("setup: {weather: {sky: hail}}"),
    scenario("setup: {car: {trace: {time: t}}}"),
    scenario("log: {file: log.csv, time: t, signals: {sped_kph: v}}"),
    scenario("sensors: flawless"),
    scenario("sensors: {get_speed: {delay: 1s}}"),
    scenario("sensors: {all: {misses: 2}}"),
    scenario("expect: [{start: get_collision_risk}]"),
    scenario("expect: [{never: {call: get_vehicle_speed}}]"),
    scenario("expect: [{call: trigger_hud_warning, with: {level: high}}]"),
    step("do: lead.brake"),
    step("at: 1s, every: 2s, do: lead.brake"),
    step("at: 1s, do: lead.break"),
    step("at: 1s, do: lead.brake, with: {decel: 3}"),
    step("at: 1s, do: lead.brake, with: {decel_mps2: -3}"),
    step("at: 1s, do: lead.leave, for: 2s"),
    step("at: 1s, do: car.cruise"),
    step("at: 1s, pin: get_lka_status, with: {value: 1}"),
    step("at: 1s, call: trigger_hud_warning, with: {level: info}"),
    rule("calls: {trigger_steering_vibration: {level: low}}"),
    rule("call: {get_vehicle_speed: {value: 1}}"),
    rule("call: {trigger_hud_warning: {message: Hello, level: high}}"),
    rule("call: {trigger_hud_warning: {message: {en: Brake, now}, level: info}}"),
    rule("call: {trigger_steering_vibration: {level: low}}, priority: high"),
]


@pytest.mark.parametrize(("kind", "text"), RIGHT + WRONG)
def test_the_schema_and_the_product_agree_on_a_file(command, tmp_path, kind, text):
    (tmp_path / "log.csv").write_text("t,v,id\n0,10,1\n5,12,1\n", encoding="utf-8")
    (tmp_path / "file.yaml").write_text(text, encoding="utf-8")
    right = (kind, text) in RIGHT
    assert validator(kind).is_valid(Document.parse(text).data) == right
    assert command("validate", "file.yaml").status == (0 if right else 2)


def test_the_schema_follows_a_users_own_tools(command, tmp_path):
    name = "Action_tool_schema.json"
    actions = json.loads((bundled.TOOL_SCHEMA / name).read_text(encoding="utf-8"))
    hud = next(it["function"] for it in actions if it["function"]["name"] == "trigger_hud_warning")
    hud["parameters"]["properties"]["blinks"] = {"type": "BOOLEAN"}
    (tmp_path / name).write_text(json.dumps(actions), encoding="utf-8")
    data = Document.parse(rule("call: {trigger_hud_warning: {message: Hello, level: info, blinks: true}}")[1]).data
    assert not validator("policy").is_valid(data)
    Draft7Validator(json.loads(command("schema", "policy", "--tools", tmp_path).out)).validate(data)


def test_an_unknown_kind_is_refused(command):
    result = command("schema", "senario")
    assert (result.status, result.out) == (2, "")
    assert "unknown kind of file 'senario'" in result.err
