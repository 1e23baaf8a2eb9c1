"""`check_demo`: recover a demo's inputs, replay them, and judge the run."""

import collections
import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from verimove import demos, qvm
from verimove.arguments import Progress, real
from verimove.demos import CS_SYSTEMINFO, Demo, Run, Server
from verimove.errors import BadInput
from verimove.io import StrPath, check_writable, given_files
from verimove.maps import Collision, World
from verimove.movement import Model, Quake3
from verimove.recordings.games import save_game
from verimove.verify.demo import server_faults
from verimove.verify.demo.inputs import save_inputs
from verimove.verify.demo.level import Level, Options
from verimove.verify.demo.movement_faults import LEAST_EXPLAINED
from verimove.verify.demo.report import DemoReport, Stretch

MAX_LEVELS = 1000
_LEAST_SHARE = 0.5  # of all gaps; with fewer explained, there is too little evidence


def check_demo(
    demo: StrPath | bytes | Demo,
    where: StrPath | World | None = None,
    *,
    name: str | None = None,
    module: StrPath | qvm.Module | None = None,
    any_module: bool = False,
    files: Sequence[StrPath] | None = None,
    cvars: Mapping[str, float | str] | None = None,
    engine: qvm.EngineName = "jit",
    model: Model | None = None,
    collision: Collision | None = None,
    effort: float = 1,
    threads: int | None = None,
    out: StrPath | None = None,
    out_game: StrPath | None = None,
    progress: Progress = lambda done, total: None,
) -> DemoReport:
    """Recover the commands between a `demo`'s snapshots, replay them, and say if they obey the rules.

    `where` is the map, or a file or folder in which it is found by its checksum, or else by its name, for
    which `name` may stand. `module` is the mod's qagame.qvm, with which the whole game is replayed too. With
    `any_module`, it may be another mod's. `files`, `cvars` and `engine` are as for a `Game`. `model` and
    `collision` take the place of those that the demo calls for.

    `effort` multiplies the trials that hard gaps are given. `threads` never changes a result. `out` names a
    movement recording for the recovered inputs, with a run for each stretch that movement alone explains.
    `out_game` names a game recording for the longest replay, and needs a module. `progress` is called with
    the work done and the total of each stage.

    Raises `BadInput` if the demo is damaged, or if its map or module is missing or is a different one.
    """
    effort = real(effort, "effort")
    if out_game is not None and module is None:
        raise BadInput("a game's recording needs the mod's module, so give it with --qvm")
    for path in filter(None, (out, out_game)):
        check_writable(path)
    if not isinstance(demo, Demo):
        demo = demos.load(demo)
    options = Options(
        module=module if module is None or isinstance(module, qvm.Module) else qvm.load(module),
        model=model,
        files=given_files(module, files),
        cvars=dict(cvars or {}),
        engine=engine,
        fixed_collision=collision is not None,
        effort=effort,
        threads=threads,
        record=out_game is not None,
    )
    with np.errstate(all="ignore"):  # a demo may hold any floats
        found = list(_levels(demo, _MapFinder(where, name, collision), options, any_module))
        for level in found:
            level.check(progress)
        report = _report(demo, found, options)
    if out is not None:
        save_inputs(out, _with_gaps(demo, found))
    if out_game is not None:
        games = _with_gaps(demo, found).games
        if not games or not games.replays:
            raise BadInput(f"{demo.source}: it is too short to replay in a game")
        save_game(out_game, max(games.replays, key=lambda each: len(each.snapshots)).game)
    return report


class _MapFinder:
    """Finds each map of a demo once."""

    def __init__(self, where: StrPath | World | None, name: str | None, collision: Collision | None) -> None:
        self._where = where
        self._name = name
        self._collision = collision
        self._found: dict[tuple[str, int | None], World] = {}

    def map_of(self, server: Server) -> World:
        key = server.map_name, server.map_checksum
        if key not in self._found:
            self._found[key] = self._find(server)
        return self._found[key].with_collision(self._collision or server.collision)

    def _find(self, server: Server) -> World:
        where = self._where
        if not isinstance(where, World):
            return server.find_map(where, self._name)
        if server.map_checksum not in (None, where.checksum):
            made = f"{server.source}: it was recorded on the map {server.map_name!r}"
            raise BadInput(
                f"{made} with the checksum {server.map_checksum}, and {where.source} is a different map"
            )
        return where


