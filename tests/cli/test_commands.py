import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import sim
from sim.files import bundled

TOOLS_PAGE = (Path(__file__).parents[2] / "docs" / "tools.md").read_text(encoding="utf-8")


def test_run_makes_a_new_folder_each_time_and_says_where_the_files_are(command, tmp_path):
    first, second = command("run", "sudden_braking"), command("run", "sudden_braking", "--no-plot", "--json")
    assert (first.status, second.status) == (0, 0)
    assert (tmp_path / re.search(r"Timeline: +(.*)", first.out)[1]).read_bytes().startswith(b"\x89PNG")
    assert Path(json.loads(second.out)["path"]) == Path("recordings/sudden_braking-2")
    assert not (tmp_path / "recordings/sudden_braking-2/timeline.png").exists()


def test_run_reports_an_expectation_that_fails_and_does_not_fail_on_it(command):
    result = command("run", "sudden_braking", "--policy", "none", "--no-plot")
    assert result.status == 0
    assert re.search(r"failed +call trigger_hud_warning", result.out)


def test_info_counts_what_the_tables_hold(command, simulate):
    recording = simulate("sudden_braking", seed=4)
    summary = json.loads(command("info", recording.path, "--json").out)
    assert (summary["seed"], summary["duration_ms"], summary["rows"]["truth"]) == (4, 60_000, 601)
    assert summary["calls"] == recording.frame("actions")["tool"].value_counts().to_dict()
    assert "sudden_braking 1" in command("info", recording.path).out
    assert "there is no episode 3" in command("info", recording.path, "--episode", 3).err


def test_piped_output_is_utf_8_whatever_the_code_page(simulate):
    arguments = [sys.executable, "-m", "sim", "info", simulate({"name": "야간", "duration": "1s"}).path, "--json"]
    printed = subprocess.check_output(arguments, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert json.loads(printed)["scenarios"] == {"야간": 1}


def test_list_and_tools(command):
    names = [scenario["name"] for scenario in json.loads(command("list", "--json").out)]
    assert {"drowsy_night_drive", "sudden_braking", "daily_commute"} <= set(names)
    assert [tool["kind"] for tool in json.loads(command("tools", "--json").out)] == ["context"] * 25 + ["action"] * 25
    assert re.search(r"value +number +km/h", command("tools", "get_vehicle_speed").out)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "suden_braking"], "Did you mean 'sudden_braking'"),
        (["run", "missing.yaml"], "missing.yaml: there is no such scenario file"),
        (["run", "sudden_braking", "--duration", "90"], "duration: expected a duration with its unit"),
        (["run", "sudden_braking", "--seed", "-1"], "seed: expected a whole number"),
        (["run", "sudden_braking", "--set", "decl=3"], "Did you mean 'decel'"),
        (["run", "sudden_braking", "--set", "decel"], "expected NAME=VALUE"),
        (["run", "sudden_braking", "--policy", "defalt"], "Did you mean 'default'"),
        (["run", "sudden_braking", "--policy", "no_such_module:policy"], "cannot import no_such_module"),
        (["run", "sudden_braking", "--policy", "json:lods"], "Did you mean 'loads'"),
        (["run", "sudden_braking", "--policy", "mine.py"], "as mine:FUNCTION"),
        (["run", "sudden_braking", "--policy", "trace:policy"], "trace.py 'policy'"),
        (["run", "sudden_braking", "--tools", "nowhere"], "expected a folder with Context_tool_schema.json"),
        (["tools", "get_speed"], "Did you mean 'get_vehicle_speed'"),
        (["info", "nowhere"], "there is no such recording"),
    ],
)
def test_bad_arguments_exit_with_2_and_leave_nothing(command, tmp_path, arguments, message):
    result = command(*arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert not list(tmp_path.iterdir())


def test_a_51st_tool_is_driven_from_a_scenario_with_no_code(command, tmp_path):
    entry = json.loads(re.search(r"```json\n(.*?)```", TOOLS_PAGE, re.DOTALL)[1])
    triggers, scenario = re.findall(r"```yaml\n(.*?)```", TOOLS_PAGE, re.DOTALL)[:2]
    built_in = json.loads((bundled.TOOL_SCHEMA / "Context_tool_schema.json").read_text(encoding="utf-8"))
    (tmp_path / "my_tools").mkdir()
    (tmp_path / "my_tools/Context_tool_schema.json").write_text(json.dumps([*built_in, entry]))
    (tmp_path / "my_tools/animation_triggers.yaml").write_text(triggers)
    (tmp_path / "puncture.yaml").write_text(scenario)
    assert command("run", "puncture.yaml", "--tools", "my_tools", "--out", "rec").status == 0
    spans = sim.load(tmp_path / "rec").frame("spans").query("tool == 'get_tyre_pressure'")
    assert spans["start_ms"].tolist() == [20_000]


@pytest.mark.parametrize(
    ("words", "needed"),
    [
        ("--help", ""),
        ("list", ""),
        ("tools", ""),
        ("validate sudden_braking", "numpy"),
        ("run sudden_braking --no-plot --overwrite --out REC", "numpy numba pyarrow"),
        ("info REC", "numpy pyarrow"),
        ("check REC", "numpy pyarrow"),
        ("plot REC", "numpy pyarrow matplotlib"),
        ("timing REC", "numpy pyarrow polars"),
    ],
)
@pytest.mark.slow
def test_a_command_imports_no_heavy_library_that_it_does_not_need(simulate, words, needed):
    arguments = [simulate("sudden_braking").path if word == "REC" else word for word in words.split()]
    run = subprocess.run([sys.executable, "-X", "importtime", "-m", "sim", *arguments], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert run.returncode == 0
    assert imported & {"numpy", "numba", "pyarrow", "pandas", "polars", "matplotlib"} == set(needed.split())
