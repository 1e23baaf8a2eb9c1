"""The events that a space keeps."""

import copy
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array, integer
from verimove.lowlevel.structs import allocate
from verimove.space.engine.records import KINDS, Logged
from verimove.space.state import State, grown

EVENT = np.dtype([("time", "f8"), ("kind", "U7"), ("a", "i8"), ("b", "i8"), ("impulse", "f8")])
_FIRST_ROWS = 1 << 20  # pages that are never written cost nothing


class Event(NamedTuple):
    time: float
    kind: str
    a: str
    b: str | None
    impulse: float
    point: Array
    normal: Array
    velocities: Array  # of a and b, just before

    def __copy__(self) -> "Event":
        return copy.deepcopy(self)


class Log:
    """The first `keep` events. The kernels write slots, which become ids when someone reads."""

    def __init__(self, keep: int) -> None:
        self.keep = min(integer(keep, "keep"), 1 << 62)
        self._converted = 0
        self._rows = allocate(Logged, min(self.keep, _FIRST_ROWS))

    def attach(self, state: State, room: int = 0) -> None:
        """With `room` for that many more events, as far as they are to be kept."""
        needed = min(state.e.logged + room, self.keep)
        if needed > len(old := self._rows):
            self._rows = grown(old, Logged, min(2 * needed, self.keep))
        if state.arrays.get("log") is not self._rows:
            state.hold("log", self._rows)
        state.e.log_rows = len(self._rows)

    def rows(self, state: State) -> Array:
        rows = self._rows[: state.e.logged]
        new = rows[self._converted :].copy()
        for key in "ab":
            slots = (new[key] > 0) & ~new["has_ids"]
            new[key][slots] = state.ids[new[key][slots]]
        new["has_ids"] = True
        rows[self._converted :] = new  # in one step, which Ctrl-C cannot split
        self._converted = len(rows)
        return rows

    def fill(self, state: State, rows: Array, dropped: int) -> None:
        """Start again with these rows, which hold ids."""
        state.e.logged = len(rows) + dropped
        self._converted = len(rows)
        self.attach(state)
        self._rows[: len(rows)] = rows
        self._rows["has_ids"][: len(rows)] = True

    def clear(self, state: State) -> None:
        self._converted = 0
        state.e.logged = 0

    def events(self, state: State) -> Array:
        rows = self.rows(state)
        events = np.empty(len(rows), EVENT)
        for name in EVENT.names or ():
            events[name] = np.array(KINDS)[rows[name]] if name == "kind" else rows[name]
        return events
