"""Random numbers, and vectors as (3, N), which NumPy broadcasts several times faster than (N, 3)."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from verimove.arguments import Array


def pick(rng: Generator, choices: ArrayLike, shape: int | tuple[int, int]) -> Array:
    table = np.asarray(choices)
    return table[rng.integers(len(table), size=shape)]


def sometimes(rng: Generator, chance: float, values: Array) -> Array:
    """Zero, except in a share of the columns."""
    return values * (rng.random(values.shape[-1]) < chance)


def dot(a: Array, b: Array) -> Array:
    total: Array = a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
    return total


def cross(a: Array, b: Array) -> Array:
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


def unit_vectors(vectors: Array) -> Array:
    unit: Array = vectors / np.maximum(np.sqrt(dot(vectors, vectors)), 1e-30)
    return unit


def short_lengths(rng: Generator, n: int) -> Array:
    return 17 * rng.uniform(-1, 1, n) * rng.random(n)


def powers(rng: Generator, low: float, high: float, n: int) -> Array:
    """Sizes spread evenly over the orders of magnitude."""
    return np.exp(rng.uniform(np.log(low), np.log(high), n))


def as_rows(vectors: Array) -> Array:
    return np.ascontiguousarray(vectors.T, np.float32)


def plane_columns(planes: Array) -> Array:
    return np.vstack([planes["normal"].T, planes["dist"]], dtype=float)
