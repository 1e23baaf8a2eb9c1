"""The one pool of threads, and the lock on an object's methods.

The pool outlives a call, since starting threads would cost more than a frame of many players.
"""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar, cast

from verimove.arguments import integer

F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R")
MAX_THREADS = 256


def all_cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count(threads: int | None, most: int) -> int:
    """How many threads to use, when the work is only enough for `most`."""
    if threads is not None:
        threads = integer(threads, "threads", 1)
    return 1 if most <= 1 else min(threads or all_cores(), most, MAX_THREADS)


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a fork's child has none of its parent's threads."""
    return ThreadPoolExecutor(MAX_THREADS, "verimove")


def together(work: Callable[..., R], calls: Sequence[Sequence[object]]) -> list[R]:
    """Call `work` with each list of arguments, the first on this thread and the others in the pool."""
    others = [_pool(os.getpid()).submit(work, *arguments) for arguments in calls[1:]]
    try:
        return [work(*calls[0]), *(other.result() for other in others)]
    except BaseException:
        wait(others)  # they write to the caller's arrays
        raise


def serialised(method: F) -> F:
    """Run a method under its object's `_lock`, an RLock, so that other threads wait for it to finish."""

    @functools.wraps(method)
    def locked(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        with self._lock:
            return method(self, *arguments, **keywords)

    return cast(F, locked)
