"""Predicts a follower's hard braking from simulated jams alone, and tests that on real drivers.

    python examples/hard_braking.py following.csv

The file has NGSIM's car-following events at 10 Hz: event, t_s, gap_m, follower_mps and leader_mps.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict

import sim

SEEN, AHEAD, SECOND = 20, 20, 10
"""In samples: what the model sees, how far it predicts, and over how long braking is measured."""
HARD_MPS2 = 1.5
"""The hardest 2% of NGSIM's seconds."""
SLOWEST_MPS = 5
"""The NGSIM events have no slower follower."""
EPISODES = 150


def examples(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Features, labels and which windows they are of. The signals are the gap, our speed and the leader's.

    The label is whether a second of hard braking ends within the next two. One under way leaves the window out.
    """
    speed = windows[:, :, 1]
    hard = speed[:, SEEN - 1 - SECOND : -SECOND] - speed[:, SEEN - 1 :] >= HARD_MPS2
    kept = ~hard[:, 0] & (speed[:, :SEEN].min(1) >= SLOWEST_MPS) & ~np.isnan(windows[:, :SEEN]).any((1, 2))
    gap, speed, lead = windows[kept, :SEEN].transpose(2, 0, 1)
    closing = speed[:, -1] - lead[:, -1]
    changes = [it[:, -1] - it[:, -1 - back] for it in (speed, lead) for back in (3, SECOND)]
    features = gap[:, -1], speed[:, -1], gap[:, -1] / speed[:, -1], closing, closing / gap[:, -1], *changes
    return np.column_stack(features), hard[kept].any(1), kept


def simulated(folder: Path, episodes: int) -> np.ndarray:
    sim.sweep(["stop_and_go"], episodes=episodes, policy="none", out=folder / "jams")
    signals, length = ["truth.gap_m", "truth.speed_kph", "truth.lead_speed_kph"], f"{(SEEN + AHEAD) * 100}ms"
    # Each window takes in the two seconds to come, so that one function labels simulated and real driving.
    sim.dataset.windows(folder / "jams", folder / "windows", signals=signals, length=length, label="truth.crashed")
    x, crashed = (np.load(folder / f"windows/train.{name}.npy") for name in "xy")
    return x[crashed == 0] / [1, 3.6, 3.6]


def real(file: str) -> tuple[np.ndarray, np.ndarray]:
    """Windows, and the driver of each."""
    events = pd.read_csv(file).groupby("event")[["gap_m", "follower_mps", "leader_mps"]]
    cut = {at: sliding_window_view(it.to_numpy(), SEEN + AHEAD, axis=0)[::2] for at, it in events}
    return np.concatenate([*cut.values()]).transpose(0, 2, 1), np.repeat([*cut], [len(it) for it in cut.values()])


def compare(file: str, episodes: int = EPISODES) -> dict[str, float]:
    """The AUC on the real drivers, by what the model was trained on. No real driver is both trained on and tested."""
    model = HistGradientBoostingClassifier(max_depth=4, learning_rate=0.05, early_stopping=False, random_state=0)
    windows, drivers = real(file)
    x, y, kept = examples(windows)
    by_real = cross_val_predict(model, x, y, groups=drivers[kept], cv=GroupKFold(5), method="decision_function")
    with TemporaryDirectory() as folder:
        x_simulated, y_simulated, _ = examples(simulated(Path(folder), episodes))
    for name, labels in (("real", y), ("simulated", y_simulated)):
        print(f"{len(labels):,} {name} windows, {labels.mean():.1%} of them before hard braking")
    by_simulated = model.fit(x_simulated, y_simulated).decision_function(x)
    scores = {"NGSIM": by_real, "simulated jams": by_simulated, "nothing: closing speed over gap": x[:, 4]}
    return {name: roc_auc_score(y, it) for name, it in scores.items()}


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for source, auc in compare(sys.argv[1]).items():
        print(f"trained on {source}: AUC {auc:.3f}")
