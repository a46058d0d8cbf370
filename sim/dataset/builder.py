"""`sim.dataset.build`: from scenarios and recordings to a folder of rows."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from sim import __version__
from sim.analysis.commands import command_line
from sim.dataset.folder import new_folder
from sim.dataset.manifest import FILE, FORMAT_VERSION, KIND, SPLITS, card, rules_of
from sim.dataset.prompt import WORDING, Choice, Prompter, PromptOptions
from sim.dataset.rows import KINDS, NO_CALL_REASONS
from sim.dataset.selection import EVALUATION_SHARE, RowSelector
from sim.dataset.sources import Sources, open_sources
from sim.dataset.storage import CARD, files_in, files_of, layout_named
from sim.errors import InputError, unknown
from sim.files.outputs import check_folder
from sim.recording import Recording
from sim.runtime.garbage import collecting_only_new_garbage

DEFAULT_ROWS = 1000
MOST_ROWS = 10_000_000
ROWS_BETWEEN_REPORTS = 50
REASONS_NAMED = 4

LANGUAGES = {**{language: [language] for language in WORDING}, "both": [*WORDING]}
TURNS = {"single": [False], "multi": [True], "both": [False, True]}

Named = str | Path | Recording


@dataclass(frozen=True)
class Built:
    """What `build` wrote. `episodes` counts episodes by split, and the other counts are of rows."""

    path: Path
    rows: dict[str, int]
    episodes: dict[str, int]
    shared_readings: dict[str, int]
    """Validation and test rows whose decisive readings equal a training row's."""
    kinds: dict[str, int]
    actions: dict[str, int]
    readings: dict[str, int]
    warnings: list[str]

    def to_data(self) -> dict[str, Any]:
        return asdict(self) | {"path": str(self.path)}


