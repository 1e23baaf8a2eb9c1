"""Trails to the rarest situations that sweeps have been in, from which later sweeps go on."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.layouts import ENTITY_NONE
from verimove.tasks import places
from verimove.tasks.reach.crowd import Crowd
from verimove.tasks.reach.trails import Trail

_REGION = np.array([128, 128, 32])
_FALLING = -250  # a player that falls faster may be past saving
# above the first, each step of speed in each direction is a situation
_BRISK = 400
_SPEED_STEP = 100
# with no floor this near, a player must rise faster than a jump
_DROP = 1024
_LAUNCHED = 300
_CLIMBING = 4  # height is hard to gain and easy to lose
_AT_ONCE = 16
_MOST = 1024


@dataclass
class _Outpost:
    situation: int
    trail: Trail
    origin: Array
    tries: int = 0


def _situations(states: Array) -> Array:
    x, y, z = (states["origin"] // _REGION).astype(np.int64).T & 0xFFF
    east, north, _ = states["velocity"].T
    pace = np.maximum((np.hypot(east, north) - _BRISK) // _SPEED_STEP, 0).astype(np.int64)
    way = np.where(pace > 0, np.rint(np.arctan2(north, east) * 2 / np.pi).astype(np.int64) & 3, 0)
    grounded = states["groundEntityNum"] != ENTITY_NONE
    return np.asarray(x | y << 12 | z << 24 | grounded << 36 | way << 37 | pace << 39)


class Outposts:
    def __init__(self, world: maps.World, rng: np.random.Generator) -> None:
        self._world = world
        self._rng = rng
        self._seen = Counter[int]()
        self._kept = list[_Outpost]()

    def notice(self, crowd: Crowd, trails: Callable[[Array], list[Trail]]) -> None:
        """`trails` gives those that lead to some rows of the crowd."""
        rows = np.flatnonzero(crowd.states["velocity"][:, 2] > _FALLING)
        situations, firsts = np.unique(_situations(crowd.states)[rows], return_index=True)
        new = np.flatnonzero([each not in self._seen for each in situations.tolist()])
        self._seen.update(situations.tolist())
        new = self._rng.permutation(new[self._may_land(crowd.states.take(rows[firsts[new]]))])[:_AT_ONCE]
        if len(new):
            rows = rows[firsts[new]]
            self._kept += map(_Outpost, situations[new].tolist(), trails(rows), crowd.states["origin"][rows])
        if len(self._kept) > 2 * _MOST:
            self._kept = [self._kept[index] for index in (-self._rarities()).argsort(kind="stable")[:_MOST]]

    def pick(self, target: Array, greed: float) -> Trail | None:
        """A rare one, and with greed above 0, one that is near the target."""
        if not self._kept:
            return None
        east, north, rise = (target - np.array([each.origin for each in self._kept], float)).T
        gaps = np.hypot(east, north) + np.maximum(_CLIMBING * rise, -rise / _CLIMBING)
        weights = self._rarities() * ((gaps.min() + 128) / (gaps + 128)) ** greed
        outpost = self._kept[self._rng.choice(len(weights), p=weights / weights.sum())]
        outpost.tries += 1
        return outpost.trail

    def _may_land(self, states: Array) -> Array:
        """There is no end of new situations over a void."""
        origins = states["origin"]
        below = self._world.trace(origins, origins - (0, 0, _DROP), maps.PLAYER_MINS, places.CROUCHED_MAXS)
        return np.asarray((below.fraction < 1) | (states["velocity"][:, 2] > _LAUNCHED))

    def _rarities(self) -> Array:
        return np.array([(self._seen[each.situation] + 2 * each.tries) ** -1.5 for each in self._kept])
