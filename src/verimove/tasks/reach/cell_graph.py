"""The cell graph: each grid cell that any beam search has reached, and the moves between cells.

It is the search's memory of the map. Heuristics read its visit counts and its shortest paths, and a reach map
is a list of its cells.
"""

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry, inline
from verimove.layouts import ENTITY_NONE, PlayerState
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.pointers import shift, view
from verimove.lowlevel.structs import Int64, Ptr, Struct, T, UInt8, Vec, Vec3
from verimove.lowlevel.vectors import f32, floor, vec, with_z
from verimove.maps import length
from verimove.tasks.reach.beam import NEVER, NO_CELL, Beam, BeamData

CELL_SIZE = 32, 32, 16  # in map units
MAX_CELLS = 1 << 21
MAX_EDGES = 1 << 22
MIN_EDGE_SECONDS = 1e-4  # added to every edge, since SciPy takes a weight of 0 for no edge
_TELEPORT_MARGIN = 64  # map units by which a move must exceed twice what its speed allows, to be a teleport
_MAX_VISITS = 1 << 30
_HASH_MULTIPLIER = 0x1E3779B97F4A7C15
_LOW_20_BITS = 0xFFFFF


class GraphCell(Struct):
    """A box of the grid, with the player either on the ground or not: each box may have two cells."""

    key: Int64  # from `cell_key`
    point: Vec3  # the origin of the player who came here soonest
    msec: int  # how long after the start that was
    visits: int
    on_ground: bool


class GraphEdge(Struct):
    """Some macro-action has led from one cell to another."""

    key: Int64  # source << 32 | target, which are rows of cells
    seconds: float  # the least estimate of the time that the move takes
    is_teleport: bool


class RowIndex(Struct):
    """A hash table, with linear probing, that finds the row of a cell or an edge by its key."""

    slots: Ptr[int]  # each holds one more than a row's number, or 0 if it is empty
    mask: int  # one less than the number of slots
    count: int  # of rows
    capacity: int


class GraphData(Struct):
    """A `CellGraph` as kernels see it."""

    cells: Ptr[GraphCell]
    edges: Ptr[GraphEdge]
    cell_index: RowIndex
    edge_index: RowIndex
    nominal_speed: float  # by which the search turns any distance into a time


class _KeyedRow(Struct):
    key: Int64


_CELL_BYTES = GraphCell.dtype.itemsize
_EDGE_BYTES = GraphEdge.dtype.itemsize


@inline
def horizontal(v: Vec) -> Vec:
    """The vector without its height."""
    return with_z(v, f32(0))


@inline
def grid_key(v: Vec) -> int:
    """A number for the unit cube that a point is in."""
    v = floor(v)
    return (int(v.x) & _LOW_20_BITS) << 40 | (int(v.y) & _LOW_20_BITS) << 20 | int(v.z) & _LOW_20_BITS


@inline
def cell_key(ps: PlayerState) -> int:
    """A number for the cell that a player is in."""
    box = grid_key(ps.origin * vec(f32(1 / CELL_SIZE[0]), f32(1 / CELL_SIZE[1]), f32(1 / CELL_SIZE[2])))
    return 2 * box + (ps.groundEntityNum != ENTITY_NONE)


@inline
def hash_key(key: int) -> int:
    """Mix a key's bits, so that its low bits can index a table."""
    key *= _HASH_MULTIPLIER
    return (key ^ key >> 32) * _HASH_MULTIPLIER >> 32


@inline
def _find_slot(index: RowIndex, rows: Ptr[T], row_bytes: int, key: int) -> int:
    """The slot that has this key, or else the empty one where it would go."""
    slot = hash_key(key) & index.mask
    while index.slots[slot] and view(_KeyedRow, shift(rows, (index.slots[slot] - 1) * row_bytes)).key != key:
        slot = slot + 1 & index.mask
    return slot


