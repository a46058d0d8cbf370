"""The page of `sim serve --view`."""

import json

import pytest
from playwright.sync_api import expect

import sim
from tests.viewer.browsing import badge, driven, pixels, shown


@pytest.mark.slow
def test_the_page_sets_off_hazards_and_calls_actions(visit, tmp_path):
    with driven(tmp_path) as url:
        page = visit(url, until="body[data-shown-ms]")
        expect(page.locator(".gap-text")).to_contain_text(" m")
        page.select_option(".effects select", "pedestrian.cross")
        page.fill(".effects [name=aside_m]", "99")
        page.click(".effects button")
        expect(page.locator(".refusal")).to_contain_text("aside_m")
        for name, value in {"aside_m": "3", "ahead_m": "30", "speed_kph": "1"}.items():
            page.fill(f".effects [name={name}]", value)
        page.click(".effects button")
        expect(page.locator(".log")).to_contain_text("pedestrian.cross")
        later_ms = int(page.get_attribute("body", "data-shown-ms")) + 500  # when a tick has surely sampled her
        page.wait_for_function("(ms) => document.body.dataset.shownMs > ms", arg=later_ms)
        page.select_option(".actions > select", "request_safe_mode")
        page.fill(".actions [name=reason]", "<b>By hand")
        page.click("#play")
        expect(page.locator("#play")).to_have_attribute("aria-label", "Play")
        page.click(".actions button")
        expect(badge(page, "request_safe_mode").first).to_contain_text("<b>By hand")
        page.click(".finish")
        expect(page.locator(".outcome")).to_have_text("ended")
    expect(page.locator("#notice")).to_be_empty()
    recording = sim.load(tmp_path / "live")
    (call,) = recording.table("actions").to_pylist()
    assert (call["cause"], json.loads(call["arguments"])) == ("viewer", {"enabled": True, "reason": "<b>By hand"})
    assert "pedestrian" in recording.table("actors")["kind"].to_pylist()


@pytest.mark.slow
def test_in_lock_step_play_moves_one_step_and_a_token_is_asked_for(visit, tmp_path, monkeypatch):
    monkeypatch.setenv("SIM_TOKEN", "open sesame")
    with driven(tmp_path, "--lock-step") as url:
        page = visit(url, until="body[data-shown-ms]")
        before = pixels(page, ".road-view canvas")
        page.click("#play")
        page.fill(".token", "open sesame")
        page.click("#play")
        shown(page, 100)
        assert (pixels(page, ".road-view canvas") != before).any()
        page.click(".finish")


def test_the_viewer_needs_a_websocket_target(command):
    result = command("serve", "cyclist", "--view", "--to", "-")
    assert result.status == 2
    assert "the viewer needs a ws:// target" in result.err
