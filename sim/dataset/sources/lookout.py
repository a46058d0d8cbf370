"""When to look for moments with no call. Most are dull, so each scenario learns where its telling ones lie."""

from collections import Counter
from collections.abc import Mapping
from random import Random

from sim.dataset.explanation import Explainer
from sim.dataset.sources.drive import Moment
from sim.policy import Observation

STEP_MS = 100
LONGEST_LEAD_MS = 800
ONE_MORE_LOOK_EVERY_MS = 300_000
LOOKS_FOR_A_CALL = 0.6
"""At least, so that a scenario of many calls still has its share of rows with none."""
DOUBTS_WANTED = 3
"""From an episode of a scenario whose readings are often doubtful."""
OFTEN = 0.1
"""As a share of the time."""

Aim = str | None
"""The cause of the call that a look comes just before, or None for a look at any time."""


class Lookout:
    """Near misses lie just before the calls of some rules, and doubtful readings at any time of some scenarios."""

    def __init__(self, explainers: Mapping[str, Explainer | None]) -> None:
        """`explainers` are by language."""
        self._explainers = explainers
        self._looks: Counter[Aim] = Counter()
        self._finds: Counter[Aim] = Counter()

    def plan(self, duration_ms: int, causes: Mapping[int, str], random: Random) -> dict[int, Aim]:
        """The looks of one episode, by time. `causes` are those of its calls, by time."""
        aimed: dict[int, Aim] = {
            t_ms - random.randrange(STEP_MS, LONGEST_LEAD_MS, STEP_MS): cause
            for t_ms, cause in causes.items()
            if random.random() < (self._finds[cause] + 1) / (self._looks[cause] + 2)
        }
        count = max(1 + duration_ms // ONE_MORE_LOOK_EVERY_MS, round(LOOKS_FOR_A_CALL * len(causes)) - len(aimed))
        if (doubtful := self._finds[None] / (self._looks[None] + 2)) >= OFTEN:
            count = max(count, round(DOUBTS_WANTED / doubtful))
        # One in each equal stretch, so that few of them fall on the same event.
        steps = duration_ms // STEP_MS + 1
        looks = {int((at + random.random()) * steps / count) * STEP_MS: None for at in range(count)} | aimed
        return {t_ms: aim for t_ms, aim in looks.items() if 0 <= t_ms <= duration_ms}

    def moment(self, t_ms: int, observation: Observation, aim: Aim, language: str) -> Moment:
        """What a look has found, which is learnt from."""
        if not (explainer := self._explainers[language]):
            return Moment(t_ms, observation, ())
        explanation = explainer.explain(observation)
        self._looks[aim] += 1
        self._finds[aim] += explanation.low_confidence if aim is None else explanation.near_miss
        return Moment(t_ms, observation, (), explanation)
