"""A small transformer that reads a compact prompt and chooses the calls, and the policy that lets it drive.

It is made to train in minutes on one core. Each line of the prompt is one position, whose embedding is the sum of its
words'. For each Action it picks among the arguments that it has seen, or no call, so it writes no text of its own.
"""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import torch
from torch import nn

import sim
from sim.dataset.prompt import Prompter
from sim.policy import OutsidePolicy

WIDTH, LAYERS, HEADS = 96, 3, 4
CUTS = 40
"""A number is spelt by the quantiles of the training rows that it has reached, so that near numbers look alike."""
BATCH, LEARNING_RATE = 128, 3e-3

Example = tuple[str, dict[str, str]]
"""A prompt's text, and the arguments as JSON of each Action that is called."""
Lines = tuple[tuple[int, ...], ...]

_NUMBER = re.compile(r"(\w+=)?(-?[\d.]+)s?")


def examples_in(folder: Path, split: str = "train") -> list[Example]:
    """From a dataset in Parquet."""
    chats = pq.read_table(folder / f"{split}.parquet", columns=["messages"])["messages"].to_pylist()
    return [
        (user["content"], {it["function"]["name"]: it["function"]["arguments"] for it in answer["tool_calls"] or ()})
        for _, user, answer in chats
    ]


def words_of(line: str) -> Iterator[tuple[str, float | None]]:
    """Each word with the line's name before it. Of a number, that is what it measures, and its value comes apart."""
    cut = line.rfind("]") + 1 or line.find(" ")
    name, before = line[:cut], ""
    yield line.partition(" ")[0], None
    yield name, None
    for word in line[cut:].split():
        number = _NUMBER.fullmatch(word)
        yield (f"{name} {number[1] or before + ' for'}", float(number[2])) if number else (f"{name} {word}", None)
        before = word


class Vocabulary:
    def __init__(self, examples: Sequence[Example]) -> None:
        values, answers = defaultdict(list), defaultdict(set)
        for text, calls in examples:
            for word, number in (it for line in text.split("\n") for it in words_of(line)):
                values[word] += [] if number is None else [number]
            for tool, arguments in calls.items():
                answers[tool].add(arguments)
        self.answers = {tool: [None, *sorted(answers[tool])] for tool in sorted(answers)}
        self.words, self.size = {}, 1
        for word, numbers in values.items():
            cuts = np.unique(np.quantile(numbers, np.arange(1, CUTS) / CUTS, method="lower")) if numbers else ()
            self.words[word] = self.size, list(map(float, cuts))
            self.size += 1 + len(cuts)
        self.line = lru_cache(2**16)(self._line)

    def _line(self, line: str) -> tuple[int, ...]:
        known = ((*self.words[word], number) for word, number in words_of(line) if word in self.words)
        return tuple(first + at for first, cuts, it in known for at in range(1 + bisect_right(cuts, it or 0)))

    def lines(self, text: str) -> Lines:
        """The first is where the answer is read."""
        return ((0,), *map(self.line, text.split("\n")))

    def target(self, calls: dict[str, str]) -> list[int]:
        """Arguments that the first training set lacked are marked to be ignored."""
        return [its.index(calls.get(tool)) if calls.get(tool) in its else -100 for tool, its in self.answers.items()]


class Transformer(nn.Module):
    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.vocabulary, counts = vocabulary, torch.tensor([len(it) for it in vocabulary.answers.values()])
        self.embed = nn.EmbeddingBag(vocabulary.size, WIDTH, mode="sum")
        nn.init.normal_(self.embed.weight, std=0.02)
        for first, _ in vocabulary.words.values():
            nn.init.normal_(self.embed.weight[first], std=0.3)
        layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 2 * WIDTH, dropout=0.0, batch_first=True, norm_first=True)
        self.encode = nn.TransformerEncoder(layer, LAYERS, nn.LayerNorm(WIDTH), enable_nested_tensor=False)
        self.impossible = torch.arange(counts.max()) >= counts[:, None]
        self.choose = nn.Linear(WIDTH, self.impossible.numel())

    def forward(self, batch: Sequence[Lines]) -> torch.Tensor:
        """Logits by prompt, Action and arguments. The prompts have equally many lines."""
        lines = [line for prompt in batch for line in prompt]
        words = torch.from_numpy(np.fromiter((word for line in lines for word in line), np.int64))
        offsets = torch.from_numpy(np.cumsum([0, *map(len, lines[:-1])]))
        encoded = self.encode(self.embed(words, offsets).view(len(batch), -1, WIDTH))
        return self.choose(encoded[:, 0]).view(-1, *self.impossible.shape).masked_fill(self.impossible, -1e9)

    def fit(self, examples: Sequence[Example], epochs: int, seed: int = 0) -> "Transformer":
        prompts = [self.vocabulary.lines(text) for text, _ in examples]
        targets = torch.tensor([self.vocabulary.target(calls) for _, calls in examples])
        random, lengths = np.random.default_rng(seed), np.array(list(map(len, prompts)))
        groups = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
        batches = [
            rows
            for _ in range(epochs)
            for group in groups
            for rows in np.array_split(random.permutation(group), -(-len(group) // BATCH))
        ]
        optimizer = torch.optim.AdamW(self.parameters(), LEARNING_RATE, weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, LEARNING_RATE, total_steps=len(batches), pct_start=0.1
        )
        self.train()
        for rows in (batches[at] for at in random.permutation(len(batches))):
            logits = self([prompts[row] for row in rows])
            loss = nn.functional.cross_entropy(logits.flatten(0, 1), targets[rows].flatten(), reduction="sum") / BATCH
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(self.parameters(), 1.0)
            optimizer.step()
            schedule.step()
        return self.eval()

    @torch.inference_mode()
    def answer(self, lines: Lines) -> list[tuple[str, str]]:
        chosen = zip(self.vocabulary.answers.items(), self([lines])[0].argmax(1).tolist(), strict=True)
        return [(tool, arguments[at]) for (tool, arguments), at in chosen if at]


class Student(OutsidePolicy):
    """A trained Transformer as a policy. Its prompts come from the code that wrote the rows."""

    def __init__(self, model: Transformer, dataset: Path, latency_ms: int) -> None:
        self.model, self.prompter, self.latency_ms = model, Prompter.of_dataset(dataset), latency_ms
        self.timers = self.prompter.rules.timers
        self._answer = lru_cache(2**16)(model.answer)

    def calls(self, text: str) -> list[sim.Call]:
        return [sim.Call(tool, json.loads(it)) for tool, it in self._answer(self.model.vocabulary.lines(text))]

    def __call__(self, observation: sim.Observation) -> sim.Decision:
        return sim.Decision(self.calls(self.prompter(observation).text), self.latency_ms)

    def to_data(self) -> dict[str, object]:
        return {"name": "tiny_transformer", "latency_ms": self.latency_ms}
