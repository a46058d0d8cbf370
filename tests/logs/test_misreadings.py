"""Logs that could be misread in silence give their true distance, or a refusal that names the cause."""

import numpy as np
import pandas as pd
import pytest

import sim
from sim.files.documents import Document
from sim.scenario.scenario import Scenario


@pytest.fixture
def load(tmp_path):
    """Gives the seconds and metres of a log, which is a text or a file, as a scenario reads it."""
    registry = sim.load_registry()

    def load(log, **fields):
        path = tmp_path / "log.csv" if isinstance(log, str) else log
        if isinstance(log, str):
            path.write_text(log, encoding="utf-8")
        trace = {"file": path, "time": "t", "speed": "v", "unit": "m/s"} | fields
        data = {"setup": {"car": {"trace": {key: it for key, it in trace.items() if it is not None}}}}
        t_s, speed_mps = Scenario(Document.of(data), registry).script({}).traces["car"]
        return pytest.approx((t_s[-1], np.trapezoid(speed_mps, t_s)), rel=1e-3)

    return load


def table(t, v, **others):
    return pd.DataFrame({"t": t, "v": v, **others}).to_csv(index=False)


def hhmmss(seconds):
    return seconds // 3600 % 24 * 10_000 + seconds // 60 % 60 * 100 + seconds % 60


SECONDS = np.arange(120)
WAVE = 15 + 10 * np.sin(np.arange(6000) / 10)  # At 1 Hz, up to 1 m/s².
TWO_CARS = table(np.repeat(range(4), 2), [12, 13] * 4, id=[7, 8] * 4)
CYCLE = "SCHEDULE\tTown\nTime, secs Speed, mph\n0\t0\n8\t25\n16\t0\n"
TWINS = "Laps\n\nt,v,v\ns,m/s,m/s\n,1: gps,2: obd\n1800000000,7,6\n1800000004,7,6\n"
BARE = "1;0,0;8\n2;2,5;8\n3;5,0;8\n"


