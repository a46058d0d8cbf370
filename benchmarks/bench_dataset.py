"""Building 100,000 rows straight from the library, and writing rows that have been chosen."""

import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.harness import SIM, best_s, one_core, peak_mb, quietly, report
from sim.dataset.prompt import Prompter
from sim.dataset.rows import Row
from sim.dataset.selection import RowSelector
from sim.dataset.sources import LIBRARY, open_sources
from sim.dataset.storage import LAYOUTS, Layout, layout_named
from sim.policy import load_policy
from sim.tools import load_registry

ROWS = 100_000
CHOSEN_ROWS = 5000


def built(rows: int, out: Path) -> tuple[float, float]:
    """Seconds and megabytes of the whole command."""
    began = perf_counter()
    megabytes = peak_mb([*SIM, "dataset", "build", LIBRARY, "--rows", rows, "--out", out, "--overwrite"])
    seconds = perf_counter() - began
    assert sum(json.loads((out / "dataset.json").read_bytes())["rows"].values()) == rows
    return seconds, megabytes


def chosen_rows() -> list[Row]:
    found = open_sources([LIBRARY], hold_out=(), languages=None, seed=0, simulation={})
    selector = RowSelector(found.sources, {"en": [Prompter(rules=load_policy())]}, 0)
    return [row for _, row in selector.select(CHOSEN_ROWS)]


def write(layout: Layout, rows: list[Row], folder: Path) -> None:
    with layout.writer(folder, "train") as write_row:
        for row in rows:
            write_row(row)


def write_plainly(records: list[object], folder: Path) -> None:
    with (folder / "plain.jsonl").open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def main() -> None:
    with TemporaryDirectory() as name, one_core():
        folder = Path(name)
        quietly([*SIM, "dataset", "build", "hands_off", "--rows", 10, "--out", folder / "data"])  # compiles the kernel
        _, small_mb = built(ROWS // 10, folder / "data")
        seconds, megabytes = built(ROWS, folder / "data")
        report(f"{ROWS:,} rows from the library, simulation included", ROWS / seconds, "rows/s")
        report("  memory", megabytes, "MB")
        report(f"  memory, against {ROWS // 10:,} rows", megabytes / small_mb, "times")
        report("  size", sum(it.stat().st_size for it in (folder / "data").glob("*.jsonl")) / ROWS, "bytes/row")

        rows = chosen_rows()
        layouts = {name: layout_named(name, load_registry()) for name in LAYOUTS}
        taken_s = {name: best_s(partial(write, layout, rows, folder)) for name, layout in layouts.items()}
        for name, seconds in taken_s.items():
            report(f"writing chosen rows as {name}", len(rows) / seconds, "rows/s")
        write(layouts["openai"], rows, folder)
        records = [record for _, record in layouts["openai"].records(folder, "train")]
        plain_s = best_s(partial(write_plainly, records, folder))
        report("  openai, against json.dumps of the same rows", plain_s / taken_s["openai"], "times")


if __name__ == "__main__":
    main()
