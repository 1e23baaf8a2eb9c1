"""Cutting a batch into calls of the kernel, and the scratch space that those calls use."""

import weakref

import numpy as np

from verimove.lowlevel.structs import Array, allocate
from verimove.maps.world import Scratch, World
from verimove.movement import threads as pool
from verimove.movement.arguments import PLAYER_STATE
from verimove.movement.quake3 import codes
from verimove.movement.quake3.batch import FINAL, WITH_DETAILS, move_all
from verimove.movement.quake3.mover import Details, Memory
from verimove.movement.quake3.weapons import AMMO_SLOTS, ITEM_TAGS

_MAX_REMEMBERED = 32768  # players; in a larger batch, each thread has one memory for all of its players
_FRAMES_A_THREAD = 256  # fewer are done before another thread would wake
_FRAMES_A_CALL = 1 << 21  # for each thread; Python sees Ctrl-C between calls
_NO_DETAILS = np.zeros(0, Details.dtype)


class _Workspace:
    """What one call needs to itself. A later call finds each player's memory of the world still there."""

    def __init__(self) -> None:
        self.scratches: list[Scratch] = []
        self.memories = allocate(Memory, 0)
        self.tickets = np.zeros(1, np.int32)


_idle: weakref.WeakKeyDictionary[World, list[_Workspace]] = weakref.WeakKeyDictionary()


def _borrow(world: World, idle: list[_Workspace], threads: int, memories: int) -> _Workspace:
    try:
        space = idle.pop()
    except IndexError:
        space = _Workspace()
    while len(space.scratches) < threads:
        space.scratches.append(world.new_scratch())
    if len(space.memories) < memories:
        space.memories = allocate(Memory, memories)
    return space


def play(
    world: World, fixed: tuple[object, ...], states: Array, commands: Array, keep: int, threads: int | None
) -> tuple[Array, Array]:
    """The states, and the details if they are kept. `fixed` is `move_all`'s rules, turns and settings."""
    players, frames = commands.shape
    results = np.empty(players if keep == FINAL else (players, frames), PLAYER_STATE)
    details = np.empty((players, frames), Details.dtype) if keep == WITH_DETAILS else _NO_DETAILS
    threads = pool.count(threads, min(players, players * frames // _FRAMES_A_THREAD))
    remembered = players <= _MAX_REMEMBERED
    idle = _idle.setdefault(world, [])
    space = _borrow(world, idle, threads, players if remembered else threads)
    inputs = states.strides[0], *commands.strides, frames, keep

    def work(thread: int) -> int:
        memories = space.memories if remembered else space.memories[thread:]
        scratch = space.scratches[thread].tracer, memories, remembered, space.tickets
        return move_all.call(*scratch, *fixed, states, commands, *inputs, results, details, first, end)

    size = threads * (_FRAMES_A_CALL // (frames + 1) + 1)
    for first in range(0, players, size):
        space.tickets[0], end = 0, min(first + size, players)
        refused = work(0) if threads == 1 else max(pool.together(work, range(threads)))
        if refused >= 0:
            item = states["stats"][refused, codes.STAT_HOLDABLE_ITEM]
            raise ValueError(
                f"player {refused} cannot be played: its weapon ({states['weapon'][refused]}) must be 0 to "
                f"{AMMO_SLOTS - 1}, its holdable item ({item}) 0 to "
                f"{len(ITEM_TAGS) - 1}, and with pmove_fixed, its pmove_msec at least 1"
            )
    idle.append(space)
    return results, details
