"""The options that every campaign takes."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cyclopts import Parameter

from verimove.cli.options import Count, Flag, Index
from verimove.cli.output import notice, progress_bar
from verimove.errors import BadInput
from verimove.io import check_writable
from verimove.verify import Campaign, JUnitCase, save_finding, write_junit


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
    fresh: Flag = False
    out: Path = Path("disagreements")
    junit: Path | None = None

    @contextmanager
    def campaign(self, *name: object) -> Iterator[Campaign]:
        """Open a campaign with a progress bar. `name` holds all that decides its results, but the seed."""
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
        """Write a finding into --out, and tell the user if it had to take another name."""
        usual = self.out / name
        file = save_finding(usual, content)
        if file != usual:
            notice(f"{usual} is another file, so this finding is in {file.name}; --out chooses the folder")
        return file

    def report(self, suite: str, cases: Iterable[JUnitCase]) -> None:
        """Write the JUnit report, if --junit asked for one."""
        if self.junit:
            write_junit(self.junit, f"verimove.{suite}", cases)


USUAL = Harness()
