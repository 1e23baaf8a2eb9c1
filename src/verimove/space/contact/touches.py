"""How a pair moves at its point of contact."""

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import along, cross, dot, extent, lesser, norm, nought
from verimove.space.contact.island import free_pull, is_dormant, traits_at
from verimove.space.contact.records import SolverContext, Touch
from verimove.space.contact.rows import flat
from verimove.space.engine.gauge import Gauge, aim, least_radius, measure, turning
from verimove.space.engine.materials import material
from verimove.space.engine.motion import Pose, history, pose
from verimove.space.engine.records import (
    FRICTION,
    NEVER,
    ROLLING,
    SPINNING,
    Engine,
    PersistentContact,
)

_NUDGE = 1e-5  # radians, over which the acceleration of a turning part is taken


@inline
def measure_contact(e: Engine, g: Gauge, contact: PersistentContact, time: float) -> None:
    aim(e, g, contact.a, contact.partner)
    g.image = contact.image
    measure(e, g, time, 0.0)
    if g.side < 0.0:  # the gauge gives only a bound on a tether's slack
        g.gap = g.reach - norm(g.apart)
        g.rate = dot(g.normal, g.velocity)


@inline
def _drive(e: Engine, slot: int, now: Pose, time: float) -> tuple[Triple, Triple, float]:
    """A body's free acceleration and that of its spin, and the spins that carry it."""
    traits = traits_at(e, slot)
    if traits.parent:
        return _drive_of_part(e, slot, now, time)
    return nought() if is_dormant(traits) else free_pull(traits), nought(), 0.0


@kernel
def _drive_of_part(e: Engine, slot: int, now: Pose, time: float) -> tuple[Triple, Triple, float]:
    _, rate = history(e, slot)
    if rate == 0.0:
        return now.pull, nought(), 0.0
    before = local(Pose)
    after = local(Pose)
    early = time - _NUDGE / rate
    late = time + _NUDGE / rate
    pose(e, slot, early, 0.0, before, False)
    pose(e, slot, late, 0.0, after, False)
    return (
        (after.velocity - before.velocity) / (late - early),
        (after.spin - before.spin) / (late - early),
        rate,
    )


@kernel
def describe(e: Engine, g: Gauge, touch: Touch, time: float) -> None:
    """From a gauge of that time."""
    normal = g.normal
    turn = turning(g)
    solid = g.side > 0.0
    a = e.balls[g.a]
    b = e.balls[g.b]
    pull_a, whirl_a, rate_a = _drive(e, g.a, g.first, time)
    pull_b, whirl_b, rate_b = _drive(e, g.b, g.second, time)
    touch.gap, touch.rate, touch.size, touch.speed = g.gap, g.rate, least_radius(e, g), norm(g.velocity)
    touch.turning = turn
    touch.curvature = g.curvature
    touch.axis = g.axis
    touch.pull = pull_a - pull_b
    touch.steering = rate_a + rate_b
    touch.sinking = dot(normal, touch.pull) + dot(turn, g.velocity)
    other = g.first if a.mass == NEVER else g.second
    touch.drive = pull_a if a.mass == NEVER else -pull_b
    touch.driven = (
        NEVER in (a.mass, b.mass) and extent(other.velocity) + extent(other.pull) + other.wobble > 0.0
    )
    if NEVER in (a.mass, b.mass) and solid and extent(other.spin) and material(e, g.a, g.partner, FRICTION):
        touch.steering += norm(other.spin)  # its surface turns under the contact
    if not solid:
        touch.slip = touch.slipping = touch.roll = touch.rolling = nought()
        touch.twist = touch.twisting = 0.0
        return
    rim = g.first.spin * a.radius + g.second.spin * b.radius
    spin = g.first.spin - g.second.spin
    rim_rate = whirl_a * a.radius + whirl_b * b.radius
    whirl = whirl_a - whirl_b
    touch.slip = flat(g.velocity - cross(rim, normal), normal)
    touch.slipping = flat(touch.pull - cross(rim_rate, normal) - cross(rim, turn), normal)
    touch.twist = dot(spin, normal)
    touch.twisting = dot(whirl, normal) + dot(spin, turn)
    touch.roll, touch.rolling = flat(spin, normal), along(flat(whirl, normal), turn, -touch.twist)


@inline
def lever(e: Engine, g: Gauge) -> float:
    """Of the resistances between solids."""
    a = e.balls[g.a].radius
    b = e.balls[g.b].radius
    return a * b / (a + b) if g.b else a


@kernel
def set_up(ctx: SolverContext, at: int, g: Gauge) -> None:
    """The parts of a row that no stage changes, but for the normal."""
    e = ctx.e
    row = ctx.rows[at]
    rolling_row = ctx.rolling_rows[at]
    row.a, row.b, row.normal = traits_at(e, g.a).member, traits_at(e, g.b).member, g.normal
    row.mass = 1.0 / (ctx.responses[row.a].per_mass + ctx.responses[row.b].per_mass)
    row.friction = material(e, g.a, g.partner, FRICTION) if g.side > 0.0 else 0.0
    row.least = row.grip = 0.0
    if ctx.resists:
        rolling_row.rolling_share = lesser(material(e, g.a, g.partner, ROLLING), row.friction)
        rolling_row.twisting_share = material(e, g.a, g.partner, SPINNING)
        rolling_row.rolling_grip = rolling_row.twisting_grip = rolling_row.lever = 0.0
        rolling_row.torque.value = nought()
        if g.side > 0.0 and rolling_row.rolling_share + rolling_row.twisting_share > 0.0:
            rolling_row.lever = lever(e, g)


@inline
def start_from(ctx: SolverContext, at: int, remembered: bool, error: float) -> None:
    """From the contact's last forces, or from none. `error` is the tolerance of the rates."""
    row = ctx.rows[at]
    contact = ctx.e.contacts[ctx.touches[at].contact]
    row.force.value = contact.force if remembered else nought()
    row.per_error = 1.0 / (row.mass * error)
    if row.friction == 0.0:  # what a turned normal leaves across it would never be taken back from the spin
        row.force.value = row.normal * dot(row.force.value, row.normal)
    if ctx.resists and ctx.rolling_rows[at].lever > 0.0:
        ctx.rolling_rows[at].torque.value = contact.torque if remembered else nought()


@inline
def set_rates(
    ctx: SolverContext, at: int, sinking: float, slipping: Triple, rolling: Triple, twisting: float
) -> None:
    ctx.rows[at].sinking = sinking
    ctx.rows[at].slipping = slipping
    if ctx.resists:
        ctx.rolling_rows[at].rolling = rolling
        ctx.rolling_rows[at].twisting = twisting


@inline
def is_loaded(contact: PersistentContact) -> bool:
    return extent(contact.force) > 0.0
