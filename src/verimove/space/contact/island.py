"""Gathering an island, and giving its members what the solver has found."""

from typing import Annotated

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Inline, Ptr, Struct, Triple
from verimove.lowlevel.triples import along, dot, extent, greater, lesser, norm, nought
from verimove.lowlevel.vectors import f32
from verimove.space.contact.records import FEW, MOST_IN_PIECES, Response, Workshop
from verimove.space.engine import bonds, costs
from verimove.space.engine.motion import rebase
from verimove.space.engine.records import EPSILON, NEVER, Ball, Bond, Engine, Traits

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
def begin(w: Workshop) -> None:
    w.e.members = w.count = w.spread = w.tethered = w.work = 0
    w.pull = w.speed = w.mass = w.energy = w.debt = w.level = 0.0
    w.elastic = False


@inline
def set_response(response: Response, ball: Ball) -> None:
    response.per_mass, response.per_radius = 1.0 / ball.mass, 1.0 / ball.radius if ball.radius else 0.0


@kernel
def enrol(w: Workshop, slot: int) -> None:
    """Make a body a member, unless it is one or is immovable."""
    e = w.e
    ball, traits = e.balls[slot], traits_at(e, slot)
    if traits.member or ball.mass == NEVER:
        return
    at = traits.member = e.members = e.members + 1
    e.island[at], w.tethered = slot, w.tethered + (traits.first_tether >= 0)
    w.members[at].elapsed = e.now - ball.since
    if traits.piled:
        traits.calm += e.now - ball.since
    if traits.conserving:
        time, traits.conserving = e.now - ball.since, False
        mean = along(ball.velocity, traits.pull, 0.5 * time)
        w.debt += ball.mass * time * dot(traits.pull - free_pull(traits), mean)
    rebase(e, slot)
    set_response(w.responses[at], ball)
    w.pull = greater(w.pull, norm(free_pull(traits)))
    w.speed = greater(w.speed, extent(ball.velocity) + extent(traits.spin) * ball.radius)
    w.mass += ball.mass
    w.energy += 0.5 * ball.mass * dot(ball.velocity, ball.velocity)
    e.work += costs.RENEWAL


@inline
def is_dormant(traits: Traits) -> bool:
    """Asleep in a pile. To those that are awake it is immovable, until they strain it."""
    return traits.piled and traits.until == NEVER and not traits.member


@inline
def enrol_partners(w: Workshop, slot: int, dormant: bool) -> None:
    row = bonds.first(w.e, slot)
    while row:
        bond = w.e.bonds[row]
        partner = traits_at(w.e, bond.a + bond.b - slot)
        if dormant or not (is_dormant(partner) and partner.rooted):
            enrol(w, bond.a + bond.b - slot)
        row = bonds.after(w.e, row, slot)


@kernel
def spread(w: Workshop, dormant: bool) -> int:
    """Enrol all that are bonded to the members. Returns the most steps for which any must stay in a pile."""
    e, at, stay = w.e, 1, 0
    while at <= e.members:
        enrol_partners(w, e.island[at], dormant)
        stay, at = max(stay, traits_at(e, e.island[at]).stay), at + 1
    w.spread = e.members
    return stay


@inline
def is_listed(slots: Ptr[int], count: int, slot: int) -> bool:
    found = False
    for at in range(count):
        found |= slots[at] == slot
    return found


@kernel
def is_small(e: Engine) -> bool:
    """Whether the island may move in pieces, even with the dormant bodies that it is bonded to."""
    slots, count, done, piled = e.island + 1, e.members, 0, False
    for at in range(1, min(count, MOST_IN_PIECES) + 1):
        piled |= traits_at(e, e.island[at]).piled
    while done < count <= FEW:
        slot, done = slots[done], done + 1
        row = bonds.first(e, slot)
        while row and count <= FEW:
            other = e.bonds[row].a + e.bonds[row].b - slot
            if is_dormant(traits_at(e, other)) and not is_listed(slots, count, other):
                slots[count], count, piled = other, count + 1, True
            row = bonds.after(e, row, slot)
    return count <= (FEW if piled else MOST_IN_PIECES)


@inline
def _answers_for(e: Engine, bond: Bond, slot: int) -> bool:
    """Of two members, the first."""
    return slot == bond.a or not traits_at(e, bond.a).member


