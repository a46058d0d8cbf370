"""Small written-out cases, whose answers follow from the scenario's own times."""

import json
from itertools import accumulate

import polars as pl
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sim
from sim.analysis.timing import blocks
from sim.recording.store import RowGroups

GRIP, GAZE, RISK = "get_steering_grip_status", "get_driver_gaze_direction", "get_forward_collision_risk"
V2X, WEATHER = "get_v2x_traffic_info", "get_driving_environment"
HAZARD_TOOLS = {tool for tool, sensor in sim.load_registry().sensors.tools.items() if sensor.hazard}

EVERY_HAZARD = """
duration: 20min
setup:
  car: {speed_kph: 90}
  driver: {driven: 7195s, steady: true}
  trailer: {}
timeline:
  - {at: 10s, do: driver.look, for: 2s}
  - {at: 15s, do: driver.hands_off, for: 2s}
  - {at: 20s, do: traffic.overtake}
  - {at: 30s, do: traffic.incident, for: 5s}
  - {at: 40s, do: traffic.emergency_vehicle}
  - {at: 50s, do: network.intrude, for: 5s}
  - {at: 60s, do: trailer.gust}
  - {at: 70s, do: road.hazard, for: 5s}
  - {at: 90s, do: lane.assist, with: {enabled: false}}
  - {at: 90s, do: lane.drift, for: 3s}
  - {at: 110s, do: lead.cut_in, with: {gap_m: 14, speed_kph: 60}}
  - {at: 120s, do: lead.leave}
  - {at: 130s, do: driver.stress, with: {pressure: 0.9}, for: 60s}
  - {at: 200s, do: road.patch, for: 5s}
  - {at: 210s, do: driver.sleepiness, with: {kss: 8}}
  - {at: 215s, do: driver.sleepiness, with: {kss: 3}}
  - {at: 220s, do: sensor.stick, with: {tool: get_lka_status}, for: 5s}
  - {at: 230s, do: seat.enter, with: {seat: rear_left}}
  - {at: 240s, do: weather.smog, for: 200s}
  - {at: 450s, do: cabin.air, with: {mode: recirculate}}
  - {at: 450s, do: battery.fault, with: {heat_w: 200}}
  - {at: 500s, do: weather.change, with: {sky: fog}}
"""


def hands_off(*spells, sensor=None, more=(), duration="30s"):
    """Each spell is a start and a length, in ms."""
    steps = [{"at": f"{at}ms", "do": "driver.hands_off", "for": f"{length}ms"} for at, length in spells]
    return {
        "duration": duration,
        "setup": {"car": {"speed_kph": 80}, "driver": {"heeds": 0, "dismisses": 0, "steady": True}},
        "sensors": {"preset": "perfect", "all": {"delay": "300ms"}, GRIP: sensor or {}},
        "timeline": [*steps, *more],
    }


def pin(at, length, tool=GRIP, **state):
    return {"at": f"{at}ms", "pin": tool, "with": state or {"value": False}, "for": f"{length}ms"}


def hud(at, tool="trigger_hud_warning"):
    return {"at": f"{at}ms", "call": tool, "with": {"message": "Look", "level": "warning"}}


@pytest.fixture
def measure(simulate):
    def run(scenario, policy="none", **options):
        return sim.timing(simulate(scenario, policy=policy, **options))

    return run


@pytest.fixture
def rules(tmp_path):
    def write(**whens):
        call = {"trigger_hud_warning": {"message": "Rule", "level": "warning"}}
        entries = {name: it if isinstance(it, dict) else {"when": it, "call": call} for name, it in whens.items()}
        (path := tmp_path / "rules.yaml").write_text(json.dumps({"rules": entries}))
        return path

    return write


def column(timing, name, tool=GRIP):
    return timing.chain.filter(tool=tool)[name].to_list()


