"""The files that show a timing or a comparison: PNG plots, and an HTML page that needs no other file or script."""

from pathlib import Path

from sim.analysis import figures
from sim.analysis.comparison import Comparison
from sim.analysis.report import page
from sim.analysis.report import plots as plotting
from sim.analysis.report.findings import comparison_findings, newly_failed, timing_findings, worst_cases
from sim.analysis.report.tables import comparison_tables, timing_tables
from sim.analysis.timing.measures import TriggerTiming
from sim.errors import InputError
from sim.files.outputs import remove_stamped

_CAPTIONS = {
    "latency": ("Latency", "Shares are of all hazards, so a curve stops short by those that never reached its step."),
    "chain": ("The chain from onset to response", ""),
    "raster": ("Triggers, aligned on onset", "Where hazards are many, they are picked evenly by rank."),
    "outcome": ("Outcome against each swept parameter", ""),
}


def check_targets(report: Path | None, plots: Path | None, overwrite: bool) -> None:
    """Refuse what `write_report` or `write_plots` would refuse, before any work is done."""
    if report:
        page.check_target(report, overwrite)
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
    return page.save(html, path, overwrite)


def _timing_page(timing: TriggerTiming) -> str:
    data = timing.to_dict()
    overview, *tables = timing_tables(data)
    of_hazards = [table for table in tables if table.title not in ("Animations", "Overlap of alerts")]
    sections = [
        page.findings(timing_findings(data)),
        page.cases("Worst episodes", worst_cases(timing.worst)),
        page.table(overview._replace(title="What was measured", remark=page.CAUTION if timing.has_truth else "")),
        page.notes(timing.notes),
        *map(page.table, of_hazards),
        *(page.picture(figure, *_CAPTIONS[name]) for name, figure in plotting.timing_plots(timing)),
        *map(page.table, tables[len(of_hazards) :]),
    ]
    return page.page(f"Trigger timing of {timing.recording.path.resolve().name}", sections)


def _comparison_page(comparison: Comparison) -> str:
    data = comparison.to_dict()
    overview, *tables = comparison_tables(data)
    sections = [
        page.findings(comparison_findings(data)),
        page.cases("Newly failed in B", newly_failed(data["checks"])),
        page.cases("Worst episodes of B", worst_cases(comparison.b.worst)),
        page.table(overview._replace(title="What was compared", remark=page.CAUTION)),
        page.notes(data["notes"]),
        page.picture(plotting.differences(data), "Differences"),
        *map(page.table, tables),
        page.cases("Worst episodes of A", worst_cases(comparison.a.worst)),
    ]
    first, second = (side.recording.path.resolve().name for side in (comparison.a, comparison.b))
    return page.page(f"{first} (A) and {second} (B), pair by pair", sections)
