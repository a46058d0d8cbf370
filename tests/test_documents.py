import json

import pytest

from sim.errors import InputError
from sim.files.documents import Document

TEXT = "name: 야간 운전\nlka: off\nclock: 1:30\ncount: 010\nstart: 2026-02-04T23:27:00+09:00\n"
DATA = {"name": "야간 운전", "lka": "off", "clock": "1:30", "count": 10, "start": "2026-02-04T23:27:00+09:00"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_yaml_1_2_as_editors_save_it(tmp_path, encoding, newline):
    path = tmp_path / "file.yaml"
    path.write_text(TEXT, encoding=encoding, newline=newline)
    assert Document.read(path).data == DATA


@pytest.mark.parametrize("name", ["file.yaml", "file.json"])
def test_an_emoji_as_json_escapes_it_is_one_character(tmp_path, name):
    data = {"description": "Tired 😴", "🚗": ["🛑🛑"]}
    (tmp_path / name).write_text(json.dumps(data))
    assert Document.read(tmp_path / name).data == data


def test_what_one_reader_changes_the_next_does_not_see():
    Document.parse("steps: [{at: 1s}]").data["steps"][0]["at"] = "2s"
    assert Document.parse("steps: [{at: 1s}]").data == {"steps": [{"at": "1s"}]}


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("f.yaml", "a: 1\na: 2\n", r"f.yaml:2: .*duplicate key"),
        ("f.yaml", "a: [1\nb: 2\n", r"f.yaml:2: not valid YAML"),
        ("f.yaml", "a: !!python/object/apply:os.getcwd []\n", r"f.yaml:1: not valid YAML"),
        ("f.yaml", ALIAS_BOMB, "limit of 200,000 values"),
        ("f.yaml", "a: &a [*a]\n", "limit of 30 levels"),
        ("f.yaml", "[" * 600, "limit of 30 levels"),
        ("f.yaml", "#" * 1_000_001, "limit of 1,000,000 bytes"),
        ("f.json", '{"a": 1,\n"a": 2}', "'a' is given twice"),
        ("f.json", "\n", "not valid JSON: it is empty"),
        ("f.json", '{"a": 1,\n}', r"f.json:2: not valid JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_cannot_be_trusted_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        Document.read(tmp_path / name)
