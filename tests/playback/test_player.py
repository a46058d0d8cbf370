import json
from itertools import islice
from threading import Timer

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim.errors import InputError
from sim.playback import replay
from tests.playback.following import applied, never_goes_back, recorded, validate

SPEED, HUD = "get_vehicle_speed", "trigger_hud_warning"


class FakeClock:
    def __init__(self, oversleep_s=0.0):
        self.now_s, self.oversleep_s = 0.0, oversleep_s

    def monotonic(self):
        return 1e6 + self.now_s

    def sleep(self, seconds):
        self.now_s += seconds + self.oversleep_s


@pytest.mark.parametrize("rate", [0.1, 1, 7.5])
def test_each_message_comes_when_it_is_due(braking, rate):
    clock = FakeClock()
    player = replay(braking, rate=rate, from_ms=29_000, until_ms=35_000, clock=clock)
    clock.now_s = 100  # The clock starts with the first message.
    for message in player:
        assert message["play_ms"] == message["t_ms"] - 29_000
        assert clock.now_s - 100 == pytest.approx(message["play_ms"] / 1000 / rate, abs=1e-5)
    assert message["type"] == "end"
    assert player.rate_reached == pytest.approx(rate)


def test_late_wakes_do_not_add_up_even_over_loops(braking):
    clock, ends = FakeClock(oversleep_s=0.003), []
    for message in replay(braking, until_ms=5000, loop=True, only=[SPEED], clock=clock):
        assert -1e-5 < clock.now_s - message["play_ms"] / 1000 < 0.00301
        if message["type"] == "end" and len(ends := [*ends, message["play_ms"]]) == 4:
            break
    assert ends == [5000, 10_000, 15_000, 20_000]


def test_a_slow_reader_loses_nothing_and_lowers_the_rate_reached(braking):
    clock, count = FakeClock(), 0
    for _ in (player := replay(braking, rate=10, clock=clock)):
        clock.now_s += 0.01
        count += 1
    assert count == len(list(replay(braking, rate="max")))
    assert player.rate_reached == pytest.approx(60 / (count * 0.01), rel=0.01)


def test_each_loop_is_the_same_and_opens_with_a_snapshot(braking):
    once = list(replay(braking, rate="max", from_ms=31_000, until_ms=32_000))
    twice = list(islice(replay(braking, rate="max", from_ms=31_000, until_ms=32_000, loop=True), 2 * len(once)))
    assert twice == once + [{**message, "play_ms": message["play_ms"] + 1000} for message in once]


def test_a_pause_keeps_the_rest_of_the_wait_and_a_new_rate_shortens_it(braking):
    clock = FakeClock()
    player = replay(braking, only=[HUD], clock=clock)
    first_call_ms = next(row["t_ms"] for row in braking.table("actions").to_pylist() if row["tool"] == HUD)
    next(player)
    clock.now_s = 10
    player.pause()
    clock.now_s = 500
    assert (player.due(), player.t_ms) == ([], 10_000)
    player.resume()
    clock.now_s = 505
    player.set_rate(2)
    assert next(player)["t_ms"] == first_call_ms
    assert clock.now_s == pytest.approx(505 + (first_call_ms / 1000 - 15) / 2)


def test_a_step_gives_one_whole_instant(braking):
    everything = list(replay(braking, rate="max"))
    player = replay(braking, clock=FakeClock())
    player.due()
    for t_ms in (100, 200):
        player.step()
        assert player.due() == [message for message in everything if message["t_ms"] == t_ms]
        assert player.due() == []


def test_a_seek_works_after_the_end_and_drops_what_was_unread(braking):
    player = replay(braking, rate="max")
    list(player)
    player.seek(0)
    assert [next(player)["t_ms"] for _ in range(2)] == [0, 100]
    player.seek(31_000)
    message = next(player)
    assert (message["reason"], message["t_ms"], message["play_ms"]) == ("seek", 31_000, 60_100)


@pytest.mark.parametrize("count", [2, -1])
def test_a_target_goes_on_where_iteration_left_off(braking, count):
    everything = list(replay(braking, rate="max"))
    player = replay(braking, rate="max")
    first = list(islice(player, len(everything[:count])))
    assert [*first, *(json.loads(line) for lines in player.batches() for line in lines)] == everything


def test_a_stop_ends_the_iteration_within_an_instant(braking):
    player = replay(braking, rate="max")
    assert [message["t_ms"] for message in islice(player, 2)] == [0, 100]
    player.stop()
    assert list(player) == []


def test_another_thread_can_end_a_pause(braking):
    player = replay(braking, rate="max", until_ms=300)
    player.pause()
    Timer(0.1, player.resume).start()
    assert list(player) == list(replay(braking, rate="max", until_ms=300))


MOVES = st.one_of(
    st.tuples(st.sampled_from(["pause", "resume", "step"])),
    st.tuples(st.just("seek"), st.integers(29_000, 34_000) | st.sampled_from([29_000, 34_000])),
    st.tuples(st.just("set_rate"), st.sampled_from([0.1, 1, 30, "max"])),
)


@settings(max_examples=12)
@given(moves=st.lists(st.tuples(MOVES, st.floats(0, 3)), min_size=4, max_size=8), loop=st.booleans())
def test_after_any_controls_the_state_is_right_and_time_has_not_gone_back(braking, moves, loop):
    clock, messages = FakeClock(), []
    player = replay(braking, from_ms=29_000, until_ms=34_000, loop=loop, clock=clock)
    for (control, *arguments), wait_s in moves:
        getattr(player, control)(*arguments)
        clock.now_s += wait_s
        messages += [*player.due(), *player.due(), player.status()]
        validate(messages[-1])
    assert applied(messages) == recorded(braking, player.t_ms)
    assert never_goes_back(messages)


@pytest.mark.parametrize("rate", [0, 0.09, -1, float("nan"), float("inf"), True, "fast"])
def test_a_bad_rate_is_refused(braking, rate):
    with pytest.raises(InputError, match=r"rate: expected a number from 0\.1 to 1,000,000, or max; got"):
        replay(braking, rate=rate)


def test_a_loop_of_no_length_is_refused(braking):
    with pytest.raises(InputError, match="nothing to repeat"):
        replay(braking, from_ms=60_000, loop=True)


@pytest.mark.parametrize("t_ms", [np.int64(31_000), 31_000.0, 30_999.7])
def test_a_time_may_come_from_a_frame_or_a_slider(braking, t_ms):
    expected = next(replay(braking, from_ms=31_000))
    assert next(replay(braking, from_ms=t_ms)) == expected
    (player := replay(braking)).seek(t_ms)
    assert next(player) == expected
