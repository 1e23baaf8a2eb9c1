"""Every cell that any sweep has come to, and the strides that led from one to another."""

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry, inline
from verimove.layouts import ENTITY_NONE, PlayerState
from verimove.lowlevel.pointers import shift, view
from verimove.lowlevel.structs import Int64, Ptr, Struct, T, UInt8, Vec
from verimove.lowlevel.vectors import f32, floor, vec
from verimove.maps import length
from verimove.tasks.reach.piloting import level
from verimove.tasks.reach.records import NEVER, NO_CELL, Cell, Chart, Link, Node, Table

CELL = 32, 32, 16
MAX_CELLS = 1 << 21
MAX_LINKS = 1 << 22
INSTANT = 1e-4  # seconds added to every link, since a graph takes 0 for no link
_LEAP = 64  # by which a stride must outrun its speed to be a teleport
_SCATTER = 0x1E3779B97F4A7C15
_CELL_BYTES = Cell.dtype.itemsize
_LINK_BYTES = Link.dtype.itemsize


class _Keyed(Struct):
    key: Int64


@inline
def packed(v: Vec) -> int:
    """A number for the unit cube that a point is in."""
    v = floor(v)
    return (int(v.x) & 0xFFFFF) << 40 | (int(v.y) & 0xFFFFF) << 20 | int(v.z) & 0xFFFFF


@inline
def cell_key(ps: PlayerState) -> int:
    place = packed(ps.origin * vec(f32(1 / CELL[0]), f32(1 / CELL[1]), f32(1 / CELL[2])))
    return 2 * place + (ps.groundEntityNum != ENTITY_NONE)


@inline
def scattered(key: int) -> int:
    key *= _SCATTER
    return (key ^ key >> 32) * _SCATTER >> 32


@inline
def _slot(table: Table, rows: Ptr[T], row_bytes: int, key: int) -> int:
    """The key's own, or the empty one that it would take."""
    slot = scattered(key) & table.mask
    while table.slots[slot] and view(_Keyed, shift(rows, (table.slots[slot] - 1) * row_bytes)).key != key:
        slot = slot + 1 & table.mask
    return slot


@inline
def _row(table: Table, rows: Ptr[T], row_bytes: int, key: int) -> int:
    """The key's row, which is added if there is room; or -1."""
    slot = _slot(table, rows, row_bytes, key)
    if not table.slots[slot] and table.count < table.room:
        view(_Keyed, shift(rows, table.count * row_bytes)).key = key
        table.count += 1
        table.slots[slot] = table.count
    return table.slots[slot] - 1


@inline
def known_cell(chart: Chart, ps: PlayerState) -> int:
    return chart.cell_table.slots[_slot(chart.cell_table, chart.cells, _CELL_BYTES, cell_key(ps))] - 1


@inline
def _link(
    chart: Chart, source: int, target: int, before: PlayerState, after: PlayerState, took: float
) -> None:
    """Its time is between the cells' own points: at the pace, or as slowly as this stride fell or swam."""
    moved = length(after.origin - before.origin)
    apart = chart.cells[target].point - chart.cells[source].point
    leaps = moved > 2 * took * max(length(before.velocity), length(after.velocity)) + _LEAP
    seconds = max(length(level(apart)) / chart.pace, length(apart) * took / max(moved, f32(1)))
    number = _row(chart.link_table, chart.links, _LINK_BYTES, source << 32 | target)
    if number >= 0:
        link = chart.links[number]
        link.seconds = f32(
            min(link.seconds if link.seconds else NEVER, (took if leaps else seconds) + INSTANT)
        )
        link.leaps = leaps


@entry("the search's atlas")
def _note(
    chart: Chart,
    parents: Ptr[Node],
    before: Ptr[PlayerState],
    nodes: Ptr[Node],
    states: Ptr[PlayerState],
    real: Ptr[UInt8],
    count: int,
    msec: int,
    took: float,
) -> None:
    for row in range(count):
        node = nodes[row]
        ps = states[row]
        if not real[row] or node.cost >= NEVER:
            continue
        node.cell = _row(chart.cell_table, chart.cells, _CELL_BYTES, cell_key(ps))
        if node.cell == NO_CELL:
            continue
        cell = chart.cells[node.cell]
        source = parents[node.parent].cell
        if not cell.visits or msec < cell.msec:
            cell.point = ps.origin
            cell.msec = msec
            cell.on_ground = ps.groundEntityNum != ENTITY_NONE
        cell.visits = min(cell.visits + 1, 1 << 30)
        if source not in (NO_CELL, node.cell):
            _link(chart, source, node.cell, before[node.parent], ps, took)


class Atlas:
    """Pages that are never touched take no room. Once it is full, it keeps what it has."""

    def __init__(self, pace: float) -> None:
        self.pace = pace
        self.chart = np.zeros(1, Chart.dtype)
        self._cells = np.zeros(MAX_CELLS, Cell.dtype)
        self._links = np.zeros(MAX_LINKS, Link.dtype)
        self._slots = np.zeros(2 * MAX_CELLS, np.int32), np.zeros(2 * MAX_LINKS, np.int32)
        for name, slots in zip(("cell_table", "link_table"), self._slots, strict=True):
            self.chart[name] = slots.ctypes.data, len(slots) - 1, 0, len(slots) // 2
        self.chart["cells"], self.chart["links"] = self._cells.ctypes.data, self._links.ctypes.data
        self.chart["pace"] = pace

    @property
    def cells(self) -> Array:
        return self._cells[: self.chart["cell_table"]["count"][0]]

    @property
    def links(self) -> Array:
        return self._links[: self.chart["link_table"]["count"][0]]

    def note(
        self, parents: Array, before: Array, nodes: Array, states: Array, real: Array, msec: int, took: int
    ) -> None:
        """Give the real nodes their cells."""
        _note.call(self.chart, parents, before, nodes, states, real, len(nodes), msec, took / 1000)
