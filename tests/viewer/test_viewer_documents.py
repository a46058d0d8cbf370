import gzip
import json
import re
import shlex
import socket
from base64 import b64decode
from html.parser import HTMLParser
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from websockets.sync.client import connect

import sim
from sim.analysis.expectations import judge_expectations
from sim.playback.server import Server
from sim.tools import load_registry
from sim.viewer.documents import overview
from sim.viewer.page import STATIC, assemble
from tests.viewer.browsing import served
from tests.viewer.everything import CALM_MS, END_MS, FIRE_MS, HOSTILE, OWN_TOOL, imported

fetch = build_opener(ProxyHandler({})).open


class Markup(HTMLParser):
    """Each element's attributes, with the tool whose overlay it is in, and the documents of an exported page."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.documents, self._open = [], {}, [{}]
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self._open.append({"data-tool": self._open[-1].get("data-tool"), **dict(attributes)})
        self.elements.append(self._open[-1])

    def handle_endtag(self, tag):
        self._open.pop()

    def handle_data(self, data):
        if self._open[-1].get("type") == "application/gzip":
            self.documents[self._open[-1]["id"].removeprefix("data/")] = json.loads(gzip.decompress(b64decode(data)))


@pytest.fixture(scope="module")
def url(everything):
    with served(everything) as address:
        yield address


def address_of(url, path):
    with fetch(f"{url}data/recordings") as response:
        return f"{url}data/{json.load(response)[0]['path']}{path}"


def document(url, path):
    with fetch(address_of(url, path)) as response:
        return json.load(response)


def test_every_tool_has_a_badge():
    badges = [it["data-tool"] for it in Markup(assemble()).elements if "badge" in it.get("class", "").split()]
    assert set(badges) == set(load_registry().tools)


def test_overlays_name_only_fields_values_effects_and_icons_that_exist():
    elements, tools = Markup(assemble()).elements, load_registry().tools
    ids = {it.get("id") for it in elements}
    effects = set(re.findall(r"^  (\w+): \(", (STATIC / "effects.js").read_text(encoding="utf-8"), re.MULTILINE))
    for element in (it for it in elements if it["data-tool"]):

        def words(*names, element=element):
            return {word for name in names for word in element.get(f"data-{name}", "").split()}

        assert words("effect", "icon-effect") <= effects
        assert {f"icon-{icon}" for icon in words("icon")} <= ids
        for selector in words("if", "unless", "on", "when", "icon-when", "icon-by", "text", "fields") - {"emphasis"}:
            fields = tools[element["data-tool"]].json_schema["properties"]
            *within, pairs = re.split("[:.]", selector)
            fields = fields[within[0]]["items"]["properties"] if within else fields
            for name, _, values in (re.sub(r"<\d+", "", pair).partition("=") for pair in pairs.split(",")):
                assert set(values.split("|")) <= {"", *fields[name].get("enum", ("true", "false"))}, selector


def test_a_clip_is_the_replay_of_its_stretch_with_a_margin(everything, url):
    replayed = sim.replay(everything, rate="max", from_ms=9000, until_ms=21_000)
    messages = [{key: it[key] for key in it if key != "play_ms"} for it in replayed]
    assert document(url, "0/clip/1") == {"messages": messages, "truth": {"t_ms": []}, "actors": []}


def test_a_clip_has_the_truth_and_the_actors_by_column(risks):
    with served(risks) as url:
        clip = document(url, "0/clip/2")
    truth, actors = (risks.table(it, from_ms=18_000, until_ms=31_000) for it in ("truth", "actors"))
    assert clip["truth"] == truth.drop_columns("episode").to_pydict()
    rows = {(it["actor"], *row) for it in clip["actors"] for row in zip(it["t_ms"], it["s_m"], it["d_m"], strict=True)}
    assert rows == {(it["actor"], it["t_ms"], it["s_m"], it["d_m"]) for it in actors.to_pylist()}


def test_the_picker_filters_and_sorts_as_the_tables_and_sim_check_say(sweep):
    kph = {it["episode"]: json.loads(it["parameters"])["kph"] for it in sweep.table("episodes").to_pylist()}
    crashed_ms = {it["episode"]: it["t_ms"] for it in sweep.table("events").to_pylist() if it["name"] == "crash"}
    unmet = {it.episode for it in judge_expectations(sweep) if it.status == "failed"}
    assert min(len(crashed_ms), len(unmet)) > 5
    with served(sweep) as url:

        def found(**query):
            return {it["episode"]: it["t_ms"] for it in document(url, f"episodes?{urlencode(query)}")["rows"]}

        assert found(outcome="crash") == crashed_ms
        assert found(failed="gets near") == dict.fromkeys(unmet, 3000)
        assert found(failed="*").keys() >= unmet
        assert found(parameter="kph", least=20, most=45.5).keys() == {at for at in kph if 20 <= kph[at] <= 45.5}
        assert found(parameter="kph", least="fast") == found(parameter="mph") == {}
        assert [kph[at] for at in found(sort="$kph", falling="yes")] == sorted(kph.values(), reverse=True)[:50]
        assert list(found(around=55)) == list(found(page=7)) == list(range(50, 60))


def test_an_episode_is_paired_with_its_replicate(sweep, tmp_path):
    alone = sim.run(sweep.path.with_name("wall.yaml"), replicate=41, out=tmp_path / "alone", plot=False)
    with served(alone, beside=sweep) as url, fetch(f"{url}data/recordings") as response:
        assert [(it["name"], it["episode"]) for it in json.load(response)] == [("alone", 0), ("sweep", 41)]


def test_the_commands_of_reports_open_their_instant(sweep, command, monkeypatch):
    monkeypatch.setattr(Server, "run", lambda server: server._socket.close())
    monkeypatch.setattr("webbrowser.open", lambda _: None)
    worst = sim.timing(sweep).worst[0]
    assert worst["view"] in command("timing", sweep.path, "--report", "report.html").out
    assert worst["view"] in Path("report.html").read_text(encoding="utf-8")
    link = f"&t={worst['t_ms'] / 1000} "
    assert f"#episode={worst['episode']}{link}" in command(*shlex.split(worst["view"])[1:]).err
    again = ("run", sweep.path.with_name("wall.yaml"), "--replicate", worst["episode"], "--no-plot", "--view")
    assert f"#episode=0{link}" in command(*again).err


def test_the_page_says_what_is_a_shadow_and_what_was_logged(tmp_path):
    (tmp_path / "log.csv").write_text("t,v\n0,50\n1,52\n2,51\n")
    scenario = {
        "log": {
            "file": str(tmp_path / "log.csv"),
            "time": "t",
            "signals": {"speed_kph": {"column": "v", "unit": "km/h"}},
        }
    }
    sim.shadow(
        sim.run(scenario, out=tmp_path / "real", plot=False), policy="cautious", out=tmp_path / "shadow", workers=1
    )
    shadow, logged = overview(sim.load(tmp_path / "shadow"), 0)["notes"]
    assert shadow.startswith("This is a shadow: its calls changed nothing. The drive is that of real")
    assert logged.startswith("From a log: truth.speed_kph.")


def test_a_strip_has_the_animation_where_the_log_put_it(url):
    strip = document(url, "0/strip/1/1")
    bin_ms = END_MS / 4 / strip["bins"]
    (running,) = strip["lanes"][OWN_TOOL]["running"]
    assert running["severity"] == 2
    edges_ms = [strip["from_ms"] + edge * bin_ms for edge in running["runs"][0]]
    assert edges_ms == pytest.approx([FIRE_MS, CALM_MS], abs=bin_ms)


@pytest.mark.parametrize("path", ["0/clip/3", "0/clip/-1", "0/strip/1/4", "0/x", "../../../page.py"])
def test_other_paths_are_not_found(url, path):
    with pytest.raises(HTTPError, match="404"):
        fetch(address_of(url, path))


def test_a_request_under_a_strangers_name_is_refused(url):
    with pytest.raises(HTTPError, match="403"):
        fetch(Request(f"{url}data/recordings", headers={"Host": "stranger.example"}))


def test_a_websocket_client_gets_a_replay(url):
    with connect(url.replace("http", "ws")) as client:
        assert json.loads(client.recv())["reason"] == "begin"


def test_an_export_holds_only_the_stretch_and_the_tools_asked_for(everything, command, tmp_path):
    arguments = ("export", everything.path, "a.html", "--from", "9s", "--until", "11s", "--only", "trigger_hud_warning")
    assert command(*arguments).status == 0
    html = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert HOSTILE not in html
    assert "connect-src 'none'" in html
    documents = Markup(html).documents
    messages = [*documents["0/clip/0"]["messages"], *documents["0/log"]["entries"]]
    assert {it["t_ms"] for it in messages} == {9000, FIRE_MS, FIRE_MS + 100, 11_000}
    assert {it["tool"] for it in messages if "tool" in it} == {"trigger_hud_warning"}
    assert documents["0/rows"] == {"signals": [], "lanes": ["trigger_hud_warning"]}
    assert "replace it with --overwrite" in command(*arguments).err
    assert command(*arguments, "--overwrite").status == 0


def test_an_episode_too_long_for_a_page_is_refused(command, tmp_path):
    speed = {"type": "context", "t_ms": 0, "tool": "get_vehicle_speed", "state": {"value": 50}}
    long = imported(tmp_path, [speed, {"type": "end", "t_ms": 3 * 3_600_000}])
    result = command("export", long.path, "long.html")
    assert result.status == 2
    assert "a page holds up to 2h, and this is 3h. Choose a part with --from and --until" in result.err
    assert not list(tmp_path.glob("*long.html"))


def test_bad_input_is_refused_before_anything_is_served(everything, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, message in {
            ("nowhere",): "there is no such recording",
            (everything.path, "--episode", 3): "there is no episode 3; the recording has 1",
            (everything.path, "--at", "26s"): "--at: expected a time in the episode, which ends at 25s",
            (everything.path, "--beside", "nowhere"): "there is no such recording",
            (everything.path, "--port", taken.getsockname()[1]): "cannot listen on 127.0.0.1",
        }.items():
            result = command("view", *arguments, "--no-browser")
            assert result.status == 2
            assert message in result.err
