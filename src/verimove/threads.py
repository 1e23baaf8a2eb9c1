"""A pool of threads that outlives a call, since starting them would cost more than a frame of a crowd."""

import functools
import operator
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

R = TypeVar("R")
MAX_THREADS = 256


def all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def count(threads: int | None, most: int) -> int:
    """How many threads to use, when the work is only enough for `most`."""
    if threads is not None and operator.index(threads) < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    return 1 if most <= 1 else min(threads or all_cores(), most, MAX_THREADS)


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a fork's child has none of its parent's threads."""
    return ThreadPoolExecutor(MAX_THREADS, "verimove")


def together(work: Callable[..., R], calls: Sequence[Sequence[object]]) -> list[R]:
    """Make the first call on this thread and the others beside it."""
    others = [_pool(os.getpid()).submit(work, *arguments) for arguments in calls[1:]]
    try:
        return [work(*calls[0]), *(other.result() for other in others)]
    except BaseException:
        wait(others)  # they write to the caller's arrays
        raise