def test_a_delay_of_300_ms_comes_back_for_every_kind_of_hazard(measure):
    timing = measure(EVERY_HAZARD + "sensors: {preset: perfect, all: {delay: 300ms}}")
    assert set(timing.chain["tool"]) == HAZARD_TOOLS
    assert set(timing.chain["status"]) == {"detected"}
    assert set(timing.chain["latency_ms"]) == set(timing.chain["to_animation_ms"]) == {300}
    assert timing.to_dict()["false_alarms"] == 0


@pytest.mark.parametrize("sensors", ["perfect", "$preset"])
def test_sensors_that_are_given_by_a_preset_alone(measure, sensors):
    timing = measure(hands_off((5000, 2000)) | {"sensors": sensors, "parameters": {"preset": "perfect"}})
    assert column(timing, "latency_ms") == [0]


def test_every_kind_of_hazard_can_be_missed(measure):
    data = measure(EVERY_HAZARD + "sensors: {preset: perfect, all: {delay: 300ms, misses: 1}}").to_dict()
    assert data["misses"] == data["hazards"] >= len(HAZARD_TOOLS)
    assert data["false_alarms"] == 0
    for tool in HAZARD_TOOLS:
        measures = data["tools"][tool]
        assert measures["latency_ms"]["left_out"] == measures["misses"] > 0
        assert measures["latency_ms"]["p50"] is None


def test_injected_false_alarms_come_back_for_every_tool_that_has_a_hazard(measure):
    sensors = {"preset": "perfect", "all": {"delay": "300ms", "false_alarms_per_h": 200, "false_alarm_lasts": "100ms"}}
    data = measure({"duration": "1h", "setup": {"car": {"speed_kph": 0}}, "sensors": sensors}).to_dict()
    rates = {tool: it["false_alarms_per_hour"] for tool, it in data["tools"].items() if "false_alarms" in it}
    assert rates.keys() == HAZARD_TOOLS
    assert data["hazards"] == 0
    # Poisson: 200 expected of each tool, and 3.5 standard deviations are allowed.
    assert list(rates.values()) == pytest.approx([200] * len(rates), rel=3.5 / 200**0.5)
    assert data["false_alarms_per_hour"] == pytest.approx(200 * len(rates), rel=3.5 / (200 * len(rates)) ** 0.5)


def test_a_share_of_misses_comes_back_even_when_hazards_are_shorter_and_closer_than_the_delay(measure):
    scenario = hands_off(sensor={"misses": 0.3, "delay": "1s"}, duration="200s")
    scenario["timeline"] = [{"every": "300ms", "do": "driver.hands_off", "for": "100ms"}]
    grip = measure(scenario).to_dict()["tools"][GRIP]
    assert grip["misses"] / grip["hazards"] == pytest.approx(0.3, abs=3 * (0.21 / grip["hazards"]) ** 0.5)
    assert (grip["latency_ms"]["min"], grip["latency_ms"]["max"], grip["false_alarms"]) == (1000, 1000, 0)


