"""Operations on arrays that have a row for each vector, or a run of rows for each item."""

import numpy as np

from verimove.arguments import Array


def dots(a: Array, b: Array) -> Array:
    """Dot products of the first three columns, summed in a fixed order so that every machine agrees."""
    return np.asarray(a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1] + a[..., 2] * b[..., 2])


def units(vectors: Array) -> Array:
    """The vectors, scaled to length 1."""
    return np.asarray(vectors / np.sqrt(dots(vectors, vectors))[..., None])


def run_starts(counts: Array) -> Array:
    """Where each run of rows begins, when runs of these lengths lie end to end."""
    return np.asarray(counts.cumsum() - counts)


def runs(firsts: Array, counts: Array) -> Array:
    """The concatenation of `range(first, first + count)` for each pair."""
    return np.asarray(np.arange(counts.sum()) + (firsts - run_starts(counts)).repeat(counts))


def distinct(rows: Array) -> tuple[Array, Array]:
    """The index at which each distinct row first occurs, in order; and for each row, which of those it is."""
    order = np.lexsort(rows.T).astype(np.int32)
    new = np.arange(len(rows)) == 0
    for column in rows.T:
        ordered = column[order]
        new[1:] |= ordered[1:] != ordered[:-1]
    firsts = np.sort(order[new])
    numbers = np.empty(len(rows), np.int32)
    numbers[order] = firsts.searchsorted(order[new]).astype(np.int32)[new.cumsum(dtype=np.int32) - 1]
    return firsts, numbers
