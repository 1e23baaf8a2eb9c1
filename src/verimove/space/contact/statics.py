"""Reading the bonds, which changes no state; and laying them out afresh."""

from verimove.compiled import entry, inline
from verimove.lowlevel.pointers import copy, local, view
from verimove.lowlevel.structs import Double, Ptr, Struct, Triple
from verimove.lowlevel.triples import along, dot, greater, lesser, norm, nought
from verimove.space.contact.island import free_pull, is_dormant, set_response, traits_at
from verimove.space.contact.records import Workshop
from verimove.space.contact.rows import flat, within
from verimove.space.contact.solver import solve
from verimove.space.contact.touches import describe, lever, measure_bond, set_rates, set_up, start_from
from verimove.space.engine import bonds
from verimove.space.engine.gauge import Gauge, least_radius
from verimove.space.engine.materials import material
from verimove.space.engine.records import FRICTION, NEVER, ROLLING, SPINNING, Bond, Engine

_TOUCHING = 5e-4  # of a radius
_ERROR = 1e-8  # of the acceleration
_SWEEPS = 3000


class Reading(Struct):
    point: Triple
    normal: Triple
    gap: Double
    force: Triple
    torque: Triple
    bond: int
    row: int


@inline
def _is_leant_on(e: Engine, slot: int) -> bool:
    row, awake = bonds.first(e, slot), False
    while row:
        awake |= traits_at(e, e.bonds[row].a + e.bonds[row].b - slot).until < NEVER
        row = bonds.after(e, row, slot)
    return awake


@inline
def _enrol_sleepers(w: Workshop) -> None:
    e = w.e
    e.members, w.count, w.tethered, w.pull = 0, 0, 0, 0.0
    for slot in range(1, e.slots):
        ball, traits = e.balls[slot], traits_at(e, slot)
        if is_dormant(traits) and traits.first_bond and not _is_leant_on(e, slot):
            traits.member = e.members = e.members + 1
            w.pull = greater(w.pull, norm(free_pull(traits)))
            set_response(w.responses[e.members], ball)


@inline
def _at_touch(e: Engine, g: Gauge, force: Triple) -> Triple:
    """A pile's force is of the middle of a step, and may be slowing a pair that has yet to touch."""
    load, shear = greater(dot(force, g.normal), 0.0), flat(force, g.normal)
    limit = load * material(e, g.a, g.partner, FRICTION) if g.side > 0.0 else 0.0
    return along(within(shear, limit), g.normal, load) if g.gap < _TOUCHING * least_radius(e, g) else nought()


@inline
def _held_to_load(e: Engine, g: Gauge, torque: Triple, force: Triple) -> Triple:
    """The same for its torque."""
    moment = dot(force, g.normal) * lever(e, g) if g.side > 0.0 else 0.0
    rolling = lesser(material(e, g.a, g.partner, ROLLING), material(e, g.a, g.partner, FRICTION))
    twist = within(g.normal * dot(torque, g.normal), moment * material(e, g.a, g.partner, SPINNING))
    return within(flat(torque, g.normal), moment * rolling) + twist


@entry("the forces of lasting contact")
def read_bonds(e: Engine, readings: Ptr[Reading], count: int) -> None:
    """A sleeping pile has only its last step's rough forces, so those that hold it still are solved for."""
    w, g, work = view(Workshop, e.workshop), local(Gauge), e.work
    _enrol_sleepers(w)
    for at in range(count):
        reading, touch = readings[at], w.touches[w.count]
        bond = e.bonds[reading.bond]
        measure_bond(e, g, bond, e.now)
        reading.point = along(g.first.position, g.normal, -e.balls[g.a].radius if g.side > 0.0 else 0.0)
        reading.normal, reading.gap, reading.force, reading.torque = g.normal, g.gap, bond.force, bond.torque
        reading.row = -1
        if traits_at(e, g.a).piled or traits_at(e, g.b).piled:
            reading.force = _at_touch(e, g, bond.force)
            reading.torque = _held_to_load(e, g, bond.torque, reading.force)
        if traits_at(e, g.a).member or traits_at(e, g.b).member:
            describe(e, g, touch, e.now)
            set_up(w, w.count, g)
            touch.bond, reading.row = reading.bond, w.count
            start_from(w, w.count, True, _ERROR * w.pull)
            sinking = dot(g.normal, touch.pull) if g.gap < _TOUCHING * touch.size else NEVER
            set_rates(w, w.count, sinking, flat(touch.pull, g.normal), nought(), 0.0)
            w.count += 1
    solve(w, _SWEEPS)
    for at in range(count):
        reading = readings[at]
        if reading.row >= 0:
            reading.force = w.rows[reading.row].force.value
            reading.torque = w.brakes[reading.row].torque.value if w.resists else nought()
    for slot in range(1, e.slots):
        traits_at(e, slot).member = 0
    e.work = work


@entry("the event engine's bonds")
def lay_out(e: Engine, source: Ptr[Bond], count: int) -> None:
    """Replace all bonds by these, in their order."""
    for slot in range(1, e.slots):
        traits_at(e, slot).first_bond = 0
    e.bond_count, e.bonds_used, e.bonds_made, e.free_bond = 0, count, 0, 0
    for row in range(1, count + 1):
        copy(e.bonds[row], source[row - 1])
        bonds.thread(e, row)
