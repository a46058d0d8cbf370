import asyncio
import json
import signal
import subprocess
import sys

import pytest
from jsonschema import Draft202012Validator
from mcp import Client, StdioServerParameters, types

import sim
from sim.agent import Drive
from sim.agent.server import make_server

HUD, BRAKE = "trigger_hud_warning", {"message": "Brake", "level": "danger"}
STOP, PULL_OVER = "execute_emergency_stop_pull_over", {"enabled": True, "reason": "test"}
CONTROLS = {"advance", "get_all_readings", "get_assistance_status", "get_list_entries", "finish"}
SHORT = {
    "duration": "10s",
    "timeline": [
        {"at": "2s", "pin": "get_lka_status", "with": {"value": True}},
        {"at": "5s", "pin": "get_sensor_health_status", "with": {"camera_ok": False}},
    ],
}


@pytest.fixture
def play(tmp_path):
    """Runs `agent(client)` against a server in memory. Gives the recording's folder."""

    def run(agent, scenario=SHORT, client=None, **options):
        async def connect(server):
            async with Client(server, raise_exceptions=True, **client or {}) as connected:
                await agent(connected)

        with Drive(scenario, out=tmp_path / "driven") as drive:
            asyncio.run(connect(make_server(drive, **options)))
        return drive.path

    return run


async def ask(client, name, /, **arguments):
    result = await client.call_tool(name, arguments)
    assert not result.is_error, result.content[0].text
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def refusal(client, name, /, **arguments):
    result = await client.call_tool(name, arguments)
    assert result.is_error
    return result.content[0].text


def calls_of(path):
    return [(row["tool"], row["error"]) for row in sim.load(path).table("actions").to_pylist()]


def test_listing_gives_all_tools_with_strict_schemas_and_leaves_nothing(play, tmp_path):
    registry = sim.load_registry()

    async def agent(client):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools.keys() == registry.tools.keys() | CONTROLS
        for name, tool in tools.items():
            Draft202012Validator.check_schema(tool.input_schema)
            assert tool.input_schema["additionalProperties"] is False
            if name in registry.tools:
                takes = registry.actions[name].fields.keys() if name in registry.actions else set()
                assert (tool.input_schema["properties"].keys(), tool.annotations.read_only_hint) == (takes, not takes)
        destructive = {name for name, tool in tools.items() if tool.annotations.destructive_hint}
        assert destructive == {STOP, "trigger_emergency_call", "deploy_active_pedestrian_protection", "finish"}
        assert {name for name in CONTROLS if not tools[name].annotations.read_only_hint} == {"advance", "finish"}

    play(agent)
    assert list(tmp_path.iterdir()) == []


def test_an_action_of_the_users_own_is_not_promised_to_be_harmless(tmp_path):
    parameters = {"type": "OBJECT", "properties": {"enabled": {"type": "BOOLEAN"}}, "required": ["enabled"]}
    own = {"name": "fire_airbag", "description": "Fire it.", "parameters": parameters}
    (tmp_path / "Action_tool_schema.json").write_text(json.dumps([{"function": own}]))
    trigger = {"label": "Airbag", "start": "call", "timer": {"assumed": "1s"}, "repeat": "5s"}
    (tmp_path / "animation_triggers.yaml").write_text(json.dumps({"tools": {"fire_airbag": trigger}}))

    async def marks():
        async with Client(make_server(Drive({"duration": "1s"}, out=tmp_path / "driven", tools=tmp_path))) as client:
            return {tool.name: tool.annotations for tool in (await client.list_tools()).tools}

    assert asyncio.run(marks())["fire_airbag"].destructive_hint


@pytest.mark.parametrize("scenario", ["sudden_braking", "unresponsive_driver"])
def test_a_client_that_answers_as_the_default_policy_leaves_the_same_recording(play, simulate, scenario):
    by_rules, rules = simulate(scenario), sim.load_policy()
    instants_ms = sorted(set(by_rules.table("actions")["t_ms"].to_pylist()))

    async def agent(client):
        for t_ms in instants_ms:
            while (await ask(client, "advance", to_ms=t_ms, stop_on_change=True))["t_ms"] < t_ms:
                pass
            context = (await ask(client, "get_all_readings"))["context"]
            status = await ask(client, "get_assistance_status")
            for call in rules(sim.Observation(context, status["held_ms"], status["actions"], status.get("timers", {}))):
                await ask(client, call.tool, **call.arguments)
        while not (await ask(client, "advance"))["ended"]:
            pass
        assert (await ask(client, "finish"))["outcome"] == by_rules.episode().outcome

    driven = sim.load(play(agent, scenario))
    assert instants_ms
    for table in ("context", "truth", "animations", "events", "hazards", "episodes"):
        assert driven.table(table) == by_rules.table(table), table
    assert driven.table("actions").drop_columns("cause") == by_rules.table("actions").drop_columns("cause")


def test_advance_stops_at_a_change_or_at_a_time(play):
    async def agent(client):
        changed = {"get_lka_status": {"value": True}}
        assert await ask(client, "advance") == {"t_ms": 2000, "ended": False, "changed": changed}
        assert await ask(client, "get_lka_status") == {"t_ms": 2000, "state": {"value": True}}
        assert (await ask(client, "advance", by_ms=1234.0))["t_ms"] == 3234
        assert "to_ms: time only goes forward: expected 3234 or more" in await refusal(client, "advance", to_ms=5)
        assert await ask(client, "advance", watch=[*changed]) == {"t_ms": 10_000, "ended": True, "changed": {}}
        assert (await ask(client, "finish"))["outcome"] == "completed"
        assert "the drive is over" in await refusal(client, HUD, **BRAKE)

    assert calls_of(play(agent)) == []


