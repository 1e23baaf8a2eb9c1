"""The engine's walk of the tree, which skips whatever a tame move cannot touch."""

from typing import Annotated

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local, prefetch
from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec
from verimove.lowlevel.vectors import (
    all_lanes,
    any_lane,
    dot,
    f32,
    f64,
    maximum,
    minimum,
    splat,
    where,
    with_lane,
)
from verimove.maps.collision.octets import EDGE, Scan, clamped, touched
from verimove.maps.collision.query import Hull, Query, ask, bury, miss, stop
from verimove.maps.collision.shapes import (
    STARTS_INSIDE,
    STAYS_INSIDE,
    overlaps,
    ray_through_facet,
    sweep_shape,
    take_plane,
    within_reach,
)
from verimove.maps.collision.tables import (
    GAP,
    LEAF,
    PATCH,
    SLANT_REACH,
    SLANTED,
    Hit,
    Node,
    Quad,
    Shape,
    Tracer,
)

_MAX_STANDING_LEAVES = 1024  # the engine looks no further in a position test


@inline
def _useful_box(query: Query, fraction: float) -> tuple[Vec, Vec]:
    """Around what can still change the result: the move up to the hit so far, and a margin for rounding."""
    if not query.tame:
        return splat(-EDGE), splat(EDGE)
    if fraction == f32(1):
        return clamped(query.lo), clamped(query.hi)
    rest = (query.end - query.start) * (f32(1) - fraction)
    lo = maximum(query.lo, query.lo - minimum(rest, splat(f32(0))) - f32(1))
    return clamped(lo), clamped(minimum(query.hi, query.hi - maximum(rest, splat(f32(0))) + f32(1)))


@inline
def _is_due(tracer: Tracer, number: int, mask: int) -> bool:
    """Whether the query has yet to meet a brush or patch, and does not ignore it."""
    if tracer.stamps[number] == tracer.stamp:
        return False
    tracer.stamps[number] = tracer.stamp
    return tracer.shapes[number].contents & mask != 0


@kernel
def sweep_solid(quads: Ptr[Quad], hit: Hit, shape: Shape, query: Query) -> None:
    number, fraction = sweep_shape(quads, shape, query)
    if number >= 0 and fraction < hit.fraction:
        hit.fraction = fraction
        take_plane(hit, quads, shape, number, query)
    elif number == STARTS_INSIDE:
        hit.startsolid = True
    elif number == STAYS_INSIDE:
        bury(hit, shape.contents)


@kernel
def _sweep_patch(tracer: Tracer, hit: Hit, patch: Shape, query: Query, lo: Vec, hi: Vec) -> None:
    before = hit.fraction
    for number in touched(local(Scan), tracer.lists + patch.first, patch.count, lo, hi):
        if query.point:
            ray_through_facet(hit, tracer.quads, tracer.shapes[number], query)
        else:
            sweep_solid(tracer.quads, hit, tracer.shapes[number], query)
    if hit.fraction < before:
        hit.surface_flags = patch.surface_flags
        hit.contents = patch.contents


@inline
def _sweep_leaf(tracer: Tracer, hit: Hit, leaf: Node, query: Query, mask: int, lo: Vec, hi: Vec) -> None:
    for number in touched(local(Scan), tracer.lists + leaf.front, leaf.back, lo, hi):
        if not _is_due(tracer, number, mask):
            continue
        shape = tracer.shapes[number]
        if not within_reach(shape, query):
            if shape.kind != PATCH:
                continue
        elif shape.kind == PATCH:
            _sweep_patch(tracer, hit, shape, query, lo, hi)
        elif shape.count:
            sweep_solid(tracer.quads, hit, shape, query)
        if hit.fraction == f32(0):
            return


@inline
def _unit(fraction: float) -> float:
    return f32(0) if fraction < f32(0) else f32(1) if fraction > f32(1) else fraction


@inline
def _split(start: float, end: float, reach: float) -> tuple[bool, float, float]:
    """Whether the move starts behind a node, where it leaves that side, and where it reaches the other."""
    scale = f32(1) / (start - end)
    leaves = f32((f64(start + reach) + GAP) * scale)
    reaches = f32((f64(start - reach) - GAP) * scale)
    if start < end:  # the engine adds the gap on both sides here, so one of them is early
        return True, _unit(f32((f64(start - reach) + GAP) * scale)), _unit(leaves)
    if start > end:
        return False, _unit(leaves), _unit(reaches)
    return False, f32(1), f32(0)


class _Axes(Struct):
    """Vectors in memory, where a lane can be picked by a node's kind with one load."""

    near: Annotated[Ptr[float], Inline(4)]
    far: Annotated[Ptr[float], Inline(4)]
    reach: Annotated[Ptr[float], Inline(4)]


@inline
def _put(row: Ptr[float], v: Vec) -> None:
    row[0] = v.x
    row[1] = v.y
    row[2] = v.z
    row[3] = v.w


