"""Playing the clients' commands, with frames between them as they fall due."""

from collections.abc import Sequence

import numpy as np

from verimove.arguments import Array, integer
from verimove.errors import BadInput
from verimove.game import records
from verimove.game.console import Console
from verimove.game.schedule import LAST_TIME, LONGEST_LEAP, Schedule, frames_at
from verimove.layouts import Command, PlayerState
from verimove.threads import serialised

_CALLS_AT_ONCE = 2048
_IDLE_MSEC = 8


class Playing(Console):
    _schedule: Schedule | None = None

    @serialised
    def play(self, commands: Array, clients: Sequence[int] | None = None) -> Array:
        """Commands (C, F) in, and the states (C, F) after each step out."""
        numbers = self._playing(commands, clients)
        states = np.zeros(commands.shape[::-1], PlayerState.dtype)
        self._play(commands, numbers, states)
        return states.T

    @serialised
    def run(self, commands: Array, clients: Sequence[int] | None = None) -> Array:
        """As `play`, but only the last states (C,) come out."""
        numbers = self._playing(commands, clients)
        self._play(commands, numbers, None)
        return self._states(numbers)

    def _playing(self, commands: Array, clients: Sequence[int] | None) -> list[int]:
        if not isinstance(commands, np.ndarray) or commands.dtype != Command.dtype or commands.ndim != 2:
            raise TypeError("commands must be an array (clients, steps) of dtype vm.movement.COMMAND")
        numbers = self.clients if clients is None else [self._connected(client) for client in clients]
        if len(numbers) != len(commands):
            raise BadInput(f"there are commands for {len(commands)} clients, and the clients are {numbers}")
        if len(numbers) > records.MAX_CLIENTS:
            raise BadInput(f"a step has up to {records.MAX_CLIENTS} commands, not {len(numbers)}")
        return numbers

    def _play(self, commands: Array, clients: list[int], states: Array | None) -> None:
        step = 0
        numbers = np.array(clients, np.int32)
        made = self._schedule = self._schedule or Schedule(_CALLS_AT_ONCE)
        while clients and step < commands.shape[1]:
            msec = self._frame_msec
            steps = made.plan(
                self._server.header,
                commands[:, step:],
                numbers,
                None if states is None else states[step:],
                next_frame=min(self._clock.frame_time, LAST_TIME) + msec,
                frame_msec=msec,
                console_waits=self._console_waits,
            )
            if not steps:
                self._require_time(time := _time_of(commands, step))
                raise BadInput(f"step {step} is at {time} ms, over a minute after the clock at {self.time}")
            try:
                stopped = self._call(made)
            finally:
                self._catch_up(made)
            step += self._finish_thinks(made, steps) if stopped else steps
            if stopped or made.b.unfinished:
                self._clock = self._clock._replace(time=max(self.time, time := _time_of(commands, step - 1)))
                self._run_frames(time)
                if states is not None:
                    states[step - 1] = self._states(clients)

    def _finish_thinks(self, made: Schedule, steps: int) -> int:
        """Of the step in which a plan stopped. Returns how many steps have then been played."""
        step = int(made.ends[:steps].searchsorted(made.b.done))
        for number, (client, _, _), command in made.calls[made.b.done : made.ends[step]]:
            if number == records.THINK and self._server.busy.connected[client]:
                self._one(records.THINK, client, command=command)
        return step + 1

    def _run_frames(self, until: int) -> None:
        """Those that are due by then. As in Com_Frame, the console runs before each."""
        while (due := self._clock.frame_time + self._frame_msec) <= until:
            self._clock = self._clock._replace(time=max(self.time, due))
            self._serve_console()
            msec = self._frame_msec
            most = 1 if self._console_waits else _CALLS_AT_ONCE
            made = frames_at(range(self._clock.frame_time + msec, until + 1, msec)[:most])
            try:
                self._server.s.replan = False
                self._call(made)
            finally:
                self._catch_up(made)
        self._clock = self._clock._replace(time=max(self.time, until))

    @serialised
    def wait(self, msec: int) -> None:
        """Let time pass, while each client holds its view and presses nothing."""
        end = self.time + integer(msec, "msec, the time to wait,")
        self._require_time(end)
        if self.time > (due := self._clock.frame_time + self._frame_msec) + LONGEST_LEAP:
            raise BadInput(f"the clock at {self.time} ms is over a minute after the next frame, at {due}")
        while self.time < end and (clients := self.clients):
            times = np.arange(self.time, min(end, self.time + 1000), _IDLE_MSEC) + _IDLE_MSEC
            commands = np.zeros((len(clients), len(times)), Command.dtype)
            last = self._last_commands[clients]
            commands["server_time"] = np.minimum(times, end)
            commands["angles"], commands["weapon"] = last["angles"][:, None], last["weapon"][:, None]
            self.run(commands)
        self._run_frames(end)


def _time_of(commands: Array, step: int) -> int:
    return int(commands["server_time"][:, step].max())
