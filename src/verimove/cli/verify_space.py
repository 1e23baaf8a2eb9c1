"""`verimove verify space`."""

import contextlib
import warnings
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import joblib
from cyclopts import Parameter

from verimove import scene
from verimove.cli.options import Count, Index, Json
from verimove.cli.output import progress_bar, say, say_json, say_table
from verimove.errors import BadInput, reading
from verimove.space import Space
from verimove.verify.space import campaign
from verimove.verify.space.campaign import Entry, Finding, Report
from verimove.verify.space.comparison import Case
from verimove.verify.space.scales import Scales
from verimove.verify.space.shrinking import shrink
from verimove.verify.space.tally import ENDINGS, KINDS

Flag = Annotated[bool, Parameter(negative="")]
_MOST_SAVED = 5  # one fault can spoil thousands of scenes, and each takes seconds to shrink


def space(
    *files: Path,
    scenes: Count | None = None,
    seed: Index = 0,
    soak: Flag = False,
    fail_fast: Flag = False,
    jobs: Count | None = None,
    out: Path = Path("disagreements"),
    json: Json = False,
) -> int:
    """Set the event engine against its oracle on random scenes, and against closed forms and physics.

    Parameters
    ----------
    files
        Compare only these scenes.
    scenes
        How many to generate. The default is a few hundred, or 10,000 in a soak.
    seed
        The same seed gives the same scenes, for any number of jobs.
    soak
        Run more scenes, larger worlds and the long answers from physics.
    fail_fast
        Stop at the first failure, and save its scene without shrinking it.
    jobs
        Processes. The default is one for each core.
    out
        The folder in which the first few disagreements are saved, shrunk.
    """
    if files and (scenes or seed or soak):
        raise BadInput("--scenes, --seed and --soak choose generated scenes, and do not go with files")
    count = scenes or (campaign.SOAK_SCENES if soak else campaign.DEFAULT_SCENES)
    entries = [_given(file) for file in files] or campaign.generated(count, seed, soak)
    checks = [] if files else campaign.check_names(soak)
    reports = campaign.run(entries, checks, soak=soak, jobs=jobs or joblib.cpu_count())
    with progress_bar("verifying") as progress, warnings.catch_warnings(), contextlib.closing(reports):
        warnings.filterwarnings("ignore", module="joblib")  # it tells of the tasks that an early stop leaves
        for done, report in enumerate(reports, 1):
            progress(done, len(checks) + len(entries) + 1)
            if fail_fast and report.failed:
                break
        saved = [_save(finding, out, not fail_fast) for finding in report.disagreements[:_MOST_SAVED]]
    if json:
        say_json(_as_json(report, seed, saved))
    else:
        _summarise(report, saved)
    return int(report.failed)


def _given(file: Path) -> Entry:
    """A scene that cannot be run is bad input, and no disagreement."""
    loaded = scene.load(file)
    with reading(file):
        Scales.of(loaded)
    Space(loaded)
    return Entry(file.stem, partial(Case, loaded))


def _save(finding: Finding, folder: Path, shrunk: bool) -> dict[str, str]:
    case, difference = finding.entry.make(), finding.difference
    small, difference = shrink(case, difference, Space) if shrunk else (case.scene, difference)
    folder.mkdir(parents=True, exist_ok=True)
    scene.save(small, file := folder / f"space-{finding.entry.name}.toml")
    return {"scene": finding.entry.name, "file": str(file), "difference": difference.text}


def _as_json(report: Report, seed: int, saved: list[dict[str, str]]) -> dict[str, object]:
    tally = report.tally
    return {
        "scenes": tally.endings.total(),
        "seed": seed,
        "endings": {ending: tally.endings[ending] for ending in ENDINGS},
        "events": {kind: tally.events[kind] for kind in KINDS},
        "counts": dict(sorted(tally.counts.items())),
        "errors": tally.errors,
        "checks": [asdict(check) for check in report.checks],
        "unsettled": {each.entry.name: each.difference.text for each in report.unsettled},
        "mismatches": len(report.disagreements),
        "findings": saved,
    }


def _summarise(report: Report, saved: list[dict[str, str]]) -> None:
    for check in report.checks:
        say(f"{'pass' if check.passed else 'FAIL'}  {check.name}")
        wrong = [str(each) for each in check.measures if not each.passed] + [check.error] * bool(check.error)
        for line in wrong or [str(max(reversed(check.measures), key=lambda each: each.share))]:
            say(f"        {line}")
    tally, counts = report.tally, report.tally.counts
    say(f"Scenes: {', '.join(f'{ending} {tally.endings[ending]:,}' for ending in ENDINGS)}.")
    say(f"Events: {', '.join(f'{kind} {tally.events[kind]:,}' for kind in KINDS)}.")
    say(
        f"Turning parts were in {counts['events of turning parts']:,}, "
        f"and {counts['aimed and hit']:,} of {counts['aimed']:,} aimed shots hit."
    )
    say_table(
        ["", "compared", "worst share", "worst at 1e-9", "by rounding", "worst", "widest budget"],
        (
            [
                *(quantity, f"{each.compared:,}", f"{each.worst_share:.2g}", f"{each.worst_plain:.1e}"),
                *(f"{each.by_rounding:,}", f"{each.worst:.1e}", f"{each.widest_budget:.1e}"),
            ]
            for quantity, each in tally.errors.items()
        ),
    )
    for finding in report.unsettled[:_MOST_SAVED]:
        say(f"{finding.entry.name}: {finding.difference.text}")
    for each in saved:
        say(f"{each['file']}: {each['difference']}")
