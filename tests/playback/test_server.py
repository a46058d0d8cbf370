import asyncio
import json
import socket
from http.client import HTTPConnection
from math import inf

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosedError, InvalidStatus

from sim.errors import InputError
from sim.playback import replay
from sim.playback import server as server_module
from sim.playback.server import Server, page
from tests.playback.following import applied, control, never_goes_back, recorded, rest, run, serving, up_to, validate


def narrow(server):
    """A client whose system holds little on its behalf."""
    sock = socket.socket()
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32_768)
    sock.connect(("127.0.0.1", server.port))
    return connect(server.url, sock=sock, close_timeout=0.1)


@pytest.mark.slow
def test_the_first_client_misses_nothing_however_late_and_slow(commute):
    async def story():
        async with serving(replay(commute, rate="max", until_ms=300_000)) as server:
            await asyncio.sleep(0.1)
            async with narrow(server) as client:
                await asyncio.sleep(0.5)
                messages = await rest(client)
            await server.task
            return messages

    messages = run(story)
    assert len(messages) > 1.5 * server_module.MOST_BEHIND
    assert messages == list(replay(commute, rate="max", until_ms=300_000))


def test_controls_reach_every_client_and_a_late_one_gets_the_state(braking):
    async def story():
        async with serving(replay(braking, rate=0.1)) as server, connect(server.url) as first:
            seen = await control(first, "pause") + await control(first, "seek", t_ms=31_500)
            async with connect(server.url) as late:
                joined = await up_to(late, "status")
                assert [it.get("reason") for it in joined] == ["connect", None]
                assert applied(joined) == applied(seen) == recorded(braking, 31_500)
                assert joined[-1]["paused"]
                stepped = await control(late, "step")
                assert {it["t_ms"] for it in stepped} == {31_600}
                stepped += await control(late, "rate", rate="max") + await control(late, "resume")
                after_first, after_late = await asyncio.gather(rest(first), rest(late))
            assert after_first == stepped + after_late
            return seen + after_first

    messages = run(story)
    assert applied(messages) == recorded(braking, 60_000)
    assert never_goes_back(messages)
    for message in messages[:200]:
        validate(message)


@pytest.mark.slow
def test_a_slow_client_gets_a_snapshot_and_stalls_nobody(commute):
    async def story():
        player = replay(commute, rate="max", until_ms=500_000)
        player.pause()
        async with serving(player) as server, narrow(server) as slow, connect(server.url) as quick:
            await quick.send('{"type":"resume"}')
            all_of_it = await rest(quick)  # The slow client has read nothing yet.
            late = await rest(slow)
            await server.task
            return all_of_it, late

    quick, slow = run(story)
    expected = [it for it in replay(commute, rate="max", until_ms=500_000) if it["t_ms"] > 0]
    assert [it for it in quick if it["t_ms"] > 0 and it["type"] != "status"] == expected
    # Its system may take in some more at any moment, after which it lags anew. So it gets one snapshot or several.
    first, *lags = (at for at, it in enumerate(slow) if it["type"] == "snapshot")
    assert (slow[first]["reason"], {slow[at]["reason"] for at in lags}) == ("begin", {"lag"})
    for at in lags:
        skipped = sum(slow[at - 1]["t_ms"] <= it["t_ms"] <= slow[at]["t_ms"] for it in quick)
        assert skipped > server_module.MOST_BEHIND
        assert applied([slow[at]]) == recorded(commute, slow[at]["t_ms"])
    assert slow[-1]["type"] == "end"
    assert applied(slow) == recorded(commute, 500_000)
    assert never_goes_back(slow)


@pytest.mark.slow
def test_a_client_that_never_reads_is_cut_off_at_the_end(commute, monkeypatch):
    monkeypatch.setattr(server_module, "CLOSE_TIMEOUT_S", 0.3)
    monkeypatch.setattr(server_module, "MOST_BEHIND", inf)  # A snapshot in place of the rest could fit its buffers.

    async def story():
        async with serving(replay(commute, rate=500, until_ms=200_000)) as server, narrow(server):
            await server.task
            return server.cut_off

    assert run(story) == 1


def test_without_waiting_the_replay_ends_unwatched(braking):
    player = replay(braking, rate="max")
    Server(player, wait=False).run()
    assert player.t_ms == 60_000


