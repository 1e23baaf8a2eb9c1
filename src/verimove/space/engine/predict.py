"""When a pair next touches.

The answer is a function of the two motions alone: the search starts from their last change, not from now.
So it does not matter when the index brings a pair together, or how often.
"""

import math

from verimove.compiled import apart, inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.triples import along, choose, cross, dot, extent, greater, lesser, nought
from verimove.space.engine import contacts, costs
from verimove.space.engine.gauge import (
    Gauge,
    aim_at_body,
    compare_spheres,
    compare_with_plane,
    is_facet,
    locate,
    measure,
    nearest_image,
    passes_through,
)
from verimove.space.engine.motion import history
from verimove.space.engine.overlaps import recall
from verimove.space.engine.parabolas import safe_step
from verimove.space.engine.records import ARRIVING, EPSILON, FIRST_PLANE, INSIDE, NEVER, Engine

_WINDOWS_AHEAD = 8
_LAXEST = 2.0**22
_PATIENCE = 64.0  # steps; a pair that slides along in touch for longer is searched ever less finely


@inline
def _straight(g: Gauge) -> float:
    """How long until spheres that share their acceleration touch."""
    approach = dot(g.apart, g.velocity)
    squared_speed = dot(g.velocity, g.velocity)
    # The cross product keeps the miss distance of a far bullet, which b² - ac would cancel away.
    across = cross(g.apart, g.velocity)
    discriminant = squared_speed * (g.reach * g.reach) - dot(across, across)
    excess = greater(dot(g.apart, g.apart) - g.reach * g.reach, 0.0)
    noise = EPSILON * (extent(g.first.position) + extent(g.apart) + g.reach)
    hits = (approach < -2.0 * g.slow * g.reach) & (discriminant > 2.0 * g.reach * noise * squared_speed)
    return choose(hits, excess / (math.sqrt(discriminant) - approach), NEVER)


@inline
def falling_touch(e: Engine, g: Gauge) -> float:
    """What `touch` gives for two solid bodies that have the plain ones' acceleration."""
    start = greater(e.balls[g.a].since, e.balls[g.b].since)
    locate(e, g, start, 0.0, True)
    compare_spheres(e, g)
    return start + _straight(g)


@inline
def plain_touch(e: Engine, one: int, other: int) -> float:
    """With the image that is nearest now."""
    g = local(Gauge)
    aim_at_body(e, g, one, other)
    start = greater(e.balls[g.a].since, e.balls[g.b].since)
    locate(e, g, start, 0.0, True)  # which the compiler merges with the one in `falling_touch`
    apart = g.first.position - g.second.position
    velocity = g.first.velocity - g.second.velocity
    g.image = nearest_image(e, along(apart, velocity, e.now - start))
    return falling_touch(e, g)


@apart
def stray_touch(e: Engine, one: int, other: int) -> float:
    """The same where either has an acceleration of its own."""
    g = local(Gauge)
    aim_at_body(e, g, one, other)
    locate(e, g, e.now, 0.0, False)
    g.image = nearest_image(e, g.first.position - g.second.position)
    time, _ = touch(e, g, NEVER)
    return time


@inline
def _starts_pressed(g: Gauge, time: float) -> bool:
    """Such a contact lasts from the start. Falling through the rounding of its gap would give it a speed."""
    return time == 0.0 and g.gap <= g.noise and abs(g.rate) <= g.slow and g.bend < 0.0


@inline
def plane_touch(e: Engine, slot: int, plane: int) -> float:
    """For a body of finite mass."""
    g = local(Gauge)
    ball = e.balls[slot]
    g.partner = FIRST_PLANE - plane
    g.reach = ball.radius
    g.side = 1.0
    g.first.position = ball.position
    g.first.velocity = ball.velocity
    g.first.pull = e.traits[ball.traits].pull
    g.first.size, g.first.wobble, g.second.velocity = extent(ball.position), 0.0, nought()
    compare_with_plane(e, g)
    if _starts_pressed(g, ball.since):
        return 0.0
    return ball.since + safe_step(g.gap, g.rate, g.curve, g.noise, g.slow)


@kernel
def touch(e: Engine, g: Gauge, horizon: float) -> tuple[float, bool]:
    """The time of the pair's next event, or if not sure, a time before which it has none.

    It may be NEVER if that is past `horizon`. If the pair passes through, `g.side` becomes its side now.
    """
    if e.contact_count and contacts.find(e, g):
        return NEVER, True
    (since_a, turning_a) = history(e, g.a)
    (since_b, turning_b) = history(e, g.b)
    start = greater(since_a, since_b)
    turning = turning_a + turning_b
    solid = not passes_through(e, g)
    if not solid:
        state, since = recall(e, g.a, g.partner, g.image)
        if state == ARRIVING:
            return e.now, True
        start = greater(start, since)
        g.side = -g.side if state == INSIDE else g.side
    if turning == 0.0:
        if solid and g.partner > 0:
            measure(e, g, start, 0.0)
            if extent(g.first.pull - g.second.pull) == 0.0:
                return start + _straight(g), True
        return _close_in(e, g, start, NEVER, horizon), True

    # Windows of one radian are searched apart, so that a late search need not go back to the start.
    first = greater(math.ceil((e.now - start) * turning) - 2.0, 0.0)
    begin = start + first / turning
    for window in range(1, _WINDOWS_AHEAD + 1):
        end = start + (first + window) / turning
        time = _close_in(e, g, begin, end, horizon)
        if time < NEVER or end > horizon:
            return time, True
        begin = end
    return greater(begin, e.now * (1.0 + EPSILON)), False


@kernel
def _close_in(e: Engine, g: Gauge, time: float, end: float, horizon: float) -> float:
    """Advance by steps in which no touch is possible. Near a touch these are Newton's."""
    span = end - time if end < NEVER else 0.0
    steps = 0.0
    leeway = e.traits[e.balls[g.a].traits].leeway if is_facet(e, g.partner) else 0.0
    while time < end and time <= horizon:
        measure(e, g, time, span)
        e.work += costs.STEP
        if _starts_pressed(g, time) and not passes_through(e, g):
            return 0.0
        gap = g.gap
        rate = g.rate
        closing = g.rate < -g.slow
        shallow = g.noise + (leeway if g.curvature > 0.0 else 0.0)
        if closing and gap <= shallow and g.bend > 0.0 and rate * rate <= 2.0 * g.bend * (gap + shallow):
            # a graze no deeper than rounding, or a seam
            gap = lesser(gap, 0.0)
            rate = 0.0
            closing = False
        steps += 1.0
        later = time + safe_step(
            gap, rate, g.curve, g.noise * lesser(1.0 + (steps / _PATIENCE) ** 4, _LAXEST), g.slow
        )
        if closing and (gap <= g.noise or later == time) and later < NEVER:
            return later
        time = greater(later, time * (1.0 + EPSILON)) if later > 0.0 else NEVER
    return NEVER
