"""Cutting a batch into calls of the kernel, and the scratch space that those calls use."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from verimove import threads as pool
from verimove.arguments import Array
from verimove.compiled import Entry
from verimove.lowlevel.structs import allocate
from verimove.maps import Scratch, World
from verimove.maps.collision import Memory
from verimove.movement import clock
from verimove.movement.arguments import PLAYER_STATE
from verimove.movement.records import FINAL, WITH_DETAILS, Details
from verimove.movement.sharing import TICKET_WORDS

_MAX_REMEMBERED = 32768  # players; in a larger batch, each thread has one memory for all of its players
_FRAMES_A_THREAD = 256  # fewer are done before another thread would wake
_FRAMES_A_CALL = 1 << 21  # for each thread; Python sees Ctrl-C between calls
_FEW = 64  # players a thread
_AS_GIVEN = np.zeros(0, np.int64)
_NO_DETAILS = np.zeros(0, Details.dtype)


class _Workspace:
    """What one call needs to itself. The kernel's next call finds each player's memory still there."""

    def __init__(self, world: World) -> None:
        self.scratches = [Scratch(world)]
        self.memories = allocate(Memory, 1)
        self.tickets = np.zeros(TICKET_WORDS, np.int32)


class Kernel(NamedTuple):
    """A model's `move_all`, the arguments that are its own, and the arrays that those point to."""

    move_all: Entry[int]
    own: Sequence[object]
    pointed_to: Sequence[Array] = ()


Job = tuple[int, bool, int]  # what to keep, whether a clock may overflow, and the threads


class Refused(Exception):
    """A kernel could not play the player whose number is the argument."""


def thread_count(threads: int | None, commands: Array) -> int:
    return pool.count(threads, min(len(commands), commands.size // _FRAMES_A_THREAD))


def play(
    world: World,
    kernel: Callable[..., int],
    own: Sequence[object],
    states: Array,
    commands: Array,
    job: Job,
) -> tuple[Array, Array]:
    """The states, and the details if kept. The kernel is a `move_all`; `own` has its model's arguments."""
    (players, frames) = commands.shape
    (keep, may_overflow, threads) = job
    # np.empty would look into each of the state's fields, which takes longer than ten frames.
    room = np.empty(PLAYER_STATE.itemsize * (players if keep == FINAL else commands.size), np.uint8)
    results = np.ndarray(players if keep == FINAL else commands.shape, PLAYER_STATE, room)
    details = np.empty((players, frames), Details.dtype) if keep == WITH_DETAILS else _NO_DETAILS
    remembered = players <= _MAX_REMEMBERED
    space = world.borrow(_Workspace, kernel)
    while len(space.scratches) < threads:
        space.scratches.append(Scratch(world))
        space.tickets = np.zeros(TICKET_WORDS * threads, np.int32)
    if len(space.memories) < (players if remembered else threads):
        space.memories = allocate(Memory, players if remembered else threads)
    order = _longest_first(states, commands) if threads > 1 and players < _FEW * threads else _AS_GIVEN
    batch = (
        *own,
        states,
        commands,
        *states.strides,
        *commands.strides,
        frames,
        keep,
        may_overflow,
        results,
        details,
    )
    first = 0
    size = threads * (_FRAMES_A_CALL // (frames + 1) + 1)
    while first < players:
        space.tickets.fill(0)
        end = min(first + size, players)
        shared = threads, space.memories, remembered, space.tickets, order, len(order) > 0, *batch, first, end
        if threads == 1:
            refused = kernel(0, space.scratches[0].tracer, *shared)
        else:
            calls = [(thread, space.scratches[thread].tracer, *shared) for thread in range(threads)]
            refused = max(pool.together(kernel, calls))
        if refused >= 0:
            if not may_overflow:
                clock.check_frames(refused, states[refused], commands[refused])
            raise Refused(refused)
        first = end
    world.give_back(space, kernel)
    return results, details


def _longest_first(states: Array, commands: Array) -> Array:
    """With few players, a long run that began last would leave the other threads idle."""
    return np.asarray((states["commandTime"] - commands["server_time"][:, -1]).argsort(), np.int64)
