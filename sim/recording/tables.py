"""The tables of a recording, and the types of their columns."""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from sim.conditions import Column

TABLES = ("context", "truth", "hazards", "actions", "animations", "events", "draws", "episodes")
FIRST_IN_FORMAT = {"draws": 2}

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
