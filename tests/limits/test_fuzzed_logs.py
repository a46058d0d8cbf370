"""Whatever a log of messages holds, it is refused with an InputError, or else it makes a recording that replays."""

import json

import pytest
from foxglove.mcap import MCAPWriteOptions

import sim
from sim.playback.controls import apply_control
from tests.limits.mutations import mistyped, mutated, randoms

pytestmark = pytest.mark.slow

HUD = "trigger_hud_warning"
CALL = {"message": "천천히", "level": "danger"}
LOG = [
    {
        "type": "snapshot",
        "t_ms": 50,
        "reason": "seek",
        "start": "2026-02-04T23:27:00+09:00",
        "context": {"get_vehicle_speed": {"value": 90}},
        "actions": {HUD: CALL},
        "animations": [{"tool": HUD, "started_ms": 20}],
    },
    {"type": "context", "t_ms": 100, "tool": "get_forward_collision_risk", "state": {"score": 0.9, "level": "high"}},
    {"type": "action", "t_ms": 200, "tool": HUD, "arguments": CALL, "cause": "risk", "observed_ms": 100},
    {"type": "animation", "t_ms": 200, "tool": HUD, "event": "update", "severity": 2, "emphasis": False},
    {"type": "event", "t_ms": 300, "name": "crash", "detail": {"impact_kph": 12}},
    {"type": "animation", "t_ms": 400, "tool": HUD, "event": "stop", "reason": "dismissed"},
    {"type": "end", "t_ms": 500},
]


def as_lines(messages):
    return "".join(f"{json.dumps(it)}\n" for it in messages)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    (log := tmp_path_factory.mktemp("log") / "log.jsonl").write_text(as_lines(LOG))
    return sim.import_log(log, log.with_name("recording")).recording


def imported(log, original):
    sim.import_log(log, against=original)
    recording = sim.import_log(log, log.with_name("recording"), tools=original.registry, overwrite=True).recording
    try:
        assert list(sim.replay(recording, rate="max", events=True))[-1]["type"] == "end"
    except sim.InputError as error:
        raise AssertionError("imported, and then refused") from error


def test_json_lines(attempt, original, tmp_path):
    for random in randoms(20):
        text = mistyped(as_lines(LOG), random) if random.random() < 0.2 else as_lines(mutated(LOG, random))
        (tmp_path / "log.jsonl").write_text(text, "utf-8")
        with attempt(text):
            imported(tmp_path / "log.jsonl", original)


def test_csv(attempt, original, tmp_path):
    whole = sim.export(original, tmp_path / "log.csv", only=[HUD, "get_vehicle_speed"], events=True).read_text("utf-8")
    for random in randoms(20):
        (tmp_path / "log.csv").write_text(text := mistyped(whole, random), "utf-8")
        with attempt(text):
            imported(tmp_path / "log.csv", original)


def test_mcap(attempt, original, tmp_path, monkeypatch):
    """With no chunks, or their checksums would refuse every slip."""
    monkeypatch.setattr("sim.exchange.mcap.MCAPWriteOptions", lambda **_: MCAPWriteOptions(use_chunks=False))
    whole = sim.export(original, tmp_path / "log.mcap", only=[HUD], events=True).read_bytes()
    messages_at = [
        at for at in range(len(whole)) if whole.startswith(b'{"type":"', at) and b'"t_ms"' in whole[at:][:40]
    ]
    for random in randoms(20):
        data = bytearray(whole)
        data[at := random.choice(messages_at) + random.randrange(-40, 80)] = random.randrange(256)
        (tmp_path / "log.mcap").write_bytes(data)
        with attempt((at, data[at])):
            imported(tmp_path / "log.mcap", original)


def test_controls_of_a_replay(attempt, original):
    player, controls = sim.replay(original), [{"type": "seek", "t_ms": 100}, {"type": "rate", "rate": 2, "token": "x"}]
    for random in randoms(60):
        with attempt(text := json.dumps(mutated(random.choice(controls), random))):
            apply_control(player, mistyped(text, random) if random.random() < 0.2 else text, None)
        player.due()
