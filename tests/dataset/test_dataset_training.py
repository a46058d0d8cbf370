"""What makes rows fit to train on: lateness, twins, lengths, other prompts, speech and relabelling."""

import json
import re
import shutil
from itertools import pairwise

import pytest

import sim
import sim.dataset
from sim.dataset.prompt import Prompter
from sim.dataset.sources import open_sources

RULES = sim.load_policy("default")


def shown_in(row):
    shown = json.loads(row.get("observation") or row["messages"][1]["content"])
    return shown.pop("driver_says", None), sim.Observation(**shown)


def test_calls_come_as_late_as_a_served_models_and_no_later(tmp_path):
    rule = {"when": "get_road_surface_friction.level == low for 2s", "call": {"request_safe_mode": {"enabled": True}}}
    (tmp_path / "rules.json").write_text(json.dumps({"rules": {"ice": rule}}))
    (tmp_path / "ice.yaml").write_text(
        "{duration: 9s, timeline: [{at: 1s, pin: get_road_surface_friction, with: {level: low}}]}"
    )
    cadence_ms, simulation = {"decide_every": 800, "latency": 200}, {"policy": tmp_path / "rules.json"}
    [source] = open_sources(
        [tmp_path / "ice.yaml"], hold_out=(), languages=None, seed=0, simulation=simulation, cadence_ms=cadence_ms
    ).sources
    counts_ms = set()
    for _ in range(60):
        moments = list(source.take("train").moments)
        [call] = [it for it in moments if it.calls]
        counts_ms.add(call.observation.held_ms["get_road_surface_friction.level"])
        for later in (it for it in moments if it.observation.actions):
            assert later.t_ms - later.observation.actions["request_safe_mode"]["ago_ms"] == call.t_ms + 200
    assert set(range(2000, 2800, 100)) <= counts_ms <= set(range(2000, 3000, 100))


def test_a_twin_differs_in_one_reading_or_its_timers_and_has_the_other_answer(built, rows_in, label_of):
    pairs = [it for it in pairwise(rows_in(built())) if it[0]["t_ms"] == it[1]["t_ms"]]
    pairs = [it for it in pairs if it[0]["episode"] == it[1]["episode"] and len(it[0]["messages"]) == 3]
    assert len(pairs) > 20
    for row, twin in pairs:
        (_, first), (_, second) = shown_in(row), shown_in(twin)
        assert bool(label_of(row)) != bool(label_of(twin))
        assert first.actions == second.actions
        changed = [name for name in first.context if first.context[name] != second.context[name]]
        assert (len(changed) == 1 and first.held_ms == second.held_ms) or not changed


def test_by_default_every_row_of_a_language_begins_alike(built, rows_in):
    rows = [row for row in rows_in(built()) if len(row["messages"]) == 3 and row["language"] == "en"]
    assert len({json.dumps([row["messages"][0], row["tools"]]) for row in rows}) == 1
    assert {len(shown_in(row)[1].context) for row in rows} == {len(sim.load_registry().context)}


@pytest.mark.slow
def test_the_audit_fails_rows_that_sit_on_the_rules_instants(tmp_path):
    options = {"rows": 3000, "twins": False, "latency": "0", "decide_every": "0"}
    report = sim.dataset.audit(sim.dataset.build("library", tmp_path / "data", **options).path)
    assert [name for name, check in report.checks.items() if check.status == "failed"] == ["shortcuts"]


def test_the_audit_fails_a_length_that_cuts_rows_off(command, built):
    length = int(re.search(r"max_length=(\d+)", (built() / "README.md").read_text("utf-8"))[1])
    check = sim.dataset.audit(built()).checks["tokens"]
    assert (check.status, check.figures["max_length"]) == ("passed", length)
    result = command("dataset", "audit", built(), "--max-tokens", 1024)
    assert (result.status, "FAILED tokens: 150 faults" in result.out) == (1, True)


def test_a_tokenizer_of_ones_own_counts(built, rows_in, tmp_path):
    from tokenizers import Tokenizer, models, pre_tokenizers

    by_letter = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    by_letter.pre_tokenizer = pre_tokenizers.FixedLength(1)
    by_letter.save(str(tmp_path / "tokenizer.json"))
    sim.dataset.build("hands_off", tmp_path / "data", rows=5)
    letters = sorted(len(row["messages"][1]["content"]) for row in rows_in(tmp_path / "data"))
    assert (
        sim.dataset.audit(tmp_path / "data", tokenizer=tmp_path).checks["tokens"].figures["median_varying"]
        == letters[2]
    )


