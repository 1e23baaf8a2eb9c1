"""The list of the brushes and facets around a player, which serves until the player leaves its box."""

from collections.abc import Iterator
from typing import Annotated

from verimove.compiled import apart, inline
from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec
from verimove.lowlevel.vectors import (
    all_lanes,
    ceil,
    f32,
    floor,
    greatest,
    lane_numbers,
    lowest_bit,
    maximum,
    splat,
    where,
    with_z,
    zero,
)
from verimove.maps.collision.octets import EDGE, LANES, UNUSED, Octet, Scan, clamped, touched, touching
from verimove.maps.collision.query import Query
from verimove.maps.collision.tables import GAP, Shape, Tracer

_MAX_SPAN = f32(256)
_MARGIN = f32(32)
_MAX_STRETCH = f32(192)
_OCTETS = 6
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
def covers(near: Nearby, lo: Vec, hi: Vec) -> bool:
    return all_lanes((lo > near.lo) & (hi < near.hi))


@inline
def _append(near: Nearby, place: int, shape: Shape, number: int) -> None:
    """List a shape by its axial planes, each moved out by the gap and then to the next tick."""
    octet = near.octets[place >> 3]
    lane = place & 7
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
def candidates(room: Scan, near: Nearby, query: Query) -> Iterator[int]:
    """The listed shapes, less those that one of their axial planes rules out.

    A plane rules a move out if both ends are a gap in front of it, or if the start is in front at all and
    the move does not approach. Ticks are whole numbers below 2**24, so nothing here is rounded.
    """
    start = query.start
    end = query.end
    receding = splat(_GAP_TICKS - f32(1))
    size = ceil(maximum(query.above, -query.below) * _TICKS)
    under = size + near.centre - where(end < start, zero(), receding)
    over = size - near.centre - where(start < end, zero(), receding)
    lo = floor(where(start < end, start, end) * _TICKS) - under
    hi = ceil(where(start < end, end, start) * _TICKS) + over
    return touched(room, near.octets, near.count, lo, hi)


@apart
def _refill(tracer: Tracer, near: Nearby, lo: Vec, hi: Vec, mask: int) -> bool:
    """List what is around a box. False, and no change, if the box is too large or too far out."""
    above_or_below = all_lanes(((lo > near.lo) & (hi < near.hi)) | (lane_numbers() == f32(2)))
    lo = lo - _MARGIN
    hi = hi + _MARGIN
    bottom = min(lo.z, near.lo.z)
    top = max(hi.z, near.hi.z)
    # As when feeling for a ledge, the old height comes next. The query's own is tested for the sake of NaN.
    if above_or_below and top - bottom < _MAX_STRETCH and hi.z - lo.z < _MAX_STRETCH:
        lo = with_z(lo, bottom)
        hi = with_z(hi, top)
    furthest = greatest(maximum(-lo, hi))
    span = greatest(hi - lo)
    if not (all_lanes((lo > -EDGE) & (hi < EDGE)) and span < _MAX_SPAN and tracer.tame > f32(0)):
        return False
    queue = tracer.queue
    queued = 1
    found = 0
    contents = 0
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
    near.lo = lo
    near.hi = hi
    near.mask = mask
    near.contents = contents
    near.count = (found + LANES - 1) >> 3
    near.drift = f32(tracer.depth + 4) * (furthest + f32(6) * span) * _ROUNDING
    return True


@inline
def lists(tracer: Tracer, near: Nearby, query: Query, mask: int) -> bool:
    """Make the list hold all that a query can meet. False if it cannot."""
    listed = covers(near, query.lo, query.hi) and mask & ~near.mask == 0
    return (listed or _refill(tracer, near, query.lo, query.hi, mask | near.mask)) and near.count <= _OCTETS
