"""Gathering an island, and giving its members what the solver has found."""

from typing import Annotated

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Inline, Ptr, Struct, Triple
from verimove.lowlevel.triples import along, dot, extent, greater, lesser, norm, nought
from verimove.lowlevel.vectors import f32
from verimove.space.contact.records import FEW, MOST_IN_PIECES, Response, SolverContext
from verimove.space.engine import contacts, costs
from verimove.space.engine.motion import rebase
from verimove.space.engine.records import EPSILON, NEVER, Ball, Engine, PersistentContact, Traits

_BASE = 256
_ROUNDING = 1e-3  # of an acceleration that is taken for zero: the solver's own error


class _Digits(Struct):
    counts: Annotated[Ptr[int], Inline(_BASE + 1)]


@inline
def traits_at(e: Engine, slot: int) -> Traits:
    return e.traits[e.balls[slot].traits]


@inline
def member(e: Engine, at: int) -> tuple[Ball, Traits]:
    ball = e.balls[e.island[at]]
    return ball, e.traits[ball.traits]


@inline
def free_pull(traits: Traits) -> Triple:
    return traits.weight + traits.acceleration


@inline
def after(e: Engine, span: float) -> float:
    """A time that the clock can tell from now."""
    return greater(e.now + span, e.now * (1.0 + 2.0 * EPSILON))


@inline
def begin(ctx: SolverContext) -> None:
    ctx.e.members = ctx.count = ctx.spread = ctx.tethered = ctx.work = 0
    ctx.pull = ctx.speed = ctx.mass = ctx.energy = ctx.debt = ctx.level = 0.0
    ctx.elastic = False
    ctx.plastic = False
    ctx.reports = 0


@inline
def set_response(response: Response, ball: Ball) -> None:
    response.per_mass = 1.0 / ball.mass
    response.per_radius = 1.0 / ball.radius if ball.radius else 0.0


@kernel
def enrol(ctx: SolverContext, slot: int) -> None:
    """Make a body a member, unless it is one or is immovable."""
    e = ctx.e
    ball = e.balls[slot]
    traits = traits_at(e, slot)
    if traits.member or ball.mass == NEVER:
        return
    at = traits.member = e.members = e.members + 1
    e.island[at] = slot
    ctx.tethered = ctx.tethered + (traits.first_tether >= 0)
    ctx.members[at].elapsed = e.now - ball.since
    if traits.piled:
        traits.calm += e.now - ball.since
    if traits.conserving:
        time = e.now - ball.since
        traits.conserving = False
        mean = along(ball.velocity, traits.pull, 0.5 * time)
        ctx.debt += ball.mass * time * dot(traits.pull - free_pull(traits), mean)
    rebase(e, slot)
    set_response(ctx.responses[at], ball)
    ctx.pull = greater(ctx.pull, norm(free_pull(traits)))
    ctx.speed = greater(ctx.speed, extent(ball.velocity) + extent(traits.spin) * ball.radius)
    ctx.mass += ball.mass
    ctx.energy += 0.5 * ball.mass * dot(ball.velocity, ball.velocity)
    e.work += costs.RENEWAL


@inline
def is_dormant(traits: Traits) -> bool:
    """Asleep in a pile. To those that are awake it is immovable, until they strain it."""
    return traits.piled and traits.until == NEVER and not traits.member


@inline
def enrol_partners(ctx: SolverContext, slot: int, dormant: bool) -> None:
    row = contacts.first(ctx.e, slot)
    while row:
        contact = ctx.e.contacts[row]
        partner = traits_at(ctx.e, contact.a + contact.b - slot)
        if dormant or not (is_dormant(partner) and partner.rooted):
            enrol(ctx, contact.a + contact.b - slot)
        row = contacts.after(ctx.e, row, slot)


@kernel
def spread(ctx: SolverContext, dormant: bool) -> int:
    """Enrol all that have contacts with members. Returns the most steps for which any must stay in a pile."""
    e = ctx.e
    at = 1
    stay = 0
    while at <= e.members:
        enrol_partners(ctx, e.island[at], dormant)
        stay = max(stay, traits_at(e, e.island[at]).stay)
        at = at + 1
    ctx.spread = e.members
    return stay


@inline
def is_listed(slots: Ptr[int], count: int, slot: int) -> bool:
    found = False
    for at in range(count):
        found |= slots[at] == slot
    return found


@kernel
def is_small(e: Engine) -> bool:
    """Whether the island may move in pieces, even with the dormant bodies that it has contacts with."""
    slots = e.island + 1
    count = e.members
    done = 0
    piled = False
    for at in range(1, min(count, MOST_IN_PIECES) + 1):
        piled |= traits_at(e, e.island[at]).piled
    while done < count <= FEW:
        slot = slots[done]
        done = done + 1
        row = contacts.first(e, slot)
        while row and count <= FEW:
            other = e.contacts[row].a + e.contacts[row].b - slot
            if is_dormant(traits_at(e, other)) and not is_listed(slots, count, other):
                slots[count] = other
                count = count + 1
                piled = True
            row = contacts.after(e, row, slot)
    return count <= (FEW if piled else MOST_IN_PIECES)


@inline
def _answers_for(e: Engine, contact: PersistentContact, slot: int) -> bool:
    """Of two members, the first."""
    return slot == contact.a or not traits_at(e, contact.a).member


