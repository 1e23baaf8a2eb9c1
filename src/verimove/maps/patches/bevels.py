"""A facet's planes: the list that a patch's facets share, a facet's winding, and its bevels.

A plane is a `Vec` with its distance in `w`. A *winding* is a convex polygon. A *bevel* is an extra plane that
only touches the facet, and stops a swept box at its edges.
"""

from typing import Annotated

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Inline, Int64, Ptr, Struct, Vec
from verimove.lowlevel.vectors import all_lanes, any_lane, cross, dot, f32, splat, where, with_lane, zero
from verimove.lowlevel.wide import narrow
from verimove.maps.engines import precise
from verimove.maps.vector_math import normalize

MAX_PLANES = 4096
MAX_BORDERS = 26
MAX_MAP_BOUNDS = f32(65535)
NO_PLANE = -1
ON_EPSILON = 0.1  # a double: a point that is no further from a plane is on it
_CHOP_EPSILON = f32(0.1)  # the same for `ChopWindingInPlace`, to which it is passed as binary32
# The engine compares with the doubles 0.0001 and 0.02. These lie just below them, so its < is <= here.
_NORMAL_EPSILON = f32(0.0001)
_DIST_EPSILON = f32(0.02)
_MIN_LENGTH = f32(0.5)  # of an edge, or of its cross product with an axis, that gets a bevel


class PlaneList(Struct):
    """A patch's planes. A new plane near an old one becomes the old one, so their order matters."""

    planes: Annotated[Ptr[Vec], Inline(MAX_PLANES)]
    count: int
    overflowed: bool
    comparisons: Int64  # over the whole map, so that the time to load one can be limited


class PatchFacet(Struct):
    """`facet_t`: what lies behind a surface plane and inside some borders. Planes are in a `PlaneList`."""

    surface: int
    count: int  # of borders, bevels included
    borders: Annotated[Ptr[int], Inline(MAX_BORDERS)]
    inward: Annotated[Ptr[bool], Inline(MAX_BORDERS)]  # the border's normal points into the facet


class Winding(Struct):
    """`winding_t`."""

    corners: Annotated[Ptr[Vec], Inline(64)]  # a cut at most doubles the four, and there are four cuts
    count: int


@inline
def height_above(plane: Vec, point: Vec) -> float:
    """The point's signed distance in front of the plane, in the engine's precision."""
    return dot(precise(point), plane) - plane.w


@kernel
def _direction(v: Vec) -> tuple[Vec, float]:
    """`VectorNormalize`, or Quake3e's `VectorNormalizeDP`."""
    direction, size = normalize(precise(v))
    return narrow(direction), f32(size)


@inline
def _cross(u: Vec, v: Vec) -> Vec:
    """`CrossProduct`, or Quake3e's `CrossProductDP`."""
    return narrow(cross(precise(u), v))


@inline
def _plane_at(normal: Vec, point: Vec) -> Vec:
    return with_lane(normal, 3, f32(dot(precise(point), normal)))


@inline
def _is_near(plane: Vec, other: Vec) -> bool:
    """`CM_PlaneEqual`, for one way round."""
    return all_lanes(abs(plane - other) <= with_lane(splat(_NORMAL_EPSILON), 3, _DIST_EPSILON))


@inline
def _append(known: PlaneList, plane: Vec) -> int:
    if known.count == MAX_PLANES:
        known.overflowed = True
    else:
        known.planes[known.count] = plane
        known.count += 1
    return known.count - 1


@kernel
def plane_through(known: PlaneList, a: Vec, b: Vec, c: Vec) -> int:
    """`CM_FindPlane`: the number of a plane through a clockwise triangle, or NO_PLANE if it has no area."""
    normal, size = _direction(_cross(c - a, b - a))
    if size == f32(0):
        return NO_PLANE
    known.comparisons += known.count
    for number in range(known.count):
        old = known.planes[number]
        if dot(normal, old) >= f32(0):
            # These heights are binary32 in both engines.
            furthest = max(abs(dot(a, old) - old.w), abs(dot(b, old) - old.w), abs(dot(c, old) - old.w))
            if furthest <= ON_EPSILON:
                return number
    return _append(known, _plane_at(normal, a))


@inline
def _plane_like(known: PlaneList, plane: Vec) -> tuple[int, bool]:
    """`CM_FindPlane2`: the number of a plane near this one, and whether it faces the other way."""
    known.comparisons += known.count
    for number in range(known.count):
        if _is_near(known.planes[number], plane):
            return number, False
        if _is_near(known.planes[number], -plane):
            return number, True
    return _append(known, plane), False


@inline
def _facing_in(known: PlaneList, number: int, inward: bool) -> Vec:
    return known.planes[number] if inward else -known.planes[number]


@inline
def _base_winding(winding: Winding, plane: Vec) -> None:
    """`BaseWindingForPlane`: a square in the plane, as large as any map."""
    normal = with_lane(plane, 3, f32(0))
    level = abs(normal.z) > max(abs(normal.x), abs(normal.y))
    up = with_lane(zero(), 0 if level else 2, f32(1))
    up, _ = _direction(narrow(up + precise(normal) * -dot(precise(up), normal)))
    right = _cross(up, normal) * MAX_MAP_BOUNDS
    up = up * MAX_MAP_BOUNDS
    centre = normal * plane.w
    winding.corners[0] = centre - right + up
    winding.corners[1] = centre + right + up
    winding.corners[2] = centre + right - up
    winding.corners[3] = centre - right - up
    winding.count = 4


