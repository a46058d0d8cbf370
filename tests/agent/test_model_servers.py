"""How the replies and errors of real servers are judged, in the shapes that those servers give them."""

import json
import pickle
import re
from pathlib import Path

import pytest

import sim
import sim.dataset
from sim.agent import ModelPolicy, predict
from tests.agent.test_model_policy import BRAKE, HUD, KEY, QUIET, all_bytes, as_the_rules, calling, rows

ONE_LOOK = {"duration": "500ms"}


def completion(message, end="stop", **more):
    return 200, {"choices": [{"message": message, "finish_reason": end}], **more}


def failure(status, message, **more):
    return status, {"error": {"message": message, **more}}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A multi-turn dataset with 4 test rows."""
    folder = tmp_path_factory.mktemp("multi") / "data"
    assert sim.dataset.build(["sudden_braking"], folder, rows=40, turns="multi").rows["test"] == 4
    return folder


@pytest.fixture
def sweep(command):
    options = ("--episodes", 20, "--duration", "500ms", "--workers", 1, "--model", "tiny", "--out", "all")
    return lambda server, *more: command("sweep", "hands_off", *options, "--policy", server.url, *more)


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        (completion({"content": ""}), "neither a call nor a reply"),
        (completion({"content": None, "reasoning_content": "All is well."}), "neither a call nor a reply"),
        (completion({"content": "<|im_end|>"}), "neither a call nor a reply"),
        (completion({"content": None, "refusal": "I cannot help with that."}), "refused"),
        (completion({"content": "The car"}, "content_filter"), "ended the answer with 'content_filter'"),
        (completion({"content": "The car"}, "abort"), "ended the answer with 'abort'"),
        (completion(calling((HUD, BRAKE)), "length"), "cut off at the token limit"),
        (completion({"content": "On it.", "tool_calls": []}, "tool_calls"), "reports a call, but gives none"),
        (completion({"content": f"Action: {HUD}"}), f"names {HUD}"),
        (failure(500, "error parsing tool call: raw='{', err=unexpected end of JSON input"), "error parsing tool call"),
        (failure(500, "XML syntax error on line 3: element <function> closed by </parameter>"), "XML syntax error"),
        (failure(500, "Failed to parse input at pos 12: <tool_call>", type="server_error"), "Failed to parse input"),
        (failure(500, "Failed to parse tool call arguments as JSON: parse error"), "Failed to parse tool call"),
        (failure(400, "Failed to call a function", code="tool_use_failed"), "Failed to call a function"),
    ],
)
def test_a_drive_and_the_scorer_find_the_same_answers_unreadable(endpoint, simulate, data, tmp_path, answer, problem):
    server = endpoint(lambda *_: answer)
    recording = simulate(ONE_LOOK, policy=ModelPolicy(server.url, "tiny", latency="0"))
    [(error,)] = rows(recording, "actions", "error")
    assert problem in error
    assert len(server.requests) == 1
    predict(data, server.url, "tiny", tmp_path / "answers.jsonl")
    mistakes = sim.dataset.score(data, tmp_path / "answers.jsonl").mistakes
    assert [(it.outcome, it.detail) for it in mistakes] == [("unparsable", error)] * 4


def test_a_null_argument_is_left_out_in_a_drive_as_in_scoring(endpoint, simulate):
    server = endpoint(lambda *_: calling(("trigger_steering_vibration", {"level": "low", "duration_ms": None})))
    recording = simulate(ONE_LOOK, policy=ModelPolicy(server.url, "tiny", latency="0"))
    assert set(rows(recording, "actions", "arguments", "error")) == {('{"level":"low"}', None)}


@pytest.mark.parametrize(
    ("answer", "hint"),
    [
        (
            failure(400, "Unsupported value: 'temperature' does not support 0 with this model.", param="temperature"),
            "--model-option temperature=null",
        ),
        (
            (400, {"object": "error", "message": '"auto" tool choice requires --tool-call-parser to be set'}),
            "start vLLM with --enable-auto-tool-choice",
        ),
        (failure(500, "tools param requires --jinja flag"), "start llama-server with --jinja"),
        (failure(400, "tiny:latest does not support tools"), "choose a model whose chat template"),
        (failure(400, "request (4600 tokens) exceeds the available context size (4096 tokens)"), "--ctx-size"),
        ((422, {"detail": "Extra inputs are not permitted"}), "check --model-option"),
    ],
)
def test_a_refused_setting_stops_a_sweep_at_once_with_a_hint(endpoint, sweep, answer, hint):
    server = endpoint(lambda *_: answer)
    ran = sweep(server)
    assert (ran.status, len(server.requests)) == (1, 1)
    assert hint in ran.err


def test_a_request_that_always_fails_on_a_working_server_fails_its_episode_alone(endpoint, sweep):
    def script(request, _):
        return failure(500, "EOF") if len(server.requests) <= 6 and request == server.requests[0] else QUIET

    server = endpoint(script)
    assert sweep(server).status == 1
    assert sim.info("all")["outcomes"] == {"completed": 19, "error": 1}


def test_a_server_that_comes_back_after_the_last_retry_fails_nothing(endpoint, sweep):
    assert sweep(endpoint(lambda _, number: failure(500, "loading") if number < 4 else QUIET)).status == 0


def test_a_model_that_reads_until_its_context_is_full_fails_its_episode_alone(endpoint, sweep, data):
    full = failure(400, "This model's maximum context length is 4096 tokens.")
    server = endpoint(lambda _, number: [*[calling(("get_assistance_status", {}))] * 2, full, QUIET][min(number, 3)])
    sweep(server, "--prompt-of", data)
    assert sim.info("all")["outcomes"] == {"completed": 19, "error": 1}


@pytest.mark.parametrize("beginning", [b"HTTP/1.0 200 OK\r\n\r\n", b"HTTP/1.0 200 OK\r\nX-Wait:"])
def test_the_timeout_hangs_up_on_a_server_that_trickles(stalling_endpoint, simulate, beginning):
    server = stalling_endpoint(lambda _, number: QUIET if number else beginning)
    policy = ModelPolicy(server.url, "tiny", latency="0", timeout="100s")
    sent = pickle.dumps(policy.endpoint)
    recording = simulate({"duration": "100s"}, policy=policy)
    assert (0, "policy.timeout") in rows(recording, "events", "t_ms", "name")
    assert server.hung_up.wait(120)
    assert len(server.requests) > 1
    assert pickle.dumps(policy.endpoint) == sent


def counting(count, **more):
    """A server that reports `count(request)` prompt tokens."""
    return lambda request, _: completion(QUIET, usage={"prompt_tokens": count(request)}, **more)


def tokens(request):
    return len(json.dumps([request["messages"], request["tools"]])) * 2 // 7


@pytest.mark.parametrize("kept", [4096, 4095, 2050, 2051, 1390])
def test_a_prompt_that_the_server_cuts_stops_a_sweep(endpoint, sweep, kept):
    server = endpoint(counting(lambda request: min(tokens(request), kept)))
    ran = sweep(server)
    assert (ran.status, len(server.requests)) == (1, 2)
    assert f"cut the prompt to {kept:,} tokens" in ran.err
    assert "OLLAMA_CONTEXT_LENGTH" in ran.err


@pytest.mark.parametrize(("whole", "requests"), [(4096, 2), (1454, 2), (4531, 1), (0, 1)])
def test_a_whole_prompt_passes_whatever_its_count(endpoint, simulate, whole, requests):
    server = endpoint(counting(lambda request: whole + tokens(request) - tokens(server.requests[0])))
    recording = simulate(ONE_LOOK, policy=ModelPolicy(server.url, "tiny"))
    assert (recording.episode().outcome, len(server.requests)) == ("completed", requests)


def test_turns_that_ollama_drops_are_noticed(endpoint, data, tmp_path):
    without_oldest = counting(lambda it: tokens(it | {"messages": it["messages"][3:]}), system_fingerprint="fp_ollama")
    with pytest.raises(sim.EpisodeError, match="cut the prompt"):
        predict(data, endpoint(without_oldest).url, "tiny", tmp_path / "answers.jsonl")


def test_results_name_their_tool_and_ids_suit_mistral(endpoint, simulate, data, tmp_path):
    server = endpoint(as_the_rules)
    simulate(ONE_LOOK, policy=ModelPolicy(server.url, "tiny", prompt_of=data))
    predict(data, server.url, "tiny", tmp_path / "answers.jsonl")
    for request in [*server.requests[1:2], *server.requests[-4:]]:
        _, _, asking, *results = request["messages"]
        calls = [(call["id"], call["function"]["name"]) for call in asking["tool_calls"]]
        assert [(result["tool_call_id"], result["name"]) for result in results] == calls
        assert len({name for name, _ in calls if re.fullmatch("[a-zA-Z0-9]{9}", name)}) == len(calls) > 1


@pytest.fixture
def stopped(endpoint, command, data):
    """A prediction that an outage stopped after 2 of its 4 rows, with the server up again."""
    down = [True]
    server = endpoint(lambda it, number: failure(503, "down") if down and number > 1 else as_the_rules(it, number))

    def run(*more, model="tiny"):
        server.requests.clear()
        return command("dataset", "predict", data, server.url, "--model", model, "--out", "a.jsonl", *more)

    ran = run()
    assert (ran.status, "a.jsonl.partial" in ran.err) == (1, True)
    assert [path.name for path in Path().iterdir()] == ["a.jsonl.partial"]
    down.clear()
    return server, run


@pytest.mark.parametrize("more", [(), ("--overwrite",), ("--timeout", "1min")])
def test_predict_keeps_its_answers_and_asks_only_for_the_rest(stopped, data, more):
    server, run = stopped
    with Path("a.jsonl.partial").open("a") as file:
        file.write('{"id": "test-3", "latency_ms": 4, "mess')  # As a kill leaves it.
    ran = run(*more)
    assert (ran.status, len(server.requests), "Kept 2 answers" in ran.err) == (0, 2, True)
    assert sim.dataset.score(data, "a.jsonl").accuracy == 1
    assert [path.name for path in Path().iterdir()] == ["a.jsonl"]


def test_predict_neither_mixes_nor_drops_another_models_answers(stopped):
    server, run = stopped
    kept = Path("a.jsonl.partial").read_bytes()
    for ran in (run(model="large"), run("--model-option", "seed=2"), run("--split", "validation")):
        assert (ran.status, "from another address, model, option or dataset" in ran.err) == (2, True)
    assert Path("a.jsonl.partial").read_bytes() == kept
    assert (run("--overwrite", model="large").status, len(server.requests)) == (0, 4)


def test_predict_leaves_a_users_file_of_the_same_name_alone(endpoint, data, tmp_path):
    (notes := tmp_path / "a.jsonl.partial").write_text("my notes")
    with pytest.raises(sim.InputError, match="left alone"):
        predict(data, endpoint(as_the_rules).url, "tiny", tmp_path / "a.jsonl", overwrite=True)
    assert notes.read_text() == "my notes"


def test_predict_gets_past_a_row_that_always_fails(endpoint, data, tmp_path):
    def script(request, number):
        if len(request["messages"]) == 1:
            return QUIET
        return failure(500, "EOF") if request == server.requests[0] else as_the_rules(request, number)

    server = endpoint(script)
    predict(data, server.url, "tiny", tmp_path / "a.jsonl")
    [mistake] = sim.dataset.score(data, tmp_path / "a.jsonl").mistakes
    assert (mistake.id, mistake.outcome, "500: EOF" in mistake.detail) == ("test-1", "unparsable", True)


@pytest.mark.parametrize(
    ("path", "option"),
    [
        ("", "api_key=hunter22"),
        ("", "accessToken=hunter22"),
        ("", 'extra_headers={"X-Api-Key": "hunter22"}'),
        ("", "api_base=http://me:hunter22@127.0.0.1/v1"),
        ("", "api_base=http://127.0.0.1/v1?token=hunter22"),
        ("", "user=sk-hunter22hunter22hunter22"),
        ("", f"user={KEY}"),
        ("/key=hunter22", "seed=1"),
        (f"/{KEY}", "seed=1"),
    ],
)
def test_a_secret_among_the_settings_is_refused_unseen(endpoint, command, monkeypatch, tmp_path, path, option):
    monkeypatch.setenv("MY_KEY", KEY)
    server = endpoint(lambda *_: QUIET)
    model = ("--policy", server.url + path, "--model", "tiny", "--key-env", "MY_KEY", "--model-option", option)
    ran = command("run", "hands_off", "--duration", "1s", "--no-plot", *model)
    assert (ran.status, "--key-env" in ran.err, server.requests) == (2, True, [])
    assert not re.search(f"hunter22|{KEY}", f"{ran}{all_bytes(tmp_path)}")


def test_settings_that_only_sound_secret_are_sent(endpoint, simulate):
    schema = {"properties": {"key": {"type": "string"}}}
    options = {"max_tokens": 9, "prompt_cache_key": "a", "eos_token": "</s>", "json_schema": schema}
    server = endpoint(lambda *_: QUIET)
    simulate(ONE_LOOK, policy=ModelPolicy(server.url, "monkey:7b", options=options))
    assert options.items() <= server.requests[0].items()
