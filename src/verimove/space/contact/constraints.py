"""The arithmetic of a constraint row: what a force does to two bodies, and what that does to their contact.

A body's *response* is the sum of what the rows' forces do to it.
"""

from verimove.compiled import inline
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import along, cross, dot, nought
from verimove.space.contact.context import BodyResponse, SolverContext
from verimove.space.motion import tangential
from verimove.space.state import INERTIA


@inline
def clear_response(response: BodyResponse) -> None:
    """Make it that of no force."""
    response.linear = nought()
    response.angular = nought()


@inline
def normal_response(a: BodyResponse, b: BodyResponse, normal: Triple) -> float:
    """What two responses add to the rate of a gap."""
    return dot(a.linear - b.linear, normal)


@inline
def slip_response(a: BodyResponse, b: BodyResponse, normal: Triple) -> Triple:
    """What they add to the slip. It has a part along the normal, which is to be ignored."""
    return a.linear - b.linear - cross(a.angular + b.angular, normal)


@inline
def spin_response(a: BodyResponse, b: BodyResponse) -> Triple:
    """What they add to the relative spin."""
    return a.angular * a.inverse_radius - b.angular * b.inverse_radius


@inline
def closing_speed(ctx: SolverContext, i: int) -> float:
    """How fast a row whose biases are velocities is closing, after the responses."""
    row = ctx.rows[i]
    return -row.normal_bias - normal_response(ctx.responses[row.a], ctx.responses[row.b], row.normal)


@inline
def slip_of(ctx: SolverContext, i: int) -> Triple:
    """The slip of such a row, after the responses."""
    row = ctx.rows[i]
    added = slip_response(ctx.responses[row.a], ctx.responses[row.b], row.normal)
    return row.tangent_bias + tangential(added, row.normal)


@inline
def reduced_inertia(a: BodyResponse, b: BodyResponse) -> float:
    """The moment of inertia that a torque between two members acts on."""
    return INERTIA / (a.inverse_mass * a.inverse_radius**2 + b.inverse_mass * b.inverse_radius**2)


@inline
def apply_force(a: BodyResponse, b: BodyResponse, normal: Triple, force: Triple, has_friction: bool) -> None:
    """Add a contact's force on `a`, and its opposite on `b`, to their responses."""
    linear_b = along(b.linear, force, -b.inverse_mass)  # loaded before the store, which might alias it
    a.linear = along(a.linear, force, a.inverse_mass)
    b.linear = linear_b
    if has_friction:
        twist = cross(force, normal) * (1.0 / INERTIA)
        angular_b = along(b.angular, twist, b.inverse_mass)
        a.angular = along(a.angular, twist, a.inverse_mass)
        b.angular = angular_b


@inline
def apply_torque(a: BodyResponse, b: BodyResponse, torque: Triple) -> None:
    """The same for a torque."""
    a.angular = along(a.angular, torque, a.inverse_mass * a.inverse_radius / INERTIA)
    b.angular = along(b.angular, torque, -b.inverse_mass * b.inverse_radius / INERTIA)
