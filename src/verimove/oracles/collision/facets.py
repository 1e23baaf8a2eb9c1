"""Turning a curved patch into facets: flat pieces, each enclosed by border planes. This is id's `cm_patch.c`.

Arithmetic is binary32, in the engine's order. A plane is four numbers: its normal, then its distance. A
winding is a convex polygon, as an (N, 3) array that may be empty. A function that takes a `precision`
computes in that type, which is double for Quake3e, and rounds the points and planes that it makes.

A new plane is replaced by the first earlier one of the patch that is nearly the same. So the order in which
planes are asked for is part of the result, even for those that no facet keeps.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array

Precision = type[np.float32] | type[np.float64]

_MAP_LIMIT = np.float32(65535)
_NEAR = np.float64(0.1)
_NEAR_IN_A_CUT = np.float32(0.1)  # slightly more than _NEAR: only here does the engine round it
_FLAT_ENOUGH = 16  # SUBDIVIDE_DISTANCE: how far a curve may be from the chord that replaces it
_NONE = -1  # in place of a plane's number
_MAX_BORDERS = 26
_SAME_NORMAL = np.float64(0.0001)  # NORMAL_EPSILON
_SAME_PLANE = np.array([_SAME_NORMAL, _SAME_NORMAL, _SAME_NORMAL, 0.02])  # and DIST_EPSILON
_EDGE_PLANE_HEIGHT = 4  # how far above the surface an edge plane's third point is
_TOO_SHORT = 0.5  # an edge or a normal that is shorter makes no bevel
_AXES = np.array([[-1, 0, 0], [1, 0, 0], [0, -1, 0], [0, 1, 0], [0, 0, -1], [0, 0, 1]], np.float32)


def _dot(a: Array, b: Array) -> Array:
    """`DotProduct`, along the last axis. A plane stands for its normal."""
    products = a[..., :3] * b[..., :3]
    total: Array = products[..., 0] + products[..., 1] + products[..., 2]
    return total


def _cross(a: Array, b: Array, precision: Precision) -> Array:
    """`CrossProduct`, along the last axis."""
    a = a.astype(precision)
    following = [1, 2, 0]
    last = [2, 0, 1]
    product: Array = a.take(following, -1) * b.take(last, -1) - a.take(last, -1) * b.take(following, -1)
    return product.astype(np.float32)


def _normalise(vectors: Array, precision: Precision) -> tuple[Array, Array]:
    """Directions and lengths, as `VectorNormalize` gives them: it multiplies by a reciprocal for both."""
    square = _dot(vectors.astype(precision), vectors)
    scale = 1 / np.sqrt(np.where(square == 0, 1, square))
    return (vectors * scale[..., None]).astype(np.float32), (square * scale).astype(np.float32)


def _plane_distance(points: Array, planes: Array, precision: Precision) -> Array:
    """The signed distances of points in front of planes."""
    above: Array = _dot(points.astype(precision), planes) - planes[..., 3]
    return above


def _base_winding(plane: Array, precision: Precision) -> Array:
    """`BaseWindingForPlane`: a square on the plane that is larger than any map."""
    normal = plane[:3]
    up: Array = np.array([1, 0, 0] if abs(normal).argmax() == 2 else [0, 0, 1], precision)
    up, _ = _normalise((up + normal.astype(precision) * -_dot(up, normal)).astype(np.float32), precision)
    centre = normal * plane[3]
    right = _cross(up, normal, precision) * _MAP_LIMIT
    up = up * _MAP_LIMIT
    return np.array([centre - right + up, centre + right + up, centre + right - up, centre - right - up])


def _chop_winding(winding: Array, plane: Array, precision: Precision) -> Array:
    """`ChopWindingInPlace`: the part of the winding that is in front of the plane."""
    distances = _plane_distance(winding, plane, precision)
    front = (distances > _NEAR_IN_A_CUT).tolist()
    behind = (distances < -_NEAR_IN_A_CUT).tolist()
    if not any(front):
        return winding[:0]
    distances = distances.astype(np.float32).astype(precision)  # they are stored as binary32 meanwhile
    winding = winding.astype(precision)
    kept = []
    for this, point in enumerate(winding):
        following = (this + 1) % len(winding)
        if not behind[this]:
            kept.append(point)
        if (front[this] and behind[following]) or (behind[this] and front[following]):
            share = distances[this] / (distances[this] - distances[following])
            crossing = point + share * (winding[following] - point)
            kept.append(np.where(abs(plane[:3]) == 1, plane[:3] * plane[3], crossing))
    return np.array(kept, np.float32)


def _winding_bounds(winding: Array) -> tuple[Array, Array]:
    """`WindingBounds`. Between 0 and -0 the first wins, and that sign reaches a trace's result."""
    axes = np.arange(3)
    return winding[winding.argmin(axis=0), axes], winding[winding.argmax(axis=0), axes]


