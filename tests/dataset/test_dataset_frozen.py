"""Datasets as released versions wrote them. Never build these again: users have such folders."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

import sim
import sim.dataset
from sim.dataset.answers import parse_answer
from sim.dataset.prompt import Prompter
from tests.limits.mutations import mistyped, mutated, randoms

FORMAT_1, FORMAT_2 = (Path(__file__).with_name(f"format_{it}") for it in (1, 2))


def test_a_dataset_of_format_1_opens_whole():
    report = sim.dataset.audit(FORMAT_1)
    assert (report.ok, report.checks["labels"].status, report.checks["tokens"].status) == (True, "passed", "warning")
    assert sim.dataset.score(FORMAT_1, FORMAT_1 / "test.jsonl").accuracy == 1
    prompter = Prompter.of_dataset(FORMAT_1)
    assert (prompter.actions.size, prompter.readings.size) == (10, 10)


def test_a_dataset_of_format_2_opens_whole_and_prompts_a_model_as_its_rows_do(rows_in):
    report = sim.dataset.audit(FORMAT_2)
    assert (report.ok, report.checks["labels"].status, sum(report.rows.values())) == (True, "passed", 8)
    assert sim.dataset.score(FORMAT_2, FORMAT_2 / "train.jsonl", split="train").accuracy == 1
    prompters = {it: Prompter.of_dataset(FORMAT_2, language=it) for it in ("en", "ko")}
    for row in rows_in(FORMAT_2):
        prompt = prompters[row["language"]](sim.Observation(**json.loads(row["observation"])), inquiry=row["inquiry"])
        assert (prompt.messages, prompt.tools) == (row["messages"][:2], row["tools"])


@pytest.fixture
def damaged(tmp_path):
    return shutil.copytree(FORMAT_2, tmp_path / "damaged")


def test_a_manifest_with_a_slip_is_refused_or_works(damaged):
    manifest, counts = json.loads((damaged / "dataset.json").read_bytes()), Counter()
    for random in randoms(8):
        key = random.choice(["speech", "speech", "prompt", "rows", "languages", "turns"])
        slip = mutated({key: manifest[key], "spare": 0}, random)
        (damaged / "dataset.json").write_text(json.dumps(manifest | {key: None} | slip))
        try:
            counts[sim.dataset.audit(damaged).ok] += 1
        except sim.InputError:
            counts["refused"] += 1
    assert counts["refused"]
    assert counts[True]


def test_the_audit_reads_on_past_rows_with_slips(damaged, rows_in):
    rows, lines = rows_in(FORMAT_2, "train"), []
    for random in randoms(150):
        system, user, answer = (row := random.choice(rows))["messages"]
        shown = json.loads(row["observation"])
        slips = [
            {"observation": json.dumps(mutated(shown, random))},
            {"messages": [system, user | {"content": mistyped(user["content"], random)}, answer]},
            mutated({"messages": row["messages"], "inquiry": row["inquiry"]}, random),
        ]
        lines.append(json.dumps(row | random.choice(slips)))
    (damaged / "train.jsonl").write_text("\n".join(lines))
    report = sim.dataset.audit(damaged)
    assert report.rows["train"] == len(lines)
    assert 1 < report.checks["schema"].faults < len(lines)
    assert report.checks["labels"].faults


@pytest.mark.parametrize(
    "text",
    [
        "<start_function_call>call:trigger_hud_warning{message:<escape>Brake<escape>,level:<escape>danger<escape>}",
        '<think>Hm</think><tool_call>{"name": "request_safe_mode", "arguments": {"enabled": true}}</tool_call>',
        '```json\n[{"name": "request_safe_mode", "arguments": {"enabled": true}}]\n```',
    ],
)
def test_a_mistyped_call_is_never_taken_for_an_abstention(text):
    actions = sim.load_registry().actions
    answers = [parse_answer(mistyped(text, random), actions) for random in randoms(100)]
    assert all(it.calls or it.problem for it in answers)
    assert {bool(it.problem) for it in answers} == {False, True}
