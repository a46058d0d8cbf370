import json
import shlex
from collections import Counter

import pytest

import sim
import sim.dataset
from sim.dataset.episodes import MOST_MOMENTS_AHEAD, SampledEpisode, read_ahead
from sim.dataset.prompt import Prompter
from sim.dataset.sources import open_sources


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def recorded_calls(recording, episode, t_ms):
    calls = recording.table("actions", episode=episode).to_pylist()
    return [(it["tool"], json.loads(it["arguments"])) for it in calls if it["observed_ms"] == t_ms and not it["error"]]


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    out = tmp_path_factory.mktemp("swept") / "rec"
    sim.sweep(["multiple_risks"], episodes=12, workers=1, out=out)
    return sim.load(out)


def test_the_cards_command_gives_the_same_bytes(command, tmp_path):
    options = ["--rows", 40, "--seed", 3, "--format", "parquet", "--language", "both", "--set", "policy.hands_off=5s"]
    first = command("dataset", "build", "hands_off", "sudden_braking", *options, "--out", "first", "--json")
    assert json.loads(first.out)["rows"] == {"train": 32, "validation": 4, "test": 4}
    card = (tmp_path / "first/README.md").read_text("utf-8")
    assert "rule policy `default` on simulated drives" in card
    assert command(*shlex.split(card.partition("    sim ")[2].splitlines()[0])).status == 0
    assert files_of(tmp_path / "DIR") == files_of(tmp_path / "first")


def test_own_models_take_part_and_the_cards_command_names_them(command, tmp_path, rows_in, label_of):
    for name, step in (("Assist", "self.do('lane.assist')"), ("LetsGo", "self.do('driver.hands_off')")):
        model = f"import sim\nclass {name}(sim.Model):\n  def run(self):\n    yield self.wait(1)\n    {step}\n"
        (tmp_path / f"{name}.py").write_text(model)
    (tmp_path / "calm.yaml").write_text("{duration: 40s, setup: {car: {speed_kph: 100}, driver: {heeds: 0}}}")
    models = ["--models", "Assist.py", "--models", "LetsGo.py"]
    assert command("dataset", "build", "calm.yaml", "--rows", 20, *models, "--out", "first").status == 0
    # The scenario has no steps: only the two models together leave lane keeping on with no hands on the wheel.
    assert "trigger_voice_prompt" in {name for row in rows_in(tmp_path / "first") for name, _ in label_of(row)}
    card = (tmp_path / "first/README.md").read_text("utf-8")
    assert " ".join(models) in card
    assert command(*shlex.split(card.partition("    sim ")[2].splitlines()[0])).status == 0
    assert files_of(tmp_path / "DIR") == files_of(tmp_path / "first")


def test_rows_with_no_latency_are_what_a_recording_of_the_episode_holds(swept, tmp_path, rows_in, label_of):
    sim.dataset.build("multiple_risks", tmp_path / "data", rows=150, twins=False, latency="0", decide_every="0")
    prompter = Prompter.of_dataset(tmp_path / "data")
    rows = [(row, episode) for row in rows_in(tmp_path / "data") if (episode := int(row["episode"].split("/")[2])) < 12]
    assert len(rows) > 30
    for row, episode in rows:
        prompt = prompter(swept.observation(row["t_ms"], episode))
        assert (row["messages"][:2], row["tools"]) == (prompt.messages, prompt.tools)
        assert label_of(row) == recorded_calls(swept, episode, row["t_ms"])


def source_of(scenario):
    at_once = {"decide_every": 0, "latency": 0}
    [source] = open_sources([scenario], hold_out=(), languages=None, seed=0, simulation={}, cadence_ms=at_once).sources
    return source


@pytest.mark.parametrize("at", ["0s", "9s"])
def test_episodes_stop_after_the_scenarios_latest_call_but_some_run_to_their_end(tmp_path, at):
    (tmp_path / "ice.yaml").write_text(
        f"{{duration: 5min, setup: {{driver: {{steady: true}}}},"
        f" timeline: [{{at: {at}, pin: get_road_surface_friction, with: {{level: low}}}}]}}"
    )
    source = source_of(tmp_path / "ice.yaml")
    durations_ms, call_times_ms = [], set()
    for _ in range(11):
        episode = source.take("train")
        durations_ms.append(episode.duration_ms)
        call_times_ms.add(tuple(moment.t_ms for moment in episode.moments if moment.calls))
    [times_ms] = call_times_ms
    assert durations_ms == [300_000, *[times_ms[-1] + 5000] * 9, 300_000]


