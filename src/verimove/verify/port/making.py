"""Making frames: from nothing, from others by small changes, and by playing on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from verimove import maps
from verimove.arguments import Array
from verimove.layouts import ANGLES
from verimove.movement import Quake3, codes
from verimove.movement.quake3 import AMMO_SLOTS, ITEM_TAGS
from verimove.oracles.collision import PlainMap
from verimove.recordings import USUAL_SETTINGS
from verimove.verify.port.reference import Reference
from verimove.verify.port.words import CLOCK, COMMAND_WORDS, FRAME_END, STATE, lengths, put
from verimove.verify.trace import cases as trace_cases

_PLACES = 6000
_ON_A_SOLID = 10  # times as likely: solids are few, and a game may treat each in its own way
_SMALL = 1 << 24  # past this, ports would differ in how integers overflow
_SHARED_WORDS = 46  # a module keeps what it likes in the words after these
# What a state may hold, by field. Past some of these the game reads outside its tables.
_RANGES = {
    "commandTime": (0, 1 << 30),
    "cmd_server_time": (0, (1 << 31) - 1),
    "pm_type": (0, codes.PM_SPINTERMISSION),
    "bobCycle": (0, 255),
    "origin": (-60_000, 60_000),
    "grapplePoint": (-60_000, 60_000),
    "velocity": (-20_000, 20_000),
    "viewangles": (-360, 360),
    "gravity": (0, 4000),
    "speed": (0, 2000),
    "viewheight": (-64, 64),
    "groundEntityNum": (0, maps.ENTITY_NONE),
    "movementDir": (0, 7),
    "clientNum": (0, 0),
    "stats_1": (0, len(ITEM_TAGS) - 1),
    "pmove_msec": (1, 300),
    **dict.fromkeys(("pm_time", "legsTimer", "torsoTimer", "eventSequence"), (0, 1 << 16)),
    **dict.fromkeys(("pm_flags", "eFlags", "pmove_framecount", "cmd_buttons"), (0, _SMALL)),
    **dict.fromkeys(("legsAnim", "torsoAnim", "weaponstate"), (0, 255)),
    **dict.fromkeys(("weapon", "cmd_weapon"), (0, AMMO_SLOTS - 1)),
    **dict.fromkeys(("cmd_forwardmove", "cmd_rightmove", "cmd_upmove"), (-128, 127)),
    **dict.fromkeys(("pmove_fixed", "no_footsteps", "gauntlet_hit", "physics"), (0, 1)),
    "tracemask": (-(1 << 31), (1 << 31) - 1),
}
_PLAIN_FIELDS = (
    "origin",
    "velocity",
    "cmd_server_time",
    "cmd_angles_pitch",
    "cmd_angles_yaw",
    "cmd_forwardmove",
    "cmd_rightmove",
    "cmd_upmove",
)
_PLAIN_MSEC = (1, 50)
_ANY_MSEC = (-50, 1200)
_USUAL_MSEC = (8,) * 20 + (16, 16, 16, 17, 1, 3, 4, 7, 10, 11, 20, 25, 33, 50, 50, 66, 67, 100)
_KEYS = (0, 0, 0, 127, 127, 127, -127, 64)
_MASKS = (maps.MASK_PLAYERSOLID,) * 2 + (maps.MASK_PLAYERSOLID & ~maps.CONTENTS_BODY, maps.CONTENTS_SOLID)
_SETTING_VALUES = dict.fromkeys(USUAL_SETTINGS, (0, 1)) | {
    "tracemask": _MASKS,
    "pmove_msec": (8, 8, 8, 16, 33, 11, 4, 250),
}
_SWITCH_VALUES = 0, 1, 2, 3


class Scope(NamedTuple):
    """`carried` says which words the port is sent. `plain` keeps to what a player's keys can bring about."""

    carried: Array
    plain: bool = False


