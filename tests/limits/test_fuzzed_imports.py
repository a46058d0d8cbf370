"""Whatever a vehicle log or an OpenSCENARIO file holds, it is refused with an InputError, or else it works."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

import sim
from sim.engine import make_plan
from tests.limits.mutations import mistyped, mutated, randoms
from tests.logs.test_formats import DBC, gpx, write_can, write_workbook
from tests.openscenario import markup
from tests.openscenario.markup import act, at, condition, event, in_lane, speed, tag, teleport

ODD_NUMBERS = ["", "0", "-1", "1", "0.5", "99", "1e-300", "1e9", "-1e9", "1e400", "nan", "x", "9" * 30]

TABLE = "Run 7\ntrip;time;v;gap;zone;co2\n;;km/h;m;;ppm\n" + "".join(
    f"{row // 6};25.03.2024 08:00:0{row % 6},5;{36 + row},5;{255 if row == 3 else 30 - row};road;{600 + row}\n"
    for row in range(12)
)
SIGNALS = {
    "speed_kph": "v",
    "gap_m": {"column": "gap", "unit": "m", "absent": [255]},
    "gaze": {"column": "zone", "values": {"road": "forward"}},
    "get_cabin_co2_concentration.value": {"column": "co2", "scale": 2},
}
LOG = {"file": "log.csv", "time": "time", "drives": "trip", "max_gap": "1min", "signals": SIGNALS}

GAP = tag("RelativeDistanceCondition", entityRef="Other", value=60, freespace=True, rule="lessThan")
SPIRAL = tag("Clothoid", tag("Position", in_lane(130, -2)), curvature=0, curvaturePrime=0.001, length=20)
KEEPING = tag("LongitudinalDistanceAction", entityRef="Ego", distance=30, freespace=True, continuous=True)
XOSC = markup.scenario(
    act(
        event("slow", speed("${$fast / 2}", "linear", "rate", 3), condition(GAP, 0.1, of="Ego")),
        event("over", markup.lane_change(-1, value=1), at(0.5), runs=2),
        event("keep", tag("PrivateAction/LongitudinalAction", KEEPING), markup.state("over", "endTransition")),
        event("bend", markup.follow(SPIRAL), at(2), priority="override"),
        event(
            "path",
            markup.follow(
                markup.polyline((140, -5, 0), (150, -4, 1)),
                tag("Timing", domainAbsoluteRelative="relative", offset=0, scale=1),
            ),
            at(2.5),
        ),
    ),
    head=markup.parameters(fast=20),
    other=teleport(tag("RelativeLanePosition", entityRef="Ego", dLane=-1, ds=50)) + speed("$fast"),
    init=tag("GlobalAction/EnvironmentAction/Environment", tag("Weather/Fog", visualRange=80), name="fog"),
    stop=at(3),
)
CUBIC = tag("paramPoly3", aU=0, bU=300, cU=0, dU=0, aV=0, bV=0, cV=9, dV=1)
XODR = tag(
    "OpenDRIVE",
    markup.road(tag("link/successor", elementType="road", elementId=1, contactPoint="start"), length=160),
    markup.road(tag("objects/object", s=9, t=-12, height=0.2), shape=CUBIC, id=1, x=160, length=300),
)
VARIATION = markup.variation(
    tag(
        "DeterministicSingleParameterDistribution",
        tag("DistributionRange", tag("Range", lowerLimit=10, upperLimit=20), stepWidth=10),
        parameterName="fast",
    )
)


def with_an_odd_number(text, random):
    number = random.choice(list(re.finditer(r"\d+(\.\d+)?", text)))
    return text[: number.start()] + random.choice(ODD_NUMBERS) + text[number.end() :]


def damaged(content, random):
    """Cut off, with a few other bytes or, if it is text, with another number or a slip."""
    at, kind = random.randrange(len(content)), random.randrange(5 if content.isascii() else 2)
    if kind < 2:
        return content[:at] + (random.randbytes(2) + content[at + 2 :]) * kind
    return (mistyped if kind == 2 else with_an_odd_number)(content.decode(), random).encode()


def rearranged(text, random):
    """Well-formed XML in which an element is gone or doubled, or an attribute is gone or has another value."""
    root = ElementTree.fromstring(text)
    parent, child = random.choice([(parent, child) for parent in root.iter() for child in parent])
    element, name = random.choice([(it, name) for it in root.iter() for name in it.attrib])
    kind = random.randrange(8)
    if kind < 2:
        (parent.append if kind else parent.remove)(child)
    elif kind == 2:
        del element.attrib[name]
    else:
        others = [value for it in root.iter() for value in it.attrib.values()]
        element.set(name, random.choice(others if kind == 3 else ODD_NUMBERS))
    return ElementTree.tostring(root, "unicode")


def drive(scenario, **settings):
    """Once it is valid, not even an InputError may come, nor a speed that is no number."""
    make_plan([scenario], policy="none", settings=settings).scenarios[0].check_ranges()
    try:
        with sim.Drive(scenario, policy="none", settings=settings, record=False) as drive:
            drive.advance(3000)
            assert np.isfinite([drive.truth()["speed_kph"], drive.truth()["distance_m"]]).all()
    except sim.InputError as error:
        raise AssertionError("valid, and then refused") from error


def test_a_table_and_what_is_asked_of_it(attempt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for random in randoms(16):
        table, log = TABLE.encode(), LOG
        table, log = (damaged(table, random), log) if random.random() < 0.5 else (table, mutated(log, random))
        (tmp_path / "log.csv").write_bytes(table)
        with attempt((table, log)):
            sim.signals("log.csv")
            drive({"log": log})


@pytest.mark.parametrize(
    "name", ["a.gpx", "a.xlsx", "a.asc", "a.log", "a.blf", "car.dbc", pytest.param("a.mf4", marks=pytest.mark.slow)]
)
def test_the_other_formats(attempt, tmp_path, name):
    log, options = tmp_path / name.replace("car.dbc", "a.log"), {}
    if name == "a.gpx":
        log.write_text(gpx([0, 5, 9], [0, 50, 100]))
    elif name == "a.xlsx":
        write_workbook(log, [0, 1, 2])
    else:
        write_can(log)
        options = {"dbc": tmp_path / "car.dbc"}
    content = DBC.encode() if name == "car.dbc" else log.read_bytes()
    content = re.sub(rb"\Adate .*", b"date Tue Nov 14 10:13:20.000 pm 2023", content)  # An ASC file has the present's.
    for changed in (content, *(damaged(content, random) for random in randoms(10))):
        (tmp_path / name).write_bytes(changed)
        with attempt(changed[:2000]):
            sim.signals(log, **options)


def test_openscenario_and_opendrive(attempt, tmp_path):
    files = {"test.xosc": XOSC, "road.xodr": XODR, "cases.xosc": VARIATION}
    for random in randoms(40):
        (folder := tmp_path / str(random.random())).mkdir()
        name = random.choices(list(files), [6, 3, 1])[0]
        for file, text in (files | {name: (changed := rearranged(files[name], random))}).items():
            (folder / file).write_text(text)
        with attempt(changed):
            drive(folder / "cases.xosc", **{"openscenario.ego": random.choice(["driver", "scripted"])})
