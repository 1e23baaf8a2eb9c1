"""The fast path for a player's traces: short moves of a box, answered from a cached list of nearby shapes.

The engine tests some subset of the shapes. So if none of the listed shapes is hit, that is its answer too. If
one is hit, that is its answer provided that its walk surely tests that shape, which the shape's `LeafCell`s
can show. Every other case falls back to the walk. docs/collision.md has the whole argument.
"""

from collections.abc import Iterator
from typing import Annotated

from verimove.compiled import apart, inline
from verimove.lowlevel.pointers import copy, local
from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec
from verimove.lowlevel.vectors import (
    all_lanes,
    ceil,
    dot,
    f32,
    floor,
    greatest,
    lane_numbers,
    maximum,
    minimum,
    same_bits,
    splat,
    to_bits,
    vec,
    where,
    with_z,
    zero,
)
from verimove.maps.collision import bvh, clip_map, narrow_phase, trace_work
from verimove.maps.collision.bsp_trace import trace_bsp
from verimove.maps.collision.bvh import AABB_LIMIT, LANE_BITS, LANES, Aabb8, AabbScan
from verimove.maps.collision.clip_map import SURFACE_CLIP_EPSILON, ClipShape, LeafCell, TraceHit, Tracer
from verimove.maps.collision.entity_clip import clip_to_solids
from verimove.maps.collision.narrow_phase import MISSED, STAYS_INSIDE
from verimove.maps.collision.point_contents import ContentsCache
from verimove.maps.collision.trace_work import Hull, TraceWork, init_box_work

MAX_HALF_SIZE = f32(64)  # of a box that the list serves
CONTENTS_SLOTS = 4
GROUND_TRACE_DEPTH = f32(0.25)  # how far down PM_GroundTrace looks
_MARGIN = f32(32)  # a new list covers this much around the move
_MAX_SPAN = f32(256)  # of the AABB that a list covers
_MAX_JOINT_HEIGHT = f32(192)  # of a list that also covers the heights of the one before
_MAX_GROUPS = 6
_MAX_LADDER_GROUPS = 32
_TICKS = f32(128)  # to a unit: the list's AABBs are quantised more finely than the BVH's
_EPSILON_TICKS = SURFACE_CLIP_EPSILON * _TICKS
_UNIT_ROUNDOFF = f32(2.0**-24)
_HASH_MULTIPLIER = 0x1E3779B97F4A7C15


class NearbyShapes(Struct):
    """Every brush and facet that touches an AABB and matches a mask. All zeros is a valid, empty list."""

    lo: Vec
    hi: Vec
    centre: Vec  # in ticks; the bounds in `groups` count ticks from here
    mask: int  # every mask asked so far, since some movement alternates between two
    contents: int  # of all that touches the AABB, whatever the mask
    count: int  # of groups; more than _MAX_GROUPS means that the place is too crowded to list
    last_cell: int  # the `LeafCell` that last confirmed a hit, which is tried first
    rounding: float  # how far rounding can move the engine's walk off the true line of a move
    groups: Annotated[Ptr[Aabb8], Inline(_MAX_GROUPS)]


class TraceCache(Struct, size=1152):
    """What one player keeps between queries. Each answer has its key, so none can change a result."""

    ground_key: Vec  # the key of `ground`: the origin, and the top of the box in w
    ground_mask: int
    wedged: bool  # in solid, and in solid one unit away in every direction, so PM_CorrectAllSolid fails
    ground: TraceHit  # the last trace for the ground
    near: NearbyShapes
    samples: Annotated[Ptr[ContentsCache], Inline(CONTENTS_SLOTS)]  # for the feet, the waist and so on
    ground_mins: Vec  # also in the key, for a movement model whose box is not known from its top
    ground_maxs: Vec


@inline
def list_covers(near: NearbyShapes, lo: Vec, hi: Vec) -> bool:
    """Whether an AABB lies within the one for which the list was made."""
    return all_lanes((lo > near.lo) & (hi < near.hi))


