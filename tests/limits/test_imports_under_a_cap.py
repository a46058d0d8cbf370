"""A vehicle log or an OpenSCENARIO file past a limit is refused by a process that has little memory and time."""

import zipfile

import pytest
import xlsxwriter

from tests.limits.test_refusals_under_a_cap import capped
from tests.logs.test_formats import DBC
from tests.openscenario.markup import act, at, each, event, parameters, road, scenario, speed, tag, variation

pytestmark = pytest.mark.slow


def of_size(megabytes):
    def write(path):
        with path.open("wb") as file:
            file.truncate(megabytes * 1_000_000 + 1)

    return write


def repeated(head, line, count):
    return lambda path: path.write_text(head + "".join(map(line.format, range(count))))


def packed(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book, book.open("a.xml", "w") as sheet:
        for _ in range(501):
            sheet.write(bytes(1_000_000))


def stray_cell(path):
    with xlsxwriter.Workbook(path) as book:
        (sheet := book.add_worksheet()).write("A1", 1)
        sheet.write("XFD1048576", 1)


def text(make):
    return lambda path: path.write_text(make())


REFUSED = {
    "large.csv": (of_size(200), "limit of 200 MB"),
    "long.csv": (text(lambda: "t,v\n" + "1,1\n" * 5_000_001), "limit of 5,000,000 rows"),
    "drives.csv": (repeated("trip,t,v\n", "{0},0,1\n{0},1,1\n", 100_001), "limit of 100,000 drives"),
    "packed.xlsx": (packed, "limit of 500 MB"),
    "stray.xlsx": (stray_cell, "a sheet is too large"),
    "large.gpx": (of_size(50), "limit of 50 MB"),
    "car.dbc": (of_size(20), "limit of 20 MB"),
    "ids.log": (repeated("", "(1.0) can0 {:08X}#00\n", 20_001), "limit of 20,000 different ids"),
    "road.xodr": (of_size(50), "limit of 50,000,000 bytes"),
    "elements.xosc": (repeated("<a>", "<b/>", 500_000), "500,000 elements"),
    "events.xosc": (text(lambda: scenario(act(event("it", speed(1), at(1)) * 2500))), "limit of 5,000 elements"),
    "cases.xosc": (text(lambda: variation(each("a", *range(1000)) * 50)), "100,000 cases"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_past_a_limit(tmp_path, name):
    write, message = REFUSED[name]
    (tmp_path / "car.dbc").write_text(DBC)
    (tmp_path / "ids.log").write_text("(1.0) can0 100#00\n")
    (tmp_path / "road.xodr").write_text(tag("OpenDRIVE", road()))
    (tmp_path / "test.xosc").write_text(scenario(head=parameters(a=1)))
    write(tmp_path / name)
    if name.endswith((".xosc", ".xodr")):
        result = capped(tmp_path, "run", name.replace("road.xodr", "test.xosc"))
    elif name.endswith((".dbc", ".log")):
        result = capped(tmp_path, "signals", "ids.log", "--dbc", "car.dbc")
    else:
        result = capped(tmp_path, "signals", name)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr[-500:]
