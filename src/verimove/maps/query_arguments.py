"""Checking a query's arguments and laying them out for a kernel, which checks nothing."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array
from verimove.errors import BadInput

# The range of a 32-bit mask, which may be written signed or unsigned.
MIN_MASK = -(1 << 31)
MAX_MASK = (1 << 32) - 1
_FLOAT32 = np.dtype(np.float32)
_INT32 = np.dtype(np.int32)
_NO_STRIDES = np.zeros(8, np.int64)


def as_vectors(value: ArrayLike, name: str) -> Array:
    """The argument `name` as contiguous binary32, of shape (..., 3)."""
    array = np.asarray(value)
    if array.dtype is not _FLOAT32 and array.dtype.kind not in "fiu":
        raise TypeError(f"{name} must be real numbers, not {array.dtype}")
    if not array.ndim or array.shape[-1] != 3:
        raise BadInput(f"{name} must have the shape (3,) or (..., 3), not {array.shape}")
    return np.ascontiguousarray(array, _FLOAT32)


def as_int32(value: ArrayLike, name: str) -> Array:
    """The argument `name` as contiguous int32, from signed or unsigned integers or from truth values."""
    if isinstance(value, (int, np.integer)):
        return _shared_int32(int(value), name)
    return _checked_int32(np.asarray(value), name)


@functools.lru_cache(256)
def _shared_int32(value: int, name: str) -> Array:
    word = _checked_int32(np.array(value), name)
    word.flags.writeable = False
    return word


def _checked_int32(array: Array, name: str) -> Array:
    if array.dtype is not _INT32 and array.size:
        if array.dtype.kind not in "biu":
            raise TypeError(f"{name} must be 32-bit integers, not {array.dtype}")
        if int(array.min()) < MIN_MASK or int(array.max()) > MAX_MASK:
            raise BadInput(f"{name} must fit in 32 bits")
    return np.asarray(array, _INT32, "C")


def broadcast(vectors: list[Array], scalars: list[Array]) -> tuple[tuple[int, ...], list[Array], Array]:
    """Broadcast arrays of vectors and of other values, without copying one that all queries share.

    Returns the shape of the batch; each array, with one row or with a row for each query; and the bytes from
    row to row of each, which are 0 for the first kind.
    """
    arrays = vectors + scalars
    shapes = [array.shape[:-1] for array in vectors] + [array.shape for array in scalars]
    if not any(shapes):
        return (), arrays, _NO_STRIDES
    batches = set(shapes) - {()}
    try:
        shape = batches.pop() if len(batches) == 1 else np.broadcast_shapes(*batches)
    except ValueError:
        raise BadInput(f"the arguments hold different numbers of queries: {shapes}") from None
    strides = np.zeros(len(arrays), np.int64)
    for index, (array, own) in enumerate(zip(arrays, shapes, strict=True)):
        if own.count(1) != len(own):
            row = array.shape[len(own) :]
            strides[index] = array.itemsize * (3 if row else 1)
            arrays[index] = array if own == shape else np.broadcast_to(array, shape + row).copy()
    return shape, arrays, strides
