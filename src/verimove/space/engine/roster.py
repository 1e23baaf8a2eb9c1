"""Taking bodies into the index and out of it."""

from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.triples import extent
from verimove.space.engine import cages, calendar, contacts, costs, grid, shadows
from verimove.space.engine.contacts import is_held
from verimove.space.engine.motion import kinetic_integral, moved, rebase
from verimove.space.engine.offers import deliver, forget
from verimove.space.engine.records import BARE, CAGED, GONE, NEVER, PLAIN, RENEWAL, Engine

_SLICE = 1 << 23  # of work, so that Ctrl-C is heard
_SUBJECT = "the event engine's index"


@kernel
def _enlist(e: Engine, slot: int) -> None:
    ball = e.balls[slot]
    traits = e.traits[ball.traits]
    position, velocity = moved(ball, traits.pull, e.now)
    place, speed = grid.in_grid(e, position, velocity)
    stray = extent(traits.pull - e.fall)
    free = ball.mass < NEVER and not (traits.sensor or is_held(traits)) and stray <= e.most_stray
    # With room to spare, so that a body that has just outgrown the grid does not do so again at once.
    near = extent(position) + extent(place) < e.farthest
    fast = shadows.too_fast(e, velocity * 2.0, speed * 2.0)
    runaway = extent(speed) > e.fastest
    forget(ball)
    if ball.radius == 0.0:
        ball.style = BARE
        ball.exit = NEVER
    elif free and ball.radius <= e.widest and near and not (fast or runaway):
        ball.style = PLAIN
        ball.wide = ball.radius > e.narrow
        ball.strays = stray > 0.0
        grid.assign(e, ball, place)
        grid.insert(e, slot)
        spot, pace = shadows.sight(e, ball, False, ball.strays)
        shadows.cast_shadow(e, slot, spot, pace)
    else:
        ball.style = CAGED
        ball.exit = e.now
        e.needs_cages = True
        if e.has_cages:
            e.cages[slot].slack = 0.25 * e.most_slack
            e.cages[slot].runaway = runaway
            cages.lodge(e, slot)
        else:
            e.broken = True


@inline
def _discharge(e: Engine, slot: int) -> None:
    ball = e.balls[slot]
    if ball.style == PLAIN:
        grid.evict(e, slot)
    e.changes += 1
    ball.changed = e.changes
    ball.round = ball.round + 1


@inline
def _next_in_tree(e: Engine, slot: int, top: int) -> int:
    child = e.traits[e.balls[slot].traits].first_child
    if child:
        return child
    while slot != top:
        traits = e.traits[e.balls[slot].traits]
        if traits.next_sibling:
            return traits.next_sibling
        slot = traits.parent
    return 0


@kernel
def relist(e: Engine, slot: int) -> None:
    """After a change to a body's motion: it looks again before the next event."""
    _discharge(e, slot)
    _enlist(e, slot)
    e.balls[slot].due = e.now
    if slot < e.unlooked:
        calendar.schedule(e, slot)


@kernel
def disturb(e: Engine, top: int) -> None:
    """After a change from outside, which also concerns its parts and whatever rests on them."""
    slot = top
    while slot:
        if e.balls[slot].style != GONE:
            _wake_partners(e, slot, False)
            relist(e, slot)
        slot = _next_in_tree(e, slot, top)


@kernel
def _wake_partners(e: Engine, slot: int, leaves: bool) -> None:
    """An immovable body has no list of its contacts, since it may bear very many."""
    listed = e.balls[slot].mass < NEVER
    row = e.traits[e.balls[slot].traits].first_contact if listed else e.contacts_used
    while row:
        contact = e.contacts[row]
        following = contacts.after(e, row, slot) if listed else row - 1
        if slot in (contact.a, contact.b):
            for end in (contact.a, contact.b):
                _wake(e, end)
            if leaves:
                contacts.drop(e, row)
        row = following
    if is_held(e.traits[e.balls[slot].traits]):
        _wake(e, slot)


@kernel
def _wake(e: Engine, slot: int) -> None:
    if e.balls[slot].mass < NEVER:
        traits = e.traits[e.balls[slot].traits]
        # Its renewal will add the time that it has slept to its calm.
        traits.until = e.now
        traits.calm = e.balls[slot].since - e.now
        traits.step = 0.0
        if slot < e.unlooked:
            deliver(e, slot, e.now, RENEWAL)


ENLIST, REBASE, DISTURB, DISMISS, REFILE = range(5)


@entry(_SUBJECT)
def tend(e: Engine, task: int, first: int, end: int) -> int:
    """Returns the slot to go on from. It is one entry point because each would compile the same kernels."""
    pause = e.work + _SLICE
    if task == REFILE:
        calendar.refile_all(e)
        return end
    for slot in range(first, end):
        ball = e.balls[slot]
        e.work += costs.LOOK
        if task == ENLIST:
            if e.broken or e.work > pause:
                return end if e.broken else slot
            ball.changed = 0
            calendar.file(e, slot, NEVER)
            if ball.style != GONE:
                _enlist(e, slot)
        elif task == REBASE:
            if ball.since != e.now:  # so that doing it twice changes no bit
                rebase(e, slot)
        elif task == DISTURB:
            disturb(e, slot)
        elif ball.style != GONE:
            _wake_partners(e, slot, True)
            if ball.mass < NEVER:
                pull = e.traits[ball.traits].pull
                _, velocity = moved(ball, pull, e.now)
                e.kinetic += kinetic_integral(e, ball, velocity, pull)
            e.gone += 1
            _discharge(e, slot)
            ball.style = GONE
            ball.exit = NEVER
            forget(ball)
            calendar.schedule(e, slot)
    return end
