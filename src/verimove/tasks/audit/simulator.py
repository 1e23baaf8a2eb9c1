"""`Simulator`: batches of manoeuvres under one model, on one map, at one length of frame."""

import numpy as np

from verimove.arguments import Array
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import allocate
from verimove.maps import PLAYER_MAXS, World
from verimove.movement import COMMAND, NONE_REFUSED, PLAYER_STATE, TICKET_WORDS, Model, Workspace
from verimove.tasks.audit.budget import Budget
from verimove.tasks.audit.playing import MAX_MSEC, Course, Outcome, play_all
from verimove.threads import MAX_THREADS, thread_count, together

_CLEARANCE = 64  # under the lowest brush or zone
_COMMANDS_APART = 8  # each thread's command is on a cache line of its own


class Simulator:
    """Plays manoeuvres, and counts their frames against a budget. `zones` is an array of `Zone`."""

    def __init__(
        self, world: World, model: Model, zones: Array, msec: int, threads: int | None, budget: Budget
    ) -> None:
        self.world = world
        self.model = model
        self.msec = msec
        self.budget = budget
        self.threads = thread_count(threads, MAX_THREADS)
        self._zones = zones
        self._kernel = model._borrow_kernel(self.threads, world._variant)
        self._batch = np.zeros(1, PLAYER_STATE), np.zeros((1, 1), COMMAND), model._settings_table({}, 1)
        self._workspace = Workspace(world)
        self._workspace.bind_in_place(world, self._kernel, self._batch, self.threads)
        self._tickets = np.zeros(TICKET_WORDS * self.threads, np.int32)
        self._course = allocate(Course, 1)
        self._course["move_all"] = self._kernel.move_all.address
        self._course["zones"] = address_of(zones)
        self._course["tickets"] = address_of(self._tickets)
        self._course["zone_count"] = len(zones)
        self._course["msec"] = msec
        self._course["pitch_offset"] = model.pitch_offset
        lowest = zones["mins"][:, 2].min(initial=world.model_bounds[:, 0, 2].min())
        self._course["bottom"] = lowest - PLAYER_MAXS[2] - _CLEARANCE

    def play(self, states: Array, manoeuvres: Array) -> tuple[Array, Array]:
        """Play a manoeuvre from each state, and return the last states and an `Outcome` for each."""
        commands = np.zeros((self.threads, _COMMANDS_APART), COMMAND)
        states, outcomes = self._run(states, manoeuvres, commands, 0)
        self.budget.count(int(outcomes["frames"].sum()))
        return states, outcomes

    def commands(self, state: Array, manoeuvre: Array) -> Array:
        """The commands (F,) that one manoeuvre (1,) makes from a state (1,)."""
        commands = np.zeros((1, MAX_MSEC // self.msec + 1), COMMAND)
        _, outcomes = self._run(state, manoeuvre, commands, 1)
        return commands[0, : outcomes["frames"][0]].copy()

    def _run(self, states: Array, manoeuvres: Array, commands: Array, stride: int) -> tuple[Array, Array]:
        """`commands` has a row for each thread that is to play."""
        ends = np.array(states)
        outcomes = np.zeros(len(ends), Outcome.dtype)
        self._tickets.fill(0)
        self._course["threads"] = len(commands)
        batch = self._course, ends, np.ascontiguousarray(manoeuvres), outcomes, len(ends)
        calls = [(job, *batch, row, stride) for job, row in zip(self._workspace.jobs, commands, strict=False)]
        refused = max(together(play_all.call, calls))
        if refused != NONE_REFUSED:
            raise self.model._refusal(self._kernel, refused, states[refused])
        return ends, outcomes
