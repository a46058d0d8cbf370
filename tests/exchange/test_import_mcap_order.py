"""MCAP files whose messages are not in order of time, as the `mcap` package writes them."""

import re
import tracemalloc
from random import Random

import pytest
from mcap.reader import make_reader
from mcap.writer import IndexType, Writer

import sim
from sim.exchange.mcap import read
from tests.exchange.logs import BRAKE, HUD, LANE, SPEED, action, contents, context, end, rows

ORDERS = {
    "by topic": lambda messages: sorted(messages, key=lambda it: it[0]),
    "shuffled": lambda messages: Random(0).sample(messages, len(messages)),
}
LAYOUTS = [{}, {"use_chunking": False}, {"chunk_size": 2000, "index_types": IndexType.NONE, "repeat_channels": False}]


def messages_of(path):
    with path.open("rb") as file:
        found = make_reader(file).iter_messages(log_time_order=False)
        return [(channel.topic, it.log_time, it.data, it.sequence) for _, channel, it in found]


def written(path, messages, **layout):
    with path.open("wb") as file:
        writer, channels = Writer(file, **layout), {}
        writer.start()
        for topic, time_ns, data, sequence in messages:
            if topic not in channels:
                channels[topic] = writer.register_channel(topic, "json", 0)
            writer.add_message(channels[topic], time_ns, data, time_ns, sequence)
        writer.finish()
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("order", ORDERS)
def test_any_order_gives_the_same_recording(busy, imported, tmp_path, order, layout):
    messages = ORDERS[order](messages_of(sim.export(busy, tmp_path / "ours.mcap")))
    back = imported(written(tmp_path / "theirs.mcap", messages, **layout))
    assert contents(back.recording) == contents(busy)
    assert back.findings == []


def test_without_sequences_the_snapshot_still_comes_first_and_the_end_last(imported, tmp_path):
    first = imported([action(0, HUD, BRAKE), context(900, SPEED, value=50), end(900)]).recording
    messages = ORDERS["by topic"](messages_of(sim.export(first, tmp_path / "ours.mcap")))
    back = imported(written(tmp_path / "theirs.mcap", [(*it[:3], 0) for it in reversed(messages)]))
    assert contents(back.recording) == contents(first)


@pytest.mark.parametrize("stated_by", ["order", "sequence"])
def test_calls_of_one_instant_keep_their_order_in_a_regrouped_file(imported, tmp_path, stated_by):
    first = imported([action(0, "trigger_voice_prompt", BRAKE), action(0, HUD, BRAKE), end(900)]).recording
    messages = messages_of(sim.export(first, tmp_path / "ours.mcap"))
    if stated_by == "sequence":  # As version 0.1.0 wrote it, counting through the whole file.
        messages = [(*it[:2], re.sub(rb',"order":\d+', b"", it[2]), at) for at, it in enumerate(messages)]
    back = imported(written(tmp_path / "theirs.mcap", ORDERS["by topic"](messages))).recording
    assert rows(back, "actions", "tool") == [("trigger_voice_prompt",), (HUD,)]


def test_a_file_in_order_keeps_its_order_within_an_instant(imported, tmp_path):
    first = imported([action(0, HUD, BRAKE), action(0, "trigger_voice_prompt", BRAKE)]).recording
    messages = [(*it[:3], 100 - it[3]) for it in messages_of(sim.export(first, tmp_path / "ours.mcap"))]
    back = imported(written(tmp_path / "theirs.mcap", messages)).recording
    assert rows(back, "actions", "tool") == [(HUD,), ("trigger_voice_prompt",)]


@pytest.mark.parametrize("order", [list, ORDERS["by topic"]], ids=["by time", "by topic"])
@pytest.mark.slow
def test_memory_does_not_grow_with_the_file(tmp_path, order):
    def peak_bytes(count):
        messages = [(f"/context/{tool}", t_ms * 10**6, b"{}", 0) for t_ms in range(count) for tool in (SPEED, LANE)]
        path = written(tmp_path / "log.mcap", order(messages), chunk_size=50_000)
        tracemalloc.start()
        try:
            lines = read(path, None, lambda message: message, lambda _: None)
            assert all(t_ms == at // 2 for at, (_, t_ms, _) in enumerate(lines))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak_bytes(32_000) < 1.5 * peak_bytes(8000)
