"""Real speed logs as the motion of our car, and of the one ahead."""

import numpy as np
import pandas as pd
import pytest

LOGS = ["drive_cycles/udds.csv", "drive_cycles/hwfet.csv", "drive_cycles/wltc_3b.csv", "comma2k19/speed.csv"]


def trace_of(path):
    time, speed = pd.read_csv(path, nrows=0).columns[:2]
    return {"file": str(path), "time": time, "speed": speed, "unit": "m/s"}


def test_these_are_all_the_logs(reference_data):
    found = [path for folder in ("drive_cycles", "comma2k19") for path in (reference_data / folder).glob("*.csv")]
    assert sorted(found) == sorted(reference_data / log for log in LOGS)


@pytest.mark.parametrize("log", LOGS)
def test_the_car_covers_the_logged_distance(drive, reference_data, log):
    rows = pd.read_csv(reference_data / log)
    truth = drive({"setup": {"car": {"trace": trace_of(reference_data / log)}}}).truth
    assert truth.distance_m.iloc[-1] == pytest.approx(np.trapezoid(rows.iloc[:, 1], rows.iloc[:, 0]), rel=0.005)


@pytest.mark.parametrize("car", [None, {}, {"speed_kph": 40}], ids=["no car section", "an empty one", "a speed"])
@pytest.mark.parametrize("log", LOGS)
def test_an_attentive_driver_follows_the_logged_lead(drive, reference_data, log, car):
    setup = {"lead": {"trace": trace_of(reference_data / log)}} | ({} if car is None else {"car": car})
    run = drive({"setup": setup})
    assert run.recording.episode().outcome == "completed"
    assert run.truth.gap_m.min() > 1
    assert run.truth.gap_m.max() < 150


@pytest.fixture
def steady_log(tmp_path):
    """10 m/s, with a halt from 21 s to 30 s, and at rest from 41 s."""
    (tmp_path / "log.csv").write_text("t,v\n0,10\n20,10\n21,0\n30,0\n31,10\n40,10\n41,0\n60,0\n")
    return trace_of(tmp_path / "log.csv")


def test_a_logged_car_drives_on_after_a_crash(drive, steady_log):
    run = drive({"setup": {"car": {"trace": steady_log}, "lead": {"speed_kph": 0, "gap_m": 49.5}}})
    assert [(it["t_s"], it["impact_kph"]) for it in run.events("crash")] == [(5, 36)]
    assert run.truth.gap_m.min() == 0
    assert run.truth.gap_m.loc[6:].isna().all()
    assert run.truth.distance_m[60] == pytest.approx(305)


def test_a_logged_lead_that_is_struck_leaves_its_log(drive, steady_log):
    run = drive(
        {
            "setup": {"lead": {"trace": steady_log, "gap_m": 20}, "lane": {"assist": True}},
            "timeline": [{"at": "15s", "do": "driver.look"}],
        }
    )
    assert len(run.events("crash")) == 1
    assert set(run.truth.lead_speed_kph.loc[30:]) == set(run.truth.gap_m.loc[30:]) == {0}


def test_nobody_leaves_a_logged_car_before_its_last_stop(drive, steady_log):
    run = drive({"setup": {"car": {"trace": steady_log}}, "timeline": [{"at": "1s", "do": "driver.leave"}]})
    assert run.events("driver.leaves")[0]["t_s"] == pytest.approx(41.5, abs=0.5)
