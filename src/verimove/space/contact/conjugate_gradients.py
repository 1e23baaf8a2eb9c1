"""Conjugate gradients on the forces that are inside their limits.

Gauss-Seidel passes a heavy body's weight through a light one only at the ratio of their masses a sweep.
Conjugate gradients need about as many steps as there are such forces, whatever the masses.
"""

import math

from verimove.compiled import apart, inline
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import along, dot, greater, lesser, norm, nought
from verimove.space.contact import elimination
from verimove.space.contact.records import Row, SolverContext
from verimove.space.contact.rows import closing_speed, flat, push, slip_of
from verimove.space.contact.touches import is_loaded
from verimove.space.engine import costs
from verimove.space.engine.records import ACROSS, INERTIA, NEVER

# the directions in which a row's force is free
_HELD = 0
_NORMAL = 1
_STICKING = 3
_INSIDE = 1.0 - 1e-9  # of the friction cone
_CONVERGED = 0.25  # of the tolerance
_SINGULAR = 1e-11  # of a direction's own stiffness: one that moves the bodies less only wedges them


@inline
def _free_rows(ctx: SolverContext, chained: bool) -> None:
    """In a chain, also those that were loaded before, which sweeps would bring in one at a time."""
    for at in range(ctx.count):
        row = ctx.rows[at]
        load = dot(row.force.value, row.normal)
        sticks = norm(flat(row.force.value, row.normal)) < _INSIDE * (row.friction * load + row.grip)
        pushes = load > row.least or (chained and is_loaded(ctx.e.contacts[ctx.touches[at].contact]))
        row.free = _HELD if not (pushes and row.sinking < NEVER) else _STICKING if sticks else _NORMAL


@inline
def _residuals(ctx: SolverContext) -> tuple[float, float]:
    """Leave in each row the change that it would make alone. Returns their energy, and the worst error."""
    energy = worst = 0.0
    for at in range(ctx.count):
        row = ctx.rows[at]
        if row.free:
            closing = closing_speed(ctx, at)
            slip = slip_of(ctx, at) if row.free == _STICKING else nought()
            row.force.change = along(row.normal * closing, slip, -ACROSS) * row.mass
            energy += row.mass * (closing * closing + ACROSS * dot(slip, slip))
            worst = greater(worst, norm(row.force.change) * row.per_error)
    return energy, worst


@inline
def _room(row: Row, direction: Triple) -> float:
    """How far its force can go that way and stay within its limits."""
    load = dot(row.force.value, row.normal)
    rise = dot(direction, row.normal)
    room = (row.least - load) / rise if rise < 0.0 else NEVER
    if row.free != _STICKING:
        return room
    shear = flat(row.force.value, row.normal)
    turn = flat(direction, row.normal)
    limit = row.friction * greater(load, 0.0) + row.grip
    widening = row.friction * rise
    spare = greater(limit * limit - dot(shear, shear), 0.0)
    closing = dot(shear, turn) - limit * widening
    discriminant = closing * closing + spare * (dot(turn, turn) - widening * widening)
    reach = closing + math.sqrt(discriminant) if discriminant >= 0.0 else 0.0
    return lesser(room, spare / reach if reach > 0.0 else NEVER)


@inline
def _try_direction(ctx: SolverContext, members: int, share: float) -> tuple[float, float, int]:
    """Returns the new direction's stiffness, or 0; how far it can go; and the row that stops it."""
    trials = ctx.trials
    own = 0.0
    room = NEVER
    first = -1
    for at in range(members + 1):
        trials[at].move = trials[at].rim = nought()
        trials[at].per_mass = ctx.responses[at].per_mass
    for at in range(ctx.count):
        row = ctx.rows[at]
        if row.free:
            direction = row.force.direction = (
                along(row.force.change, row.force.direction, share) if share else row.force.change
            )
            push(trials[row.a], trials[row.b], row.normal, direction, row.free == _STICKING)
            own = own + dot(direction, direction) / row.mass
            allowed = _room(row, direction)
            room, first = (allowed, at) if allowed < room else (room, first)
    stiffness = 0.0
    for at in range(1, members + 1):
        trial = trials[at]
        if trial.per_mass:
            stiffness += (dot(trial.move, trial.move) + INERTIA * dot(trial.rim, trial.rim)) / trial.per_mass
    return stiffness if stiffness > _SINGULAR * own else 0.0, room, first


@inline
def _hold(ctx: SolverContext, first: int) -> None:
    """That row, and any other that is at a limit and was to go past it."""
    for at in range(ctx.count):
        row = ctx.rows[at]
        if row.free and (at == first or _room(row, row.force.direction) <= 0.0):
            row.free = _NORMAL if row.free == _STICKING else _HELD


@apart
def descend(ctx: SolverContext, members: int, steps: int) -> int:
    """From the end of a sweep. Returns how many of the steps it took.

    A force that comes to a limit is held there, and the descent starts again.
    """
    chained = elimination.is_chain(ctx)
    before = 0.0
    _free_rows(ctx, chained)
    for step in range(steps):
        energy, worst = _residuals(ctx)
        if not worst > _CONVERGED:
            return step
        if chained:
            if not before:
                elimination.factor(ctx, members)
            energy += elimination.improve_changes(ctx, members)
        stiffness, room, first = _try_direction(ctx, members, energy / before if before else 0.0)
        ctx.e.work += 2 * costs.VISIT * ctx.count
        ctx.work += 2 * costs.VISIT * ctx.count
        if not stiffness:
            return step
        length = lesser(energy / stiffness, room)
        for at in range(ctx.count):
            force = ctx.rows[at].force
            force.value = along(force.value, force.direction, length) if ctx.rows[at].free else force.value
        for at in range(1, members + 1):
            response = ctx.responses[at]
            trial = ctx.trials[at]
            response.move, response.rim = (
                along(response.move, trial.move, length),
                along(response.rim, trial.rim, length),
            )
        before = energy
        if length == room:
            _hold(ctx, first)
            before = 0.0
    return steps
