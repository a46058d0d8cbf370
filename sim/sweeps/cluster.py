"""Giving chunks to a Dask cluster, whose workers stage their parts in the recording's folder."""

import logging
import pickle
import socket
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import uuid4

import cloudpickle

import sim
from sim.errors import EpisodeError, InputError, OutageError, require_extra
from sim.sweeps.chunks import Chunk
from sim.sweeps.staging import Job, Staged, stage

CONNECT_WITHIN_S = 5

_log = logging.getLogger("sim")
_one_at_a_time = Lock()
"""A worker's threads share the plan and the kernel, and Python would run only one of them at a time anyway."""
_unpack = lru_cache(maxsize=1)(pickle.loads)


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
