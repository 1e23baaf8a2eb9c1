"""The next step of a pile.

Each body goes along a parabola, and its *lead* is where the tangents at the ends meet: half a step ahead.
The forces keep the next leads apart. A parabola lies between its leads, so bodies that are closing slow down
in time, and a contact can do no work but to stop them.
"""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.triples import along, dot, extent, greater, lesser, nought
from verimove.space.contact import island, sleep
from verimove.space.contact.neighbours import bond_all_near, is_near
from verimove.space.contact.records import Touch, Workshop
from verimove.space.contact.solver import flat, inertia, relieve, sinking_by, solve, turn
from verimove.space.contact.touches import describe, is_loaded, measure_bond, set_rates, set_up, start_from
from verimove.space.engine import bonds
from verimove.space.engine.gauge import Gauge, is_facet, least_radius
from verimove.space.engine.materials import material
from verimove.space.engine.records import CONTACT, EPSILON, FIRST_TETHER, NEVER, RESTITUTION, TAUT

# Steps for which an island stays a pile, after its impacts have crowded and after a piece has failed
STAY, RESPITE = 64, 2

# Lengths, as shares of a pair's smaller radius
_TRAVEL = 0.25  # in one step
_FALL = 1e-3  # the acceleration times the step squared
_LEASH = 0.15  # after which a body looks for neighbours again
_ERROR = 3e-6  # of the solver
_SLOP = 5e-5  # an overlap that is left alone
_RELIEF = 1e-4  # one that is worth visits of its own
_DEEP = 7e-4  # and one that is worth more sweeps of the whole pile
_CRUSHED = 1e-3
_PATCH = 0.02  # the lever of the friction that damps twisting

_TETHER_TURN = 0.02  # radians in a step, also of a part
_GROWTH = 1.25  # of the step
_DAMPING = 0.1  # of a twist, in a step
_RECOVERY = 0.1  # of an overlap, in a step
_SWEEPS, _LEAST_SWEEPS, _VISITS = 1000, 12, 20_000
_ROUNDS, _PASSES = 7, 60
_BUSY = 30  # members for each contact that is made in a step, below which exact events would cost more


@kernel
def _take_in(w: Workshop) -> float:
    """Bond the members that have moved to what is near them now. Returns the step that was planned, or 0."""
    e, planned, at = w.e, NEVER, 1
    for known in range(1, e.members + 1):
        traits = island.traits_at(e, e.island[known])
        planned = lesser(planned, traits.step if traits.piled and traits.step else NEVER)
    planned = planned if planned < NEVER else 0.0
    while at <= e.members:
        ball, traits = island.member(e, at)
        off = ball.position - traits.anchor
        if not traits.piled or dot(off, off) > (_LEASH * ball.radius) ** 2:
            traits.piled, traits.anchor, traits.leeway = True, ball.position, 2.0 * _SLOP * ball.radius
            bond_all_near(e, e.island[at], planned)
        island.enrol_partners(w, e.island[at], False)
        at += 1
    return planned


@kernel
def _survey(w: Workshop, step: float) -> float:
    """Measure each bond at the leads, and drop those that are far apart. Returns the longest step allowed."""
    e, g, kept, smallest, rate = w.e, local(Gauge), 0, NEVER, 0.0
    for at in range(w.count):
        number = w.touches[at].bond
        bond, touch = e.bonds[number], w.touches[kept]
        measure_bond(e, g, bond, e.now + 0.5 * step)
        gap = g.gap - 0.5 * step * g.rate
        if not (is_near(gap, g.rate * step, 1.25 * least_radius(e, g)) or is_loaded(bond) or step == 0.0):
            bonds.drop(e, number)
            continue
        if is_facet(e, bond.partner) and g.curvature > 0.0 and not is_loaded(bond):
            # Seen from behind, the edge of a flush facet would stand in the way.
            measure_bond(e, g, bond, e.now + 1.5 * step)
            g.gap -= step * g.rate
        describe(e, g, touch, e.now + 0.5 * step)
        if touch.driven:  # an immovable body has a lead too
            lean = dot(touch.drive, g.normal)
            touch.gap, touch.rate = touch.gap - 0.125 * lean * step * step, touch.rate - 0.5 * lean * step
            touch.slip = along(touch.slip, flat(touch.drive, g.normal), -0.5 * step * (g.side > 0.0))
        set_up(w, kept, g)
        touch.bond, smallest = number, lesser(smallest, touch.size)
        travel = _TRAVEL * touch.size
        travel = travel if g.side > 0.0 else lesser(travel, _TETHER_TURN * g.reach)
        rate = greater(rate, touch.speed / travel + touch.steering / _TETHER_TURN)
        w.pull = greater(w.pull, extent(touch.pull))
        kept += 1
    w.count = kept
    return 1.0 / greater(rate, math.sqrt(w.pull / (_FALL * smallest)))


