"""Playing the clients' commands, with frames between them as they fall due."""

from collections.abc import Sequence

import numpy as np

from verimove.errors import BadInput
from verimove.game import records
from verimove.game.admin import Admin
from verimove.game.schedule import LONGEST_LEAP, Schedule
from verimove.layouts import Command, PlayerState
from verimove.lowlevel.structs import Array

_CALLS_AT_ONCE = 2048
_IDLE_MSEC = 8


class Playing(Admin):
    _schedule: Schedule | None = None

    def play(self, commands: Array, clients: Sequence[int] | None = None) -> Array:
        """Commands (C, F) in, and the states (C, F) after each step out."""
        numbers = self._playing(commands, clients)
        states = np.zeros(commands.shape[::-1], PlayerState.dtype)
        self._play(commands, numbers, states)
        return states.T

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
        return numbers

    def _play(self, commands: Array, clients: list[int], states: Array | None) -> None:
        step, numbers = 0, np.array(clients, np.int32)
        made = self._schedule = self._schedule or Schedule(_CALLS_AT_ONCE)
        while clients and step < commands.shape[1]:
            kept = None if states is None else states[step:]
            steps = made.plan(commands[:, step:], numbers, kept, self._clock, self._frame_msec)
            if not steps:
                made = self._schedule_for_leap(commands, step)
                continue
            try:
                asked = self._call(made, heeds_console=True)
            finally:
                self._catch_up(made)
            step += int(made.ends[:steps].searchsorted(made.b.done)) + 1 if asked else steps
            if asked or self._restart_is_due:
                self._serve_console()
                if states is not None:
                    states[step - 1] = self._states(clients)

    def _schedule_for_leap(self, commands: Array, step: int) -> Schedule:
        """With room for all the frames of one step."""
        if (time := int(commands["server_time"][:, step].max())) > self._clock.next_frame + LONGEST_LEAP:
            raise BadInput(f"step {step} is at {time} ms, over a minute after the clock at {self.time}")
        return Schedule(len(commands) + LONGEST_LEAP + 1)

    def wait(self, msec: int) -> None:
        """Let time pass, while each client holds its view and presses nothing."""
        if not 0 <= msec < (1 << 31) - self.time:
            raise BadInput(f"cannot wait for {msec} ms")
        end = self.time + msec
        while self.time < end:
            clients = self.clients
            if not clients:
                self._wait_alone(end)
                continue
            times = np.arange(self.time, min(end, self.time + 1000), _IDLE_MSEC) + _IDLE_MSEC
            commands, last = np.zeros((len(clients), len(times)), Command.dtype), self._last_commands[clients]
            commands["server_time"] = np.minimum(times, end)
            commands["angles"], commands["weapon"] = last["angles"][:, None], last["weapon"][:, None]
            self.run(commands)

    def _wait_alone(self, end: int) -> None:
        """For one frame at most."""
        due = self._clock.next_frame
        if self.time > due + LONGEST_LEAP:
            raise BadInput(f"the clock at {self.time} ms is over a minute after the next frame, at {due}")
        self._clock = self._clock._replace(time=max(self.time, min(due, end)))
        if due <= end:
            self._one(records.FRAME, due)
            self._clock = self._clock._replace(next_frame=due + self._frame_msec)
            self._serve_console()
