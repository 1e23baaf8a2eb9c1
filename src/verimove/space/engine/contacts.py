"""Each movable body's list of persistent contacts, sorted so that no result depends on the search."""

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Ptr
from verimove.lowlevel.triples import extent, lesser, nought
from verimove.lowlevel.vectors import f32
from verimove.space.engine.gauge import Gauge
from verimove.space.engine.records import NEVER, Engine, PersistentContact, Traits

_SPARE_EACH = 8
_MOST_SPARE = 1 << 20
_LEAST_SPARE = 1024
_MOST_FACETS = 1 << 14


@inline
def is_held(traits: Traits) -> bool:
    """Whether its motion is a piece, which may outlive its last contact."""
    return traits.first_contact != 0 or traits.until < NEVER


@inline
def spare_rows(slots: int, facets: int) -> int:
    """For one renewal. A body may come to touch very many facets at once, as in a cone."""
    return min(_SPARE_EACH * slots, _MOST_SPARE) + min(facets, _MOST_FACETS) + _LEAST_SPARE


@inline
def has_room(e: Engine) -> bool:
    return e.contact_rows - e.contact_count > spare_rows(e.slots, e.facet_count)


@inline
def first(e: Engine, slot: int) -> int:
    return e.traits[e.balls[slot].traits].first_contact


@inline
def _link(e: Engine, row: int, slot: int) -> Ptr[int]:
    return e.contacts[row].next + (e.contacts[row].a != slot) * 1


@inline
def after(e: Engine, row: int, slot: int) -> int:
    return _link(e, row, slot)[0]


@inline
def owner(e: Engine, a: int, b: int) -> int:
    """The first end that is movable."""
    return a if e.balls[a].mass < NEVER else b


@inline
def find(e: Engine, g: Gauge) -> int:
    """The row of the pair's contact, or 0."""
    slot = owner(e, g.a, g.b)
    row = first(e, slot)
    while row:
        contact = e.contacts[row]
        if contact.partner == g.partner and contact.a == g.a and extent(contact.image - g.image) == 0.0:
            break
        row = after(e, row, slot)
    return row


@inline
def rests_on(e: Engine, slot: int, plane: int) -> bool:
    row = first(e, slot)
    while row and e.contacts[row].partner != plane:
        row = after(e, row, slot)
    return row != 0


@inline
def _precedes(one: PersistentContact, other: PersistentContact) -> bool:
    p = one.image
    q = other.image
    return (one.a, one.partner, p.x, p.y, p.z) < (other.a, other.partner, q.x, q.y, q.z)


@inline
def _splice(e: Engine, slot: int, previous: int, row: int) -> None:
    if previous:
        _link(e, previous, slot)[0] = row
    else:
        e.traits[e.balls[slot].traits].first_contact = row


@kernel
def thread(e: Engine, row: int) -> None:
    """Put a contact in the lists of its ends."""
    contact = e.contacts[row]
    e.contact_count += 1
    for slot in (contact.a, contact.b):
        if e.balls[slot].mass < NEVER:
            previous = 0
            following = first(e, slot)
            while following and _precedes(e.contacts[following], contact):
                previous = following
                following = after(e, following, slot)
            _link(e, row, slot)[0] = following
            _splice(e, slot, previous, row)


@kernel
def make(e: Engine, g: Gauge) -> int:
    """Give a measured pair a contact, and return its row. With no room, its events stay predicted."""
    row = e.free_contact
    if row:
        e.free_contact = e.contacts[row].next[0]
    elif e.contacts_used + 1 < e.contact_rows:
        row = e.contacts_used = e.contacts_used + 1
    else:
        return 0
    contact = e.contacts[row]
    contact.a = g.a
    contact.b = g.b
    contact.partner = g.partner
    contact.image = g.image
    contact.force = contact.torque = nought()
    contact.level = lesser(g.gap, 0.0)
    contact.news = NEVER
    contact.impulse = 0.0
    contact.kind = 0
    contact.bounced = False
    contact.found = False
    contact.peak = f32(0)
    thread(e, row)
    e.contacts_made += 1
    return row


@kernel
def drop(e: Engine, row: int) -> None:
    contact = e.contacts[row]
    for slot in (contact.a, contact.b):
        if e.balls[slot].mass < NEVER:
            previous = 0
            following = first(e, slot)
            while following != row:
                previous = following
                following = after(e, following, slot)
            _splice(e, slot, previous, after(e, row, slot))
    contact.a = 0
    contact.b = 0
    contact.next[0] = e.free_contact
    e.free_contact = row
    e.contact_count -= 1
