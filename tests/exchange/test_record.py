"""`sim record`: a stream becomes the recording that was played, also through a kill or a lost connection."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from threading import Thread

import pyarrow.parquet as pq
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

import sim
from sim.exchange import capture
from sim.playback import send
from tests.conftest import PATIENCE_S
from tests.exchange.logs import BRAKE, HUD, SPEED, action, contents, context, end, rows, write_log
from tests.playback.following import in_background, recorded

DROP = object()


@contextmanager
def server_of(*connections):
    """Each connection gets the next list of messages, and is cut at DROP. Any after the last is refused."""
    waiting = list(connections)

    def handle(connection):
        with suppress(ConnectionClosed):
            for message in waiting.pop(0):
                if message is DROP:
                    connection.ping().wait()
                    connection.close_socket()
                    return
                connection.send(message if isinstance(message, str) else json.dumps(message))

    def refuse(connection, _request):
        return None if waiting else connection.respond(503, "gone")

    with serve(handle, "127.0.0.1", 0, process_request=refuse) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"ws://127.0.0.1:{server.socket.getsockname()[1]}"


def messages_of(recording, **options):
    return list(sim.replay(recording, rate="max", **options))


def gaps_of(recording):
    return [(t_ms, json.loads(it)["until_ms"]) for t_ms, it in rows(recording, "events", "t_ms", "detail")]


def test_a_stream_becomes_the_recording_that_was_played_however_often_it_is_committed(coverage, tmp_path, monkeypatch):
    monkeypatch.setattr(capture, "MOST_PENDING", 100)
    monkeypatch.setattr("sim.recording.writer.PARTS_IN_A_MERGE", 3)
    with server_of(messages_of(coverage)) as url:
        result = sim.record(f"{url}/stream?key=s3cret", tmp_path / "rec")
    assert contents(result.recording) == contents(coverage)
    assert (result.skipped, result.gaps, result.recording.complete) == (0, [], True)
    names = [it.name for it in sorted((tmp_path / "rec" / "context").iterdir())]
    assert len(names) < int(names[-1][5:11]) / 2
    assert pq.read_table(tmp_path / "rec" / "actions").num_rows == coverage.row_count("actions")
    assert "s3cret" not in json.dumps(result.recording.manifest)


def test_a_lost_connection_leaves_a_marked_gap(coverage, tmp_path):
    before, after = messages_of(coverage, until_ms=3000)[:-1], messages_of(coverage, from_ms=5000)
    with server_of([*before, DROP], [after[0] | {"reason": "connect"}, *after[1:]]) as url:
        result = sim.record(url, tmp_path / "rec")
    assert result.gaps == gaps_of(result.recording) == [(before[-1]["t_ms"], 5000)]
    for t_ms in (3000, 5000, 9000):
        assert recorded(result.recording, t_ms)["context"] == recorded(coverage, t_ms)["context"]


def test_a_gap_is_marked_without_a_snapshot_and_when_the_stream_never_returns(command):
    with server_of([context(0, SPEED, value=1), DROP], [context(900, SPEED, value=2), DROP]) as url:
        result = command("record", url, "--out", "rec", "--retry", "300ms")
    assert (result.status, "A gap from 0s to 900ms" in result.out) == (1, True)
    assert gaps_of(sim.load("rec")) == [(0, 900), (900, None)]
    assert sim.load("rec").episode().outcome == "incomplete"


def test_bad_messages_are_named_and_cost_no_others(command):
    stream = [context(0, SPEED, value=1), "{", context(50, SPEED, value="x"), action(100, HUD, BRAKE)]
    with server_of([*stream, context(99, SPEED, value=3), end(200), context(300, SPEED, value=4)]) as url:
        result = command("record", url, "--out", "rec", "--json")
    assert (result.status, json.loads(result.out)["skipped"]) == (1, 3)
    assert ":3: state.value:" in result.err
    assert (sim.load("rec").row_count("actions"), sim.load("rec").episode().duration_ms) == (1, 200)


def test_it_ends_at_its_duration_and_before_time_goes_back(coverage, tmp_path):
    played = messages_of(coverage, from_ms=2000, until_ms=4000)[:-1]
    with server_of(played, played + played) as url:
        short, looped = sim.record(url, tmp_path / "a", duration="1s"), sim.record(url, tmp_path / "b")
    assert [it.recording.episode().duration_ms for it in (short, looped)] == [3000, played[-1]["t_ms"]]


def test_with_nothing_to_record_nothing_is_replaced(command, tmp_path):
    command("import", write_log(tmp_path / "log.jsonl", [context(0, SPEED, value=1)]), "--out", "rec")
    with server_of([end(5)]) as url:
        empty, refused = (command("record", url, "--out", "rec", "--overwrite", "--retry", "0") for _ in range(2))
    assert (empty.status, "nothing is recorded" in empty.err) == (2, True)
    assert (refused.status, "no connection to ws://127.0.0.1" in refused.err) == (1, True)
    assert sim.load("rec").row_count("context") == 1


def test_one_who_joins_a_broker_late_starts_from_its_retained_state(coverage, mosquitto, tmp_path):
    class Clock:
        """Holds the replay at 5 s until the recorder has subscribed, and lets all else go at once."""

        now_s, recorder = 0, None

        def monotonic(self):
            return self.now_s

        def sleep(self, seconds):
            if player.t_ms >= 5000 and not self.recorder:
                self.recorder = in_background(sim.record, broker.url, tmp_path / "rec")
                while "lab/car/messages" not in (tmp_path / "log").read_text():
                    time.sleep(0.01)
            self.now_s += seconds

    broker = mosquitto("allow_anonymous true", f"log_dest file {tmp_path / 'log'}", "log_type subscribe")
    send(player := sim.replay(coverage, until_ms=7000, clock=(clock := Clock())), broker.url)
    recording = clock.recorder.result(PATIENCE_S).recording
    assert 4000 < recording.manifest["first_ms"] < 5500
    assert recorded(recording, 6000)["context"] == recorded(coverage, 6000)["context"]


@pytest.mark.slow
def test_a_kill_leaves_what_had_come(coverage, tmp_path):
    def reached_ms():
        with suppress(sim.InputError):
            return sim.load(tmp_path / "rec").episode().duration_ms

    played = messages_of(coverage, until_ms=5000)[:-1]
    words = [sys.executable, "-m", "sim", "record", "-", "--out", tmp_path / "rec"]
    with subprocess.Popen(words, stdin=subprocess.PIPE) as process:
        process.stdin.write("".join(f"{json.dumps(it)}\r\n" for it in played).encode("utf-8-sig"))
        process.stdin.flush()
        deadline_s = time.monotonic() + PATIENCE_S
        while reached_ms() != played[-1]["t_ms"] and time.monotonic() < deadline_s:
            time.sleep(0.1)
        process.kill()
    recording = sim.load(tmp_path / "rec")
    assert (recording.complete, recording.episode().outcome) == (False, "incomplete")
    assert recorded(recording, played[-1]["t_ms"]) == recorded(coverage, played[-1]["t_ms"])
