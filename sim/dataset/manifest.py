"""A dataset's description of itself: dataset.json for programs, and its card for people."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from textwrap import indent
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt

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
FORMAT_VERSION = 2
LONGEST_BYTES = 50_000_000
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


class _Answer(Strict):
    when: str = ""
    call: dict[str, dict[str, Any]] = {}
    en: str
    ko: str


_Wordings = Annotated[list[Annotated[str, Field(min_length=1)]], Field(min_length=2)]


class _Intent(Strict):
    en: _Wordings
    ko: _Wordings
    answers: list[_Answer]


class _Speech(Strict):
    openings: Annotated[dict[Literal["en", "ko"], list[str]], Field(min_length=2)]
    intents: dict[str, _Intent]


class _RequiredFields(Strict):
    """The fields that readers rely on."""

    format: str
    rows: dict[str, NonNegativeInt]
    hold_out: list[str]
    languages: list[str] = Field(min_length=1)
    turns: Literal["single", "multi", "both"] = "single"
    prompt: dict[str, Any]
    policy: _Policy
    tools: _Tools
    max_length: int | None = None
    speech: _Speech | None = None


def read_manifest(folder: Path) -> Manifest:
    """A dataset's manifest. Raises InputError if there is none, or it is damaged or of a later format."""
    path = folder / FILE
    if not path.is_file():
        raise InputError(f"not a dataset: it has no {FILE}" if folder.exists() else "there is no such dataset", folder)
    if path.stat().st_size > LONGEST_BYTES:
        raise InputError(f"this is longer than the limit of {LONGEST_BYTES:,} bytes", path)
    try:
        manifest: Manifest = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}", path) from None
    if not isinstance(manifest, dict) or manifest.get("kind") != KIND:
        raise InputError("not the manifest of a dataset", path)
    if (version := manifest.get("format_version")) not in (1, FORMAT_VERSION):
        problem = f"the dataset has format_version {version}, and das-sim {__version__} reads up to {FORMAT_VERSION}"
        raise InputError(problem, path)
    with Document(manifest, path).blame():
        validate(_RequiredFields, {key: manifest[key] for key in _RequiredFields.model_fields if key in manifest})
        check_stored_schemas(manifest["tools"])
    return manifest


def rules_of(policy: dict[str, Any], registry: Registry, language: str) -> RulePolicy | None:
    """The rule file in the `policy` of a dataset's or a recording's manifest. A Python or model policy has none."""
    if "file" not in policy:
        return None
    return read_rule_policy(policy["name"], Document(policy["file"]), registry, {}, language)


_CARD = """\
---
{header}
---

# Driver-assistance function calls

Each row is what a car's assistance saw at one instant, and the calls to make or a short reply.
{origin}

A model that learns these rows learns to imitate what made the calls. Its score says nothing certain about safety
on the road.

## Training

**Set your trainer's greatest length to {max_length:,} tokens**: `max_length={max_length}` in TRL. A shorter one cuts
off answers silently. This is an estimate; `sim dataset audit DIR --tokenizer MODEL` counts with your model's.

{made}

## Splits

No episode and no prompt is in two splits.{held_out}

| Split | Rows | Episodes | Rows with a training row's decisive readings |
|---|--:|--:|--:|
{splits}{notes}

{counts}

## How to repeat it

With das-sim {product_version} and seed {seed}:

{repeat}

A simulated row's `episode` is its scenario, seed and replicate. `dataset.json` holds the tools and the
policy.
"""


def card(manifest: Manifest, files: Mapping[str, str]) -> str:
    """The dataset's README.md, in the form that Hugging Face reads. `files` names each split's file."""
    rows, policy, shared = manifest["rows"], manifest["policy"], manifest["shared_readings"]
    if policy["name"] == IMPORTED:
        tags, origin = [], "Labels are the calls in imported logs. Say here where those logs come from."
    else:
        labels = "come from the rule policy" if "file" in policy else "are the recorded calls of the policy"
        origin = f"Labels {labels} {_code(policy['name'])} on simulated drives."
        tags, origin = ["synthetic"], f"{origin} No label comes from a person or a real car."
    data_files = [{"split": it, "path": files[it]} for it in rows if rows[it]]
    configs = [{"config_name": "default", "data_files": data_files}]
    if pairs := manifest["pairs"]:
        data_files = [{"split": it, "path": pairs_file(it)} for it in pairs if pairs[it]]
        configs += [{"config_name": "preferences", "data_files": data_files}] if data_files else []
    header = {
        "language": manifest["languages"],
        "task_categories": ["text-generation"],
        "tags": ["function-calling", *tags],
        "configs": configs,
    }
    titles = {"kinds": "Kinds of row", "actions": "Actions", "readings": "Context tools"}
    return _CARD.format(
        **manifest,
        header="\n".join(f"{key}: {to_json(value)}" for key, value in header.items()),
        origin=origin,
        made="\n".join(_how_made(manifest)),
        held_out="".join(f"\n{_code(name)} is held out for the test." for name in manifest["hold_out"]),
        splits="\n".join(
            f"| {it} | {rows[it]:,} | {manifest['episodes'][it]:,} | {shared.get(it, '')} |" for it in rows
        ),
        notes="".join(f"\n\nNote: {warning}" for warning in manifest["warnings"]),
        counts="\n\n".join(_table(title, manifest[key]) for key, title in titles.items()),
        repeat=indent(manifest["command"], "    ", lambda _: True),
    )


def pairs_file(split: str) -> str:
    return f"{split}.preferences.jsonl"


def _how_made(manifest: Manifest) -> Iterator[str]:
    yield "Shuffle the rows: they come episode by episode."
    if cadence := manifest["cadence"]:
        yield (
            f"Simulated rows are as a model meets them that looks every {cadence['decide_every_ms']} ms and whenever a "
            f"state changes, and answers in {cadence['latency_ms']} ms."
        )
    if twins := manifest["twins"]:
        yield (
            f"{twins:,} rows are twins of the row before them, with its `episode` and `t_ms`. One reading or timer was "
            "changed to give the other answer, so no drive had exactly their values."
        )
    if spoken := manifest["spoken"]:
        yield f"In {spoken:,} rows the driver speaks. Those words and their replies are model-written, not a person's."
    if pairs := manifest["pairs"]:
        yield f"`preferences` has {sum(pairs.values()):,} pairs, each a student's mistake beside the rules' answer."


def _table(title: str, counts: Mapping[str, int]) -> str:
    return f"## {title}\n\n| | Rows |\n|---|--:|\n" + "\n".join(f"| {it} | {rows:,} |" for it, rows in counts.items())


def _code(text: str) -> str:
    return f"`{' '.join(text.replace('`', ' ').split())}`"
