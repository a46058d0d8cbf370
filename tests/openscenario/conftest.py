import json
from types import SimpleNamespace

import pytest

from tests.openscenario.markup import road, tag


@pytest.fixture
def write(tmp_path):
    """Writes a scenario beside its roads, and gives its path."""

    def to_file(text, roads=None, name="test.xosc"):
        if roads or not (tmp_path / "road.xodr").exists():
            (tmp_path / "road.xodr").write_text(tag("OpenDRIVE", roads or road()))
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return to_file


@pytest.fixture
def play(write, simulate):
    """Runs one with a scripted car. `other(t)` and `ego(t)` have `x` and `y`, as on a road along the x axis.

    That takes our car to begin at 50 m in lane -1, so that our front bumper is at x = 53.
    """

    def run(text, roads=None, policy="none", **settings):
        recording = simulate(write(text, roads), policy=policy, settings={"openscenario.ego": "scripted"} | settings)
        rows = recording.frame("actors")
        home_m = rows[rows.actor == "ego"].d_m.iloc[0]
        rows = rows.assign(x=rows.s_m + 53, y=home_m - rows.d_m - 1.75).set_index(["actor", "t_ms"])
        events = [json.loads(it["detail"]) | it for it in recording.table("events").to_pylist()]
        return SimpleNamespace(
            recording=recording,
            rows=rows,
            events=events,
            other=lambda t_s: rows.loc["Other", round(1000 * t_s)],
            ego=lambda t_s: rows.loc["ego", round(1000 * t_s)],
            starts=lambda name: [it["t_ms"] for it in events if it.get("id") == name],
            end_ms=recording.episode().duration_ms,
        )

    return run
