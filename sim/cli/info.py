"""sim info."""

import sim
from sim.cli import options
from sim.cli.app import app
from sim.cli.output import print_json, print_table
from sim.files.durations import format_duration


@app.command()
def info(rec: options.Rec, episode: options.AnyEpisode = None, as_json: options.Json = False) -> None:
    """Say what a recording holds."""
    summary = sim.info(rec, episode)
    if as_json:
        print_json(summary)
        return

    def listed(key: str) -> str:
        return ", ".join(f"{name} {count:,}" for name, count in summary[key].items()) or "none"

    state = "complete" if summary["complete"] else "incomplete: its run was stopped, or is still going"
    late = f", beginning at {format_duration(summary['first_ms'])}" if summary["first_ms"] else ""
    print_table(
        [
            ("Recording", f"{summary['path']} ({state})"),
            ("Format", f"version {summary['format_version']}, {summary['bytes'] / 1e6:,.2f} MB"),
            ("Episodes", listed("scenarios")),
            ("Outcomes", listed("outcomes")),
            ("Duration", format_duration(summary["duration_ms"]) + late),
            *((key.title(), str(summary[key])) for key in ("seed", "policy") if summary[key] is not None),
            ("Rows", listed("rows")),
            ("Hazards", listed("hazards")),
            ("Calls", f"{sum(summary['calls'].values()):,} accepted, {summary['rejected_calls']:,} rejected"),
        ]
    )
    if tools := summary["animations"] | summary["calls"]:
        print()
        rows = ((tool, summary["animations"].get(tool, 0), summary["calls"].get(tool)) for tool in tools)
        print_table(rows, ("Tool", "Animations", "Calls"))
