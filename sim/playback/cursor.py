"""A place in an episode's messages, which only moves forward."""

from bisect import bisect_right

import polars as pl

from sim.playback.messages import Message, Messages, Reason
from sim.tools.tool import to_json


class Cursor:
    """Gives out whole instants as JSON text with `play_ms`. All up to and including `t_ms` has been given."""

    def __init__(self, messages: Messages, reason: Reason, t_ms: int, play_ms: int) -> None:
        self.t_ms = t_ms
        self.offset_ms = play_ms - t_ms
        self.opened = self.ended = False
        """Whether the snapshot, and the end, have been given."""
        self._messages, self._reason = messages, reason
        self._frames = messages.after(t_ms, reason)
        self._times_ms: list[int] = []
        self._lines: list[str] = []
        self._at = 0

    @property
    def play_ms(self) -> int:
        return self.t_ms + self.offset_ms

    def next_ms(self) -> int:
        """When the next message is due. It may have to be read first."""
        if self._at == len(self._lines):
            if (frame := next(self._frames, None)) is None:
                return self._messages.until_ms
            play_ms = pl.col("t_ms") + self.offset_ms
            stamped = pl.concat_str(pl.col("line").str.strip_suffix("}"), pl.lit(',"play_ms":'), play_ms, pl.lit("}"))
            self._times_ms, self._lines = frame["t_ms"].to_list(), frame.select(stamped).to_series().to_list()
            self._at = 0
        return self._times_ms[self._at]

    def open(self) -> list[str]:
        """The snapshot. After `begin`, the events of its instant come with it."""
        lines = [self.stamp(self._messages.snapshot(self.t_ms, self._reason))]
        self.opened = True
        return lines + (self.advance(self.t_ms, 1) if self._reason == "begin" else self._ending())

    def advance(self, to_ms: int, most: int) -> list[str]:
        """Move towards `to_ms`, and stop after the instant in which `most` messages are reached."""
        self.next_ms()
        if (start := self._at) < len(self._lines):
            to_ms = min(to_ms, self._times_ms[min(start + most, len(self._lines)) - 1])
            self._at = bisect_right(self._times_ms, to_ms, start)
        self.t_ms = max(self.t_ms, min(to_ms, self._messages.until_ms))
        return self._lines[start : self._at] + self._ending()

    def stamp(self, message: Message) -> str:
        return to_json({**message, "play_ms": message["t_ms"] + self.offset_ms})

    def _ending(self) -> list[str]:
        self.ended = self.t_ms == self._messages.until_ms
        return [self.stamp(self._messages.end())] if self.ended else []
