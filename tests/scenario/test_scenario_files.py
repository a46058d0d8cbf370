import re
from statistics import mean

import pytest

import sim
from sim.files.documents import Document
from sim.scenario.scenario import Scenario

GOOD = """\
name: lead_brakes
duration: 60s
start: 2026-02-04T23:27:00+09:00
parameters:
  decel: {uniform: [3, 8], default: 6}
  gap: {each: [20, 40]}
setup:
  car: {speed_kph: 90}
  lead: {speed_kph: 90, gap_m: $gap}
timeline:
  - {id: glance, at: 29s, do: driver.look, with: {direction: down}, for: 3s}
  - {id: brake, after: glance, delay: 1s, do: lead.brake, with: {decel_mps2: $decel}}
  - {every: {exponential: 20s}, do: traffic.overtake}
  - {at: 50s, pin: get_lka_status, with: {value: false}, for: 5s}
  - {when: truth.ttc_s < 1, call: pre_tension_safety_belts, with: {enabled: true, level: high}}
expect:
  - {start: get_forward_collision_risk, after: brake, within: 2s}
  - never: truth.gap_m <= 0
"""


def scenario_of(text, **settings):
    return Scenario(Document.parse(text), sim.load_registry(), settings)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("duration:", "duraton:", r":2: duraton: unknown field .*Did you mean 'duration'"),
        ("duration: 60s", "duration: 60", r":2: duration: expected a duration with its unit"),
        ("duration: 60s", "", r"duration: this field is required, unless a trace"),
        ("duration: 60s", "duration: 0s", r":2: duration: expected greater than 0"),
        ("duration: 60s", "duration: 60s\ntick: 30ms", r":3: tick: expected one of 10ms"),
        ("2026-02-04T23:27:00+09:00", "04/02/2026", r":3: start: expected an ISO-8601 time"),
        ("[3, 8]", "[8, 3]", r":5: parameters.decel.uniform: expected the lower bound first"),
        ("[3, 8]", "['3', '8']", r":5: parameters.decel.uniform: expected numbers with no quotes"),
        ("uniform:", "unifrom:", r":5: parameters.decel.unifrom: .*Did you mean 'uniform'"),
        ("  gap:", "  top-gap:", r":6: parameters.top-gap: expected a name of letters, digits and _"),
        ("  gap:", "  duration:", r":6: parameters.duration: --duration would set this and not the episode's"),
        ("  car:", "  cra:", r":8: setup.cra: .*Did you mean 'car'"),
        ("car: {speed_kph: 90}", "car: {speed: 90}", r":8: setup.car.speed: .*Did you mean 'speed_kph'"),
        ("car: {speed_kph: 90}", "car: {speed_kph: true}", r":8: setup.car.speed_kph: expected a valid number"),
        ("car: {speed_kph: 90}", "car: {speed_kph: .nan}", r":8: setup.car.speed_kph: expected"),
        ("car: {speed_kph: 90}", "car: {speed_kph: -1}", r":8: .*expected greater than or equal to 0, got -1"),
        ("car: {speed_kph: 90}", "car: {trace: {file: no.csv, time: t, speed: v, unit: mph}}", r"no.csv"),
        ("car: {speed_kph: 90}", "car: {trace: {time: t}}", r":8: setup.car.trace.file: .*required"),
        ("$gap", "$gapp", r":9: setup.lead.gap_m: unknown parameter 'gapp'.*Did you mean 'gap'"),
        ("driver.look", "driver.lok", r":11: timeline\[0\].do: .*Did you mean 'driver.look'"),
        ("direction: down", "direction: dwn", r":11: timeline\[0\].with.direction: .*Did you mean 'down'"),
        ("at: 29s,", "at: 29s, every: 1s,", r":11: timeline\[0\]: expected one trigger.*got at and every"),
        ("at: 29s,", "after: brake,", r":11: timeline\[0\].after: these steps wait for each other"),
        ("after: glance", "after: glanse", r":12: timeline\[1\].after: .*Did you mean 'glance'"),
        ("id: brake", "id: glance", r":12: timeline\[1\].id: another step has the id"),
        ("{exponential: 20s}", "0s", r":13: timeline\[2\].every: a step can repeat at most every 10ms"),
        ("do: traffic.overtake", "do: lead.leave, for: 1s", r":13: timeline\[2\].for: lead.leave happens at once"),
        ("pin: get_lka_status", "pin: get_lka", r":14: timeline\[3\].pin: .*Did you mean 'get_lka_status'"),
        ("{value: false}", "{value: 0}", r":14: timeline\[3\].with.value: expected a valid boolean"),
        ("truth.ttc_s <", "truth.ttc <", r":15: timeline\[4\].when: .*Did you mean 'truth.ttc_s'"),
        ("enabled: true, level: high", "enabled: true", r":15: timeline\[4\].with.level: this field is required"),
        (
            "pre_tension_safety_belts, with: {enabled: true,",
            "trigger_hud_warning, with: {message: Brake, now,",
            r":15: timeline\[4\].with.now: unknown field 'now'.*quotes",
        ),
        ("never: truth.gap_m <= 0", "never: {event: crsh}", r":18: expect\[1\].never.event: .*Did you mean 'crash'"),
        (
            "within: 2s}\n  - never: truth.gap_m <= 0",
            "name: safe}\n  - {name: safe, never: truth.gap_m <= 0}",
            r":18: expect\[1\].name: an earlier entry is also called 'safe'",
        ),
        ("after: brake,", "after: braek,", r":17: expect\[0\].after: .*Did you mean 'brake'"),
        ("expect:", "sensors: {get_speed: {noise: 0}}\nexpect:", r":16: .*Did you mean 'get_vehicle_speed'"),
        ("expect:", "sensors: perfekt\nexpect:", r":16: sensors.preset: .*Did you mean 'perfect'"),
    ],
)
def test_bad_input_is_named_by_file_line_and_field_and_leaves_nothing(command, tmp_path, old, new, message):
    assert old in GOOD
    (tmp_path / "drive.yaml").write_text(GOOD.replace(old, new))
    for arguments in (("run", "drive.yaml"), ("validate", "drive.yaml")):
        result = command(*arguments)
        assert result.status == 2
        assert re.search(message, result.err), result.err
    assert [path.name for path in tmp_path.iterdir()] == ["drive.yaml"]


