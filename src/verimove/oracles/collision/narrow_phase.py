"""The narrow phase: a trace, a box at rest or a point, against one plane, brush or patch.

Throughout, `before` and `after` are the distances of the move's start and end in front of a plane (id's `d1`
and `d2`). Arithmetic is binary32, except where `f64` shows that the engine's C widens it. Comparisons keep
the engine's sense, because `not a > b` and `a <= b` differ for NaN.

Distances are held as doubles. `in_double` says whether they are also computed so, as Quake3e does for brushes
and nodes. If not, each is a binary32, and `rounded` keeps it one.
"""

from collections.abc import Callable
from typing import Annotated, cast

import numpy as np

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Elsewhere, Ptr, Struct, UInt8
from verimove.oracles.collision.clip_map import (
    AXIAL_SIDES,
    Border,
    Bounds,
    Brush,
    ClipMap,
    Facet,
    Patch,
    Plane,
    Vector3,
)

f32 = cast(Callable[[float], float], np.float32)
f64 = cast(Callable[[float], float], np.float64)

CLIP_EPSILON = 0.125  # SURFACE_CLIP_EPSILON, a double: a move stops this far short of a surface
_QUAKE3E_GAP = f32(0.25)  # BOUNDS_CLIP_EPSILON
_NEVER = 99999  # the fraction at which a ray crosses a plane that is not ahead of it


class TraceResult(Struct):
    """id's `trace_t`."""

    allsolid: UInt8
    startsolid: UInt8
    fraction: float
    endpos: Vector3
    normal: Vector3
    dist: float
    surface_flags: int
    contents: int


class Segment(Struct):
    """A straight move."""

    start: Vector3
    end: Vector3


class TraceWork(Struct):
    """id's `traceWork_t`."""

    path: Segment  # of the box's centre
    box: Bounds  # about that centre
    bounds: Bounds  # of the whole move
    mask: int
    is_point: bool
    is_capsule: bool
    radius: float
    sphere_offset: Vector3  # from a capsule's centre to that of its upper sphere
    lower_sphere: Segment
    upper_sphere: Segment
    # Many leaves list the same brush or patch, so each keeps the number of its last query (`checkcount`).
    number: int
    brush_checks: Ptr[int]
    patch_checks: Ptr[int]
    result: Annotated[TraceResult, Elsewhere()]