@inline
def _rebound(w: Workshop, touch: Touch, step: float) -> float:
    """The speed at which a pair that is to meet in this step must part, or 0."""
    bond = w.e.bonds[touch.bond]
    touch.bounces = -touch.rate > 2.0 * w.pull * step and touch.gap + step * touch.rate < 0.0
    touch.bounces &= not is_loaded(bond)
    return -touch.rate * material(w.e, bond.a, bond.partner, RESTITUTION) if touch.bounces else 0.0


@inline
def _sweeps(w: Workshop) -> int:
    return min(max(_VISITS // (w.count + 1), _LEAST_SWEEPS), _SWEEPS)


@kernel
def _stop_at_once(w: Workshop, step: float) -> bool:
    """Find impulses for pairs that are too near to slow down, as after a blow. Says if there are any."""
    sudden = False
    for at in range(w.count):
        touch = w.touches[at]
        gap = touch.gap - 0.5 * step * touch.rate
        sudden |= touch.gap < lesser(gap, 0.0) - _DEEP * touch.size
    if not sudden:
        return False
    for at in range(w.count):
        touch = w.touches[at]
        gap = greater(touch.gap - 0.5 * step * touch.rate, 0.0)
        rebound = _rebound(w, touch, step) if gap < -0.5 * step * touch.rate else 0.0
        start_from(w, at, False, 10.0 * _ERROR * touch.size / step)
        least = rebound if rebound > 0.0 else -2.0 * gap / step
        set_rates(w, at, touch.rate - least, touch.slip, touch.roll, touch.twist)
    solve(w, 4 * _sweeps(w))
    return True


@kernel
def _aim(w: Workshop, step: float) -> None:
    per_step = 1.0 / step
    for at in range(w.count):
        touch = w.touches[at]
        gap, rebound, sinking = touch.gap, _rebound(w, touch, step), dot(w.rows[at].normal, touch.pull)
        if touch.curvature < 0.0:  # the far side of a tether curves back
            gap += 0.5 * (touch.sinking - sinking) * step * step
        least = -gap if gap > 0.0 else _RECOVERY * greater(-gap - _SLOP * touch.size, 0.0)
        least = greater(least * per_step, rebound) if rebound > 0.0 else least * per_step
        start_from(w, at, True, _ERROR * touch.size * per_step * per_step)
        set_rates(
            w,
            at,
            sinking + (touch.rate - least) * per_step,
            touch.slipping + touch.slip * per_step,
            touch.rolling + touch.roll * per_step,
            touch.twisting + touch.twist * per_step,
        )


@kernel
def _deepest(w: Workshop, step: float) -> float:
    """The worst overlap at the next leads, as a share of a radius."""
    deepest = 0.0
    for at in range(w.count):
        touch, row = w.touches[at], w.rows[at]
        sinking = dot(row.normal, touch.pull) + sinking_by(w.responses[row.a], w.responses[row.b], row.normal)
        deepest = greater(deepest, -(touch.gap + step * (touch.rate + step * sinking)) / touch.size)
    return deepest


@kernel
def _find_forces(w: Workshop, step: float) -> bool:
    """Returns False if something that cannot yield leaves no room."""
    _aim(w, step)
    driven = False
    for at in range(w.count):
        driven |= w.touches[at].driven
    for round in range(_ROUNDS):
        if solve(w, _sweeps(w) << round) <= 1.0 or _deepest(w, step) < _DEEP:
            return True
        if relieve(w, _RELIEF / _ERROR, _PASSES) and _deepest(w, step) < _DEEP:
            return True
    return not (driven and _deepest(w, step) > _CRUSHED)


@kernel
def _damp_twisting(w: Workshop, step: float) -> None:
    """A ball that is pinched between two points would swing for ever, and keep the whole pile awake."""
    for at in range(w.count):
        touch, row = w.touches[at], w.rows[at]
        a, b, load = w.responses[row.a], w.responses[row.b], dot(row.force.value, row.normal)
        if row.a and row.b and load * row.friction > 0.0:
            most = _PATCH * lesser(row.friction, 1.0) * load * touch.size
            wanted = -_DAMPING * touch.twist * inertia(a, b) / step
            turn(a, b, row.normal * greater(lesser(wanted, most), -most))


@kernel
def _note_impacts(w: Workshop, step: float) -> int:
    """Returns how many contacts have just been made."""
    made = 0
    for at in range(w.count):
        touch, row = w.touches[at], w.rows[at]
        bond, load = w.e.bonds[touch.bond], dot(row.force.value, row.normal)
        made += load > 0.0 and not is_loaded(bond)
        if load > 0.0 and touch.bounces:
            bond.kind = TAUT if bond.partner <= FIRST_TETHER else CONTACT
            bond.news, bond.impulse, bond.bounced = w.e.now, load * step, True
    return made


@kernel
def _prepare(w: Workshop) -> tuple[float, float]:
    """Returns the length of this step, which is 0 if nothing moves or presses, and of the next."""
    step = _take_in(w)
    island.coast(w, False)
    island.list_bonds(w)
    longest = _survey(w, step)
    if not 0.0 < step < _GROWTH * longest:
        step = longest if longest < NEVER else 0.0
        _survey(w, step)
    sleep.note_calm(w)
    return step, lesser(longest, _GROWTH * step)


@kernel
def renew(w: Workshop, stay: int, may_end: bool) -> bool:
    """Returns False if a body is being crushed."""
    e, whole, rings = w.e, True, 1
    step, planned = _prepare(w)
    if may_end and (stay == 0 or step == 0.0) and sleep.break_up(w):
        return True
    while step > 0.0:
        sudden = _stop_at_once(w, step)
        if not (sudden and sleep.rouse(w, 1.0 / step, sleep.KNOCK, rings)):
            if sudden:
                island.kick(w, 0.0)
                _survey(w, step)
            whole = _find_forces(w, step)
            if not sleep.rouse(w, 1.0, sleep.KNOCK, rings):
                break
        (step, planned), rings = _prepare(w), 2 * rings
    made, solved = _note_impacts(w, step) if step else 0, e.members
    if step:
        _damp_twisting(w, step)
        island.accelerate(w, 0.0)
        sleep.rouse(w, 1.0, sleep.STRAIN, 1)
    if step and whole:
        _forget_impacts(w)
    e.pile_steps += 1
    until = greater(e.now + step, e.now * (1.0 + 2.0 * EPSILON)) if whole and step else e.now
    for at in range(1, e.members + 1):
        traits = island.traits_at(e, e.island[at])
        traits.until, traits.step, traits.stay = until, planned, max(stay - 1, 4 * (made * _BUSY > e.members))
    if step and whole:
        sleep.doze(w, solved, step)
    return whole


@kernel
def _forget_impacts(w: Workshop) -> None:
    """The force of a bounce is no guess at the next step's."""
    for at in range(w.count):
        if w.touches[at].bounces:
            bond = w.e.bonds[w.touches[at].bond]
            bond.force = bond.torque = nought()
