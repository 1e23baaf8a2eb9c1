"""Short moves of a box, answered from a kept list of what is near. See docs/collision.md for the proof.

The engine tests some subset of the shapes, so if none of them is hit, that is its answer too. If one is,
that is its answer provided that it surely tests that shape. Every other case goes to the walk.
"""

from verimove.compiled import apart, inline
from verimove.lowlevel.pointers import copy, local
from verimove.lowlevel.structs import Vec
from verimove.lowlevel.vectors import (
    all_lanes,
    dot,
    f32,
    lane_numbers,
    maximum,
    minimum,
    same_bits,
    splat,
    to_bits,
    vec,
    where,
)
from verimove.maps.collision.near_list import Nearby, candidates, lists
from verimove.maps.collision.octets import Scan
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
from verimove.maps.collision.tree_walk import walk

MAX_HALF_SIZE = f32(64)
_SCATTER = 0x1E3779B97F4A7C15


@inline
def suits(hull: Hull) -> bool:
    """Whether the proof covers this hull."""
    sized = (minimum(-hull.below, hull.above) >= f32(1)) & (maximum(-hull.below, hull.above) <= MAX_HALF_SIZE)
    return not hull.capsule and all_lanes(sized | (lane_numbers() == f32(3)))


@inline
def _is_visited(cell: Cell, query: Query, before: float, drift: float) -> bool:
    """Whether the engine's walk comes to the cell at a fraction below `before`."""
    start = query.start
    size = query.above
    if all_lanes((start - cell.lo + size >= -GAP) & (start - cell.hi - size <= GAP)):
        return True  # these are the engine's own comparisons, and they put the cell at fraction 0
    move = query.end - start
    then = start + move * before
    early = where(move > f32(0), splat(-GAP), splat(GAP))
    return all_lanes((then - cell.lo + size >= drift - GAP) & (then - cell.hi - size <= early - drift))


@inline
def _is_tested(tracer: Tracer, near: Nearby, shape: Shape, query: Query, before: float) -> bool:
    cell = near.cell
    end = shape.first_cell + shape.cells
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
    for number in candidates(local(Scan), near, query):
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
                around = shape
                hit.startsolid = True
                hit.allsolid = plane == STAYS_INSIDE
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


@apart
def _stands_free(tracer: Tracer, near: Nearby, hull: Hull, place: Vec, mask: int) -> bool:
    query = ask_box(local(Query), hull, place, place)
    for number in candidates(local(Scan), near, query):
        if tracer.shapes[number].contents & mask and overlaps(tracer.quads, tracer.shapes[number], query):
            return False
    return True


@inline
def try_nearby(tracer: Tracer, near: Nearby, hit: Hit, hull: Hull, start: Vec, end: Vec, mask: int) -> bool:
    """False leaves the query to the walk."""
    query = ask_box(local(Query), hull, start, end)
    if not lists(tracer, near, query, mask):
        return False
    miss(hit, end)
    if all_lanes(start == end):
        return _stands_free(tracer, near, hull, start, mask)
    if not _sweep(tracer, near, hit, query, mask):
        return False
    if hit.fraction != f32(1):
        stop(hit, start, end)
    return True


@apart
def walk_once(tracer: Tracer, hit: Hit, hull: Hull, start: Vec, end: Vec, mask: int) -> None:
    """A player in a corner, or stuck in a wall, asks the same hard questions step after step."""
    mixed = to_bits(dot(start + end * f32(3), vec(f32(1), f32(1.37), f32(1.93))) + hull.maxs.z) * _SCATTER
    known = tracer.answers[mixed >> 32 & ANSWERS - 1]
    same = same_bits(start, known.start) & same_bits(end, known.end)
    if not (
        all_lanes(same & same_bits(hull.mins, known.mins) & same_bits(hull.maxs, known.maxs))
        and mask == known.mask
    ):
        walk(tracer, known.hit, 0, hull, start, end, mask)
        known.start = start
        known.end = end
        known.mins = hull.mins
        known.maxs = hull.maxs
        known.mask = mask
    copy(hit, known.hit)


@inline
def trace_nearby(tracer: Tracer, near: Nearby, hit: Hit, hull: Hull, start: Vec, end: Vec, mask: int) -> None:
    """Trace a hull that `suits` through the world and its solids."""
    if not try_nearby(tracer, near, hit, hull, start, end, mask):
        walk_once(tracer, hit, hull, start, end, mask)
    if tracer.solid_count:
        add_solids(tracer, hit, hull, start, end, mask)
