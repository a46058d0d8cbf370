"""Whatever a file holds, it is refused with an InputError, or else it works."""

import json

import jsonschema

import sim
from sim.conditions import parse_condition
from sim.engine import Episode, Recorder, make_plan
from sim.files.documents import Document
from sim.tools.registry import ACTION_FILE, CONTEXT_FILE, TRIGGER_FILE
from sim.world.layout import CellLayout
from sim.world.models import BUILT_IN
from tests.limits.mutations import mistyped, mutated, randoms

SCENARIO = """\
duration: 3s
start: 2026-02-04T23:27:00+09:00
tick: 50ms
parameters: {gap: {each: [20, 40]}, wait: {uniform: [1s, 2s], default: 1s}, kss: {integers: [3, 9]}}
setup:
  lead: {speed_kph: 90, gap_m: $gap}
  cabin: {passengers: {rear_left: 20}}
sensors: {preset: poor, all: {delay: 100ms, noise: 2, rate_hz: 5, false_alarms_per_h: 900, false_alarm_lasts: 1s}}
timeline:
  - {id: look, at: $wait, do: driver.look, with: {direction: {each: [left, down]}}, for: 1s}
  - {after: look, delay: 100ms, do: lead.brake, with: {decel_mps2: {uniform: [3, 8]}}}
  - {every: {exponential: 1s}, do: sensor.stick, with: {tool: get_vehicle_speed}}
  - {at: 1s, pin: get_external_environmental_hazards, with: {hazards: [{kind: debris, severity: low}]}}
  - {when: truth.kss < $kss for 1s, call: trigger_steering_vibration, with: {level: high, duration_ms: 300}}
expect:
  - {showing: [trigger_hud_warning], severity: 1, after: look, within: $wait}
  - {never: {call: trigger_hud_warning, with: {level: info}}, after: {event: crash}, by: truth.gap_m < $gap}
"""
ROAD = """\
duration: 3s
setup:
  road: {lanes: 3, oncoming_lanes: 1, curves: [{at_m: 20, length_m: 30, radius_m: 250, to: left}]}
  car: {lane: 2, speed_kph: 100}
  traffic: {vehicles: 4, speed_kph: 100, within_m: 200}
  actors:
    van: {kind: van, lane: 2, ahead_m: 40, speed_kph: 100, drives: traffic}
    child: {kind: pedestrian, lane: 1, ahead_m: 30, speed_kph: 5, heading: left, waits: true}
draws: {reaction: 0.9}
timeline:
  - {when: actors.van.ahead_m < 90 for 100ms in 1s, do: actor.change_lane, with: {actor: van, to: left, takes: 1s}}
  - {at: 1s, do: actor.appear, with: {actor: child}}
  - {at: 1s, do: actor.brake, with: {actor: van, decel_mps2: 8}, for: 1s}
"""
POLICY = """\
extends: none
parameters: {wait: 1s, level: high}
rules:
  fast:
    when: get_lka_status.value == false for $wait and get_vehicle_speed.value > 1
    call:
      trigger_hud_warning: {message: {en: Slow, ko: 천천히}, level: danger}
      trigger_steering_vibration: {level: $level, duration_ms: 100}
    repeat: 1s
    hold: 1s
    priority: 1
"""
TIMING_RULES = """\
description: Ours.
checks:
  - {name: a, source: b, confirmed: c, when: truth.speed_kph > 1, start: [trigger_hud_warning], within: 1s}
  - {never: {call: trigger_hud_warning, with: {level: info}}, after: {event: crash}, sooner_than: 2s}
  - {always: truth.kss < 9 for 1s, after: look, by: truth.gap_m < 1}
"""
TOOL_FIELDS = """\
type: OBJECT
required: [value, level]
properties:
  value: {type: INTEGER, minimum: -5, maximum: 500}
  level: {type: STRING, enum: [low, mid, high]}
  note: {type: STRING, pattern: '^a'}
  wheels:
    type: ARRAY
    items: {type: OBJECT, properties: {at: {type: NUMBER}, risk: {type: STRING, enum: [low, mid, high]}}}
"""
TRIGGERS = """\
severities: [{calm: 0, wild: 3}]
tools:
  get_tyre:
    units: {value: kPa}
    steps: {value: 10}
    keys: {wheels: at}
    start: {changes: [level, wheels.risk], falls: value, gains: wheels}
    transition: {changes: note}
    stop: level == low
    severity: {of: wheels.risk, take: first}
  inflate:
    start: {when: value > 0, rises: level}
    restart: {becomes: level == mid}
    timer: {field: value, assumed: 1s, reason: completed}
    severity: level
    rest: {level: low}
    lasts: wheels.length > 0
    stand_down: {value: 0, level: low}
"""
CONDITION = (
    "not ( truth.gap_m <= 2 * ( $gap - truth.ttc_s ) or truth.gaze != left for 1.5 s in 3s + 1s reset after 1s ) "
    "and get_recent_warning_history.warnings.length > 0 until truth.kss > $gap / 4"
)