@pytest.mark.parametrize(
    "when",
    [
        "not get_sensor_health_status.camera_ok == true",
        "not get_driver_gaze_direction.direction == forward and get_vehicle_speed.value > 30",
        "get_forward_collision_risk.confidence < 0.5",
    ],
)
def test_rules_that_a_lacking_or_doubtful_reading_meets(tmp_path, when):
    rule = {"when": when, "call": {"request_safe_mode": {"enabled": True}}}
    (tmp_path / "mine.json").write_text(json.dumps({"extends": "default", "rules": {"mine": rule}}))
    built = sim.dataset.build(
        ["sudden_braking", "hands_off"], tmp_path / "rows", rows=100, policy=tmp_path / "mine.json"
    )
    assert sim.dataset.audit(built.path).checks["labels"].status == "passed"
    assert built.kinds["low_confidence"] < built.kinds["quiet"]


def test_a_rule_that_one_number_holds_back_needs_no_reading_while_that_is_far_off(tmp_path):
    rule = {"when": "get_cabin_co2_concentration.value > 5000", "call": {"request_safe_mode": {"enabled": True}}}
    (policy := tmp_path / "mine.json").write_text(json.dumps({"extends": "default", "rules": {"mine": rule}}))
    built = sim.dataset.build("hands_off", tmp_path / "rows", rows=50, policy=policy, readings="driver,driving")
    assert sum(built.rows.values()) == 50
    assert sim.dataset.audit(built.path).ok


def test_imported_logs_of_one_name_are_episodes_of_their_own(tmp_path, simulate):
    imported = []
    for seed in range(3):
        sim.export(simulate("sudden_braking", seed=seed), log := tmp_path / str(seed) / "app.jsonl")
        imported.append(sim.import_log(log, tmp_path / f"imported-{seed}").recording)
    built = sim.dataset.build(imported, tmp_path / "rows")
    assert built.episodes == {"train": 1, "validation": 1, "test": 1}
    assert any("always to call" in warning for warning in built.warnings)
    assert "simulated drives" not in (built.path / "README.md").read_text(encoding="utf-8")


def test_a_model_of_the_driver_alone_needs_no_reading_of_the_road(tmp_path):
    chosen = {name for name, tool in sim.load_registry().context.items() if tool.trigger.group in ("driver", "driving")}
    built = sim.dataset.build(["hands_off", "sudden_braking"], tmp_path / "rows", rows=100, readings="driver,driving")
    assert sum(built.rows.values()) == 100
    assert {name for name, rows in built.readings.items() if rows} == chosen
    assert sim.dataset.audit(built.path).checks["labels"].status == "passed"


def test_a_scenario_whose_readings_are_often_doubtful_is_sampled_more(tmp_path):
    samples = {}
    for confidence in (0.3, 0.95):
        pin = {"at": "8s", "pin": "get_lane_departure_status", "with": {"value": True, "confidence": confidence}}
        scenario = {"duration": "10s", "setup": {"driver": {"steady": True}}, "timeline": [pin]}
        (tmp_path / "drift.yaml").write_text(json.dumps(scenario))
        source = source_of(tmp_path / "drift.yaml")
        samples[confidence] = [moment for _ in range(60) for moment in source.take("train").moments if not moment.calls]
    # One sample at random in each episode would find 12.
    assert sum(moment.t_ms >= 8000 for moment in samples[0.3]) > 100
    assert len(samples[0.95]) < 100


def test_reading_ahead_keeps_the_order_and_holds_only_so_many_moments():
    made = []

    def moments(name, count):
        for number in range(count):
            made.append((name, number))
            yield made[-1]

    counts = {"short": 3, "dense": 3 * MOST_MOMENTS_AHEAD, "empty": 0, "last": 2}
    taken = []
    for episode in read_ahead(SampledEpisode(name, "en", 0, moments(name, count)) for name, count in counts.items()):
        for moment in episode.moments:
            assert len(made) - len(taken) <= MOST_MOMENTS_AHEAD
            taken.append(moment)
    assert made == taken == [(name, number) for name, count in counts.items() for number in range(count)]