@pytest.mark.parametrize(("prompt", "layout"), [("compact", "parquet"), ("sensor_context", "functiongemma")])
def test_other_prompts_pass_the_audit_and_score(tmp_path, prompt, layout):
    options = {"prompt": prompt, "format": layout, "speech": 0.3, "language": "both"}
    built = sim.dataset.build(["multiple_risks", "hands_off"], tmp_path / "data", rows=60, **options)
    assert sim.dataset.audit(built.path).ok
    assert not [it for it in built.warnings if "hides" in it]


def test_a_compact_line_that_was_changed_is_found(tmp_path):
    sim.dataset.build("hands_off", tmp_path / "data", rows=30, prompt="compact")
    file = tmp_path / "data/train.jsonl"
    file.write_text(file.read_text("utf-8").replace("steering_grip value=false", "steering_grip value=true"), "utf-8")
    assert sim.dataset.audit(tmp_path / "data").checks["labels"].status == "failed"


def test_the_example_template_sends_what_such_an_app_does(tmp_path, rows_in):
    sim.dataset.build("hands_off", tmp_path / "data", rows=30, prompt="sensor_context", speech=0.5)
    for row in (rows := rows_in(tmp_path / "data")):
        inquiry = f"[User Inquiry] {row['inquiry']}\n" if row["inquiry"] else ""
        before, _, sent = row["messages"][1]["content"].partition("[Sensor Context] SENSOR_CONTEXT=")
        assert before == inquiry
        assert json.loads(sent).items() >= json.loads(row["observation"])["context"].items()
    assert {bool(row["inquiry"]) for row in rows} == {False, True}


def test_a_template_that_hides_the_deciding_timer_is_named(tmp_path, rows_in):
    template = "\ufeff{% set system %}Drive.{% endset %}\r\n{{ context | tojson }}\r\n"
    (tmp_path / "mine.jinja").write_bytes(template.encode())
    built = sim.dataset.build("hands_off", tmp_path / "data", rows=100, prompt=tmp_path / "mine.jinja")
    assert any("the prompt hides what decides the answer" in it for it in built.warnings)
    system, user, _ = rows_in(built.path)[0]["messages"]
    assert (system["content"], user["content"][0], user["content"][-1]) == ("Drive.", "{", "}")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("fine\n{% if %}", "mine.jinja:2: not a valid template"),
        ("{{ contxt }}", "'contxt' is undefined"),
        ("{{ context.clear() }}", "is unsafe"),
    ],
)
def test_a_bad_template_is_refused(command, tmp_path, source, message):
    (tmp_path / "mine.jinja").write_text(source)
    result = command("dataset", "build", "hands_off", "--prompt", "mine.jinja", "--out", "data")
    assert (result.status, message in result.err, (tmp_path / "data").exists()) == (2, True, False)


@pytest.fixture(scope="module")
def spoken(tmp_path_factory):
    out = tmp_path_factory.mktemp("spoken") / "data"
    return sim.dataset.build(["multiple_risks", "microsleep"], out, rows=300, speech=1, language="both").path


def test_the_answer_to_the_driver_follows_from_the_readings(spoken, rows_in, label_of):
    speeds, massages = 0, set()
    for row in rows_in(spoken):
        (said, shown), reply = shown_in(row), row["messages"][-1]["content"]
        assert label_of(row)[: len(RULES(shown))] == [it[:2] for it in RULES(shown)] or row["language"] == "ko"
        if re.search(r"How fast a|my speed|current speed|속도 [얼알]", said or ""):
            assert int(re.search(r"\d+", reply)[0]) == pytest.approx(
                shown.context["get_vehicle_speed"]["value"], abs=0.5
            )
            speeds += 1
        elif re.search("massage|마사지|alarm|알람|경고음 꺼", said or "") and "cyclist" not in said:
            reading = shown.context["get_driver_drowsiness_status"]
            is_drowsy = reading["value"] and reading["confidence"] >= 0.6
            assert bool(re.search("Not while|않겠습니다", reply)) == is_drowsy
            massages.add(is_drowsy)
    assert speeds
    assert False in massages
    assert "model-written" in (spoken / "README.md").read_text("utf-8")


def test_the_tests_wordings_are_new_to_the_model(spoken, rows_in):
    trained, tested = ({shown_in(row)[0] for row in rows_in(spoken, it)} - {None} for it in ("train", "test"))
    assert len(trained) > 60
    assert not [said for said in tested if any(said.lower() in it.lower() for it in trained)]


def test_a_reply_with_another_number_is_wrong(spoken, rows_in):
    answers = [row["messages"][-1] for row in rows_in(spoken, "train")]
    assert sim.dataset.score(spoken, answers, split="train").accuracy == 1
    wrong = [it | {"content": re.sub(r"(?<= )\d+", "999", it["content"])} for it in answers]
    changed = sum(first != second for first, second in zip(answers, wrong, strict=True))
    assert sim.dataset.score(spoken, wrong, split="train").outcomes["wrong_reply"] == changed > 0