BAD_CONTROLS = {
    "pause": "not valid JSON",
    b"\xff\xfe\xfd": "not valid JSON",
    "[" * 4000: "not valid JSON",
    "[]": "expected an object",
    '{"type":"paws"}': "Did you mean 'pause'?",
    '{"type":["seek"]}': "unknown control",
    '{"type":"\\ud800"}': "unknown control",
    '{"type":"seek"}': "t_ms: expected milliseconds from 0 to 60000; got None",
    '{"type":"seek","t_ms":60001}': "from 0 to 60000; got 60001",
    '{"type":"seek","t":5}': "unknown field 't'",
    '{"type":"rate","rate":NaN}': "rate: expected a number",
}


def test_a_bad_control_gets_an_error_and_harms_nobody(braking):
    async def story():
        player = replay(braking)
        player.pause()
        async with serving(player) as server, connect(server.url) as other, connect(server.url) as client:
            for text, problem in BAD_CONTROLS.items():
                await client.send(text)
                *_, error = await up_to(client, "error")
                validate(error)
                assert problem in error["message"]
            await client.send(" " * 5000)
            with pytest.raises(ConnectionClosedError, match="message too big"):
                await client.recv()
            seen = await control(other, "status")
            assert {(it["type"] == "error", it.get("t_ms")) for it in seen} == {(False, 0)}

    run(story)


def test_each_client_can_have_a_player_of_its_own_that_outlives_the_end(braking):
    async def story():
        def player_for(path):
            return replay(braking, rate="max", from_ms=int(path[1:]))

        async with serving(player_for) as server:
            async with connect(f"{server.url}/59000", max_queue=None) as one, connect(f"{server.url}/58000") as other:
                assert [(await up_to(it, "end"))[0]["t_ms"] for it in (one, other)] == [59_000, 58_000]
                assert (await control(one, "seek", t_ms=59_500))[0]["reason"] == "seek"
                assert len(await control(other, "status")) == 1
            async with connect(f"{server.url}/99000") as refused:
                assert "outside the episode" in json.loads(await refused.recv())["message"]

    run(story)


def get(server, path, **headers):
    connection = HTTPConnection("127.0.0.1", server.port)
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as response:
        return response.status, response.read().decode()


@pytest.mark.parametrize(
    ("host", "origin", "allowed"),
    [
        ("127.0.0.1:1", None, True),
        ("10.0.2.2:1", None, True),
        ("localhost:1", "http://localhost:5173", True),
        ("127.0.0.1:1", "http://[::1]:5173", True),
        ("192.0.2.7:1", "http://192.0.2.7:1", True),
        ("127.0.0.1:1", "https://app.example", True),
        ("127.0.0.1:1", "http://app.example", False),
        ("127.0.0.1:1", "http://192.0.2.7", False),
        ("127.0.0.1:1", "http://localhost.other.example", False),
        ("127.0.0.1:1", "null", False),
        ("127.0.0.1:1", "http://[", False),
        ("rebound.example:1", "http://rebound.example:1", False),
        ("rebound.example:1", None, False),
    ],
)
def test_pages_and_sockets_are_refused_to_strangers(braking, host, origin, allowed):
    """Only the headers name other hosts: each connection is to our own server."""

    async def story():
        pages = {"/?a=1": page(b"hello", "text/plain")}.get
        source = replay(braking, until_ms=0)
        async with serving(source, pages=pages, allow_origins=["https://App.example:443/"]) as server:
            headers = {"Host": host} | ({"Origin": origin} if origin else {})
            status, text = await asyncio.to_thread(get, server, "/?a=1", **headers)
            sock = socket.create_connection(("127.0.0.1", server.port))
            opening = connect(f"ws://{host}", sock=sock, origin=origin, proxy=None)
            if allowed:
                assert (status, text) == (200, "hello")
                assert (await asyncio.to_thread(get, server, "/other", **headers))[0] == 404
                assert (await rest(await opening))[0]["reason"] == "begin"
            else:
                assert (status, "--allow-origin" in text) == (403, True)
                with pytest.raises(InvalidStatus, match="403"):
                    await opening

    run(story)


def test_a_port_in_use_is_named(braking):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="cannot listen on 127"):
        Server(replay(braking), port=taken.getsockname()[1])
