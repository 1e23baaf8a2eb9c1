"""Turns a patch's grid into facets: flat pieces, each fenced in by border planes.

A new plane gives way to the first earlier one of the patch that is nearly the same. So the order in which
planes are asked for is part of the result, even for those that no facet keeps.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.oracles.collision.grid import Grid
from verimove.oracles.collision.polygons import (
    MAP_LIMIT,
    NEAR,
    cross,
    dot,
    extremes,
    height,
    huge_square,
    normalise,
    part_in_front,
)

_NONE = -1
_MAX_BORDERS = 26
_SAME_NORMAL = np.float64(0.0001)
_SAME_PLANE = np.array([_SAME_NORMAL, _SAME_NORMAL, _SAME_NORMAL, 0.02])
_FENCE_HEIGHT = 4
_TOO_SHORT = 0.5
_AXES = np.array([[-1, 0, 0], [1, 0, 0], [0, -1, 0], [0, 1, 0], [0, 0, -1], [0, 0, 1]], np.float32)


class Edge(NamedTuple):
    plane: Array
    inward: bool

    @property
    def outward(self) -> Array:
        return -self.plane if self.inward else self.plane


class _Planes:
    """The planes of one patch, by number."""

    def __init__(self) -> None:
        self.rows: Array = np.zeros((0, 4), np.float32)

    def through(self, a: Array, b: Array, c: Array) -> int:
        normal, length = normalise(cross(c - a, b - a))
        if length == 0:
            return _NONE
        misses = (abs(height(np.array([a, b, c])[:, None], self.rows)) > NEAR).any(axis=0)
        fits = ~(misses | (dot(normal, self.rows) < 0))
        return int(fits.argmax()) if fits.any() else self._add(np.append(normal, dot(a, normal)))

    def fence(self, a: Array, b: Array, foot: Array, surface: int) -> int:
        """The plane that stands on `surface` along the line from a to b. `foot` is one of the two."""
        if surface == _NONE:
            return _NONE
        return self.through(a, b, foot + self.rows[surface, :3] * _FENCE_HEIGHT)

    def bevel(self, plane: Array) -> Edge:
        same = _alike(self.rows, plane)
        opposite = _alike(self.rows, -plane)
        if not (same | opposite).any():
            self._add(plane)
            return Edge(plane, False)
        first = (same | opposite).argmax()
        return Edge(self.rows[first].copy(), not same[first])

    def _add(self, plane: Array) -> int:
        self.rows = np.vstack([self.rows, plane])
        return len(self.rows) - 1


def _alike(planes: Array, plane: Array) -> Array:
    return np.asarray((abs(planes - plane) < _SAME_PLANE).all(axis=-1))


def facets_of(grid: Grid) -> list[tuple[Array, list[Edge]]]:
    """Each facet's surface plane and borders."""
    planes = _Planes()
    halves = np.zeros((grid.points.shape[0] - 1, grid.points.shape[1] - 1, 2), int)
    for i, j in np.ndindex(halves.shape[:2]):
        a, b, c, d = _corners(grid, i, j)
        halves[i, j] = planes.through(a, b, c), planes.through(c, d, a)
    facets = []
    for i, j in np.ndindex(halves.shape[:2]):
        for surface, borders, corners in _pieces(planes, grid, halves, i, j):
            if _NONE in (surface, *borders):
                continue
            face = planes.rows[surface].copy()
            if edges := _fenced(planes, face, planes.rows[borders], np.array(corners)):
                facets.append((face, edges))
    return facets


def _corners(grid: Grid, i: int, j: int) -> list[Array]:
    return [grid.points[i, j], grid.points[i + 1, j], grid.points[i + 1, j + 1], grid.points[i, j + 1]]


def _pieces(
    planes: _Planes, grid: Grid, halves: Array, i: int, j: int
) -> Iterator[tuple[int, list[int], list[Array]]]:
    """A cell as one piece or two triangles. Lazy, as the first's bevels precede the second's fence."""
    a, b, c, d = _corners(grid, i, j)
    abc, cda = halves[i, j].tolist()

    def border(cell: tuple[int, int], half: int, start: Array, end: Array, foot: Array) -> int:
        """The plane of the triangle next door if the surface bends there, or else a fence."""
        own, other = (abc, cda) if half == 0 else (cda, abc)
        exists = all(grid.closed[k] or 0 <= cell[k] < halves.shape[k] for k in (0, 1))
        beside = halves[cell[0] % halves.shape[0], cell[1] % halves.shape[1], 1 - half] if exists else _NONE
        if beside not in (_NONE, own):
            return int(beside)
        return planes.fence(start, end, foot, other if own == _NONE else own)

    def diagonal(own: int, other: int, far_border: int, start: Array, end: Array) -> int:
        if other != _NONE:
            return other
        return far_border if far_border != _NONE else planes.fence(start, end, start, own)

    ab = border((i, j - 1), 0, a, b, foot=a)
    cd = border((i, j + 1), 1, c, d, foot=d)
    da = border((i - 1, j), 1, d, a, foot=a)
    bc = border((i + 1, j), 0, b, c, foot=b)
    if abc == cda:
        yield abc, [ab, bc, cd, da], [a, b, c, d]
    else:
        yield abc, [ab, bc, diagonal(abc, cda, cd, c, a)], [a, b, c]
        yield cda, [cd, da, diagonal(cda, abc, ab, a, c)], [c, d, a]


def _fenced(planes: _Planes, face: Array, borders: Array, corners: Array) -> list[Edge]:
    """All of a facet's borders, or none if those given do not enclose a sensible polygon."""
    edges = []
    outline = huge_square(face)
    for plane in borders:
        heights = height(corners, plane)
        in_front = (heights > NEAR).any()
        behind = (heights < -NEAR).any()
        edges.append(Edge(plane, bool(in_front and not behind)))
        # Subtracting from zero, as the engine does here, never gives -0.
        inside = plane if edges[-1].inward else np.append(0 - plane[:3], -plane[3])
        outline = part_in_front(outline, inside)
        if not (in_front or behind) or not len(outline):
            return []
    low, high = extremes(outline)
    if ((high - low > MAP_LIMIT) | (low >= MAP_LIMIT) | (high <= -MAP_LIMIT)).any():
        return []

    def wanted(plane: Array) -> bool:
        present = np.array([face, *(edge.plane for edge in edges)])
        return len(edges) < _MAX_BORDERS and not (_alike(present, plane) | _alike(present, -plane)).any()

    for plane in np.column_stack([_AXES, np.column_stack([-low, high]).ravel()]):
        if wanted(plane):
            edges.append(planes.bevel(plane))
    for plane in _edge_bevels(outline):
        if wanted(plane):
            bevel = planes.bevel(plane)
            if len(part_in_front(outline, -bevel.outward)):
                edges.append(bevel)
    return [*edges, Edge(face, True)][:_MAX_BORDERS]


def _edge_bevels(outline: Array) -> Array:
    """The planes that hold a slanted edge and an axis, and have the whole outline behind them."""
    along, lengths = normalise(outline - np.roll(outline, -1, axis=0))
    slanted = ~(lengths < _TOO_SHORT) & ~(abs(abs(along) - 1) < _SAME_NORMAL).any(axis=1)
    normals, sines = normalise(cross(along[slanted, None], _AXES))
    bevels = np.dstack([normals, dot(outline[slanted, None], normals)])[~(sines < _TOO_SHORT)]
    touching: Array = bevels[~(height(outline[:, None], bevels) > NEAR).any(axis=0)]
    return touching
