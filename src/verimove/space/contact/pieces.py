"""The next piece of motion of a small island, as exactly as it can be had.

The forces of this instant are solved for. If no normal and no direction of sliding turns, they stay the same,
and the piece is exact until something stops sliding, rolling or spinning, or reaches an edge. Otherwise it is
short, and its forces are those of its middle.
"""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import cross, dot, extent, greater, lesser, norm, nought
from verimove.space.contact import budget, island, spans
from verimove.space.contact.neighbours import add_flush_facets
from verimove.space.contact.records import SolverContext, Touch
from verimove.space.contact.solver import solve
from verimove.space.contact.touches import describe, is_loaded, measure_contact, set_rates, set_up, start_from
from verimove.space.engine import chatter, contacts
from verimove.space.engine.gauge import Gauge, is_facet, is_plane, surface_of
from verimove.space.engine.records import EPSILON, NEVER

# the most of either in one solve
_SWEEPS = 1000
_VISITS = 100_000
_ERROR = 1e-14  # of the accelerations or speeds at hand, at which the solver stops
_UNSOLVED = 1e-9  # above this the forces cannot be trusted
_MIDDLE = 0.03  # of the tolerance, for the forces of a short piece
_NIL = 1e-11  # and below this share of them, a result is taken for zero
_AMPLE = 4.0  # times the worst error of a speed: what a contact may need to take back
_OVERWHELMING = 1e18
_LEVERAGE = 8.0  # the most by which a shift may exceed its gap, where a relaxed tolerance makes those large
_JAMMED = 1e9
_DRIFT = 8.0  # skins of the pair's reach: a gap that is further from its level was left so by a pile