@pytest.mark.parametrize(
    ("scenario", "statuses", "latencies_ms", "false_alarms"),
    [
        pytest.param(hands_off((5000, 100)), ["detected"], [300], 0, id="shorter than the delay"),
        pytest.param(hands_off((5000, 2000), (7100, 900)), ["detected"] * 2, [300, 300], 0, id="back to back"),
        pytest.param(hands_off((0, 2000)), ["already_reported"], [None], 0, id="there from the start"),
        pytest.param(hands_off((29_800, 5000)), ["cut_off"], [None], 0, id="no time to report"),
        pytest.param(hands_off((29_700, 5000)), ["detected"], [300], 0, id="reported in the last sample"),
        pytest.param(hands_off((29_700, 100), sensor={"delay": "1s"}), ["cut_off"], [None], 0, id="over, not yet due"),
        pytest.param(hands_off((5000, 60_000), sensor={"misses": 1}), ["missed"], [None], 0, id="missed to the end"),
        pytest.param(hands_off((5000, 2000), sensor={"rate_hz": 1}), ["detected"], [1000], 0, id="slow sensor"),
        # At 3 Hz a reading is due at 20,667 ms, and is taken at the next tick.
        pytest.param(hands_off((20_200, 2000), sensor={"rate_hz": 3}), ["detected"], [500], 0, id="between ticks"),
        # Readings fall due every 272.5 ms, and are taken at the next tick: 29.8 s, and then 30 s for 29.973 s.
        pytest.param(hands_off((29_700, 900), sensor={"rate_hz": 3.67}), ["detected"], [300], 0, id="an odd rate"),
        pytest.param(hands_off((5000, 200), sensor={"rate_hz": 1}), ["missed"], [None], 0, id="between readings"),
        pytest.param(
            hands_off((5000, 2000), (7100, 3000), sensor={"rate_hz": 1}),
            ["detected", "already_reported"],
            [1000, None],
            0,
            id="a gap that no reading shows",
        ),
        pytest.param(hands_off((5000, 2000), more=[pin(1000, 500)]), ["detected"], [300], 1, id="false alarm before"),
        pytest.param(
            hands_off((5000, 2000), more=[pin(4000, 2000)]), ["already_reported"], [None], 1, id="false alarm into it"
        ),
        pytest.param(
            hands_off((5000, 2000), sensor={"misses": 1}, more=[pin(7400, 500)]),
            ["missed"],
            [None],
            1,
            id="a false alarm does not redeem a miss",
        ),
        pytest.param(
            hands_off((5000, 4000), more=[pin(6000, 500, value=True)]), ["detected"], [300], 0, id="a report drops out"
        ),
        pytest.param(hands_off((5000, 4000), more=[pin(4000, 2500, value=True)]), ["detected"], [1500], 0, id="late"),
    ],
)
def test_matching(measure, scenario, statuses, latencies_ms, false_alarms):
    timing = measure(scenario)
    assert (column(timing, "status"), column(timing, "latency_ms")) == (statuses, latencies_ms)
    grip = timing.to_dict()["tools"][GRIP]
    assert (grip["false_alarms"], grip["false_alarms_per_hour"]) == (false_alarms, 120 * false_alarms)
    assert grip["latency_ms"]["left_out"] == latencies_ms.count(None)


@settings(max_examples=6)
@given(st.lists(st.integers(1, 8), min_size=2, max_size=24), st.integers(0, 30))
def test_any_pattern_of_hazards_has_the_sensor_s_delay_as_its_latency(measure, ticks, delay_ticks):
    edges_ms = [100 * tick for tick in accumulate(ticks)]
    spells = [(begin, end - begin) for begin, end in zip(edges_ms[::2], edges_ms[1::2], strict=False)]
    timing = measure(hands_off(*spells, sensor={"delay": f"{100 * delay_ticks}ms"}))
    assert column(timing, "latency_ms") == [100 * delay_ticks] * len(spells)
    assert timing.episodes["false_alarms"].to_list() == [0]


def test_a_report_just_short_of_the_threshold_is_early_and_not_false(measure):
    heat = {"at": "1s", "do": "driver.stress", "with": {"pressure": 0.9}}
    tool, scenario = "get_driver_stress_index", hands_off(more=[heat], duration="120s")
    (onset_ms,) = column(measure(scenario), "onset_ms", tool)
    scenario["timeline"].append(pin(onset_ms - 200, 3000, tool, level="mid"))
    timing = measure(scenario)
    assert column(timing, "latency_ms", tool) == [-200]
    assert timing.to_dict()["false_alarms"] == 0


def test_percentiles_are_by_nearest_rank(measure):
    spells = [(2000 * n, 1800) for n in range(1, 11)]
    late = [pin(2000 * n, 300 + 100 * n, value=True) for n in range(1, 11)]
    latency = measure(hands_off(*spells, more=late)).to_dict()["tools"][GRIP]["latency_ms"]
    expected = {"min": 400, "p10": 400, "p50": 800, "p90": 1200, "p99": 1300, "max": 1300, "mean": 850}
    assert latency == {"count": 10, "left_out": 0, **expected}


