"""A dataset's README.md, in the form that Hugging Face reads."""

from collections.abc import Mapping

from sim.dataset.manifest import IMPORTED, Manifest
from sim.tools import to_json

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
