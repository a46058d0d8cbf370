"""Each format gives the distance that was logged, or a message that names the cause."""

import re
import struct
from datetime import datetime, timedelta

import can
import cantools
import numpy as np
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import sim
from sim.logs.reader import read_signals
from sim.logs.source import Pick, Request, Source
from sim.scenario.log import read_trace

DBC = """VERSION ""
BS_:
BU_: A
BO_ 256 MOTION: 4 A
 SG_ Speed : 7|16@0+ (0.01,0) [0|0] "km/h" A
 SG_ Overlapping : 7|4@0+ (1,0) [0|0] "" A
 SG_ Count : 16|8@1+ (1,0) [0|0] "" A
BO_ 257 OTHER: 2 A
 SG_ Count : 0|8@1+ (1,0) [0|0] "" A
BO_ 258 UNSENT: 2 A
 SG_ Unsent : 0|8@1+ (1,0) [0|0] "" A
VAL_ 256 Speed 65535 "SNA" ;
"""


def driven(path, **fields):
    t_s, speed_mps = read_trace({"file": path.name, **fields}, path.parent)
    return t_s[-1], np.trapezoid(speed_mps, t_s)


def write_can(path, buses=(0,)):
    """10 s at 36 km/h on bus 0, and at 72 on bus 1. One frame says that it has no reading."""
    (path.parent / "car.dbc").write_text(DBC)
    with can.Logger(path) as write:
        for step in range(101):
            for bus in buses:
                raw, at = 0xFFFF if step == 50 else 3600 * (bus + 1), {"timestamp": 1.7e9 + step / 10, "channel": bus}
                write(
                    can.Message(arbitration_id=256, is_extended_id=False, data=struct.pack(">HBB", raw, step, 0), **at)
                )
                write(can.Message(arbitration_id=257, is_extended_id=False, data=[1, 2], **at))
    return path


CAN = {"speed": "Speed", "dbc": "car.dbc", "absent": ["SNA"]}
CAN_FILES = ["a.blf", "a.asc", "a.log", pytest.param("a.mf4", marks=pytest.mark.slow)]


@pytest.mark.parametrize("name", CAN_FILES)
def test_a_can_log_gives_its_distance_in_the_unit_of_its_dbc(tmp_path, name):
    assert driven(write_can(tmp_path / name), **CAN) == pytest.approx((10, 100), rel=1e-4)


@pytest.mark.parametrize("name", CAN_FILES)
def test_buses_that_share_an_id_are_never_mixed(tmp_path, name):
    path = write_can(tmp_path / name, buses=(0, 1))
    with pytest.raises(sim.InputError, match=r"on several buses. Pick one with `bus`") as refusal:
        driven(path, **CAN)
    buses = str(refusal.value).rpartition(": ")[2].split(", ")
    assert [driven(path, **CAN, bus=bus)[1] for bus in buses] == pytest.approx([100, 200], rel=1e-4)


@pytest.mark.parametrize("name", CAN_FILES)
@pytest.mark.parametrize("share", [0.05, 0.6, 0.98])
def test_a_can_log_that_is_cut_off(tmp_path, name, share):
    content = write_can(path := tmp_path / name).read_bytes()
    path.write_bytes(content[: int(len(content) * share)].rstrip())
    with pytest.raises(sim.InputError, match="cut off"):
        driven(path, **CAN)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dbc": None}, "raw CAN frames. Give the DBC"),
        ({"speed": "Sped"}, "car.dbc has no signal Sped.*Did you mean 'Speed'"),
        ({"speed": "Unsent"}, "puts Unsent in the id 0x102, but no frame has that id. Is it the DBC"),
        ({"speed": "Count"}, "Name one of: MOTION.Count, OTHER.Count"),
        ({"speed": None}, "lacks required fields: speed. .* Speed, Overlapping, MOTION.Count, OTHER.Count"),
        ({"dbc": "wrong.dbc"}, "wrong.dbc decodes none of its frames.* ids are 0x100, 0x101, .* DBC's are 0x164"),
        ({"dbc": "a.log"}, "a.log: this is no DBC file"),
        ({"bus": 3}, "bus 3 has no Speed"),
        ({"unit": "mph"}, "'km/h' says km/h, but `unit` is mph"),
        ({"absent": []}, "expected at most 360 km/h, found 655.35 at 5.00 s.*`absent`"),
        ({"time": "t"}, "is a CAN log, which takes no `time`"),
    ],
)
def test_the_cause_is_named_for_a_can_log(tmp_path, fields, message):
    (tmp_path / "wrong.dbc").write_text(DBC.replace(" 25", " 35"))
    with pytest.raises(sim.InputError, match=message):
        driven(write_can(tmp_path / "a.log"), **CAN | fields)


