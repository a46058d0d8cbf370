"""The page in a real Chromium. The fixture `visit` also fails a test whose console has errors."""

import json
import re
import subprocess
import sys
from io import BytesIO
from itertools import combinations

import numpy as np
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect

import sim
from tests.viewer.browsing import served
from tests.viewer.everything import FIRE_MS, HOSTILE, KOREAN, OWN_TOOL, imported

pytestmark = pytest.mark.slow

PHONE = {"width": 390, "height": 844}
LOOKS = """() => Object.fromEntries([...document.querySelectorAll(".badge")].map((badge) => {
  const shown = (node) => node.checkVisibility({ opacityProperty: true }) && node.getBoundingClientRect().width > 0;
  const [style, icon] = [getComputedStyle(badge), getComputedStyle(badge.querySelector(".icon"))];
  const drawn = [...document.querySelectorAll(`[data-tool=${badge.dataset.tool}]:not([data-resident], .badge)`)];
  return [badge.dataset.tool, {
    opacity: shown(badge) ? Number(style.opacity) : 0,
    colour: icon.backgroundColor,
    mark: badge.querySelector(".mark").textContent,
    drawn: drawn.map(shown),
    box: badge.getBoundingClientRect().toJSON(),
  }];
}))"""
QUIET, BLUE, AMBER, RED = (241, 244, 247), (0, 122, 255), (255, 204, 0), (255, 59, 48)


@pytest.fixture(scope="module", params=["served", "exported"])
def url(request, everything, tmp_path_factory):
    if request.param == "exported":
        yield sim.export(everything, tmp_path_factory.mktemp("page") / "everything.html").as_uri()
    else:
        with served(everything) as address:
            yield address


@pytest.fixture(scope="module")
def risks_url(risks):
    with served(risks) as address:
        yield address


def shown(page, ms):
    page.wait_for_selector(f"body[data-shown-ms='{ms}']")


def seek(page, ms):
    page.locator("#position").fill(str(ms))
    shown(page, ms)


def looks_at(page, ms):
    seek(page, ms)
    looks = page.evaluate(LOOKS)
    for look in looks.values():
        look["colour"] = tuple(round(255 * float(it)) for it in re.findall(r"[\d.]+", look["colour"]))
    return looks


def picture(page):
    shots = (page.locator(view).screenshot() for view in ("#top-view", "#interior", "#system"))
    return np.concatenate([imread(BytesIO(shot)).ravel() for shot in shots])


def same(first, second):
    """Chromium now and then rounds a pixel on an edge the other way."""
    return bool(np.abs(first - second).max() < 2.5 / 255)


def test_each_overlay_shows_while_its_animation_runs_and_is_idle_before_and_after(everything, url, visit):
    page, spans = visit(f"{url}#t=0"), [it for it in everything.spans().to_pylist() if it["start_ms"] == FIRE_MS]
    assert len(spans) == 51
    idle_ms = {span["tool"]: span["stop_ms"] + 500 for span in spans}
    running = looks_at(page, FIRE_MS + 499)
    idle = {ms: looks_at(page, ms) for ms in {FIRE_MS - 1, *idle_ms.values()}}
    for span in spans:
        tool, look = span["tool"], running[span["tool"]]
        assert look["opacity"] > 0.6, tool
        assert all(look["drawn"]), tool
        assert look["colour"] in ([RED] if span["severity"] else [BLUE, AMBER, RED]), tool
        assert look["mark"] == "!" * (span["severity"] or 0), tool
        for look in (idle[FIRE_MS - 1][tool], idle[idle_ms[tool]][tool]):
            assert look["opacity"] == 0 or (look["colour"], look["mark"]) == (QUIET, ""), tool
            assert not any(look["drawn"]), tool


@pytest.mark.parametrize("viewport", [{"width": 1440, "height": 900}, {"width": 900, "height": 900}, PHONE])
def test_no_two_badges_collide_when_all_run(everything, visit, viewport):
    with served(everything) as url:
        page = visit(f"{url}#t=0", viewport=viewport)
        boxes = {tool: look["box"] for tool, look in looks_at(page, FIRE_MS + 499).items()}
    assert all(box["width"] > 12 for box in boxes.values())
    for (first, a), (second, b) in combinations(boxes.items(), 2):
        apart = max(a["left"] - b["right"], b["left"] - a["right"], a["top"] - b["bottom"], b["top"] - a["bottom"])
        assert apart > -0.1, (first, second)
    assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]