def test_a_few_rows_do_not_just_come_from_the_start_of_a_sweep(tmp_path, rows_in):
    sim.sweep(["pedestrian_runs_out"], episodes=400, workers=1, out=tmp_path / "rec")
    sim.dataset.build(tmp_path / "rec", tmp_path / "data", rows=400)
    replicates = {int(row["episode"].split("/")[2]) for row in rows_in(tmp_path / "data", "train")}
    assert max(replicates) > 2 * len(replicates)


def test_a_recording_is_split_by_episode_also_when_it_is_named_twice(swept, tmp_path, rows_in, label_of):
    reports = []
    sim.dataset.build([swept, swept.path], tmp_path / "data", twins=False, progress=lambda *it: reports.append(it))
    assert (reports == sorted(reports), {total for _, total in reports}) == (True, {24})
    episodes = [{row["episode"] for row in rows_in(tmp_path / "data", it)} for it in ("train", "validation", "test")]
    assert [len(names) for names in episodes] == [9, 1, 2]
    assert len(set().union(*episodes)) == 12
    for row in rows_in(tmp_path / "data", "test"):
        assert label_of(row) == recorded_calls(swept, int(row["episode"].split("/")[2]), row["t_ms"])
    assert sim.dataset.audit(tmp_path / "data").ok


def test_a_python_policys_labels_are_its_own_accepted_calls(simulate, tmp_path, rows_in, label_of):
    def policy(observation):
        held_ms = observation.held_ms["get_lka_status.value"]
        return {2000: [sim.Call("escalate_warning_level", {"level": "mid"})], 3000: [sim.Call("fly", {})]}.get(held_ms)

    scenario = "{duration: 20s, timeline: [{at: 1s, call: request_safe_mode, with: {enabled: true}}]}"
    built = sim.dataset.build(simulate(scenario, policy=policy), tmp_path / "data")
    rows = rows_in(tmp_path / "data")
    assert {row["t_ms"]: label_of(row) for row in rows if label_of(row)} == {
        2000: [("escalate_warning_level", {"level": "mid"})]
    }
    assert 3000 not in [row["t_ms"] for row in rows]
    assert any(warning.startswith("too few rows in validation (0) and test (0)") for warning in built.warnings)
    report = sim.dataset.audit(tmp_path / "data")
    assert (report.ok, report.checks["labels"].status) == (True, "not checked")


def test_held_out_scenarios_are_the_whole_test(tmp_path, rows_in):
    sim.dataset.build(["hands_off", "sudden_braking"], tmp_path / "data", rows=50, hold_out="hands_off")
    assert {row["scenario"] for row in rows_in(tmp_path / "data", "test")} == {"hands_off"}
    assert {row["scenario"] for row in rows_in(tmp_path / "data", "train", "validation")} == {"sudden_braking"}


def test_korean_rows_are_korean_throughout(built, rows_in, label_of):
    rows = rows_in(built())
    assert {row["language"] for row in rows} == {"en", "ko"}
    for row in rows:
        texts = [row["messages"][0]["content"], row["messages"][-1]["content"]]
        texts += [arguments.get("message") for _, arguments in label_of(row)]
        assert {text.isascii() for text in texts if text} == {row["language"] == "en"}


def test_named_tools_leave_out_rows_and_never_a_part_of_a_label(tmp_path, rows_in):
    sim.dataset.build("multiple_risks", tmp_path / "data", rows=30, actions="alerts")
    alerts = [name for name, tool in sim.load_registry().actions.items() if tool.trigger.group == "alerts"]
    assert all([tool["function"]["name"] for tool in row["tools"]] == alerts for row in rows_in(tmp_path / "data"))
    assert sim.dataset.audit(tmp_path / "data").ok


