"""The three walks down the tree: of a move, of a box at rest, and of a point."""

from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Ptr, Struct
from verimove.oracles.collision.brushes import brush_holds, overlaps_brush, sweep_brush
from verimove.oracles.collision.patches import overlaps_patch, sweep_patch
from verimove.oracles.collision.records import NO_PATCH, SLANTED, Leaf, Node, World
from verimove.oracles.collision.sweep import (
    SKIN,
    Result,
    Segment,
    Sweep,
    dot,
    f32,
    f64,
    round_to_capsule,
    set_box,
    stick_in,
    within_skin,
)

_SLANTED_REACH = 2048  # the engine's stand-in for the size of any box along a slanted normal
_MAX_LEAVES_AT_REST = 1024


class Stretch(Struct):
    """A part of the move, from one fraction of it to another, that has yet to go down a subtree."""

    child: int
    since: float
    until: float
    path: Segment


@inline
def _height(node: Node, point: Ptr[float]) -> float:
    along = dot(node.plane.normal, point) if node.axis == SLANTED else point[node.axis]
    return along - node.plane.dist


@inline
def _first_meeting(met: Ptr[int], item: int, query: int) -> bool:
    last = met[item]
    met[item] = query
    return last != query


@kernel
def _sweep_leaf(world: World, sweep: Sweep, leaf: Leaf) -> None:
    for k in range(leaf.brush_count):
        item = world.leaf_brushes[leaf.first_brush + k]
        brush = world.brushes[item]
        wanted = _first_meeting(sweep.brush_met, item, sweep.number) and (brush.contents & sweep.mask) != 0
        # With NaN the walk can get here at fraction 0. Then it matters that a distant brush does not end it.
        if wanted and within_skin(sweep.bounds, brush.bounds.low, brush.bounds.high):
            sweep_brush(world, sweep, brush)
            if sweep.result.fraction == 0:
                return
    for k in range(leaf.surface_count):
        item = world.leaf_patches[leaf.first_surface + k]
        if item == NO_PATCH:
            continue
        if _first_meeting(sweep.patch_met, item, sweep.number) and world.patches[item].contents & sweep.mask:
            sweep_patch(world, sweep, world.patches[item])
            if sweep.result.fraction == 0:
                return


@inline
def _share(distance: float, rate: float) -> float:
    share = f32(distance * f64(rate))
    return f32(0) if share < 0 else f32(1) if share > 1 else share


@inline
def _split(node: Node, before: float, after: float, reach: float, later: Stretch, sooner: Stretch) -> None:
    """Divide the stretch in `later` into two that overlap, one for each side of the node's plane."""
    rate = f32(1) / (before - after)
    if before < after:
        sooner.child = node.back
        later.child = node.front
        stop = _share(f64(before - reach) + SKIN, rate)
        resume = _share(f64(before + reach) + SKIN, rate)
    elif before > after:
        sooner.child = node.front
        later.child = node.back
        stop = _share(f64(before + reach) + SKIN, rate)
        resume = _share(f64(before - reach) - SKIN, rate)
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
def _walk_moving(world: World, sweep: Sweep, stack: Ptr[Stretch]) -> None:
    stack[0].child = 0
    stack[0].since = f32(0)
    stack[0].until = f32(1)
    stack[0].path = sweep.path
    top = 0
    while top >= 0:
        stretch = stack[top]
        if sweep.result.fraction <= stretch.since:
            top -= 1
        elif stretch.child < 0:
            _sweep_leaf(world, sweep, world.leaves[-1 - stretch.child])
            top -= 1
        else:
            node = world.nodes[stretch.child]
            before = _height(node, stretch.path.start)
            after = _height(node, stretch.path.end)
            reach = f32(0)
            if not sweep.is_point:
                reach = f32(_SLANTED_REACH) if node.axis == SLANTED else sweep.box.high[node.axis]
            clear = reach + f32(1)
            if before >= clear and after >= clear:
                stretch.child = node.front
            elif before < -clear and after < -clear:
                stretch.child = node.back
            else:
                top += 1
                _split(node, before, after, reach, stretch, stack[top])


