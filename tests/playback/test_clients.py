"""The clients of the docs, each inside a small app, against real servers."""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import sim
from sim.playback.live import LiveDrive
from tests.conftest import program, require
from tests.playback.following import DOCS, recorded, run, serving

pytestmark = pytest.mark.slow

APPS, CLIENTS = Path(__file__).with_name("apps"), DOCS / "clients"
DEBIAN_JARS = [Path("/usr/share/java", f"{name}.jar") for name in ("okhttp", "okio", "json-android")]
NO_CLOCK_MS = 60_000
"""A busy machine may hold an app up for any time."""


def node():
    return [program("node"), "--experimental-websocket"]


@pytest.fixture(scope="module", params=["python", "javascript", "kotlin"])
def app(request, tmp_path_factory):
    """The command, which takes an address, a log and a token."""
    if request.param == "python":
        return [sys.executable, APPS / "app.py"]
    if request.param == "javascript":
        return [*node(), APPS / "app.mjs"]
    require(all(map(Path.exists, DEBIAN_JARS)), "libokhttp-java or libandroid-json-org-java is not installed")
    kotlin, classes = request.getfixturevalue("node_modules") / "kotlin-compiler", tmp_path_factory.mktemp("kotlin")
    jars = [
        *DEBIAN_JARS,
        *(kotlin / "lib" / f"{name}.jar" for name in ("kotlin-stdlib", "kotlinx-coroutines-core-jvm")),
    ]
    path, quick = os.pathsep.join(map(str, jars)), "-XX:TieredStopAtLevel=1"
    compiler = [program("bash"), kotlin / "bin" / "kotlinc", f"-J{quick}", "-Werror", "-cp", path, "-d", classes]
    java, store = program("java"), classes / "Store.kt"
    guide = (DOCS / "guide-android.md").read_text(encoding="utf-8")
    store.write_text("import org.json.JSONObject\n" + re.search(r"```kotlin\n(.*?)```", guide, re.DOTALL)[1], "utf-8")
    subprocess.run([*compiler, CLIENTS / "ReplayClient.kt", APPS / "App.kt", store], check=True)
    return [java, quick, "-cp", f"{path}{os.pathsep}{classes}", "AppKt"]


async def state_of(*command):
    environment = os.environ | {"PYTHONPATH": str(CLIENTS), "PYTHONDONTWRITEBYTECODE": "1"}
    process = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE, env=environment)
    try:
        out, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    assert process.returncode == 0
    return json.loads(out)


def played_to(command, player, *arguments):
    async def story():
        async with serving(player) as server:
            return await state_of(*command, server.url, *arguments)

    return run(story)


def test_its_log_of_the_coverage_drive_certifies_all_tools(app, coverage, tmp_path):
    played_to(app, sim.replay(coverage, rate="max"), tmp_path / "app.jsonl", "")
    verdict = sim.import_log(tmp_path / "app.jsonl", against=coverage, tolerance_ms=NO_CLOCK_MS).conformance
    assert (verdict.findings, len(verdict.certified)) == ([], 50)


def test_it_keeps_the_state(app, coverage, tmp_path):
    player = sim.replay(coverage, rate="max", from_ms=2000, until_ms=5000)
    assert played_to(app, player, tmp_path / "app.jsonl", "") == recorded(coverage, 5000)


def test_it_calls_with_its_token_and_comes_back_after_a_lost_connection(app, tmp_path, monkeypatch):
    async def story():
        async with serving(live) as server:
            finished = asyncio.create_task(state_of(*app, server.url, tmp_path / "app.jsonl", "s3cret"))
            await called.wait()
            (client,) = server._source._clients
            client.connection.transport.abort()
            return await finished

    monkeypatch.setenv("SIM_TOKEN", "s3cret")
    live = LiveDrive(sim.Drive("hands_off", policy=None, out=tmp_path / "live"), lock_step=True)
    called = asyncio.Event()
    live.mirrors.append(lambda lines: any("제동" in line for line in lines) and called.set())
    state = run(story)
    assert state == recorded(live.drive.result.recording, 0)
    assert state["actions"] == {"trigger_hud_warning": {"message": "제동", "level": "danger"}}


@pytest.mark.parametrize("client", ["client.py", "client.mjs"])
def test_the_scripts_print_the_state_and_write_a_log(coverage, client, tmp_path):
    command = [*([sys.executable] if client.endswith(".py") else node()), CLIENTS / client]
    state = played_to(command, sim.replay(coverage, rate="max", until_ms=4000), tmp_path / "app.jsonl")
    assert state == recorded(coverage, 4000)
    assert not sim.import_log(
        tmp_path / "app.jsonl", against=coverage, until_ms=4000, tolerance_ms=NO_CLOCK_MS
    ).findings