def places(world: maps.World, plain: PlainMap, rng: Generator) -> Array:
    """Rows of an origin and a direction: beside edges and corners, in liquids, and on the floors below."""
    queries = trace_cases.traces(plain, rng, 3 * _PLACES)
    tame = queries["kind"] != trace_cases.WILD
    points = trace_cases.points(plain, rng, _PLACES)
    points = np.nan_to_num(points) + rng.uniform(-1, 1, points.shape) * (40, 40, 30)
    wet = points[world.contents(points) & maps.MASK_WATER != 0][: _PLACES // 3]
    spawns = np.repeat(world.spawn_points["origin"], 4, 0)
    origins = np.vstack([queries["start"][tame], wet, spawns]).astype(np.float32)
    moves = np.vstack(
        [queries["end"][tame] - queries["start"][tame], rng.normal(size=(len(wet) + len(spawns), 3))]
    )
    floors = world.trace(
        origins, origins - np.array([0, 0, 1024], np.float32), maps.PLAYER_MINS, maps.PLAYER_MAXS
    )
    landed = (floors.fraction < 1) & (rng.random(len(origins)) < 0.4)
    origins[landed] = floors.endpos[landed]
    origins[landed, 2] += rng.choice([0, 0, 0, 0.1, 0.3, 2, 20], landed.sum())
    # The most are free and have a floor. A few are stuck, or outside the level.
    chance = np.where(floors.startsolid, 0.04, np.where(floors.fraction < 1, 1, 0.1))
    chance *= np.where(floors.entity < maps.ENTITY_WORLD, _ON_A_SOLID, 1)
    moves /= np.maximum(np.linalg.norm(moves, axis=1, keepdims=True), 1e-9)
    return np.hstack([origins, moves])[rng.choice(len(origins), _PLACES, p=chance / chance.sum())]


class Maker:
    """`telling` has the words that are known to decide branches."""

    def __init__(self, reference: Reference, scope: Scope, places: Array, rng: Generator) -> None:
        self.reference = reference
        self.scope = scope
        self.places = places
        self.rng = rng
        self.words, self.plain = (words := reference.words), reference.plain()
        is_plain = np.isin(np.arange(len(words)), words.find(_PLAIN_FIELDS))
        self.open = np.flatnonzero(scope.carried & (is_plain | (not scope.plain)))
        self.telling = self.open
        is_own = (np.arange(len(words)) >= _SHARED_WORDS) & (np.arange(len(words)) < len(STATE))
        usual = np.where(is_own & (not isinstance(reference.model, Quake3)), (1 << 31) - 1, _SMALL)
        self._low, self._high = np.array(
            [
                _RANGES.get(name, _RANGES.get(owner, (-most, most)))
                for name, owner, most in zip(words.names, words.owners, usual, strict=True)
            ]
        ).T
        self._floats = np.flatnonzero(words.floats)
        self._fixed = np.flatnonzero(
            ~scope.carried
            | (np.arange(len(words)) >= len(STATE)) & ~np.isin(np.arange(len(words)), self.open)
        )

    def tidy(self, rows: Array) -> Array:
        """Bring the rows back within the scope, in place."""
        msec = lengths(rows)
        floats = np.nan_to_num(rows.view(np.float32)[:, self._floats])
        np.clip(rows, self._low.astype(np.int32), self._high.astype(np.int32), rows)
        rows.view(np.float32)[:, self._floats] = floats.clip(
            self._low[self._floats], self._high[self._floats]
        )
        rows[:, self._fixed] = self.plain[self._fixed]
        rows[:, FRAME_END] = np.maximum(
            rows[:, CLOCK] + msec.clip(*_PLAIN_MSEC if self.scope.plain else _ANY_MSEC), 0
        )
        return rows

    def fresh(self, count: int) -> Array:
        rows = np.tile(self.plain, (count, 1))
        put(rows, np.arange(count), CLOCK, self.rng.integers(8, 100_000, count))
        self._place(rows)
        self._press(rows)
        self._aim_view(rows)
        self._some(self._set, rows, 0.25)
        return self.tidy(rows)

    def changed(self, parents: Array) -> Array:
        rows = parents.copy()
        for change, share in (
            (self._poke, 0.55),
            (self._poke, 0.2),
            (self._nudge, 0.45),
            (self._hurl, 0.1),
            (self._press, 0.2),
            (self._aim_view, 0.2),
            (self._place, 0.12),
            (self._set, 0.05),
        ):
            self._some(change, rows, share)
        return self.tidy(rows)

    def following(self, rows: Array, results: Array, whims: float = 0.25) -> Array:
        """The next frames. Most players keep their keys."""
        after = rows.copy()
        after[:, : len(STATE)] = results[:, : len(STATE)]
        after[:, FRAME_END] = after[:, CLOCK] + self._msec(len(rows))
        self.words.view(after)["cmd_angles"][:, 1] += self.rng.integers(-300, 301, len(rows), np.int32)
        self._some(self._press, after, whims)
        return self.tidy(after)

    def _some(self, change: Callable[[Array], None], rows: Array, share: float) -> None:
        chosen = np.flatnonzero(self.rng.random(len(rows)) < share)
        change(part := rows[chosen])
        rows[chosen] = part

    def _mostly(self, usual: Array | int, rare: Array, share: float) -> Array:
        return np.where(self.rng.random(len(rare)) < share, rare.T, np.transpose(usual)).T

    def sizes(self, low: float, high: float, shape: int | tuple[int, int]) -> Array:
        """Of either sign, and spread evenly over the orders of magnitude."""
        sizes: Array = np.exp(self.rng.uniform(np.log(low), np.log(high), shape))
        return np.where(self.rng.random(shape) < 0.5, sizes, -sizes)

    def _msec(self, count: int) -> Array:
        rare = self.rng.choice([0, -1, 132, 200, 201, 250, 999, 1000, 1001, *range(2, 130, 7)], count)
        return self._mostly(self.rng.choice(_USUAL_MSEC, count), rare, 0.02)

    def _place(self, rows: Array) -> None:
        rng = self.rng
        count = len(rows)
        cases = self.words.view(rows)
        chosen = self.places[rng.integers(len(self.places), size=count)]
        way = self._mostly(chosen[:, 3:], rng.normal(size=(count, 3)) * (0.7, 0.7, 0.4), 0.5)
        way[:, 2] *= rng.random(count) < 0.7
        speed = self._mostly(rng.uniform(0, 600, count), abs(self.sizes(0.5, 3000, count)), 0.3) * (
            rng.random(count) < 0.95
        )
        velocity = way * speed[:, None]
        velocity = self._mostly(velocity, np.rint(2 * velocity) / 2, 0.5)  # ties, for snapping
        cases["origin"] = chosen[:, :3]
        cases["velocity"] = self._mostly(np.rint(velocity) + 0.0, velocity, 0.15)
        cases["groundEntityNum"] = rng.choice([maps.ENTITY_WORLD, maps.ENTITY_NONE], count)

    def _press(self, rows: Array) -> None:
        rng = self.rng
        count = len(rows)
        cases = self.words.view(rows)
        for name, keys in (("forward", _KEYS), ("right", (0, 0, 127, -127)), ("up", (0, 0, 0, 127, -127))):
            cases[f"cmd_{name}move"] = self._mostly(
                rng.choice(keys, count), rng.integers(-127, 128, count), 0.1
            )
        buttons = 1 << rng.integers(12, size=count) | rng.choice([0, 0, 1, 16, 256], count)
        cases["cmd_buttons"] = self._mostly(0, buttons, 0.4)
        cases["cmd_weapon"] = self._mostly(cases["weapon"], rng.integers(AMMO_SLOTS, size=count), 0.05)
        rows[:, FRAME_END] = rows[:, CLOCK] + self._msec(count)

    def _aim_view(self, rows: Array) -> None:
        """Often along the velocity, which is often into a wall."""
        rng = self.rng
        count = len(rows)
        cases = self.words.view(rows)
        ahead = np.arctan2(cases["velocity"][:, 1], cases["velocity"][:, 0]) * (ANGLES / 2 / np.pi)
        yaw = self._mostly(rng.integers(ANGLES, size=count), np.nan_to_num(ahead), 0.4)
        yaw = self._mostly(yaw, rng.integers(8, size=count) * (ANGLES // 8), 0.15)
        pitch = self._mostly(rng.normal(0, 4000, count), rng.integers(-ANGLES // 2, ANGLES // 2, count), 0.1)
        roll = self._mostly(0, rng.integers(ANGLES, size=count), 0.05)
        cases["cmd_angles"] = (
            np.column_stack([pitch, yaw, roll]).astype(np.int32) - cases["delta_angles"] & ANGLES - 1
        )

    def _set(self, rows: Array) -> None:
        for word in range(COMMAND_WORDS[-1] + 1, len(self.words)):
            # A module may have many switches, and each of them may stop the player.
            of_switch = (self.plain[word],) * len(_SWITCH_VALUES) * 2 + _SWITCH_VALUES
            rows[:, word] = self.rng.choice(_SETTING_VALUES.get(self.words.names[word], of_switch), len(rows))

    def _nudge(self, rows: Array) -> None:
        cases = self.words.view(rows)
        rng = self.rng
        for name, low, high in (("origin", 1e-4, 30), ("velocity", 0.01, 500)):
            cases[name] += self.sizes(low, high, (len(rows), 3)) * (rng.random((len(rows), 3)) < 0.35)
        cases["velocity"] = self._mostly(cases["velocity"], np.rint(cases["velocity"]) + 0.0, 0.5)

    def _hurl(self, rows: Array) -> None:
        """At such speeds, even a short frame meets several planes."""
        velocity = self.words.view(rows)["velocity"]
        velocity += self.rng.normal(size=velocity.shape) * 100
        velocity[:] = np.rint(velocity * abs(self.sizes(2, 50, (len(rows), 1)))) + 0.0

    def _poke(self, rows: Array) -> None:
        rng = self.rng
        count = len(rows)
        at = np.arange(len(rows))
        words = self._mostly(rng.choice(self.telling, count), rng.choice(self.open, count), 0.2)
        old = rows[at, words]
        small = rng.integers(0, 40, count) % rng.choice([3, 8, 40], count)
        byte = 8 * rng.integers(4, size=count)
        integers: list[Array] = [
            small,
            small,
            self.plain[words],
            old ^ 1 << rng.integers(16, size=count),
            old ^ 1 << rng.integers(16, size=count),
            old & ~(255 << byte) | small << byte,
            old + self.sizes(1, 3000, count),
            self.sizes(1, 40_000, count),
        ]
        value = np.where(self.words.floats[words], old, 0).view(np.float32)
        floats: list[Array] = [
            0 * value,
            -value,
            np.rint(value * 2) / 2,
            value + self.sizes(1e-3, 1000, count),
        ]
        new = np.choose(rng.integers(len(integers), size=count), integers).astype(np.int64).astype(np.int32)
        with np.errstate(all="ignore"):
            as_float = (
                np.choose(rng.integers(len(floats), size=count), floats).astype(np.float32).view(np.int32)
            )
        put(rows, at, words, np.where(self.words.floats[words], as_float, new))
