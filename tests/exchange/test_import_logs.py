"""Logs as other programs write them, good and bad."""

import json
from datetime import datetime

import pytest
from mcap.reader import make_reader
from mcap.writer import Writer

import sim
from tests.exchange.logs import BRAKE, HUD, LANE, SPEED, action, animation, context, end, rows, write_log

SEATS = "get_passenger_seat_occupancy"
GOOD = context(100, SPEED, value=50)
UNIX_MS = 1_770_215_220_000


def test_states_and_calls_at_any_millisecond_are_enough(imported):
    log = [
        context(3, LANE, value=True),
        action(17, HUD, BRAKE, thread="ui"),
        context(901, LANE, value=False),
        end(9000),
    ]
    result = imported(log)
    assert rows(result.recording, "animations", "t_ms", "tool", "event", "reason") == [
        (3, LANE, "start", None),
        (17, HUD, "start", None),
        (901, LANE, "stop", "condition"),
        (2017, HUD, "stop", "expired"),
    ]
    assert rows(result.recording, "episodes", "seed", "duration_ms") == [(None, 9000)]
    assert not result.conformance.judged


def test_a_call_is_the_policys_unless_the_log_says_otherwise(imported):
    log = [action(10, HUD, BRAKE), action(20, HUD, BRAKE, observed_ms=5), action(30, HUD, BRAKE, scripted=True)]
    assert rows(imported(log).recording, "actions", "observed_ms") == [(10,), (5,), (None,)]


@pytest.mark.parametrize(
    "line",
    [
        '{"type":"context","t_ms":T,"tool":"get_vehicle_speed","state":{"value":V}}',
        '{"type": "context", "t_ms" : T, "tool": "get_vehicle_speed", "state": {"value": V}}',
        '{"type":"context","tool":"get_vehicle_speed","state":{"value":V},"t_ms":T}',
        '{"sent":{"t_ms":7,"by":"ui"},"type":"context","t_ms":T,"tool":"get_vehicle_speed","state":{"value":V}}',
        '{"type":"context","t_ms":T.0,"tool":"get_vehicle_speed","state":{"value":V},"play_ms":T}',
    ],
)
def test_a_repeated_state_keeps_its_own_time_however_the_line_is_laid_out(imported, line):
    speeds = [(0, 50), (10, 60), (20, 50), (30, 50), (40, 60)]
    log = [line.replace("T", str(t_ms)).replace("V", str(speed)) for t_ms, speed in speeds]
    assert rows(imported(log).recording, "context", "t_ms", f"{SPEED}.value") == speeds


