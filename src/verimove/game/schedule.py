"""The calls that clients' commands come to: each step's thinks, and the frames that are then due."""

import numpy as np

from verimove.compiled import entry
from verimove.game import calls as kernels
from verimove.game.batch import CALL, Batch
from verimove.game.records import FRAME, THINK
from verimove.game.snapshot import Clock
from verimove.layouts import Command, PlayerState
from verimove.lowlevel.pointers import copy, shift
from verimove.lowlevel.structs import Array, Int64, Ptr

LONGEST_LEAP = 60_000  # of the clock in one step, in ms
_NEVER = 1 << 31
_BLANK = np.zeros(1, Command.dtype)


@entry("the game's schedule")
def _plan(
    batch: kernels.Batch,
    room: int,
    blank: Command,
    commands: Ptr[Command],
    client_stride: int,
    step_stride: int,
    steps: int,
    clients: Ptr[int],
    client_count: int,
    states: Ptr[PlayerState],
    next_frame: int,
    frame_msec: int,
    restart_at: Int64,
) -> int:
    batch.done = batch.kept = batch.latest = batch.count = 0
    batch.clients, batch.client_count, batch.states = clients, client_count, states
    calls, clock = batch.calls, 0
    for step in range(steps):
        row, count = shift(commands, step * step_stride), batch.count
        for index in range(client_count):
            clock = max(clock, shift(row, index * client_stride)[0].server_time)
        end = count + client_count + max((clock - next_frame) // frame_msec + 1, 0)
        if end > room or clock > next_frame + LONGEST_LEAP:
            return step
        for index in range(client_count):
            call = calls[count + index]
            call.number, call.arguments[0] = THINK, clients[index]
            copy(call.command, shift(row, index * client_stride)[0])
        for index in range(count + client_count, end):
            copy(calls[index].command, blank)
            calls[index].number, calls[index].arguments[0] = FRAME, next_frame
            next_frame += frame_msec
        batch.after[step] = batch.count = end
        if clock >= restart_at:
            return step + 1
    return steps


class Schedule(Batch):
    """A batch that is filled again and again, since making one costs more than a step."""

    def __init__(self, room: int) -> None:
        super().__init__(np.zeros(room, CALL))
        self.inits, self.ends = [], np.zeros(room, np.int64)
        self.b.after = self.ends.ctypes.data

    def plan(
        self, commands: Array, clients: Array, states: Array | None, clock: Clock, frame_msec: int
    ) -> int:
        """As many steps as fit, as far as a restart, and short of a leap. Returns how many."""
        steps = _plan.call(
            self.header,
            len(self.calls),
            _BLANK,
            commands,
            *commands.strides,
            commands.shape[1],
            clients,
            len(clients),
            _BLANK if states is None else states,
            clock.next_frame,
            frame_msec,
            _NEVER if clock.restart_at is None else clock.restart_at,
        )
        self.b.to_keep = 0 if states is None else steps
        return steps
