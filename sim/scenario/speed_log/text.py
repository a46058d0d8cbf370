"""A log's file as lines of text."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sim.errors import InputError, unknown

MOST_MEGABYTES = 200

_LIKELY = ["utf_8", "utf_16", "utf_16_le", "euc_kr", "cp1252"]
"""EUC-KR is the everyday part of cp949. The rest of that would take a Western `µs` or `°C` for a rare syllable."""
_ADVICE = "Save the log as CSV in UTF-8, or give its `encoding`"


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[Iterator[str]]:
    """If a code page had to be guessed, an InputError from inside says so, since the guess may be its cause."""
    text, guess = _read(path, encoding)
    try:
        # A StringIO would hold four bytes for each character. Some loggers pad their cells with NUL.
        yield io.TextIOWrapper(io.BytesIO(text.encode().replace(b"\0", b" ")), "utf-8-sig")
    except InputError as error:
        if not guess:
            raise
        problem = f"{error.problem}. The log is not in Unicode, and was read as {guess}. {_ADVICE}"
        raise InputError(problem, path, error.line, error.field) from None


def _read(path: Path, encoding: str | None) -> tuple[str, str | None]:
    """The text, and its code page if that is a guess."""
    try:
        if not path.is_file():
            neighbours = sorted(file.name for file in path.parent.glob("*.[cCtT][sSxX][vVtT]") if file.is_file())
            raise InputError(unknown("file", path.name, neighbours), path)
        if path.stat().st_size > MOST_MEGABYTES * 1e6:
            raise InputError(f"a log may have at most {MOST_MEGABYTES} MB. Keep only its time and speed columns", path)
        content = path.read_bytes()
        return (content.decode(encoding), None) if encoding else _recognised(content)
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}", path) from error
    except LookupError:
        problem = f"unknown encoding {encoding!r}; expected a name such as cp949 or cp1252"
        raise InputError(problem, field="encoding") from None
    except UnicodeError:
        problem = f"expected text in {encoding or 'Unicode, or a Korean or Western code page'}"
        raise InputError(f"{problem}. {_ADVICE}", path) from None


def _recognised(content: bytes) -> tuple[str, str | None]:
    from charset_normalizer import from_bytes

    if not (matches := from_bytes(content, cp_isolation=_LIKELY, threshold=1.0)):
        raise UnicodeError
    # By a few symbols such as `€` or `λ`, the library may rank a code page above valid UTF-8.
    best = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset)
    return str(best), None if any(name.startswith("utf") for name in best.could_be_from_charset) else best.encoding