def test_a_state_lasts_across_blocks_and_the_last_of_an_instant_counts(imported):
    seats = {"seats": [{"seat": "driver", "occupied": True, "weight": 70}]}
    log = [context(0, SEATS, **seats), *(context(it // 2, SPEED, value=it % 90) for it in range(70_000))]
    samples = rows(imported(log).recording, "context", "t_ms", f"{SPEED}.value", f"{SEATS}.seats")
    assert [row[:2] for row in samples] == [(t_ms, (2 * t_ms + 1) % 90) for t_ms in range(35_000)]
    assert [json.loads(text) for text in {row[2] for row in samples}] == [seats["seats"]]


def test_a_missing_field_does_not_pass_as_a_repeat_of_a_null_one(imported):
    with pytest.raises(sim.InputError, match="2: arguments: this field is required"):
        imported([action(0, HUD, None), {"type": "action", "t_ms": 0, "tool": HUD}])


@pytest.mark.parametrize("layout", [{"use_chunking": False}, {"chunk_size": 500, "enable_data_crcs": True}])
def test_a_cut_that_another_program_wrote_keeps_its_latencies(imported, tmp_path, layout):
    log = [context(UNIX_MS + t_ms, SPEED, value=t_ms / 100) for t_ms in range(0, 2000, 100)]
    whole = imported([*log, action(UNIX_MS + 2000, HUD, BRAKE, observed_ms=UNIX_MS + 1700)]).recording
    with sim.export(whole, tmp_path / "whole.mcap").open("rb") as ours, (tmp_path / "cut.mcap").open("wb") as cut:
        writer = Writer(cut, **layout)
        writer.start()
        writer.add_attachment(0, 0, "notes.txt", "text/plain", b"notes")
        writer.add_message(writer.register_channel("/camera", "jpeg", 0), 0, b"\xff\xd8", 0)
        later_ns = int(datetime.fromisoformat(whole.episode().start).timestamp() + 1) * 10**9
        for _, channel, message in make_reader(ours).iter_messages():
            if message.log_time >= later_ns and not channel.topic.startswith("/animation"):
                writer.add_message(writer.register_channel(channel.topic, "json", 0), message.log_time, message.data, 0)
        writer.finish()
    back = imported(tmp_path / "cut.mcap").recording
    assert rows(back, "context", "t_ms", f"{SPEED}.value") == [(100 * it, 10 + it) for it in range(10)]
    assert rows(back, "actions", "t_ms", "observed_ms") == [(1000, 700)]


def test_rejected_calls_are_kept_and_not_animated(imported):
    result = imported([action(0, HUD, {"level": "danger"}), action(1, HUD, BRAKE, error="the display is off")])
    assert rows(result.recording, "actions", "t_ms", "error") == [
        (0, "message: this field is required"),
        (1, "the display is off"),
    ]
    assert result.rejections[0].endswith("log.jsonl:1: message: this field is required")
    assert result.recording.row_count("animations") == 0


def test_valid_utf_8_is_never_taken_for_another_encoding(imported):
    arguments = {"message": "\x80", "level": "info"}
    assert imported([action(0, HUD, arguments)]).recording.state(0).actions == {HUD: arguments}


def test_unix_times_count_from_the_first_line(imported):
    recording = imported([context(UNIX_MS, SPEED, value=1), action(UNIX_MS + 250.4, HUD, BRAKE)]).recording
    assert rows(recording, "episodes", "start", "duration_ms") == [("2026-02-04T14:27:00+00:00", 250)]


def test_a_snapshot_restores_what_still_shows_or_acts(imported):
    snapshot = {
        "type": "snapshot",
        "t_ms": 5000,
        "reason": "connect",
        "context": {SPEED: {"value": 50}},
        "actions": {HUD: BRAKE, "request_safe_mode": {"enabled": True}, "trigger_voice_prompt": BRAKE},
        "animations": [{"tool": HUD, "started_ms": 4500}],
    }
    recording = imported([snapshot, end(9000)]).recording
    assert (6500, HUD, "expired") in rows(recording, "animations", "t_ms", "tool", "reason")
    acting = {tool: status["in_effect"] for tool, status in recording.observation(5001).actions.items()}
    assert acting == {HUD: True, "request_safe_mode": True}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            context(100, "get_vehicle_sped", value=1),
            f"tool: unknown Context tool 'get_vehicle_sped'. Did you mean '{SPEED}'",
        ),
        (
            context(100, SPEED, valeu=1),
            "state.valeu: unknown field 'valeu'; expected one of: value. Did you mean 'value'",
        ),
        (context(100, SPEED, value="50"), "state.value: expected a valid number, got '50'"),
        (context(100, SPEED, value=float("nan")), "state.value: expected a finite number"),
        (context(100, LANE, value=1), "state.value: expected a valid boolean"),
        (context(100, "get_driver_gaze_direction", direction="foward"), "state.direction: unknown value 'foward'"),
        (GOOD | {"state": None}, "state: expected a mapping"),
        (GOOD | {"tool": []}, "tool: expected a valid string"),
        (GOOD | {"type": "contxt"}, "type: unknown type 'contxt'"),
        (GOOD | {"t_ms": None}, "t_ms: this field is required"),
        (GOOD | {"t_ms": "100"}, "t_ms: expected milliseconds as a number from 0, got '100'"),
        (GOOD | {"t_ms": 99}, "t_ms: time goes back from 100 to 99"),
        (GOOD | {"t_ms": UNIX_MS}, f"t_ms: {UNIX_MS} is over 10000h after the start"),
        ({"type": "action", "t_ms": 100, "tool": HUD}, "arguments: this field is required"),
        (action(100, HUD, BRAKE, observed_ms=101), "observed_ms: expected a time between the log's start and the call"),
        (action(100, HUD, BRAKE, observed_ms=50, scripted=True), "observed_ms: a scripted call follows no look"),
        (animation(100, HUD, "begin"), "event: unknown value 'begin'"),
        ({"type": "snapshot", "t_ms": 100, "context": {SPEED: {}}}, f"context.{SPEED}.value: this field is required"),
        ({"type": "snapshot", "t_ms": 100, "version": 2}, "version: these messages have version 2"),
        ('{"type": "context", "t_ms": 1', "expected one JSON object on each line"),
        ("[1, 2]", "expected a JSON object"),
        pytest.param("x" * 1_000_000, "a line must be shorter than 1,000,000 characters", id="long"),
    ],
)
def test_a_bad_line_is_named_and_leaves_nothing(command, tmp_path, line, message):
    write_log(tmp_path / "log.jsonl", [GOOD, "", line, GOOD])
    result = command("import", "log.jsonl", "--out", "new/rec")
    assert result.status == 2
    assert f"log.jsonl:3: {message}" in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["log.jsonl"]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ([], "expected at least one `context` or `action` message"),
        ([GOOD | {"t_ms": UNIX_MS / 1000}], "looks like Unix time in seconds"),
        ([GOOD | {"t_ms": UNIX_MS * 10**6}], "looks like Unix time in nanoseconds"),
        ([GOOD, end(100), GOOD], "3: the log ended on line 2"),
    ],
)
def test_a_log_that_cannot_be_placed_in_time_is_refused(imported, log, message):
    with pytest.raises(sim.InputError, match=message):
        imported(log)


