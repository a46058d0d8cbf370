"""A user's own models and sensors, starting from the files of docs/own-model.md."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import sim
from tests.sweeps.sweep_tables import assert_same
from tests.test_docs import ROOT, scripts_of

OWN = {"tools": "my_tools", "models": "tyres.py", "policy": "tyre_rules.yaml"}
CO2, STALE = (
    "get_cabin_co2_concentration",
    {"duration": "1s", "sensors": "perfect", "setup": {"cabin": {"co2_ppm": 1300}}},
)


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    list(scripts_of(ROOT / "docs" / "own-model.md", tmp_path))

    def edit(file, old, new):
        text = Path(file).read_text()
        assert old in text
        Path(file).write_text(text.replace(old, new))

    return edit


def test_the_tyre_leaks_and_is_sensed_warned_of_and_timed(page):
    recording = sim.run("puncture.yaml", out="rec", plot=False, settings={"sensors.get_tyre_pressure.noise": 0}, **OWN)
    (hazard,) = [it for it in recording.table("hazards").to_pylist() if it["kind"] == "soft_tyre"]
    assert hazard["t_ms"] / 1000 == pytest.approx(10 + math.log(230 / 200) / 0.02, abs=0.2)
    due_ms = math.ceil((hazard["t_ms"] + 500) / 500) * 500
    (row,) = sim.timing(recording, only="get_tyre_pressure").hazards.to_dicts()
    assert (row["latency_ms"], row["cause"]) == (due_ms - hazard["t_ms"], "soft_tyre")
    kpa = recording.frame("truth").set_index("t_ms").tyre_kpa
    assert kpa[60_000] / kpa[50_000] == pytest.approx(math.exp(-0.01 * 10), abs=0.002)  # halved by safe mode


@pytest.mark.slow
def test_workers_run_the_same_models_and_a_changed_one_is_refused(page):
    for workers in (1, 2):
        sim.sweep("puncture.yaml", 400, f"by {workers}", workers=workers, **OWN)
    assert_same(Path("by 2"), Path("by 1"))
    sim.sweep("puncture.yaml", 400, "by 1", resume=True, **OWN)
    page("tyres.py", "OUTSIDE_KPA = 0.0", "OUTSIDE_KPA = 1.0")
    with pytest.raises(sim.InputError, match="changed: the models"):
        sim.sweep("puncture.yaml", 400, "by 1", resume=True, **OWN)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("my_tools/sensors.yaml", "tyre_kpa: {", "tire_kpa: {", r"yaml:\d+: .*Did you mean 'tyre_kpa'"),
        ("my_tools/sensors.yaml", "field: value", "field: valeu", r"yaml:\d+: .*Did you mean 'value'"),
        ("my_tools/sensors.yaml", "[200, 160]", "[200]", "one value more than there are thresholds"),
        ("my_tools/sensors.yaml", "[200, 160]", "[200, 200]", "expected rising numbers"),
        ("my_tools/sensors.yaml", "<= 200", "== 200", "one true quantity past a bound"),
        ("my_tools/sensors.yaml", "calm: 240", "calm: fine", "'fine' is no value of"),
        ("my_tools/sensors.yaml", "calm: 240", "calm: -1", "-1 is no value of"),
        ("my_tools/sensors.yaml", "calm: 240", "calm: absent", "'absent' is no value of"),
        ("my_tools/sensors.yaml", "tyre_kpa: {", "gap_m: {", "gap_m may be missing"),
        ("my_tools/sensors.yaml", ", alarm: 190", "", "needs `calm` and `alarm`"),
        ("my_tools/sensors.yaml", "get_tyre_pressure", "get_tyre", "Did you mean 'get_tyre_pressure'"),
        ("tyres.py", "import sim", "import sin", "tyres.py: cannot run this file: ModuleNotFoundError"),
        ("tyres.py", "(sim.Model)", "", "defines no subclass of sim.Model"),
        ("tyres.py", "tyre_kpa = sim", "speed_kph = sim", "true quantity speed_kph exists already"),
        ("tyres.py", "tyre.leak", "lead.brake", "effect lead.brake exists already"),
        ("tyres.py", "request_safe_mode", "request_save_mode", "Did you mean 'request_safe_mode'"),
        ("puncture.yaml", "kpa: 230", "kpa: soft", r"yaml:5: setup.tyres.kpa: expected a valid number"),
        ("puncture.yaml", "percent_per_s", "percent", "Did you mean 'percent_per_s'"),
    ],
)
def test_a_slip_is_named_before_anything_is_written(page, file, old, new, message):
    page(file, old, new)
    with pytest.raises(sim.InputError, match=message):
        sim.run("puncture.yaml", out="rec", **OWN)
    assert not Path("rec").exists()


def test_a_sensor_without_its_model_says_what_is_missing(page):
    with pytest.raises(sim.InputError, match=r"unknown true quantity 'tyre_kpa'.*--models"):
        sim.run({"duration": "1s"}, tools="my_tools")


@pytest.mark.parametrize("fault", ["1 / 0", "None", "'flat'", "float('nan')", "exit()", "open('missing')"])
def test_a_model_that_fails_ends_the_episode_at_its_line(page, fault):
    page("tyres.py", "self.leak_per_s /= 2", f"self.tyre_kpa = {fault}")
    with pytest.raises(sim.EpisodeError, match=r"the model Tyres failed: .*\.py:\d+"):
        sim.run("puncture.yaml", out="rec", **OWN)
    assert sim.load("rec").episode().outcome == "error"


class DeerCrossing(sim.Model):
    deer = sim.truth("where the deer is", "away", of=["away", "near"])
    startled = sim.truth("it has seen us", False)
    deer_m = sim.truth("how far it is", None)
    speeds = []

    def run(self):
        yield self.wait(1 + self.draw("arrival"))
        self.speeds.append(self.read("speed_kph"))
        self.deer, self.startled, self.deer_m = "near", np.True_, len(self.speeds) * self.speeds[0]
        self.do("driver.hands_off", 500)


def test_a_model_reads_draws_and_acts_and_each_episode_has_its_own(tmp_path):
    options = {"models": DeerCrossing, "draws": {"deer_crossing.arrival": 0.5}, "workers": 1}
    recording = sim.sweep({"duration": "3s", "setup": {"car": {"speed_kph": 0}}}, 2, tmp_path, **options)
    for episode in range(2):
        truths = [recording.state(t_ms, episode).truth for t_ms in (1400, 1500, 2000)]
        assert [[it[name] for name in ("deer", "startled", "deer_m", "hands_on")] for it in truths] == [
            ["away", False, None, True],
            ["near", True, 0, False],
            ["near", True, 0, True],
        ]
    assert DeerCrossing.speeds == []


@pytest.mark.slow
def test_more_sensors_than_the_kernel_was_compiled_for(page):
    names = [f"get_tyre_{number}" for number in range(12)]
    (entry,) = json.loads(Path("my_tools/Context_tool_additions.json").read_text())
    tools = [entry, *({"function": entry["function"] | {"name": name}} for name in names)]
    Path("my_tools/Context_tool_additions.json").write_text(json.dumps(tools))
    for file in map(Path, ("my_tools/sensors.yaml", "my_tools/animation_triggers.yaml")):
        text = file.read_text()
        file.write_text(text + "".join(text.removeprefix("tools:\n").replace("get_tyre_pressure", it) for it in names))
    with sim.Drive("puncture.yaml", record=False, settings={"sensors": "perfect"}, **OWN) as drive:
        drive.advance(20_000)
    assert {drive.observe().context[name]["value"] for name in names} == {drive.truth()["tyre_kpa"]}


def level_and_hazards(simulate, **settings):
    recording = simulate(STALE, settings={f"sensors.{CO2}.{name}": it for name, it in settings.items()})
    return recording.state(0).context[CO2]["level"], recording.table("hazards")["kind"].to_pylist()


def test_thresholds_move_the_levels_and_leave_the_hazard(simulate):
    usual, *_ = sim.load_registry().tool(CO2).fields["level"].choices
    assert level_and_hazards(simulate) == (usual, [])
    level, hazards = level_and_hazards(simulate, thresholds=[1200, 2500])
    assert (level != usual, hazards) == (True, [])


def test_a_setting_reaches_all_of_the_table_and_the_recording_keeps_it(simulate):
    assert level_and_hazards(simulate, **{"hazard.when": "truth.co2_ppm > 1000"})[1] == ["stale_air"]
    recording = simulate(STALE, settings={f"sensors.{CO2}.channels.co2_ppm.reads": "cabin_c"})
    assert recording.state(0).context[CO2]["value"] == 22
    assert recording.registry.sensors.tools[CO2].first.reads == "cabin_c"
    assert sim.load_registry().sensors.tools[CO2].first.reads == "co2_ppm"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"thresholds": [1200]}, r"expected a list of 2, such as \[1500.0, 2500.0\]"),
        ({"thresholds": [2500, 1200]}, "expected rising numbers"),
        ({"channels.co2.noise": 1}, "--set sensors.*Did you mean 'co2_ppm'"),
        ({"camera": "roof"}, "--set sensors.*unknown value 'roof'"),
    ],
)
def test_a_setting_that_does_not_fit_is_refused(simulate, settings, message):
    with pytest.raises(sim.InputError, match=message):
        level_and_hazards(simulate, **settings)


@pytest.mark.slow
def test_noise_has_a_normal_distribution_s_tails(simulate):
    still = {"duration": "5h", "tick": "10ms", "sensors": {"preset": "perfect", "get_vehicle_speed": {"noise": 100}}}
    recording = simulate(still | {"setup": {"car": {"speed_kph": 100}, "driver": {"kss": 1}}}, policy="none")
    error = recording.frame("context", ["get_vehicle_speed.value"]).to_numpy()[:, 0]
    error = (error - recording.frame("truth", ["speed_kph"]).to_numpy()[:, 0]) / 5
    assert (error.mean(), error.std()) == pytest.approx((0, 1), abs=0.003)
    for beyond in (1.01, 2.01, 3.01, 4.01):
        expected = len(error) * math.erfc(beyond / math.sqrt(2))
        assert abs(np.sum(abs(error) > beyond) - expected) < 4 * math.sqrt(expected) + 0.003 * expected


def test_noise_is_only_for_numbers_and_stays_within_the_schema(page):
    with pytest.raises(sim.InputError, match="only a number can have noise"):
        sim.run("hands_off", settings={"sensors.get_driver_gaze_direction.channels.gaze.noise": 1})
    page("my_tools/sensors.yaml", "least: 0, ", "")
    page("puncture.yaml", "kpa: 230", "kpa: 0.2")
    readings = sim.run("puncture.yaml", plot=False, **OWN).frame("context")["get_tyre_pressure.value"]
    assert readings.min() == 0 < readings.max()
