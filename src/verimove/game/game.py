"""A game as its users see it: its start and its snapshots."""

import contextlib
import copy
import os
import threading
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from verimove.arguments import Array, flag, integer
from verimove.errors import BadInput
from verimove.game import code, records, texts
from verimove.game.admin import NEXTMAP, bounded_slots
from verimove.game.batch import CALL, Batch
from verimove.game.disk import Disk, blank_model
from verimove.game.files import Shelf
from verimove.game.level import level_of
from verimove.game.playing import Playing
from verimove.game.records import (
    CVAR_ARCHIVE,
    CVAR_CHEAT,
    CVAR_INIT,
    CVAR_KEPT,
    CVAR_LATCH,
    CVAR_ROM,
    CVAR_SERVERINFO,
    CVAR_SYSTEMINFO,
    CVAR_TEMP,
)
from verimove.game.server import Ended, Server
from verimove.game.snapshot import Clock, Origin, Snapshot, last_name
from verimove.io import StrPath
from verimove.maps import World
from verimove.qvm import Engine, EngineName, Module, sources
from verimove.threads import serialised

STEPS = 1_000_000_000
_WORD = -(1 << 31), (1 << 31) - 1
# Values and flags, as a dedicated server has them before it starts a module.
CVARS = {
    "sv_cheats": ("1", CVAR_SYSTEMINFO | CVAR_ROM),
    "dedicated": ("1", CVAR_INIT),
    "sv_maxclients": ("8", CVAR_SERVERINFO | CVAR_LATCH),
    "mapname": ("", CVAR_SERVERINFO | CVAR_ROM),
    "sv_fps": ("20", CVAR_TEMP),
    "bot_enable": ("0", CVAR_LATCH),
    "dmflags": ("0", CVAR_SERVERINFO),
    "fraglimit": ("20", CVAR_SERVERINFO),
    "timelimit": ("0", CVAR_SERVERINFO),
    "g_gametype": ("0", CVAR_SERVERINFO | CVAR_LATCH),
    "nextmap": (NEXTMAP, CVAR_TEMP),
    "timescale": ("1", CVAR_SYSTEMINFO | CVAR_CHEAT),
    "sv_hostname": ("noname", CVAR_SERVERINFO | CVAR_ARCHIVE),
    "sv_pure": ("1", CVAR_SYSTEMINFO),
    "sv_running": ("1", CVAR_ROM),
}
_MODELS_CURE = (
    "Give the game's pk3s (files=, --files), or ask for a stand-in, which bullets cannot hit "
    "(stand_in=True, --stand-in)"
)


class _State(NamedTuple):
    """All of a game that changes, in a form that can be copied."""

    snapshot: Snapshot
    ended: str | None
    messages: Array
    registered: Array


