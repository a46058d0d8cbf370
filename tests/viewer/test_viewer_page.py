"""The page in a real Chromium. The fixture `visit` also fails a test whose console has errors."""

import json
import re
import subprocess
import sys
from itertools import combinations

import pytest
from playwright.sync_api import expect

import sim
from tests.viewer.browsing import PHONE, badge, seek, served, shown
from tests.viewer.everything import FIRE_MS, HOSTILE, KOREAN, OWN_TOOL, imported

pytestmark = pytest.mark.slow

LOOKS = """() => Object.fromEntries([...document.querySelectorAll(".badge:not([data-on])")].map((badge) => {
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
QUIET, BLUE, AMBER, RED, VIOLET = (241, 244, 247), (0, 122, 255), (255, 204, 0), (255, 59, 48), (176, 38, 214)
HUD, RISK = "trigger_hud_warning", "get_forward_collision_risk"


@pytest.fixture(scope="module", params=["served", "exported"])
def url(request, everything, url_of, tmp_path_factory):
    if request.param == "served":
        return url_of(everything)
    return sim.export(everything, tmp_path_factory.mktemp("page") / "everything.html").as_uri()


@pytest.fixture(scope="module")
def risks_url(risks, url_of):
    return url_of(risks)


def looks_at(page, ms):
    seek(page, ms)
    looks = page.evaluate(LOOKS)
    for look in looks.values():
        look["colour"] = tuple(round(255 * float(it)) for it in re.findall(r"[\d.]+", look["colour"]))
    return looks


def picture(page):
    """All that the stage shows: each visible element as the page has set it, and the pixels of each canvas.

    A screenshot would not do. Chromium's rounding along edges depends on what it drew before.
    """
    return page.locator(".road-view, .road-rack, .cockpit, .cabin, .system").evaluate_all(
        """(cards) => cards.flatMap(function shown(node) {
            return getComputedStyle(node).display === "none" ? [] : [node, ...[...node.children].flatMap(shown)];
          })
          .map((node) => [
            node.tagName,
            ...[...node.attributes].filter((it) => it.name !== "style").map((it) => `${it.name}=${it.value}`).sort(),
            ...[...node.style].map((name) => `${name}:${node.style.getPropertyValue(name)}`).sort(),
            node.toDataURL?.() ?? (node.childElementCount ? "" : node.textContent),
          ].join(" "))"""
    )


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
        assert look["colour"] in {2: [RED], 3: [VIOLET]}.get(span["severity"], [BLUE, AMBER, RED]), tool
        assert look["mark"] == "!" * (span["severity"] or 0), tool
        for look in (idle[FIRE_MS - 1][tool], idle[idle_ms[tool]][tool]):
            assert look["opacity"] == 0 or (look["colour"], look["mark"]) == (QUIET, ""), tool
            assert not any(look["drawn"]), tool


@pytest.mark.parametrize("viewport", [{"width": 1280, "height": 900}, {"width": 900, "height": 900}, PHONE])
def test_no_two_badges_collide_when_all_run(everything, url_of, visit, viewport):
    page = visit(f"{url_of(everything)}#t=0", viewport=viewport)
    boxes = {tool: look["box"] for tool, look in looks_at(page, FIRE_MS + 499).items()}
    assert all(box["width"] > 12 for box in boxes.values())
    for (first, a), (second, b) in combinations(boxes.items(), 2):
        apart = max(a["left"] - b["right"], b["left"] - a["right"], a["top"] - b["bottom"], b["top"] - a["bottom"])
        assert apart > -0.1, (first, second)
    assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]


def test_while_playing_a_transition_is_fast_out_slow_in(everything, url_of, visit):
    page = visit(f"{url_of(everything)}#t={(FIRE_MS + 200) / 1000}")
    page.select_option("#rate", "0.1")
    frames = page.evaluate(
        """(fromMs) => new Promise((resolve) => {
          const effect = new KeyframeEffect(null, [], { duration: 500, easing: "cubic-bezier(0.4, 0, 0.2, 1)" });
          const [animation, frames] = [new Animation(effect), []];
          new MutationObserver(() => {
            animation.currentTime = document.body.dataset.shownMs - fromMs;
            const { opacity } = document.querySelector(".badge[data-tool=trigger_voice_prompt]").style;
            if (frames.push([Number(opacity), effect.getComputedTiming().progress]) === 5) resolve([...frames]);
          }).observe(document.body, { attributes: true });
          document.getElementById("play").click();
        })""",
        FIRE_MS,
    )
    opacities, eased = zip(*frames, strict=True)
    assert opacities == pytest.approx(eased, abs=0.002)
    assert max(opacities) < 1


def test_a_paused_picture_shows_its_instant_legibly_at_any_confidence(visit, tmp_path):
    def warning(t_ms, level):
        return {"type": "action", "t_ms": t_ms, "tool": HUD, "arguments": {"message": level, "level": level}}

    unsure = {"type": "context", "t_ms": 100, "tool": RISK, "state": {"level": "mid", "score": 0.5, "confidence": 0}}
    calls = [warning(100, "warning"), warning(900, "danger"), warning(1000, "warning")]
    with served(imported(tmp_path, [unsure, *calls, {"type": "end", "t_ms": 4000}])) as url:
        page = visit(f"{url}#t=0")
        for ms, colour in {100: AMBER, 900: RED, 1000: AMBER}.items():
            looks = looks_at(page, ms)
            assert (looks[HUD]["colour"], looks[HUD]["opacity"], looks[RISK]["opacity"]) == (colour, 1, 1)
            expect(badge(page, RISK).locator(".words")).to_have_css("opacity", "1")
            expect(page.locator(f"g[data-tool={RISK}]")).to_have_css("opacity", "0.6")
        assert looks_at(page, 3000)[HUD]["opacity"] == 0


def test_the_grid_agrees_with_the_stage_and_each_severity_has_its_colour(everything, url_of, visit):
    page = visit(f"{url_of(everything)}#t=0")
    grip = page.locator(".tool", has_text="get_steering_grip_status")
    expect(grip).to_contain_text("valuetrue")
    expect(grip).not_to_contain_text("Hands off")
    looks = looks_at(page, FIRE_MS + 499)
    expect(grip).to_contain_text("Hands off wheel")
    tones = page.locator(".tool").evaluate_all(
        """(cards) => cards.map((it) => [it.querySelector("code").textContent, it.style.getPropertyValue("--tone")])"""
    )
    assert dict(tones) == {tool: "rgb({} {} {})".format(*look["colour"]) for tool, look in looks.items()}
    assert looks[RISK]["colour"] != looks["get_ev_battery_thermal_status"]["colour"]  # severities 2 and 3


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
    expect(played.locator("#play")).to_have_attribute("aria-label", "Play")  # The paused picture comes a frame later.
    ms, after_playing = int(played.get_attribute("body", "data-shown-ms")), picture(played)
    sought = visit(f"{risks_url}#t=45")
    seek(sought, ms + 1)
    assert picture(sought) != after_playing
    seek(sought, ms)
    assert picture(sought) == after_playing == picture(played)
    assert played.evaluate("document.getAnimations().length") == 0
    assert sought.text_content(".log") == played.text_content(".log")


def test_clips_of_another_length_give_the_same_picture(risks, risks_url, visit, tmp_path):
    file = sim.export(risks, tmp_path / "risks.html", from_ms=15_050, until_ms=25_000)
    # The server's clip ends at 20 s, in the middle of transitions.
    assert picture(visit(f"{file.as_uri()}#t=20.05")) == picture(visit(f"{risks_url}#t=20.05"))


def test_text_stays_text_and_korean_shows(url, visit):
    page = visit(f"{url}#t=10.5")
    for tool, text in {"trigger_voice_prompt": HOSTILE, "trigger_hud_warning": KOREAN, OWN_TOOL: "60 kPa"}.items():
        expect(page.locator(f".badge[data-tool={tool}] .value")).to_contain_text(text)
    expect(page.locator(".log li", has_text="Rejected").locator(".cause")).to_have_text(HOSTILE)
    expect(page.locator(".log .error:not(:empty)")).to_contain_text("Rejected: level: unknown value")
    expect(page.locator(f".badge[data-tool={OWN_TOOL}] .label")).to_have_text("Tyres <i>")
    assert page.locator("img").count() == 0
    assert page.title() == "everything · recording · das-sim"
    # Without a Korean font, every syllable would be the same box.
    value, drawn = page.locator("[data-tool=trigger_hud_warning] .value"), set()
    for syllable in "전방":
        value.evaluate("(node, text) => { node.textContent = text; }", syllable)
        drawn.add(value.screenshot())
    assert len(drawn) == 2


def test_keys_pointer_and_link(risks, risks_url, visit):
    page = visit(f"{risks_url}#t=20.7")
    call = next(it for it in risks.table("actions").to_pylist() if it["t_ms"] > 21_300)
    keys = {"ArrowRight": 21_700, ",": 21_600, "Shift+ArrowLeft": 11_600, "End": 60_000, "Home": 0}
    for key, ms in keys.items():
        page.keyboard.press(key)
        shown(page, ms)
    seek(page, call["t_ms"] + 1)
    page.keyboard.press("P")
    shown(page, call["t_ms"])
    expect(page).to_have_url(f"{risks_url}#episode=0&t={call['t_ms'] / 1000:g}")
    expect(page.locator(".log [aria-current=true]", has_text=call["cause"]).last).to_be_in_viewport()
    expect(page.locator(".tool", has_text="get_vehicle_speed")).to_contain_text(re.compile(r"\d\skm/h"))
    page.keyboard.press("]")
    expect(page.locator("#rate")).to_have_value("2")
    seek(page, 30_000)
    page.keyboard.press("+")
    expect(page.locator(".stretch")).to_have_text("0:15 – 0:45")  # noqa: RUF001
    page.click(".axis", position={"x": page.locator(".axis").bounding_box()["width"] / 3, "y": 10})
    expect(page.locator("#time")).to_have_text(re.compile(r"0:2(4\.9|5\.0)"))


def test_a_link_pauses_keeps_the_zoom_and_takes_times_as_they_are_shown(risks_url, visit):
    page = visit(f"{risks_url}#episode=0&t=30&zoom=25-40")
    stretch, play = page.locator(".stretch"), page.locator("#play")
    page.select_option("#rate", "0.1")  # or the playhead could leave the stretch, and take it along
    for time, ms in {"30": 30_000, "0:33.6": 33_600, "0min31.5s": 31_500}.items():
        play.click()
        expect(play).to_have_attribute("aria-label", "Pause")
        page.evaluate("(link) => { location.hash = link; }", f"episode=0&t={time}")
        shown(page, ms)
        expect(play).to_have_attribute("aria-label", "Play")
        expect(stretch).to_have_text("0:25 – 0:40")  # noqa: RUF001
        expect(page).to_have_url(f"{risks_url}#episode=0&t={ms / 1000:g}&zoom=25-40")
    page.evaluate("location.hash = 't=soon'")
    expect(page.locator("#notice")).to_contain_text("cannot be read")
    shown(page, 31_500)


def test_zooming_keeps_a_panned_view_and_space_plays_after_a_click(risks_url, visit):
    page = visit(f"{risks_url}#t=2&zoom=0-20")
    page.hover(".axis")
    page.mouse.wheel(1.52 * page.locator(".axis").bounding_box()["width"], 0)
    expect(page.locator(".stretch")).to_have_text("0:30 – 0:50")  # noqa: RUF001
    page.click(".zoom-in")
    expect(page.locator(".stretch")).to_have_text("0:35 – 0:45")  # noqa: RUF001
    for label in ("Pause", "Play"):
        page.keyboard.press("Space")
        expect(page.locator("#play")).to_have_attribute("aria-label", label)
    expect(page).to_have_url(re.compile("&t="))
    begins, ends = map(float, page.url.partition("zoom=")[2].split("-"))
    assert ends - begins == pytest.approx(10, abs=0.01)


def test_reduced_motion_stills_the_overlays_and_starts_paused(url, visit):
    for preference, still in {"reduce": True, "no-preference": False}.items():
        page = visit(url, reduced_motion=preference)
        expect(page.locator("#play")).to_have_attribute("aria-label", "Play" if still else "Pause")
        if not still:
            page.click("#play")
        seek(page, 11_400)
        before = picture(page)
        seek(page, 11_550)
        assert (picture(page) == before) == still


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
    expect(page.locator(".notes")).to_contain_text(re.compile("incomplete.*no truth"))
    expect(page.locator(".facts")).to_contain_text("recording recording")
    expect(page.locator("#position")).to_have_attribute("min", "700")
    expect(page.locator(".speed")).to_have_text("50")
    expect(page.locator(".tool", has_text="not reported")).to_have_count(24)
    expect(page.locator(".gap")).to_be_hidden()