def test_a_fault_late_in_a_long_log_spares_the_recording_to_be_replaced(imported, tmp_path):
    old = imported([GOOD]).recording
    lines = [f'{{"type":"context","t_ms":{t_ms},"tool":"{SPEED}","state":{{"value":9}}}}' for t_ms in range(40_000)]
    with pytest.raises(sim.InputError, match="40001: t_ms: time goes back"):
        sim.import_log(write_log(tmp_path / "long.jsonl", [*lines, GOOD]), old.path, overwrite=True)
    assert sim.load(old.path).state(100).context == {SPEED: {"value": 50}}


def test_a_missing_foreign_or_cut_off_file_is_refused(busy, command, tmp_path):
    whole = sim.export(busy, tmp_path / "whole.mcap").read_bytes()
    (tmp_path / "cut.mcap").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "text.mcap").write_text("not an MCAP file")
    messages = {"cut.mcap": "not a whole MCAP", "text.mcap": "not a whole MCAP", "no.csv": "cannot read the file"}
    for name, message in (messages | {"drive.rrd": "unknown file ending '.rrd'"}).items():
        result = command("import", name, "--out", "rec")
        assert result.status == 2
        assert f"{name}: {message}" in result.err


def test_what_a_player_says_of_itself_is_passed_over(imported):
    status, error = {"type": "status", "t_ms": 500, "paused": True}, {"type": "error", "message": "unknown control"}
    with_them = imported([context(0, SPEED, value=50), error, status, {"type": "end", "t_ms": 500}, status])
    assert rows(with_them.recording, "context", "t_ms", f"{SPEED}.value") == [(0, 50)]


def test_an_unknown_tool_points_to_the_option_for_ones_own(command, tmp_path):
    write_log(tmp_path / "log.jsonl", [context(0, "get_tyre_pressure", value=240)])
    assert "name the folder of its schema with --tools" in command("import", "log.jsonl", "--out", "rec").err
