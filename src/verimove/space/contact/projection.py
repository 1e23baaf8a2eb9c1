"""Finishing an instant's impacts when, pair by pair, they would never end, as in an exact fit.

Let P be the plastic projection: the impulses that stop every contact from closing, and no more. With v the
velocities where the pairs stopped, the result is (1 - ε) P(v) + ε w. The share ε is the least that any
contact's restitutions have left. The elastic outcome w is p + s P(p - v₀), where p is P(v₀) of the velocities
before the instant, without friction, and s restores their energy.
"""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.triples import along, dot, greater, lesser, nought
from verimove.space.contact import island
from verimove.space.contact.records import SolverContext
from verimove.space.contact.rows import closing_speed, slip_of
from verimove.space.contact.solver import solve
from verimove.space.engine.records import INERTIA, NEVER

# the fewer only among losses, which will damp what is left
_SWEEPS = 4000
_STEP_SWEEPS = 400
# of the blow's speed
_ERROR = 1e-12
_STEP_ERROR = 1e-7
_NEGLIGIBLE = 1e-9  # a share of either outcome
_TRAPPED = 1e-12  # of the energy of the blow: with no more than this in P(p - v₀), nothing can rebound


@inline
def _power(base: float, exponent: int) -> float:
    """By squaring, since each system's C library would give other bits."""
    result = 1.0
    while exponent:
        result *= base if exponent & 1 else 1.0
        base = base * base
        exponent = exponent >> 1
    return result


@kernel
def _project(ctx: SolverContext) -> None:
    """From the rows' rates. Only the rows in touch take part."""
    error = (_STEP_ERROR if ctx.step else _ERROR) * ctx.blow
    for at in range(ctx.count):
        row = ctx.rows[at]
        impact = ctx.impacts[at]
        row.force.value = nought()
        row.per_error = 1.0 / (row.mass * error)
        if not (ctx.touches[at].reached and (impact.touching or impact.hits)):
            row.sinking = NEVER
    solve(ctx, _STEP_SWEEPS if ctx.step and not _is_lossless(ctx) else _SWEEPS)


@inline
def _take_rates(ctx: SolverContext, from_rest: bool) -> None:
    """Make the rows' rates those after the responses, or those of the responses alone."""
    for place in range(ctx.reached_count):
        at = ctx.reached[place]
        row = ctx.rows[at]
        row.sinking = 0.0 if from_rest else row.sinking
        row.sinking, row.slipping = -closing_speed(ctx, at), slip_of(ctx, at)


@kernel
def _plastic(ctx: SolverContext, share: float) -> None:
    """Leave `share` of P(v) in the members' totals."""
    for at in range(1, ctx.e.members + 1):
        ctx.members[at].total_move = ctx.responses[at].move
        ctx.members[at].total_rim = ctx.responses[at].rim
    if share:
        _take_rates(ctx, False)
        _project(ctx)
    for at in range(1, ctx.e.members + 1):
        member = ctx.members[at]
        response = ctx.responses[at]
        member.total_move = (member.total_move + response.move) * share
        member.total_rim = (member.total_rim + response.rim) * share
    for place in range(ctx.reached_count):
        row = ctx.rows[ctx.reached[place]]
        impact = ctx.impacts[ctx.reached[place]]
        impact.impulse = share * (impact.impulse + dot(row.force.value, row.normal)) if share else 0.0


@inline
def _restoring(lost: float, mixed: float, rebound: float) -> float:
    """The s for which p + s·d has more energy than p by `lost`, from p·d and d·d in the mass metric."""
    return (math.sqrt(mixed * mixed + rebound * greater(lost, 0.0)) - mixed) / rebound


@kernel
def _elastic(ctx: SolverContext, share: float) -> None:
    """Add `share` of w to the members' totals."""
    e = ctx.e
    for place in range(ctx.reached_count):
        row = ctx.rows[ctx.reached[place]]
        row.sinking = ctx.touches[ctx.reached[place]].rate
        row.friction = 0.0
    _project(ctx)
    for at in range(1, e.members + 1):
        ctx.members[at].stopping = ctx.responses[at].move
    for place in range(ctx.reached_count):
        row = ctx.rows[ctx.reached[place]]
        ctx.impacts[ctx.reached[place]].stopping = dot(row.force.value, row.normal)
    _take_rates(ctx, True)
    _project(ctx)
    lost = blow = mixed = rebound = 0.0  # each twice an energy
    for at in range(1, e.members + 1):
        (ball, _) = island.member(e, at)
        stopping = ctx.members[at].stopping
        stopped = ball.velocity + stopping
        back = stopping + ctx.responses[at].move
        lost -= ball.mass * dot(stopping, ball.velocity + stopped)
        blow += ball.mass * dot(stopping, stopping)
        mixed = mixed + ball.mass * dot(stopped, back)
        rebound = rebound + ball.mass * dot(back, back)
    size = _restoring(lost, mixed, rebound) if rebound > _TRAPPED * blow else 0.0
    for at in range(1, e.members + 1):
        member = ctx.members[at]
        change = along(member.stopping, member.stopping + ctx.responses[at].move, size)
        member.total_move = along(member.total_move, change, share)
    for place in range(ctx.reached_count):
        row = ctx.rows[ctx.reached[place]]
        impact = ctx.impacts[ctx.reached[place]]
        impact.impulse += share * (
            impact.stopping + size * (impact.stopping + dot(row.force.value, row.normal))
        )


