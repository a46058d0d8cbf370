import json

import pytest

import sim.dataset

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
    assert list(result["outcomes"].values()) == [2, 1, 2, 2, 1, 3, 4]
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


def test_an_answer_under_an_unknown_key_does_not_pass_for_the_label(built, rows_in):
    with pytest.raises(sim.InputError, match="'pred' is not read"):
        sim.dataset.score(built(), [{**row, "pred": "No."} for row in rows_in(built(), "test")])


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
