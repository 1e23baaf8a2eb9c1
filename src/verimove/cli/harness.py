"""The options that every campaign takes."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from verimove.cli.options import Count, Index
from verimove.cli.output import notice, progress_bar
from verimove.errors import BadInput
from verimove.io import check_writable, replacing
from verimove.verify import Campaign, Verdict, write_report


@Parameter(name="*")
@dataclasses.dataclass(frozen=True, kw_only=True)
class Harness:
    """The options of a campaign.

    Parameters
    ----------
    seed
        The same seed gives the same cases and findings, on any number of cores or machines.
    jobs
        Processes. The default is one for each core.
    scheduler
        Run on the Dask cluster at this address.
    fresh
        Start again, where a campaign that was killed would go on from where it stopped.
    out
        The folder in which the first few disagreements are saved, shrunk.
    junit
        Write a JUnit report to this file.
    """

    seed: Index = 0
    jobs: Count | None = None
    scheduler: str | None = None
    fresh: Annotated[bool, Parameter(negative="")] = False
    out: Path = Path("disagreements")
    junit: Path | None = None

    @contextmanager
    def campaign(self, *name: object) -> Iterator[Campaign]:
        """`name` has all that decides the results, apart from the seed."""
        if self.out.exists() and not self.out.is_dir():
            raise BadInput(f"{self.out}: --out names a folder, and this is a file")
        if self.junit:
            self.junit.parent.mkdir(parents=True, exist_ok=True)
            check_writable(self.junit)
        with (
            progress_bar("verifying") as progress,
            Campaign(self.jobs, self.scheduler, (name, self.seed), self.fresh, progress, notice) as campaign,
        ):
            yield campaign

    def save(self, name: str, content: Callable[[Path], bytes]) -> Path:
        """Write into --out, under another name if a different file has that one: it may be the user's."""
        self.out.mkdir(parents=True, exist_ok=True)
        usual = self.out / name
        for number in itertools.count(1):
            file = usual if number == 1 else usual.with_stem(f"{usual.stem}-{number}")
            if not file.exists() or (file.is_file() and file.read_bytes() == content(file)):
                break
        if file != usual:
            notice(f"{usual} is another file, so this finding is in {file.name}; --out chooses the folder")
        with replacing(file) as stream:
            stream.write(content(file))
        return file

    def report(self, suite: str, verdicts: Iterable[Verdict]) -> None:
        if self.junit:
            write_report(self.junit, f"verimove.{suite}", verdicts)


USUAL = Harness()
