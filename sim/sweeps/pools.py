"""Where chunks run: in this process and others on the same machine, or on a Dask cluster.

The others are plain child processes. Those of `multiprocessing` would run the user's script again and outlive a
parent that is killed, and loky's pool cannot say which chunk a dead worker had. This process works too, so a small
sweep never waits for them to start.
"""

import logging
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import Any
from uuid import uuid4

import cloudpickle

import sim
from sim.errors import EpisodeError, InputError, OutageError, require_extra
from sim.sweeps.chunks import Chunk, Job, Staged, load_kernel, stage

Results = SimpleQueue[tuple[Chunk, Staged] | Exception]

WAKE_EVERY_S = 0.2
"""On Windows, Ctrl-C does not interrupt a wait."""


CONNECT_WITHIN_S = 5

_log = logging.getLogger("sim")
_one_at_a_time = Lock()
"""A worker's threads share the plan and the kernel, and Python would run only one of them at a time anyway."""
_unpack = lru_cache(maxsize=1)(pickle.loads)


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
            [sys.executable, "-P", "-m", "sim.sweeps.child"],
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


def connect(address: str) -> Any:
    """A client, to be used as a context manager."""
    require_extra("cluster", "distributed", "--scheduler")
    from distributed import Client

    expected = "expected the address that `dask scheduler` prints, such as tcp://10.0.0.5:8786"
    if not address:  # Dask would start a cluster of its own.
        raise InputError(expected, field="scheduler")
    try:
        return Client(address, timeout=CONNECT_WITHIN_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError) as error:
        problem = f"cannot reach a Dask scheduler at {address} ({error}); {expected}"
        raise InputError(problem, field="scheduler") from None


def on_cluster(job: Job, chunks: Sequence[Chunk], staging: Path, client: Any) -> Generator[Staged, None, None]:
    """Each chunk's parts, in order. The scheduler gives a lost worker's chunks to the others."""
    # A name that is never used again shows that the folder is shared, and shuts out the tasks of an earlier sweep.
    staging /= uuid4().hex
    staging.mkdir()
    if not client.nthreads():
        _log.warning("The scheduler has no workers yet. Waiting for one to join.")
    # As a task's result the plan is sent to each worker once and, unlike scattered data, survives their loss.
    packed = client.submit(bytes, cloudpickle.dumps(job), pure=False)
    futures = [
        client.submit(_task, packed, chunk, staging, sim.__version__, pure=False, priority=-at)
        for at, chunk in enumerate(chunks)
    ]
    for chunk, future in zip(chunks, futures, strict=True):
        try:
            staged = future.result()
        except (InputError, OSError, OutageError):
            raise
        except CancelledError:
            raise EpisodeError(
                "the scheduler was lost, or gave up the sweep. It and its workers need das-sim installed."
            ) from None
        except Exception as error:
            raise EpisodeError(f"the cluster could not run {chunk}: {type(error).__name__}: {error}") from error
        yield staged


def _task(packed: bytes, chunk: Chunk, staging: Path, version: str) -> Staged:
    worker = f"the worker on {socket.gethostname()}"
    if sim.__version__ != version:
        raise InputError(f"{worker} has das-sim {sim.__version__}, and this is {version}", field="scheduler")
    if not staging.is_dir():
        problem = f"{worker} cannot see this folder; choose one that all workers share, under the same path"
        raise InputError(problem, staging.parent.parent)
    with _one_at_a_time:
        return stage(_unpack(packed), chunk, staging)
