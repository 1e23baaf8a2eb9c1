"""The server's main loop (SV_Frame): clients think as their commands arrive, and frames run as they fall due.

A *step* is one command from each client, followed by the frames that are then due. Returning to Python at
each step would be slow, so a kernel writes the calls of many steps in advance, as a *plan*. A plan holds
until the console gets a line, a client leaves or the frame rate changes. Python then finishes that step, and
plans anew.
"""

import functools

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry
from verimove.errors import BadInput
from verimove.game.calls import CALL, BatchHeader, CallBatch, calls_with
from verimove.game.console import Console
from verimove.game.constants import GAME_CLIENT_THINK, GAME_RUN_FRAME
from verimove.game.server import LAST_TIME, LONGEST_LEAP
from verimove.game.state import ServerContext
from verimove.layouts import Command, PlayerState
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.pointers import copy, shift
from verimove.lowlevel.structs import Ptr

_CALLS_PER_PLAN = 2048
_IDLE_COMMAND_MSEC = 8
_IDLE_MSEC_AT_ONCE = 1000
_BLANK_COMMAND = np.zeros(1, Command.dtype)


class _Plan(CallBatch):
    """The batch that `_plan_steps` fills again and again, since making one costs more than a step."""

    def __init__(self) -> None:
        super().__init__(np.zeros(_CALLS_PER_PLAN, CALL))
        self.init_rows = []  # the blank calls look like GAME_INIT, whose number is 0
        self.step_ends = np.zeros(_CALLS_PER_PLAN, np.int64)  # the count of calls at the end of each step
        self.header.sample_after = address_of(self.step_ends)
        self.header.planned = True


class FrameLoop:
    """Moves a game forward in time."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._server = console.server

    @functools.cached_property
    def _plan(self) -> _Plan:
        return _Plan()

    def play(self, commands: Array, clients: list[int], states: Array | None) -> None:
        """Play commands (clients, steps). If `states` (steps, clients) is given, fill it after each step."""
        server = self._server
        plan = self._plan
        numbers = np.array(clients, np.int32)
        step = 0
        while clients and step < commands.shape[1]:
            planned = self._make_plan(commands[:, step:], numbers, None if states is None else states[step:])
            if not planned:
                time = _time_of(commands, step)
                server.require_time(time)
                now = server.clock.time
                raise BadInput(f"step {step} is at {time} ms, over a minute after the clock at {now}")
            stopped = server.run_timed_batch(plan)
            step += self._finish_thinks(planned) if stopped else planned
            if stopped or plan.header.unfinished:
                time = _time_of(commands, step - 1)
                server.advance_to(time)
                self._run_frames(until=time)
                if states is not None:
                    states[step - 1] = server.instance.player_states(clients)

    def wait(self, msec: int) -> None:
        """Let time pass, with commands that hold each client's view and weapon, and press nothing."""
        server = self._server
        now = server.clock.time
        end = now + msec
        server.require_time(end)
        due = server.clock.frame_time + server.frame_msec
        if now > due + LONGEST_LEAP:
            raise BadInput(f"the clock at {now} ms is over a minute after the next frame, at {due}")
        while server.clock.time < end and (clients := server.clients):
            now = server.clock.time
            stop = min(end, now + _IDLE_MSEC_AT_ONCE)
            times = np.arange(now, stop, _IDLE_COMMAND_MSEC) + _IDLE_COMMAND_MSEC
            last = server.last_commands[clients]
            commands = np.zeros((len(clients), len(times)), Command.dtype)
            commands["server_time"] = np.minimum(times, end)
            commands["angles"] = last["angles"][:, None]
            commands["weapon"] = last["weapon"][:, None]
            self.play(commands, clients, None)
        self._run_frames(until=end)

    def _make_plan(self, commands: Array, clients: Array, states: Array | None) -> int:
        """Plan the first steps of these commands, and return how many."""
        server = self._server
        plan = self._plan
        frame_msec = server.frame_msec
        next_frame = min(server.clock.frame_time, LAST_TIME) + frame_msec
        steps = _plan_steps.call(
            server.instance.context_array,
            plan.header_array,
            _BLANK_COMMAND,
            commands,
            *commands.strides,
            commands.shape[1],
            clients,
            len(clients),
            _BLANK_COMMAND if states is None else states,  # any array will do if no sample is taken
            next_frame,
            frame_msec,
            self._console.has_work,
        )
        plan.header.sample_count = 0 if states is None else steps
        return steps

    def _finish_thinks(self, planned_steps: int) -> int:
        """Make the rest of the thinks of the step in which the plan stopped. Returns the steps played."""
        plan = self._plan
        step = int(plan.step_ends[:planned_steps].searchsorted(plan.header.done))
        for number, (client, _, _), command in plan.calls[plan.header.done : plan.step_ends[step]]:
            if number == GAME_CLIENT_THINK and self._server.is_connected(client):
                self._server.call(GAME_CLIENT_THINK, client, command=command)
        return step + 1

    def _run_frames(self, until: int) -> None:
        """Run the frames that are due by a time. As in Com_Frame, the console runs before each."""
        server = self._server
        while (due := server.clock.frame_time + server.frame_msec) <= until:
            server.advance_to(due)
            self._console.before_frame()
            frame_msec = server.frame_msec  # the console may have changed this, and the clock
            times = range(server.clock.frame_time + frame_msec, until + 1, frame_msec)
            most = 1 if self._console.has_work else _CALLS_PER_PLAN
            frames = CallBatch(calls_with(GAME_RUN_FRAME, times[:most]))
            frames.header.planned = True
            server.instance.context.replan = False
            server.run_timed_batch(frames)
        server.advance_to(until)


