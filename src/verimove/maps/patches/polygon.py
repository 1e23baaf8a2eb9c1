"""A facet's outline, cut from a huge square as the game cuts it, rounding and all."""

from typing import Annotated

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec
from verimove.lowlevel.vectors import cross, dot, f32, splat, where, with_lane, zero
from verimove.maps.geometry import normalize
from verimove.maps.patches.planes import OFF_PLANE, height_above

MAP_EDGE = f32(65535)


class Polygon(Struct):
    corners: Annotated[Ptr[Vec], Inline(64)]  # a cut at most doubles the four, and there are four cuts
    count: int


@inline
def cover(polygon: Polygon, plane: Vec) -> None:
    """Make the polygon a square in the plane, as large as any map."""
    normal = with_lane(plane, 3, f32(0))
    level = abs(normal.z) > max(abs(normal.x), abs(normal.y))
    up = with_lane(zero(), 0 if level else 2, f32(1))
    up, _ = normalize(up + normal * -dot(up, normal))
    right = cross(up, normal) * MAP_EDGE
    up = up * MAP_EDGE
    centre = normal * plane.w
    polygon.corners[0] = centre - right + up
    polygon.corners[1] = centre + right + up
    polygon.corners[2] = centre + right - up
    polygon.corners[3] = centre - right - up
    polygon.count = 4


@inline
def _side(height: float) -> int:
    return int(height > OFF_PLANE) - int(height < -OFF_PLANE)


@kernel
def highest(polygon: Polygon, plane: Vec) -> float:
    height = -MAP_EDGE
    for corner in range(polygon.count):
        height = max(height, height_above(plane, polygon.corners[corner]))
    return height


@inline
def keep_front(polygon: Polygon, plane: Vec) -> None:
    kept = local(Polygon)
    kept.count = 0
    for corner in range(polygon.count if highest(polygon, plane) > OFF_PLANE else 0):
        here = polygon.corners[corner]
        there = polygon.corners[(corner + 1) % polygon.count]
        height = height_above(plane, here)
        next_height = height_above(plane, there)
        if _side(height) >= 0:
            kept.corners[kept.count] = here
            kept.count += 1
        if _side(height) * _side(next_height) < 0:
            crossing = here + (there - here) * (height / (height - next_height))
            crossing = where(abs(plane) == f32(1), plane * plane.w, crossing)  # exact on an axial plane
            kept.corners[kept.count] = with_lane(crossing, 3, f32(0))
            kept.count += 1
    polygon.count = kept.count
    for corner in range(kept.count):
        polygon.corners[corner] = kept.corners[corner]


@kernel
def bounds(polygon: Polygon) -> tuple[Vec, Vec]:
    lo = splat(MAP_EDGE)
    hi = splat(-MAP_EDGE)
    for corner in range(polygon.count):
        point = polygon.corners[corner]
        lo = where(point < lo, point, lo)
        hi = where(point > hi, point, hi)
    return lo, hi
