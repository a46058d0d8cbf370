"""`sim.dataset.build`: from scenarios and recordings to a folder of rows."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, fields, replace
from datetime import timedelta
from heapq import heappush, heappushpop
from pathlib import Path
from typing import Any

from sim import __version__
from sim.analysis.commands import command_line
from sim.dataset.balance import NO_CALL
from sim.dataset.folder import new_folder
from sim.dataset.manifest import FILE, FORMAT_VERSION, KIND, SPLITS, card, rules_of
from sim.dataset.prompt import WORDING, Choice, Prompter, PromptOptions
from sim.dataset.rows import KINDS, NO_CALL_REASONS, Row
from sim.dataset.selection import EVALUATION_SHARE, HIDDEN, RowSelector
from sim.dataset.sources import Named, Sources, open_sources
from sim.dataset.speech import Speech, bundled_speech
from sim.dataset.storage import CARD, Layout, files_in, files_of, layout_named
from sim.dataset.templates import BUILT_IN, template_source
from sim.dataset.tokens import RowTokens, length_to_set
from sim.errors import InputError, inside, unknown
from sim.files.durations import parse_duration
from sim.files.outputs import check_folder
from sim.recording import Recording
from sim.runtime.garbage import collecting_only_new_garbage

DEFAULT_ROWS = 1000
MOST_ROWS = 10_000_000
ROWS_BETWEEN_REPORTS = 50
REASONS_NAMED = 4
BYTES_OF_A_TOOL, BYTES_OF_A_CALL = 450, 100
LONGEST_KEPT = 20
"""To count tokens is slow, so of each language and kind of turn only the rows with the most bytes are counted."""

LANGUAGES = {**{language: [language] for language in WORDING}, "both": [*WORDING]}
TURNS = {"single": [False], "multi": [True], "both": [False, True]}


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
    twins: int
    spoken: int
    """The rows in which the driver speaks."""
    pairs: dict[str, int]
    """The preference pairs of a relabelled set."""
    max_length: int
    """The length in tokens to set in a trainer."""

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
    prompt: str | Path = "json",
    speech: float = 0.0,
    twins: bool = True,
    decide_every: str | timedelta | None = None,
    latency: str | timedelta | None = None,
    seed: int = 0,
    policy: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    tools: str | Path | None = None,
    models: str | Path | Sequence[str | Path] | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Built:
    """Write a dataset from recordings, scenarios, or "library" for all the library's.

    `prompt` is json, compact, sensor_context or a Jinja file, and `speech` the share of rows with a driver's words.
    Scenarios are met as by a model that looks every `decide_every` (1 s) and answers after `latency` (300 ms).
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
    if isinstance(speech, bool) or not isinstance(speech, int | float) or not 0 <= speech <= 1:
        raise InputError(f"expected a share from 0 to 1, got {speech!r}", field="speech")
    cadence_ms: dict[str, int] = {}
    for field, time in (("decide_every", decide_every), ("latency", latency)):
        with inside(field):
            cadence_ms |= {} if time is None else {field: parse_duration(time)}
    actions, readings = _as_typed(actions), _as_typed(readings)
    template = None if prompt in BUILT_IN else template_source(prompt)
    check_folder(out, "dataset", files_in, overwrite)
    simulation = {"policy": policy, "settings": settings, "tools": tools, "models": model_files}
    simulation = {key: it for key, it in simulation.items() if it}
    found = open_sources(
        named, hold_out=hold_out, languages=languages, seed=seed, simulation=simulation, cadence_ms=cadence_ms
    )
    if rows is None and any(source.left("train") == float("inf") for source in found.sources):
        rows = DEFAULT_ROWS
    options = PromptOptions(
        actions=actions,
        readings=readings,
        language=found.languages[0],
        multi_turn=multi_turn[0],
        seed=seed,
        function_gemma=format == "functiongemma",
        compact=prompt == "compact",
        template=template,
        speech=bool(speech),
    )
    given: dict[str, Any] = {"rows": rows, "format": format, "hold-out": hold_out, "language": language, "turns": turns}
    given |= {"actions": actions, "readings": readings, "prompt": prompt, "speech": speech, "no-twins": not twins}
    given |= {name.replace("_", "-"): f"{ms}ms" for name, ms in cadence_ms.items()}
    given |= {"seed": seed, "policy": policy, "tools": tools}
    command = command_of("build", named, given, settings or {}, model_files)
    recipe = Recipe(command, format, turns, options, seed, rows, hold_out, twins, speech)
    return write_dataset(out, found, recipe, overwrite, progress)


@dataclass(frozen=True)
class Recipe:
    """How rows are made of the sources' moments."""

    command: str
    format: str
    turns: str
    options: PromptOptions
    seed: int
    rows: int | None = None
    hold_out: Sequence[str] = ()
    twins: bool = True
    speech: float = 0.0
    with_pairs: bool = False


