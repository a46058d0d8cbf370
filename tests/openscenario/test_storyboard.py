"""When a file's events start and end, by the standard's rules, and what a scenario adds to the file."""

import pytest

import sim
from sim.analysis.expectations import judge_expectations
from tests.openscenario.markup import (
    act,
    at,
    condition,
    event,
    in_lane,
    lane_change,
    parameters,
    scenario,
    speed,
    state,
    tag,
    teleport,
)

SLOWS = speed(0, "linear", "time", 5)
LIGHT = tag("PrivateAction/AppearanceAction/LightStateAction")
STANDS_AHEAD = teleport(in_lane(154))
"""100 m from our bumper."""


def entity_test(name, **attributes):
    return tag(name, **{"rule": "lessThan"} | attributes)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("test", "of", "at_s"),
    [
        (
            entity_test(
                "RelativeDistanceCondition",
                entityRef="Other",
                value=60,
                freespace=True,
                relativeDistanceType="longitudinal",
            ),
            "Ego",
            4,
        ),
        (
            entity_test(
                "RelativeDistanceCondition",
                entityRef="Other",
                value=60,
                freespace=False,
                relativeDistanceType="cartesianDistance",
            ),
            "Ego",
            4.4,
        ),
        (
            entity_test(
                "RelativeDistanceCondition",
                entityRef="Ego",
                value=60,
                freespace=True,
                relativeDistanceType="euclidianDistance",
            ),
            "Other",
            4,
        ),
        (entity_test("TimeHeadwayCondition", entityRef="Other", value=3, freespace=True, alongRoute=True), "Ego", 7),
        (
            tag(
                "TimeToCollisionCondition",
                tag("TimeToCollisionConditionTarget/EntityRef", entityRef="Other"),
                value=2,
                freespace=True,
                rule="lessThan",
            ),
            "Ego",
            8,
        ),
        (
            tag("DistanceCondition", tag("Position", in_lane(100)), value=10, freespace=True, rule="lessThan"),
            "Ego",
            3.7,
        ),
        (tag("ReachPositionCondition", tag("Position", in_lane(100)), tolerance=2), "Ego", 4.8),
        (tag("TraveledDistanceCondition", value=25), "Ego", 2.5),
        (tag("StandStillCondition", duration=1.5), "Other", 1.5),
        (tag("CollisionCondition/EntityRef", entityRef="Other"), "Ego", 10),
        (tag("CollisionCondition/ByType", type="vehicle"), "Other", 10),
    ],
)
def test_a_condition_on_entities_fires_when_their_motion_says(play, test, of, at_s):
    run = play(scenario(other=STANDS_AHEAD, stop=condition(test, of=of)))
    assert 1000 * at_s <= run.end_ms <= 1000 * at_s + 100
    assert run.recording.episode().outcome == ("crash" if at_s == 10 else "completed")


@pytest.mark.parametrize(
    ("edge", "delay", "starts_ms"),
    [("rising", 0, []), ("falling", 0, [2500]), ("risingOrFalling", 1, [3500]), ("none", 3, [3000])],
)
def test_an_edge_needs_a_change_and_a_delay_looks_back(play, edge, delay, starts_ms):
    fast = condition(tag("SpeedCondition", value=5.01, rule="greaterThan"), delay, edge, of="Other")
    assert play(scenario(act(event("slow", SLOWS), event("then", LIGHT, fast)))).starts("then") == starts_ms


def test_the_conditions_of_a_group_hold_at_one_time(play):
    events = event("missed", LIGHT, at(2, edge="rising"), at(3)), event("met", LIGHT, at(3, edge="rising"), at(2))
    run = play(scenario(act(*events)))
    assert (run.starts("missed"), run.starts("met")) == ([], [3000])


@pytest.mark.parametrize(
    ("priority", "starts_ms", "speed_mps"), [("override", [2000], 6), ("parallel", [2000], 0), ("skip", [], 0)]
)
def test_an_events_priority(play, priority, starts_ms, speed_mps):
    run = play(scenario(act(event("slow", SLOWS), event("then", LIGHT, at(2), priority=priority))))
    assert (run.starts("then"), run.other(9).speed_mps) == (starts_ms, speed_mps)


def test_an_action_that_takes_over_stops_the_one_before_which_then_has_no_end(play):
    ends, stops = (event(it, LIGHT, state("slow", f"{it}Transition")) for it in ("end", "stop"))
    run = play(scenario(act(event("slow", SLOWS), event("go", speed(12), at(2)), ends, stops)))
    assert (run.starts("end"), run.starts("stop"), run.other(9).speed_mps) == ([], [2000], 12)


def test_an_acts_stop_trigger_stops_all_in_it(play):
    run = play(
        scenario(
            act(event("slow", SLOWS), event("late", LIGHT, at(4)), stop=at(3)),
            stop=state("story", "completeState", "story", delay=2),
        )
    )
    assert (run.starts("late"), run.other(5).speed_mps, run.end_ms) == ([], 4, 5000)


def test_an_event_repeats_once_a_tick_and_counts_in_a_variable(play):
    head = tag("VariableDeclarations/VariableDeclaration", name="count", variableType="int", value=0)
    add = tag("GlobalAction/VariableAction", tag("ModifyAction/Rule/AddValue", value=2), variableRef="count")
    enough = condition(tag("VariableCondition", variableRef="count", rule="equalTo", value=6), delay=1)
    run = play(scenario(act(event("add", add, at(1), runs=3)), head=head, stop=enough))
    assert (run.starts("add"), run.end_ms) == ([1000, 1100, 1200], 2200)


