"""dataset.json: how a dataset was built, and all that is needed to make its prompts and labels again."""

import json
from pathlib import Path
from typing import Any

from sim import __version__
from sim.errors import InputError
from sim.files.documents import Document
from sim.files.validation import Strict, validate
from sim.policy import RulePolicy
from sim.policy.rule_file import read_rule_policy
from sim.tools import Registry
from sim.tools.registry import check_stored_schemas

FILE = "dataset.json"
KIND = "das-sim dataset"
FORMAT_VERSION = 1
SPLITS = ("train", "validation", "test")
IMPORTED = "an imported log's"
"""In place of a policy's name."""

Manifest = dict[str, Any]


class _Policy(Strict):
    name: str
    file: dict[str, Any] | None = None


class _Tools(Strict):
    context: list[Any]
    actions: list[Any]
    triggers: dict[str, Any]


class _Needed(Strict):
    """The fields that every reader needs."""

    format: str
    rows: dict[str, int]
    hold_out: list[str]
    languages: list[str]
    prompt: dict[str, Any]
    policy: _Policy
    tools: _Tools


def read_manifest(folder: Path) -> Manifest:
    path = folder / FILE
    if not path.is_file():
        raise InputError(f"not a dataset: it has no {FILE}" if folder.exists() else "there is no such dataset", folder)
    try:
        manifest: Manifest = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}", path) from None
    if not isinstance(manifest, dict) or manifest.get("kind") != KIND:
        raise InputError("not the manifest of a dataset", path)
    if (version := manifest.get("format_version")) != FORMAT_VERSION:
        problem = f"the dataset has format_version {version}, and das-sim {__version__} reads up to {FORMAT_VERSION}"
        raise InputError(problem, path)
    with Document(manifest, path).blame():
        validate(_Needed, {key: manifest[key] for key in _Needed.model_fields if key in manifest})
        check_stored_schemas(manifest["tools"])
    return manifest


def rules_of(policy: dict[str, Any], registry: Registry, language: str) -> RulePolicy | None:
    """The rule file in the `policy` of a dataset's or a recording's manifest. A Python or model policy has none."""
    if "file" not in policy:
        return None
    return read_rule_policy(policy["name"], Document(policy["file"]), registry, {}, language)
