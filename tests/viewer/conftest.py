from contextlib import ExitStack
from functools import cache

import pytest
from playwright.sync_api import expect

import sim
from tests.conftest import PATIENCE_S, require
from tests.viewer.browsing import CHROMIUM, chromium, served
from tests.viewer.everything import record


@pytest.fixture(scope="session")
def everything(tmp_path_factory):
    return record(tmp_path_factory.mktemp("everything"))


@pytest.fixture(scope="session")
def risks(tmp_path_factory):
    """A minute, in which the car ahead brakes at 20.5 s."""
    return sim.run("multiple_risks", out=tmp_path_factory.mktemp("viewer") / "risks", plot=False)


@pytest.fixture(scope="session")
def sweep(tmp_path_factory):
    """Sixty drivers come upon a standing car, which the quicker ones hit. The slower ones fail an expectation."""
    folder = tmp_path_factory.mktemp("sweep")
    (folder / "wall.yaml").write_text(
        "duration: 4s\n"
        "parameters: {kph: {uniform: [10, 90]}}\n"
        "setup: {car: {speed_kph: $kph}, lead: {gap_m: 25, speed_kph: 0}}\n"
        "expect: [{name: gets near, eventually: truth.gap_m < 8, within: 3s}]"
    )
    sim.sweep([folder / "wall.yaml"], episodes=60, workers=1, out=folder / "sweep")
    return sim.load(folder / "sweep")


# Playwright holds the thread's event loop, so it must be gone before other modules' tests run.
@pytest.fixture(scope="module")
def browser():
    require(CHROMIUM, "Chromium is not on the PATH")
    expect.set_options(timeout=1000 * PATIENCE_S)
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def url_of():
    """The address of a recording's viewer. Each is served once for a module."""
    with ExitStack() as servers:
        yield cache(lambda recording, **options: servers.enter_context(served(recording, **options)))


@pytest.fixture
def visit(browser):
    """Opens a page and waits until all of it is there. The test fails if the console has errors or warnings.

    The browser also logs each request that fails, which `failing` allows.
    """
    pages, complaints = [], []

    def open_(url, *, until=".timeline[aria-busy=false]", failing=False, **options):
        def heard(message):
            if message.type in ("error", "warning") and not (failing and "Failed to load resource" in message.text):
                complaints.append(message.text)

        pages.append(page := browser.new_page(**{"viewport": {"width": 1440, "height": 900}, **options}))
        page.set_default_timeout(1000 * PATIENCE_S)
        page.on("console", heard)
        page.on("pageerror", lambda error: complaints.append(error.stack))
        own = (url.partition("#")[0], "data:")
        page.on("request", lambda request: request.url.startswith(own) or complaints.append(request.url))
        page.goto(url)
        page.wait_for_selector(until, state="attached")
        return page

    yield open_
    for page in pages:
        page.close()
    assert complaints == []
