"""What we write, as other programs' readers see it."""

import csv
import json
import struct
import subprocess
import sys
from datetime import datetime
from itertools import groupby

import duckdb
import foxglove
import jsonschema
import pytest
import zstandard
from mcap.reader import make_reader
from mcap.records import Chunk, MessageIndex
from mcap.stream_reader import StreamReader
from rerun import RecordingStream
from rerun.chunk import RrdReader

import sim
from tests.exchange.logs import BRAKE, HUD, SPEED, action, context, rows


def speed_changes(recording):
    samples = rows(recording, "context", "t_ms", f"{SPEED}.value")
    return [now for before, now in zip([(None, None), *samples], samples, strict=False) if now[1] != before[1]]


def test_json_lines_begin_with_a_snapshot_and_end_with_the_end(busy, tmp_path):
    path = sim.export(busy, tmp_path / "DRIVE.JSONL", only=[SPEED])
    first, *middle, last = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    assert (first["type"], last) == ("snapshot", {"type": "end", "t_ms": 60_000})
    assert [(it["t_ms"], it["state"]["value"]) for it in middle if "state" in it] == speed_changes(busy)[1:]


def test_duckdb_filters_the_csv(busy, tmp_path):
    path = sim.export(busy, tmp_path / "drive.csv")
    table = duckdb.read_csv(str(path), all_varchar=True).filter(f"tool = '{SPEED}' and type = 'context'")
    assert table.project('t_ms::int, "state.value"::double').fetchall() == speed_changes(busy)
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")


@pytest.mark.parametrize("only", [None, []])
def test_the_csv_has_each_true_quantity_in_its_column(busy, tmp_path, only):
    path = sim.export(busy, tmp_path / "drive.csv", truth=True, only=only)
    names = busy.schema("truth").names[2:]
    table = duckdb.read_csv(str(path)).filter("type = 'truth'").project(", ".join(f'"truth.{it}"' for it in names))
    assert table.fetchall() == [row for row, _ in groupby(rows(busy, "truth", *names))]


def test_text_stays_text_in_a_spreadsheet_and_numbers_stay_numbers(imported, tmp_path):
    texts = ["=1+1", "+x", "-x", "@x", "\t=1", "007", "TRUE", "March 5", "'", "-"]
    log = [action(0, HUD, {"message": text, "level": "info"}) for text in [*texts, "멈춰, 지금"]]
    log += [context(0, "get_ev_battery_thermal_status", temperature=-12.5, level="normal", cooling_active=False)]
    path = sim.export(imported([*log, action(0, "=cmd()", -1)]).recording, tmp_path / "drive.csv")
    with path.open(encoding="utf-8-sig", newline="") as file:
        table = list(csv.DictReader(file))
    assert [*filter(None, (row["arguments.message"] for row in table))] == [*(f"'{it}" for it in texts), "멈춰, 지금"]
    cells = {cell for row in table for cell in row.values()}
    assert {cell for cell in cells if cell.startswith(tuple("=+-@\t\r"))} == {"-12.5"}


def has_one_type(schema):
    inner = [*schema.get("properties", {}).values(), *([schema["items"]] if "items" in schema else [])]
    return schema["type"] in ("object", "array", "string", "number", "integer", "boolean") and all(
        map(has_one_type, inner)
    )


@pytest.mark.parametrize("from_ms", [0, 59_000])
def test_every_mcap_message_fits_its_plain_schema(busy, tmp_path, from_ms):
    with sim.export(busy, tmp_path / "drive.mcap", from_ms=from_ms, truth=True, events=True).open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        summary = reader.get_summary()
        schemas = {number: json.loads(schema.data) for number, schema in summary.schemas.items()}
        validators = {number: jsonschema.Draft7Validator(schema) for number, schema in schemas.items()}
        messages = list(reader.iter_messages())
    for schema in schemas.values():
        jsonschema.Draft7Validator.check_schema(schema)
        assert has_one_type(schema)
    for schema, channel, message in messages:
        assert (schema.encoding, channel.message_encoding) == ("jsonschema", "json")
        validators[schema.id].validate(json.loads(message.data))
    assert summary.statistics.message_count == len(messages)
    assert {channel.topic for channel in summary.channels.values()} >= {
        f"/context/{it}" for it in busy.registry.context
    }
    assert {index.compression for index in summary.chunk_indexes} == {"zstd"}


