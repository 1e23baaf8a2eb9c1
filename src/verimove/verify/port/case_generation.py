"""Generating random cases: frames, traces and points.

A seed must always give the same cases, so the order of the draws from `rng` is part of the behaviour.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from verimove import maps
from verimove.arguments import Array
from verimove.layouts import ANGLES
from verimove.maps.collision import SURFACE_CLIP_EPSILON
from verimove.movement import Quake3, codes, urban_terror
from verimove.movement.quake3 import AMMO_SLOTS, ITEM_TAGS
from verimove.oracles.collision import PlainMap
from verimove.recordings import STANDARD_SETTINGS
from verimove.verify.port import rows
from verimove.verify.port.reference import PLAYER_BOX, Reference
from verimove.verify.port.rows import COMMAND_TIME, SERVER_TIME, STATE, set_words
from verimove.verify.trace import random_points, random_traces

_START_POSITIONS = 6000
_ON_A_SOLID = 10  # the weight of a start on a solid entity: those are few, and each may be special
_INT_MAX = (1 << 31) - 1
_SMALL = 1 << 24  # past this, ports would differ in how integers overflow
_SHARED_WORDS = 46  # a module keeps what it likes in the state's words after these
# What a frame may hold, by field. Past some of these the game reads outside its tables.
_RANGES = {
    "commandTime": (0, 1 << 30),
    "cmd_server_time": (0, _INT_MAX),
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
    "stats_1": (0, len(ITEM_TAGS) - 1),  # the holdable item
    "pmove_msec": (1, 300),
    **dict.fromkeys(("pm_time", "legsTimer", "torsoTimer", "eventSequence"), (0, 1 << 16)),
    **dict.fromkeys(("pm_flags", "eFlags", "pmove_framecount", "cmd_buttons"), (0, _SMALL)),
    **dict.fromkeys(("legsAnim", "torsoAnim", "weaponstate"), (0, 255)),
    **dict.fromkeys(("weapon", "cmd_weapon"), (0, AMMO_SLOTS - 1)),
    **dict.fromkeys(("cmd_forwardmove", "cmd_rightmove", "cmd_upmove"), (-128, 127)),
    **dict.fromkeys(("pmove_fixed", "no_footsteps", "gauntlet_hit", "physics"), (0, 1)),
    "tracemask": (-_INT_MAX - 1, _INT_MAX),
}
_URT_RANGES = {"stats_1": (-_SMALL, _SMALL), "cmd_weapon": (0, 31), "weapon": (-1, 15)}
# The fields that `--plain` varies, and the lengths of frames with it and without.
_PLAIN_FIELDS = ["origin", "velocity", "cmd_server_time", "cmd_angles_pitch", "cmd_angles_yaw"]
_PLAIN_FIELDS += ["cmd_forwardmove", "cmd_rightmove", "cmd_upmove"]
_PLAIN_MSEC = (1, 50)
_ANY_MSEC = (-50, 1200)
# Values to draw from. One that is listed several times is that much likelier.
_USUAL_MSEC = (8,) * 20 + (16, 16, 16, 17, 1, 3, 4, 7, 10, 11, 20, 25, 33, 50, 50, 66, 67, 100)
_RARE_MSEC = (0, -1, 132, 200, 201, 250, 999, 1000, 1001, *range(2, 130, 7))
_KEYS = {
    "cmd_forwardmove": (0, 0, 0, 127, 127, 127, -127, 64),
    "cmd_rightmove": (0, 0, 127, -127),
    "cmd_upmove": (0, 0, 0, 127, -127),
}
_MASKS = (maps.MASK_PLAYERSOLID,) * 2 + (maps.MASK_PLAYERSOLID & ~maps.CONTENTS_BODY, maps.CONTENTS_SOLID)
_SETTING_VALUES: dict[str, tuple[int, ...]] = dict.fromkeys(STANDARD_SETTINGS, (0, 1))
_SETTING_VALUES |= {"tracemask": _MASKS, "pmove_msec": (8, 8, 8, 16, 33, 11, 4, 250)}
_SWITCH_VALUES = 0, 1, 2, 3
# A batch of frames has equal shares: so many of single frames, and one for each frame of some short runs.
_SINGLE_SHARES = 4
_RUN_FRAMES = 6
_POSITION_TESTS = 12  # one trace in so many is a position test that touches a surface
_WORLD_LIMIT = 32767  # of a point's coordinates


class FrameScope(NamedTuple):
    """Which frames may be generated."""

    bits: Array  # for each word of a frame: those that the port has declared
    plain: bool = False  # keep to what a player's keys can bring about


class Corpus(NamedTuple):
    """What the guided search found."""

    cases: Array  # frames that together take every branch that it could reach
    deciding_words: Array  # the words of a frame that conditions were seen to depend on


def start_positions(world: maps.World, plain_map: PlainMap, rng: Generator) -> Array:
    """Rows of an origin and a direction: beside edges and corners, in liquids, and on the floors below."""
    queries, is_extreme = random_traces(plain_map, rng, 3 * _START_POSITIONS)
    starts, ends = (queries[name][~is_extreme] for name in ("start", "end"))
    points = random_points(plain_map, rng, _START_POSITIONS)
    points = np.nan_to_num(points) + rng.uniform(-1, 1, points.shape) * (40, 40, 30)
    wet = points[world.contents(points) & maps.MASK_WATER != 0][: _START_POSITIONS // 3]
    spawns = np.repeat(world.spawn_points["origin"], 4, 0)
    origins = np.vstack([starts, wet, spawns]).astype(np.float32)
    any_way = rng.normal(size=(len(wet) + len(spawns), 3))
    directions = np.vstack([ends - starts, any_way])
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-9)
    far_below = origins - np.array([0, 0, 1024], np.float32)
    floors = world.trace(origins, far_below, maps.PLAYER_MINS, maps.PLAYER_MAXS)
    landed = (floors.fraction < 1) & (rng.random(len(origins)) < 0.4)
    origins[landed] = floors.endpos[landed]
    origins[landed, 2] += rng.choice([0, 0, 0, 0.1, 0.3, 2, 20], landed.sum())
    # Most are free and have a floor. A few are stuck, or outside the level.
    chance = np.where(floors.startsolid, 0.04, np.where(floors.fraction < 1, 1, 0.1))
    chance *= np.where(floors.entity < maps.ENTITY_WORLD, _ON_A_SOLID, 1)
    chosen = rng.choice(len(origins), _START_POSITIONS, p=chance / chance.sum())
    return np.hstack([origins, directions])[chosen]


class FrameGenerator:
    """Makes frames in three ways: from nothing, by varying others, and by playing on from others.

    `free_words` are the words that the scope lets it vary. It favours `deciding_words` among them.
    """

    def __init__(self, reference: Reference, scope: FrameScope, starts: Array, rng: Generator) -> None:
        self.reference = reference
        self.layout = reference.layout
        self.rng = rng
        self._starts = starts
        self._default = reference.default_case("move")
        self._msec_range = _PLAIN_MSEC if scope.plain else _ANY_MSEC
        in_state = self.layout.words < len(STATE)
        is_free = carried = scope.bits != 0
        if scope.plain:
            is_free = is_free & np.isin(self.layout.words, self.layout.find(_PLAIN_FIELDS))
        self.free_words = np.flatnonzero(is_free)
        self.deciding_words = self.free_words
        # Play itself may change a word of the state that the port carries, even one that is not free.
        self._fixed_words = np.flatnonzero(~np.where(in_state, carried, is_free))
        self._bits = scope.bits
        self._float_words = np.flatnonzero(self.layout.floats)
        limits = np.full(len(self.layout), _SMALL)
        if not isinstance(reference.model, Quake3):
            limits[_SHARED_WORDS : len(STATE)] = _INT_MAX
        is_urt = reference.model._game == "urt"
        known = _RANGES | (_URT_RANGES if is_urt else {})
        self._weapon_slots = self.layout.find(["persistant_15", "powerups"] if is_urt else [])
        ranges = [
            known.get(name) or known.get(owner) or (-limit, limit)
            for name, owner, limit in zip(self.layout.names, self.layout.owners, limits, strict=True)
        ]
        self._low, self._high = np.array(ranges).T

    def batch(self, opening: Array, corpus: Array, count: int) -> tuple[Array, Array]:
        """Make frames and their results.

        They are those of `opening`, variations on the corpus, fresh frames, and short runs from the last two.
        """
        share = -(-count // (_RUN_FRAMES + _SINGLE_SHARES))

        def from_corpus(size: int) -> Array:
            return self.varied(corpus[self.rng.integers(len(corpus), size=size)])

        play = self.reference.playable
        parts = [play(opening), play(from_corpus(share * (_SINGLE_SHARES - 1))), play(self.fresh(share))]
        parts.append(play(np.vstack([from_corpus(share // 3), self.fresh(share - share // 3)])))
        for _ in range(_RUN_FRAMES - 1):
            parts.append(play(self.following(*parts[-1])))
        cases, results = zip(*parts, strict=True)
        return np.vstack(cases)[:count], np.vstack(results)[:count]

    def fresh(self, count: int) -> Array:
        """Make frames of new players, with a random place, keys and view."""
        frames = np.tile(self._default, (count, 1))
        set_words(frames, np.arange(count), COMMAND_TIME, self.rng.integers(8, 100_000, count))
        for choose in (self._choose_place, self._choose_keys, self._choose_view):
            choose(self.layout.view(frames))
        self._change_some(self._choose_settings, frames, 0.25)
        return self.clamped(frames)

    def varied(self, parents: Array) -> Array:
        """Copy frames, with a few random changes in each."""
        frames = parents.copy()
        for change, share in (
            (self._change_one_word, 0.55),
            (self._change_one_word, 0.2),
            (self._nudge_motion, 0.45),
            (self._speed_up, 0.1),
            (self._choose_keys, 0.2),
            (self._choose_view, 0.2),
            (self._choose_place, 0.12),
            (self._choose_settings, 0.05),
        ):
            self._change_some(change, frames, share)
        return self.clamped(frames)

    def following(self, frames: Array, results: Array, key_changes: float = 0.25) -> Array:
        """Make the frames after these. `key_changes` is the share of the players who choose new keys."""
        after = frames.copy()
        after[:, : len(STATE)] = results[:, : len(STATE)]
        after[:, SERVER_TIME] = after[:, COMMAND_TIME] + self._random_msec(len(frames))
        self.layout.view(after)["cmd_angles"][:, 1] += self.rng.integers(-300, 301, len(frames), np.int32)
        self._change_some(self._choose_keys, after, key_changes)
        return self.clamped(after)

    def clamped(self, frames: Array) -> Array:
        """Bring frames back within the scope and the ranges, in place."""
        at = self._float_words
        msec = rows.frame_msec(frames).clip(*self._msec_range)
        floats = np.nan_to_num(frames.view(np.float32)[:, at])
        np.clip(frames, self._low.astype(np.int32), self._high.astype(np.int32), frames)
        frames.view(np.float32)[:, at] = floats.clip(self._low[at], self._high[at])
        frames[:, self._weapon_slots] = urban_terror.playable_slots(frames[:, self._weapon_slots])
        frames[:, self._fixed_words] = self._default[self._fixed_words]
        frames ^= (frames ^ self._default) & ~self._bits
        frames[:, SERVER_TIME] = np.maximum(frames[:, COMMAND_TIME] + msec, 0)
        return frames

    def log_uniform(self, low: float, high: float, shape: int | tuple[int, int]) -> Array:
        """Draw numbers of either sign, spread evenly over the orders of magnitude."""
        sizes: Array = np.exp(self.rng.uniform(np.log(low), np.log(high), shape))
        return np.where(self.rng.random(shape) < 0.5, sizes, -sizes)

    def _change_some(self, change: Callable[[Array], None], frames: Array, share: float) -> None:
        """Apply a change, which is given frames as records, to a random `share` of them."""
        chosen = np.flatnonzero(self.rng.random(len(frames)) < share)
        part = frames[chosen]
        change(self.layout.view(part))
        frames[chosen] = part

    def _mix(self, usual: Array | int, rare: Array, share: float) -> Array:
        """Take each row from `rare` with the chance `share`, and otherwise from `usual`."""
        return np.where(self.rng.random(len(rare)) < share, rare.T, np.transpose(usual)).T

    def _random_msec(self, count: int) -> Array:
        rare = self.rng.choice(_RARE_MSEC, count)
        return self._mix(self.rng.choice(_USUAL_MSEC, count), rare, 0.02)

    def _choose_place(self, cases: Array) -> None:
        """Set the origin, the velocity and the ground. Some move level, and a few stand still.

        Here and below, `+ 0.0` turns -0 into 0, as snapping does.
        """
        rng = self.rng
        count = len(cases)
        starts = self._starts[rng.integers(len(self._starts), size=count)]
        direction = self._mix(starts[:, 3:], rng.normal(size=(count, 3)) * (0.7, 0.7, 0.4), 0.5)
        direction[rng.random(count) >= 0.7, 2] *= 0
        speed = self._mix(rng.uniform(0, 600, count), abs(self.log_uniform(0.5, 3000, count)), 0.3)
        speed[rng.random(count) >= 0.95] = 0
        velocity = direction * speed[:, None]
        velocity = self._mix(velocity, np.rint(2 * velocity) / 2, 0.5)  # ties, for snapping
        cases["origin"] = starts[:, :3]
        cases["velocity"] = self._mix(np.rint(velocity) + 0.0, velocity, 0.15)
        cases["groundEntityNum"] = rng.choice([maps.ENTITY_WORLD, maps.ENTITY_NONE], count)

    def _choose_keys(self, cases: Array) -> None:
        """Set the keys, the buttons, the weapon and the frame's length."""
        rng = self.rng
        count = len(cases)
        for name, values in _KEYS.items():
            cases[name] = self._mix(rng.choice(values, count), rng.integers(-127, 128, count), 0.1)
        buttons = (1 << rng.integers(12, size=count)) | rng.choice([0, 0, 1, 16, 256], count)
        cases["cmd_buttons"] = self._mix(0, buttons, 0.4)
        cases["cmd_weapon"] = self._mix(cases["weapon"], rng.integers(AMMO_SLOTS, size=count), 0.05)
        cases["cmd_server_time"] = cases["commandTime"] + self._random_msec(count)

    def _choose_view(self, cases: Array) -> None:
        """Often look along the velocity, which is often into a wall."""
        rng = self.rng
        count = len(cases)
        ahead = np.arctan2(cases["velocity"][:, 1], cases["velocity"][:, 0]) * (ANGLES / 2 / np.pi)
        yaw = self._mix(rng.integers(ANGLES, size=count), np.nan_to_num(ahead), 0.4)
        yaw = self._mix(yaw, rng.integers(8, size=count) * (ANGLES // 8), 0.15)
        pitch = self._mix(rng.normal(0, 4000, count), rng.integers(-ANGLES // 2, ANGLES // 2, count), 0.1)
        roll = self._mix(0, rng.integers(ANGLES, size=count), 0.05)
        angles = np.column_stack([pitch, yaw, roll]).astype(np.int32)
        cases["cmd_angles"] = (angles - cases["delta_angles"]) & (ANGLES - 1)

    def _choose_settings(self, cases: Array) -> None:
        """A module may have many switches, and each may stop the player. So most keep their defaults."""
        for name, default in self.reference.model.default_settings.items():
            of_switch = (int(default),) * len(_SWITCH_VALUES) * 2 + _SWITCH_VALUES
            cases[name] = self.rng.choice(_SETTING_VALUES.get(name, of_switch), len(cases))

    def _nudge_motion(self, cases: Array) -> None:
        for name, low, high in (("origin", 1e-4, 30), ("velocity", 0.01, 500)):
            nudges = self.log_uniform(low, high, (len(cases), 3))
            nudges[self.rng.random(nudges.shape) >= 0.35] *= 0
            cases[name] += nudges
        cases["velocity"] = self._mix(cases["velocity"], np.rint(cases["velocity"]) + 0.0, 0.5)

    def _speed_up(self, cases: Array) -> None:
        """At such speeds, even a short frame meets several planes."""
        velocity = cases["velocity"]
        velocity += self.rng.normal(size=velocity.shape) * 100
        velocity[:] = np.rint(velocity * abs(self.log_uniform(2, 50, (len(cases), 1)))) + 0.0

    def _change_one_word(self, cases: Array) -> None:
        rng = self.rng
        frames = cases[:, None].view(np.int32)
        count = len(frames)
        at = np.arange(count)
        words = self._mix(rng.choice(self.deciding_words, count), rng.choice(self.free_words, count), 0.2)
        is_float = self.layout.floats[words]
        old = frames[at, words]
        small = rng.integers(0, 40, count) % rng.choice([3, 8, 40], count)
        byte = 8 * rng.integers(4, size=count)
        integers: list[Array] = [
            small,
            small,
            self._default[words],
            old ^ (1 << rng.integers(16, size=count)),
            old ^ (1 << rng.integers(16, size=count)),
            (old & ~(255 << byte)) | (small << byte),
            old + self.log_uniform(1, 3000, count),
            self.log_uniform(1, 40_000, count),
        ]
        value = np.where(is_float, old, 0).view(np.float32)
        nudged = value + self.log_uniform(1e-3, 1000, count)
        floats: list[Array] = [0 * value, -value, np.rint(value * 2) / 2, nudged]
        new_integer = np.choose(rng.integers(len(integers), size=count), integers).astype(np.int64)
        with np.errstate(all="ignore"):
            new_float = np.choose(rng.integers(len(floats), size=count), floats).astype(np.float32)
        new = np.where(is_float, new_float.view(np.int32), new_integer.astype(np.int32))
        set_words(frames, at, words, new)


def _with_spares(count: int) -> int:
    """How many to draw so that `count` are left without the NaNs, huge numbers and inverted boxes."""
    return count + count // 20 + 100


def make_points(plain_map: PlainMap, rng: Generator, count: int) -> Array:
    """Make rows of POINT_QUERY, most of them near a surface."""
    points = random_points(plain_map, rng, _with_spares(count))
    inside = points[(abs(points) < _WORLD_LIMIT).all(1)][:count]
    return rows.POINT_QUERY.pack({"point": inside}, len(inside))


def make_traces(plain_map: PlainMap, rng: Generator, count: int, plain: bool) -> Array:
    """Make rows of TRACE_QUERY that graze faces and edges. If `plain`, all are of the player's box."""
    queries, is_extreme = random_traces(plain_map, rng, _with_spares(count))
    if plain:
        queries |= PLAYER_BOX
    cases = rows.TRACE_QUERY.pack(queries, len(is_extreme))[~is_extreme][:count]
    _make_position_tests(plain_map, rng, rows.TRACE_QUERY.view(cases)[::_POSITION_TESTS], plain)
    return cases


def _make_position_tests(plain_map: PlainMap, rng: Generator, queries: Array, plain: bool) -> None:
    """Turn moves into position tests within an ulp of the surface that they hit. Odd boxes round the most."""
    scale = 1 if plain else rng.uniform(0.5, 1, (len(queries), 1))
    queries["mins"] *= scale
    queries["maxs"] *= scale
    start, end, mins, maxs, mask = (queries[name] for name in ("start", "end", "mins", "maxs", "mask"))
    hits = plain_map.trace(start, end, mins, maxs, mask)
    touching = (hits["endpos"] - hits["normal"] * SURFACE_CLIP_EPSILON).astype(np.float32)
    queries["start"] = touching + np.spacing(touching) * rng.integers(-1, 2, touching.shape)
    queries["end"] = queries["start"]
