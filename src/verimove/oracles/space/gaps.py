"""The gap that a watch guards, when it makes an event, and when an interval surely has none.

An event is a gap that is shut and closing. A pair that has just bounced is shut but not closing, so nothing
has to remember it, and no event can hide another at the same instant.
"""

import sys
from typing import NamedTuple

from verimove.compiled import inline, kernel
from verimove.oracles.space.algebra import add, divide, dot, load, norm, scale, subtract
from verimove.oracles.space.distances import arrow_to
from verimove.oracles.space.records import BALL, NONE, PLANE, Pose, Watch
from verimove.scene import Vector

# The relative error of a value that took a handful of operations.
ROUNDING = 8 * sys.float_info.epsilon
_RESTING = 1e-3  # of the tolerance
MEASURABLE = 16.0  # times a gap's blur


class Reading(NamedTuple):
    gap: float
    blur: float  # the rounding in `gap`
    direction: Vector  # the way that `a` should go to open the gap
    opening: float  # the rate of the gap
    drift: float  # the rounding in `opening`
    distance: float
    speed: float  # a bound on the size of `opening`
    steady: Vector  # the relative acceleration that is constant, as far as it can change the gap
    swing: float  # a bound on the rest


@inline
def separation(a: Pose, b: Pose, shift: Vector) -> Vector:
    origins = subtract(subtract(load(a.origin), load(b.origin)), shift)
    return add(origins, subtract(load(a.offset), load(b.offset)))


@inline
def _read_plane(watch: Watch, side: float, a: Pose) -> Reading:
    normal = load(watch.normal)
    point = load(watch.point)
    height = dot(add(subtract(load(a.origin), point), load(a.offset)), normal)
    direction = scale(normal, side)
    opening = dot(load(a.velocity), direction)
    steady = scale(normal, dot(load(a.acceleration), normal))
    gap = side * (height - watch.limit)
    blur = ROUNDING * (a.size + norm(point) + watch.limit)
    return Reading(gap, blur, direction, opening, ROUNDING * a.pace, height, abs(opening), steady, a.swing)


@inline
def _read_pair(watch: Watch, shift: Vector, side: float, a: Pose, b: Pose) -> Reading:
    apart = separation(a, b, shift)
    velocity = subtract(load(a.velocity), load(b.velocity))
    distance = norm(apart)
    speed = norm(velocity)
    direction = divide(apart, side * distance) if distance > 0 else apart
    gap = side * (distance - watch.limit)
    blur = ROUNDING * (a.size + b.size + watch.limit)
    # Rounded coordinates tilt the line of centres, which turns some sideways speed into closing speed.
    drift = ROUNDING * (a.pace + b.pace) + speed * blur / watch.limit
    steady = subtract(load(a.acceleration), load(b.acceleration))
    swing = a.swing + b.swing
    return Reading(gap, blur, direction, dot(velocity, direction), drift, distance, speed, steady, swing)


@kernel
def _read_piece(watch: Watch, side: float, a: Pose) -> Reading:
    point = load(watch.point)
    velocity = load(a.velocity)
    arrow = arrow_to(watch, add(subtract(load(a.origin), point), load(a.offset)))
    distance = norm(arrow)
    speed = norm(velocity)
    direction = divide(arrow, side * distance) if distance > 0 else arrow
    gap = side * (distance - watch.limit)
    blur = ROUNDING * (a.size + norm(point) + watch.extent + watch.limit)
    opening = dot(velocity, direction)
    drift = ROUNDING * a.pace + speed * blur / watch.limit
    return Reading(gap, blur, direction, opening, drift, distance, speed, load(a.acceleration), a.swing)


@inline
def partner(watch: Watch) -> int:
    """A row that can be given to `read` as `b`."""
    return watch.a if watch.b == NONE else watch.b


@inline
def resting_gap(watch: Watch, reading: Reading, blurs: float) -> float:
    """A contact lasts once its bounces are lower than this, which is at least so many blurs."""
    return max(_RESTING * watch.tolerance * watch.size, blurs * reading.blur)


@inline
def read(watch: Watch, shift: Vector, side: float, a: Pose, b: Pose) -> Reading:
    """`b` is ignored for a fixed thing."""
    if watch.shape == BALL:
        return _read_pair(watch, shift, side, a, b)
    return _read_plane(watch, side, a) if watch.shape == PLANE else _read_piece(watch, side, a)


@inline
def is_event(reading: Reading) -> bool:
    return reading.gap <= 0 and reading.opening < -reading.drift


@inline
def is_overlap(reading: Reading) -> bool:
    """Whether it is deeper than a touch."""
    return reading.gap < -reading.blur


@inline
def is_clear(watch: Watch, side: float, first: Reading, last: Reading, width: float) -> bool:
    """Whether, between two readings, the gap surely stays open or surely never closes."""
    fastest = first.speed + (norm(first.steady) + first.swing) * width
    travel = fastest * width
    if min(first.gap, last.gap) > travel:
        return True

    # No bound on the gap can get a pair out of a touch, so this one is on its rate.
    braking = first.swing - dot(first.steady, first.direction)
    if watch.shape != PLANE:  # a convex piece turns its normal no faster than a point does
        nearest = first.distance - travel
        if nearest <= 0:
            return False
        braking += norm(first.steady) * travel / nearest  # the line of centres turns by no more than this
        if side < 0:
            braking += fastest * fastest / nearest  # seen from inside, a sphere curves towards a passer-by
    # A pair that is pressed together as it slides has too small a gap for its speed to pass the first test.
    if braking > 0 and first.gap > 0 and first.gap + (first.opening - braking * width / 2) * width > 0:
        return True
    return first.opening - max(braking, 0.0) * width >= -first.drift
