"""The records that the kernels are given, built from Python."""

import copy
from typing import Any, Self

import numpy as np

from verimove.arguments import Array
from verimove.lowlevel.structs import Struct
from verimove.oracles.space.pairs import Pairs
from verimove.oracles.space.records import Pose, World


class Held:
    """One record, with the arrays of which it has only the addresses."""

    def __init__(self, kind: type[Struct], **fields: object) -> None:
        self.record = np.zeros(1, kind.dtype)
        self.arrays = dict[str, Array]()
        for field, value in fields.items():
            self[field] = value

    def __setitem__(self, field: str, value: object) -> None:
        if isinstance(value, np.ndarray):
            self.arrays[field] = value
            value = value.ctypes.data
        self.record[field] = value

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy has its arrays at other addresses."""
        vars(self).update(state)
        for field, array in self.arrays.items():
            self[field] = array

    def __getitem__(self, field: str) -> float:
        return float(self.record[field][0])


class Holder:
    """Of such records, which its kernels write. So even `copy.copy` must not share them."""

    def __copy__(self) -> Self:
        return copy.deepcopy(self)


def world_of(motions: Array, pairs: Pairs) -> Held:
    early, late = np.zeros((2, len(motions)), Pose.dtype)
    counts = {"bodies": len(motions), "watch_count": len(pairs.watches)}
    return Held(
        World, motions=motions, early=early, late=late, watches=pairs.watches, period=pairs.period, **counts
    )
