"""An obstacle as convex pieces, each of a shape that has its own distance function."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array
from verimove.oracles.space.records import BLOCK, CAPSULE, HULL, TRIANGLE
from verimove.scene import Block, Capsule, Convex, Facets, Mesh, Scene


class Piece(NamedTuple):
    shape: int
    anchor: Array
    corners: Array  # from the anchor, so that a distant piece loses no digits
    extent: float  # the distance to the farthest
    thickness: float

    @classmethod
    def of(cls, shape: int, points: ArrayLike, thickness: float = 0.0) -> "Piece":
        corners = np.array(points, float)
        arms = corners - corners[0]
        return cls(shape, corners[0], arms, float(np.linalg.norm(arms, axis=1).max()), thickness)


def pieces_of(scene: Scene, number: int) -> list[Piece]:
    """Only what comes from a file is taken from the facets that the engine sees."""
    match item := scene.obstacles[number]:
        case Block():
            return [Piece.of(BLOCK, [item.min, item.max])]
        case Capsule():
            return [Piece.of(CAPSULE, item.ends, item.radius)]
        case Convex():
            return [Piece.of(HULL, item.points)]
        case Mesh(path=None):
            return [Piece.of(TRIANGLE, each) for each in np.array(item.vertices)[np.array(item.triangles)]]
    return [Piece.of(HULL, np.unique(points, axis=0)) for points in _clouds(scene.facets, number)]


def _clouds(facets: Facets, owner: int) -> Iterator[Array]:
    """The vertices of each solid, and of each facet that is in none."""
    own = np.flatnonzero(facets.owner == owner)
    solids = facets.solid[own]
    for run in np.split(own, np.flatnonzero((solids[1:] != solids[:-1]) | (solids[1:] < 0)) + 1):
        if len(run):
            yield facets.vertices[facets.starts[run[0]] : facets.starts[run[-1] + 1]]
