"""`sim.record`: a live stream of messages, written to a recording as it comes."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from math import inf
from pathlib import Path
from threading import Event
from typing import Any

from pydantic_core import from_json

from sim.animation.log import Entry
from sim.errors import InputError, inside
from sim.exchange.log import LogReader, LogWriter, recording_of_a_log
from sim.exchange.sources import StreamSource, find_source
from sim.exchange.validation import LineChecker
from sim.files.csv_header import LONGEST_LINE
from sim.files.durations import format_duration, parse_duration
from sim.recording import Recording
from sim.recording.format import INCOMPLETE
from sim.recording.writer import COMMIT_S
from sim.runtime.interrupts import on_interrupt
from sim.tools import Registry, load_registry

MOST_PENDING = 200_000
RETRY_S = 0.25
MOST_FAULTS_NAMED = 10


@dataclass(frozen=True)
class Captured:
    """The result of `record`."""

    recording: Recording
    messages: int
    skipped: int
    """Bad messages, which the recording lacks."""
    gaps: list[tuple[int, int]]
    """The times of the messages before and after each."""
    lost: bool
    """Whether it ended because the connection did not come back."""

    def to_data(self) -> dict[str, Any]:
        return vars(self) | {"recording": str(self.recording.path)}


def record(
    source: str,
    out: Path | str,
    *,
    tools: Path | str | Registry | None = None,
    duration: str | timedelta | None = None,
    retry: str | timedelta = "30s",
    overwrite: bool = False,
    say: Callable[[str], None] = print,
    progress: Callable[[int, int | None], None] | None = None,
) -> Captured:
    """Record the messages from `-`, `ws://HOST:PORT` or `mqtt://HOST:PORT/PREFIX`, as an import would.

    It ends with the stream, after `duration` of the stream's time, or at Ctrl-C. A connection that fails is tried
    again for `retry`. `say` is told of that, and of bad messages, which are skipped.
    """
    stream = find_source(source)
    with inside("duration"):
        duration_ms = None if duration is None else parse_duration(duration)
    with inside("retry"):
        retry_s = parse_duration(retry) / 1000
    registry, stop = tools if isinstance(tools, Registry) else load_registry(tools), Event()
    with recording_of_a_log(Path(out), registry, stream.name, "stream", overwrite) as writer, on_interrupt(stop.set):
        capture, lost = _Capture(writer, LogReader(stream.name, registry), LineChecker(registry), say), None
        try:
            with closing(_reconnecting(stream, retry_s, capture.log.note_loss, say)) as texts:
                for text in texts:
                    if not capture.take(text, duration_ms) or stop.is_set():
                        break
                    if progress and text and not capture.messages % 50:
                        progress(capture.length_ms, duration_ms)
        except ConnectionError as error:
            lost = error
        if not capture.log.has_content:
            raise lost or InputError("no `context` or `action` message came, so nothing is recorded", stream.name)
        capture.close(lost=bool(lost))
    if lost:
        say(f"error: {lost}")
    return Captured(Recording(out), capture.messages, capture.skipped, capture.log.gaps, bool(lost))


def _reconnecting(
    source: StreamSource, retry_s: float, note_loss: Callable[[], None], say: Callable[[str], None]
) -> Generator[str | bytes | None, None, None]:
    give_up_s = inf
    while True:
        try:
            with closing(source.connect()) as texts:
                for text in texts:
                    give_up_s = inf
                    yield text
            return
        except ConnectionError as error:
            note_loss()
            if retry_s and give_up_s == inf:
                give_up_s = time.monotonic() + retry_s
                say(f"No connection to {source.name}: {error}. Trying for {format_duration(round(retry_s * 1000))}")
            elif not retry_s or time.monotonic() >= give_up_s:
                raise ConnectionError(f"no connection to {source.name}: {error}") from None
        yield None
        time.sleep(RETRY_S)


class _Capture:
    """Commits what has come every COMMIT_S: between two instants, or when the stream is quiet."""

    def __init__(self, writer: LogWriter, log: LogReader, check: LineChecker, say: Callable[[str], None]) -> None:
        self._writer, self.log, self._check, self._say = writer, log, check, say
        self.messages = self.skipped = 0
        self._pending: list[Entry] = []
        self._commit_s = time.monotonic() + COMMIT_S

    @property
    def length_ms(self) -> int:
        return max(self.log.clock.now_ms - self.log.clock.first_ms, 0)

    def take(self, text: str | bytes | None, duration_ms: int | None) -> bool:
        """Returns whether to go on."""
        if text is None or not text.strip():
            self._commit_if_due()
            return True
        self.messages += 1
        log, before_ms = self.log, self.log.clock.now_ms
        try:
            message = self._parsed(text)
            t_ms: Any = message.get("t_ms") if isinstance(message, dict) else None
            if type(t_ms) in (int, float) and before_ms >= 0:
                if message.get("type") == "snapshot" and t_ms - log.clock.origin_ms < before_ms:
                    self._say(
                        "The stream's time went back, as in a seek or a new drive. The recording ends before that."
                    )
                    return False
                if duration_ms is not None and t_ms - log.clock.origin_ms > log.clock.first_ms + duration_ms:
                    log.clock.now_ms = log.clock.first_ms + duration_ms
                    return False
            entries = list(log.entries([(self.messages, t_ms, self._check(message))]))
        except InputError as error:
            self.skipped += 1
            if self.skipped <= MOST_FAULTS_NAMED:
                self._say(f"Skipped {error}")
            return True
        if log.clock.now_ms > before_ms:
            self._commit_if_due()
        self._pending += entries
        return not log.end_line

    def close(self, *, lost: bool) -> None:
        self._writer.write([*self._pending, *(self.log.mark_gap(self.log.clock.now_ms, None) if lost else ())])
        self._writer.close(self.log, INCOMPLETE if lost else None)

    def _parsed(self, text: str | bytes) -> Any:
        if len(text) >= LONGEST_LINE:
            raise InputError(f"a message must be shorter than {LONGEST_LINE:,} bytes", self.log.name, self.messages)
        try:
            return from_json(text)
        except ValueError as error:
            raise InputError(f"expected a JSON object: {error}", self.log.name, self.messages) from None

    def _commit_if_due(self) -> None:
        is_due = time.monotonic() >= self._commit_s or len(self._pending) >= MOST_PENDING
        if is_due and self._pending and self.log.has_content:
            self._writer.write(self._pending)
            self._writer.commit(self.log)
            self._pending, self._commit_s = [], time.monotonic() + COMMIT_S
