"""A map's jump pads, teleporters and deadly triggers, as a game spawns them in free-for-all."""

from collections import defaultdict
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.lowlevel.structs import Struct, Vec3
from verimove.maps import entities, spawning
from verimove.maps.spawning import GameName, Keys, atof, atoi, class_of, vector
from verimove.maps.world import World

TRIGGER_PUSH, TRIGGER_TELEPORT, TRIGGER_DEADLY = range(3)
ONCE = 32767  # as a `wait`: the trigger never fires again
MAX_TRIGGERS = 1024  # the game has no more entities than this
_MAX_EFFECTS = 8  # of one trigger; relays could otherwise multiply them without end
_MAX_RELAY_DEPTH = 64
_SECTOR_DEPTH = 4  # AREA_DEPTH
_KILL_DAMAGE = 100_000
_USUAL_GRAVITY = 800
# Bits of `spawnflags`.
_SPECTATORS_ONLY = 1
_START_OFF = 1
_SLOW = 16
_ONE_TEAM_ONLY = 3
_RANDOM_TARGET = 4
_Effect = dict[str, Any]  # some fields of a `MapTrigger`


class MapTrigger(Struct):
    """One thing that a brush trigger does to a player who touches it."""

    kind: int  # TRIGGER_PUSH, TRIGGER_TELEPORT or TRIGGER_DEADLY
    entity: int  # the trigger's number in the game
    model: int  # its inline model, which stands at `origin` and is never rotated
    origin: Vec3
    mins: Vec3  # around its brushes, in the world
    maxs: Vec3
    absmin: Vec3  # as `SV_LinkEntity` widens those
    absmax: Vec3
    target: Vec3  # a push's apex, or a teleporter's destination
    source: Vec3  # from where a push is aimed at its apex
    angles: Vec3  # of a teleporter's destination, or of a push that has a `speed`
    speed: float  # of a push that is not aimed, whose `target` is only an estimate; and otherwise 0
    damage: int  # at each firing of a deadly trigger
    wait: int  # milliseconds before it can fire again: 0 at every frame, or ONCE
    is_relayed: bool  # the effect is a target's, which a trigger_multiple fires
    is_random: bool  # the game picks among several targets or waits, and this is the first or the mean


def map_triggers(world: World, game: GameName = "quake3") -> Array:
    """A `MapTrigger` for each effect of each trigger, in the order in which a player would meet them.

    A trigger_multiple that fires several targets has a row for each. Raises BadInput if the entities are
    malformed, or if there are more than MAX_TRIGGERS triggers.
    """
    spawned = list(spawning.spawned(world.entities, game))
    targets = _Targets([entity for _, entity in spawned])
    bounds = world.model_bounds
    triggers = [(number, entity) for number, entity in spawned if class_of(entity).startswith("trigger_")]
    if len(triggers) > MAX_TRIGGERS:
        raise BadInput(f"{world.source}: it has more triggers than the game's limit of {MAX_TRIGGERS}")
    with np.errstate(all="ignore"):
        found = [rows for each in triggers if (rows := _rows(*each, bounds, targets, game))]
        # `SV_AreaEntities` walks the sectors from the root, and in each starts with the last that was linked.
        found.sort(key=lambda rows: (_sector_path(bounds[0], rows[0]), -rows[0]["entity"]))
        table = np.zeros(sum(map(len, found)), MapTrigger.dtype)
        for index, row in enumerate(row for rows in found for row in rows):
            for name, value in row.items():
                table[name][index] = value
    return table


