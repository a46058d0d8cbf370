"""Writing the plots and the HTML report of a Timing or a Comparison."""

from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure

from sim.analysis import figures
from sim.analysis.comparison import Comparison
from sim.analysis.report import episode_plots, hazard_plots, page
from sim.analysis.report.tables import comparison_tables, timing_tables
from sim.analysis.trigger_timing import Timing
from sim.errors import InputError, unknown
from sim.files.outputs import check_replaceable, new_file, remove_stamped

_CAPTIONS = {
    "latency": ("Latency", "Shares are of all hazards, so a curve stops short by those that never reached its step."),
    "chain": ("The chain from onset to response", ""),
    "raster": ("Triggers, aligned on onset", "Where hazards are many, they are picked evenly by rank."),
    "outcome": ("Outcome against each swept parameter", ""),
}
_CAUTION = "Crashes and driver responses follow from the driver model's assumptions. They are not road statistics."


def check_targets(report: Path | None, plots: Path | None, overwrite: bool) -> None:
    """Refuse what `write_report` or `write_plots` would refuse, before any work is done."""
    if report:
        if report.suffix.lower() not in (".html", ".htm"):
            raise InputError(unknown("ending of a report", report.suffix, [".html"]), report)
        check_replaceable(report, page.SIGNATURE, overwrite)
    if plots:
        if plots.exists() and not plots.is_dir():
            raise InputError("this exists and is not a folder; choose another path", plots)
        for name in _CAPTIONS:
            figures.check_target(plots / f"{name}.png", overwrite)


def write_plots(timing: Timing, folder: Path | str, *, overwrite: bool = False) -> list[Path]:
    """Write latency.png, chain.png and raster.png if there are hazards, and outcome.png if a parameter was swept."""
    check_targets(None, Path(folder), overwrite)
    paths = {name: Path(folder, f"{name}.png") for name in _CAPTIONS}
    with figures.style():
        written = [figures.save(figure, paths[name], overwrite, stamped=True) for name, figure in _plots(timing)]
    remove_stamped(set(paths.values()) - set(written))  # They would pass for plots of this recording.
    return written


def write_report(result: Timing | Comparison, path: Path | str, *, overwrite: bool = False) -> Path:
    """Write the tables, the plots and the worst episodes to one HTML file."""
    path = Path(path)
    check_targets(path, None, overwrite)
    with figures.style():
        html = _timing_page(result) if isinstance(result, Timing) else _comparison_page(result)
    with new_file(path, page.SIGNATURE, overwrite) as staged:
        staged.write_text(html, encoding="utf-8", errors="replace")
    return path


def _plots(timing: Timing) -> Iterator[tuple[str, Figure]]:
    if len(timing.chain):
        for draw in (hazard_plots.latency, hazard_plots.chain, hazard_plots.raster):
            yield draw.__name__, draw(timing)
    if timing.has_truth and (swept := episode_plots.swept_parameters(timing)):
        yield "outcome", episode_plots.outcome(swept)


def _timing_page(timing: Timing) -> str:
    overview, *tables = timing_tables(timing.to_dict())
    of_hazards = [table for table in tables if table.header[0] not in ("Tool", "Alert")]
    sections = [
        page.table(overview._replace(remark=_CAUTION if timing.has_truth else "")),
        page.notes(timing.notes),
        *map(page.table, of_hazards),
        *(page.picture(_CAPTIONS[name][0], figure, _CAPTIONS[name][1]) for name, figure in _plots(timing)),
        page.worst("Worst episodes", timing.worst),
        *map(page.table, tables[len(of_hazards) :]),
    ]
    return page.page(f"Trigger timing of {timing.recording.path.resolve().name}", sections)


def _comparison_page(comparison: Comparison) -> str:
    data = comparison.to_dict()
    overview, *tables = comparison_tables(data)
    sections = [
        page.table(overview._replace(remark=_CAUTION)),
        page.notes(data["notes"]),
        *map(page.table, tables),
        page.picture("Differences", episode_plots.differences(comparison), ""),
        page.worst("Worst episodes of A", comparison.a.worst),
        page.worst("Worst episodes of B", comparison.b.worst),
    ]
    first, second = (side.recording.path.resolve().name for side in (comparison.a, comparison.b))
    return page.page(f"{first} (A) and {second} (B), pair by pair", sections)
