"""The records that the kernels are given, built from Python."""

import numpy as np

from verimove.lowlevel.structs import Array, Struct
from verimove.oracles.space.pairs import Pairs
from verimove.oracles.space.records import Pose, World


class Held:
    """One record, with the arrays of which it has only the addresses."""

    def __init__(self, kind: type[Struct], **fields: object) -> None:
        self.record, self.arrays = np.zeros(1, kind.dtype), dict[str, Array]()
        for field, value in fields.items():
            self[field] = value

    def __setitem__(self, field: str, value: object) -> None:
        if isinstance(value, np.ndarray):
            self.arrays[field], value = value, value.ctypes.data
        self.record[field] = value

    def __getitem__(self, field: str) -> float:
        return float(self.record[field][0])


def world_of(motions: Array, pairs: Pairs) -> Held:
    early, late = np.zeros((2, len(motions)), Pose.dtype)
    counts = {"bodies": len(motions), "watch_count": len(pairs.watches)}
    return Held(
        World, motions=motions, early=early, late=late, watches=pairs.watches, period=pairs.period, **counts
    )
