"""Short moves of a box, answered from a kept list of what is near. See docs/collision.md for the proof.

The engine tests some subset of the shapes, so if none of them is hit, that is its answer too. If one is,
that is its answer provided that it surely tests that shape. Every other case goes to the walk.
"""

from collections.abc import Iterator
from typing import Annotated

from verimove.compiled import inline, kernel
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
    lowest_bit,
    maximum,
    minimum,
    same_bits,
    splat,
    to_bits,
    vec,
    where,
    with_z,
)
from verimove.maps.collision.octets import EDGE, LANES, UNUSED, Octet, Scan, clamped, touched, touching
from verimove.maps.collision.placed import add_solids
from verimove.maps.collision.query import Hull, Query, ask_box, bury, miss, stop
from verimove.maps.collision.shapes import (
    MISSED,
    STAYS_INSIDE,
    overlaps,
    sweep_shape,
    take_plane,
    within_reach,
)
from verimove.maps.collision.tables import ANSWERS, GAP, Cell, Hit, Shape, Tracer
from verimove.maps.collision.walk import walk

MAX_HALF_SIZE = f32(64)
_MAX_SPAN = f32(256)
_MARGIN = f32(32)
_MAX_STRETCH = f32(192)
_OCTETS = 6
_SCATTER = 0x1E3779B97F4A7C15
_TICKS = f32(128)  # to a unit
_GAP_TICKS = GAP * _TICKS
_ROUNDING = f32(2.0**-24)


class Nearby(Struct):
    """Every brush and facet that touches a box and matches a mask. All zeros is a valid, empty one."""

    lo: Vec
    hi: Vec
    centre: Vec  # in ticks; the octets' bounds count ticks from here
    mask: int  # every mask asked so far, since some movement takes turns with two
    contents: int  # of all that touches the box, whatever the mask
    count: int  # of octets; more than there is room for means that the place is too crowded to list
    cell: int  # the one that served last
    drift: float  # how far rounding can move the engine's walk from the true line
    octets: Annotated[Ptr[Octet], Inline(_OCTETS)]


@inline
def suits(hull: Hull) -> bool:
    """Whether the proof covers this hull."""
    sized = (minimum(-hull.below, hull.above) >= f32(1)) & (maximum(-hull.below, hull.above) <= MAX_HALF_SIZE)
    return not hull.capsule and all_lanes(sized | (lane_numbers() == f32(3)))


@inline
def covers(near: Nearby, lo: Vec, hi: Vec) -> bool:
    return all_lanes((lo > near.lo) & (hi < near.hi))


@inline
def _append(near: Nearby, place: int, shape: Shape, number: int) -> None:
    """List a shape by its axial planes, each moved out by the gap and then to the next tick."""
    octet, lane = near.octets[place >> 3], place & 7
    if lane == 0:
        for spare in range(LANES):
            octet.bounds[spare] = UNUSED
    lo = clamped(floor(shape.lo * _TICKS) - near.centre - _GAP_TICKS)
    hi = clamped(ceil(shape.hi * _TICKS) - near.centre + _GAP_TICKS)
    for axis in range(3):
        octet.bounds[axis * LANES + lane], octet.bounds[(3 + axis) * LANES + lane] = (
            int(lo[axis]),
            int(hi[axis]),
        )
    octet.ids[lane] = number


@inline
def _candidates(room: Scan, near: Nearby, query: Query) -> Iterator[int]:
    """The listed shapes, less those that one of their axial planes rules out.

    A plane rules a move out if both ends are a gap in front of it, or if the start is in front at all and
    the move does not approach. Ticks are whole numbers below 2**24, so nothing here is rounded.
    """
    start, end, size = (
        query.start * _TICKS,
        query.end * _TICKS,
        ceil(maximum(query.above, -query.below) * _TICKS),
    )
    under, over, receding = size + near.centre, size - near.centre, _GAP_TICKS - f32(1)
    lo = where(end < start, floor(end) - under, floor(start) - (under - receding))
    hi = where(end > start, ceil(end) + over, ceil(start) + (over - receding))
    return touched(room, near.octets, near.count, lo, hi)


@kernel
def _refill(tracer: Tracer, near: Nearby, lo: Vec, hi: Vec, mask: int) -> bool:
    """List what is around a box. False, and no change, if the box is too large or too far out."""
    above_or_below = all_lanes(((lo > near.lo) & (hi < near.hi)) | (lane_numbers() == f32(2)))
    lo, hi = lo - _MARGIN, hi + _MARGIN
    bottom, top = min(lo.z, near.lo.z), max(hi.z, near.hi.z)
    if (
        above_or_below and top - bottom < _MAX_STRETCH
    ):  # as when feeling for a ledge: the old height comes next
        lo, hi = with_z(lo, bottom), with_z(hi, top)
    furthest, span = greatest(maximum(-lo, hi)), greatest(hi - lo)
    if not (all_lanes((lo > -EDGE) & (hi < EDGE)) and span < _MAX_SPAN and tracer.tame > f32(0)):
        return False
    queue, queued, found, contents = tracer.queue, 1, 0, 0
    queue[0] = visited = 0
    near.centre = floor((lo + hi) * (_TICKS / f32(2)))
    while visited < queued:
        octet = tracer.hierarchy[queue[visited]]
        visited += 1
        lanes = touching(octet, lo, hi)
        while lanes:
            lane = lowest_bit(lanes) >> 3
            lanes &= lanes - 1
            if octet.ids[lane] >= 0:
                queue[queued] = octet.ids[lane]
                queued += 1
                continue
            shape = tracer.shapes[~octet.ids[lane]]
            contents |= shape.contents
            if shape.contents & mask:
                if found < _OCTETS * LANES:
                    _append(near, found, shape, ~octet.ids[lane])
                found += 1
    near.lo, near.hi, near.mask, near.contents, near.count = lo, hi, mask, contents, (found + LANES - 1) >> 3
    near.drift = f32(tracer.depth + 4) * (furthest + f32(6) * span) * _ROUNDING
    return True


