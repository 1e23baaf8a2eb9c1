"""The check of one part of a demo, in which the map and the rules of movement stay the same."""

import re

import numpy as np

from verimove.arguments import Array, Progress
from verimove.demos import Demo, Server, playable, timed_runs, timers
from verimove.errors import BadInput
from verimove.game import atoi, is_urban_terror
from verimove.maps import COLLISIONS, World
from verimove.movement import Model, Quake3, UrbanTerror, codes
from verimove.movement.urban_terror import codes as urt
from verimove.movement.urban_terror import playable_slots
from verimove.verify.demo import movement_faults, parts, server_faults
from verimove.verify.demo.gaps import find_gaps, is_living
from verimove.verify.demo.hosting import HostedGames
from verimove.verify.demo.options import Options
from verimove.verify.demo.recovery import Recovery
from verimove.verify.demo.surroundings import Cause, Surroundings

_PLAIN_MODS = "", "baseq3", "baseoa"  # whose movement the built-in model is
_VQ3_MODS = "defrag", "osp"  # whose "vq3" is that movement, but for a few rare frames
_OPENARENA_MOVEMENT_FLAGS = 128 | 4096  # DF_NO_BUNNY and DF_FAST_WATER_MOVE, which no model is given
# A 32-bit server keeps some results in the x87's extended precision, so it is like neither engine throughout.
_X87_PLATFORM = re.compile(r"-(i\d86|x86)\b")
_UNKNOWN_MOD_EFFORT = 0.1  # of the usual, since a wrong model would waste the rest
_MOST_MISFITS = 0.1  # the share of states at which a map without a checksum may be at odds with them
_GAME_IN_STEP = 0.95  # the share of the model's gaps that a game must explain, to overrule the model


