import json

import pytest

import sim.dataset
from sim.dataset.meanings import meant

BELTS, HUD = "pre_tension_safety_belts", "trigger_hud_warning"
TIGHTEN, BRAKE = (BELTS, {"enabled": True, "level": "mid"}), (HUD, {"message": "Brake now", "level": "danger"})


def calling(*calls):
    listed = [{"function": {"name": name, "arguments": json.dumps(arguments)}} for name, arguments in calls]
    return {"role": "assistant", "content": "" if calls else "Nothing to do.", "tool_calls": listed}


CASES = [
    ([TIGHTEN, BRAKE], calling(BRAKE, TIGHTEN), "right_call"),
    (
        [BRAKE],
        f"<start_function_call>call:{HUD}{{level:<escape>danger<escape>,message:<escape>Stop!<escape>}}",
        "right_call",
    ),
    ([], "All is well.", "right_abstention"),
    ([BRAKE], calling(), "missed_call"),
    ([TIGHTEN, BRAKE], calling(BRAKE), "missed_call"),
    ([], calling(BRAKE), "needless_call"),
    ([BRAKE], calling(BRAKE, BRAKE), "needless_call"),
    ([BRAKE], calling(("honk", {})), "wrong_tool"),
    ([TIGHTEN], calling((BELTS, {"enabled": False, "level": "mid"})), "wrong_argument"),
    ([TIGHTEN], calling((BELTS, {"enabled": 1, "level": "mid"})), "wrong_argument"),
    ([BRAKE], calling((HUD, {"message": " ", "level": "danger"})), "wrong_argument"),
    ([BRAKE], '<tool_call>{"name": "trigger_hud', "unparsable"),
    ([], " ", "unparsable"),
    ([], {"role": "assistant", "content": None}, "unparsable"),
    ([], "<tool_call>nothing</tool_call>", "unparsable"),
]


def save(path, values):
    path.write_text("".join(json.dumps(value) + "\n" for value in values))
    return path


def test_each_kind_of_mistake_is_kept_apart(command, copy, rows_in, tmp_path):
    rows = rows_in(copy, "test")[: len(CASES)]
    for row, (label, _, _) in zip(rows, CASES, strict=True):
        row["messages"][-1] = calling(*label)
    save(copy / "test.jsonl", rows)
    answers = save(tmp_path / "answers.jsonl", [answer for _, answer, _ in CASES])
    result = json.loads(command("dataset", "score", copy, answers, "--json").out)
    assert result["accuracy"] == 3 / 15
    assert [mistake["outcome"] for mistake in result["mistakes"]] == [outcome for _, _, outcome in CASES[3:]]
    assert list(result["outcomes"].values()) == [2, 1, 2, 2, 1, 3, 4, 0]
    # expected, right, missed, needless, wrong argument, unparsable
    assert {name: list(counts.values()) for name, counts in result["tools"].items()} == {
        BELTS: [4, 1, 1, 0, 2, 0],
        HUD: [8, 4, 2, 2, 1, 1],
        "honk": [0, 0, 0, 1, 0, 0],
    }
    assert result["mistakes"][5]["detail"] == f"{BELTS}: enabled: expected true, got false"
    assert "20.0% of 15 rows are right." in command("dataset", "score", copy, answers).out


@pytest.mark.parametrize("layout", ["openai", "functiongemma", "parquet"])
def test_the_rows_themselves_score_full_marks_in_any_order(built, rows_in, layout):
    assert sim.dataset.score(built(layout), rows_in(built(), "test")[::-1]).accuracy == 1


@pytest.mark.parametrize("key", ["generated_text", "model_output"])
def test_the_label_of_a_row_in_a_trainers_layout_does_not_pass_for_the_answer(built, rows_in, key):
    rows = [
        {"id": it["id"], "prompt": it["messages"][:-1], "completion": it["messages"][-1:], key: "Fine."}
        for it in rows_in(built(), "test")
    ]
    with pytest.raises(sim.InputError, match="put the model's answer under `prediction`"):
        sim.dataset.score(built(), rows)
    assert sim.dataset.score(built(), [it | {"prediction": it[key]} for it in rows]).outcomes["right_call"] == 0


def test_an_answer_under_an_unknown_key_does_not_pass_for_the_label(built, rows_in):
    with pytest.raises(sim.InputError, match="'pred' is not read"):
        sim.dataset.score(built(), [{**row, "pred": "No."} for row in rows_in(built(), "test")])


@pytest.mark.parametrize(
    "answer",
    [
        f'<|channel|>commentary to=functions.{HUD} <|message|>{{"level":"info"}}<|call|>',
        '<|tool_call_begin|>functions.honk:0<|tool_call_argument_begin|>{"loud":true}<|tool_call_end|>',
        '<invoke name="honk"><parameter name="loud">true</parameter></invoke>',
        f"I would use {HUD} here.",
        "Next: **trigger\\_hud\\_warning**",
        "TriggerHudWarning, danger",
        f'{{"response": "Careful.", "action": "{HUD}"}}',
        "<end_of_turn>",
        "<think>Hm.</think>\n<|eot_id|></s>",
        {"message": {"role": "assistant", "content": "The car"}, "done_reason": "length"},
        {"message": {"role": "assistant", "content": "The car"}, "done": False},
        {"role": "assistant", "content": [{"type": "text", "text": "The car"}], "stop_reason": "max_tokens"},
        {"status": "incomplete", "output": [{"role": "assistant", "content": [{"text": "The car"}]}]},
        {"output": "Rate limit reached", "error": "429"},
    ],
)
def test_only_a_finished_reply_that_names_no_action_is_an_abstention(built, rows_in, answer):
    rows = len(rows_in(built(), "test"))
    assert sim.dataset.score(built(), [answer] * rows).outcomes["unparsable"] == rows


