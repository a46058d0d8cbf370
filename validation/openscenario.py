"""OpenSCENARIO files with `ego: scripted`, against the tracks that esmini makes of them."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import sim

SCRIPTED = {"openscenario.ego": "scripted", "tick": "10ms"}
LONGEST_S = 120


class Agreement(NamedTuple):
    distances_m: dict[Any, float]
    """For each actor, the largest difference in its distance from our car. Infinite if it is missing."""
    contact_s: float
    """The difference in the time of the first contact. Infinite if only one of the two has any."""


def files(data: Path) -> pd.DataFrame:
    return pd.read_csv(data / "openscenario" / "index.csv")


def agreement(data: Path, file: str, tracks: str, first_contact_s: float, out: Path) -> Agreement:
    folder = data / "openscenario"
    recording = sim.run(folder / file, settings=SCRIPTED, duration=f"{LONGEST_S}s", policy="none", out=out, plot=False)
    theirs = pd.read_csv(folder / tracks).replace({"name": {"Ego": "ego"}})
    theirs["t_ms"], theirs["place"] = (1000 * theirs["t_s"]).round().astype(int), theirs["x_m"] + 1j * theirs["y_m"]
    ours = recording.table("actors").to_pandas().astype({"actor": str})
    ours["place"] = ours["s_m"] + 1j * ours["d_m"]
    wanted, got = _distances(theirs, "name"), _distances(ours, "actor")
    errors_m = (wanted - got.reindex(wanted.index)).abs().fillna(np.inf).groupby("actor").max().to_dict()

    events = recording.table("events").to_pylist()
    contacts_s = [json.loads(it["detail"])["contact_ms"] / 1000 for it in events if it["name"] == "crash"]
    if contacts_s and not np.isnan(first_contact_s):
        return Agreement(errors_m, abs(contacts_s[0] - first_contact_s))
    return Agreement(errors_m, 0.0 if not contacts_s and np.isnan(first_contact_s) else np.inf)


def _distances(rows: pd.DataFrame, name: str) -> "pd.Series[float]":
    egos = rows[rows[name] == "ego"].set_index("t_ms")["place"]
    distances = np.abs(rows["place"].to_numpy() - egos.reindex(rows["t_ms"]).to_numpy())
    return pd.Series(distances, pd.MultiIndex.from_arrays([rows["t_ms"], rows[name]], names=["t_ms", "actor"]))
