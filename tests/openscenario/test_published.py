"""Euro NCAP's and UN R157's tests as they are published, against the tracks that esmini makes of them."""

import re
import shutil

import pytest

import sim
from validation.openscenario import agreement, files

NCAP = "openscenario/ncap/OpenSCENARIO/NCAP/CA-FC_2026/Variations"
TURNED_ROUND = {"expected/CBFA_50_50kph.csv": {"ObstructionLarge", "ObstructionSmall"}}
"""The file turns these two parked cars round with an Orientation, and esmini's tracks have them unturned."""


@pytest.mark.slow
def test_each_file_agrees_with_esmini_or_is_refused_because_our_car_turns(reference_data, tmp_path):
    index = files(reference_data)
    assert len(index) == 33
    for it in index.itertuples():
        if it.ego == "turns":
            with pytest.raises(sim.InputError, match=r"CCFtap.xosc:\d+: FollowTrajectoryAction: our car turns"):
                sim.validate(reference_data / "openscenario" / it.file)
            continue
        found = agreement(reference_data, it.file, it.tracks, it.first_contact_s, tmp_path / str(it.Index))
        assert {name for name, metres in found.distances_m.items() if metres > 0.5} == TURNED_ROUND.get(
            it.tracks, set()
        )
        assert found.contact_s <= 0.1, it.file


@pytest.mark.slow
def test_without_that_orientation_the_parked_cars_agree_too(reference_data, tmp_path):
    shutil.copytree(reference_data / "openscenario", tmp_path / "openscenario", copy_function=shutil.copyfile)
    path = (tmp_path / NCAP).with_name("CBFA.xosc")
    path.write_bytes(re.sub(rb"<Orientation .*?/>", b"", path.read_bytes()))
    [it] = files(reference_data).query("tracks.str.contains('CBFA')").itertuples()
    assert (
        max(agreement(tmp_path, it.file, it.tracks, it.first_contact_s, tmp_path / "rec").distances_m.values()) < 0.15
    )


@pytest.mark.slow
def test_all_standard_ranges_run_in_one_sweep(reference_data, tmp_path):
    grids = [it for it in sorted((reference_data / NCAP / "StandardRange").glob("*.xosc")) if "Ftap" not in it.name]
    summary = sim.info(sim.sweep(grids, None, tmp_path / "rec", workers=1))
    assert (len(grids), summary["scenarios"]["CCRs"], summary["episodes"]) == (20, 5 * 5, 410)
    assert set(summary["outcomes"]) <= {"completed", "crash"}
    assert not summary["skipped_steps"]


def test_lanes_as_seen_along_a_route_put_the_parked_cars_before_the_cyclist(reference_data, simulate):
    def behind_cyclist_m(**settings):
        recording = simulate(
            reference_data / NCAP / "SingleExecution/CBNAO_50_50kph.xosc", duration="1s", settings=settings
        )
        s_m = recording.frame("actors").groupby("actor", observed=True).s_m.first()
        return s_m["ObstructionLarge"] - s_m["VRU"], sim.info(recording)["notes"]

    metres, notes = behind_cyclist_m()
    assert metres > 0
    assert "runs against the route" in notes[0]
    # The file's own sum: 4.8 m between the two, and half the width of each.
    assert behind_cyclist_m(**{"openscenario.route_lanes": "along_route"})[0] == pytest.approx(-5.96, abs=0.02)
