import gc
import json
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sim
from sim.analysis.expectations import judge_expectations
from sim.recording.format import TABLES
from sim.tools.samples import Samples

BRAKE = "trigger_hud_warning", {"message": "Brake", "level": "danger"}
FOLLOWING = {"duration": "20s", "sensors": "perfect", "setup": {"car": {"speed_kph": 72}, "lead": {"gap_m": 50}}}


def test_a_drive_in_steps_leaves_the_tables_of_a_run(tmp_path, simulate):
    with sim.Drive("sudden_braking", seed=3, out=tmp_path / "steps") as drive:
        for to_ms in (0, 50, "31s", timedelta(seconds=45), 10**9):
            drive.advance(to_ms)
    whole = simulate("sudden_braking", seed=3)
    assert all(drive.result.recording.table(name) == whole.table(name) for name in TABLES)


@pytest.mark.parametrize("scenario", [it.name for it in sim.scenarios()])
def test_an_unrecorded_drive_gives_the_results_of_its_recording(scenario, simulate):
    options = {"seed": 2, "replicate": 1, "duration": "10min"}
    with sim.Drive(scenario, record=False, **options) as drive:
        drive.advance(drive.duration_ms)
    result, recording = drive.result, simulate(scenario, **options)
    assert (result.outcome, result.recording) == (recording.episode().outcome, None)
    assert result.verdicts == judge_expectations(recording)
    assert result.draws == recording.draws()
    assert result.parameters == json.loads(recording.episode().parameters)
    assert drive.truth() == recording.state(600_000).truth


@pytest.mark.parametrize("scenario", ["multiple_risks", "unresponsive_driver", "false_alarms"])
def test_its_warnings_are_those_that_timing_counts(scenario, tmp_path):
    with sim.Drive(scenario, out=tmp_path / "rec") as drive:
        drive.advance(drive.duration_ms)
    assert drive.result.warnings == sim.timing(drive.result.recording).episodes["warnings"].sum() > 0


def test_an_unrecorded_drive_touches_no_disk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with sim.Drive("sudden_braking", record=False) as drive:
        drive.advance(31_000)
    assert (drive.result.outcome, drive.result.duration_ms, drive.path) == ("incomplete", 31_000, None)
    assert not list(tmp_path.iterdir())


def test_an_effect_and_a_pin_act_as_a_scenario_s_do():
    drive = sim.Drive(FOLLOWING, policy="none", record=False)
    drive.advance(1000)
    drive.do("lead.brake", {"decel_mps2": 5})
    drive.do("get_vehicle_speed", {"value": 7}, lasts="1s")
    drive.advance(1900)
    assert drive.observe().context["get_vehicle_speed"]["value"] == 7
    drive.advance(2100)
    assert drive.truth()["lead_speed_kph"] == pytest.approx(72 - 5 * 3.6, abs=0.01)  # from the tick after the effect
    assert drive.observe().context["get_vehicle_speed"]["value"] == pytest.approx(drive.truth()["speed_kph"], abs=0.06)


def test_margins_are_the_least_of_the_drive():
    closing = {"duration": "2s", "setup": {"car": {"speed_kph": 72}, "lead": {"gap_m": 50, "speed_kph": 36}}}
    with sim.Drive(closing | {"timeline": [{"at": 0, "do": "driver.sleep"}]}, policy=None, record=False) as drive:
        drive.advance(2000)
    assert drive.result.margins == pytest.approx({"gap_m": 30, "time_to_contact_s": 3})
    assert sim.Drive({"duration": "1s"}, record=False).finish().margins == {"gap_m": None, "time_to_contact_s": None}


@pytest.mark.parametrize(("policy", "named", "observed_ms"), [("none", "drive", 500), ("default", "default", None)])
def test_a_call_is_the_policy_s_unless_another_policy_runs(tmp_path, policy, named, observed_ms):
    with sim.Drive(FOLLOWING, policy=policy, out=tmp_path / "rec") as drive:
        drive.advance(500)
        drive.call(*BRAKE)
        assert drive.observe().actions[BRAKE[0]]["in_effect"]
    (call,) = drive.result.recording.table("actions").to_pylist()
    assert (call["t_ms"], call["cause"], call["observed_ms"]) == (500, "drive", observed_ms)
    assert drive.result.recording.manifest["policy"]["name"] == named


