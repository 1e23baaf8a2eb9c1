"""What lay about the player in a gap, and so the likely cause if the gap is unexplained."""

import collections
import functools
from collections.abc import Callable
from enum import StrEnum

import numpy as np

from verimove.arguments import Array
from verimove.demos import SNAPFLAG_SERVERCOUNT, Demo
from verimove.layouts import (
    ENTITY_NONE,
    ENTITY_WORLD,
    ET_GENERAL,
    ET_MISSILE,
    ET_MOVER,
    ET_PLAYER,
    MASK_PLAYERSOLID,
    SOLID_BMODEL,
    TR_STATIONARY,
)
from verimove.maps import PLAYER_MAXS, PLAYER_MINS, GameName, Solid, World
from verimove.maps import entities as entity_text
from verimove.movement import codes, state_bits, weapons_in_slots
from verimove.movement.urban_terror import codes as urt
from verimove.verify.demo.candidates import YAW
from verimove.verify.demo.parts import setting_changes

_MINS = np.array(PLAYER_MINS)
_MAXS = np.array(PLAYER_MAXS)
_CROUCHED_MAXS = np.array([15, 15, 16], np.float32)
STEP = 20  # up a stair, and a little more: how far a player may leave the line between a gap's ends
_GROUND_BELOW = np.array([0, 0, 0.25], np.float32)  # PM_GroundTrace
_PLAYER_REACH = 64  # two players' boxes, and the lag of the other's origin
_SPAWN_REACH = 64  # a player falls for 100 ms as it spawns, and may then move at the next speed
_SPAWN_SPEED = 1000
_BLAST_REACH = 200  # the BFG's splash, and a player's box
_MOVER_TRAVEL = 64  # in a gap
_MOST_SOLIDS = 32  # among which a gap is searched
# Entities that change no player's motion when they are triggered, or none that a snapshot would not show.
_HARMLESS = (
    *("func_", "shooter_", "misc_", "info_", "item_", "weapon_", "ammo_", "holdable_", "light", "path_"),
    *("target_starttimer", "target_stoptimer", "target_checkpoint", "target_print", "target_smallprint"),
    *("target_speaker", "target_score", "target_location", "target_position", "target_teleporter"),
    *("target_give", "target_remove_powerups", "target_init", "target_kill", "target_laser"),
)
_RELAYS = "target_relay", "target_delay", "target_fragsfilter", "trigger_", "func_button", "func_timer"


class Cause(StrEnum):
    """Why a gap may be unexplained. Those up to MAP excuse it."""

    LONG = "too long to search"
    RESPAWN = "a respawn"
    TELEPORT = "a teleport"
    JUMP_PAD = "a jump pad"
    KNOCKBACK = "knockback"
    PLAYER = "another player"
    MOVER = "a door or another mover"
    TRIGGER = "a trigger"
    SETTINGS = "a change of settings, speed or flight"
    MAP = "a difference in the map"
    GAME = "the whole game moves otherwise"
    MOD = "the mod's own movement"
    ROUNDING = "rounding, or inputs that the search did not find"
    INPUTS = "inputs that the search did not find"
    RULES = "no input gives this movement"


def missiles(entities: Array) -> Array:
    """The missiles among some entities, and the explosions that they have become."""
    armed = entities[entities["weapon"] != 0]
    return np.asarray(armed[(armed["eType"] == ET_MISSILE) | (armed["eType"] == ET_GENERAL)])


def teleports(old: Array, new: Array, teleport_bit: int) -> Array:
    """Whether a teleport shows between each pair of states."""
    return np.asarray((old["eFlags"] ^ new["eFlags"]) & teleport_bit != 0)