class _Targets:
    """What each targetname stands for. Each is worked out once, however many entities point at it."""

    def __init__(self, spawned: list[Keys]) -> None:
        self._named: dict[str | None, list[Keys]] = defaultdict(list)
        for entity in spawned:
            if "targetname" in entity:
                self._named[entity["targetname"].lower()].append(entity)
        self._places: dict[str | None, _Effect] = {}
        self._fired: dict[tuple[str | None, bool], list[_Effect]] = {}

    def teleport(self, entity: Keys) -> list[_Effect]:
        """`TeleportPlayer` to an entity's target, if it has one."""
        place = self._place(entity)
        return [place | {"kind": TRIGGER_TELEPORT}] if place else []

    def aimed_push(self, entity: Keys, source: Array) -> list[_Effect]:
        """`AimAtTarget`, which removes a pad whose target is missing or level with it.

        One whose target is below it is left out too. In the game it gives a velocity of NaN.
        """
        place = self._place(entity)
        if not place or not place["target"][2] > source[2]:
            return []
        return [place | {"kind": TRIGGER_PUSH, "source": source, "angles": 0}]

    def fired_by(self, entity: Keys, depth: int = 0, picks_one: bool = False) -> list[_Effect]:
        """`G_UseTargets`. A loop of relays, which would crash the game, is followed once."""
        name = _target_of(entity)
        if (name, picks_one) not in self._fired and depth < _MAX_RELAY_DEPTH:
            self._fired[name, picks_one] = []
            named = self._named[name]
            effects = [each for one in (named[:1] if picks_one else named) for each in self._use(one, depth)]
            chance = {"is_random": True} if picks_one and len(named) > 1 else {}
            self._fired[name, picks_one] = [each | chance for each in effects[:_MAX_EFFECTS]]
        return self._fired.get((name, picks_one), [])

    def _use(self, entity: Keys, depth: int) -> list[_Effect]:
        flags = atoi(entity, "spawnflags")
        match class_of(entity):
            case "target_kill":
                return [{"kind": TRIGGER_DEADLY, "damage": _KILL_DAMAGE}]
            case "target_teleporter":
                return self.teleport(entity)
            case "target_push" if "target" in entity:
                return self.aimed_push(entity, vector(entity, "origin"))
            case "target_push":
                speed = atof(entity, "speed") or 1000
                return [{"kind": TRIGGER_PUSH, "angles": spawning.angles(entity), "speed": speed}]
            case "target_relay" if not flags & _ONE_TEAM_ONLY:
                return self.fired_by(entity, depth + 1, bool(flags & _RANDOM_TARGET))
        return []

    def _place(self, entity: Keys) -> _Effect:
        """`G_PickTarget`, which picks the first here."""
        name = _target_of(entity)
        if name not in self._places and (named := self._named[name]):
            place = {"target": vector(named[0], "origin"), "angles": spawning.angles(named[0])}
            self._places[name] = place | {"is_random": len(named) > 1}
        return self._places.get(name, {})


def _target_of(entity: Keys) -> str | None:
    return entity["target"].lower() if "target" in entity else None


def _rows(number: int, entity: Keys, model_bounds: Array, targets: _Targets, game: GameName) -> list[_Effect]:
    """The rows of one entity. One with a number that is not finite has none."""
    model = entities.inline_model(entity, len(model_bounds))
    if not model:
        return []
    origin = vector(entity, "origin")
    lo, hi = model_bounds[model]
    brush = {"entity": number, "model": model, "origin": origin, "mins": origin + lo, "maxs": origin + hi}
    brush |= {"absmin": origin + (lo - 1) - 1, "absmax": origin + (hi + 1) + 1}
    centre = np.add(brush["absmin"], brush["absmax"]) * np.float32(0.5)
    rows = [brush | effect for effect in _effects(entity, centre, targets, game)]
    for row in rows:
        if "speed" in row:
            row |= {"source": centre, "target": centre + _rise_to_apex(row["angles"], row["speed"])}
    return [row for row in rows if np.isfinite(np.hstack(list(row.values()), dtype=np.float32)).all()]


def _effects(entity: Keys, centre: Array, targets: _Targets, game: GameName) -> list[_Effect]:
    flags = atoi(entity, "spawnflags")
    match class_of(entity):
        case "trigger_push":
            return targets.aimed_push(entity, centre)
        case "trigger_teleport" if not flags & _SPECTATORS_ONLY:
            return targets.teleport(entity)
        case "trigger_hurt" if not flags & _START_OFF or game == "urt":  # which never turns it off
            damage = max(atoi(entity, "dmg") or 5, 1)
            return [{"kind": TRIGGER_DEADLY, "damage": damage, "wait": 1000 if flags & _SLOW else 100}]
        case "trigger_multiple" if not flags & _ONE_TEAM_ONLY:
            seconds = atof(entity, "wait", "0.5")
            wait = int(np.clip(seconds * np.float32(1000), 1, ONCE)) if seconds > 0 else ONCE
            chance = {"is_random": True} if seconds > 0 and atof(entity, "random") else {}
            return [each | chance | {"wait": wait, "is_relayed": True} for each in targets.fired_by(entity)]
    return []


def _rise_to_apex(angles: Array, speed: float) -> Array:
    """About how far a push along `angles` carries a player before it starts to fall."""
    special = {(0, -1, 0): (-90, 0), (0, -2, 0): (90, 0)}  # as `G_SetMovedir` says up and down
    pitch, yaw = np.radians(special.get(tuple(angles.tolist()), angles[:2]))
    velocity = speed * np.array([np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), -np.sin(pitch)])
    return np.asarray(velocity * (1, 1, 0.5) * max(velocity[2], 0) / _USUAL_GRAVITY)


def _sector_path(world_bounds: Array, row: _Effect) -> list[int]:
    """The children that lead to the world sector in which `SV_LinkEntity` lists a trigger."""
    lo = world_bounds[0] - 1
    hi = world_bounds[1] + 1
    path = []
    for _ in range(_SECTOR_DEPTH):
        axis = 0 if hi[0] - lo[0] > hi[1] - lo[1] else 1
        middle = (hi[axis] + lo[axis]) * np.float32(0.5)
        if row["absmin"][axis] > middle:
            lo[axis] = middle
            path.append(0)
        elif row["absmax"][axis] < middle:
            hi[axis] = middle
            path.append(1)
        else:
            break
    return path
