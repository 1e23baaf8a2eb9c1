"""The data of the search for a gap's commands, and the cost of a candidate.

A *gap* lies between two snapshots of a player. A *candidate* is a guess at the commands in it, and its *miss*
is how far from the second snapshot it ends.
"""

from typing import Annotated

import numpy as np

from verimove.compiled import inline, kernel
from verimove.layouts import Command, PlayerState
from verimove.lowlevel.pointers import copy
from verimove.lowlevel.structs import Elsewhere, Inline, Int64, Ptr, Struct, Vec
from verimove.lowlevel.vectors import all_lanes, dot, f32, sqrt

MAX_COMMANDS = 24  # in one gap: 50 ms at 333 frames a second is 17
PITCH, YAW = range(2)
WALKING_KEY = 64  # a key's value while the player walks

# A miss is in map units. These say what the other differences are worth.
_SECONDS_PER_VELOCITY = f32(0.008)
_HEIGHT_WEIGHT = f32(0.1)
_WRONG_FIELD = f32(0.02)
_LEAST_COST = f32(1e-9)  # far below the spacing of floats at any real origin
_LEAST_MISS = f32(5e-9)  # more than an exact candidate costs with all its clues wrong
_WRONG_CLUE_FACTOR = f32(0.5)

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2 ** 64 over the golden ratio
_MIXING_SHIFT = np.uint64(29)

# What a search may change besides the yaw and a keyboard's keys, as bits.
FREE_LENGTHS = 1  # commands of any length, and not only of whole frames
FREE_KEY_VALUES = 2  # keys of any value, as from a joystick
FREE_AIM = 4  # the pitch, which matters to a shot and to a swimmer
FREE_SPEED = 8  # the last two bend the rules, to learn by which rules a demo was made
FREE_GRAVITY = 16


class Candidate(Struct):
    """The commands of a gap, and the player's `speed` and `gravity` while they run."""

    count: int
    speed: int
    gravity: int
    commands: Annotated[Ptr[Command], Inline(MAX_COMMANDS)]


class Gap(Struct):
    """What is known of one gap, and the best candidate so far."""

    start: int  # the index of the state before it; the state after it is the next one
    frame_msec: int  # the usual length of the player's commands
    freedom: int
    before: Command  # the command that led to the first state, as far as is known
    after: Command  # and the one that led to the second
    turn_before: float  # the yaw's rate at each end, in a command's steps for each ms
    turn_after: float
    teleport_bit: int  # these four are of the game's `StateBits`
    respawned_bit: int
    movement_flags: int
    animation_flags: int
    keys_known: bool  # the game shows the signs of the last command's keys
    best: Candidate
    miss: float  # of the best; 0 if it is exact, and infinite at first
    wrong_clues: int  # its fields that differ and do not affect the movement
    trials: Int64


class Search(Struct):
    """One thread's local search. `current` is where it stands, and `trial` is the neighbour that it tries."""

    gap: Annotated[Gap, Elsewhere()]
    start: Annotated[PlayerState, Elsewhere()]
    target: Annotated[PlayerState, Elsewhere()]
    seed: Int64
    draws: Int64  # of random numbers so far
    last_trial: Int64  # the count of the gap's trials at which to give up
    current: Candidate
    trial: Candidate
    first_changed: int  # the trial's earlier commands are the current ones
    restarting: bool  # the trial begins a new descent, so it is accepted whatever it costs
    is_wild: bool  # the descent began from a scrambled guess, and does not prefer plausible inputs
    current_cost: float
    stale_trials: int  # since the descent last made progress
    progress_cost: float  # its cost then
    guesses_left: int  # before the next descent, which starts from the best of them
    # The state before each command, and after the last.
    current_states: Annotated[Ptr[PlayerState], Inline(MAX_COMMANDS + 1)]
    trial_states: Annotated[Ptr[PlayerState], Inline(MAX_COMMANDS + 1)]
    slopes: Annotated[Ptr[Vec], Inline(MAX_COMMANDS)]  # how far a step of each command's yaw moves its end


@inline
def mixed(key: int, value: int) -> int:
    """A hash of two numbers. The product is unsigned, since LLVM takes a signed one never to overflow."""
    product = np.uint64(key ^ value) * _MIXER
    return int(np.int64(product ^ product >> _MIXING_SHIFT))


@inline
def copy_candidate(target: Candidate, source: Candidate) -> None:
    """Copy the commands that are in use, and the rest of the fields."""
    target.count = source.count
    target.speed = source.speed
    target.gravity = source.gravity
    for index in range(source.count):
        copy(target.commands[index], source.commands[index])


@inline
def wrong_fields(reached: PlayerState, target: PlayerState, movement_flags: int) -> int:
    """How many fields differ that affect later movement, apart from the origin and the velocity."""
    wrong = 0
    for differs in (
        (reached.pm_flags ^ target.pm_flags) & movement_flags != 0,
        reached.pm_time != target.pm_time,
        reached.groundEntityNum != target.groundEntityNum,
        reached.commandTime != target.commandTime,
        not all_lanes(reached.viewangles == target.viewangles),
    ):
        if differs:
            wrong += 1
    return wrong


@kernel
def miss(reached: PlayerState, target: PlayerState, movement_flags: int) -> float:
    """How far apart two states are in all that affects later movement. It is 0 only if they are equal.

    The height counts for more when it is nearly right, since only the commands' lengths can mend it.
    """
    offset = reached.origin - target.origin
    velocity = reached.velocity - target.velocity
    distance = sqrt(dot(offset, offset)) + _HEIGHT_WEIGHT * sqrt(abs(offset.z))
    distance += _SECONDS_PER_VELOCITY * sqrt(dot(velocity, velocity))
    is_equal = all_lanes(reached.origin == target.origin) and all_lanes(reached.velocity == target.velocity)
    if distance < _LEAST_MISS and not is_equal:  # a tiny difference's square is 0
        distance = _LEAST_MISS
    return distance + _WRONG_FIELD * f32(wrong_fields(reached, target, movement_flags))


@inline
def _same_keys_down(a: Command, b: Command) -> bool:
    same_forward = np.sign(a.forwardmove) == np.sign(b.forwardmove)
    same_right = np.sign(a.rightmove) == np.sign(b.rightmove)
    same_up = np.sign(a.upmove) == np.sign(b.upmove)
    return bool(same_forward and same_right and same_up and a.buttons == b.buttons)


@kernel
def wrong_clues(search: Search) -> int:
    """How many fields differ after the trial that betray the commands and leave the movement alone."""
    reached = search.trial_states[search.trial.count]
    target = search.target
    last = search.trial.commands[search.trial.count - 1]
    wrong = 0
    for differs in (
        search.gap.keys_known and not _same_keys_down(last, search.gap.after),
        reached.movementDir != target.movementDir,
        reached.bobCycle != target.bobCycle,
        reached.legsAnim != target.legsAnim,
        reached.weaponTime != target.weaponTime,
        reached.weaponstate != target.weaponstate,
        (reached.pm_flags ^ target.pm_flags) & search.gap.animation_flags != 0,
    ):
        if differs:
            wrong += 1
    return wrong


@inline
def cost(distance: float, clues: int) -> float:
    """What the search minimises. Any exact candidate costs less than any other."""
    return (distance + _LEAST_COST) * (f32(1) + _WRONG_CLUE_FACTOR * f32(clues))
