"""A plain body's motion in the grid, in binary32: enough to tell its exit, and whom it may meet."""

import math

from verimove.compiled import inline
from verimove.lowlevel.structs import Triple, Vec
from verimove.lowlevel.triples import dot, greater, norm, whole
from verimove.lowlevel.vectors import f32, f64, from_bits, maximum, minimum, splat, where
from verimove.space.engine import lanes
from verimove.space.engine.grid import in_grid
from verimove.space.engine.lanes import plus_product
from verimove.space.engine.motion import moved
from verimove.space.engine.records import NEVER, Ball, Engine

RADIUS_STEPS = 255
LAST_TICK = 2.0**40  # the index is built again by then, so a speed that underflows has taken a body nowhere
_GAP = 2.0**-24  # what is left to a body that rounding has put past the overhang
_NAN = float("nan")


@inline
def too_fast(e: Engine, velocity: Triple, in_the_grid: Triple) -> bool:
    """For a shadow, or for the rounding of the clock and of the coordinates that it leads to."""
    age = greater(e.now, e.least_age)
    return (dot(velocity, velocity) + dot(in_the_grid, in_the_grid)) * (age * age) > e.farthest * e.farthest


@inline
def sight(e: Engine, ball: Ball, checked: bool, strays: bool) -> tuple[Vec, Vec]:
    """The body's place, as integers, and its velocity. Also finds its exit."""
    pull = e.traits[ball.traits].pull if strays else e.fall
    position, velocity = moved(ball, pull, e.now)
    place, speed = in_grid(e, position, velocity)
    if checked and too_fast(e, velocity, speed):
        e.broken = True
    spot = lanes.wrapped(place * e.per_step)
    pace = lanes.narrowed(speed * e.per_speed)
    sag = lanes.narrowed((pull - e.drift_pull) * e.tick * e.per_speed) if strays else e.shadow_sag
    _find_exit(e, ball, spot, pace, sag, e.sags or strays)
    return spot, pace


@inline
def end_of_leash(e: Engine, ball: Ball) -> float:
    """Until when a stray stays near a shadow that is cast now, with room for the rounding of the clock."""
    return e.now + math.sqrt(1.5 * e.leash / norm(e.traits[ball.traits].pull - e.fall))


@inline
def _find_exit(e: Engine, ball: Ball, spot: Vec, pace: Vec, sag: Vec, sags: bool) -> None:
    offset = lanes.from_middle(spot, ball.cell, e.cell_steps, e.fine_cell_steps) * e.shadow_scales
    half = e.half_edges
    zero = f32(0.0)
    if sags:
        up = _fall(half - offset, pace, sag)
        down = _fall(half + offset, -pace, -sag)
        times = minimum(up, down)
        upwards = up < down
    else:
        upwards = pace > zero
        times = maximum(half - where(upwards, offset, -offset), splat(f32(_GAP))) / abs(pace)
    bits = lanes.soonest_bits(lanes.faced(times, upwards))
    ball.face, ball.exit = bits & 7, time_of(e, bits & -8)


@inline
def _fall(gap: Vec, speed: Vec, pull: Vec) -> Vec:
    """When each gap closes."""
    twice = maximum(gap, splat(f32(_GAP))) * f32(2.0)
    root = lanes.roots(plus_product(speed * speed, pull, twice))
    closing = speed > f32(0.0)
    time = where(closing, twice, root - speed) / where(closing, root + speed, pull)
    return where(time > f32(0.0), time, splat(f32(NEVER)))


@inline
def time_of(e: Engine, bits: int) -> float:
    """From the bits of a number of ticks from now."""
    return e.now + f64(from_bits(min(bits, lanes.MISS))) * e.tick


@inline
def ticks(e: Engine) -> float:
    return (e.now - e.epoch) * e.per_tick


@inline
def cast_shadow(e: Engine, slot: int, spot: Vec, pace: Vec) -> None:
    steps = min(whole(e.balls[slot].radius * e.per_radius_step) + 1, RADIUS_STEPS)
    lanes.write(e.shadows + slot, spot, pace, steps, ticks(e))


@inline
def hide(e: Engine, slot: int) -> None:
    """Until its next shadow, the sieve takes it for a miss."""
    e.shadows[slot].vz = f32(_NAN)
