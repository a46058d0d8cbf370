"""A live drive: its messages are those of a replay, and what its clients do ends up in an ordinary recording."""

import json
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from itertools import groupby
from queue import Queue
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from websockets.asyncio.client import connect
from websockets.sync.client import connect as connect_now

import sim
from sim.playback import server as server_module
from sim.playback.controls import apply_control
from sim.playback.live import LiveDrive
from sim.recording.format import TABLES
from sim.recording.writer import COMMIT_S
from tests.conftest import PATIENCE_S
from tests.playback.following import (
    SCHEMA,
    applied,
    control,
    in_background,
    recorded,
    rest,
    run,
    serving,
    up_to,
    validate,
)

HUD = "trigger_hud_warning"
BRAKE = {"type": "action", "tool": HUD, "arguments": {"message": "Brake", "level": "danger"}}
EVERYTHING = {"truth": True, "events": True, "actors": True}
QUIET = {"duration": "10s"}
ODD_TICKS = {"duration": "3s", "tick": "40ms", "setup": {"road": {"lanes": 3}, "traffic": {"vehicles": 12}}}


class Clock:
    now_s = 0.0

    def monotonic(self):
        return self.now_s

    def sleep(self, seconds):
        self.now_s += seconds


def live_drive(scenario, out, policy=None, **options):
    return LiveDrive(sim.Drive(scenario, policy=policy, out=out), **options)


def taken(live):
    return list(map(json.loads, live.take()))


def tell(live, message):
    apply_control(live, json.dumps(message), None)
    messages = taken(live)
    while live.busy:
        messages += taken(live)
    return messages


def tables(recording):
    found = {name: recording.table(name) for name in TABLES}
    return found | {"actions": found["actions"].drop_columns("cause")}


def script_of(recording):
    """What a client sends to make a recording's calls, and to drive to its end."""
    calls = recording.table("actions").to_pylist()
    for t_ms, group in groupby((it for it in calls if it["observed_ms"] is not None), lambda it: it["t_ms"]):
        yield {"type": "advance", "to_ms": t_ms}
        yield from ({"type": "action", "tool": it["tool"], "arguments": json.loads(it["arguments"])} for it in group)
    yield {"type": "advance", "to_ms": recording.episode().duration_ms}


@pytest.mark.parametrize("scenario", ["multiple_risks", ODD_TICKS], ids=["busy", "odd ticks"])
def test_each_message_is_the_replay_s_and_comes_when_it_is_due(scenario, tmp_path, monkeypatch):
    monkeypatch.setattr("sim.playback.live.BLOCK_ROWS", 64)
    monkeypatch.setattr("sim.playback.live.COMMIT_S", 25)
    clock, messages = Clock(), []
    live = live_drive(scenario, tmp_path / "live", "default", **EVERYTHING, clock=clock)
    for lines in live.batches():
        messages += map(json.loads, lines)
        assert {json.loads(line)["t_ms"] for line in lines} == {round(clock.now_s * 1000)}
    recording = live.drive.finish().recording
    assert messages == list(sim.replay(recording, rate="max", **EVERYTHING))
    assert tables(recording) == tables(sim.run(scenario, out=tmp_path / "run", plot=False))


def test_a_client_that_makes_the_policy_s_calls_leaves_the_tables_of_a_run(braking, tmp_path):
    async def story():
        async with serving(live) as server, connect(server.url) as client:
            for message in script_of(braking):  # It waits for no answer.
                await client.send(json.dumps(message))
            return await rest(client)

    live = live_drive("sudden_braking", tmp_path / "live", lock_step=True)
    messages = run(story)
    assert braking.row_count("actions") > 1
    assert tables(live.drive.result.recording) == tables(braking)
    assert [it for it in messages if it["type"] != "status"] == list(sim.replay(tmp_path / "live", rate="max"))


@pytest.mark.slow
@pytest.mark.parametrize("name", [it.name for it in sim.scenarios()])
def test_that_holds_for_the_library(name, tmp_path):
    original = sim.run(name, duration="45050ms", out=tmp_path / "run", plot=False)
    live = LiveDrive(sim.Drive(name, duration="45050ms", policy=None, out=tmp_path / "live"), lock_step=True)
    live.take()
    for message in script_of(original):
        tell(live, message)
    assert tables(live.drive.result.recording) == tables(original)


