"""Sites, and the kinds of move that a query makes through one.

A *site* is a place where a box just touches two planes, each of which is a side of a brush, a plane of a
facet or a plane of the BSP tree. The fractions compared with random numbers are shares of the queries.
Changing any number changes the cases that a seed gives.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from verimove.arguments import Array
from verimove.oracles.collision import NON_AXIAL, PlainMap
from verimove.verify.trace import sampling
from verimove.verify.trace.edges import PARALLEL, Edges, map_edges
from verimove.verify.trace.sampling import cross, dot, log_uniform, pick, short_lengths, sometimes

# The engine stops 1/8 short of a surface, looks 1/4 down for ground, and pads the tree's planes by 1.
GAPS = [0] * 5 + [0.125] * 8 + [0.25] * 3 + [-0.125, -0.125, -0.25, 0.0625, 0.375, 0.5, 1]
_NODE_GAPS = (0, 0, 0.125, 0.125, -0.125, 1, 1, -1, 1.125, -1.125, 0.875, -0.875)
_NON_AXIAL_OFFSET = 2048  # how far from a non-axial plane of the tree the engine takes any box to extend


class Sites(NamedTuple):
    """Many sites, with a column for each."""

    centre: Array  # of a box that touches both planes
    normal: Array  # of the first plane
    across: Array  # in the first plane, away from the second
    along: Array  # in both planes
    rise: Array  # in the second plane, away from the first
    sine: Array  # of the angle between the planes
    by_tree: Array  # one of the planes is the tree's

    def take(self, indices: Array) -> "Sites":
        """The sites at these indices."""
        return Sites(*(field.take(indices, axis=-1) for field in self))


def positions_near(rng: Generator, sites: Sites) -> Array:
    """Positions at the critical gaps from each site's two planes, some of them a few ulps off."""
    n = len(sites.sine)
    gaps = np.where(sites.by_tree, pick(rng, _NODE_GAPS, (2, n)), pick(rng, GAPS, (2, n)))
    gaps[0] += sometimes(rng, 0.1, log_uniform(rng, 1e-6, 8, n))
    across = gaps[1] / sites.sine + sometimes(rng, 0.25, short_lengths(rng, n))
    along = np.where(rng.random(n) < 0.3, short_lengths(rng, n), pick(rng, GAPS, n) * pick(rng, (-1, 1), n))
    near = sites.centre + sites.rise * (gaps[0] / sites.sine) + sites.across * across + sites.along * along
    nudged: Array = near * (1 + sometimes(rng, 0.4, rng.integers(-4, 5, (3, n)) * 2.0**-24))
    return nudged


def sites_at(plain: PlainMap, rng: Generator, edge: Array, half: Array) -> Sites:
    """Put boxes of the given half-sizes against the given edges: at a corner, along them or on a face."""
    n = len(edge)
    edges = Edges(*(field.take(edge, axis=-1) for field in map_edges(plain).edges))
    spot = edges.start + (edges.end - edges.start) * np.clip(rng.uniform(-0.4, 1.4, n), 0, 1)
    on_face = sometimes(rng, 0.25, rng.random(n))
    spot += (edges.middle - spot) * on_face
    # Along an axis that the face is parallel to, the box can hang over by any amount and still touch.
    overhang = np.where(rng.random((3, n)) < 0.4, rng.uniform(-1, 1, (3, n)), rng.integers(-1, 2, (3, n)))
    centre = spot + half * np.where(edges.first[:3] == 0, overhang, np.sign(edges.first[:3]))
    first = _pushed_out(edges.first, half)
    second = _pushed_out(edges.second, half)

    # A few bursts hover, so that the solid is at the rim of the fast path's list of nearby shapes.
    first[3] += sometimes(rng, 0.06, rng.uniform(0, 48, n))

    by_tree = rng.random(n) < 0.25
    split = _tree_planes(plain, rng, centre[:, by_tree], half[:, by_tree])
    leads = rng.random(by_tree.sum()) < 0.5
    second[:, by_tree] = np.where(leads, first[:, by_tree], split)
    first[:, by_tree] = np.where(leads, split, first[:, by_tree])
    keep_place = (on_face > 0) | (rng.random(n) < 0.3)
    return _place_on_planes(rng, centre, first, second, keep_place & ~by_tree, by_tree)


def _pushed_out(planes: Array, half: Array) -> Array:
    """Where a box's centre is when the box touches each plane from the front."""
    return np.vstack([planes[:3], planes[3] + dot(abs(planes), half)])


def _place_on_planes(
    rng: Generator, centre: Array, first: Array, second: Array, stay: Array, by_tree: Array
) -> Sites:
    """Move each centre onto the first plane, then within it to the second, if that is near and wanted."""
    normal = first[:3]
    centre = centre + normal * (first[3] - dot(centre, normal))
    along = cross(normal, second)
    sine = np.sqrt(dot(along, along))
    parallel: Array = sine < PARALLEL
    along = sampling.unit_vectors(np.where(parallel, cross(normal, rng.normal(size=normal.shape)), along))
    sine[parallel] = 1
    across = cross(along, normal)
    distance = (second[3] - dot(centre, second)) / sine
    centre += across * np.where(stay | parallel | (abs(distance) > 100), 0, distance)
    rise = np.where(parallel, normal, cross(second, along))
    return Sites(centre, normal, across, along, rise, sine, by_tree)


