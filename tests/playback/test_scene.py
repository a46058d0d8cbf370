"""The 3D scene in MCAP and Rerun, and Foxglove as a live target, each read by its maker's reader."""

import json
import re
import subprocess
from datetime import datetime
from math import atan2, cos, dist, pi, sin
from pathlib import Path
from queue import Queue

import pytest
from mcap.reader import make_reader
from mcap_protobuf.decoder import DecoderFactory
from rerun.chunk import RrdReader
from websockets.sync.client import connect

import sim
from sim.playback import messages as stream
from sim.playback import send
from sim.playback.scene import Scene
from tests.conftest import PATIENCE_S, program
from tests.playback.following import in_background, validate

RADIUS_M, BEND_M = 200, 50
BEND = {
    "duration": "8s",
    "setup": {
        "driver": {"steady": True},
        "road": {"lanes": 2, "curves": [{"at_m": BEND_M, "length_m": 900, "radius_m": RADIUS_M, "to": "left"}]},
        "car": {"speed_kph": 60},
        "actors": {"van": {"kind": "van", "lane": 2, "ahead_m": 60, "speed_kph": 60}},
    },
}


@pytest.fixture(scope="module")
def bend(tmp_path_factory):
    return sim.run(BEND, out=tmp_path_factory.mktemp("scene") / "bend", plot=False)


def on_the_circle(actor):
    """x, y and direction. The bend's centre lies to the left of its beginning."""
    turn, radius_m = (actor["s_m"] - BEND_M) / RADIUS_M, RADIUS_M + actor["d_m"]
    return pytest.approx([BEND_M + radius_m * sin(turn), RADIUS_M - radius_m * cos(turn), turn], abs=1e-3)


def last_tick(recording):
    return {it["actor"]: it for it in recording.table("actors", from_ms=8000).to_pylist()}


