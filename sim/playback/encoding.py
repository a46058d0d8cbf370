"""Rows of a recording's tables as the JSON text of their messages, a column at a time."""

from collections.abc import Iterable, Mapping

import polars as pl

from sim.conditions import Column
from sim.tools.calls import to_json

_SAMPLE_ORDER = {"context": -2, "truth": -1}
"""Within an instant, samples come before the rows that have a `seq`."""

_NO_TEXT = pl.lit(None, pl.String)


class SampleEncoder:
    """Gives a message for each tool whose state differs from that in the sample before."""

    def __init__(self, type_: str, fields_by_tool: Mapping[str | None, Mapping[str, Column]]) -> None:
        """Each tool's fields are given by their keys in its state. Truth is one tool, None."""
        self._type = type_
        self._changes = {
            tool: pl.any_horizontal(pl.col(it.name).ne_missing(pl.col(it.name).shift()) for it in fields.values())
            for tool, fields in fields_by_tool.items()
        }
        self._states = {
            tool: _object(_field(key, column) for key, column in fields.items())
            for tool, fields in fields_by_tool.items()
        }

    def __call__(self, samples: pl.DataFrame) -> pl.DataFrame:
        """The first sample is only what the second is compared with."""
        changed = samples.select(change.slice(1).alias(str(tool)) for tool, change in self._changes.items())
        later = samples.slice(1).lazy()
        states = pl.concat(
            later.filter(mask).select("t_ms", tool=pl.lit(tool, pl.String), state=state)
            for (tool, state), mask in zip(self._states.items(), changed, strict=True)
        )
        # A tool's name is letters, digits and underscores, so it needs no escaping.
        tool = [pl.lit(',"tool":"'), pl.col("tool"), pl.lit('"')] if self._type == "context" else []
        line = pl.concat_str(*_head(self._type), *tool, pl.lit(',"state":'), "state", pl.lit("}"))
        order = pl.lit(_SAMPLE_ORDER[self._type], pl.Int64)
        return states.select(_columns(self._type, order, pl.col("tool"), line, pl.col("state"))).collect()


def encode_actions(rows: pl.DataFrame) -> pl.DataFrame:
    return _sequenced(rows, "action", _text("tool"), _raw("arguments"), _text("cause"), _text("error"))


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


def _head(type_: str) -> list[pl.Expr]:
    return [pl.lit(f'{{"type":"{type_}","t_ms":'), pl.col("t_ms")]


def _object(members: Iterable[pl.Expr]) -> pl.Expr:
    """A member that is null is left out."""
    return pl.concat_str(pl.lit("{"), pl.concat_str(members, separator=",", ignore_nulls=True), pl.lit("}"))


def _field(key: str, column: Column) -> pl.Expr:
    if column.kind in ("enum", "text"):
        return _text(key, column.name)
    if column.kind == "number":
        return pl.when(pl.col(column.name).is_finite()).then(_raw(key, column.name))
    return _raw(key, column.name)


def _raw(key: str, column: str | None = None) -> pl.Expr:
    """`"key":value`, for a number, a boolean, or text that is JSON already."""
    return pl.concat_str(pl.lit(f"{to_json(key)}:"), pl.col(column or key))


def _text(key: str, column: str | None = None) -> pl.Expr:
    """`"key":"text"`, escaped."""
    text = pl.col(column or key)
    return pl.when(text.is_not_null()).then(pl.struct(text.alias(key)).struct.json_encode().str.strip_chars("{}"))
