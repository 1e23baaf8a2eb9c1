"""Where a body is at any time, in closed form, the first root of a parabola, and like small formulas."""

import math

import numpy as np

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Double, Struct, Triple
from verimove.lowlevel.triples import along, cross, dot, extent, greater, norm, nought
from verimove.space.state import NEVER, BodyRow, SimState, Traits

_MIN_ACCELERATION = 1e-200  # products of less would underflow, and give a touch at once
_TAYLOR_ORDER = 16


class Kinematics(Struct):
    """A body's motion at one time, in the world's frame."""

    position: Triple
    velocity: Triple
    acceleration: Triple
    acceleration_error: Double  # of a turning part: the true acceleration stays this near, for some duration
    spin: Triple
    magnitude: Double  # of the numbers that the position was worked out from, which sets its rounding


@inline
def tangential(vector: Triple, normal: Triple) -> Triple:
    """The part of a vector that is across a unit normal."""
    return along(vector, normal, -dot(vector, normal))


@inline
def clamp_length(vector: Triple, limit: float) -> Triple:
    """The vector, shortened to `limit` if it is longer."""
    squared = dot(vector, vector)
    return vector * (limit / math.sqrt(squared)) if squared > limit * limit else vector


@inline
def extrapolate(
    position: Triple, velocity: Triple, acceleration: Triple, time: float
) -> tuple[Triple, Triple]:
    """The position and velocity after `time` at a constant acceleration."""
    mean_velocity = along(velocity, acceleration, 0.5 * time)
    return along(position, mean_velocity, time), along(velocity, acceleration, time)


@inline
def body_at(body: BodyRow, acceleration: Triple, time: float) -> tuple[Triple, Triple]:
    """A body's position and velocity in its parent's frame, at a time on the clock."""
    return extrapolate(body.position, body.velocity, acceleration, time - body.since)


@inline
def time_to_close(gap: float, rate: float, acceleration: float, gap_noise: float, rate_noise: float) -> float:
    """How long until a gap that follows a parabola closes, or NEVER. Every search steps by this.

    A parabola that stays within `gap_noise` of zero may sink by that much.
    """
    if rate < -rate_noise:
        gap = greater(gap, 0.0)
        discriminant = rate * rate - 2.0 * acceleration * gap
        if acceleration > 0.0 and discriminant <= 2.0 * acceleration * gap_noise:
            return NEVER
        return 2.0 * gap / (math.sqrt(discriminant) - rate)
    if not acceleration < -_MIN_ACCELERATION:
        return NEVER
    rate = greater(rate, 0.0)
    discriminant = rate * rate - 2.0 * acceleration * gap
    if discriminant <= -2.0 * acceleration * gap_noise:
        discriminant = rate * rate - 2.0 * acceleration * gap_noise
    return (rate + math.sqrt(discriminant)) / -acceleration


@inline
def _rotated(vector: Triple, quaternion: Triple, scalar: float) -> Triple:
    twice = cross(quaternion, vector) * 2.0
    return along(vector, twice, scalar) + cross(quaternion, twice)


@inline
def _sine_and_cosine(quarters: float) -> tuple[float, float]:
    """Of so many right angles, by Taylor's series. Each system's C library would give other bits."""
    whole = np.rint(quarters)
    angle = (quarters - whole) * (0.5 * math.pi)
    quadrant = whole - 4.0 * np.floor(0.25 * whole)
    square = angle * angle
    sine = 1.0
    cosine = 1.0
    for order in range(_TAYLOR_ORDER, 0, -2):
        sine = 1.0 - sine * (square * (1.0 / (order * (order + 1))))
        cosine = 1.0 - cosine * (square * (1.0 / (order * (order - 1))))
    sine *= angle
    if quadrant in (1.0, 3.0):
        sine, cosine = cosine, -sine
    return (-sine, -cosine) if quadrant >= 2.0 else (sine, cosine)


@kernel
def orientation_after(traits: Traits, elapsed: float) -> tuple[Triple, float]:
    """The quaternion from a body's frame to its parent's, as a vector and a scalar."""
    start = traits.orientation
    start_scalar = traits.orientation_scalar
    rate = norm(traits.spin)
    if rate == 0.0:
        return start, start_scalar
    sine, cosine = _sine_and_cosine(rate / math.pi * elapsed)  # of half the angle
    axis = traits.spin * (sine / rate)
    return start * cosine + axis * start_scalar + cross(axis, start), cosine * start_scalar - dot(axis, start)


