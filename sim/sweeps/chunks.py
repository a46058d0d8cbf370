"""How a sweep is cut up. That follows from its inputs alone, so any workers, and a resume, give the same files."""

from dataclasses import dataclass
from itertools import pairwise
from math import ceil, sqrt

from sim.engine import Plan
from sim.policy import RulePolicy
from sim.tools.samples import BLOCK_ROWS

MOST_CHUNKS = 100
"""With up to one more for each scenario. This bounds the files, and how often the manifest is rewritten."""
PART_ROWS = 64 * BLOCK_ROWS
"""A chunk with more samples is written as several parts, since an open Parquet file's index grows in memory."""
SAMPLES_PER_DECISION = 100
"""About what it costs to consult a Python policy once."""


@dataclass(frozen=True)
class Chunk:
    """Consecutive episodes of one scenario, which one worker runs and which are committed together."""

    scenario: int
    replicates: range
    episodes: range
    parts: range
    """The part numbers that it may use. It always uses the first."""

    def __str__(self) -> str:
        first, last = self.episodes[0], self.episodes[-1]
        return f"episode {first}" if first == last else f"episodes {first} to {last}"


def cut(plan: Plan, replicates: int) -> list[Chunk]:
    """Chunks of about equal work, in the order of their episodes."""
    samples, work = [], []
    for scenario in plan.scenarios:
        longest = max(scenario.check_ranges(), key=lambda script: script.duration_ms / script.tick_ms)
        decisions = 0 if isinstance(plan.policy, RulePolicy) else longest.duration_ms // plan.decide_every_ms
        samples.append(longest.duration_ms // longest.tick_ms + 1)
        work.append(samples[-1] + SAMPLES_PER_DECISION * decisions)
    # A chunk has a fixed cost, and idles other workers when it is the last. The square root keeps both shares small.
    wanted = min(2 * sqrt(replicates * sum(work) / BLOCK_ROWS), MOST_CHUNKS)

    chunks: list[Chunk] = []
    for index in range(len(plan.scenarios)):
        count, first = min(ceil(wanted * (work[index] / sum(work))), replicates), index * replicates
        for start, stop in pairwise(replicates * at // count for at in range(count + 1)):
            part = chunks[-1].parts.stop if chunks else 0
            parts = range(part, part + ceil((stop - start) * samples[index] / PART_ROWS))
            chunks.append(Chunk(index, range(start, stop), range(first + start, first + stop), parts))
    return chunks
