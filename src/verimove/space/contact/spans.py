"""How long a small island's piece of motion may last."""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import along, cross, dot, extent, greater, lesser, norm
from verimove.space.contact import budget, island
from verimove.space.contact.records import SolverContext
from verimove.space.contact.rows import flat, slipping_by, spinning_by
from verimove.space.contact.touches import is_loaded
from verimove.space.engine.facets import facet_of, feature_exit
from verimove.space.engine.gauge import is_facet
from verimove.space.engine.motion import Pose, pose
from verimove.space.engine.parabolas import safe_step
from verimove.space.engine.records import ACROSS, EPSILON, NEVER, Engine

_WIDEST = 0.1  # radians
_SLOWING = 0.1  # the weight of a change of speed, beside one of direction
_STRAIGHT = 1e-11  # radians, or a share of the accelerations: below this nothing turns or parts


@inline
def _to_cover(distance: float, speed: float, acceleration: float) -> float:
    return safe_step(distance, -speed, -acceleration, 0.0, 0.0)


@inline
def _to_stop(moving: Triple, rate: Triple) -> float:
    slowing = -dot(moving, rate)
    return dot(moving, moving) / slowing if slowing > 0.0 else NEVER


@inline
def _to_veer(ctx: SolverContext, moving: Triple, rate: Triple, braking: float) -> float:
    """The slower it is, the less its direction matters. It turns ever faster as it slows.

    `braking` is the part of the rate that turns with it, which on a slope can be far more than the whole.
    """
    speed = norm(moving)
    sideways = norm(cross(moving, rate)) / speed
    angle = budget.piece_turn(ctx.e) * math.sqrt(greater(ctx.speed / speed, 1.0))
    if not sideways > greater(10.0 * ctx.error, _STRAIGHT) * ctx.pull:
        return NEVER
    slowing = _SLOWING * greater(norm(rate), braking)
    return lesser(angle, _WIDEST) * speed / math.sqrt(sideways * greater(sideways, slowing))


@kernel
def _rubbing(ctx: SolverContext, at: int) -> tuple[float, float]:
    """How long until a contact stops sliding, rolling or twisting, and until one of those has veered."""
    touch = ctx.touches[at]
    row = ctx.rows[at]
    rolling_row = ctx.rolling_rows[at]
    a = ctx.responses[row.a]
    b = ctx.responses[row.b]
    normal = row.normal
    stop = veer = NEVER
    if touch.slides and row.friction > 0.0:
        rate = touch.slipping + flat(slipping_by(a, b, normal), normal)
        braking = norm(flat(row.force.value, normal)) / (row.mass * ACROSS)
        stop = _to_stop(touch.slip, rate)
        veer = _to_veer(ctx, touch.slip, rate, braking)
    if ctx.resists and rolling_row.lever > 0.0:
        whirl = spinning_by(a, b)
        if touch.rolls and not touch.slides and rolling_row.rolling_share > 0.0:
            rate = touch.rolling + flat(whirl, normal)
            stop = lesser(stop, _to_stop(touch.roll, rate))
            braking = norm(flat(rolling_row.torque.value, normal)) / (row.mass * touch.size)
            veer = lesser(veer, _to_veer(ctx, touch.roll * touch.size, rate * touch.size, braking))
        if touch.twists and rolling_row.twisting_share > 0.0:
            stop = lesser(
                stop, _to_stop(normal * touch.twist, normal * (touch.twisting + dot(whirl, normal)))
            )
    return stop, veer


@kernel
def until_change(ctx: SolverContext) -> float:
    """Until some rubbing stops, or a body comes to another feature of a facet."""
    e = ctx.e
    now = local(Pose)
    span = NEVER
    for at in range(ctx.count):
        touch = ctx.touches[at]
        contact = e.contacts[touch.contact]
        if is_loaded(contact):
            stop, _ = _rubbing(ctx, at)
            span = lesser(span, stop)
        if is_facet(e, contact.partner):
            pose(e, contact.a, e.now, 0.0, now, False)
            margin = 0.125 * touch.skin + 4.0 * EPSILON * e.now * extent(now.velocity)
            span = lesser(span, feature_exit(e, facet_of(e, contact.partner), now, margin))
    return span


@inline
def _support(e: Engine, at: int) -> Triple:
    """What a member's contacts add to its acceleration, as it has been given it."""
    traits = island.traits_at(e, e.island[at] if at else 0)
    return traits.pull - island.free_pull(traits)


@kernel
def longest(ctx: SolverContext) -> tuple[float, float]:
    """The span, and what the change of the forces allows."""
    e = ctx.e
    span = until_change(ctx)
    bending = NEVER
    for at in range(ctx.count):
        touch = ctx.touches[at]
        row = ctx.rows[at]
        contact = e.contacts[touch.contact]
        support = _support(e, row.a) - _support(e, row.b)
        loaded = is_loaded(contact)
        opening = touch.sinking + dot(support, row.normal)
        across = flat(touch.pull + support, row.normal)
        across = along(across, touch.axis, -dot(across, touch.axis))
        turning = norm(touch.turning)
        steering = norm(across) * abs(touch.curvature)
        pressing = norm(across) + norm(contact.force) / row.mass if loaded else ctx.pull
        step = budget.piece_turn(e) / (turning + math.sqrt(pressing * abs(touch.curvature)) + touch.steering)
        if not loaded and opening > _STRAIGHT * ctx.pull:
            contact.news = NEVER  # it has not come to rest after all
        straight = 0.0 if touch.steering else _to_cover(_STRAIGHT, turning, steering)
        if straight < step and not touch.hidden:
            bending = lesser(bending, step)
        else:
            span = lesser(span, NEVER if touch.hidden else straight)
            sunk = _to_cover(0.25 * touch.skin, -touch.rate, -opening)
            span = lesser(span, greater(sunk, step) if touch.hidden else sunk)
            if loaded:
                span = lesser(span, _to_cover(0.25 * touch.skin, touch.rate, opening))
        if loaded:
            _, veer = _rubbing(ctx, at)
            bending = lesser(bending, veer)
        else:
            span = lesser(span, _to_cover(0.5 * touch.skin - touch.gap, touch.rate, opening))
    return lesser(span, bending), bending
