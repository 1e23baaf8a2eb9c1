"""Which pairs touch at an instant of a stepped run, and the impacts that they pass on."""

import math

import numpy as np

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Ptr
from verimove.oracles.space.algebra import dot, load, norm, store
from verimove.oracles.space.gaps import Reading, partner, read, resting_gap, separation
from verimove.oracles.space.impacts import collide
from verimove.oracles.space.motion import place
from verimove.oracles.space.records import NONE, Pose, Stepping, Touch, Watch, World
from verimove.scene.items import ZERO

_SKIN = 1 / 16  # of the resting gap, so that the edge of a flush face is met too slowly to be an impact
_ALMOST = 16  # times the tolerance: a gap that another run of the same scene may have as shut
_PARALLEL = 1 - 1e-9  # two pieces that meet a body in one point give it one impact, in either order


@kernel
def look(world: World, watch: Watch, poses: Ptr[Pose]) -> Reading:
    """In a periodic box, at the nearest image."""
    a, b, shift = poses[watch.a], poses[partner(watch)], load(watch.shift)
    if watch.every_image:
        (x, y, z), (wide, deep, high) = separation(a, b, ZERO), load(world.period)
        shift = np.rint(x / wide) * wide, np.rint(y / deep) * deep, np.rint(z / high) * high
    return read(watch, shift, watch.side, a, b)


@inline
def pull_on(pose: Pose) -> float:
    return norm(load(pose.acceleration)) + pose.swing


@kernel
def note(world: World, watch: Watch, touch: Touch) -> None:
    a, b = world.early[watch.a], world.early[partner(watch)]
    reading = look(world, watch, world.early)
    lowest = resting_gap(watch, reading)
    pressing = max(pull_on(a), pull_on(b)) + max(a.pace, b.pace) ** 2 / watch.limit
    touch.gap = touch.room = reading.gap
    touch.opening, touch.skin, touch.slow = reading.opening, _SKIN * lowest, math.sqrt(2 * pressing * lowest)
    store(touch.normal, reading.direction)


@kernel
def place_now(world: World, time: float, step: float) -> None:
    for row in range(world.bodies):
        place(world.motions, row, time, step, world.early[row])


@kernel
def gather(world: World, work: Stepping, reach: float) -> None:
    """List and read the pairs whose gap may be less than `reach`."""
    work.near_count = 0
    for index in range(world.watch_count):
        watch, touch = world.watches[index], work.touches[index]
        if watch.mass and (touch.lasting or touch.room <= reach):
            note(world, watch, touch)
            if touch.lasting or touch.gap <= reach:
                work.near[work.near_count] = index
                work.near_count += 1


@inline
def _is_struck(touch: Touch) -> bool:
    return (touch.lasting or touch.gap <= touch.skin) and touch.opening < -touch.slow


@kernel
def _next_impact(work: Stepping, begun: bool) -> int:
    """A lasting contact only passes impacts on: what closing it has of itself is the error of the step."""
    found = NONE
    for each in range(work.near_count):
        touch = work.touches[work.near[each]]
        if _is_struck(touch) and (begun or not touch.lasting) and (found == NONE or work.contrary):
            found = work.near[each]
    return found


@inline
def _moves(world: World, watch: Watch, row: int) -> bool:
    return row != NONE and world.motions[row].inverse_mass > 0 and (watch.a == row or watch.b == row)


@kernel
def _note_rivals(world: World, work: Stepping, index: int) -> None:
    """The order of impacts on one body at one instant is free, and the outcome depends on it."""
    watch, touch = world.watches[index], work.touches[index]
    for each in range(work.near_count):
        other, rival = world.watches[work.near[each]], work.touches[work.near[each]]
        is_same = other.a == watch.a and other.b == watch.b
        if is_same and dot(load(rival.normal), load(touch.normal)) > _PARALLEL:
            continue
        is_shut = rival.gap <= max(_ALMOST * other.tolerance * other.size, rival.skin)
        if is_shut and (_moves(world, other, watch.a) or _moves(world, other, watch.b)):
            work.free_order = max(work.free_order, min(-touch.opening, -rival.opening))


@kernel
def pass_on_impacts(world: World, work: Stepping, time: float, step: float) -> bool:
    """Say whether there were any."""
    index = _next_impact(work, False)
    if index == NONE:
        return False
    while index != NONE and work.work > 0:
        touch = work.touches[index]
        _note_rivals(world, work, index)
        collide(world, world.watches[index], time, load(touch.normal), -touch.opening)
        work.work, work.impacts, work.slowest = work.work - 1, work.impacts + 1, max(work.slowest, touch.slow)
        place_now(world, time, step)
        for each in range(work.near_count):
            note(world, world.watches[work.near[each]], work.touches[work.near[each]])
        index = _next_impact(work, True)
    for each in range(work.near_count):
        touch = work.touches[work.near[each]]
        if touch.opening > touch.slow:
            touch.lasting, touch.push = False, 0.0
    work.warm = 0.0
    return True


@kernel
def choose_lasting(work: Stepping) -> None:
    """Those that bore a force in the last step, and those that are shut and too slow to open."""
    for each in range(work.near_count):
        touch = work.touches[work.near[each]]
        lasting = touch.push > 0 or (touch.gap <= touch.skin and touch.opening <= touch.slow)
        if lasting and not touch.lasting:
            work.warm = 0.0
        touch.lasting = lasting