def test_a_transition_is_fast_out_slow_in_and_confidence_sets_opacity(url, visit):
    page = visit(f"{url}#t=0")
    for after_ms in (200, 250, 400):
        eased = page.evaluate(
            """(ms) => {
              const effect = new KeyframeEffect(null, [], { duration: 500, easing: "cubic-bezier(0.4, 0, 0.2, 1)" });
              new Animation(effect).currentTime = ms;
              return effect.getComputedTiming().progress;
            }""",
            after_ms,
        )
        looks = looks_at(page, FIRE_MS + after_ms)
        assert looks["trigger_voice_prompt"]["opacity"] == pytest.approx(eased, abs=0.002)
        assert 0.8 * eased < looks["get_lane_departure_status"]["opacity"] < 0.98 * eased


def test_seeking_gives_the_picture_that_playing_gave(risks_url, visit):
    played = visit(f"{risks_url}#t=19.5")
    played.evaluate(
        """() => new Promise((resolve) => {
          const watcher = new MutationObserver(() => {
            if (document.body.dataset.shownMs < 21500) return;
            watcher.disconnect();
            resolve(document.getElementById("play").click());
          });
          watcher.observe(document.body, { attributes: true });
          document.getElementById("play").click();
        })"""
    )
    ms, after_playing = int(played.get_attribute("body", "data-shown-ms")), picture(played)
    sought = visit(f"{risks_url}#t=45")
    seek(sought, ms + 1)
    assert not same(picture(sought), after_playing)
    seek(sought, ms)
    assert same(picture(sought), after_playing)
    assert same(picture(played), after_playing)
    assert sought.inner_text("#log") == played.inner_text("#log")


def test_clips_of_another_length_give_the_same_picture(risks, risks_url, visit, tmp_path):
    file = sim.export(risks, tmp_path / "risks.html", from_ms=15_050, until_ms=25_000)
    # The server's clip ends at 20 s, in the middle of transitions.
    assert same(picture(visit(f"{file.as_uri()}#t=20.05")), picture(visit(f"{risks_url}#t=20.05")))


def test_text_stays_text_and_korean_shows(url, visit):
    page = visit(f"{url}#t=10.5")
    for tool, text in {"trigger_voice_prompt": HOSTILE, "trigger_hud_warning": KOREAN, OWN_TOOL: "60 kPa"}.items():
        expect(page.locator(f".badge[data-tool={tool}] .value")).to_contain_text(text)
    expect(page.locator("#log .cause").first).to_have_text(HOSTILE)
    expect(page.locator("#log .error").first).to_contain_text("Rejected: level: unknown value")
    expect(page.locator(f".badge[data-tool={OWN_TOOL}] .label")).to_have_text("Tyres <i>")
    assert page.locator("img").count() == 0
    assert page.title() == "everything · das-sim"
    # Without a Korean font, every syllable would be the same box.
    value, drawn = page.locator("[data-tool=trigger_hud_warning] .value"), set()
    for syllable in "전방":
        value.evaluate("(node, text) => { node.textContent = text; }", syllable)
        drawn.add(value.screenshot())
    assert len(drawn) == 2


def test_the_top_view_follows_the_truth(risks, risks_url, visit):
    page, apart = visit(f"{risks_url}#t=0"), {}
    for ms in (10_000, 21_000, 28_000):
        seek(page, ms)
        truth = risks.state(ms).truth
        assert float(page.text_content("#gap-text").removesuffix(" m")) == pytest.approx(truth["gap_m"], abs=0.5)
        (lead_x, lead_y), (car_x, car_y) = (
            page.locator(it).evaluate("(node) => (({ e, f }) => [e, f])(node.transform.baseVal[0].matrix)")
            for it in ("#lead", ".with-car")
        )
        assert (car_x - lead_x) / 72 == pytest.approx(truth["lane_offset_m"] / 1.8, abs=0.01)  # in widths of a car
        apart[truth["gap_m"]] = car_y - lead_y
    assert sorted(apart, key=apart.get) == sorted(apart)
    assert len(set(apart.values())) == 3


