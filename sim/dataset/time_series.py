"""`sim.dataset.windows`: stretches of recorded signals, each with a label, as arrays or Parquet."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from datetime import timedelta
from itertools import groupby, pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.lib.format import dtype_to_descr, write_array_header_1_0
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sim import __version__
from sim.analysis.expectations.stretches import FOREVER_MS, ConditionTracker, Stretch, sample_blocks, scan_samples
from sim.conditions import parse_condition
from sim.conditions.series import Times
from sim.dataset.episodes import recorded_name
from sim.dataset.folder import new_folder
from sim.dataset.manifest import SPLITS
from sim.dataset.sources import Named, deal_splits
from sim.errors import InputError, inside, unknown
from sim.files.durations import format_duration, parse_duration
from sim.recording import Recording, load
from sim.recording.arrow import integers, to_codes
from sim.recording.format import EpisodeRow
from sim.recording.reader import first_ms_of

FILE, KIND, FORMAT_VERSION = "windows.json", "das-sim windows", 1
ENDINGS = {"npy": ("x.npy", "y.npy", "origin.npy"), "parquet": ("parquet",)}
ORIGIN = np.dtype([("recording", "i4"), ("episode", "i4"), ("driver", "i4"), ("t_ms", "i8")])
MOST_STEPS = 100_000
"""In a window and its horizon together."""
BLOCK_VALUES = 2**20
"""About so many numbers are held at once, however long the recording is."""

Time = str | timedelta
Values = NDArray[np.float32]


@dataclass(frozen=True)
class Windowed:
    """What `windows` wrote. The counts are by split."""

    path: Path
    shape: tuple[int, int]
    """Of one window: its steps and its signals."""
    windows: dict[str, int]
    drivers: dict[str, int]
    mean_label: dict[str, float | None]
    """For a condition or a hazard, the share of windows that have it ahead."""
    warnings: list[str]

    def to_data(self) -> dict[str, Any]:
        return asdict(self) | {"path": str(self.path)}


class _Grid(NamedTuple):
    """The windows' measures. All but the first count steps."""

    step_ms: int
    length: int
    stride: int
    ahead: int


class _Piece(NamedTuple):
    """Consecutive samples of one episode, with a row of `values` for each."""

    episode: int
    t_ms: Times
    values: Values


class _Block(NamedTuple):
    """Some windows of one episode."""

    x: Values
    y: Values
    origin: NDArray[Any]


