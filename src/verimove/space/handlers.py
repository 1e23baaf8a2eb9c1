"""The handlers that a space calls. What each costs does not depend on how many others there are."""

import itertools
import operator
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial, reduce
from typing import Any, NamedTuple, TypeGuard

from verimove.errors import BadInput, suggestion
from verimove.space.atomic import at_once
from verimove.space.engine.records import EXPIRY, FIRST_PLANE, GOING, HANDLE, KINDS
from verimove.space.events import Event
from verimove.space.state import State

Handler = Callable[[Event], object]


class _Watch(NamedTuple):
    handler: Handler
    kinds: int  # as bits
    ids: frozenset[int | None]  # None stands for everything


def _is_many(given: object) -> TypeGuard[Iterable[Any]]:
    return isinstance(given, Iterable) and not isinstance(given, str)


def _key(handler: Handler) -> Hashable:
    """Equal handlers have one key. A callable object need not have a hash."""
    try:
        return hash(handler)
    except TypeError:
        return None


class Handlers:
    """Watches are numbered, and called in that order."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._by_handler: dict[Hashable, dict[int, _Watch]] = {}
        self._by_id: dict[int | None, dict[int, dict[int, Handler]]] = {}  # then by kinds, then by number
        self._waiting: Iterator[Handler] = iter(())  # those that have yet to hear `_event`
        self._event: Any = None
        self._later: deque[tuple[int, int, int, Event]] = deque()  # of the same instant: kind, ids and event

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
        ids: list[int | None] = [None]
        if bodies is not None:
            listed: Iterable[Any] = bodies if _is_many(bodies) else [bodies]
            ids = [state.id_at(state.slot(body, planes=True)) for body in listed]
        state.complete(
            partial(self._enter, state, next(self._numbers), _Watch(handler, bits, frozenset(ids)))
        )

    def _enter(self, state: State, number: int, watch: _Watch) -> None:
        self._by_handler.setdefault(_key(watch.handler), {})[number] = watch
        for each in watch.ids:
            self._by_id.setdefault(each, {}).setdefault(watch.kinds, {})[number] = watch.handler
            self._flag(state, each)

    def remove(self, state: State, handler: Handler) -> None:
        state.complete(partial(self._strike, state, handler))

    def _strike(self, state: State, handler: Handler) -> None:
        key = _key(handler)
        if key not in self._by_handler:  # its hash may have changed with its contents
            held = ((old, each) for old, watches in self._by_handler.items() for each in watches.values())
            key = next((old for old, each in held if each.handler == handler), key)
        watches = self._by_handler.get(key, {})
        for number, watch in list(watches.items()):
            if watch.handler == handler:
                for each in watch.ids & self._by_id.keys():
                    self._by_id[each][watch.kinds].pop(number, None)
                    self._flag(state, each)
                del watches[number]
        if not watches:
            self._by_handler.pop(key, None)
        if not self._by_handler:
            state.e.watched_somewhere = 0

    def attach(self, state: State) -> None:
        """To a state that has no flags yet. The watches of bodies that are gone are forgotten."""
        self._by_id = {each: watches for each, watches in self._by_id.items() if self._flag(state, each)}
        self._by_handler = {
            key: left
            for key, watches in self._by_handler.items()
            if (left := {number: each for number, each in watches.items() if each.ids & self._by_id.keys()})
        }

    def _flag(self, state: State, watched: int | None) -> bool:
        """Tell the kernels which of its events to stop for. Returns whether it is still there."""
        kinds = reduce(operator.or_, (bits for bits, handlers in self._by_id[watched].items() if handlers), 0)
        state.e.watched_somewhere |= kinds
        if watched is None:
            state.e.watched_always = kinds
        elif (slot := state.find(watched)) is None:
            return False
        elif slot > 0:
            state.arrays["watched"][slot] = kinds
        else:
            state.arrays["planes"]["watched"][FIRST_PLANE - slot] = kinds
        return True

    def take_events(self, state: State) -> None:
        """Keep the events that the loop has stopped at, if it has."""
        if state.e.status != HANDLE:
            return
        found = []
        notices = state.notices
        for (time, impulse, a, b, kind, _), vectors in zip(
            notices["event"].tolist(), notices["vectors"].copy(), strict=True
        ):
            a = state.id_at(a)
            b = state.id_at(b)
            names = (state.name(a), None if b == EXPIRY else state.name(b))
            point = state.wrapped(vectors[0])
            found.append(
                (kind, a, b, Event(time, KINDS[kind], *names, impulse, point, vectors[1], vectors[2:]))
            )
        at_once(partial(self._later.extend, found), partial(setattr, state.e, "status", GOING))

    def _line_up(self, state: State) -> None:
        """The calls for the next event. Nobody hears of one whose body an earlier handler has removed."""
        kind, a, b, self._event = self._later[0]
        hearing: dict[int, Handler] = {}
        for each in (None, a, b) if all(each < 0 or state.find(each) for each in (a, b)) else ():
            for kinds, handlers in self._by_id.get(each, {}).items():
                if kinds >> kind & 1:
                    hearing |= handlers
        waiting = iter([*map(hearing.__getitem__, sorted(hearing))])
        at_once(partial(setattr, self, "_waiting", waiting), self._later.popleft)

    def call(self, state: State) -> None:
        """For one event, if any waits. Those that Ctrl-C keeps from being called are left for next time."""
        self.take_events(state)
        if not operator.length_hint(self._waiting):
            if not self._later:
                return
            self._line_up(state)
        # No bytecode comes between taking a handler and calling it.
        calls = map(operator.call, self._waiting, itertools.repeat(self._event))
        try:
            for _ in range(operator.length_hint(self._waiting)):
                next(calls)
        except Exception:
            self._waiting = iter(())
            raise

    @property
    def is_behind(self) -> bool:
        """Whether some event has yet to be heard."""
        return bool(self._later or operator.length_hint(self._waiting))
