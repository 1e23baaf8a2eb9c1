"""Finding, for each brush and patch, the boxes in which the engine's walk is sure to meet it.

For a box, the engine goes down both sides of nearly every slanted node. So what decides whether it reaches a
leaf is the leaf's cell: the box that its axial ancestors cut out.
"""

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry, inline
from verimove.lowlevel.structs import Ptr, allocate
from verimove.lowlevel.vectors import all_lanes, f32, lane_numbers, maximum, minimum
from verimove.maps.bsp import Bsp
from verimove.maps.collision.nearby import MAX_HALF_SIZE
from verimove.maps.collision.octets import EDGE, runs, starts
from verimove.maps.collision.tables import SLANT_REACH, SLANTED, Cell

# A box that touches a cell has its centre within (MAX_HALF_SIZE + 1) * sqrt(3) of it.
_SAFE_SLANT = float(SLANT_REACH - 2 * MAX_HALF_SIZE)
_MAX_SLANT_TESTS = 1 << 22  # a leaf that is still unproved then gets no cell, which only costs speed
_LOOK_BACK = 24


def _cut_by_axes(bsp: Bsp, kinds: Array, levels: list[Array]) -> tuple[Array, Array]:
    """For each side of each node, at 2 * node + side: its cell, and the nearest slanted side on its path."""
    count = len(bsp.nodes)
    cells = np.zeros((count, 2, 2, 3), np.float32)
    slanted = np.full((count, 2), -1)
    cells[0] = [[-EDGE], [EDGE]]
    for nodes in levels:
        axial = nodes[kinds[nodes] != SLANTED]
        axis = kinds[axial]
        dist = bsp.planes["dist"][bsp.nodes["plane"][axial]]
        cells[axial, 0, 0, axis] = np.maximum(cells[axial, 0, 0, axis], dist)
        cells[axial, 1, 1, axis] = np.minimum(cells[axial, 1, 1, axis], dist)
        row, side = np.nonzero(bsp.nodes["children"][nodes] >= 0)
        parent = nodes[row]
        child = bsp.nodes["children"][parent, side]
        cells[child] = cells[parent, side, None]
        slanted[child] = np.where(kinds[parent] == SLANTED, 2 * parent + side, slanted[parent, 0])[:, None]
    return cells.reshape(-1, 2, 3), slanted.ravel()


def _clear_of_slants(bsp: Bsp, cells: Array, sides: Array, above: Array) -> Array:
    """Whether each cell is so near the right side of its slanted ancestors that none can exclude it."""
    clear = np.ones(len(cells), bool)
    rows = np.arange(len(cells))
    for _ in range(_MAX_SLANT_TESTS // (len(cells) + 1)):
        rows = rows[sides >= 0]
        sides = sides[sides >= 0]
        if not len(rows):
            break
        plane = bsp.planes[bsp.nodes["plane"][sides >> 1]]
        sign = 1 - 2 * (sides & 1)
        lowest = (cells[rows] * (plane["normal"] * sign[:, None])[:, None]).min(1).sum(1)
        clear[rows[lowest - plane["dist"] * sign < -_SAFE_SLANT]] = False
        sides = above[sides]
    clear[rows[sides >= 0]] = False
    return clear


def leaf_cells(bsp: Bsp, kinds: Array, levels: list[Array]) -> tuple[Array, Array]:
    """The leaves of the tree that have a usable cell, and those cells as (n, 2, 3)."""
    cells, above = _cut_by_axes(bsp, kinds, levels)
    nodes = np.sort(np.concatenate(levels))
    sides = (2 * nodes[:, None] + [0, 1])[bsp.nodes["children"][nodes] < 0]
    leaves = ~bsp.nodes["children"].ravel()[sides]
    whole = cells[sides]
    slants = np.where(kinds[sides >> 1] == SLANTED, sides, above[sides])
    cells = whole.copy()
    unsettled = np.arange(len(sides))
    for margin in (np.inf, 256, 0):  # cut a cell down towards the leaf's own bounds until it is safe
        own = bsp.leaves[leaves[unsettled]]
        cells[unsettled, 0] = np.maximum(whole[unsettled, 0], own["mins"] - float(margin))
        cells[unsettled, 1] = np.minimum(whole[unsettled, 1], own["maxs"] + float(margin))
        unsettled = unsettled[~_clear_of_slants(bsp, cells[unsettled], slants[unsettled], above)]
    return np.delete(leaves, unsettled), np.delete(cells, unsettled, 0)


@inline
def _holds(outer: Cell, inner: Cell) -> bool:
    return all_lanes((outer.lo <= inner.lo) & (outer.hi >= inner.hi))


@inline
def _make_one_box(a: Cell, b: Cell) -> bool:
    same = (a.lo == b.lo) & (a.hi == b.hi)
    meet = (a.lo <= b.hi) & (b.lo <= a.hi)
    for axis in range(3):
        if all_lanes(same | (meet & (lane_numbers() == f32(axis)))):
            return True
    return _holds(a, b) or _holds(b, a)


@entry("leaf cells")
def _merge(cells: Ptr[Cell], counts: Ptr[int], owners: int) -> None:
    """Join each owner's cells wherever two make exactly one box, and close up the gaps."""
    read = kept = 0
    for owner in range(owners):
        first = kept
        for _ in range(counts[owner]):
            new = cells[read]
            other = kept - 1
            while other >= max(first, kept - _LOOK_BACK):
                if _make_one_box(new, cells[other]):
                    new.lo, new.hi = minimum(new.lo, cells[other].lo), maximum(new.hi, cells[other].hi)
                    kept -= 1
                    cells[other].lo = cells[kept].lo
                    cells[other].hi = cells[kept].hi
                    other = kept
                other -= 1
            cells[kept].lo = new.lo
            cells[kept].hi = new.hi
            read = read + 1
            kept = kept + 1
        counts[owner] = kept - first


def shape_cells(
    leaves: Array, cells: Array, listed: Array, counts: Array, boxes: Array
) -> tuple[Array, Array]:
    """Each shape's cells, cut to its box and end to end, and how many each has.

    `listed` has the shapes of every leaf end to end, and `counts` their number in each leaf.
    """
    owners = listed[runs(starts(counts)[leaves], counts[leaves])]
    order = np.argsort(owners, kind="stable")
    owners = owners[order]
    cells = cells[np.repeat(np.arange(len(leaves)), counts[leaves])[order]]
    lo = np.maximum(cells[:, 0], boxes[owners, 0])
    hi = np.minimum(cells[:, 1], boxes[owners, 1])
    real = (lo <= hi).all(1)
    table = allocate(Cell, int(real.sum()))
    table["lo"][:, :3], table["hi"][:, :3] = lo[real], hi[real]
    table["lo"][:, 3] = -1
    table["hi"][:, 3] = 1
    sizes = np.bincount(owners[real], minlength=len(boxes)).astype(np.int32)
    _merge.call(table, sizes, len(sizes))
    return table[: sizes.sum()], sizes
