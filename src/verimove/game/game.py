"""A game as its users see it: its start and its snapshots."""

import contextlib
import copy
import operator
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from verimove.errors import BadInput
from verimove.files import StrPath
from verimove.game import code, records, texts
from verimove.game.batch import CALL, Batch
from verimove.game.disk import Disk, blank_model
from verimove.game.files import Shelf
from verimove.game.level import level_of
from verimove.game.playing import Playing
from verimove.game.server import Ended, Server
from verimove.game.snapshot import Clock, Origin, Snapshot
from verimove.maps import World
from verimove.qvm import sources
from verimove.qvm.instance import Engine, EngineName
from verimove.qvm.module import Module

STEPS = 1_000_000_000
# Values and flags, as a dedicated server has them before it starts a module.
CVARS = {
    "sv_cheats": ("1", 72),
    "dedicated": ("1", 16),
    "sv_maxclients": ("8", 36),
    "mapname": ("", 68),
    "sv_fps": ("20", 256),
    "bot_enable": ("0", 0),
    "dmflags": ("0", 4),
    "fraglimit": ("20", 4),
    "timelimit": ("0", 4),
    "g_gametype": ("0", 36),
}
_MODELS_CURE = (
    "Give the game's pk3s (files=, --files), or ask for a stand-in, which bullets cannot hit "
    "(stand_in=True, --stand-in)"
)


class Game(Playing):
    """docs/game.md has the keywords. One thread may use a game at a time."""

    def __init__(
        self,
        module: StrPath | bytes | Module,
        world: World,
        *,
        cvars: Mapping[str, object] | None = None,
        seed: int = 0,
        files: StrPath | Sequence[StrPath] | None = None,
        stand_in: bool | bytes = False,
        record: bool = False,
        engine: EngineName | Engine = "jit",
        steps: int = STEPS,
        start: bool = True,
        cvar_flags: Mapping[str, int] | None = None,
    ) -> None:
        if not isinstance(world, World) or world.solids:
            raise BadInput("a game needs a world from vm.maps, with no solids added: it places its own")
        if not -(1 << 31) <= operator.index(seed) < 1 << 31 or not 0 < operator.index(steps) < 1 << 62:
            raise BadInput(f"the seed must fit in 32 bits, and steps be positive; not {seed} and {steps}")
        self.module = module if isinstance(module, Module) else sources.load(module)
        self.world, self.seed, self.engine = world, seed, engine
        self.files = (
            None if files is None else [files] if isinstance(files, str | os.PathLike) else list(files)
        )
        self.stand_in = stand_in if isinstance(stand_in, bytes) else blank_model() * bool(stand_in)
        self.first_cvars = _first_cvars(world, cvars or {}, cvar_flags or {}, start)
        self._origin = Origin(
            self.module.source, self.module.sha256, world.name, world.sha256, self.module.memory_size
        )
        disk = Disk(None if self.files is None else Shelf(self.files), self.stand_in)
        ready = code.engine_of(self.module, engine) if isinstance(engine, str) else engine
        self._server, self._clock = Server(self.module, world, ready, disk, steps), Clock(0, 0)
        self._history: Any = None

        self._set_first_cvars()
        self._history = () if record else None
        if start:
            self._start()
            self._settle(4)
            self._resume()

    def _set_first_cvars(self) -> None:
        calls = np.zeros(len(self.first_cvars), CALL)
        calls["number"] = records.SET_CVAR
        calls["arguments"][:, 0] = [flags for _, flags in self.first_cvars.values()]
        lines = [f"{name} {value}" for name, (value, _) in self.first_cvars.items()]
        self._call(Batch(calls, dict(enumerate(lines))))

    def _start(self) -> None:
        before = self.snapshot()
        try:
            self._one(records.INIT, 0, self.seed, 0)
        except Ended as error:
            if self.stand_in or not self._server.desk.disk.missing_models:
                raise
            self.restore(before)  # a module stops at the first that it lacks, so see what else it asks for
            (disk := self._server.desk.disk).stand_in = blank_model()
            with contextlib.suppress(Ended):
                self._one(records.INIT, 0, self.seed, 0)
            missing = f"These files are missing: {', '.join(disk.missing_models)}"
            raise Ended(f"{str(error).rstrip('.')}. {missing}. {_MODELS_CURE}") from None

    def __repr__(self) -> str:
        return f"<Game of {self.module.source} on {self.world.name} at {self.time} ms>"

    def snapshot(self) -> Snapshot:
        server = self._server
        if server.ended:
            raise Ended(server.ended)
        desk, first = server.desk, code.first_pages(self.module)
        return Snapshot(
            self._origin, self._clock, desk.console, desk.disk.copy(), server.save(), first, self._history
        )

    def restore(self, snapshot: Snapshot) -> None:
        server = self._server
        self._origin.require(snapshot.origin)
        server.restore(snapshot.pages_over(code.first_pages(self.module)))
        if not snapshot.first_pages:
            server.busy.next_token = min(
                max(server.busy.next_token, 0), level_of(self.world)["token_bytes"][0]
            )
        disk, desk = snapshot.disk.copy(), server.desk
        disk.shelf, disk.stand_in = desk.disk.shelf, desk.disk.stand_in
        desk.disk, desk.console, server.s.wants_console = disk, snapshot.console, bool(snapshot.console)
        self._clock, self._history = snapshot.clock, snapshot.history

    def fork(self) -> Self:
        snapshot, server, other = self.snapshot(), self._server, copy.copy(self)
        other._server = Server(self.module, self.world, server.engine, server.desk.disk, server.s.budget)
        other._schedule = None
        other.restore(snapshot)
        return other


def _first_cvars(
    world: World, given: Mapping[str, object], flags: Mapping[str, int], usual: bool
) -> dict[str, tuple[str, int]]:
    cvars = CVARS | {"mapname": (world.name, CVARS["mapname"][1])} if usual else {}
    for name, value in given.items():
        if not isinstance(name, str) or not re.fullmatch(r'[^\s\\;"]+', name):
            raise BadInput(f"{name!r} cannot be the name of a cvar")
        known = next((each for each in cvars if each.lower() == name.lower()), name)
        cvars[known] = texts.as_value(value), flags.get(name, cvars.get(known, ("", 0))[1])
    return cvars
