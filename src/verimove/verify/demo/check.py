"""`check_demo`: recover a demo's inputs, replay them, and judge the run."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from verimove import demos, qvm
from verimove.arguments import Progress, real
from verimove.demos import Demo, Server
from verimove.errors import BadInput
from verimove.io import StrPath, check_writable, given_files
from verimove.maps import Collision, World
from verimove.movement import Model
from verimove.recordings.games import save_game
from verimove.verify.demo.inputs import save_inputs
from verimove.verify.demo.level import Level
from verimove.verify.demo.options import Options, share_of_budget
from verimove.verify.demo.parts import parts_of
from verimove.verify.demo.report import DemoReport
from verimove.verify.demo.verdict import MOST_FAULTS, report_of

_MOST_EFFORT = 1_000_000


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
    `collision` take the place of those that the demo calls for. An `UrbanTerror` still takes the demo's
    value of each cvar that it has at its default.

    `effort` multiplies the trials that hard gaps are given. `threads` never changes a result. `out` names a
    movement recording for the recovered inputs, with a run for each stretch that movement alone explains.
    `out_game` names a game recording for the longest replay, and needs a module. `progress` is called with
    the work done and the total of each stage.

    Raises `BadInput` if the demo is damaged, or if its map or module is missing or is a different one.
    """
    effort = real(effort, "effort", most=_MOST_EFFORT)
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
        levels = list(_levels(demo, _MapFinder(where, name, collision), options, any_module))
        faults = 0
        for level in levels:
            level.check(share_of_budget(len(levels)), faults < MOST_FAULTS, progress)
            faults += len(level.faults)
        report = report_of(demo, levels, module is not None)
    if out is not None:
        save_inputs(out, _best_explained(demo, levels))
    if out_game is not None:
        games = _best_explained(demo, levels).games
        if not games or not games.longest_game:
            raise BadInput(f"{demo.source}: it is too short to replay in a game")
        save_game(out_game, games.longest_game)
    return report


class _MapFinder:
    """Looks for each map of a demo once."""

    def __init__(self, where: StrPath | World | None, name: str | None, collision: Collision | None) -> None:
        self._where = where
        self._name = name
        self._collision = collision
        self._found: dict[tuple[str, int | None], World | BadInput] = {}

    def map_of(self, server: Server) -> World | BadInput:
        """The map, or else why it is missing."""
        key = server.map_name, server.map_checksum
        if key not in self._found:
            try:
                self._found[key] = self._find(server)
            except BadInput as error:
                self._found[key] = error
        found = self._found[key]
        return (
            found.with_collision(self._collision or server.collision) if isinstance(found, World) else found
        )

    def _find(self, server: Server) -> World:
        where = self._where
        if not isinstance(where, World):
            return server.find_map(where, self._name)
        if server.map_checksum not in (None, where.checksum):
            raise BadInput(
                f"{server.source}: it was recorded on the map {server.map_name!r} with the checksum "
                f"{server.map_checksum}, and {where.source} is a different map"
            )
        return where


def _levels(demo: Demo, finder: _MapFinder, options: Options, any_module: bool) -> Iterator[Level]:
    """A level for each part of the demo. One whose map is missing is left out, unless all are."""
    missing = []
    parts = parts_of(demo)
    for snapshots, server in parts:
        if options.module and not any_module and not server.is_mod_of(options.module):
            raise BadInput(
                f"{demo.source}: it was recorded with the mod {server.mod!r}, and {options.module.source} is "
                "another mod's module; give --any-module to replay it with that one anyway"
            )
        found = finder.map_of(server)
        if isinstance(found, World):
            yield Level(demo, snapshots, server, found, options)
        else:
            missing.append(found)
    if missing and len(missing) == len(parts):
        raise missing[0]


def _best_explained(demo: Demo, levels: list[Level]) -> Level:
    """The level with the most explained gaps, since a recording has one map."""
    if not any(level.is_explained.any() for level in levels):
        raise BadInput(f"{demo.source}: no gap is explained, so there are no inputs to save")
    return max(levels, key=lambda level: level.is_explained.sum())
