import json
import pickle
import socket
from functools import cache
from pathlib import Path

import pytest

import sim
import sim.dataset
from sim.agent import ModelPolicy
from sim.dataset.prompt import STATUS_TOOL, Prompter
from sim.policy import Decision

HUD, BRAKE = "trigger_hud_warning", {"message": "Brake", "level": "danger"}
QUIET = {"role": "assistant", "content": "No action is needed."}
KEY = "sk-test/0123456789"
SHORT = {"duration": "2500ms"}
LANE_ASSIST_ON = {"duration": "4s", "timeline": [{"at": "300ms", "pin": "get_lka_status", "with": {"value": True}}]}

default_rules = cache(sim.load_policy)


def calling(*calls):
    functions = [{"name": name, "arguments": it if isinstance(it, str) else json.dumps(it)} for name, it, *_ in calls]
    return {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": it} for it in functions]}


def as_the_rules(request, _):
    """A model that has learnt the default policy perfectly, in single-turn and multi-turn rows."""
    messages = request["messages"]
    if messages[1]["content"].startswith("{"):
        shown = json.loads(messages[1]["content"])
    elif len(messages) == 2:
        offered = [tool["function"]["name"] for tool in request["tools"]]
        return calling(*((name, {}) for name in offered if name.startswith("get_")))
    else:
        names = {call["id"]: call["function"]["name"] for call in messages[2]["tool_calls"]}
        results = {names[result["tool_call_id"]]: json.loads(result["content"]) for result in messages[3:]}
        shown = {**results.pop(STATUS_TOOL), "context": results}
    calls = default_rules()(sim.Observation(**shown))
    return calling(*calls) if calls else QUIET


def rows(recording, table, *columns):
    return [tuple(row.values()) for row in recording.table(table).select(columns).to_pylist()]


def all_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_a_policy_is_busy_until_its_decision_arrives_and_then_takes_the_look_that_it_missed(simulate):
    seen = []

    def slow(observation):
        seen.append(observation)
        return Decision([sim.Call("request_safe_mode", {"enabled": True, "reason": "test"})], latency_ms=750)

    recording = simulate(LANE_ASSIST_ON, policy=slow, decide_every="3s")
    # The change at 300 ms is looked at when the policy is free. Then nothing changes until the period is over.
    assert rows(recording, "actions", "observed_ms", "t_ms", "error") == [
        (0, 750, None),
        (750, 1500, None),
        (3000, 3750, None),
    ]
    assert list(recording.observations([0, 750, 3000])) == seen


def test_a_decision_cannot_come_before_its_look(simulate):
    with pytest.raises(sim.EpisodeError, match="latency_ms must be a whole number from 0, got -1"):
        simulate(SHORT, policy=lambda _: Decision(latency_ms=-1))


def test_timing_shows_a_fixed_latency_between_looking_and_acting(endpoint, command):
    server = endpoint(as_the_rules)
    model = ("--policy", server.url, "--model", "tiny", "--latency", "800ms", "--decide-every", "5s")
    assert command("run", "sudden_braking", *model, "--out", "slow", "--no-plot").status == 0
    decision_ms = json.loads(command("timing", "slow", "--json").out)["decision_ms"]
    assert {decision_ms[it] for it in ("p50", "max")} == {800}
    recording = sim.load("slow")
    made = rows(recording, "actions", "observed_ms", "t_ms", "cause", "error")
    assert {(t_ms - observed_ms, cause, error) for observed_ms, t_ms, cause, error in made} == {(800, "tiny", None)}
    for observation in recording.observations({observed_ms for observed_ms, *_ in made}):
        prompt = Prompter()(observation)
        assert {
            "model": "tiny",
            "messages": prompt.messages,
            "tools": prompt.tools,
            "temperature": 0,
        } in server.requests
    assert {"model": "tiny", "url": server.url, "latency_ms": 800}.items() <= recording.manifest["policy"].items()


@pytest.mark.parametrize(
    ("answer", "tool", "error"),
    [
        (calling(("trigger_hud", BRAKE)), "trigger_hud", "unknown Action 'trigger_hud'. Did you mean"),
        (calling((HUD, '{"message": "Bra')), HUD, "the arguments of trigger_hud_warning are not valid JSON"),
        (calling((HUD, BRAKE | {"level": "loud"})), HUD, "level: unknown value 'loud'; expected one of"),
        ({"content": '<tool_call>{"name": \ud800'}, "(unreadable)", "a call is not valid JSON"),
        (
            (200, {"choices": [{"message": {"content": "Hm"}, "finish_reason": "length"}]}),
            "(unreadable)",
            "cut off at the token limit",
        ),
    ],
)
def test_a_bad_answer_is_one_rejected_row(endpoint, simulate, answer, tool, error):
    server = endpoint(lambda _, number: QUIET if number else answer)
    recording = simulate(SHORT, policy=ModelPolicy(server.url, "tiny", latency="100ms"))
    [(*row, recorded)] = rows(recording, "actions", "t_ms", "observed_ms", "tool", "error")
    assert row == [100, 0, tool]
    assert error in recorded
    assert ("action",) not in rows(recording, "animations", "layer")


def test_a_timeout_is_an_event_and_costs_its_time(stalling_endpoint, command):
    server = stalling_endpoint(lambda _, number: calling((HUD, BRAKE)) if number else None)
    model = f"--policy {server.url} --model tiny --latency 0 --timeout 100s".split()
    ran = command("run", "uneventful_drive", "--duration", "100s", *model, "--out", "late", "--no-plot")
    assert (ran.status, "The model timed out 1 time" in ran.err, server.waits_s[0]) == (0, True, 100)
    assert (0, "policy.timeout", '{"waited_ms":100000}') in rows(sim.load("late"), "events", "t_ms", "name", "detail")
    assert rows(sim.load("late"), "actions", "observed_ms") == [(100_000,)]


def test_an_endpoint_that_never_answers_is_down(stalling_endpoint, simulate):
    server = stalling_endpoint(lambda *_: None)
    with pytest.raises(sim.EpisodeError, match="has answered nothing for 120 s"):
        simulate({"duration": "10min"}, policy=ModelPolicy(server.url, "tiny"))
    assert len(server.requests) == 4


def test_measured_latency_is_that_of_the_try_that_answered(endpoint, simulate, monkeypatch):
    clock_s = [0.0]

    def wait(seconds):
        clock_s[0] += seconds

    def script(_, number):
        wait(0.25)
        return [(429, {}, {"retry-after": "7"}), (500, {}), calling((HUD, BRAKE))][number]

    monkeypatch.setattr("sim.agent.endpoint.monotonic", lambda: clock_s[0])
    monkeypatch.setattr("sim.agent.endpoint.sleep", wait)
    recording = simulate({"duration": "250ms"}, policy=ModelPolicy(endpoint(script).url, "tiny"))
    assert rows(recording, "actions", "observed_ms", "t_ms") == [(0, 250)]
    assert clock_s == [7.75]


@pytest.mark.parametrize(
    ("answer", "tries", "said"),
    [
        ((429, {"error": {"message": "slow down"}}), 4, "answered 429: slow down"),
        ((502, f"bad key {KEY}"), 4, "answered 502: bad key [key]"),
        ((408, ""), 4, "answered 408: Request Timeout"),
        ((200, {"error": {"message": "upstream is down"}}), 4, "upstream is down"),
        ((503, f"http://me:{KEY[:7]}@upstream failed"), 4, "http://[key]@upstream failed"),
        ((503, "upstream refused sk-proj-a1b2c3d4e5f6g7h8i9j0"), 4, "upstream refused [key]"),
        ((401, {"error": {"message": f"bad key {KEY[:12]}***"}}), 1, "answered 401: it refuses the key in MY_KEY"),
        ((307, "", {"location": "/elsewhere"}), 1, "answered 307"),
        ((200, f"<html>{KEY}"), 1, "no chat completion: <html>[key]"),
    ],
)
def test_an_endpoint_that_fails_is_an_error_and_the_key_stays_secret(
    endpoint, command, monkeypatch, tmp_path, answer, tries, said
):
    monkeypatch.setenv("MY_KEY", KEY)
    server = endpoint(lambda *_: answer)
    ran = command("run", "hands_off", "--policy", server.url, "--model", "tiny", "--key-env", "MY_KEY", "--out", "rec")
    assert (ran.status, len(server.requests), server.headers[0]["authorization"]) == (1, tries, f"Bearer {KEY}")
    assert said in ran.err
    recording = sim.load("rec")
    assert recording.episode().outcome == "error"
    assert KEY[:12] not in f"{ran}{rows(recording, 'events', 'detail')}{all_bytes(tmp_path)}"


@pytest.mark.usefixtures("endpoint")
def test_an_endpoint_that_is_down_is_an_error(simulate):
    with socket.socket() as deaf:  # It keeps the port from other tests, and does not listen.
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        with pytest.raises(sim.EpisodeError, match=f"the endpoint {url} cannot be reached: .*refused"):
            simulate(SHORT, policy=ModelPolicy(url, "tiny"))


def test_a_sweep_stops_at_an_outage_and_is_resumed_after_it(endpoint, command):
    answers = [(500, "broken")]
    server = endpoint(lambda *_: answers[-1])
    model = ("--policy", server.url, "--model", "tiny", "--model-option", "seed=1")
    sweep = ("sweep", "hands_off", "--episodes", 20, "--duration", "1s", "--workers", 1, *model, "--out", "all")
    ran = command(*sweep)
    assert ran.status == 1
    assert "answered 500: broken" in ran.out + ran.err
    assert len(server.requests) < 20
    answers.append(QUIET)
    assert command(*sweep, "--resume").status == 0
    assert sim.info("all")["outcomes"] == {"completed": 20}


def test_what_is_meant_for_openai_goes_to_nobody_else(endpoint, simulate, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Token: {KEY}")
    server = endpoint(lambda *_: QUIET)
    simulate(SHORT, policy=ModelPolicy(server.url, "tiny"))
    assert "authorization" not in server.headers[0]
    assert KEY not in str(server.headers)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("--policy", f"http://me:{KEY}@127.0.0.1/v1"), "it may hold no user, password or query"),
        (("--policy", f"http://127.0.0.1/v1?key={KEY}", "--model", "m"), "it may hold no user, password or query"),
        (("--policy", "ftp://127.0.0.1/v1", "--model", "m"), "expected an address such as"),
        (("--policy", "http://127.0.0.1/v1"), "model: expected the name by which the endpoint knows the model"),
        (("--policy", "http://127.0.0.1/v1", "--model", "m", "--key-env", KEY), "variable of that name is not set"),
        (("--policy", "http://127.0.0.1/v1", "--model", "m", "--latency", "800"), "latency: expected a duration"),
        (("--policy", "http://127.0.0.1/v1", "--model", "m", "--model-option", KEY), "expected NAME=VALUE"),
        (("--latency", "1s"), "--latency: this is for a model; give its endpoint too"),
    ],
)
def test_bad_options_are_refused(command, tmp_path, arguments, said):
    ran = command("run", "hands_off", *arguments)
    assert (ran.status, said in ran.err, KEY in ran.err, list(tmp_path.iterdir())) == (2, True, False, [])