@inline
def _append(near: NearbyShapes, position: int, shape: ClipShape, number: int) -> None:
    """List a shape by its axial planes, each moved out by the epsilon and then to the next tick."""
    group = near.groups[position >> LANE_BITS]
    lane = position & (LANES - 1)
    if lane == 0:
        for spare in range(LANES):
            group.bounds[spare] = bvh.UNUSED
    lo = bvh.clamped(floor(shape.lo * _TICKS) - near.centre - _EPSILON_TICKS)
    hi = bvh.clamped(ceil(shape.hi * _TICKS) - near.centre + _EPSILON_TICKS)
    for axis in range(3):
        group.bounds[axis * LANES + lane] = int(lo[axis])
        group.bounds[(3 + axis) * LANES + lane] = int(hi[axis])
    group.ids[lane] = number


@apart
def _refill(tracer: Tracer, near: NearbyShapes, lo: Vec, hi: Vec, mask: int) -> bool:
    """List the shapes around an AABB from the BVH. False, with no change, if it is too large or far out."""
    above_or_below = all_lanes(((lo > near.lo) & (hi < near.hi)) | (lane_numbers() == f32(2)))
    lo = lo - _MARGIN
    hi = hi + _MARGIN
    bottom = min(lo.z, near.lo.z)
    top = max(hi.z, near.hi.z)
    # After a query straight above or below, as for a ledge, the next is back at the old height, so cover
    # both. The last condition is there to reject NaN.
    if above_or_below and top - bottom < _MAX_JOINT_HEIGHT and hi.z - lo.z < _MAX_JOINT_HEIGHT:
        lo = with_z(lo, bottom)
        hi = with_z(hi, top)
    furthest = greatest(maximum(-lo, hi))
    span = greatest(hi - lo)
    in_range = all_lanes((lo > -AABB_LIMIT) & (hi < AABB_LIMIT))
    if not (in_range and span < _MAX_SPAN and tracer.regular_limit > f32(0)):
        return False
    queue = tracer.queue
    queued = 1
    found = 0
    contents = 0
    queue[0] = 0
    visited = 0
    near.centre = floor((lo + hi) * (_TICKS / f32(2)))
    while visited < queued:
        node = tracer.bvh[queue[visited]]
        visited += 1
        lanes = bvh.overlap_mask(node, lo, hi)
        while lanes:
            lane = bvh.first_lane(lanes)
            lanes &= lanes - 1
            if node.ids[lane] >= 0:
                queue[queued] = node.ids[lane]
                queued += 1
                continue
            shape = tracer.shapes[~node.ids[lane]]
            contents |= shape.contents
            if shape.contents & mask:
                if found < _MAX_GROUPS * LANES:
                    _append(near, found, shape, ~node.ids[lane])
                found += 1
    near.lo = lo
    near.hi = hi
    near.mask = mask
    near.contents = contents
    near.count = (found + LANES - 1) >> LANE_BITS
    # Each split of the move rounds a point by at most 2**-24 * (its coordinate + 6 * the move's length).
    near.rounding = f32(tracer.depth + 4) * (furthest + f32(6) * span) * _UNIT_ROUNDOFF
    return True


@inline
def _update_list(tracer: Tracer, near: NearbyShapes, work: TraceWork, mask: int) -> bool:
    """Make the list hold every shape that a query can meet. False if it cannot."""
    listed = list_covers(near, work.lo, work.hi) and mask & ~near.mask == 0
    return (listed or _refill(tracer, near, work.lo, work.hi, mask | near.mask)) and near.count <= _MAX_GROUPS


@inline
def _candidates(scan: AabbScan, near: NearbyShapes, work: TraceWork) -> Iterator[int]:
    """The listed shapes, less those that one of their axial planes rules out.

    A plane rules a move out if both ends are an epsilon in front of it, or if the start is in front at all
    and the move does not approach. Ticks are whole numbers below 2**24, so nothing here is rounded.
    """
    start = work.start
    end = work.end
    receding = splat(_EPSILON_TICKS - f32(1))
    size = ceil(maximum(work.above, -work.below) * _TICKS)
    under = size + near.centre - where(end < start, zero(), receding)
    over = size - near.centre - where(start < end, zero(), receding)
    lo = floor(where(start < end, start, end) * _TICKS) - under
    hi = ceil(where(start < end, end, start) * _TICKS) + over
    return bvh.overlapping_ids(scan, near.groups, near.count, lo, hi)


