"""Checking a query's arguments and laying them out for a kernel, which checks nothing."""

import operator

import numpy as np
from numpy.typing import ArrayLike

from verimove.lowlevel.structs import Array

_INT32 = np.dtype(np.int32)


def vectors(value: ArrayLike, name: str) -> Array:
    """Contiguous binary32, of shape (…, 3)."""
    array = np.asarray(value)
    if array.dtype.kind not in "fiu":
        raise TypeError(f"{name} must be real numbers, not {array.dtype}")
    if array.shape[-1:] != (3,):
        raise ValueError(f"{name} must have the shape (3,) or (…, 3), not {array.shape}")
    return np.ascontiguousarray(array, np.float32)


def words(value: ArrayLike, name: str) -> Array:
    """int32, from integers or truth values. A mask may be written signed or unsigned."""
    if type(value) is int and -(1 << 31) <= value < 1 << 31:
        return np.array(value, np.int32)
    array = np.asarray(value)
    if array.dtype == _INT32:
        return array
    if array.dtype.kind not in "biu":
        raise TypeError(f"{name} must be 32-bit integers, not {array.dtype}")
    if (
        array.itemsize > 4
        and array.size
        and not -(1 << 31) <= operator.index(array.min()) <= array.max() < 1 << 32
    ):
        raise ValueError(f"{name} must fit in 32 bits")
    return array.astype(np.int32)


def broadcast(
    vector_arrays: list[Array], plain_arrays: list[Array]
) -> tuple[tuple[int, ...], list[Array], Array]:
    """The shape of the batch, each array as one row a query, and the bytes from each row to the next."""
    shapes = [array.shape[:-1] for array in vector_arrays] + [array.shape for array in plain_arrays]
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(f"the arguments hold different numbers of queries: {shapes}") from None
    rows: list[Array] = [np.broadcast_to(array, (*shape, 3)).reshape(-1, 3) for array in vector_arrays]
    rows = [row if row.strides[1] == 4 else row.copy() for row in rows]
    rows += [np.broadcast_to(array, shape).reshape(-1) for array in plain_arrays]
    return shape, rows, np.array([row.strides[0] for row in rows], np.int64)
