"""The calls that clients' commands come to: each step's thinks, and the frames that are then due."""

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry
from verimove.game import calls as kernels
from verimove.game.batch import CALL, Batch
from verimove.game.records import FRAME, THINK, Server
from verimove.layouts import Command, PlayerState
from verimove.lowlevel.pointers import copy, shift
from verimove.lowlevel.structs import Ptr

LONGEST_LEAP = 60_000  # of the clock in one step, in ms
LAST_TIME = 0x70000000  # past which ioquake3 shuts its server down, before the clock can wrap
LOWEST_FPS = 10  # what an sv_fps below 1 becomes
_BLANK = np.zeros(1, Command.dtype)


def frame_msec(sv_fps: int, timescale: float) -> int:
    """The length of a game frame, as SV_Frame has it."""
    msec = 1000 // (sv_fps if sv_fps > 0 else LOWEST_FPS)
    if msec and timescale != 1:
        msec = int(np.float32(min(max(msec * timescale, 0), LONGEST_LEAP)))
    return max(msec, 1)


@entry("the game's schedule")
def _plan(
    server: Server,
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
    console_waits: bool,
) -> int:
    batch.done = batch.kept = batch.latest = batch.count = 0
    batch.clients = clients
    batch.client_count = client_count
    batch.states = states
    calls = batch.calls
    connected = server.annex.busy.connected
    clock = 0
    thinkers = 0
    for index in range(client_count):
        thinkers += connected[clients[index]]
    server.replan = False
    batch.unfinished = thinkers < client_count
    for step in range(steps):
        row = shift(commands, step * step_stride)
        count = batch.count
        for index in range(client_count):
            clock = max(clock, shift(row, index * client_stride)[0].server_time)
        frames = max((clock - next_frame) // frame_msec + 1, 0)
        fits = count + thinkers + frames <= room and step < room
        if (step and not fits) or clock > min(next_frame + LONGEST_LEAP, LAST_TIME):
            return step
        for index in range(client_count):
            if connected[clients[index]]:
                call = calls[count]
                count = count + 1
                call.number = THINK
                call.arguments[0] = clients[index]
                copy(call.command, shift(row, index * client_stride)[0])
        if frames and (console_waits or not fits):
            batch.after[step] = batch.count = count
            batch.unfinished = True
            return step + 1
        for index in range(count, count + frames):
            copy(calls[index].command, blank)
            calls[index].number = FRAME
            calls[index].arguments[0] = next_frame
            next_frame += frame_msec
        batch.after[step] = batch.count = count + frames
    return steps


def frames_at(times: range) -> Batch:
    """A plan of frames alone."""
    calls = np.zeros(len(times), CALL)
    calls["number"] = FRAME
    calls["arguments"][:, 0] = times
    made = Batch(calls)
    made.b.planned = True
    return made


class Schedule(Batch):
    """A batch that is filled again and again, since making one costs more than a step."""

    def __init__(self, room: int) -> None:
        super().__init__(np.zeros(room, CALL))
        self.inits = []
        self.ends = np.zeros(room, np.int64)
        self.b.after = self.ends.ctypes.data
        self.b.planned = True

    def plan(
        self,
        server: Array,
        commands: Array,
        clients: Array,
        states: Array | None,
        *,
        next_frame: int,
        frame_msec: int,
        console_waits: bool,
    ) -> int:
        """As many steps as fit, short of a leap and of the clock's end. Returns how many.

        A client that has gone does not think. If the console waits, the plan stops before the first frame.
        """
        steps = _plan.call(
            server,
            self.header,
            len(self.calls),
            _BLANK,
            commands,
            *commands.strides,
            commands.shape[1],
            clients,
            len(clients),
            _BLANK if states is None else states,
            next_frame,
            frame_msec,
            console_waits,
        )
        self.b.to_keep = 0 if states is None else steps
        return steps
