"""The timeline as a user meets it: files, pixels and labels."""

import json
import shutil
import subprocess
from itertools import combinations, pairwise
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from PIL import Image, ImageColor

import sim
from sim.analysis import figures
from sim.analysis.timeline.picture import draw, plot
from sim.analysis.timeline.window import window_of
from sim.animation import Called, Reported
from sim.animation.journal import Animation, EventRecord
from tests.analysis.test_timeline_bins import RISK, imported, written
from tests.conftest import require
from tests.tools.test_own_tools import with_tyre

HOUR = 3_600_000
TIMES = "\N{MULTIPLICATION SIGN}"


@pytest.fixture(scope="module")
def braking(tmp_path_factory):
    return sim.run("sudden_braking", out=tmp_path_factory.mktemp("timeline") / "braking", plot=False)


class Picture:
    """Drawn, and checked: every label is on the page, and clear of every other."""

    def __init__(self, recording, **options):
        with figures.style():
            figure = draw(window_of(recording, **options))
            canvas = FigureCanvasAgg(figure)
            canvas.draw()
            self.labels = [(it.get_text(), it.get_window_extent()) for it in figure.findobj(Text) if it.get_text()]
        self.pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3]  # Rows from the bottom, as labels' boxes count.
        self.texts = [text for text, _ in self.labels]
        assert [(a, b) for (a, one), (b, other) in combinations(self.labels, 2) if one.overlaps(other)] == []
        assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for _, box in self.labels)

    def middle(self, text, which=0):
        return [(box.min + box.max) / 2 for label, box in self.labels if label == text][which]

    def where(self, colour, around_y, reach):
        """The rows and columns of the pixels of a colour, in a band of the page."""
        band = self.pixels[round(around_y) - reach : round(around_y) + reach + 1]
        return np.nonzero((band == ImageColor.getrgb(colour)).all(axis=2))


def risk(t_ms, score, level):
    return Reported(t_ms, RISK, {"score": score, "level": level})


def test_a_300_ms_spike_in_8_hours_shows_in_its_signal_and_on_top_in_its_lane(tmp_path):
    entries = [risk(t, 0.5, "mid") if 4 * HOUR <= t < 6 * HOUR else risk(t, 0, "low") for t in range(0, 8 * HOUR, 9000)]
    entries += [risk(5 * HOUR + 100, 1, "high"), risk(5 * HOUR + 400, 0.5, "mid")]
    picture = Picture(imported(tmp_path, sorted(entries, key=lambda entry: entry.t_ms), 8 * HOUR))
    x = picture.middle("5h")[0]

    _, columns = picture.where(figures.BLUE, picture.middle("1")[1] - 8, 6)
    assert len(columns) >= 10
    assert abs(columns - x).max() <= 3

    lane_y = picture.middle("Collision risk", -1)[1]
    mid_rows, mid_columns = picture.where(figures.SEVERITY_COLOURS[1], lane_y, 18)
    high_rows, high_columns = picture.where(figures.SEVERITY_COLOURS[2], lane_y, 18)
    assert [mid_columns.min(), mid_columns.max()] == pytest.approx([picture.middle(t)[0] for t in ("4h", "6h")], abs=2)
    assert len(set(high_columns)) >= 3
    assert abs(high_columns - x).max() <= 5
    assert not set(high_columns) & set(mid_columns)
    assert high_rows.max() > mid_rows.max()


def test_severities_differ_in_height_and_in_lightness(tmp_path):
    events = [("start", 0), ("update", 1), ("update", 2), ("update", 3), ("stop", 3)]
    rows = [Animation(1000 * at, RISK, "status", *event, False, None) for at, event in enumerate(events)]
    picture = Picture(written(tmp_path, rows, 5000))
    lane_y = picture.middle("Collision risk")[1]
    heights = [len(set(picture.where(colour, lane_y, 18)[0])) for colour in figures.SEVERITY_COLOURS]
    greys = [ImageColor.getcolor(colour, "L") for colour in figures.SEVERITY_COLOURS]
    assert all(worse >= milder + 3 for milder, worse in pairwise(heights))
    assert all(worse <= milder - 20 for milder, worse in pairwise(greys))


