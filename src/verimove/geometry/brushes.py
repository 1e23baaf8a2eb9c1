"""From planes to polygons and corners. A brush is a convex solid: all that lies behind each of its sides.

Polygons are found by Sutherland-Hodgman clipping, vectorised over all the sides of all the brushes.
"""

import itertools
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.geometry.facets import ROUNDING, FacetGroup
from verimove.geometry.rows import distinct, dots, run_starts, runs

MIN_SIDES = 4  # of a solid that has a volume
MAX_SIDES = 1 << 10  # of one brush
MAX_PAIRS = 1 << 26  # of sides of one brush, summed over all brushes
_SLIVER = 1 / 32  # in a map's units; a map compiler's rounding moves planes by less
_MARGIN = 1.0  # how far a side's first polygon reaches past its brush
_MIN_DETERMINANT = 1e-9  # of three unit normals whose planes meet in a point


class Polygons(NamedTuple):
    """Many convex polygons, with a row for each corner. The corners of one are consecutive, and in order."""

    side: Array  # the number of the corner's polygon
    point: Array

    def only(self, chosen: Array) -> "Polygons":
        """The corners that a mask or an array of indices chooses."""
        return Polygons(self.side[chosen], self.point[chosen])

    def starts(self) -> Array:
        """The row of each polygon's first corner."""
        return np.flatnonzero(np.diff(self.side, prepend=-1))

    def following(self) -> Array:
        """For each corner, the row of the next one round its polygon."""
        following = np.arange(1, len(self.side) + 1)
        starts = self.starts()
        following[starts - 1] = np.roll(starts, 1)
        return following

    def clipped(self, normal: Array, dist: Array, slack: Array | float) -> "Polygons":
        """What lies behind a plane, which is given for each corner. A cut by an axial plane is exact.

        A corner within `slack` of the plane counts as on it.
        """
        height = dots(self.point, normal) - dist
        height[abs(height) <= slack] = 0
        following = self.following()
        crosses = height * height[following] < 0
        a = np.flatnonzero(crosses)
        b = following[crosses]
        share = height[a] / (height[a] - height[b])
        cuts = self.point[a] + share[:, None] * (self.point[b] - self.point[a])
        axial = (normal[a] != 0) & (np.count_nonzero(normal[a], 1) == 1)[:, None]
        copies = (height <= 0).astype(int) + crosses  # a row if it is kept, and one for a cut after it
        result = Polygons(self.side.repeat(copies), self.point.repeat(copies, 0))
        result.point[copies.cumsum()[a] - 1] = np.divide(dist[a, None], normal[a], out=cuts, where=axial)
        return result


class Sides(NamedTuple):
    """The sides of many brushes, with those of one brush consecutive. Inside, normal · point <= dist."""

    brush: Array
    normal: Array
    dist: Array

    def only(self, chosen: Array) -> "Sides":
        """The sides that a mask or an array of indices chooses."""
        return Sides(self.brush[chosen], self.normal[chosen], self.dist[chosen])


def clip_all(
    polygons: Polygons, normals: Array, dists: Array, first: Array, count: Array, slack: Array
) -> Polygons:
    """Clip each polygon p by the `count[p]` planes from `first[p]` on, with the tolerance `slack[p]`."""
    done = []
    for step in range(count.max(initial=0)):
        finished = count[polygons.side] == step
        if finished.any():
            done.append(polygons.only(finished))
            polygons = polygons.only(~finished)
        plane = first[polygons.side] + step
        polygons = polygons.clipped(normals[plane], dists[plane], slack[polygons.side])
    return _joined([*done, polygons])


def cut(sides: Sides, bounds: Array) -> Polygons:
    """The polygon of each side that has an area. `bounds` has the AABB of each brush, as (n, 2, 3)."""
    counts = np.bincount(sides.brush, minlength=len(bounds))
    first = run_starts(counts)[sides.brush]
    slack = (ROUNDING * abs(bounds).max((1, 2)))[sides.brush]
    polygons = _base_polygons(sides, bounds)
    polygons = clip_all(polygons, sides.normal, sides.dist, first, counts[sides.brush], slack)
    return _strictly_convex(polygons, sides, slack)


def brush_facets(sides: Sides, bounds: Array) -> FacetGroup:
    """The faces of a map's brushes, whose AABBs are `bounds`.

    Bevels should only touch their brush, but they are rounded, so they shave its edges. That would leave a
    groove between flush brushes. So sides that are slivers are left out, if the brush hardly grows by that.
    """
    check_size(sides)
    # Adding 0.0, here and elsewhere, turns -0.0 into 0.0.
    firsts, _ = distinct(np.column_stack([sides.brush, sides.normal + 0.0, sides.dist + 0.0]))
    sides = sides.only(firsts)
    bevelled = cut(sides, bounds)
    wide = _widths(bevelled, sides) > _SLIVER
    plain = cut(sides.only(wide), bounds)
    plain = Polygons(np.flatnonzero(wide)[plain.side], plain.point)
    closed = np.bincount(sides.brush[wide], minlength=len(bounds)) >= MIN_SIDES
    hardly_grows = _extents(plain, sides, len(bounds)) <= _extents(bevelled, sides, len(bounds)) + _SLIVER
    use_plain = (closed & hardly_grows.all(1))[sides.brush]
    chosen = [plain.only(use_plain[plain.side]), bevelled.only(~use_plain[bevelled.side])]
    return _solids(_joined(chosen), sides)