def test_sources_that_repeat_themselves_give_fewer_rows_and_say_so(command, tmp_path, rows_in):
    (tmp_path / "same.yaml").write_text(
        "{duration: 200ms, sensors: perfect, setup: {driver: {steady: true}},"
        " timeline: [{at: 0s, pin: get_road_surface_friction, with: {level: low}}]}"
    )
    result = command("dataset", "build", "same.yaml", "--rows", 500, "--out", "data")
    assert f"only {len(rows_in(tmp_path / 'data'))} of the 500 rows could be made distinct" in result.err
    assert sim.dataset.audit(tmp_path / "data").ok


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["librar"], "Did you mean 'library'?"),
        (["hands_of"], "Did you mean 'hands_off'?"),
        (["hands_off", "--rows", 0], "rows: expected a whole number from 1"),
        (["hands_off", "--format", "csv"], "unknown format 'csv'"),
        (["hands_off", "--language", "fr"], "expected one of: en, ko, both"),
        (["hands_off", "--hold-out", "smog"], "held out by its name: unknown scenario 'smog'"),
        (["hands_off", "--hold-out", "hands_off"], "none is left to train on"),
        (["hands_off", "--policy", "none"], "this policy has no rules"),
        (["hands_off", "--policy", "os:getcwd"], "record this policy with `sim sweep`"),
        (["hands_off", "--prompt", "compat"], "Did you mean 'compact'?"),
        (["hands_off", "--prompt", "mine.jinja"], "there is no such template"),
        (["hands_off", "--prompt", "compact", "--turns", "multi"], "this needs single turns"),
        (["hands_off", "--speech", 20], "speech: expected a share from 0 to 1"),
        (["hands_off", "--speech", 0.2, "--readings", 10], "give tools by name or `all`"),
        (["hands_off", "--latency", "soon"], "latency: expected a duration"),
        (["REC", "--latency", "1s"], "a recording keeps what it was run with"),
        (["calm.yaml"], "the sources hold no call by a policy"),
        (["REC", "--language", "ko"], "its calls were made in en"),
        (["REC", "--policy", "cautious"], "a recording keeps what it was run with"),
        (["REC", "--models", "mine.py"], "models: this is for scenarios"),
        (["hands_off", "--models", "mine.py"], "there is no such Python file"),
        (["REC", "hands_off", "--policy", "cautious"], "so labels would clash"),
    ],
)
def test_bad_input_leaves_nothing_behind(command, tmp_path, swept, arguments, message):
    (tmp_path / "calm.yaml").write_text("{duration: 200ms, sensors: perfect}")
    result = command("dataset", "build", *(swept.path if it == "REC" else it for it in arguments), "--out", "new/data")
    assert result.status == 2
    assert message in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["calm.yaml"]


def test_only_a_dataset_is_replaced_and_the_users_files_stay(command, copy):
    build = ("dataset", "build", "hands_off", "--rows", 10, "--format", "parquet", "--out", copy)
    (copy / "answers.jsonl").write_text("mine")
    assert "replace it with --overwrite" in command(*build).err
    assert command(*build, "--overwrite").status == 0
    assert [path.name for path in copy.glob("*.jsonl")] == ["answers.jsonl"]
    (copy / "dataset.json").unlink()
    before = files_of(copy)
    assert "this exists, and is left alone" in command(*build, "--overwrite").err
    assert files_of(copy) == before


@pytest.mark.slow
def test_the_library_covers_every_tool(tmp_path, rows_in, label_of):
    sim.dataset.build("library", tmp_path / "data", rows=20_000)
    rows, registry = rows_in(tmp_path / "data"), sim.load_registry()
    called = Counter(name for row in rows for name, _ in label_of(row))
    assert len(rows) == 20_000
    assert min(called[name] for name in registry.actions) >= 100
    assert {name for row in rows_in(tmp_path / "data", "test") for name, _ in label_of(row)} == {*registry.actions}
    assert {name for row in rows for name in json.loads(row["messages"][1]["content"])["context"]} == {
        *registry.context
    }
    report = sim.dataset.audit(tmp_path / "data", min_rows=100)
    assert {check.status for check in report.checks.values()} == {"passed"}
    assert report.checks["shortcuts"].figures["auc"] <= 0.75
    assert report.checks["tokens"].figures["prefixes"] == 1
    assert min(report.checks["balance"].figures["kinds"].values()) >= 400
