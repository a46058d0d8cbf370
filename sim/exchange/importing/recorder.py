"""A log, written as a recording."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from sim.analysis.extent import first_ms_of
from sim.errors import InputError
from sim.exchange.formats import format_of
from sim.exchange.importing.conformance import TOLERANCE_MS, Conformance, Finding, Testimony, judge
from sim.recording import Recording
from sim.recording.folder import claim
from sim.recording.manifest import new_manifest
from sim.recording.tables import EpisodeRow
from sim.recording.writer import Writer
from sim.runtime.garbage import collecting_only_new_garbage
from sim.tools import Registry, load_registry


@dataclass(frozen=True)
class Imported:
    recording: Recording
    conformance: Conformance
    rejections: list[str]
    """The first few calls that fail their schemas although the log gives them no error, by line and field."""

    @property
    def findings(self) -> list[Finding]:
        return self.conformance.findings

    def to_data(self) -> dict[str, Any]:
        recording = self.recording
        return {
            "recording": str(recording.path),
            "duration_ms": recording.episode().duration_ms - first_ms_of(recording),
            "samples": recording.row_count("context"),
            "calls": recording.row_count("actions"),
            "animation_events": recording.row_count("animations"),
            "rejections": self.rejections,
            "conformance": self.conformance.to_data(),
        }


def import_log(
    file: Path | str,
    out: Path | str,
    *,
    tools: Path | str | Registry | None = None,
    tolerance_ms: int = TOLERANCE_MS,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Imported:
    """Record a .jsonl, .csv or .mcap log to `out`, with the animations that the rules call for.

    The log's own animation events, if it has any, are judged against those. `progress` is told how many bytes are
    read, of how many. A bad line raises InputError, and leaves `out` as it was.
    """
    from sim.animation.log import LogAnimator
    from sim.exchange.importing.checking import Checker
    from sim.exchange.importing.entries import Log

    path = Path(file)
    format_ = format_of(path, reading=True)
    if tolerance_ms < 0:
        raise InputError(f"expected 0 or more, got {tolerance_ms}", field="tolerance_ms")
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}", path) from None
    registry, size = tools if isinstance(tools, Registry) else load_registry(tools), path.stat().st_size
    with TemporaryFile() as scratch, collecting_only_new_garbage():
        testimony = Testimony(scratch)
        log, animator = Log(path, registry, testimony), LogAnimator(registry)
        lines = format_.read(path, registry, Checker(registry), lambda done: progress(done, size) if progress else None)
        entries = log.entries(lines)
        opening = list(islice(entries, 1))  # The manifest needs the time of the first line.
        manifest = new_manifest(
            registry, truth=[], seed=None, scenarios=[], imported_from=path.name, first_ms=log.clock.first_ms
        )
        with claim(Path(out), manifest, overwrite=overwrite) as folder:
            # There is no checkpoint, so that a fault on the last line still leaves nothing behind.
            writer = Writer(folder, list(registry.columns.values()), [])
            for block in animator.feed(chain(opening, entries)):
                writer.part.add_samples(block.samples)
                writer.part.add_rows(0, block.rows)
            block = animator.end(log.clock.now_ms)
            writer.part.add_samples(block.samples)
            writer.part.add_rows(0, block.rows)
            start = log.clock.start or log.start
            writer.part.episodes.append(EpisodeRow(0, path.stem, None, None, start, "{}", log.clock.now_ms, "imported"))
            writer.close()
        recording = Recording(out)
        return Imported(recording, judge(recording, testimony, tolerance_ms), log.rejections)