def test_validate_also_tries_the_ends_of_each_range(command, tmp_path):
    (tmp_path / "drive.yaml").write_text(GOOD)
    assert command("validate", "drive.yaml").out == "drive.yaml: valid scenario\n"
    (tmp_path / "drive.yaml").write_text(GOOD.replace("[3, 8]", "[3, 80]"))
    assert "drive.yaml:12: timeline[1].with.decel_mps2: expected less than" in command("validate", "drive.yaml").err


def test_a_run_takes_the_default_and_the_first():
    assert scenario_of(GOOD).parameters() == {"decel": 6, "gap": 20}


def test_replicates_draw_within_the_range_and_each_lists_cross():
    scenario = scenario_of(GOOD.replace("parameters:", "parameters:\n  side: {each: [left, right, both]}"))
    drawn = [scenario.parameters(seed=1, replicate=number) for number in range(600)]
    assert len({(it["side"], it["gap"]) for it in drawn[:6]}) == 6
    assert all(3 <= it["decel"] <= 8 for it in drawn)
    assert mean(it["decel"] for it in drawn) == pytest.approx(5.5, abs=0.2)


def test_one_parameter_does_not_shift_the_draws_of_another():
    more = scenario_of(GOOD.replace("parameters:", "parameters:\n  first: {uniform: [0, 1]}"), gap=33)
    assert more.parameters(4, 7)["decel"] == scenario_of(GOOD).parameters(4, 7)["decel"]
    assert more.parameters(4, 7)["gap"] == 33


def test_settings_reach_parameters_setup_and_sensors():
    scenario = scenario_of(GOOD, decel=4, sensors="perfect", **{"setup.car.speed_kph": 50, "sensors.all.delay": "1s"})
    script = scenario.script(scenario.parameters())
    assert (script.parameters["decel"], script.setup["car"]["speed_kph"]) == (4, 50)
    assert {(sensor.delay, sensor.noise) for sensor in script.sensors} == {(1000, 0)}


def test_a_trace_is_found_beside_the_scenario_and_supplies_the_duration(tmp_path, simulate):
    (tmp_path / "log.csv").write_text("t,v\n5,\n10,36\n12,72\n20.04,72\n")
    (tmp_path / "drive.yaml").write_text("setup: {car: {trace: {file: log.csv, time: t, speed: v, unit: km/h}}}")
    recording = simulate(tmp_path / "drive.yaml")
    assert recording.episode().duration_ms == 10_100
    assert [recording.state(t_ms).truth["speed_kph"] for t_ms in (0, 500, 2000, 10_000)] == [36, 45, 72, 72]
