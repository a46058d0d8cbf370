"""What people really type gives the right value, or a message that names the cause."""

import json
from datetime import datetime, timedelta
from unicodedata import normalize

import numpy as np
import pytest

import sim
from sim.engine import make_plan
from sim.files.documents import Document


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("parameters: {a: {each: [20,5, 40]}}", ":2: YAML reads '20,5' as two values"),
        ("parameters: {a: {uniform: [3,5, 8]}}", ":2: YAML reads '3,5' as two values"),
        ("parameters: {a: {each: [1,000]}}", ":2: YAML reads '1,000' as two values"),
        ("setup: {car: {speed_kph: 90,5}}", ":2: YAML reads '90,5' as two values"),
        ("timeline: [{at: 1,5s, do: lead.leave}]", ":2: YAML reads '1,5s' as two values"),
        ("setup:\n  car:\n    speed_kph: 90,5", ":4: .*got '90,5'; write it with a decimal point"),
        ("expect:\n  - never: truth.kss > 7,5", ":3: .*with a decimal point and no comma"),
        ("setup: {lane: {assist: yes}}", ":2: .*got 'yes'; write true or false"),
        ("road: {lanes: 3}", ":2: road: this is a section of `setup`"),
        ("setup: {actors: {van-1: {ahead_m: 9}}}", ":2: setup.actors.van-1: expected a name of letters"),
        ("expect: [{never: actors.van.ahead_m < 5}]", ":2: .*only a step's `when` sees"),
        ("expect: [{always: truth.hands_on}]", ":2: .*as in `truth.hands_on == true`"),
        ("setup:\n\tcar: {}", ":3: .*has a tab"),
        ("name:\xa0a\ntick: 10ms", ":3: .*has a no-break space"),
        ("description: note: wet", ":2: .*put a text that holds ': ' in quotes"),
        ("setup: {car: {<<: {cruise_kph: 1}, speed_kph: 1, speed_kph: 2}}", ":2: .*duplicate key 'speed_kph'"),
        ("parameters: {unused: .nan}", ":2: parameters.unused: expected a finite number"),
        ("parameters: {unused: !!binary YQ==}", ":2: parameters.unused: expected a text, a number"),
        ('description: "\\ud83d"', ":2: description: .*half a character"),
        ("description: 야간".encode("cp949"), ":2: .*save it as UTF-8"),
    ],
)
def test_a_slip_is_named(tmp_path, text, message):
    (tmp_path / "drive.yaml").write_bytes(b"duration: 1s\n" + (text if isinstance(text, bytes) else text.encode()))
    with pytest.raises(sim.InputError, match=message):
        sim.validate(tmp_path / "drive.yaml")


def test_commas_and_merge_keys_that_mean_one_thing_are_read():
    text = "a: [3,5,8]\nb: &b {x: 1,y: 2}\nc: &c {<<: *b, x: 3}\nd: {<<: *c}\ne: ['1,5', 2]\nf:\n- 1\n- 2"
    merged = {"x": 3, "y": 2}
    expected = {"a": [3, 5, 8], "b": {"x": 1, "y": 2}, "c": merged, "d": merged, "e": ["1,5", 2], "f": [1, 2]}
    assert Document.parse(text).data == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--set decel=80", "error: --set decel=80: expected less than or equal to 15, got 80 (used at "),
        ("--set setup.weather.sky=ran", "error: --set setup.weather.sky=ran: unknown value 'ran'"),
        ("--set sensors=perfekt", "error: --set sensors=perfekt: unknown value 'perfekt'"),
        ("--set tick=30ms", "error: --set tick=30ms: expected one of 10ms"),
        ("--set policy.hands_off=5", "(with --set policy.hands_off=5)"),
        ("--language fr --policy none", "error: language: unknown language 'fr'; expected one of: en, ko"),
        ("--language fr --policy builtins:id", "error: language: unknown language 'fr'"),
    ],
)
def test_a_bad_option_is_blamed_and_not_the_file(command, arguments, message):
    result = command("run", "sudden_braking", *arguments.split())
    assert (result.status, message in result.err) == (2, True), result.err


def test_a_fault_of_the_file_is_not_blamed_on_a_setting():
    with pytest.raises(sim.InputError, match=r"^setup\.car\.speed_kph: expected"):
        make_plan([{"duration": "1s", "setup": {"car": {"speed_kph": -1}}}], settings={"setup.car.cruise_kph": 5})


def test_a_rule_file_may_bring_a_language_of_its_own(tmp_path):
    call = "{trigger_hud_warning: {message: {fr: Freinez}, level: danger}}"
    (tmp_path / "fr.yaml").write_text(f"rules: {{a: {{when: get_vehicle_speed.value > 0, call: {call}}}}}")
    assert sim.load_policy(tmp_path / "fr.yaml", language="fr").rules[0].calls[0].call.arguments["message"] == "Freinez"


def test_a_setting_leaves_an_aliased_section_alone(tmp_path):
    (tmp_path / "drive.yaml").write_text("duration: 1s\nsetup: {car: &same {speed_kph: 90}, lead: *same}")
    setup = make_plan([tmp_path / "drive.yaml"], settings={"setup.car.speed_kph": 50}).scenarios[0].script({}).setup
    assert (setup["car"]["speed_kph"], setup["lead"]["speed_kph"]) == (50, 90)


def test_a_name_in_decomposed_letters_is_the_same_name():
    assert make_plan([{"name": normalize("NFD", "야간"), "duration": "1s"}]).scenarios[0].name == "야간"


def test_values_from_numpy_and_datetime(simulate):
    scenario = {"duration": timedelta(seconds=2), "start": datetime(2026, 1, 1, 5), "parameters": {"a": 1}}
    row = simulate(scenario, settings={"a": np.int64(5), "policy.hands_off": timedelta(seconds=3)}).episode()
    assert (row.duration_ms, row.start, json.loads(row.parameters)) == (2000, "2026-01-01T05:00:00+00:00", {"a": 5})


def test_a_step_that_undoes_its_own_condition_starts_at_most_once_a_sample(simulate):
    step = {"when": "get_lka_status.value == false", "pin": "get_lka_status", "with": {"value": True}, "for": "150ms"}
    events = simulate({"duration": "2s", "timeline": [step]}).frame("events")
    assert list(events[events.name == "step"].t_ms) == list(range(0, 2001, 200))


def test_a_long_chain_of_extends(tmp_path):
    for number in range(40):
        (tmp_path / f"{number}.yaml").write_text(f"extends: {number + 1}.yaml")
    with pytest.raises(sim.InputError, match="limit of 30 files"):
        sim.validate(tmp_path / "0.yaml")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{start: level == info}", r"start: expected `call` or a firing, such as \{when: CONDITION\}"),
        ("{start: call, timer: {field: message}}", "timer: message is not a number"),
        ("{start: {rises: message}}", "start.rises: message is not a number, an enum or a boolean"),
        ("{start: call, keys: {level: message}}", "keys: level is not a list"),
    ],
)
def test_a_trigger_rule_that_could_not_work(tmp_path, entry, message):
    (tmp_path / "animation_triggers.yaml").write_text(f"tools: {{trigger_hud_warning: {entry}}}")
    with pytest.raises(sim.InputError, match=message):
        sim.load_registry(tmp_path)