@kernel
def sort(ctx: SolverContext) -> None:
    """Put the members in the order of their memory, by a radix sort. Their responses are set again."""
    e = ctx.e
    digits = local(_Digits)
    slots = e.island + 1
    spare = ctx.order
    counts = digits.counts
    for shift in range(0, 32, 8):
        if not e.slots >> shift:
            break
        for digit in range(_BASE + 1):
            counts[digit] = 0
        for at in range(e.members):
            counts[(slots[at] >> shift & _BASE - 1) + 1] += 1
            spare[at] = slots[at]
        for digit in range(_BASE):
            counts[digit + 1] += counts[digit]
        for at in range(e.members):
            digit = spare[at] >> shift & _BASE - 1
            slots[counts[digit]] = spare[at]
            counts[digit] += 1
    for at in range(1, e.members + 1):
        ball, traits = member(e, at)
        traits.member = at
        set_response(ctx.responses[at], ball)


@kernel
def list_contacts(ctx: SolverContext) -> None:
    """Give each contact a row."""
    e = ctx.e
    ctx.count = 0
    for at in range(1, e.members + 1):
        slot = e.island[at]
        number = contacts.first(e, slot)
        while number:
            contact = e.contacts[number]
            if _answers_for(e, contact, slot):
                ctx.touches[ctx.count].contact = number
                ctx.count += 1
            number = contacts.after(e, number, slot)


@kernel
def coast(ctx: SolverContext) -> None:
    """Take away all acceleration, so that a gauge finds the members on their tangents."""
    for at in range(1, ctx.e.members + 1):
        _, traits = member(ctx.e, at)
        traits.pull = traits.whirl = nought()


@inline
def snapped(vector: Triple, least: float) -> Triple:
    return vector if extent(vector) > least else nought()


@inline
def _momentum(ctx: SolverContext, least: float, of_forces: bool) -> float:
    """The sum over the members that the responses leave moving, or of its rate. With none, it is infinite.

    A heavy body's speed can be small and still be a large part of this.
    """
    total = 0.0
    for at in range(1, ctx.e.members + 1 if least else 0):
        ball, traits = member(ctx.e, at)
        speed = extent((free_pull(traits) if of_forces else ball.velocity) + ctx.responses[at].move)
        total += (
            ball.mass * speed if speed > least * (ctx.members[at].load if of_forces else ctx.speed) else 0.0
        )
    return total or NEVER


@kernel
def kick(ctx: SolverContext, share: float) -> None:
    """Apply the responses as changes of velocity. A speed under that share of those at hand is an error."""
    least = share * ctx.speed
    momentum = _momentum(ctx, share, False)
    for at in range(1, ctx.e.members + 1):
        (ball, traits) = member(ctx.e, at)
        response = ctx.responses[at]
        error = share * lesser(ctx.speed, momentum * response.per_mass + extent(response.move))
        ball.velocity = snapped(ball.velocity + response.move, error)
        traits.spin = snapped(traits.spin + response.rim * response.per_radius, least * response.per_radius)


@kernel
def accelerate(ctx: SolverContext, least: float) -> None:
    """Apply the responses as accelerations, and keep the forces. `least` is a share of what acts on each."""
    e = ctx.e
    for at in range(e.members + 1):
        ctx.members[at].load = ctx.pull
    for at in range(ctx.count):
        row = ctx.rows[at]
        contact = e.contacts[ctx.touches[at].contact]
        contact.force, contact.torque = (
            row.force.value,
            ctx.rolling_rows[at].torque.value if ctx.resists else nought(),
        )
        if extent(contact.force) <= least * ctx.pull * row.mass:
            contact.force = contact.torque = nought()
        for end in (row.a, row.b):
            ctx.members[end].load += extent(contact.force) * ctx.responses[end].per_mass
    force = _momentum(ctx, least, True)
    for at in range(1, e.members + 1):
        (_, traits) = member(e, at)
        response = ctx.responses[at]
        error = least * ctx.members[at].load
        touched = extent(response.move) > 0.0
        slight = lesser(error, least * force * response.per_mass + _ROUNDING * least * ctx.members[at].load)
        traits.pull = snapped(free_pull(traits) + response.move, slight) if touched else free_pull(traits)
        traits.whirl = snapped(response.rim, error) * response.per_radius


@kernel
def finish(ctx: SolverContext) -> None:
    """Let go of the members. One with no contact left is free."""
    e = ctx.e
    for at in range(1, e.members + 1):
        note_news(e, e.island[at])
    for at in range(1, e.members + 1):
        _, traits = member(e, at)
        traits.member = 0
        if not traits.first_contact:
            traits.pull, traits.whirl, traits.until, traits.leeway = free_pull(traits), nought(), NEVER, 0.0
            traits.piled = False
            traits.stay = 0
            traits.calm = 0.0
            traits.step = 0.0
            traits.last_turn = f32(0)
            traits.rooted = False
            traits.conserving = False


@kernel
def note_news(e: Engine, slot: int) -> int:
    """Find the contact of this body's that next has an event to report."""
    traits = traits_at(e, slot)
    row = contacts.first(e, slot)
    soonest = 0
    traits.news = NEVER
    while row:
        contact = e.contacts[row]
        if contact.news < traits.news and _answers_for(e, contact, slot):
            traits.news = contact.news
            soonest = row
        row = contacts.after(e, row, slot)
    return soonest
