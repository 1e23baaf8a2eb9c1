"""Reading the contacts, which changes no state; and laying them out afresh."""

from verimove.compiled import entry, inline
from verimove.lowlevel.pointers import copy, local, view
from verimove.lowlevel.structs import Double, Ptr, Struct, Triple
from verimove.lowlevel.triples import along, dot, greater, lesser, norm, nought
from verimove.space.contact.island import free_pull, is_dormant, set_response, traits_at
from verimove.space.contact.records import SolverContext
from verimove.space.contact.rows import flat, within
from verimove.space.contact.solver import solve
from verimove.space.contact.touches import describe, lever, measure_contact, set_rates, set_up, start_from
from verimove.space.engine import contacts
from verimove.space.engine.gauge import Gauge, least_radius
from verimove.space.engine.materials import material
from verimove.space.engine.records import FRICTION, NEVER, ROLLING, SPINNING, Engine, PersistentContact

_TOUCHING = 5e-4  # of a radius
_ERROR = 1e-8  # of the acceleration
_SWEEPS = 3000


class Reading(Struct):
    point: Triple
    normal: Triple
    gap: Double
    force: Triple
    torque: Triple
    contact: int
    row: int


@inline
def _is_leant_on(e: Engine, slot: int) -> bool:
    row = contacts.first(e, slot)
    awake = False
    while row:
        awake |= traits_at(e, e.contacts[row].a + e.contacts[row].b - slot).until < NEVER
        row = contacts.after(e, row, slot)
    return awake


@inline
def _enrol_sleepers(ctx: SolverContext) -> None:
    e = ctx.e
    e.members = 0
    ctx.count = 0
    ctx.tethered = 0
    ctx.pull = 0.0
    for slot in range(1, e.slots):
        ball = e.balls[slot]
        traits = traits_at(e, slot)
        if is_dormant(traits) and traits.first_contact and not _is_leant_on(e, slot):
            traits.member = e.members = e.members + 1
            ctx.pull = greater(ctx.pull, norm(free_pull(traits)))
            set_response(ctx.responses[e.members], ball)


@inline
def _at_touch(e: Engine, g: Gauge, force: Triple) -> Triple:
    """A pile's force is of the middle of a step, and may be slowing a pair that has yet to touch."""
    load = greater(dot(force, g.normal), 0.0)
    shear = flat(force, g.normal)
    limit = load * material(e, g.a, g.partner, FRICTION) if g.side > 0.0 else 0.0
    size = min(least_radius(e, g), e.balls[g.a].radius or NEVER, e.balls[g.b].radius or NEVER)
    return along(within(shear, limit), g.normal, load) if g.gap < _TOUCHING * size else nought()


@inline
def _held_to_load(e: Engine, g: Gauge, torque: Triple, force: Triple) -> Triple:
    """The same for its torque."""
    moment = dot(force, g.normal) * lever(e, g) if g.side > 0.0 else 0.0
    rolling = lesser(material(e, g.a, g.partner, ROLLING), material(e, g.a, g.partner, FRICTION))
    twist = within(g.normal * dot(torque, g.normal), moment * material(e, g.a, g.partner, SPINNING))
    return within(flat(torque, g.normal), moment * rolling) + twist


@entry("the forces of lasting contact")
def read_contacts(e: Engine, readings: Ptr[Reading], count: int) -> None:
    """A sleeping pile has only its last step's rough forces, so those that hold it still are solved for."""
    ctx = view(SolverContext, e.context)
    g = local(Gauge)
    work = e.work
    _enrol_sleepers(ctx)
    for at in range(count):
        reading = readings[at]
        touch = ctx.touches[ctx.count]
        contact = e.contacts[reading.contact]
        measure_contact(e, g, contact, e.now)
        reading.point = along(g.first.position, g.normal, -e.balls[g.a].radius if g.side > 0.0 else 0.0)
        reading.normal = g.normal
        reading.gap = g.gap
        reading.force = contact.force
        reading.torque = contact.torque
        reading.row = -1
        if traits_at(e, g.a).piled or traits_at(e, g.b).piled:
            reading.force = _at_touch(e, g, contact.force)
            reading.torque = _held_to_load(e, g, contact.torque, reading.force)
        if traits_at(e, g.a).member or traits_at(e, g.b).member:
            describe(e, g, touch, e.now)
            set_up(ctx, ctx.count, g)
            touch.contact = reading.contact
            reading.row = ctx.count
            start_from(ctx, ctx.count, True, _ERROR * ctx.pull)
            sinking = dot(g.normal, touch.pull) if g.gap < _TOUCHING * touch.size else NEVER
            set_rates(ctx, ctx.count, sinking, flat(touch.pull, g.normal), nought(), 0.0)
            ctx.count += 1
    solve(ctx, _SWEEPS)
    for at in range(count):
        reading = readings[at]
        if reading.row >= 0:
            reading.force = ctx.rows[reading.row].force.value
            reading.torque = ctx.rolling_rows[reading.row].torque.value if ctx.resists else nought()
    for slot in range(1, e.slots):
        traits_at(e, slot).member = 0
    e.work = work


@entry("the event engine's contacts")
def lay_out(e: Engine, source: Ptr[PersistentContact], count: int) -> None:
    """Replace all contacts by these, in their order."""
    for slot in range(1, e.slots):
        traits_at(e, slot).first_contact = 0
    e.contact_count = 0
    e.contacts_used = count
    e.contacts_made = 0
    e.free_contact = 0
    for row in range(1, count + 1):
        copy(e.contacts[row], source[row - 1])
        contacts.thread(e, row)