def write_dataset(
    out: Path, found: Sources, recipe: Recipe, overwrite: bool, progress: Callable[[int, int], None] | None = None
) -> Built:
    """`progress` counts rows or, where the recipe has no number of them, episodes."""
    layout, rows = layout_named(recipe.format, found.registry), recipe.rows
    prompters = _prompters(found, recipe.options, TURNS[recipe.turns])
    first = prompters[found.languages[0]][0]
    speech = (_speech(first), recipe.speech) if recipe.speech else None
    selector, longest = RowSelector(found.sources, prompters, recipe.seed, recipe.twins, speech), _Longest()
    pairs = dict.fromkeys(SPLITS if recipe.with_pairs else (), 0)
    columns = () if first.is_json else ("observation", "inquiry")
    with new_folder(out, "dataset", files_in, files_of(layout, recipe.with_pairs), overwrite) as folder:
        with collecting_only_new_garbage(), ExitStack() as stack:
            writers = {split: stack.enter_context(layout.writer(folder, split, columns)) for split in SPLITS}
            pair_writers = {split: stack.enter_context(layout.pair_writer(folder, split)) for split in pairs}
            for written, (split, row) in enumerate(selector.select(rows), 1):
                writers[split](row)
                longest.add(row)
                if row.rejected is not None:
                    pair_writers[split](row)
                    pairs[split] += 1
                if progress and (written % ROWS_BETWEEN_REPORTS == 0 or written == rows):
                    progress(*((written, rows) if rows else selector.episodes_taken()))
        built = _summary(out, selector, found, rows, pairs, length_to_set(longest.tokens(layout)))
        manifest = {
            "kind": KIND,
            "format_version": FORMAT_VERSION,
            "product_version": __version__,
            "command": recipe.command,
            "format": recipe.format,
            "seed": recipe.seed,
            "hold_out": recipe.hold_out,
            "languages": found.languages,
            "turns": recipe.turns,
            "cadence": found.cadence,
            "prompt": asdict(first.options),
            **{it.name: getattr(built, it.name) for it in fields(built) if it.name != "path"},
            "policy": found.policy,
            "tools": found.registry.to_data(),
            "speech": bundled_speech() if speech else None,
        }
        (folder / FILE).write_bytes(json.dumps(manifest, ensure_ascii=False, indent=1).encode())
        (folder / CARD).write_bytes(card(manifest, {split: layout.file(split) for split in SPLITS}).encode())
    return built


class _Longest:
    """Keeps the rows that may have the most tokens."""

    def __init__(self) -> None:
        self._heaps: dict[tuple[str, bool], list[tuple[int, str, Row]]] = {}

    def add(self, row: Row) -> None:
        heap = self._heaps.setdefault((row.origin.language, row.multi_turn), [])
        size = len(row.prompt.text) + BYTES_OF_A_TOOL * len(row.prompt.tools) + BYTES_OF_A_CALL * len(row.calls)
        (heappush if len(heap) < LONGEST_KEPT else heappushpop)(heap, (size, row.origin.id, row))

    def tokens(self, layout: Layout) -> int:
        count = RowTokens().whole
        return max((count(*layout.chat(row)) for heap in self._heaps.values() for _, _, row in heap), default=0)


def _speech(prompter: Prompter) -> Speech:
    if prompter.actions.size or prompter.readings.size:
        raise InputError("the driver may ask about anything, so give tools by name or `all`", field="speech")
    return Speech(bundled_speech(), prompter.registry, prompter.readings.names, prompter.actions.names)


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


def _summary(
    out: Path, selector: RowSelector, found: Sources, asked: int | None, pairs: dict[str, int], max_length: int
) -> Built:
    counts, rows = selector.counts, {split: balance.rows for split, balance in selector.balances.items()}
    reasons = [f"{count:,} that {reason}" for reason, count in selector.left_out.most_common(REASONS_NAMED)]
    why = f" Moments left out: {'; '.join(reasons)}." if reasons else ""
    if all(kind == NO_CALL for balance in selector.balances.values() for kind, _ in balance.counts):  # Twins aside.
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
    if hidden := selector.left_out[HIDDEN]:
        warnings.append(
            f"the prompt hides what decides the answer: {hidden:,} moments had the very text of a row with the other "
            "answer. Show `held_ms`, `timers`, `actions` and every reading that a rule needs."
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
        twins=sum(balance.twins for balance in selector.balances.values()),
        spoken=selector.spoken,
        pairs=pairs,
        max_length=max_length,
    )


def command_of(
    verb: str,
    named: Sequence[Named],
    options: Mapping[str, Any],
    settings: Mapping[str, Any] = {},
    models: Sequence[object] = (),
) -> str:
    """The command that repeats the build."""
    words = ["sim", "dataset", verb, *(str(it.path if isinstance(it, Recording) else it) for it in named)]
    for name, value in options.items():
        if value is True:
            words.append(f"--{name}")
        elif value:
            words += [f"--{name}", ",".join(value) if isinstance(value, list | tuple) else str(value)]
    for name, value in settings.items():
        words += ["--set", f"{name}={value}"]
    for file in models:
        words += ["--models", str(file)]
    return command_line([*words, "--out", "DIR"])