def _tree_planes(plain: PlainMap, rng: Generator, centre: Array, half: Array) -> Array:
    """For each box, a nearby plane at which the engine's walk starts or stops taking both sides of a node."""
    nodes = plain.tables.nodes
    n = centre.shape[1]
    is_box = half.max(axis=0) > 0
    chosen = np.zeros((4, n))
    least = np.full(n, np.inf)
    walking = np.arange(n)
    child = np.zeros(n, int)
    while len(walking):
        node = nodes[child]
        plane = sampling.plane_columns(node["plane"])
        height = dot(plane, centre[:, walking]) - plane[3]
        padded = (node["axis"] == NON_AXIAL) & is_box[walking] & (abs(height) > _NON_AXIAL_OFFSET / 2)
        plane *= np.where(height < 0, -1, 1)
        reach = np.where(padded, _NON_AXIAL_OFFSET, dot(abs(plane), half[:, walking]))
        plane[3] += reach
        score = abs(abs(height) - reach) + rng.uniform(0, 40, len(walking))
        better = np.flatnonzero(~(score >= least[walking]))
        chosen[:, walking[better]] = plane[:, better]
        least[walking[better]] = score[better]
        child = np.where(height < 0, node["back"], node["front"])
        walking = walking[child >= 0]
        child = child[child >= 0]
    return chosen


class _Move(NamedTuple):
    """A displacement, as a sum of a site's directions and a vector in the map's own axes."""

    rise: ArrayLike = 0
    across: ArrayLike = 0
    along: ArrayLike = 0
    x: ArrayLike = 0
    y: ArrayLike = 0
    z: ArrayLike = 0


def _any_direction(rng: Generator, lengths: Array) -> _Move:
    return _Move(0, 0, 0, *(sampling.unit_vectors(rng.normal(size=(3, len(lengths)))) * lengths))


def _lattice(rng: Generator, n: int) -> _Move:
    return _Move(0, 0, 0, *(rng.integers(-1, 2, (3, n)) * pick(rng, (0.125, 1, 2, 4, 8, 8, 16), n)))


def _over_face(rng: Generator, rise: Array) -> _Move:
    return _Move(rise, short_lengths(rng, len(rise)), short_lengths(rng, len(rise)))


def _slide(rng: Generator, n: int) -> _Move:
    return _over_face(rng, log_uniform(rng, 1e-6, 0.5, n) * pick(rng, (-1, -1, 1), n))


def _long_graze(rng: Generator, n: int) -> _Move:
    lengths = log_uniform(rng, 5, 250, n)
    return _Move(pick(rng, GAPS, n) - 0.125, lengths * short_lengths(rng, n), lengths * short_lengths(rng, n))


# Each kind of move, with its share of the queries in percent.
_MOVES: dict[str, tuple[int, Callable[[Generator, int], _Move]]] = {
    "graze a face": (9, lambda rng, n: _over_face(rng, np.zeros(n))),
    "graze an edge": (5, lambda rng, n: _Move(along=short_lengths(rng, n))),
    "descend the second plane": (8, lambda rng, n: _Move(rise=-abs(short_lengths(rng, n)))),
    "slide": (11, _slide),
    "approach": (12, lambda rng, n: _over_face(rng, -abs(short_lengths(rng, n)))),
    "any way": (8, lambda rng, n: _any_direction(rng, rng.uniform(0, 24, n))),
    "tiny": (7, lambda rng, n: _any_direction(rng, log_uniform(rng, 1e-6, 0.5, n))),
    "position": (6, lambda rng, n: _Move()),
    "ground": (9, lambda rng, n: _Move(z=-0.25)),
    "step": (6, lambda rng, n: _Move(z=pick(rng, (18, 18, -18, -18, -64), n))),
    "lattice": (12, _lattice),
    "from inside": (3, lambda rng, n: _any_direction(rng, rng.uniform(0, 24, n))),
    "long": (2, lambda rng, n: _any_direction(rng, log_uniform(rng, 25, 4000, n))),
    "long graze": (2, _long_graze),
}
_LATTICE, _FROM_INSIDE = (list(_MOVES).index(name) for name in ("lattice", "from inside"))


def _displacements(rng: Generator, sites: Sites) -> tuple[Array, Array]:
    """For each site, a kind of move and its displacement."""
    shares = np.array([share for share, _ in _MOVES.values()])
    counts = rng.multinomial(len(sites.sine), shares / shares.sum())
    parts = [
        np.array([np.broadcast_to(part, n) for part in make(rng, n)], float)
        for (_, make), n in zip(_MOVES.values(), counts, strict=True)
    ]
    order = rng.permutation(counts.sum())
    moves = np.concatenate(parts, axis=1).take(order, axis=1)
    shift = sites.rise * moves[0] + sites.across * moves[1] + sites.along * moves[2] + moves[3:]
    return np.repeat(np.arange(len(counts)), counts)[order], shift


def moves_through(rng: Generator, sites: Sites) -> tuple[Array, Array]:
    """For each site, a move through a position near it: a start and a displacement."""
    n = len(sites.sine)
    kind, shift = _displacements(rng, sites)
    # A query that starts in solid tests little else, so most moves out of the first plane start on it.
    outward = (dot(shift, sites.normal) > 1e-6) & (rng.random(n) < 0.85)
    aimed_at = positions_near(rng, sites)
    fraction_there = np.where(rng.random(n) < 0.25, rng.random(n), pick(rng, (0, 0, 0, 0, 1, 1, 0.5), n))
    start = aimed_at - shift * np.where(outward, 0, fraction_there)
    inside = np.flatnonzero(kind == _FROM_INSIDE)
    start[:, inside] -= sites.normal[:, inside] * log_uniform(rng, 0.1, 20, len(inside))
    lattice = np.flatnonzero(kind == _LATTICE)
    spacing = pick(rng, (0.125, 0.125, 1, 1, 8), len(lattice))
    start[:, lattice] = np.rint(start[:, lattice] / spacing) * spacing
    return start, shift
