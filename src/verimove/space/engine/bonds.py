"""Each movable body's list of bonds. It is sorted, so that no result depends on the order of finding."""

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Ptr
from verimove.lowlevel.triples import extent, lesser, nought
from verimove.lowlevel.vectors import f32
from verimove.space.engine.gauge import Gauge
from verimove.space.engine.records import NEVER, Bond, Engine, Traits

_SPARE_EACH, _MOST_SPARE, _LEAST_SPARE = 8, 1 << 20, 1024


@inline
def is_held(traits: Traits) -> bool:
    """Whether its motion is a piece, which may outlive its last bond."""
    return traits.first_bond != 0 or traits.until < NEVER


@inline
def spare_rows(slots: int) -> int:
    """More than one renewal can need."""
    return min(_SPARE_EACH * slots, _MOST_SPARE) + _LEAST_SPARE


@inline
def has_room(e: Engine) -> bool:
    return e.bond_rows - e.bond_count > spare_rows(e.slots)


@inline
def first(e: Engine, slot: int) -> int:
    return e.traits[e.balls[slot].traits].first_bond


@inline
def _link(e: Engine, row: int, slot: int) -> Ptr[int]:
    return e.bonds[row].next + (e.bonds[row].a != slot) * 1


@inline
def after(e: Engine, row: int, slot: int) -> int:
    return _link(e, row, slot)[0]


@inline
def owner(e: Engine, a: int, b: int) -> int:
    """The first end that is movable."""
    return a if e.balls[a].mass < NEVER else b


@inline
def find(e: Engine, g: Gauge) -> int:
    """The row of the pair's bond, or 0."""
    slot = owner(e, g.a, g.b)
    row = first(e, slot)
    while row:
        bond = e.bonds[row]
        if bond.partner == g.partner and bond.a == g.a and extent(bond.image - g.image) == 0.0:
            break
        row = after(e, row, slot)
    return row


@inline
def rests_on(e: Engine, slot: int, plane: int) -> bool:
    row = first(e, slot)
    while row and e.bonds[row].partner != plane:
        row = after(e, row, slot)
    return row != 0


@inline
def _precedes(one: Bond, other: Bond) -> bool:
    p, q = one.image, other.image
    return (one.a, one.partner, p.x, p.y, p.z) < (other.a, other.partner, q.x, q.y, q.z)


@inline
def _splice(e: Engine, slot: int, previous: int, row: int) -> None:
    if previous:
        _link(e, previous, slot)[0] = row
    else:
        e.traits[e.balls[slot].traits].first_bond = row


@kernel
def thread(e: Engine, row: int) -> None:
    """Put a bond in the lists of its ends."""
    bond = e.bonds[row]
    e.bond_count += 1
    for slot in (bond.a, bond.b):
        if e.balls[slot].mass < NEVER:
            previous, following = 0, first(e, slot)
            while following and _precedes(e.bonds[following], bond):
                previous, following = following, after(e, following, slot)
            _link(e, row, slot)[0] = following
            _splice(e, slot, previous, row)


@kernel
def make(e: Engine, g: Gauge) -> int:
    """Bond a measured pair that has no bond, and return the row. With no room, its events stay predicted."""
    row = e.free_bond
    if row:
        e.free_bond = e.bonds[row].next[0]
    elif e.bonds_used + 1 < e.bond_rows:
        row = e.bonds_used = e.bonds_used + 1
    else:
        return 0
    bond = e.bonds[row]
    bond.a, bond.b, bond.partner, bond.image = g.a, g.b, g.partner, g.image
    bond.force = bond.torque = nought()
    bond.level, bond.news, bond.impulse, bond.kind, bond.bounced = lesser(g.gap, 0.0), NEVER, 0.0, 0, False
    bond.found, bond.peak = False, f32(0)
    thread(e, row)
    e.bonds_made += 1
    return row


@kernel
def drop(e: Engine, row: int) -> None:
    bond = e.bonds[row]
    for slot in (bond.a, bond.b):
        if e.balls[slot].mass < NEVER:
            previous, following = 0, first(e, slot)
            while following != row:
                previous, following = following, after(e, following, slot)
            _splice(e, slot, previous, after(e, row, slot))
    bond.a, bond.b, bond.next[0], e.free_bond = 0, 0, e.free_bond, row
    e.bond_count -= 1