@inline
def locate(state: SimState, slot: int, time: float, duration: float, out: Kinematics, common: bool) -> None:
    """Fill `out` with a body's motion at `time`. Its `acceleration_error` holds for `duration`.

    `common` promises a body with no parent and the common acceleration, and gives the same bits sooner.
    """
    body = state.bodies[slot]
    out.acceleration = state.common_acceleration if common else state.traits[body.traits].acceleration
    out.position, out.velocity = body_at(body, out.acceleration, time)
    traits = state.traits[body.traits]
    out.spin = along(traits.spin, traits.angular_acceleration, time - body.since)
    out.acceleration_error = 0.0
    out.magnitude = greater(extent(out.position), extent(body.position))
    if not common and traits.parent:
        _to_world_frame(state, traits.parent, time, duration, out)


@inline
def locate_now(state: SimState, slot: int, out: Kinematics) -> None:
    """Fill `out` with a body's present motion."""
    locate(state, slot, state.now, 0.0, out, False)


@kernel
def _to_world_frame(state: SimState, parent: int, time: float, duration: float, out: Kinematics) -> None:
    while parent:
        body = state.bodies[parent]
        traits = state.traits[body.traits]
        quaternion, scalar = orientation_after(traits, time - body.since)
        lever = _rotated(out.position, quaternion, scalar)
        velocity = _rotated(out.velocity, quaternion, scalar)
        acceleration = _rotated(out.acceleration, quaternion, scalar)
        rate = norm(traits.spin)
        if rate > 0.0:
            swing = cross(traits.spin, lever)
            max_acceleration = norm(acceleration) + out.acceleration_error
            max_speed = norm(velocity) + max_acceleration * duration
            max_swing = norm(swing) + rate * max_speed * duration
            # The terms bound the part's own, the Coriolis and the centripetal acceleration.
            out.acceleration_error = max_acceleration + rate * (2.0 * max_speed + max_swing)
            out.magnitude += norm(swing) * (time - body.since)  # the angle is rounded too
            velocity += swing
            acceleration = nought()
        centre, centre_velocity = body_at(body, traits.acceleration, time)
        out.position = centre + lever
        out.velocity = centre_velocity + velocity
        out.acceleration = traits.acceleration + acceleration
        out.spin = traits.spin + _rotated(out.spin, quaternion, scalar)
        out.magnitude += greater(extent(centre), extent(body.position))
        parent = traits.parent


@inline
def last_change_and_frame_spin(state: SimState, slot: int) -> tuple[float, float]:
    """When a body's motion in the world last changed, and the sum of its ancestors' angular speeds."""
    body = state.bodies[slot]
    since = body.since
    frame_spin = 0.0
    while state.traits[body.traits].parent:
        body = state.bodies[state.traits[body.traits].parent]
        since = greater(since, body.since)
        frame_spin += norm(state.traits[body.traits].spin)
    return since, frame_spin


@inline
def kinetic_integral(state: SimState, body: BodyRow, velocity: Triple, acceleration: Triple) -> float:
    """What a movable body, which now has this velocity, has yet to add to `Totals.kinetic`."""
    duration = state.now - greater(body.since, state.totals.since)
    change = acceleration * duration
    middle = along(velocity, change, -0.5)
    return body.mass * duration * (dot(middle, middle) + dot(change, change) * (1.0 / 12.0))


@inline
def pending_kinetic(state: SimState, body: BodyRow) -> float:
    """The same, for a caller that does not have the body's present velocity."""
    acceleration = state.traits[body.traits].acceleration
    _, velocity = body_at(body, acceleration, state.now)
    return kinetic_integral(state, body, velocity, acceleration)


@kernel
def rebase(state: SimState, slot: int) -> None:
    """Restate a body's motion from now, so that it can be changed."""
    body = state.bodies[slot]
    traits = state.traits[body.traits]
    body.position, body.velocity = body_at(body, traits.acceleration, state.now)
    if body.mass < NEVER:  # it has no parts, so nothing depends on its orientation
        state.totals.kinetic += kinetic_integral(state, body, body.velocity, traits.acceleration)
        traits.spin = along(traits.spin, traits.angular_acceleration, state.now - body.since)
    else:
        quaternion, scalar = orientation_after(traits, state.now - body.since)
        length = math.sqrt(dot(quaternion, quaternion) + scalar * scalar)
        traits.orientation = quaternion / length
        traits.orientation_scalar = scalar / length
    body.since = state.now