def test_it_stops_for_a_change_of_the_tools_that_are_named():
    steps = [{"at": "2s", "do": "driver.hands_off"}, {"at": "3s", "do": "driver.look"}]
    drive = sim.Drive(FOLLOWING | {"timeline": steps}, record=False)
    before = drive.observe()
    drive.advance(20_000, stop_for=["get_driver_gaze_direction"])
    assert drive.now_ms == 3000
    assert drive.changes_since(before).keys() == {"get_steering_grip_status", "get_driver_gaze_direction"}
    drive.advance(20_000)
    assert drive.now_ms == 20_000


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda drive: drive.advance(5), "time only goes forward"),
        (lambda drive: drive.advance(1500.5), "to_ms: expected a duration with its unit"),
        (lambda drive: drive.advance(2000, ["get_speed"]), "stop_for: unknown Context tool"),
        (lambda drive: drive.do("lead.break"), "Did you mean 'lead.brake'"),
        (lambda drive: drive.do("lead.brake", {"decel_mps2": 99}), "decel_mps2: expected less than or equal to 15"),
        (lambda drive: drive.call("trigger_hud_warning", {}), "message: this field is required"),
    ],
)
def test_a_slip_is_named_and_the_drive_goes_on(slip, message):
    drive = sim.Drive(FOLLOWING, record=False)
    drive.advance(1000)
    with pytest.raises(sim.InputError, match=message):
        slip(drive)
    drive.advance(20_000)
    assert drive.finish().outcome == "completed"
    with pytest.raises(sim.InputError, match="this drive is over"):
        drive.call(*BRAKE)


def test_a_policy_that_fails_ends_the_drive_and_keeps_its_recording(tmp_path):
    drive = sim.Drive(
        FOLLOWING, policy=lambda seen: 1 / (3000 - seen.held_ms["get_lka_status.value"]) and [], out=tmp_path
    )
    with pytest.raises(sim.EpisodeError, match="ZeroDivisionError"):
        drive.advance(10_000)
    result = drive.finish()
    assert (result.outcome, result.duration_ms, result.recording.complete) == ("error", 3000, True)


def test_an_error_of_the_caller_s_leaves_the_drive_so_far(tmp_path):
    def fails():
        with sim.Drive(FOLLOWING, out=tmp_path) as drive:
            drive.advance(700)
            raise KeyError

    with pytest.raises(KeyError):
        fails()
    assert sim.load(tmp_path).episode().duration_ms == 700


@settings(max_examples=10)
@given(st.integers(0, 2**40), st.integers(0, 2**40))
def test_an_episode_s_draws_repeat_it_under_another_seed(seed, other_seed):
    steps = [{"id": "b", "every": {"exponential": "9s"}, "do": "lead.brake", "with": {"to_kph": {"uniform": [0, 60]}}}]
    scenario = FOLLOWING | {"duration": "2min", "timeline": [steps[0] | {"for": "2s"}]}

    def result_of(**options):
        with sim.Drive(scenario, record=False, **options) as drive:
            drive.advance(drive.duration_ms)
        return drive.result

    first = result_of(seed=seed)
    again = result_of(seed=other_seed, draws=first.draws)
    assert {"reaction.2", "step.b.every", "step.b.to_kph"} <= first.draws.keys()
    assert {name: it for name, it in again.draws.items() if name.startswith("step")}.items() <= first.draws.items()


def test_a_draw_that_is_set_is_that_quantile_of_its_distribution(command, tmp_path):
    (tmp_path / "road.yaml").write_text(
        "{duration: 30s, timeline: [{id: a, every: {uniform: [10s, 20s]}, do: driver.hands_off, for: 1s}]}"
    )
    command("run", "road.yaml", "--set", "draws.step.a.every=0.25", "--set", "draws.step.a.every.2=0.5", "--out", "rec")
    steps = [it["t_ms"] for it in sim.load(tmp_path / "rec").table("events").to_pylist() if it["name"] == "step"]
    assert steps == [12_500, 27_500]


@pytest.mark.parametrize(
    ("draws", "message"),
    [
        ({"dismisal": 0.5}, "Did you mean 'dismissal'"),
        ({"dismissal.1": 0.5}, "unknown draw"),
        ({"dismissal": 1.0}, "expected a quantile above 0 and below 1"),
        ({"dismissal": "high"}, "expected a quantile"),
    ],
)
def test_a_draw_that_would_do_nothing_is_refused(draws, message):
    with pytest.raises(sim.InputError, match=message):
        sim.Drive(FOLLOWING, record=False, draws=draws)


def test_runs_and_drives_in_a_loop_leave_no_block_of_samples_behind(simulate):
    def blocks():
        return sum(isinstance(it, Samples) for it in gc.get_objects())

    before = blocks()
    for _ in range(3):
        with sim.Drive(FOLLOWING, record=False) as drive:
            drive.advance(1000)
        del drive
        simulate(FOLLOWING)
    assert blocks() <= before
