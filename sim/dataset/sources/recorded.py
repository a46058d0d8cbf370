"""Episodes of recordings. Their labels are the calls that the policy really made."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from sim.dataset.sources.drive import Drive, Moment, drive_name, work_ahead
from sim.dataset.sources.lookout import Lookout
from sim.recording import Recording
from sim.recording.manifest import part_path
from sim.recording.tables import EpisodeRow
from sim.runtime.randomness import stream
from sim.tools import Call

BLOCK_MS, MOST_IN_A_BLOCK = 600_000, 60


class RecordedEpisode(NamedTuple):
    recording: Recording
    row: EpisodeRow
    language: str

    @property
    def name(self) -> str:
        row = self.row
        if row.seed is None or row.replicate is None:
            return f"{self.recording.manifest.get('imported_from')}/{_fingerprint(self.recording)}"
        return drive_name(row.scenario, row.seed, row.replicate)


class Recorded:
    """One scenario's episodes, from any number of recordings."""

    def __init__(
        self, scenario: str, episodes: Mapping[str, Sequence[RecordedEpisode]], lookout: Lookout, seed: int
    ) -> None:
        """`episodes` are by split, in the order in which they are stored."""
        self.scenario, self._lookout, self._seed = scenario, lookout, seed
        self._left = Counter({split: len(of_split) for split, of_split in episodes.items()})
        self._drives = {split: self._read(of_split) for split, of_split in episodes.items()}

    def left(self, split: str) -> float:
        return self._left[split]

    def drives(self, split: str, count: int) -> Iterator[Drive]:
        for drive in islice(self._drives[split], count):
            self._left[split] -= 1
            yield drive

    def _read(self, episodes: Sequence[RecordedEpisode]) -> Iterator[Drive]:
        """Short episodes are read with their neighbours, since they share a row group."""
        size = min(BLOCK_MS // max(episode.row.duration_ms + 1 for episode in episodes) + 1, MOST_IN_A_BLOCK)
        blocks = [episodes[first : first + size] for first in range(0, len(episodes), size)]
        stream("blocks", self._seed, self.scenario).shuffle(blocks)
        for block in blocks:
            yield from work_ahead(Drive(it.name, it.language, it.row.duration_ms, self._moments(it)) for it in block)

    def _moments(self, episode: RecordedEpisode) -> Iterator[Moment]:
        recording, row, language = episode
        decisions: dict[int, list[Call]] = {}
        causes: dict[int, str] = {}
        late = False
        for call in recording.table("actions", episode=row.episode).to_pylist():
            if call["observed_ms"] is not None:
                late |= call["observed_ms"] != call["t_ms"]
                causes.setdefault(call["observed_ms"], call["cause"])
                accepted = decisions.setdefault(call["observed_ms"], [])
                if call["error"] is None:
                    accepted.append(Call(call["tool"], json.loads(call["arguments"]), call["cause"]))
        looks = self._lookout.plan(row.duration_ms, causes, stream("looks", self._seed, episode.name))
        policy = recording.manifest.get("policy") or {}
        if "file" not in policy:
            # Silence is a label only where the policy is known to have been asked, and to have answered at once.
            period_ms = policy.get("decide_every_ms", 0)
            known = period_ms and not late and row.outcome in ("completed", "crash") and not _timed_out(episode)
            looks = {t_ms - t_ms % period_ms: aim for t_ms, aim in looks.items()} if known else {}
        times_ms = sorted(t_ms for t_ms in {*decisions, *looks} if decisions.get(t_ms) != [])
        for t_ms, observation in zip(times_ms, recording.observations(times_ms, row.episode), strict=True):
            if t_ms in decisions:
                yield Moment(t_ms, observation, decisions[t_ms])
            else:
                yield self._lookout.moment(t_ms, observation, looks[t_ms], language)


@lru_cache(maxsize=1024)
def _fingerprint(recording: Recording) -> str:
    """Logs of one name may be of different drives, and one drive may have been imported twice."""
    with (recording.path / part_path("context", 0)).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def _timed_out(episode: RecordedEpisode) -> bool:
    names = episode.recording.table("events", ["name"], episode=episode.row.episode)["name"].unique().to_pylist()
    return "policy.timeout" in names
