"""The novelty archive, as in Go-Explore: trajectories to rare states, from which later beam searches go on.

States are sorted into *niches*, which are much coarser than the cell graph's cells and also tell fast players
apart by speed and direction. The archive counts how often each niche is seen, and keeps a trajectory to some.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.layouts import ENTITY_NONE
from verimove.tasks import places
from verimove.tasks.reach.beam import Beam, SearchTrajectory, SearchTree

_NICHE_SIZE = np.array([128, 128, 32])  # in map units
_FAST = 400  # above this speed, each band of speed in each of four directions is a niche of its own
_SPEED_BAND = 100
_MAX_FALL_SPEED = 250  # a player who falls faster may be past saving, and is ignored
_FLOOR_DEPTH = 1024  # a player with no floor this near is over a void,
_LAUNCH_SPEED = 300  # and is archived only if it rises faster than this, as no jump does
_MAX_NEW_ENTRIES = 16  # from one beam
_KEPT_ENTRIES = 1024  # the archive is cut to this many of the rarest whenever it has twice as many
_TRY_WEIGHT = 2  # a beam search from an entry counts as this many sightings of its niche
_RARITY_EXPONENT = -1.5
_CLIMB_COST = 4  # height is hard to gain and easy to lose, so it counts this many times more, or less
_DISTANCE_SOFTENING = 128  # map units, added so that the nearest entry does not get all the weight


@dataclass
class _ArchiveEntry:
    niche: int
    trajectory: SearchTrajectory
    origin: Array  # where the trajectory ends
    tries: int = 0


def _niches(states: Array) -> Array:
    """A number for each state, made of its box, whether it is on the ground, its direction and its speed."""
    x, y, z = (states["origin"] // _NICHE_SIZE).astype(np.int64).T & 0xFFF
    east, north, _ = states["velocity"].T
    band = np.maximum((np.hypot(east, north) - _FAST) // _SPEED_BAND, 0).astype(np.int64)
    quadrant = np.where(band > 0, np.rint(np.arctan2(north, east) * 2 / np.pi).astype(np.int64) & 3, 0)
    grounded = states["groundEntityNum"] != ENTITY_NONE
    return np.asarray(x | y << 12 | z << 24 | grounded << 36 | quadrant << 37 | band << 39)


class NoveltyArchive:
    """The counts of all niches seen so far, and the entries that lead to rare ones."""

    def __init__(self, world: maps.World, rng: np.random.Generator) -> None:
        self._world = world
        self._rng = rng
        self._sightings = Counter[int]()
        self._entries = list[_ArchiveEntry]()

    def update(self, beam: Beam, tree: SearchTree) -> None:
        """Count the niches of a beam, which is the tree's last level, and add entries for some new ones."""
        rows = np.flatnonzero(beam.states["velocity"][:, 2] > -_MAX_FALL_SPEED)
        niches, firsts = np.unique(_niches(beam.states)[rows], return_index=True)
        rows = rows[firsts]  # one for each niche
        new = np.flatnonzero([niche not in self._sightings for niche in niches.tolist()])
        self._sightings.update(niches.tolist())
        new = new[self._may_land(beam.states.take(rows[new]))]
        new = self._rng.permutation(new)[:_MAX_NEW_ENTRIES]
        if len(new):
            origins = beam.states["origin"][rows[new]]
            self._entries += map(_ArchiveEntry, niches[new].tolist(), tree.trajectories(rows[new]), origins)
        if len(self._entries) > 2 * _KEPT_ENTRIES:
            rarest = (-self._rarities()).argsort(kind="stable")[:_KEPT_ENTRIES]
            self._entries = [self._entries[index] for index in rarest]

    def sample(self, target: Array, greed: float) -> SearchTrajectory | None:
        """Draw the trajectory of a rare entry, if any. A `greed` above 0 favours ends near `target`."""
        if not self._entries:
            return None
        east, north, rise = (target - np.array([each.origin for each in self._entries], float)).T
        distances = np.hypot(east, north) + np.maximum(_CLIMB_COST * rise, -rise / _CLIMB_COST)
        nearness = (distances.min() + _DISTANCE_SOFTENING) / (distances + _DISTANCE_SOFTENING)
        weights = self._rarities() * nearness**greed
        entry = self._entries[self._rng.choice(len(weights), p=weights / weights.sum())]
        entry.tries += 1
        return entry.trajectory

    def _may_land(self, states: Array) -> Array:
        """Over a void there is no end of new niches, and hardly any of them leads anywhere."""
        origins = states["origin"]
        below = origins - (0, 0, _FLOOR_DEPTH)
        has_floor = self._world.trace(origins, below, maps.PLAYER_MINS, places.CROUCHED_MAXS).fraction < 1
        return np.asarray(has_floor | (states["velocity"][:, 2] > _LAUNCH_SPEED))

    def _rarities(self) -> Array:
        counts = [self._sightings[each.niche] + _TRY_WEIGHT * each.tries for each in self._entries]
        return np.array([count**_RARITY_EXPONENT for count in counts])