def test_speech_in_several_turns_passes_the_audit(tmp_path):
    built = sim.dataset.build("hands_off", tmp_path / "data", rows=20, speech=1, turns="multi")
    assert built.spoken > 10
    assert sim.dataset.audit(built.path).ok


def perfect(observation):
    return sim.Decision(RULES(observation), latency_ms=300)


def mute(observation):
    return sim.Decision([it for it in RULES(observation) if it.tool != "trigger_voice_prompt"], latency_ms=300)


@pytest.fixture(scope="module")
def like(tmp_path_factory):
    return sim.dataset.build("hands_off", tmp_path_factory.mktemp("like") / "data", rows=20, prompt="compact").path


def test_a_student_who_is_right_gives_no_pairs(simulate, like, tmp_path):
    built = sim.dataset.relabel(simulate("multiple_risks", policy=perfect), tmp_path / "more", like=like)
    assert (sum(built.pairs.values()), built.rows["train"] > 10) == (0, True)


def test_a_students_mistakes_become_rows_and_pairs(command, simulate, like, tmp_path, rows_in):
    import datasets

    drive = simulate("unresponsive_driver", policy=mute)
    assert command("dataset", "relabel", drive.path, "--like", like, "--out", "more").status == 0
    assert sim.dataset.audit(tmp_path / "more").ok
    pairs = datasets.load_dataset(str(tmp_path / "more"), "preferences", cache_dir=str(tmp_path / "cache"))["train"]
    rows, prompter = {row["id"]: row for row in rows_in(tmp_path / "more")}, Prompter.of_dataset(like)
    assert len(pairs) >= 3
    for pair in pairs:
        assert pair["prompt"] + pair["chosen"] == rows[pair["id"]]["messages"]
        assert pair["prompt"] == prompter(drive.observation(pair["t_ms"])).messages
        chosen, rejected = (
            {it["function"]["name"] for it in pair[key][0].get("tool_calls") or ()} for key in ("chosen", "rejected")
        )
        assert "trigger_voice_prompt" in chosen - rejected


def test_a_relabelled_episode_stays_in_the_split_that_the_first_set_gave_it(like, tmp_path, rows_in):
    sim.sweep(["hands_off"], episodes=10, workers=1, policy="none", out=tmp_path / "practice")
    more = sim.dataset.relabel(tmp_path / "practice", tmp_path / "more", like=like, twins=False).path
    first, second = (
        {row["episode"]: split for split in ("train", "validation", "test") for row in rows_in(folder, split)}
        for folder in (like, more)
    )
    shared = {episode: second[episode] for episode in first.keys() & second.keys()}
    assert shared.items() <= first.items()
    assert set(shared.values()) == {"train", "validation", "test"}


def test_drives_are_relabelled_in_their_own_language(simulate, built, tmp_path):
    drive = simulate("hands_off", language="ko")
    more = sim.dataset.relabel(drive, tmp_path / "more", like=built())
    assert (sum(more.pairs.values()), Prompter.of_dataset(more.path).options.language) == (0, "ko")
    with pytest.raises(sim.InputError, match="its calls were made in ko, not in en"):
        sim.dataset.relabel(drive, tmp_path / "other", like=built(), language="en")


def test_relabelling_never_replaces_its_model_dataset(command, simulate, like, tmp_path):
    own = shutil.copytree(like, tmp_path / "own")
    result = command("dataset", "relabel", simulate("hands_off").path, "--like", own, "--out", own, "--overwrite")
    assert (result.status, "do not replace it" in result.err) == (2, True)


def test_rules_with_timers_inside_timers_have_twins_too(tmp_path):
    fast, off = "get_vehicle_speed.value > 50", "get_steering_grip_status.value == false"
    whens = [f"(({fast} for 1s) and {off}) for 2s", f"({off} for 5s) until ({fast} for 3s)", f"{off} for 3s in 9s"]
    calls = ["request_safe_mode", "activate_hazard_warning_signals", "activate_wellness_massage"]
    rules = {call: {"when": when, "call": {call: {"enabled": True}}} for when, call in zip(whens, calls, strict=True)}
    (policy := tmp_path / "rules.json").write_text(json.dumps({"rules": rules}))
    built = sim.dataset.build("hands_off", tmp_path / "data", rows=80, policy=policy, prompt="compact")
    assert built.twins > 5
    assert sim.dataset.audit(built.path).checks["labels"].status == "passed"