@inline
def _is_visited(cell: Cell, query: Query, before: float, drift: float) -> bool:
    """Whether the engine's walk comes to the cell at a fraction below `before`."""
    start, size = query.start, query.above
    if all_lanes((start - cell.lo + size >= -GAP) & (start - cell.hi - size <= GAP)):
        return True  # these are the engine's own comparisons, and they put the cell at fraction 0
    move = query.end - start
    then, early = start + move * before, where(move > f32(0), splat(-GAP), splat(GAP))
    return all_lanes((then - cell.lo + size >= drift - GAP) & (then - cell.hi - size <= early - drift))


@inline
def _is_tested(tracer: Tracer, near: Nearby, shape: Shape, query: Query, before: float) -> bool:
    cell, end = near.cell, shape.first_cell + shape.cells
    cell = cell if shape.first_cell <= cell < end else shape.first_cell
    for _ in range(shape.cells):
        if _is_visited(tracer.cells[cell], query, before, near.drift):
            near.cell = cell
            return True
        cell = cell + 1 if cell + 1 < end else shape.first_cell
    return False


@inline
def _same_surface(hit: Hit, other: Hit) -> bool:
    same_plane = all_lanes(
        same_bits(hit.normal, other.normal) & same_bits(splat(hit.dist), splat(other.dist))
    )
    return same_plane and hit.surface_flags == other.surface_flags and hit.contents == other.contents


@inline
def _sweep(tracer: Tracer, near: Nearby, hit: Hit, query: Query, mask: int) -> bool:
    nearest = around = tracer.shapes[0]
    first = second = f32(1)  # the two least fractions whose results differ
    for number in _candidates(local(Scan), near, query):
        shape = tracer.shapes[number]
        if not shape.contents & mask:
            continue
        plane, fraction = sweep_shape(tracer.quads, shape, query)
        if plane == MISSED or not within_reach(shape, query):
            continue
        if plane < 0:
            if plane == STAYS_INSIDE and hit.allsolid and shape.contents != around.contents:
                return False
            if plane == STAYS_INSIDE or not hit.startsolid:
                around, hit.startsolid, hit.allsolid = shape, True, plane == STAYS_INSIDE
            continue
        if fraction > first:
            second = min(second, fraction)
            continue
        found = local(Hit)
        take_plane(hit if fraction < first else found, tracer.quads, shape, plane, query)
        if fraction < first:
            first, second, nearest = fraction, first, shape
        elif not _same_surface(hit, found):
            second = fraction
    hit.fraction = first
    if hit.startsolid and not (first > f32(0) and _is_tested(tracer, near, around, query, first)):
        return False
    if hit.allsolid:  # a hit before it would leave its plane behind
        bury(hit, around.contents)
        return first == f32(1)
    return first == f32(1) or (first < second and _is_tested(tracer, near, nearest, query, second))


@kernel
def _stands_free(tracer: Tracer, near: Nearby, hull: Hull, place: Vec, mask: int) -> bool:
    query = ask_box(local(Query), hull, place, place)
    for number in _candidates(local(Scan), near, query):
        if tracer.shapes[number].contents & mask and overlaps(tracer.quads, tracer.shapes[number], query):
            return False
    return True


@inline
def _try(tracer: Tracer, near: Nearby, hit: Hit, hull: Hull, start: Vec, end: Vec, mask: int) -> bool:
    """False leaves the query to the walk."""
    query = ask_box(local(Query), hull, start, end)
    listed = covers(near, query.lo, query.hi) and mask & ~near.mask == 0
    if not (listed or _refill(tracer, near, query.lo, query.hi, mask | near.mask)) or near.count > _OCTETS:
        return False
    miss(hit, end)
    if all_lanes(start == end):
        return _stands_free(tracer, near, hull, start, mask)
    if not _sweep(tracer, near, hit, query, mask):
        return False
    if hit.fraction != f32(1):
        stop(hit, start, end)
    return True


@kernel
def _walk_once(tracer: Tracer, hit: Hit, hull: Hull, start: Vec, end: Vec, mask: int) -> None:
    """A player in a corner, or stuck in a wall, asks the same hard questions step after step."""
    mixed = to_bits(dot(start + end * f32(3), vec(f32(1), f32(1.37), f32(1.93))) + hull.maxs.z) * _SCATTER
    known = tracer.answers[mixed >> 32 & ANSWERS - 1]
    same = same_bits(start, known.start) & same_bits(end, known.end)
    if not (
        all_lanes(same & same_bits(hull.mins, known.mins) & same_bits(hull.maxs, known.maxs))
        and mask == known.mask
    ):
        walk(tracer, known.hit, 0, hull, start, end, mask)
        known.start, known.end, known.mins, known.maxs, known.mask = start, end, hull.mins, hull.maxs, mask
    copy(hit, known.hit)


@inline
def trace_nearby(tracer: Tracer, near: Nearby, hit: Hit, hull: Hull, start: Vec, end: Vec, mask: int) -> None:
    """Trace a hull that `suits` through the world and its solids."""
    if not _try(tracer, near, hit, hull, start, end, mask):
        _walk_once(tracer, hit, hull, start, end, mask)
    if tracer.solid_count:
        add_solids(tracer, hit, hull, start, end, mask)