class PatchGrid(NamedTuple):
    """A coarse grid of points on a patch's curve (`cGrid_t`)."""

    points: Array  # (I, J, 3)
    closed: tuple[bool, bool]  # along each index: does the last line of points lie on the first?


def subdivide(controls: Array) -> PatchGrid:
    """The grid for `controls`, which is (height, width, 3). Doing the width first decides the rounding."""
    across, closed_across = _refine(controls.swapaxes(0, 1))
    points, closed_down = _refine(across.swapaxes(0, 1))
    return PatchGrid(points, (closed_down, closed_across))


def _refine(lines: Array) -> tuple[Array, bool]:
    """`CM_SubdivideGridColumns`, `CM_RemoveDegenerateColumns` and `CM_SetGridWrapWidth`."""
    kept = [lines[0]]
    for first in range(0, len(lines) - 2, 2):
        for line in _chord_ends(*lines[first : first + 3]):
            if not _coincide(kept[-1], line):
                kept.append(line)
    return np.array(kept), _coincide(lines[0], lines[-1])


def _chord_ends(start: Array, control: Array, end: Array) -> list[Array]:
    """Halve a bundle of quadratic curves until all are flat enough (`CM_NeedsSubdivision`); list the ends."""
    before = (start + control) / 2
    after = (control + end) / 2
    middle = (before + after) / 2
    bulge = middle - (start + end) / 2
    if not (np.sqrt(_dot(bulge, bulge)) >= _FLAT_ENOUGH).any():
        return [end]
    return _chord_ends(start, before, middle) + _chord_ends(middle, after, end)


def _coincide(one: Array, other: Array) -> bool:
    return not (abs(one - other) > _NEAR).any()


class BorderPlane(NamedTuple):
    """A border while its facet is being made. `inward` says that `plane` faces into the facet."""

    plane: Array
    inward: bool

    @property
    def outward(self) -> Array:
        """The plane, turned to face out of the facet."""
        return -self.plane if self.inward else self.plane


class _Planes:
    """The planes of one patch, by number."""

    def __init__(self, precision: Precision) -> None:
        self.precision = precision
        self.rows: Array = np.zeros((0, 4), np.float32)

    def through(self, a: Array, b: Array, c: Array) -> int:
        """`CM_FindPlane`: the number of a plane through three points, or _NONE if they are in line."""
        normal, length = _normalise(_cross(c - a, b - a, self.precision), self.precision)
        if length == 0:
            return _NONE
        distances = _plane_distance(np.array([a, b, c])[:, None], self.rows, np.float32)  # in both engines
        misses = (abs(distances) > _NEAR).any(axis=0)
        fits = ~(misses | (_dot(normal, self.rows) < 0))
        if fits.any():
            return int(fits.argmax())
        return self._add(np.append(normal, _dot(a.astype(self.precision), normal)).astype(np.float32))

    def edge_plane(self, a: Array, b: Array, foot: Array, surface: int) -> int:
        """`CM_EdgePlaneNum`: the plane that stands on `surface` from a to b. `foot` is one of the two."""
        if surface == _NONE:
            return _NONE
        return self.through(a, b, foot + self.rows[surface, :3] * _EDGE_PLANE_HEIGHT)

    def bevel(self, plane: Array) -> BorderPlane:
        """`CM_FindPlane2`: an earlier plane that is nearly this one or its opposite, or else this one."""
        same = _alike(self.rows, plane)
        opposite = _alike(self.rows, -plane)
        if not (same | opposite).any():
            self._add(plane)
            return BorderPlane(plane, False)
        first = (same | opposite).argmax()
        return BorderPlane(self.rows[first].copy(), not same[first])

    def _add(self, plane: Array) -> int:
        self.rows = np.vstack([self.rows, plane])
        return len(self.rows) - 1


def _alike(planes: Array, plane: Array) -> Array:
    """`CM_PlaneEqual`, without its test of the opposite plane."""
    return np.asarray((abs(planes - plane) < _SAME_PLANE).all(axis=-1))


def facets_of(grid: PatchGrid, precision: Precision) -> list[tuple[Array, list[BorderPlane]]]:
    """`CM_PatchCollideFromGrid`: each facet's surface plane and borders."""
    planes = _Planes(precision)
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
            if bevelled := _all_borders(planes, face, planes.rows[borders], np.array(corners)):
                facets.append((face, bevelled))
    return facets