def test_an_animation_that_is_no_report_is_no_false_alarm(measure):
    steps = [
        pin(2000, 3000, V2X, signal_state="red"),
        pin(2000, 3000, WEATHER, weather="rain"),
        {"at": "4900ms", "do": "traffic.incident", "for": "3s"},
        {"at": "9s", "do": "car.cruise", "with": {"speed_kph": 60}},
    ]
    timing = measure(hands_off(more=steps))
    tools = timing.to_dict()["tools"]
    assert [(tools[it]["spans"], tools[it]["false_alarms"]) for it in (V2X, WEATHER)] == [(2, 0), (2, 0)]
    assert column(timing, "to_animation_ms", V2X) == [300]
    assert tools["get_vehicle_speed"]["spans"]
    assert "false_alarms" not in tools["get_vehicle_speed"]


def test_a_later_trigger_rule_moves_the_animation_and_not_the_detection(measure, tmp_path):
    (tools := tmp_path / "tools").mkdir()
    (tools / "animation_triggers.yaml").write_text(
        f"tools:\n  {V2X}: {{start: {{changes: incident_level}}, stop: incident_level < high}}"
    )
    steps = [{"at": at, "do": "traffic.incident", "with": {"level": it}} for at, it in (("5s", "low"), ("7s", "high"))]
    timing = measure(hands_off(more=steps), tools=tools)
    assert (column(timing, "latency_ms", V2X), column(timing, "to_animation_ms", V2X)) == ([300], [2300])


def test_the_first_action_is_the_one_whose_rule_looks_for_this_hazard(measure, rules):
    policy = rules(
        gaze={"when": f"{GAZE}.direction == down", "call": {"activate_hazard_warning_signals": {"enabled": True}}},
        gaze_only=f"{GAZE}.direction == down for 1s and {GRIP}.confidence > 0.5",
        speed={"when": "get_vehicle_speed.value > 1", "call": {"trigger_steering_vibration": {"level": "low"}}},
        grip={
            "when": f"{GRIP}.value == false for 4s",
            "call": {"trigger_voice_prompt": {"message": "Hold", "level": "normal"}},
        },
    )
    timing = measure(hands_off((5000, 6000), more=[{"at": "6s", "do": "driver.look", "for": "2s"}, hud(5500)]), policy)
    assert [column(timing, name) for name in ("to_action_ms", "cause", "decision_ms")] == [[4300], ["grip"], [0]]
    assert [column(timing, name, GAZE) for name in ("to_action_ms", "to_warning_ms")] == [[300], [1300]]
    assert timing.to_dict()["false_warnings"] == 0


@pytest.mark.parametrize(
    ("when", "answers"),
    [
        (f"not {V2X}.incident_level == none", True),
        (f"{V2X}.incident_level != high and {GRIP}.value == false", False),
        (f"{GRIP}.value == false and (get_vehicle_speed.value > 1 or {V2X}.incident_level >= low)", False),
        (f"{GRIP}.value == false or {V2X}.incident_level >= low", True),
        (f"{V2X}.incident_level == high or {GRIP}.value == false", None),
    ],
)
def test_a_rule_that_asks_for_calm_or_fires_on_another_branch_is_no_answer(measure, rules, when, answers):
    incident = {"at": "8s" if answers is None else "4s", "do": "traffic.incident", "for": "3s"}
    timing = measure(hands_off((5000, 1000), more=[incident]), rules(only=when))
    assert column(timing, "to_action_ms", V2X) == [300 if answers else None]
    assert timing.to_dict()["false_warnings"] == 0


def test_a_rule_on_a_number_can_warn_ahead_of_onset_or_for_nothing(measure, rules):
    steps = [
        pin(2000, 500, RISK, score=0.3),
        pin(19_000, 1500, RISK, score=0.3),
        {"at": "20s", "do": "lead.cut_in", "with": {"gap_m": 11, "speed_kph": 55}},
    ]
    timing = measure(hands_off(more=steps), rules(early=f"{RISK}.score >= 0.25"))
    assert column(timing, "to_warning_ms", RISK) == [-1000]
    assert column(timing, "ttc_at_warning_s", RISK) == [60]
    risk = timing.to_dict()["tools"][RISK]
    assert (risk["false_alarms"], risk["false_warnings"]) == (0, 1)


