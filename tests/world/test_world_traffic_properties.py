"""On random roads with random traffic, nothing passes through our car, and no force is beyond the grip."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sim.world.road.actors import KINDS

SIDES = st.sampled_from(["left", "right"])
AT = st.integers(0, 30).map("{}s".format)
NAMES = ("one", "two", "three")
ROUNDING_M = 0.021


@st.composite
def scenarios(draw):
    lanes, speeds = draw(st.integers(1, 4)), st.integers(0, 160)
    curve = {
        "at_m": st.integers(0, 600),
        "length_m": st.integers(20, 900),
        "radius_m": st.integers(30, 2000),
        "to": SIDES,
    }
    actor = {
        "kind": st.sampled_from(KINDS),
        "lane": st.integers(1, lanes),
        "ahead_m": st.integers(1, 300) | st.integers(-100, -1),
        "speed_kph": speeds,
    }
    more = {"heading": st.sampled_from(["along", "oncoming", "left", "right"]), "drives": st.just("traffic")}
    name = st.sampled_from(NAMES)
    effects = {
        "actor.change_lane": {"actor": name, "to": SIDES, "takes": st.sampled_from(["500ms", "4s"])},
        "actor.brake": {"actor": name, "decel_mps2": st.integers(1, 15)},
        "car.change_lane": {"to": SIDES, "looks": st.booleans(), "takes": st.sampled_from(["500ms", "4s"])},
        "lane.drift": {"to": SIDES, "accel_mps2": st.integers(1, 5)},
        "road.patch": {"surface": st.sampled_from(["ice", "wet"])},
        "driver.look": {},
    }
    steps = [
        st.fixed_dictionaries({"at": AT, "do": st.just(do), "with": st.fixed_dictionaries(it)})
        for do, it in effects.items()
    ]
    return {
        "duration": "40s",
        "tick": draw(st.sampled_from(["100ms", "40ms"])),
        "setup": {
            "weather": {"surface": draw(st.sampled_from(["dry", "wet", "snow"]))},
            "road": {"lanes": lanes, "curves": draw(st.lists(st.fixed_dictionaries(curve), max_size=1))},
            "car": {"lane": draw(st.integers(1, lanes)), "speed_kph": draw(speeds)},
            "traffic": {"vehicles": draw(st.integers(0, 16)), "speed_kph": draw(speeds), "sudden_brakes_per_h": 60},
            "actors": {it: draw(st.fixed_dictionaries(actor, optional=more)) for it in NAMES},
        },
        "timeline": draw(st.lists(st.one_of(steps), max_size=8)),
    }


def reaches(rows):
    """Half of each box, along the road and across it."""
    across = rows.heading_deg % 180 == 90
    return rows.length_m.where(~across, rows.width_m) / 2, rows.width_m.where(~across, rows.length_m) / 2


@settings(max_examples=15)
@given(scenario=scenarios(), seed=st.integers(0, 999))
def test_no_passing_through_and_no_force_beyond_grip(drive, scenario, seed):
    run = drive(scenario, steady=False, seed=seed, replicate=0)
    truth, rows = run.truth, run.recording.frame("actors")
    ego, tick_s = rows[rows.actor == "ego"].set_index("t_ms"), truth.index[1]
    others = rows[rows.actor != "ego"]
    half_s_m, half_d_m = reaches(others)
    others = others.assign(
        along=(others.s_m - others.t_ms.map(ego.s_m)) / (half_s_m + 4.5 / 2 - ROUNDING_M),
        across=(others.d_m - others.t_ms.map(ego.d_m)) / (half_d_m + 1.8 / 2 - ROUNDING_M),
    )
    before = others.groupby("actor")[["along", "across", "speed_mps"]].shift()
    struck_ms = others.actor.map({it["actor"]: 1000 * it["t_s"] for it in run.events("crash")}).fillna(np.inf)
    assert not ((others.along.abs() < 1) & (others.across.abs() < 1)).any()
    in_line = (others.across.abs() < 1) & (before.across.abs() < 1)
    assert not (in_line & (others.along * before.along < 0) & (others.t_ms < struck_ms - 1)).any()

    # The margins are the rounding of the columns.
    grip_mps2 = (truth.friction + 0.005) * 9.81
    assert (np.hypot(truth.accel_mps2, truth.lateral_accel_mps2) <= grip_mps2 + 0.01).all()
    limit_mps = others.t_ms.map(grip_mps2.shift().set_axis(truth.t_ms)) * tick_s + 0.011
    jolted = others[((others.speed_mps - before.speed_mps).abs() > limit_mps) & (others.t_ms < struck_ms - 1)]
    for row in jolted.itertuples():  # Only contact changes a speed faster.
        near = rows[(rows.t_ms == row.t_ms) & (rows.actor != row.actor)]
        near_s_m, near_d_m = reaches(near)
        touching = (near.s_m - row.s_m).abs() <= near_s_m + half_s_m[row.Index] + 1
        assert (touching & ((near.d_m - row.d_m).abs() <= near_d_m + half_d_m[row.Index] + 0.1)).any()