@pytest.mark.slow
def test_commits_between_ticks_and_merges_leave_the_recording_as_it_is_and_true_at_each(tmp_path, monkeypatch):
    monkeypatch.setattr("sim.recording.writer.PARTS_IN_A_MERGE", 2)
    hazard = {"type": "do", "effect": "driver.hands_off", "for": "2s"}
    script = [250, hazard, 450, BRAKE, 1030, 1030, 1070, BRAKE, 3333, 10_000]

    def driven(name, wait_s):
        live = live_drive(QUIET, tmp_path / name, lock_step=True, clock=(clock := Clock()))
        live.take()
        for it in script:
            clock.sleep(wait_s)
            tell(live, it if isinstance(it, dict) else {"type": "advance", "to_ms": it})
            clock.sleep(wait_s)
            live.take()
            if wait_s and not live.finished:
                live.drive._folder.wait()
                so_far = sim.load(tmp_path / name)
                assert (so_far.episode().duration_ms, so_far.episode().outcome) == (live.drive.now_ms, "incomplete")
                assert recorded(so_far, live.drive.now_ms) == applied(map(json.loads, live.catch_up("connect")()))
        return live.drive.result.recording

    whole, cut = driven("whole", 0), driven("cut", COMMIT_S)
    assert tables(cut) == tables(whole)
    [hands_off] = cut.table("hazards").to_pylist()
    assert hands_off["t_ms"] < 450 < 1070 < hands_off["end_ms"]  # so its part was merged before its end was known
    assert len(whole.parts("context")) == 1 < len(cut.parts("context")) < len(script) - 2


def test_the_time_that_a_client_takes_is_its_decision_latency(tmp_path):
    clock = Clock()
    live = live_drive(QUIET, tmp_path / "live", clock=clock)
    live.take()
    clock.sleep(1)
    seen_ms = taken(live)[-1]["t_ms"]
    clock.sleep(0.237)
    *_, call, animation = tell(live, BRAKE | {"observed_ms": seen_ms})
    assert (call["observed_ms"], call["t_ms"], animation["t_ms"], animation["event"]) == (1000, 1237, 1237, "start")
    tell(live, {"type": "finish"})
    recording = live.drive.result.recording
    assert recording.table("actions", ["observed_ms", "t_ms"]).to_pylist() == [{"observed_ms": 1000, "t_ms": 1237}]
    assert (recording.complete, recording.episode().outcome) == (True, "incomplete")


def test_pause_and_rate_steer_the_clock(tmp_path):
    clock = Clock()
    live = live_drive(QUIET, tmp_path / "live", clock=clock)
    live.take()
    reached_ms = []
    for message in ({"type": "pause"}, {"type": "step"}, {"type": "rate", "rate": 4}, {"type": "resume"}, BRAKE):
        clock.sleep(0.55)
        tell(live, message)
        reached_ms.append(live.drive.now_ms)
    assert reached_ms == [550, 600, 600, 600, 600 + 4 * 550]
    live.drive.close()


def test_effects_and_pins_reach_every_client_and_a_late_one_gets_the_state(tmp_path):
    async def story():
        async with serving(live) as server, connect(server.url) as first:
            seen = await control(first, "do", **{"effect": "get_vehicle_speed", "with": {"value": 12.5}, "for": "1.5s"})
            await first.send(json.dumps(BRAKE))
            seen += await control(first, "do", effect="sensor.block", **{"with": {"camera": "road"}})
            seen += await control(first, "advance", to_ms=1000)
            async with connect(server.url) as late:
                joined = await up_to(late, "status")
                await late.send('{"type":"advance","to_ms":99000}')
                after = await rest(late)
            assert await rest(first) == after
            return seen, joined

    live = live_drive(QUIET, tmp_path / "live", lock_step=True)
    seen, joined = run(story)
    recording = live.drive.result.recording
    assert applied(seen) == applied(joined) == recorded(recording, 1000)
    assert applied(joined)["context"]["get_vehicle_speed"]["value"] == 12.5
    assert recorded(recording, 1500)["context"]["get_vehicle_speed"]["value"] != 12.5
    assert not recorded(recording, 9000)["context"]["get_sensor_health_status"]["camera_ok"]
    assert HUD in applied(joined)["animations"]
    for message in joined + seen[-20:]:
        validate(message)


