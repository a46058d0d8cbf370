"""Trains a small transformer on das-sim's rows, and lets it drive: python examples/train_and_drive.py [FOLDER]

The same model is also trained on rows that sit on the rules' exact instants, and on random readings. All are held
against the rules at the same cadence and latency. It needs PyTorch, and keeps no weights.
"""

import argparse
import json
import math
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from time import process_time

import torch
from tiny_transformer import Example, Student, Transformer, Vocabulary, examples_in

import sim
from sim.dataset.prompt import Prompter
from sim.files.durations import parse_duration

LATENCY_MS = 300
TRAINING_SEED, PRACTICE_SEED, EXAM_SEED = 0, 1, 2
UNUSUAL = 0.1
"""The chance that a random reading is not at rest. It gives prompts about as many lines as a drive does."""


def random_examples(prompter: Prompter, count: int) -> list[Example]:
    """Every field, timer and earlier call is drawn by itself, and the same rules label them."""
    random, rules, examples = Random(TRAINING_SEED), prompter.rules, []
    possible = [it.call for it in rules.possible_calls()]

    def time_ms() -> int:
        return int(math.exp(random.uniform(0, math.log(20_000)))) * 100

    for _ in range(count):
        seen = prompter.told(None, "as usual")
        for tool, reading in seen.context.items():
            for field in reading:
                column = rules.registry.columns[f"{tool}.{field}"]
                if tool == "get_vehicle_speed":
                    reading[field] = round(max(random.uniform(-20, 130), 0), 1)
                elif random.random() < UNUSUAL and column.discrete:
                    reading[field] = random.choice(column.choices or (False, True))
                elif random.random() < UNUSUAL / 2 and not column.discrete:
                    reading[field] = round(random.random(), 2) if column.scalar else [{}]
        seen.held_ms.update({name: time_ms() for name in seen.held_ms})
        seen.timers.update({name: time_ms() for name in seen.timers if random.random() < 2 * UNUSUAL})
        for call in random.sample(possible, random.randrange(5)):
            status = {"arguments": call.arguments, "ago_ms": time_ms(), "in_effect": random.random() < 0.5}
            seen.actions[call.tool.name] = status
        label = {it.tool: json.dumps(it.arguments, separators=(",", ":")) for it in rules(seen)}
        examples.append((prompter(seen).text, label))
    return examples


def trained(examples: list[Example], epochs: int) -> Transformer:
    torch.manual_seed(TRAINING_SEED)
    return Transformer(Vocabulary(examples)).fit(examples, epochs)


def report(name: str, student: Student, data: Path, scenarios: list[str], episodes: int) -> None:
    """A check is one expectation or published rule in one episode. One that no longer applies counts as not met."""
    tests = examples_in(data, "test")
    right = sum(dict(student.model.answer(student.model.vocabulary.lines(text))) == label for text, label in tests)
    card = sim.evaluate(scenarios, policy=student, baseline="default", episodes=episodes, seed=EXAM_SEED, workers=1)
    # The evaluation adds episodes where the model seems worse, which would tilt the shares.
    pairs = [pair for it in card.entries for pair in zip(it.scores[:episodes], it.baseline, strict=False)]
    met = [
        check in own.verdicts and own.verdicts[check].status == "passed"
        for own, rules in pairs
        for check, verdict in rules.verdicts.items()
        if verdict.status == "passed"
    ]
    crashes, warnings = (
        [sum(getattr(it, figure) for it in side) / len(pairs) for side in zip(*pairs, strict=True)]
        for figure in ("crashed", "interruptions")
    )
    print(
        f"{name}: {right / len(tests):.1%} of the test rows, {sum(met) / len(met):.1%} of the rules' {len(met):,} "
        f"checks; crashes {crashes[0]:.1%} against {crashes[1]:.1%} in {len(pairs):,} episodes; "
        f"{warnings[0]:.2f} interruptions an episode against {warnings[1]:.2f}; {len(card.worse)} findings of "
        f"`sim evaluate`; {process_time() / 60:.1f} min of CPU so far",
        flush=True,
    )
    card.write_report(data.parent / f"{name.replace(' ', '-')}.html", overwrite=True)


def main(folder: Path, rows: int, epochs: int, episodes: int, longest_ms: int) -> None:
    scenarios = [it.name for it in sim.scenarios() if parse_duration(it.duration) <= longest_ms]
    common = {"rows": rows, "prompt": "compact", "format": "parquet", "seed": TRAINING_SEED, "overwrite": True}
    data = sim.dataset.build("library", folder / "served", latency=f"{LATENCY_MS}ms", **common).path
    examples = examples_in(data)

    def examine(name: str, model: Transformer) -> None:
        report(name, Student(model, data, LATENCY_MS), data, scenarios, episodes)

    examine("served rows", model := trained(examples, epochs))

    practice = {"episodes": episodes, "seed": PRACTICE_SEED, "workers": 1, "overwrite": True}
    sim.sweep(scenarios, policy=Student(model, data, LATENCY_MS), out=folder / "practice", **practice)
    relabelled = sim.dataset.relabel(folder / "practice", folder / "relabelled", like=data, overwrite=True)
    print(f"relabelled {relabelled.rows['train']:,} rows, with {relabelled.pairs['train']:,} mistakes", flush=True)
    examine("served and relabelled rows", model.fit(examples + examples_in(relabelled.path), max(epochs // 3, 1)))

    instant = sim.dataset.build("library", folder / "instant", latency="0", decide_every="0", twins=False, **common)
    examine("instant rows", trained(examples_in(instant.path), epochs))
    examine("random readings", trained(random_examples(Prompter.of_dataset(data), len(examples)), epochs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="keeps the datasets and the reports there")
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--episodes", type=int, default=4, help="of each scenario")
    parser.add_argument("--longest", type=parse_duration, default="10min", help="leaves out longer scenarios")
    given = parser.parse_args()
    torch.set_num_threads(1)
    with TemporaryDirectory() as temporary:
        main(given.folder or Path(temporary), given.rows, given.epochs, given.episodes, given.longest)
