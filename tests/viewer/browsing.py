"""A viewer's server in a thread, Chromium, and what tests do on the page."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from base64 import b64decode
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from io import BytesIO
from threading import Thread

from matplotlib.image import imread
from playwright.sync_api import sync_playwright

from sim.viewer import viewer_server
from tests.conftest import PATIENCE_S

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
PHONE = {"width": 390, "height": 844}
_QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


@contextmanager
def served(recording, **options):
    """Gives the page's address."""
    server, running = viewer_server(recording, **options), Future()

    async def serve():
        running.set_result(asyncio.current_task())
        with suppress(asyncio.CancelledError):
            await server.serve()

    (thread := Thread(target=lambda: asyncio.run(serve()))).start()
    try:
        yield f"http://{server.address}/"
    finally:
        task = running.result()
        task.get_loop().call_soon_threadsafe(task.cancel)
        thread.join()


@contextmanager
def driven(folder, *options):
    """Gives the address of a live drive behind a lead, which is recorded as `live` and which the block has to end."""
    (folder / "open.yaml").write_text("{duration: 5min, setup: {car: {speed_kph: 20}, lead: {gap_m: 80}}}")
    words = ["serve", folder / "open.yaml", "--view", "--to", "ws://127.0.0.1:0", "--out", folder / "live", *options]
    no_browser = os.environ | {"BROWSER": "true"}
    with subprocess.Popen(
        [sys.executable, "-m", "sim", *words], stderr=subprocess.PIPE, text=True, env=no_browser
    ) as it:
        try:
            yield next(found[0] for line in it.stderr if (found := re.search(r"http://\S+", line)))
            assert it.wait(PATIENCE_S) == 0
        finally:
            it.kill()


@contextmanager
def chromium(*flags):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[*_QUIET.split(), "--disable-sync", *flags])
        yield browser
        browser.close()


def shown(page, ms):
    page.wait_for_selector(f"body[data-shown-ms='{ms}']")


def seek(page, ms):
    page.locator("#position").fill(str(ms))
    shown(page, ms)


def badge(page, tool):
    return page.locator(f".badge[data-tool={tool}]")


def pixels(page, canvas):
    """What is drawn on a canvas, without what lies over it: rows of red, green and blue, up to 255."""
    url = page.locator(canvas).evaluate("(canvas) => canvas.toDataURL()")
    return 255 * imread(BytesIO(b64decode(url.partition(",")[2])))[..., :3]
