"""Measuring a scene's gaps with the bodies at given positions, such as those that the engine reports."""

from typing import NamedTuple

import numpy as np

from verimove.arguments import Array, integer
from verimove.compiled import entry, kernel
from verimove.lowlevel.structs import Double, Ptr, Struct
from verimove.oracles.space.convex_pieces import vector_from_piece
from verimove.oracles.space.gaps import sample_nearest
from verimove.oracles.space.pairs import PairTable, make_world
from verimove.oracles.space.structs import NONE, PLANE, BodyMotion, DeepCopied, PairRecord, TwinWorld, Xyz
from verimove.oracles.space.vec3 import add, load, norm, scale, store, subtract
from verimove.scene import Vector


class _GapRecord(Struct):
    gap: Double
    normal: Xyz
    rounding: Double


@entry("the oracle's gaps")
def _measure(world: TwinWorld, records: Ptr[_GapRecord]) -> None:
    for index in range(world.pair_count):
        sample = sample_nearest(world, world.pairs[index], world.after)
        record = records[index]
        record.gap = sample.gap
        record.rounding = sample.gap_rounding
        store(record.normal, sample.normal)


@kernel
def _segment_hits_piece(pair: PairRecord, start: Vector, end: Vector) -> bool:
    """Sphere tracing: true within a quarter of the touching distance, and false if never within half."""
    segment = subtract(end, start)
    travelled = 0.0
    length = norm(segment)
    while travelled < length:
        distance = norm(vector_from_piece(pair, add(start, scale(segment, travelled / length))))
        if distance < pair.limit / 2:
            return True
        travelled += distance - pair.limit / 4
    return False


@entry("the oracle's test for tunnelling")
def _first_crossed(world: TwinWorld) -> int:
    for index in range(world.pair_count):
        pair = world.pairs[index]
        if pair.mass and pair.shape > PLANE:  # the shapes after PLANE are pieces of obstacles
            start = subtract(load(world.before[pair.a].origin), load(pair.point))
            end = subtract(load(world.after[pair.a].origin), load(pair.point))
            if _segment_hits_piece(pair, start, end):
                return index
    return NONE


class Gaps(NamedTuple):
    """Arrays with a row for each pair: its `gap`, its `normal`, and the `rounding` error in the gap."""

    gap: Array
    normal: Array
    rounding: Array


class GapMeter(DeepCopied):
    """Measures the `pairs` of a scene that has this number of `bodies`. Lengths are in the scene's units."""

    def __init__(self, pairs: PairTable, bodies: int) -> None:
        self.pairs = pairs
        self._world = make_world(np.zeros(integer(bodies, "bodies"), BodyMotion.dtype), pairs)

    def gaps(self, positions: Array) -> Gaps:
        """The gap of every pair, when the centres are at `positions`, which has a row for each body."""
        poses = self._world.arrays["after"]
        poses["origin"] = positions
        poses["position_scale"] = np.abs(positions).sum(axis=1)
        records = np.empty(len(self.pairs.records), _GapRecord.dtype)
        _measure.call(self._world.record, records)
        return Gaps(records["gap"], records["normal"], records["rounding"])

    def crossed(self, before: Array, after: Array) -> tuple[str, str] | None:
        """The names of a body and of an obstacle on its straight line from `before` to `after`, or None."""
        self._world.arrays["before"]["origin"] = before
        self._world.arrays["after"]["origin"] = after
        number = _first_crossed.call(self._world.record)
        return None if number == NONE else self.pairs[number].names
