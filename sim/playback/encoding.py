"""Rows of a recording's tables as the JSON text of their messages, a column at a time."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

import polars as pl

from sim.conditions import Column, Kind
from sim.tools.tool import to_json

_SAMPLE_ORDER = {"context": -2, "truth": -1}
"""Within an instant, samples come before the rows that have a `seq`."""

_NO_TEXT = pl.lit(None, pl.String)


class SampleEncoder:
    """Gives a message for each tool whose state differs from that in the sample before."""

    def __init__(self, type_: str, fields_by_tool: Mapping[str | None, Mapping[str, Column]]) -> None:
        """Each tool's fields are given by their keys in its state. Truth is one tool, None."""
        self._changes, self._states = [], []
        for tool, fields in fields_by_tool.items():
            whole, changed = pl.struct(column.name for column in fields.values()), pl.col(name := tool or type_)
            self._changes.append(whole.ne_missing(whole.shift()).alias(name))
            state = _object(_field(key, it.kind, pl.col(it.name).filter(changed)) for key, it in fields.items())
            # As lists, all tools fit in one query. A query for each would take twice as long.
            self._states.append(pl.struct(pl.col("t_ms").filter(changed), state=state).implode().alias(name))
        # A tool's name is letters, digits and underscores, so it needs no escaping.
        named = [pl.lit(',"tool":"'), pl.col("tool"), pl.lit('"')] if type_ == "context" else []
        tools = pl.col("tool") if named else _NO_TEXT
        head = pl.lit(f'{{"type":"{type_}","t_ms":')
        line = pl.concat_str(head, "t_ms", *named, pl.lit(',"state":'), "state", pl.lit("}"))
        self._columns = _columns(type_, pl.lit(_SAMPLE_ORDER[type_], pl.Int64), tools, line, pl.col("state"))

    def __call__(self, samples: pl.DataFrame) -> pl.DataFrame:
        """The first sample is only what the second is compared with."""
        lists = samples.with_columns(self._changes).slice(1).select(self._states)
        return lists.unpivot(variable_name="tool").explode("value").drop_nulls().unnest("value").select(self._columns)


def sample_encoder(type_: str, fields_by_tool: Mapping[str | None, Mapping[str, Column]]) -> SampleEncoder:
    """A kept one, if there is: to build its expressions takes half the time of a seek."""
    return _kept_encoder(type_, tuple((tool, tuple(fields.items())) for tool, fields in fields_by_tool.items()))


@lru_cache(maxsize=8)
def _kept_encoder(type_: str, tools: tuple[tuple[str | None, tuple[tuple[str, Column], ...]], ...]) -> SampleEncoder:
    return SampleEncoder(type_, {tool: dict(fields) for tool, fields in tools})


def encode_actions(rows: pl.DataFrame) -> pl.DataFrame:
    """A call that says nothing of how it was decided is the policy's, made as soon as it looked."""
    observed_ms = pl.col("observed_ms")
    late = pl.when(observed_ms != pl.col("t_ms")).then(_raw("observed_ms"))
    scripted = pl.when(observed_ms.is_null()).then(pl.lit('"scripted":true'))
    return _sequenced(rows, "action", _text("tool"), _raw("arguments"), _text("cause"), late, scripted, _text("error"))


def encode_animations(rows: pl.DataFrame) -> pl.DataFrame:
    texts = map(_text, ("tool", "layer", "event"))
    severity = _raw("severity").fill_null('"severity":null')
    return _sequenced(rows, "animation", *texts, severity, _raw("emphasis"), _text("reason"))


def encode_events(rows: pl.DataFrame) -> pl.DataFrame:
    return _sequenced(rows.with_columns(tool=_NO_TEXT), "event", _text("name"), _raw("detail"))


def _sequenced(rows: pl.DataFrame, type_: str, *members: pl.Expr) -> pl.DataFrame:
    line = _object([pl.lit(f'"type":"{type_}"'), _raw("t_ms"), *members])
    return rows.select(_columns(type_, pl.col("seq"), pl.col("tool"), line, _NO_TEXT))


def _columns(type_: str, order: pl.Expr, tool: pl.Expr, line: pl.Expr, state: pl.Expr) -> list[pl.Expr]:
    named = {"type": pl.lit(type_), "tool": tool, "line": line, "state": state, "order": order}
    return [pl.col("t_ms"), *(value.alias(name) for name, value in named.items())]


def _object(members: Iterable[pl.Expr]) -> pl.Expr:
    """A member that is null is left out."""
    return pl.concat_str(pl.lit("{"), pl.concat_str(members, separator=",", ignore_nulls=True), pl.lit("}"))


def _field(key: str, kind: Kind, value: pl.Expr) -> pl.Expr:
    if kind in ("enum", "text"):
        return _text(key, value)
    return pl.when(value.is_finite()).then(_raw(key, value)) if kind == "number" else _raw(key, value)


def _raw(key: str, value: pl.Expr | None = None) -> pl.Expr:
    """`"key":value`, for a number, a boolean, or text that is JSON already. The default is the column `key`."""
    return pl.concat_str(pl.lit(f"{to_json(key)}:"), pl.col(key) if value is None else value)


def _text(key: str, value: pl.Expr | None = None) -> pl.Expr:
    """`"key":"text"`, escaped."""
    text = pl.col(key) if value is None else value
    return pl.when(text.is_not_null()).then(pl.struct(text.alias(key)).struct.json_encode().str.strip_chars("{}"))
