"""Running the loop in slices, and seeing to whatever it stops for."""

import math

from verimove.space import bonding, stalls
from verimove.space.engine import costs, loop
from verimove.space.engine.records import (
    COUNTED,
    CRAMMED,
    CRUSHED,
    HANDLE,
    IDLING,
    LOOKED,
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
_ECHOES = 1 << 16  # other events at one instant, for which a handler is called


class Runner:
    """One `advance`. `step` returns the loop's status, and a handler may change the space between steps."""

    def __init__(self, start: float, until: float, collisions: int) -> None:
        self._start, self._until, self._collisions = start, until, collisions
        self._in_vain, self._heard, self._heard_at = 0, 0, -1.0
        self._pace, self.done = stalls.Pace(until), False

    def step(self, state: State, index: Index, log: Log) -> bool:
        """Returns whether a handler wants the last event."""
        e = state.e
        try:
            index.prepare()
        except OutOfRange:
            if self._until < math.inf:
                raise
            return self._give_up(state, index)
        bonding.tidy(state)
        log.attach(state, _SLICE // costs.EVENT + 1)
        work, collisions = e.work, e.collisions
        e.idle_limit = max(e.idle_limit, stalls.IDLE)
        until = min(self._until, float(e.epoch + LAST_TICK * e.tick))
        status = loop.run.call(state.header, until, self._collisions, min(work + _SLICE, index.next_review))
        self._in_vain = self._in_vain + e.work - work if e.collisions == collisions else 0

        if status == HANDLE:
            self._heard = self._heard + (e.last.kind > TAUT) if e.now == self._heard_at else 0
            self._heard_at = e.now
            if self._heard > _ECHOES + 16 * state.slots:
                slots = [slot for slot in (e.last.a, e.last.b) if slot > 0]
                raise stalls.stall(state, slots, "are sent round and round by a handler at one instant")
            return True
        if status == CRUSHED:
            raise stalls.crush(state)
        if status == PAUSED:
            self._pace.note(state, e.work - work)
        if status == COUNTED:
            self.done = True
        elif e.broken:
            pass
        elif status == REACHED and until < self._until and (self._until < math.inf or index.has_events()):
            e.now, index.ready = until, False
            self._pace.note(state, costs.FIXED_REBUILD)
        elif status == REACHED and self._until < math.inf:
            e.now, self.done = self._until, True
        elif self._until == math.inf and (status == REACHED or self._has_searched_in_vain(state, index)):
            self._give_up(state, index)
        elif status == UNEQUIPPED:
            bonding.equip(state)
        elif status == IDLING:
            stalls.judge_idling(state)
        elif status == CRAMMED:
            state.set_overlaps(state.overlaps())
        elif status == LOOKED and e.unlooked == e.slots:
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
            state.e.now = last
            index.reset()
        self.done = True
        return False
