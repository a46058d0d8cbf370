"""Which tools a prompt carries: those that its answer turns on, among distractors that do not give them away."""

from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from random import Random

from sim.dataset.prompt.focus import Focus, Lens
from sim.dataset.prompt.options import Pool

FEWEST_DISTRACTORS = 2

Decoy = tuple[str, ...]
"""Tools that come together in a rule come together as distractors too, or their company would tell the label."""


class Shortlist:
    def __init__(self, lens: Lens, actions: Pool, readings: Pool) -> None:
        self._actions, self._readings = actions, readings
        self._rules = [(lens.reads[rule], tuple(sorted(wants))) for rule, wants in lens.wants.items()]
        self._action_decoys = _decoys([*lens.wants.values()], actions)
        self._reading_decoys = _decoys([*lens.reads.values()], readings)

    def draw(self, focus: Focus, random: Random) -> tuple[Sequence[str], Sequence[str]]:
        """The Actions and the readings, each in the registry's order.

        The Actions of rules that could be judged from these readings come first. Else the one Action that matched a
        reading would be the answer, whatever that reading said.
        """
        readings = _filled(self._readings, focus.readings, [self._reading_decoys], random)
        shown = set(readings)
        rivals = [wants for reads, wants in self._rules if reads <= shown]
        return _filled(self._actions, focus.actions, [rivals, self._action_decoys], random), readings


def _decoys(of_rules: Sequence[AbstractSet[str]], pool: Pool) -> list[Decoy]:
    in_no_rule = [(name,) for name in pool.names if not any(name in tools for tools in of_rules)]
    return [*(tuple(sorted(tools)) for tools in of_rules), *in_no_rule]


def _filled(pool: Pool, needed: AbstractSet[str], supplies: Sequence[list[Decoy]], random: Random) -> Sequence[str]:
    """`needed`, filled up to the pool's size from each supply in turn."""
    if pool.size is None:
        return pool.names
    chosen, count = set(needed), max(pool.size, len(needed) + FEWEST_DISTRACTORS)
    for supply in supplies:
        left = supply.copy()
        while left and len(chosen) < count:
            for name in left.pop(int(random.random() * len(left))):
                if len(chosen) < count:
                    chosen.add(name)
    return [name for name in pool.names if name in chosen]
