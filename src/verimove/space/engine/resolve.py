"""What an event does to the state, and its report."""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import along, cross, dot, extent, greater, lesser, norm, nought
from verimove.space.engine import chatter
from verimove.space.engine.gauge import Gauge, is_facet, is_plane, senses, surface_of
from verimove.space.engine.materials import material
from verimove.space.engine.motion import Pose, kinetic_integral, rebase
from verimove.space.engine.obstacles import is_within_already
from verimove.space.engine.overlaps import recall, remember
from verimove.space.engine.records import (
    ACROSS,
    CONTACT,
    ENTER,
    EPSILON,
    EXPIRE,
    EXPIRY,
    FIRST_PLANE,
    FIRST_TETHER,
    FRICTION,
    INERTIA,
    INSIDE,
    LEAVE,
    NEVER,
    OUTSIDE,
    TAUT,
    Ball,
    Engine,
    Logged,
)


@inline
def kind_of_impact(g: Gauge) -> int:
    return CONTACT if g.side > 0.0 else TAUT


@inline
def impact(e: Engine, g: Gauge, plain: bool, restitution: float) -> bool:
    """Bounce the measured pair off each other. Returns whether a handler wants the event."""
    a = e.balls[g.a]
    b = e.balls[g.b]
    moves_a = plain or a.mass < NEVER
    moves_b = plain or b.mass < NEVER
    closing = -g.rate
    flight = e.now - greater(a.since, b.since)
    _restate(e, a, g.first, moves_a)
    _restate(e, b, g.second, moves_b)
    if not closing > g.slow:  # the clock's rounding has carried a graze past its closest point
        return False

    share_a = b.mass / (a.mass + b.mass) if moves_a and moves_b else 1.0 * moves_a
    share_b = a.mass / (a.mass + b.mass) if moves_a and moves_b else 1.0 * moves_b
    # They part by no less than the rounding of this sum, or they could be found closing again.
    change = closing + greater(restitution * closing, g.slow)
    impulse = change * (a.mass * share_a if moves_a else b.mass)
    if moves_a:
        a.velocity = along(a.velocity, g.normal, change * share_a)
    if moves_b:
        b.velocity = along(b.velocity, g.normal, -change * share_b)
    if (e.lossy or not plain) and g.side > 0.0:
        grip = change * material(e, g.a, g.partner, FRICTION)
        if grip > 0.0:
            _rub(e, g.a, g.b, g.normal, g.velocity, g.first.spin, g.second.spin, grip, share_a, share_b)
    cramped = closing * flight <= e.skin * g.reach
    if e.lossy or not plain or cramped:
        chatter.note(e, g, closing, cramped)

    e.collisions += 1
    if moves_a and moves_b:
        e.virial += g.side * impulse * g.reach
    count_idling(e, g, flight)
    return report(e, g, kind_of_impact(g), impulse)


@inline
def count_idling(e: Engine, g: Gauge, flight: float) -> None:
    """For an impact that comes this long after the pair's last change."""
    if -g.rate * (flight - 4.0 * EPSILON * e.now) > chatter.CLEARANCE * g.noise:
        e.idle = 0
        e.idle_from = e.changes
    else:
        e.idle += 1


@inline
def _restate(e: Engine, ball: Ball, now: Pose, moves: bool) -> None:
    if moves:
        e.kinetic += kinetic_integral(e, ball, now.velocity, now.pull)
        e.changes += 1
        ball.position = now.position
        ball.velocity = now.velocity
        ball.since = e.now
        ball.changed = e.changes


@kernel
def _rub(
    e: Engine,
    one: int,
    other: int,
    normal: Triple,
    velocity: Triple,
    spin_a: Triple,
    spin_b: Triple,
    grip: float,
    share_a: float,
    share_b: float,
) -> None:
    """Coulomb friction. Impulses are over the reduced mass, and `grip` is the greatest."""
    a = e.balls[one]
    b = e.balls[other]
    slip = velocity - cross(spin_a * a.radius + spin_b * b.radius, normal)
    slip = along(slip, normal, -dot(slip, normal))
    speed = norm(slip)
    if speed == 0.0:
        return
    push = slip * -lesser(ACROSS, grip / speed)
    twist = cross(push, normal) / INERTIA
    if share_a > 0.0:
        a.velocity = along(a.velocity, push, share_a)
        e.traits[a.traits].spin = along(spin_a, twist, share_a / a.radius)
    if share_b > 0.0:
        b.velocity = along(b.velocity, push, -share_b)
        e.traits[b.traits].spin = along(spin_b, twist, share_b / b.radius)


@kernel
def pass_through(e: Engine, g: Gauge) -> bool:
    """Note that the measured pair has come to overlap, or ceased to."""
    state, _ = recall(e, g.a, g.partner, g.image)
    remember(e, g.a, g.partner, g.image, OUTSIDE if state == INSIDE else INSIDE, e.now)
    if senses(e, g):
        g.normal = g.normal * g.side if extent(g.apart) > 0.0 else nought()
        return report(e, g, LEAVE if state == INSIDE else ENTER, 0.0)
    if state == INSIDE or (is_facet(e, g.partner) and is_within_already(e, g)):
        return False
    e.collisions += 1
    return report(e, g, kind_of_impact(g), 0.0)


@kernel
def expire(e: Engine, g: Gauge) -> bool:
    """`g` has located the body."""
    ball = e.balls[g.a]
    traits = e.traits[ball.traits]
    rebase(e, g.a)
    ball.velocity = traits.acceleration = traits.spin = traits.whirl = g.normal = nought()
    traits.pull = traits.weight
    traits.valid_until = math.inf
    g.partner = EXPIRY
    return report(e, g, EXPIRE, 0.0)


@inline
def _note(e: Engine, row: Logged, g: Gauge, kind: int, impulse: float) -> None:
    row.has_ids = False
    row.time = e.now
    row.impulse = impulse
    row.kind = kind
    row.a = g.a
    row.b = g.b if g.b else g.partner
    if not g.b and is_facet(e, g.partner):
        row.b = FIRST_PLANE - surface_of(e, g.partner)


@inline
def report(e: Engine, g: Gauge, kind: int, impulse: float) -> bool:
    if e.logged < e.log_rows:
        _note(e, e.log[e.logged], g, kind, impulse)
    e.logged += 1
    if not e.watched_somewhere >> kind & 1:
        return False
    watched = e.watched_always | e.watched[g.a] | e.watched[g.b]
    if is_plane(g.partner):
        watched |= e.planes[surface_of(e, g.partner)].watched
    if not watched >> kind & 1:
        return False
    _describe(e, g, kind, impulse)
    return True


@inline
def _describe(e: Engine, g: Gauge, kind: int, impulse: float) -> None:
    """Leave the event where Python finds it."""
    notice = e.notices[e.notice_count]
    e.notice_count += 1
    _note(e, notice.event, g, kind, impulse)
    vectors = notice.vectors
    vectors[0] = along(g.first.position, g.normal, 0.0 if g.partner <= FIRST_TETHER else -e.balls[g.a].radius)
    vectors[1] = g.normal
    vectors[2] = g.first.velocity
    vectors[3] = g.second.velocity
