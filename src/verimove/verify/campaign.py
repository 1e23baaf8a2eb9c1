"""The harness of the differential tests: running tasks, resuming, shrinking findings, and reporting them.

A campaign is a list of tasks that run on many cores or machines. A task's result depends only on its seed and
number, and results are handed on in the order of the tasks. So the findings are the same wherever the tasks
ran, and however often the campaign was killed.
"""

import contextlib
import itertools
import pickle
import re
import warnings
from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar
from xml.etree import ElementTree

import joblib

from verimove.arguments import Progress, flag, integer
from verimove.errors import BadInput, extra
from verimove.io import cache, replacing

T = TypeVar("T")
R = TypeVar("R")
_Test = Callable[[T], bool]
_Key = Callable[[T], Hashable]
_Edits = Iterable[Callable[[T], T | None]]  # each gives a simpler case, or None if it does not apply
MOST_SAVED = 5  # one fault can spoil thousands of cases, and each takes seconds to shrink
_CONNECT_SECONDS = 10
_NOT_XML = re.compile("[^\t\n -\ud7ff\ue000-\ufffd]")


def _ignore(*_: object) -> None:
    pass


class Campaign:
    """Runs tasks in `jobs` processes (by default one for each core), or on the Dask cluster at `scheduler`.

    Use it in a `with` block, which connects to the scheduler and raises `BadInput` if none answers.

    With a `name` that says what is being checked, each result is added to a journal in the cache. A later
    campaign of that name resumes from the journal, unless it is `fresh`. The journals are removed when the
    `with` block ends without an error.

    `progress` is called with the number of tasks done and their total, and `notice` with a line for the user.
    """

    def __init__(
        self,
        jobs: int | None = None,
        scheduler: str | None = None,
        name: object = None,
        fresh: bool = False,
        progress: Progress = _ignore,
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
        """The campaign that a `jobs=` argument stands for: itself, or a new one with that many processes."""
        return jobs if isinstance(jobs, Campaign) else Campaign(jobs)

    def __enter__(self) -> "Campaign":
        self._client = connect_to_scheduler(self.scheduler) if self.scheduler else None
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if self._client:
            self._client.close()
            self._client = None
        if not error:
            for journal in self._journals:
                _remove(journal)

    def run(self, tasks: Sequence[Callable[[], R]], stage: object) -> Generator[R, None, None]:
        """Yield the result of each of `tasks`, in order.

        `stage` names this list of tasks among the campaign's others, so that each has its own journal. With
        one job and no scheduler the tasks run in this process; otherwise they must be picklable.
        """
        journal = self._journal(stage, len(tasks))
        recovered = cache.recover(journal) if journal and not self.fresh else []
        ready: dict[int, R] = dict(map(pickle.loads, recovered))
        done = len(ready)
        if done:
            self.resumed += done
            self.notice(f"resuming: {done:,} of {len(tasks):,} tasks are done (--fresh starts again)")
        left = [partial(_numbered, number, task) for number, task in enumerate(tasks) if number not in ready]
        self.progress(done, len(tasks))
        with contextlib.closing(self._results(left)) as results:
            for number in range(len(tasks)):
                while number not in ready:
                    finished, result = next(results)
                    ready[finished] = result
                    if journal:
                        cache.append(journal, pickle.dumps((finished, result)))
                    done += 1
                    self.progress(done, len(tasks))
                yield ready.pop(number)

    def shrink(self, shrinker: Callable[[T], R], findings: Sequence[T], most: int = MOST_SAVED) -> list[R]:
        """Apply `shrinker` to the first `most` of `findings`, each in a task of its own."""
        tasks = [partial(shrinker, finding) for finding in findings[: integer(most, "most")]]
        return list(self.run(tasks, ("shrinking", [str(each) for each in self._journals])))

    def _results(self, tasks: Sequence[Callable[[], R]]) -> Generator[R, None, None]:
        """Yield results as they arrive.

        The tasks take no arguments, since Dask would keep a large argument on a worker that may die.
        """
        backend = {"backend": "dask", "client": self._client} if self._client else {}
        try:
            with joblib.parallel_config(**backend):
                jobs = -1 if self._client else min(self.jobs, len(tasks))
                parallel = joblib.Parallel(jobs, return_as="generator_unordered")
                results = parallel(joblib.delayed(task)() for task in tasks)
        except TimeoutError:
            raise BadInput(f"the Dask scheduler at {self.scheduler} has no workers") from None
        try:
            for result in results:  # noqa: UP028 (yield from would close it with a warning)
                yield result
        finally:
            # joblib warns about the unfinished tasks when we stop early.
            with warnings.catch_warnings(action="ignore"):
                results.close()

    def _journal(self, stage: object, count: int) -> Path | None:
        if self.name is None:
            return None
        journal = cache.path("campaigns", (self.name, stage, count))
        self._journals.append(journal)
        if self.fresh:
            _remove(journal)
        return journal


def _remove(journal: Path) -> None:
    with contextlib.suppress(OSError):
        journal.unlink()


def _numbered(number: int, task: Callable[[], R]) -> tuple[int, R]:
    return number, task()


def _source() -> str:
    return cache.SOURCE


def connect_to_scheduler(address: str) -> Any:
    """A Dask client. Raises `BadInput` if no scheduler answers, or if a worker has another verimove."""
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


class Shrinker(Generic[T]):
    """Greedy test-case reduction: holds the simplest case found so far for which `fails` is true.

    `fails` is called at most `tries` times, and never twice for cases with the same `key`.
    """

    def __init__(self, case: T, fails: _Test[T], tries: int, key: _Key[T]) -> None:
        self.case = case
        self.tries_left = tries
        self._fails = fails
        self._key = key
        self._tried = {key(case)}

    def attempt(self, candidate: T) -> bool:
        """Make `candidate` the current case if it is new and still fails, and say whether it did."""
        key = self._key(candidate)
        if not self.tries_left or key in self._tried:
            return False
        self._tried.add(key)
        self.tries_left -= 1
        if not self._fails(candidate):
            return False
        self.case = candidate
        return True

    def repeat(self, one_pass: Callable[["Shrinker[T]"], object]) -> T:
        """Run `one_pass`, which attempts candidates, until it changes nothing. Returns the final case."""
        while self.tries_left:
            before = self.case
            one_pass(self)
            if self.case is before:
                break
        return self.case


def minimise(case: T, edits: Callable[[T], _Edits[T]], fails: _Test[T], tries: int, key: _Key[T]) -> T:
    """Shrink a case with passes of `edits`, keeping each edit after which it still fails.

    `edits` is given the case at the start of a pass. Each edit is then given whatever the earlier ones have
    left. The other parameters are those of `Shrinker`.
    """

    def one_pass(shrinker: Shrinker[T]) -> None:
        for edit in edits(shrinker.case):
            candidate = edit(shrinker.case)
            if candidate is not None:
                shrinker.attempt(candidate)

    return Shrinker(case, fails, tries, key).repeat(one_pass)


def save_finding(usual: Path, content: Callable[[Path], bytes]) -> Path:
    """Write a finding to the file `usual`, or to a numbered one if a different file has that name.

    That other file may be the user's. `content` gives the bytes for a path, since a finding may quote its own
    name. Returns the path that was written.
    """
    usual.parent.mkdir(parents=True, exist_ok=True)
    numbered = (usual.with_stem(f"{usual.stem}-{number}") for number in itertools.count(2))
    file = usual
    while file.exists() and not (file.is_file() and file.read_bytes() == content(file)):
        file = next(numbered)
    with replacing(file) as stream:
        stream.write(content(file))
    return file


class JUnitCase(NamedTuple):
    """One test case of a JUnit report."""

    name: str
    failure: str = ""  # empty if it passed; otherwise its first line is the message


def write_junit(path: Path, suite: str, cases: Iterable[JUnitCase]) -> None:
    """Write a report in JUnit's XML, which CI servers display."""
    root = ElementTree.Element("testsuites")
    parent = ElementTree.SubElement(root, "testsuite", name=suite, errors="0", skipped="0")
    for case in cases:
        name, failure = (_NOT_XML.sub("?", text) for text in case)
        element = ElementTree.SubElement(parent, "testcase", classname=suite, name=name)
        if failure:
            ElementTree.SubElement(element, "failure", message=failure.partition("\n")[0]).text = failure
    parent.attrib |= {"tests": str(len(parent)), "failures": str(len(parent.findall("*/failure")))}
    ElementTree.indent(root)
    with replacing(path) as stream:
        stream.write(ElementTree.tostring(root, "utf-8", xml_declaration=True))
