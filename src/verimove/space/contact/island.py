"""Gathering an island, and giving its members what the solver has found."""

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import extent, greater, lesser, norm, nought
from verimove.space.contact.records import Workshop
from verimove.space.engine import bonds, costs
from verimove.space.engine.motion import rebase
from verimove.space.engine.records import NEVER, Ball, Engine, Traits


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
def begin(w: Workshop) -> None:
    w.e.members = w.count = 0
    w.pull = w.speed = 0.0


@kernel
def enrol(w: Workshop, slot: int) -> None:
    """Make a body a member, unless it is one or is immovable."""
    e = w.e
    ball, traits = e.balls[slot], traits_at(e, slot)
    if traits.member or ball.mass == NEVER:
        return
    at = traits.member = e.members = e.members + 1
    e.island[at] = slot
    if traits.piled:
        traits.calm += e.now - ball.since
    rebase(e, slot)
    response = w.responses[at]
    response.per_mass, response.per_radius = 1.0 / ball.mass, 1.0 / ball.radius if ball.radius else 0.0
    w.pull = greater(w.pull, norm(free_pull(traits)))
    w.speed = greater(w.speed, extent(ball.velocity) + extent(traits.spin) * ball.radius)
    e.work += costs.RENEWAL


@inline
def enrol_partners(w: Workshop, slot: int) -> None:
    row = bonds.first(w.e, slot)
    while row:
        bond = w.e.bonds[row]
        enrol(w, bond.a + bond.b - slot)
        row = bonds.after(w.e, row, slot)


@kernel
def spread(w: Workshop) -> int:
    """Enrol all that are bonded to the members. Returns the most steps for which any must stay in a pile."""
    e, at, stay = w.e, 1, 0
    while at <= e.members:
        enrol_partners(w, e.island[at])
        stay, at = max(stay, traits_at(e, e.island[at]).stay), at + 1
    return stay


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
            if bonds.owner(e, bond.a, bond.b) == slot:
                w.touches[w.count].bond = number
                w.count += 1
            number = bonds.after(e, number, slot)


@kernel
def coast(w: Workshop, force_free: bool) -> None:
    """Take away the bonds' forces; or all acceleration."""
    for at in range(1, w.e.members + 1):
        _, traits = member(w.e, at)
        traits.pull, traits.whirl = free_pull(traits) if force_free else nought(), nought()


@inline
def snapped(vector: Triple, least: float) -> Triple:
    return vector if extent(vector) > least else nought()


@kernel
def kick(w: Workshop, least: float) -> None:
    """Apply the responses as changes of velocity. A speed below `least` is the solver's error."""
    for at in range(1, w.e.members + 1):
        (ball, traits), response = member(w.e, at), w.responses[at]
        ball.velocity = snapped(ball.velocity + response.move, least)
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
        for end in (row.a, row.b):
            w.members[end].load += extent(bond.force) * w.responses[end].per_mass
    for at in range(1, e.members + 1):
        (_, traits), response = member(e, at), w.responses[at]
        error, touched = least * w.members[at].load, extent(response.move) > 0.0
        traits.pull = snapped(free_pull(traits) + response.move, error) if touched else free_pull(traits)
        traits.whirl = snapped(response.rim, error) * response.per_radius


@kernel
def finish(w: Workshop) -> None:
    """Let go of the members. One with no bond left is free."""
    e = w.e
    for at in range(1, e.members + 1):
        (_, traits), slot = member(e, at), e.island[at]
        traits.member = 0
        note_news(e, slot)
        if not traits.first_bond:
            traits.pull, traits.whirl, traits.until, traits.leeway = free_pull(traits), nought(), NEVER, 0.0
            traits.piled, traits.stay = False, 0


@kernel
def note_news(e: Engine, slot: int) -> int:
    """Find the bond of this body's that next has an event to report."""
    traits, row, soonest = traits_at(e, slot), bonds.first(e, slot), 0
    traits.news = NEVER
    while row:
        bond = e.bonds[row]
        if bond.news < traits.news and bonds.owner(e, bond.a, bond.b) == slot:
            traits.news, soonest = lesser(traits.news, bond.news), row
        row = bonds.after(e, row, slot)
    return soonest