LORRY = """VERSION ""
BS_:
BU_: A
BO_ 2566844926 CCVS1: 8 A
 SG_ Speed : 8|16@1+ (0.00390625,0) [0|250.996] "km/h" A
"""
AS_J1939 = [
    'BA_DEF_ "ProtocolType" STRING;\nBA_ "ProtocolType" "J1939";',
    'BA_DEF_ BO_ "VFrameFormat" ENUM "StandardCAN","ExtendedCAN","reserved","J1939PG";\n'
    'BA_DEF_DEF_ "VFrameFormat" "J1939PG";\nBA_ "VFrameFormat" BO_ 2566844926 3;',
]


def write_j1939(path, mark, speeds):
    """10 s of the group 0xFEF1 from each id, at that speed in km/h. Each fifth frame says that it has no reading."""
    (path.parent / "car.dbc").write_text(LORRY + mark)
    with can.Logger(path) as write:
        for step in range(101):
            for id_, kph in speeds.items():
                data = struct.pack("<xH5x", 0xFFFF if step % 5 == 2 else 256 * kph)
                write(can.Message(1.7e9 + step / 10, id_, data=data, channel=0))
    return path


@pytest.mark.parametrize("mark", AS_J1939, ids=["database", "message"])
@pytest.mark.parametrize("name", ["a.blf", pytest.param("a.mf4", marks=pytest.mark.slow)])
def test_j1939_is_decoded_at_any_priority_and_from_any_sender(tmp_path, name, mark):
    path = write_j1939(tmp_path / name, mark, {0x0CFEF100: 36, 0x18FEF217: 99, 0x18FEF131: 255})
    assert driven(path, **CAN) == pytest.approx((10, 100), rel=1e-4)


def test_j1939_senders_are_never_mixed(tmp_path):
    path = write_j1939(tmp_path / "a.blf", AS_J1939[0], {0x18FEF100: 36, 0x18FEF117: 72})
    with pytest.raises(sim.InputError, match=r"several senders. Pick one with `bus`: 0/0x00, 0/0x17"):
        driven(path, **CAN, bus=0)
    assert driven(path, **CAN, bus="0/0x17") == pytest.approx((10, 200), rel=1e-4)


def test_a_dbc_that_does_not_say_that_it_is_j1939(tmp_path):
    with pytest.raises(sim.InputError, match="would fit as J1939"):
        driven(write_j1939(tmp_path / "a.blf", "", {0x18FEF100: 36}), **CAN)


@given(st.integers(8, 95), st.integers(1, 32), st.sampled_from(["0+", "0-", "1+", "1-"]), st.integers(0, 99))
def test_a_signal_is_what_the_library_decodes_frame_by_frame(tmp_path_factory, start, length, layout, seed):
    folder, random = tmp_path_factory.mktemp("can"), np.random.default_rng(seed)
    signals = f' SG_ M M : 0|1@1+ (1,0) [0|0] "" A\n SG_ X m1 : {start}|{length}@{layout} (0.5,-3) [0|0] "" A\n'
    signals += ' SG_ Y m0 : 8|8@1+ (1,0) [0|0] "" A\n'
    (folder / "a.dbc").write_text(f'VERSION ""\nBS_:\nBU_: A\nBO_ 1 A: 16 A\n{signals}')
    payloads = [bytes(it) for it in (random.random((60, 16)) < 0.1) * random.integers(0, 256, (60, 16), np.uint8)]
    payloads = [bytes([at % 3 > 0]) + it[1:] for at, it in enumerate(payloads)]
    (folder / "a.log").write_text("".join(f"({at}.0) can0 001##0{it.hex()}\n" for at, it in enumerate(payloads)))
    [signal] = read_signals(Request(Source(file="a.log", dbc="a.dbc"), folder, [Pick("X")]))
    decoded = map(cantools.database.load_file(folder / "a.dbc").messages[0].decode, payloads)
    assert signal.values.cells.to_list() == [it["X"] for it in decoded if "X" in it]


