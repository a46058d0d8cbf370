import json
import shlex
import shutil
from html.parser import HTMLParser

import matplotlib.image
import pytest

import sim
from sim.analysis.report.files import write_report
from tests.conftest import require

NAME = "<script>alert(1)</script> $x$"
SCENARIO = {
    "name": NAME,
    "duration": "12s",
    "parameters": {"gap": {"uniform": [15, 40]}, "glance": {"each": ["1s", "5s"]}, "to": {"each": ["down", "left"]}},
    "setup": {"car": {"speed_kph": 90}, "lead": {"gap_m": "$gap"}},
    "timeline": [
        {"at": "1s", "do": "driver.look", "with": {"direction": "$to"}, "for": "$glance"},
        {"at": "2s", "do": "lead.brake", "with": {"decel_mps2": 8}},
    ],
}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def rec(tmp_path_factory):
    out = tmp_path_factory.mktemp("timing") / "it's a $weep & co"
    sim.sweep([SCENARIO], 20, out, workers=1)
    return out


def test_json_is_what_the_api_gives_and_tables_fit_100_columns(command, rec):
    assert json.loads(command("timing", rec, "--json").out) == sim.timing(rec).to_dict()
    lines = command("timing", rec, "--chain").out.splitlines()
    assert max(len(line) for line in lines if str(rec.parent) not in line) <= 100


def test_the_report_is_one_file_in_which_text_stays_text(command, rec, tmp_path):
    assert command("timing", rec, "--report", "out/report.html").status == 0
    page = Page(tmp_path / "out/report.html")
    assert "script" not in page.tags
    assert [link.partition(",")[0] for link in page.links] == ["data:image/png;base64"] * 4
    assert any(NAME in text for text in page.texts)

    words = shlex.split(next(text for text in page.texts if text.startswith("sim plot")))
    crashes = sim.load(rec).frame("events").query("name == 'crash'")
    hardest = crashes.episode[crashes.detail.map(lambda it: json.loads(it)["impact_kph"]).idxmax()]
    assert words[:5] == ["sim", "plot", str(rec), "--episode", str(hardest)]
    assert command(*words[1:], "--out", "worst.png").status == 0


def test_plots_are_replaced_only_on_request_and_then_all_of_them(command, rec, tmp_path):
    arguments = ("timing", rec, "--episode", 1, "--only", "get_forward_collision_risk", "--plots", "plots")
    assert "outcome.png" in command("timing", rec, "--plots", "plots").err
    assert command(*arguments, "--overwrite").status == 0
    pictures = sorted((tmp_path / "plots").iterdir())
    assert [it.name for it in pictures] == ["chain.png", "latency.png", "raster.png"]
    assert all(matplotlib.image.imread(it).std() > 0.05 for it in pictures)
    refused = command(*arguments, "--report", "report.html")
    assert (refused.status, "--overwrite" in refused.err, (tmp_path / "report.html").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--only", "get_lane_departure"), "Did you mean 'get_lane_departure_status'?"),
        (("--episode", 20), "there is no episode 20; the recording has 20"),
        (("--report", "report.pdf"), "unknown ending of a report '.pdf'"),
        (("--report", "mine.html", "--overwrite"), "not a file of the kind to be written"),
        (("--plots", "mine.html"), "this exists and is not a folder"),
    ],
)
def test_bad_input(command, rec, tmp_path, arguments, message):
    (tmp_path / "mine.html").write_text("<p>Mine</p>")
    result = command("timing", rec, *arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert [it.read_text() for it in tmp_path.iterdir()] == ["<p>Mine</p>"]


def test_an_import_gets_the_measures_that_need_no_truth(command, tmp_path):
    tool, warning = "get_lane_departure_status", {"message": "Lane", "level": "warning"}
    lines = [
        *({"type": "context", "t_ms": t_ms, "tool": tool, "state": {"value": over, "confidence": 0.9}}
          for t_ms, over in ((0, False), (1013, True), (1400, False))),
        {"type": "end", "t_ms": 10_000},
    ]  # fmt: skip
    lines.insert(2, {"type": "action", "t_ms": 1250, "tool": "trigger_hud_warning", "arguments": warning})
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert command("import", "log.jsonl", "--out", "rec").status == 0

    data = json.loads(command("timing", "rec", "--json", "--report", "report.html").out)
    lane = data["tools"][tool]
    assert (lane["span_ms"]["p50"], lane["short_spans"], lane["report_to_action_ms"]["p50"]) == (387, 1, 237)
    assert (data["has_truth"], data["warnings"]) == (False, 1)
    assert not {"misses", "false_alarms", "latency_ms"} & {*data, *lane}
    assert "The recording has no truth" in command("timing", "rec").out
    assert "no seeds or truth" in command("compare", "rec", "rec").err


@pytest.mark.slow
def test_a_browser_shows_the_report_and_asks_for_nothing_else(rec, tmp_path):
    from playwright.sync_api import sync_playwright

    chromium = require(shutil.which("chromium"), "chromium is not installed")
    address, requests = write_report(sim.timing(rec), tmp_path / "report.html").as_uri(), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        assert page.evaluate("[...document.images].map(it => it.naturalWidth > 0)") == [True] * 4
        assert NAME in page.inner_text("body")
    assert requests == [address]
