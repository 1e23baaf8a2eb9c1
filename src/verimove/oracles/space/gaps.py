"""The twins' narrow phase: the gap of one pair, its normal, and the relative motion along and across that.

A pair's gap is how far its distance is from its limit. It is negative in an overlap or a stretched tether.
"""

import sys
from typing import NamedTuple

import numpy as np

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Ptr
from verimove.oracles.space.convex_pieces import vector_from_piece
from verimove.oracles.space.structs import BALL, NONE, PLANE, BodyPose, PairRecord, TwinWorld
from verimove.oracles.space.vec3 import add, cross, divide, dot, load, norm, scale, subtract, tangential
from verimove.scene import ZERO, Vector

ROUNDING = 8 * sys.float_info.epsilon  # the relative error of a value that took a handful of operations
MEASURABLE = 16.0  # a gap can be told from none if it is this many times its rounding error
MR2_OVER_I = 5 / 2  # a uniform solid sphere's mass times its radius squared, over its moment of inertia
_RESTING_SHARE = 1e-3  # the resting gap, as a share of the scene's tolerance times the pair's size


class GapSample(NamedTuple):
    """A pair's gap at one time, with what is needed to bound its change."""

    gap: float
    gap_rounding: float  # the rounding error in `gap`
    normal: Vector  # the direction in which `a` must move to open the gap
    rate: float  # of the gap; negative while it closes
    rate_rounding: float
    distance: float
    speed: float  # a bound on the size of `rate`
    acceleration: Vector  # the constant part of the relative acceleration, as far as it can change the gap
    extra_acceleration: float  # a bound on the rest


@inline
def separation(a: BodyPose, b: BodyPose, shift: Vector) -> Vector:
    """The vector from the centre of `b`, moved by `shift`, to the centre of `a`."""
    origins = subtract(subtract(load(a.origin), load(b.origin)), shift)
    return add(origins, subtract(load(a.offset), load(b.offset)))


@inline
def _sample_plane(pair: PairRecord, side: float, a: BodyPose) -> GapSample:
    up = load(pair.normal)
    point = load(pair.point)
    height = dot(add(subtract(load(a.origin), point), load(a.offset)), up)
    normal = scale(up, side)
    rate = dot(load(a.velocity), normal)
    acceleration = scale(up, dot(load(a.acceleration), up))
    gap = side * (height - pair.limit)
    gap_rounding = ROUNDING * (a.position_scale + norm(point) + pair.limit)
    rate_rounding = ROUNDING * a.speed_scale
    extra = a.extra_acceleration
    return GapSample(gap, gap_rounding, normal, rate, rate_rounding, height, abs(rate), acceleration, extra)


@inline
def _sample_convex(pair: PairRecord, shift: Vector, side: float, a: BodyPose, b: BodyPose) -> GapSample:
    """Measure a body against another, or against a piece of an obstacle, which is at rest."""
    velocity = load(a.velocity)
    acceleration = load(a.acceleration)
    if pair.shape == BALL:
        apart = separation(a, b, shift)
        velocity = subtract(velocity, load(b.velocity))
        acceleration = subtract(acceleration, load(b.acceleration))
        extra = a.extra_acceleration + b.extra_acceleration
        position_scale = a.position_scale + b.position_scale
        speed_scale = a.speed_scale + b.speed_scale
    else:
        point = load(pair.point)
        apart = vector_from_piece(pair, add(subtract(load(a.origin), point), load(a.offset)))
        extra = a.extra_acceleration
        position_scale = a.position_scale + norm(point) + pair.extent
        speed_scale = a.speed_scale
    distance = norm(apart)
    speed = norm(velocity)
    normal = divide(apart, side * distance) if distance > 0 else apart
    gap = side * (distance - pair.limit)
    gap_rounding = ROUNDING * (position_scale + pair.limit)
    rate = dot(velocity, normal)
    # Rounded coordinates tilt the line of centres, which turns some sideways speed into closing speed.
    rate_rounding = ROUNDING * speed_scale + speed * gap_rounding / pair.limit
    return GapSample(gap, gap_rounding, normal, rate, rate_rounding, distance, speed, acceleration, extra)


@inline
def second_body(pair: PairRecord) -> int:
    """The row of `b`, or of `a` again if the pair has a fixed shape, so that it is always a valid index."""
    return pair.a if pair.b == NONE else pair.b


@inline
def sample_gap(pair: PairRecord, shift: Vector, side: float, a: BodyPose, b: BodyPose) -> GapSample:
    """Measure a pair with its bodies in these poses. `b` is ignored if the pair has a fixed shape."""
    return _sample_plane(pair, side, a) if pair.shape == PLANE else _sample_convex(pair, shift, side, a, b)


@kernel
def sample_nearest(world: TwinWorld, pair: PairRecord, poses: Ptr[BodyPose]) -> GapSample:
    """Measure a pair. In a periodic box, this is at the nearest image."""
    a = poses[pair.a]
    b = poses[second_body(pair)]
    shift = load(pair.shift)
    if pair.every_image:
        x, y, z = separation(a, b, ZERO)
        width, depth, height = load(world.period)
        shift = np.rint(x / width) * width, np.rint(y / depth) * depth, np.rint(z / height) * height
    return sample_gap(pair, shift, pair.side, a, b)


@inline
def resting_gap(pair: PairRecord, sample: GapSample, roundings: float) -> float:
    """The height of bounce below which a contact lasts. It is at least `roundings` rounding errors."""
    return max(_RESTING_SHARE * pair.tolerance * pair.size, roundings * sample.gap_rounding)


@inline
def slip(world: TwinWorld, pair: PairRecord, poses: Ptr[BodyPose], normal: Vector) -> Vector:
    """The velocity at which the surface of `a` slides along that of `b`."""
    a = poses[pair.a]
    velocity = load(a.velocity)
    rim = scale(load(a.spin), world.motions[pair.a].radius)
    if pair.b != NONE:
        b = poses[pair.b]
        velocity = subtract(velocity, load(b.velocity))
        rim = add(rim, scale(load(b.spin), world.motions[pair.b].radius))
    return tangential(subtract(velocity, cross(rim, normal)), normal)
