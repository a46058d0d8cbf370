"""How a sweep went."""

import json
from collections import Counter, defaultdict
from dataclasses import asdict
from typing import Any

import pyarrow.compute as pc

from sim.analysis.expectations import judge_expectations, tally
from sim.recording import Recording


def summarise(recording: Recording) -> dict[str, Any]:
    """Outcomes, in all and by scenario; each failed episode with its error; and counts for each expectation."""
    outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    failed, duration_ms = {}, 0
    for rows in recording.batches("episodes", ["episode", "scenario", "replicate", "duration_ms", "outcome"]):
        for row in rows.to_pylist():
            outcomes[row["scenario"]][row["outcome"]] += 1
            duration_ms += row["duration_ms"]
            if row["outcome"] == "error":
                failed[row["episode"]] = {name: row[name] for name in ("episode", "scenario", "replicate")}
    for rows in recording.batches("events", ["episode", "name", "detail"]) if failed else ():
        for event in rows.filter(pc.field("name") == "error").to_pylist():
            if event["episode"] in failed:
                failed[event["episode"]]["error"] = json.loads(event["detail"])["message"]
    return {
        "path": str(recording.path),
        "complete": recording.complete,
        "seed": recording.manifest["seed"],
        "policy": recording.manifest["policy"]["name"],
        "episodes": recording.row_count("episodes"),
        "duration_ms": duration_ms,
        "outcomes": dict(sum(outcomes.values(), Counter[str]())),
        "outcomes_by_scenario": {name: dict(counts) for name, counts in outcomes.items()},
        "failed": list(failed.values()),
        "expectations": [asdict(it) | {"status": it.status} for it in tally(judge_expectations(recording))],
    }
