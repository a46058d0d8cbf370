"""The page with a server that is slow, away or has another run, and as a file that holds only a part."""

import time
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import sim
from sim.viewer.strips import Strips
from tests.viewer.browsing import badge, served, shown

pytestmark = pytest.mark.slow


def test_an_answer_that_takes_over_10_s_arrives_at_the_first_request(risks, visit, monkeypatch):
    rows, asked = Strips.rows, []

    def slow_rows(strips):
        asked.append(strips)
        time.sleep(10.5)
        return rows(strips)

    monkeypatch.setattr(Strips, "rows", slow_rows)
    with served(risks) as url:
        page = visit(f"{url}#t=0")
    expect(page.locator("#notice")).to_be_empty()
    assert len(asked) == 1


def test_the_page_goes_on_when_its_server_is_back(risks, visit):
    with served(risks) as url:
        page = visit(f"{url}#t=0", failing=True)
    page.keyboard.press("End")
    expect(page.locator("#notice")).to_contain_text("The server does not answer")
    with served(risks.path, port=urlsplit(url).port):
        shown(page, 60_000)
    expect(page.locator("#notice")).to_be_empty()


def test_a_reload_shows_the_run_that_replaced_the_old_one(visit, tmp_path):
    options = {"out": tmp_path / "run", "plot": False, "overwrite": True}
    with served(sim.run("cyclist", duration="30s", **options)) as url:
        page, stale = visit(f"{url}#t=0"), visit(f"{url}#t=0", failing=True)
        sim.run("red_light", duration="40s", **options)
        page.reload()
        page.wait_for_selector(".timeline[aria-busy=false]")
        stale.keyboard.press("End")
        expect(stale.locator("#notice")).to_contain_text("replaced")
    expect(page.locator(".scenario")).to_have_text("red_light")
    expect(page.locator("#length")).to_have_text("0:40")
    expect(page.locator("#notice")).to_be_empty()


def test_an_excerpt_says_what_it_leaves_out(risks, visit, tmp_path):
    file = sim.export(risks, tmp_path / "part.html", from_ms=15_000, until_ms=25_000, only=["trigger_hud_warning"])
    page = visit(f"{file.as_uri()}#t=22")
    expect(page.locator(".notes")).to_have_text(
        "This is an excerpt: 15s to 25s of an episode that ends at 60s, and 1 of 50 tools."
    )
    expect(page.locator(".tool", has_text="left out of this file")).to_have_count(49)
    expect(page.locator(".tool", has_text="not called")).to_have_count(0)
    expect(badge(page, "set_valet_mode_limitations").locator(".value")).not_to_have_text("off")
