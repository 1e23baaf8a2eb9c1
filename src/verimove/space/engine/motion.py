"""Where a body is at any time, in closed form."""

import math

import numpy as np

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Double, Struct, Triple
from verimove.lowlevel.triples import along, cross, dot, extent, greater, norm, nought
from verimove.space.engine.records import NEVER, Ball, Engine, Traits


class Pose(Struct):
    """In the world's frame. For a stated span of time, the acceleration is within `wobble` of `pull`."""

    position: Triple
    velocity: Triple
    pull: Triple
    wobble: Double
    spin: Triple
    size: Double  # of the numbers that the position was worked out from


@inline
def flown(position: Triple, velocity: Triple, pull: Triple, time: float) -> tuple[Triple, Triple]:
    return along(position, along(velocity, pull, 0.5 * time), time), along(velocity, pull, time)


@inline
def moved(ball: Ball, pull: Triple, time: float) -> tuple[Triple, Triple]:
    return flown(ball.position, ball.velocity, pull, time - ball.since)


@inline
def _rotated(vector: Triple, turn: Triple, scalar: float) -> Triple:
    twice = cross(turn, vector) * 2.0
    return along(vector, twice, scalar) + cross(turn, twice)


@inline
def _sine_and_cosine(quarters: float) -> tuple[float, float]:
    """Of so many right angles, by Taylor's series. Each system's C library would give other bits."""
    whole = np.rint(quarters)
    angle = (quarters - whole) * (0.5 * math.pi)
    quadrant = whole - 4.0 * np.floor(0.25 * whole)
    square = angle * angle
    sine = 1.0
    cosine = 1.0
    for order in range(16, 0, -2):
        sine = 1.0 - sine * (square * (1.0 / (order * (order + 1))))
        cosine = 1.0 - cosine * (square * (1.0 / (order * (order - 1))))
    sine, cosine = (cosine, -angle * sine) if quadrant in (1.0, 3.0) else (angle * sine, cosine)
    return (-sine, -cosine) if quadrant >= 2.0 else (sine, cosine)


@kernel
def turned(traits: Traits, elapsed: float) -> tuple[Triple, float]:
    """The quaternion from a body's frame to its parent's."""
    rate = norm(traits.spin)
    if rate == 0.0:
        return traits.turn, traits.turn_scalar
    sine, scalar = _sine_and_cosine(rate / math.pi * elapsed)  # of half the angle
    axis = traits.spin * (sine / rate)
    turn = traits.turn
    start = traits.turn_scalar
    return turn * scalar + axis * start + cross(axis, turn), scalar * start - dot(axis, turn)


@inline
def pose(e: Engine, slot: int, time: float, span: float, out: Pose, plain: bool) -> None:
    """`plain` promises a plain body, and gives the same bits sooner."""
    ball = e.balls[slot]
    out.pull = e.fall if plain else e.traits[ball.traits].pull
    out.position, out.velocity = moved(ball, out.pull, time)
    out.spin = along(e.traits[ball.traits].spin, e.traits[ball.traits].whirl, time - ball.since)
    out.wobble = 0.0
    out.size = greater(extent(out.position), extent(ball.position))
    if not plain and e.traits[ball.traits].parent:
        _carry(e, e.traits[ball.traits].parent, time, span, out)


@kernel
def _carry(e: Engine, parent: int, time: float, span: float, out: Pose) -> None:
    """Take a pose from the frame of `parent` to the world's."""
    while parent:
        ball = e.balls[parent]
        traits = e.traits[ball.traits]
        turn, scalar = turned(traits, time - ball.since)
        lever = _rotated(out.position, turn, scalar)
        velocity = _rotated(out.velocity, turn, scalar)
        pull = _rotated(out.pull, turn, scalar)
        rate = norm(traits.spin)
        if rate > 0.0:
            swing = cross(traits.spin, lever)
            most_pull = norm(pull) + out.wobble
            most_speed = norm(velocity) + most_pull * span
            most_swing = norm(swing) + rate * most_speed * span
            out.wobble = most_pull + rate * (2.0 * most_speed + most_swing)  # own, Coriolis, centripetal
            out.size += norm(swing) * (time - ball.since)  # the angle is rounded too
            velocity = velocity + swing
            pull = nought()
        centre, centre_velocity = moved(ball, traits.pull, time)
        out.position = centre + lever
        out.velocity = centre_velocity + velocity
        out.pull = traits.pull + pull
        out.spin = traits.spin + _rotated(out.spin, turn, scalar)
        out.size += greater(extent(centre), extent(ball.position))
        parent = traits.parent


@inline
def history(e: Engine, slot: int) -> tuple[float, float]:
    """When a body's motion in the world last changed, and the sum of the spins that carry it."""
    ball = e.balls[slot]
    since = ball.since
    rate = 0.0
    while e.traits[ball.traits].parent:
        ball = e.balls[e.traits[ball.traits].parent]
        since = greater(since, ball.since)
        rate = rate + norm(e.traits[ball.traits].spin)
    return since, rate


@inline
def kinetic_integral(e: Engine, ball: Ball, velocity: Triple, pull: Triple) -> float:
    """What a movable body, which now has this velocity, has yet to add to `e.kinetic`."""
    span = e.now - greater(ball.since, e.virial_since)
    change = pull * span
    middle = along(velocity, change, -0.5)
    return ball.mass * span * (dot(middle, middle) + dot(change, change) * (1.0 / 12.0))


@kernel
def rebase(e: Engine, slot: int) -> None:
    """Restate a body's motion from now, so that it can be changed."""
    ball = e.balls[slot]
    traits = e.traits[ball.traits]
    ball.position, ball.velocity = moved(ball, traits.pull, e.now)
    if ball.mass < NEVER:  # it has no parts, so nothing depends on how it has turned
        e.kinetic += kinetic_integral(e, ball, ball.velocity, traits.pull)
        traits.spin = along(traits.spin, traits.whirl, e.now - ball.since)
    else:
        turn, scalar = turned(traits, e.now - ball.since)
        length = math.sqrt(dot(turn, turn) + scalar * scalar)
        traits.turn = turn / length
        traits.turn_scalar = scalar / length
    ball.since = e.now
