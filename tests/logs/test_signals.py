"""`sim signals` lists a log, and the scenario that it writes replays that log."""

import json

import pytest

import sim
from tests.logs.test_formats import gpx, write_can

TABLE = """Lap export
n;Time (ms);GPS speed;GPS speed;Lead speed (km/h);yes: no;trip
;;km/h;km/h;;;
1;0;36;35;40;road;a
2;500;36;35;40;phone;a
3;1000;36;35;;road;a
4;0;72;71;80;road;b
5;500;72;71;80;road;b
"""


def distances_m(recording):
    return recording.frame("truth").groupby("episode").distance_m.last().tolist()


def test_a_table_s_units_rates_and_ranges(command, tmp_path):
    (tmp_path / "laps #1.csv").write_text(TABLE)
    assert "Set `time_unit: ms`" in command("signals", "laps #1.csv", "--time-unit", "s").out
    survey = json.loads(command("signals", "laps #1.csv", "--out", "in/laps.yaml", "--json").out)
    assert (survey["time"], survey["drives"], survey["notes"]) == ("Time (ms)", 2, [])
    found = {
        it["name"]: [it[key] for key in ("unit", "samples", "rate_hz", "least", "most", "words")]
        for it in survey["signals"]
    }
    assert found[4] == ["km/h", 5, 2, 35, 71, []]
    assert found["Lead speed (km/h)"] == ["km/h", 4, 2, 40, 80, []]
    assert found["yes: no"] == [None, 5, 2, None, None, ["road", "phone"]]
    assert command("sweep", "in/laps.yaml", "--out", "laps", "--workers", 1).status == 0
    assert distances_m(sim.load("laps")) == [10, 10]


def test_the_speed_shows_that_times_are_seconds_for_all_columns(tmp_path):
    rows = (f"{t},600,{t % 200 / 4 if t % 400 < 200 else 50 - t % 200 / 4}\n" for t in range(0, 2000, 5))
    (tmp_path / "a.csv").write_text("t,co2,speed_kph\n" + "".join(rows))
    survey = sim.signals(tmp_path / "a.csv")
    assert ([it.rate_hz for it in survey.signals], survey.notes) == ([0.2, 0.2], [])


@pytest.mark.parametrize(
    ("table", "time"),
    [
        (",t,speed_kph\n0,0,36\n1,5,37\n", "t"),
        ("Date,Time,speed_kph\n25/03/2024,23:59:58,36\n26/03/2024,00:00:03,37\n", "Time"),
        ("Lap time,Elapsed,speed_kph\n59,100,36\n4,105,37\n", "Elapsed"),
        ("1,0,36\n2,5,37\n", 2),
    ],
)
def test_the_column_of_times_is_found(tmp_path, table, time):
    (tmp_path / "a.csv").write_text(table)
    survey = sim.signals(tmp_path / "a.csv")
    assert (survey.time, survey.signals[-1].rate_hz) == (time, 0.2)


def test_no_other_column_is_taken_for_the_times(tmp_path):
    (tmp_path / "a.csv").write_text("odometer_m,speed_kph\n0,36\n10,37\n")
    with pytest.raises(sim.InputError, match=r"no column is named like a time.*odometer_m, speed_kph"):
        sim.signals(tmp_path / "a.csv")


def test_a_speed_s_unit_is_not_guessed(tmp_path):
    (tmp_path / "a.csv").write_text("t,speed\n0,30\n1,30\n")
    sim.signals(tmp_path / "a.csv", out=tmp_path / "a.yaml")
    with pytest.raises(
        sim.InputError, match=r"a.yaml:\d+: log.signals.speed_kph.unit: unknown unit 'm/s or km/h or mph'"
    ):
        sim.validate(tmp_path / "a.yaml")


def test_a_can_log_s_buses_are_listed_apart(tmp_path):
    survey = sim.signals(write_can(tmp_path / "a.blf", (0, 1)), dbc=tmp_path / "car.dbc")
    speeds = [(it.bus, it.unit, it.rate_hz, it.least) for it in survey.signals if it.name == "Speed"]
    assert speeds == [(0, "km/h", 10, 36), (1, "km/h", 10, 72)]
    assert "speed_kph: {column: Speed, unit: km/h, bus: 0}" in survey.scenario


def test_a_track_s_scenario_runs_and_replaces_no_other_file(simulate, tmp_path):
    (tmp_path / "a.gpx").write_text(gpx([0, 5, 9], [0, 50, 100]))
    sim.signals(tmp_path / "a.gpx", out=tmp_path / "a.yaml")
    assert distances_m(simulate(tmp_path / "a.yaml")) == [pytest.approx(100, abs=0.1)]
    with pytest.raises(sim.InputError, match="left alone"):
        sim.signals(tmp_path / "a.gpx", out=tmp_path / "a.gpx", overwrite=True)
