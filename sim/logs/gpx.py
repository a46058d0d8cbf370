"""GPX tracks: the speed that their positions give, their elevation, and what a device has added to each point."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC
from itertools import pairwise
from math import inf

import gpxpy
import numpy as np
from gpxpy.gpx import GPXException, GPXTrackPoint

from sim.errors import InputError, unknown
from sim.logs.column import Floats, Signal
from sim.logs.source import Request, read_text

MOST_MEGABYTES = 50
"""The library takes 25 times a file's size in memory."""


def read(request: Request) -> Iterator[Signal]:
    path = request.path
    text, _ = read_text(path, request.source.encoding, MOST_MEGABYTES)
    text = re.sub(r"^\s*<\?xml[^>]*>", "", text)  # It is decoded already.
    try:
        tracks = gpxpy.parse(text).tracks
    except (GPXException, ValueError) as error:
        cause = "this is no valid GPX" if "</gpx>" in text[-200:] else "the file is cut off before its closing </gpx>"
        raise InputError(f"{cause} ({error})", path) from None
    segments = [_by_time(segment.points) for track in tracks for segment in track.segments]
    for fix in (it for segment in segments for it in segment.values()):
        if not (abs(fix.latitude) <= 90 and abs(fix.longitude) <= 360):
            raise InputError(f"expected a place in degrees at {fix.time}, found {fix.latitude}, {fix.longitude}", path)
    timed: dict[float, GPXTrackPoint] = {}
    until_s = -inf
    for segment in sorted(filter(None, segments), key=min):
        for time_s, fix in segment.items():
            if time_s < until_s and (time_s not in timed or fix.distance_2d(timed[time_s])):
                raise InputError(f"two tracks cover the time {fix.time}. Keep one vehicle's", path)
        timed |= segment
        until_s = max(until_s, *segment)
    if len(timed) < 2:
        raise InputError(f"expected at least 2 track points with a time, found {len(timed)}. A route has none", path)
    t_s, fixes = np.array(sorted(timed)), [timed[it] for it in sorted(timed)]
    moved_m = np.array([later.distance_2d(earlier) for earlier, later in pairwise(fixes)], float)
    signals = {"speed": Signal.sampled(path, "speed", *_speeds(t_s, moved_m), "m/s", spans_pauses=True)}

    added: dict[str, dict[float, str]] = defaultdict(dict)
    for time_s, fix in zip(t_s, fixes, strict=True):
        leaves = {it.tag.rpartition("}")[2]: it.text for extension in fix.extensions for it in extension.iter()}
        for name, value in ({"elevation": fix.elevation, "speed": fix.speed} | leaves).items():
            if value is not None and (cell := str(value).strip()):
                added["device_speed" if name == "speed" else name][time_s] = cell
    for name, cells in added.items():
        signals[name] = Signal.sampled(path, name, list(cells), list(cells.values()), "m" * (name == "elevation"))
    for name in signals if request.picks is None else (str(pick.column) for pick in request.picks):
        if name not in signals:
            raise InputError(unknown("signal", name, signals), path)
        yield signals[name]


def _by_time(points: list[GPXTrackPoint]) -> dict[float, GPXTrackPoint]:
    return {it.time.replace(tzinfo=it.time.tzinfo or UTC).timestamp(): it for it in points if it.time}


def _speeds(t_s: Floats, moved_m: Floats) -> tuple[Floats, Floats]:
    """Times and speeds that have no jump, and cover each distance between two fixes exactly.

    At a fix the speed is the harmonic mean of its two legs', which is at most twice either. So the speed halfway along
    a leg, which makes up its distance, is never negative.
    """
    legs_mps = moved_m / np.diff(t_s)
    before, after = np.r_[legs_mps[0], legs_mps], np.r_[legs_mps, legs_mps[-1]]
    at_fix = 2 * before * after / np.maximum(before + after, 1e-9)
    halfway = np.maximum(2 * legs_mps - (at_fix[:-1] + at_fix[1:]) / 2, 0)
    between = np.arange(1, len(t_s))
    return np.insert(t_s, between, (t_s[:-1] + t_s[1:]) / 2), np.insert(at_fix, between, halfway)
