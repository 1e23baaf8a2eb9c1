"""The events that a space keeps, and the handlers that it calls."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from verimove.errors import BadInput, suggestion
from verimove.lowlevel.structs import Array, allocate
from verimove.space.engine.records import EXPIRY, FIRST_PLANE, KINDS, Logged
from verimove.space.state import State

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


Handler = Callable[[Event], object]


class Log:
    """The first `keep` events. The kernels write slots, which become ids when someone reads."""

    def __init__(self, keep: int) -> None:
        if not isinstance(keep, int | np.integer) or keep < 0:
            raise BadInput(f"keep must be a whole number, 0 or more, not {keep!r}")
        self.keep, self._converted = min(int(keep), 1 << 62), 0
        self._rows = allocate(Logged, min(keep, _FIRST_ROWS))

    def attach(self, state: State, room: int = 0) -> None:
        """With `room` for that many more events, as far as they are to be kept."""
        needed = min(state.e.logged + room, self.keep)
        if needed > len(old := self._rows):
            self._rows = allocate(Logged, min(2 * needed, self.keep))
            self._rows[: len(old)] = old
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
        state.e.logged, self._converted = len(rows) + dropped, len(rows)
        self.attach(state)
        self._rows[: len(rows)] = rows

    def clear(self, state: State) -> None:
        state.e.logged = self._converted = 0

    def events(self, state: State) -> Array:
        rows = self.rows(state)
        events = np.empty(len(rows), EVENT)
        for name in EVENT.names or ():
            events[name] = np.array(KINDS)[rows[name]] if name == "kind" else rows[name]
        return events


@dataclass(frozen=True)
class _Watch:
    handler: Handler
    kinds: int  # as bits
    ids: frozenset[int] | None


def _is_many(given: object) -> TypeGuard[Iterable[Any]]:
    return isinstance(given, Iterable) and not isinstance(given, str)


class Handlers:
    def __init__(self) -> None:
        self._watches: list[_Watch] = []

    def add(
        self, state: State, handler: Handler, kinds: Iterable[str] | None, bodies: Iterable[str | int] | None
    ) -> None:
        if not callable(handler):
            raise BadInput(f"a handler must be callable, not {handler!r}")
        bits = 0
        for kind in KINDS if kinds is None else kinds if _is_many(kinds) else [kinds]:
            if kind not in KINDS:
                raise BadInput(f"there is no kind of event {kind!r}{suggestion(kind, KINDS)}")
            bits |= 1 << KINDS.index(kind)
        ids = None
        if bodies is not None:
            listed: Iterable[Any] = bodies if _is_many(bodies) else [bodies]
            ids = frozenset(state.id_at(state.slot(body, planes=True)) for body in listed)
        self._watches.append(_Watch(handler, bits, ids))
        self._flag(state, self._watches[-1])

    def remove(self, state: State, handler: Handler) -> None:
        self._watches = [watch for watch in self._watches if watch.handler != handler]
        self.attach(state)

    def attach(self, state: State) -> None:
        state.e.watched_always = state.e.watched_somewhere = 0
        state.arrays["watched"][:] = state.arrays["planes"]["watched"] = 0
        self._watches = [watch for watch in self._watches if self._flag(state, watch)]

    @staticmethod
    def _flag(state: State, watch: _Watch) -> bool:
        """Returns whether there is still anything to watch."""
        slots = [slot for number in watch.ids or () if (slot := state.find(number))]
        state.e.watched_somewhere |= watch.kinds
        state.e.watched_always |= watch.kinds if watch.ids is None else 0
        for slot in slots:
            flags = state.arrays["watched"] if slot > 0 else state.arrays["planes"]["watched"]
            flags[slot if slot > 0 else FIRST_PLANE - slot] |= watch.kinds
        return watch.ids is None or bool(slots)

    def call(self, state: State) -> None:
        """For the event that the run has stopped at."""
        e = state.e
        last, kind = e.last, e.last.kind
        ids = state.id_at(last.a), state.id_at(last.b)
        names = state.name(ids[0]), None if last.b == EXPIRY else state.name(ids[1])
        vectors = np.array(e.vectors)
        event = Event(
            last.time, KINDS[kind], *names, last.impulse, state.wrapped(vectors[0]), vectors[1], vectors[2:]
        )
        for watch in [watch for watch in self._watches if watch.ids is None or not watch.ids.isdisjoint(ids)]:
            if watch.kinds >> kind & 1:
                watch.handler(event)
