"""A sampled column reduced to its least, greatest and last value in each bin, so that no spike is lost."""

from itertools import chain

import numpy as np
from numpy.typing import NDArray

from sim.analysis.timeline.window import BINS, Flags, Window
from sim.conditions.arrow import integers, to_codes

Floats = NDArray[np.float64]


class Trace:
    """Of a column named as in a condition. With no name, or one that the recording lacks, it is empty."""

    def __init__(self, window: Window, name: str | None) -> None:
        self._low, self._high, self._last = np.full((3, BINS), np.nan)
        self._sampled = np.zeros(BINS, np.bool_)
        if name not in window.recording.columns:
            return
        column, stored = window.recording.columns[name], name.removeprefix("truth.")
        table = "context" if stored == name else "truth"
        for rows in chain(window.row_before(table, [stored]), window.batches(table, [stored])):
            t_ms = integers(rows["t_ms"])
            if t_ms[0] == window.from_ms:
                self._low[0] = self._high[0] = np.nan  # The row before the window ends as the window begins.
            self._add(window.bins(t_ms), to_codes(column, rows[stored]))

    def _add(self, bins: NDArray[np.int64], values: Floats) -> None:
        starts = np.flatnonzero(np.diff(bins, prepend=-1))
        at = bins[starts]
        self._low[at] = np.fmin(self._low[at], np.fmin.reduceat(values, starts))
        self._high[at] = np.fmax(self._high[at], np.fmax.reduceat(values, starts))
        self._last[at] = values[np.append(starts[1:], len(values)) - 1]
        self._sampled[at] = True

    @property
    def extremes(self) -> tuple[float, ...]:
        """The least and the greatest value, or nothing if there is no value."""
        return () if np.isnan(self._low).all() else (float(np.nanmin(self._low)), float(np.nanmax(self._high)))

    def line(self, *, held: bool) -> tuple[Floats, Floats]:
        """Places in bins, and values, which are NaN in a gap. A `held` value lasts until the next sample."""
        at = np.flatnonzero(self._sampled)
        low, high, last = self._low[at], self._high[at], self._last[at]
        until = np.append(at[1:], BINS) if held else np.append(at[:-1] + 1, BINS)
        places = np.column_stack((at + 0.25, at + 0.5, at + 0.75, until))
        return places.ravel(), np.column_stack((low, high, last, last)).ravel()

    def true(self) -> Flags:
        """The bins in which a boolean is true at any time."""
        latest = np.maximum.accumulate(np.where(self._sampled, np.arange(BINS), 0))
        return np.asarray(np.where(self._sampled, self._high, self._last[latest]) > 0)
