"""A patch's list of planes. A new plane near an old one becomes the old one, so the order matters.

A plane is a `Vec` with its distance in `w`.
"""

from typing import Annotated

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Inline, Int64, Ptr, Struct, Vec
from verimove.lowlevel.vectors import all_lanes, cross, dot, f32, splat, with_lane
from verimove.maps.geometry import normalize

MAX_PLANES = 4096
NO_PLANE = -1
# The game compares with the doubles 0.1, 0.0001 and 0.02. The first binary32 lies just above its double,
# and the other two just below theirs, which decides between < and <= here.
OFF_PLANE = f32(0.1)
SAME_NORMAL = f32(0.0001)
_SAME_DIST = f32(0.02)


class PlaneList(Struct):
    planes: Annotated[Ptr[Vec], Inline(MAX_PLANES)]
    count: int
    overflowed: bool
    effort: Int64  # planes compared, over the whole map


@inline
def height_above(plane: Vec, point: Vec) -> float:
    return dot(point, plane) - plane.w


@inline
def is_near(plane: Vec, other: Vec) -> bool:
    return all_lanes(abs(plane - other) <= with_lane(splat(SAME_NORMAL), 3, _SAME_DIST))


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
    """The number of a plane that holds a clockwise triangle, or NO_PLANE if the triangle has no area."""
    normal, size = normalize(cross(c - a, b - a))
    if size == f32(0):
        return NO_PLANE
    known.effort += known.count
    for number in range(known.count):
        old = known.planes[number]
        if dot(normal, old) >= f32(0):
            furthest = max(abs(height_above(old, a)), abs(height_above(old, b)), abs(height_above(old, c)))
            if furthest < OFF_PLANE:
                return number
    return _append(known, with_lane(normal, 3, dot(a, normal)))


@inline
def plane_like(known: PlaneList, plane: Vec) -> tuple[int, bool]:
    """The number of a plane near this one, and whether it faces the other way."""
    known.effort += known.count
    for number in range(known.count):
        if is_near(known.planes[number], plane):
            return number, False
        if is_near(known.planes[number], -plane):
            return number, True
    return _append(known, plane), False