def test_only_a_false_alarm_that_the_policy_believes_is_a_false_warning(measure, rules):
    steps = [pin(2000, 500, value=False, confidence=0.4), pin(12_000, 500, value=False, confidence=0.9)]
    data = measure(hands_off(more=steps), rules(grip=f"{GRIP}.value == false and {GRIP}.confidence > 0.6")).to_dict()
    assert (data["false_alarms"], data["warnings"], data["false_warnings"]) == (2, 1, 1)


@pytest.mark.parametrize(("cause", "grip_ms", "gaze_ms"), [(None, None, 1300), ("hands_off", 2300, None)])
def test_a_callable_answers_what_its_cause_names_or_else_the_newest_report(measure, cause, grip_ms, gaze_ms):
    def policy(observation):
        if observation.context[GRIP]["value"] is False:
            yield sim.Call("trigger_hud_warning", {"level": "loud"})
            yield sim.Call("request_safe_mode", {"enabled": False})
            if observation.context[GAZE]["direction"] == "down" and observation.held_ms[f"{GAZE}.direction"] >= 1000:
                yield sim.Call("trigger_hud_warning", {"message": "Hold", "level": "warning"}, cause)

    scenario = hands_off((5000, 6000), more=[{"at": "6s", "do": "driver.look", "for": "2s"}])
    timing = measure(scenario, policy, decide_every="100ms")
    assert (column(timing, "to_action_ms"), column(timing, "to_action_ms", GAZE)) == ([grip_ms], [gaze_ms])
    assert "no rule file" in timing.notes[0]


@pytest.mark.parametrize(("level", "warnings"), [("safe", 0), ("danger", 11)])
def test_a_stand_down_that_leaves_out_an_optional_argument_is_no_warning(measure, level, warnings):
    timing = measure(hands_off(duration="10s"), lambda _: [sim.Call("update_ambient_mood_lighting", {"level": level})])
    assert timing.to_dict()["warnings"] == warnings


def test_a_policy_that_takes_800_ms_to_answer_shows_it_even_once_the_hazard_is_over(simulate, rules):
    recording = simulate(hands_off((5000, 200)), policy=rules(grip=f"{GRIP}.value == false"))
    (part,) = (recording.path / "actions").iterdir()
    pq.write_table(pq.read_table(part).set_column(1, "t_ms", [[6100]]), part)
    data = sim.timing(recording.path).to_dict()
    assert [data["chain"][0][it] for it in ("latency_ms", "decision_ms", "to_action_ms")] == [300, 800, 1100]
    assert (data["decision_ms"]["p50"], data["false_warnings"]) == (800, 0)


def test_the_driver_s_response_and_ttc_are_those_of_the_tables(simulate):
    recording = simulate("sudden_braking", settings={"policy.collision_caution": "high", "glance": "4s"})
    (hazard,) = sim.timing(recording, only=RISK).chain.head(1).to_dicts()
    actions, events, truth = map(recording.frame, ("actions", "events", "truth"))
    warned_ms = actions[actions.cause.str.startswith("collision")].t_ms.min()
    assert hazard["warned_ms"] == warned_ms
    assert hazard["ttc_at_warning_s"] == truth.set_index("t_ms").ttc_s[warned_ms]
    first = events.groupby("name").t_ms.min()
    assert (hazard["noticed_ms"], hazard["braked_ms"]) == (first["driver.responds"], first["driver.brakes"])
    assert hazard["to_response_ms"] == first["driver.responds"] - hazard["onset_ms"]


