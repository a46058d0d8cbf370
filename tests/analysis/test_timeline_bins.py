"""Reducing a recording to bins, against plain loops over what was written."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import example, given, settings
from hypothesis import strategies as st

import sim
from sim.analysis.timeline.picture import plot
from sim.analysis.timeline.window import BINS, UNGRADED, Trace, read_lanes, window_of
from sim.animation import Reported
from sim.animation.journal import Animation, EventRecord
from sim.animation.log import LogAnimator
from sim.recording.folder import claim
from sim.recording.format import ROW_SCHEMAS, EpisodeRow, new_manifest, part_path
from sim.recording.writer import Writer

RISK, SPEED = "get_forward_collision_risk", "get_vehicle_speed"


def recorded(folder, blocks, end_ms, registry, scenario="log", outcome="completed", episodes=1):
    """A recording without truth, with a part for each block, so that reading it crosses from batch to batch."""
    with claim(folder / "recording", new_manifest(registry, [])) as claimed:
        writer = Writer(claimed, list(registry.columns.values()), [], part_rows=0)
        for number in range(episodes):
            row = EpisodeRow(number, scenario, None, None, "2026-02-04T08:00:00+09:00", "{}", end_ms, outcome)
            writer.part.episodes.append(row)
        for samples, rows in blocks:
            writer.part.add_samples(samples)
            writer.part.add_rows(0, rows)
            writer.checkpoint()
        writer.close()
    return sim.load(folder / "recording")


def written(folder, rows, end_ms, **episode):
    """A recording of just these animation events and happenings, in small row groups."""
    path = recorded(folder, [], end_ms, sim.load_registry(), **episode).path
    for table, kind in {"animations": Animation, "events": EventRecord}.items():
        listed = [{"episode": 0, "seq": seq, **row._asdict()} for seq, row in enumerate(rows) if isinstance(row, kind)]
        pq.write_table(pa.Table.from_pylist(listed, ROW_SCHEMAS[table]), path / part_path(table, 0), row_group_size=50)
    return sim.load(path)


def imported(folder, entries, end_ms, registry=None, block_rows=4096):
    registry = registry or sim.load_registry()

    def blocks():
        animator = LogAnimator(registry, block_rows)
        yield from animator.feed(entries)
        yield animator.end(end_ms)

    return recorded(folder, blocks(), end_ms, registry)


def test_with_a_bin_for_each_millisecond_lanes_follow_every_update(tmp_path):
    random, rows, expected = np.random.default_rng(0), [], {}
    for tool in (RISK, SPEED):
        times = np.sort(random.choice(3 * BINS, 60, replace=False)).tolist()
        expected[tool], running = [None] * 3 * BINS, 0
        for number, t_ms in enumerate(times, 1):
            event = "start" if not running else str(random.choice(["update", "stop"]))
            running = number if event == "start" else 0 if event == "stop" else running
            severity, emphasis = [None, 0, 1, 2, 3][random.integers(5)], bool(random.integers(2))
            rows.append(Animation(t_ms, tool, "status", event, severity, emphasis, None))
            state = (UNGRADED if severity is None else severity, emphasis, running) if running else None
            expected[tool][t_ms:] = [state] * (3 * BINS - t_ms)
    recording = written(tmp_path, sorted(rows, key=lambda row: row.t_ms), 3 * BINS)

    @settings(max_examples=15)
    @example(next(row.t_ms for row in rows if row.event == "update"))
    @given(st.integers(0, 2 * BINS))
    def check(from_ms):
        lanes = read_lanes(window_of(recording, from_ms=from_ms, until_ms=from_ms + BINS))
        assert {lane.tool.name for lane in lanes} == {RISK, SPEED}
        for lane in lanes:
            states = expected[lane.tool.name][from_ms : from_ms + BINS + 1]
            assert lane.animations == len({state[2] for state in states if state})
            for at, state in enumerate(states[: BINS - 1]):  # The last bin also holds the window's last instant.
                assert [it for it, flags in lane.running.items() if flags[at]] == ([state[0]] if state else [])
                assert any(flags[at] for flags in lane.emphasis.values()) == bool(state and state[1])

    check()


def test_a_trace_keeps_the_extremes_of_uneven_samples_and_the_value_from_before_its_window(tmp_path):
    random = np.random.default_rng(0)
    speeds = dict(zip([0, *np.cumsum(random.integers(1, 40, 900)).tolist()], random.uniform(0, 200, 901), strict=True))
    entries = [Reported(t_ms, SPEED, {"value": float(speed)}) for t_ms, speed in speeds.items()]
    recording = imported(tmp_path, entries, 30_000, block_rows=400)

    @settings(max_examples=25)
    @given(st.integers(0, 20_000), st.integers(1, 10_000))
    def check(from_ms, length_ms):
        trace = Trace(window_of(recording, from_ms=from_ms, until_ms=from_ms + length_ms), f"{SPEED}.value")
        since_ms = max(t_ms for t_ms in speeds if t_ms <= from_ms)
        seen = [speed for t_ms, speed in speeds.items() if since_ms <= t_ms <= from_ms + length_ms]
        places, values = trace.line(held=True)
        assert trace.extremes == (values.min(), values.max()) == (min(seen), max(seen))
        assert (int(places[0]), places[-1], values[-1]) == (0, BINS, seen[-1])

    check()


def test_another_episode_has_its_own_lanes_and_its_own_file(tmp_path):
    recording = written(tmp_path, [Animation(0, RISK, "status", "start", 1, False, None)], 1000, episodes=2)
    assert [len(read_lanes(window_of(recording, episode))) for episode in (0, 1)] == [1, 0]
    assert plot(recording, episode=1).name == "timeline-episode1.png"
