"""Conjugate gradients on the forces that are inside their limits.

Gauss-Seidel passes a heavy body's weight through a light one only at the ratio of their masses a sweep.
Conjugate gradients need about as many steps as there are such forces, whatever the masses.
"""

import math

from verimove.compiled import apart, inline
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import along, dot, greater, lesser, norm, nought
from verimove.space.contact import elimination
from verimove.space.contact.records import Row, Workshop
from verimove.space.contact.rows import closing_speed, flat, push, slip_of
from verimove.space.contact.touches import is_loaded
from verimove.space.engine import costs
from verimove.space.engine.records import ACROSS, INERTIA, NEVER

_HELD, _NORMAL, _STICKING = 0, 1, 3  # the directions in which a row's force is free
_INSIDE = 1.0 - 1e-9  # of the friction cone
_CONVERGED = 0.25  # of the tolerance
_SINGULAR = 1e-11  # of a direction's own stiffness: one that moves the bodies less only wedges them


@inline
def _free_rows(w: Workshop, chained: bool) -> None:
    """In a chain, also those that were loaded before, which sweeps would bring in one at a time."""
    for at in range(w.count):
        row = w.rows[at]
        load = dot(row.force.value, row.normal)
        sticks = norm(flat(row.force.value, row.normal)) < _INSIDE * (row.friction * load + row.grip)
        pushes = load > row.least or (chained and is_loaded(w.e.bonds[w.touches[at].bond]))
        row.free = _HELD if not (pushes and row.sinking < NEVER) else _STICKING if sticks else _NORMAL


@inline
def _residuals(w: Workshop) -> tuple[float, float]:
    """Leave in each row the change that it would make alone. Returns their energy, and the worst error."""
    energy = worst = 0.0
    for at in range(w.count):
        row = w.rows[at]
        if row.free:
            closing = closing_speed(w, at)
            slip = slip_of(w, at) if row.free == _STICKING else nought()
            row.force.change = along(row.normal * closing, slip, -ACROSS) * row.mass
            energy += row.mass * (closing * closing + ACROSS * dot(slip, slip))
            worst = greater(worst, norm(row.force.change) * row.per_error)
    return energy, worst


@inline
def _room(row: Row, way: Triple) -> float:
    """How far its force can go that way and stay within its limits."""
    load, rise = dot(row.force.value, row.normal), dot(way, row.normal)
    room = (row.least - load) / rise if rise < 0.0 else NEVER
    if row.free != _STICKING:
        return room
    shear, turn = flat(row.force.value, row.normal), flat(way, row.normal)
    limit, widening = row.friction * greater(load, 0.0) + row.grip, row.friction * rise
    spare, closing = greater(limit * limit - dot(shear, shear), 0.0), dot(shear, turn) - limit * widening
    discriminant = closing * closing + spare * (dot(turn, turn) - widening * widening)
    reach = closing + math.sqrt(discriminant) if discriminant >= 0.0 else 0.0
    return lesser(room, spare / reach if reach > 0.0 else NEVER)


@inline
def _try_direction(w: Workshop, members: int, share: float) -> tuple[float, float, int]:
    """Returns the new direction's stiffness, or 0; how far it can go; and the row that stops it."""
    trials, own, room, first = w.trials, 0.0, NEVER, -1
    for at in range(members + 1):
        trials[at].move = trials[at].rim = nought()
        trials[at].per_mass = w.responses[at].per_mass
    for at in range(w.count):
        row = w.rows[at]
        if row.free:
            way = row.force.way = along(row.force.change, row.force.way, share) if share else row.force.change
            push(trials[row.a], trials[row.b], row.normal, way, row.free == _STICKING)
            own, allowed = own + dot(way, way) / row.mass, _room(row, way)
            room, first = (allowed, at) if allowed < room else (room, first)
    stiffness = 0.0
    for at in range(1, members + 1):
        trial = trials[at]
        if trial.per_mass:
            stiffness += (dot(trial.move, trial.move) + INERTIA * dot(trial.rim, trial.rim)) / trial.per_mass
    return stiffness if stiffness > _SINGULAR * own else 0.0, room, first


@inline
def _hold(w: Workshop, first: int) -> None:
    """That row, and any other that is at a limit and was to go past it."""
    for at in range(w.count):
        row = w.rows[at]
        if row.free and (at == first or _room(row, row.force.way) <= 0.0):
            row.free = _NORMAL if row.free == _STICKING else _HELD


@apart
def descend(w: Workshop, members: int, steps: int) -> int:
    """From the end of a sweep. Returns how many of the steps it took.

    A force that comes to a limit is held there, and the descent starts again.
    """
    chained, before = elimination.is_chain(w), 0.0
    _free_rows(w, chained)
    for step in range(steps):
        energy, worst = _residuals(w)
        if not worst > _CONVERGED:
            return step
        if chained:
            if not before:
                elimination.factor(w, members)
            energy += elimination.improve_changes(w, members)
        stiffness, room, first = _try_direction(w, members, energy / before if before else 0.0)
        w.e.work += 2 * costs.VISIT * w.count
        w.work += 2 * costs.VISIT * w.count
        if not stiffness:
            return step
        length = lesser(energy / stiffness, room)
        for at in range(w.count):
            force = w.rows[at].force
            force.value = along(force.value, force.way, length) if w.rows[at].free else force.value
        for at in range(1, members + 1):
            response, trial = w.responses[at], w.trials[at]
            response.move, response.rim = (
                along(response.move, trial.move, length),
                along(response.rim, trial.rim, length),
            )
        before = energy
        if length == room:
            _hold(w, first)
            before = 0.0
    return steps