def test_spans_chatter_and_overlap(measure):
    # Spans: 1.3 to 1.5, 3.5 to 4.5, 6.6 to 7.1, and 29.9 to the end. The HUD shows for 2 s, and a prompt lasts 3 s.
    calls = [hud(10_000), hud(11_500, tool="trigger_voice_prompt"), hud(14_500), hud(20_000)]
    data = measure(hands_off((1000, 200), (3200, 1000), (6300, 500), (29_600, 900), more=calls)).to_dict()
    grip, shown = data["tools"][GRIP], data["tools"]["trigger_hud_warning"]
    assert [grip[it] for it in ("spans", "restarts", "short_spans", "active_share")] == [4, 1, 1, 1800 / 30_000]
    assert [grip["span_ms"][it] for it in ("count", "left_out", "min", "p50", "max")] == [3, 1, 200, 500, 1000]
    assert (shown["spans"], shown["overlapping_spans"]) == (3, 1)
    overlap = {"alert_ms": 8500, "overlap_ms": 500, "overlap_share": pytest.approx(1 / 17, 1e-5), "most_at_once": 2}
    assert data["alert_overlap"] == overlap
    assert data["warnings"] == 0


def test_a_failed_episode_is_measured_as_far_as_it_got(tmp_path):
    def policy(observation):
        if observation.context[GRIP]["value"] is False:
            raise RuntimeError("broken")

    with pytest.raises(sim.EpisodeError):
        sim.run(hands_off((5000, 9000), (5200, 100)), policy=policy, out=tmp_path / "rec", plot=False)
    data = sim.timing(tmp_path / "rec").to_dict()
    assert [data[it] for it in ("outcomes", "duration_ms", "detected", "open_at_end")] == [{"error": 1}, 5300, 1, 1]
    assert data["notes"] == ["Episodes that failed or were stopped are measured as far as they got: 1."]


def test_a_stopped_run_keeps_its_open_spans(tmp_path):
    def stop(t_ms, _):
        if t_ms > 2_800_000:
            raise KeyboardInterrupt

    scenario = hands_off((1000, 10**8), duration="1h") | {"tick": "10ms"}
    with pytest.raises(KeyboardInterrupt):
        sim.run(scenario, policy="none", out=tmp_path / "rec", progress=stop)
    data = sim.timing(tmp_path / "rec", only=GRIP).to_dict()
    grip = data["tools"][GRIP]
    assert (data["outcomes"], grip["spans"], grip["span_ms"]["left_out"]) == ({"incomplete": 1}, 1, 1)
    assert grip["active_share"] == pytest.approx(1 - 1300 / data["duration_ms"], abs=1e-6)
    assert "incomplete" in data["notes"][0]


def test_blocks_and_pieces_change_nothing(tmp_path, monkeypatch):
    scenario = hands_off(sensor={"delay": "$delay", "false_alarms_per_h": 60}, duration="60s")
    scenario["parameters"] = {"delay": {"each": ["100ms", "700ms", "2s"]}}
    scenario["timeline"] = [{"every": {"exponential": "8s"}, "do": "driver.hands_off", "for": "500ms"}]
    sim.sweep([scenario], 9, tmp_path / "rec", workers=1)
    whole = sim.timing(tmp_path / "rec")
    medians_ms = whole.chain.group_by("episode").agg(pl.median("latency_ms")).sort("episode")["latency_ms"].to_list()
    assert medians_ms == [100, 700, 2000] * 3
    assert sim.timing(tmp_path / "rec", episode=4).chain.equals(whole.chain.filter(episode=4))

    def shredded(self, *arguments, **options):
        for piece in read(self, *arguments, **options):
            size = 7 if len(piece) < 1000 else 499
            yield from (piece.slice(at, size) for at in range(0, len(piece), size))

    read = RowGroups.read
    monkeypatch.setattr(RowGroups, "read", shredded)
    monkeypatch.setattr(blocks, "BLOCK_EPISODES", 2)
    assert sim.timing(tmp_path / "rec").to_dict(chain=True) == whole.to_dict(chain=True)
