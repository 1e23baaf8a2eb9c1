"""How closely a pile's step is solved: the solver's tolerance, and its sweeps."""

from verimove.compiled import inline, kernel
from verimove.lowlevel.triples import greater
from verimove.space.contact.records import SolverContext
from verimove.space.contact.solver import HUGE, has_contrast, solve

ERROR = 3e-6  # of the solver, in radii; also the lift by which that may raise the energy
# a fall, in radii, whose energy allows the usual error; the least share of that
_LIVELY = 4.0
_FINEST = 1e-3
_COARSENING = 20  # the most by which that least share grows with the count of contacts
_QUIET = 0.05  # a fineness below which an elastic pile is solved to the end
_QUIET_SWEEPS = 500
_COLD_SWEEPS = 5000
_SWEEPS = 1000
_LEAST_SWEEPS = 8
_VISITS = 8000
_ROUGH_VISITS = 1500  # where friction has much energy to take, and so hides the error
_ROW = 3  # contacts for each body, up to which a pile may be a row on a floor
_USUAL_ROWS = 6  # for each body, at the most
MANY = 800  # contacts, from which the solver is given fewer sweeps


@inline
def _is_slender(ctx: SolverContext) -> bool:
    """As a column or a chain is, whose errors add up along it, and whose sweeps are cheap."""
    return ctx.count <= MANY and 4 * ctx.count <= (4 * _ROW if ctx.pushed else 5) * ctx.e.members


@inline
def _needs_convergence(ctx: SolverContext) -> bool:
    """Whatever the solver left undone would ring for ever in an elastic pile that hardly moves.

    In a row that is pushed it would add up to a speed, and no test of the energy could tell.
    """
    if ctx.pushed:
        return ctx.count <= min(MANY, _ROW * ctx.e.members)
    return ctx.elastic and ctx.fineness < _QUIET


@inline
def _is_cold(ctx: SolverContext) -> bool:
    """Whether most members have no forces from which to start."""
    loaded = 0
    for at in range(ctx.count):
        loaded += ctx.touches[at].loaded
    return 2 * loaded < ctx.e.members


@inline
def _sweeps(ctx: SolverContext) -> int:
    if _needs_convergence(ctx):
        return _COLD_SWEEPS if _is_cold(ctx) else _QUIET_SWEEPS // (1 + ctx.count // HUGE)
    visits = _VISITS
    if _is_slender(ctx):
        visits = 5 * _VISITS
    elif ctx.rough and ctx.fineness == 1.0:
        visits = _ROUGH_VISITS
    return min(max(visits // (ctx.count + 1), _LEAST_SWEEPS), _SWEEPS)


@inline
def fineness(ctx: SolverContext, size: float) -> float:
    """The energy with which the solver's error lifts a pile must be small beside that of its motion.

    Friction takes away more than that, unless a heavy body's share of it goes to a light one.
    """
    weight = _LIVELY * ctx.mass * ctx.pull * size
    damped = not ctx.elastic and (ctx.count > MANY or (ctx.rough and not has_contrast(ctx, ctx.e.members)))
    if ctx.peak >= weight or damped:
        return 1.0
    return greater(ctx.peak / weight, _FINEST * min(1 + ctx.count // MANY, _COARSENING))


@inline
def tolerance(ctx: SolverContext) -> float:
    """Errors add up along a slender pile, and over the contacts of a body that has very many."""
    crowding = greater(ctx.count / (_USUAL_ROWS * ctx.e.members), 1.0)
    return ERROR * ctx.fineness / (crowding * crowding + ctx.count * ctx.count * _is_slender(ctx))


@kernel
def solve_round(ctx: SolverContext, round: int) -> bool:
    """Each round has twice the sweeps of the last. Returns whether it has converged."""
    ctx.stiff = _needs_convergence(ctx)
    converged = solve(ctx, _sweeps(ctx) << round) <= 1.0
    ctx.stiff = False
    return converged