BAD_MESSAGES = [
    (BRAKE | {"tool": "trigger_hud"}, "tool: unknown Action 'trigger_hud'. Did you mean 'trigger_hud_warning'?"),
    (BRAKE | {"tool": ["a"]}, "tool: expected a name"),
    (BRAKE | {"arguments": {"message": "Brake", "level": "dire"}}, "arguments.level:"),
    (BRAKE | {"observed_ms": 501}, "observed_ms: expected milliseconds since the drive's start, from 0 to 500"),
    (BRAKE | {"args": {}}, "unknown field 'args'"),
    ({"type": "do", "effect": "lead.break"}, "effect: unknown effect 'lead.break'. Did you mean 'lead.brake'?"),
    ({"type": "do", "effect": HUD}, "is an Action; call it with"),
    ({"type": "do", "effect": "lane.drift", "for": "long"}, "for: expected a duration with its unit"),
    ({"type": "do", "effect": "get_vehicle_speed", "with": {"value": "fast"}}, "with.value:"),
    ({"type": "advance", "to_ms": 499}, "to_ms: expected milliseconds since the drive's start, from 500"),
    ({"type": "resume"}, "lock-step; move it with"),
    ({"type": "seek", "t_ms": 0}, "unknown control 'seek'"),
]


def test_a_bad_message_says_what_to_do_and_changes_nothing(tmp_path):
    live = live_drive(QUIET, tmp_path / "live", lock_step=True)
    live.take()
    tell(live, {"type": "advance", "to_ms": 500})
    for message, problem in BAD_MESSAGES:
        with pytest.raises(sim.InputError, match=re.escape(problem)):
            tell(live, message)
        assert live.take() == []
    tell(live, {"type": "advance", "to_ms": 10_000})
    untouched = sim.run(QUIET, policy="none", out=tmp_path / "run", plot=False)
    assert tables(live.drive.result.recording) == tables(untouched)


def test_an_effect_that_cannot_happen_says_why(tmp_path):
    live = live_drive(QUIET, tmp_path / "live", lock_step=True)
    with pytest.raises(sim.InputError, match=r"car.change_lane cannot happen now: .*lane"):
        tell(live, {"type": "do", "effect": "car.change_lane", "with": {"to": "left"}})
    assert live.drive.finish().outcome == "incomplete"


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "\ud800", "3s", HUD, "lane.drift"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["message", "to"]), inner),
    max_leaves=3,
)
GOOD = [BRAKE | {"cause": "c", "observed_ms": 0}, {"type": "do", "effect": "lane.drift", "with": {}, "for": 300}]


def test_no_value_in_a_field_ends_the_drive(tmp_path):
    live = live_drive(QUIET, tmp_path / "live", lock_step=True)
    live.take()

    @settings(max_examples=150)
    @given(st.sampled_from(GOOD), st.data())
    def attempt(message, data):
        Draft202012Validator({"$defs": SCHEMA["$defs"], "$ref": "#/$defs/control"}).validate(message)
        try:
            tell(live, message | {data.draw(st.sampled_from(sorted(message))): data.draw(ANY_JSON)})
        except sim.InputError:
            assert live.take() == []
        assert not live.drive.is_over

    attempt()
    assert live.drive.finish().recording.complete


def test_with_a_token_others_only_watch(tmp_path, monkeypatch):
    async def story():
        async with serving(live) as server, connect(server.url) as client:
            for token in ({}, {"token": "guess"}, {"token": "é"}):
                await client.send(json.dumps(BRAKE | token))
                problem = (await up_to(client, "error"))[-1]["message"]
                assert 'add "token"' in problem
                assert server.token not in problem
            assert (await control(client, "status"))[-1]["live"] == "lock-step"
            await client.send(json.dumps(BRAKE | {"token": server.token}))
            await client.send(json.dumps({"type": "finish", "token": server.token}))
            return await rest(client)

    # The server listens on loopback, and is told that this is not so.
    monkeypatch.setattr(server_module, "is_local", lambda _: False)
    live = live_drive(QUIET, tmp_path / "live", lock_step=True)
    assert [it["tool"] for it in run(story) if it["type"] == "action"] == [HUD]
    assert live.drive.result.recording.row_count("actions") == 1


def test_a_policy_that_raises_ends_the_stream_and_is_recorded(tmp_path, capsys):
    def policy(observation):
        return [] if max(observation.held_ms.values()) < 3000 else 1 / 0

    with pytest.raises(sim.EpisodeError, match="ZeroDivisionError"):
        sim.serve(QUIET, "-", rate="max", policy=policy, out=tmp_path / "live")
    assert json.loads(capsys.readouterr().out.splitlines()[-1]) == {"type": "end", "t_ms": 3000, "play_ms": 3000}
    assert sim.load(tmp_path / "live").episode().outcome == "error"