def _levels(demo: Demo, finder: _MapFinder, options: Options, any_module: bool) -> Iterator[Level]:
    """The parts of the demo. One whose map is missing is left out, unless all are."""
    missing = []
    parts = _parts(demo)
    for snapshots, server in parts:
        if options.module and not any_module and not server.is_mod_of(options.module):
            raise BadInput(
                f"{demo.source}: it was recorded with the mod {server.mod!r}, and {options.module.source} is "
                "another mod's module; give --any-module to replay it with that one anyway"
            )
        try:
            world = finder.map_of(server)
        except BadInput as error:
            missing.append(error)
            continue
        yield Level(demo, snapshots, server, world, options)
    if missing and len(missing) == len(parts):
        raise missing[0]


def _parts(demo: Demo) -> list[tuple[range, Server]]:
    """The stretches with one game state and one physics. At a change of physics, two share a snapshot."""
    parts = []
    changes = sorted({each.snapshot for each in demo.config_changes if each.config_index <= CS_SYSTEMINFO})
    if len(changes) + len(demo.game_states) > MAX_LEVELS * 10:
        raise BadInput(f"{demo.source}: its server's settings change more than {MAX_LEVELS * 10:,} times")
    for snapshots in filter(None, (each.snapshots for each in demo.game_states)):
        first = snapshots.start
        server = demo.server(first)
        for change in changes[slice(*np.searchsorted(changes, [first + 1, snapshots.stop]))]:
            changed = demo.server(change)
            if _physics(changed) != _physics(server):
                parts.append((range(first, change), server))
                first = change - 1
                server = changed
        parts.append((range(first, snapshots.stop), server))
    if len(parts) > MAX_LEVELS:
        raise BadInput(f"{demo.source}: its map or physics changes more than {MAX_LEVELS:,} times")
    return parts


def _physics(server: Server) -> object:
    return server.physics, server.pmove_fixed, server.pmove_msec, server.pmove_float


def _with_gaps(demo: Demo, levels: list[Level]) -> Level:
    """The level with the most explained gaps, since a recording has one map."""
    if not any(level.is_explained.any() for level in levels):
        raise BadInput(f"{demo.source}: no gap is explained, so there are no inputs to save")
    return max(levels, key=lambda level: level.is_explained.sum())


def _report(demo: Demo, levels: list[Level], options: Options) -> DemoReport:
    report = DemoReport()
    gaps: collections.Counter[int] = collections.Counter()
    explained: collections.Counter[int] = collections.Counter()
    for level in levels:
        counts = level.recovery.command_counts()
        gaps.update(counts.tolist())
        explained.update(counts[level.is_explained].tolist())
        report.stretches += _stretches(demo, level)
        defaults = server_faults.default_settings(level.server, level.recovery.world)
        changed = server_faults.changed_settings(
            level.servers(0, len(level.states) - 1), level.states, defaults
        )
        report.settings |= {name: (value, defaults[name]) for name, value in changed.items()}
    report.gaps = gaps.total()
    report.explained = explained.total()
    report.by_commands = {count: (gaps[count], explained[count]) for count in sorted(gaps)}
    if levels:
        main = max(levels, key=lambda level: len(level.is_explained))
        report.map = main.recovery.world.name
        report.mod = main.server.mod
        report.arithmetic = _arithmetic(main)
    if options.module:
        hosted = [level.games for level in levels if level.games]
        report.resets = sum(len(replay.resets) for games in hosted for replay in games.replays)
        report.differing_fields = dict(
            sum((games.differing_fields() for games in hosted), collections.Counter())
        )
    faults = [fault for level in levels for fault in level.faults]
    unfair = _add_runs(report, demo, levels, faults)
    _add_verdict(report, demo, levels, faults, unfair)
    return report


