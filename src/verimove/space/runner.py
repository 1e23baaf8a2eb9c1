"""Running the loop in slices, and seeing to whatever it stops for."""

import math

from verimove.space import contact_state, stalls
from verimove.space.engine import costs, loop
from verimove.space.engine.records import (
    COUNTED,
    CRAMMED,
    CRUSHED,
    GOING,
    HANDLE,
    IDLING,
    LOOKED,
    MOST_REPORTS,
    PAUSED,
    REACHED,
    TAUT,
    UNEQUIPPED,
)
from verimove.space.engine.shadows import LAST_TICK
from verimove.space.events import Log
from verimove.space.index import Index
from verimove.space.layout import OutOfRange
from verimove.space.state import State

_SLICE = 1 << 23  # of work: some hundredths of a second
_IN_VAIN = 1 << 30  # of work, before a search for one more collision is given up
_STEP = 1 << 10  # the work of a step's Python
_ECHOES = 1 << 16  # other events at one instant, for which a handler is called


class Runner:
    """One `advance`. A handler may change the space between steps."""

    def __init__(self, start: float, until: float, collisions: int) -> None:
        self._start = start
        self._until = until
        self._collisions = collisions
        self._in_vain = 0
        self._heard = 0
        self._heard_at = -1.0
        self._pace = stalls.Pace(until)
        self.done = False
        self.stopped = False  # by the user
        self._crush: stalls.Stalled | None = None

    def step(self, state: State, index: Index, log: Log) -> bool:
        """Returns whether a handler wants the last event."""
        e = state.e
        if self._crush:
            raise self._crush
        if e.status == CRUSHED:  # and Ctrl-C came before it was told
            raise stalls.crush(state)
        try:
            index.prepare()
        except OutOfRange:
            if self._until < math.inf:
                raise
            return self._give_up(state, index)
        contact_state.tidy(state)
        log.attach(state, _SLICE // costs.EVENT + MOST_REPORTS * e.contact_rows + 1)
        work = e.work
        collisions = e.collisions
        e.idle_limit = max(e.idle_limit, stalls.IDLE)
        until = min(self._until, float(e.epoch + LAST_TICK * e.tick))
        status = loop.run.call(state.header, until, self._collisions, min(work + _SLICE, index.next_review))
        work = e.work - work
        index.work += work + _STEP
        self._in_vain = self._in_vain + work if e.collisions == collisions else 0

        if status == HANDLE:
            _, _, a, b, kind, _ = state.notices["event"][0].item()
            self._heard = self._heard + (kind > TAUT) if e.now == self._heard_at else 0
            self._heard_at = e.now
            if self._heard > _ECHOES + 16 * state.slots:
                e.status = GOING
                slots = [slot for slot in (a, b) if slot > 0]
                raise stalls.stall(state, slots, "are sent round and round by a handler at one instant")
            return True
        if status == CRUSHED:
            self._crush = stalls.crush(state)
            if not e.notice_count:
                raise self._crush
            e.status = HANDLE  # the impacts of that instant are heard first
            return True
        if status == PAUSED:
            self._pace.note(state, work)
        if status == COUNTED:
            self.done = True
        elif e.broken:
            pass
        elif status == REACHED and until < self._until and (self._until < math.inf or index.has_events()):
            index.ready = False
            e.now = until
            self._pace.note(state, costs.FIXED_REBUILD)
        elif status == REACHED and self._until < math.inf:
            e.now = self._until
            self.done = True
        elif self._until == math.inf and (status == REACHED or self._has_searched_in_vain(state, index)):
            self._give_up(state, index)
        elif status == UNEQUIPPED:
            contact_state.equip(state)
        elif status == IDLING:
            stalls.judge_idling(state)
        elif status == CRAMMED:
            state.set_overlaps(state.overlaps())
        elif e.unlooked == e.slots and (status == LOOKED or not index.settled):
            index.settle()
        elif e.work >= index.next_review:
            index.review()
        return False

    def _has_searched_in_vain(self, state: State, index: Index) -> bool:
        return self._in_vain > _IN_VAIN + 20_000 * state.slots and not index.expects_collision()

    def _give_up(self, state: State, index: Index) -> bool:
        """Only the index has moved on since the last event, so the clock can go back to that."""
        last = max(self._start, state.balls["since"].max(), state.arrays["overlaps"]["since"].max())
        if last < state.e.now:
            index.reset()
            state.e.now = last
        self.done = True
        return False