def test_a_drive_that_cannot_listen_replaces_nothing(command):
    command("run", "sudden_braking", "--duration", "2s", "--no-plot", "--out", "rec")
    with socket.create_server(("127.0.0.1", 0)) as taken_port:
        to = f"ws://127.0.0.1:{taken_port.getsockname()[1]}"
        results = [command("serve", "hands_off", "--to", to, "--out", out, "--overwrite") for out in ("rec", "new")]
    assert [(it.status, "cannot listen" in it.err) for it in results] == [(2, True)] * 2
    assert sim.load("rec").episode().scenario == "sudden_braking"
    assert "no such recording" in command("info", "new").err


def test_a_drive_is_steered_through_a_broker(mosquitto, tmp_path, monkeypatch):
    monkeypatch.setenv("SIM_TOKEN", "s3cret")
    broker, said, answers = mosquitto("allow_anonymous true"), Queue(), Queue()
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _client, _data, message: answers.put(json.loads(message.payload))
    client.connect("127.0.0.1", broker.port)
    client.loop_start()
    client.subscribe("lab/car/errors")
    client.publish("lab/car/control", '{"type":"finish","token":"s3cret"}', qos=1, retain=True).wait_for_publish()
    options = {"duration": "1s", "lock_step": True, "out": tmp_path / "live", "say": said.put}
    served = in_background(sim.serve, "sudden_braking", broker.url, **options)
    assert "waiting for the first message on lab/car/control" in said.get(timeout=PATIENCE_S)
    client.publish("lab/car/control", json.dumps(BRAKE))
    for message in ({"type": "advance", "to_ms": 250}, BRAKE, {"type": "advance", "to_ms": 1000}):
        client.publish("lab/car/control", json.dumps(message | {"token": "s3cret"}))
    recording = served.result(PATIENCE_S).recording
    assert answers.get(timeout=PATIENCE_S)["message"].startswith("token:")
    client.disconnect()
    assert "s3cret" not in said.get()
    assert recording.table("actions", ["t_ms", "tool"]).to_pylist() == [{"t_ms": 250, "tool": HUD}]


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=lambda it: it.name)
def test_an_interrupt_finishes_the_recording(how, tmp_path):
    words = [sys.executable, "-m", "sim", "serve", "sudden_braking", "--to", "ws://127.0.0.1:0", "--out", "rec"]
    with subprocess.Popen([*words, "--json"], cwd=tmp_path, stdout=-1, stderr=-1, text=True) as process:
        try:
            with connect_now(re.search(r"ws://\S+", process.stderr.readline())[0]) as client:
                client.send(json.dumps(BRAKE))
                while json.loads(client.recv())["type"] != "action":
                    pass
                process.send_signal(how)
                assert json.loads(list(client)[-1])["type"] == "end"
            out, err = process.communicate(timeout=PATIENCE_S)
        finally:
            process.kill()
    assert (process.returncode, json.loads(out)["calls"]) == (0, {HUD: 1})
    assert "Calls with no observed_ms" in err
    assert sim.load(tmp_path / "rec").complete


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_a_kill_at_any_moment_leaves_the_drive_so_far(seed, tmp_path):
    """It commits and merges without a pause, so that the kill comes in the middle of that."""
    hurried = "import sim.recording.writer as it; it.COMMIT_S, it.PARTS_IN_A_MERGE = 0, 3"
    serve = "import sim; sim.serve('daily_commute', '-', duration='1h', rate=20, policy='default', out='rec')"
    words, reached_ms = [sys.executable, "-c", f"{hurried}; {serve}"], 0
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        while reached_ms < 10_000 and process.poll() is None:
            time.sleep(0.05)
            with suppress(sim.InputError):
                reached_ms = sim.load(tmp_path / "rec").episode().duration_ms
        time.sleep(Random(seed).uniform(0, 0.3))
        process.kill()
    left = sim.load(tmp_path / "rec")
    assert (left.complete, left.episode().outcome) == (False, "incomplete")
    until_ms = left.episode().duration_ms
    assert until_ms >= reached_ms >= 10_000
    with sim.Drive("daily_commute", duration="1h", out=tmp_path / "run") as drive:
        drive.advance(until_ms + 1000)
    for name in ("context", "truth", "actors", "actions", "animations", "events"):
        assert left.table(name, until_ms=until_ms) == drive.result.recording.table(name, until_ms=until_ms), name
