"""The impulses at the start of a pile's step, and the forces during it.

Each body goes along a parabola, and its *lead* is where the tangents at the ends meet: half a step ahead.
The forces keep the next leads apart. A parabola lies between its leads, so bodies that are closing slow down
in time, and a contact can do no work but to stop them. Rebounds come from `impacts.py`, before the step.

An elastic contact may not even stop them. Its force keeps the mean of its rate over the step at zero, so it
does no work at all.
"""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import along, dot, greater, lesser, norm, nought
from verimove.space.contact import island
from verimove.space.contact.convergence import MANY, solve_round, tolerance
from verimove.space.contact.energy import conserve, curve_of, harmless_share, pace_of
from verimove.space.contact.records import SolverContext, Touch
from verimove.space.contact.rows import flat, inertia, sinking_by, turn
from verimove.space.contact.solver import HUGE, relieve, scale, solve
from verimove.space.contact.touches import set_rates, start_from
from verimove.space.engine import contacts
from verimove.space.engine.records import CONTACT, FIRST_TETHER, TAUT

# Lengths, as shares of a pair's smaller radius
SLOP = 5e-5  # an overlap that is left alone
_RELIEF = 2e-4  # one that is worth visits of its own
DEEP = 6e-4  # an overlap that is worth more sweeps of the whole pile
_CREEP = 2e-5  # unless it grows by less in a step
_DEEPEST = 9e-4  # and has not come to this
_CRUSHING = 1e-3  # an overlap that means a crush, where an immovable body moves
_PATCH = 0.02  # the lever of the friction that damps twisting

_SHARE = 0.5  # of the way to the deepest overlap, past which a lead needs an impulse
_HELD_BY_DAMPING = 1.5e-3  # a lever above which a body is not in balance without it, and may not sleep
_DAMPING = 0.1  # of a twist, in a step
# of an overlap in a step, and more of a deep one
_RECOVERY = 0.1
_HASTE = 0.5
_LOCKED = 10.0  # times the force that would stop the whole pile in a step
_UNLOCKED = 0.8  # of the friction that a locked wedge is using
_FORESIGHT = 1.5  # steps: a pair that would meet within these has its impact now
# of the pile's acceleration and speed, for a pair that none presses
_IDLE_PRESSING = 0.05
_IDLE_SPEED = 1e-3
_IDLE_ENERGY = 2e-5  # of its kinetic energy, for all such pairs together
_LAST_RESORT = 300.0  # times the solver's error: the work that forces may do where deep overlaps need it
_ROUNDS = 7
_TEMPERED = 3
_PASSES = 250


@inline
def _allowance(touch: Touch) -> float:
    """How much deeper than now a lead may be. Steps that are cut short can take it again and again."""
    return greater(_DEEPEST * touch.size + touch.sunk, _CREEP * touch.size) * _SHARE


@inline
def is_touching(touch: Touch, gap: float) -> bool:
    """As far as a step can tell."""
    return touch.loaded or gap < _DEEPEST * touch.size


@kernel
def thresholds(ctx: SolverContext, at: int, gap: float, normal: Triple) -> tuple[float, float]:
    """The closing speeds above which a pair with this gap can bounce at all, and must do so in this step."""
    e = ctx.e
    touch = ctx.touches[at]
    step = ctx.step
    contact = e.contacts[touch.contact]
    if ctx.rows[at].elastic:  # a force that turned it round would hold its energy for part of the step
        restitution_threshold = _SHARE * _DEEPEST * touch.size / step
        idle = lesser(
            _IDLE_SPEED * ctx.speed, math.sqrt(_IDLE_ENERGY * ctx.energy / (ctx.rows[at].mass * ctx.count))
        )
        gap = 0.0 if touch.loaded else gap + step * step * lesser(dot(normal, touch.pull), 0.0)
        return restitution_threshold, greater(
            lesser(restitution_threshold, _IDLE_PRESSING * ctx.pull * step + idle), gap / (_FORESIGHT * step)
        )
    pressing = ctx.pull
    if not touch.loaded:
        one = island.free_pull(island.traits_at(e, contact.a))
        other = island.free_pull(island.traits_at(e, contact.b))
        pressing = greater(greater(abs(dot(one, normal)), abs(dot(other, normal))), _IDLE_PRESSING * ctx.pull)
    restitution_threshold = 2.0 * pressing * step + (0.0 if ctx.pull else _IDLE_SPEED * ctx.speed)
    # Where nothing rebounds, the forces can bring a pair to rest just where it touches.
    return restitution_threshold, greater(
        restitution_threshold, gap / ((0.5 if ctx.plastic else _FORESIGHT) * step)
    )