@pytest.mark.slow
def test_a_decoded_mdf_file(tmp_path):
    from asammdf import MDF, Signal

    t_s = np.arange(11.0)
    with MDF() as mdf:
        mdf.append([Signal(np.where(t_s == 4, 999, 36.0), t_s, name="v", unit="km/h", invalidation_bits=t_s == 4)])
        for speed in (1.0, 2.0):
            mdf.append([Signal(np.full(11, speed), t_s, name="twin", unit="m/s")])
        path = mdf.save(tmp_path / "a.mf4")
    assert driven(path, speed="v") == pytest.approx((10, 100))
    assert driven(path, speed="twin@2") == (10, 20)
    with pytest.raises(sim.InputError, match="Name one of: twin@1, twin@2"):
        driven(path, speed="twin")
    with pytest.raises(sim.InputError, match="unknown signal 'speed'; expected one of: v,"):
        driven(path, speed="speed")


@pytest.mark.slow
def test_an_mdf_file_that_its_logger_never_finalised(tmp_path):
    """It says so in its first block, and the count of its records is still 0."""
    content = bytearray(write_can(path := tmp_path / "a.mf4").read_bytes())
    content[:8], content[60:62] = b"UnFinMF ", struct.pack("<H", 1)
    for block in re.finditer(b"##CG", content):
        counter = block.start() + 24 + 8 * struct.unpack_from("<Q", content, block.start() + 16)[0] + 8
        content[counter : counter + 8] = bytes(8)
    path.write_bytes(content)
    assert driven(path, **CAN) == pytest.approx((10, 100), rel=1e-4)
    assert path.read_bytes() == content


def write_workbook(path, times, sheets=("Log",), style="yyyy-mm-dd hh:mm:ss"):
    with xlsxwriter.Workbook(path, {"default_date_format": style}) as book:
        book.set_properties({"created": NIGHT[0]})  # The same bytes each time.
        book.add_worksheet("About").write_column("A1", ["Test drive", 2024])
        book.add_worksheet("Empty")
        for number, name in enumerate(sheets, start=1):
            sheet = book.add_worksheet(name)
            sheet.write_column("B3", ["t", *times])
            sheet.write_column("C3", ["v (km/h)", *[36.0 * number] * len(times)])
            sheet.write("D4", 'wet,\n"very"')
    return path


NIGHT = [datetime(2024, 3, 5, 23, 59, 55) + timedelta(seconds=it) for it in (0, 5, 10)]


@pytest.mark.parametrize(
    ("times", "style"),
    [
        ([0, 2.5, 10], ""),
        (NIGHT, "yyyy-mm-dd hh:mm:ss"),
        ([it.time() for it in NIGHT], "hh:mm:ss"),
        ([timedelta(seconds=it) for it in (1, 3.5, 11)], "[h]:mm:ss.0"),
    ],
)
def test_a_workbook_with_each_kind_of_time(tmp_path, times, style):
    path = write_workbook(tmp_path / "a.xlsx", times, style=style)
    assert driven(path, time="t", speed="v (km/h)") == pytest.approx((10, 100))


def test_a_workbook_names_its_sheets_and_rows(tmp_path):
    path, fields = write_workbook(tmp_path / "a.xlsx", [0, 10], ("Out", "Back")), {"time": "t", "speed": "v (km/h)"}
    with pytest.raises(sim.InputError, match="Pick one with `sheet`: Out, Back"):
        driven(path, **fields)
    assert driven(path, **fields, sheet="Back") == pytest.approx((10, 200))
    assert driven(path, time=2, speed=3, sheet="Back") == pytest.approx((10, 200))
    with pytest.raises(sim.InputError, match=r"a.xlsx:6: t: time goes backwards"):
        driven(write_workbook(path, [0, 2, 1]), **fields)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(sim.InputError, match="cut off"):
        driven(path, **fields)


