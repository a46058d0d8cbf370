"""The look that all pictures share, and saving them by file ending."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from sim.errors import InputError, unknown
from sim.files.outputs import check_replaceable, new_file, stamp

DPI = 144

INK, MUTED, RULE, PANEL, PAPER = "#1c2330", "#5b6573", "#d5d9df", "#f3f4f6", "#ffffff"
BLUE, PALE_BLUE, GREY, SLATE = "#123f7a", "#8fbce8", "#a3abb6", "#76828f"
SEVERITY_COLOURS = ("#b2c9c4", "#ec9a1e", "#c8371b", "#4d0f33")
"""For severities 0 to 3. Each is darker than the one before, so their order holds in greyscale."""

_SIGNATURES = {".png": rb"\A\x89PNG", ".svg": rb"<svg\b", ".pdf": rb"\A%PDF"}
_UNDATED: dict[str, dict[str, Any]] = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}
_KOREAN_FONTS = ("Noto Sans CJK KR", "Noto Sans CJK JP", "Noto Sans KR", "Apple SD Gothic Neo", "Malgun Gothic")
_drawing = RLock()
"""Matplotlib's settings belong to the whole process."""

RC: dict[str, Any] = {
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": RULE,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "grid.linewidth": 0.5,
    "xtick.color": RULE,
    "ytick.color": RULE,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "legend.frameon": False,
    "figure.dpi": DPI,
    "svg.hashsalt": "das-sim",
}


@contextmanager
def style() -> Iterator[None]:
    """Build and save a figure inside this. The caller's own settings do not reach it, and are back afterwards."""
    installed = {font.name for font in fontManager.ttflist}
    fonts = ["DejaVu Sans", *[name for name in _KOREAN_FONTS if name in installed][:1]]
    defaults = {key: value for key, value in mpl.rcParamsDefault.items() if not key.startswith("backend")}
    settings: Any = {**defaults, **RC, "font.family": fonts}
    with _drawing, mpl.rc_context(settings), warnings.catch_warnings():
        # A letter that no font has shows as a box, which says as much as a warning for each would.
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from")
        yield


def check_target(path: Path, overwrite: bool) -> None:
    """Refuse a path that `save` would refuse, before any work is done."""
    check_replaceable(path, _signature(path), overwrite)


def save(figure: Figure, path: Path, overwrite: bool, *, stamped: bool = False) -> Path:
    """Write PNG, SVG or PDF, by the ending of `path`. The same figure gives the same bytes.

    A PNG that is `stamped` may be removed once what it shows has been replaced.
    """
    metadata = {"Comment": stamp(path)} if stamped else _UNDATED.get(path.suffix.lower())
    with new_file(path, _signature(path), overwrite) as staged:
        figure.savefig(staged, metadata=metadata)
    return path


def _signature(path: Path) -> bytes:
    if path.suffix.lower() not in _SIGNATURES:
        raise InputError(unknown("ending of a picture", path.suffix, _SIGNATURES), path)
    return _SIGNATURES[path.suffix.lower()]
