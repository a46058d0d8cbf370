"""The main paths in Firefox. Playwright cannot drive a stock one, so this is Selenium."""

import shutil
from base64 import b64decode
from io import BytesIO

import pytest
from matplotlib.image import imread
from selenium.webdriver import ActionChains, Firefox, FirefoxOptions, FirefoxService, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

import sim
from tests.conftest import PATIENCE_S, program, require
from tests.viewer.browsing import driven

pytestmark = pytest.mark.slow


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)

    def find(self, selector, text=""):
        """Waits for the element, and for that text in it."""

        def found(driver):
            return next((it for it in driver.find_elements("css selector", selector) if text in it.text), None)

        return WebDriverWait(self.driver, PATIENCE_S, 0.05, [Exception]).until(found, f"{selector} {text}")

    def shown(self, ms):
        self.find(f"body[data-shown-ms='{ms}']")

    def press(self, key):
        ActionChains(self.driver).send_keys(key).perform()


@pytest.fixture(scope="module")
def page():
    options = FirefoxOptions()
    options.binary_location = require(
        shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox is not installed"
    )
    options.add_argument("--headless")
    for name in ("toolkit.telemetry.enabled", "datareporting.policy.dataSubmissionEnabled"):
        options.set_preference(name, False)
    # Given both programs, Selenium neither downloads nor reports anything.
    with Firefox(options, FirefoxService(program("geckodriver"), service_args=["--host", "127.0.0.1"])) as driver:
        driver.set_window_size(1440, 1000)
        yield Page(driver)


@pytest.mark.parametrize("exported", [False, True], ids=["served", "exported"])
def test_a_recording_is_drawn_played_and_searched(page, risks, url_of, tmp_path, exported):
    call = next(it for it in risks.table("actions").to_pylist() if it["tool"] == "trigger_hud_warning")
    url = sim.export(risks, tmp_path / "risks.html").as_uri() if exported else url_of(risks)
    page.open(f"{url}#t={(call['t_ms'] - 1) / 1000}")
    page.find(".timeline[aria-busy=false]")
    page.find("#next").click()
    page.shown(call["t_ms"])
    assert page.find(".hud[data-state=running]").text
    for canvas in (".cockpit canvas", ".road-view canvas", ".strips"):
        drawn = page.driver.execute_script("return arguments[0].toDataURL()", page.find(canvas))
        assert imread(BytesIO(b64decode(drawn.partition(",")[2]))).std(axis=(0, 1)).max() > 0.03
    for label in ("Pause", "Play"):
        page.press(Keys.SPACE)
        page.find(f"#play[aria-label={label}]")
    page.find(".search").send_keys("HUD")
    page.find(".log-count", " of ")
    page.driver.execute_async_script("requestAnimationFrame(arguments[0])")  # The rows follow a frame later.
    page.find(".log button", "HUD").click()
    page.shown(call["t_ms"])
    assert page.find("#notice").text == ""


def test_the_picker_leads_to_a_crash_beside_its_twin(page, sweep, url_of):
    crash = next(it for it in sweep.table("events").to_pylist() if it["name"] == "crash")
    page.open(f"{url_of(sweep, beside=sweep)}#t=0")
    page.find(".timeline[aria-busy=false]")
    page.find("#browse").click()
    page.find("#episode-page", "60 found")
    Select(page.find("[name=outcome]")).select_by_value("crash")
    page.find("#episode-page", "page 1 of 1")
    page.find("#episode-list a").click()
    page.shown(crash["t_ms"])
    page.find(".side + .side .crash-note", "Crash at")


def test_a_live_drive_is_steered(page, tmp_path):
    with driven(tmp_path) as url:
        page.open(url)
        page.find("body[data-shown-ms]")
        page.find(".at-hand button", "Lead brakes").click()
        page.find(".log", "lead.brake")
        page.find(".finish").click()
        page.find(".outcome", "ended")
