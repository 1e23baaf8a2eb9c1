"""Telling that a run gets nowhere, and naming the cause."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.space import contact_state
from verimove.space.engine import chatter
from verimove.space.engine.records import GONE
from verimove.space.state import State

IDLE = 1 << 20  # impacts in a row that take no time, before a run is taken to be stuck
_STRETCH = 1 << 27  # of work: about a second
_HOPELESS = 2.0**48  # of work: weeks
_MOST_NAMED = 8


class Stalled(BadInput):
    """The run cannot go on. The space is whole, and can be saved."""

    def __init__(self, message: str, time: float = math.nan, bodies: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.time = time
        self.bodies = tuple(bodies)


class Crushed(Stalled):
    """Things that cannot yield have left a body no room."""


class Pace:
    """How fast the clock moves while there are no events, and so nothing that could change its pace."""

    def __init__(self, until: float) -> None:
        self._until = until
        self._events = -1
        self._steps = -1
        self._work = 0
        self._start = 0.0
        self._before = 0.0

    def note(self, state: State, work: int) -> None:
        e = state.e
        stepped = e.pile_steps != self._steps and e.now > self._start
        if e.logged != self._events or stepped or e.unlooked < e.slots:
            self._events = e.logged
            self._steps = e.pile_steps
            self._work = 0
            self._start = e.now
            self._before = -math.inf
            return
        self._work += work
        if self._work < _STRETCH + 20_000 * state.slots:
            return
        pace = (e.now - self._start) / self._work
        ahead = self._until - e.now
        steady = pace <= 1.25 * self._before  # the cells of a cloud that flies apart grow with it
        may_stop = e.contact_count and state.resists
        if steady and (pace == 0 or (_HOPELESS * pace < ahead < math.inf and not may_stop)):
            busiest = 1 + int(state.arrays["nodes"]["when"][1 : state.slots].argmin())
            raise blame(state, busiest, "moves so fast that the rest of this run would take weeks")
        self._work = 0
        self._start = e.now
        self._before = pace


def judge_idling(state: State) -> None:
    """A blow through many bodies in touch takes many impacts, so the limit grows with their number."""
    e = state.e
    balls = state.balls
    busy = np.flatnonzero((balls["changed"] > e.idle_from) & (balls["style"] != GONE))
    limit = IDLE + len(busy) * min(len(busy), 1000)
    if e.idle < limit:
        e.idle_limit = limit
        return
    if state.piled_at != e.now:  # a pile's steps take time
        state.complete(partial(_pile_up, state, busy))
        return
    e.idle = e.idle_limit = 0
    latest = busy[np.argsort(-balls["changed"][busy])]
    partners = [
        partner
        for partner in balls["partner"][latest[:_MOST_NAMED]]
        if partner and state.find(state.id_at(partner))
    ]
    raise stall(state, list(dict.fromkeys([*latest, *partners])), "meet again and again at one instant")


def _pile_up(state: State, slots: Array) -> None:
    e = state.e
    runs = state.arrays["chatters"]
    e.idle = e.idle_limit = 0
    state.piled_at = e.now
    e.lossy = True
    runs["count"][slots] = chatter.COLLAPSING
    runs["spent"][slots] = chatter.ENDLESS


def _listed(names: Sequence[str]) -> str:
    listed = [repr(name) for name in names[:_MOST_NAMED]]
    listed += [f"{len(names) - _MOST_NAMED} more"] * (len(names) > _MOST_NAMED)
    return " and ".join(filter(None, [", ".join(listed[:-1]), *listed[-1:]]))


def blame(state: State, slot: int, cause: str) -> Stalled:
    name = state.name_at(slot)
    time = state.e.now
    return Stalled(f"at time {time:.9g}, {name!r} {cause}", time, [name])


def stall(state: State, slots: Sequence[int], cause: str) -> Stalled:
    names = [state.name_at(slot) for slot in slots]
    time = state.e.now
    return Stalled(f"events no longer advance time at {time:.9g}: {_listed(names)} {cause}", time, names)


def crush(state: State) -> Crushed:
    victims, jaws = contact_state.squeeze(state)
    contact_state.relieve(state)
    time = state.e.now
    are = "is" if len(victims) == 1 else "are"
    message = (
        f"at time {time:.9g}, {_listed(victims)} {are} crushed between {_listed(jaws)}, which cannot yield"
    )
    return Crushed(message, time, victims + jaws)
