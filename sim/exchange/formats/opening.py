"""Where an export begins, for viewers that know nothing of snapshots and count time from 1970."""

from datetime import UTC, datetime, timedelta

import polars as pl

from sim.errors import InputError
from sim.playback.messages import SCHEMA, Message, Messages
from sim.tools import to_json

NS_PER_MS = 1_000_000


def start_ns(messages: Messages) -> int:
    """The episode's start as Unix time. With no date it is 0, so that times count from the log's own zero."""
    if messages.episode.start is None:
        return 0
    start = datetime.fromisoformat(messages.episode.start)
    since_1970 = start.replace(tzinfo=start.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)
    unix_ns = since_1970 // timedelta(microseconds=1) * 1000
    if not 0 <= unix_ns < 2**63 - messages.until_ms * NS_PER_MS:
        raise InputError(f"this format holds times from 1970 to 2262, and the episode starts at {start}", field="start")
    return unix_ns


def first_states(snapshot: Message) -> pl.DataFrame:
    """The snapshot's states, as rows of a frame of messages that have no `line`."""
    states = [("context", tool, state) for tool, state in snapshot["context"].items()]
    states += [("truth", None, snapshot["truth"])] if snapshot.get("truth") else []
    rows = [{"t_ms": snapshot["t_ms"], "type": type_, "tool": tool, "state": to_json(it)} for type_, tool, it in states]
    return pl.DataFrame(rows, SCHEMA)
