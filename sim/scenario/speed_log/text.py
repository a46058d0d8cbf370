"""A log's file as lines of text."""

import io
from collections.abc import Iterator
from pathlib import Path

from sim.errors import InputError, unknown

MOST_MEGABYTES = 200

_LIKELY = ["utf_8", "utf_16", "utf_16_le", "euc_kr", "cp1252"]
"""EUC-KR is the everyday part of cp949. The rest of that would take a Western `µs` or `°C` for a rare syllable."""


def open_text(path: Path, encoding: str | None) -> Iterator[str]:
    try:
        if not path.is_file():
            neighbours = sorted(file.name for file in path.parent.glob("*.[cCtT][sSxX][vVtT]") if file.is_file())
            raise InputError(unknown("file", path.name, neighbours), path)
        if path.stat().st_size > MOST_MEGABYTES * 1e6:
            raise InputError(f"a log may have at most {MOST_MEGABYTES} MB. Keep only its time and speed columns", path)
        content = path.read_bytes()
        text = content.decode(encoding) if encoding else _recognised(content)
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}", path) from error
    except LookupError:
        problem = f"unknown encoding {encoding!r}; expected a name such as cp949 or cp1252"
        raise InputError(problem, field="encoding") from None
    except UnicodeError:
        problem = f"expected text in {encoding or 'Unicode, or a Korean or Western code page'}"
        raise InputError(f"{problem}. Save the log as CSV in UTF-8, or give its `encoding`", path) from None
    # A StringIO would hold four bytes for each character.
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8-sig")


def _recognised(content: bytes) -> str:
    from charset_normalizer import from_bytes

    if not (matches := from_bytes(content, cp_isolation=_LIKELY, threshold=1.0)):
        raise UnicodeError
    # By a few symbols such as `€` or `λ`, the library may rank a code page above valid UTF-8.
    return str(min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset))
