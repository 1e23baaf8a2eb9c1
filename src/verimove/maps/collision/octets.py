"""Boxes in groups of eight, coarse enough that all eight are tested at once.

Coordinates are clamped and truncated to int16. That keeps their order, so two boxes that touch still touch.
"""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from llvmlite import ir

from verimove.arguments import Array
from verimove.compiled import inline
from verimove.lowlevel.loops import FINISHED, numbers_from
from verimove.lowlevel.primitives import I8, I16, I32, I64, Builder, Value, primitive
from verimove.lowlevel.structs import Inline, Int16, Int64, Ptr, Struct, Vec, allocate
from verimove.lowlevel.vectors import f32, lowest_bit, maximum, minimum, splat

LANES = 8
EDGE = f32(32766)
UNUSED = 32767  # as a lower bound: nothing reaches it
_LOW_BITS = 0x0101_0101_0101_0101


class Octet(Struct):
    bounds: Annotated[Ptr[Int16], Inline(6 * LANES)]  # rows of lo x, y, z and hi x, y, z, each widened by 1
    ids: Annotated[Ptr[int], Inline(LANES)]


class Scan(Struct):
    """Where a pass over a run of octets has come to."""

    lo: Vec
    hi: Vec
    pending: Int64
    index: Int64
    last: Int64
    octets: Ptr[Octet]


@primitive(Octet, Vec, Vec, to=int)
def touching(b: Builder, octet: Value, lo: Value, hi: Value) -> Value:
    """One bit, in its own byte, for each of the eight boxes that the box lo..hi may touch."""
    row = ir.VectorType(I16, LANES)
    rows = b.bitcast(octet, row.as_pointer())

    def compare(symbol: str, first_row: int, corner: Value, axis: int) -> Value:
        whole = b.trunc(b.fptosi(corner, ir.VectorType(I32, 4)), ir.VectorType(I16, 4))
        spread = b.shuffle_vector(whole, whole, ir.Constant(ir.VectorType(I32, LANES), [axis] * LANES))
        return b.icmp_signed(symbol, b.load(b.gep(rows, [I32(first_row + axis)]), align=2), spread)

    x, y, z = (b.and_(compare("<", 0, hi, axis), compare(">", 3, lo, axis)) for axis in range(3))
    return b.and_(b.bitcast(b.sext(b.and_(b.and_(x, y), z), ir.VectorType(I8, LANES)), I64), I64(_LOW_BITS))


@inline
def clamped(corner: Vec) -> Vec:
    return minimum(maximum(corner, splat(-EDGE)), splat(EDGE))


@inline
def _advance(scan: Scan) -> int:
    while not scan.pending:
        if scan.index >= scan.last:
            return FINISHED
        scan.index += 1
        scan.pending = touching(scan.octets[scan.index], scan.lo, scan.hi)
    lane = lowest_bit(scan.pending) >> 3
    scan.pending &= scan.pending - 1
    return scan.octets[scan.index].ids[lane]


_ids = numbers_from(Scan, _advance)


@inline
def touched(room: Scan, octets: Ptr[Octet], count: int, lo: Vec, hi: Vec) -> Iterator[int]:
    """The ids of the boxes that lo..hi may touch, in order. `lo` and `hi` must lie within EDGE."""
    room.octets = octets
    room.lo = lo
    room.hi = hi
    room.pending = 0
    room.index = -1
    room.last = count - 1
    return _ids(room)


def starts(counts: Array) -> Array:
    """Where each run begins when runs of these lengths lie end to end."""
    return np.asarray(np.cumsum(counts) - counts)


def runs(firsts: Array, counts: Array) -> Array:
    """first, first + 1, … for each run, end to end."""
    return np.asarray(np.repeat(firsts - starts(counts), counts) + np.arange(counts.sum()))


def pack(lo: Array, hi: Array, ids: Array, counts: Array) -> tuple[Array, Array, Array]:
    """Octets for lists of boxes that lie end to end, with each list's first octet and number of octets."""
    sizes = -(-counts // LANES)
    octets = allocate(Octet, int(sizes.sum()))
    rows = octets["bounds"].reshape(-1, 6, LANES)
    rows[:, :3] = UNUSED
    octet, lane = np.divmod(runs(starts(sizes) * LANES, counts), LANES)
    rows[octet, :3, lane] = np.clip(lo, -EDGE, EDGE).astype(np.int16) - 1
    rows[octet, 3:, lane] = np.clip(hi, -EDGE, EDGE).astype(np.int16) + 1
    octets["ids"][octet, lane] = ids
    return octets, starts(sizes), sizes
