"""The faces of convex solids that are given by their planes, all cut at once."""

from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.geometry.facets import ROUNDING, Shape, dots, runs
from verimove.geometry.polygons import Polygons
from verimove.geometry.triangles import distinct

MAX_SIDES = 1 << 10  # of one brush
MAX_PAIRS = 1 << 26  # of sides of one brush, summed over all
_HAIR = 1 / 32  # in a map's units; its compiler moves planes by less
_MARGIN = 1.0


class Sides(NamedTuple):
    """Those of a brush are consecutive. It is where normal · point <= dist for each."""

    brush: Array
    normal: Array
    dist: Array

    def only(self, chosen: Array) -> "Sides":
        return Sides(self.brush[chosen], self.normal[chosen], self.dist[chosen])


def faces(sides: Sides, bounds: Array) -> Shape:
    """`bounds` has the least and greatest corner of each brush.

    A map's bevels should only touch their brush, but being rounded they shave its edges, which would
    leave a groove between flush brushes. They are left out wherever the brush hardly grows by that.
    """
    check_size(sides)
    sides = sides.only(distinct(np.column_stack([sides.brush, sides.normal + 0.0, sides.dist + 0.0]))[0])
    rough = cut(sides, bounds)
    wide = _widths(rough, sides) > _HAIR
    plain = cut(sides.only(wide), bounds)
    plain = Polygons(np.flatnonzero(wide)[plain.side], plain.point)
    before, after = (_extents(each, sides, len(bounds)) for each in (rough, plain))
    enough = np.bincount(sides.brush[wide], minlength=len(bounds)) >= 4
    kept = (enough & (after <= before + _HAIR).all(1))[sides.brush]
    return _solids(_joined([plain.only(kept[plain.side]), rough.only(~kept[rough.side])]), sides)


def check_size(sides: Sides) -> None:
    counts = np.bincount(sides.brush, minlength=1)
    if counts.max() > MAX_SIDES or counts @ counts > MAX_PAIRS:
        raise BadInput(f"its brushes are past the limit of {MAX_SIDES} sides each, or of {MAX_PAIRS} pairs")


def _joined(parts: list[Polygons]) -> Polygons:
    whole = Polygons(*map(np.concatenate, zip(*parts, strict=True)))
    return whole.only(whole.side.argsort(kind="stable"))


def cut(sides: Sides, bounds: Array) -> Polygons:
    """Each side, cut by every plane of its brush."""
    counts = np.bincount(sides.brush, minlength=len(bounds))
    first = (counts.cumsum() - counts)[sides.brush]
    count = counts[sides.brush]
    slack = (ROUNDING * abs(bounds).max((1, 2)))[sides.brush]
    polygons = _sheets(sides, bounds)
    done = []
    for turn in range(count.max(initial=0)):
        if (finished := count[polygons.side] == turn).any():
            done.append(polygons.only(finished))
            polygons = polygons.only(~finished)
        knife = first[polygons.side] + turn
        polygons = polygons.clipped(sides.normal[knife], sides.dist[knife], slack[polygons.side])
    return _strictly_convex(_joined([*done, polygons]), sides, slack)


def _strictly_convex(polygons: Polygons, sides: Sides, slack: Array) -> Polygons:
    """Without corners at which the outline does not turn, and sides that have no area."""
    while True:
        polygons = polygons.only(np.bincount(polygons.side)[polygons.side] >= 3)
        following = polygons.following()
        edges = polygons.point[following] - polygons.point
        chords = edges + edges[following]
        turns = dots(np.cross(edges, chords), sides.normal[polygons.side])
        straight = following[turns <= slack[polygons.side] * np.sqrt(dots(chords, chords))]
        if not len(straight):
            return polygons
        kept = np.ones(len(following), bool)  # one from each side at a time, since its twin may then turn
        kept[straight[polygons.only(straight).starts()]] = False
        polygons = polygons.only(kept)


def _sheets(sides: Sides, bounds: Array) -> Polygons:
    """For each side, a parallelogram in its plane that reaches past its brush."""
    side = np.arange(len(sides.dist))
    axis = abs(sides.normal).argmax(1)
    lean = sides.normal[side, axis]
    box = bounds[sides.brush] + [[-_MARGIN], [_MARGIN]]
    u, v = ((axis + np.where(lean > 0, step, -step)) % 3 for step in (1, 2))
    points = np.zeros((len(side), 4, 3))
    for corner, (far_u, far_v) in enumerate([(0, 0), (1, 0), (1, 1), (0, 1)]):
        points[side, corner, u], points[side, corner, v] = box[side, far_u, u], box[side, far_v, v]
        points[side, corner, axis] = (sides.dist - dots(points[:, corner], sides.normal)) / lean
    return Polygons(side.repeat(4), points.reshape(-1, 3))


def _widths(polygons: Polygons, sides: Sides) -> Array:
    """Twice each side's area over its perimeter, which is about its width if it is thin."""
    count = len(sides.dist)
    starts = polygons.starts()
    arms = polygons.point - polygons.point[starts].repeat(np.diff(starts, append=len(polygons.side)), 0)
    edges = arms[polygons.following()] - arms
    areas = np.bincount(polygons.side, dots(np.cross(arms, edges), sides.normal[polygons.side]), count)
    perimeters = np.bincount(polygons.side, np.sqrt(dots(edges, edges)), count)
    return np.asarray(areas / np.where(perimeters > 0, perimeters, 1))


def _extents(polygons: Polygons, sides: Sides, count: int) -> Array:
    """How far each brush reaches along each axis, both ways."""
    extents = np.full((count, 6), -np.inf)
    brush = sides.brush[polygons.side]
    starts = np.flatnonzero(np.diff(brush, prepend=-1))
    extents[brush[starts]] = np.maximum.reduceat(np.hstack([polygons.point, -polygons.point]), starts)
    return extents


def _solids(polygons: Polygons, sides: Sides) -> Shape:
    """Without the brushes that have no volume."""
    starts = polygons.starts()
    side = polygons.side[starts]
    sizes = np.diff(starts, append=len(polygons.side))
    counts = np.bincount(sides.brush[side])
    closed = counts[sides.brush[side]] >= 4
    vertices = polygons.point[runs(starts[closed], sizes[closed])] + 0.0
    return Shape(vertices, sizes[closed], sides.normal[side[closed]], counts[counts >= 4].tolist())
