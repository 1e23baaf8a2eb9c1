"""The rows of an obstacle, such as a mesh's vertices, in a form that cannot change."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from verimove.arguments import Array

_MOST_TUPLES = 1 << 16


class Rows(Sequence[Any]):
    """It reads, compares and hashes as a tuple of tuples, in a sixth of the memory or less."""

    def __init__(self, rows: Array) -> None:
        self._array = np.array(rows)
        self._array.flags.writeable = False

    def __reduce__(self) -> tuple[type["Rows"], tuple[Array]]:
        """By way of the constructor, since a copy of an array is writeable."""
        return Rows, (self._array,)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, at: Any) -> Any:
        return frozen(self._array[at]) if isinstance(at, slice) else tuple(self._array[at].tolist())

    def __iter__(self) -> Iterator[Any]:
        for first in range(0, len(self), _MOST_TUPLES):
            yield from self[first : first + _MOST_TUPLES]

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Rows):
            return np.array_equal(self._array, other._array)
        return tuple(self) == other if isinstance(other, tuple) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return f"<{len(self)} rows>"


def frozen(rows: Array) -> Sequence[Any]:
    """Tuples, or `Rows` where there are very many."""
    return Rows(rows) if len(rows) > _MOST_TUPLES else tuple(zip(*rows.T.tolist(), strict=True))
