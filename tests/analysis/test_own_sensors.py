"""An analysis reads the sensors that a recording ran with, whatever is installed today."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sim
from sim.files import bundled
from tests.analysis.test_timeline import Picture
from tests.tools.test_own_tools import with_tyre

EXAMPLE = Path(__file__).parents[2] / "recordings" / "example"
TYRE = "get_tyre_pressure"
CHANNEL = {"field": "value", "calm": 240, "alarm": 150}
GRADED = CHANNEL | {"graded": "level", "thresholds": [200, 150], "hysteresis": 5}

# Prints the installed table's figure that the test changes, and then all that the analyses give for some recordings.
ANALYSE = """
import hashlib, json, pathlib, sys
from sim.files import bundled
bundled.TOOL_SCHEMA = pathlib.Path(sys.argv[1])
import sim
print(sim.load_registry().sensors.tools["get_forward_collision_risk"].delay)
for path in sys.argv[2:]:
    print(json.dumps([sim.timing(path).to_dict(), sim.compare(path, path).to_dict(), sim.check(path).to_data()]))
    print(hashlib.sha256(sim.plot(path, "picture.png", overwrite=True).read_bytes()).hexdigest())
"""


def test_a_format_1_recording_gives_the_figures_of_the_release_that_made_it():
    released = json.loads(Path(__file__).with_name("example_figures.json").read_text(encoding="utf-8"))
    assert sim.load(EXAMPLE).manifest["format_version"] == 1
    timing, info = sim.timing(EXAMPLE).to_dict(), sim.info(EXAMPLE)
    assert {key: timing[key] for key in released["timing"]} == released["timing"]
    assert {key: info[key] for key in released["info"]} == released["info"]
    report = sim.check(EXAMPLE)
    changed = {"collision_braking_lead": "not applicable"}  # It now needs the time to contact, which was not recorded.
    assert {name: report[name].status for name in released["check"]} == released["check"] | changed


@pytest.mark.slow
def test_changing_the_installed_table_changes_no_figure_and_no_picture(simulate, tmp_path):
    changed = shutil.copytree(bundled.TOOL_SCHEMA, tmp_path / "changed")
    table = (changed / "sensors.yaml").read_text(encoding="utf-8")
    for old, new in (("delay: 100ms", "delay: 2s"), ("[0.4, 0.7]", "[0.2, 0.9]"), ("kind: ", "kind: other_")):
        assert old in table
        table = table.replace(old, new)
    (changed / "sensors.yaml").write_text(table, encoding="utf-8")
    recordings = EXAMPLE, simulate("sudden_braking").path

    def analyse(installed):
        command = [sys.executable, "-c", ANALYSE, installed, *recordings]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.splitlines()

    (delay, *before), (changed_delay, *after) = analyse(bundled.TOOL_SCHEMA), analyse(changed)
    assert (delay, changed_delay) == ("100", "2000")
    assert after == before


@pytest.fixture
def leak(simulate, tmp_path):
    """A tyre loses 10 kPa a second from 240, so its hazard begins at 4 s. Its tool reports from `report_ms` on.

    The truth, the hazard and the sensor are written in afterwards, so that every time is known.
    """
    with_tyre(tmp_path)

    def record(report_ms, channel=GRADED, thresholds=None, parameters=None):
        states = {0: {"value": 240, "level": "low"}, report_ms: {"value": 195, "level": "mid"}}
        states[1000] = {"value": 230, "level": "low"}
        pins = [{"at": f"{at}ms", "pin": TYRE, "with": state} for at, state in sorted(states.items())]
        path = simulate({"duration": "10s", "sensors": "perfect", "timeline": pins}, tools=tmp_path, policy="none").path

        def rewrite(table, change):
            [file] = (path / table).glob("*.parquet")
            pq.write_table(change(pq.read_table(file)), file)

        hazard = {"episode": 0, "t_ms": 4000, "kind": "flat_tyre", "tool": TYRE}
        rewrite("hazards", lambda rows: pa.Table.from_pylist([hazard], rows.schema))
        rewrite("truth", lambda rows: rows.append_column("tyre_kpa", [240 - rows["t_ms"].to_numpy() / 100]))
        episode = {"parameters": json.dumps(parameters or {})}
        rewrite("episodes", lambda rows: pa.Table.from_pylist([rows.to_pylist()[0] | episode], rows.schema))

        manifest = json.loads((path / "manifest.json").read_text(encoding="utf-8"))
        number = next(column for column in manifest["truth"] if column["name"] == "speed_kph")
        manifest["truth"].append(number | {"name": "tyre_kpa", "unit": "kPa"})
        manifest["sensors"]["tools"][TYRE] = {
            "delay": "500ms",
            "hazard": {"kind": "flat_tyre", "when": "truth.tyre_kpa <= 200"},
            "channels": {"tyre_kpa": channel},
        }
        manifest["scenarios"][0]["file"]["sensors"] = {TYRE: {"thresholds": thresholds}} if thresholds else {}
        (path / "manifest.json").write_text(json.dumps(manifest), encoding="utf-8")
        return sim.load(path)

    return record


def outcome(recording):
    timing = sim.timing(recording, only=TYRE)
    return *timing.chain.select("kind", "status", "latency_ms").row(0), timing.to_dict()["false_alarms"]


@pytest.mark.parametrize("channel", [GRADED, CHANNEL], ids=["with levels", "a bare number"])
def test_a_users_tool_on_their_own_quantity_is_timed(leak, channel):
    assert outcome(leak(4500, channel)) == ("flat_tyre", "detected", 500, 0)


@pytest.mark.parametrize(
    ("settings", "early"),
    [
        # A report at 3 s shows the truth of 2.5 s, which is 215 kPa. The margin is 5 kPa.
        ({}, False),
        ({"thresholds": [210, 150]}, True),
        ({"thresholds": [209, 150]}, False),
        ({"thresholds": ["$soft", 150], "parameters": {"soft": 210}}, True),
        ({"thresholds": [215, 150], "channel": GRADED | {"hysteresis": 0}}, True),
    ],
)
def test_an_early_report_counts_if_the_truth_was_near_the_sensors_own_threshold(leak, settings, early):
    expected = ("detected", -1000, 0) if early else ("already_reported", None, 1)
    assert outcome(leak(3000, **settings))[1:] == expected


def test_an_early_report_counts_near_the_hazards_threshold_if_that_is_the_milder(leak):
    recording = leak(3900, GRADED | {"hysteresis": 6}, thresholds=[170, 150])  # It shows 206 kPa.
    assert outcome(recording)[1:] == ("detected", -100, 0)


def test_a_users_tool_is_drawn_with_its_truth_its_hazard_and_the_episodes_thresholds(leak):
    usual = set(Picture(leak(4500)).texts)
    assert {"Tyre pressure", "kPa", "truth", "reported", "true hazard", "mid ≤ 200", "high ≤ 150"} <= usual
    own = set(Picture(leak(4500, thresholds=["$soft", 160], parameters={"soft": 210})).texts)
    assert {"mid ≤ 210", "high ≤ 160"} <= own
    assert "mid ≤ 200" not in own
