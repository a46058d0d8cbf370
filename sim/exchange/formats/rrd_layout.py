"""How Rerun lays out an export when it opens it."""

from collections.abc import Iterable

import rerun.blueprint as rrb

from sim.tools import Registry


def blueprint(registry: Registry, plots: Iterable[str]) -> rrb.Blueprint:
    """Plots in a tab for each group of tools, and below them the lanes and the log."""
    groups: dict[str, list[rrb.View]] = {}
    for entity in plots:
        *parents, field = entity.split("/")
        if parents == ["truth"]:
            groups.setdefault("truth", []).append(rrb.TimeSeriesView(origin=entity, name=field))
        else:
            trigger = registry.context[parents[-1]].trigger
            group = "confidence" if field == "confidence" else trigger.group
            groups.setdefault(group, []).append(rrb.TimeSeriesView(origin=entity, name=f"{trigger.label}: {field}"))
    names = sorted(groups, key=lambda name: (name in ("confidence", "truth"), name))
    lanes = rrb.Tabs(
        rrb.StateTimelineView(origin="animations", name="Animations"),
        rrb.StateTimelineView(origin="context", name="Context states"),
        *([rrb.StateTimelineView(origin="truth", name="True states")] if "truth" in groups else []),
    )
    below = rrb.Horizontal(lanes, rrb.TextLogView(origin="log", name="Calls and events"), column_shares=[2, 1])
    above = [rrb.Tabs(*(rrb.Grid(*groups[name], name=name) for name in names))] if groups else []
    return rrb.Blueprint(rrb.Vertical(*above, below), rrb.TimePanel(timeline="time", state="collapsed"))