class Game(Playing):
    """A game module on a map, hosted as by a dedicated server. docs/game.md has the keywords.

    Threads take turns to use it. A copy, also through pickle, goes on by itself from the same state.
    """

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
        self.seed = integer(seed, "seed", *_WORD)
        self._steps = integer(steps, "steps", 1, (1 << 61) - 1)
        record = flag(record, "record")
        start = flag(start, "start")
        self.stand_in = (
            stand_in if isinstance(stand_in, bytes) else blank_model() * flag(stand_in, "stand_in")
        )
        self.module = module if isinstance(module, Module) else sources.load(module)
        self.world = world
        self.engine = engine
        places = [files] if isinstance(files, str | os.PathLike) else files
        self.files = None if places is None else tuple(Path(place).absolute() for place in places)
        self.first_cvars = _first_cvars(world, cvars or {}, cvar_flags or {}, start)
        self._open(self._new_shelf())
        self._clock = Clock(0, 0)
        self._history = None

        self._set_first_cvars()
        self._history = () if record else None
        if start:
            self._start()

    def _new_shelf(self) -> Shelf | None:
        return None if self.files is None else Shelf(self.files)

    def _open(self, shelf: Shelf | None, engine: Engine | None = None) -> None:
        """Give the game memory of its own."""
        module = self.module
        world = self.world
        chosen = engine or self.engine
        self._lock = threading.RLock()
        self._schedule = None
        self._origin = Origin(
            last_name(module.source), module.sha256, world.name, world.sha256, module.memory_size
        )
        ready = code.engine_of(module, chosen) if isinstance(chosen, str) else chosen
        steps = self._steps + (shelf.hashing_steps if shelf and self._steps == STEPS else 0)
        self._server = Server(self, module, world, ready, Disk(shelf, self.stand_in), steps)

    def _set_first_cvars(self) -> None:
        calls = np.zeros(len(self.first_cvars), CALL)
        calls["number"] = records.SET_CVAR
        calls["arguments"][:, 0] = [flags for _, flags in self.first_cvars.values()]
        lines = [f"{name} {value}" for name, (value, _) in self.first_cvars.items()]
        self._call(Batch(calls, dict(enumerate(lines))))

    def _start(self) -> None:
        before = self.snapshot()
        self._begin_running()
        try:
            with self._starting():
                self._start_module(restart=False)
        except Ended as error:
            if self.stand_in or not self._server.desk.disk.missing_models:
                raise
            self.restore(before)  # a module stops at the first that it lacks, so see what else it asks for
            (disk := self._server.desk.disk).stand_in = blank_model()
            with contextlib.suppress(Ended):
                self._one(records.INIT, 0, self.seed, 0)
            missing = f"These files are missing: {', '.join(disk.missing_models)}"
            raise Ended(f"{str(error).rstrip('.')}. {missing}. {_MODELS_CURE}") from None
        for name, (value, flags) in self.first_cvars.items():
            if flags & CVAR_KEPT and (now := self._value_of(name)) != texts.checked(value, name):
                warnings.warn(f"{self.module.source}: it changed {name} from {value} to {now}", stacklevel=3)

    def __repr__(self) -> str:
        return f"<Game of {self.module.source} on {self.world.name} at {self.time} ms>"

    @serialised
    def snapshot(self) -> Snapshot:
        """The game as it is now. It shares every page that has not changed with the one before."""
        if self._server.ended:
            raise Ended(self._server.ended)
        return self._snapshot()

    def _snapshot(self) -> Snapshot:
        server = self._server
        first = code.first_pages(self.module)
        return Snapshot(
            self._origin,
            self._clock,
            self._buffer,
            server.desk.disk.copy(),
            server.save(),
            first,
            self._history,
        )

    @serialised
    def restore(self, snapshot: Snapshot) -> None:
        """Go to any snapshot of the same module and map. It also revives a game that has ended."""
        server = self._server
        self._origin.require(snapshot.origin)
        server.restore(snapshot.pages_over(code.first_pages(self.module)))
        if not snapshot.first_pages:
            server.busy.next_token = min(
                max(server.busy.next_token, 0), level_of(self.world)["token_bytes"][0]
            )
        disk = snapshot.disk.copy()
        desk = server.desk
        disk.shelf = desk.disk.shelf
        disk.stand_in = desk.disk.stand_in
        desk.disk = disk
        self._buffer = snapshot.console
        self._clock = snapshot.clock
        self._history = snapshot.history

    @serialised
    def fork(self) -> Self:
        """A new game in the same state, with no messages."""
        snapshot = self.snapshot()
        other = self._twin()
        other.restore(snapshot)
        return other

    def _twin(self) -> Self:
        """With the same module, map and files, and blank memory."""
        other = object.__new__(type(self))
        vars(other).update(self._settings())
        other._open(self._server.desk.disk.shelf, self._server.engine)
        return other

    def _settings(self) -> dict[str, Any]:
        made_anew = ("_lock", "_schedule", "_server", "_history")
        settings = {name: value for name, value in vars(self).items() if name not in made_anew}
        return settings | {"first_cvars": dict(self.first_cvars)}

    def _state(self) -> _State:
        server = self._server
        registered = server.registered[: server.s.registered_count].copy()
        return _State(self._snapshot(), server.ended, self._message_rows(), registered)

    def _take(self, state: _State) -> None:
        self.restore(state.snapshot)
        server = self._server
        server.ended = state.ended
        server.s.message_count = len(state.messages)
        server.messages[: len(state.messages)] = state.messages
        server.registered[: len(state.registered)] = state.registered
        server.s.registered_count = len(state.registered)

    @serialised
    def __copy__(self) -> Self:
        other = self._twin()
        other._take(self._state())
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The module, the map and the engine never change, so they are shared."""
        other = memo[id(self)] = self.__copy__()
        memo |= {id(each): each for each in (self.module, self.world, self.engine)}
        vars(other).update(copy.deepcopy(other._settings(), memo))
        return other

    @serialised
    def __getstate__(self) -> tuple[dict[str, Any], _State]:
        return self._settings(), self._state()

    def __setstate__(self, stored: tuple[dict[str, Any], _State]) -> None:
        settings, state = stored
        vars(self).update(settings)
        self._open(self._new_shelf())
        self._take(state)


def _first_cvars(
    world: World, given: Mapping[str, object], flags: Mapping[str, int], usual: bool
) -> dict[str, tuple[str, int]]:
    """Exactly those given; or if `usual`, a server's own, with those given on top and marked as kept."""
    cvars = CVARS | {"mapname": (world.name, CVARS["mapname"][1])} if usual else {}
    for name, value in given.items():
        if not texts.is_cvar_name(name):
            raise BadInput(f"{name!r} cannot be the name of a cvar")
        known = next((each for each in cvars if each.lower() == name.lower()), name)
        own = integer(flags.get(name, cvars.get(known, ("", 0))[1]), f"the flags of {name}", *_WORD)
        cvars[known] = texts.as_value(value), own | CVAR_KEPT * usual
    if usual:
        value, own = cvars["sv_maxclients"]
        if (slots := bounded_slots(texts.atoi(value))) != texts.atoi(value):
            cvars["sv_maxclients"] = str(slots), own
    return cvars
