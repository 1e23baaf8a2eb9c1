"""A facet, and the extra planes that stop a box at its edges."""

from typing import Annotated

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec
from verimove.lowlevel.vectors import any_lane, cross, dot, f32, with_lane, zero
from verimove.maps.geometry import normalize
from verimove.maps.patches.planes import OFF_PLANE, SAME_NORMAL, PlaneList, is_near, plane_like
from verimove.maps.patches.polygon import Polygon, bounds, highest

MAX_BORDERS = 26


class Facet(Struct):
    """A flat piece of a patch: what lies behind its surface plane and inside its borders."""

    surface: int
    count: int
    borders: Annotated[Ptr[int], Inline(MAX_BORDERS)]
    inward: Annotated[Ptr[bool], Inline(MAX_BORDERS)]  # the plane's normal points into the facet


@inline
def facing_in(known: PlaneList, number: int, inward: bool) -> Vec:
    return known.planes[number] if inward else -known.planes[number]


@inline
def add_border(facet: Facet, number: int, inward: bool) -> None:
    facet.borders[facet.count] = number
    facet.inward[facet.count] = inward
    facet.count += 1


@kernel
def _add_bevel(known: PlaneList, facet: Facet, outline: Polygon, plane: Vec, on_edge: bool) -> None:
    for border in range(-1, facet.count):
        old = known.planes[facet.borders[border] if border >= 0 else facet.surface]
        if is_near(old, plane) or is_near(old, -plane):
            return
    if facet.count < MAX_BORDERS:
        number, inward = plane_like(known, plane)
        if not on_edge or highest(outline, facing_in(known, number, inward)) > OFF_PLANE:
            add_border(facet, number, inward)


@inline
def _axis(direction: int) -> Vec:
    """-x, +x, -y, +y, -z, +z."""
    return with_lane(zero(), direction >> 1, f32(1 if direction & 1 else -1))


@inline
def add_bevels(known: PlaneList, facet: Facet, outline: Polygon) -> None:
    lo, hi = bounds(outline)
    for direction in range(6):
        dist = hi[direction >> 1] if direction & 1 else -lo[direction >> 1]
        _add_bevel(known, facet, outline, with_lane(_axis(direction), 3, dist), False)
    for corner in range(outline.count):
        point = outline.corners[corner]
        edge, size = normalize(point - outline.corners[(corner + 1) % outline.count])
        if size < f32(0.5) or any_lane(abs(abs(edge) - f32(1)) <= SAME_NORMAL):
            continue
        for direction in range(6):
            normal, size = normalize(cross(edge, _axis(direction)))
            plane = with_lane(normal, 3, dot(point, normal))
            if size >= f32(0.5) and highest(outline, plane) < OFF_PLANE:
                _add_bevel(known, facet, outline, plane, True)
    if facet.count < MAX_BORDERS:
        add_border(facet, facet.surface, True)  # the back
