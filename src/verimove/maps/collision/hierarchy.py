"""Building a tree of boxes, eight to a node, split where the surface areas say a search is cheapest."""

from typing import Annotated

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.pointers import copy, local
from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec, allocate
from verimove.lowlevel.vectors import f32, maximum, minimum, splat
from verimove.maps.collision.octets import EDGE, LANES, pack

_BINS = 16
_SEARCH_SIZE = f32(96)  # of the boxes that will be looked up, about
_FAR = f32(1e9)


class _Group(Struct):
    """A run of the boxes, and the box around them."""

    lo: Vec
    hi: Vec
    first: int
    count: int
    id: int


class _Bins(Struct):
    each: Annotated[Ptr[_Group], Inline(_BINS)]
    cost_above: Annotated[Ptr[float], Inline(_BINS)]


@inline
def _clear(group: _Group) -> _Group:
    group.lo, group.hi, group.count = splat(_FAR), splat(-_FAR), 0
    return group


@inline
def _absorb(group: _Group, other: _Group) -> None:
    group.lo, group.hi = minimum(group.lo, other.lo), maximum(group.hi, other.hi)
    group.count += other.count


@inline
def _cost(group: _Group) -> float:
    size = group.hi - group.lo + _SEARCH_SIZE
    return (size.x * size.y + size.y * size.z + size.z * size.x) * f32(group.count)


@inline
def _bin(box: _Group, axis: int, lo: Vec, hi: Vec) -> int:
    return int(((box.lo + box.hi - lo) / (hi - lo + f32(1)) * f32(_BINS))[axis])


@kernel
def _gather(group: _Group, boxes: Ptr[_Group], first: int, end: int) -> None:
    _clear(group).first = first
    for index in range(first, end):
        _absorb(group, boxes[index])


@inline
def _partition(boxes: Ptr[_Group], first: int, end: int) -> int:
    """Reorder a run of boxes into two, and return where the second begins."""
    lo = splat(_FAR)
    hi = splat(-_FAR)
    for index in range(first, end):
        centre = boxes[index].lo + boxes[index].hi
        lo = minimum(lo, centre)
        hi = maximum(hi, centre)
    bins = local(_Bins)
    side = local(_Group)
    best = f32(np.inf)
    best_axis = -1
    best_bin = 0
    for axis in range(3):
        for number in range(_BINS):
            _clear(bins.each[number])
        for index in range(first, end):
            _absorb(bins.each[_bin(boxes[index], axis, lo, hi)], boxes[index])
        _clear(side)
        for number in range(_BINS - 1, -1, -1):
            bins.cost_above[number] = _cost(side)
            _absorb(side, bins.each[number])
        _clear(side)
        for number in range(_BINS):
            _absorb(side, bins.each[number])
            if 0 < side.count < end - first and _cost(side) + bins.cost_above[number] < best:
                best = _cost(side) + bins.cost_above[number]
                best_axis = axis
                best_bin = number
    if best_axis < 0:
        return (first + end) // 2
    middle = first
    for index in range(first, end):
        if _bin(boxes[index], best_axis, lo, hi) <= best_bin:
            copy(side, boxes[index])
            if index != middle:
                boxes[index] = boxes[middle]
                boxes[middle] = side
            middle += 1
    return middle


@entry("the search tree")
def _build(
    boxes: Ptr[_Group], count: int, lanes: Ptr[_Group], lane_counts: Ptr[int], nodes: Ptr[_Group]
) -> int:
    """Write each node's lanes end to end, the root's first, and return the number of nodes."""
    _gather(nodes[0], boxes, 0, count)
    made = 1
    node = 0
    while node < made:
        lanes[0] = nodes[node]
        used = 1
        while used < min(LANES, nodes[node].count):
            widest = -1
            for lane in range(used):
                if lanes[lane].count > 1 and (widest < 0 or _cost(lanes[lane]) > _cost(lanes[widest])):
                    widest = lane
            first = lanes[widest].first
            end = lanes[widest].first + lanes[widest].count
            middle = _partition(boxes, first, end) if nodes[node].count > LANES else first + 1
            _gather(lanes[widest], boxes, first, middle)
            _gather(lanes[used], boxes, middle, end)
            used += 1
        for lane in range(used):
            lanes[lane].id = boxes[lanes[lane].first].id if lanes[lane].count == 1 else made
            if lanes[lane].count > 1:
                nodes[made] = lanes[lane]
                made += 1
        lane_counts[node] = used
        lanes = lanes + used
        node = node + 1
    return made


def build(lo: Array, hi: Array, shapes: Array) -> Array:
    """The octets of a tree over these shapes' boxes."""
    count = len(shapes)
    boxes = allocate(_Group, count)
    lanes = allocate(_Group, 2 * count + 1)
    nodes = allocate(_Group, count + 1)
    boxes["lo"][:, :3] = np.clip(lo, -EDGE, EDGE)
    boxes["hi"][:, :3] = np.clip(hi, -EDGE, EDGE)
    boxes["count"] = 1
    boxes["id"] = ~shapes
    lane_counts = np.zeros(count + 1, np.int32)
    lane_counts = lane_counts[: _build.call(boxes, count, lanes, lane_counts, nodes)]
    lanes = lanes[: lane_counts.sum()]
    return pack(lanes["lo"][:, :3], lanes["hi"][:, :3], lanes["id"], lane_counts)[0]
