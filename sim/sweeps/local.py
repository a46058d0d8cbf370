"""Sharing chunks among this process and others on the same machine.

The others are plain child processes, not those of `multiprocessing`, which would run the user's script again and
would outlive a parent that is killed. This process works too, so a small sweep never waits for them to start.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Generator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread

import cloudpickle

from sim.errors import EpisodeError
from sim.sweeps.chunks import Chunk
from sim.sweeps.staging import Job, Staged, load_kernel, stage

Results = SimpleQueue[tuple[Chunk, Staged] | Exception]

WAKE_EVERY_S = 0.2
"""On Windows, Ctrl-C does not interrupt a wait."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_this_machine(job: Job, chunks: Sequence[Chunk], staging: Path, workers: int) -> Generator[Staged, None, None]:
    """Each chunk's parts, in order. Once this is closed, no process is left."""
    waiting: SimpleQueue[Chunk] = SimpleQueue()
    for chunk in chunks:
        waiting.put(chunk)
    results: Results = SimpleQueue()
    with ExitStack() as stack:
        children: list[_Child] = []
        takes_part = workers == 1 or not job.imports_policy
        if others := min(workers, len(chunks)) - takes_part:
            packed = (cloudpickle.dumps(job), staging)
            for _ in range(others):
                children.append(_Child(packed, waiting, results))
                stack.callback(children[-1].end)
        load_kernel()  # while they import, and before they need it: then it is compiled only once
        for child in children:
            child.start()
        finished: dict[Chunk, Staged] = {}
        for chunk in chunks:
            while chunk not in finished:
                if takes_part and results.empty() and (own := _take(waiting)):
                    finished[own] = stage(job, own, staging)
                    continue
                with suppress(Empty):
                    if isinstance(result := results.get(timeout=WAKE_EVERY_S), Exception):
                        raise result
                    finished.update([result])
            yield finished.pop(chunk)


def _take(waiting: SimpleQueue[Chunk]) -> Chunk | None:
    try:
        return waiting.get_nowait()
    except Empty:
        return None


class _Child(Thread):
    """A worker process, and the thread that gives it a chunk whenever it is free."""

    def __init__(self, job: tuple[bytes, Path], waiting: SimpleQueue[Chunk], results: Results) -> None:
        super().__init__(daemon=True)
        self._job, self._waiting, self._results = job, waiting, results
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "sim.sweeps.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Ctrl-C is for this process to handle.
        )

    def run(self) -> None:
        try:
            self._ask(self._job, "starting")
            while chunk := _take(self._waiting):
                self._results.put((chunk, self._ask(chunk, f"running {chunk}")))
        except Exception as error:
            self._results.put(error)

    def _ask(self, request: object, doing: str) -> Staged:
        process = self._process
        assert process.stdin
        assert process.stdout
        try:
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            answer: Staged | Exception = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            process.kill()
            raise EpisodeError(
                f"a worker process died while {doing}, with status {process.wait()}. "
                "If memory ran out, use fewer --workers."
            ) from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def end(self) -> None:
        # Leaving a Popen closes its pipes, and may find that they are broken.
        with suppress(OSError), self._process:
            self._process.kill()
            if self.is_alive():
                self.join()
