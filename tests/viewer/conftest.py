import pytest

import sim
from tests.conftest import require
from tests.viewer.browsing import CHROMIUM, chromium
from tests.viewer.everything import record


@pytest.fixture(scope="session")
def everything(tmp_path_factory):
    return record(tmp_path_factory.mktemp("everything"))


@pytest.fixture(scope="session")
def risks(tmp_path_factory):
    """A minute, in which the car ahead brakes at 20.5 s."""
    return sim.run("multiple_risks", out=tmp_path_factory.mktemp("viewer") / "risks", plot=False)


# Playwright holds the thread's event loop, so it must be gone before other modules' tests run.
@pytest.fixture(scope="module")
def browser():
    require(CHROMIUM, "Chromium is not on the PATH")
    # Redrawing only part of a tile leaves traces of earlier frames along its edges, which differ between two tabs.
    with chromium("--disable-partial-raster") as opened:
        yield opened


@pytest.fixture
def visit(browser):
    """Opens a page and waits until all of it is there. The test fails if the console has errors or warnings."""
    pages, complaints = [], []

    def open_(url, **options):
        pages.append(page := browser.new_page(**{"viewport": {"width": 1440, "height": 900}, **options}))
        page.on("console", lambda message: message.type in ("error", "warning") and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        own = (url.partition("#")[0], "data:")
        page.on("request", lambda request: request.url.startswith(own) or complaints.append(request.url))
        page.goto(url)
        page.wait_for_selector("#timeline[aria-busy=false]")
        return page

    yield open_
    for page in pages:
        page.close()
    assert complaints == []
