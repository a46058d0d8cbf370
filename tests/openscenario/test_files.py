"""Reading: expressions, catalogues and variations, files as people save them, and what is refused."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sim
from sim.openscenario.expressions import resolve
from tests.openscenario.markup import (
    act,
    at,
    each,
    event,
    follow,
    in_lane,
    parameters,
    polyline,
    road,
    scenario,
    speed,
    state,
    tag,
    teleport,
    variation,
    vehicle,
)

SCRIPTED = {"openscenario.ego": "scripted"}
APPROACH = scenario(
    head=parameters(Ego_speed=10, Overlap=0, _gap="${$Ego_speed * 5}"),
    ego=teleport(in_lane(50)) + speed("$Ego_speed"),
    other=teleport(tag("RelativeLanePosition", entityRef="Ego", dLane=0, ds="${$_gap + 4}", offset="$Overlap")),
    stop=at(6),
)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("${1 + 2 * -$a / 4}", -0.5),
        ("${-7 % $a}", -1),
        ("${round(2.5) + round(-0.5) + floor(1.9) + ceil(0.1)}", 4),
        ("${pow(2, sqrt(9)) + max(abs(-1), sign(-5)) + 1e1 + 007}", 26),
        ("${not $or and false or $or}", True),
        ("$a", 3),
        ("a $a", "a $a"),
    ],
)
def test_expressions(text, value):
    assert resolve(text, {"a": 3, "or": True}) == value


@given(st.lists(st.sampled_from([*"+-*/%(),.1$a ", "pow", "9e307", "not", "if", "lambda", "__class__", "'", "**"])))
def test_any_expression_gives_a_number_or_an_input_error(words):
    try:
        assert isinstance(resolve("${" + "".join(words) + "}", {"a": 1}), float | int)
    except sim.InputError as error:
        assert error.problem  # noqa: PT017


def test_a_catalogues_entry_takes_the_values_that_are_assigned(play, write, tmp_path):
    (tmp_path / "parts").mkdir()
    entry = vehicle("long").replace('length="4"', 'length="$length"').replace(">", ">" + parameters(length=4), 1)
    write(tag("OpenSCENARIO/Catalog", entry, name="cars"), name="parts/any.xosc")
    assigned = tag("ParameterAssignments/ParameterAssignment", parameterRef="length", value="${2 * $half}")
    head = parameters(half=6) + tag("CatalogLocations/VehicleCatalog/Directory", path=".\\parts")
    run = play(scenario(head=head, body=tag("CatalogReference", assigned, catalogName="cars", entryName="long")))
    assert run.other(0).length_m == 12


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: ('<?xml version="1.0" encoding="UTF-16"?>' + text).encode("utf-16"),
        lambda text: ('<?xml version="1.0" encoding="windows-1252"?><!-- Straße -->' + text).encode("cp1252"),
        lambda text: text.replace("<OpenSCENARIO", '<OpenSCENARIO xmlns="urn:a" xmlns:x="urn:b" x:schema="c"').encode(),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_drive(write, saved):
    path = write(APPROACH)
    results = []
    for content in (APPROACH.encode(), saved(APPROACH)):
        path.write_bytes(content)
        with sim.Drive(path, record=False, settings=SCRIPTED) as drive:
            drive.advance(9000)
            results.append(drive.finish())
    assert results[0] == results[1]
    assert results[0].harm_kph > 0


def with_action(action, actor="Other"):
    return scenario(act(event("it", action, at(1)), actor=actor))


QUARTER_TURN = tag("Clothoid", tag("Position", in_lane(50)), curvature=0.1, curvaturePrime=0, length=16)
REFUSED = [
    (with_action(tag("PrivateAction/VisibilityAction", sensors=False)), "VisibilityAction", "not supported"),
    (with_action(tag("GlobalAction/TrafficAction")), "TrafficAction", "not supported"),
    (with_action(tag("UserDefinedAction")), "UserDefinedAction", "not supported"),
    (with_action(follow("<Nurbs/>")), "Nurbs", "Shape can hold Clothoid, ClothoidSpline, Polyline"),
    (with_action(speed(-1)), 'AbsoluteTargetSpeed value="-', "nothing reverses"),
    (with_action(speed("$fast")), 'AbsoluteTargetSpeed value="$', "unknown parameter 'fast'"),
    (with_action(speed("${1/0}")), 'AbsoluteTargetSpeed value="$', "division by zero"),
    (with_action(speed("12,5")), 'AbsoluteTargetSpeed value="12', "expected a number"),
    (with_action(speed(5), "Nobody"), "EntityRef", "unknown entity 'Nobody'"),
    (with_action(tag("PrivateAction/ActivateControllerAction")), "ActivateControllerAction", "another program"),
    (with_action(follow(polyline((50, -1.75, 0), (90, -5, 0))), "Ego"), "FollowTrajectoryAction", "ego to scripted"),
    (scenario(ego=follow(QUARTER_TURN)), "FollowTrajectoryAction", "our car turns"),
    (scenario(other=teleport(in_lane(9, ofset=1))), "LanePosition", "Did you mean 'offset'"),
    (scenario(other=teleport(in_lane(9, -3))), "LanePosition", "unknown lane -3"),
    (scenario(other=teleport(in_lane(2001))), "LanePosition", "road 0 is 2000 m long"),
    (scenario(other=""), 'ScenarioObject name="Other', "nothing gives Other a position"),
    (scenario(stop=state("nothing", "completeState")), "StoryboardElementStateCondition", "unknown action"),
    (scenario().replace('revMinor="3"', 'revMinor="9"'), "FileHeader", "versions 1.0 to 1.3"),
    (scenario().replace("road.xodr", "gone.xodr"), "LogicFile", "there is no file"),
]


@pytest.mark.parametrize(("text", "element", "reason"), REFUSED, ids=[it[2] for it in REFUSED])
def test_a_refusal_names_the_element_its_file_and_its_line(write, text, element, reason):
    path, line = write(text), text[: text.index(f"<{element}")].count("\n") + 1
    with pytest.raises(sim.InputError, match=re.escape(reason)) as refusal:
        sim.validate(path)
    assert str(refusal.value).startswith(f"{path}:{line}: {element.split()[0]}")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('<!DOCTYPE a [<!ENTITY b "c">]>' + scenario(), "a DOCTYPE is not read"),
        (scenario()[:-40], "not valid XML"),
        ("", "not valid XML"),
        ("<a>" * 100, "nested 60 deep"),
        (variation(*(each("Overlap", *range(60)) for _ in range(3))), "from 1 to 100,000 cases"),
        (variation(each("Overlapp", 1)), "Did you mean 'Overlap'"),
    ],
    ids=range(6),
)
def test_what_is_no_scenario_or_is_past_a_limit(write, text, reason):
    write(APPROACH)
    with pytest.raises(sim.InputError, match=reason):
        sim.validate(write(text, name="other.xosc"))


@pytest.mark.parametrize(
    ("name", "markup"),
    [
        ("elevation", tag("elevationProfile/elevation", s=0, a=0, b=0.08, c=0, d=0)),
        ("object", tag("objects/object", s=300, t=-12, length=20, width=8, height=6)),
        ("signal", tag("signals/signal", s=300, t=-8, dynamic="yes")),
    ],
)
def test_what_a_road_has_and_we_lack_is_refused_until_it_is_given_up(play, name, markup):
    with pytest.raises(sim.InputError, match=rf"road.xodr:\d+: {name}: .* add {name} to openscenario.ignore"):
        play(scenario(), road(markup))
    run = play(scenario(), road(markup), **{"openscenario.ignore": [name]})
    assert sim.info(run.recording)["notes"] == [f"Each {name} of the OpenDRIVE file is left out."]


def test_a_scenario_cannot_also_give_what_the_file_decides(write):
    with pytest.raises(sim.InputError, match="the OpenSCENARIO file decides this"):
        sim.Drive(write(APPROACH), settings={"setup.car.speed_kph": 30})


@pytest.fixture
def varied(write):
    limit = tag("ConstraintGroup/ValueConstraint", rule="lessThan", value=25)
    write(APPROACH.replace('value="10">', f'value="10">{limit}', 1))
    speeds = tag("DistributionRange", tag("Range", lowerLimit=10, upperLimit=30), stepWidth=10)
    speeds = tag("DeterministicSingleParameterDistribution", speeds, parameterName="Ego_speed")
    return write(variation(speeds, each("Overlap", 0, 1.9, 2.2)), name="grid.xosc")


def test_a_sweep_runs_each_case_that_keeps_the_constraints_and_shows_the_grid(varied, command):
    said = command(
        "sweep", varied, "test.xosc", "--out", "rec", "--workers", 1, "--set", "openscenario.ego=scripted"
    ).out
    assert "7 episodes" in said
    assert "3 cases of grid.xosc break the scenario's constraints" in said
    assert re.search(r"Ego_speed +0 +1.9 +2.2\n10 +\d\.\d s, hit 36 +\d\.\d s, hit 36 +-\n20 .*hit 72", said)
    grid, _ = json.loads(command("grid", "rec", "--json").out)
    hit = [it for it in grid["results"] if it["contact_ms"]]
    assert [it["parameters"]["case"] for it in hit] == [0, 1, 3, 4]
    assert [it["contact_ms"] for it in hit] == [5000] * 4
    assert [it["warned_ms"] / 1000 + it["lead_s"] for it in hit] == pytest.approx([5] * 4, abs=0.02)


def test_a_parameter_that_is_set_is_no_longer_varied_and_a_case_keeps_its_number(varied, tmp_path):
    recording = sim.sweep(varied, None, tmp_path / "rec", workers=1, settings={"Overlap": 1})
    assert list(map(json.loads, recording.frame("episodes").parameters)) == [
        {"Ego_speed": speed, "Overlap": 1, "case": case} for speed, case in ((10, 0), (20, 3))
    ]
    with pytest.raises(sim.InputError, match=r"Ego_speed is 30\.0, and has to be < 25"):
        sim.Drive(varied, settings={"case": 6})


def test_a_stochastic_variation_has_its_mean_and_variance(write):
    from sim.openscenario.source import Source

    write(APPROACH)
    bell = tag(
        "StochasticDistribution", tag("NormalDistribution", expectedValue=15, variance=4), parameterName="Ego_speed"
    )
    source = Source(write(variation(bell, kind="Stochastic", numberOfTestRuns=2000, randomSeed=1), name="drawn.xosc"))
    speeds = [source.case(it)["Ego_speed"] for it in range(2000)]
    assert (sum(speeds) / 2000, sum((it - 15) ** 2 for it in speeds) / 2000) == pytest.approx((15, 4), abs=0.4)


def test_a_sweep_is_not_resumed_once_its_road_has_changed(varied, write, tmp_path):
    sim.sweep(varied, 1, tmp_path / "rec", workers=1)
    write("", road(length=1999), name="unused")
    with pytest.raises(sim.InputError, match="cannot resume"):
        sim.sweep(varied, 1, tmp_path / "rec", workers=1, resume=True)


@pytest.mark.slow
def test_workers_give_the_same_recording(varied, tmp_path):
    one, two = (sim.sweep([varied, varied.with_stem("test")], 40, tmp_path / str(it), workers=it) for it in (1, 2))
    assert all(one.table(it).equals(two.table(it)) for it in ("episodes", "actors", "actions", "events"))
