"""Running a model's kernel on a batch: filling in each thread's `MoveJob`, and making the calls."""

from typing import Any, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.compiled import Entry, Variant, entry
from verimove.layouts import Command, PlayerState
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.pointers import call_address
from verimove.lowlevel.structs import Ptr, allocate, as_ctype
from verimove.maps import GameName, PreparedTriggers, TraceScratch, World
from verimove.maps.collision import TraceCache
from verimove.movement.arguments import PLAYER_STATE
from verimove.movement.job import FINAL, NONE_REFUSED, TICKET_WORDS, WITH_DETAILS, Details, MoveJob
from verimove.threads import thread_count, together

_MAX_TRACE_CACHES = 32768  # in a batch of more players, each thread has one cache for all of its players
_FRAMES_PER_THREAD = 256  # fewer are done before another thread would wake
_FRAMES_PER_CALL = 1 << 21  # for each thread; Python sees Ctrl-C between calls
_FEW_PLAYERS_PER_THREAD = 64
_NO_DETAILS = np.zeros(0, Details.dtype)
_JobFields = as_ctype(MoveJob.dtype)
# A batch's states, commands and table of settings. Making a NamedTuple would take as long as a frame.
Batch = tuple[Array, Array, Array]


class ModelKernel(NamedTuple):
    """A model's compiled code and data, ready to be run."""

    move_all: Entry[int]
    data_address: int  # for `MoveJob.model_data`
    arrays: tuple[Array, ...]  # which keep that data, and all that it points to, alive
    variant: Variant | None = None  # of the worlds in which it moves
    triggers: GameName | None = None  # the game whose triggers it reads from `MoveJob.triggers`, if any


class PlayerRefused(Exception):
    """A kernel could not play the player whose number is the argument."""


@entry("the runner of movement")
def _move_arrays(
    move_all: int,
    job: MoveJob,
    states: Ptr[PlayerState],
    commands: Ptr[Command],
    settings: Ptr[int],
    results: Ptr[PlayerState],
    details: Ptr[Details],
    begin: int,
    end: int,
) -> int:
    """Point the job at the arrays of this call, and run the `move_all` that is at an address.

    Python would take longer to find these arrays' addresses than the kernel takes to play a frame.
    """
    job.states = states
    job.commands = commands
    job.settings = settings
    job.results = results
    job.details = details
    return call_address(move_all, job, begin, end)


