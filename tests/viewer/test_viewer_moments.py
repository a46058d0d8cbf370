"""Finding a moment: the picker, the timeline's marks, the log, and two recordings in step."""

import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

import sim
from tests.viewer.browsing import pixels, seek, shown

pytestmark = pytest.mark.slow


def crashes_of(recording):
    return {it["episode"]: it["t_ms"] for it in recording.table("events").to_pylist() if it["name"] == "crash"}


def test_the_picker_leads_to_the_quickest_crash_and_keeps_its_filter(sweep, url_of, visit):
    crashes = crashes_of(sweep)
    quickest = max(crashes, key=lambda at: json.loads(sweep.episode(at).parameters)["kph"])
    page = visit(f"{url_of(sweep)}#episode=2&t=0")
    links = page.locator("#episode-list a")
    page.click("#browse")
    expect(links).to_have_count(50)
    page.click("#later")
    expect(links).to_have_count(10)
    for name, value in {"outcome": "crash", "sort": "$kph", "falling": "yes"}.items():
        page.select_option(f"[name={name}]", value)
    expect(links.first.locator("b").first).to_have_text(str(quickest))
    links.first.click()
    shown(page, crashes[quickest])
    expect(page.locator(".facts")).to_contain_text(f"recording sweep · policy default · episode {quickest} ·")
    page.click("#browse")
    expect(links).to_have_count(len(crashes))


def test_the_timeline_marks_the_crash_and_the_onsets_and_n_stops_at_them(sweep, url_of, visit):
    episode, crash_ms = max(crashes_of(sweep).items(), key=lambda it: it[1])
    onsets = [it for it in sweep.table("hazards", episode=episode).to_pylist() if it["t_ms"]]
    page, stops = visit(f"{url_of(sweep)}#episode={episode}&t=0"), [0]
    while stops[-1] < 4000:
        page.keyboard.press("n")
        page.wait_for_selector(f"body:not([data-shown-ms='{stops[-1]}'])")
        stops.append(int(page.get_attribute("body", "data-shown-ms")))
    assert {crash_ms, *(it["t_ms"] for it in onsets)} <= set(stops)

    strips = pixels(page, ".strips")
    (red,) = np.nonzero((strips[..., 0] - strips[..., 1] > 150).all(axis=0))
    assert red.mean() / strips.shape[1] == pytest.approx(crash_ms / 4000, abs=0.002)
    lane = page.locator(f".row-labels [title={onsets[0]['tool']}]")
    y = lane.bounding_box()["y"] - page.locator(".strips").bounding_box()["y"] + 4
    for ms, text in {crash_ms: "Crash at", onsets[0]["t_ms"]: "True onset of"}.items():
        page.hover(".strips", position={"x": strips.shape[1] * ms / 4000, "y": y})
        expect(page.locator(".readout")).to_contain_text(text)
    page.hover(".axis", position={"x": strips.shape[1] * 0.56 / 4, "y": 5})
    gap_m = re.search(r"Gap ahead: ([\d.]+)", page.text_content(".readout"))[1]
    assert float(gap_m) == pytest.approx(sweep.state(560, episode).truth["gap_m"], abs=0.01)


def test_the_log_holds_the_whole_episode_and_can_be_searched(simulate, url_of, visit):
    call = "call: trigger_hud_warning, with: {message: %s, level: info}"
    timeline = f"[{{every: 1s, {call % 'Again'}}}, {{at: 149.5s, {call % 'Needle'}}}]"
    page = visit(url_of(simulate(f"{{duration: 150s, timeline: {timeline}}}", policy="none")) + "#t=0")
    rows = page.locator(".log li")
    made = rows.count()
    rows.last.scroll_into_view_if_needed()
    expect(rows.nth(made)).to_be_attached()
    page.keyboard.press("/")
    page.keyboard.type("hud warning NEEDLE")
    expect(rows.first).to_contain_text("2:29.5")
    rows.last.click()
    shown(page, 149_500)


def test_two_recordings_play_in_step_and_d_finds_where_they_differ(risks, url_of, visit, tmp_path):
    unaided = sim.run("multiple_risks", policy="none", duration="30s", out=tmp_path / "unaided", plot=False)
    page = visit(f"{url_of(risks, beside=unaided)}#t=20")
    first, second = page.locator(".side").all()
    expect(second.locator(".facts")).to_contain_text("recording unaided · policy none")
    assert first.locator(".cockpit").bounding_box()["y"] == second.locator(".cockpit").bounding_box()["y"]
    call_ms = min(it for it in risks.table("actions")["t_ms"].to_pylist() if it > 20_000)
    expect(first.locator(".log")).to_contain_text("only here")
    page.keyboard.press("d")
    shown(page, call_ms)
    for ms in (24_000, 45_000):
        seek(page, ms)
        for side, recording in ((first, risks), (second, unaided)):
            state = recording.state(min(ms, recording.episode().duration_ms)).context["get_vehicle_speed"]
            assert float(side.locator(".speed").text_content()) == pytest.approx(state["value"], abs=0.5)
    expect(second.locator(".stopped")).to_have_text("stands at 0:30.0")
    second.locator(".zoom-in").click()
    expect(first.locator(".stretch")).to_have_text(re.compile("^0:22"))
