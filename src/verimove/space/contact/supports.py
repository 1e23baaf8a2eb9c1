"""An impact that drives a body into its support, such as a pool ball's into the cloth.

A *support* is a loaded contact of restitution 0 with something immovable. It cannot wait its turn: its
friction acts while the impact lasts. So the impulse is raised in increments (Darboux and Keller), with the
supports solved at each, until the rebound has given back restitution² of the work of compression (Stronge).
"""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import copy, view
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import along, dot, nought
from verimove.space.contact.records import MOST_SUPPORTS, SolverContext
from verimove.space.contact.rows import closing_speed, slip_of
from verimove.space.contact.solver import solve_members
from verimove.space.engine import contacts
from verimove.space.engine.records import NEVER

_COMPRESSION = 24  # increments, each of which takes an equal share off the closing speed
_MOST_INCREMENTS = 4 * _COMPRESSION
_SWEEPS = 400
_ERROR = 8.0  # tolerances of an increment, by which its last sweep may change it


@inline
def _list_supports(ctx: SolverContext, at: int, impulse: Triple, rows: SolverContext) -> bool:
    """Put the pair's row and its supports' in `rows.reached`. Says if the impulse would close one."""
    e = ctx.e
    pair = ctx.rows[at]
    contact = ctx.e.contacts[ctx.touches[at].contact]
    driven = False
    rows.reached[0] = at
    rows.count = 1
    for slot, member, side in ((contact.a, pair.a, 1.0), (contact.b, pair.b, -1.0)):
        number = contacts.first(e, slot) if e.balls[slot].mass < NEVER else 0
        while number and rows.count <= MOST_SUPPORTS:
            other = e.contacts[number].row
            impact = ctx.impacts[other]
            row = ctx.rows[other]
            if impact.supports and other != at and -closing_speed(ctx, other) <= impact.restitution_threshold:
                pressed = (
                    dot(impulse, row.normal) * ctx.responses[member].per_mass * (-side if row.a else side)
                )
                driven |= closing_speed(ctx, other) + pressed > impact.threshold
                rows.reached[rows.count] = other
                rows.count += 1
            number = contacts.after(e, number, slot)
    return driven


@inline
def _set_up(ctx: SolverContext, rows: SolverContext, error: float) -> None:
    """The pair's bodies become members 1 and 2 of the small solver."""
    pair = ctx.rows[rows.reached[0]]
    copy(rows.responses[1], ctx.responses[pair.a])
    copy(rows.responses[2], ctx.responses[pair.b])
    for place in range(rows.count):
        row = rows.rows[place]
        source = ctx.rows[rows.reached[place]]
        row.a = 0 if not source.a else 1 if source.a == pair.a else 2
        row.b = 0 if not source.b else 1 if source.b == pair.a else 2
        row.normal = source.normal
        row.mass = source.mass
        row.friction = source.friction
        row.force.value = nought()
        row.least = 0.0
        row.grip = 0.0
        row.per_error = 1.0 / (row.mass * error)


@inline
def _solve_increment(ctx: SolverContext, rows: SolverContext, target: float, done: int) -> bool:
    """So that the pair's rate becomes `target`. The impulses of the last two give a close first guess."""
    for place in range(rows.count):
        row = rows.rows[place]
        at = rows.reached[place]
        earlier = rows.impacts[place]
        last = row.force.value
        if done > 1:
            row.force.value = last * 2.0 - earlier.change_a
        earlier.change_a = last
        row.sinking, row.slipping = -closing_speed(ctx, at), slip_of(ctx, at)
    rows.rows[0].sinking -= target
    return solve_members(rows, 2, _SWEEPS) <= 1.0


@inline
def _apply(ctx: SolverContext, rows: SolverContext, share: float) -> None:
    at = rows.reached[0]
    pair = ctx.rows[at]
    for member, own in ((pair.a, 1), (pair.b, 2)):
        if member:
            response = ctx.responses[member]
            found = rows.responses[own]
            response.move, response.rim = (
                along(response.move, found.move, share),
                along(response.rim, found.rim, share),
            )
    ctx.impacts[at].impulse += share * dot(rows.rows[0].force.value, pair.normal)


@kernel
def strike(ctx: SolverContext, at: int, impulse: Triple, restitution: float) -> int:
    """Carry out the pair's impact if its ordinary `impulse` would press a support. Returns the increments."""
    rows = view(SolverContext, ctx.supported)
    closing = closing_speed(ctx, at)
    if not (ctx.has_supports and _list_supports(ctx, at, impulse, rows)):
        return 0
    change = closing / _COMPRESSION
    stored = 0.0
    done = 0
    _set_up(ctx, rows, _ERROR * ctx.e.scene_turn * ctx.e.scene_turn * change)
    while done < (_MOST_INCREMENTS if restitution else _COMPRESSION):
        rate = (done - _COMPRESSION) * change
        if not _solve_increment(ctx, rows, rate + change, done):  # it is wedged, and can go no further
            break
        load = dot(rows.rows[0].force.value, rows.rows[0].normal)
        done = done + 1
        work = load * (rate + 0.5 * change)
        if done > _COMPRESSION and work >= stored:
            _apply(ctx, rows, (math.sqrt(rate * rate + 2.0 * change * stored / load) - rate) / change)
            break
        stored -= work * (restitution * restitution if done <= _COMPRESSION else 1.0)
        _apply(ctx, rows, 1.0)
    ctx.work = ctx.work + rows.work
    rows.work = 0
    return done
