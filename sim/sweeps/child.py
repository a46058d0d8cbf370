"""A worker process. It reads its work and then tasks from standard input, and answers each on standard output."""

import os
import pickle
import signal
from importlib import import_module
from queue import SimpleQueue
from threading import Thread
from typing import Any, BinaryIO

from sim.errors import EpisodeError, InputError, OutageError
from sim.runtime.garbage import collect_seldom
from sim.sweeps.chunks import load_kernel


def main() -> None:
    collect_seldom()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The pipes move out of the way, so that a policy which prints or reads cannot garble them.
    pipe_in, pipe_out = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    requests: SimpleQueue[Any] = SimpleQueue()
    Thread(target=_listen, args=(pipe_in, requests), daemon=True).start()

    def answer(value: object) -> None:
        pipe_out.write(pickle.dumps(value))
        pipe_out.flush()

    import_module("numba")  # Now, while the parent is busy with the kernel.
    packed = requests.get()
    try:
        work = pickle.loads(packed)
        load_kernel()
        answer(None)
        while True:
            answer(work(requests.get()))
    except (InputError, OSError, OutageError) as error:
        answer(error)
    except Exception as error:
        answer(EpisodeError(f"a worker process failed: {type(error).__name__}: {error}"))


def _listen(pipe: BinaryIO, requests: SimpleQueue[Any]) -> None:
    """The pipe closes when the parent ends, however it ends. This process then stops at once, in mid-task."""
    try:
        while True:
            requests.put(pickle.load(pipe))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
    os._exit(1)  # An orderly exit would wait for the pipe that `_listen` is reading.
