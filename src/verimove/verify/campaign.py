"""What `verify port`, `jit` and `space` share: tasks on many cores or machines, resuming, and shrinking.

A task's result depends on its seed and number alone, and results are handed on in the order of the tasks. So
the findings are the same wherever the tasks ran, and however often the campaign was killed.
"""

import contextlib
import pickle
import warnings
from collections.abc import Callable, Generator, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import joblib

from verimove.arguments import flag, integer
from verimove.errors import BadInput, extra
from verimove.io import cache

T = TypeVar("T")
R = TypeVar("R")
MOST_SAVED = 5  # one fault can spoil thousands of cases, and each takes seconds to shrink
_CONNECT_SECONDS = 10


def _ignore(*_: object) -> None:
    pass


class Campaign:
    """Runs tasks in `jobs` processes, or on the Dask cluster at `scheduler`.

    With a `name` that says what is being checked, each result goes into a journal, and a campaign of that
    name goes on from there unless it is `fresh`. The journals go when the `with` block ends without an error.
    """

    def __init__(
        self,
        jobs: int | None = None,
        scheduler: str | None = None,
        name: object = None,
        fresh: bool = False,
        progress: Callable[[int, int], object] = _ignore,
        notice: Callable[[str], object] = _ignore,
    ) -> None:
        self.jobs = joblib.cpu_count() if jobs is None else integer(jobs, "jobs", 1)
        self.scheduler = scheduler
        self.name = name
        self.fresh = flag(fresh, "fresh")
        self.progress = progress
        self.notice = notice
        self.resumed = 0  # tasks whose results were in a journal
        self._journals: list[Path] = []
        self._client: Any = None

    def __getstate__(self) -> dict[str, Any]:
        if self._client:
            raise TypeError("a campaign cannot be copied or pickled while it is connected to a scheduler")
        return vars(self) | {"_journals": self._journals.copy()}

    @staticmethod
    def of(jobs: "int | Campaign") -> "Campaign":
        return jobs if isinstance(jobs, Campaign) else Campaign(jobs)

    def __enter__(self) -> "Campaign":
        self._client = _connect(self.scheduler) if self.scheduler else None
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if self._client:
            self._client.close()
            self._client = None
        for journal in () if error else self._journals:
            with contextlib.suppress(OSError):
                journal.unlink()

    def run(self, tasks: Sequence[Callable[[], R]], stage: object) -> Generator[R, None, None]:
        """Yield each task's result, in order. `stage` tells these tasks from the campaign's others."""
        journal = self._journal(stage, len(tasks))
        kept = cache.recover(journal) if journal and not self.fresh else []
        ready: dict[int, R] = dict(map(pickle.loads, kept))
        if ready:
            self.resumed += len(ready)
            self.notice(f"resuming: {len(ready):,} of {len(tasks):,} tasks are done (--fresh starts again)")
        left = [partial(_numbered, number, task) for number, task in enumerate(tasks) if number not in ready]
        self.progress(done := len(ready), len(tasks))
        with contextlib.closing(self._results(left)) as results:
            for number in range(len(tasks)):
                while number not in ready:
                    ready.update([result := next(results)])
                    if journal:
                        cache.append(journal, pickle.dumps(result))
                    self.progress(done := done + 1, len(tasks))
                yield ready.pop(number)

    def shrink(self, shrinker: Callable[[T], R], findings: Sequence[T], most: int = MOST_SAVED) -> list[R]:
        """The first few findings, each made small by a task of its own."""
        tasks = [partial(shrinker, finding) for finding in findings[: integer(most, "most")]]
        return list(self.run(tasks, ("shrinking", [str(each) for each in self._journals])))

    def _results(self, tasks: Sequence[Callable[[], R]]) -> Generator[R, None, None]:
        """The tasks take no arguments, since Dask would keep a large one on a worker that may die."""
        backend = {"backend": "dask", "client": self._client} if self._client else {}
        try:
            with joblib.parallel_config(**backend):
                jobs = -1 if self._client else min(self.jobs, len(tasks))
                results = joblib.Parallel(jobs, return_as="generator_unordered")(map(_call, tasks))
        except TimeoutError:
            raise BadInput(f"the Dask scheduler at {self.scheduler} has no workers") from None
        try:
            for result in results:  # noqa: UP028 (yield from would close it with a warning)
                yield result
        finally:
            # joblib tells of the tasks that an early stop leaves.
            with warnings.catch_warnings(action="ignore"):
                results.close()

    def _journal(self, stage: object, count: int) -> Path | None:
        if self.name is None:
            return None
        self._journals.append(journal := cache.path("campaigns", (self.name, stage, count)))
        if self.fresh:
            with contextlib.suppress(OSError):
                journal.unlink()
        return journal


def minimise(
    case: T, edits: Callable[[T], Iterable[Callable[[T], T]]], fails: Callable[[T], bool], tries: int
) -> T:
    """Keep each edit after which the case still fails, until none helps or `fails` was asked `tries` times.

    An edit applies to whatever the earlier ones have left. Cases must be hashable.
    """
    tried = {case}
    before = None
    while case != before:
        before = case
        for edit in edits(case):
            if (candidate := edit(case)) not in tried and len(tried) <= tries:
                tried.add(candidate)
                case = candidate if fails(candidate) else case
    return case


def _call(task: Callable[[], R]) -> Any:
    return joblib.delayed(task)()


def _numbered(number: int, task: Callable[[], R]) -> tuple[int, R]:
    return number, task()


def _source() -> str:
    return cache.SOURCE


def _connect(address: str) -> Any:
    distributed = extra("distributed", "--scheduler")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BadInput(f"no Dask scheduler answers at {address}: {error}") from None
    sources = client.run(_source, on_error="return")
    if others := [worker for worker, source in sources.items() if source != _source()]:
        client.close()
        raise BadInput(f"the Dask worker at {others[0]} does not have this version of verimove")
    return client
