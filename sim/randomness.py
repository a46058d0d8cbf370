"""Random streams: one for each model, step and parameter, so that each is repeatable alone."""

import hashlib
from random import Random


def stream_key(*names: object) -> int:
    """A key of 52 bits, which a float holds exactly, that depends on `names` alone."""
    return int.from_bytes(hashlib.blake2b(repr(names).encode(), digest_size=8).digest()) >> 12


def stream(*names: object) -> Random:
    """The stream of that name. What is drawn from one stream never shifts another."""
    return Random(stream_key(*names))
