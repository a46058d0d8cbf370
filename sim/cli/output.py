"""What commands print. Data goes to standard output; progress and messages go to standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from textwrap import fill
from time import monotonic
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sim.analysis.report.tables import Table

QUIET_FOR_S = 0.5
"""Work that is done sooner shows no progress."""


def say(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr)


def say_error(error: Exception) -> None:
    say(f"error: {error}", *getattr(error, "__notes__", ()))


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2, ensure_ascii=False))


def print_table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> None:
    """Numbers are set to the right, and None is a dash. Piped, a row stays on one line."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    listed = list(rows)
    columns = [
        Column(
            name, justify="right" if any(type(row[at]) in (int, float) for row in listed) else "left", overflow="fold"
        )
        for at, name in enumerate(header or [""] * len(listed[0] if listed else ()))
    ]
    table = Table(*columns, box=None, show_header=bool(header), pad_edge=False)
    for row in listed:
        table.add_row(*(Text(_cell(value)) for value in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_report(
    findings: Iterable[str],
    cases: Mapping[str, Sequence[tuple[str, ...]]],
    tables: Sequence["Table"],
    notes: Iterable[str],
) -> None:
    """What was measured, which is the first table; what was found; cases with their commands; and the other tables."""
    overview, *others = tables
    print_table(overview.rows)
    for note in notes:
        print(f"Note: {note}")
    print("\nWhat was found")
    for finding in findings:
        print(fill(finding, 100, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False))
    for title, shown in cases.items():
        if shown:
            lines = ("\n  ".join((fill(case, 100, break_on_hyphens=False), *commands)) for case, *commands in shown)
            print(f"\n{title}", *lines, sep="\n")
    for table in others:
        print(f"\n{table.title}")
        print_table(table.rows, table.header)
        if table.remark:
            print(table.remark)


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:,}" if type(value) in (int, float) else str(value)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int | None], None]]:
    """Gives a function to call with how much is done, of how much. The bar shows on a terminal, for long work."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, redirect_stdout=False)
    task, began_s = bar.add_task(description), monotonic()

    def report(done: int, total: int | None) -> None:
        bar.update(task, completed=done, total=total)
        if console.is_terminal and monotonic() - began_s > QUIET_FOR_S:
            bar.start()

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()
