import subprocess
import sys
from types import SimpleNamespace
from unicodedata import normalize

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim.errors import InputError
from sim.scenario.log import read_trace


def read_speed_log(path, **options):
    t_s, speed_mps = read_trace({"file": path.name, **options}, path.parent)
    return SimpleNamespace(t_s=t_s, speed_mps=speed_mps)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "drive.csv"

    def read(text, saved_as="utf-8", **options):
        path.write_bytes(text.encode(saved_as))
        return read_speed_log(path, **{"time": "t", "speed": "v", "unit": "m/s", **options})

    return read


def at(*times):
    return "t;v\n" + "".join(f"{time};{speed}\n" for speed, time in enumerate(times))


@pytest.mark.parametrize(
    "text",
    [
        "t,v\n0,1.5\n0.5,2\n2,0",
        "\ufefft,v\r\n0,1.5\r\n0.5,2\r\n2,0\r\n",
        "t,v\r0,1.5\r0.5,2\r2,0\r",
        "sep=;\n V ; T \n1,5;0\n2;0,5\n0;2\n",
        "t\tv\n0\t1,5\n0,5\t2\n2\t0\n",
        't, v\n0, "1,5"\n"0,5", 2\n2, 0\n',
        'Drive "A, Monday\n\nt,v\n[s],[m/s]\n0,1.5\n\n,\n0.5,2\nt,v\n2,0\nEnd of log\n',
        "t,v,note\n6,,\n7,1.5\n7.2,-,\n7.5,2,\n8,NA,\n,9,\n9,0,\n",
        "t,v\n0,1.5,\n0.5,2,\n2,0,\n",
        "t,v\n0,1.5\n0.5,2\n0.5,2\n2,0\n",
        "t,V,v\n0,12,1.5\n0.5,12,2\n2,12,0\n",
    ],
)
def test_files_as_people_save_them(read, text):
    log = read(text)
    assert (log.t_s.tolist(), log.speed_mps.tolist()) == ([0, 0.5, 2], [1.5, 2, 0])


@pytest.mark.parametrize(
    ("saved_as", "encoding"),
    [
        ("utf-8", None),
        ("utf-8-sig", None),
        ("utf-8-sig", "UTF-8"),
        ("utf-16", None),
        ("utf-16-le", None),
        ("cp949", None),
    ],
)
def test_korean_text(read, saved_as, encoding):
    text = "주행 기록\n시간,속도\n2024. 3. 5. 오전 11:59:59,1\n2024. 3. 5. 오후 12:00:01,2\n"
    assert read(text, saved_as, time="시간", speed="속도", encoding=encoding).t_s.tolist() == [0, 2]


@pytest.mark.parametrize("saved_as", ["cp949", "cp1252", "cp1251"])
def test_a_code_page_does_not_matter_outside_the_columns_that_are_read(read, saved_as):
    assert read("At 25 °C\nt,°C,v\n0,25°,1\n2,26°,3\n", saved_as).speed_mps.tolist() == [1, 3]


@pytest.mark.parametrize(
    ("saved_as", "others"), [("cp1252", "a,b"), ("cp1252", "°C,Größe"), ("utf-8", "m/s²,λ"), ("utf-8", "€,±")]
)
def test_a_unit_is_seen_whatever_the_encoding(read, saved_as, others):
    with pytest.raises(InputError, match=r"'t \(µs\)' says us"):
        read(f"t (µs),v,{others}\n0,1,0,0\n10,2,0,0\n", saved_as, time="t (µs)", time_unit="s")


def test_a_code_page_is_asked_for_where_a_guess_at_it_may_be_wrong(read):
    with pytest.raises(InputError, match=r"unknown column .*not in Unicode.*give its `encoding`"):
        read("t,Скорость\n0,1\n1,2\n", "cp1251", speed="Скорость")
    with pytest.raises(InputError, match=r"unknown column (?!.*encoding)"):
        read("t,Скорость\n0,1\n1,2\n", speed="other")


@pytest.mark.parametrize("encoding", [None, "utf-8"])
@pytest.mark.parametrize(("note", "saved_as"), [("雨、渋滞", "shift_jis"), ("Ťažký dážď", "cp1250"), ("下雨", "gbk")])
def test_a_note_may_be_in_any_code_page(read, note, saved_as, encoding):
    assert read(f"t,note,v\n0,{note},1\n2,,3\n", saved_as, encoding=encoding).speed_mps.tolist() == [1, 3]


@pytest.mark.parametrize(
    ("name", "saved_as", "encoding"),
    [("속도", "cp949", None), ("Vélocité", "cp1252", None), ("Скорость", "cp1251", "cp1251")],
)
def test_a_code_page_is_recognised_or_given(read, name, saved_as, encoding):
    text = f"t,id,v\n0,{name},1\n1,a,5\n2,{name},3\n"
    assert read(text, saved_as, where={"id": name}, encoding=encoding).speed_mps.tolist() == [1, 3]


@pytest.mark.parametrize(("unit", "mps"), [("M/S", 90), ("km/h", 25), ("KPH", 25), ("kmh", 25), ("mph", 40.2336)])
def test_units(read, unit, mps):
    assert read("t,v\n0,0\n1,90\n", unit=unit).speed_mps == pytest.approx([0, mps])


