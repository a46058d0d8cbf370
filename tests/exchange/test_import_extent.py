"""A log that begins late, or has no date, in all that shows an import."""

import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from mcap.reader import make_reader
from rerun.chunk import RrdReader

import sim
from tests.analysis.test_timeline import Picture
from tests.exchange.logs import BRAKE, HUD, LANE, SPEED, action, contents, context, end, rows
from tests.playback.following import applied, recorded, validate

MINUTE = 60_000
FIRST, END = 58 * MINUTE, 60 * MINUTE
LATE = [
    context(FIRST, LANE, value=True),
    action(FIRST, HUD, BRAKE),
    context(FIRST + MINUTE // 2, LANE, value=False),
    action(FIRST + MINUTE, HUD, BRAKE),
    end(END),
]
UNDATED = [context(0, SPEED, value=50), context(MINUTE, SPEED, value=60), end(END)]
LIGHTS = "activate_hazard_warning_signals"
JOINED = {
    "type": "snapshot",
    "t_ms": FIRST,
    "reason": "connect",
    "actions": {LIGHTS: {"enabled": True}},
    "animations": [{"tool": LIGHTS, "started_ms": MINUTE}],
}


def as_first_released(recording, start="2026-02-04T09:00:00+09:00"):
    """The first release noted no `first_ms`, and always wrote a date."""
    manifest = {key: value for key, value in recording.manifest.items() if key != "first_ms"}
    (recording.path / "manifest.json").write_text(json.dumps(manifest))
    table = pq.read_table(part := recording.path / "episodes" / "part-000000.parquet")
    pq.write_table(table.set_column(table.column_names.index("start"), "start", pa.array([start])), part)
    return sim.load(recording.path)


@pytest.fixture(params=["now", "first release"])
def stored(request, imported):
    return lambda log: (sim.load if request.param == "now" else as_first_released)(imported(log).recording)


def test_a_late_log_is_measured_over_its_own_two_minutes(stored, command):
    recording = stored(LATE)
    timing = sim.timing(recording)
    data = timing.to_dict()
    assert (data["duration_ms"], data["warnings"], data["warnings_per_hour"]) == (2 * MINUTE, 2, 60)
    assert data["tools"][LANE]["active_share"] == 0.25
    assert timing.episodes["duration_ms"].to_list() == [2 * MINUTE]
    assert "2min, beginning at 58min" in command("info", recording.path).out
    assert "2min in all" in command("timing", recording.path).out
    assert rows(recording, "actions", "t_ms") == [(FIRST,), (FIRST + MINUTE,)]


def test_the_import_reports_the_logs_length(imported):
    assert imported(LATE).to_data()["duration_ms"] == 2 * MINUTE


def test_what_ran_before_the_log_counts_from_its_beginning(stored):
    recording = stored([JOINED, *LATE])
    assert recording.state(FIRST).animations[0]["started_ms"] == MINUTE
    assert sim.timing(recording).to_dict()["tools"][LIGHTS]["active_share"] == 1
    assert applied(sim.replay(recording, rate="max", until_ms=END - 1)) == recorded(recording, END - 1)


def test_a_snapshot_with_no_state_begins_the_log(imported):
    recording = imported([{"type": "snapshot", "t_ms": FIRST}, *LATE[-2:]]).recording
    assert sim.info(recording)["duration_ms"] == 2 * MINUTE


@pytest.mark.parametrize("from_ms", [None, 0])
def test_the_plot_shows_the_log_and_not_the_hour_before(stored, from_ms):
    texts = Picture(stored(LATE), from_ms=from_ms).texts
    assert texts[1] == "2min  ·  outcome: imported"
    assert "58min30s" in texts


def test_a_replay_begins_at_the_first_line_and_a_seek_to_0_goes_there(stored):
    player = sim.replay(stored(LATE), rate="max")
    snapshot, *messages = player
    assert (snapshot["t_ms"], snapshot["reason"], snapshot["context"][LANE]) == (FIRST, "begin", {"value": True})
    assert [it["play_ms"] for it in messages if it["type"] in ("action", "end")] == [0, MINUTE, 2 * MINUTE]
    player.seek(0)
    assert next(player)["t_ms"] == FIRST


def test_a_deadline_counts_from_the_first_line(stored, tmp_path):
    rule = {"name": "warns", "call": HUD, "within": "1s"}
    (rules := tmp_path / "rules.json").write_text(json.dumps({"checks": [rule]}))
    assert sim.check(stored(LATE), rules=rules)["warns"].status == "passed"


@pytest.mark.parametrize("opening", [[], [JOINED]])
@pytest.mark.parametrize("ending", [".jsonl", ".csv", ".mcap"])
def test_an_export_comes_back_as_late_and_as_undated(imported, tmp_path, ending, opening):
    first = imported([*opening, *LATE]).recording
    back = imported(sim.export(first, tmp_path / f"export{ending}"))
    assert (sim.info(back.recording)["duration_ms"], back.recording.episode().start) == (2 * MINUTE, None)
    assert contents(back.recording) == contents(first)
    assert back.findings == []


def test_no_date_is_made_up(stored, tmp_path):
    recording = stored(UNDATED)
    validate(snapshot := next(sim.replay(recording)))
    assert snapshot["start"] is None
    assert "Clock" not in Picture(recording).texts
    with sim.export(recording, tmp_path / "log.csv").open(encoding="utf-8-sig") as file:
        assert {row["start"] for row in csv.DictReader(file)} == {""}
    with sim.export(recording, tmp_path / "log.mcap").open("rb") as file:
        messages = [message for _, _, message in make_reader(file).iter_messages()]
    assert (messages[0].log_time, messages[-1].log_time) == (0, END * 10**6)
    assert "start" not in json.loads(messages[0].data)
    chunks = RrdReader(sim.export(recording, tmp_path / "log.rrd")).stream()
    assert {"time", "clock"} & {name for it in chunks for name in it.to_record_batch().schema.names} == {"time"}


def test_a_date_that_the_log_gives_is_kept(imported):
    default, other = "2026-02-04T09:00:00+09:00", "2025-12-24T17:00:00+01:00"
    recording = imported([{"type": "snapshot", "t_ms": 0, "start": default}, *UNDATED]).recording
    assert next(sim.replay(recording))["start"] == default
    assert "17:30" in Picture(as_first_released(recording, other)).texts
