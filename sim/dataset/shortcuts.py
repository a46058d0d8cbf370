"""Whether a model could tell when to call without looking at a single reading's value."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from sim.dataset.rows import StoredRow
from sim.tools import to_json

MOST_ROWS = 20_000
"""Of training, and again of the other splits. More would take longer and tell no more."""
FEWEST_OF_EACH = 30
MOST_FEATURES = 500


class Shortcut(NamedTuple):
    auc: float
    """On the validation and test rows. Chance is 0.5."""
    standard_error: float


class BlindRows:
    """Rows with the readings' values hidden. What is left are timers, earlier calls, and which tools are there."""

    def __init__(self, rows: dict[str, int]) -> None:
        """`rows` says how many each split has, so that large ones can be thinned evenly."""
        self._every = {split: count // MOST_ROWS + 1 for split, count in rows.items()}
        self._seen = 0
        self._columns: dict[tuple[str, ...], int] = {}
        self._rows: dict[bool, list[tuple[list[int], list[float], bool]]] = {True: [], False: []}

    def add(self, row: StoredRow, split: str) -> None:
        self._seen += 1
        if self._seen // 2 % self._every.get(split, 1):  # Twins are neighbours.
            return
        shown, columns = row.shown, self._columns
        features: dict[tuple[str, ...], float] = {("time", name): ms for name, ms in shown.held_ms.items()}
        features |= {("timer", name): ms for name, ms in shown.timers.items()}
        features |= {("tool", name): 1 for name in (*shown.context, *(it["function"]["name"] for it in row.tools))}
        for name, last in shown.actions.items():
            features["ago", name], features["in effect", name] = last["ago_ms"], last["in_effect"]
            features["arguments", name, to_json(last["arguments"])] = 1
        at = [columns.setdefault(key, min(len(columns), MOST_FEATURES)) for key in features]
        self._rows[split == "train"].append((at, [*features.values()], bool(row.label.calls)))

    def measure(self) -> Shortcut | None:
        """How well gradient boosting tells call from no call. None if either has too few rows."""
        (x, y), (x_held, y_held) = self._arrays(True), self._arrays(False)
        if min(y.sum(), (~y).sum(), calls := y_held.sum(), silent := (~y_held).sum()) < FEWEST_OF_EACH:
            return None
        from sklearn.ensemble import HistGradientBoostingClassifier
        from sklearn.metrics import roc_auc_score

        model = HistGradientBoostingClassifier(early_stopping=False, random_state=0).fit(x, y)
        auc = float(roc_auc_score(y_held, model.decision_function(x_held)))
        # Hanley and McNeil's approximation.
        spreads = auc / (2 - auc) - auc**2, 2 * auc**2 / (1 + auc) - auc**2
        variance = (auc * (1 - auc) + (calls - 1) * spreads[0] + (silent - 1) * spreads[1]) / (calls * silent)
        return Shortcut(auc, sqrt(max(variance, 0)))

    def _arrays(self, training: bool) -> tuple[np.ndarray, np.ndarray]:
        rows = self._rows[training]
        x = np.full((len(rows), min(len(self._columns), MOST_FEATURES) + 1), -1.0)
        for values, (at, given, _) in zip(x, rows, strict=True):
            values[at] = given
        return x, np.array([calls for _, _, calls in rows], bool)
