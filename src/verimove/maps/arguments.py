"""Checking a query's arguments and laying them out for a kernel, which checks nothing."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array

_FLOAT32 = np.dtype(np.float32)
_INT32 = np.dtype(np.int32)
_NO_STRIDES = np.zeros(8, np.int64)


def vectors(value: ArrayLike, name: str) -> Array:
    """Contiguous binary32, of shape (…, 3)."""
    array = np.asarray(value)
    if array.dtype is not _FLOAT32 and array.dtype.kind not in "fiu":
        raise TypeError(f"{name} must be real numbers, not {array.dtype}")
    if not array.ndim or array.shape[-1] != 3:
        raise ValueError(f"{name} must have the shape (3,) or (..., 3), not {array.shape}")
    return np.ascontiguousarray(array, _FLOAT32)


def words(value: ArrayLike, name: str) -> Array:
    """Contiguous int32, from integers or truth values. A mask may be written signed or unsigned."""
    return (
        _word(int(value), name) if isinstance(value, (int, np.integer)) else _words(np.asarray(value), name)
    )


@functools.lru_cache(256)
def _word(value: int, name: str) -> Array:
    word = _words(np.array(value), name)
    word.flags.writeable = False  # it is shared
    return word


def _words(array: Array, name: str) -> Array:
    if array.dtype is not _INT32 and array.size:
        if array.dtype.kind not in "biu":
            raise TypeError(f"{name} must be 32-bit integers, not {array.dtype}")
        if int(array.min()) < -(1 << 31) or int(array.max()) >= 1 << 32:
            raise ValueError(f"{name} must fit in 32 bits")
    return np.asarray(array, _INT32, "C")


def broadcast(
    vector_arrays: list[Array], plain_arrays: list[Array]
) -> tuple[tuple[int, ...], list[Array], Array]:
    """The shape of the batch; each array with one row, or a row a query; and the bytes from row to row."""
    arrays = vector_arrays + plain_arrays
    shapes = [array.shape[:-1] for array in vector_arrays] + [array.shape for array in plain_arrays]
    if not any(shapes):
        return (), arrays, _NO_STRIDES
    batches = set(shapes) - {()}
    try:
        shape = batches.pop() if len(batches) == 1 else np.broadcast_shapes(*batches)
    except ValueError:
        raise ValueError(f"the arguments hold different numbers of queries: {shapes}") from None
    strides = np.zeros(len(arrays), np.int64)
    for index, (array, own) in enumerate(zip(arrays, shapes, strict=True)):
        if own.count(1) != len(own):
            row = array.shape[len(own) :]
            strides[index] = array.itemsize * (3 if row else 1)
            arrays[index] = array if own == shape else np.broadcast_to(array, shape + row).copy()
    return shape, arrays, strides