@inline
def _sweeps(ctx: SolverContext) -> int:
    return min(_SWEEPS, _VISITS // (ctx.count + 1))


@kernel
def _survey(ctx: SolverContext) -> None:
    """Measure each contact, and drop those that have come apart or been struck."""
    e = ctx.e
    g = local(Gauge)
    kept = 0
    island.list_contacts(ctx)
    for at in range(ctx.count):
        number = ctx.touches[at].contact
        contact = e.contacts[number]
        touch = ctx.touches[kept]
        measure_contact(e, g, contact, e.now)
        skin = chatter.skin(e, g)
        restitution_threshold = chatter.restitution_threshold(e, g)
        drift = skin + _DRIFT * e.skin * g.reach
        if g.gap > (drift if is_loaded(contact) else 0.25 * skin) or abs(g.rate) > restitution_threshold:
            contacts.drop(e, number)
            continue
        stepped = island.traits_at(e, contact.a).piled or island.traits_at(e, contact.b).piled
        if (
            stepped
            or abs(g.gap - contact.level) > drift
            or (g.gap > contact.level and not is_loaded(contact))
        ):
            contact.level = lesser(g.gap, 0.0)
        describe(e, g, touch, e.now)
        set_up(ctx, kept, g)
        touch.contact = number
        touch.skin = skin
        touch.restitution_threshold = restitution_threshold
        touch.hidden = False
        ctx.pull = greater(ctx.pull, greater(extent(touch.pull), abs(touch.sinking)))
        ctx.speed = greater(ctx.speed, touch.speed + norm(touch.slip) + math.sqrt(ctx.pull * touch.size))
        kept += 1
    ctx.count = kept


@inline
def _roundness(touch: Touch) -> int:
    return 0 if touch.curvature == 0.0 else 1 if extent(touch.axis) > 0.0 else 2


@inline
def _hides(ctx: SolverContext, other: int, at: int) -> bool:
    """Whether one touches the same point as the other, and is flatter, or is its copy and bears more."""
    e = ctx.e
    touch = ctx.touches[at]
    off = ctx.rows[at].normal - ctx.rows[other].normal
    contact = e.contacts[touch.contact]
    rival = e.contacts[ctx.touches[other].contact]
    if rival.a != contact.a or rival.b or not is_plane(rival.partner):
        return False
    if _roundness(ctx.touches[other]) != _roundness(touch):
        flatter = _roundness(ctx.touches[other]) < _roundness(touch)
        return flatter and dot(off, off) * touch.size < 8.0 * touch.skin
    return (
        (extent(off) + extent(cross(touch.axis, ctx.touches[other].axis))) * touch.size <= touch.skin
        and surface_of(e, rival.partner) == surface_of(e, contact.partner)
        and not ctx.touches[other].hidden
        and (extent(rival.force), -other) > (extent(contact.force), -at)
    )


@kernel
def _hide_seams(ctx: SolverContext) -> None:
    """A body is borne once at each point, by the flattest feature there."""
    for at in range(ctx.count):
        touch = ctx.touches[at]
        contact = ctx.e.contacts[touch.contact]
        for other in range(ctx.count if is_facet(ctx.e, contact.partner) else 0):
            if _hides(ctx, other, at):
                touch.hidden, contact.force, contact.torque = True, nought(), nought()


@kernel
def _sort_out(ctx: SolverContext) -> None:
    """Tell what slides, rolls and twists from what only seems to, by the error of earlier pieces."""
    e = ctx.e
    still = e.skin * greater(16.0, 16e3 * e.turn) * ctx.speed + 16.0 * EPSILON * e.now * ctx.pull
    for at in range(ctx.count):
        touch = ctx.touches[at]
        touch.slides = extent(touch.slip) > still
        touch.rolls = extent(touch.roll) * touch.size > still
        touch.twists = abs(touch.twist) * touch.size > still


@inline
def _hold(ctx: SolverContext, at: int) -> float:
    """The mass that a loaded contact may pull back. With no limit, two nearly parallel ones would lock."""
    contact = ctx.e.contacts[ctx.touches[at].contact]
    row = ctx.rows[at]
    return 4.0 * greater(row.mass, extent(contact.force) / ctx.pull) if is_loaded(contact) else 0.0


@kernel
def _put_back(ctx: SolverContext) -> None:
    """Close the gaps that the pieces' error has opened."""
    e = ctx.e
    adrift = False
    worst = 0.0
    for at in range(ctx.count):
        touch = ctx.touches[at]
        off = abs(touch.gap - e.contacts[touch.contact].level) * is_loaded(e.contacts[touch.contact])
        adrift = adrift | (off > 0.125 * touch.skin)
        worst = greater(worst, off)
    if not adrift:
        return
    for at in range(ctx.count):
        touch = ctx.touches[at]
        contact = e.contacts[ctx.touches[at].contact]
        ctx.rows[at].least = -_hold(ctx, at) * (touch.skin + abs(touch.gap - contact.level))
        start_from(ctx, at, False, 0.01 * touch.skin)
        set_rates(ctx, at, NEVER if touch.hidden else touch.gap - contact.level, nought(), nought(), 0.0)
    linear = solve(ctx, _sweeps(ctx) // 10) <= 1.0
    for at in range(ctx.count):  # across a straight rope, a small gap asks for a shift that opens a large one
        touch = ctx.touches[at]
        row = ctx.rows[at]
        shift = ctx.responses[row.a].move - ctx.responses[row.b].move
        linear &= dot(shift, shift) * abs(touch.curvature) <= touch.skin
        linear &= e.turn == e.scene_turn or extent(shift) <= _LEVERAGE * worst
    for at in range(1, e.members + 1 if linear else 0):
        e.balls[e.island[at]].position += ctx.responses[at].move


@inline
def _what_holds(ctx: SolverContext, at: int) -> tuple[bool, bool, bool]:
    """Whether a contact is to have no slip, no rolling and no twist."""
    touch = ctx.touches[at]
    rolling_row = ctx.rolling_rows[at]
    sticks = touch.loaded and ctx.rows[at].friction > 0.0 and not touch.slides
    holds = ctx.resists and sticks and rolling_row.rolling_share > 0.0 and not touch.rolls
    return (
        sticks,
        holds,
        ctx.resists and touch.loaded and rolling_row.twisting_share > 0.0 and not touch.twists,
    )


@kernel
def _steady(ctx: SolverContext) -> bool:
    """Take out the little speed that the contacts should not have. Returns whether there was any."""
    e = ctx.e
    error = greater(1e-4 * ctx.error, _ERROR) * ctx.speed
    worst = 0.0
    for at in range(ctx.count):
        touch = ctx.touches[at]
        touch.loaded = is_loaded(e.contacts[touch.contact])
        sticks, holds, grips = _what_holds(ctx, at)
        worst = greater(worst, abs(touch.rate) if touch.loaded else -touch.rate)
        worst = greater(worst, extent(touch.slip) * sticks)
        worst = greater(worst, (extent(touch.roll) * holds + abs(touch.twist) * grips) * touch.size)
    for at in range(ctx.count):
        touch = ctx.touches[at]
        row = ctx.rows[at]
        rolling_row = ctx.rolling_rows[at]
        sticks, holds, grips = _what_holds(ctx, at)
        hold = _hold(ctx, at) * lesser(
            touch.restitution_threshold, _AMPLE * worst
        )  # sliding friction can drive it to its limit
        row.least = -hold
        row.grip = hold * sticks
        if ctx.resists:
            rolling_row.rolling_grip = hold * touch.size * holds
            rolling_row.twisting_grip = hold * touch.size * grips
        start_from(ctx, at, False, error)
        set_rates(ctx, at, NEVER if touch.hidden else touch.rate, touch.slip, touch.roll, touch.twist)
    solve(ctx, _sweeps(ctx) if worst > error else 0)
    island.kick(ctx, _NIL)
    return worst > error


@inline
def _against(ctx: SolverContext, moving: Triple, scale: float) -> Triple:
    """A rate that no force can cancel, so that friction opposes it with all that it has."""
    return moving * (_OVERWHELMING * scale / extent(moving))


@inline
def _escape(touch: Touch) -> float:
    """The acceleration against which a pair that is opening would still get out of touch."""
    return 0.0 if touch.loaded or touch.rate <= 0.0 else touch.rate * touch.rate / (2.0 * touch.skin)


@kernel
def _find_forces(ctx: SolverContext, time: float, again: bool) -> bool:
    """At `time` along the members' present pieces. Returns whether they were found."""
    e = ctx.e
    g = local(Gauge)
    later = local(Touch)
    scale = ctx.pull
    for at in range(ctx.count):
        touch = ctx.touches[at]
        row = ctx.rows[at]
        rolling_row = ctx.rolling_rows[at]
        now = touch
        if again:
            now = touch if time == e.now else later
            measure_contact(e, g, e.contacts[touch.contact], time)
            describe(e, g, now, time)
            row.normal = g.normal
            touch.slides &= extent(touch.slip) > _NIL * ctx.speed  # steadying may have stopped it
            touch.slipping = now.slipping
            touch.rolling = now.rolling
            touch.twisting = now.twisting
        row.least = row.grip = rolling_row.rolling_grip = rolling_row.twisting_grip = 0.0
        start_from(ctx, at, True, ctx.error * scale + 1e-150)
        slipping = _against(ctx, now.slip, scale) if touch.slides and extent(now.slip) else now.slipping
        rolling = (
            _against(ctx, now.roll, scale / touch.size) if touch.rolls and extent(now.roll) else now.rolling
        )
        twisting = math.copysign(NEVER, touch.twist) if touch.twists and touch.twist else now.twisting
        set_rates(
            ctx, at, NEVER if touch.hidden else now.sinking + _escape(touch), slipping, rolling, twisting
        )
    if not solve(ctx, _sweeps(ctx)) * ctx.error < greater(_UNSOLVED, 10.0 * ctx.error):
        return False
    for at in range(ctx.count):  # sliding friction can wedge bodies so that only an impulse stops them
        if not extent(ctx.rows[at].force.value) <= _JAMMED * scale * ctx.rows[at].mass:
            return False
    island.accelerate(ctx, _NIL)
    return True


@inline
def _has_caught_a_rebound(ctx: SolverContext) -> bool:
    """Whether a contact that was opening has taken a load, which would keep it opening at that speed."""
    caught = False
    for at in range(ctx.count):
        touch = ctx.touches[at]
        caught |= (
            is_loaded(ctx.e.contacts[touch.contact]) and not touch.loaded and touch.rate > _NIL * ctx.speed
        )
    return caught


@kernel
def _set_leeway(ctx: SolverContext) -> None:
    e = ctx.e
    for at in range(1, e.members + 1):
        island.traits_at(e, e.island[at]).leeway = 0.0
    for at in range(ctx.count):
        contact = e.contacts[ctx.touches[at].contact]
        if not contact.b:
            traits = island.traits_at(e, contact.a)
            traits.leeway = greater(traits.leeway, ctx.touches[at].skin - contact.level)


@kernel
def renew(ctx: SolverContext) -> bool:
    """Returns False if the island needs a pile's steps after all."""
    e = ctx.e
    for at in range(1, e.members + 1):
        if e.facet_count and e.balls[e.island[at]].radius:
            add_flush_facets(e, e.island[at])
    _survey(ctx)
    ctx.work += budget.EACH * (e.members + ctx.count)
    if e.facet_count:
        _hide_seams(ctx)
    _sort_out(ctx)
    _put_back(ctx)
    # A short piece has an error of its own, so where the last one was short, try rougher forces first.
    _, first = island.member(e, 1)
    ctx.error = e.turn * e.turn if 0.0 < first.step < NEVER else _ERROR
    while True:
        if not _find_forces(ctx, e.now, _steady(ctx)):
            return False
        if _has_caught_a_rebound(ctx) and not _find_forces(ctx, e.now, _steady(ctx)):
            return False
        span, bending = spans.longest(ctx)
        if bending < NEVER or ctx.error == _ERROR:
            break
        ctx.error = _ERROR
    if bending < NEVER:
        ctx.error = _MIDDLE * e.turn * e.turn
        if not _find_forces(ctx, e.now + 0.5 * span, True):
            return False
        span = lesser(span, spans.until_change(ctx))
    for at in range(1, e.members + 1):
        traits = island.traits_at(e, e.island[at])
        traits.until = island.after(e, span)
        traits.step = bending
        traits.piled = False
        traits.calm = 0.0
    _set_leeway(ctx)
    return True
