"""The three walks down the BSP tree (for a move, a box at rest and a point), and `PlainMap`, which runs them.

The engine recurses, and these keep an explicit stack that visits the nodes in the same order.
"""

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array
from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Ptr, Struct
from verimove.oracles.collision.clip_map import NO_PATCH, NON_AXIAL, ClipMap, Leaf, Node, read_tables
from verimove.oracles.collision.narrow_phase import (
    CLIP_EPSILON,
    Segment,
    TraceResult,
    TraceWork,
    bounds_intersect,
    brush_contains,
    f32,
    f64,
    overlaps_brush,
    overlaps_patch,
    plane_distance,
    rounded,
    set_all_solid,
    set_box,
    set_capsule,
    trace_through_brush,
    trace_through_patch,
)

_NON_AXIAL_REACH = 2048  # the engine's stand-in for the size of any box along a non-axial normal
_MAX_POSITION_LEAVES = 1024  # MAX_POSITION_LEAFS


class _Pending(Struct):
    """A part of the move, from one fraction of it to another, that has yet to go down a subtree."""

    child: int
    since: float
    until: float
    path: Segment


@inline
def _node_distance(node: Node, point: Ptr[float], in_double: bool) -> float:
    if node.axis == NON_AXIAL:
        return plane_distance(point, node.plane.normal, node.plane.dist, in_double)
    return f64(point[node.axis] - node.plane.dist)


@inline
def _first_check(checks: Ptr[int], item: int, query: int) -> bool:
    """Whether this query has yet to test a brush or patch, which it is then taken to have done."""
    last = checks[item]
    checks[item] = query
    return last != query


@kernel
def _trace_through_leaf(clip_map: ClipMap, work: TraceWork, leaf: Leaf) -> None:
    """`CM_TraceThroughLeaf`."""
    for k in range(leaf.brush_count):
        item = clip_map.leaf_brushes[leaf.first_brush + k]
        brush = clip_map.brushes[item]
        wanted = _first_check(work.brush_checks, item, work.number) and (brush.contents & work.mask) != 0
        # With NaN the walk can get here at fraction 0. Then it matters that a distant brush does not end it.
        if wanted and bounds_intersect(clip_map, work.bounds, brush.bounds.low, brush.bounds.high):
            trace_through_brush(clip_map, work, brush)
            if work.result.fraction == 0:
                return
    for k in range(leaf.surface_count):
        item = clip_map.leaf_patches[leaf.first_surface + k]
        if item == NO_PATCH:
            continue
        if _first_check(work.patch_checks, item, work.number) and clip_map.patches[item].contents & work.mask:
            trace_through_patch(clip_map, work, clip_map.patches[item])
            if work.result.fraction == 0:
                return


@inline
def _split_fraction(distance: float, rate: float) -> float:
    share = f32(distance * f64(rate))
    if share < 0:
        return f32(0)
    return f32(1) if share > 1 else share


@inline
def _split(
    node: Node, before: float, after: float, reach: float, in_double: bool, later: _Pending, sooner: _Pending
) -> None:
    """Divide the move in `later` into two parts that overlap, one for each side of the node's plane."""
    rate = f32(1 / rounded(before - after, in_double))
    nearest = rounded(before - reach, in_double)
    furthest = rounded(before + reach, in_double)
    if before < after:
        sooner.child = node.back
        later.child = node.front
        stop = _split_fraction(nearest + CLIP_EPSILON, rate)
        resume = _split_fraction(furthest + CLIP_EPSILON, rate)
    elif before > after:
        sooner.child = node.front
        later.child = node.back
        stop = _split_fraction(furthest + CLIP_EPSILON, rate)
        resume = _split_fraction(nearest - CLIP_EPSILON, rate)
    else:
        sooner.child = node.front
        later.child = node.back
        stop = f32(1)
        resume = f32(0)
    since = later.since
    duration = later.until - later.since
    sooner.since = since
    sooner.until = since + duration * stop
    later.since = since + duration * resume
    for k in range(3):
        start = later.path.start[k]
        move = later.path.end[k] - later.path.start[k]
        sooner.path.start[k] = start
        sooner.path.end[k] = start + stop * move
        later.path.start[k] = start + resume * move