@inline
def dot(a: Ptr[float], b: Ptr[float]) -> float:
    """`DotProduct`."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def rounded(value: float, in_double: bool) -> float:
    """Round the result of one operation on binary32 numbers as binary32 would have, unless `in_double`."""
    return value if in_double else f64(f32(value))


@inline
def sum_of_products(x: float, y: float, z: float, normal: Ptr[float], in_double: bool) -> float:
    """`DotProductDP` or `DotProduct` of (x, y, z) with a normal."""
    if in_double:
        return f64(x) * f64(normal[0]) + f64(y) * f64(normal[1]) + f64(z) * f64(normal[2])
    return f64(x * normal[0] + y * normal[1] + z * normal[2])


@inline
def plane_distance(point: Ptr[float], normal: Ptr[float], dist: float, in_double: bool) -> float:
    """How far in front of a plane a point is."""
    return rounded(sum_of_products(point[0], point[1], point[2], normal, in_double) - dist, in_double)


@kernel
def set_box(work: TraceWork, start: Ptr[float], end: Ptr[float], mins: Ptr[float], maxs: Ptr[float]) -> None:
    """Centre the box on the path, and find the bounds of the whole move, as `CM_Trace` does first."""
    path = work.path
    box = work.box
    for k in range(3):
        centre = (mins[k] + maxs[k]) * f32(0.5)
        box.low[k] = mins[k] - centre
        box.high[k] = maxs[k] - centre
        path.start[k] = start[k] + centre
        path.end[k] = end[k] + centre
        least, greatest = _span(path, k)
        work.bounds.low[k] = least + box.low[k]
        work.bounds.high[k] = greatest + box.high[k]
    work.is_point = box.low[0] == 0 and box.low[1] == 0 and box.low[2] == 0


@kernel
def set_capsule(work: TraceWork) -> None:
    """Replace the box with the upright capsule that `CM_Trace` fits in it."""
    path = work.path
    half = work.box.high
    offset = work.sphere_offset
    work.radius = half[2] if half[0] > half[2] else half[0]
    for k in range(3):
        offset[k] = half[2] - work.radius if k == 2 else f32(0)
        work.lower_sphere.start[k] = path.start[k] - offset[k]
        work.lower_sphere.end[k] = path.end[k] - offset[k]
        work.upper_sphere.start[k] = path.start[k] + offset[k]
        work.upper_sphere.end[k] = path.end[k] + offset[k]
        least, greatest = _span(path, k)
        work.bounds.low[k] = f32(f64(least) - abs(f64(offset[k])) - f64(work.radius))
        work.bounds.high[k] = f32(f64(greatest) + abs(f64(offset[k])) + f64(work.radius))


@inline
def _span(path: Segment, axis: int) -> tuple[float, float]:
    start = path.start[axis]
    end = path.end[axis]
    return (start, end) if start < end else (end, start)


@inline
def bounds_intersect(clip_map: ClipMap, one: Bounds, low: Ptr[float], high: Ptr[float]) -> bool:
    """`CM_BoundsIntersect`, which allows a small gap."""
    for k in range(3):
        if clip_map.quake3e:
            if one.high[k] < low[k] - _QUAKE3E_GAP or one.low[k] > high[k] + _QUAKE3E_GAP:
                return False
        elif f64(one.high[k]) < f64(low[k]) - CLIP_EPSILON or f64(one.low[k]) > f64(high[k]) + CLIP_EPSILON:
            return False
    return True


@inline
def _corner_offset(box: Bounds, normal: Ptr[float], in_double: bool) -> float:
    """How far along the normal the box's hindmost corner (id's `offsets[signbits]`) is from its centre."""
    x = box.high[0] if normal[0] < 0 else box.low[0]
    y = box.high[1] if normal[1] < 0 else box.low[1]
    z = box.high[2] if normal[2] < 0 else box.low[2]
    return sum_of_products(x, y, z, normal, in_double)


@inline
def _expanded_dist(work: TraceWork, plane: Plane, in_double: bool) -> float:
    """The plane's distance once it is moved out by the shape's size, so that the shape counts as a point."""
    if work.is_capsule:
        return f64(plane.dist + work.radius)
    return rounded(plane.dist - _corner_offset(work.box, plane.normal, in_double), in_double)


@inline
def _distances(work: TraceWork, normal: Ptr[float], dist: float, in_double: bool) -> tuple[float, float]:
    """How far in front of an expanded plane the move starts and ends."""
    path = work.path
    if work.is_capsule:
        upwards = plane_distance(work.sphere_offset, normal, 0.0, in_double) > 0
        path = work.lower_sphere if upwards else work.upper_sphere
    before = plane_distance(path.start, normal, dist, in_double)
    return before, plane_distance(path.end, normal, dist, in_double)


@inline
def _stays_clear(before: float, after: float) -> bool:
    """Whether the whole move is in front of a plane, and so misses the solid."""
    return before > 0 and (after >= CLIP_EPSILON or after >= before)


@inline
def _entry_fraction(before: float, after: float, in_double: bool) -> float:
    """The fraction of the move at which it comes within CLIP_EPSILON of a plane."""
    fraction = f32((f64(before) - CLIP_EPSILON) / rounded(f64(before) - after, in_double))
    return f32(0) if fraction < 0 else fraction


@inline
def _clip_interval(
    enter: float, leave: float, before: float, after: float, in_double: bool
) -> tuple[float, float, bool]:
    """Clip the fractions at which the move enters and leaves a solid by one more plane.

    Also says whether it now enters through that plane. With `_stays_clear`, this is `CM_CheckFacetPlane`, and
    the loop's body in `CM_TraceThroughBrush`.
    """
    if before <= 0 and after <= 0:
        return enter, leave, False
    if before > after:
        fraction = _entry_fraction(before, after, in_double)
        return (fraction, leave, True) if fraction > enter else (enter, leave, False)
    fraction = f32((f64(before) + CLIP_EPSILON) / rounded(f64(before) - after, in_double))
    return enter, fraction if fraction < leave else leave, False


@inline
def _set_hit(result: TraceResult, fraction: float, normal: Ptr[float], dist: float) -> None:
    """Record that the move stops at a plane."""
    result.fraction = fraction
    result.normal = normal
    result.dist = f32(dist)


@inline
def set_all_solid(result: TraceResult, contents: int) -> None:
    """Record that the move is inside a solid. As in the engine, an earlier hit's plane and flags stay."""
    result.startsolid = 1
    result.allsolid = 1
    result.fraction = f32(0)
    result.contents = contents


