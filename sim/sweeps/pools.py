"""Where tasks run: in this process and others on the same machine, or on a Dask cluster.

The others are plain child processes. Those of `multiprocessing` would run the user's script again and outlive a
parent that is killed, and loky's pool cannot say which task a dead worker had. This process works too, so a small
job never waits for them to start.
"""

import logging
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import lru_cache, partial
from numbers import Integral
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import Any

import cloudpickle

import sim
from sim.errors import EpisodeError, InputError, OutageError, require_extra
from sim.sweeps.chunks import load_kernel

Work = Callable[[Any], Any]
"""Turns a task into its result. Each worker is sent it once, and may keep what it likes in it."""
Pool = Callable[[Sequence[Any]], Iterator[Any]]
"""Gives the results of some tasks, in their order. It may be called again, once the last call's have all been read."""

MOST_WORKERS = 1024
WAKE_EVERY_S = 0.2
"""On Windows, Ctrl-C does not interrupt a wait."""
CONNECT_WITHIN_S = 5

_log = logging.getLogger("sim")
_one_at_a_time = Lock()
"""A worker's threads share the plan and the kernel, and Python would run only one of them at a time anyway."""
_unpack = lru_cache(maxsize=1)(pickle.loads)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def checked_count(value: Any, field: str, most: int, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"expected a whole number from {least:,} to {most:,}, got {value!r}", field=field)
    return int(value)


def check_workers(workers: int | None, scheduler: str | None) -> None:
    if workers is not None:
        checked_count(workers, "workers", MOST_WORKERS)
        if scheduler is not None:
            raise InputError("a cluster has its own workers; give --workers or --scheduler, not both")


@contextmanager
def open_pool(work: Work, workers: int | None, scheduler: str | None, imports_policy: bool) -> Iterator[Pool]:
    """`workers` processes, one for each core by default, or the cluster at `scheduler`. On leaving, none is left.

    Where other processes would import the policy, and so might get another, this one works either alone or not at all.
    """
    with ExitStack() as stack:
        if scheduler is not None:
            client = stack.enter_context(connect(scheduler))
            if not client.nthreads():
                _log.warning("The scheduler has no workers yet. Waiting for one to join.")
            # As a task's result the work is sent to each worker once and, unlike scattered data, survives their loss.
            yield partial(_on_cluster, client, client.submit(bytes, cloudpickle.dumps(work), pure=False))
            return
        if workers is None and imports_policy:
            _log.warning("The policy holds something that cannot be pickled, so the sweep runs in this process alone.")
        count = int(workers or (1 if imports_policy else usable_cores()))
        yield stack.enter_context(closing(_Processes(work, count, count == 1 or not imports_policy)))


class _Processes:
    """This process, if it `takes_part`, and children, which start when there first are tasks for them."""

    def __init__(self, work: Work, count: int, takes_part: bool) -> None:
        self._work, self._count, self._takes_part = work, count, takes_part
        self._waiting: SimpleQueue[tuple[int, Any] | None] = SimpleQueue()
        self._results: SimpleQueue[tuple[int, Any] | Exception] = SimpleQueue()
        self._children: list[_Child] = []

    def __call__(self, tasks: Sequence[Any]) -> Iterator[Any]:
        for numbered in enumerate(tasks):
            self._waiting.put(numbered)
        self._start(min(self._count, len(tasks)) - self._takes_part - len(self._children))
        finished: dict[int, Any] = {}
        for number in range(len(tasks)):
            while number not in finished:
                if self._takes_part and self._results.empty() and (own := self._take()):
                    finished[own[0]] = self._work(own[1])
                    continue
                with suppress(Empty):
                    if isinstance(result := self._results.get(timeout=WAKE_EVERY_S), Exception):
                        raise result
                    finished.update([result])
            yield finished.pop(number)

    def _start(self, count: int) -> None:
        if count > 0:
            packed = cloudpickle.dumps(self._work)
            for _ in range(count):
                self._children.append(_Child(packed, self._waiting, self._results))
            load_kernel()  # while they import, and before they need it: then it is compiled only once
            for child in self._children[-count:]:
                child.start()

    def _take(self) -> tuple[int, Any] | None:
        try:
            return self._waiting.get_nowait()
        except Empty:
            return None

    def close(self) -> None:
        while self._take():
            pass
        for _ in self._children:
            self._waiting.put(None)
        for child in self._children:
            child.end()


class _Child(Thread):
    """A worker process, and the thread that gives it a task whenever it is free."""

    def __init__(self, packed: bytes, waiting: SimpleQueue[Any], results: SimpleQueue[Any]) -> None:
        super().__init__(daemon=True)
        self._packed, self._waiting, self._results = packed, waiting, results
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "sim.sweeps.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Ctrl-C is for this process to handle.
        )

    def run(self) -> None:
        try:
            self._ask(self._packed, "starting")
            for number, task in iter(self._waiting.get, None):
                self._results.put((number, self._ask(task, f"running {task}")))
        except Exception as error:
            self._results.put(error)

    def _ask(self, request: object, doing: str) -> Any:
        process = self._process
        assert process.stdin
        assert process.stdout
        try:
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            answer = pickle.load(process.stdout)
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


def _on_cluster(client: Any, packed: Any, tasks: Sequence[Any]) -> Iterator[Any]:
    """The scheduler gives a lost worker's tasks to the others."""
    futures = [
        client.submit(_task, packed, task, sim.__version__, pure=False, priority=-at) for at, task in enumerate(tasks)
    ]
    for task, future in zip(tasks, futures, strict=True):
        try:
            result = future.result()
        except (InputError, OSError, OutageError):
            raise
        except CancelledError:
            raise EpisodeError(
                "the scheduler was lost, or gave up the sweep. It and its workers need das-sim installed."
            ) from None
        except Exception as error:
            raise EpisodeError(f"the cluster could not run {task}: {type(error).__name__}: {error}") from error
        yield result


def _task(packed: bytes, task: Any, version: str) -> Any:
    if sim.__version__ != version:
        problem = f"the worker on {socket.gethostname()} has das-sim {sim.__version__}, and this is {version}"
        raise InputError(problem, field="scheduler")
    with _one_at_a_time:
        return _unpack(packed)(task)