class Surroundings:
    """The map and the entities around the `states` of a `demo`, which begin with its snapshot `first`.

    A method's `start` is the index among those states of the one before a gap.
    """

    def __init__(
        self,
        demo: Demo,
        first: int,
        states: Array,
        world: World,
        is_its_map: bool,
        is_alone: bool,
        game: GameName,
    ) -> None:
        self._game = game
        self._bits = state_bits(game)
        self._demo = demo
        self._first = first
        self._states = states
        self._world = world
        self._model_bounds = world.model_bounds
        self._is_its_map = is_its_map
        is_firing = (states["weaponstate"] == codes.WEAPON_FIRING) & _may_push_its_owner(states, game)
        # Whether other players hurt this one. Defrag's do not.
        self.is_fight = (
            not is_alone and demo.server(first).mod != "defrag" and np.ptp(states["damageEvent"]) > 0
        )
        self._has_shots = not is_alone or is_firing.any() or "shooter_" in world.entity_text.lower()
        self._setting_changes = set(setting_changes(demo, range(first, first + len(states))))

    def entities(self, index: int) -> Array:
        """The entities that came with one of the states."""
        return self._demo.entities(self._first + index)

    def cause(self, start: int) -> Cause | None:
        """What happened in a gap that movement alone cannot do, if anything."""
        old, new = self._states[start : start + 2]
        if self._has_restarted(start) or _spawn_count(old) != _spawn_count(new):
            return Cause.RESPAWN
        # A second teleport flips the bit back, but each sets the view.
        is_turned = old["delta_angles"][YAW] != new["delta_angles"][YAW]
        if teleports(old, new, self._bits.teleport) or (is_turned and self.may_be_teleported(start)):
            return Cause.TELEPORT
        low, high = self._swept_box(start)
        pads, triggers = self._triggers
        if new["jumppad_ent"] or _overlaps(pads, low, high).any():
            return Cause.JUMP_PAD
        entities = np.concatenate([self.entities(start), self.entities(start + 1)])
        if self._was_hit(old, new) or _any_within(
            missiles(entities), low - _BLAST_REACH, high + _BLAST_REACH
        ):
            return Cause.KNOCKBACK
        if _any_within(entities[entities["eType"] == ET_PLAYER], low - _PLAYER_REACH, high + _PLAYER_REACH):
            return Cause.PLAYER
        grounds = {int(old["groundEntityNum"]), int(new["groundEntityNum"])}
        movers = self._movers_near(entities, start)
        if grounds - {ENTITY_NONE, ENTITY_WORLD, *movers["number"].tolist()} or _has_moved(movers):
            return Cause.MOVER
        if len(movers) > 2 * _MOST_SOLIDS:  # each is there twice
            return Cause.MOVER
        if _overlaps(triggers, low, high).any():
            return Cause.TRIGGER
        has_other_rules = _rules_of(old, self._game) != _rules_of(new, self._game)
        if has_other_rules or self._first + start + 1 in self._setting_changes:
            return Cause.SETTINGS
        if not self._is_its_map and self.misfits[start : start + 2].any():
            return Cause.MAP
        return None

    def _was_hit(self, old: Array, new: Array) -> bool:
        """G_Damage starts no timer of knockback while one runs, so any running timer may hide a shot."""
        flags = old["pm_flags"] | new["pm_flags"]
        may_be_shot = self._has_shots and flags & codes.PMF_TIME_KNOCKBACK
        is_pulled = flags & self._bits.grapple_pull
        return bool(may_be_shot or is_pulled or old["damageEvent"] != new["damageEvent"])

    def standing_movers(self, start: int) -> tuple[Solid, ...]:
        """The movers near a gap that stood still at its start."""
        near = self._movers_near(self.entities(start), start)[:_MOST_SOLIDS]
        places = np.hstack([near[name]["trBase"] for name in ("pos", "apos")])
        still = near[_stands_still(near) & np.isfinite(places).all(1) & (near["number"] < ENTITY_WORLD)]
        origins, angles = (map(tuple, still[name]["trBase"].tolist()) for name in ("pos", "apos"))
        return tuple(map(Solid, still["number"].tolist(), still["modelindex"].tolist(), origins, angles))

    def may_have_spawned(self, start: int) -> bool:
        """Whether the game restarted in a gap, or its player ends near a place to spawn at."""
        ends = self._states[start : start + 2]
        travel = _SPAWN_SPEED * np.diff(ends["commandTime"].astype(np.int64)) / 1000
        distances = np.linalg.norm(self._spawn_places - ends["origin"][1], axis=1)
        return bool(self._has_restarted(start) or (distances < _SPAWN_REACH + travel).any())

    @functools.cached_property
    def _spawn_places(self) -> Array:
        places = [
            each for each in self._world.entities if _class_of(each).startswith(("info_player", "team_"))
        ]
        return np.array([entity_text.numbers(each.get("origin", "")) for each in places]).reshape(-1, 3)

    def may_be_teleported(self, start: int) -> bool:
        """Whether the player may have touched a trigger in a gap, or the map can teleport from anywhere."""
        old, new = self._states[start : start + 2]
        seconds = (int(new["commandTime"]) - int(old["commandTime"])) / 1000
        reach = abs(old["velocity"]) * seconds + STEP
        low = old["origin"] + _MINS - reach
        high = old["origin"] + _MAXS + reach
        return self._has_late_teleports or bool(_overlaps(self._trigger_boxes, low, high).any())

    @functools.cached_property
    def misfits(self) -> Array:
        """For each state, whether the map has the player inside a wall, or standing on nothing."""
        states = self._states
        origins = np.nan_to_num(states["origin"])
        hits = self._world.trace(origins, origins - _GROUND_BELOW, _MINS, _CROUCHED_MAXS, MASK_PLAYERSOLID)
        floats = (states["groundEntityNum"] == ENTITY_WORLD) & (hits["fraction"] == 1)
        return np.asarray((states["pm_type"] == codes.PM_NORMAL) & ((hits["allsolid"] != 0) | floats))

    def _has_restarted(self, start: int) -> bool:
        """A restart counts spawns and teleports afresh, so the states alone may not show it."""
        old, new = self._demo.snapshot_flags[self._first + start :][:2]
        return bool((old ^ new) & SNAPFLAG_SERVERCOUNT)

    def _swept_box(self, start: int) -> tuple[Array, Array]:
        ends = self._states["origin"][start : start + 2]
        return ends.min(0) + _MINS - STEP, ends.max(0) + _MAXS + STEP

    def _movers_near(self, entities: Array, start: int) -> Array:
        bounds = self._model_bounds
        models = entities["modelindex"]
        is_mover = (entities["eType"] == ET_MOVER) & (entities["solid"] == SOLID_BMODEL)
        movers = entities[is_mover & (models > 0) & (models < len(bounds))]
        boxes = bounds[movers["modelindex"]].copy()
        turned = (movers["apos"]["trType"] != TR_STATIONARY) | movers["apos"]["trBase"].any(1)
        radii = np.linalg.norm(abs(boxes[turned]).max(1), axis=1)
        boxes[turned] = radii[:, None, None] * np.array([[-1], [1]])
        # A moving one may be anywhere along its path.
        path = movers["pos"]
        is_moving = path["trType"] != TR_STATIONARY
        travel = abs(path["trDelta"]) * np.maximum(path["trDuration"] / 1000, 1)[:, None] + _MOVER_TRAVEL
        boxes += path["trBase"][:, None]
        boxes[is_moving, 0] -= travel[is_moving]
        boxes[is_moving, 1] += travel[is_moving]
        return np.asarray(movers[_overlaps(boxes, *self._swept_box(start))])

    @functools.cached_property
    def _trigger_entities(self) -> list[dict[str, str]]:
        return [each for each in self._world.entities if _class_of(each).startswith("trigger_")]

    @functools.cached_property
    def _trigger_boxes(self) -> Array:
        return self._boxes(self._trigger_entities)

    @functools.cached_property
    def _pushing_names(self) -> set[str]:
        return self._names_that_fire(lambda kind: not kind.startswith(_HARMLESS + _RELAYS))

    @property
    def has_late_pushes(self) -> bool:
        """Whether something other than a trigger's touch can push a player, who may then be anywhere."""
        return self._fires_without_touch(self._pushing_names)

    @functools.cached_property
    def _has_late_teleports(self) -> bool:
        return self._fires_without_touch(self._names_that_fire(lambda kind: kind == "target_teleporter"))

    def _names_that_fire(self, is_wanted: Callable[[str], bool]) -> set[str]:
        """The targetnames of the entities with a wanted classname, and of the relays that lead to them."""
        named = [each for each in self._world.entities if each.get("targetname")]
        names = {_name(each) for each in named if is_wanted(_class_of(each))}
        relays = collections.defaultdict(set)
        for each in named:
            if _class_of(each).startswith(_RELAYS):
                relays[_name(each, "target")].add(_name(each))
        waiting = list(names)
        while waiting:
            earlier = relays[waiting.pop()] - names
            names |= earlier
            waiting += earlier
        return names

    def _fires_without_touch(self, names: set[str]) -> bool:
        firing = [each for each in self._world.entities if _name(each, "target") in names]
        return any(not _class_of(each).startswith(("trigger_", "target_relay")) for each in firing)

    @functools.cached_property
    def _triggers(self) -> tuple[Array, Array]:
        """The boxes of the jump pads, and of the other triggers that may change a player's motion."""
        pads = [each for each in self._trigger_entities if _class_of(each).startswith("trigger_push")]
        others = [each for each in self._trigger_entities if _name(each, "target") in self._pushing_names]
        return self._boxes(pads), self._boxes(others)

    def _boxes(self, entities: list[dict[str, str]]) -> Array:
        bounds = [entity_text.brush_bounds(each, self._model_bounds) for each in entities]
        return np.array([each for each in bounds if each is not None]).reshape(-1, 2, 3)


