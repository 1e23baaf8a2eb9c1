"""Which pairs touch at an instant of a stepped run."""

import math

import numpy as np

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Ptr
from verimove.oracles.space.algebra import load, norm, store
from verimove.oracles.space.gaps import Reading, partner, read, resting_gap, separation
from verimove.oracles.space.motion import place
from verimove.oracles.space.records import NONE, PLANE, Pose, Stepping, Touch, Watch, World
from verimove.scene import ZERO

SKIN = 1 / 16  # of the resting gap, so that the edge of a flush face is met too slowly to be an impact
_HASTE = 4  # times the height at which a contrary run ends the bouncing


@kernel
def look(world: World, watch: Watch, poses: Ptr[Pose]) -> Reading:
    """In a periodic box, at the nearest image."""
    a = poses[watch.a]
    b = poses[partner(watch)]
    shift = load(watch.shift)
    if watch.every_image:
        (x, y, z) = separation(a, b, ZERO)
        (wide, deep, high) = load(world.period)
        shift = np.rint(x / wide) * wide, np.rint(y / deep) * deep, np.rint(z / high) * high
    return read(watch, shift, watch.side, a, b)


@inline
def pull_on(pose: Pose) -> float:
    return norm(load(pose.acceleration)) + pose.swing


@inline
def _pressing(watch: Watch, a: Pose, b: Pose) -> float:
    """A bound on the acceleration that closes a pair. With no forces, the speeds so far give a scale."""
    pull = max(pull_on(a), pull_on(b))
    if not pull:
        return max(a.pace, b.pace) ** 2 / watch.limit
    speed = 0.0 if watch.shape == PLANE else max(norm(load(a.velocity)), norm(load(b.velocity)))
    return pull + speed**2 / watch.limit


@kernel
def note(world: World, work: Stepping, watch: Watch, touch: Touch) -> None:
    a = world.early[watch.a]
    b = world.early[partner(watch)]
    reading = look(world, watch, world.early)
    lowest = resting_gap(watch, reading, work.blurs) * (_HASTE if work.contrary else 1)
    touch.gap, touch.room, pressing = reading.gap, reading.gap - lowest, _pressing(watch, a, b)
    touch.opening = reading.opening
    touch.skin = SKIN * lowest
    touch.slow = math.sqrt(2 * pressing * lowest)
    store(touch.normal, reading.direction)


@kernel
def place_now(world: World, time: float, step: float) -> None:
    for row in range(world.bodies):
        place(world.motions, row, time, step, world.early[row])


@kernel
def gather(world: World, work: Stepping, reach: float) -> None:
    """List and read the pairs that may be within `reach` of being in touch."""
    work.near_count = 0
    for index in range(world.watch_count):
        watch = world.watches[index]
        touch = work.touches[index]
        if watch.mass and (touch.lasting or touch.room <= reach):
            note(world, work, watch, touch)
            if touch.lasting or touch.room <= reach:
                work.near[work.near_count] = index
                work.near_count += 1


@inline
def _moves(world: World, watch: Watch, row: int) -> bool:
    return row != NONE and world.motions[row].inverse_mass > 0 and (watch.a == row or watch.b == row)


@inline
def share_a_body(world: World, one: Watch, other: Watch) -> bool:
    """One that can be moved."""
    return _moves(world, other, one.a) or _moves(world, other, one.b)


@kernel
def choose_lasting(work: Stepping) -> None:
    """Those that bore a force in the last step, and those that are shut and too slow to open."""
    for each in range(work.near_count):
        touch = work.touches[work.near[each]]
        lasting = touch.push > 0 or (touch.gap <= touch.skin and touch.opening <= touch.slow)
        if lasting and not touch.lasting:
            work.warm = 0.0
        touch.lasting = lasting