@inline
def _is_sudden(ctx: SolverContext, at: int) -> bool:
    """Whether its lead is too deep for any force. An elastic pair's path stays far above its lead."""
    touch = ctx.touches[at]
    return touch.gap < touch.sunk - _allowance(touch) * (4.0 if ctx.rows[at].elastic else 1.0)


@kernel
def fastest_swing(ctx: SolverContext) -> float:
    """The angular frequency of a light body's swing across a loaded tether or elastic contact."""
    squared = 0.0
    for at in range(ctx.count):
        row = ctx.rows[at]
        curvature = ctx.touches[at].curvature
        if curvature < 0.0 or row.elastic:
            squared = greater(squared, dot(row.force.value, row.normal) * abs(curvature) / row.mass)
    return 2.0 * math.sqrt(squared)


@kernel
def _yield_to_tethers(ctx: SolverContext) -> None:
    """Where a tether holds a pair in touch, the contact must allow the rate that the tether needs."""
    e = ctx.e
    for at in range(ctx.count if ctx.tethered else 0):
        tether = e.contacts[ctx.touches[at].contact]
        slot = contacts.owner(e, tether.a, tether.b)
        number = contacts.first(e, slot) if tether.partner <= FIRST_TETHER else 0
        while number:
            contact = e.contacts[number]
            if contact.a == tether.a and contact.partner == tether.b:
                ctx.rows[contact.row].sinking = greater(ctx.rows[contact.row].sinking, -ctx.rows[at].sinking)
            number = contacts.after(e, number, slot)


@kernel
def find_impulses(ctx: SolverContext, step: float) -> bool:
    """Plastic ones, for pairs that are too slow to bounce and too near to slow down. Says if any."""
    sudden = False
    for at in range(ctx.count):
        touch = ctx.touches[at]
        touch.lands = -touch.rate > 2.0 * ctx.pull * step and touch.gap + step * touch.rate < 0.0
        touch.lands &= not (touch.loaded or ctx.rows[at].elastic)
        sudden |= _is_sudden(ctx, at)
    if not sudden:
        return False
    for at in range(ctx.count):
        touch = ctx.touches[at]
        # Each blow on a column sinks it by the error, so where it is cheap that is small.
        error = 0.5 * _allowance(touch) if ctx.count > MANY else tolerance(ctx) * touch.size
        start_from(ctx, at, False, error / step)
        set_rates(ctx, at, 2.0 * (touch.gap - touch.sunk) / step, touch.slip, touch.roll, touch.twist)
    _yield_to_tethers(ctx)
    relieved = False
    if ctx.count > HUGE and not ctx.elastic:  # visiting only the rows that sink is often enough
        solve(ctx, 0)  # which just resets the responses
        relieved = relieve(ctx, 3.0, _PASSES)
    for round in range(0 if relieved else _ROUNDS):
        if solve_round(ctx, round) or relieve(ctx, 3.0, _PASSES):
            break
    share = harmless_share(ctx, 1.0, False, 1.0)
    if ctx.elastic:
        conserve(ctx, 1.0, False)
    elif share < 1.0:
        scale(ctx, share)
    return True


@kernel
def is_too_long(ctx: SolverContext) -> bool:
    """Whether the impulses have left a lead deep in overlap, as they may in a wedge. No force can move it."""
    deep = False
    for at in range(ctx.count):
        deep |= _is_sudden(ctx, at)
    return deep


