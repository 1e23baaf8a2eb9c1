"""Meet in the middle: joining the first commands of one trial to the last commands of another.

The game rounds the velocity after each command, so many trials pass through the same velocity at the same
time. From there, the same commands move a player equally far from any place. So a trial that ends with the
right velocity says where a player must stand for its *tail* to end exactly right. If the *head* of any other
trial ends there, the two together are almost surely exact. A hash table finds such pairs, and so n trials
test about n * n candidates.
"""

import math
from typing import Annotated

from verimove.compiled import inline, kernel
from verimove.layouts import PlayerState
from verimove.lowlevel.pointers import copy
from verimove.lowlevel.structs import Inline, Int64, Ptr, Struct, Vec
from verimove.lowlevel.vectors import all_lanes, f32, floor, from_bits, maximum, to_bits, vec
from verimove.verify.demo.candidates import (
    MAX_COMMANDS,
    Candidate,
    Search,
    copy_candidate,
    mixed,
    wrong_fields,
)

NO_MATCH = f32(math.inf)
_KEPT_TRIALS = 1 << 15
_MOST_SLOTS = 1 << 18
_SLOTS_PER_TRIAL = 8
_EXPONENT_BITS = 0x7F800000
_FLOAT_SPACING = f32(2.0**-23)  # from 1 to 2
_FINEST_CELL = f32(2.0**-20)
_COARSE_CELLS_PER_UNIT = f32(128)
_WORTH_JOINING = f32(0.5)  # the expected miss, as a share of that of the better trial
_HEAD, _TAIL = range(2)


class Half(Struct):
    """A head or a tail in the hash table. The key covers the time, the velocity and the origin's cell."""

    key: Int64
    x: float  # where a head ends, or where a tail must begin
    y: float
    miss: float  # of the whole trial
    trial: int  # its number in the gap
    split: int  # the count of commands in that trial's head


class Crossover(Struct):
    """One thread's recent trials, and the table of their halves."""

    salt: Int64  # differs for each search, so that the table need not be cleared
    slot_mask: int
    fine_cell: Vec  # the spacing of floats where the gap is
    latest_miss: float  # of the trial that is being filed, or NO_MATCH if it has no tail
    joined: Candidate  # the best pair that has not been tried
    joined_miss: float  # its expected miss, or NO_MATCH
    trials: Annotated[Ptr[Candidate], Inline(_KEPT_TRIALS)]
    table: Annotated[Ptr[Half], Inline(_MOST_SLOTS)]


@inline
def _spacing(coordinate: float) -> float:
    return max(from_bits(to_bits(coordinate) & _EXPONENT_BITS) * _FLOAT_SPACING, _FINEST_CELL)


@kernel
def begin(crossover: Crossover, search: Search) -> None:
    """Forget all trials, and size the table and its cells for a gap."""
    crossover.salt += 1
    slots = 2
    while slots < min(_SLOTS_PER_TRIAL * (search.last_trial - search.gap.trials), _MOST_SLOTS):
        slots *= 2
    crossover.slot_mask = slots - 1
    farthest = maximum(abs(search.start.origin), abs(search.target.origin))
    crossover.fine_cell = vec(_spacing(farthest.x), _spacing(farthest.y), f32(1))
    crossover.joined_miss = NO_MATCH


@inline
def _key_of(state: PlayerState, trial: Candidate, movement_flags: int) -> int:
    """All but the place in which a head and a tail must agree."""
    velocity = state.velocity + f32(0)  # which turns -0 into 0
    key = mixed(state.commandTime, (state.pm_flags & movement_flags) << 32)
    key = mixed(key, trial.speed << 32 ^ trial.gravity)
    key = mixed(key, to_bits(velocity.x) << 32 ^ to_bits(velocity.y))
    return mixed(key, to_bits(velocity.z))


@kernel
def _file(crossover: Crossover, search: Search, key: int, place: Vec, split: int, side: int) -> None:
    """Put a half of the trial into the table, and look there for its other half."""
    number = search.gap.trials
    slot = key & crossover.slot_mask
    own = crossover.table[slot ^ side]
    other = crossover.table[slot ^ side ^ 1]
    own.key = key ^ crossover.salt << 1 ^ side
    own.x = place.x
    own.y = place.y
    own.miss = crossover.latest_miss
    own.trial = number
    own.split = split
    if other.key == own.key ^ 1 and 0 < number - other.trial < _KEPT_TRIALS:
        expected = abs(own.x - other.x) + abs(own.y - other.y)
        if expected < min(crossover.joined_miss, _WORTH_JOINING * min(own.miss, other.miss)):
            _join(crossover, own if side == _HEAD else other, other if side == _HEAD else own, expected)
            other.key = 0  # a pair is tried once


@inline
def _join(crossover: Crossover, head: Half, tail: Half, expected: float) -> None:
    first = crossover.trials[head.trial % _KEPT_TRIALS]
    second = crossover.trials[tail.trial % _KEPT_TRIALS]
    joined = crossover.joined
    if head.split - tail.split + second.count > MAX_COMMANDS:
        return
    copy_candidate(joined, first)
    joined.count = head.split
    for index in range(tail.split, second.count):
        copy(joined.commands[joined.count], second.commands[index])
        joined.count += 1
    crossover.joined_miss = expected


@kernel
def remember(crossover: Crossover, search: Search) -> None:
    """File the halves of a trial that has been played, in a grid of fine cells and in one of coarse cells."""
    trial = search.trial
    target = search.target
    reached = search.trial_states[trial.count]
    copy_candidate(crossover.trials[search.gap.trials % _KEPT_TRIALS], trial)
    error = target.origin - reached.origin
    flags = search.gap.movement_flags
    is_tail = all_lanes(reached.velocity == target.velocity) and not wrong_fields(reached, target, flags)
    is_tail = is_tail and error.z == f32(0)
    crossover.latest_miss = abs(error.x) + abs(error.y) if is_tail else NO_MATCH
    for split in range(1, trial.count):
        is_new = split > search.first_changed
        state = search.trial_states[split] if is_new else search.current_states[split]
        key = _key_of(state, trial, flags)
        for side in (_HEAD, _TAIL):
            if is_new if side == _HEAD else is_tail:
                place = state.origin if side == _HEAD else state.origin + error
                fine = _with_cell(key, place / crossover.fine_cell)
                coarse = _with_cell(~key, place * _COARSE_CELLS_PER_UNIT)
                _file(crossover, search, fine, place, split, side)
                _file(crossover, search, coarse, place, split, side)


@inline
def _with_cell(key: int, place: Vec) -> int:
    cell = floor(place)
    return mixed(key, to_bits(cell.x) << 32 ^ to_bits(cell.y))
