import gzip
import json
import re
import socket
from base64 import b64decode
from html.parser import HTMLParser
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from websockets.sync.client import connect

import sim
from sim.tools import load_registry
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


def document(url, path):
    with fetch(f"{url}data/{path}") as response:
        return json.load(response)


def test_every_tool_has_one_badge():
    badges = [it["data-tool"] for it in Markup(assemble()).elements if "badge" in it.get("class", "").split()]
    assert sorted(badges) == sorted(load_registry().tools)


def test_overlays_name_only_fields_values_effects_and_icons_that_exist():
    elements, tools = Markup(assemble()).elements, load_registry().tools
    ids = {it.get("id") for it in elements}
    effects = set(re.findall(r"^  (\w+): \(", (STATIC / "effects.js").read_text(encoding="utf-8"), re.MULTILINE))
    for element in (it for it in elements if it["data-tool"]):

        def words(*names, element=element):
            return {word for name in names for word in element.get(f"data-{name}", "").split()}

        assert words("effect", "icon-effect") <= effects
        assert {f"icon-{icon}" for icon in words("icon")} <= ids
        for selector in words("if", "when", "icon-when", "icon-by", "text", "fields") - {"emphasis"}:
            fields = tools[element["data-tool"]].json_schema["properties"]
            *within, pairs = re.split("[:.]", selector)
            fields = fields[within[0]]["items"]["properties"] if within else fields
            for name, _, values in (pair.partition("=") for pair in pairs.split(",")):
                assert set(values.split("|")) <= {"", *fields[name].get("enum", ("true", "false"))}, selector


def test_a_clip_is_the_replay_of_its_stretch_with_a_margin(everything, url):
    replayed = sim.replay(everything, rate="max", from_ms=9000, until_ms=21_000)
    messages = [{key: it[key] for key in it if key != "play_ms"} for it in replayed]
    assert document(url, "0/clip/1") == {"messages": messages, "truth": {"t_ms": []}}


def test_a_clip_has_the_truth_by_column(risks):
    with served(risks) as url:
        truth = document(url, "0/clip/2")["truth"]
    assert truth == risks.table("truth", from_ms=18_000, until_ms=31_000).drop_columns("episode").to_pydict()


def test_a_strip_has_the_animation_where_the_log_put_it(url):
    strip = document(url, "0/strip/1/1")
    bin_ms = END_MS / 4 / strip["bins"]
    (running,) = strip["lanes"][OWN_TOOL]["running"]
    assert running["severity"] == 2
    edges_ms = [strip["from_ms"] + edge * bin_ms for edge in running["runs"][0]]
    assert edges_ms == pytest.approx([FIRE_MS, CALM_MS], abs=bin_ms)


@pytest.mark.parametrize("path", ["data/0/clip/3", "data/0/clip/-1", "data/0/strip/1/4", "data/0/x", "../page.py"])
def test_other_paths_are_not_found(url, path):
    with pytest.raises(HTTPError, match="404"):
        fetch(url + path)


def test_a_request_under_a_strangers_name_is_refused(url):
    with pytest.raises(HTTPError, match="403"):
        fetch(Request(f"{url}data/recording", headers={"Host": "stranger.example"}))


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
            (everything.path, "--port", taken.getsockname()[1]): "cannot listen on 127.0.0.1",
        }.items():
            result = command("view", *arguments, "--no-browser")
            assert result.status == 2
            assert message in result.err