def _arithmetic(level: Level) -> str:
    model = level.recovery.search.model
    is_unrounded = model.snap == "none" if isinstance(model, Quake3) else level.server.pmove_float
    collision = model._in_world(level.recovery.world).collision
    return "openarena" if is_unrounded and collision == "ioquake3" else collision


def _stretches(demo: Demo, level: Level) -> Iterator[Stretch]:
    gaps = level.recovery.gaps
    failed = np.flatnonzero(~level.is_explained)
    starts = gaps["start"][failed] + level.snapshots.start
    keys = zip((starts - np.arange(len(failed))).tolist(), map(level.cause, failed.tolist()), strict=True)
    done = 0
    for (_, cause), group in itertools.groupby(keys):
        count = len(list(group))
        first = int(starts[done])
        miss = float(gaps["miss"][failed[done : done + count]].max())
        seconds = float(demo._elapsed_msec[first]) / 1000
        yield Stretch(first, first + count, seconds, count, cause.value, miss if 0 < miss < np.inf else None)
        done += count


def _add_runs(report: DemoReport, demo: Demo, levels: list[Level], faults: list[str]) -> list[str]:
    """Report the fastest run, and add to the `faults` any printed time that is not the timer's.

    Returns the unfair settings of all runs.
    """
    printed = list(demos.printed_times(demo))
    runs: list[tuple[Run, Level]] = []
    for level in levels:
        own = [(at - level.snapshots.start, msec) for at, msec in printed if at in level.snapshots]
        runs += [(run, level) for run in level.runs or [Run(None, *each, []) for each in own]]
        for run, (at, msec) in itertools.product(level.runs, own):
            if at == run.finish and msec < run.msec and sum(each == at for each, _ in own) == 1:
                faults.append(
                    f"the server prints {msec / 1000:.3f} s, and the timer shows {run.msec / 1000:.3f} s"
                )
    unfair = {}
    for run, level in runs:
        defaults = server_faults.default_settings(level.server, level.recovery.world)
        first = run.start or 0
        states = level.states[first : run.finish + 1]
        changed = server_faults.changed_settings(level.servers(first, run.finish), states, defaults)
        for name in changed.keys() & server_faults.FAIR_SETTINGS.keys():
            unfair[name] = (
                f"a run was timed with {name} {changed[name]:g}, where the default is {defaults[name]:g}"
            )
    if runs:
        fastest, level = min(runs, key=lambda each: each[0].msec)
        replayed = level.games and level.games.replayed(fastest)
        report.finish_msec = fastest.msec
        report.splits = fastest.splits
        report.replayed_msec = replayed.msec if replayed else None
    return [unfair[name] for name in sorted(unfair)]


def _add_verdict(
    report: DemoReport, demo: Demo, levels: list[Level], faults: list[str], unfair: list[str]
) -> None:
    report.reasons = [*faults, *unfair]
    if report.reasons:
        report.verdict = "unfair settings" if unfair else "breaks the rules"
        return
    moving = 0
    for level in levels:
        moving += int(level.states["velocity"][level.recovery.gaps["start"][level.is_explained]].any(1).sum())
    for mod in sorted({level.server.mod for level in levels if not level.knows_movement}):
        report.reasons.append(
            f"the movement of {mod!r} may not be the one replayed, so give its module with --qvm"
        )
    if unchecked := len(demo) - len({each for level in levels for each in level.snapshots}):
        report.reasons.append(f"{unchecked:,} snapshots were left out, since their map is missing")
    if moving < LEAST_EXPLAINED:
        report.reasons.append(f"only {moving} gaps in which the player moves are explained")
    elif report.explained < _LEAST_SHARE * report.gaps:
        report.reasons.append(f"only {report.explained / report.gaps:.0%} of the gaps are explained")
    if not report.reasons:
        report.verdict = "obeys the rules"
