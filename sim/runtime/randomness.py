"""Random streams: one for each model, step and parameter, so that each is repeatable alone."""

import hashlib
from random import Random

_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645  # PCG's, for a state of 128 bits
_STATE_MASK = 2**128 - 1


def _digest(names: tuple[object, ...]) -> int:
    return int.from_bytes(hashlib.blake2b(repr(names).encode(), digest_size=16).digest())


def stream_key(*names: object) -> int:
    """A key of 52 bits, which a float holds exactly, that depends on `names` alone."""
    return _digest(names) >> 76


def stream(*names: object) -> Random:
    """The stream of that name. What is drawn from one stream never shifts another."""
    return _Congruential(_digest(names))


class _Congruential(Random):
    """To seed the standard generator takes longer than all of a short episode's draws."""

    def __init__(self, state: int) -> None:
        self._state, self.gauss_next = state, None

    def random(self) -> float:
        return self.getrandbits(53) / 2**53

    def getrandbits(self, count: int) -> int:
        if count > 64:  # Only the state's upper half is well mixed.
            return self.getrandbits(count - 64) << 64 | self.getrandbits(64)
        self._state = (self._state * _MULTIPLIER + 1) & _STATE_MASK
        return self._state >> (128 - count)
