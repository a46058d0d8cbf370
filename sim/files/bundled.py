"""Where the data that ships with the product is."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from sim.errors import InputError, unknown

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the two folders inside the package; a checkout has them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "ToolSchema").is_dir() else _PACKAGE.parent

TOOL_SCHEMA = _ROOT / "ToolSchema"
SCENARIOS = _ROOT / "scenarios"
POLICIES = SCENARIOS / "policies"
LIBRARY = "library"
"""Stands for all the library's scenarios, wherever several can be named."""


def names_in(library: Path) -> list[str]:
    return sorted(path.stem for path in library.glob("*.yaml"))


_names_in = cache(names_in)


def find(what: str, name: str | Path, library: Path, beside: Path = Path()) -> Path:
    """The file at `name`, relative to `beside`, or else the library's file of that name."""
    path = beside / name
    with suppress(OSError):  # A name may be too long to be a file's.
        if path.is_file():
            return path
    if str(name) in _names_in(library):
        return library / f"{name}.yaml"
    if path.suffix or len(Path(name).parts) > 1:
        raise InputError(f"there is no such {what} file", path)
    raise InputError(unknown(what, str(name), names_in(library)))
