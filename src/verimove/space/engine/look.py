"""A body looks for its next events, among whatever the index puts near it."""

from verimove.compiled import kernel
from verimove.space.engine import cages, costs, links
from verimove.space.engine.lookahead import fetch_body
from verimove.space.engine.meetings import finish_look, meet_caged, meet_plain, takes_visitors
from verimove.space.engine.offers import forget
from verimove.space.engine.plain import look_plain
from verimove.space.engine.records import (
    BARE,
    CAGED,
    PLAIN,
    Engine,
)

_AHEAD = 6
_OVERSPENT = 4  # times its cost: a cage that has spent this much on visitors is rebuilt tighter


@kernel
def recage(e: Engine, slot: int) -> None:
    """Build a new cage, and meet all who are near it."""
    ball, before = e.balls[slot], e.work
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
    cage.cost, cage.spent = e.work - before + costs.LOOK, 0
    e.crowding += (e.work - collected) // 2
    e.roaming += cage.cost if roamed else collected - before
    finish_look(e, slot)


@kernel
def _look_caged(e: Engine, slot: int, struck: bool) -> None:
    ball, before = e.balls[slot], e.work
    cage = e.cages[slot]
    if cage.spent > _OVERSPENT * cage.cost or (struck and not takes_visitors(e, ball)):
        recage(e, slot)
        return
    if struck:
        cages.find_cage_exit(e, slot)
    forget(ball)
    for at in range(links.list_all(e, cage.visitors)):
        other = e.found[at]
        if e.balls[other].style != PLAIN:
            meet_caged(e, slot, other)
        elif struck:
            meet_plain(e, other, slot)
    cage.spent += e.work - before
    finish_look(e, slot)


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