def _make_playable(states: Array, model: Model) -> None:
    """Clear what a built-in model would refuse. It moves nobody, and other mods keep other things there."""
    if isinstance(model, Quake3):
        states["stats"][:, codes.STAT_HOLDABLE_ITEM] = 0
        states["weapon"] %= states["ammo"].shape[1]
    elif isinstance(model, UrbanTerror):
        slots = states["powerups"][:, : urt.SLOT_TRIGGER_WAITS if model.triggers else None]
        slots[:] = playable_slots(slots)
        states["weapon"] %= slots.shape[1]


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
        self._is_alone = parts.is_alone(demo, snapshots)
        self._breaks_rules: set[int] = set()

        search = options.search_for(server, self.states)
        self._model = search.model
        _make_playable(self.states, search.model)
        gaps = find_gaps(self.states, server.mod == "defrag", search.model)
        surroundings = Surroundings(
            demo, snapshots.start, self.states, world, self._is_its_map, self._is_alone, search.model._game
        )
        self.recovery = Recovery(gaps, self.states, world, search, surroundings)
        self.is_explained = np.zeros(len(gaps), bool)

    @property
    def knows_movement(self) -> bool:
        """Whether the model is that of the demo's mod, or very nearly."""
        server = self.server
        if server.mod == "baseoa" and atoi(server.info.get("dmflags", "")) & _OPENARENA_MOVEMENT_FLAGS:
            return False
        if self._options.module:
            return server.is_mod_of(self._options.module)
        if isinstance(self._model, UrbanTerror):
            return server._is_built_in_urban_terror
        is_plain = server.mod in _PLAIN_MODS and server.info.get("fs_game", "").lower() in _PLAIN_MODS
        return is_plain or (server.mod in _VQ3_MODS and server.physics in (None, "vq3"))

    def check(self, share: float, seeks_faults: bool, progress: Progress) -> None:
        """Fill in `is_explained`, `faults` and, with a module, `games`.

        The level has a `share` of the fixed budgets. Unless it `seeks_faults`, it does not search for them.
        """
        recovery = self.recovery
        recovery.choose_frames(self.server.pmove_msec if self.server.pmove_fixed else None)
        recovery.search_briefly()
        recovery.find_causes()
        if None in recovery.causes.values():
            self._require_fitting_map()
            for world in self._other_worlds():
                recovery.choose_collision(world)
        recovery.sweep_briefly()
        seeks_faults = seeks_faults and self.knows_movement
        if seeks_faults:
            self._find_bent_rules()
        effort = 0 if self.faults else self._options.effort
        if not self.faults:
            self._search_on(effort, share, progress)
        self.is_explained = recovery.gaps["miss"] == 0
        if self._options.module and len(recovery.gaps):
            self._replay_in_games(effort, share, progress)
        if seeks_faults and not self.faults:
            self._find_movement_faults()
        self._find_server_faults()

    def _search_on(self, effort: float, share: float, progress: Progress) -> None:
        recovery = self.recovery
        recovery.search_on(effort if self.knows_movement else effort * _UNKNOWN_MOD_EFFORT, share, progress)
        if self.knows_movement and self._has_own_model:  # a stand-in's last bits would use up the budget
            recovery.sweep_on(effort, share)
        recovery.match_clues(share)
        if _X87_PLATFORM.search(self.server.engine) and recovery.gaps["miss"].any():
            for world in self._other_worlds():
                recovery.borrow(world)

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

    def _replay_in_games(self, effort: float, share: float, progress: Progress) -> None:
        """A game overrules the model if it is in step with the demo, and nobody else was on the server."""
        games = HostedGames(self.recovery, self.server, self.server_times, self._options, self._is_alone)
        games.replay(self.demo, self.snapshots, effort, share, progress)
        by_model = self.is_explained
        by_game = games.explained()
        is_judged = games.played()
        is_judged[self.recovery.borrowed] = False
        is_judged &= self._is_alone and by_game[by_model].sum() >= _GAME_IN_STEP * by_model.sum()
        self.is_explained = by_game | (by_model & ~is_judged)
        self.games = games

    # Faults and causes

    def _add_fault(self, text: str, gaps: Array) -> None:
        self.faults.append(text)
        self._breaks_rules.update(gaps.tolist())

    def _find_bent_rules(self) -> None:
        if bent := movement_faults.bent_rule(self.recovery) or movement_faults.wrong_clock(self.recovery):
            self._add_fault(*bent)

    def _find_movement_faults(self) -> None:
        if widespread := movement_faults.widespread_misses(self.recovery, self.is_explained):
            self._add_fault(*widespread)
            return
        is_exact_engine = self._lacks_nothing() and not _X87_PLATFORM.search(self.server.engine)
        if is_exact_engine and len(pushes := movement_faults.small_pushes(self.recovery, self.is_explained)):
            self._add_fault(f"no keys give the movement of {len(pushes):,} single commands", pushes)
            return
        jumps = movement_faults.jumps(self.recovery, self.is_explained, self._lacks_nothing())
        for index in [*jumps, *self._unaided_teleports()[:1]]:
            start = int(self.recovery.gaps["start"][index])
            jump = f"from snapshot {self.snapshots[start]:,} to the next"
            self._add_fault(f"no input leads {jump}, as at a splice of two runs", np.array([index]))

    def _lacks_nothing(self) -> bool:
        """Whether the replay surely has all that the server had."""
        surroundings = self.recovery.surroundings
        is_same_map = self._is_its_map or not surroundings.misfits.any()
        is_plain = self.server.mod in (*_PLAIN_MODS, *_VQ3_MODS) and not surroundings.has_late_pushes
        return self._has_own_model and self._is_alone and is_same_map and is_plain

    @property
    def _has_own_model(self) -> bool:
        if isinstance(self._model, UrbanTerror):
            return self.knows_movement
        return self._options.module is not None or self.server.mod in _PLAIN_MODS

    def _unaided_teleports(self) -> list[int]:
        """The gaps with a teleport or a respawn that nothing can have caused.

        In Defrag a player may go to a saved place, or respawn, but that stops the timer. In a plain game with
        no cheats, a player respawns only at a spawn point.
        """
        recovery = self.recovery
        starts = recovery.gaps["start"]
        is_timed = np.zeros(len(self.states), bool)
        for run in self.runs:
            if run.start is not None:
                is_timed[run.start : run.finish] = True
        has_no_cheats = server_faults.declared(parts.servers_in(self.demo, self.snapshots), "sv_cheats") == [
            0
        ]
        is_plain = self.server.mod in _PLAIN_MODS and has_no_cheats and self._lacks_nothing()
        stats = self.demo.states["stats"][self.snapshots.start : self.snapshots.stop]
        uses_item = np.diff(stats[:, codes.STAT_HOLDABLE_ITEM])[starts] != 0
        unaided = []
        for index in np.flatnonzero(~self.is_explained & (is_timed[starts] | is_plain) & ~uses_item).tolist():
            start = int(starts[index])
            cause = recovery.causes.get(index)
            if cause == Cause.TELEPORT and not recovery.surroundings.may_be_teleported(start):
                unaided.append(index)
            if cause == Cause.RESPAWN and not recovery.surroundings.may_have_spawned(start):
                unaided.append(index)
        return unaided

    def changed_settings(self, indexes: range) -> dict[str, tuple[float, float]]:
        """Each setting that is off its default in a range of the states, as its value and that default."""
        span = slice(indexes.start, indexes.stop)
        servers = parts.servers_in(self.demo, self.snapshots[span])
        defaults = server_faults.default_settings(self.server, self.recovery.world)
        changed = server_faults.changed_settings(servers, self.states[span], defaults)
        return {name: (value, defaults[name]) for name, value in changed.items()}

    def _find_server_faults(self) -> None:
        servers = parts.servers_in(self.demo, self.snapshots)
        is_known_urban_terror = is_urban_terror(self.server.mod) and self.knows_movement
        if is_known_urban_terror or self.server.mod in (*_PLAIN_MODS, *_VQ3_MODS):
            self.faults += server_faults.hidden_settings(servers, self.states)
        if self.server.mod == "defrag":
            self.faults += server_faults.defrag_faults(servers, self.states, self.recovery.world)
        self.faults += server_faults.clock_faults(servers, self.states, self.server_times)
        shown = timers(self.states, self.server_times, self.server)
        for run in self.runs:
            replayed_msec = self.games.replayed_msec(run) if self.games else None
            self.faults += server_faults.timer_faults(run, self.states, shown)
            self.faults += server_faults.replay_faults(run, self.states, replayed_msec)

    def cause(self, index: int) -> Cause:
        """The likely cause of an unexplained gap."""
        gap = self.recovery.gaps[index]
        if index in self._breaks_rules:
            return Cause.RULES
        recovery = self.recovery
        excuse = (
            recovery.causes[index]
            if index in recovery.causes
            else recovery.surroundings.cause(int(gap["start"]))
        )
        if excuse:
            return excuse
        if gap["miss"] == 0:
            return Cause.GAME
        if gap["miss"] < movement_faults.ROUNDING_MISS and self.knows_movement:
            return Cause.ROUNDING
        may_be_the_search = self._has_own_model or gap["best"]["count"] > 1
        return Cause.INPUTS if self.knows_movement and may_be_the_search else Cause.MOD
