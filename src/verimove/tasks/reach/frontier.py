"""The frontier: floors of the roadmap on which nobody has stood, near places where somebody has.

Aiming straight at one of those is the quickest way to find a jump from platform to platform.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from verimove import maps
from verimove.arguments import Array
from verimove.tasks import places

_MOST_FLOORS = 1500  # that are looked at for one choice
_MOST_VISITED = 6000
_HEIGHT_SCALE = 4  # how much height counts in finding the nearest visited places
_VISITED_RADIUS = 72  # with that scale. A floor that is nearer to a niche is not on the frontier
_TAKE_OFFS = 6  # the nearest visited places that are considered for each floor
_SHORTLIST = 48  # of the easiest jumps, whose way is checked for walls
# A jump's difficulty is a sum of these.
_LEVEL_UNIT = 160  # map units for a difficulty of 1
_FREE_RISE = 40
_DROP_UNIT = 500
_WALL_DIFFICULTY = 3  # if something is in the way
_CLEARANCE = 24  # above the higher end, at which that is checked


class Jump(NamedTuple):
    """From the visited place of row `take_off`, to the floor of row `landing`."""

    take_off: int
    landing: int


def floor_sample(count: int, rng: np.random.Generator) -> Array:
    """The rows of those of so many floors that one choice looks at."""
    return np.arange(count) if count <= _MOST_FLOORS else rng.integers(count, size=_MOST_FLOORS)


def easiest_jump(
    world: maps.World,
    visited: Array,
    floors: Array,
    penalties: Array,
    rise_unit: float,
    rng: np.random.Generator,
) -> Jump | None:
    """Choose a jump from one of the `visited` origins to one of the `floors`, if any is on the frontier.

    `penalties` adds to the difficulty of each floor, and so does each `rise_unit` above an ordinary jump.
    """
    rows = np.arange(len(visited))
    if len(rows) > _MOST_VISITED:
        rows = np.append(rng.integers(len(rows), size=_MOST_VISITED // 2), rows[-_MOST_VISITED // 2 :])
    scale = np.array([1, 1, _HEIGHT_SCALE])
    tree = KDTree(visited[rows] * scale, balanced_tree=False, compact_nodes=False)
    is_new = np.isinf(tree.query(floors * scale, distance_upper_bound=_VISITED_RADIUS)[0])
    new = np.flatnonzero(is_new)
    if not len(new):
        return None
    neighbours = np.arange(min(_TAKE_OFFS, len(rows))) + 1
    nearest = rows[tree.query((floors[new] - (0, 0, _FREE_RISE / 2)) * scale, neighbours, eps=0.5)[1]]
    take_offs = nearest[np.arange(len(new)), rng.integers(len(neighbours), size=len(new))]
    starts, ends = visited[take_offs], floors[new]
    east, north, rise = (ends - starts).T
    scores = np.hypot(east, north) / _LEVEL_UNIT + np.maximum((rise - _FREE_RISE) / rise_unit, 0)
    scores += np.maximum(-rise / _DROP_UNIT, 0) + penalties[new] - rng.gumbel(size=len(new)) / 2
    best = scores.argsort()[:_SHORTLIST]
    best_scores = scores[best] + _WALL_DIFFICULTY * _is_walled(world, starts[best], ends[best])
    chosen = best[best_scores.argmin()]
    return Jump(int(take_offs[chosen]), int(new[chosen]))


def _is_walled(world: maps.World, starts: Array, ends: Array) -> Array:
    """Whether a player would meet anything on its way up, across and down."""
    corners = np.array([starts, starts, ends, ends])
    corners[1:3, :, 2] = np.maximum(starts[:, 2], ends[:, 2]) + _CLEARANCE
    hits = world.trace(corners[:-1], corners[1:], maps.PLAYER_MINS, places.CROUCHED_MAXS)
    return np.asarray((hits.fraction < 1).any(0))