def data_of(text):
    return Document.parse(text).data


def run(plan):
    """Once there is a plan, not even an InputError may come."""
    plan.scenarios[0].check_ranges()
    try:
        json.dumps(plan.manifest(), ensure_ascii=False, allow_nan=False).encode()
        episode = Episode(plan, plan.scenarios[0], Recorder(plan, None, block_rows=128))
        episode.run_until(min(episode.script.duration_ms, 3000))
    except sim.InputError as error:
        raise AssertionError("valid, and then refused") from error


def test_conditions(attempt):
    columns, words = sim.load_registry().columns | BUILT_IN.named_truth, CONDITION.split()
    for random in randoms(200):
        text = mistyped(CONDITION, random) if random.random() < 0.5 else " ".join(map(str, mutated(words, random)))
        with attempt(text):
            parse_condition(text, columns, {"gap": 20})


def test_the_text_of_a_document(attempt):
    for random in randoms(80):
        with attempt(text := mistyped(POLICY, random)):
            json.dumps(data_of(text), ensure_ascii=False, allow_nan=False).encode()


def test_scenarios(attempt):
    scenario, policy = data_of(SCENARIO), sim.load_policy("default")
    for random in randoms(100):
        with attempt(data := mutated(scenario, random)):
            run(make_plan([data], policy=policy))


def test_setup_and_effects_at_the_edges_of_their_ranges(attempt):
    policy = sim.load_policy("default")

    def edges(hook, random):
        arguments = {}
        for name, field in hook.model.model_json_schema()["properties"].items():
            field = field.get("anyOf", [field])[0]
            bounds = [field[key] for key in ("minimum", "maximum") if key in field]
            bounds += [field["exclusiveMinimum"] + 1e-320] if "exclusiveMinimum" in field else []
            durations = ["0s", "1ms", "10000h"] if field.get("type") == ["string", "integer"] else []
            if choices := field.get("enum") or durations or bounds:
                arguments[name] = random.choice(choices)
        return arguments

    for random in randoms(40):
        setup = {name: edges(BUILT_IN.sections[name], random) for name in random.sample(sorted(BUILT_IN.sections), 3)}
        steps = [
            {"every": "700ms", "do": name, "with": edges(BUILT_IN.effects[name], random)}
            | ({"for": random.choice(["1ms", "1s", "10000h"])} if BUILT_IN.effects[name].can_last else {})
            for name in random.sample(sorted(BUILT_IN.effects), 4)
        ]
        with attempt(data := {"duration": "3s", "setup": setup, "timeline": steps}):
            run(make_plan([data], policy=policy))


def test_roads_and_actors(attempt):
    scenario, policy = data_of(ROAD), sim.load_policy("default")
    for random in randoms(40):
        with attempt(data := mutated(scenario, random)):
            run(make_plan([data], policy=policy))


