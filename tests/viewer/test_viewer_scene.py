"""The pictures, pixel by pixel, against where the recording says that things are."""

from math import cos, sin
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import sim
from tests.viewer.browsing import badge, pixels, seek

pytestmark = pytest.mark.slow

WINDSCREEN, ROAD = ".cockpit canvas", ".road-view canvas"
FOCAL_WIDTHS = 440 / 640
"""The windscreen's focal length, in widths of its picture."""
STILL = "driver: {steady: true}, car: {speed_kph: 0}"


@pytest.fixture
def watch(simulate, url_of, visit):
    """Runs a scenario, and gives its recording and its page."""

    def open_(scenario, at_s=0, **options):
        recording = simulate(scenario, **options)
        return recording, visit(f"{url_of(recording)}#t={at_s}", until="body[data-shown-ms]")

    return open_


def near(picture, colour):
    """The columns and rows of the pixels that have about this colour."""
    rows, columns = np.nonzero(np.abs(picture - colour).max(axis=2) < 40)
    return columns, rows


def coats(page, canvas):
    return near(pixels(page, canvas), (255, 122, 26))


def changed(before, after):
    return np.nonzero(np.abs(after - before).max(axis=2) > 8)[::-1]


def test_the_sky_follows_the_clock_and_hours_are_said_in_hours(watch):
    _, page = watch("{duration: 11h, start: 2026-02-04T16:27:00+09:00, setup: {car: {speed_kph: 60}}}", policy="none")
    skies = {}
    for clock, ms in {"16:27": 0, "17:42": 4_500_000, "02:52": 37_500_000}.items():
        seek(page, ms)
        expect(page.locator(".time-of-day")).to_have_text(clock)
        picture = pixels(page, WINDSCREEN)
        skies[clock] = np.median(picture[len(picture) * 3 // 10], axis=0)
    day, dusk, night = skies.values()
    assert night.max() < 60 < dusk.mean() < day.mean()
    assert dusk[0] > dusk[2]
    assert day[0] < day[2]
    expect(badge(page, "get_driving_environment").locator("use")).to_have_attribute("href", "#icon-clear-night")
    expect(badge(page, "get_driving_duration_status")).to_contain_text("10 h 25 min")


def test_fog_hides_what_is_beyond_the_visibility_whatever_the_camera_reports(watch):
    recording, page = watch(f"""
        duration: 4s
        setup:
          {{{STILL}, weather: {{sky: fog, intensity: 0.95}},
           actors: {{far: {{kind: lorry, ahead_m: 80, speed_kph: 0}}, close: {{ahead_m: 12, speed_kph: 0}}}}}}
        timeline:
          - {{at: 0s, do: sensor.block}}
          - {{at: 2s, do: actor.leave, with: {{actor: close}}}}
          - {{at: 3s, do: actor.leave, with: {{actor: far}}}}
    """)
    state = recording.state(1500)
    assert 25 < state.truth["visibility_m"] < 50
    assert state.context["get_driving_environment"]["weather"] != "fog"
    views = []
    for ms in (1500, 2500, 3500):
        seek(page, ms)
        views.append((pixels(page, WINDSCREEN), pixels(page, ROAD)))
    (both, _), (far, far_from_above), (neither, neither_from_above) = views
    assert np.ptp(neither[: len(neither) // 5]) < 15  # a sky of one grey
    assert len(changed(both, far)[0]) > 200
    assert len(changed(far, neither)[0]) == 0
    assert len(changed(far_from_above, neither_from_above)[0]) > 20


@pytest.mark.parametrize(("to", "sign"), [("left", -1), ("right", 1)])
def test_a_person_on_a_curve_stands_where_the_arc_puts_them(watch, to, sign):
    recording, page = watch(f"""
        duration: 1s
        setup:
          {{{STILL}, road: {{lanes: 2, curves: [{{at_m: 0, length_m: 200, radius_m: 60, to: {to}}}]}},
           actors: {{man: {{kind: pedestrian, ahead_m: 25, aside_m: -3, speed_kph: 0}}}}}}
    """)
    ego, man = recording.table("actors", until_ms=0).to_pylist()
    angle, radius_m = man["s_m"] / 60, 60 - sign * man["d_m"]
    right_m, ahead_m = sign * (60 - radius_m * cos(angle)) - ego["d_m"], radius_m * sin(angle) - ego["s_m"]
    across = coats(page, WINDSCREEN)[0].mean() / pixels(page, WINDSCREEN).shape[1]
    assert across == pytest.approx(0.5 + FOCAL_WIDTHS * right_m / ahead_m, abs=0.004)


@pytest.mark.parametrize(("side", "sign"), [("left", -1), ("right", 1)])
def test_the_car_in_the_blind_spot_is_on_its_side(watch, side, sign):
    recording, page = watch("blind_spot", 17, settings={"side": side}, duration="18s")
    assert recording.state(17_000).truth["blind_spot_occupied"]
    picture = pixels(page, ROAD)
    columns, _ = near(picture[len(picture) // 2 :], (30, 38, 50))  # of windows and tyres
    beside = columns / picture.shape[1] - 0.5
    assert np.count_nonzero(sign * beside > 0.15) > 100
    assert np.count_nonzero(sign * beside < -0.15) == 0


def test_no_label_covers_a_pedestrian(watch):
    recording, page = watch("pedestrian_runs_out")
    warned_ms = recording.table("actions")["t_ms"][0].as_py()
    for ms in range(warned_ms, warned_ms + 1200, 400):
        seek(page, ms)
        labels = [it.bounding_box() for it in page.locator(":is(.badge, .caption, .gap-label):visible").all()]
        for canvas in (WINDSCREEN, ROAD):
            (columns, rows), box = coats(page, canvas), page.locator(canvas).bounding_box()
            assert len(columns)
            x, y = columns + box["x"], rows + box["y"]
            for it in labels:
                assert not np.any(
                    (it["x"] < x) & (x < it["x"] + it["width"]) & (it["y"] < y) & (y < it["y"] + it["height"])
                )


def test_the_light_and_its_stop_line_are_in_the_windscreen(watch):
    _, page = watch(f"""
        duration: 3s
        setup: {{{STILL}}}
        timeline:
          - {{at: 1s, do: traffic.signal, with: {{distance_m: 10, light: red}}}}
          - {{at: 2s, do: traffic.signal, with: {{distance_m: 10, light: green}}}}
    """)
    lamps, whites = [], []
    for ms in (500, 1500, 2500):
        seek(page, ms)
        picture = pixels(page, WINDSCREEN)
        lamps.append([len(near(picture, it)[0]) > 20 for it in ((255, 59, 48), (25, 217, 139))])
        whites.append(picture[len(picture) * 2 // 5 :, picture.shape[1] // 2].min(axis=1).max() > 220)
    assert lamps == [[False, False], [True, False], [False, True]]
    assert whites == [False, True, True]


def test_a_trailer_shows_when_it_does_not_sway(watch):
    (recording, towing), (_, alone) = (
        watch(f"{{duration: 1s, setup: {{{STILL}, {it}}}}}") for it in ("trailer: {}", "")
    )
    assert recording.state(0).truth["sway_deg"] == 0
    picture = pixels(towing, ROAD)
    columns, rows = changed(pixels(alone, ROAD), picture)
    assert len(columns) > 1000
    assert rows.min() > len(picture) / 2


def test_a_crash_looks_like_one_from_its_instant_on(sweep, url_of, visit):
    crash = next(it for it in sweep.table("events").to_pylist() if it["name"] == "crash")
    page = visit(f"{url_of(sweep)}#episode={crash['episode']}&t={crash['t_ms'] / 1000}")
    for part in (".crash-note", ".cracks", ".contact"):
        expect(page.locator(part)).to_be_visible()
    seek(page, crash["t_ms"] - 1)
    for part in (".crash-note", ".cracks", ".contact"):
        expect(page.locator(part)).to_be_hidden()


def test_a_child_the_heat_and_vented_windows_show_and_safe_mode_stays(watch):
    recording, page = watch(
        """
        duration: 20min
        setup:
          car: {speed_kph: 0}
          weather: {ambient_c: 31}
          cabin: {in_sun: true, passengers: {rear_left: 12, rear_right: 70}}
        timeline:
          - {at: 1s, do: driver.leave}
          - {at: 1min, call: control_window_and_sunroof, with: {target: window, action: vent}}
          - {at: 1min, call: request_safe_mode, with: {enabled: true, reason: Heat}}
    """,
        policy="none",
    )
    seated = page.locator(".occupants use[data-if]").evaluate_all(
        """(all) => all.filter((it) => Number(it.style.opacity)).map((it) => it.href.baseVal)"""
    )
    assert seated == ["#rear-child", "#rear-person"]
    glass, safe_mode = page.locator(".windows .pane:visible"), page.locator(".cockpit g[data-if='enabled=true']")
    shut = glass.bounding_box()
    expect(safe_mode).to_have_css("opacity", "0")
    seek(page, 1_100_000)
    assert glass.bounding_box()["y"] > shut["y"] + 10
    cabin_c = recording.state(1_100_000).truth["cabin_c"]
    assert float(page.text_content(".temperature[data-hot=true]").split()[0]) == pytest.approx(cabin_c, abs=0.5)
    expect(safe_mode).to_have_css("opacity", "1")
    expect(page.locator(".system [data-tool=request_safe_mode] .value")).to_have_text("on")


def test_format_1_opens_with_its_lead_and_says_what_it_lacks(url_of, visit):
    example = sim.load(Path(__file__).parents[2] / "recordings" / "example")
    page = visit(f"{url_of(example)}#t=1")
    expect(page.locator(".notes")).to_contain_text("Format 1 has no lanes")
    gap_m = float(page.text_content(".gap-text").removesuffix(" m"))
    assert gap_m == pytest.approx(example.state(1000).truth["gap_m"], abs=0.5)
    picture = pixels(page, ROAD)
    assert len(near(picture[: len(picture) // 2], (38, 48, 63))[0]) > 10  # its windows
