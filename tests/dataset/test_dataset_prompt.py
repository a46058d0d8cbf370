import json
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sim
from sim.dataset.answers import parse_answer
from sim.dataset.manifest import rules_of
from sim.dataset.prompt import STATUS_TOOL, Prompter, PromptOptions
from sim.dataset.rows import reason_for_no_call

RULES = sim.load_policy("default")
REGISTRY = sim.load_registry()


def rules_of_file(file):
    return rules_of({"name": "mine", "file": file}, REGISTRY, "en")


CONDITIONS = [
    "(get_lka_status.value == true for 2s) until (get_vehicle_speed.value < 5 for 1s)",
    "get_driver_gaze_direction.direction != forward for 2550ms in 30s",
    "get_forward_collision_risk.score < 0.5 for 3s and get_lka_status.value == true for 1250ms",
    "get_forward_collision_risk.score > get_driver_stress_index.value",
    "get_cabin_co2_concentration.value > 0.5 or not get_passenger_seat_occupancy.seats.length > 0",
]
OWN = {f"own{at}": {"when": it, "call": {"request_safe_mode": {"enabled": True}}} for at, it in enumerate(CONDITIONS)}
TIMED = rules_of_file({"extends": "default", "rules": OWN})
SMALLEST = Prompter(options=PromptOptions(actions=1, readings=1), rules=RULES)


@st.composite
def observations(draw):
    """Any mix of states, also those that no drive gives."""
    random = draw(st.randoms(use_true_random=True))
    context, held_ms = {name: {} for name in REGISTRY.context}, {}
    for name, column in REGISTRY.columns.items():
        tool, field = name.split(".")
        if column.discrete:
            choices = column.choices or (False, True)
            context[tool][field] = choices[0] if random.random() < 0.7 else random.choice(choices)
            held_ms[name] = int(10 ** random.uniform(2, 6))
        elif column.scalar:
            context[tool][field] = random.choice([0, 30, 90]) if tool == "get_vehicle_speed" else random.random()
        else:
            context[tool][field] = [{}] * random.randrange(2)
    actions = {
        each.call.tool.name: {
            "arguments": each.call.arguments,
            "ago_ms": int(10 ** random.uniform(2, 6.7)),
            "in_effect": random.random() < 0.5,
        }
        for each in random.sample(RULES.possible_calls(), 5)
    }
    timers = {name: random.choice([0, int(10 ** random.uniform(2, 5))]) for name in TIMED.timers}
    return sim.Observation(context, held_ms, actions, timers)


@pytest.mark.parametrize("rules", [RULES, TIMED], ids=["default", "timed"])
def test_the_label_follows_from_a_compact_prompts_text(rules):
    prompter = Prompter(options=PromptOptions(compact=True), rules=rules)

    @settings(max_examples=150)
    @given(observations(), st.none() | st.text())
    def check(observation, inquiry):
        text = prompter(observation, inquiry=inquiry).messages[1]["content"]
        told = prompter.told(sim.Observation({}, {}, {}), text)
        assert rules.holding(told) == rules.holding(observation)
        assert rules(told) == rules(observation)

    check()


def test_a_compact_prompt_has_only_what_is_out_of_the_ordinary():
    with sim.Drive(
        {"duration": "20min", "sensors": "perfect", "setup": {"car": {"speed_kph": 0}}}, record=False
    ) as drive:
        drive.advance("1s")
        seen = drive.observe()
    rule = {"when": "get_steering_grip_status.value == false for 12s", "call": {"request_safe_mode": {"enabled": True}}}
    prompter = Prompter(options=PromptOptions(compact=True), rules=rules_of_file({"rules": {"mine": rule}}))
    assert prompter(seen).messages[1]["content"] == "as usual"
    seen.context["get_steering_grip_status"]["value"], seen.held_ms["get_steering_grip_status.value"] = False, 12_340
    seen.actions["request_safe_mode"] = {"arguments": {"enabled": True}, "ago_ms": 340, "in_effect": True}
    assert prompter(seen).messages[1]["content"] == "steering_grip value=false 12.3s\nrequest_safe_mode [true] on"
    assert prompter(seen).messages[0]["content"].endswith("as usual:\nsteering_grip value=true")


@given(observations())
def test_the_smallest_prompt_keeps_the_label_and_hides_it_among_distractors(observation):
    prompt, label = SMALLEST(observation), RULES(observation)
    assert RULES(sim.Observation(**json.loads(prompt.messages[1]["content"]))) == label
    assert SMALLEST.explainer.explain(observation).holding == tuple(RULES.holding(observation))
    offered = {tool["function"]["name"] for tool in prompt.tools}
    assert offered > {call.tool for call in label}


def hands_off(held_ms, confidence=0.95, speed=80, actions=None):
    context = {name: {} for name in REGISTRY.context}
    context["get_steering_grip_status"] = {"value": False, "confidence": confidence}
    context["get_vehicle_speed"] = {"value": speed}
    return sim.Observation(context, {"get_steering_grip_status.value": held_ms}, actions or {})


@pytest.mark.parametrize(
    ("observation", "reason"),
    [
        (hands_off(500), "quiet"),
        (hands_off(11_900), "near_miss"),
        (hands_off(13_000, speed=9.5), "near_miss"),
        (hands_off(13_000, speed=0), "quiet"),
        (hands_off(13_000, confidence=0.3), "low_confidence"),
    ],
)
def test_a_reading_that_holds_a_rule_back_is_kept(observation, reason):
    assert reason_for_no_call(SMALLEST.explainer.explain(observation)) == reason
    assert {"get_steering_grip_status", "get_vehicle_speed"} <= SMALLEST(observation).shown.context.keys()


