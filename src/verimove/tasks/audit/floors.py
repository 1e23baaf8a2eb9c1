"""`Floors`: the places at which a player stands on level ground, grouped by height and nearness."""

import numpy as np
from scipy.spatial import KDTree

from verimove import movement
from verimove.arguments import Array
from verimove.tasks.audit import grouping
from verimove.tasks.audit.cells import CELL, levels, on_level_ground
from verimove.tasks.audit.explorer import Explorer
from verimove.tasks.audit.playing import STANDS
from verimove.tasks.audit.roadmap import HEIGHT_WEIGHT

_SAME_FLOOR = 4 * CELL  # places of one height that are nearer than this
_LEVELS_APART = 1 << 12
_ROUNDING = 0.002  # of a height
NO_FLOOR = -1


class Floors:
    """For each place: `origins`, its height in steps as `levels`, the `numbers` of floors, and `is_edge`.

    A player can stand up to a quarter of a unit higher than usual, after a landing that fell short. That
    moves the heights that overbounce, so every origin here is at the usual height.
    """

    def __init__(self, explorer: Explorer) -> None:
        roadmap = explorer.roadmap
        self.world = roadmap.simulator.world
        nodes = np.flatnonzero(roadmap.nodes["kind"] == STANDS)
        is_level, origins = on_level_ground(self.world, roadmap.origins[nodes])
        self._states = roadmap.states[nodes[is_level]]
        self.origins = origins[is_level]
        self.levels = levels(self.origins)
        self.is_edge = np.isin(nodes[is_level], explorer.obstacle_nodes)
        spread = _spread(self.origins)
        self.numbers = grouping.components(len(spread), grouping.near_pairs(spread, _SAME_FLOOR))
        self._by_level = KDTree(spread)
        self._by_distance = KDTree(self.origins * HEIGHT_WEIGHT)

    def edges_by_floor(self) -> list[Array]:
        """For each floor that has any, the places from which a walk fell, or met a wall with room over it."""
        return grouping.split(np.flatnonzero(self.is_edge), self.numbers[self.is_edge])

    def standing(self, rows: Array) -> Array:
        """The states of players at rest at these places."""
        return movement.standing_at(self._states[rows], self.origins[rows])

    def nearest(self, points: Array) -> Array:
        """The place that is nearest to each point, on any floor."""
        return np.asarray(self._by_distance.query(points * HEIGHT_WEIGHT)[1])

    def is_at_usual_height(self, origins: Array) -> Array:
        """Whether each player stands no higher than after an ordinary landing."""
        return np.asarray(abs(on_level_ground(self.world, origins)[1] - origins)[:, 2] < _ROUNDING)

    def numbers_under(self, origins: Array, depths: Array | float = 0) -> Array:
        """The floor that is no further than these depths under each player, or NO_FLOOR."""
        is_level, standing = on_level_ground(self.world, origins, depths)
        distances, nearest = self._by_level.query(_spread(standing))
        return np.where(is_level & (distances < _SAME_FLOOR), self.numbers[nearest], NO_FLOOR)


def _spread(origins: Array) -> Array:
    """The origins, with different levels far apart."""
    return np.column_stack([origins[:, :2], levels(origins) * _LEVELS_APART])