@kernel
def note_landings(ctx: SolverContext, time: float) -> int:
    """From the solver's forces over that time. Returns how many there are."""
    count = 0
    for at in range(ctx.count):
        touch = ctx.touches[at]
        row = ctx.rows[at]
        impulse = time * dot(row.force.value, row.normal) if touch.lands else 0.0
        if impulse > 0.0:
            contact = ctx.e.contacts[touch.contact]
            contact.kind = TAUT if contact.partner <= FIRST_TETHER else CONTACT
            contact.news = ctx.e.now
            contact.impulse = impulse
            contact.bounced = True
            count = count + 1
    return count


@inline
def _mending(depth: float, mends: bool, burdened: bool) -> float:
    """How much of an overlap a step is to take out. Under a great load it would creep deeper with none."""
    slight = _RECOVERY * greater(depth - SLOP, 0.0)
    if mends:
        return slight + _HASTE * greater(depth - _RELIEF, 0.0)
    return _RECOVERY * (greater(depth - DEEP, 0.0) + slight * burdened)


@inline
def is_pressed(ctx: SolverContext, at: int, step: float) -> bool:
    """Whether the pair is likely to need a force in this step."""
    touch = ctx.touches[at]
    sinking = lesser(dot(ctx.rows[at].normal, touch.pull), 0.0)
    return touch.loaded or touch.gap + step * (touch.rate + step * sinking) < 0.0


@kernel
def _aim(ctx: SolverContext, step: float, lively: bool) -> None:
    per_step = 1.0 / step
    pace = pace_of(ctx, step)
    for at in range(ctx.count):
        touch = ctx.touches[at]
        sinking = dot(ctx.rows[at].normal, touch.pull)
        curve = curve_of(ctx, at, step)
        size = touch.size
        swing = lesser(curve, greater(-step * touch.rate, 0.0))  # as much of it as takes no work to follow
        gap = touch.gap + swing - curve
        opening = swing + (
            -gap if gap > 0.0 else pace * size * _mending(-gap / size, lively, ctx.burden > 0.0)
        )
        if ctx.rows[at].elastic and is_pressed(ctx, at, step):
            opening = pace * size * _mending(-touch.sunk / size, lively, False) - step * touch.rate
        start_from(ctx, at, True, tolerance(ctx) * touch.size * per_step * per_step)
        sinking += (touch.rate - opening * per_step) * per_step
        slipping = along(touch.slipping, touch.slip, per_step)
        rolling = along(touch.rolling, touch.roll, per_step)
        set_rates(ctx, at, sinking, slipping, rolling, touch.twisting + touch.twist * per_step)
    _yield_to_tethers(ctx)


@inline
def _overlap(ctx: SolverContext, at: int, step: float) -> tuple[float, float]:
    """At the next leads, or for an elastic pair at the step's end; and how much it grows until then."""
    touch = ctx.touches[at]
    row = ctx.rows[at]
    sinking = dot(row.normal, touch.pull) + sinking_by(ctx.responses[row.a], ctx.responses[row.b], row.normal)
    if row.elastic:
        growth = -step * (touch.rate + 0.5 * step * sinking)
        return growth - (touch.sunk or touch.gap - 0.5 * step * touch.rate), growth
    growth = -step * (touch.rate + step * sinking)
    return growth - touch.gap, growth


@kernel
def _fits(ctx: SolverContext, step: float) -> bool:
    """Whether no overlap that grows is deep."""
    fits = True
    for at in range(ctx.count):
        size = ctx.touches[at].size
        (depth, growth) = _overlap(ctx, at, step)
        fits &= depth <= DEEP * size or growth <= (_CREEP * size if depth < _DEEPEST * size else 0.0)
    return fits


@kernel
def sinks_too_deep(ctx: SolverContext, step: float) -> bool:
    """Whether the forces found let an overlap grow past the stated limit."""
    deep = False
    for at in range(ctx.count):
        size = ctx.touches[at].size
        (depth, growth) = _overlap(ctx, at, step)
        deep |= depth > _CRUSHING * size and growth > _CREEP * size
    return deep


