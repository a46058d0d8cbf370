"""A shadow's policy sees what it would have seen in the loop, and changes nothing."""

import json
from pathlib import Path

import pytest

import sim
from sim.recording.format import TABLES

HUD = ("trigger_hud_warning", {"message": "Brake", "level": "danger"})
BRAKING = {"duration": "45s", "seed": 1}


def rows(recording, table, leave_out=("seq",)):
    return recording.table(table).drop_columns(list(leave_out)).to_pylist()


def assert_same_calls(recording, out, policy="default", **options):
    shadow = sim.shadow(recording, policy, out, **options)
    assert rows(shadow, "actions") == rows(recording, "actions")
    assert sorted(rows(shadow, "animations"), key=str) == sorted(rows(recording, "animations"), key=str)
    return shadow


@pytest.fixture(scope="module")
def braking(tmp_path_factory):
    return sim.run("sudden_braking", out=tmp_path_factory.mktemp("shadow") / "braking", plot=False, **BRAKING)


@pytest.mark.slow
@pytest.mark.parametrize("scenario", [it.name for it in sim.scenarios()])
def test_its_own_policy_makes_the_same_calls_in_every_library_scenario(simulate, tmp_path, scenario):
    assert_same_calls(simulate(scenario, replicate=1), tmp_path / "shadow")


def test_another_policy_leaves_the_drive_as_it_was(braking, tmp_path):
    assert_same_calls(braking, tmp_path / "same")
    shadow = sim.shadow(braking, "none", tmp_path / "none")
    assert braking.row_count("actions") > 0 == shadow.row_count("actions")
    for table in set(TABLES) - {"actions", "animations", "events"}:
        assert shadow.table(table).equals(braking.table(table)), table
    assert set(shadow.frame("animations").layer) == {"status"}
    assert "driver.responds" not in set(shadow.frame("events").name)
    assert "its calls changed nothing" in sim.info(shadow)["notes"][0]
    assert sim.compare(braking, shadow).to_dict()["differences"]["warnings_per_hour"]["b"] == 0
    assert sim.shadow(shadow, "default", tmp_path / "back").table("actions")["t_ms"] == braking.table("actions")["t_ms"]


def telltale(observation):
    """Its calls depend on all that it sees."""
    digest = sum(json.dumps(observation.to_dict()).encode())
    return sim.Decision([sim.Call(HUD[0], HUD[1] | {"message": str(digest)})], latency_ms=digest % 3 * 130)


def test_a_callable_sees_the_same_observations_at_the_same_instants(simulate, tmp_path):
    recording = simulate("sudden_braking", policy=telltale, **BRAKING)
    assert recording.row_count("actions") > 45
    assert_same_calls(recording, tmp_path / "shadow", telltale)


def test_the_scenario_s_own_calls_are_made_again(simulate, tmp_path):
    recording = simulate({"duration": "5s", "timeline": [{"at": "1s", "call": HUD[0], "with": HUD[1]}]})
    shadow = sim.shadow(recording, "none", tmp_path / "shadow")
    assert [(it["t_ms"], it["observed_ms"]) for it in rows(shadow, "actions")] == [(1000, None)]


@pytest.fixture
def imported(tmp_path):
    states = [(5003, "get_vehicle_speed", {"value": 80})] + [
        (t_ms, "get_forward_collision_risk", {"score": score, "level": level, "confidence": 0.9})
        for t_ms, score, level in ((5003, 0.1, "low"), (7017, 0.95, "high"), (12_001, 0.1, "low"))
    ]
    lines = [
        json.dumps({"type": "context", "t_ms": t_ms, "tool": tool, "state": state}) for t_ms, tool, state in states
    ]
    (tmp_path / "app.jsonl").write_text("\n".join(lines))
    (tmp_path / "rules.yaml").write_text(
        f"rules: {{risk: {{when: get_forward_collision_risk.level == high for 250ms, call: {{{HUD[0]}: {HUD[1]}}}}}}}"
    )
    return sim.import_log(tmp_path / "app.jsonl", tmp_path / "app").recording


def test_an_import_gets_calls_between_its_samples(imported, tmp_path):
    shadow = sim.shadow(imported, tmp_path / "rules.yaml", tmp_path / "shadow")
    assert rows(shadow, "actions")[0]["t_ms"] == 7017 + 250
    assert sim.timing(shadow).to_dict()["warnings"] >= 1
    assert rows(sim.shadow(imported, "default", tmp_path / "default"), "actions")[0]["t_ms"] >= 7017
    more = sim.compare(imported, shadow).to_dict()["differences"]["warnings_per_hour"]
    assert (more["a"], more["higher"]) == (0, 1)


def test_a_recording_of_format_1(tmp_path):
    old = sim.load(Path(__file__).parents[2] / "recordings" / "example")
    shadow = sim.shadow(old, "default", tmp_path / "shadow")
    assert (old.manifest["format_version"], shadow.table("context").equals(old.table("context"))) == (1, True)
    assert sim.timing(shadow).to_dict()["hazards"] == old.row_count("hazards")
    assert shadow.row_count("actions")


def test_a_policy_that_fails_leaves_nothing(braking, tmp_path):
    with pytest.raises(sim.EpisodeError, match=r"in episode 0, .*ZeroDivisionError"):
        sim.shadow(braking, lambda observation: 1 / 0, tmp_path / "shadow")
    assert not (tmp_path / "shadow").exists()


def test_refusals(braking, tmp_path):
    with pytest.raises(sim.InputError, match="the recording to be shadowed"):
        sim.shadow(braking, "none", braking.path, overwrite=True)
    with pytest.raises(sim.InputError, match=r"sensors.all.delay: .*only the policy can be set"):
        sim.shadow(braking, "none", tmp_path / "shadow", settings={"sensors.all.delay": "1s"})


def test_the_command_gives_both_policies_warnings_an_hour(braking, command, monkeypatch):
    summary = json.loads(command("shadow", braking.path, "--policy", "none", "--out", "quiet", "--json").out)
    assert summary["recorded"]["warnings_per_hour"] == summary["recorded"]["warnings"] * 3600 / 45 > 0
    assert summary["shadow"]["warnings"] == 0
    viewed = []
    monkeypatch.setattr("sim.viewer.view", lambda recording, at_ms, **_: viewed.append((recording.path.name, at_ms)))
    printed = command("shadow", braking.path, "--view").out
    assert viewed == [("braking-shadow", sim.timing(braking).worst[0]["t_ms"])]
    assert "its calls changed nothing" in printed
    assert "sim view recordings/braking-shadow --episode 0 --at" in printed


@pytest.mark.slow
def test_a_sweep_on_workers_makes_a_dataset_and_a_page(tmp_path):
    sweep = sim.sweep("sudden_braking", 40, tmp_path / "sweep", workers=1)
    shadow = assert_same_calls(sweep, tmp_path / "same", workers=2)
    assert shadow.table("context").equals(sweep.table("context"))
    cautious = sim.shadow(sweep, "cautious", tmp_path / "cautious")
    assert sim.compare(sweep, cautious).to_dict()["pairs"] == 40
    sim.export(cautious, tmp_path / "cautious.html", episode=39)
    sim.dataset.build([cautious.path], tmp_path / "rows", rows=40)
    assert sim.dataset.audit(tmp_path / "rows").ok
