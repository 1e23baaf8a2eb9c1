"""Keys for the cells of a grid, and the hash table that finds a row by its key."""

import numpy as np

from verimove.arguments import Array
from verimove.compiled import inline
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.pointers import shift, view
from verimove.lowlevel.structs import Int64, Ptr, Struct, UInt8, Vec
from verimove.lowlevel.vectors import f32, floor, with_z

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF_WORD = np.uint64(32)
_LOW_19_BITS = 0x7FFFF


class RowIndex(Struct):
    """A hash table, with linear probing, over an array of structs that each begin with a 64-bit key."""

    slots: Ptr[int]  # each holds one more than a row's number, or 0 if it is empty
    rows: Ptr[UInt8]
    row_bytes: int
    mask: int  # one less than the number of slots
    count: int  # of rows
    capacity: int


class _KeyedRow(Struct):
    key: Int64


class Table:
    """Room for so many rows of a struct, and in `data` their `RowIndex`. Untouched pages take no memory."""

    def __init__(self, row: type[Struct], capacity: int) -> None:
        self._rows = np.zeros(capacity, row.dtype)
        self._slots = np.zeros(1 << (capacity * 3 // 2).bit_length(), np.int32)
        self._index(0)

    def _index(self, count: int) -> None:
        addresses = address_of(self._slots), address_of(self._rows)
        sizes = self._rows.itemsize, len(self._slots) - 1, count, len(self._rows)
        self.data = np.array([(*addresses, *sizes)], RowIndex.dtype)

    @property
    def rows(self) -> Array:
        """The rows so far."""
        return self._rows[: self.data["count"][0]]

    def __getstate__(self) -> tuple[Array, int, Array]:
        return self.rows, len(self._rows), self._slots

    def __setstate__(self, stored: tuple[Array, int, Array]) -> None:
        rows, capacity, slots = stored
        self._rows = np.zeros(capacity, rows.dtype)
        self._rows[: len(rows)] = rows
        self._slots = np.array(slots)
        self._index(len(rows))


@inline
def horizontal(v: Vec) -> Vec:
    """The vector without its height."""
    return with_z(v, f32(0))


@inline
def grid_key(v: Vec) -> int:
    """A number of 57 bits for the unit cube that a point is in."""
    v = floor(v)
    return (int(v.x) & _LOW_19_BITS) << 38 | (int(v.y) & _LOW_19_BITS) << 19 | int(v.z) & _LOW_19_BITS


@inline
def hash_key(key: int) -> int:
    """Mix a key's bits, so that any of them can index a table. Unequal keys stay unequal.

    The products are unsigned, since LLVM takes a signed one never to overflow.
    """
    mixed = np.uint64(key) * _HASH_MULTIPLIER
    mixed = (mixed ^ mixed >> _HALF_WORD) * _HASH_MULTIPLIER
    return int(np.int64(mixed ^ mixed >> _HALF_WORD))


@inline
def _find_slot(index: RowIndex, key: int) -> int:
    """The slot that has this key, or else the empty one where it would go."""
    slot = hash_key(key) & index.mask
    while index.slots[slot]:
        if view(_KeyedRow, shift(index.rows, (index.slots[slot] - 1) * index.row_bytes)).key == key:
            break
        slot = slot + 1 & index.mask
    return slot


@inline
def find_row(index: RowIndex, key: int) -> int:
    """The row that has this key, or -1."""
    return index.slots[_find_slot(index, key)] - 1


@inline
def find_or_add_row(index: RowIndex, key: int) -> int:
    """The row that has this key, or -1 if it is new and the table is full. A new row is otherwise zero."""
    slot = _find_slot(index, key)
    if not index.slots[slot] and index.count < index.capacity:
        view(_KeyedRow, shift(index.rows, index.count * index.row_bytes)).key = key
        index.count += 1
        index.slots[slot] = index.count
    return index.slots[slot] - 1
