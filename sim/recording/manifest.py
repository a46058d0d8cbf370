"""manifest.json: which parts count, and all that is needed to read and to repeat the run."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sim import __version__
from sim.conditions import Column
from sim.errors import InputError
from sim.recording.tables import TABLES
from sim.tools import Registry

FILE = "manifest.json"
FORMAT = "das-sim recording"
FORMAT_VERSION = 1

Manifest = dict[str, Any]

_PART = re.compile(rf"({'|'.join(TABLES)})/part-\d+\.parquet")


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
    }


def truth_columns(manifest: Manifest) -> list[Column]:
    return [Column(**{**column, "choices": tuple(column["choices"])}) for column in manifest["truth"]]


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
    if manifest.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"the recording has format_version {manifest.get('format_version')}, and das-sim {__version__} reads "
            f"up to {FORMAT_VERSION}; a newer das-sim opens it",
            path,
        )
    for key, expected in {"complete": bool, "parts": list, "truth": list, "tools": dict}.items():
        if not isinstance(manifest.get(key), expected):
            raise InputError("this field is missing or damaged", path, field=key)
    for part in manifest["parts"]:
        if not _PART.fullmatch(str(part)):
            raise InputError(f"{part!r} is not a part inside the recording's folder", path, field="parts")
    return manifest
