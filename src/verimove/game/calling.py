"""A game's calls of its module, with their history, and its clock."""

from collections.abc import Mapping
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from verimove.errors import BadInput
from verimove.game import batch, records
from verimove.game.batch import CALL, Batch, one_call
from verimove.game.readings import Readings
from verimove.game.snapshot import Clock
from verimove.lowlevel.structs import Array
from verimove.qvm.module import Module

_SETTLING_MSEC = 100


class Calling(Readings):
    module: Module
    seed: int
    _clock: Clock
    _history: Any  # None if the game does not record

    @property
    def time(self) -> int:
        return self._clock.time

    def _call(self, calls: Batch, heeds_console: bool = False) -> bool:
        try:
            return self._server.call_all(calls, heeds_console)
        finally:
            if self._history is not None:  # a chain, so that snapshots share it
                self._history = self._history, calls.calls[: calls.b.done].copy(), calls.lines

    def _one(
        self, number: int, *arguments: int, text: str | None = None, command: Array | None = None
    ) -> int:
        call = one_call(number, *arguments)
        if command is not None:
            call["command"] = command
        self._call(Batch(call, None if text is None else {0: text}))
        return int(self._server.s.result)

    @overload
    def call_all(self, calls: Array, texts: Mapping[int, str] | None = None) -> Array: ...
    @overload
    def call_all(
        self, calls: Array, texts: Mapping[int, str] | None = None, *, after: ArrayLike, clients: int
    ) -> tuple[Array, Array]: ...
    def call_all(
        self,
        calls: Array,
        texts: Mapping[int, str] | None = None,
        *,
        after: ArrayLike | None = None,
        clients: int = 0,
    ) -> Array | tuple[Array, Array]:
        """Make just these calls. Returns each one's count of system calls, and any states asked for."""
        if not 0 <= clients <= records.MAX_CLIENTS:
            raise BadInput(f"there are up to {records.MAX_CLIENTS} clients, not {clients}")
        made = Batch(batch.check(calls), texts)
        states = None if after is None else made.keep(np.ravel(after), range(clients))
        try:
            self._call(made)
        finally:
            self._catch_up(made)
        return made.traps if states is None else (made.traps, states)

    @property
    def history(self) -> tuple[Array, dict[int, str]]:
        """Every call so far, as `call_all` takes them."""
        if self._history is None:
            raise BadInput(
                "the game has no history: it needs record=True, and no snapshot from a game without"
            )
        pieces, link = [], self._history
        while link:
            link, *piece = link
            pieces.append(piece)
        lines, count = dict[int, str](), 0
        for calls, own in reversed(pieces):
            lines |= {count + row: text for row, text in own.items() if row < len(calls)}
            count += len(calls)
        return np.concatenate([np.zeros(0, CALL), *(calls for calls, _ in reversed(pieces))]), lines

    @property
    def _frame_msec(self) -> int:
        return max(1000 // max(self._server.integer("sv_fps"), 1), 1)

    def _settle(self, frames: int) -> None:
        for _ in range(frames):
            self._one(records.FRAME, self.time)
            self._clock = Clock(self.time + _SETTLING_MSEC, 0)

    def _resume(self) -> None:
        self._clock = Clock(self.time, self.time + self._frame_msec)

    def _catch_up(self, made: Batch) -> None:
        (time, due, restart_at), frame = self._clock, self._server.busy.time
        due = frame + self._frame_msec if frame >= due else due
        self._clock = Clock(max(time, made.b.latest, frame), due, restart_at)