def test_errors_name_the_field_the_allowed_values_and_the_next_step(play):
    async def agent(client):
        text = await refusal(client, HUD, message="Brake", level="dangerous")
        assert "level: unknown value 'dangerous'; expected one of: info, warning, danger" in text
        assert f"Call {HUD} again with its arguments corrected: message (string), level (info | warning |" in text
        assert f"Did you mean '{HUD}'?" in await refusal(client, "trigger_hud")
        assert "again with no arguments" in await refusal(client, "get_vehicle_speed", value=3)
        assert "by_ms: expected a valid integer, got '1s'" in await refusal(client, "advance", by_ms="1s")
        assert "watch: unknown reading tool 'speed'" in await refusal(client, "advance", watch=["speed"])

    assert [(tool, bool(error)) for tool, error in calls_of(play(agent))] == [(HUD, True), ("trigger_hud", True)]


def test_a_long_list_is_cut_and_can_be_paged_through(play):
    tool = "get_recent_warning_history"
    warnings = [{"type": str(at), "severity": "info", "timestamp": "2026-01-01T00:00:00Z"} for at in range(45)]

    async def agent(client):
        page = await ask(client, tool)
        pages = [page["state"]["warnings"]]
        while "more" in page:
            page = await ask(client, "get_list_entries", **page["more"][0])
            pages.append(page["entries"])
        assert pages == [warnings[:20], warnings[20:40], warnings[40:]]

    play(agent, {"duration": "1s", "timeline": [{"at": 0, "pin": tool, "with": {"warnings": warnings}}]})


def test_only_the_chosen_tools_are_offered(play):
    driver = {name for name, tool in sim.load_registry().tools.items() if tool.trigger.group == "driver"}

    async def agent(client):
        assert {tool.name for tool in (await client.list_tools()).tools} == driver | {HUD} | CONTROLS
        assert (await ask(client, "get_all_readings"))["context"].keys() == driver
        assert {name.split(".")[0] for name in (await ask(client, "get_assistance_status"))["held_ms"]} <= driver
        assert "not offered" in await refusal(client, STOP, **PULL_OVER)
        assert (await ask(client, "advance"))["ended"]

    assert calls_of(play(agent, groups=["driver"], actions=[HUD])) == [(STOP, f"{STOP} is not offered in this drive")]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_destructive_action_is_made_only_if_the_user_agrees(play, mode):
    answers, questions = [("decline", None), ("accept", {"confirm": False}), ("accept", {"confirm": True})], []

    async def user(_, question):
        questions.append(question.message)
        action, content = answers.pop(0)
        return types.ElicitResult(action=action, content=content)

    async def agent(client):
        await ask(client, HUD, **BRAKE)
        for _ in range(2):
            assert "the user did not confirm" in await refusal(client, STOP, **PULL_OVER)
        assert await ask(client, STOP, **PULL_OVER) == {"t_ms": 0, "in_effect": True}

    path = play(agent, client={"mode": mode, "elicitation_callback": user}, confirm=True)
    assert calls_of(path) == [(HUD, None), *[(STOP, "the user did not confirm this Action")] * 2, (STOP, None)]
    assert all(STOP in question for question in questions)


def test_a_client_that_cannot_ask_its_user_is_refused(play):
    async def agent(client):
        assert "the client cannot ask for it" in await refusal(client, STOP, **PULL_OVER)
        assert (await ask(client, "get_assistance_status"))["actions"] == {}

    play(agent, confirm=True)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [(("--groups", "drivr"), "Did you mean 'driver'?"), (("--actions", "get_lka_status"), "unknown Action")],
)
def test_bad_options_are_refused_before_serving(command, tmp_path, arguments, said):
    ran = command("mcp", "hands_off", *arguments)
    assert (ran.status, ran.out, said in ran.err, list(tmp_path.iterdir())) == (2, "", True, [])


@pytest.mark.slow
def test_over_stdio_a_client_that_leaves_in_mid_drive_leaves_a_recording(tmp_path):
    arguments = ["-m", "sim", "mcp", "hands_off", "--directory", str(tmp_path)]

    async def agent():
        async with Client(StdioServerParameters(command=sys.executable, args=arguments)) as client:
            for tool in sim.load_registry().context:
                await ask(client, tool)  # The client checks each result against its schema.
            await ask(client, "advance", to_ms=1500)
            await ask(client, HUD, **BRAKE)

    asyncio.run(agent())
    recording = sim.load(tmp_path / "recordings" / "hands_off")
    assert (recording.episode().outcome, recording.episode().duration_ms) == ("incomplete", 1500)
    assert calls_of(recording.path) == [(HUD, None)]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal")
def test_a_server_that_is_terminated_saves_the_drive_and_has_printed_only_protocol(tmp_path):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "advance", "arguments": {"to_ms": 700}}},
    ]
    command = [sys.executable, "-m", "sim", "mcp", "hands_off", "--out", tmp_path / "driven"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            if "id" in message:
                assert json.loads(server.stdout.readline())["id"] == message["id"]
        server.terminate()
        assert (server.stdout.read(), server.wait()) == ("", 128 + signal.SIGTERM)
    assert sim.load(tmp_path / "driven").episode().duration_ms == 700
