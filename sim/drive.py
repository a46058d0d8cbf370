"""One episode, from its inputs to a recording: the call behind `sim run`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import count
from pathlib import Path
from re import sub
from typing import Any

from sim.engine import Episode, Plan, Recorder, make_plan
from sim.engine.plan import ScenarioSource
from sim.errors import EpisodeError
from sim.files.outputs import refusing_unwritable, tidy_folders
from sim.policy import Policy
from sim.recording import Recording
from sim.recording.folder import PICTURE, claim
from sim.recording.writer import Writer
from sim.runtime.garbage import collecting_only_new_garbage
from sim.world import TRUTH

DEFAULT_FOLDER = Path("recordings")

Progress = Callable[[int, int], None]
"""Is told how much is done, of how much."""


def run(
    scenario: ScenarioSource,
    *,
    seed: int = 0,
    duration: str | timedelta | None = None,
    settings: Mapping[str, Any] | None = None,
    policy: str | Path | Policy = "default",
    out: str | Path | None = None,
    plot: bool = True,
    overwrite: bool = False,
    replicate: int | None = None,
    language: str = "en",
    tools: str | Path | None = None,
    decide_every: str | timedelta = "1s",
    progress: Progress | None = None,
) -> Recording:
    """Simulate one episode of a library scenario, a file or a mapping, and record it to `out`.

    `settings` are those of `--set`. With a `replicate`, the parameters are drawn as in that episode of a sweep.
    Raises InputError before anything is written, or EpisodeError once the episode so far is recorded.
    """
    plan = make_plan(
        [scenario],
        seed=seed,
        duration=duration,
        settings=settings,
        policy=policy,
        language=language,
        tools=tools,
        decide_every=decide_every,
    )
    with folder_for(plan.scenarios[0].name, out) as path:
        _record(plan, path, overwrite, replicate, progress)
    recording = Recording(path)
    if plot:
        from sim.analysis.timeline.picture import plot as draw

        draw(recording, path / PICTURE, overwrite=True)
    return recording


@collecting_only_new_garbage()
def _record(plan: Plan, path: Path, overwrite: bool, replicate: int | None, progress: Progress | None) -> None:
    with recording_to(path, plan, overwrite) as recorder:
        episode = Episode(plan, plan.scenarios[0], recorder, replicate=replicate)
        episode.run(progress and (lambda t_ms: progress(t_ms, episode.script.duration_ms)))


@contextmanager
def recording_to(path: Path, plan: Plan, overwrite: bool) -> Iterator[Recorder]:
    """A recorder for episodes of `plan`. The recording is completed on leaving, also after an episode has failed."""
    with claim(path, plan.manifest(), overwrite=overwrite) as folder:
        writer = Writer(folder, list(plan.registry.columns.values()), TRUTH)
        recorder = Recorder(plan.registry, writer)
        failure = None
        try:
            yield recorder
        except EpisodeError as error:
            failure = error
            error.add_note(f"The episode so far is recorded in {path}.")
        recorder.flush()
        writer.close()
        if failure:
            raise failure


@contextmanager
def folder_for(scenario_name: str, out: str | Path | None) -> Iterator[Path]:
    """`out`, or else a new folder: recordings/NAME, recordings/NAME-2 and so on. That is removed if it stays empty."""
    if out is not None:
        yield Path(out)
        return
    stem = sub(r"[^\w-]+", "_", scenario_name)
    with tidy_folders(DEFAULT_FOLDER):
        with refusing_unwritable(DEFAULT_FOLDER):
            DEFAULT_FOLDER.mkdir(exist_ok=True)
            for number in count(1):
                # It is made at once, so that a run which begins meanwhile takes the next.
                with suppress(FileExistsError):
                    (path := DEFAULT_FOLDER / (f"{stem}-{number}" if number > 1 else stem)).mkdir()
                    break
        try:
            yield path
        finally:
            with suppress(OSError):
                path.rmdir()
