"""Which tools a prompt carries: those that its answer turns on, among distractors that do not give them away."""

from collections.abc import Iterable, Sequence
from collections.abc import Set as AbstractSet
from functools import cache
from itertools import chain
from math import fsum
from random import Random

from sim.dataset.prompt.focus import Focus, Lens
from sim.dataset.prompt.options import Pool
from sim.policy import Observation
from sim.runtime.randomness import stream_key

FEWEST_DISTRACTORS = 2
SHUFFLES = 1021
"""Distractors are taken from the top of one of so many decks, since to shuffle for each prompt is slow. A prime."""

Decoy = tuple[str, ...]
"""Tools that come together in a rule come together as distractors too, or their company would tell the label."""


class Shortlist:
    def __init__(self, lens: Lens, actions: Pool, readings: Pool, seed: int) -> None:
        self._actions, self._readings, self._seed = actions, readings, seed
        self._rules = [(lens.reads[rule], tuple(sorted(wants))) for rule, wants in lens.wants.items()]
        self._action_decoys = _decoys([*lens.wants.values()], actions)
        self._reading_decoys = _decoys([*lens.reads.values()], readings)
        self._decks = cache(self._shuffle)

    def draw(self, observation: Observation, focus: Focus) -> tuple[Sequence[str], Sequence[str]]:
        """The Actions and the readings, each in the registry's order.

        The Actions of rules that could be judged from these readings come first. Else the one Action that matched a
        reading would be the answer, whatever that reading said.
        """
        rules, action_decoys, reading_decoys = self._decks(_fingerprint(observation) % SHUFFLES)
        readings = _filled(self._readings, focus.readings, reading_decoys)
        shown = set(readings)
        rivals = (wants for reads, wants in rules if reads <= shown)
        return _filled(self._actions, focus.actions, chain(rivals, action_decoys)), readings

    def _shuffle(self, number: int) -> tuple[list[tuple[set[str], Decoy]], list[Decoy], list[Decoy]]:
        decks = self._rules.copy(), self._action_decoys.copy(), self._reading_decoys.copy()
        random = Random(stream_key(self._seed, number))
        for deck in decks:
            deck.sort(key=lambda _: random.random())
        return decks


def _fingerprint(observation: Observation) -> int:
    """Varies with the noise of every reading and with time, and costs far less than the Observation's text."""
    numbers = [it % SHUFFLES for state in observation.context.values() for it in state.values() if type(it) is float]
    return round(100 * fsum(numbers)) + sum(observation.held_ms.values())


def _decoys(of_rules: Sequence[AbstractSet[str]], pool: Pool) -> list[Decoy]:
    in_no_rule = [(name,) for name in pool.names if not any(name in tools for tools in of_rules)]
    return [*(tuple(sorted(tools)) for tools in of_rules), *in_no_rule]


def _filled(pool: Pool, needed: AbstractSet[str], decoys: Iterable[Decoy]) -> Sequence[str]:
    if pool.size is None:
        return pool.names
    chosen, count = set(needed), max(pool.size, len(needed) + FEWEST_DISTRACTORS)
    for name in chain.from_iterable(decoys):
        chosen.add(name)
        if len(chosen) == count:
            break
    return [name for name in pool.names if name in chosen]