@inline
def _sweep(tracer: Tracer, hit: Hit, root: int, query: Query, mask: int) -> None:
    axes = local(_Axes)
    nodes = tracer.nodes
    _put(axes.reach, splat(f32(0)) if query.point else with_lane(query.above, SLANTED, SLANT_REACH))
    near = with_lane(query.start, 3, f32(0))
    far = with_lane(query.end, 3, f32(1))
    lo, hi = _useful_box(query, f32(1))
    node = nodes[root]
    waiting = 0
    _put(axes.near, near)
    _put(axes.far, far)
    while True:
        useful = node.contents & mask and not any_lane((node.lo > hi) | (node.hi < lo))
        if useful and node.kind != LEAF:
            prefetch(nodes + node.front)
            prefetch(nodes + node.back)
            if node.kind == SLANTED:
                start = dot(node.plane, near) - node.plane.w
                end = dot(node.plane, far) - node.plane.w
            else:
                start = axes.near[node.kind] - node.plane.w
                end = axes.far[node.kind] - node.plane.w
            reach = axes.reach[node.kind]
            in_front = (start >= reach + f32(1)) & (end >= reach + f32(1))
            if in_front | ((start < -reach - f32(1)) & (end < -reach - f32(1))):
                node = nodes[node.back + (node.front - node.back) * in_front]
            else:
                behind, leaves, arrives = _split(start, end, reach)
                branch = tracer.branches[waiting]
                waiting += 1
                branch.near = near + (far - near) * arrives
                branch.far = far
                branch.node = node.front if behind else node.back
                far = near + (far - near) * leaves
                node = nodes[node.back if behind else node.front]
                _put(axes.far, far)
            continue
        if useful:
            _sweep_leaf(tracer, hit, node, query, mask, lo, hi)
            lo, hi = _useful_box(query, hit.fraction)
        while True:
            if waiting == 0:
                return
            waiting -= 1
            branch = tracer.branches[waiting]
            if not hit.fraction <= branch.near.w:
                break
        node = nodes[branch.node]
        near = branch.near
        far = branch.far
        _put(axes.near, near)
        _put(axes.far, far)


@inline
def sides_touched(node: Node, lo: Vec, hi: Vec) -> tuple[bool, bool]:
    """Whether a standing box goes down to the front of a node, and whether to its back."""
    plane = node.plane
    if node.kind != SLANTED:
        all_front = plane.w <= lo[node.kind]
        return all_front or not plane.w >= hi[node.kind], not all_front
    front = dot(plane, where(plane < f32(0), lo, hi)) >= plane.w
    back = dot(plane, where(plane < f32(0), hi, lo)) < plane.w
    return front or not back, back or not front  # NaN goes both ways


@kernel
def _stands_in(tracer: Tracer, shape: Shape, query: Query, lo: Vec, hi: Vec) -> bool:
    if shape.kind != PATCH:
        return overlaps(tracer.quads, shape, query)
    for number in touched(local(Scan), tracer.lists + shape.first, shape.count, lo, hi):
        if overlaps(tracer.quads, tracer.shapes[number], query):
            return True
    return False


@kernel
def _stand(tracer: Tracer, hit: Hit, root: int, query: Query, mask: int) -> None:
    """A trace that does not move. The engine's walk for this one uses slanted planes as they are."""
    wide_lo = query.start + query.below - f32(1)
    wide_hi = query.start + query.above + f32(1)
    lo, hi = _useful_box(query, f32(1))
    node = tracer.nodes[root]
    waiting = 0
    for _ in range(_MAX_STANDING_LEAVES):
        while node.kind != LEAF:
            front, back = sides_touched(node, wide_lo, wide_hi)
            tracer.branches[waiting].node = node.back
            waiting += int(front and back)
            node = tracer.nodes[node.front if front else node.back]
        for number in touched(local(Scan), tracer.lists + node.front, node.back, lo, hi):
            if _is_due(tracer, number, mask) and _stands_in(tracer, tracer.shapes[number], query, lo, hi):
                bury(hit, tracer.shapes[number].contents)
                return
        if waiting == 0:
            return
        waiting -= 1
        node = tracer.nodes[tracer.branches[waiting].node]


@kernel
def walk(tracer: Tracer, hit: Hit, root: int, hull: Hull, start: Vec, end: Vec, mask: int) -> None:
    """Trace through the world, or through an inline model in its own frame. Any query will do."""
    query = ask(local(Query), hull, start, end, tracer.tame)
    miss(hit, end)
    tracer.stamp += 1
    if all_lanes(with_lane(start, 3, f32(0)) == with_lane(end, 3, f32(0))):
        _stand(tracer, hit, root, query, mask)
    else:
        _sweep(tracer, hit, root, query, mask)
    if hit.fraction != f32(1):
        stop(hit, start, end)
