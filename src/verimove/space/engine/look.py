"""A body looks for its next events, among whatever the index puts near it."""

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Ptr
from verimove.lowlevel.triples import extent
from verimove.space.engine import cages, contacts, costs, links
from verimove.space.engine.lookahead import fetch_body
from verimove.space.engine.meetings import finish_look, is_yet_to_look, meet_caged, meet_plain, takes_visitors
from verimove.space.engine.offers import forget
from verimove.space.engine.plain import look_plain
from verimove.space.engine.records import (
    BARE,
    CAGED,
    PLAIN,
    Engine,
)

_AHEAD = 6
ABREAST = 16
_OVERSPENT = 4  # times its cost: a cage that has spent this much on visitors is rebuilt tighter


@kernel
def recage(e: Engine, slot: int) -> None:
    """Build a new cage, and meet all who are near it."""
    ball = e.balls[slot]
    before = e.work
    cage = e.cages[slot]
    roamed = cage.outrun and ball.exit <= e.now and cage.slack == e.most_slack
    cages.adapt(e, cage)
    count = cages.lodge(e, slot)
    cages.find_cage_exit(e, slot)
    forget(ball)
    collected = e.work
    for at in range(count):
        other = e.found[at]
        fetch_body(e, e.found[at + _AHEAD])
        if other >= e.unlooked:
            continue
        if e.balls[other].style == PLAIN:
            if meet_plain(e, other, slot):
                links.add(e, cage.visitors, other)
        elif meet_caged(e, slot, other):
            links.add(e, cage.visitors, other)
            links.add(e, e.cages[other].visitors, slot)
    cage.cost = e.work - before + costs.LOOK
    cage.spent = 0
    e.crowding += (e.work - collected) // 2
    e.roaming += cage.cost if roamed else collected - before
    finish_look(e, slot)


@inline
def _mark_partners(e: Engine, slot: int) -> None:
    """The bodies with which this one can have no event. Across a period, another image might have one."""
    e.mark += 1
    row = 0 if extent(e.period) else contacts.first(e, slot)
    while row:
        contact = e.contacts[row]
        if contact.partner > 0:
            e.marks[contact.a + contact.b - slot] = e.mark
        row = contacts.after(e, row, slot)


@kernel
def _look_caged(e: Engine, slot: int, struck: bool) -> None:
    ball = e.balls[slot]
    before = e.work
    cage = e.cages[slot]
    if cage.spent > _OVERSPENT * cage.cost or (struck and not takes_visitors(e, ball)):
        recage(e, slot)
        return
    if struck:
        cages.find_cage_exit(e, slot)
    forget(ball)
    count = links.list_all(e, cage.visitors)
    _mark_partners(e, slot)
    e.work += costs.CELL * count
    for at in range(count):
        other = e.found[at]
        if e.marks[other] == e.mark or is_yet_to_look(e, slot, other):
            continue
        if e.balls[other].style != PLAIN:
            meet_caged(e, slot, other)
        elif struck:
            meet_plain(e, other, slot)
    cage.spent += e.work - before
    finish_look(e, slot)


@kernel
def fetch_visitors(e: Engine, slots: Ptr[int]) -> None:
    """Walk the lists of some bodies side by side, so that their waits for memory overlap."""
    rows = e.found
    left = 1
    for at in range(ABREAST):
        rows[at] = e.cages[slots[at]].visitors[0]
    while left:
        left = 0
        for at in range(ABREAST):
            rows[at] = e.links[rows[at]].next[0]
            left |= rows[at]


@kernel
def look(e: Engine, slot: int, struck: bool) -> None:
    """Any body looks all round. `struck` says that its velocity has changed."""
    ball = e.balls[slot]
    if ball.style == PLAIN:
        look_plain(e, slot)
    elif ball.style == CAGED:
        _look_caged(e, slot, struck)
    elif ball.style == BARE:
        forget(ball)
        finish_look(e, slot)