@inline
def _find_or_add(index: RowIndex, rows: Ptr[T], row_bytes: int, key: int) -> int:
    """The row that has this key, or -1 if it is new and the table is full."""
    slot = _find_slot(index, rows, row_bytes, key)
    if not index.slots[slot] and index.count < index.capacity:
        view(_KeyedRow, shift(rows, index.count * row_bytes)).key = key
        index.count += 1
        index.slots[slot] = index.count
    return index.slots[slot] - 1


@inline
def find_cell(graph: GraphData, ps: PlayerState) -> int:
    """The row of the cell that a player is in, or NO_CELL if nobody has been there."""
    return graph.cell_index.slots[_find_slot(graph.cell_index, graph.cells, _CELL_BYTES, cell_key(ps))] - 1


@inline
def _add_edge(
    graph: GraphData, source: int, target: int, before: PlayerState, after: PlayerState, duration: float
) -> None:
    """Record a move that took `duration` seconds.

    The edge's time is that between the cells' own points: at the nominal speed, or as slowly as this move
    went, if it was a fall or a swim.
    """
    row = _find_or_add(graph.edge_index, graph.edges, _EDGE_BYTES, source << 32 | target)
    if row < 0:
        return
    edge = graph.edges[row]
    moved = length(after.origin - before.origin)
    speed = max(length(before.velocity), length(after.velocity))
    edge.is_teleport = moved > 2 * duration * speed + _TELEPORT_MARGIN
    span = graph.cells[target].point - graph.cells[source].point
    travel = max(length(horizontal(span)) / graph.nominal_speed, length(span) * duration / max(moved, f32(1)))
    seconds = (duration if edge.is_teleport else travel) + MIN_EDGE_SECONDS
    edge.seconds = f32(min(edge.seconds if edge.seconds else NEVER, seconds))


@entry("the search's cell graph")
def _add_moves(graph: GraphData, parents: BeamData, children: BeamData, trusted: Ptr[UInt8]) -> None:
    duration = f32((children.msec - parents.msec) / 1000)
    for row in range(children.count):
        node = children.nodes[row]
        ps = children.states[row]
        if not trusted[row] or node.cost >= NEVER:
            continue
        node.cell = _find_or_add(graph.cell_index, graph.cells, _CELL_BYTES, cell_key(ps))
        if node.cell == NO_CELL:
            continue
        cell = graph.cells[node.cell]
        if not cell.visits or children.msec < cell.msec:
            cell.point = ps.origin
            cell.msec = children.msec
            cell.on_ground = ps.groundEntityNum != ENTITY_NONE
        cell.visits = min(cell.visits + 1, _MAX_VISITS)
        source = parents.nodes[node.parent].cell
        if source not in (NO_CELL, node.cell):
            _add_edge(graph, source, node.cell, parents.states[node.parent], ps, duration)


class CellGraph:
    """The graph's arrays, and in `data` the `GraphData` that points to them.

    They are allocated at full size, since pages that are never touched take no room. A full graph keeps what
    it has, and ignores new cells and edges.
    """

    def __init__(self, nominal_speed: float) -> None:
        self.nominal_speed = nominal_speed
        self._cells = np.zeros(MAX_CELLS, GraphCell.dtype)
        self._edges = np.zeros(MAX_EDGES, GraphEdge.dtype)
        self._slots = np.zeros(2 * MAX_CELLS, np.int32), np.zeros(2 * MAX_EDGES, np.int32)
        indices = [(address_of(slots), len(slots) - 1, 0, len(slots) // 2) for slots in self._slots]
        fields = address_of(self._cells), address_of(self._edges), *indices, nominal_speed
        self.data = np.array([fields], GraphData.dtype)

    @property
    def cells(self) -> Array:
        """The `GraphCell` rows so far."""
        return self._cells[: self.data["cell_index"]["count"][0]]

    @property
    def edges(self) -> Array:
        """The `GraphEdge` rows so far."""
        return self._edges[: self.data["edge_index"]["count"][0]]

    def add_moves(self, parents: Beam, children: Beam, trusted: Array) -> None:
        """Count the visit of each trusted, living child, set its `cell`, and add the edge from its parent."""
        _add_moves.call(self.data, parents.data, children.data, trusted)