@kernel
def is_crushed(ctx: SolverContext, step: float) -> bool:
    """Whether, with the forces found, something that cannot yield leaves no room.

    A narrow wedge always seems to have a way out, along its tangent, so the overlap that there is counts too.
    """
    crushed = False
    for at in range(ctx.count if ctx.pushed else 0):
        touch = ctx.touches[at]
        (depth, _) = _overlap(ctx, at, step)
        crushed |= greater(depth, -touch.sunk if touch.gap < touch.sunk else 0.0) > _CRUSHING * touch.size
    return crushed


@kernel
def _unlock_wedges(ctx: SolverContext, step: float) -> None:
    """Friction can lock a wedge, so that no force mends its overlap. There it gives way for this step."""
    most = _LOCKED * ctx.mass * (ctx.pull + ctx.speed / step)
    for at in range(ctx.count):
        row = ctx.rows[at]
        load = dot(row.force.value, row.normal)
        if load > most and not ctx.pushed:
            row.friction = lesser(row.friction, _UNLOCKED * norm(flat(row.force.value, row.normal)) / load)
            row.force.value = row.normal * most


@kernel
def find_forces(ctx: SolverContext, step: float) -> bool:
    """Says if they surely fit. The mending of overlaps can make energy, and is then given up."""
    for lively in (True, False):
        _aim(ctx, step, lively)
        for round in range(_ROUNDS):
            if round or ctx.count <= MANY:
                _unlock_wedges(ctx, step)
            fits = solve_round(ctx, round) or _fits(ctx, step)
            if not fits:
                relieve(ctx, _RELIEF / tolerance(ctx), _PASSES)
                fits = _fits(ctx, step)
            if ctx.elastic and (fits or round == _ROUNDS - 1):
                conserve(ctx, step, True)
                return fits
            share = 1.0 if ctx.elastic else harmless_share(ctx, step, True, 1.0)
            if lively and share < 1.0 and fits:
                break
            if not lively and share < 1.0 and round < _TEMPERED:
                scale(ctx, share)  # the forces of a blow or a wedge, carried over, would fire the pile apart
                fits = round > 0 and _fits(ctx, step)
            elif share < 1.0 and not lively and (fits or round == _ROUNDS - 1):
                scale(ctx, harmless_share(ctx, step, True, _LAST_RESORT))
            if fits:
                return lively
    return False


@kernel
def count_new_contacts(ctx: SolverContext) -> int:
    count = 0
    for at in range(ctx.count):
        row = ctx.rows[at]
        count += dot(row.force.value, row.normal) > 0.0 and not ctx.touches[at].loaded
    return count


@kernel
def damp_twisting(ctx: SolverContext, step: float) -> None:
    """A ball that is pinched between two points would swing for ever, and keep the pile awake.

    In a small pile it still stays awake until it has come down. A large one would wait for its slowest.
    """
    for at in range(ctx.count):
        touch = ctx.touches[at]
        row = ctx.rows[at]
        a = ctx.responses[row.a]
        b = ctx.responses[row.b]
        load = dot(row.force.value, row.normal)
        if load * row.friction > 0.0 and ctx.e.contacts[touch.contact].b:
            most = _PATCH * lesser(row.friction, 1.0) * load * touch.size
            wanted = -_DAMPING * touch.twist * inertia(a, b) / step
            turn(a, b, row.normal * greater(lesser(wanted, most), -most))
            if ctx.count <= MANY and lesser(abs(wanted), most) > _HELD_BY_DAMPING * load * touch.size:
                for end in (row.a, row.b):
                    if end:
                        island.traits_at(ctx.e, ctx.e.island[end]).calm = 0.0


@kernel
def forget_landings(ctx: SolverContext) -> None:
    """The force of a landing is no guess at the next step's."""
    for at in range(ctx.count):
        if ctx.touches[at].lands:
            contact = ctx.e.contacts[ctx.touches[at].contact]
            contact.force = contact.torque = nought()
