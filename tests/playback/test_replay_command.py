import json
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest

from sim.playback import replay
from tests.conftest import PATIENCE_S


@contextmanager
def started(*arguments):
    words = [sys.executable, "-m", "sim", "replay", *map(str, arguments)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            yield process
        finally:
            process.kill()


def test_the_command_prints_what_the_iterator_gives(braking, command):
    only = ["get_vehicle_speed", "trigger_hud_warning"]
    options = ["--rate", "max", "--from", "30s", "--until", "1min", "--only", ",".join(only), "--truth", "--events"]
    result = command("replay", braking.path, *options)
    expected = list(replay(braking, rate="max", from_ms=30_000, only=only, truth=True, events=True))
    assert (result.status, list(map(json.loads, result.out.splitlines()))) == (0, expected)
    assert re.fullmatch(rf"Played 30s at [\d,.]+ times real time: {len(expected):,} messages\n", result.err)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["--rate", "fast"], "rate: expected a number from 0.1"),
        (["--from", "90"], "--from: expected a duration with its unit"),
        (["--to", "out.jsonl"], "For a file, use `sim export`"),
        (["--to", "ws://127.0.0.1:99999"], "with a port up to 65535"),
        (["--to", "mqtt://127.0.0.1:0/car/#"], "wildcards"),
        (["--to", "ws://127.0.0.1:0", "--allow-origin", "app.example"], "expected an origin such as"),
        (["--allow-origin", "http://app.example"], "only a ws:// target has origins"),
        (["--to", "mqtt://kim:s3cret@127.0.0.1:0/car"], "SIM_MQTT_PASSWORD"),
        (["--to", "mqtt://kim:s3cret/#@127.0.0.1:0/car"], "SIM_MQTT_PASSWORD"),
        (["--to", "kim:s3cret@127.0.0.1:0"], "SIM_MQTT_PASSWORD"),
        (["--to", "mqtt://127.0.0.1:0/car?password=s3cret"], "to: expected -"),
    ],
)
def test_bad_options_are_refused_and_no_password_is_echoed(braking, command, options, problem):
    result = command("replay", braking.path, *options)
    assert (result.status, result.out) == (2, "")
    assert problem in result.err
    assert "s3cret" not in result.err


def test_truth_is_said_to_be_missing_from_an_import(command, tmp_path):
    (tmp_path / "log.jsonl").write_text('{"type":"context","t_ms":0,"tool":"get_vehicle_speed","state":{"value":9}}')
    command("import", "log.jsonl", "--out", "rec")
    assert "--truth adds nothing" in command("replay", "rec", "--truth").err


def test_a_closed_pipe_ends_it_quietly(braking):
    with started(braking.path, "--rate", "max", "--loop") as process:
        assert json.loads(process.stdout.readline())["reason"] == "begin"
        process.stdout.close()
        assert (process.wait(PATIENCE_S), process.stderr.read()) == (0, "")