def test_names_match_however_their_letters_are_composed(read):
    text = normalize("NFD", "t,종류,v\n0,속도,1\n1,속도,2\n")
    assert read(text, where={"종류": "속도"}).speed_mps.tolist() == [1, 2]


def test_where_picks_rows_of_a_long_log(read):
    text = "t;PID;v;Units\n0;RPM;900;rpm\n1;Speed;36;km/h\n1;Gear;D;\n3; speed ;72;km/h\n"
    log = read(text, unit="km/h", where={"pid": "Speed"})
    assert (log.t_s.tolist(), log.speed_mps.tolist()) == ([0, 2], [10, 20])


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ("1711411199", "1711411201", {}),
        ("1711411199000", "1711411201000", {"time_unit": "ms"}),
        ("999.5", "1,001.5", {}),
        ("1.999,5", "2.001,5", {}),
        ("999", "1\xa0001", {}),
        ("11.125", "13.125", {}),
        ("23:59:59", "0:00:01", {}),
        ("23:59:59,25", "24:00:01.25", {}),
        ("11:59:59 PM", "12:00:01 a.m.", {}),
        ("12:59:59pm", "1:00:01pm", {}),
        ("09:59.5", "10:01.5", {}),
        ("09:59", "10:01", {"time_unit": "s"}),
        ("2024-03-25T23:59:59", "2024-03-26T00:00:01.000", {}),
        ("20240325T235959Z", "20240326T000001Z", {}),
        ("2024-03-25 23:59:59-0330", "2024-03-26T03:30:01Z", {}),
        ("25.03.2024 23:59:59", "26.03.2024 00:00:01", {}),
        ("3/25/2024 11:59:59 PM", "3/26/2024 12:00:01 AM", {}),
        ("25-Mar-2024 23:59:59 CET", "26-Mar-2024 00:00:01 CET", {}),
        ("Mon Mar 25 23:59:59 GMT+00:00 2024", "Tue Mar 26 00:00:01 GMT+00:00 2024", {}),
        ("01/02/2024 08:00:00", "01/02/2024 08:00:02", {}),
        ("01/02/2024 23:59:59", "02/02/2024 00:00:01", {"date_order": "DMY"}),
    ],
)
def test_times_two_seconds_apart(read, first, second, options):
    assert read(at(first, second), **options).t_s.tolist() == [0, 2]


def test_one_second_stamps_keep_the_loggers_rate(read):
    log = read(at(*(f"08:00:{row // 5:02}" for row in range(3, 22))))
    assert log.t_s == pytest.approx(np.arange(19) / 5)
    assert log.speed_mps.tolist() == list(range(19))


def test_a_jump_in_a_sparse_log_stays_short(read):
    assert read(at(0, 10, 20, 20, 30, 40)).t_s.tolist() == [0, 10, 20, 20.5, 30, 40]