def test_traces(attempt, tmp_path):
    (tmp_path / "log.csv").write_text("t,v,of\n0,10,a\n1,12,a\n2,0,b\n")
    trace = {"file": "log.csv", "time": "t", "speed": "v", "unit": "mph", "where": {"of": "a"}, "time_unit": "s"}
    path, policy = tmp_path / "drive.json", sim.load_policy("default")
    for random in randoms(40):
        with attempt(data := mutated(trace | {"date_order": "dmy"}, random)):
            path.write_text(json.dumps({"setup": {"lead": {"trace": data}}}))
            run(make_plan([path], policy=policy))


def test_policies(attempt, tmp_path):
    policy, path = data_of(POLICY), tmp_path / "policy.json"
    for random in randoms(50):
        with attempt(data := mutated(policy, random)):
            path.write_text(json.dumps(data))
            run(make_plan([{"duration": "3s"}], policy=path))


def test_timing_rules(attempt, tmp_path, simulate):
    rules, path, recording = data_of(TIMING_RULES), tmp_path / "rules.json", simulate(SCENARIO)
    for random in randoms(40):
        with attempt(data := mutated(rules, random)):
            path.write_text(json.dumps(data))
            sim.check(recording, rules=path)


def test_tool_schemas_and_trigger_tables(attempt, tmp_path, simulate):
    files = {"context": data_of(TOOL_FIELDS), "action": data_of(TOOL_FIELDS), "triggers": data_of(TRIGGERS)}
    states = [
        {"value": 200, "level": "high", "wheels": [{"at": 1, "risk": "low"}, {}]},
        {"value": -5, "level": "mid", "note": "a", "wheels": [{"at": 1, "risk": "high"}]},
    ]
    steps = [
        {"at": f"{at}s", verb: tool, "with": state}
        for at, state in enumerate(states, 1)
        for verb, tool in (("pin", "get_tyre"), ("call", "inflate"))
    ]
    for random in randoms(12):
        with attempt(data := mutated(files, random)):
            for file, name, key in ((CONTEXT_FILE, "get_tyre", "context"), (ACTION_FILE, "inflate", "action")):
                (tmp_path / file).write_text(json.dumps([{"function": {"name": name, "parameters": data.get(key)}}]))
            (tmp_path / TRIGGER_FILE).write_text(json.dumps(data.get("triggers")))
            simulate({"duration": "3s", "timeline": steps}, tools=tmp_path, policy="none")


def test_sensor_tables(attempt, tmp_path, simulate):
    table, usual = sim.load_registry().sensors.data["tools"], CellLayout(sim.load_registry(), BUILT_IN).variant
    scenario = data_of(SCENARIO) | {"sensors": {"all": {"false_alarms_per_h": 3000, "misses": 0.5}}}
    for random in randoms(25):
        tool = random.choice(list(table))
        with attempt(entry := mutated({tool: table[tool]}, random)):
            (tmp_path / "sensors.yaml").write_text(json.dumps({"tools": entry}))
            plan = make_plan([scenario], tools=tmp_path)
            if CellLayout(plan.registry, BUILT_IN).variant == usual:  # Another would have to be compiled.
                recording = simulate(scenario, tools=plan.registry)
                for t_ms in range(0, 3000, 700):
                    for name, state in recording.state(t_ms).context.items():
                        jsonschema.validate(state, plan.registry.tool(name).json_schema)


def test_manifests(attempt, simulate):
    recording = simulate(SCENARIO)
    for random in randoms(12):
        # Most of a manifest is its tools, so each key gets a like share of the slips.
        key = random.choice(["tools", "truth", "scenarios", "policy", "seed", "parts"])
        manifest = recording.manifest | {key: None} | mutated({key: recording.manifest[key], "spare": 0}, random)
        with attempt(manifest[key]):
            (recording.path / "manifest.json").write_text(json.dumps(manifest))
            damaged = sim.load(recording.path)
            sim.info(damaged)
            damaged.state(1500)
            sim.check(damaged, rules="none")
            sim.timing(damaged).to_dict()