@pytest.mark.parametrize(
    ("log", "fields", "message"),
    [
        (TWO_CARS, {}, r":3: id: expected rows of '7' only.*`where: \{id: 7\}`"),
        (table(range(4), 9, vehicle_id=list("aabb")), {}, r":4: vehicle_id: .*`where: \{vehicle_id: a\}`"),
        (table(SECONDS, [20, 24] * 60, what=["Speed", "Oil"] * 60), {}, r"`where: \{what: Speed\}`"),
        (table(SECONDS // 3, [5, 6, 7] * 40), {}, "v: expected one speed at each time.*`where`"),
        (table(SECONDS / 2, [5, 25] * 60), {}, r":\d+: v: expected speeds that a car can drive.*`where`"),
        (table(np.r_[:500, 500:520:0.5], [5] * 500 + [5, 25] * 20), {}, "a car can drive"),
        (table(np.arange(6000) / 60, WAVE), {}, "a car can drive.*`time_unit`"),
        (table([0, 1, 0, 1], 5, run=list("aabb")), {}, r":4: t: time goes backwards.*`where: \{run: a\}`"),
        (table(hhmmss(30_000 + SECONDS), 10), {}, ":62: t: the times look like HHMMSS"),
        (table(hhmmss(30_000 + SECONDS * 10), 10), {}, "HHMMSS"),
        (table(hhmmss(30_000 + SECONDS) * 1000, 10), {"time_unit": "ms"}, "HHMMSS"),
        (table([95958, 95961], 10), {"time_unit": "hhmmss"}, ":3: t: expected a time as HHMMSS"),
        *((table(SECONDS * ms, 10), {}, "seconds from milliseconds.*`time_unit`") for ms in (2, 10, 33.3, 90)),
        *((table(range(ms), 25 - np.arange(ms) * 0.009), {}, "seconds from milliseconds") for ms in (1000, 2500)),
        (table([0, 1, 1801, 1802], 20), {}, ":4: t: the log pauses for 30min while the car moves.*`max_gap: 30min`"),
        (table(np.r_[:50, 200:250], [0] * 50 + [9] * 50), {}, ":52: t: the log pauses for 2min31s"),
        (table([0, 1, 12], 20), {"max_gap": "10s"}, ":4: t: the log pauses for 11s"),
        (table([f"2025-03-30 {it}" for it in ("01:59:58", "01:59:59", "03:00:00")], 20), {}, ":4: .*summer time"),
        (table([f"2025-10-26 {it}" for it in ("02:59:58", "02:59:59", "02:00:00")], 20), {}, ":4: .*winter time"),
        ('t,v,note\n0,5,\n1,5,"ice\n2,9,gone"\n3,5,\n', {}, ":3: a quote opens here .* up to line 4"),
        ('note,t,v\n,0,5\n"ice,1,9\ngone",2,5\n', {}, ":3: a quote opens here"),
        ("t v and more\n0\t1\n1\t2\n", {}, ":1: the header has no tab .*positions"),
        (CYCLE, {"time": 1, "speed": 3}, "position from 1 to 2, got 3"),
        (CYCLE, {"time": 1.5}, "trace.time: expected a column's name, or its position"),
        (BARE, {}, ":1: the log has no header.*positions"),
        (TWINS, {}, ":3: v: .*Give its position: 2 .m/s, 1: gps. or 3 .m/s, 2: obd."),
        (TWO_CARS, dict.fromkeys(["time", "speed", "unit"]), "time, speed, unit. The columns of .* are: t, v, id$"),
        ("t,v\n0,9\n1,9\n", {"unit": None}, "trace.unit: .*does not say what unit v is in"),
        ("t,v\n0,9 m/s\n1,9 mph\n", {}, ":3: v: 'mph' says mph, but `unit` is m/s"),
        ("t,v\n0 ms,9\n1 s,9\n", {}, "'s' says s, but `time_unit` is ms"),
    ],
    ids=lambda it: it[:24] if isinstance(it, str) else "",
)
def test_the_cause_is_named(load, log, fields, message):
    with pytest.raises(sim.InputError, match=message):
        load(log, **fields)


@pytest.mark.parametrize(
    ("log", "fields", "seconds", "metres"),
    [
        (TWO_CARS, {"where": {"id": 8}}, 3, 39),
        (table(hhmmss(86_340 + SECONDS), 10), {"time_unit": "hhmmss"}, 119, 1190),
        (table(SECONDS * 20, 10), {"time_unit": "ms"}, 2.38, 23.8),
        ("t,v\nms,m/s\n0,9\n1,9\n", {}, 0.001, 0.009),
        (table(SECONDS * 20, 10), {"time_unit": "s"}, 2380, 23_800),
        (table([0, 1, 1801, 1802], 20), {"max_gap": "30min"}, 1802, 36_040),
        (CYCLE, {"time": 1, "speed": 2, "unit": "mph"}, 16, 8 * 25 * 0.44704),
        (CYCLE, {"time": "Time, secs", "speed": "Speed, mph", "unit": None}, 16, 8 * 25 * 0.44704),
        ("n t v\n1,0,7\n2,4,7\n", {}, 4, 28),
        ("n,t,Motor temp,v\n1;0;80;7,5\n2;4;81;7,5\n", {}, 4, 30),
        ("t,v\n0,-0.05\n4,7\n", {}, 4, 14),
        ("t,v\n0,7\n2,-1\n4,7\n", {"absent": [-1]}, 4, 28),
        (BARE, {"time": 2, "speed": 3}, 5, 40),
        ("0e0,a;,7e0\n4e0,b,7e0\n", {"time": 1, "speed": 3}, 4, 28),
        (TWINS, {"speed": 3}, 4, 24),
        ("t,v\r\n0,7\0\0\0\r\n4\0,7\r\n\0\0\0\0", {}, 4, 28),
        ("t,v\n0 s,18.0 km/h\n4s,18km/h\n", {"unit": "kph"}, 4, 20),
        *(
            (f"t,v\nMon Oct 07 09:00:00 {it} 2024,7\nMon Oct 07 09:00:04 {it} 2024,7\n", {}, 4, 28)
            for it in ("MESZ", "MSK")
        ),
        ("t,v\n9:00:00 GMT+0200 (Central European Summer Time),7\n9:00:04 GMT+0200,7\n", {}, 4, 28),
        # What only resembles a fault.
        ('t,v,note\n0,7,"wet,\nand 3 below"\n4,7,\n', {}, 4, 28),
        (table([0, 10, 11, 30_000, 30_001, 30_011], [8, 8, 0, 0, 8, 8]), {}, 30_011, 168),
        (table([0, 1, 2, 30_002, 30_003], [4, 2, 0.2, 0.2, 2]), {}, 30_003, 5.4),
        (table([0, 25, 50, 100, 400], [0, 20, 20, 20, 20]), {}, 400, 7750),
        (table(np.arange(100) / 10, [30] * 50 + [0] * 50), {}, 9.9, 148.5),
        (table(SECONDS // 10, SECONDS / 10, frame_id=SECONDS % 10), {}, 11.9, 11.9**2 / 2),
        (table(SECONDS * 10, [0, 10] * 60, phase=["stop", "go"] * 60), {}, 1190, 5950),
    ],
    ids=lambda it: it[:24] if isinstance(it, str) else "",
)
def test_the_distance_is_the_logged_one(load, log, fields, seconds, metres):
    assert load(log, **fields) == (seconds, metres)


@pytest.mark.parametrize("hz", [1, 10, 100])
def test_noise_and_single_spikes_load(load, hz):
    random, t_s = np.random.default_rng(hz), np.arange(5000) / hz
    speed_mps = np.interp(t_s, np.arange(6000), WAVE) + random.normal(0, 0.5, 5000)
    speed_mps[random.random(5000) < 0.05] = 70
    assert load(table(t_s, speed_mps)) == (t_s[-1], np.trapezoid(speed_mps, t_s))


@pytest.mark.parametrize("every_s", [1, 2, 5, 10, 30])
@pytest.mark.parametrize("cycle", ["udds", "hwfet", "wltc_3b"])
def test_a_real_cycle_logged_seldom_is_in_seconds(load, reference_data, cycle, every_s):
    rows = pd.read_csv(reference_data / "drive_cycles" / f"{cycle}.csv")[::every_s]
    assert load(table(rows.cycSecs, rows.cycMps)) == (rows.cycSecs.max(), np.trapezoid(rows.cycMps, rows.cycSecs))


def test_a_real_can_log_in_milliseconds_is_not_read_as_seconds(load, reference_data):
    rows = pd.read_csv(reference_data / "comma2k19" / "speed.csv")
    with pytest.raises(sim.InputError, match="seconds from milliseconds"):
        load(table((rows.t_s * 1000).round(), rows.speed_mps))


def test_real_drivers_in_one_file_are_read_one_at_a_time(load, reference_data):
    path, fields = reference_data / "ngsim" / "following.csv", {"time": "t_s", "speed": "follower_mps"}
    with pytest.raises(sim.InputError, match=r"`where: \{event: 1\}`"):
        load(path, **fields)
    for event, rows in list(pd.read_csv(path).groupby("event"))[::70]:
        logged = rows.t_s.max(), np.trapezoid(rows.follower_mps, rows.t_s)
        assert load(path, **fields, where={"event": event}) == logged
