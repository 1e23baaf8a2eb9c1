"""`verimove verify space`."""

import contextlib
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from verimove import scene
from verimove.cli.harness import USUAL, Harness
from verimove.cli.options import Count, Flag, Json
from verimove.cli.output import say, say_json, say_table
from verimove.errors import BadInput, reading
from verimove.space import Space
from verimove.verify import MOST_SAVED, junit
from verimove.verify.space import (
    ENDINGS,
    KINDS,
    Case,
    Check,
    Entry,
    Finding,
    Report,
    Scales,
    Tally,
    campaign,
    compare,
    relate,
    shrink,
)


def space(
    *files: Path,
    scenes: Count | None = None,
    family: Annotated[tuple[str, ...], Parameter(negative="")] = (),
    soak: Flag = False,
    relations: Flag = False,
    fail_fast: Flag = False,
    harness: Harness = USUAL,
    json: Json = False,
) -> int:
    """Set the event engine against its oracle on random scenes, and against closed forms and physics.

    Parameters
    ----------
    files
        Compare only these scenes.
    scenes
        How many to generate. The default is a few hundred, or 10,000 in a soak.
    family
        Generate only this family, and leave out the named checks. It may be repeated. "lasting" stands for
        all those with gravity and lasting contact, and "typed" for those with round numbers and exact fits.
    soak
        Run more scenes, larger worlds and the long answers from physics.
    relations
        Hold the files to the relations and invariants, with no twin, as the typed families are.
    fail_fast
        Stop at the first failure, and save its scene without shrinking it.
    """
    seed = harness.seed
    if files and (scenes or seed or soak or family):
        raise BadInput(
            "--scenes, --family, --seed and --soak choose generated scenes, and do not go with files"
        )
    if relations and not files:
        raise BadInput("--relations goes with files; to generate such scenes, use --family typed")
    count = scenes or (campaign.SOAK_SCENES if soak else campaign.DEFAULT_SCENES)
    families = campaign.families_named(family)
    entries = [_given(file, relations) for file in files] or campaign.generated(count, seed, soak, families)
    checks = [] if files or family else campaign.check_names(soak)
    with harness.campaign(
        "space", [file.read_bytes() for file in files], count, family, soak, relations, fail_fast
    ) as running:
        with contextlib.closing(campaign.run(entries, checks, soak=soak, jobs=running)) as reports:
            for report in reports:
                if fail_fast and report.failed:
                    break
        small = running.shrink(partial(_smaller, shrunk=not fail_fast), report.disagreements)
        saved = [_save(*each, harness) for each in small]
        harness.report("space", _verdicts(report, saved))
    if json:
        say_json(_as_json(report, seed, saved))
    else:
        _summarise(report, saved)
    return int(report.failed)


def _given(file: Path, relations: bool) -> Entry:
    """A scene that cannot be run is bad input, and no disagreement."""
    loaded = scene.load(file)
    with reading(file):
        Scales.of(loaded)
    Space(loaded)
    return Entry(file.stem, partial(Case, loaded), relate if relations else compare)


def _smaller(finding: Finding, shrunk: bool) -> tuple[str, scene.Scene, str]:
    case = finding.entry.make()
    difference = finding.difference
    small = case.scene
    if shrunk:
        small, difference = shrink(case, difference, Space, finding.entry.judge)
    return finding.entry.name, small, difference.text


def _save(name: str, small: scene.Scene, difference: str, harness: Harness) -> dict[str, str]:
    file = harness.save(f"space-{name}.toml", lambda path: scene.dumps(small, path.parent).encode())
    return {"scene": name, "file": str(file), "difference": difference}


def _verdicts(report: Report, saved: list[dict[str, str]]) -> list[junit.Verdict]:
    checks = [
        junit.Verdict(each.name, "" if each.passed else "\n".join(_lines(each))) for each in report.checks
    ]
    scenes = [junit.Verdict(each["scene"], each["difference"]) for each in saved]
    return checks + (scenes or [junit.Verdict(f"{report.tally.endings.total():,} scenes")])


def _lines(check: Check) -> list[str]:
    """What is wrong, or else what came nearest to it."""
    wrong = [str(each) for each in check.measures if not each.passed] + [check.error] * bool(check.error)
    return wrong or [str(max(reversed(check.measures), key=lambda each: each.share))]


def _as_json(report: Report, seed: int, saved: list[dict[str, str]]) -> dict[str, object]:
    tally = report.tally
    return {
        "scenes": tally.endings.total(),
        "seed": seed,
        "endings": {ending: tally.endings[ending] for ending in ENDINGS},
        "events": {kind: tally.events[kind] for kind in KINDS},
        "counts": dict(sorted(tally.counts.items())),
        "legs": dict(tally.legs.most_common()),
        "errors": tally.errors,
        "shares": {quantity: each.summary() for quantity, each in tally.shares.items()},
        "checks": [asdict(check) for check in report.checks],
        "unsettled": {each.entry.name: each.difference.text for each in report.unsettled},
        "mismatches": len(report.disagreements),
        "findings": saved,
    }


def _summarise(report: Report, saved: list[dict[str, str]]) -> None:
    for check in report.checks:
        say(f"{'pass' if check.passed else 'FAIL'}  {check.name}")
        for line in _lines(check):
            say(f"        {line}")
    tally = report.tally
    counts = report.tally.counts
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
    _summarise_whole_runs(tally)
    for finding in report.unsettled[:MOST_SAVED]:
        say(f"{finding.entry.name}: {finding.difference.text}")
    for each in saved:
        say(f"{each['file']}: {each['difference']}")


def _summarise_whole_runs(tally: Tally) -> None:
    lasting = tally.counts["legs stepped in lasting contact"]
    legs = ", ".join(f"{fate} {count:,}" for fate, count in tally.legs.most_common())
    say(f"Legs: {legs or 'none'}. {lasting:,} of those stepped had lasting contact.")
    say_table(
        ["", "compared", "worst share", "worst", "usual budget"],
        (
            [
                quantity,
                f"{each.compared:,}",
                f"{each.worst_share:.2g}",
                f"{each.worst:.1e}",
                f"{each.usual_budget:.1e}",
            ]
            for quantity, each in tally.shares.items()
        ),
    )
