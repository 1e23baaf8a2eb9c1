"""Cutting a batch into calls of the kernel, and the scratch space that those calls use."""

import numpy as np

from verimove.lowlevel.structs import Array, allocate
from verimove.maps.world import Scratch, World
from verimove.movement import threads as pool
from verimove.movement.arguments import PLAYER_STATE
from verimove.movement.quake3 import codes
from verimove.movement.quake3.batch import FINAL, WITH_DETAILS, move_all
from verimove.movement.quake3.mover import Details, Memory
from verimove.movement.quake3.weapons import AMMO_SLOTS, ITEM_TAGS
from verimove.movement.sharing import TICKET_WORDS

_MAX_REMEMBERED = 32768  # players; in a larger batch, each thread has one memory for all of its players
_FRAMES_A_THREAD = 256  # fewer are done before another thread would wake
_FRAMES_A_CALL = 1 << 21  # for each thread; Python sees Ctrl-C between calls
_FEW = 64  # players a thread
_AS_GIVEN = np.zeros(0, np.int64)
_NO_DETAILS = np.zeros(0, Details.dtype)


class _Workspace:
    """What one call needs to itself. A later call finds each player's memory of the world still there."""

    def __init__(self, world: World) -> None:
        self.scratches = [Scratch(world)]
        self.memories = allocate(Memory, 1)
        self.tickets = np.zeros(TICKET_WORDS, np.int32)


def play(
    world: World, fixed: tuple[object, ...], states: Array, commands: Array, keep: int, threads: int | None
) -> tuple[Array, Array]:
    """The states, and the details if they are kept. `fixed` is `move_all`'s rules, turns and settings."""
    players, frames = commands.shape
    # np.empty would look into each of the state's fields, which takes longer than ten frames.
    room = np.empty(PLAYER_STATE.itemsize * (players if keep == FINAL else commands.size), np.uint8)
    results = np.ndarray(players if keep == FINAL else commands.shape, PLAYER_STATE, room)
    details = np.empty((players, frames), Details.dtype) if keep == WITH_DETAILS else _NO_DETAILS
    threads = pool.count(threads, min(players, players * frames // _FRAMES_A_THREAD))
    remembered, space = players <= _MAX_REMEMBERED, world.borrow(_Workspace)
    while len(space.scratches) < threads:
        space.scratches.append(Scratch(world))
        space.tickets = np.zeros(TICKET_WORDS * threads, np.int32)
    if len(space.memories) < (players if remembered else threads):
        space.memories = allocate(Memory, players if remembered else threads)
    order = _longest_first(states, commands) if threads > 1 and players < _FEW * threads else _AS_GIVEN
    job = *fixed, states, commands, *states.strides, *commands.strides, frames, keep, results, details
    first, size = 0, threads * (_FRAMES_A_CALL // (frames + 1) + 1)
    while first < players:
        space.tickets.fill(0)
        end = min(first + size, players)
        shared = threads, space.memories, remembered, space.tickets, order, len(order) > 0, *job, first, end
        if threads == 1:
            refused = move_all.call(0, space.scratches[0].tracer, *shared)
        else:
            calls = [(thread, space.scratches[thread].tracer, *shared) for thread in range(threads)]
            refused = max(pool.together(move_all.call, calls))
        if refused >= 0:
            raise ValueError(_refusal(refused, states[refused]))
        first = end
    world.give_back(space)
    return results, details


def _longest_first(states: Array, commands: Array) -> Array:
    """With few players, a long run that began last would leave the other threads idle."""
    return np.asarray((states["commandTime"] - commands["server_time"][:, -1]).argsort(), np.int64)


def _refusal(player: int, state: Array) -> str:
    return (
        f"player {player} cannot be played: its weapon ({state['weapon']}) must be 0 to {AMMO_SLOTS - 1}, "
        f"its holdable item ({state['stats'][codes.STAT_HOLDABLE_ITEM]}) 0 to {len(ITEM_TAGS) - 1}, "
        "and with pmove_fixed, its pmove_msec at least 1"
    )