@kernel
def _rest_in_leaf(world: World, sweep: Sweep, leaf: Leaf) -> None:
    for k in range(leaf.brush_count):
        item = world.leaf_brushes[leaf.first_brush + k]
        brush = world.brushes[item]
        wanted = _first_meeting(sweep.brush_met, item, sweep.number) and (brush.contents & sweep.mask) != 0
        if wanted and overlaps_brush(world, sweep, brush):
            stick_in(sweep.result, brush.contents)
            return
    for k in range(leaf.surface_count):
        item = world.leaf_patches[leaf.first_surface + k]
        if item == NO_PATCH:
            continue
        patch = world.patches[item]
        wanted = _first_meeting(sweep.patch_met, item, sweep.number) and (patch.contents & sweep.mask) != 0
        if wanted and overlaps_patch(world, sweep, patch):
            stick_in(sweep.result, patch.contents)
            return


@inline
def _padded(sweep: Sweep, axis: int) -> tuple[float, float]:
    centre = sweep.path.start[axis]
    return centre + sweep.box.low[axis] - f32(1), centre + sweep.box.high[axis] + f32(1)


@inline
def _sides_touched(node: Node, sweep: Sweep) -> tuple[bool, bool]:
    """Whether a box at rest reaches the front, and the back."""
    normal = node.plane.normal
    dist = node.plane.dist
    if node.axis != SLANTED:
        low, high = _padded(sweep, node.axis)
        return (True, False) if dist <= low else (not dist >= high, True)
    least = greatest = f32(0)
    for k in range(3):
        low, high = _padded(sweep, k)
        least += normal[k] * (high if normal[k] < 0 else low)
        greatest += normal[k] * (low if normal[k] < 0 else high)
    return greatest >= dist, least < dist


@kernel
def _walk_at_rest(world: World, sweep: Sweep, stack: Ptr[Stretch]) -> None:
    stack[0].child = top = leaves_seen = 0
    while top >= 0 and leaves_seen < _MAX_LEAVES_AT_REST and not sweep.result.allsolid:
        child = stack[top].child
        if child < 0:
            _rest_in_leaf(world, sweep, world.leaves[-1 - child])
            leaves_seen += 1
            top -= 1
            continue
        node = world.nodes[child]
        front, back = _sides_touched(node, sweep)
        if front == back:  # NaN and inverted boxes can touch neither side, which counts as both
            stack[top].child = node.back
            stack[top + 1].child = node.front
            top += 1
        else:
            stack[top].child = node.front if front else node.back


@entry("the plain collision twin")
def trace_all(
    world: World,
    count: int,
    starts: Ptr[float],
    ends: Ptr[float],
    mins: Ptr[float],
    maxs: Ptr[float],
    masks: Ptr[int],
    capsule: bool,
    results: Ptr[Result],
    stack: Ptr[Stretch],
    brush_met: Ptr[int],
    patch_met: Ptr[int],
) -> None:
    """`results` and the two `met` arrays start as zeros. `stack` is longer than the tree is deep."""
    sweep = local(Sweep)
    sweep.is_capsule = capsule
    sweep.brush_met = brush_met
    sweep.patch_met = patch_met
    for i in range(count):
        start = starts + 3 * i
        end = ends + 3 * i
        result = results[i]
        sweep.number = i + 1
        sweep.mask = masks[i]
        sweep.result = result
        set_box(sweep, start, end, mins + 3 * i, maxs + 3 * i)
        if capsule:
            round_to_capsule(sweep)
        result.fraction = f32(1)
        if start[0] == end[0] and start[1] == end[1] and start[2] == end[2]:
            _walk_at_rest(world, sweep, stack)
        else:
            _walk_moving(world, sweep, stack)
        for k in range(3):
            stopped = start[k] + result.fraction * (end[k] - start[k])
            result.endpos[k] = end[k] if result.fraction == 1 else stopped


@entry("the plain collision twin's point test")
def contents_all(world: World, count: int, points: Ptr[float], contents: Ptr[int]) -> None:
    """`contents` starts as zeros."""
    for i in range(count):
        point = points + 3 * i
        child = 0
        while child >= 0:
            node = world.nodes[child]
            child = node.back if _height(node, point) < 0 else node.front
        leaf = world.leaves[-1 - child]
        for k in range(leaf.brush_count):
            brush = world.brushes[world.leaf_brushes[leaf.first_brush + k]]
            if brush_holds(world, brush, point):
                contents[i] |= brush.contents
