"""Chance that can be repeated: named draws, and keys to the streams of noise."""

from collections.abc import Callable, Mapping
from math import exp, log1p
from random import Random
from statistics import NormalDist

from xxhash import xxh3_64_intdigest

normal_at = NormalDist().inv_cdf
"""The standard normal value at a quantile."""
quantile_of = NormalDist().cdf
"""The quantile of a standard normal value."""


def stream_key(*names: object) -> int:
    """A key of 52 bits, which a float holds exactly, that depends on `names` alone."""
    plain = tuple([it.item() if hasattr(it, "item") else it for it in names])  # NumPy spells its numbers otherwise.
    return xxh3_64_intdigest(repr(plain).encode()) >> 12


def stream(*names: object) -> Random:
    """The stream of that name. What is drawn from one stream never shifts another."""
    return Random(stream_key(*names))


def quantile(*names: object) -> float:
    """A number between 0 and 1, and never either, that depends on `names` alone."""
    return (stream_key(*names) + 0.5) / 2**52


def exponential_at(quantile: float, mean: float) -> float:
    return -mean * log1p(-quantile)


def lognormal_at(quantile: float, log_mean: float, log_sd: float) -> float:
    return exp(log_mean + log_sd * normal_at(quantile))


class Draws:
    """One episode's named draws. The first of a name is `name`, and the later ones `name.2`, `name.3` and so on.

    Each depends on the episode's key and its own name alone, so setting one or skipping one shifts no other.
    """

    def __init__(self, key: int, given: Mapping[str, float], record: Callable[[str, float], None]) -> None:
        self._key, self._given, self._record = key, given, record
        self._counts: dict[str, int] = {}

    def __call__(self, name: str, usual: float | None = None) -> float:
        """With a `usual` quantile nothing is left to chance, but the draw can still be set."""
        count = self._counts[name] = self._counts.get(name, 0) + 1
        if count > 1:
            name = f"{name}.{count}"
        drawn = self._given.get(name) or usual or ((xxh3_64_intdigest(name.encode(), self._key) >> 12) + 0.5) / 2**52
        self._record(name, drawn)
        return drawn
