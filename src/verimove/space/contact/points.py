"""How a pair moves at its point of contact, and setting up its constraint rows from that."""

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import along, cross, dot, extent, lesser, norm, nought
from verimove.space.codes import FRICTION, ROLLING, SPINNING
from verimove.space.contact.context import ConstraintRow, ContactPoint, SolverContext, contact_of
from verimove.space.contact.island import is_asleep
from verimove.space.motion import Kinematics, last_change_and_frame_spin, locate, tangential
from verimove.space.narrowphase import separation
from verimove.space.narrowphase.separation import Separation, material
from verimove.space.state import NEVER, PersistentContact, SimState, free_acceleration, traits_of

_DIFFERENCE_ANGLE = 1e-5  # radians, for the central difference that gives a turning part's acceleration


@inline
def measure_contact(state: SimState, pair: Separation, contact: PersistentContact, time: float) -> None:
    """Select and measure a contact's pair."""
    separation.select(state, pair, contact.a, contact.partner)
    pair.image = contact.image
    separation.measure(state, pair, time, 0.0)
    if pair.side < 0.0:  # `measure` gives only a bound on a tether's slack
        pair.gap = pair.reach - norm(pair.offset)
        pair.rate = dot(pair.normal, pair.velocity)


@inline
def _free_rates(state: SimState, slot: int, motion: Kinematics, time: float) -> tuple[Triple, Triple, float]:
    """A body's linear and angular acceleration with no contacts, and the angular speed of its frame."""
    traits = traits_of(state, slot)
    if traits.parent:
        return _part_rates(state, slot, motion, time)
    return nought() if is_asleep(traits) else free_acceleration(traits), nought(), 0.0


@kernel
def _part_rates(state: SimState, slot: int, motion: Kinematics, time: float) -> tuple[Triple, Triple, float]:
    _, frame_spin = last_change_and_frame_spin(state, slot)
    if frame_spin == 0.0:
        return motion.acceleration, nought(), 0.0
    before = local(Kinematics)
    after = local(Kinematics)
    early = time - _DIFFERENCE_ANGLE / frame_spin
    late = time + _DIFFERENCE_ANGLE / frame_spin
    locate(state, slot, early, 0.0, before, False)
    locate(state, slot, late, 0.0, after, False)
    interval = late - early
    return (after.velocity - before.velocity) / interval, (after.spin - before.spin) / interval, frame_spin


@kernel
def fill_point(state: SimState, pair: Separation, point: ContactPoint, time: float) -> None:
    """Describe a pair that has been measured at `time`."""
    normal = pair.normal
    turning = separation.normal_rate(pair)
    solid = pair.side > 0.0
    a = state.bodies[pair.a]
    b = state.bodies[pair.b]
    linear_a, angular_a, frame_spin_a = _free_rates(state, pair.a, pair.motion_a, time)
    linear_b, angular_b, frame_spin_b = _free_rates(state, pair.b, pair.motion_b, time)
    point.size = separation.length_scale(state, pair)
    point.speed = norm(pair.velocity)
    point.gap = pair.gap
    point.rate = pair.rate
    point.normal_rate = turning
    point.curvature = pair.curvature
    point.axis = pair.axis
    point.acceleration = linear_a - linear_b
    point.frame_spin = frame_spin_a + frame_spin_b
    point.gap_acceleration = dot(normal, point.acceleration) + dot(turning, pair.velocity)

    has_immovable = NEVER in (a.mass, b.mass)
    driver = pair.motion_a if a.mass == NEVER else pair.motion_b
    point.driven_acceleration = linear_a if a.mass == NEVER else -linear_b
    driving = extent(driver.velocity) + extent(driver.acceleration) + driver.acceleration_error
    point.driven = has_immovable and driving > 0.0
    if has_immovable and solid and extent(driver.spin) and material(state, pair, FRICTION):
        point.frame_spin += norm(driver.spin)  # its surface turns under the contact
    if not solid:
        point.slip = nought()
        point.slip_rate = nought()
        point.roll = nought()
        point.roll_rate = nought()
        point.twist = 0.0
        point.twist_rate = 0.0
        return

    surface_spin = pair.motion_a.spin * a.radius + pair.motion_b.spin * b.radius
    surface_spin_rate = angular_a * a.radius + angular_b * b.radius
    spin = pair.motion_a.spin - pair.motion_b.spin
    spin_rate = angular_a - angular_b
    point.slip = tangential(pair.velocity - cross(surface_spin, normal), normal)
    slip_rate = point.acceleration - cross(surface_spin_rate, normal) - cross(surface_spin, turning)
    point.slip_rate = tangential(slip_rate, normal)
    point.twist = dot(spin, normal)
    point.twist_rate = dot(spin_rate, normal) + dot(spin, turning)
    point.roll = tangential(spin, normal)
    point.roll_rate = along(tangential(spin_rate, normal), turning, -point.twist)


@inline
def resistance_lever(state: SimState, pair: Separation) -> float:
    """The lever arm of the rolling and spinning resistance between two solids."""
    a = state.bodies[pair.a].radius
    b = state.bodies[pair.b].radius
    return a * b / (a + b) if pair.b else a


@inline
def set_members(ctx: SolverContext, row: ConstraintRow, a: int, b: int) -> None:
    """Set a row's members and reduced mass, from two slots."""
    row.a = traits_of(ctx.state, a).member
    row.b = traits_of(ctx.state, b).member
    row.mass = 1.0 / (ctx.responses[row.a].inverse_mass + ctx.responses[row.b].inverse_mass)


@kernel
def set_up_row(ctx: SolverContext, i: int, pair: Separation) -> None:
    """Set the parts of row `i` that are the same in each solve of an update."""
    state = ctx.state
    row = ctx.rows[i]
    set_members(ctx, row, pair.a, pair.b)
    row.normal = pair.normal
    row.friction = material(state, pair, FRICTION) if pair.side > 0.0 else 0.0
    row.min_force = 0.0
    row.grip = 0.0
    if ctx.has_resistance:
        rolling = ctx.rolling_rows[i]
        rolling.rolling_share = lesser(material(state, pair, ROLLING), row.friction)
        rolling.twisting_share = material(state, pair, SPINNING)
        rolling.rolling_grip = 0.0
        rolling.twisting_grip = 0.0
        rolling.torque.value = nought()
        resists = pair.side > 0.0 and rolling.rolling_share + rolling.twisting_share > 0.0
        rolling.lever = resistance_lever(state, pair) if resists else 0.0


@inline
def set_first_guess(ctx: SolverContext, i: int, warm_start: bool, error: float) -> None:
    """Start row `i` from its contact's last forces, or from none. `error` is the tolerance of its rates."""
    row = ctx.rows[i]
    contact = contact_of(ctx, i)
    row.force.value = contact.force if warm_start else nought()
    row.error_scale = 1.0 / (row.mass * error)
    if row.friction == 0.0:  # what a turned normal leaves across it would never be taken back from the spin
        row.force.value = row.normal * dot(row.force.value, row.normal)
    if ctx.has_resistance and ctx.rolling_rows[i].lever > 0.0:
        ctx.rolling_rows[i].torque.value = contact.torque if warm_start else nought()


@inline
def set_biases(ctx: SolverContext, i: int, normal: float, slip: Triple, roll: Triple, twist: float) -> None:
    """Set the rates that the solver is to cancel in row `i`."""
    ctx.rows[i].normal_bias = normal
    ctx.rows[i].tangent_bias = slip
    if ctx.has_resistance:
        ctx.rolling_rows[i].roll_bias = roll
        ctx.rolling_rows[i].twist_bias = twist