def gpx(t_s, north_m):
    """A degree of latitude is 111,319 m on the sphere of the equator's radius."""
    points = (
        f'<trkpt lat="{45 + metres / 111_319.5:.9f}" lon="9">'
        f"<time>{NIGHT[0] + timedelta(seconds=int(seconds)):%FT%TZ}</time></trkpt>"
        for seconds, metres in zip(t_s, north_m, strict=True)
    )
    return f'<?xml version="1.0"?>\n<gpx version="1.1"><trk><trkseg>{"".join(points)}</trkseg></trk></gpx>\n'


@given(st.lists(st.tuples(st.integers(1, 4000), st.integers(0, 4)), min_size=1, max_size=30))
def test_a_track_gives_the_distance_between_its_fixes_however_far_apart(tmp_path_factory, legs):
    steps_s, speeds_mps = np.array(legs).T
    t_s, north_m = np.r_[0, steps_s.cumsum()], np.r_[0, (steps_s * speeds_mps).cumsum()]
    (path := tmp_path_factory.mktemp("gpx") / "a.gpx").write_text(gpx(t_s, north_m))
    assert driven(path) == pytest.approx((t_s[-1], north_m[-1]), rel=1e-4, abs=0.01)


@pytest.mark.parametrize(
    ("text", "message"),
    [(gpx([0, 1], [0, 9])[:-30], "cut off"), (re.sub("<time>.*?</time>", "", gpx([0, 1], [0, 9])), "with a time")],
)
def test_the_cause_is_named_for_a_track(tmp_path, text, message):
    (tmp_path / "a.gpx").write_text(text)
    with pytest.raises(sim.InputError, match=message):
        driven(tmp_path / "a.gpx")


def test_tracks_are_joined_unless_they_are_of_two_vehicles(tmp_path):
    def joined(*tracks):
        inner = (re.search("<trk>.*</trk>", gpx(*it))[0] for it in tracks)
        (tmp_path / "a.gpx").write_text(f'<gpx version="1.1">{"".join(inner)}</gpx>')
        return driven(tmp_path / "a.gpx")

    first, second = ([0, 2, 4], [0, 20, 40]), ([4, 6], [40, 60])
    assert joined(second, first, first) == pytest.approx((6, 60), rel=1e-4)
    with pytest.raises(sim.InputError, match="two tracks cover the time 2024-03-05 23:59:56"):
        joined(first, ([1, 3], [50, 70]))


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("sim.errors.find_spec", lambda module: None)
    with pytest.raises(sim.InputError, match=r'reading a workbook needs .* pip install ".\[excel\]"'):
        driven(write_workbook(tmp_path / "a.xlsx", [0, 1]), time=2, speed=3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "fields", "metres"),
    [
        ("gnss_decoded.mf4", {"speed": "Speed"}, 267),
        ("gnss_raw.mf4", {"speed": "Speed", "dbc": "canmod-gps.dbc"}, 11_870),
        ("comma2k19.blf", {"speed": "SPEED", "dbc": "toyota_2017.dbc", "bus": 0}, 1025),
        ("visnjan.gpx", {}, 2736),
    ],
)
def test_the_car_covers_the_distance_of_each_real_log(simulate, reference_data, file, fields, metres):
    folder = reference_data / "vehicle_logs"
    trace = fields | {"file": folder / file} | ({"dbc": folder / fields["dbc"]} if "dbc" in fields else {})
    distance_m = simulate({"setup": {"car": {"trace": trace}}}).frame("truth").distance_m
    assert distance_m.iloc[-1] == pytest.approx(metres, rel=0.005)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "dbc", "speed"),
    [("gnss_raw.mf4", "toyota_2017.dbc", "SPEED"), ("comma2k19.blf", "canmod-gps.dbc", "Speed")],
)
def test_a_real_log_with_the_dbc_of_another(reference_data, file, dbc, speed):
    with pytest.raises(sim.InputError, match="Is it the DBC of this log"):
        driven(reference_data / "vehicle_logs" / file, speed=speed, dbc=dbc)
