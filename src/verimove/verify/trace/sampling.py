"""Random draws, and the vector arithmetic that this package's generators share.

Vectors are the columns of a (3, N) array, which NumPy broadcasts several times faster than (N, 3). Planes are
the columns of a (4, N) one.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from verimove.arguments import Array


def pick(rng: Generator, choices: ArrayLike, shape: int | tuple[int, int]) -> Array:
    """Draw uniformly from `choices`. Repeat a choice to weight it."""
    table = np.asarray(choices)
    return table[rng.integers(len(table), size=shape)]


def sometimes(rng: Generator, chance: float, values: Array) -> Array:
    """Each column of `values` with the probability `chance`, and otherwise zero with the value's sign."""
    return np.where(rng.random(values.shape[-1]) < chance, values, np.copysign(0, values))


def dot(a: Array, b: Array) -> Array:
    """The dot products of columns. The distance in a plane's fourth row is ignored."""
    total: Array = a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
    return total


def cross(a: Array, b: Array) -> Array:
    """The cross products of columns."""
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


def unit_vectors(vectors: Array) -> Array:
    """The columns scaled to length 1. A zero vector stays zero."""
    unit: Array = vectors / np.maximum(np.sqrt(dot(vectors, vectors)), 1e-30)
    return unit


def short_lengths(rng: Generator, n: int) -> Array:
    """Signed lengths of up to about a player's step, most of them much shorter."""
    return 17 * rng.uniform(-1, 1, n) * rng.random(n)


def log_uniform(rng: Generator, low: float, high: float, n: int) -> Array:
    """Sizes spread evenly over the orders of magnitude."""
    return np.exp(rng.uniform(np.log(low), np.log(high), n))


def as_rows(vectors: Array) -> Array:
    """Columns as the (N, 3) binary32 rows that a trace takes."""
    return np.ascontiguousarray(vectors.T, np.float32)


def plane_columns(planes: Array) -> Array:
    """Records with a `normal` and a `dist`, as the columns of a (4, N) array."""
    return np.vstack([planes["normal"].T, planes["dist"]], dtype=float)