def test_keys_pointer_and_link(risks, risks_url, visit):
    page = visit(f"{risks_url}#t=20.7")
    call_ms = min(it for it in risks.table("actions")["t_ms"].to_pylist() if it > 21_300)
    keys = {"ArrowRight": 21_700, ",": 21_600, "Shift+ArrowLeft": 11_600, "n": 15_000, "End": 60_000, "Home": 0}
    for key, ms in keys.items():
        page.keyboard.press(key)
        shown(page, ms)
    seek(page, call_ms + 1)
    page.keyboard.press("P")
    shown(page, call_ms)
    expect(page).to_have_url(f"{risks_url}#episode=0&t={call_ms / 1000}")
    expect(page.locator("#log li").first).to_contain_text("collision_warning")
    expect(page.locator(".tool", has_text="get_vehicle_speed")).to_contain_text(re.compile(r"\d\skm/h"))
    page.keyboard.press("]")
    expect(page.locator("#rate")).to_have_value("2")
    seek(page, 30_000)
    page.keyboard.press("+")
    expect(page.locator("#stretch")).to_have_text("0:15 – 0:45")  # noqa: RUF001
    page.click("#axis", position={"x": page.locator("#axis").bounding_box()["width"] / 3, "y": 10})
    expect(page.locator("#time")).to_have_text(re.compile(r"0:2(4\.9|5\.0)"))
    page.keyboard.press("Space")
    expect(page.locator("#play")).to_have_attribute("aria-label", "Pause")


def test_reduced_motion_stills_the_overlays_and_starts_paused(url, visit):
    for preference, still in {"reduce": True, "no-preference": False}.items():
        page = visit(url, reduced_motion=preference)
        expect(page.locator("#play")).to_have_attribute("aria-label", "Play" if still else "Pause")
        if not still:
            page.click("#play")
        seek(page, 11_400)
        before = picture(page)
        seek(page, 11_550)
        assert same(picture(page), before) == still


def test_the_picker_reaches_every_episode_of_a_sweep(visit, tmp_path):
    (scenario := tmp_path / "short.yaml").write_text(
        "duration: 1s\nparameters: {kph: {uniform: [30, 90]}}\nsetup: {car: {speed_kph: $kph}}"
    )
    sim.sweep([scenario], episodes=60, workers=1, out=tmp_path / "sweep")
    recording = sim.load(tmp_path / "sweep")
    with served(recording, episode=2) as url:
        page = visit(f"{url}#t=0")
        expect(page.locator("#episode")).to_have_value("2")
        page.click("#browse")
        page.click("#later")
        expect(page.locator("#episode-list a")).to_have_count(10)
        page.locator("#episode-list a").last.click()
        expect(page.locator("#episode")).to_have_value("59")
        expect(page.locator("#facts")).to_contain_text(
            f"kph: {int(json.loads(recording.episode(59).parameters)['kph'])}"
        )
        page.wait_for_selector("#timeline[aria-busy=false]")


def test_the_command_shows_a_sparse_and_incomplete_import(visit, tmp_path):
    speed = {"type": "context", "t_ms": 700, "tool": "get_vehicle_speed", "state": {"value": 50}}
    manifest = imported(tmp_path, [speed, {"type": "end", "t_ms": 2000}]).path / "manifest.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_bytes()), "complete": False}))
    words = [sys.executable, "-m", "sim", "view", str(manifest.parent), "--no-browser"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            page = visit(re.search(r"http://127\.0\.0\.1:\d+/", process.stderr.readline())[0] + "#t=1")
        finally:
            process.terminate()
    expect(page.locator("#notice")).to_contain_text("incomplete")
    expect(page.locator("#facts")).to_have_text("")
    expect(page.locator("#position")).to_have_attribute("min", "700")
    expect(page.locator("#speed")).to_have_text("50")
    expect(page.locator(".tool", has_text="not reported")).to_have_count(24)
    expect(page.locator("#lead")).to_be_hidden()
