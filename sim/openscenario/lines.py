"""Lines in the plane: a road's reference line, a lane's centre or a trajectory, as the kernel's rows of points."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, cos, pi, sin
from typing import Any

import numpy as np

from sim.world.scripted import ALONG, HEADING, WHEN, X, Y, point_at
from sim.world.state import Floats

MOST_POINTS = 50_000
FINEST_TURN, LONGEST_CHORD_M = 0.01, 5.0
"""Between two points of a bend, which keeps the chord within 7 mm of it."""


def wrapped(angle: float) -> float:
    return (angle + pi) % (2 * pi) - pi


@dataclass(frozen=True, eq=False)
class Line:
    points: Floats

    @classmethod
    def through(cls, x_m: Floats, y_m: Floats, heading: Floats, when_s: Floats | float = 0.0) -> "Line":
        points = np.zeros((len(x_m), 5))
        points[1:, ALONG] = np.hypot(x_m[1:] - x_m[:-1], y_m[1:] - y_m[:-1]).cumsum()
        points[:, X], points[:, Y], points[:, HEADING], points[:, WHEN] = x_m, y_m, heading, when_s
        points[1:, HEADING] -= 2 * pi * np.rint((heading[1:] - heading[:-1]) / (2 * pi)).cumsum()
        return cls(points)

    @classmethod
    def straight(cls, x_m: float, y_m: float, heading: float, length_m: float = 1e6) -> "Line":
        end = x_m + length_m * cos(heading), y_m + length_m * sin(heading)
        return cls(np.array([[0, x_m, y_m, heading, 0], [length_m, *end, heading, 0]], np.float64))

    @cached_property
    def view(self) -> Any:
        """The points, for Python to read: several times quicker than from the array."""
        return self.points.data

    @property
    def end_m(self) -> float:
        return float(self.points[-1, ALONG])

    def shifted(self, by_m: float) -> "Line":
        """The same line, with distances counted from elsewhere."""
        return Line(self.points + np.array([by_m, 0, 0, 0, 0]))

    def at(self, along_m: float, offset_m: float = 0.0) -> tuple[float, float, float]:
        """x, y and the heading."""
        return point_at(self.view, along_m, offset_m)[:3]

    def when(self, along_m: float) -> float:
        return float(np.interp(along_m, self.points[:, ALONG], self.points[:, WHEN]))

    def reached(self, when_s: float) -> float:
        return float(np.interp(when_s, self.points[:, WHEN], self.points[:, ALONG]))

    @cached_property
    def _chords(self) -> Sequence[Floats]:
        """Of each: its first point's distance and place, its direction, and how far it reaches back and ahead."""
        places = self.points[:, X] + 1j * self.points[:, Y]
        lengths_m = np.diff(self.points[:, ALONG])
        kept = lengths_m > 1e-9 if lengths_m.max() > 1e-9 else np.arange(len(lengths_m)) == 0
        ways, behind_m, ahead_m = np.diff(places)[kept], np.zeros(kept.sum()), lengths_m[kept]
        behind_m[0], ahead_m[-1] = -np.inf, np.inf
        ways = np.exp(-1j * np.where(abs(ways) > 1e-9, np.angle(ways), self.points[0, HEADING]))
        return self.points[:-1, ALONG][kept], places[:-1][kept], ways, behind_m, ahead_m

    def project(self, x_m: float, y_m: float, near_m: float = 0.0) -> tuple[float, float]:
        """How far along it a point is, and how far to its left. Of several laps, on that nearest `near_m`."""
        begins_m, places, ways, behind_m, ahead_m = self._chords
        seen = (complex(x_m, y_m) - places) * ways
        feet_m = np.minimum(np.maximum(seen.real, behind_m), ahead_m)
        # The straight runs beyond its ends count only for what lies nearer to those ends than to the rest.
        own_m = np.minimum(np.maximum(begins_m + feet_m, self.points[0, ALONG]), self.end_m) - begins_m
        best = (abs(seen - own_m) + 1e-4 * abs(begins_m + own_m - near_m)).argmin()
        return float(begins_m[best] + feet_m[best]), float(seen[best].imag)


def stations(length_m: float, turn: float) -> Floats:
    """Where to put the points of a stretch that turns by up to so much in all."""
    count = max(length_m / LONGEST_CHORD_M, turn / FINEST_TURN) if turn else 1
    return np.linspace(0, length_m, min(max(ceil(count), 1), MOST_POINTS) + 1)


def clothoid(x_m: float, y_m: float, heading: float, length_m: float, first: float, last: float) -> Floats:
    """The points of a stretch whose curvature goes evenly from `first` to `last`, as that of a line or an arc does."""
    along_m = stations(length_m, max(abs(first), abs(last)) * length_m)

    def headings(at_m: Floats) -> Floats:
        return heading + at_m * (first + (last - first) * at_m / (2 * max(length_m, 1e-9)))

    ends, middles = np.exp(1j * headings(along_m)), np.exp(1j * headings((along_m[1:] + along_m[:-1]) / 2))
    chords = (ends[:-1] + 4 * middles + ends[1:]) / 6 * along_m[1]  # Simpson's rule
    places = complex(x_m, y_m) + np.concatenate(([0], chords.cumsum()))
    return np.column_stack((along_m, places.real, places.imag, headings(along_m), 0 * along_m))