def _time_of(commands: Array, step: int) -> int:
    return int(commands["server_time"][:, step].max())


@entry("the game's schedule")
def _plan_steps(
    server: ServerContext,
    plan: BatchHeader,
    blank_command: Command,
    commands: Ptr[Command],
    client_stride: int,
    step_stride: int,
    steps: int,
    clients: Ptr[int],
    client_count: int,
    states: Ptr[PlayerState],
    next_frame: int,
    frame_msec: int,
    console_has_work: bool,
) -> int:
    """Write the calls of as many steps as fit, and return how many steps that is.

    The plan ends before a step that is over LONGEST_LEAP ahead, or past the clock's end. A client that has
    gone does not think. If the console has work, the plan stops before its first frame. `clients` and
    `states` are only stored in the plan, which is quicker here than asking NumPy for their addresses.
    """
    plan.count = 0
    plan.done = 0
    plan.samples_taken = 0
    plan.latest_time = 0
    plan.clients = clients
    plan.client_count = client_count
    plan.samples = states
    calls = plan.calls
    connected = server.state.hot.connected
    thinkers = 0
    for index in range(client_count):
        if connected[clients[index]]:
            thinkers += 1
    server.replan = False
    plan.unfinished = thinkers < client_count
    time = 0
    for step in range(steps):
        row = shift(commands, step * step_stride)
        count = plan.count
        for index in range(client_count):
            time = max(time, shift(row, index * client_stride)[0].server_time)
        frames = max((time - next_frame) // frame_msec + 1, 0)
        fits = count + thinkers + frames <= _CALLS_PER_PLAN and step < _CALLS_PER_PLAN
        if (step and not fits) or time > min(next_frame + LONGEST_LEAP, LAST_TIME):
            return step
        for index in range(client_count):
            if connected[clients[index]]:
                calls[count].number = GAME_CLIENT_THINK
                calls[count].arguments[0] = clients[index]
                copy(calls[count].command, shift(row, index * client_stride)[0])
                count += 1
        if frames and (console_has_work or not fits):
            plan.count = count
            plan.sample_after[step] = count
            plan.unfinished = True
            return step + 1
        for index in range(count, count + frames):
            calls[index].number = GAME_RUN_FRAME
            calls[index].arguments[0] = next_frame
            copy(calls[index].command, blank_command)
            next_frame += frame_msec
        plan.count = count + frames
        plan.sample_after[step] = count + frames
    return steps
