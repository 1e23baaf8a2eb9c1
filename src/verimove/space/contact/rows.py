"""How a contact's force moves its two bodies, and how their motion shows at the contact."""

import math

from verimove.compiled import inline
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import along, cross, dot
from verimove.space.contact.records import Response, SolverContext
from verimove.space.engine.records import INERTIA


@inline
def flat(vector: Triple, normal: Triple) -> Triple:
    return along(vector, normal, -dot(vector, normal))


@inline
def sinking_by(a: Response, b: Response, normal: Triple) -> float:
    return dot(a.move - b.move, normal)


@inline
def slipping_by(a: Response, b: Response, normal: Triple) -> Triple:
    """With a part along the normal, which is to be ignored."""
    return a.move - b.move - cross(a.rim + b.rim, normal)


@inline
def closing_speed(ctx: SolverContext, at: int) -> float:
    """Of a row whose rates are velocities, after the responses."""
    row = ctx.rows[at]
    return -row.sinking - sinking_by(ctx.responses[row.a], ctx.responses[row.b], row.normal)


@inline
def slip_of(ctx: SolverContext, at: int) -> Triple:
    """Likewise."""
    row = ctx.rows[at]
    return row.slipping + flat(
        slipping_by(ctx.responses[row.a], ctx.responses[row.b], row.normal), row.normal
    )


@inline
def spinning_by(a: Response, b: Response) -> Triple:
    return a.rim * a.per_radius - b.rim * b.per_radius


@inline
def inertia(a: Response, b: Response) -> float:
    """That a torque between them meets."""
    return INERTIA / (a.per_mass * a.per_radius**2 + b.per_mass * b.per_radius**2)


@inline
def push(a: Response, b: Response, normal: Triple, force: Triple, rubs: bool) -> None:
    a.move, b.move = along(a.move, force, a.per_mass), along(b.move, force, -b.per_mass)
    if rubs:
        twist = cross(force, normal) * (1.0 / INERTIA)
        a.rim, b.rim = along(a.rim, twist, a.per_mass), along(b.rim, twist, b.per_mass)


@inline
def turn(a: Response, b: Response, torque: Triple) -> None:
    a.rim = along(a.rim, torque, a.per_mass * a.per_radius / INERTIA)
    b.rim = along(b.rim, torque, -b.per_mass * b.per_radius / INERTIA)


@inline
def within(vector: Triple, limit: float) -> Triple:
    squared = dot(vector, vector)
    return vector * (limit / math.sqrt(squared)) if squared > limit * limit else vector
