"""The application, and how its errors become exit statuses."""

import sys
from io import TextIOWrapper
from typing import Annotated, NoReturn

import typer

import sim
from sim.cli.output import say_error
from sim.errors import EpisodeError, InputError
from sim.runtime.garbage import collect_seldom

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"das-sim {sim.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Simulate drives with a driver-assistance system, record them, and study or replay the recordings.

    Start with: sim run drowsy_night_drive
    """


def main() -> None:
    collect_seldom()
    if isinstance(sys.stdout, TextIOWrapper):  # On Windows a pipe would get a code page, which lacks most letters.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    try:
        app(prog_name="sim")
    except InputError as error:
        _fail(error, BAD_INPUT)
    except (EpisodeError, OSError) as error:
        _fail(error, FAILED)


def _fail(error: Exception, status: int) -> NoReturn:
    say_error(error)
    sys.exit(status)