def check_size(sides: Sides) -> None:
    """Raise BadInput if clipping these sides would take too long."""
    counts = np.bincount(sides.brush, minlength=1)
    if counts.max() > MAX_SIDES or counts @ counts > MAX_PAIRS:
        raise BadInput(f"its brushes are past the limit of {MAX_SIDES} sides each, or of {MAX_PAIRS} pairs")


def triples(count: int) -> Array:
    """Every choice of three numbers below `count`, as (3, n)."""
    return np.array(list(itertools.combinations(range(count), 3))).T


def corner_points(planes: Array, slack: float) -> Array:
    """Each point where three planes (nx, ny, nz, dist) meet, unless it is over `slack` in front of another.

    Unlike clipping, this keeps points just outside the brush. The bevels of a built map, and so its hash,
    depend on those.
    """
    a, b, c = planes[triples(len(planes))]
    bc, ca, ab = (np.cross(u[:, :3], v[:, :3]) for u, v in ((b, c), (c, a), (a, b)))
    determinant = dots(a, bc)
    meet = abs(determinant) > _MIN_DETERMINANT
    points: Array = (bc * a[:, 3:] + ca * b[:, 3:] + ab * c[:, 3:])[meet] / determinant[meet, None]
    for plane in planes:
        points = points[dots(points, plane) <= plane[3] + slack]
    return points


def _joined(parts: list[Polygons]) -> Polygons:
    whole = Polygons(*map(np.concatenate, zip(*parts, strict=True)))
    return whole.only(whole.side.argsort(kind="stable"))


def _strictly_convex(polygons: Polygons, sides: Sides, slack: Array) -> Polygons:
    """Drop the corners at which an outline does not turn, and the polygons that have no area."""
    while True:
        polygons = polygons.only(np.bincount(polygons.side)[polygons.side] >= 3)
        following = polygons.following()
        edges = polygons.point[following] - polygons.point
        chords = edges + edges[following]
        turns = dots(np.cross(edges, chords), sides.normal[polygons.side])
        straight = following[turns <= slack[polygons.side] * np.sqrt(dots(chords, chords))]
        if not len(straight):
            return polygons
        # Drop one from each polygon at a time: of two corners that coincide, the other may then turn.
        kept = np.ones(len(following), bool)
        kept[straight[polygons.only(straight).starts()]] = False
        polygons = polygons.only(kept)


def _base_polygons(sides: Sides, bounds: Array) -> Polygons:
    """For each side, a parallelogram in its plane that reaches past its brush."""
    side = np.arange(len(sides.dist))
    axis = abs(sides.normal).argmax(1)
    major = sides.normal[side, axis]
    box = bounds[sides.brush] + [[-_MARGIN], [_MARGIN]]
    u, v = ((axis + np.where(major > 0, step, -step)) % 3 for step in (1, 2))
    points = np.zeros((len(side), 4, 3))
    for corner, (far_u, far_v) in enumerate([(0, 0), (1, 0), (1, 1), (0, 1)]):
        points[side, corner, u] = box[side, far_u, u]
        points[side, corner, v] = box[side, far_v, v]
        points[side, corner, axis] = (sides.dist - dots(points[:, corner], sides.normal)) / major
    return Polygons(side.repeat(4), points.reshape(-1, 3))


def _widths(polygons: Polygons, sides: Sides) -> Array:
    """Twice each side's area over its perimeter, which is about its width if it is thin."""
    count = len(sides.dist)
    starts = polygons.starts()
    spokes = polygons.point - polygons.point[starts].repeat(np.diff(starts, append=len(polygons.side)), 0)
    edges = spokes[polygons.following()] - spokes
    areas = np.bincount(polygons.side, dots(np.cross(spokes, edges), sides.normal[polygons.side]), count)
    perimeters = np.bincount(polygons.side, np.sqrt(dots(edges, edges)), count)
    return np.asarray(areas / np.where(perimeters > 0, perimeters, 1))


def _extents(polygons: Polygons, sides: Sides, count: int) -> Array:
    """How far each brush reaches along each axis, both ways."""
    extents = np.full((count, 6), -np.inf)
    brush = sides.brush[polygons.side]
    starts = np.flatnonzero(np.diff(brush, prepend=-1))
    extents[brush[starts]] = np.maximum.reduceat(np.hstack([polygons.point, -polygons.point]), starts)
    return extents


def _solids(polygons: Polygons, sides: Sides) -> FacetGroup:
    """The polygons as facets, without those of brushes that have no volume."""
    starts = polygons.starts()
    side = polygons.side[starts]
    sizes = np.diff(starts, append=len(polygons.side))
    counts = np.bincount(sides.brush[side])
    closed = counts[sides.brush[side]] >= MIN_SIDES
    vertices = polygons.point[runs(starts[closed], sizes[closed])] + 0.0
    faces = counts[counts >= MIN_SIDES].tolist()
    return FacetGroup(vertices, sizes[closed], sides.normal[side[closed]], faces)