def _corners(grid: PatchGrid, i: int, j: int) -> list[Array]:
    return [grid.points[i, j], grid.points[i + 1, j], grid.points[i + 1, j + 1], grid.points[i, j + 1]]


def _pieces(
    planes: _Planes, grid: PatchGrid, halves: Array, i: int, j: int
) -> Iterator[tuple[int, list[int], list[Array]]]:
    """A cell as one quadrilateral or two triangles, each with its surface, borders and corners.

    This must be lazy, as the first triangle's bevels are made before the second's edge plane.
    """
    a, b, c, d = _corners(grid, i, j)
    abc, cda = halves[i, j].tolist()

    def border(cell: tuple[int, int], half: int, start: Array, end: Array, foot: Array) -> int:
        """The plane of the triangle across this edge if the surface bends there, or else an edge plane."""
        own, other = (abc, cda) if half == 0 else (cda, abc)
        exists = all(grid.closed[k] or 0 <= cell[k] < halves.shape[k] for k in (0, 1))
        beside = halves[cell[0] % halves.shape[0], cell[1] % halves.shape[1], 1 - half] if exists else _NONE
        if beside not in (_NONE, own):
            return int(beside)
        return planes.edge_plane(start, end, foot, other if own == _NONE else own)

    def diagonal(own: int, other: int, far_border: int, start: Array, end: Array) -> int:
        if other != _NONE:
            return other
        return far_border if far_border != _NONE else planes.edge_plane(start, end, start, own)

    ab = border((i, j - 1), 0, a, b, foot=a)
    cd = border((i, j + 1), 1, c, d, foot=d)
    da = border((i - 1, j), 1, d, a, foot=a)
    bc = border((i + 1, j), 0, b, c, foot=b)
    if abc == cda:
        yield abc, [ab, bc, cd, da], [a, b, c, d]
    else:
        yield abc, [ab, bc, diagonal(abc, cda, cd, c, a)], [a, b, c]
        yield cda, [cd, da, diagonal(cda, abc, ab, a, c)], [c, d, a]


def _all_borders(planes: _Planes, face: Array, sides: Array, corners: Array) -> list[BorderPlane]:
    """A facet's borders with its bevels, or none if `sides` do not enclose a sensible polygon.

    This is `CM_SetBorderInward`, `CM_ValidateFacet` and `CM_AddFacetBevels`.
    """
    borders = []
    precision = planes.precision
    winding = _base_winding(face, precision)
    for plane in sides:
        distances = _plane_distance(corners, plane, precision)
        in_front = (distances > _NEAR).any()
        behind = (distances < -_NEAR).any()
        inward = bool(in_front and not behind)
        borders.append(BorderPlane(plane, inward))
        # Subtracting from zero, as the engine does here, never gives -0.
        inside = plane if inward else np.append(0 - plane[:3], -plane[3])
        winding = _chop_winding(winding, inside, precision)
        if not (in_front or behind) or not len(winding):
            return []
    low, high = _winding_bounds(winding)
    if ((high - low > _MAP_LIMIT) | (low >= _MAP_LIMIT) | (high <= -_MAP_LIMIT)).any():
        return []

    def wanted(plane: Array) -> bool:
        present = np.array([face, *(border.plane for border in borders)])
        return len(borders) < _MAX_BORDERS and not (_alike(present, plane) | _alike(present, -plane)).any()

    axial_dists = np.column_stack([-low, high]).ravel()
    for plane in np.column_stack([_AXES, axial_dists]):
        if wanted(plane):
            borders.append(planes.bevel(plane))
    for plane in _edge_bevels(winding, precision):
        if wanted(plane):
            bevel = planes.bevel(plane)
            if len(_chop_winding(winding, -bevel.outward, precision)):
                borders.append(bevel)
    return [*borders, BorderPlane(face, True)][:_MAX_BORDERS]


def _edge_bevels(winding: Array, precision: Precision) -> Array:
    """The planes that contain a non-axial edge and an axis, and have the whole winding behind them."""
    along, lengths = _normalise(winding - np.roll(winding, -1, axis=0), precision)
    slanted = ~(lengths < _TOO_SHORT) & ~(abs(abs(along) - 1) < _SAME_NORMAL).any(axis=1)
    normals, sines = _normalise(_cross(along[slanted, None], _AXES, precision), precision)
    dists = _dot(winding[slanted, None].astype(precision), normals).astype(np.float32)
    bevels = np.dstack([normals, dists])[~(sines < _TOO_SHORT)]
    touching: Array = bevels[~(_plane_distance(winding[:, None], bevels, precision) > _NEAR).any(axis=0)]
    return touching