@pytest.mark.parametrize(
    "answer",
    [
        "No action is needed.<|im_end|>",
        "[]",
        f"<think>Is {HUD} due? No.</think>All is well: get_vehicle_speed is < 50, and there is no need to warn.",
        {"message": {"role": "assistant", "content": "필요 없음"}, "done": True, "done_reason": "stop", "error": None},
        {"choices": [{"message": {"content": "Fine.", "refusal": None}, "finish_reason": "stop", "stop_reason": 106}]},
    ],
)
def test_a_plain_reply_is_an_abstention(built, rows_in, label_of, answer):
    rows = rows_in(built(), "test")
    quiet = sum(not label_of(row) for row in rows)
    assert sim.dataset.score(built(), [answer] * len(rows)).outcomes["right_abstention"] == quiet > 0


def perfect(rows, key, name):
    return [{key: name(at, row), "output": row["messages"][-1]} for at, row in enumerate(rows)]


@pytest.mark.parametrize(
    ("key", "name"),
    [("id", lambda at, _: at), ("custom_id", lambda at, _: f"request-{at + 1}"), ("idx", lambda at, _: str(at))],
)
def test_ids_that_are_no_rows_are_matched_by_order_only_if_they_count_up(built, rows_in, key, name):
    answers = perfect(rows_in(built(), "test"), key, name)
    assert sim.dataset.score(built(), answers).accuracy == 1
    with pytest.raises(sim.InputError, match=f"{key}: .* is no row's id, .* such as test-1"):
        sim.dataset.score(built(), answers[::-1])


def test_a_rows_id_counts_under_any_key_and_a_servers_own_does_not(built, rows_in):
    rows = rows_in(built(), "test")
    assert sim.dataset.score(built(), perfect(rows, "source", lambda _, row: row["id"])[::-1]).accuracy == 1
    assert sim.dataset.score(built(), perfect(rows, "id", lambda at, _: f"chatcmpl-{at * 7}")).accuracy == 1


def test_a_users_hashes_are_not_taken_for_a_servers_ids(built, rows_in):
    answers = perfect(rows_in(built(), "test"), "id", lambda at, _: f"{at * 7:032x}")
    assert sim.dataset.score(built(), [it | {"object": "chat.completion"} for it in answers]).accuracy == 1
    with pytest.raises(sim.InputError, match="is no row's id"):
        sim.dataset.score(built(), answers)


def test_rows_that_were_renamed_are_matched_by_their_new_ids(copy, rows_in):
    rows = [row | {"id": f"mine/{row['id']}"} for row in rows_in(copy, "test")]
    save(copy / "test.jsonl", rows)
    assert sim.dataset.score(copy, rows[::-1]).accuracy == 1


def test_a_file_saved_on_windows_scores_the_same(built, tmp_path):
    lines = (built() / "test.jsonl").read_bytes().replace(b"\n", b"\r\n\r\n")
    (tmp_path / "answers.jsonl").write_bytes(b"\xef\xbb\xbf" + lines)
    assert sim.dataset.score(built(), tmp_path / "answers.jsonl").accuracy == 1


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("", "expected an answer for each row of test: 15, got 14"),
        ('{"id": "test-1", "output": ""}', ":15: id: test-1 has been answered already"),
        ('{"id": "train-1", "output": ""}', "test has no row train-1"),
        ('{"output": ""}', "this one has none"),
        ('{"id": "test-15", "outp', ":15: not valid JSON"),
    ],
)
def test_answers_that_do_not_match_the_rows_are_refused(command, built, rows_in, tmp_path, last, message):
    answers = save(tmp_path / "answers.jsonl", rows_in(built(), "test")[:-1])
    answers.write_text(answers.read_text() + last)
    result = command("dataset", "score", built(), answers)
    assert result.status == 2
    assert message in result.err


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("Please reduce your speed.", "Slow down"),
        ("BRAKE!", "Brake now"),
        ("Watch the road", "Keep your eyes on the road"),
        ("Put your hands on the steering wheel", "Hold the wheel"),
        ("There is a car in the blind spot", "Vehicle in your blind spot"),
        ("속도를 낮추세요", "Slow down"),
        ("Speed up, all is clear", None),
        ("Do not brake now", None),
        ("Take your hands off the wheel", None),
        ("제동하지 마세요", None),
        ("Nice weather today", None),
    ],
)
def test_a_message_means_the_nearest_of_the_policys(text, meaning):
    messages = ["Slow down", "Brake now", "Keep your eyes on the road", "Hold the wheel", "Vehicle in your blind spot"]
    assert meant(text, messages) == ({meaning} if meaning else set())


def test_answers_with_the_wrong_words_are_wrong(built, rows_in, label_of):
    rows = rows_in(built(), "train")
    answers = [
        calling(
            *(
                (name, it | {"message": "Speed up, all is clear"} if "message" in it else it)
                for name, it in label_of(row)
            )
        )
        for row in rows
    ]
    with_message = sum(any("message" in arguments for _, arguments in label_of(row)) for row in rows)
    assert sim.dataset.score(built(), answers, split="train").outcomes["wrong_argument"] == with_message > 0
