"""What is at a point: the contents of the brushes that hold it, among those that its leaf lists."""

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Struct, Vec
from verimove.lowlevel.vectors import (
    all_lanes,
    any_lane,
    dot,
    f32,
    greatest,
    lane_numbers,
    maximum,
    minimum,
    splat,
    where,
    with_lane,
)
from verimove.maps.collision.octets import EDGE, Scan, clamped, touched
from verimove.maps.collision.shapes import along
from verimove.maps.collision.tables import AXIAL_QUADS, BRUSH, LEAF, SLANTED, Shape, Tracer

_MARGIN = f32(48)
_NOT_A_HEIGHT = f32(-1e30)


class Sample(Struct):
    """A box, lo <= point < hi, in all of which the contents are the same. All zeros is an empty one."""

    lo: Vec
    hi: Vec
    contents: int


@inline
def _height(tracer: Tracer, brush: Shape, point: Vec, first_quad: int) -> float:
    """How far the point is in front of the brush's planes: not positive if it is inside."""
    heights = splat(_NOT_A_HEIGHT)
    for index in range(first_quad, brush.count):
        quad = tracer.quads[brush.first + index]
        heights = maximum(heights, along(quad, point) - quad.dist)
    return greatest(heights)


@inline
def _keep_clear_of(sample: Sample, point: Vec, height: float) -> None:
    """Shrink the box to one side of a plane. A normal's parts sum to under 1/0.57; 0.05 is for rounding."""
    size = abs(height) * f32(0.57) - f32(0.05)
    sample.lo, sample.hi = maximum(sample.lo, point - size), minimum(sample.hi, point + size)


@inline
def _keep_sides_of(sample: Sample, point: Vec, tracer: Tracer, brush: Shape) -> None:
    """Shrink the box until it is all inside the brush or all outside."""
    gaps = maximum(brush.lo - point, point - brush.hi)
    if greatest(gaps) > f32(0):
        widest = gaps == greatest(gaps)
        sample.lo = where(widest & (point > brush.hi), maximum(sample.lo, brush.hi + f32(0.01)), sample.lo)
        sample.hi = where(widest & (point < brush.lo), minimum(sample.hi, brush.lo), sample.hi)
    else:
        sample.lo, sample.hi = maximum(sample.lo, brush.lo), minimum(sample.hi, brush.hi)
        _keep_clear_of(sample, point, _height(tracer, brush, point, AXIAL_QUADS))


@kernel
def sample_at(tracer: Tracer, sample: Sample, root: int, point: Vec, widen: bool) -> None:
    """Find the contents, and if `widen`, a box around the point where they hold."""
    point = with_lane(point, 3, f32(0))
    tame = all_lanes(abs(point) < min(tracer.tame, EDGE))
    widen = widen and tame
    margin = _MARGIN if widen else f32(0)
    sample.lo = point - margin
    sample.hi = point + margin
    sample.contents = 0
    node = tracer.nodes[root]
    while node.kind != LEAF:
        dist = node.plane.w
        height = (dot(node.plane, point) if node.kind == SLANTED else point[node.kind]) - dist
        if widen and node.kind == SLANTED:
            _keep_clear_of(sample, point, height)
        elif widen:
            axis = lane_numbers() == f32(node.kind)
            behind = splat(height) < f32(0)
            sample.lo = where(axis & ~behind, maximum(sample.lo, splat(dist)), sample.lo)
            sample.hi = where(axis & behind, minimum(sample.hi, splat(dist)), sample.hi)
        node = tracer.nodes[node.back if height < f32(0) else node.front]
    lo = clamped(minimum(sample.lo, point)) if tame else splat(-EDGE)
    hi = clamped(maximum(sample.hi, point)) if tame else splat(EDGE)
    for number in touched(local(Scan), tracer.lists + node.front, node.back, lo, hi):
        brush = tracer.shapes[number]
        if brush.kind != BRUSH:
            break  # the patches come last, and hold nothing
        if widen:
            _keep_sides_of(sample, point, tracer, brush)
        in_reach = not any_lane((point < brush.reach_lo) | (point > brush.reach_hi))
        if in_reach and _height(tracer, brush, point, 0) <= f32(0):
            sample.contents |= brush.contents


@inline
def holds(sample: Sample, point: Vec) -> bool:
    return all_lanes((point >= sample.lo) & (point < sample.hi))


@inline
def contents_near(tracer: Tracer, sample: Sample, point: Vec) -> int:
    """The world's contents at a point, from the sample of an earlier point if that still holds."""
    if not holds(sample, point):
        sample_at(tracer, sample, 0, point, True)
    return sample.contents
