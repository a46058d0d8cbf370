"""A viewer's server in a thread, and Chromium."""

import asyncio
import shutil
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from threading import Thread

from playwright.sync_api import sync_playwright

from sim.viewer import viewer_server

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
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
def chromium(*flags):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[*_QUIET.split(), "--disable-sync", *flags])
        yield browser
        browser.close()
