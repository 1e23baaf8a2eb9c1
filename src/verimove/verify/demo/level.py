"""The check of one part of a demo, in which the map and the rules of movement stay the same."""

import dataclasses
import functools
import re
from collections.abc import Sequence

import numpy as np

from verimove.arguments import Array, Progress
from verimove.demos import (
    CS_PLAYERS,
    CS_SYSTEMINFO,
    Demo,
    Server,
    playable,
    timed_runs,
    timers,
)
from verimove.errors import BadInput
from verimove.game import MAX_CLIENTS, Game
from verimove.io import StrPath
from verimove.maps import COLLISIONS, World
from verimove.movement import Model, Quake3, codes, from_qvm
from verimove.qvm import EngineName, Module
from verimove.verify.demo import movement_faults, server_faults
from verimove.verify.demo.gaps import find_gaps, is_living
from verimove.verify.demo.hosting import HostedGames, spans_between_restarts
from verimove.verify.demo.recovery import Recovery
from verimove.verify.demo.search import ModelSearch
from verimove.verify.demo.surroundings import Cause, Surroundings

_PLAIN_MODS = "", "baseq3", "baseoa"  # whose movement the built-in model is
_VQ3_MODS = "defrag", "osp"  # whose "vq3" is that movement, but for a few rare frames
# A 32-bit server keeps some results in the x87's extended precision, so it is like neither engine throughout.
_X87_PLATFORM = re.compile(r"-(i\d86|x86)\b")
_MOST_MISFITS = 0.1  # the share of states at which a map without a checksum may be at odds with them
_GAME_IN_STEP = 0.95  # the share of the model's gaps that a game must explain, to overrule the model


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `check_demo` that say how to replay."""

    module: Module | None
    model: Model | None
    files: Sequence[StrPath] | None
    cvars: dict[str, float | str]
    engine: EngineName
    fixed_collision: bool
    effort: float
    threads: int | None
    record: bool


class Level:
    """The `snapshots` of a `demo` on one `world`. `check` recovers their commands and looks for faults.

    Indexes of states count from the first of those snapshots.
    """

    def __init__(self, demo: Demo, snapshots: range, server: Server, world: World, options: Options) -> None:
        self.demo = demo
        self.snapshots = snapshots
        self.server = server
        self.states = playable(demo.states[snapshots.start : snapshots.stop], server.mod)
        self.server_times = demo.server_times[snapshots.start : snapshots.stop]
        self.runs = timed_runs(self.states, self.server_times, server) if server.mod == "defrag" else []
        self.faults: list[str] = []
        self.games: HostedGames | None = None
        self._options = options
        self._is_its_map = server.map_checksum is not None
        self._breaks_rules: set[int] = set()

        model = options.model or self._model()
        if isinstance(model, Quake3):  # other mods keep other things there
            self.states["stats"][:, codes.STAT_HOLDABLE_ITEM] = 0
            self.states["weapon"] %= self.states["ammo"].shape[1]
        gaps = find_gaps(self.states, server.mod == "defrag", model.pitch_offset)
        surroundings = Surroundings(demo, snapshots.start, self.states, world, self._is_its_map)
        self.recovery = Recovery(gaps, self.states, world, self._search_with(model), surroundings)
        self.is_explained = np.zeros(len(gaps), bool)

    @property
    def knows_movement(self) -> bool:
        """Whether the model is that of the demo's mod, or very nearly."""
        server = self.server
        if self._options.module:
            return server.is_mod_of(self._options.module)
        is_plain = server.mod in _PLAIN_MODS and server.info.get("fs_game", "").lower() in _PLAIN_MODS
        return is_plain or (server.mod in _VQ3_MODS and server.physics in (None, "vq3"))

    def _model(self) -> Model:
        options = self._options
        if options.module is None:
            return Quake3(snap="none" if self.server.pmove_float else "even")
        find = functools.partial(from_qvm, options.module, engine=options.engine, files=options.files)
        model = find(options.cvars)
        if self.server.physics in model.profile.physics and model.profile.switch not in options.cvars:
            return find(options.cvars, physics=self.server.physics)
        return model

    def _search_with(self, model: Model) -> ModelSearch:
        server = self.server
        wanted = {"pmove_fixed": int(server.pmove_fixed), "pmove_msec": server.pmove_msec}
        wanted["pmove_float"] = int(server.pmove_float)
        settings = {name: value for name, value in wanted.items() if name in model.default_settings}
        return ModelSearch(model, settings, self._options.threads)

    def check(self, progress: Progress) -> None:
        """Fill in `is_explained`, `faults` and, with a module, `games`."""
        recovery = self.recovery
        effort = self._options.effort
        recovery.choose_frames(self.server.pmove_msec if self.server.pmove_fixed else None)
        recovery.search_briefly()
        recovery.find_causes()
        if None in recovery.causes.values():
            self._require_fitting_map()
            for world in self._other_worlds():
                recovery.choose_collision(world)
        bent = self.knows_movement and (
            movement_faults.bent_rule(recovery) or movement_faults.wrong_clock(recovery)
        )
        if bent:
            self._add_fault(*bent)
        else:
            recovery.search_on(effort if self.knows_movement else effort / 10, progress)
            recovery.match_clues()
            if _X87_PLATFORM.search(self.server.engine) and recovery.gaps["miss"].any():
                for world in self._other_worlds():
                    recovery.borrow(world)
        self.is_explained = recovery.gaps["miss"] == 0
        if self._options.module and len(recovery.gaps):
            self._replay_in_games(self._options.module, 0 if bent else effort, progress)
        if self.knows_movement and not bent:
            self._find_movement_faults()
        self._find_server_faults()

    def _require_fitting_map(self) -> None:
        if not self._is_its_map and self.knows_movement:
            share = self.recovery.surroundings.misfits[is_living(self.states)].mean()
            if share > _MOST_MISFITS:
                raise BadInput(
                    f"{self.demo.source}: {self.recovery.world.source} is a different map from the one "
                    f"that it was recorded on: in {share:.0%} of the snapshots, the player would be inside "
                    "a wall or stand on nothing"
                )

    def _other_worlds(self) -> list[World]:
        """The map with each other collision. A fork of an engine may not say whose it has."""
        world = self.recovery.world
        names = () if self._options.fixed_collision else COLLISIONS
        return [world.with_collision(name) for name in names if name != world.collision]

    def _replay_in_games(self, module: Module, effort: float, progress: Progress) -> None:
        """A game overrules the model if it is in step with the demo, and nobody else was on the server."""
        options = self._options
        keywords = {
            "files": options.files,
            "stand_in": True,
            "record": options.record,
            "engine": options.engine,
        }
        new_game = functools.partial(Game, module, **keywords)  # type: ignore[arg-type]
        self.games = HostedGames(self.recovery, self.server, self.server_times, new_game, options.cvars)
        flags = self.demo.snapshot_flags[self.snapshots.start : self.snapshots.stop]
        for snapshots in spans_between_restarts(self.server_times, flags):
            level_start = self.demo.server(self.snapshots[snapshots.start]).level_start_time
            self.games.replay(snapshots, level_start, self._is_alone, effort, progress)
        by_model = self.is_explained
        by_game = np.zeros_like(by_model)
        is_judged = np.zeros_like(by_model)
        for replay in self.games.replays:
            span = replay.snapshots
            by_game[replay.explained] = True
            is_judged[slice(*self.recovery.gaps["start"].searchsorted([span[0], span[-1]]))] = True
        is_judged[self.recovery.borrowed] = False
        is_judged &= self._is_alone and by_game[by_model].sum() >= _GAME_IN_STEP * by_model.sum()
        self.is_explained = by_game | (by_model & ~is_judged)

    @functools.cached_property
    def _is_alone(self) -> bool:
        """Whether the server had no other client, who could have opened a door or taken an item."""
        slots = {*self.demo.config_strings(self.snapshots.start)}
        slots |= {each.config_index for each in self.demo.config_changes if each.snapshot in self.snapshots}
        return sum(CS_PLAYERS <= index < CS_PLAYERS + MAX_CLIENTS for index in slots) <= 1

    # Faults and causes

    def _add_fault(self, text: str, gaps: Array) -> None:
        self.faults.append(text)
        self._breaks_rules.update(gaps.tolist())

    def _find_movement_faults(self) -> None:
        if widespread := movement_faults.widespread_misses(self.recovery, self.is_explained):
            self._add_fault(*widespread)
            return
        starts = self.recovery.gaps["start"]
        is_exact_model = self._options.module is not None or self.server.mod in _PLAIN_MODS
        surroundings = self.recovery.surroundings
        is_certain = is_exact_model and self._is_alone and not surroundings.has_late_pushes
        is_certain = is_certain and (self._is_its_map or not surroundings.misfits.any())
        jumps = movement_faults.jumps(self.recovery, self.is_explained, is_certain)
        teleports = [
            index for index in np.flatnonzero(~self.is_explained).tolist() if self._teleports_unaided(index)
        ]
        for index in [*jumps, *teleports[:1]]:
            start = int(starts[index])
            units = np.linalg.norm(np.diff(self.states["origin"][start : start + 2], axis=0))
            where = f"snapshot {self.snapshots.start + start:,}"
            text = (
                f"no input leads from {where} to the next, {units:.1f} units away, as at a splice of two runs"
            )
            self._add_fault(text, np.array([index]))

    def _teleports_unaided(self, index: int) -> bool:
        """A player may go to a saved place at will, but that stops the timer."""
        start = int(self.recovery.gaps["start"][index])
        is_timed = any(run.start is not None and run.start <= start < run.finish for run in self.runs)
        if not is_timed or self.recovery.causes.get(index) != Cause.TELEPORT:
            return False
        first = self.snapshots[start]
        held, still_held = self.demo.states["stats"][first : first + 2, codes.STAT_HOLDABLE_ITEM]
        uses_item = held != still_held
        return not uses_item and not self.recovery.surroundings.may_be_teleported(start)

    def servers(self, first: int, last: int) -> list[Server]:
        """The server at one state, and after each change of its settings up to another."""
        begin = self.snapshots.start + first
        changes = [each.snapshot for each in self.demo.config_changes if each.config_index <= CS_SYSTEMINFO]
        later = [each for each in dict.fromkeys(changes) if begin < each <= self.snapshots.start + last]
        return [self.demo.server(each) for each in (begin, *later)]

    def _find_server_faults(self) -> None:
        servers = self.servers(0, len(self.states) - 1)
        if self.server.mod in (*_PLAIN_MODS, *_VQ3_MODS):
            self.faults += server_faults.hidden_settings(servers, self.states)
        self.faults += server_faults.clock_faults(servers, self.states, self.server_times)
        shown = timers(self.states, self.server_times, self.server)
        for run in self.runs:
            self.faults += server_faults.timer_faults(run, self.states, shown)
            replayed = self.games and self.games.replayed(run)
            if replayed and run.msec < replayed.msec - server_faults.gap_msec_at(self.states, run):
                times = f"{run.msec / 1000:.3f} s, and the same movement takes {replayed.msec / 1000:.3f} s"
                self.faults.append(f"the timer shows {times}")

    def cause(self, index: int) -> Cause:
        """The likely cause of an unexplained gap."""
        gap = self.recovery.gaps[index]
        if index in self._breaks_rules:
            return Cause.RULES
        if excuse := self.recovery.causes.get(index) or self.recovery.surroundings.cause(int(gap["start"])):
            return excuse
        if gap["miss"] == 0:
            return Cause.GAME
        if gap["miss"] < movement_faults.ROUNDING_MISS and self.knows_movement:
            return Cause.ROUNDING
        is_own_model = self._options.module or self.server.mod in _PLAIN_MODS or gap["best"]["count"] > 1
        return Cause.INPUTS if self.knows_movement and is_own_model else Cause.MOD