@inline
def _side(height: float) -> int:
    """1 in front of a plane, -1 behind it, and 0 on it."""
    if height > _CHOP_EPSILON:
        return 1
    return -1 if height < -_CHOP_EPSILON else 0


@kernel
def _greatest_height(winding: Winding, plane: Vec) -> float:
    height = -MAX_MAP_BOUNDS
    for corner in range(winding.count):
        height = max(height, height_above(plane, winding.corners[corner]))
    return height


@inline
def _crossing(here: Vec, there: Vec, height: float, next_height: float) -> Vec:
    """Where an edge meets a plane. Both engines have rounded the heights of its ends to binary32."""
    share = precise(splat(height)) / (precise(splat(height)) - next_height)
    return narrow(here + (precise(there) - here) * share)


@inline
def _chop_winding(winding: Winding, plane: Vec) -> None:
    """`ChopWindingInPlace`: keep what is in front of the plane. It must round as the engine does."""
    if not _greatest_height(winding, plane) > _CHOP_EPSILON:
        winding.count = 0
        return
    kept = local(Winding)
    kept.count = 0
    for corner in range(winding.count):
        here = winding.corners[corner]
        there = winding.corners[(corner + 1) % winding.count]
        height = height_above(plane, here)
        next_height = height_above(plane, there)
        if _side(height) >= 0:
            kept.corners[kept.count] = here
            kept.count += 1
        if _side(height) * _side(next_height) < 0:
            crossing = _crossing(here, there, f32(height), f32(next_height))
            crossing = where(abs(plane) == f32(1), plane * plane.w, crossing)  # exact on an axial plane
            kept.corners[kept.count] = with_lane(crossing, 3, f32(0))
            kept.count += 1
    winding.count = kept.count
    for corner in range(kept.count):
        winding.corners[corner] = kept.corners[corner]


@kernel
def facet_winding(winding: Winding, known: PlaneList, facet: PatchFacet, ignored: int) -> None:
    """Cut the facet's outline from its surface, by each border but the plane `ignored`."""
    _base_winding(winding, known.planes[facet.surface])
    for border in range(facet.count):
        if facet.borders[border] != ignored:
            _chop_winding(winding, _facing_in(known, facet.borders[border], facet.inward[border]))


@kernel
def winding_bounds(winding: Winding) -> tuple[Vec, Vec]:
    """`WindingBounds`."""
    lo = splat(MAX_MAP_BOUNDS)
    hi = splat(-MAX_MAP_BOUNDS)
    for corner in range(winding.count):
        point = winding.corners[corner]
        lo = where(point < lo, point, lo)
        hi = where(point > hi, point, hi)
    return lo, hi


@inline
def add_border(facet: PatchFacet, number: int, inward: bool) -> None:
    """Give the facet one more border. The caller checks that there is room."""
    facet.borders[facet.count] = number
    facet.inward[facet.count] = inward
    facet.count += 1


@kernel
def _add_bevel(known: PlaneList, facet: PatchFacet, winding: Winding, plane: Vec, on_edge: bool) -> None:
    """Add a bevel, unless the facet has such a plane, or it is an edge's and would leave no winding."""
    for border in range(-1, facet.count):
        old = known.planes[facet.borders[border] if border >= 0 else facet.surface]
        if _is_near(old, plane) or _is_near(old, -plane):
            return
    if facet.count < MAX_BORDERS:
        number, inward = _plane_like(known, plane)
        if not on_edge or _greatest_height(winding, _facing_in(known, number, inward)) > _CHOP_EPSILON:
            add_border(facet, number, inward)


@inline
def _axial_normal(direction: int) -> Vec:
    """-x, +x, -y, +y, -z or +z, for the directions 0 to 5."""
    return with_lane(zero(), direction >> 1, f32(1 if direction & 1 else -1))


@inline
def add_bevels(known: PlaneList, facet: PatchFacet, winding: Winding) -> None:
    """`CM_AddFacetBevels`: the axial bevels, those along each edge that is not axial, and then the back."""
    lo, hi = winding_bounds(winding)
    for direction in range(6):
        dist = hi[direction >> 1] if direction & 1 else -lo[direction >> 1]
        _add_bevel(known, facet, winding, with_lane(_axial_normal(direction), 3, dist), False)
    for corner in range(winding.count):
        point = winding.corners[corner]
        edge, size = _direction(point - winding.corners[(corner + 1) % winding.count])
        if size < _MIN_LENGTH or any_lane(abs(abs(edge) - f32(1)) <= _NORMAL_EPSILON):
            continue
        for direction in range(6):
            normal, size = _direction(_cross(edge, _axial_normal(direction)))
            plane = _plane_at(normal, point)
            if size >= _MIN_LENGTH and _greatest_height(winding, plane) <= ON_EPSILON:
                _add_bevel(known, facet, winding, plane, True)
    if facet.count < MAX_BORDERS:
        add_border(facet, facet.surface, True)