def test_the_prompt_is_in_the_language_of_the_run(endpoint, simulate):
    server = endpoint(lambda *_: QUIET)
    simulate(SHORT, policy=ModelPolicy(server.url, "tiny"), language="ko")
    assert "운전자" in server.requests[0]["messages"][0]["content"]


@pytest.mark.parametrize(("layout", "turns"), [("openai", "multi"), ("functiongemma", "single")])
def test_the_whole_loop_with_a_model_that_has_learnt_the_rules(endpoint, command, simulate, monkeypatch, layout, turns):
    monkeypatch.setenv("MY_KEY", KEY)
    server = endpoint(as_the_rules)
    sim.dataset.build(["sudden_braking"], "data", rows=40, format=layout, turns=turns)
    assert command("dataset", "predict", "data", server.url, "--model", "tiny", "--out", "answers.jsonl").status == 0
    assert sim.dataset.score("data", "answers.jsonl").accuracy == 1
    with Path("data/test.jsonl").open(encoding="utf-8") as file:
        for request, row in zip(server.requests, map(json.loads, file), strict=True):
            assert [it["content"] for it in request["messages"]] == [it["content"] for it in row["messages"][:-1]]

    policy = ModelPolicy(server.url, "tiny", latency="0", prompt_of="data", key_env="MY_KEY")
    by_model = simulate("sudden_braking", policy=policy, decide_every="10s")
    sent = pickle.dumps(policy)
    by_copy = simulate("sudden_braking", policy=pickle.loads(sent), decide_every="10s")
    by_rules = simulate("sudden_braking", policy=default_rules().__call__, decide_every="10s")
    made = [rows(it, "actions", "t_ms", "tool", "arguments") for it in (by_model, by_copy, by_rules)]
    assert made[0] == made[1] == made[2] != []
    assert KEY.encode() not in sent