@kernel
def sort(w: Workshop) -> None:
    """Put the members in the order of their memory, by a radix sort. Their responses are set again."""
    e, digits = w.e, local(_Digits)
    slots, spare, counts = e.island + 1, w.order, digits.counts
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
        set_response(w.responses[at], ball)


@kernel
def list_bonds(w: Workshop) -> None:
    """Give each bond a row."""
    e = w.e
    w.count = 0
    for at in range(1, e.members + 1):
        slot = e.island[at]
        number = bonds.first(e, slot)
        while number:
            bond = e.bonds[number]
            if _answers_for(e, bond, slot):
                w.touches[w.count].bond = number
                w.count += 1
            number = bonds.after(e, number, slot)


@kernel
def coast(w: Workshop) -> None:
    """Take away all acceleration, so that a gauge finds the members on their tangents."""
    for at in range(1, w.e.members + 1):
        _, traits = member(w.e, at)
        traits.pull = traits.whirl = nought()


@inline
def snapped(vector: Triple, least: float) -> Triple:
    return vector if extent(vector) > least else nought()


@inline
def _momentum(w: Workshop, least: float, of_forces: bool) -> float:
    """The sum over the members that the responses leave moving, or of its rate. With none, it is infinite.

    A heavy body's speed can be small and still be a large part of this.
    """
    total = 0.0
    for at in range(1, w.e.members + 1 if least else 0):
        ball, traits = member(w.e, at)
        speed = extent((free_pull(traits) if of_forces else ball.velocity) + w.responses[at].move)
        total += ball.mass * speed if speed > least * (w.members[at].load if of_forces else w.speed) else 0.0
    return total or NEVER


@kernel
def kick(w: Workshop, share: float) -> None:
    """Apply the responses as changes of velocity. A speed under that share of those at hand is an error."""
    least, momentum = share * w.speed, _momentum(w, share, False)
    for at in range(1, w.e.members + 1):
        (ball, traits), response = member(w.e, at), w.responses[at]
        error = share * lesser(w.speed, momentum * response.per_mass + extent(response.move))
        ball.velocity = snapped(ball.velocity + response.move, error)
        traits.spin = snapped(traits.spin + response.rim * response.per_radius, least * response.per_radius)


@kernel
def accelerate(w: Workshop, least: float) -> None:
    """Apply the responses as accelerations, and keep the forces. `least` is a share of what acts on each."""
    e = w.e
    for at in range(e.members + 1):
        w.members[at].load = w.pull
    for at in range(w.count):
        row, bond = w.rows[at], e.bonds[w.touches[at].bond]
        bond.force, bond.torque = row.force.value, w.brakes[at].torque.value if w.resists else nought()
        if extent(bond.force) <= least * w.pull * row.mass:
            bond.force = bond.torque = nought()
        for end in (row.a, row.b):
            w.members[end].load += extent(bond.force) * w.responses[end].per_mass
    force = _momentum(w, least, True)
    for at in range(1, e.members + 1):
        (_, traits), response = member(e, at), w.responses[at]
        error, touched = least * w.members[at].load, extent(response.move) > 0.0
        slight = lesser(error, least * force * response.per_mass + _ROUNDING * least * w.members[at].load)
        traits.pull = snapped(free_pull(traits) + response.move, slight) if touched else free_pull(traits)
        traits.whirl = snapped(response.rim, error) * response.per_radius


@kernel
def finish(w: Workshop) -> None:
    """Let go of the members. One with no bond left is free."""
    e = w.e
    for at in range(1, e.members + 1):
        note_news(e, e.island[at])
    for at in range(1, e.members + 1):
        _, traits = member(e, at)
        traits.member = 0
        if not traits.first_bond:
            traits.pull, traits.whirl, traits.until, traits.leeway = free_pull(traits), nought(), NEVER, 0.0
            traits.piled, traits.stay, traits.calm, traits.step = False, 0, 0.0, 0.0
            traits.last_turn, traits.rooted, traits.conserving = f32(0), False, False


@kernel
def note_news(e: Engine, slot: int) -> int:
    """Find the bond of this body's that next has an event to report."""
    traits, row, soonest = traits_at(e, slot), bonds.first(e, slot), 0
    traits.news = NEVER
    while row:
        bond = e.bonds[row]
        if bond.news < traits.news and _answers_for(e, bond, slot):
            traits.news, soonest = bond.news, row
        row = bonds.after(e, row, slot)
    return soonest
