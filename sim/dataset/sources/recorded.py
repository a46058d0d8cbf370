"""Episodes of recordings. Their labels are the calls that the policy really made."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from sim.dataset.manifest import SPLITS
from sim.dataset.sources.drive import Drive, Moment, drive_name, look_times
from sim.randomness import stream
from sim.recording import Recording
from sim.recording.tables import EpisodeRow
from sim.tools import Call


class RecordedEpisode(NamedTuple):
    recording: Recording
    row: EpisodeRow
    language: str

    @property
    def name(self) -> str:
        row = self.row
        if row.seed is None or row.replicate is None:
            return f"{self.recording.manifest.get('imported_from')}/{row.start}/{row.episode}"
        return drive_name(row.scenario, row.seed, row.replicate)


class Recorded:
    """One scenario's episodes, from any number of recordings."""

    def __init__(self, scenario: str, seed: int) -> None:
        self.scenario, self._seed = scenario, seed
        self.episodes: dict[str, list[RecordedEpisode]] = {split: [] for split in SPLITS}

    def left(self, split: str) -> float:
        return len(self.episodes[split])

    def drive(self, split: str) -> Drive:
        episode = self.episodes[split].pop()
        return Drive(episode.name, episode.language, episode.row.duration_ms, self._moments(episode))

    def _moments(self, episode: RecordedEpisode) -> Iterator[Moment]:
        recording, row, _ = episode
        decisions: dict[int, list[Call]] = {}
        late = False
        for call in recording.table("actions", episode=row.episode).to_pylist():
            if call["observed_ms"] is not None:
                late |= call["observed_ms"] != call["t_ms"]
                accepted = decisions.setdefault(call["observed_ms"], [])
                if call["error"] is None:
                    accepted.append(Call(call["tool"], json.loads(call["arguments"]), call["cause"]))
        looks_ms = look_times(row.duration_ms, [*decisions], stream("looks", self._seed, episode.name))
        policy = recording.manifest.get("policy") or {}
        if "file" not in policy:
            # Silence is a label only where the policy is known to have been asked, and to have answered at once.
            period_ms = policy.get("decide_every_ms", 0)
            known = period_ms and not late and row.outcome in ("completed", "crash") and not _timed_out(episode)
            looks_ms = [t_ms - t_ms % period_ms for t_ms in looks_ms] if known else []
        times_ms = sorted(t_ms for t_ms in {*decisions, *looks_ms} if decisions.get(t_ms) != [])
        for t_ms, observation in zip(times_ms, recording.observations(times_ms, row.episode), strict=True):
            yield Moment(t_ms, observation, decisions.get(t_ms, ()))


def _timed_out(episode: RecordedEpisode) -> bool:
    names = episode.recording.table("events", ["name"], episode=episode.row.episode)["name"].unique().to_pylist()
    return "policy.timeout" in names
