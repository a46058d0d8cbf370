"""The recording format: its tables, and manifest.json.

The manifest says which parts count, and holds all that is needed to read and to repeat the run.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, get_args

import pyarrow as pa

from sim import __version__
from sim.conditions import Column, Kind
from sim.errors import InputError, Place
from sim.tools import Registry

TABLES = ("context", "truth", "actors", "hazards", "actions", "animations", "events", "draws", "episodes")
FIRST_IN_FORMAT = {"actors": 2, "draws": 2}

INCOMPLETE = "incomplete"
"""The outcome of an episode that was still running when its recording was last committed."""
UNFINISHED = (INCOMPLETE, "error")
"""The outcomes of episodes that did not run to their end."""

_INTEGER, _TEXT = pa.int64(), pa.string()
_SAMPLE_TYPES = {"number": pa.float64(), "integer": _INTEGER, "boolean": pa.bool_()}


@dataclass(slots=True)
class Hazard:
    episode: int
    t_ms: int
    kind: str
    tool: str
    end_ms: int | None = None


@dataclass(slots=True)
class EpisodeRow:
    episode: int
    scenario: str
    seed: int | None
    replicate: int | None
    start: str | None
    """The date and time of `t_ms` 0. None for an imported log that gives none."""
    parameters: str
    duration_ms: int = 0
    """The `t_ms` of its end, which is its length unless it is an imported log that begins after 0."""
    outcome: str = INCOMPLETE


def _schema(**types: pa.DataType) -> pa.Schema:
    return pa.schema({"episode": _INTEGER, **types})


def _sequenced(**types: pa.DataType) -> pa.Schema:
    return _schema(t_ms=_INTEGER, seq=_INTEGER, **types)


ROW_SCHEMAS = {
    "actors": pa.schema(
        it.with_nullable(False)  # which is quicker to write
        for it in _schema(
            t_ms=_INTEGER,
            actor=_TEXT,
            **dict.fromkeys(("s_m", "d_m", "speed_mps"), pa.float64()),
            kind=_TEXT,
            **dict.fromkeys(("length_m", "width_m", "heading_deg"), pa.float64()),
        )
    ),
    "hazards": _schema(t_ms=_INTEGER, kind=_TEXT, tool=_TEXT, end_ms=_INTEGER),
    "actions": _sequenced(tool=_TEXT, arguments=_TEXT, cause=_TEXT, observed_ms=_INTEGER, error=_TEXT),
    "animations": _sequenced(
        tool=_TEXT, layer=_TEXT, event=_TEXT, severity=_INTEGER, emphasis=pa.bool_(), reason=_TEXT
    ),
    "events": _sequenced(name=_TEXT, detail=_TEXT),
    "draws": _schema(t_ms=_INTEGER, name=_TEXT, quantile=pa.float64()),
    "episodes": _schema(
        scenario=_TEXT,
        seed=_INTEGER,
        replicate=_INTEGER,
        start=_TEXT,
        parameters=_TEXT,
        duration_ms=_INTEGER,
        outcome=_TEXT,
    ),
}


def schemas(context: Iterable[Column], truth: Iterable[Column]) -> dict[str, pa.Schema]:
    """Every table's schema, as a reader sees it."""

    def sampled(columns: Iterable[Column]) -> pa.Schema:
        fields = [pa.field(it.name, _SAMPLE_TYPES.get(it.kind, _TEXT), it.nullable) for it in columns]
        return pa.schema([*_schema(t_ms=_INTEGER), *fields])

    return {"context": sampled(context), "truth": sampled(truth), **ROW_SCHEMAS}


FILE = "manifest.json"
FORMAT = "das-sim recording"
FORMAT_VERSION = 2
FORMAT_1_SENSORS = Path(__file__).with_name("format_1_sensors.json")
"""Format 1 did not keep its sensor table. This is the one that all its recordings ran with, and it never changes."""

Manifest = dict[str, Any]

_PART = re.compile(rf"({'|'.join(TABLES)})/part-\d+\.parquet")

# What readers rely on. `?` marks a key that may be absent, and `*` stands for every key.
_SHAPE = {
    "complete": bool,
    "parts": list,
    "truth": [{"name": str, "kind": set(get_args(Kind)), "choices": [str], "ordered": bool, "unit": str}],
    "tools": {"context": list, "actions": list, "triggers": {"severities": list, "tools": {"*": dict}}},
    "seed?": int | None,
    "first_ms?": int,
    "shadow_of?": {"recording": str, "policy": str | None},
    "scenarios?": [{"name": str, "logged?": [str], "file": {"sensors?": dict | str, "expect?": [dict]}}],
    "policy?": {"name": str, "file?": {"parameters": dict, "rules": {"*": {"when": str}}}},
}


def part_path(table: str, number: int) -> str:
    return f"{table}/part-{number:06}.parquet"


def new_manifest(registry: Registry, truth: Iterable[Column], **inputs: Any) -> Manifest:
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "complete": False,
        "product_version": __version__,
        **inputs,
        "parts": [],
        "truth": [asdict(column) for column in truth],
        "tools": registry.to_data(),
        "sensors": registry.sensors.data,
    }


def truth_columns(manifest: Manifest) -> list[Column]:
    return [Column(it["name"], it["kind"], tuple(it["choices"]), it["ordered"], it["unit"]) for it in manifest["truth"]]


def read_manifest(folder: Path) -> Manifest:
    path = folder / FILE
    if not path.is_file():
        problem = f"not a recording: it has no {FILE}" if folder.exists() else "there is no such recording"
        raise InputError(problem, folder)
    try:
        manifest: Manifest = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}", path) from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise InputError("not the manifest of a recording", path)
    if manifest.get("format_version") not in (1, FORMAT_VERSION):
        raise InputError(
            f"the recording has format_version {manifest.get('format_version')}, and das-sim {__version__} reads "
            f"up to {FORMAT_VERSION}; a newer das-sim opens it",
            path,
        )
    shape = _SHAPE if manifest["format_version"] == 1 else _SHAPE | {"sensors": dict}
    if place := next(_damage(manifest, shape, ()), None):
        raise InputError("this field is missing or damaged", path, place=place)
    for part in manifest["parts"]:
        if not _PART.fullmatch(str(part)):
            raise InputError(f"{part!r} is not a part inside the recording's folder", path, field="parts")
    return manifest


def _damage(data: Any, shape: Any, place: Place) -> Iterator[Place]:
    """Where `data` is not of `shape`. Importing pydantic for this would slow every command that opens a recording."""
    if isinstance(shape, dict) and isinstance(data, dict):
        for pattern, inner in shape.items():
            for key in data if pattern == "*" else [pattern.removesuffix("?")]:
                if key in data:
                    yield from _damage(data[key], inner, (*place, key))
                elif key == pattern:
                    yield (*place, key)
    elif isinstance(shape, list) and isinstance(data, list):
        for index, item in enumerate(data):
            yield from _damage(item, shape[0], (*place, index))
    elif isinstance(shape, set):
        if not isinstance(data, str) or data not in shape:
            yield place
    elif isinstance(shape, dict | list) or not isinstance(data, shape):
        yield place
