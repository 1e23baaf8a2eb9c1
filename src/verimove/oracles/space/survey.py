"""The gaps of a scene's pairs with the bodies at any given places."""

from typing import NamedTuple

import numpy as np

from verimove.arguments import Array, integer
from verimove.compiled import entry, kernel
from verimove.lowlevel.structs import Ptr
from verimove.oracles.space.algebra import add, load, norm, scale, store, subtract
from verimove.oracles.space.distances import arrow_to
from verimove.oracles.space.pairs import Pairs
from verimove.oracles.space.records import NONE, PLANE, Motion, Touch, Watch, World
from verimove.oracles.space.touches import look
from verimove.oracles.space.worlds import Holder, world_of
from verimove.scene import Vector


@entry("the oracle's survey")
def _measure(world: World, touches: Ptr[Touch]) -> None:
    for index in range(world.watch_count):
        reading = look(world, world.watches[index], world.late)
        touch = touches[index]
        touch.gap = reading.gap
        touch.skin = reading.blur
        store(touch.normal, reading.direction)


@kernel
def _is_crossed(watch: Watch, start: Vector, end: Vector) -> bool:
    """True if a chord comes within a quarter of the touching distance, and false if not within half."""
    way = subtract(end, start)
    gone = 0.0
    length = norm(way)
    while gone < length:
        distance = norm(arrow_to(watch, add(start, scale(way, gone / length))))
        if distance < watch.limit / 2:
            return True
        gone += distance - watch.limit / 4
    return False


@entry("the oracle's chords")
def _first_crossed(world: World) -> int:
    for index in range(world.watch_count):
        watch = world.watches[index]
        if watch.mass and watch.shape > PLANE:
            start = subtract(load(world.early[watch.a].origin), load(watch.point))
            if _is_crossed(watch, start, subtract(load(world.late[watch.a].origin), load(watch.point))):
                return index
    return NONE


class Gaps(NamedTuple):
    """A row for each pair."""

    gap: Array
    normal: Array
    blur: Array  # the rounding in the gap


class Survey(Holder):
    def __init__(self, pairs: Pairs, bodies: int) -> None:
        self.pairs = pairs
        self._world = world_of(np.zeros(integer(bodies, "bodies"), Motion.dtype), pairs)

    def gaps(self, positions: Array) -> Gaps:
        poses = self._world.arrays["late"]
        touches = np.empty(len(self.pairs.watches), Touch.dtype)
        poses["origin"], poses["size"] = positions, np.abs(positions).sum(axis=1)
        _measure.call(self._world.record, touches)
        return Gaps(touches["gap"], touches["normal"], touches["skin"])

    def crossed(self, before: Array, after: Array) -> tuple[str, str] | None:
        """A body and an obstacle that lies across the straight way between its two places."""
        self._world.arrays["early"]["origin"] = before
        self._world.arrays["late"]["origin"] = after
        number = _first_crossed.call(self._world.record)
        return None if number == NONE else self.pairs[number].names