def test_braking_shows_risk_gap_and_speed_with_units_thresholds_and_steps(braking):
    texts = Picture(braking).texts
    assert texts[:2] == ["sudden_braking", "60s  ·  seed 0  ·  policy default  ·  outcome: completed"]
    assert {"Gap ahead", "m", "km/h", "mid ≥ 0.4", "high ≥ 0.7", "glance", "brake", "truth", "reported"} <= set(texts)
    assert texts.count("Speed") == texts.count("Collision risk") == 2
    assert texts.index("Context") < texts.index("Gaze off road") < texts.index("Action") < texts.index("HUD warning")
    assert not {"Drowsiness", "Body temperature", "Clock", "rejected"} & set(texts)


def test_a_zoom_leaves_out_what_lies_outside_it(braking):
    texts = Picture(braking, from_ms=29_500, until_ms=33_000, only=["trigger_hud_warning", "get_lka_status"]).texts
    assert texts[1].startswith("29.5s to 33s of 60s")
    assert {"brake", "HUD warning", "Lane keeping assist", f"0{TIMES}", "30s"} <= set(texts)
    assert not {"glance", "Speed", "Collision risk"} & set(texts)


def test_a_night_drive_shows_fatigue_and_the_clock(simulate):
    recording = simulate(
        "{duration: 30min, start: 2026-02-05T03:45:00+09:00, setup: {driver: {slept: 3h, awake: 22h}}}"
    )
    picture = Picture(recording)
    assert {"KSS", "≥ 7.5", "reported as true"} <= set(picture.texts)
    assert picture.middle("04:00")[0] == pytest.approx(picture.middle("15min")[0], abs=1)


def test_a_crash_is_flagged_with_its_speed(simulate):
    recording = simulate("sudden_braking", policy="none", settings={"glance": "6s"})
    [crash] = [row for row in recording.table("events").to_pylist() if row["name"] == "crash"]
    assert f"crash at {json.loads(crash['detail'])['impact_kph']:.0f} km/h" in Picture(recording).texts


def test_crowded_and_repeating_steps_stay_few_and_are_all_counted(tmp_path):
    once = [(30_000 + 10 * n, f"a_rather_long_name_of_a_step_that_happens_once_{n}") for n in range(30)]
    steps = sorted([*once, *((t, "often") for t in range(0, 60_000, 100)), (60_000, "at_the_very_end_of_the_episode")])
    picture = Picture(written(tmp_path, [EventRecord(t, "step", json.dumps({"id": it})) for t, it in steps], 60_000))
    named = [text for text in picture.texts if text.startswith(("a_rather", "at_the", "often"))]
    counts = [int(text[:-1]) for text in picture.texts if text.endswith(TIMES)]
    tick_rows_with_names = len(counts) - 1
    assert len(named) < 12
    assert len(named) - tick_rows_with_names + sum(counts) == len(steps)


def test_all_50_lanes_fit_also_in_a_recording_that_was_cut_off(tmp_path):
    tools = sim.load_registry().tools.values()
    rows = [Animation(100 * at, tool.name, tool.layer, "start", 3, True, None) for at, tool in enumerate(tools)]
    picture = Picture(written(tmp_path, rows, 10_000, outcome="incomplete"))
    assert "outcome: incomplete" in picture.texts[1]
    assert len(tools) == 50
    for tool in tools:
        _, columns = picture.where(figures.SEVERITY_COLOURS[3], picture.middle(tool.trigger.label)[1], 2)
        assert columns.max() == pytest.approx(picture.middle("10s")[0], abs=2)


@pytest.mark.parametrize("end_ms", [0, 7, 10_000 * HOUR])
def test_a_recording_with_nothing_in_it_says_so(tmp_path, end_ms):
    assert {"No tool fired.", "0s"} <= set(Picture(written(tmp_path, [], end_ms)).texts)


def test_an_import_with_an_own_tool_and_a_rejected_call(tmp_path):
    entries = [
        Reported(13, "get_tyre_pressure", {"value": 240, "level": "low"}),
        Reported(4007, "get_tyre_pressure", {"value": 150, "level": "high"}),
        Called(5000, "trigger_hud_warning", {"level": "loud"}),
        Called(6000, "no_such_tool", {}),
    ]
    registry = with_tyre(tmp_path)
    picture = Picture(imported(tmp_path, entries, 10_000, registry))
    trigger = registry.tool("get_tyre_pressure").trigger
    assert picture.texts.count(trigger.label) == 2
    assert {trigger.columns["value"].unit, "reported", "rejected"} <= set(picture.texts)
    assert not {"truth", "call", "Speed"} & set(picture.texts)
    _, columns = picture.where(figures.INK, picture.middle("HUD warning")[1], 2)
    assert columns.max() == pytest.approx(picture.middle("5s")[0], abs=5)