class Workspace:
    """A `MoveJob` for each thread, and the scratch space that the jobs point to.

    A world lends one to each call, so the next call finds each player's trace cache as it was left.
    """

    def __init__(self, world: World) -> None:
        self.jobs: list[Array] = []
        self._fields: list[Any] = []  # ctypes views of the jobs, which are quick to assign to
        self._scratches = [TraceScratch(world)]
        self._trace_caches = allocate(TraceCache, 1)
        self._triggers: PreparedTriggers | None = None

    def _reserve(self, world: World, threads: int, trace_caches: int) -> None:
        """Grow to have room for so many threads and caches, and point new jobs at that room."""
        self._scratches += [TraceScratch(world) for _ in range(len(self._scratches), threads)]
        if len(self._trace_caches) < trace_caches:
            self._trace_caches = allocate(TraceCache, trace_caches)
        self._tickets = np.zeros((len(self._scratches), TICKET_WORDS), np.int32)
        self.jobs = [allocate(MoveJob, 1) for _ in self._scratches]
        self._fields = [_JobFields.from_address(address_of(job)) for job in self.jobs]
        for thread, job in enumerate(self._fields):
            job.thread = thread
            job.tracer = address_of(self._scratches[thread].tracer)
            job.trace_caches = address_of(self._trace_caches)
            job.tickets = address_of(self._tickets)

    def _describe(self, kernel: ModelKernel, batch: Batch, keep: int, overflow: bool, threads: int) -> None:
        """Fill in all that differs between batches, apart from the addresses that `_move_arrays` stores."""
        states, commands, settings = batch
        cache_per_player = len(self._trace_caches) >= len(states)
        for job in self._fields[:threads]:
            job.model_data = kernel.data_address
            job.state_stride = states.strides[0]
            job.player_stride, job.frame_stride = commands.strides
            job.frames = commands.shape[1]
            job.settings_width = settings.shape[1]
            job.keep = keep
            job.may_overflow = overflow
            job.cache_per_player = cache_per_player
            job.parts = threads
            job.ordered = False

    def _add_triggers(self, world: World, game: GameName) -> None:
        """Point the jobs at the world's triggers. Only a kernel that has them needs sound entities."""
        self._triggers = self._triggers or PreparedTriggers(world, game)
        for job in self._fields:
            job.triggers = self._triggers.address

    def _start_longest_first(self, states: Array, commands: Array, threads: int) -> None:
        """With few players, a long run that began last would leave the other threads idle."""
        self._order = np.asarray((states["commandTime"] - commands["server_time"][:, -1]).argsort(), np.int64)
        address = address_of(self._order)
        for job in self._fields[:threads]:
            job.order = address
            job.ordered = True
            job.parts = 1

    def play(
        self, world: World, kernel: ModelKernel, batch: Batch, keep: int, overflow: bool, threads: int
    ) -> tuple[Array, Array]:
        """Play a checked batch, and return the states and details that `keep` asks for.

        Raises `PlayerRefused` if the kernel cannot play one of the players.
        """
        states, commands, _ = batch
        players, frames = commands.shape
        # np.empty would look into each of the state's fields, which takes longer than ten frames.
        buffer = np.empty(PLAYER_STATE.itemsize * (players if keep == FINAL else commands.size), np.uint8)
        results = np.ndarray(players if keep == FINAL else commands.shape, PLAYER_STATE, buffer)
        details = np.empty(commands.shape, Details.dtype) if keep == WITH_DETAILS else _NO_DETAILS
        trace_caches = players if players <= _MAX_TRACE_CACHES else threads
        if len(self.jobs) < threads or len(self._trace_caches) < trace_caches:
            self._reserve(world, threads, trace_caches)
        self._describe(kernel, batch, keep, overflow, threads)
        if kernel.triggers:
            self._add_triggers(world, kernel.triggers)
        if threads > 1 and players < _FEW_PLAYERS_PER_THREAD * threads:
            self._start_longest_first(states, commands, threads)
        move_all = kernel.move_all.address
        players_per_call = threads * (_FRAMES_PER_CALL // (frames + 1) + 1)
        for begin in range(0, players, players_per_call):
            self._tickets.fill(0)
            end = min(begin + players_per_call, players)
            if threads == 1:
                refused = _move_arrays.call(move_all, self.jobs[0], *batch, results, details, begin, end)
            else:
                calls = [(move_all, job, *batch, results, details, begin, end) for job in self.jobs[:threads]]
                refused = max(together(_move_arrays.call, calls))
            if refused != NONE_REFUSED:
                raise PlayerRefused(refused)
        return results, details

    def bind_in_place(self, world: World, kernel: ModelKernel, batch: Batch, threads: int) -> None:
        """Fill in `jobs` for compiled code that calls `move_all` itself, to move the states in place.

        The caller keeps the kernel and the arrays alive, and gives each thread players of its own. So each
        job has its own counter of tickets, which the caller sets to 0 before each call.
        """
        states = batch[0]
        self._reserve(world, threads, max(len(states), threads))
        self._describe(kernel, batch, FINAL, False, threads)
        if kernel.triggers:
            self._add_triggers(world, kernel.triggers)
        for thread, job in enumerate(self._fields):
            job.parts = 1
            job.tickets = address_of(self._tickets[thread])
        for job in self.jobs:  # a call with no players only stores the arrays' addresses
            _move_arrays.call(kernel.move_all.address, job, *batch, states, _NO_DETAILS, 0, 0)


def useful_threads(threads: int | None, commands: Array) -> int:
    """How many of the threads that the caller allows are worth waking for these commands."""
    return thread_count(threads, min(len(commands), commands.size // _FRAMES_PER_THREAD))
