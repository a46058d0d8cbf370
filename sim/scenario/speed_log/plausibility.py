"""Whether one car could have driven what a log says, and if not, the likely cause."""

import re
from math import ceil

import numpy as np

from sim.files.durations import format_duration
from sim.scenario.speed_log.table import Column, Floats

TOP_SPEED_MPS = 100.0
TOP_ACCEL_MPS2 = 15.0  # Road tyres give about 1 g.
NOISE_MPS = 3.0
CREEP_MPS = 1.0  # A satellite receiver at rest shows less.
SHORTEST_PAUSE_S = 60.0
FEWEST_LOGGED_ROWS = 20  # A shorter table may be typed, with a row only where the speed changes.
VEHICLE = re.compile(r"(veh|vehicle|car|track|object)[ _]?id|vehicle", re.IGNORECASE)


def where_advice(tag: Column | None) -> str:
    example = f", such as `where: {{{tag.name}: {tag.cells[0][:60]}}}`" if tag else ""
    return f"If the log holds several vehicles, signals or drives, pick one with `where`{example}"


def refuse_several_series(speeds: Column, tags: list[Column], t_s: Floats, speed_mps: Floats) -> None:
    """Refuse rows that a tag, or the speeds at each time, show to be of different vehicles or signals."""
    for tag in tags:
        series = tag.cells.rank("dense").to_numpy()
        if VEHICLE.fullmatch(tag.name) or _take_turns(series, t_s, speed_mps):
            other = (tag.cells != tag.cells[0]) & (tag.cells != "")
            tag.refuse(other, f"expected rows of {tag.cells[0][:60]!r} only", where_advice(tag))

    # Of rows that share a time, one car's speed is nearest to the row above. With several it is to the time before.
    sharing = np.flatnonzero(np.diff(t_s) == 0) + 1
    _, stamp, counts = np.unique(t_s, return_inverse=True, return_counts=True)
    rows = sharing[(stamp[sharing] > 0) & (counts[stamp[sharing]] == counts[stamp[sharing] - 1])]
    from_above = abs(speed_mps[rows] - speed_mps[rows - 1])
    from_before = abs(speed_mps[rows] - speed_mps[np.maximum(rows - counts[stamp[rows]], 0)])
    if len(rows) >= FEWEST_LOGGED_ROWS and from_before.sum() < from_above.sum() / 3:
        raise speeds.error(int(rows[from_above.argmax()]), "expected one speed at each time", where_advice(None))


def _take_turns(series: Floats, t_s: Floats, speed_mps: Floats) -> bool:
    """Whether the series share the same stretch of time, and each is smoother alone than all are together."""
    steps, switches = np.diff(t_s), series[1:] != series[:-1]
    if series.max() > len(series) / 2:
        return False
    order = np.argsort(series, kind="stable")
    alone = abs(np.diff(speed_mps[order]))[np.diff(series[order]) == 0].sum()
    together = abs(np.diff(speed_mps)).sum()
    if (steps == 0).any() and switches[steps == 0].all():
        return bool(alone < together)
    logged = len(series) >= FEWEST_LOGGED_ROWS and np.median(steps) <= 2
    return bool(logged and switches.mean() > 0.4 and alone < together / 2)


def refuse_impossible_changes(speeds: Column, t_s: Floats, speed_mps: Floats) -> None:
    """Refuse speeds that again and again change faster than a car's. A crash or a sensor's spike does so once."""

    def too_fast(t_s: Floats, speed_mps: Floats) -> Floats:
        return (abs(np.diff(speed_mps)) > TOP_ACCEL_MPS2 * np.diff(t_s) + NOISE_MPS).astype(float)

    expected = f"expected speeds that a car can drive, but they keep changing by over {TOP_ACCEL_MPS2:.0f} m/s²"
    advice = f"{where_advice(None)}. Otherwise check `unit` and `time_unit`"
    jumps = too_fast(t_s, speed_mps)
    bursts = np.convolve(jumps, np.ones(40))[: len(jumps)] >= 24
    if bursts.any() or jumps.sum() >= max(5, len(jumps) / 3):
        raise speeds.error(int((bursts if bursts.any() else jumps).argmax()) + 1, expected, advice)
    # In a dense log each step is within the noise, so rows a quarter of a second apart are compared too.
    rows = np.unique(t_s // 0.25, return_index=True)[1]
    jumps = too_fast(t_s[rows], _without_spikes(speed_mps)[rows])
    if jumps.sum() >= max(5, len(jumps) / 10):
        raise speeds.error(int(rows[jumps.argmax() + 1]), expected, advice)


def could_be_milliseconds(times: Floats, speed_mps: Floats) -> bool:
    """Whether rows lie far apart for seconds, and the speed changes slowly enough for a drive 1,000 times as short."""
    steps = np.diff(times)
    moving = (steps > 0) & (speed_mps[1:] + speed_mps[:-1] > 0)
    if moving.sum() < 4:
        return False
    moving_ms = np.r_[0, np.cumsum(np.minimum(steps, 100) * moving)]
    # Samples 100 ms apart, so that noise from row to row does not pass for driving.
    grid = np.linspace(0, moving_ms[-1], max(11, int(moving_ms[-1] / 100)))
    change_mps = abs(np.diff(np.interp(grid, moving_ms, _without_spikes(speed_mps)))).sum()
    mean_accel_mps2, step = change_mps / (moving_ms[-1] / 1000), np.median(steps[moving])
    if step > 1.5:
        return bool(mean_accel_mps2 < 10)
    # 1 Hz is far commoner than 1 kHz, so that takes two hours at an all but steady speed.
    return bool(step > 0.9 and moving_ms[-1] > 7200 and mean_accel_mps2 < 3)


def stand_through_pauses(
    times: Column, t_s: Floats, speed_mps: Floats, max_gap_s: float | None
) -> tuple[Floats, Floats]:
    """Add rows that keep a car at rest through each pause in logging. Refuse a pause while it moves."""
    steps = np.diff(t_s)
    usual_s = np.quantile(steps, 0.5, method="lower")
    if max_gap_s is None:
        paused = (steps >= SHORTEST_PAUSE_S) & (steps > usual_s * (10 if len(t_s) >= FEWEST_LOGGED_ROWS else 60))
    else:
        paused = steps > max_gap_s
    faster_mps = np.maximum(speed_mps[1:], speed_mps[:-1])
    for row in np.flatnonzero(paused & (faster_mps > CREEP_MPS))[:1].tolist():
        pause = format_duration(ceil(steps[row]) * 1000)
        advice = f"Split the log there or, if the car drove on, set `max_gap: {pause}`"
        if abs(steps[row] - 3600) <= 2 * usual_s:
            advice += ". If the clock changed to summer time, give the times in UTC or with their offsets"
        raise times.error(row + 1, f"the log pauses for {pause} while the car moves: expected an earlier time", advice)
    rows = np.flatnonzero(paused & (faster_mps > 0))
    edge_s = np.minimum(1, steps[rows] / 3)
    at, rest_s = np.repeat(rows + 1, 2), np.column_stack([t_s[rows] + edge_s, t_s[rows + 1] - edge_s]).ravel()
    return np.insert(t_s, at, rest_s), np.insert(speed_mps, at, 0)


def _without_spikes(speed_mps: Floats) -> Floats:
    """The median of each speed and its two neighbours."""
    before, after = np.r_[speed_mps[0], speed_mps[:-1]], np.r_[speed_mps[1:], speed_mps[-1]]
    return np.clip(speed_mps, np.minimum(before, after), np.maximum(before, after))
