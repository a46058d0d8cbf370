"""Commands that a report offers to its reader, to be pasted into a shell."""

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import list2cmdline
from typing import Any

from sim.files.documents import Document
from sim.files.durations import format_duration

AROUND_MS = 10_000
"""How much a plot shows before and after what it is to show."""
_RUN_DEFAULTS = {"policy": "default", "language": "en", "decide_every": "1s"}


def command_line(words: Sequence[str]) -> str:
    return list2cmdline(words) if os.name == "nt" else shlex.join(words)


def set_words(settings: Mapping[str, Any]) -> list[str]:
    """`--set` options that are read back as these very values."""
    words = []
    for name, value in settings.items():
        is_plain = isinstance(value, str) and value.strip() and Document.scalar(value) == value
        words += ["--set", f"{name}={value if is_plain else json.dumps(value, ensure_ascii=False)}"]
    return words


def option_words(options: Mapping[str, Any]) -> list[str]:
    """Options as they would be typed. A list is repeated, and what only Python can give is left out."""
    return [
        word
        for name, value in options.items()
        for each in (value if isinstance(value, list | tuple) else [value])
        if isinstance(each, str | int | Path)
        for word in (f"--{name.replace('_', '-')}", str(each))
    ]


def run_words(scenario: str | Path, options: Mapping[str, Any], file: Any = None) -> list[str]:
    """The `sim run` that has these options of `sim.run`.

    Where they were for several scenarios, this one's `file` tells which settings it takes.
    """
    from sim.scenario.file import can_set

    unusual = {name: it for name, it in options.items() if it != _RUN_DEFAULTS.get(name)}
    settings = {
        name: it
        for name, it in (unusual.pop("settings", None) or {}).items()
        if file is None or name.startswith("policy.") or can_set(file, name)
    }
    return ["sim", "run", str(scenario), *option_words(unusual), *set_words(settings)]


def plot_command(recording: Path, episode: int, from_ms: int, until_ms: int, end_ms: int) -> str:
    """Shows a stretch of an episode that ends at `end_ms`, and what lies around it."""
    words = ["sim", "plot", _folder(recording), "--episode", str(episode)]
    if from_ms > AROUND_MS:
        words += ["--from", format_duration(from_ms - AROUND_MS)]
    if until_ms + AROUND_MS < end_ms:
        words += ["--until", format_duration(until_ms + AROUND_MS)]
    return command_line(words)


def view_command(recording: Path, episode: int, t_ms: int, beside: Path | None = None) -> str:
    """Opens the viewer, paused at that instant."""
    words = ["sim", "view", _folder(recording), "--episode", str(episode), "--at", format_duration(t_ms)]
    return command_line([*words, "--beside", _folder(beside)] if beside else words)


def _folder(recording: Path) -> str:
    return f"./{recording}" if str(recording).startswith("-") else str(recording)
