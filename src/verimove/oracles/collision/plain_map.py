"""The twin as Python sees it."""

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array
from verimove.oracles.collision import bsp
from verimove.oracles.collision.records import World
from verimove.oracles.collision.sweep import Result
from verimove.oracles.collision.walk import Stretch, contents_all, trace_all


class PlainMap:
    """The world model of a .bsp, shareable between threads.

    Nothing is checked: give it only bytes that `verimove.maps.load` has accepted.
    """

    def __init__(self, data: bytes) -> None:
        self.tables = bsp.read(data)

    def trace(
        self,
        start: ArrayLike,
        end: ArrayLike,
        mins: ArrayLike,
        maxs: ArrayLike,
        mask: ArrayLike,
        capsule: bool = False,
    ) -> dict[str, Array]:
        """`start` is (N, 3) and the rest broadcast to it. The results are named as in the recordings."""
        count = len(np.asarray(start))
        vectors = [_rows(each, count) for each in (start, end, mins, maxs)]
        masks = np.ascontiguousarray(np.broadcast_to(mask, count), np.int32)
        results = np.zeros(count, Result.dtype)
        stack = np.empty(len(self.tables.nodes) + 1, Stretch.dtype)
        met = [np.zeros(len(items), np.int32) for items in (self.tables.brushes, self.tables.patches)]
        trace_all.call(self._world(), count, *vectors, masks, capsule, results, stack, *met)
        return {name: results[name].copy() for name in Result.__annotations__}

    def contents(self, points: ArrayLike) -> Array:
        """The contents at each of (N, 3) points."""
        contents = np.zeros(len(np.asarray(points)), np.int32)
        contents_all.call(self._world(), len(contents), _rows(points, len(contents)), contents)
        return contents

    def _world(self) -> Array:
        """Addresses are taken afresh, so that a copy of this object never points into the original."""
        addresses = tuple(getattr(self.tables, name).ctypes.data for name in World.__annotations__)
        return np.array([addresses], World.dtype)


def _rows(vectors: ArrayLike, count: int) -> Array:
    return np.ascontiguousarray(np.broadcast_to(vectors, (count, 3)), np.float32)
