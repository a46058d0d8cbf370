"""MCAP for Foxglove and Lichtblick: a channel for each tool, with its JSON Schema."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import polars as pl

from sim.exchange.formats.mcap_container import Container
from sim.exchange.formats.opening import NS_PER_MS, first_states, start_ns
from sim.playback.messages import Messages
from sim.recording import Recording
from sim.recording.manifest import truth_columns
from sim.tools import Payload

CHUNK_MESSAGES = 16_384
"""About a megabyte before compression, which is what a viewer unpacks for a seek."""

_TEXT, _INTEGER, _BOOLEAN = ({"type": name} for name in ("string", "integer", "boolean"))

_NULLS = '"(?:severity|start)":null,'
_TYPE, _LINE = pl.col("type"), pl.col("line")


def write(path: Path, messages: Messages, frames: Iterator[pl.DataFrame]) -> None:
    origin_ns, opening = start_ns(messages), next(frames)
    channels: dict[str, int] = {}
    with path.open("wb") as file:
        container = Container(file)
        for frame in chain([opening.vstack(first_states(json.loads(opening["line"][0])))], frames):
            rows = _addressed(frame)
            for topic in sorted(set(rows["topic"].unique()) - channels.keys()):
                channels[topic] = container.add_channel(topic, *_schema(topic, messages.recording))
            for chunk in rows.with_columns(pl.col("topic").replace_strict(channels)).iter_slices(CHUNK_MESSAGES):
                times_ns = origin_ns + chunk["t_ms"].to_numpy() * NS_PER_MS
                container.add_chunk(chunk["topic"].to_numpy(), times_ns, chunk["data"].to_arrow())
        container.finish()


def _addressed(frame: pl.DataFrame) -> pl.DataFrame:
    """A state goes bare, and any other message whole. A null severity or start is left out: no schema allows null."""
    line = pl.when(pl.col("state").is_null()).then(_LINE)
    rejected = pl.when(_TYPE == "action").then(_LINE).str.json_path_match("$.error").is_not_null()
    path = pl.concat_str(pl.lit(""), _TYPE, "tool", separator="/", ignore_nulls=True)
    plain = pl.when(_TYPE.is_in(["animation", "snapshot"])).then(_LINE).str.replace_all(_NULLS, "")
    return frame.select(
        "t_ms",
        topic=pl.when(rejected).then(pl.lit("/rejected")).otherwise(path),
        data=pl.coalesce("state", plain, line),
    )


def _schema(topic: str, recording: Recording) -> tuple[str, Payload]:
    """The name and the schema of a topic's messages."""
    registry = recording.registry
    kind, _, tool = topic[1:].partition("/")
    style = {"tool": _TEXT, "layer": _TEXT, "severity": _INTEGER, "emphasis": _BOOLEAN}
    call = {"tool": _TEXT, "cause": _TEXT, "observed_ms": _INTEGER, "scripted": _BOOLEAN}
    fields: Payload = {}
    match kind:
        case "context":
            return f"das_sim.{tool}", registry.context[tool].json_schema
        case "truth":
            columns = truth_columns(recording.manifest)
            return "das_sim.truth", _object({it.name: _TEXT if it.choices else {"type": it.kind} for it in columns})
        case "action":
            kind, fields = tool, {**call, "arguments": registry.actions[tool].json_schema}
        case "rejected":
            fields = {**call, "error": _TEXT}
        case "animation":
            fields = {**style, "event": _TEXT, "reason": _TEXT}
        case "event":
            fields = {"name": _TEXT, "detail": _object({})}
        case "snapshot":
            fields = {
                "reason": _TEXT,
                "version": _INTEGER,
                "episode": _INTEGER,
                "start": _TEXT,
                "context": _object({name: it.json_schema for name, it in registry.context.items()}),
                "actions": _object({name: it.json_schema for name, it in registry.actions.items()}),
                "animations": {"type": "array", "items": _object({**style, "started_ms": _INTEGER})},
            }
    return f"das_sim.{kind}", _object({"type": _TEXT, "t_ms": _INTEGER, **fields})


def _object(properties: Payload) -> Payload:
    return {"type": "object", "properties": properties}