@given(st.lists(st.integers(0, 3), min_size=1, max_size=30).filter(any))
def test_times_rise_strictly_and_stay_within_a_tick_of_their_stamps(read, steps):
    stamps = np.cumsum([0, *steps])
    log = read(at(*stamps))
    assert log.t_s[0] == 0
    assert (np.diff(log.t_s) > 0).all()
    assert (abs(log.t_s - stamps) < min(filter(None, steps))).all()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "drive.csv: expected a CSV header with the columns t, v"),
        ("Log\nt;speed\n0;1\n", {"speed": "sped"}, "drive.csv:2: unknown column 'sped'.*Did you mean 'speed'"),
        ("t,v,v\n0,1,2\n", {}, ":1: v: expected one column of this name, found 2"),
        ("t,v\n0,1\n1,-\n", {}, "v: expected at least 2 rows with a time and a speed, found 1"),
        ("t,v\n0,1\n\n1,fast\n", {}, ":4: v: expected a number .* found 'fast'"),
        ("t,v\n0,1\n1,inf\n", {}, ":3: v: expected a number"),
        ("t,v\n0,1\n1,-2\n", {}, ":3: v: expected a speed of 0 or more, found '-2'"),
        ("t,v\n0,1\n1,130\n", {}, ":3: v: expected at most 100 m/s, found '130'. Is `unit: m/s` right"),
        ("t,v\n0,1\n1,2,5\n", {}, ":3: expected 2 cells as in the header, found 3.*decimal comma"),
        ("t,v,note\n0,1,\n1,2,5,\n", {}, ":3: expected 3 cells"),
        ("t,v\n0,1\n1,2\n2;3\n", {}, ":4: expected 2 cells"),
        ('t,v,note\n0,1,\n1,2,"oh\n2,3,\n', {}, ":3: expected a CSV row; is a quote left open"),
        ("t,vKph\n0,1\n1,2\n", {"speed": "vKph"}, ":1: vKph: 'vKph' says km/h, but `unit` is m/s"),
        ("t,v\ns,knots\n0,1\n1,2\n", {}, ":2: v: 'knots' says knots"),
        ("t,id,v,unit\n0,a,1,mph\n1,a,2,mph\n", {"where": {"id": "a"}}, ":2: v: 'mph' says mph"),
        ("t,id,v\n0,Speed,1\n", {"where": {"id": "Sped"}}, "id: no row matches `where`.*Did you mean 'Speed'"),
        ("t_ms,v\n0,1\n10,2\n", {"time": "t_ms", "time_unit": "s"}, ":1: t_ms: .*Set `time_unit: ms`"),
        ('t,v\n0,1\n"1,000",2\n', {}, ":3: t: cannot tell a decimal comma from a thousands separator"),
        (at(0, 1), {"unit": "km/s"}, "unit: unknown unit 'km/s'"),
        (at(0, 1), {"encoding": "ansi-ish"}, "encoding: unknown encoding 'ansi-ish'"),
        (at(0, 1), {"speed": "T"}, "two different columns"),
        (at(0, 2, 1), {}, ":4: t: time goes backwards: expected '2' or later, found '1'"),
        (at(0, "1.000"), {"time_unit": "ms"}, ":3: t: cannot tell a decimal point from a thousands separator"),
        (at("2024-03-05:08:30:15", "2024-03-05:08:30:16"), {}, ":2: t: expected seconds, a clock time"),
        (at(5, 5), {}, "expected at least 2 different times"),
        (at(0, 100, 200), {}, "about 100 apart.*Set `time_unit`"),
        (at(45000.5, 45000.50001), {}, "Set `time_unit`"),
        (at(1711411199000, 1711411199010), {}, ":2: t: .*Set `time_unit`"),
        (at("08:30", "08:31"), {}, "cannot tell minutes:seconds from hours:minutes"),
        (at("12:59:59", "01:00:00"), {}, ":3: t: time goes backwards"),
        (at("08:30:00", "08:30:61"), {}, ":3: t: expected seconds, a clock time"),
        (at("2024-02-28 08:00:00", "2024-02-30 08:00:00"), {}, ":3: t: expected seconds, a clock time"),
        (at("2024-03-05 08:00:00Z", "2024-03-05 09:00:01"), {}, ":3: t: expected a time written like"),
        (at("01/02/2024 23:59:59", "02/02/2024 00:00:01"), {}, ":3: t: .*Set `date_order` to dmy or mdy"),
        (at("25/03/2024 08:00:00", "25/03/2024 08:00:01"), {"date_order": "mdy"}, ":2: t: .*`date_order` is mdy"),
    ],
)
def test_refusals(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


@given(st.lists(st.text('0123456789:-+.,; "\0TZeapm/', max_size=24), max_size=3))
def test_any_time_cell_is_read_or_refused(read, cells):
    try:
        log = read(at(*cells))
    except InputError:
        return
    assert (np.diff(log.t_s) > 0).all()


@pytest.mark.parametrize(
    ("header", "form"),
    [("t,v", "{t},{v:.2f}"), ("t,v", "{t},{v:.0f}"), ("t;v;x", "{t};{v:.1f};{t}.00"), ("v,t", "{v:.1f},08:00:{t:02}")],
)
def test_a_last_line_with_no_end_is_read_if_whole_and_refused_if_cut_off(read, header, form):
    *rows, last = (form.format(t=t, v=20 + t / 7) for t in range(30))
    above = "\r\n".join([header, *rows, ""])
    assert read(above + last).t_s[-1] == 29
    for length in range(1, len(last)):
        with pytest.raises(InputError, match="cut off in its last line"):
            read(above + last[:length])


@pytest.mark.parametrize("end", ["30,0", "30,5", "30,19.5", "End of log", "30,2\n"])
def test_what_only_resembles_a_last_line_that_is_cut_off(read, end):
    assert read("t,v\n" + "".join(f"{t},{40 - t}\n" for t in range(30)) + end).t_s[-1] >= 29


def test_a_missing_file_names_its_nearest_neighbour(tmp_path):
    (tmp_path / "drive.csv").touch()
    with pytest.raises(InputError, match=r"unknown file 'driev.csv'.*Did you mean 'drive.csv'"):
        read_speed_log(tmp_path / "driev.csv", time="t", speed="v", unit="m/s")


def test_importing_loads_no_table_library():
    code = "import sys, sim.scenario.log; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(("cycle", "km"), [("udds", 11.99), ("hwfet", 16.51), ("wltc_3b", 23.27)])
def test_drive_cycles_have_their_published_length(reference_data, cycle, km):
    log = read_speed_log(reference_data / "drive_cycles" / f"{cycle}.csv", time="cycSecs", speed="cycMps", unit="m/s")
    assert np.trapezoid(log.speed_mps, log.t_s) / 1000 == pytest.approx(km, abs=0.005)


def test_a_real_can_log_reads_as_numpy_reads_it(reference_data):
    path = reference_data / "comma2k19" / "speed.csv"
    t_s, speed_mps = np.loadtxt(path, delimiter=",", skiprows=1).T
    log = read_speed_log(path, time="t_s", speed="speed_mps", unit="m/s")
    assert log.speed_mps.tolist() == speed_mps.tolist()
    assert log.t_s == pytest.approx(t_s, abs=1e-4)
