"""A box that stands in the world, such as a player. The engine traces it as a brush of six sides."""

from typing import Annotated

from verimove.compiled import inline, kernel
from verimove.layouts import CONTENTS_BODY
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec
from verimove.lowlevel.vectors import all_lanes, f32, f64, splat, vec, with_lane, zero
from verimove.maps.collision.query import Hull, Query, ask, bury, centre_hull, miss
from verimove.maps.collision.shapes import overlaps
from verimove.maps.collision.tables import AXIAL_QUADS, BRUSH, GAP, TAME, Hit, Quad, Shape
from verimove.maps.collision.tree_walk import sweep_solid


class _Brush(Struct):
    shape: Shape
    quads: Annotated[Ptr[Quad], Inline(AXIAL_QUADS)]


@inline
def _four(a: float, b: float, c: float, d: float) -> Vec:
    return with_lane(vec(f32(a), f32(b), f32(c)), 3, f32(d))


@inline
def _build(brush: _Brush, mins: Vec, maxs: Vec) -> None:
    shape = brush.shape
    sides = brush.quads[0]
    ends = brush.quads[1]
    shape.lo, shape.hi = with_lane(mins, 3, f32(-1)), with_lane(maxs, 3, f32(1))
    shape.kind = BRUSH
    shape.contents = CONTENTS_BODY
    shape.first = 0
    shape.count = AXIAL_QUADS
    shape.back = -1
    sides.x, sides.y, sides.z = _four(-1, 1, 0, 0), _four(0, 0, -1, 1), zero()
    ends.x, ends.y, ends.z = zero(), zero(), _four(-1, 1, 0, 0)
    sides.dist, ends.dist = _four(-mins.x, maxs.x, -mins.y, maxs.y), _four(-mins.z, maxs.z, 1, 1)
    sides.sign = ends.sign = splat(f32(1))
    for lane in range(4):
        sides.surface_flags[lane] = ends.surface_flags[lane] = 0


@inline
def _in_reach(query: Query, mins: Vec, maxs: Vec) -> bool:
    """The engine widens the box in double."""
    for axis in range(3):
        if query.hi[axis] < f64(mins[axis]) - GAP or query.lo[axis] > f64(maxs[axis]) + GAP:
            return False
    return True


@kernel
def trace_box(hit: Hit, origin: Vec, mins: Vec, maxs: Vec, hull: Hull, start: Vec, end: Vec) -> None:
    """In the box's own frame, as `trace_placed` does a model."""
    brush = local(_Brush)
    centred = centre_hull(local(Hull), hull)
    own_start = start + hull.centre - origin
    own_end = end + hull.centre - origin
    tame = all_lanes((mins <= maxs) & (mins > -TAME) & (maxs < TAME))
    query = ask(local(Query), centred, own_start, own_end, TAME if tame else f32(0))
    _build(brush, mins, maxs)
    miss(hit, end)
    if all_lanes(own_start == own_end):
        if overlaps(brush.quads, brush.shape, query):
            bury(hit, CONTENTS_BODY)
    elif _in_reach(query, mins, maxs):
        sweep_solid(brush.quads, hit, brush.shape, query)
    hit.endpos = start + (end - start) * hit.fraction
