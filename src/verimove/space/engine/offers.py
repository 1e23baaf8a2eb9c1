"""A body keeps the first event that it is offered, and a bound on all the others.

Each pair's next event has been offered to one of the two since either last changed.
"""

from verimove.compiled import inline
from verimove.lowlevel.triples import greater, lesser
from verimove.space.engine.calendar import rank, schedule
from verimove.space.engine.records import FIRST_TETHER, NEVER, NOBODY, Ball, Engine


@inline
def forget(ball: Ball) -> None:
    ball.due = NEVER
    ball.fallback = NEVER
    ball.partner = NOBODY
    ball.rough = False


@inline
def offer(e: Engine, slot: int, time: float, partner: int) -> bool:
    """Returns whether it is now the body's first, in which case the calendar must hear of it."""
    ball = e.balls[slot]
    time = greater(time, e.now)
    due = ball.due
    ball.fallback = lesser(ball.fallback, greater(time, due))
    if time < due or (time == due and not ball.rough and rank(slot, partner) < rank(slot, ball.partner)):
        ball.due = time
        ball.partner = partner
        ball.found = e.changes
        ball.rough = False
        return True
    return False


@inline
def deliver(e: Engine, slot: int, time: float, partner: int) -> None:
    """Offer an event to a body that may not be the one looking."""
    if time < NEVER and offer(e, slot, time, partner):
        schedule(e, slot)


@inline
def is_stale(e: Engine, ball: Ball) -> bool:
    partner = ball.partner
    if partner <= FIRST_TETHER:
        partner = e.tethers[FIRST_TETHER - partner].ends[1]
    return partner > 0 and e.balls[partner].changed > ball.found


@inline
def fall_back(ball: Ball) -> None:
    """Whoever meets it sooner than its other finds will have changed since, and so have looked itself."""
    ball.due = ball.fallback
    ball.fallback = NEVER
    ball.partner = NOBODY