@inline
def _harmless_share(ctx: SolverContext) -> float:
    """Of the totals. Friction that has not converged could leave more energy than there was."""
    linear = square = 0.0
    for at in range(1, ctx.e.members + 1):
        (ball, traits) = island.member(ctx.e, at)
        member = ctx.members[at]
        move = member.total_move
        rim = member.total_rim
        linear += 2.0 * ball.mass * (dot(move, ball.velocity) + INERTIA * ball.radius * dot(rim, traits.spin))
        square += ball.mass * (dot(move, move) + INERTIA * dot(rim, rim))
    return greater(-linear / square, 0.0) if linear + square > 0.0 and not ctx.driven else 1.0


@kernel
def finish(ctx: SolverContext) -> None:
    """Replace the responses by the result. Under a moving obstacle it is plastic, as no energy is defined."""
    elastic = 0.0 if ctx.driven else 1.0
    resists = ctx.resists
    for place in range(ctx.reached_count):
        impact = ctx.impacts[ctx.reached[place]]
        elastic = lesser(elastic, _power(impact.restitution, impact.hits))
    elastic = elastic if elastic > _NEGLIGIBLE else 0.0
    ctx.resists = False
    ctx.stiff = True
    _plastic(ctx, 1.0 - elastic)
    if elastic:
        _elastic(ctx, elastic)
    ctx.resists, ctx.stiff, share = resists, False, _harmless_share(ctx)
    for at in range(1, ctx.e.members + 1):
        member = ctx.members[at]
        response = ctx.responses[at]
        response.move = member.total_move * share
        response.rim = member.total_rim * share
    for place in range(ctx.reached_count):
        ctx.rows[ctx.reached[place]].sinking = ctx.touches[ctx.reached[place]].rate


@inline
def _stays_shut(ctx: SolverContext, at: int) -> bool:
    """Whether the pair is pressed together, and parts too slowly to get out of touch."""
    touch = ctx.touches[at]
    impact = ctx.impacts[at]
    pressed = touch.loaded or (impact.touching and dot(ctx.rows[at].normal, touch.pull) < 0.0)
    return not ctx.step and pressed and -closing_speed(ctx, at) <= impact.restitution_threshold


@inline
def _is_lossless(ctx: SolverContext) -> bool:
    lossless = not (ctx.driven or ctx.has_supports)
    for place in range(ctx.reached_count):
        at = ctx.reached[place]
        lossless &= ctx.rows[at].elastic or not ctx.impacts[at].hits
    return lossless


@inline
def _has_lost(ctx: SolverContext) -> bool:
    lost = blow = 0.0
    for at in range(1, ctx.e.members + 1):
        (ball, _) = island.member(ctx.e, at)
        change = ctx.responses[at].move
        lost -= ball.mass * dot(change, along(change, ball.velocity, 2.0))
        blow += ball.mass * dot(change, change)
    return lost > _TRAPPED * blow


@kernel
def would_lose_rebound(ctx: SolverContext) -> bool:
    """Whether elastic impacts have left energy in a pair that stays shut, as a heavy ball on a floor does."""
    loses = False
    for place in range(ctx.reached_count):
        at = ctx.reached[place]
        loses |= (
            ctx.rows[at].elastic
            and _stays_shut(ctx, at)
            and -closing_speed(ctx, at) > ctx.impacts[at].threshold
        )
    return loses and _is_lossless(ctx)


@kernel
def restore_energy(ctx: SolverContext) -> None:
    """After elastic impacts: what is trapped, or left in pairs that stay shut, goes to the pairs that part.

    With u the velocities once those pairs are stopped, the result is u + s (u + P(-u)).
    """
    if not (would_lose_rebound(ctx) or (_is_lossless(ctx) and _has_lost(ctx))):
        return
    e = ctx.e
    resists = ctx.resists
    ctx.resists = False
    ctx.stiff = True
    for place in range(ctx.reached_count):
        at = ctx.reached[place]
        ctx.rows[at].least = -NEVER if _stays_shut(ctx, at) else 0.0
        ctx.rows[at].friction = 0.0
    _plastic(ctx, 1.0)
    for place in range(ctx.reached_count):
        ctx.rows[ctx.reached[place]].sinking = closing_speed(ctx, ctx.reached[place])
    _project(ctx)
    lost = mixed = rebound = 0.0
    for at in range(1, e.members + 1):
        (ball, _) = island.member(e, at)
        change = ctx.members[at].total_move
        back = ctx.responses[at].move
        lost -= ball.mass * dot(change, along(change, ball.velocity, 2.0))
        mixed += ball.mass * dot(ball.velocity + change, back)
        rebound += ball.mass * dot(back, back)
    size = _restoring(lost, mixed, rebound) if rebound > _TRAPPED * abs(lost) else 0.0
    for at in range(1, e.members + 1):
        member = ctx.members[at]
        response = ctx.responses[at]
        response.move = along(member.total_move, response.move, size)
        response.rim = member.total_rim
    for place in range(ctx.reached_count):
        row = ctx.rows[ctx.reached[place]]
        impact = ctx.impacts[ctx.reached[place]]
        impact.impulse += size * dot(row.force.value, row.normal)
        row.sinking = ctx.touches[ctx.reached[place]].rate
        row.least = 0.0
    ctx.resists = resists
    ctx.stiff = False