def test_an_mcap_reader_seeks_by_topic_and_real_time(busy, tmp_path):
    start_ns = int(datetime.fromisoformat(busy.episode().start).timestamp()) * 10**9
    with sim.export(busy, tmp_path / "drive.mcap").open("rb") as file:
        found = make_reader(file).iter_messages([f"/context/{SPEED}"], starting_at=start_ns + 30 * 10**9)
        speeds = [((it.log_time - start_ns) // 10**6, json.loads(it.data)["value"]) for _, _, it in found]
    assert speeds == [change for change in speed_changes(busy) if change[0] >= 30_000] != []


def test_mcap_message_indexes_point_at_their_messages(busy, tmp_path):
    count = 0
    with sim.export(busy, tmp_path / "drive.mcap").open("rb") as file:
        for record in StreamReader(file, emit_chunks=True).records:
            if isinstance(record, Chunk):
                data = zstandard.decompress(record.data, record.uncompressed_size)
            for log_time, offset in record.records if isinstance(record, MessageIndex) else ():
                assert struct.unpack_from("<B8xH4xQ", data, offset) == (5, record.channel_id, log_time)
                count += 1
        file.seek(0)
        assert count == make_reader(file).get_summary().statistics.message_count


def test_a_rejected_call_stays_off_its_tools_channel(imported, tmp_path):
    log = [action(0, HUD, BRAKE), action(5, HUD, {"level": 3})]
    with sim.export(imported(log).recording, tmp_path / "drive.mcap").open("rb") as file:
        topics = [channel.topic for _, channel, _ in make_reader(file).iter_messages()]
    assert (topics.count(f"/action/{HUD}"), topics.count("/rejected")) == (1, 1)


def test_rerun_reads_the_plots_the_lanes_and_the_layout(busy, tmp_path):
    reader = RrdReader(sim.export(busy, tmp_path / "drive.rrd", truth=True, events=True))
    chunks = list(reader.stream())

    def series(entity, component):
        batches = [it.to_record_batch() for it in chunks if it.entity_path == entity and not it.is_static]
        found = [row for batch in batches for row in batch.to_pylist()]
        return [(round(row["time"].total_seconds() * 1000), row[component][0]) for row in found]

    speeds = speed_changes(busy)
    assert series(f"/context/{SPEED}/value", "Scalars:scalars") == [*speeds, (60_000, speeds[-1][1])]
    lane = series(f"/animations/action/{HUD}", "StateChange:state")
    stops = [it["stop_ms"] for it in busy.spans().to_pylist() if it["tool"] == HUD]
    assert [t_ms for t_ms, state in lane if not state] == stops != []
    assert len(series("/log/calls", "TextLog:text")) == busy.row_count("actions")
    assert series("/truth/weather", "StateChange:state")[0] == rows(busy, "truth", "t_ms", "weather")[0]
    layout = str([it.to_record_batch().to_pylist() for it in reader.stream(store=reader.blueprints()[0])])
    assert all(view in layout for view in ("TimeSeries", "StateTimeline", "TextLog"))


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.mcap", "a.rrd"])
def test_only_an_earlier_export_is_replaced_and_only_on_request(busy, command, tmp_path, name):
    export = ("export", busy.path, name, "--only", SPEED)
    assert command(*export).out == f"{name}\n"
    assert "replace it with --overwrite" in command(*export).err
    assert command(*export, "--overwrite").status == 0
    (tmp_path / name).write_text("my notes")
    assert "left alone" in command(*export, "--overwrite").err
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "my notes")]


def test_an_unknown_ending_is_refused(busy, command):
    result = command("export", busy.path, "drive.json")
    assert result.status == 2
    assert "Did you mean '.jsonl'?" in result.err


def test_a_sweep_says_that_it_has_more_episodes(command, tmp_path):
    sim.sweep(["pedestrian_runs_out"], episodes=2, workers=1, out=tmp_path / "sweep")
    assert "episode 0 of 2" in command("export", "sweep", "first.jsonl").err
    assert "episode 0 of 2" in command("replay", "sweep", "--until", "0s").err
    assert command("export", "sweep", "second.jsonl", "--episode", 1).err == ""
    assert json.loads((tmp_path / "second.jsonl").read_bytes().splitlines()[0])["episode"] == 1


def test_an_interrupted_export_leaves_no_file_and_no_folder(busy, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sim.export(busy, tmp_path / "new" / "deeper" / "drive.csv", progress=interrupt)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("stretch", [[], ["--until", "0s"]], ids=["whole", "one instant"])
def test_an_mcap_file_that_cannot_be_written_names_the_cause_once(busy, tmp_path, stretch):
    resource = pytest.importorskip("resource")
    result = subprocess.run(
        [sys.executable, "-m", "sim", "export", busy.path, tmp_path / "drive.mcap", "--truth", *stretch],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        capture_output=True,
        text=True,
    )
    (said,) = result.stderr.splitlines()
    assert (result.returncode, "File too large" in said) == (1, True)
    assert list(tmp_path.iterdir()) == []


def test_a_file_that_appears_during_an_export_is_kept(busy, tmp_path):
    path = tmp_path / "drive.csv"
    with pytest.raises(sim.InputError, match="left alone"):
        sim.export(busy, path, progress=lambda *_: path.write_text("my notes"))
    assert [it.read_text() for it in tmp_path.iterdir()] == ["my notes"]


def test_another_programs_mcap_file_is_not_replaced(busy, tmp_path):
    foxglove.open_mcap(path := tmp_path / "theirs.mcap").close()
    with pytest.raises(sim.InputError, match="left alone"):
        sim.export(busy, path, overwrite=True)


def test_another_programs_rerun_file_is_not_replaced(busy, tmp_path):
    with RecordingStream("another program") as stream:
        stream.save(path := tmp_path / "theirs.rrd")
    with pytest.raises(sim.InputError, match="left alone"):
        sim.export(busy, path, overwrite=True)
