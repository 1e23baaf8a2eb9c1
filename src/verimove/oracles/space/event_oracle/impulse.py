"""The impulse of an impact, or of a tether that goes taut: Newton's restitution with Coulomb's friction."""

import math

from verimove.compiled import entry, inline, kernel
from verimove.oracles.space.event_oracle.bisection import Crossing
from verimove.oracles.space.gaps import MEASURABLE, MR2_OVER_I, resting_gap, sample_gap, second_body, slip
from verimove.oracles.space.kinematics import compute_pose, restart_motion
from verimove.oracles.space.structs import NONE, BodyMotion, PairRecord, TwinWorld
from verimove.oracles.space.vec3 import add, clamp, cross, dot, load, scale, store
from verimove.scene import Vector

_REST_MARGIN = 16  # an engine may end the bouncing once it is lower than this many resting gaps
_COLLAPSED = 1e-6  # a rebound below this share of the speeds that led to it is part of an inelastic collapse


@inline
def _apply(motion: BodyMotion, time: float, impulse: Vector, rim_impulse: Vector, speed_scale: float) -> None:
    """`rim_impulse` is the body's mass times its radius times the change in its spin."""
    if motion.inverse_mass:
        restart_motion(motion, time)
        store(motion.velocity, add(load(motion.velocity), scale(impulse, motion.inverse_mass)))
        if motion.radius:
            gained = scale(rim_impulse, motion.inverse_mass / motion.radius)
            store(motion.spin, add(load(motion.spin), gained))
        motion.speed_scale = speed_scale


@kernel
def _collide(world: TwinWorld, pair: PairRecord, time: float, normal: Vector, closing_speed: float) -> None:
    """`world.before` holds the poses just before the impact. The normal points from b to a."""
    normal_change = (1 + pair.restitution) * closing_speed
    # Friction changes the slip both by pushing the bodies and by turning them.
    to_stop = scale(slip(world, pair, world.before, normal), -1 / (1 + MR2_OVER_I))
    friction = scale(clamp(to_stop, pair.friction * normal_change), pair.mass)
    impulse = add(scale(normal, normal_change * pair.mass), friction)
    rim_impulse = scale(cross(friction, normal), MR2_OVER_I)
    speed_scale = max(world.before[pair.a].speed_scale, world.before[second_body(pair)].speed_scale)
    _apply(world.motions[pair.a], time, impulse, rim_impulse, speed_scale)
    if pair.b != NONE:
        _apply(world.motions[pair.b], time, scale(impulse, -1.0), rim_impulse, speed_scale)


@entry("the oracle's impacts")
def resolve_impact(world: TwinWorld, found: Crossing) -> bool:
    """Apply the impulse, and say whether the rebound is so slow that an engine may let the contact last."""
    pair = world.pairs[found.pair]
    a = world.before[pair.a]
    b = world.before[second_body(pair)]
    compute_pose(world.motions, pair.a, found.time, 0.0, a)
    compute_pose(world.motions, second_body(pair), found.time, 0.0, b)
    sample = sample_gap(pair, load(found.shift), pair.side, a, b)
    _collide(world, pair, found.time, sample.normal, -sample.rate)
    closing_acceleration = sample.extra_acceleration - dot(sample.acceleration, sample.normal)
    if pair.side < 0:
        closing_acceleration += sample.speed**2 / pair.limit  # centripetal, on a tether
    height = resting_gap(pair, sample, MEASURABLE)
    too_slow = math.sqrt(2 * max(closing_acceleration, 0.0) * _REST_MARGIN * height)
    return -pair.restitution * sample.rate <= max(too_slow, _COLLAPSED * max(a.speed_scale, b.speed_scale))
