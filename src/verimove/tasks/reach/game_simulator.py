"""`GameSimulator`: the simulator for a whole game, where weapons, doors, triggers and the timer count.

Every frame is the module's own. A saved state is a diff of the game's memory from the start, which is
usually a few kilobytes.
"""

from typing import Annotated

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry
from verimove.game import (
    MAX_ENTITIES,
    DiffLine,
    Game,
    SoloData,
    SoloGame,
    entity_numbered,
    load_diff,
    play_step,
    rewind,
    trace_entity,
)
from verimove.layouts import ET_MISSILE, MASK_PLAYERSOLID
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.pointers import local, view
from verimove.lowlevel.structs import Elsewhere, Inline, Ptr, Struct, Vec3, allocate
from verimove.lowlevel.vectors import all_lanes, f32
from verimove.maps import spawning
from verimove.maps.collision import Hull, TraceHit
from verimove.movement import codes
from verimove.tasks.reach.nodes import MOVER_BITS
from verimove.tasks.reach.simulator import ENDED, MAX_TARGETS, Simulator, SimulatorData
from verimove.tasks.reach.sweeps import is_clear, player_hull
from verimove.tasks.timers import FINISHED, TimerData, reported_msec, timer_events, timer_memo

_LINE_BYTES = DiffLine.dtype.itemsize
_MAX_MOVERS = 64  # that are watched
_URBAN_TERROR_USE = 128  # the button
_WEAPONS_STATS = codes.STAT_WEAPONS, codes.STAT_WEAPONS + 1  # OpenArena has one more stat before it
_WAITING_CLASSES = ("func_door", "func_button", "func_rotating_door", "func_plat", "func_breakable")


class _Mover(Struct):
    """An entity that stays where it is until something sets it off."""

    number: int
    origin: Vec3
    angles: Vec3


class _Lines(Struct):
    first: Annotated[Ptr[DiffLine], Inline(1)]


class _GameRules(Struct):
    solo: Annotated[SoloData, Elsewhere()]
    timer: Annotated[TimerData, Elsewhere()]
    movers: Ptr[_Mover]
    mover_count: int


@entry("the search's game")
def _step(simulator: SimulatorData, _: int, __: int) -> int:
    rules = view(_GameRules, simulator.rules)
    server = rules.solo.server
    timed = simulator.goals.timed
    memo = timer_memo(rules.timer, server, simulator.ps) if timed else 0
    if not play_step(rules.solo, simulator.command):
        return ENDED
    events = timer_events(rules.timer, server, simulator.ps, memo) if timed else 0
    if events & FINISHED:
        simulator.timer_msec = reported_msec(rules.timer, server, simulator.ps, memo)
    return events


@entry("the search's saving of games")
def _save(simulator: SimulatorData, offset: int, room: int) -> int:
    rules = view(_GameRules, simulator.rules)
    server = rules.solo.server
    simulator.moved = 0
    for index in range(rules.mover_count):
        mover = rules.movers[index]
        entity = entity_numbered(server, mover.number)
        stays = (entity.currentOrigin == mover.origin) & (entity.currentAngles == mover.angles)
        if not (all_lanes(stays) and entity.linked):
            simulator.moved |= 1 << index % MOVER_BITS
    for number in range(min(server.state.hot.entity_count, MAX_ENTITIES) if simulator.seeks_grenade else 0):
        entity = entity_numbered(server, number)
        if entity.linked and entity.eType == ET_MISSILE and entity.weapon == codes.WP_GRENADE_LAUNCHER:
            simulator.grenade = entity.currentOrigin
    lines = view(_Lines, simulator.states + offset).first
    return rewind(rules.solo, lines, room // _LINE_BYTES) * _LINE_BYTES


@entry("the search's loading of games")
def _load(simulator: SimulatorData, offset: int, size: int) -> int:
    lines = view(_Lines, simulator.states + offset).first
    load_diff(view(_GameRules, simulator.rules).solo, lines, size // _LINE_BYTES)
    return 0


@entry("the search's sweeps of doors")
def _is_blocked(simulator: SimulatorData, crouched: int, _: int) -> int:
    server = view(_GameRules, simulator.rules).solo.server
    hit = local(TraceHit)
    hull = player_hull(local(Hull), crouched != 0, f32(0))
    for number in range(min(server.state.hot.entity_count, MAX_ENTITIES)):
        entity = entity_numbered(server, number)
        if entity.linked and entity.bmodel and entity.contents & MASK_PLAYERSOLID:
            trace_entity(
                server, hit, entity, hull, simulator.ps.origin, simulator.sweep_end, MASK_PLAYERSOLID
            )
            if not is_clear(hit):
                return 1
    return 0


class GameSimulator(Simulator):
    """Plays a fork of the problem's game."""

    usual_state_bytes = 4096

    def _bind(self) -> None:
        game = self.problem.game
        assert game is not None
        self._solo = SoloGame(game)
        self._rules = allocate(_GameRules, 1)
        self._rules["solo"] = address_of(self._solo.data)
        if self.problem.timer:
            self._rules["timer"] = address_of(self.problem.timer.data)
        self._watch_movers(game)
        data = self.data
        data["rules"] = address_of(self._rules)
        data["ps"] = self._solo.player_address
        data[["step", "save", "load"]] = _step.address, _save.address, _load.address
        data["is_blocked"] = _is_blocked.compiled_for(game.world._variant).address
        if self.problem.is_urban_terror:
            data["use_buttons"] = _URBAN_TERROR_USE if len(self._movers) else 0
        else:
            data["weapons_stat"] = _weapons_stat(self.problem.start[0])
            data["use_buttons"] = codes.BUTTON_USE_HOLDABLE

    def _watch_movers(self, game: Game) -> None:
        """Leave out those that never rest, and doors that open for anyone who comes near."""
        in_map = {each.get("model"): each for each in game.world.entities}
        needs_use = self.problem.is_urban_terror
        movers = []
        targets = []
        for number, entity in enumerate(game.entities):
            keys = in_map.get(f"*{entity['modelindex']}", {})
            if not (entity["bmodel"] and entity["linked"] and spawning.class_of(keys) in _WAITING_CLASSES):
                continue
            is_shot = spawning.atoi(keys, "health") > 0
            is_automatic = spawning.class_of(keys) == "func_door" and "targetname" not in keys
            if is_shot or needs_use or not is_automatic:
                movers.append((number, entity["currentOrigin"], entity["currentAngles"]))
            if is_shot:
                targets.append((entity["absmin"] + entity["absmax"]) / 2)
        self._movers = np.array(movers[:_MAX_MOVERS], _Mover.dtype)
        self._rules["movers"] = address_of(self._movers)
        self._rules["mover_count"] = len(self._movers)
        self.data["target_count"] = count = min(len(targets), MAX_TARGETS)
        self.data["targets"][0, :count] = np.reshape(targets[:count], (-1, 3))

    def reset(self) -> None:
        """Put the game back to the start."""
        self._solo.reset()


def _weapons_stat(player: Array) -> int:
    """The stat that has the bit of the weapon in hand."""
    holds_it = (stat for stat in _WEAPONS_STATS if player["stats"][stat] >> (player["weapon"] & 15) & 1)
    return next(holds_it, codes.STAT_WEAPONS)
