"""Print the validation tables, and rewrite them in validation.md with their pictures."""

import os
from argparse import ArgumentParser
from pathlib import Path

from validation.report import measure, with_tables

DATA_FILES = ("kss_sleepybrain/kss_sessions.csv", "quadris/incidents.csv", "ngsim/following.csv")


def main() -> None:
    parser = ArgumentParser("python -m validation", description=__doc__)
    data_help = "the folder of reference data (default: $SIM_REFERENCE_DATA)"
    parser.add_argument("--data", type=Path, default=os.environ.get("SIM_REFERENCE_DATA"), help=data_help)
    parser.add_argument("--docs", type=Path, default=Path(__file__).parents[1] / "docs", help="the page's folder")
    parser.add_argument("--hours", type=int, default=1000, help="of ordinary traffic (default: 1000)")
    options = parser.parse_args()
    if options.data is None:
        parser.error(f"give --data or set SIM_REFERENCE_DATA: a folder with {', '.join(DATA_FILES)}")
    page = options.docs / "validation.md"
    for path in (*(options.data / name for name in DATA_FILES), page):
        if not path.is_file():
            parser.error(f"{path} is missing")

    tables = measure(options.data, options.docs / "images", options.hours)
    page.write_text(with_tables(page.read_text(encoding="utf-8"), tables), encoding="utf-8")
    print(*tables.values(), sep="\n\n")


if __name__ == "__main__":
    main()
