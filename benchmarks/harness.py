"""What the benchmarks share: one core, the best of a few tries, and a line for each figure."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from statistics import median
from time import perf_counter

import psutil

SIM = [sys.executable, "-m", "sim"]


@contextmanager
def one_core() -> Iterator[None]:
    """Confine this process, its threads and what it starts to one core, where the system allows it."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = os.sched_getaffinity(0)

    def confine(allowed: set[int]) -> None:
        for thread in psutil.Process().threads():
            os.sched_setaffinity(thread.id, allowed)

    confine({max(cores)})
    try:
        yield
    finally:
        confine(cores)


def best_s(work: Callable[[], object], tries: int = 3) -> float:
    def once() -> float:
        began = perf_counter()
        work()
        return perf_counter() - began

    return min(once() for _ in range(tries))


def side_by_side(ours: Callable[[], object], theirs: Callable[[], object], rounds: int = 5) -> tuple[float, float]:
    """The median seconds of each. They take turns, so that a machine whose speed drifts treats both alike."""
    taken_s = [(best_s(ours, tries=1), best_s(theirs, tries=1)) for _ in range(rounds)]
    return median(it[0] for it in taken_s), median(it[1] for it in taken_s)


def quietly(command: Sequence[object]) -> None:
    subprocess.run([str(word) for word in command], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def peak_mb(command: Sequence[object]) -> float:
    """The most memory that a command holds, sampled every 10 ms."""
    process = psutil.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while True:
        try:
            peak = max(peak, process.memory_info().rss)
            if status := process.wait(0.01):
                raise subprocess.CalledProcessError(status, str(command))
            return peak / 1e6
        except psutil.TimeoutExpired:
            continue


def report(what: str, value: float, unit: str = "") -> None:
    print(f"{what:<72} {value:>12,.{0 if value >= 100 else 2}f} {unit}".rstrip(), flush=True)
