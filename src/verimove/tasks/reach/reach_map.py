"""All the places that a search came to, and how soon: in memory and in a file."""

import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput, reading
from verimove.io import Arrays, StrPath, replacing

FORMAT_VERSION = 1
MAX_PLACES = 1 << 22


@dataclass(frozen=True, eq=False)
class ReachMap:
    """A row for each cell that a player stood in, and one for each that it flew or swam through."""

    map: str
    bsp_sha256: str
    start: Array  # (3,)
    cell: Array  # (3,): the size of a cell
    points: Array  # (N, 3): the player's origin when it came there soonest
    msec: Array  # (N,): how long that took
    on_ground: Array  # (N,)

    def __copy__(self) -> "ReachMap":
        return copy.deepcopy(self)

    def save(self, path: StrPath) -> None:
        with replacing(path) as stream:
            np.savez_compressed(stream, reach_version=FORMAT_VERSION, **vars(self))

    @classmethod
    def load(cls, path: StrPath) -> "ReachMap":
        with reading(path):
            arrays = Arrays.read(Path(path), "reach map")
            if (version := arrays.take("reach_version", int)) != FORMAT_VERSION:
                raise BadInput(f"its format's version is {version}, and this release reads {FORMAT_VERSION}")
            start = arrays.take("start", np.float32, 3)
            cell = arrays.take("cell", np.float32, 3)
            points = arrays.take("points", np.float32, None, 3)
            if not 0 < len(points) <= MAX_PLACES:
                raise BadInput(f"it has {len(points):,} places, not 1 to {MAX_PLACES:,}")
            msec = arrays.take("msec", np.int32, len(points))
            on_ground = arrays.take("on_ground", bool, len(points))
            finite = all(np.isfinite(each).all() for each in (start, cell, points))
            if not (finite and (cell > 0).all() and (msec >= 0).all()):
                raise BadInput("it is damaged: a place is not finite, or a size or a time is below zero")
            return cls(arrays.text("map"), arrays.text("bsp_sha256"), start, cell, points, msec, on_ground)