@kernel
def trace_through_brush(clip_map: ClipMap, work: TraceWork, brush: Brush) -> None:
    """`CM_TraceThroughBrush`."""
    if brush.side_count == 0:
        return
    sides = clip_map.sides + brush.first_side
    result = work.result
    enter = f32(-1)
    leave = f32(1)
    lead_side = sides[0]
    starts_outside = False
    ends_outside = False
    for k in range(brush.side_count):
        plane = sides[k].plane
        dist = _expanded_dist(work, plane, clip_map.quake3e)
        before, after = _distances(work, plane.normal, dist, clip_map.quake3e)
        if _stays_clear(before, after):
            return
        starts_outside |= before > 0
        ends_outside |= after > 0
        enter, leave, enters_here = _clip_interval(enter, leave, before, after, clip_map.quake3e)
        if enters_here:
            lead_side = sides[k]
    if not starts_outside:
        result.startsolid = 1
        if not ends_outside:
            set_all_solid(result, brush.contents)
    elif 0 <= enter < leave and enter < result.fraction:
        _set_hit(result, enter, lead_side.plane.normal, lead_side.plane.dist)
        result.surface_flags = lead_side.surface_flags
        result.contents = brush.contents


@kernel
def overlaps_brush(clip_map: ClipMap, work: TraceWork, brush: Brush) -> bool:
    """`CM_TestBoxInBrush`."""
    for k in range(3):
        if work.bounds.low[k] > brush.bounds.high[k] or work.bounds.high[k] < brush.bounds.low[k]:
            return False
    for k in range(AXIAL_SIDES, brush.side_count):
        plane = clip_map.sides[brush.first_side + k].plane
        dist = _expanded_dist(work, plane, False)  # here Quake3e too moves the plane in binary32
        if _distances(work, plane.normal, dist, clip_map.quake3e)[0] > 0:
            return False
    return brush.side_count != 0


@kernel
def brush_contains(clip_map: ClipMap, brush: Brush, point: Ptr[float]) -> bool:
    """The test of one brush in `CM_PointContents`."""
    if not bounds_intersect(clip_map, brush.bounds, point, point):
        return False
    for k in range(brush.side_count):
        plane = clip_map.sides[brush.first_side + k].plane
        if dot(point, plane.normal) > plane.dist:
            return False
    return True


@kernel
def trace_through_patch(clip_map: ClipMap, work: TraceWork, patch: Patch) -> None:
    """`CM_TraceThroughPatch`."""
    if not bounds_intersect(clip_map, work.bounds, patch.bounds.low, patch.bounds.high):
        return
    result = work.result
    so_far = result.fraction
    for k in range(patch.first_facet, patch.first_facet + patch.facet_count):
        if work.is_point:
            _trace_point_through_facet(clip_map, work, clip_map.facets[k])
        else:
            _trace_through_facet(clip_map, work, clip_map.facets[k])
    if result.fraction < so_far:
        result.surface_flags = patch.surface_flags
        result.contents = patch.contents


