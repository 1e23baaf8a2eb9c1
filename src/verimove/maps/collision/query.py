"""A trace's question, and the ways that its answer is filled in."""

from verimove.compiled import inline
from verimove.layouts import ENTITY_NONE, ENTITY_WORLD
from verimove.lowlevel.structs import Struct, Vec
from verimove.lowlevel.vectors import all_lanes, f32, f64, vec, where, zero
from verimove.maps.collision.tables import GAP, Hit


class Hull(Struct):
    """The moving box, or the capsule in it, about its own centre."""

    centre: Vec
    below: Vec
    above: Vec
    mins: Vec
    maxs: Vec
    spine: Vec  # from a capsule's centre to the centre of one end
    radius: float
    capsule: bool


class Query(Struct):
    start: Vec  # of the hull's centre
    end: Vec
    below: Vec
    above: Vec
    lo: Vec  # around the whole move
    hi: Vec
    spine: Vec
    radius: float
    capsule: bool
    point: bool
    tame: bool


@inline
def shape_hull(hull: Hull, mins: Vec, maxs: Vec, capsule: bool) -> Hull:
    centre = (mins + maxs) * f32(0.5)
    above = maxs - centre
    hull.mins = mins
    hull.maxs = maxs
    hull.centre = centre
    hull.below = mins - centre
    hull.above = above
    hull.capsule = capsule
    hull.radius = above.z if above.x > above.z else above.x
    hull.spine = vec(f32(0), f32(0), above.z - hull.radius)
    return hull


@inline
def centre_hull(centred: Hull, hull: Hull) -> Hull:
    """For a trace in a model's frame. The engine centres the box again, and keeps the capsule as it was."""
    shape_hull(centred, hull.below, hull.above, hull.capsule)
    centred.radius = hull.radius
    centred.spine = hull.spine
    return centred


@inline
def _capsule_edge(centre: Vec, spine: Vec, radius: float) -> Vec:
    """The engine adds these in double, and rounds once."""
    x = f64(centre.x) + spine.x
    y = f64(centre.y) + spine.y
    z = f64(centre.z) + spine.z
    return vec(f32(x + radius), f32(y + radius), f32(z + radius))


@inline
def ask_box(query: Query, hull: Hull, start: Vec, end: Vec) -> Query:
    """A query that is taken to be a tame box. A NaN in either end reaches `lo` or `hi`."""
    start = start + hull.centre
    end = end + hull.centre
    query.start = start
    query.end = end
    query.below = hull.below
    query.above = hull.above
    query.lo, query.hi = (
        where(start < end, start, end) + hull.below,
        where(start < end, end, start) + hull.above,
    )
    query.capsule = False
    query.point = False
    query.tame = True
    return query


@inline
def ask(query: Query, hull: Hull, start: Vec, end: Vec, limit: float) -> Query:
    ask_box(query, hull, start, end)
    start = query.start
    end = query.end
    query.point = all_lanes(hull.below == f32(0))
    plain = (hull.below <= hull.above) & ~(hull.above == GAP)  # with that size, a split can be 0 * infinity
    query.tame = all_lanes((query.lo > -limit) & (query.hi < limit) & plain)
    query.capsule = hull.capsule
    query.spine = hull.spine
    query.radius = hull.radius
    if hull.capsule:
        query.lo = _capsule_edge(where(start < end, start, end), -abs(hull.spine), -hull.radius)
        query.hi = _capsule_edge(where(start < end, end, start), abs(hull.spine), hull.radius)
        query.tame = query.tame and all_lanes((query.lo > -limit) & (query.hi < limit))
    return query


@inline
def miss(hit: Hit, end: Vec) -> None:
    hit.normal = zero()
    hit.endpos = end
    hit.fraction = f32(1)
    hit.dist = f32(0)
    hit.surface_flags = 0
    hit.contents = 0
    hit.entity = ENTITY_NONE
    hit.allsolid = hit.startsolid = False


@inline
def bury(hit: Hit, contents: int) -> None:
    """The whole move is inside something. The plane stays as it was."""
    hit.startsolid = hit.allsolid = True
    hit.fraction = f32(0)
    hit.contents = contents


@inline
def stop(hit: Hit, start: Vec, end: Vec) -> None:
    """Finish a trace that hit the world. The ends are the caller's own, not the hull's centre."""
    hit.endpos = start + (end - start) * hit.fraction
    hit.entity = ENTITY_WORLD
