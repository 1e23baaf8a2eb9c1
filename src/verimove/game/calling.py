"""A game's calls of its module, with their history, and its clock."""

from collections.abc import Mapping
from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array, integer
from verimove.errors import BadInput, WrongType
from verimove.game import batch, records
from verimove.game.batch import Batch, one_call
from verimove.game.command_buffer import CommandBuffer
from verimove.game.history import Chain, joined
from verimove.game.readings import Readings
from verimove.game.schedule import LAST_TIME, frame_msec
from verimove.game.snapshot import Clock
from verimove.maps import World
from verimove.qvm import Module
from verimove.threads import serialised


class Calling(Readings):
    module: Module
    world: World
    seed: int
    _clock: Clock
    _buffer = CommandBuffer()
    _history: Chain | None  # None if the game does not record

    @property
    def time(self) -> int:
        return self._clock.time

    def _call(self, calls: Batch) -> bool:
        try:
            return self._server.call_all(calls)
        finally:
            if self._history is not None:
                self._history = self._history, calls.calls[: calls.b.done].copy(), calls.lines

    def _one(
        self, number: int, *arguments: int, text: str | None = None, command: Array | None = None
    ) -> int:
        call = one_call(number, *arguments)
        if command is not None:
            call["command"] = command
        made = Batch(call, None if text is None else {0: text})
        if self._server.depth:  # it is no part of the history, since a replay of the outer call makes it too
            self._server.call_within(made)
        else:
            self._call(made)
        return int(self._server.s.result)

    @overload
    def call_all(self, calls: Array, texts: Mapping[int, str] | None = None) -> Array: ...
    @overload
    def call_all(
        self, calls: Array, texts: Mapping[int, str] | None = None, *, after: ArrayLike, clients: int
    ) -> tuple[Array, Array]: ...
    @serialised
    def call_all(
        self,
        calls: Array,
        texts: Mapping[int, str] | None = None,
        *,
        after: ArrayLike | None = None,
        clients: int = 0,
    ) -> Array | tuple[Array, Array]:
        """Make just these calls. Returns each one's count of system calls, and any states asked for.

        Lines that the module sends to the console meanwhile are not run, since a history holds their calls.
        """
        clients = integer(clients, "clients", 0, records.MAX_CLIENTS)
        made = Batch(batch.check(calls), texts)
        states = None if after is None else made.keep(_counts(after, len(calls)), range(clients))
        waiting = self._buffer
        try:
            self._call(made)
        finally:
            self._buffer = waiting
            self._catch_up(made)
        return made.traps if states is None else (made.traps, states)

    @property
    @serialised
    def history(self) -> tuple[Array, dict[int, str]]:
        """Every call so far, as `call_all` takes them."""
        if self._history is None:
            raise BadInput(
                "the game has no history: it needs record=True, "
                "and no restore of a snapshot from a file or from a game without"
            )
        return joined(self._history)

    def _set_cvar(self, name: str, value: str, flags: int = 0, *, latch: bool = False) -> None:
        """Whatever its flags say."""
        self._one(records.SET_CVAR, flags, latch, text=f"{name} {value}")

    @property
    def _frame_msec(self) -> int:
        return frame_msec(self._server.integer("sv_fps"), self._server.number("timescale", 1))

    def _require_time(self, time: int) -> None:
        if time > LAST_TIME:
            raise BadInput(
                f"the game cannot go on to {time:,} ms: as on ioquake3, its clock stops at {LAST_TIME:,} ms, "
                "before it can wrap. Start another game, or restore a snapshot"
            )

    def _catch_up(self, made: Batch) -> None:
        (time, frame_time, restart_at) = self._clock
        frame = self._server.busy.time
        self._clock = Clock(max(time, made.b.latest, frame), max(frame_time, frame), restart_at)


def _counts(after: ArrayLike, calls: int) -> Array:
    counts = np.ravel(after)
    if counts.size and (counts.dtype.kind not in "iuf" or (counts != np.floor(counts)).any()):
        raise WrongType("after must hold whole numbers, each a count of calls")
    if (np.diff(counts.astype(float), prepend=0, append=calls) < 0).any():
        raise BadInput(f"after must rise, from 0 to the {calls:,} calls")
    return counts
