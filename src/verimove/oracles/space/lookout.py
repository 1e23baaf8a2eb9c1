"""The search as Python calls it, with the overlaps that it has to know of."""

from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.oracles.space.impacts import resolve
from verimove.oracles.space.pairs import Pairs
from verimove.oracles.space.records import NONE, Finding, Overlap
from verimove.oracles.space.search import search
from verimove.oracles.space.worlds import world_of
from verimove.scene import Vector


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

    def __init__(self, motions: Array, pairs: Pairs, window: float) -> None:
        self._window = window
        self._overlaps: set[tuple[int, Vector]] = set()
        self._world = world_of(motions, pairs)
        self._found = np.zeros(1, Finding.dtype)

    @property
    def overlapping(self) -> list[int]:
        return [watch for watch, _ in self._overlaps]

    def next_meeting(self, start: float, stop: float) -> Meeting | None:
        self._found = np.zeros(1, Finding.dtype)
        search.call(self._world.record, start, stop, self._window, self._found)
        meeting = Meeting(*self._found.item())
        return None if meeting.watch == NONE else meeting

    def resolve_last(self) -> bool:
        """Make an impact of the meeting just found, and say whether the contact may last."""
        return resolve.call(self._world.record, self._found)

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
        self._world["overlaps"] = np.array(list(self._overlaps), Overlap.dtype)
        self._world["overlap_count"] = len(self._overlaps)
        return overlap in self._overlaps
