"""The viewer on an 8-hour drive in traffic: the first picture, scrubbing and frames. Then the longest offline page."""

import random
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

import sim
from benchmarks.harness import SIM, best_s, report
from sim.viewer.page import LONGEST_MS
from tests.viewer.browsing import chromium

HOURS, SCRUBS = 8, 100

SCRUB = """(ms) => new Promise((resolve) => {
  const [slider, began] = [document.getElementById("position"), performance.now()];
  const watcher = new MutationObserver(() => {
    if (document.body.dataset.shownMs !== String(ms)) return;
    watcher.disconnect();
    setTimeout(() => resolve(performance.now() - began));  // after the frame is laid out and painted
  });
  watcher.observe(document.body, { attributes: true });
  slider.value = ms;
  slider.dispatchEvent(new Event("input"));
})"""
FRAMES_IN_3_S = """() => new Promise((resolve) => {
  let frames = 0;
  new MutationObserver(() => frames++).observe(document.body, { attributes: true });
  document.getElementById("play").click();
  setTimeout(() => resolve(frames), 3000);
})"""


def first_picture(page, url: str, ms: int) -> float:
    began = perf_counter()
    page.goto(f"{url}#t={ms / 1000}")
    page.wait_for_selector(f"body[data-shown-ms='{ms}']")
    return perf_counter() - began


def scrubbing(page, until_ms: int) -> None:
    page.wait_for_selector(".timeline[aria-busy=false]")
    draw = random.Random(0)
    took_ms = [page.evaluate(SCRUB, draw.randrange(until_ms)) for _ in range(SCRUBS)]
    report(f"  {SCRUBS} scrubs to random times: the median", np.median(took_ms), "ms")
    report("  the 95th percentile", np.percentile(took_ms, 95), "ms")


def served(page, recording: sim.Recording) -> None:
    until_ms, began = recording.episode().duration_ms, perf_counter()
    with subprocess.Popen([*SIM, "view", str(recording.path), "--no-browser"], stderr=subprocess.PIPE, text=True) as it:
        try:
            url = re.search(r"http://\S+", it.stderr.readline())[0]
            opening_s = first_picture(page, url, until_ms // 2)
            report(f"{HOURS} h, served: from the command to the first picture", perf_counter() - began, "s")
            report("  from opening the page", opening_s, "s")
            scrubbing(page, until_ms)
            report("  playing, with no graphics card", page.evaluate(FRAMES_IN_3_S) / 3, "frames/s")
        finally:
            it.terminate()


def exported(page, recording: sim.Recording, file: Path) -> None:
    took_s = best_s(lambda: sim.export(recording, file, until_ms=LONGEST_MS), tries=1)
    report(f"{LONGEST_MS / 3_600_000:g} h as one file: writing it", took_s, "s")
    report("  its size", file.stat().st_size / 1e6, "MB")
    report("  the first picture", first_picture(page, file.as_uri(), LONGEST_MS // 2), "s")
    scrubbing(page, LONGEST_MS)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        drive = sim.run("dense_motorway", duration=f"{HOURS}h", out=Path(folder, "drive"), plot=False)
        with chromium() as browser:
            tab = browser.new_page(viewport={"width": 1440, "height": 900})
            served(tab, drive)
            exported(tab, drive, Path(folder, "drive.html"))
