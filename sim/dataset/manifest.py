"""A dataset's description of itself: dataset.json for programs, and its card for people."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sim import __version__
from sim.errors import InputError
from sim.files.documents import Document
from sim.files.validation import Strict, validate
from sim.policy import RulePolicy
from sim.policy.rule_file import read_rule_policy
from sim.tools import Registry, to_json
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


_SIMULATED = "on simulated drives. No label comes from a person or a real car."
_IMPORTED = "Labels are the calls in imported logs. Say here where those logs come from."
_LIMITS = """\
A model that learns these rows learns to imitate what made the calls. Its score says nothing certain about safety
on the road."""


def card(manifest: Manifest, files: Mapping[str, str]) -> str:
    """`files` are by split."""
    rows, policy = manifest["rows"], manifest["policy"]
    header: dict[str, list[object]] = {
        "language": manifest["languages"],
        "task_categories": ["text-generation"],
        "tags": ["function-calling", "synthetic"],
        "configs": [
            {"config_name": "default", "data_files": [{"split": it, "path": files[it]} for it in rows if rows[it]]}
        ],
    }
    labels = "come from the rule policy" if "file" in policy else "are the recorded calls of the policy"
    imported = policy["name"] == IMPORTED
    if imported:
        header["tags"].remove("synthetic")
    origin = _IMPORTED if imported else f"Labels {labels} {_code(policy['name'])} {_SIMULATED}"
    splits = [
        f"| {split} | {count:,} | {manifest['episodes'][split]:,} | {manifest['shared_readings'].get(split, '')} |"
        for split, count in rows.items()
    ]
    return "\n".join(
        [
            "---",
            *(f"{key}: {to_json(value)}" for key, value in header.items()),
            "---\n\n# Driver-assistance function calls\n",
            f"Each row is what a car's assistance saw at one instant, and the calls to make or a short reply.\n"
            f"{origin}\n\n{_LIMITS}\n",
            "## Splits\n\nNo episode and no prompt is in two splits.",
            *(f"{_code(name)} is held out for the test." for name in manifest["hold_out"]),
            "\n| Split | Rows | Episodes | Rows with a training row's decisive readings |\n|---|--:|--:|--:|",
            *splits,
            *(f"\nNote: {warning}" for warning in manifest["warnings"]),
            _counts("Kinds of row", manifest["kinds"]),
            _counts("Actions", manifest["actions"]),
            _counts("Context tools", manifest["readings"]),
            f"\n## How to repeat it\n\nWith das-sim {manifest['product_version']} and seed {manifest['seed']}:\n",
            *(f"    {line}" for line in manifest["command"].splitlines()),
            "\nA simulated row's `episode` is its scenario, seed and replicate. `dataset.json` holds the tools and the",
            "policy.\n",
        ]
    )


def _counts(title: str, counts: Mapping[str, int]) -> str:
    return f"\n## {title}\n\n| | Rows |\n|---|--:|\n" + "\n".join(f"| {it} | {rows:,} |" for it, rows in counts.items())


def _code(text: str) -> str:
    return f"`{' '.join(text.replace('`', ' ').split())}`"
