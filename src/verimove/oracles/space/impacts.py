"""What an impact or the snap of a tether does to two bodies."""

import math

from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.structs import Ptr
from verimove.oracles.space.algebra import across, add, capped, cross, dot, load, scale, store, subtract
from verimove.oracles.space.gaps import MEASURABLE, partner, read, resting_gap
from verimove.oracles.space.motion import place, restart_from
from verimove.oracles.space.records import NONE, Finding, Motion, Pose, Watch, World
from verimove.scene import Vector

LEVERAGE = 5 / 2  # the mass of a uniform solid sphere times its radius squared, over its moment of inertia
_EARLY = 16  # times the gap at which an engine may end the bouncing
_SPENT = 1e-6  # of the speeds that led to it: a rebound in a collapse


@inline
def slip(world: World, watch: Watch, poses: Ptr[Pose], normal: Vector) -> Vector:
    """The velocity of the surface of `a` along that of `b`."""
    a = poses[watch.a]
    velocity = load(a.velocity)
    rim = scale(load(a.spin), world.motions[watch.a].radius)
    if watch.b != NONE:
        b = poses[watch.b]
        velocity = subtract(velocity, load(b.velocity))
        rim = add(rim, scale(load(b.spin), world.motions[watch.b].radius))
    return across(subtract(velocity, cross(rim, normal)), normal)


@inline
def _kick(motion: Motion, time: float, velocity: Vector, rim: Vector, pace: float) -> None:
    if motion.inverse_mass:
        restart_from(motion, time)
        store(motion.velocity, add(load(motion.velocity), scale(velocity, motion.inverse_mass)))
        if motion.radius:
            store(motion.spin, add(load(motion.spin), scale(rim, motion.inverse_mass / motion.radius)))
        motion.pace = pace


@kernel
def collide(world: World, watch: Watch, time: float, normal: Vector, closing: float) -> None:
    """`world.early` holds the poses just before. The normal points from b to a."""
    push = (1 + watch.restitution) * closing
    # Friction changes the slip both by pushing and by turning.
    to_stop = scale(slip(world, watch, world.early, normal), -1 / (1 + LEVERAGE))
    grip = scale(capped(to_stop, watch.friction * push), watch.mass)
    impulse = add(scale(normal, push * watch.mass), grip)
    twist = scale(cross(grip, normal), LEVERAGE)
    pace = max(world.early[watch.a].pace, world.early[partner(watch)].pace)
    _kick(world.motions[watch.a], time, impulse, twist, pace)
    if watch.b != NONE:
        _kick(world.motions[watch.b], time, scale(impulse, -1.0), twist, pace)


@entry("the oracle's impacts")
def resolve(world: World, found: Finding) -> bool:
    """Also say whether the rebound is so slow that an engine may go over to lasting contact."""
    watch = world.watches[found.watch]
    a = world.early[watch.a]
    b = world.early[partner(watch)]
    place(world.motions, watch.a, found.time, 0.0, a)
    place(world.motions, partner(watch), found.time, 0.0, b)
    reading = read(watch, load(found.shift), watch.side, a, b)
    collide(world, watch, found.time, reading.direction, -reading.opening)
    pressing = reading.swing - dot(reading.steady, reading.direction)
    if watch.side < 0:
        pressing += reading.speed**2 / watch.limit
    too_slow = math.sqrt(2 * max(pressing, 0.0) * _EARLY * resting_gap(watch, reading, MEASURABLE))
    return -watch.restitution * reading.opening <= max(too_slow, _SPENT * max(a.pace, b.pace))