def _spawn_count(state: Array) -> int:
    return int(state["persistant"][codes.PERS_SPAWN_COUNT])


def _may_push_its_owner(states: Array, game: GameName) -> Array:
    """For each state, whether the weapon in hand is more than those that surely have no blast."""
    if game == "urt":
        return np.asarray(weapons_in_slots(states, states["weapon"]) > urt.WP_KNIFE)
    return np.asarray(states["weapon"] > codes.WP_MACHINEGUN)


def _rules_of(state: Array, game: GameName) -> tuple[Array, ...]:
    """What the game sets before each command that changes how the player moves."""
    if game == "urt":
        flight = state["stats"][urt.STAT_FLAGS] & urt.SF_GHOST
    else:
        flight = state["powerups"][codes.PW_FLIGHT]
    return state["speed"], state["gravity"], state["pm_type"], flight != 0


def _class_of(entity: dict[str, str]) -> str:
    return entity.get("classname", "").lower()


def _name(entity: dict[str, str], key: str = "targetname") -> str:
    return entity.get(key, "").lower()


def _stands_still(movers: Array) -> Array:
    return np.asarray(
        (movers["pos"]["trType"] == TR_STATIONARY) & (movers["apos"]["trType"] == TR_STATIONARY)
    )


def _any_within(entities: Array, low: Array, high: Array) -> bool:
    places = entities["pos"]["trBase"]
    return bool(((places >= low) & (places <= high)).all(1).any())


def _overlaps(boxes: Array, low: Array, high: Array) -> Array:
    return np.asarray(((boxes[:, 0] <= high) & (boxes[:, 1] >= low)).all(1))


def _has_moved(movers: Array) -> bool:
    """Whether any of the movers of two snapshots moves, or is not in both at one place."""
    places = collections.Counter((each["number"], each["pos"]["trBase"].tobytes()) for each in movers)
    return not _stands_still(movers).all() or 1 in places.values()