@inline
def _walk_reaches(cell: LeafCell, work: TraceWork, before: float, rounding: float) -> bool:
    """Whether the engine's walk surely comes to the cell at a fraction below `before`."""
    start = work.start
    size = work.above
    epsilon = SURFACE_CLIP_EPSILON
    if all_lanes((start - cell.lo + size >= -epsilon) & (start - cell.hi - size <= epsilon)):
        return True  # these are the engine's own comparisons, and they put the cell at fraction 0
    move = work.end - start
    then = start + move * before
    early = where(move > f32(0), splat(-epsilon), splat(epsilon))  # see `bsp_trace._split_move`
    inside_lo = then - cell.lo + size >= rounding - epsilon
    return all_lanes(inside_lo & (then - cell.hi - size <= early - rounding))


@inline
def _walk_tests(tracer: Tracer, near: NearbyShapes, shape: ClipShape, work: TraceWork, before: float) -> bool:
    """Whether the engine's walk surely tests the shape, unless it has a hit below the fraction `before`."""
    cell = near.last_cell
    end = shape.first_cell + shape.cell_count
    cell = cell if shape.first_cell <= cell < end else shape.first_cell
    for _ in range(shape.cell_count):
        if _walk_reaches(tracer.cells[cell], work, before, near.rounding):
            near.last_cell = cell
            return True
        cell = cell + 1 if cell + 1 < end else shape.first_cell
    return False


@inline
def _same_surface(hit: TraceHit, other: TraceHit) -> bool:
    same_plane = same_bits(hit.normal, other.normal) & same_bits(splat(hit.dist), splat(other.dist))
    return (
        all_lanes(same_plane) and hit.surface_flags == other.surface_flags and hit.contents == other.contents
    )


@inline
def _sweep_list(tracer: Tracer, near: NearbyShapes, hit: TraceHit, work: TraceWork, mask: int) -> bool:
    """Trace through the listed shapes. False if the engine's result might be another."""
    nearest = tracer.shapes[0]
    enclosing = nearest  # a brush around the start
    first = f32(1)  # the least fraction
    second = f32(1)  # the least fraction of a hit with a different result
    for number in _candidates(local(AabbScan), near, work):
        shape = tracer.shapes[number]
        if not shape.contents & mask:
            continue
        plane, fraction = narrow_phase.sweep_shape(tracer.planes, shape, work)
        if plane == MISSED or not narrow_phase.bounds_intersect(shape, work):
            continue
        if plane < 0:
            if plane == STAYS_INSIDE and hit.allsolid and shape.contents != enclosing.contents:
                return False
            if plane == STAYS_INSIDE or not hit.startsolid:
                enclosing = shape
                hit.startsolid = True
                hit.allsolid = plane == STAYS_INSIDE
            continue
        if fraction > first:
            second = min(second, fraction)
            continue
        tied = local(TraceHit)
        narrow_phase.report_plane(hit if fraction < first else tied, tracer.planes, shape, plane, work)
        if fraction < first:
            second = first
            first = fraction
            nearest = shape
        elif not _same_surface(hit, tied):
            second = fraction
    hit.fraction = first
    if hit.startsolid and not (first > f32(0) and _walk_tests(tracer, near, enclosing, work, first)):
        return False
    if hit.allsolid:
        trace_work.set_allsolid(hit, enclosing.contents)
        return first == f32(1)  # a hit that the engine found earlier would leave its plane in the result
    return first == f32(1) or (first < second and _walk_tests(tracer, near, nearest, work, second))


@apart
def _is_clear(tracer: Tracer, near: NearbyShapes, hull: Hull, origin: Vec, mask: int) -> bool:
    """Whether a hull that does not move overlaps none of the listed shapes."""
    work = init_box_work(local(TraceWork), hull, origin, origin)
    for number in _candidates(local(AabbScan), near, work):
        shape = tracer.shapes[number]
        if shape.contents & mask and narrow_phase.overlaps_shape(tracer.planes, shape, work):
            return False
    return True