@kernel
def overlaps_patch(clip_map: ClipMap, work: TraceWork, patch: Patch) -> bool:
    """`CM_PositionTestInPatchCollide`, which ignores the patch's bounds and treats a point as a box."""
    for k in range(patch.first_facet, patch.first_facet + patch.facet_count):
        if _overlaps_facet(clip_map, work, clip_map.facets[k]):
            return True
    return False


@inline
def _expanded_border_dist(work: TraceWork, border: Border) -> float:
    """Unlike other planes, a border moves outwards even for an inverted box."""
    if work.is_capsule:
        return border.outward.dist + work.radius
    return border.outward.dist + abs(f32(_corner_offset(work.box, border.plane.normal, False)))


@inline
def _trace_through_facet(clip_map: ClipMap, work: TraceWork, facet: Facet) -> None:
    """One facet's turn in `CM_TraceThroughPatchCollide`."""
    normal = facet.surface.normal
    dist = _expanded_dist(work, facet.surface, False)
    before, after = _distances(work, normal, dist, False)
    if _stays_clear(before, after):
        return
    enter, leave, _ = _clip_interval(f32(-1), f32(1), before, after, False)
    from_behind = False
    for k in range(facet.border_count):
        border = clip_map.borders[facet.first_border + k]
        border_dist = _expanded_border_dist(work, border)
        before, after = _distances(work, border.outward.normal, border_dist, False)
        if _stays_clear(before, after):
            return
        enter, leave, enters_here = _clip_interval(enter, leave, before, after, False)
        if enters_here:
            normal = border.outward.normal
            dist = border_dist
            from_behind = k == facet.border_count - 1
    if not from_behind and 0 <= enter < leave and enter < work.result.fraction:
        _set_hit(work.result, enter, normal, dist)  # the expanded distance, where a brush gives its own


@inline
def _overlaps_facet(clip_map: ClipMap, work: TraceWork, facet: Facet) -> bool:
    if _distances(work, facet.surface.normal, _expanded_dist(work, facet.surface, False), False)[0] > 0:
        return False
    for k in range(facet.border_count):
        border = clip_map.borders[facet.first_border + k]
        if _distances(work, border.outward.normal, _expanded_border_dist(work, border), False)[0] > 0:
            return False
    return True


@inline
def _ray_distances(work: TraceWork, plane: Plane) -> tuple[float, float]:
    # Only the low corner of a "point" is known to be zero: rounding can leave the high one off it.
    corner = f32(_corner_offset(work.box, plane.normal, False))
    path = work.path
    before = dot(path.start, plane.normal)
    after = dot(path.end, plane.normal)
    return before - plane.dist + corner, after - plane.dist + corner


@inline
def _crossing(before: float, after: float) -> float:
    fraction = before / (before - after)
    return f32(_NEVER) if before == after or fraction <= 0 else fraction


@inline
def _trace_point_through_facet(clip_map: ClipMap, work: TraceWork, facet: Facet) -> None:
    """One facet's turn in `CM_TracePointThroughPatchCollide`.

    The crossing is compared without CLIP_EPSILON but stored with it, so the order of the facets matters.
    """
    before, after = _ray_distances(work, facet.surface)
    arrival = _crossing(before, after)
    if before <= 0 or arrival > work.result.fraction:
        return
    for k in range(facet.border_count):
        border = clip_map.borders[facet.first_border + k]
        start, end = _ray_distances(work, border.plane)
        starts_outside = (start <= 0) == border.inward
        crossing = _crossing(start, end)
        misses = crossing > arrival if starts_outside else crossing < arrival
        if misses:
            return
    _set_hit(work.result, _entry_fraction(before, after, False), facet.surface.normal, facet.surface.dist)