def test_distractor_actions_are_those_of_rules_that_the_shown_readings_could_set_off():
    prompter = Prompter(options=PromptOptions(actions=5, readings="driver,get_vehicle_speed"), rules=RULES)
    offered = set()
    for held_ms in range(13_000, 13_200):
        offered |= {tool["function"]["name"] for tool in prompter(hands_off(held_ms)).tools}
    readings = set(prompter.readings.names)
    judged = [rule for rule in RULES.rules if {it.name.split(".")[0] for it in rule.when.comparisons()} <= readings]
    assert offered == {each.call.tool.name for rule in judged for each in rule.calls} < REGISTRY.actions.keys()


def test_without_rules_a_prompt_is_the_whole_observation():
    observation = hands_off(500)
    prompt = Prompter()(observation)
    assert json.loads(prompt.messages[1]["content"]) == observation.to_dict()
    assert [tool["function"]["name"] for tool in prompt.tools] == list(REGISTRY.actions)


def test_a_multi_turn_prompt_answers_its_own_tools():
    prompt = Prompter(options=PromptOptions(readings="driver", multi_turn=True))(hands_off(500))
    assert json.loads(prompt.result("get_steering_grip_status")) == {"value": False, "confidence": 0.95}
    assert json.loads(prompt.result(STATUS_TOOL)) == {"held_ms": {"get_steering_grip_status.value": 500}, "actions": {}}
    assert prompt.result("get_vehicle_speed") is None


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"actions": "alert"}, "Did you mean 'alerts'"),
        ({"readings": "0"}, "readings: expected a number from 1"),
        ({"actions": 2.5}, "actions: expected a number from 1"),
        ({"actions": True}, "actions: expected a number from 1"),
        ({"actions": [1]}, "actions: expected a number from 1"),
        ({"readings": 5}, "a number needs one"),
        ({"language": "fr"}, "unknown language 'fr'"),
    ],
)
def test_bad_options_are_refused(changes, message):
    with pytest.raises(sim.InputError, match=message):
        Prompter(options=replace(PromptOptions(), **changes))


def test_the_prompt_loads_without_the_simulator():
    code = "import sys, sim.dataset.prompt; sys.exit(bool({'numba', 'pyarrow', 'polars'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


ARGUMENTS = {"message": "Stop, now: {x}", "enabled": True, "ms": 800}
CALL = {"name": "warn", "arguments": ARGUMENTS}
MESSAGE = {
    "role": "assistant",
    "content": None,
    "tool_calls": [{"function": CALL | {"arguments": json.dumps(ARGUMENTS)}}],
}
GEMMA = "<start_function_call>call:warn{message:<escape>Stop, now: {x}<escape>,enabled:true,ms:800}<end_function_call>"


@pytest.mark.parametrize(
    "answer",
    [
        MESSAGE,
        {"id": "chatcmpl-1", "choices": [{"message": MESSAGE}]},
        {"custom_id": "test-1", "response": {"body": {"choices": [{"message": MESSAGE}]}}},
        {"output": [{"type": "reasoning"}, {"type": "function_call", **CALL}]},
        {"messages": [{"role": "user", "content": "?"}, MESSAGE]},
        {"messages": [{"role": "assistant", "content": "the label"}], "prediction": GEMMA},
        {"role": "assistant", "content": GEMMA},
        GEMMA + "<start_function_response>",
        f"<think>Maybe <tool_call>.</think>\n<tool_call>\n{json.dumps(CALL)}\n</tool_call>",
        f"<tool_call>{json.dumps(CALL)}",
        f"```json\n{json.dumps([CALL])}\n```",
        f"I will warn.\n```json\n{json.dumps(CALL, indent=2)}\n```\nDone.",
        f"{json.dumps(CALL)} Done.",
        f"[TOOL_CALLS]{json.dumps([CALL])}",
    ],
)
def test_every_usual_shape_gives_the_same_call(answer):
    assert parse_answer(answer)[::2] == ([sim.Call("warn", ARGUMENTS)], None)


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        ('<tool_call>{"name": "warn", </tool_call>', "not valid JSON"),
        ("<start_function_call>call:warn{message:<escape>St", "expected call:NAME"),
        ("call:warn{ms:800}", "lacks its opening tag"),
        ({"tool_calls": [{"function": {"name": "warn", "arguments": '{"ms": NaN}'}}]}, "NaN is not a number"),
        ('I will call {"name": "warn", "argu', "not valid JSON"),
        ('[trigger_hud_warning(message="Stop")]', "syntax that is not read"),
        ('trigger_hud_warning("Stop")', "syntax that is not read"),
        ('Sure: {"tool": "warn", "arguments": {}}', "syntax that is not read"),
        ({"choices": [{"finish_reason": "length", "message": {"content": "First I"}}]}, "cut off"),
        ("<think>Let me see", "still thinking"),
        ({"id": "test-1"}, "expected an assistant's message"),
    ],
)
def test_a_broken_answer_is_no_abstention(answer, problem):
    assert problem in parse_answer(answer).problem


KEYS = st.sampled_from(["choices", "messages", "tool_calls", "function", "name", "arguments", "content", "output"])


@given(st.recursive(st.none() | st.integers() | st.text(), lambda it: st.lists(it) | st.dictionaries(KEYS, it)))
def test_any_json_can_be_parsed(answer):
    assert all(isinstance(call.tool, str) for call in parse_answer(answer).calls)


def test_a_dataset_with_damaged_prompt_options_is_refused(copy):
    manifest = json.loads((copy / "dataset.json").read_bytes())
    manifest["prompt"]["seed"] = "first"
    (copy / "dataset.json").write_text(json.dumps(manifest))
    with pytest.raises(sim.InputError, match=r"dataset\.json: prompt\.seed: expected a valid integer"):
        Prompter.of_dataset(copy)
