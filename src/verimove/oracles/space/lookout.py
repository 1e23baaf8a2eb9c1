"""The search as Python calls it, with the overlaps that it has to know of."""

from typing import NamedTuple

import numpy as np

from verimove.lowlevel.structs import Array
from verimove.oracles.space.pairs import Pair
from verimove.oracles.space.records import NONE, Finding, Overlap, Pose, Watch, World
from verimove.oracles.space.search import search
from verimove.scene.items import ZERO, Vector


class Meeting(NamedTuple):
    """The fields are those of a `Finding`."""

    time: float
    watch: int
    settled: bool
    shift: Array
    direction: Array
    closing: float
    blur: float


class Lookout:
    """It sees any change that is made in place to `motions`."""

    def __init__(self, motions: Array, pairs: list[Pair], period: Vector | None, window: float) -> None:
        self._window = window
        self._overlaps: set[tuple[int, Vector]] = set()
        self._world = np.zeros(1, World.dtype)
        self._arrays: dict[str, Array] = {}  # the world has only their addresses
        self._hold("motions", motions)
        self._hold("early", np.zeros(len(motions), Pose.dtype))
        self._hold("late", np.zeros(len(motions), Pose.dtype))
        self._hold("watches", np.array([pair[Pair._fields.index("a") :] for pair in pairs], Watch.dtype))
        self._world["bodies"], self._world["watch_count"] = len(motions), len(pairs)
        self._world["period"] = period or ZERO

    def _hold(self, field: str, array: Array) -> None:
        self._arrays[field], self._world[field] = array, array.ctypes.data

    def next_meeting(self, start: float, stop: float) -> Meeting | None:
        found = np.zeros(1, Finding.dtype)
        search.call(self._world, start, stop, self._window, found)
        meeting = Meeting(*found.item())
        return None if meeting.watch == NONE else meeting

    def next_overlap_at_start(self) -> Meeting | None:
        """One that has not been given to `cross` yet."""
        self._world["starting"] = True
        meeting = self.next_meeting(0.0, 0.0)
        self._world["starting"] = False
        return meeting

    def cross(self, meeting: Meeting) -> bool:
        """Let a pair pass its limit, and say whether it now overlaps."""
        overlap = (meeting.watch, tuple(meeting.shift.tolist()))
        self._overlaps ^= {overlap}
        self._hold("overlaps", np.array(list(self._overlaps), Overlap.dtype))
        self._world["overlap_count"] = len(self._overlaps)
        return overlap in self._overlaps
