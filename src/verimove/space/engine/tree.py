"""Searching the facets' bounding volume hierarchy. A search may list too many, and never leaves one out."""

import math
from typing import Annotated

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Double, Inline, Ptr, Struct, Triple
from verimove.lowlevel.triples import along, dot, greater, highest, lesser, lowest
from verimove.space.engine.facets import is_fine
from verimove.space.engine.records import EPSILON, NEVER, Bounds, Engine

ROUNDING = 64 * EPSILON
_DEEPEST = 32


class Stack(Struct):
    """For a walk that takes the more promising child first. A key is what no facet of its node can beat."""

    nodes: Annotated[Ptr[int], Inline(_DEEPEST)]
    keys: Annotated[Ptr[Double], Inline(_DEEPEST)]
    count: int


@inline
def push(stack: Stack, node: int, key: float) -> None:
    """Push a node, unless its key is NEVER."""
    stack.nodes[stack.count] = node
    stack.keys[stack.count] = key
    stack.count += key < NEVER


@inline
def push_children(stack: Stack, node: int, left: float, right: float) -> None:
    """Push both with their keys, so that the one with the lesser is popped first."""
    push(stack, 2 * node + (left <= right), greater(left, right))
    push(stack, 2 * node + (left > right), lesser(left, right))


@inline
def pop(stack: Stack) -> tuple[int, float]:
    """The last node pushed, and its key."""
    stack.count -= 1
    return stack.nodes[stack.count], stack.keys[stack.count]


@inline
def facet_range(node: int, first: int, count: int) -> tuple[int, int]:
    """The range in `Engine.leaves` of a node in the level that starts at node `first`."""
    return (node - first) * count // first, (node - first + 1) * count // first


@inline
def next_node(e: Engine, node: int, descend: bool) -> int:
    """In a walk of the tree from node 1, or 0 at its end."""
    if descend and node < e.first_leaf:
        return 2 * node
    while node & 1:
        node >>= 1
    return node + 1 if node else 0


@inline
def _meets_box(bounds: Bounds, low: Triple, high: Triple) -> bool:
    """Whether the node's box overlaps this one."""
    gaps = highest(bounds.low - high, low - bounds.high)
    return gaps.x <= 0.0 and gaps.y <= 0.0 and gaps.z <= 0.0


@inline
def from_bounds(bounds: Bounds, point: Triple, radius: float) -> Triple:
    """The way to a ball's centre from the box, or from the cylinder if that is further. Each is convex."""
    from_box = point - lowest(highest(point, bounds.low), bounds.high)
    if not is_fine(bounds.widest, radius):  # the cylinder seldom pays
        return from_box
    off = point - (bounds.low + bounds.high) * 0.5
    height = dot(off, bounds.axis)
    across = along(off, bounds.axis, -height)
    way = bounds.axis * (height - lesser(greater(height, bounds.bottom), bounds.top))
    if dot(across, across) > bounds.radius * bounds.radius:
        way = along(way, across, 1.0 - bounds.radius / math.sqrt(dot(across, across)))
    return way if dot(way, way) > dot(from_box, from_box) else from_box


@inline
def list_leaf(e: Engine, node: int, count: int) -> int:
    """Add a leaf's facets to the `count` in `e.near_facets`, and return the new count."""
    first, end = facet_range(node, e.first_leaf, e.facet_count)
    for at in range(first, end):
        e.near_facets[count + at - first] = e.leaves[at]
    return count + end - first


@kernel
def in_box(e: Engine, low: Triple, high: Triple, most: int) -> int:
    """List in `e.near_facets` those that may reach into a box, and count them. It stops at `most`."""
    node = 1
    count = 0
    while node and count < most:
        meets = _meets_box(e.bounds[node], low, high)
        if meets and node >= e.first_leaf:
            count = list_leaf(e, node, count)
        node = next_node(e, node, meets)
        e.work += 1
    return count


@kernel
def near_and_wide(e: Engine, centre: Triple, radius: float, width: float) -> int:
    """List in `e.near_facets` those that may reach into a sphere and be as wide as `width`; count them."""
    node = 1
    count = 0
    radius = radius * (1.0 + ROUNDING)
    while node:
        bounds = e.bounds[node]
        meets = _meets_box(bounds, centre - radius, centre + radius) and bounds.widest >= width
        if meets and is_fine(bounds.widest, radius):
            way = from_bounds(bounds, centre, radius)
            meets = dot(way, way) <= radius * radius
        if meets and node >= e.first_leaf:
            count = list_leaf(e, node, count)
        node = next_node(e, node, meets)
        e.work += 1
    return count


@inline
def near(e: Engine, centre: Triple, radius: float) -> int:
    """The same for facets of any width."""
    return near_and_wide(e, centre, radius, 0.0)


@inline
def is_on_ray(bounds: Bounds, origin: Triple, per_direction: Triple, radius: float, length: float) -> bool:
    """Whether a ray meets the box, once that is wider by `radius`."""
    first = (bounds.low - radius - origin) * per_direction
    second = (bounds.high + radius - origin) * per_direction
    enter = lowest(first, second)
    leave = highest(first, second)
    entered = greater(greater(enter.x, enter.y), enter.z)
    left = lesser(lesser(leave.x, leave.y), leave.z)
    return greater(entered, 0.0) <= lesser(left, length) * (1.0 + 1e-12)
