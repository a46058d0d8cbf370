import json
from math import exp

import pytest


@pytest.mark.parametrize(
    ("cabin", "timeline", "adults", "air_changes"),
    [
        ("{air: recirculate}", "[]", 1, 4),
        ("{air: recirculate, passengers: {front_passenger: 72, rear_left: 36}}", "[]", 2.5, 4),
        ("{air: fresh_air}", "[]", 1, 44),
        ("{air: recirculate}", "[{at: 0s, do: cabin.window}]", 1, 48),
        ("{}", "[{at: 0s, do: cabin.air, with: {mode: recirculate}}]", 1, 4),
    ],
)
def test_occupants_vents_and_windows_set_co2(drive, cabin, timeline, adults, air_changes):
    truth = drive(f"duration: 10min\nsetup: {{cabin: {cabin}}}\ntimeline: {timeline}").truth
    steady = 420 + adults * 1e6 * 0.005e-3 / 3 * 3600 / air_changes
    assert truth.co2_ppm[600] == pytest.approx(steady + (500 - steady) * exp(-air_changes / 6), rel=0.003)


def test_stale_air_adds_to_sleepiness(drive):
    fresh, stale = (drive(f"duration: 1s\nsetup: {{cabin: {{co2_ppm: {ppm}}}}}").truth.kss[0] for ppm in (900, 3000))
    assert stale - fresh == pytest.approx(0.3 * 2, abs=0.011)


@pytest.mark.parametrize(("air", "air_changes"), [("fresh_air", 44), ("recirculate", 4)])
def test_smog_seeps_in_as_fast_as_the_air_is_changed(drive, air, air_changes):
    truth = drive(f"""
        duration: 2min
        setup: {{cabin: {{air: {air}, outside_aqi: 0}}}}
        timeline: [{{at: 0s, do: weather.smog, with: {{outside_aqi: 460}}}}]
    """).truth
    assert truth.aqi[120] == pytest.approx(460 / 2.3 * (1 - exp(-2.3 * air_changes / 30)), abs=1.5)


def test_a_child_is_left_in_a_car_in_the_sun(drive):
    run = drive("""
        duration: 30min
        setup: {car: {speed_kph: 0}, weather: {ambient_c: 22}, cabin: {passengers: {rear_left: 15}, in_sun: true}}
        timeline: [{at: 0s, do: driver.leave}]
    """)
    assert run.truth.cabin_c[1800] == pytest.approx(22 + 0.8 * 22, abs=0.2)
    assert run.tool("get_rear_occupant_status").value.all()
    assert not run.truth.driver_present[1:].any()


def test_seats_fill_and_empty(drive):
    run = drive("""
        duration: 6s
        setup: {cabin: {passengers: {front_passenger: 60}}}
        timeline:
          - {at: 1s, do: seat.enter, with: {seat: rear_right, weight_kg: 20}, for: 3s}
          - {at: 2s, do: seat.leave, with: {seat: front_passenger}}
    """)
    reported = run.tool("get_passenger_seat_occupancy").seats[[0, 1, 2, 4]]
    assert [{it["seat"]: it["weight"] for it in json.loads(seats) if it["occupied"]} for seats in reported] == [
        {"driver": 72, "front_passenger": 60},
        {"driver": 72, "front_passenger": 60, "rear_right": 20},
        {"driver": 72, "rear_right": 20},
        {"driver": 72},
    ]
    assert list(run.tool("get_rear_occupant_status").value[[0, 1, 4]]) == [False, True, False]
