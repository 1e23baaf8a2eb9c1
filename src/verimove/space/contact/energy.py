"""The work that the forces of a pile's step do, and scaling them so that they make no energy."""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.triples import along, dot, greater, lesser
from verimove.space.contact import island
from verimove.space.contact.budget import USUAL_TURN
from verimove.space.contact.convergence import ERROR
from verimove.space.contact.records import SolverContext
from verimove.space.contact.solver import scale
from verimove.space.engine.records import INERTIA

_SHORT = 4.0  # times shorter than usual
# of the pile's peak energy, by which the energy may dip within a step
_SAG = 5e-6
_ELASTIC_SAG = 1e-5
_FLOOR = 0.3  # of the work that the solver's error may do: a dip that is always allowed
_RINGING = 1e-7  # of the peak energy
_MOST_REPAYING = 1.5  # times the forces that do no work


@kernel
def _work(ctx: SolverContext, time: float, falls: bool) -> tuple[float, float, float]:
    """That of the responses, acting for a time: its linear and square terms, and what the solver may add."""
    error = ctx.fineness * lesser(ERROR, 3.0 * ctx.e.scene_turn * ctx.e.scene_turn)
    linear = 0.0
    square = 0.0
    allowed = error * ctx.burden
    for at in range(1, ctx.e.members + 1):
        (ball, traits) = island.member(ctx.e, at)
        response = ctx.responses[at]
        velocity = along(ball.velocity, island.free_pull(traits), 0.5 * time * falls)
        move = response.move
        rim = response.rim
        weight = ball.mass * time
        linear += weight * (dot(move, velocity) + INERTIA * ball.radius * dot(rim, traits.spin))
        square += 0.5 * weight * time * (dot(move, move) + INERTIA * dot(rim, rim))
        velocity = along(velocity, move, 0.5 * time)
        allowed += ball.mass * error * (ctx.pull * ball.radius + 1e-3 * dot(velocity, velocity))
    return linear, square, allowed


@inline
def pace_of(ctx: SolverContext, step: float) -> float:
    """A step that is far shorter than usual mends less, or its forces and its errors would grow."""
    return lesser((_SHORT * step / ctx.longest) ** 2, 1.0)


@kernel
def harmless_share(ctx: SolverContext, time: float, falls: bool, errors: float) -> float:
    """How much of the responses does no more work than so many times the solver's error."""
    linear, square, allowed = _work(ctx, time, falls)
    allowed *= errors * (pace_of(ctx, time) if falls else 1.0)
    if linear + square <= allowed or ctx.pushed:
        return 1.0
    return (math.sqrt(linear * linear + 4.0 * square * allowed) - linear) / (2.0 * square)


@inline
def conserve(ctx: SolverContext, time: float, falls: bool) -> None:
    """Scale the forces of an elastic pile so that together they do no work, converged or not.

    Those of a step also take back what the last one had done, if an event cut it short.
    """
    linear, square, _ = _work(ctx, time, falls)
    if square > 0.0 and not ctx.pushed:
        share = greater(-linear / square, 0.0)
        repaid = -ctx.debt * falls / square
        repaying = 0.5 * (share + math.sqrt(greater(share * share + 4.0 * repaid, 0.0)))
        scale(ctx, lesser(repaying, _MOST_REPAYING * share))


@inline
def curve_of(ctx: SolverContext, at: int, step: float) -> float:
    """By which the far side of a tether comes back to meet a path along its tangent, in a step."""
    touch = ctx.touches[at]
    return 0.5 * step * step * greater(dot(ctx.rows[at].normal, touch.pull) - touch.sinking, 0.0)


@kernel
def sag(ctx: SolverContext, step: float) -> float:
    """How far the energy dips in the middle of the step, over what is allowed.

    A force that turns a velocity first takes from it and then gives back. Among losses, only tethers do that.
    """
    linear, _, error = _work(ctx, step, False)
    peak = ctx.peak * greater(ctx.e.scene_turn / USUAL_TURN, 1.0) ** 2
    if ctx.elastic and not ctx.pushed:
        return 0.25 * abs(linear) / (_ELASTIC_SAG * peak + _FLOOR * error)
    dip = 0.0
    for at in range(ctx.count):
        dip += 0.25 * dot(ctx.rows[at].force.value, ctx.rows[at].normal) * curve_of(ctx, at, step)
    return dip / (_SAG * peak + _FLOOR * error)


@kernel
def rings(ctx: SolverContext) -> bool:
    """Whether loaded elastic contacts hold energy in their rates, which pieces would take for error."""
    energy = 0.0
    for at in range(ctx.count if ctx.elastic else 0):
        energy += ctx.rows[at].mass * ctx.touches[at].rate ** 2 * ctx.touches[at].loaded
    return energy > _RINGING * ctx.peak
