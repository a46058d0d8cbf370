"""The physics holds in random scenarios. They are built from the hooks' own models, so a new effect is covered."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from sim.files.validation import Duration, Period
from sim.tools import load_registry
from sim.world.models import BUILT_IN

DURATION_MS = 90_000
MAY_BE_ABSENT = r"^(gap_m|lead_|ttc_s|time_to_contact_s|stop_line_m|pedestrian_|siren_distance_m|signal_change_s)"
TIMES = st.integers(10, DURATION_MS // 2).map("{}ms".format)


def valid(schema):
    """Values that a JSON Schema allows."""
    if "anyOf" in schema:
        return st.one_of(*map(valid, schema["anyOf"]))
    if "enum" in schema:
        return st.sampled_from(schema["enum"])
    match schema["type"]:
        case "object" if "properties" not in schema:
            return st.dictionaries(valid(schema["propertyNames"]), valid(schema["additionalProperties"]))
        case "object":
            fields = {name: valid_field(name, it) for name, it in schema["properties"].items()}
            return st.fixed_dictionaries(
                {name: fields.pop(name) for name in schema.get("required", ())}, optional=fields
            )
        case "number":
            low = schema["minimum"] if "minimum" in schema else schema["exclusiveMinimum"]
            return st.floats(low, schema["maximum"], exclude_min="minimum" not in schema)
        case "integer":
            return st.integers(schema["minimum"], schema["maximum"])
    return {"boolean": st.booleans(), "null": st.none(), "string": st.just("text")}[schema["type"]]


def valid_field(name, schema):
    durations = [TypeAdapter(it).json_schema().items() for it in (Duration, Period)]
    if any(duration <= it.items() for duration in durations for it in (schema, *schema.get("anyOf", ()))):
        return TIMES
    if name == "lane":
        return st.just(1)
    return st.sampled_from(list(load_registry().sensors.tools)) if name == "tool" else valid(schema)


def steps(verb, name, schema, can_last=False):
    step = {verb: st.just(name), "with": valid(schema), "at": TIMES}
    return st.fixed_dictionaries(step, optional={"for": TIMES} if can_last else {})


# What needs lanes or names is left to the tests of traffic.
SECTIONS = {name: hook for name, hook in BUILT_IN.sections.items() if name not in ("road", "actors", "traffic")}
EFFECTS = {name: hook for name, hook in BUILT_IN.effects.items() if not name.startswith("actor.")}
ARGUMENTS = {name: valid(hook.model.model_json_schema()) for name, hook in SECTIONS.items()}
STEPS = [
    *(steps("do", name, hook.model.model_json_schema(), hook.can_last) for name, hook in EFFECTS.items()),
    *(steps("call", name, tool.json_schema) for name, tool in load_registry().actions.items()),
]
SCENARIOS = st.fixed_dictionaries(
    {
        "duration": st.just(f"{DURATION_MS}ms"),
        "tick": st.sampled_from(["100ms", "40ms"]),
        "sensors": st.sampled_from(["typical", "perfect", "poor"]),
        "setup": st.fixed_dictionaries({}, optional=ARGUMENTS),
        "timeline": st.lists(st.one_of(STEPS), min_size=8, max_size=30),
    }
)


@settings(max_examples=15)
@given(scenario=SCENARIOS, policy=st.sampled_from(["none", "default"]), seed=st.integers(0, 999))
def test_the_physics_holds(drive, scenario, policy, seed):
    run = drive(scenario, steady=False, policy=policy, seed=seed)
    truth = run.truth
    numbers = truth.select_dtypes("number")
    assert not np.isinf(numbers).any(axis=None)
    assert not truth.drop(columns=truth.filter(regex=MAY_BE_ABSENT).columns).isna().any(axis=None)
    assert not (truth[["speed_kph", "lead_speed_kph", "gap_m"]] < 0).any(axis=None)
    assert truth.co2_ppm.min() >= 420
    assert truth.kss.between(1, 9).all()
    assert truth.distance_m.is_monotonic_increasing

    # The margins are the rounding of the columns.
    grip_mps2, tick_s = (truth.friction + 0.005) * 9.81, truth.index[1]
    assert (truth.accel_mps2.abs() <= grip_mps2 + 0.005).all()
    free = ~truth.crashed.shift(-1, fill_value=True)
    assert (truth.speed_kph.diff(-1).abs() <= 3.6 * grip_mps2 * tick_s + 0.011)[free].all()
    assert not (truth.lead_accel_mps2.abs() > grip_mps2 + 0.005)[~truth.crashed].any()

    # The gap, which is never negative, follows from the two speeds: only a step or a crash does anything else to it.
    closing_mps = (truth.speed_kph - truth.lead_speed_kph) / 3.6
    expected_m = truth.gap_m.shift() - (closing_mps + closing_mps.shift()) / 2 * tick_s
    jumped = truth.gap_m.shift().notna() & ~((truth.gap_m - expected_m).abs() < 0.03) & ~truth.crashed
    jumped &= (truth.lane_offset_m.abs() < 1.7) & (truth.lane_offset_m.shift().abs() < 1.7)
    assert jumped.sum() <= sum(step.get("do") in ("lead.leave", "lead.cut_in") for step in scenario["timeline"])
