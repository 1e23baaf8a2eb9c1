"""Summing up the checked levels of a demo: the counts, the finish time, and the verdict."""

import collections
import itertools
from collections.abc import Iterator

import numpy as np

from verimove.demos import Demo, Run, printed_times
from verimove.movement import BuiltInModel
from verimove.verify.demo.level import Level
from verimove.verify.demo.movement_faults import LEAST_EXPLAINED, missed_share
from verimove.verify.demo.report import DemoReport, Stretch
from verimove.verify.demo.server_faults import FAIR_SETTINGS, seconds_text

MOST_FAULTS = 20  # that a report lists
_MOST_MISSED = 0.04  # of the short gaps; the search fails on fewer
_LEAST_SHARE = 0.5  # of all gaps; with fewer explained, there is too little evidence


def report_of(demo: Demo, levels: list[Level], has_module: bool) -> DemoReport:
    """The report on a demo, whose `levels` have been checked."""
    report = DemoReport()
    _add_gaps(report, levels)
    if has_module:
        _add_games(report, levels)
    printed = collections.defaultdict(list)
    for snapshot, msec in printed_times(demo):
        printed[snapshot].append(msec)
    faults = []
    unfair: dict[str, str] = {}
    for level in levels:
        runs = level.runs or _printed_runs(level, printed)
        faults += [*level.faults, *_printing_faults(level, printed)]
        unfair |= _unfair_settings(level, runs)
        report.settings |= level.changed_settings(range(len(level.states)))
        _add_fastest(report, level, runs)
    if faults or unfair:
        report.verdict = "unfair settings" if unfair else "breaks the rules"
        report.reasons = [*faults[:MOST_FAULTS], *(unfair[name] for name in sorted(unfair))]
    else:
        report.reasons = list(_doubts(report, demo, levels))
        report.verdict = "too little evidence" if report.reasons else "obeys the rules"
    return report


def _add_gaps(report: DemoReport, levels: list[Level]) -> None:
    gaps: collections.Counter[int] = collections.Counter()
    explained: collections.Counter[int] = collections.Counter()
    for level in levels:
        counts = level.recovery.command_counts()
        gaps.update(counts.tolist())
        explained.update(counts[level.is_explained].tolist())
        report.stretches += _stretches(level)
    report.gaps = gaps.total()
    report.explained = explained.total()
    report.by_commands = {count: (gaps[count], explained[count]) for count in sorted(gaps)}
    if levels:
        main = max(levels, key=lambda level: len(level.is_explained))
        report.map = main.recovery.world.name
        report.mod = main.server.mod
        report.arithmetic = _arithmetic(main)


def _arithmetic(level: Level) -> str:
    model = level.recovery.search.model
    is_unrounded = model.snap == "none" if isinstance(model, BuiltInModel) else level.server.pmove_float
    collision = model._in_world(level.recovery.world).collision
    return "openarena" if is_unrounded and collision == "ioquake3" else collision


def _stretches(level: Level) -> Iterator[Stretch]:
    gaps = level.recovery.gaps
    failed = np.flatnonzero(~level.is_explained)
    starts = gaps["start"][failed] + level.snapshots.start
    rows = (starts - np.arange(len(failed))).tolist()  # the same number for gaps that follow each other
    done = 0
    for (_, cause), group in itertools.groupby(zip(rows, map(level.cause, failed.tolist()), strict=True)):
        count = len(list(group))
        first = int(starts[done])
        miss = float(gaps["miss"][failed[done : done + count]].max())
        seconds = float(level.demo._elapsed_msec[first]) / 1000
        yield Stretch(first, first + count, seconds, count, cause.value, miss if 0 < miss < np.inf else None)
        done += count


def _add_games(report: DemoReport, levels: list[Level]) -> None:
    hosted = [level.games for level in levels if level.games]
    report.resets = sum(len(replay.resets) for games in hosted for replay in games.replays)
    report.unreplayed = report.gaps - sum(int(games.played().sum()) for games in hosted)
    report.differing_fields = dict(sum((games.differing_fields() for games in hosted), collections.Counter()))


def _printed_runs(level: Level, printed: dict[int, list[int]]) -> list[Run]:
    """The runs whose times were `printed`, by snapshot, for a level whose states show no timer."""
    snapshots = enumerate(level.snapshots)
    return [Run(None, index, msec, []) for index, snapshot in snapshots for msec in printed.get(snapshot, ())]


def _printing_faults(level: Level, printed: dict[int, list[int]]) -> Iterator[str]:
    """A printed time below the timer's. Of two in one snapshot, it is not known which is the run's."""
    for run in level.runs:
        times = printed.get(level.snapshots[run.finish], [])
        if len(times) == 1 and times[0] < run.msec:
            yield f"the server prints {seconds_text(times[0])}, and the timer shows {seconds_text(run.msec)}"


def _unfair_settings(level: Level, runs: list[Run]) -> dict[str, str]:
    """A sentence for each. A run whose start does not show may have begun at the finish before it."""
    unfair = {}
    last_finish = 0
    for run in runs:
        first = last_finish if run.start is None else run.start
        last_finish = run.finish
        for name, (value, default) in level.changed_settings(range(first, run.finish + 1)).items():
            if name in FAIR_SETTINGS:
                unfair[name] = f"a run was timed with {name} {value:g}, where the default is {default:g}"
    return unfair


def _add_fastest(report: DemoReport, level: Level, runs: list[Run]) -> None:
    """Report the fastest of a level's runs, unless an earlier level had one as fast."""
    fastest = min(runs, key=lambda run: run.msec, default=None)
    if fastest and (report.finish_msec is None or fastest.msec < report.finish_msec):
        report.finish_msec = fastest.msec
        report.splits = fastest.splits
        report.replayed_msec = level.games.replayed_msec(fastest) if level.games else None


def _doubts(report: DemoReport, demo: Demo, levels: list[Level]) -> Iterator[str]:
    """Why there is too little evidence that the demo obeys the rules, if there is."""
    cure = ", so give its module with --qvm" if report.resets is None else ""
    for mod in sorted({level.server.mod for level in levels if not level.knows_movement}):
        yield f"the movement of {mod!r} may not be the one replayed{cure}"
    is_left_out = np.ones(len(demo), bool)
    moving = 0
    for level in levels:
        is_left_out[level.snapshots.start : level.snapshots.stop] = False
        moving += int(np.sum(level.recovery.is_moving() & level.is_explained))
    if is_left_out.any():
        yield f"{is_left_out.sum():,} snapshots were left out, since their map is missing"
    if any(run.start is None for level in levels for run in level.runs):
        yield "a run began before the demo did, so its start is not checked"
    known = [
        level for level in levels if level.knows_movement and level.is_explained.sum() >= LEAST_EXPLAINED
    ]
    missed = max((missed_share(level.recovery, level.is_explained) for level in known), default=0)
    if missed > _MOST_MISSED:
        yield f"{missed:.0%} of the short gaps miss by more than rounding, for no cause that the demo shows"
    if moving < LEAST_EXPLAINED:
        yield f"only {moving} gaps in which the player moves are explained"
    elif report.explained < _LEAST_SHARE * report.gaps:
        yield f"only {100 * report.explained // report.gaps}% of the gaps are explained"
