"""All checks, as Markdown tables and pictures."""

import re
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from sim.analysis.figures import save, style
from validation import driver, following, quadris, traffic, vehicle
from validation.comparison import Comparison

_APART = {"hspace": 0.08, "wspace": 0.05}


def measure(data: Path, images: Path, hours: int) -> dict[str, str]:
    """Run everything, save the pictures, and give each table by name."""
    with style():
        models = Figure((12, 7), layout="constrained")
        sleepiness, crossings, reactions, glances, co2, battery = models.subplots(2, 3, gridspec_kw=_APART).flat
        rows = [
            *driver.evening_sleepiness(sleepiness, data),
            *driver.line_crossings(crossings),
            *driver.lane_keeping(),
            *driver.signs_of_sleepiness(),
            *driver.reaction_times(reactions),
            *driver.glance_lengths(glances),
            *vehicle.cabin_co2(co2),
            *vehicle.parked_in_the_sun(),
            *vehicle.battery_heating(battery),
        ]
        models.legend(*crossings.get_legend_handles_labels(), loc="outside upper center", ncols=2)
        glances.legend()

        incidents, runs = Figure((11, 3.6), layout="constrained"), quadris.replay(data)
        quadris.draw(runs, *incidents.subplots(1, 2))

        followers = Figure((12, 3.4), layout="constrained")
        panels = list(followers.subplots(1, 3))
        behind_real_leaders = [*following.distributions(panels, data), following.warnings_per_hour(data)]
        panels[0].legend()

        images.mkdir(exist_ok=True)
        save(models, images / "validation.png", overwrite=True)
        save(incidents, images / "validation-quadris.png", overwrite=True)
        save(followers, images / "validation-following.png", overwrite=True)
    compared = {"following": behind_real_leaders, "traffic": traffic.ordinary_traffic(hours), "models": rows}
    tables = {name: pd.DataFrame(map(_cells, it)) for name, it in compared.items()} | {"quadris": quadris.summary(runs)}
    return {name: _markdown(table) for name, table in tables.items()}


def _cells(row: Comparison) -> dict[str, str]:
    ours, published, low, high = (f"{it:,.{row.decimals}f}" for it in (row.ours, row.published, *row.bounds))
    return {
        "Figure": row.what,
        "Ours": ours,
        "Published": published,
        "Accepted": f"{low} to {high}",
        "Result": "met" if row.met else "**missed**",
        "Basis": row.basis,
        "Source": row.source,
    }


def _markdown(table: pd.DataFrame) -> str:
    rows = [list(table.columns), ["---"] * table.shape[1], *table.to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def with_tables(page: str, tables: dict[str, str]) -> str:
    """The page, with each table in place of what stands between `<!-- NAME -->` and `<!-- end -->`."""
    return re.sub(
        r"<!-- (\w+) -->\n.*?<!-- end -->",
        lambda found: f"<!-- {found[1]} -->\n{tables[found[1]]}\n<!-- end -->",
        page,
        flags=re.DOTALL,
    )