@pytest.mark.filterwarnings("error")
def test_a_users_text_stays_text_whatever_their_matplotlib_settings(tmp_path, caplog):
    name, step = r"$5 or $\nope{ <b>& 졸음", "급제동\n\x01\U0001f697"
    recording = written(tmp_path, [EventRecord(0, "step", json.dumps({"id": step}))], 1000, scenario=name)
    with mpl.rc_context({"text.usetex": True, "font.size": 30}):
        ElementTree.parse(plot(recording, tmp_path / "a.svg"))
        plot(recording, tmp_path / "a.pdf")
        assert (mpl.rcParams["text.usetex"], mpl.rcParams["font.size"]) == (True, 30)
    assert {name, "급제동  \U0001f697"} <= set(Picture(recording).texts)
    assert not caplog.records


def test_the_ending_picks_the_format(braking, tmp_path):
    with Image.open(plot(braking, tmp_path / "a.PNG")) as image:
        assert image.format == "PNG"
    assert ElementTree.parse(plot(braking.path, str(tmp_path / "a.svg"))).getroot().tag.endswith("svg")
    assert (tmp_path / "a.svg").read_bytes() == plot(braking, tmp_path / "b.svg").read_bytes()
    reader = require(shutil.which("pdftotext"), "pdftotext is not installed")
    assert b"HUD warning" in subprocess.check_output([reader, plot(braking, tmp_path / "a.pdf"), "-"])


def test_a_zoom_never_replaces_the_overview(command, tmp_path):
    folder = written(tmp_path, [], 180_000).path
    for options, name in [
        ([], "timeline.png"),
        ([], "timeline.png"),
        (["--from", "90s", "--until", "2min"], "timeline-90s-2min.png"),
        (["--from", "2min", "--until", "1h", "--only", RISK], f"timeline-2min-3min-{RISK}.png"),
    ]:
        assert command("plot", folder, *options).out == f"{folder / name}\n"
    assert len({path.read_bytes() for path in folder.glob("*.png")}) == 3


def test_replacing_a_recording_removes_the_pictures_that_we_named_and_no_others(simulate):
    folder = simulate({"duration": "9s"}, plot=True).path
    zoom = plot(folder, from_ms=1500.0)
    kept = [shutil.copy(zoom, folder / "timeline-2s-9s.png"), plot(folder, folder / "timeline-3s-9s.png", from_ms=3000)]
    assert len(list(folder.glob("*.png"))) == 4
    simulate({"duration": "5s"}, out=folder, overwrite=True)
    assert sorted(folder.glob("*.png")) == kept


def test_the_command_says_what_the_picture_leaves_out(command, tmp_path):
    recording = written(tmp_path, [], 1000, episodes=3)
    assert "This is episode 0 of 3" in command("plot", recording.path).err
    assert command("plot", recording.path, "--episode", 0).err == ""
    (recording.path / "manifest.json").write_text(json.dumps(recording.manifest | {"complete": False}))
    assert "The recording is incomplete" in command("plot", recording.path, "--episode", 2).err


def test_a_named_file_is_replaced_only_on_request_and_only_if_it_is_a_picture(command, tmp_path):
    folder = written(tmp_path, [], 1000).path
    assert command("plot", folder, "--out", "a.png").status == 0
    assert "replace it with --overwrite" in command("plot", folder, "--out", "a.png").err
    assert command("plot", folder, "--out", "a.png", "--overwrite").status == 0
    (tmp_path / "a.png").write_text("notes")
    assert "left alone" in command("plot", folder, "--out", "a.png", "--overwrite").err
    assert (tmp_path / "a.png").read_text() == "notes"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "new/a.jpg"], "expected one of: .png, .svg, .pdf"),
        (["--from", "2min"], "--from: expected a time before the episode's end at 60s, got 2min"),
        (["--from", "30s", "--until", "30s"], "--until: expected a time after 30s, got 30s"),
        (["--until", "30"], "--until: expected a duration with its unit"),
        (["--only", "get_lka_status,get_vehicle_sped"], "Did you mean 'get_vehicle_speed'?"),
        (["--episode", "1"], "there is no episode 1"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(command, braking, tmp_path, options, message):
    result = command("plot", braking.path, *options)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert not [*tmp_path.iterdir(), *braking.path.glob("*.png")]
