"""Cells of plain bodies.

A body can touch only those in the 27 cells around it, unless both are *wide*: then it is the 125. That lets
the cells of a mixed crowd be little wider than its greatest radius.
"""

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import copy, view
from verimove.lowlevel.structs import Ptr, Triple
from verimove.lowlevel.triples import choose, floor, whole
from verimove.space.engine.motion import flown
from verimove.space.engine.records import IN_CELL, LONGEST_SIDE, NOBODY, Ball, Cell, Engine

RING = LONGEST_SIDE + 8
OVERHANG = 2.0**-13  # of an edge: how far out a body goes before it is moved, so that it cannot chatter


@inline
def in_grid(e: Engine, position: Triple, velocity: Triple) -> tuple[Triple, Triple]:
    """A place and velocity of now, as seen from the grid."""
    origin, drift = flown(e.origin, e.drift, e.drift_pull, e.now - e.epoch)
    return position - origin, velocity - drift


@inline
def ring(e: Engine, ball: Ball, axis: int) -> Ptr[int]:
    """This axis's part of the numbers of the cells before, at and after the body's."""
    return e.rings + (axis * RING + ball.cell[axis])


@inline
def rings_across(e: Engine, ball: Ball, axis: int) -> tuple[Ptr[int], Ptr[int]]:
    return ring(e, ball, 2 - (axis >> 1)), ring(e, ball, int(axis == 0))


@inline
def cell_number(e: Engine, ball: Ball) -> int:
    return ring(e, ball, 0)[1] + ring(e, ball, 1)[1] + ring(e, ball, 2)[1]


@inline
def assign(e: Engine, ball: Ball, place: Triple) -> None:
    cell = floor(place * e.per_edge)
    cell -= floor((cell + 0.5) * e.per_side) * e.sides
    ball.cell[0], ball.cell[1], ball.cell[2] = whole(cell.x), whole(cell.y), whole(cell.z)


@inline
def insert(e: Engine, slot: int) -> None:
    cell = e.cells[cell_number(e, e.balls[slot])]
    count = cell.count
    if count >= IN_CELL:
        e.chain[slot] = cell.slots[IN_CELL - 1]
    cell.slots[min(count, IN_CELL - 1)] = slot
    cell.count = count + 1


@inline
def evict(e: Engine, slot: int) -> None:
    cell = e.cells[cell_number(e, e.balls[slot])]
    slots = cell.slots
    left = cell.count - 1
    cell.count = left
    if left < IN_CELL:
        slots[choose(slots[0] == slot, 0, choose(slots[1] == slot, 1, 2))] = slots[left]
        slots[left] = NOBODY  # or it would be prefetched
    else:
        _unchain(e, cell, slot)


@kernel
def _unchain(e: Engine, cell: Cell, slot: int) -> None:
    link = cell.slots + (IN_CELL - 1)
    for place in range(IN_CELL - 1):
        if cell.slots[place] == slot:
            cell.slots[place] = slot = link[0]
    while link[0] != slot:
        link = e.chain + link[0]
    link[0] = e.chain[slot]


@inline
def list_cell(e: Engine, cell: Cell, out: Ptr[int]) -> None:
    """`out` needs room for a few more than the cell's count."""
    copy(view(Cell, out), cell)
    _follow_chain(e, cell.count, out)


@inline
def _follow_chain(e: Engine, count: int, out: Ptr[int]) -> None:
    for place in range(IN_CELL, count):
        out[place] = e.chain[out[place - 1]]


@inline
def list_cells(
    e: Engine, layers: Ptr[int], depth: int, rows: Ptr[int], columns: Ptr[int], side: int, out: Ptr[int]
) -> int:
    """List the bodies in `depth` square layers of cells, and count them. It seldom branches."""
    cells = e.cells
    end = out
    counts = 0
    down = rows[0], rows[1], rows[2], rows[3], rows[4]
    across = columns[0], columns[1], columns[2], columns[3], columns[4]
    for layer in range(depth):
        sheet = cells + layers[layer]
        for row in range(side):
            line = sheet + down[row]
            for column in range(side):
                cell = line[across[column]]
                count = cell.count
                copy(view(Cell, end), cell)
                end = end + count
                counts = counts | count
    if counts > IN_CELL:
        _list_chains(e, layers, depth, rows, columns, side, out)
    return end - out


@kernel
def list_wide(
    e: Engine, layers: Ptr[int], depth: int, rows: Ptr[int], columns: Ptr[int], out: Ptr[int]
) -> int:
    """The same for layers of five by five, around those of three by three."""
    return list_cells(e, layers, depth, rows + -1, columns + -1, 5, out)


@kernel
def _list_chains(
    e: Engine, layers: Ptr[int], depth: int, rows: Ptr[int], columns: Ptr[int], side: int, out: Ptr[int]
) -> None:
    """Fill the gaps that crowded cells have left."""
    for layer in range(depth):
        for row in range(side):
            line = e.cells + (layers[layer] + rows[row])
            for column in range(side):
                count = line[columns[column]].count
                _follow_chain(e, count, out)
                out = out + count