def windows(
    recordings: Named | Sequence[Named],
    out: str | Path,
    *,
    signals: str | Sequence[str],
    label: str | None = None,
    hazard: str | None = None,
    length: Time = "3s",
    stride: Time = "1s",
    ahead: Time = "0",
    step: Time = "100ms",
    format: str = "npy",
    driver: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Windowed:
    """Cut recordings into windows of `signals`, which are named as in conditions. Memory stays flat.

    A `label` that is a name gives its value `ahead` of the window's end. A `label` that is a condition, or a kind of
    `hazard`, gives 1 if that begins within `ahead`; a window at whose end it already holds is then left out.
    No driver is in two splits. `driver` is a parameter that tells them apart, where the replicate does not.
    """
    opened = [load(it) for it in ([recordings] if isinstance(recordings, Named) else recordings)]
    names = [it.strip() for it in signals.split(",")] if isinstance(signals, str) else list(signals)
    if not opened or not names or len(set(names)) < len(names):
        raise InputError("expected at least one recording, and at least one signal, each named once")
    if (label is None) == (hazard is None):
        raise InputError("give either a label or a hazard", field="label")
    if format not in ENDINGS:
        raise InputError(unknown("format", format, ENDINGS), field="format")
    grid = _grid(step, length=length, stride=stride, ahead=ahead)
    cutters = [_Cutter(recording, names, label, hazard, grid) for recording in opened]
    if any(cutter.choices != cutters[0].choices for cutter in cutters):
        raise InputError("these recordings code a signal in different ways, as their tools differ")
    episodes = [{it["episode"]: EpisodeRow(**it) for it in each.table("episodes").to_pylist()} for each in opened]
    driver_of = {
        (at, episode): _driver_of(opened[at], row, driver)
        for at, rows in enumerate(episodes)
        for episode, row in rows.items()
    }
    split_of = deal_splits(driver_of.values(), seed)
    numbers = {name: at for at, name in enumerate(split_of)}
    counts, sums, drivers = Counter[str](), dict.fromkeys(SPLITS, 0.0), {split: set[str]() for split in SPLITS}

    with new_folder(Path(out), "set of windows", _files_in, _files(format), overwrite) as folder:
        with ExitStack() as stack:
            writer = _array_writer if format == "npy" else _parquet_writer
            writers = {split: stack.enter_context(writer(folder, split, names, grid.length)) for split in SPLITS}
            cut = ((at, *it) for at, cutter in enumerate(cutters) for it in cutter.episodes(episodes[at]))
            for done, (at, row, blocks) in enumerate(cut, 1):
                split = split_of[name := driver_of[at, row.episode]]
                for block in blocks:
                    block.origin["recording"], block.origin["driver"] = at, numbers[name]
                    writers[split](block)
                    counts[split] += len(block.y)
                    sums[split] += float(block.y.sum(dtype=np.float64))
                    drivers[split].add(name)
                if progress:
                    progress(done, len(driver_of))
        if not counts:
            needed = format_duration((grid.length - 1 + grid.ahead) * grid.step_ms)
            raise InputError(f"there is no window: one needs {needed} of an episode, and a label that has a value")
        warnings = [
            f"{it} is empty: it needs drivers of its own, which `sim sweep` gives" for it in SPLITS if not counts[it]
        ]
        if not any(sums.values()):
            warnings.append("every label is 0, so there is nothing to learn; record drives in which this happens")
        result = Windowed(
            path=Path(out),
            shape=(grid.length, len(names)),
            windows={split: counts[split] for split in SPLITS},
            drivers={split: len(drivers[split]) for split in SPLITS},
            mean_label={split: sums[split] / counts[split] if counts[split] else None for split in SPLITS},
            warnings=warnings,
        )
        manifest = {
            "kind": KIND,
            "format_version": FORMAT_VERSION,
            "product_version": __version__,
            "format": format,
            "signals": names,
            "choices": cutters[0].choices,
            "label": label,
            "hazard": hazard,
            "steps": grid._asdict(),
            **{key: it for key, it in asdict(result).items() if key != "path"},
            "recordings": [it.path.name for it in opened],
            "driver_names": [*numbers],
        }
        (folder / FILE).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
    return result


def _grid(step: Time, **times: Time) -> _Grid:
    with inside("step"):
        if not (step_ms := parse_duration(step)):
            raise InputError("expected a duration above 0")
    steps = {}
    for name, time in times.items():
        with inside(name):
            steps[name], rest_ms = divmod(parse_duration(time), step_ms)
            if rest_ms or not (steps[name] or name == "ahead"):
                raise InputError(f"expected one or more whole steps of {format_duration(step_ms)}")
    if steps["length"] + steps["ahead"] > MOST_STEPS:
        raise InputError(f"a window and its horizon have more than the limit of {MOST_STEPS:,} steps", field="length")
    return _Grid(step_ms, **steps)


def _driver_of(recording: Recording, row: EpisodeRow, parameter: str | None) -> str:
    """A replicate has the same driver in every recording, whatever the policy and the settings."""
    if parameter is None:
        return recorded_name(recording, row)
    if parameter not in (parameters := json.loads(row.parameters or "{}")):
        raise InputError(unknown(f"parameter of {row.scenario}", parameter, parameters), field="driver")
    return str(parameters[parameter])


class _Resampler:
    """One episode's values at given times, read forwards. Each value holds until the next sample."""

    def __init__(self, pieces: Iterator[_Piece], width: int) -> None:
        self._pieces = pieces
        self._t_ms, self._values = np.array([-1]), np.full((1, width), np.nan, np.float32)

    def at(self, t_ms: Times) -> Values:
        found, done = np.empty((len(t_ms), self._values.shape[1]), np.float32), 0
        while done < len(t_ms):
            piece = next(self._pieces, None) if self._t_ms[-1] <= t_ms[done] else ()
            if piece:
                self._t_ms = np.append(self._t_ms[-1], piece.t_ms)
                self._values = np.concatenate((self._values[-1:], piece.values))
            end = len(t_ms) if piece is None else int(t_ms.searchsorted(self._t_ms[-1]))
            found[done:end] = self._values[self._t_ms.searchsorted(t_ms[done:end], "right") - 1]
            done = max(done, end)
        return found


class _Cutter:
    """Cuts one recording's episodes into windows."""

    def __init__(
        self, recording: Recording, signals: Sequence[str], label: str | None, hazard: str | None, grid: _Grid
    ) -> None:
        self._recording, self._signals, self._hazard, self._grid = recording, signals, hazard, grid
        columns, self._first_ms = recording.columns, first_ms_of(recording)
        self._quantity = label if label in columns else None
        with inside("label"):
            self._condition = parse_condition(label, columns) if label is not None and not self._quantity else None
        kinds = sorted({it.hazard.kind for it in recording.registry.sensors.tools.values() if it.hazard})
        if hazard is not None and hazard not in kinds:
            raise InputError(unknown("kind of hazard", hazard, kinds), field="hazard")
        self._read = named = [*signals, *([self._quantity] if self._quantity else [])]
        for name in named:
            if name not in columns:
                raise InputError(unknown("signal", name, columns), field="signals")
            if columns[name].kind in ("text", "object"):
                raise InputError(f"{name} is no number, and cannot be put in an array", field="signals")
        self.choices = {name: columns[name].choices for name in named if columns[name].choices}
        """An enum is stored as the position of its value among these."""
        used = [*named, *(self._condition.names() if self._condition else ())]
        if (hazard or any(it.startswith("truth.") for it in used)) and not recording.row_count("truth"):
            raise InputError("this recording has no truth and no hazards; name only Context fields", recording.path)

    def episodes(self, rows: Mapping[int, EpisodeRow]) -> Iterator[tuple[EpisodeRow, Iterator[_Block]]]:
        """Each episode that has samples, with its windows. Use those before taking the next."""
        stretches_of = self._stretches(rows)
        for episode, pieces in groupby(self._pieces(), attrgetter("episode")):
            if row := rows.get(episode):
                yield row, self._blocks(row, _Resampler(pieces, len(self._read)), stretches_of(episode))

    def _stretches(self, episodes: Iterable[int]) -> Callable[[int], list[Stretch]]:
        """By episode, when the condition or the hazard holds: at any sample, and not only at the windows' steps."""
        if self._condition:
            tracker = ConditionTracker(self._condition)
            scan_samples(self._recording, dict.fromkeys(episodes, (tracker,)), None)
            return tracker.stretches
        hazards = defaultdict[int, list[Stretch]](list)
        for rows in self._recording.batches("hazards", ["episode", "t_ms", "end_ms", "kind"]) if self._hazard else ():
            for it in rows.to_pylist():
                if it["kind"] == self._hazard:
                    hazards[it["episode"]].append((it["t_ms"], it["end_ms"] or FOREVER_MS))
        return hazards.__getitem__

    def _pieces(self) -> Iterator[_Piece]:
        """One pass over the recording, since many short episodes share a row group."""
        columns = self._recording.columns
        for block in sample_blocks(self._recording, self._read, None):
            episodes, t_ms = integers(block["episode"]), integers(block["t_ms"])
            values = np.stack([to_codes(columns[it], block[it]) for it in self._read], axis=1, dtype=np.float32)
            for start, stop in pairwise([0, *np.flatnonzero(np.diff(episodes)) + 1, len(episodes)]):
                yield _Piece(int(episodes[start]), t_ms[start:stop], values[start:stop])

    def _blocks(self, row: EpisodeRow, resampler: _Resampler, stretches: list[Stretch]) -> Iterator[_Block]:
        (step_ms, length, stride, ahead), width = self._grid, len(self._signals)
        onsets_ms, ends_ms = np.sort(np.array(stretches, np.int64).reshape(-1, 2), axis=0).T
        block_ms = step_ms * (BLOCK_VALUES // (width * (length // stride + 1)) + 1)
        kept, first = np.empty((0, len(self._read)), np.float32), 0
        for from_ms in range(self._first_ms, row.duration_ms + 1, block_ms):
            steps_ms = np.arange(from_ms, min(from_ms + block_ms, row.duration_ms + 1), step_ms)
            kept = np.concatenate((kept, resampler.at(steps_ms)))
            last = np.arange(-first % stride + length - 1, len(kept) - ahead, stride)
            last_ms = self._first_ms + (first + last) * step_ms
            y = kept[last + ahead, -1] if self._quantity else _labels(onsets_ms, ends_ms, last_ms, ahead * step_ms)
            if (labelled := ~np.isnan(y)).any():
                origin = np.zeros(labelled.sum(), ORIGIN)
                origin["episode"], origin["t_ms"] = row.episode, last_ms[labelled]
                x = sliding_window_view(kept[:, :width], length, axis=0)[last[labelled] - length + 1]
                yield _Block(x.transpose(0, 2, 1), y[labelled], origin)
            spent = max(len(kept) - (length + ahead - 1), 0)
            kept, first = kept[spent:], first + spent


def _labels(onsets_ms: Times, ends_ms: Times, last_ms: Times, ahead_ms: int) -> Values:
    """Whether a stretch begins within `ahead_ms`, or NaN during one. With nothing ahead, whether it is during one."""
    begun = onsets_ms.searchsorted(last_ms, "right")
    during = begun > ends_ms.searchsorted(last_ms, "right")
    labels = np.where(during, np.nan, onsets_ms.searchsorted(last_ms + ahead_ms, "right") > begun)
    return (labels if ahead_ms else during).astype(np.float32)


@contextmanager
def _array_writer(folder: Path, split: str, signals: Sequence[str], steps: int) -> Iterator[Callable[[_Block], None]]:
    """Three .npy files. NumPy leaves room in a header for the first axis to grow, so it can be written again."""
    empty = np.empty((0, steps, len(signals)), np.float32), np.empty(0, np.float32), np.empty(0, ORIGIN)
    count = 0

    def write_headers(files: Sequence[BinaryIO]) -> None:
        for file, array in zip(files, empty, strict=True):
            file.seek(0)
            header = {"descr": dtype_to_descr(array.dtype), "fortran_order": False, "shape": (count, *array.shape[1:])}
            write_array_header_1_0(file, header)

    def write(block: _Block) -> None:
        nonlocal count
        count += len(block.y)
        for file, array in zip(files, block, strict=True):
            file.write(array.tobytes())

    with ExitStack() as stack:
        files = [stack.enter_context((folder / f"{split}.{ending}").open("wb")) for ending in ENDINGS["npy"]]
        write_headers(files)
        yield write
        write_headers(files)


@contextmanager
def _parquet_writer(folder: Path, split: str, signals: Sequence[str], steps: int) -> Iterator[Callable[[_Block], None]]:
    origin = {name: pa.from_numpy_dtype(ORIGIN[name]) for name in ORIGIN.names or ()}
    schema = pa.schema(origin | {"label": pa.float32()} | dict.fromkeys(signals, pa.list_(pa.float32(), steps)))
    pending: list[_Block] = []
    size = 0

    def flush() -> None:
        x, y, origins = map(np.concatenate, zip(*pending, strict=True))
        lists = [pa.FixedSizeListArray.from_arrays(x[:, :, at].ravel(), steps) for at in range(len(signals))]
        file.write_table(pa.table([*(origins[name].copy() for name in origin), y, *lists], schema=schema))
        pending.clear()

    def write(block: _Block) -> None:
        nonlocal size
        size = block.x.size + (size if pending else 0)
        pending.append(block)
        if size >= BLOCK_VALUES:
            flush()

    with pq.ParquetWriter(folder / f"{split}.parquet", schema, compression="zstd") as file:
        yield write
        if pending:
            flush()


def _files(format: str) -> list[str]:
    return [FILE, *(f"{split}.{ending}" for split in SPLITS for ending in ENDINGS[format])]


def _files_in(folder: Path) -> list[str]:
    try:
        manifest = json.loads((folder / FILE).read_bytes())
        if manifest["kind"] == KIND:
            return _files(manifest["format"])
    except (OSError, ValueError, LookupError, TypeError):
        pass
    raise InputError(f"not a set of windows: it has no readable {FILE}", folder)
