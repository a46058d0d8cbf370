"""Which of a log's events answers which of the expected ones."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any


def pair(expected_ms: Sequence[int], logged_ms: Sequence[int], tolerance_ms: int, reach_ms: int) -> dict[int, int]:
    """For each expected event that has one, the index of its logged event.

    Pairs keep their order and lie within `reach_ms`. Of all such pairings this is the one that leaves the fewest
    findings, and then the least total delay: so a steady lag is not taken for a missing event, nor the reverse.
    """
    if len(expected_ms) == len(logged_ms) and all(
        abs(logged - expected) <= tolerance_ms for expected, logged in zip(expected_ms, logged_ms, strict=True)
    ):
        return {index: index for index in range(len(expected_ms))}
    # best[j] has the score, and the pairs as a linked list, of the best pairing with the first j logged events.
    best: list[tuple[tuple[int, int], Any]] = [((0, 0), None)]
    for index, t_ms in enumerate(expected_ms):
        first, end = bisect_left(logged_ms, t_ms - reach_ms), bisect_right(logged_ms, t_ms + reach_ms)
        best += [best[-1]] * (end + 1 - len(best))
        before = best[first:end]
        for other, ((saved, closeness), pairs) in enumerate(before, first):
            off_ms = abs(logged_ms[other] - t_ms)
            score = (saved + (2 if off_ms <= tolerance_ms else 1), closeness - off_ms)
            best[other + 1] = max(best[other + 1], best[other], (score, (index, other, pairs)), key=lambda it: it[0])
    found, pairs = {}, best[-1][1]
    while pairs:
        index, found[index], pairs = pairs
    return found
