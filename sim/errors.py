"""The one error that bad input raises, and the wording that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

MOST_NAMES_LISTED = 12


class InputError(ValueError):
    """Something that the user gave is wrong. The command prints it and exits with status 2."""

    def __init__(
        self, problem: str, file: Path | str | None = None, line: int | None = None, field: str | None = None
    ) -> None:
        super().__init__(problem, file, line, field)
        self.problem = problem
        self.file = file
        self.line = line
        self.field = field

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        return ": ".join(str(part) for part in (place, self.field, self.problem) if part)


def unknown(what: str, name: object, valid: Iterable[str]) -> str:
    """Say that `name` is no valid `what`, with the nearest valid name and, if they are few, all of them."""
    names = list(valid)
    text = f"unknown {what} {name!r}"
    if 0 < len(names) <= MOST_NAMES_LISTED:
        text += f"; expected one of: {', '.join(names)}"
    by_lower_case = {candidate.lower(): candidate for candidate in names}
    cutoff = 0.5 if len(names) <= MOST_NAMES_LISTED else 0.3
    if nearest := get_close_matches(str(name).lower(), by_lower_case, n=1, cutoff=cutoff):
        text += f". Did you mean {by_lower_case[nearest[0]]!r}?"
    return text
