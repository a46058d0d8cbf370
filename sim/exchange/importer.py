"""Another program's log as a recording, with a verdict on what it showed."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from sim.errors import InputError
from sim.exchange.conformance import TOLERANCE_MS, Conformance, Finding, LoggedAnimations, check_conformance
from sim.exchange.delivery import check_delivery
from sim.exchange.formats import format_of
from sim.exchange.lines import Lines
from sim.exchange.log import LogReader, recording_of_a_log
from sim.exchange.validation import (
    CheckedLine,
    LineChecker,
)
from sim.playback.messages import Messages
from sim.recording import Recording
from sim.recording.reader import first_ms_of
from sim.runtime.garbage import collecting_only_new_garbage
from sim.tools import Registry, load_registry


@dataclass(frozen=True)
class Imported:
    """The result of `import_log`."""

    recording: Recording | None
    """None if only a verdict was asked for, or if the log that failed holds nothing to record."""
    conformance: Conformance
    rejections: list[str]
    """The first few calls that fail their schemas although the log gives them no error, by line and field."""

    @property
    def findings(self) -> list[Finding]:
        return self.conformance.findings

    def to_data(self) -> dict[str, Any]:
        data: dict[str, Any] = {"recording": None}
        if recording := self.recording:
            data = {
                "recording": str(recording.path),
                "duration_ms": recording.episode().duration_ms - first_ms_of(recording),
                "samples": recording.row_count("context"),
                "calls": recording.row_count("actions"),
                "animation_events": recording.row_count("animations"),
            }
        return data | {"rejections": self.rejections, "conformance": self.conformance.to_data()}


def import_log(
    file: Path | str,
    out: Path | str | None = None,
    *,
    against: Recording | Path | str | None = None,
    tools: Path | str | Registry | None = None,
    tolerance_ms: int = TOLERANCE_MS,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
    **sent: Any,
) -> Imported:
    """Record a .jsonl, .csv or .mcap log to `out`, with the animations that the rules call for.

    The log's own animation events, if it has any, are judged against those. With `against`, the whole log is judged
    against that recording's messages, of which `episode`, `from_ms`, `until_ms` and `only` say what was sent.
    `progress` is told how many bytes are read, of how many. A bad line raises InputError, and leaves `out` as it was.
    """
    path = Path(file)
    format_ = format_of(path, reading=True)
    if tolerance_ms < 0:
        raise InputError(f"expected 0 or more, got {tolerance_ms}", field="tolerance_ms")
    if against is None and sent:
        raise InputError("this says what was sent; name that recording with --against", field=next(iter(sent)))
    if against is None and out is None:
        raise InputError("expected --out for the recording, or --against to test a frontend's log")
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}", path) from None
    messages, size = None if against is None else Messages(against, **sent), path.stat().st_size
    if messages and out is not None and Path(out).resolve() == messages.recording.path.resolve():
        raise InputError("this is the recording that the log is held against; choose another folder", field="out")
    if messages and tools is None:
        tools = messages.recording.registry
    registry = tools if isinstance(tools, Registry) else load_registry(tools)

    def lines() -> Lines[CheckedLine]:
        read: Callable[..., Lines[CheckedLine]] = format_.load().read
        return read(path, registry, LineChecker(registry), lambda done: progress and progress(done, size))

    with TemporaryFile() as scratch, collecting_only_new_garbage():
        verdict = messages and check_delivery(messages, path, lines(), tolerance_ms)
        logged, recording = LoggedAnimations(scratch), None
        log = LogReader(path, registry, logged)
        if out is not None:
            with recording_of_a_log(Path(out), registry, path.name, path.stem, overwrite) as writer:
                # There is no commit, so that a fault on the last line still leaves nothing behind.
                writer.write(log.entries(lines()))
                if log.has_content:
                    writer.close(log)
                    recording = Recording(out)
        if not verdict:
            if not recording:
                raise InputError("expected at least one `context` or `action` message, and found none", path)
            verdict = check_conformance(recording, logged, tolerance_ms)
        return Imported(recording, verdict, log.rejections)