@kernel
def _trace_through_tree(clip_map: ClipMap, work: TraceWork, stack: Ptr[_Pending]) -> None:
    """`CM_TraceThroughTree`."""
    stack[0].child = 0
    stack[0].since = f32(0)
    stack[0].until = f32(1)
    stack[0].path = work.path
    top = 0
    while top >= 0:
        pending = stack[top]
        if work.result.fraction <= pending.since:
            top -= 1
        elif pending.child < 0:
            _trace_through_leaf(clip_map, work, clip_map.leaves[-1 - pending.child])
            top -= 1
        else:
            node = clip_map.nodes[pending.child]
            before = _node_distance(node, pending.path.start, clip_map.quake3e)
            after = _node_distance(node, pending.path.end, clip_map.quake3e)
            reach = f32(0)
            if not work.is_point:
                reach = f32(_NON_AXIAL_REACH) if node.axis == NON_AXIAL else work.box.high[node.axis]
            clear = rounded(f64(reach) + 1, clip_map.quake3e)
            if before >= clear and after >= clear:
                pending.child = node.front
            elif before < -clear and after < -clear:
                pending.child = node.back
            else:
                top += 1
                _split(node, before, after, reach, clip_map.quake3e, pending, stack[top])


@kernel
def _test_in_leaf(clip_map: ClipMap, work: TraceWork, leaf: Leaf) -> None:
    """`CM_TestInLeaf`."""
    for k in range(leaf.brush_count):
        item = clip_map.leaf_brushes[leaf.first_brush + k]
        brush = clip_map.brushes[item]
        wanted = _first_check(work.brush_checks, item, work.number) and (brush.contents & work.mask) != 0
        if wanted and overlaps_brush(clip_map, work, brush):
            set_all_solid(work.result, brush.contents)
            return
    for k in range(leaf.surface_count):
        item = clip_map.leaf_patches[leaf.first_surface + k]
        if item == NO_PATCH:
            continue
        patch = clip_map.patches[item]
        wanted = _first_check(work.patch_checks, item, work.number) and (patch.contents & work.mask) != 0
        if wanted and overlaps_patch(clip_map, work, patch):
            set_all_solid(work.result, patch.contents)
            return


@inline
def _padded(work: TraceWork, axis: int) -> tuple[float, float]:
    centre = work.path.start[axis]
    return centre + work.box.low[axis] - f32(1), centre + work.box.high[axis] + f32(1)


@inline
def _sides_touched(node: Node, work: TraceWork) -> tuple[bool, bool]:
    """`BoxOnPlaneSide`: whether a box at rest reaches the front of the node's plane, and the back."""
    normal = node.plane.normal
    dist = node.plane.dist
    if node.axis != NON_AXIAL:
        low, high = _padded(work, node.axis)
        return (True, False) if dist <= low else (not dist >= high, True)
    least = f32(0)
    greatest = f32(0)
    for k in range(3):
        low, high = _padded(work, k)
        least += normal[k] * (high if normal[k] < 0 else low)
        greatest += normal[k] * (low if normal[k] < 0 else high)
    return greatest >= dist, least < dist


@kernel
def _position_test(clip_map: ClipMap, work: TraceWork, stack: Ptr[_Pending]) -> None:
    """`CM_PositionTest`, with the walk of `CM_BoxLeafnums_r`."""
    stack[0].child = 0
    top = 0
    leaves_seen = 0
    while top >= 0 and leaves_seen < _MAX_POSITION_LEAVES and not work.result.allsolid:
        child = stack[top].child
        if child < 0:
            _test_in_leaf(clip_map, work, clip_map.leaves[-1 - child])
            leaves_seen += 1
            top -= 1
            continue
        node = clip_map.nodes[child]
        front, back = _sides_touched(node, work)
        if front == back:  # NaN and inverted boxes can touch neither side, which counts as both
            stack[top].child = node.back
            stack[top + 1].child = node.front
            top += 1
        else:
            stack[top].child = node.front if front else node.back


