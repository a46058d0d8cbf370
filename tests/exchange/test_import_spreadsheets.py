"""Our CSV after a spreadsheet has saved it."""

import csv
import re

import pytest

import sim
from tests.exchange.logs import HUD, LANE, SPEED, action, contents, context, end

LOG = [
    context(0, SPEED, value=51.25),
    context(0, "get_v2x_traffic_info", signal_state="green", incident_level="none"),
    context(100, LANE, value=True, confidence=0.935),
    context(150, "get_passenger_seat_occupancy", seats=[]),
    action(200, HUD, {"message": "핸들을 잡으세요; 1,5", "level": "danger"}),
    action(300, HUD, {"message": "-", "level": "info"}),
    end(5000),
]


def resave(path, *, encoding="utf-8", separator=",", cell=str, header=str, title=(), between=()):
    with path.open(encoding="utf-8-sig", newline="") as file:
        names, *table = csv.reader(file)
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerows([*title, map(header, names)])
        for row in table:
            writer.writerows([map(cell, row), *between])


@pytest.mark.parametrize(
    "changes",
    [
        {"separator": ";", "cell": lambda cell: re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", cell)},
        {"separator": "\t", "encoding": "utf-16"},
        {"header": str.upper, "cell": lambda cell: cell.upper() if re.fullmatch("[a-z_2]+", cell) else cell},
        {"title": [["Drive of 4 February"], []], "between": [[], [""] * 9]},
        {"cell": lambda cell: cell or "-"},
    ],
)
def test_a_resaved_file_gives_the_same_recording(imported, tmp_path, changes):
    recording = imported(LOG).recording
    path = sim.export(recording, tmp_path / "drive.csv")
    resave(path, **changes)
    back = imported(path)
    assert contents(back.recording) == contents(recording)
    assert back.findings == []


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (f'0,context,{SPEED},"1,250"', "state.value: this may mark thousands or decimals"),
        (f"0,context,{SPEED},51,25", "state.level: unknown field of get_vehicle_speed 'level'"),
        (f"0,context,{SPEED},51,,25", "expected 5 cells as in the header, found 6"),
        (f"0,context,{SPEED},fast", "state.value: expected a number such as 1234.5 or 1234,5, got 'fast'"),
        (f"0,context,{SPEED},-", "state.value: this field is required"),
        (f"1.77E+12,context,{SPEED},5", "t_ms: expected whole milliseconds"),
        (f"31.200,context,{SPEED},5", "t_ms: expected whole milliseconds"),
        (f"0,context,{LANE},yes", "state.value: expected true or false, got 'yes'"),
        ("0,context,get_speed,5", "tool: unknown Context tool 'get_speed'. Did you mean"),
        (f'0,context,{SPEED},"5', "expected a CSV row; is a quote left open?"),
    ],
)
def test_a_bad_or_ambiguous_cell_is_named(imported, tmp_path, row, message):
    path = tmp_path / "log.csv"
    path.write_text(f"My drive\nt_ms,type,tool,state.value,state.level\n\n{row}\n")
    with pytest.raises(sim.InputError, match=re.escape(f"log.csv:4: {message}")):
        imported(path)


@pytest.mark.parametrize(("encoding", "text"), [("cp1252", "25 °C"), ("cp1250", "łoś"), ("cp949", "정지")])
def test_a_code_page_is_refused_and_not_guessed(imported, tmp_path, encoding, text):
    path = tmp_path / "log.csv"
    path.write_text(f"t_ms,type,tool,arguments.message,arguments.level\n0,action,{HUD},{text},info\n", encoding)
    with pytest.raises(sim.InputError, match=r"log\.csv.* Save .*UTF-8"):
        imported(path)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("order", [1, -1])
def test_lines_are_counted_through_cells_of_several_lines_in_any_order_of_columns(imported, tmp_path, ending, order):
    table = [["t_ms", "type", "tool", "arguments.message", "arguments.level"]]
    table += [[t_ms, "action", HUD, f"Brake{ending}5,now", "info"] for t_ms in range(6000)]

    def saved(*more):
        with (path := tmp_path / "log.csv").open("w", newline="") as file:
            csv.writer(file, lineterminator=ending).writerows(row[::order] for row in [*table, *more])
        return path

    assert imported(saved()).recording.state(5999).actions[HUD]["message"] == f"Brake{ending}5,now"
    with pytest.raises(sim.InputError, match=r"log\.csv:12002: t_ms: time goes back"):
        imported(saved([0, "action", HUD, "Brake", "info"]))


def test_another_layout_is_told_which_columns_it_lacks(imported, tmp_path):
    (path := tmp_path / "log.csv").write_text("t_ms,speed\n0,5\n")
    with pytest.raises(sim.InputError, match="1: expected the layout of `sim export`; the header lacks type, tool"):
        imported(path)
