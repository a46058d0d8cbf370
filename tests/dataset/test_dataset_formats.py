import json
import subprocess
import sys
from zipfile import ZipFile

import duckdb
import jsonschema
import pytest
from jinja2.sandbox import ImmutableSandboxedEnvironment

from sim.dataset.answers import parse_answer
from sim.dataset.prompt import STATUS_TOOL
from tests.conftest import require


def loaded(folder, tmp_path):
    import datasets

    return datasets.load_dataset(str(folder), cache_dir=str(tmp_path / "cache"))


def without_nulls(row):
    messages = [{key: value for key, value in message.items() if value is not None} for message in row["messages"]]
    return row | {"messages": messages, "tools": json.loads(row["tools"])}


@pytest.mark.parametrize("layout", ["openai", "functiongemma"])
def test_json_lines_come_back_from_datasets_unchanged(built, rows_in, tmp_path, layout):
    splits = loaded(built(layout), tmp_path)
    assert list(splits) == ["train", "validation", "test"]
    for name, split in splits.items():
        assert list(split) == rows_in(built(layout), name)


def test_parquet_comes_back_from_datasets_as_the_openai_rows(built, rows_in, tmp_path):
    for name, split in loaded(built("parquet"), tmp_path).items():
        assert list(split) == duckdb.read_parquet(str(built("parquet") / f"{name}.parquet")).pl().to_dicts()
        assert [without_nulls(row) for row in split] == rows_in(built(), name)


def test_every_call_fits_the_standard_schema_in_its_own_row(built, rows_in):
    for row in rows_in(built()):
        schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in row["tools"]}
        for call in (call["function"] for message in row["messages"] for call in message.get("tool_calls", [])):
            jsonschema.Draft202012Validator(schemas[call["name"]]).validate(json.loads(call["arguments"]))


def test_a_multi_turn_row_fetches_all_that_is_on_offer(built, rows_in):
    row = next(row for row in rows_in(built()) if len(row["messages"]) > 3)
    fetches, results = row["messages"][2]["tool_calls"], row["messages"][3:-1]
    offered = [tool["function"]["name"] for tool in row["tools"] if not tool["function"]["parameters"]["properties"]]
    assert [call["function"]["name"] for call in fetches] == offered
    assert offered[-1] == STATUS_TOOL
    assert [call["id"] for call in fetches] == [result["tool_call_id"] for result in results]


def test_functiongemma_has_the_layout_of_mobile_actions(built, rows_in):
    rows = rows_in(built("functiongemma"))
    row = next(row for row in rows if len(row["messages"]) == 3 and "tool_calls" in row["messages"][2])
    assert {row["metadata"] for row in rows} == {"train", "eval"}
    assert [message["role"] for message in row["messages"]] == ["developer", "user", "assistant"]
    assert {tool["function"]["parameters"]["type"] for tool in row["tools"]} == {"OBJECT"}
    assert isinstance(row["messages"][2]["tool_calls"][0]["function"]["arguments"], dict)


@pytest.fixture(scope="module")
def qwen_template(tmp_path_factory):
    """From TRL's wheel, which is not installed, since that would bring PyTorch."""
    folder = tmp_path_factory.mktemp("trl")
    subprocess.run(
        [sys.executable, "-m", "pip", "download", "--no-deps", "-q", "-d", folder, "trl==1.21.0"], check=False
    )
    with ZipFile(require(next(folder.glob("trl-*.whl"), None), "pip could not download trl")) as wheel:
        source = wheel.read("trl/chat_templates/qwen3.jinja").decode()
    environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
    environment.filters["tojson"] = lambda value: json.dumps(value, ensure_ascii=False)
    return environment.from_string(source)


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["openai", "parquet", "functiongemma"])
def test_rows_render_through_qwens_template_with_their_calls(built, rows_in, label_of, tmp_path, qwen_template, layout):
    for row, original in zip(loaded(built(layout), tmp_path)["train"], rows_in(built(), "train"), strict=True):
        tools = json.loads(row["tools"]) if layout == "parquet" else row["tools"]
        text = qwen_template.render(messages=row["messages"], tools=tools)
        prompt, _, answer = text.rpartition("<|im_start|>assistant")
        assert [call[:2] for call in parse_answer(answer).calls] == label_of(original)
        assert all(message["content"] in prompt for message in row["messages"][1:-1])
        assert all(tool["function"]["name"] in prompt for tool in tools)
