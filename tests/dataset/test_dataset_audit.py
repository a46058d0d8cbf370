import json

import pytest

import sim.dataset


@pytest.mark.parametrize("layout", ["openai", "functiongemma", "parquet"])
def test_what_is_built_passes(built, layout):
    report = sim.dataset.audit(built(layout))
    assert report.ok
    assert report.rows == {"train": 120, "validation": 15, "test": 15}


def with_arguments(row, change):
    function = row["messages"][-1]["tool_calls"][0]["function"]
    function["arguments"] = json.dumps(json.loads(function["arguments"]) | change)


def other_level(row, _):
    level = json.loads(row["messages"][-1]["tool_calls"][0]["function"]["arguments"])["level"]
    with_arguments(row, {"level": "warning" if level != "warning" else "danger"})


def leaked_in_another_order(row, test):
    row.update(test, id=row["id"], episode=row["episode"])
    for message in row["messages"]:
        if (message["content"] or "").startswith("{"):
            message["content"] = json.dumps(json.loads(message["content"]), sort_keys=True)


PLANTS = {
    "another level": (other_level, "labels", "and the policy gives"),
    "a lost call": (lambda row, _: row["messages"][-1].update(tool_calls=[], content="Fine."), "labels", "is no call"),
    "a leaked row": (lambda row, test: row.update(test, id=row["id"], episode=row["episode"]), "leakage", "prompt"),
    "the same in another order": (leaked_in_another_order, "leakage", "prompt"),
    "a leaked episode": (lambda row, test: row.update(episode=test["episode"]), "leakage", "is also in train"),
    "an invalid call": (lambda row, _: with_arguments(row, {"level": "loud"}), "schema", "'loud'"),
    "a call of no tool": (lambda row, _: row.update(tools=[]), "schema", "is not among the row's tools"),
    "a changed tool": (lambda row, _: row["tools"][0]["function"].pop("parameters"), "schema", "tools[0]: this is not"),
    "no messages": (lambda row, _: row.pop("messages"), "schema", "messages"),
}


@pytest.mark.parametrize(("plant", "check", "message"), PLANTS.values(), ids=PLANTS)
def test_a_planted_fault_fails_its_check(command, copy, rows_in, label_of, plant, check, message):
    rows = rows_in(copy, "train")
    row = next(row for row in rows if label_of(row) and "message" in label_of(row)[0][1])
    plant(row, rows_in(copy, "test")[0])
    (copy / "train.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    result = command("dataset", "audit", copy, "--json")
    checks = json.loads(result.out)["checks"]
    assert result.status == 1
    assert [name for name in checks if checks[name]["status"] == "failed"] == [check]
    assert message in checks[check]["examples"][0]


def test_a_reply_that_gives_another_reason_is_a_wrong_label(copy):
    text = (copy / "train.jsonl").read_text(encoding="utf-8")
    text = text.replace("No action is needed.", "No action: the reading is too uncertain.", 1)
    (copy / "train.jsonl").write_text(text, encoding="utf-8")
    assert sim.dataset.audit(copy).checks["labels"].faults == 1


def test_a_repeated_line_and_a_cut_one_are_named(command, copy):
    text = (copy / "test.jsonl").read_bytes()
    (copy / "test.jsonl").write_bytes(text + text.splitlines(keepends=True)[0] + text[:20])
    out = command("dataset", "audit", copy).out
    assert "test.jsonl:16: an earlier row has the same prompt" in out
    assert "test.jsonl:17: not valid JSON" in out
    assert "it has 17 rows, and was built with 15" in out


def test_training_rows_with_other_timers_are_still_a_leak(copy, rows_in):
    rows = [row for row in rows_in(copy, "train") if len(row["messages"]) == 3][:15]
    for number, row in enumerate(rows):
        shown = json.loads(row["messages"][1]["content"])
        shown["held_ms"]["get_lka_status.value"] = number + 1
        row["messages"][1]["content"] = json.dumps(shown)
        row.update(id=f"test-{number}", episode="another")
    (copy / "test.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert sim.dataset.audit(copy).checks["leakage"].examples == [
        "100.0% of test has a training row's decisive readings; the limit is 20%"
    ]


def test_limits_on_coverage_and_length_are_the_users(built):
    assert sim.dataset.audit(built()).checks["coverage"].status == "warning"
    checks = sim.dataset.audit(built(), min_rows=1, max_bytes=1000).checks
    assert "is in 0 rows, fewer than 1" in checks["coverage"].examples[0]
    assert checks["length"].faults == 150


def test_another_folder_is_no_dataset(command, tmp_path):
    result = command("dataset", "audit", tmp_path)
    assert (result.status, "not a dataset: it has no dataset.json" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("damage", "field"),
    [
        (lambda manifest: manifest["policy"].pop("name"), "policy.name"),
        (lambda manifest: manifest["tools"].update(context=[1]), "tools.context"),
        (lambda manifest: manifest.update(hold_out=3), "hold_out"),
    ],
)
def test_a_damaged_manifest_is_refused_by_its_field(command, copy, damage, field):
    manifest = json.loads((copy / "dataset.json").read_bytes())
    damage(manifest)
    (copy / "dataset.json").write_text(json.dumps(manifest))
    result = command("dataset", "audit", copy)
    assert (result.status, f"dataset.json: {field}" in result.err) == (2, True)
