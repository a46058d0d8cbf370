"""The errors that users meet, and the wording that their messages share."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from traceback import TracebackException, extract_tb

MOST_NAMES_LISTED = 12

Place = tuple[str | int, ...]
"""The keys and indices that lead to a value in nested data."""


class InputError(ValueError):
    """Something that the user gave is wrong. The command prints it and exits with status 2."""

    def __init__(
        self,
        problem: str,
        file: Path | str | None = None,
        line: int | None = None,
        field: str | None = None,
        place: Place = (),
    ) -> None:
        super().__init__(problem, file, line, field, place)
        self.problem = problem
        self.file = file
        self.line = line
        self.place = place
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in place)
        self.field = field or path.removeprefix(".") or None

    @property
    def location(self) -> str:
        source = f"{self.file}:{self.line}" if self.file and self.line else self.file
        return ": ".join(str(part) for part in (source, self.field) if part)

    def __str__(self) -> str:
        return ": ".join(part for part in (self.location, self.problem) if part)


class EpisodeError(RuntimeError):
    """An episode could not go on, as when its policy raised. What came before is recorded. Exit status 1."""


class OutageError(EpisodeError):
    """Something that every episode needs is down. A sweep stops for it, and can be resumed."""


def describe(error: BaseException) -> str:
    """An error as text that can be stored. One that is not ours comes with its type."""
    text = str(TracebackException(type(error), error, None))  # which survives a broken __str__
    return storable(text if isinstance(error, EpisodeError | InputError) else f"{type(error).__name__}: {text}")


def failure_of(what: str, error: BaseException) -> EpisodeError:
    """For an error in the user's code, with the last line of theirs that it passed."""
    not_theirs = str(Path(__file__).parent) + os.sep, "<frozen", contextlib.__file__
    frames = [it for it in extract_tb(error.__traceback__) if not it.filename.startswith(not_theirs)]
    place = f" ({frames[-1].filename}:{frames[-1].lineno})" if frames else ""
    return EpisodeError(f"{what} failed: {describe(error)}{place}")


def storable(text: str) -> str:
    """The text with lone surrogates spelt out, since UTF-8 cannot hold them."""
    return text.encode(errors="backslashreplace").decode()


@contextmanager
def inside(*place: str | int) -> Iterator[None]:
    """Put `place` before the place of an InputError that names no file yet."""
    try:
        yield
    except InputError as error:
        if error.file:
            raise
        raise InputError(error.problem, place=(*place, *error.place)) from None


def unknown(what: str, name: object, valid: Iterable[object]) -> str:
    """Say that `name` is no valid `what`, with the nearest valid name and, if they are few, all of them."""
    names = [str(candidate) for candidate in valid]
    text = f"unknown {what} {name!r}"
    if 0 < len(names) <= MOST_NAMES_LISTED:
        text += f"; expected one of: {', '.join(names)}"
    by_lower_case = {candidate.lower(): candidate for candidate in names}
    cutoff = 0.55 if len(names) <= MOST_NAMES_LISTED else 0.45
    if nearest := get_close_matches(str(name).lower()[:200], by_lower_case, n=1, cutoff=cutoff):
        text += f". Did you mean {by_lower_case[nearest[0]]!r}?"
    return text


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Say how to install `extra`, unless `module` is there."""
    if find_spec(module) is None:
        raise InputError(f'{purpose} needs the extra `{extra}`. In a clone of das-sim, run: pip install ".[{extra}]"')
