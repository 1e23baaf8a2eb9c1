"""Setting a trace up and filling in its result: the beginning and the end of `CM_Trace`."""

from verimove.compiled import inline
from verimove.layouts import ENTITY_NONE, ENTITY_WORLD
from verimove.lowlevel.structs import Struct, Vec
from verimove.lowlevel.vectors import all_lanes, f32, f64, vec, where, zero
from verimove.maps.collision.clip_map import SURFACE_CLIP_EPSILON, TraceHit


class Hull(Struct):
    """The moving box, or the upright capsule that fits in it."""

    centre: Vec  # relative to the origin that is traced
    below: Vec  # the box's lower and upper corner, relative to its centre
    above: Vec
    mins: Vec  # the same corners as the caller gave them
    maxs: Vec
    cap_offset: Vec  # from a capsule's centre to the centre of one of its ends
    radius: float
    capsule: bool


class TraceWork(Struct):
    """One query, in the form that the tests of shapes need: `traceWork_t`. See also `Hull`."""

    start: Vec  # of the hull's centre
    end: Vec
    below: Vec
    above: Vec
    lo: Vec  # the AABB of the whole move
    hi: Vec
    cap_offset: Vec
    radius: float
    capsule: bool
    point: bool  # the hull has no size
    regular: bool  # as `clip_map` defines it


@inline
def init_hull(hull: Hull, mins: Vec, maxs: Vec, capsule: bool) -> Hull:
    """Make the box symmetric about its centre and fit the capsule, as `CM_Trace` does."""
    centre = (mins + maxs) * f32(0.5)
    above = maxs - centre
    hull.mins = mins
    hull.maxs = maxs
    hull.centre = centre
    hull.below = mins - centre
    hull.above = above
    hull.capsule = capsule
    hull.radius = above.z if above.x > above.z else above.x
    hull.cap_offset = vec(f32(0), f32(0), above.z - hull.radius)
    return hull


@inline
def recentre_hull(centred: Hull, hull: Hull) -> Hull:
    """`CM_TransformedBoxTrace` centres the box, and `CM_Trace` centres it again but keeps the capsule."""
    init_hull(centred, hull.below, hull.above, hull.capsule)
    centred.radius = hull.radius
    centred.cap_offset = hull.cap_offset
    return centred


@inline
def _capsule_corner(centre: Vec, offset: Vec, radius: float) -> Vec:
    """A corner of a capsule's AABB. The engine adds the terms in double, and rounds once."""
    x = f64(centre.x) + offset.x
    y = f64(centre.y) + offset.y
    z = f64(centre.z) + offset.z
    return vec(f32(x + radius), f32(y + radius), f32(z + radius))


@inline
def init_box_work(work: TraceWork, hull: Hull, start: Vec, end: Vec) -> TraceWork:
    """Set up a query that is assumed to be a regular box. A NaN in either end reaches `lo` or `hi`."""
    start = start + hull.centre
    end = end + hull.centre
    work.start = start
    work.end = end
    work.below = hull.below
    work.above = hull.above
    work.lo = where(start < end, start, end) + hull.below
    work.hi = where(start < end, end, start) + hull.above
    work.capsule = False
    work.point = False
    work.regular = True
    return work


@inline
def init_work(work: TraceWork, hull: Hull, start: Vec, end: Vec, limit: float) -> TraceWork:
    """Set up any query. It is regular only if it stays within `limit` of the origin."""
    init_box_work(work, hull, start, end)
    start = work.start
    end = work.end
    work.point = all_lanes(hull.below == f32(0))
    # With a half-size of exactly the epsilon, a split at a node can be 0 * infinity.
    well_formed = (hull.below <= hull.above) & ~(hull.above == SURFACE_CLIP_EPSILON)
    work.regular = all_lanes((work.lo > -limit) & (work.hi < limit) & well_formed)
    work.capsule = hull.capsule
    work.cap_offset = hull.cap_offset
    work.radius = hull.radius
    if hull.capsule:
        work.lo = _capsule_corner(where(start < end, start, end), -abs(hull.cap_offset), -hull.radius)
        work.hi = _capsule_corner(where(start < end, end, start), abs(hull.cap_offset), hull.radius)
        work.regular = work.regular and all_lanes((work.lo > -limit) & (work.hi < limit))
    return work


@inline
def clear_hit(hit: TraceHit, end: Vec) -> None:
    """Make the result that of a move that reaches `end` and hits nothing."""
    hit.normal = zero()
    hit.endpos = end
    hit.fraction = f32(1)
    hit.dist = f32(0)
    hit.surface_flags = 0
    hit.contents = 0
    hit.entity = ENTITY_NONE
    hit.allsolid = False
    hit.startsolid = False


@inline
def set_allsolid(hit: TraceHit, contents: int) -> None:
    """Report that the whole move is inside a shape. As in the engine, the plane stays as it was."""
    hit.startsolid = True
    hit.allsolid = True
    hit.fraction = f32(0)
    hit.contents = contents


@inline
def finish_hit(hit: TraceHit, start: Vec, end: Vec) -> None:
    """Complete a trace that hit the world. The ends are the caller's own, not those of the hull's centre."""
    hit.endpos = start + (end - start) * hit.fraction
    hit.entity = ENTITY_WORLD