@inline
def is_cacheable(hull: Hull) -> bool:
    """Whether the list is exact for this hull: a box with half-sizes from 1 to MAX_HALF_SIZE."""
    sized = (minimum(-hull.below, hull.above) >= f32(1)) & (maximum(-hull.below, hull.above) <= MAX_HALF_SIZE)
    return not hull.capsule and all_lanes(sized | (lane_numbers() == f32(3)))


@inline
def try_nearby(
    tracer: Tracer, near: NearbyShapes, hit: TraceHit, hull: Hull, start: Vec, end: Vec, mask: int
) -> bool:
    """Trace a hull that `is_cacheable` through the world, by the list alone. False if it needs the walk."""
    work = init_box_work(local(TraceWork), hull, start, end)
    if not _update_list(tracer, near, work, mask):
        return False
    trace_work.clear_hit(hit, end)
    if all_lanes(start == end):
        return _is_clear(tracer, near, hull, start, mask)
    if not _sweep_list(tracer, near, hit, work, mask):
        return False
    if hit.fraction != f32(1):
        trace_work.finish_hit(hit, start, end)
    return True


@apart
def trace_bsp_memoised(tracer: Tracer, hit: TraceHit, hull: Hull, start: Vec, end: Vec, mask: int) -> None:
    """`trace_bsp` behind a hash table, since a player in a corner or in a wall repeats the same queries."""
    weights = vec(f32(1), f32(1.37), f32(1.93))  # arbitrary, so that neighbouring queries differ
    hashed = to_bits(dot(start + end * f32(3), weights) + hull.maxs.z) * _HASH_MULTIPLIER
    known = tracer.memo[(hashed >> 32) & (clip_map.MEMO_SLOTS - 1)]
    same_move = same_bits(start, known.start) & same_bits(end, known.end)
    same_query = same_move & same_bits(hull.mins, known.mins) & same_bits(hull.maxs, known.maxs)
    if not (all_lanes(same_query) and mask == known.mask):
        trace_bsp(tracer, known.hit, 0, hull, start, end, mask)
        known.start = start
        known.end = end
        known.mins = hull.mins
        known.maxs = hull.maxs
        known.mask = mask
    copy(hit, known.hit)


@inline
def _finish_trace(
    tracer: Tracer, is_answered: bool, hit: TraceHit, hull: Hull, start: Vec, end: Vec, mask: int
) -> None:
    if not is_answered:
        trace_bsp_memoised(tracer, hit, hull, start, end, mask)
    if tracer.solid_count:
        clip_to_solids(tracer, hit, hull, start, end, mask)


@inline
def trace_nearby(
    tracer: Tracer, near: NearbyShapes, hit: TraceHit, hull: Hull, start: Vec, end: Vec, mask: int
) -> None:
    """`SV_Trace` through the world and its solids, for a hull that `is_cacheable`."""
    is_answered = try_nearby(tracer, near, hit, hull, start, end, mask)
    _finish_trace(tracer, is_answered, hit, hull, start, end, mask)


@inline
def trace_any_box(
    tracer: Tracer, near: NearbyShapes, hit: TraceHit, hull: Hull, start: Vec, end: Vec, mask: int
) -> None:
    """`trace_nearby` for a box of any size."""
    is_answered = is_cacheable(hull) and try_nearby(tracer, near, hit, hull, start, end, mask)
    _finish_trace(tracer, is_answered, hit, hull, start, end, mask)


@inline
def is_clear_of_ladders(tracer: Tracer, lo: Vec, hi: Vec) -> bool:
    """Whether no trace within an AABB can hit a ladder's surface. False if that would take long to tell."""
    if not tracer.ladder_groups:
        return True
    if tracer.ladder_groups > _MAX_LADDER_GROUPS or not all_lanes((lo > -AABB_LIMIT) & (hi < AABB_LIMIT)):
        return False
    touched = 0
    for group in range(tracer.ladder_groups):
        touched |= bvh.overlap_mask(tracer.ladders[group], lo, hi)
    return not touched
