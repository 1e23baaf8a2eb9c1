"""Obstacles as convex pieces, and the closest-point query for each shape of piece.

Each query returns the shortest vector from the piece to a point. That is zero for a point inside.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array
from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Double, Ptr
from verimove.oracles.space.structs import BLOCK, CAPSULE, HULL, TRIANGLE, PairRecord
from verimove.oracles.space.vec3 import cross, dot, load, scale, subtract
from verimove.scene import ZERO, Block, Capsule, Convex, Facets, Mesh, Scene, Vector

_DEGENERATE = 1e-24  # a triangle with a squared sine below this has no plane that can be trusted


class ConvexPiece(NamedTuple):
    """A block, a capsule, a triangle or the convex hull of some points."""

    shape: int
    anchor: Array  # its first corner
    corners: Array  # measured from the anchor, so that a distant piece loses no digits
    extent: float  # the distance from the anchor to the farthest corner
    thickness: float  # a capsule's radius


def _piece(shape: int, points: ArrayLike, thickness: float = 0.0) -> ConvexPiece:
    corners = np.array(points, float)
    offsets = corners - corners[0]
    return ConvexPiece(shape, corners[0], offsets, float(np.linalg.norm(offsets, axis=1).max()), thickness)


def pieces_of(scene: Scene, number: int) -> list[ConvexPiece]:
    """Cut one of a scene's obstacles into pieces.

    Only an obstacle that comes from a file is taken from `scene.facets`, which the engine uses too.
    """
    match item := scene.obstacles[number]:
        case Block():
            return [_piece(BLOCK, [item.min, item.max])]
        case Capsule():
            return [_piece(CAPSULE, item.ends, item.radius)]
        case Convex():
            return [_piece(HULL, item.points)]
        case Mesh(path=None):
            return [_piece(TRIANGLE, each) for each in np.array(item.vertices)[np.array(item.triangles)]]
    return [_piece(HULL, np.unique(points, axis=0)) for points in _vertex_groups(scene.facets, number)]


def _vertex_groups(facets: Facets, owner: int) -> Iterator[Array]:
    """The vertices of each solid, and of each facet that belongs to no solid."""
    own = np.flatnonzero(facets.owner == owner)
    solids = facets.solid[own]
    starts_a_group = (solids[1:] != solids[:-1]) | (solids[1:] < 0)
    for group in np.split(own, np.flatnonzero(starts_a_group) + 1):
        if len(group):
            yield facets.vertices[facets.starts[group[0]] : facets.starts[group[-1] + 1]]


@inline
def _shorter(a: Vector, b: Vector) -> Vector:
    return b if dot(b, b) < dot(a, a) else a


@inline
def _from_block(size: Vector, point: Vector) -> Vector:
    x, y, z = point
    return x - min(max(x, 0.0), size[0]), y - min(max(y, 0.0), size[1]), z - min(max(z, 0.0), size[2])


@kernel
def _from_segment(a: Vector, b: Vector, point: Vector) -> Vector:
    along = subtract(b, a)
    from_a = subtract(point, a)
    projection = dot(from_a, along)
    length_squared = dot(along, along)
    if projection <= 0:
        return from_a
    if projection >= length_squared:
        return subtract(point, b)
    return subtract(from_a, scale(along, projection / length_squared))


@inline
def _is_left_of(a: Vector, b: Vector, point: Vector, up: Vector) -> bool:
    return dot(cross(subtract(b, a), subtract(point, a)), up) >= 0


@kernel
def _from_triangle(a: Vector, b: Vector, c: Vector, point: Vector) -> Vector:
    ab = subtract(b, a)
    ac = subtract(c, a)
    up = cross(ab, ac)
    is_over = _is_left_of(a, b, point, up) and _is_left_of(b, c, point, up) and _is_left_of(c, a, point, up)
    if is_over and dot(up, up) > _DEGENERATE * max(dot(ab, ab), dot(ac, ac)) ** 2:
        return scale(up, dot(subtract(point, a), up) / dot(up, up))
    two_sides = _shorter(_from_segment(a, b, point), _from_segment(b, c, point))
    return _shorter(two_sides, _from_segment(c, a, point))


@inline
def _support_point(corners: Ptr[Double], count: int, direction: Vector) -> Vector:
    best = load(corners)
    for row in range(1, count):
        if dot(load(corners + 3 * row), direction) > dot(best, direction):
            best = load(corners + 3 * row)
    return best


@kernel
def _from_hull(corners: Ptr[Double], count: int, point: Vector) -> Vector:
    """Gilbert's algorithm, as in GJK: a triangle takes in the support point for as long as that helps."""
    a = load(corners)
    b = a
    c = a
    shortest = subtract(point, a)
    while True:
        support = _support_point(corners, count, shortest)
        before = shortest
        for one, other in ((a, b), (b, c), (c, a)):
            trial = _from_triangle(support, one, other, point)
            if dot(trial, trial) < dot(shortest, shortest):
                shortest = trial
                a = support
                b = one
                c = other
        if shortest == before:
            return shortest if dot(subtract(point, support), shortest) > 0 else ZERO


@kernel
def vector_from_piece(pair: PairRecord, point: Vector) -> Vector:
    """The shortest vector from a pair's piece to `point`, which is measured from the piece's anchor."""
    if pair.shape == BLOCK:
        return _from_block(load(pair.corners + 3), point)
    if pair.shape == CAPSULE:
        return _from_segment(ZERO, load(pair.corners + 3), point)
    if pair.shape == TRIANGLE:
        return _from_triangle(ZERO, load(pair.corners + 3), load(pair.corners + 6), point)
    return _from_hull(pair.corners, pair.corner_count, point)
