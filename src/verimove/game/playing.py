"""Playing the clients' commands, with frames between them as they fall due."""

from collections.abc import Sequence

import numpy as np

from verimove.errors import BadInput
from verimove.game import records
from verimove.game.admin import Admin
from verimove.game.batch import CALL, Batch
from verimove.game.calls import plan
from verimove.layouts import Command, PlayerState
from verimove.lowlevel.structs import Array

_LONGEST_LEAP = 60_000  # of the clock in one step, in ms
_STEPS_AT_ONCE = 4096
_IDLE_MSEC = 8


class Playing(Admin):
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
        return self._states(numbers.astype(int))

    def _playing(self, commands: Array, clients: Sequence[int] | None) -> Array:
        if not isinstance(commands, np.ndarray) or commands.dtype != Command.dtype or commands.ndim != 2:
            raise TypeError("commands must be an array (clients, steps) of dtype vm.movement.COMMAND")
        numbers = self.clients if clients is None else [self._connected(client) for client in clients]
        if len(numbers) != len(commands):
            raise BadInput(f"there are commands for {len(commands)} clients, and the clients are {numbers}")
        return np.array(numbers, np.int32)

    def _play(self, commands: Array, clients: Array, states: Array | None) -> None:
        step, count = 0, len(clients)
        while count and step < commands.shape[1]:
            part, msec = commands[:, step : step + _STEPS_AT_ONCE], self._frame_msec
            times, restart = part["server_time"], self._clock.restart_at
            if (first := int(times[:, 0].max())) > self._clock.next_frame + _LONGEST_LEAP:
                raise BadInput(f"step {step} is at {first} ms, over a minute after the clock at {self.time}")
            if restart is not None:  # as far as the step at which it falls due
                part = part[:, : 1 + np.append(times.max(0) >= restart, True).argmax()]
            frames = min(max(int(times.max()) - self._clock.next_frame, 0), _LONGEST_LEAP) // msec + 2
            calls, ends = np.zeros(part.size + frames, CALL), np.empty(part.shape[1], np.int64)
            steps = plan.call(
                calls,
                len(calls),
                ends,
                part,
                *part.strides,
                len(ends),
                clients,
                count,
                self._clock.next_frame,
                msec,
            )
            made = Batch(calls[: ends[steps - 1]])
            if states is not None:
                made.keep(ends[:steps], clients, states[step:])
            try:
                self._call(made, heeds_console=True)
            finally:
                self._catch_up(made)
            step += min(int(ends[:steps].searchsorted(made.b.done)) + 1, steps)
            if self._serve_console() and states is not None:
                states[step - 1] = self._states(clients.astype(int))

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
        self._clock = self._clock._replace(time=max(self.time, min(due, end)))
        if due <= end:
            self._one(records.FRAME, due)
            self._clock = self._clock._replace(next_frame=due + self._frame_msec)
            self._serve_console()
