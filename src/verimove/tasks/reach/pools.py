"""Where jobs run: on threads of this process, or on the workers of a Dask cluster."""

import queue
import threading
import uuid
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import Any, Protocol

import numpy as np

from verimove.errors import BadInput
from verimove.tasks.reach.distance_field import DistanceField
from verimove.tasks.reach.jobs import Job, Outcome, Worker
from verimove.tasks.reach.problem import Problem
from verimove.verify import connect_to_scheduler

Waiter = Callable[[float], Outcome | None]  # waits up to so many seconds for a job's outcome
_remote = threading.local()  # on a Dask worker, each thread's `Worker` and the search that it is for


class Pool(Protocol):
    """Runs the jobs of one problem, up to `size` at once."""

    size: int

    def submit(self, job: Job, fields: Sequence[DistanceField]) -> Waiter:
        """Queue a job."""

    def close(self) -> int:
        """Stop the jobs that are left, and return the frames that they are known to have played."""


class ThreadPool:
    """A pool of `size` threads in this process."""

    def __init__(self, problem: Problem, size: int) -> None:
        self.size = size
        self._problem = problem
        self._cancelled = np.zeros(1, np.int32)
        self._idle = queue.SimpleQueue[Worker]()
        self._idle.put(
            Worker(problem, self._cancelled)
        )  # so that any compiling is done before the clock starts
        self._executor = ThreadPoolExecutor(size, "verimove-reach")
        self._unclaimed = set[Future[Outcome]]()

    def _run(self, job: Job, fields: Sequence[DistanceField]) -> Outcome:
        try:
            worker = self._idle.get_nowait()
        except queue.Empty:
            worker = Worker(self._problem, self._cancelled)
        outcome = worker.run(job, fields)
        self._idle.put(worker)
        return outcome

    def submit(self, job: Job, fields: Sequence[DistanceField]) -> Waiter:
        """As `Pool.submit`."""
        future = self._executor.submit(self._run, job, fields)
        self._unclaimed.add(future)

        def outcome(seconds: float) -> Outcome | None:
            if not wait([future], seconds).done:
                return None
            self._unclaimed.remove(future)
            return future.result()

        return outcome

    def close(self) -> int:
        """As `Pool.close`."""
        self._cancelled[0] = 1
        self._executor.shutdown(cancel_futures=True)
        ended = [each for each in self._unclaimed if not each.cancelled() and not each.exception()]
        return sum(each.result().frames_played for each in ended)


class DaskPool:
    """The threads of the Dask cluster whose scheduler is at an `address`."""

    def __init__(self, problem: Problem, address: str) -> None:
        self._client = connect_to_scheduler(address)
        self.size = sum(self._client.nthreads().values())
        if not self.size:
            self._client.close()
            raise BadInput(f"the Dask scheduler at {address} has no workers")
        self._address = address
        self._search = uuid.uuid4().hex
        self._problem = self._client.scatter(problem, broadcast=True, hash=False)
        self._fields = weakref.WeakKeyDictionary[DistanceField, Any]()
        self._client.gather(
            [self._client.submit(_prepare, self._search, self._problem, pure=False) for _ in range(self.size)]
        )

    def submit(self, job: Job, fields: Sequence[DistanceField]) -> Waiter:
        """As `Pool.submit`. Each field is sent only once."""
        for field in fields:
            if field not in self._fields:
                self._fields[field] = self._client.scatter(field, broadcast=True, hash=False)
        sent = [self._fields[field] for field in fields]
        future = self._client.submit(_run_remotely, self._search, self._problem, job, *sent, pure=False)

        def outcome(seconds: float) -> Outcome | None:
            try:
                return future.result(seconds)  # type: ignore[no-any-return]
            except TimeoutError:
                return None
            except CancelledError:
                raise BadInput(f"the Dask cluster at {self._address} has lost the search's data") from None

        return outcome

    def close(self) -> int:
        """As `Pool.close`. A job that has begun runs to its end on its worker."""
        self._client.close()
        return 0


def _prepare(search: str, problem: Problem) -> None:
    if getattr(_remote, "search", None) != search:
        _remote.worker = Worker(problem)
        _remote.search = search


def _run_remotely(search: str, problem: Problem, job: Job, *fields: DistanceField) -> Outcome:
    _prepare(search, problem)
    worker: Worker = _remote.worker
    return worker.run(job, fields)