def build(
    sources: Named | Sequence[Named],
    out: str | Path,
    *,
    rows: int | None = None,
    format: str = "openai",
    hold_out: str | Sequence[str] = (),
    language: str | None = None,
    turns: str = "single",
    actions: Choice = None,
    readings: Choice = None,
    seed: int = 0,
    policy: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    tools: str | Path | None = None,
    models: str | Path | Sequence[str | Path] | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Built:
    """Write a dataset from recordings, scenarios, or "library" for all the library's.

    Without `rows`, recordings give every decision and scenarios 1,000 rows. Sources that cannot supply `rows` give
    fewer, and a warning. The same inputs give the same bytes. Raises InputError, and then leaves nothing behind.
    """
    out, named = Path(out), [sources] if isinstance(sources, Named) else list(sources)
    hold_out = [hold_out] if isinstance(hold_out, str) else list(hold_out)
    if rows is not None and (type(rows) is not int or not 1 <= rows <= MOST_ROWS):
        raise InputError(f"expected a whole number from 1 to {MOST_ROWS:,}, got {rows!r}", field="rows")
    languages = None if language is None else _one_of("language", language, LANGUAGES)
    multi_turn = _one_of("turns", turns, TURNS)
    model_files: list[Any] = list(models) if isinstance(models, list | tuple) else [models] if models else []
    for field, path in (("policy", policy), ("tools", tools), *(("models", it) for it in model_files)):
        if not isinstance(path, str | Path | None):
            raise InputError("expected a name or a path, which the card's command can repeat", field=field)
    actions, readings = _as_typed(actions), _as_typed(readings)
    check_folder(out, "dataset", files_in, overwrite)
    simulation = {"policy": policy, "settings": settings, "tools": tools, "models": model_files}
    simulation = {key: it for key, it in simulation.items() if it}
    found = open_sources(named, hold_out=hold_out, languages=languages, seed=seed, simulation=simulation)
    layout = layout_named(format, found.registry)
    if rows is None and any(source.left("train") == float("inf") for source in found.sources):
        rows = DEFAULT_ROWS
    options = PromptOptions(actions, readings, found.languages[0], multi_turn[0], seed, format == "functiongemma")
    selector = RowSelector(found.sources, _prompters(found, options, multi_turn), seed)
    given: dict[str, Any] = {"rows": rows, "format": format, "hold-out": hold_out, "language": language, "turns": turns}
    given |= {"actions": actions, "readings": readings, "seed": seed, "policy": policy, "tools": tools}

    with new_folder(out, "dataset", files_in, files_of(layout), overwrite) as folder:
        with collecting_only_new_garbage(), ExitStack() as stack:
            writers = {split: stack.enter_context(layout.writer(folder, split)) for split in SPLITS}
            for written, (split, row) in enumerate(selector.select(rows), 1):
                writers[split](row)
                if progress and rows and (written % ROWS_BETWEEN_REPORTS == 0 or written == rows):
                    progress(written, rows)
        built = _summary(out, selector, found, rows)
        manifest = {
            "kind": KIND,
            "format_version": FORMAT_VERSION,
            "product_version": __version__,
            "command": _command(named, given, settings or {}, model_files),
            "format": format,
            "seed": seed,
            "hold_out": hold_out,
            "languages": found.languages,
            "turns": turns,
            "prompt": asdict(options),
            **{it.name: getattr(built, it.name) for it in fields(built) if it.name != "path"},
            "policy": found.policy,
            "tools": found.registry.to_data(),
        }
        (folder / FILE).write_bytes(json.dumps(manifest, ensure_ascii=False, indent=1).encode())
        (folder / CARD).write_bytes(card(manifest, {split: layout.file(split) for split in SPLITS}).encode())
    return built


def _as_typed(choice: Choice) -> Choice:
    """The choice as the command line gives it, so that the card's command writes the same manifest."""
    if isinstance(choice, list | tuple):
        return ",".join(map(str, choice))
    return str(choice) if type(choice) is int else choice


def _one_of(field: str, name: str, choices: Mapping[str, list[Any]]) -> list[Any]:
    if name not in choices:
        raise InputError(unknown("choice", name, choices), field=field)
    return choices[name]


def _prompters(found: Sources, options: PromptOptions, multi_turn: list[bool]) -> dict[str, list[Prompter]]:
    prompters = {}
    for language in found.languages:
        rules = rules_of(found.policy, found.registry, language)
        variants = [replace(options, language=language, multi_turn=multi) for multi in multi_turn]
        prompters[language] = [Prompter(found.registry, variant, rules) for variant in variants]
    return prompters


def _summary(out: Path, selector: RowSelector, found: Sources, asked: int | None) -> Built:
    counts, rows = selector.counts, {split: balance.rows for split, balance in selector.balances.items()}
    why = "".join(
        f" Left out, as each {reason}: {count:,}." for reason, count in selector.left_out.most_common(REASONS_NAMED)
    )
    if not counts.actions:
        raise InputError(f"the sources hold no call by a policy that could be a row.{why}")
    warnings = []
    if asked and selector.rows < asked:
        warnings.append(
            f"only {selector.rows:,} of the {asked:,} rows could be made distinct and balanced; "
            f"add scenarios or episodes.{why}"
        )
    elif not asked and selector.left_out:
        warnings.append(f"not every decision is a row.{why}")
    if short := [
        f"{it} ({rows[it]:,})" for it in SPLITS[1:] if rows[it] < max(EVALUATION_SHARE * selector.rows / 2, 1)
    ]:
        warnings.append(
            f"too few rows in {' and '.join(short)}: a split needs episodes of its own, with readings that training "
            "lacks. Add scenarios, or record more episodes with `sim sweep`."
        )
    if not any(counts.kinds[reason] for reason in NO_CALL_REASONS):
        warnings.append(
            "every row has a call, so a model would learn always to call. Silence is a label only where the policy is "
            "known to have answered at once: not in an imported log, nor with latency (record with --latency 0)."
        )
    actions = {name: counts.actions[name] for name in found.registry.actions}
    if len(counts.actions) < len(actions):
        warnings.append(f"the rows call {len(counts.actions)} of the {len(actions)} Actions.")
    return Built(
        path=out,
        rows=rows,
        episodes={split: len(names) for split, names in selector.episodes.items()},
        shared_readings={split: selector.shared[split] for split in SPLITS[1:]},
        kinds={kind: counts.kinds[kind] for kind in KINDS},
        actions=actions,
        readings={name: counts.readings[name] for name in found.registry.context},
        warnings=warnings,
    )


def _command(
    named: Sequence[Named], options: Mapping[str, Any], settings: Mapping[str, Any], models: Sequence[object]
) -> str:
    """The command that repeats the build."""
    words = ["sim", "dataset", "build", *(str(it.path if isinstance(it, Recording) else it) for it in named)]
    for name, value in options.items():
        if value:
            words += [f"--{name}", ",".join(value) if isinstance(value, list | tuple) else str(value)]
    for name, value in settings.items():
        words += ["--set", f"{name}={value}"]
    for file in models:
        words += ["--models", str(file)]
    return command_line([*words, "--out", "DIR"])
