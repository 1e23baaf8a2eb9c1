"""Finding, for each brush and patch, the AABBs in which the engine's walk is sure to test it.

For a box, the engine goes down both sides of nearly every non-axial node. So what decides whether it reaches
a leaf is the leaf's *cell*: the AABB that its axial ancestors cut out.

A *side* of a node is numbered 2 * node for its front, and 2 * node + 1 for its back.
"""

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry, inline
from verimove.geometry import run_starts, runs
from verimove.lowlevel.structs import Ptr, allocate
from verimove.lowlevel.vectors import all_lanes, f32, lane_numbers, maximum, minimum
from verimove.maps.bsp import Bsp
from verimove.maps.collision.bvh import AABB_LIMIT
from verimove.maps.collision.clip_map import NON_AXIAL, NON_AXIAL_OFFSET, LeafCell, set_aabbs
from verimove.maps.collision.trace_cache import MAX_HALF_SIZE

# A box that touches a cell has its centre within (MAX_HALF_SIZE + 1) * sqrt(3) of it.
_SAFE_DEPTH = float(NON_AXIAL_OFFSET - 2 * MAX_HALF_SIZE)
_MAX_PLANE_TESTS = 1 << 22  # a leaf that is still unproved then gets no cell, which only costs speed
_LEAF_MARGINS = (np.inf, 256, 0)  # a cell is cut to each of these around its leaf's bounds, until it is safe
_MERGE_WINDOW = 24  # how many earlier cells each is compared with


def _axial_cells(bsp: Bsp, kinds: Array, levels: list[Array]) -> tuple[Array, Array]:
    """For each side of each node: its cell, and the nearest side of a non-axial node above it, or -1."""
    count = len(bsp.nodes)
    cells = np.zeros((count, 2, 2, 3), np.float32)
    above = np.full((count, 2), -1)
    cells[0] = [[-AABB_LIMIT], [AABB_LIMIT]]
    for nodes in levels:
        axial = nodes[kinds[nodes] != NON_AXIAL]
        axis = kinds[axial]
        dist = bsp.planes["dist"][bsp.nodes["plane"][axial]]
        cells[axial, 0, 0, axis] = np.maximum(cells[axial, 0, 0, axis], dist)
        cells[axial, 1, 1, axis] = np.minimum(cells[axial, 1, 1, axis], dist)
        row, side = np.nonzero(bsp.nodes["children"][nodes] >= 0)
        parent = nodes[row]
        child = bsp.nodes["children"][parent, side]
        cells[child] = cells[parent, side, None]
        above[child] = np.where(kinds[parent] == NON_AXIAL, 2 * parent + side, above[parent, 0])[:, None]
    return cells.reshape(-1, 2, 3), above.ravel()


def _is_safe(bsp: Bsp, cells: Array, sides: Array, above: Array) -> Array:
    """Whether each cell is nowhere so deep on the wrong side of a non-axial ancestor as to be skipped.

    `sides` has the nearest such ancestor of each cell, and `above` leads from each to the next.
    """
    safe = np.ones(len(cells), bool)
    rows = np.arange(len(cells))
    for _ in range(_MAX_PLANE_TESTS // (len(cells) + 1)):
        rows = rows[sides >= 0]
        sides = sides[sides >= 0]
        if not len(rows):
            break
        plane = bsp.planes[bsp.nodes["plane"][sides >> 1]]
        sign = np.where(sides & 1, -1, 1)
        lowest = (cells[rows] * (plane["normal"] * sign[:, None])[:, None]).min(1).sum(1)
        safe[rows[lowest - plane["dist"] * sign < -_SAFE_DEPTH]] = False
        sides = above[sides]
    safe[rows[sides >= 0]] = False
    return safe


def cells_of_leaves(bsp: Bsp, kinds: Array, levels: list[Array]) -> tuple[Array, Array]:
    """The leaves of the tree that have a safe cell, and those cells as (n, 2, 3)."""
    cells, above = _axial_cells(bsp, kinds, levels)
    nodes = np.sort(np.concatenate(levels))
    sides = (2 * nodes[:, None] + [0, 1])[bsp.nodes["children"][nodes] < 0]
    leaves = ~bsp.nodes["children"].ravel()[sides]
    whole = cells[sides]
    ancestors = np.where(kinds[sides >> 1] == NON_AXIAL, sides, above[sides])
    cells = whole.copy()
    unsafe = np.arange(len(sides))
    for margin in _LEAF_MARGINS:
        bounds = bsp.leaves[leaves[unsafe]]
        cells[unsafe, 0] = np.maximum(whole[unsafe, 0], bounds["mins"] - float(margin))
        cells[unsafe, 1] = np.minimum(whole[unsafe, 1], bounds["maxs"] + float(margin))
        unsafe = unsafe[~_is_safe(bsp, cells[unsafe], ancestors[unsafe], above)]
    return np.delete(leaves, unsafe), np.delete(cells, unsafe, 0)


@inline
def _contains(outer: LeafCell, inner: LeafCell) -> bool:
    return all_lanes((outer.lo <= inner.lo) & (outer.hi >= inner.hi))


@inline
def _union_is_aabb(a: LeafCell, b: LeafCell) -> bool:
    same = (a.lo == b.lo) & (a.hi == b.hi)
    meet = (a.lo <= b.hi) & (b.lo <= a.hi)
    for axis in range(3):
        if all_lanes(same | (meet & (lane_numbers() == f32(axis)))):
            return True
    return _contains(a, b) or _contains(b, a)


@entry("leaf cells")
def _merge(cells: Ptr[LeafCell], counts: Ptr[int], shape_count: int) -> None:
    """Join each shape's cells wherever two make exactly one AABB, and compact the array in place."""
    read = 0
    kept = 0
    for shape in range(shape_count):
        first = kept
        for _ in range(counts[shape]):
            new = cells[read]
            other = kept - 1
            while other >= max(first, kept - _MERGE_WINDOW):
                if _union_is_aabb(new, cells[other]):
                    new.lo = minimum(new.lo, cells[other].lo)
                    new.hi = maximum(new.hi, cells[other].hi)
                    kept -= 1
                    cells[other].lo = cells[kept].lo
                    cells[other].hi = cells[kept].hi
                    other = kept  # the larger cell may now join one that was passed
                other -= 1
            cells[kept].lo = new.lo
            cells[kept].hi = new.hi
            read += 1
            kept += 1
        counts[shape] = kept - first


def cells_of_shapes(
    leaves: Array, cells: Array, listed: Array, counts: Array, aabbs: Array
) -> tuple[Array, Array]:
    """Each shape's `LeafCell`s, cut to its AABB and laid end to end, and how many each has.

    `leaves` and `cells` come from `cells_of_leaves`. `listed` has the shapes of every leaf end to end, and
    `counts` their number in each leaf.
    """
    shapes = listed[runs(run_starts(counts)[leaves], counts[leaves])]
    order = np.argsort(shapes, kind="stable")
    shapes = shapes[order]
    cells = cells[np.repeat(np.arange(len(leaves)), counts[leaves])[order]]
    lo = np.maximum(cells[:, 0], aabbs[shapes, 0])
    hi = np.minimum(cells[:, 1], aabbs[shapes, 1])
    overlap = (lo <= hi).all(1)
    table = allocate(LeafCell, int(overlap.sum()))
    set_aabbs(table, lo[overlap], hi[overlap], 1)
    sizes = np.bincount(shapes[overlap], minlength=len(aabbs)).astype(np.int32)
    _merge.call(table, sizes, len(sizes))
    return table[: sizes.sum()], sizes
