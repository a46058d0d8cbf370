"""The files that show a timing or a comparison: PNG plots, and an HTML page that needs no other file or script."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from sim import __version__
from sim.analysis import figures
from sim.analysis.comparison import Comparison
from sim.analysis.report import plots as plotting
from sim.analysis.report.tables import Table, comparison_tables, timing_tables
from sim.analysis.timing.measures import TriggerTiming
from sim.errors import InputError, unknown
from sim.files.outputs import check_replaceable, new_file, remove_stamped

_CAPTIONS = {
    "latency": ("Latency", "Shares are of all hazards, so a curve stops short by those that never reached its step."),
    "chain": ("The chain from onset to response", ""),
    "raster": ("Triggers, aligned on onset", "Where hazards are many, they are picked evenly by rank."),
    "outcome": ("Outcome against each swept parameter", ""),
}
_SIGNATURE = rb'<meta name="generator" content="das-sim [^"]* report">'
_CAUTION = "Crashes and driver responses follow from the driver model's assumptions. They are not road statistics."


def check_targets(report: Path | None, plots: Path | None, overwrite: bool) -> None:
    """Refuse what `write_report` or `write_plots` would refuse, before any work is done."""
    if report:
        if report.suffix.lower() not in (".html", ".htm"):
            raise InputError(unknown("ending of a report", report.suffix, [".html"]), report)
        check_replaceable(report, _SIGNATURE, overwrite)
    if plots:
        if plots.exists() and not plots.is_dir():
            raise InputError("this exists and is not a folder; choose another path", plots)
        for name in _CAPTIONS:
            figures.check_target(plots / f"{name}.png", overwrite)


def write_plots(timing: TriggerTiming, folder: Path | str, *, overwrite: bool = False) -> list[Path]:
    """Write latency.png, chain.png and raster.png if there are hazards, and outcome.png if a parameter was swept."""
    check_targets(None, Path(folder), overwrite)
    paths = {name: Path(folder, f"{name}.png") for name in _CAPTIONS}
    with figures.style():
        written = [
            figures.save(figure, paths[name], overwrite, stamped=True) for name, figure in plotting.timing_plots(timing)
        ]
    remove_stamped(set(paths.values()) - set(written))  # They would pass for plots of this recording.
    return written


def write_report(result: TriggerTiming | Comparison, path: Path | str, *, overwrite: bool = False) -> Path:
    """Write the tables, the plots and the worst episodes to one HTML file."""
    path = Path(path)
    check_targets(path, None, overwrite)
    with figures.style():
        html = _timing_page(result) if isinstance(result, TriggerTiming) else _comparison_page(result)
    with new_file(path, _SIGNATURE, overwrite) as staged:
        staged.write_text(html, encoding="utf-8", errors="replace")
    return path


def _timing_page(timing: TriggerTiming) -> str:
    overview, *tables = timing_tables(timing.to_dict())
    of_hazards = [table for table in tables if table.header[0] not in ("Tool", "Alert")]
    sections = [
        _table(overview._replace(remark=_CAUTION if timing.has_truth else "")),
        _notes(timing.notes),
        *map(_table, of_hazards),
        *(_picture(figure, *_CAPTIONS[name]) for name, figure in plotting.timing_plots(timing)),
        _worst("Worst episodes", timing.worst),
        *map(_table, tables[len(of_hazards) :]),
    ]
    return _page(f"Trigger timing of {timing.recording.path.resolve().name}", sections)


def _comparison_page(comparison: Comparison) -> str:
    data = comparison.to_dict()
    overview, *tables = comparison_tables(data)
    sections = [
        _table(overview._replace(remark=_CAUTION)),
        _notes(data["notes"]),
        *map(_table, tables),
        _picture(plotting.differences(comparison), "Differences"),
        _worst("Worst episodes of A", comparison.a.worst),
        _worst("Worst episodes of B", comparison.b.worst),
    ]
    first, second = (side.recording.path.resolve().name for side in (comparison.a, comparison.b))
    return _page(f"{first} (A) and {second} (B), pair by pair", sections)


def _page(title: str, sections: Iterable[str]) -> str:
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    body = "\n".join(sections)
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="generator" content="das-sim {__version__} report">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{escape(title)}</title>
<style>{style}</style>
</head>
<body>
<h1>{escape(title)}</h1>
{body}
</body>
</html>
"""


def _notes(texts: Iterable[str]) -> str:
    return "".join(f'<p class="note">{escape(text)}</p>' for text in texts)


def _table(shown: Table) -> str:
    numeric = [any(type(value) in (int, float) for value in column) for column in zip(*shown.rows, strict=True)]

    def cells(tag: str, row: Iterable[Any]) -> Iterator[str]:
        for value, is_number in zip(row, numeric, strict=True):
            text = "-" if value is None else f"{value:,}" if type(value) in (int, float) else escape(str(value))
            yield f'<{tag} class="number">{text}</{tag}>' if is_number else f"<{tag}>{text}</{tag}>"

    rows = [cells("th", shown.header)] if shown.header else []
    body = "\n".join(f"<tr>{''.join(row)}</tr>" for row in (*rows, *(cells("td", row) for row in shown.rows)))
    return _section(shown.title, f'<div class="wide"><table>\n{body}\n</table></div>', shown.remark)


def _worst(title: str, episodes: list[dict[str, Any]]) -> str:
    items = [
        f"<li>Episode {it['episode']} of {escape(it['scenario'])}: {escape(it['why'])}"
        f"<code>{escape(it['command'])}</code></li>"
        for it in episodes
    ]
    return _section(title, f"<ul>{''.join(items)}</ul>") if items else ""


def _picture(figure: Figure, title: str, remark: str = "") -> str:
    png = BytesIO()
    figure.savefig(png, format="png")
    source = f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
    return _section(title, f'<img alt="{escape(title)}" src="{source}">', remark)


def _section(title: str, content: str, remark: str = "") -> str:
    heading = f"<h2>{escape(title)}</h2>" if title else ""
    return heading + content + (f'<p class="remark">{escape(remark)}</p>' if remark else "")
