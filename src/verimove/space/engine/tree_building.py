"""Building the bounding volume hierarchy. A node halves its facets along the axis where they spread most."""

import math

from verimove.compiled import entry, inline, kernel
from verimove.geometry import ROUNDING
from verimove.lowlevel.structs import Ptr, Struct, Triple
from verimove.lowlevel.triples import (
    along,
    cross,
    dot,
    extent,
    greater,
    highest,
    lesser,
    lowest,
    norm,
    nought,
    triple,
)
from verimove.lowlevel.vectors import f32
from verimove.space.engine.records import NEVER, Bounds, Engine, Facet
from verimove.space.engine.tree import facet_range


class Centre(Struct):
    """Of a facet's box, doubled."""

    at: Triple
    facet: int


@inline
def _inside_out() -> tuple[Triple, Triple]:
    return nought() + NEVER, nought() - NEVER


@inline
def _unit(axis: Triple) -> Triple:
    """Of a sum of normals. With none it is 0, which makes the cylinder a sphere."""
    return axis / norm(axis) if norm(axis) > 0.5 else nought()


@kernel
def _box(e: Engine, facet: Facet) -> tuple[Triple, Triple]:
    low, high = _inside_out()
    for at in range(facet.first, facet.first + facet.corners):
        low = lowest(low, e.vertices[at])
        high = highest(high, e.vertices[at])
    return low, high


@kernel
def _width(e: Engine, facet: Facet) -> float:
    """Four times a polygon's area over its perimeter, which for a triangle is its incircle's diameter."""
    vertices = e.vertices + facet.first
    area = 0.0
    perimeter = 0.0
    for at in range(facet.corners):
        edge = vertices[at + 1 if at + 1 < facet.corners else 0] - vertices[at]
        area += 0.5 * dot(cross(vertices[at] - vertices[0], edge), facet.normal)
        perimeter += norm(edge)
    return 4.0 * area / perimeter if area > 0.0 else NEVER


@kernel
def _longest_axis(centres: Ptr[Centre], first: int, end: int) -> Triple:
    low, high = _inside_out()
    for at in range(first, end):
        low = lowest(low, centres[at].at)
        high = highest(high, centres[at].at)
    spread = high - low
    if spread.x == extent(spread):
        return triple(1.0, 0.0, 0.0)
    return triple(0.0, 1.0, 0.0) if spread.y >= spread.z else triple(0.0, 0.0, 1.0)


@kernel
def _partition(centres: Ptr[Centre], first: int, middle: int, end: int) -> None:
    """Hoare's selection, with scattered pivots."""
    axis = _longest_axis(centres, first, end)
    last = end - 1
    seed = end
    while first < last:
        seed = seed * 48271 % 2147483647
        pivot = dot(centres[first + seed % (last - first + 1)].at, axis)
        up = first
        down = last
        while up <= down:
            while dot(centres[up].at, axis) < pivot:
                up += 1
            while dot(centres[down].at, axis) > pivot:
                down -= 1
            if up <= down:
                one = centres[up]
                other = centres[down]
                one.at, one.facet, other.at, other.facet = other.at, other.facet, one.at, one.facet
                up = up + 1
                down = down - 1
        first = up if down < middle else first
        last = down if middle < up else last


@kernel
def _fit_box(e: Engine, bounds: Bounds, first: int, end: int) -> None:
    """With the widths, and for the cylinder's axis the mean of the normals, whichever way each faces."""
    (low, high) = _inside_out()
    axis = nought()
    narrowest = NEVER
    widest = 0.0
    for at in range(first, end):
        facet = e.facets[e.leaves[at]]
        (own_low, own_high) = _box(e, facet)
        own_width = 1.0 * facet.width
        margin = facet.radius + ROUNDING * (facet.size + facet.radius)
        low = lowest(low, own_low - margin)
        high = highest(high, own_high + margin)
        axis = along(axis, facet.normal, math.copysign(1.0, dot(axis, facet.normal)))
        narrowest = lesser(narrowest, own_width)
        widest = greater(widest, own_width)
    bounds.low = low
    bounds.high = high
    bounds.narrowest = f32(narrowest)
    bounds.widest = f32(widest)
    bounds.axis = _unit(axis)


@kernel
def _join(bounds: Bounds, left: Bounds, right: Bounds) -> None:
    """The same from a node's children."""
    bounds.low, bounds.high = lowest(left.low, right.low), highest(left.high, right.high)
    bounds.narrowest = min(left.narrowest, right.narrowest)
    bounds.widest = max(left.widest, right.widest)
    axis = along(left.axis, right.axis, math.copysign(1.0, dot(left.axis, right.axis)))
    bounds.axis = _unit(axis)


@kernel
def _fit_cylinder(e: Engine, bounds: Bounds, first: int, end: int) -> None:
    centre = (bounds.low + bounds.high) * 0.5
    axis = bounds.axis
    bottom = NEVER
    top = -NEVER
    square = 0.0
    thickness = 0.0
    for at in range(first, end):
        facet = e.facets[e.leaves[at]]
        thickness = greater(thickness, facet.radius)
        for vertex in range(facet.first, facet.first + facet.corners):
            off = e.vertices[vertex] - centre
            height = dot(off, axis)
            across = along(off, axis, -height)
            bottom = lesser(bottom, height)
            top = greater(top, height)
            square = greater(square, dot(across, across))
    margin = thickness + ROUNDING * greater(extent(bounds.low), extent(bounds.high))
    bounds.bottom = bottom - margin
    bounds.top = top + margin
    bounds.radius = math.sqrt(square) + margin


@entry("the event engine's tree of facets")
def build(e: Engine, centres: Ptr[Centre]) -> None:
    """Fill in `e.bounds`, `e.leaves`, the facets' sizes, and the widths that are 0. `centres` is scratch."""
    count = e.facet_count
    level = 1
    for number in range(count):
        facet = e.facets[number]
        low, high = _box(e, facet)
        facet.size, facet.width = greater(extent(low), extent(high)), facet.width or f32(_width(e, facet))
        centres[number].at = low + high
        centres[number].facet = number
    while level < e.first_leaf:
        for node in range(level, 2 * level):
            first, end = facet_range(node, level, count)
            _, middle = facet_range(2 * node, 2 * level, count)
            _partition(centres, first, middle, end)
        level *= 2
    for at in range(count):
        e.leaves[at] = centres[at].facet
    while level:
        for node in range(level, 2 * level):
            first, end = facet_range(node, level, count)
            if level == e.first_leaf:
                _fit_box(e, e.bounds[node], first, end)
            else:
                _join(e.bounds[node], e.bounds[2 * node], e.bounds[2 * node + 1])
            _fit_cylinder(e, e.bounds[node], first, end)
        level //= 2