def test_actors_messages_hold_the_table_however_it_is_cut_into_batches(bend, monkeypatch):
    monkeypatch.setattr(stream, "FIRST_ROWS", 3)
    messages = [it for it in sim.replay(bend, rate="max", from_ms=1050, actors=True) if "actors" in it]
    rows = [{"episode": 0, "t_ms": it["t_ms"] // 100 * 100, **actor} for it in messages for actor in it["actors"]]
    assert rows == bend.table("actors", from_ms=1000).to_pylist()
    assert [it["t_ms"] for it in messages] == [1050, *range(1100, 8001, 100)]
    validate(messages[0]), validate(messages[1])


def test_mcap_puts_each_actor_and_lane_on_the_curve(bend, tmp_path):
    with (path := sim.export(bend, tmp_path / "bend.mcap", actors=True)).open("rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()])
        found = list(reader.iter_decoded_messages(["/tf", "/scene/actors", "/scene/road"]))
    latest, actors = {it.channel.topic: it.decoded_message for it in found}, last_tick(bend)
    (entity,) = latest["/scene/actors"].entities
    for cube, actor in zip(entity.cubes, actors.values(), strict=True):
        at, turned = cube.pose.position, cube.pose.orientation
        assert [at.x, at.y, 2 * atan2(turned.z, turned.w)] == on_the_circle(actor)
        assert (cube.size.x, cube.size.y, at.z) == (actor["length_m"], actor["width_m"], cube.size.z / 2)
    assert [it.text for it in entity.texts] == ["van"]
    ego = latest["/tf"]
    assert [ego.translation.x, ego.translation.y, 2 * atan2(ego.rotation.z, ego.rotation.w)] == on_the_circle(
        actors["ego"]
    )
    (lines,) = latest["/scene/road"].entities[0].lines
    points = [(it.x + lines.pose.position.x, it.y + lines.pose.position.y) for it in lines.points]
    radii_m = {round(dist(it, (BEND_M, RADIUS_M)), 3) for it in points if it[0] > BEND_M}
    assert radii_m == {RADIUS_M + 1.75, RADIUS_M - 1.75, RADIUS_M - 5.25}
    assert sum(it.channel.topic == "/scene/actors" for it in found) == 81
    assert not sim.import_log(path, against=bend).findings


def test_one_who_crosses_to_the_right_faces_that_way():
    ego = {"actor": "ego", "s_m": 0, "d_m": 0, "kind": "car", "length_m": 4, "width_m": 2, "heading_deg": 0}
    _, cyclist = Scene().after({"actors": [ego, ego | {"actor": "cyclist", "d_m": -5, "heading_deg": 90}]}).boxes
    assert (cyclist.centre[1], 2 * atan2(*cyclist.quaternion[2:])) == (5, pytest.approx(-pi / 2))


def test_rerun_has_the_same_scene_and_a_view_of_it(bend, tmp_path):
    reader = RrdReader(sim.export(bend, tmp_path / "bend.rrd", actors=True))
    rows = {}
    for chunk in reader.stream():
        if not chunk.is_static:
            rows.setdefault(chunk.entity_path, []).extend(chunk.to_record_batch().to_pylist())
    last = max(rows["/scene/actors"], key=lambda row: row["time"])
    boxes = zip(last["Boxes3D:centers"], last["Boxes3D:quaternions"], last_tick(bend).values(), strict=True)
    for (x_m, y_m, _), (*_, z, w), actor in boxes:
        assert [x_m, y_m, 2 * atan2(z, w)] == on_the_circle(actor)
    assert len(rows["/scene/actors"]) == len(rows["/scene/ego"]) == 81
    assert {len(strip) for row in rows["/scene/road"] for strip in row["LineStrips3D:strips"]} == {2}
    assert "'3D'" in str([it.to_record_batch().to_pylist() for it in reader.stream(store=reader.blueprints()[0])])


def foxglove_client(url):
    words = [program("node"), Path(__file__).with_name("apps") / "foxglove.mjs", url]
    return subprocess.Popen(words, stdout=subprocess.PIPE, encoding="utf-8")


@pytest.mark.slow
def test_foxglove_s_client_gets_a_topic_for_each_tool_and_the_scene(bend, node_modules):
    said, speed = Queue(), "get_vehicle_speed"
    player = sim.replay(bend, rate=20, actors=True, loop=True)  # It goes on until the client has seen all.
    played = in_background(send, player, "foxglove://127.0.0.1:0", say=said.put)
    wanted = {"/end", "/tf", "/scene/road", *(f"/context/{tool}" for tool in bend.registry.context)}
    start_ns, topics, speeds = int(datetime.fromisoformat(bend.episode().start).timestamp()) * 10**9, {}, {}
    with foxglove_client(re.search(r"ws://[\d.:]+\d", said.get(timeout=PATIENCE_S))[0]) as client:
        while not (topics.keys() >= wanted and len(speeds) > 5):
            message = json.loads(client.stdout.readline())
            topics[message["topic"]], t_ms = message["payload"], (int(message["ns"]) - start_ns) // 10**6 % 8000
            if message["topic"] == f"/context/{speed}" and t_ms:  # At 0, one round ends and the next begins.
                speeds[t_ms] = message["payload"]
        player.stop()
        client.communicate(timeout=PATIENCE_S)
    played.result(PATIENCE_S)
    assert all(bend.state(t_ms).context[speed] == state for t_ms, state in speeds.items())
    assert (topics["/scene/road"], topics["/tf"]) == ("foxglove.SceneUpdate", "foxglove.FrameTransform")


@pytest.mark.slow
def test_foxglove_joins_a_drive_that_an_app_steers_and_gets_its_state(node_modules, tmp_path):
    said, to = Queue(), ["ws://127.0.0.1:0", "foxglove://127.0.0.1:0"]
    served = in_background(sim.serve, BEND, to, lock_step=True, out=tmp_path / "live", say=said.put)
    viewer_url, app_url = (re.search(r"ws://[\d.:]+\d", said.get(timeout=PATIENCE_S))[0] for _ in range(2))
    with connect(app_url, max_queue=None) as app:
        app.send('{"type":"advance","to_ms":3000}')
        while json.loads(app.recv())["type"] != "status":
            pass
        with foxglove_client(viewer_url) as client:
            wanted, got = {"/scene/road", *(f"/context/{tool}" for tool in sim.load_registry().context)}, {}
            while not got.keys() >= wanted:
                message = json.loads(client.stdout.readline())
                got[message["topic"]] = message["payload"]
            app.send('{"type":"finish"}')
            client.communicate(timeout=PATIENCE_S)
    context = served.result(PATIENCE_S).recording.state(3000).context
    assert {tool: got[f"/context/{tool}"] for tool in context} == context