def test_an_entity_comes_and_goes_and_an_action_that_misses_it_is_reported(play):
    comes = tag("GlobalAction/EntityAction", tag("AddEntityAction/Position", in_lane(300)), entityRef="Other")
    goes = tag("GlobalAction/EntityAction", "<DeleteEntityAction/>", entityRef="Other")
    run = play(
        scenario(act(event("comes", comes, at(2)), event("goes", goes, at(4)), event("late", SLOWS, at(5))), other="")
    )
    assert list(run.rows.loc["Other"].index[[0, -1]]) == [2100, 4000]
    assert sim.info(run.recording)["skipped_steps"] == [{"step": "late", "reason": "Other is not there", "times": 1}]


def test_the_environment_becomes_our_weather_and_time(play):
    weather = tag("Weather", tag("Fog", visualRange=80), tag("Sun", illuminance=0.1), temperature=278.15)
    moment = tag("TimeOfDay", animation=False, dateTime="2026-03-01T03:30:00")
    run = play(scenario(init=tag("GlobalAction/EnvironmentAction/Environment", moment, weather, name="night")))
    truth = run.recording.frame("truth").iloc[0]
    assert (truth.visibility_m, truth.ambient_c, run.recording.episode().start[:16]) == (80, 5, "2026-03-01T03:30")
    assert "dark" in sim.info(run.recording)["notes"][0]


def test_our_driver_stops_for_what_a_scripted_car_hits(play):
    text = scenario(other=STANDS_AHEAD, stop=at(20))
    assert play(text, **{"openscenario.ego": "driver"}).recording.episode().outcome == "completed"
    crashes = [it for it in play(text, policy="default").events if it["name"] == "crash"]
    assert [(it["actor"], it["contact_ms"], it["impact_kph"]) for it in crashes] == [("Other", 10_000, 36)]


def test_our_driver_takes_the_files_speed_and_lane_as_wishes(play):
    ours = act(event("faster", speed(14), at(1)), event("aside", lane_change(-2), at(1)), actor="Ego")
    text = scenario(ours, other=teleport(in_lane(1500)), stop=at(30))
    run = play(text, **{"openscenario.ego": "driver", "setup.driver.steady": True})
    assert run.ego(2).speed_mps < 12
    assert (run.ego(30).speed_mps, run.ego(30).y) == pytest.approx((14, -5.25), abs=0.7)


def test_a_test_that_waits_for_a_crash_ends_once_our_driver_just_follows(play):
    crash = condition(tag("CollisionCondition/EntityRef", entityRef="Other"), of="Ego")
    ahead, driven = teleport(in_lane(120)) + speed(5), {"openscenario.ego": "driver", "setup.driver.steady": True}
    run = play(scenario(other=ahead, stop=crash), **driven)
    assert run.end_ms < 60_000
    assert "had settled behind an entity" in sim.info(run.recording)["notes"][0]
    far = condition(tag("TraveledDistanceCondition", value=600), of="Other")
    assert play(scenario(act(event("later", SLOWS, far)), other=ahead, stop=crash), **driven).starts("later")


def test_a_scenario_adds_what_the_file_cannot_say(write, simulate):
    write(scenario(act(event("slow", SLOWS, at("$when"))), head=parameters(when=1)))
    more = """
        openscenario: {file: ../test.xosc}
        parameters: {when: 2}
        setup: {driver: {kss: 8}, actors: {van: {kind: van, ahead_m: 300}}}
        timeline:
          - {id: follows, after: slow, delay: 1s, do: actor.brake, with: {actor: van}}
          - {id: near, when: actors.Other.speed_kph < $when, do: actor.leave, with: {actor: Other}}
          - {after: near, delay: 1s, call: trigger_hud_warning, with: {message: Gone, level: info}}
        expect:
          - {start: trigger_hud_warning, after: slow, within: 5s}
          - {start: trigger_hud_warning, after: slow, within: 6s}
    """
    recording = simulate(more, policy="none")
    assert [it.status for it in judge_expectations(recording)] == ["failed", "passed"]
    events = recording.frame("events")
    assert list(events[events.name == "step"].t_ms) == [2000, 3000, 6800, 7800]
    assert recording.frame("truth").kss.iloc[0] == pytest.approx(8, abs=0.1)


def test_a_drive_learns_of_its_end_from_the_stop_trigger(write):
    with sim.Drive(write(scenario()), record=False) as drive:
        drive.advance(9000)
        drive.advance(60_000)
        assert (drive.now_ms, drive.duration_ms, drive.finish().outcome) == (10_000, 10_000, "completed")


def test_an_episode_that_is_cut_short_says_so(play):
    assert sim.info(play(scenario(), duration="3s").recording)["notes"] == [
        "1 episode ended before the stop trigger fired: the duration was up."
    ]


def test_episodes_that_a_crash_ends_are_compared_with_those_that_go_on(write, tmp_path):
    crash = condition(tag("CollisionCondition/EntityRef", entityRef="Other"), of="Ego")
    file = write(scenario(other=STANDS_AHEAD, stop=crash))
    a, b = (
        sim.sweep(file, 2, tmp_path / ego, duration="20s", settings={"openscenario.ego": ego}, workers=1)
        for ego in ("scripted", "driver")
    )
    assert a.episode().duration_ms < b.episode().duration_ms
    differences = sim.compare(a, b).to_dict()["differences"]
    assert [differences["crash_share"][it] for it in ("pairs", "a", "b")] == [2, 1, 0]
    rates = [sim.timing(it).to_dict()["warnings_per_hour"] for it in (a, b)]
    assert [differences["warnings_per_hour"][side] for side in "ab"] == pytest.approx(rates, rel=1e-4)