def test_an_unfinished_prediction_is_no_abstention(endpoint, command):
    cut_off = (200, {"choices": [{"message": {"content": "Hm"}, "finish_reason": "length"}]})
    rows = sim.dataset.build(["sudden_braking"], "data", rows=20).rows["test"]
    ran = command(
        "dataset", "predict", "data", endpoint(lambda *_: cut_off).url, "--model", "tiny", "--out", "a.jsonl", "--json"
    )
    assert "met the token limit" in ran.err
    assert json.loads(ran.out) == {"rows": rows, "unreadable": rows, "resumed": 0}
    assert sim.dataset.score("data", "a.jsonl").outcomes["unparsable"] == rows > 0


def test_a_row_that_comes_twice_is_named_before_any_is_asked(endpoint, command):
    server = endpoint(lambda *_: QUIET)
    sim.dataset.build(["sudden_braking"], "data", rows=20)
    Path("data/test.jsonl").write_bytes(Path("data/test.jsonl").read_bytes() * 2)
    ran = command("dataset", "predict", "data", server.url, "--model", "tiny", "--out", "a.jsonl")
    assert "test.jsonl:3: an earlier row has the id test-1" in ran.err
    assert (ran.status, server.requests) == (2, [])


@pytest.mark.slow
def test_a_sweep_asks_the_model_from_several_processes(endpoint, tmp_path):
    policy = ModelPolicy(endpoint(as_the_rules).url, "tiny", latency="300ms")
    one, two = (
        sim.sweep(["sudden_braking", "hands_off"], 4, tmp_path / str(workers), workers=workers, policy=policy)
        for workers in (1, 2)
    )
    assert one.table("actions").num_rows
    assert one.table("actions") == two.table("actions")


@pytest.mark.parametrize("prompt", ["json", "compact", "sensor_context"])
def test_a_live_request_is_a_training_row_byte_for_byte(endpoint, tmp_path, prompt):
    rules = sim.run("sudden_braking", plot=False, out=tmp_path / "by-rules")
    sim.dataset.build(rules, tmp_path / "data", prompt=prompt, twins=False)
    server = endpoint(lambda *_: QUIET)
    policy = ModelPolicy(server.url, "tiny", latency="0", prompt_of=tmp_path / "data")
    stored = [json.loads(line) for line in (tmp_path / "data/train.jsonl").read_bytes().splitlines()]
    for row in stored:
        policy(rules.observation(row["t_ms"]))
    assert [(it["messages"], it["tools"]) for it in server.requests] == [
        (it["messages"][:2], it["tools"]) for it in stored
    ]