@entry("the plain collision twin")
def trace_all(
    clip_map: ClipMap,
    count: int,
    starts: Ptr[float],
    ends: Ptr[float],
    mins: Ptr[float],
    maxs: Ptr[float],
    masks: Ptr[int],
    capsule: bool,
    results: Ptr[TraceResult],
    stack: Ptr[_Pending],
    brush_checks: Ptr[int],
    patch_checks: Ptr[int],
) -> None:
    """`CM_Trace` for each of `count` queries.

    `results` and the two arrays of checks start as zeros. `stack` is longer than the tree is deep.
    """
    work = local(TraceWork)
    work.is_capsule = capsule
    work.brush_checks = brush_checks
    work.patch_checks = patch_checks
    for i in range(count):
        start = starts + 3 * i
        end = ends + 3 * i
        result = results[i]
        work.number = i + 1
        work.mask = masks[i]
        work.result = result
        set_box(work, start, end, mins + 3 * i, maxs + 3 * i)
        if capsule:
            set_capsule(work)
        result.fraction = f32(1)
        if start[0] == end[0] and start[1] == end[1] and start[2] == end[2]:
            _position_test(clip_map, work, stack)
        else:
            _trace_through_tree(clip_map, work, stack)
        for k in range(3):
            stopped = start[k] + result.fraction * (end[k] - start[k])
            result.endpos[k] = end[k] if result.fraction == 1 else stopped


@entry("the plain collision twin's point test")
def contents_all(clip_map: ClipMap, count: int, points: Ptr[float], contents: Ptr[int]) -> None:
    """`CM_PointContents` for each of `count` points. `contents` starts as zeros."""
    for i in range(count):
        point = points + 3 * i
        child = 0
        while child >= 0:
            node = clip_map.nodes[child]
            child = node.back if _node_distance(node, point, False) < 0 else node.front
        leaf = clip_map.leaves[-1 - child]
        for k in range(leaf.brush_count):
            brush = clip_map.brushes[clip_map.leaf_brushes[leaf.first_brush + k]]
            if brush_contains(clip_map, brush, point):
                contents[i] |= brush.contents


class PlainMap:
    """The world model of the .bsp whose bytes are `data`. Threads may share it.

    `collision` is "ioquake3" or "quake3e". Nothing is checked: give it only bytes that `verimove.maps.load`
    has accepted.
    """

    def __init__(self, data: bytes, collision: str = "ioquake3") -> None:
        self._quake3e = {"ioquake3": False, "quake3e": True}[collision]
        self.tables = read_tables(data, self._quake3e)

    def trace(
        self,
        start: ArrayLike,
        end: ArrayLike,
        mins: ArrayLike,
        maxs: ArrayLike,
        mask: ArrayLike,
        capsule: bool = False,
    ) -> dict[str, Array]:
        """Sweep boxes from `mins` to `maxs`, or capsules, from `start` to `end`, as `CM_BoxTrace` does.

        `start` is (N, 3) and the rest broadcast to it. Only contents in `mask` stop a move. The result has an
        array for each field of a trace, named as in the recordings.
        """
        count = len(np.asarray(start))
        vectors = [_rows(each, count) for each in (start, end, mins, maxs)]
        masks = np.ascontiguousarray(np.broadcast_to(mask, count), np.int32)
        results = np.zeros(count, TraceResult.dtype)
        stack = np.empty(len(self.tables.nodes) + 1, _Pending.dtype)
        checks = [np.zeros(len(items), np.int32) for items in (self.tables.brushes, self.tables.patches)]
        trace_all.call(self._clip_map(), count, *vectors, masks, capsule, results, stack, *checks)
        return {name: results[name].copy() for name in TraceResult.__annotations__}

    def contents(self, points: ArrayLike) -> Array:
        """The contents at each of (N, 3) points."""
        contents = np.zeros(len(np.asarray(points)), np.int32)
        contents_all.call(self._clip_map(), len(contents), _rows(points, len(contents)), contents)
        return contents

    def _clip_map(self) -> Array:
        """Addresses are taken afresh, so that a copy of this object never points into the original."""
        addresses = map(address_of, self.tables)
        return np.array([(*addresses, self._quake3e)], ClipMap.dtype)


def _rows(vectors: ArrayLike, count: int) -> Array:
    return np.ascontiguousarray(np.broadcast_to(vectors, (count, 3)), np.float32)
