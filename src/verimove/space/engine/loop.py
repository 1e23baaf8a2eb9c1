"""The event loop."""

from verimove.compiled import apart, entry, inline, kernel
from verimove.lowlevel.pointers import call_address, local
from verimove.lowlevel.structs import Double
from verimove.lowlevel.triples import extent, nought
from verimove.space.engine import (
    calendar,
    chatter,
    contacts,
    costs,
    lookahead,
    overlaps,
    plain,
    resolve,
    sieve,
)
from verimove.space.engine.gauge import (
    Gauge,
    aim,
    aim_at_body,
    compare_spheres,
    locate,
    measure,
    nearest_image,
    passes_through,
)
from verimove.space.engine.images import Images, count_images, image
from verimove.space.engine.look import ABREAST, fetch_visitors, look, recage
from verimove.space.engine.materials import material
from verimove.space.engine.offers import fall_back, is_stale
from verimove.space.engine.predict import touch
from verimove.space.engine.records import (
    CAGED,
    COUNTED,
    CRAMMED,
    EPSILON,
    EXPIRY,
    GOING,
    HANDLE,
    IDLING,
    LOOKED,
    NEVER,
    NEWS,
    NOBODY,
    PAUSED,
    PLAIN,
    REACHED,
    RENEWAL,
    RESTITUTION,
    UNEQUIPPED,
    Ball,
    Engine,
)
from verimove.space.engine.roster import disturb, relist

LAST_STAMP = (1 << 30) - 1
_CACHED = 1000  # members of an island


@inline
def _collide_plain(e: Engine, slot: int, partner: int) -> int:
    """The two take turns at each stage, so that one's waits for memory and for divisions hide the other's.

    Neither's shadow is back until both have been through the sieve: they cannot meet again as they move now.
    """
    g = local(Gauge)
    one = local(sieve.Glance)
    other = local(sieve.Glance)
    plain.gather(e, one, slot, 0)
    plain.gather(e, other, partner, 1)
    aim_at_body(e, g, slot, partner)
    locate(e, g, e.now, 0.0, True)
    g.image = nearest_image(e, g.first.position - g.second.position)
    compare_spheres(e, g)
    wanted = resolve.impact(e, g, True, material(e, g.a, g.b, RESTITUTION))
    plain.take_sight(e, one, False)
    plain.take_sight(e, other, False)
    sieve.bound(e, one, True)
    sieve.bound(e, other, True)
    plain.conclude(e, one, False)
    plain.conclude(e, other, False)
    return HANDLE if wanted else GOING


@inline
def _find_image(e: Engine, g: Gauge) -> bool:
    """Aim at the image whose event is now. There is none if the other body has already had this event."""
    images = local(Images)
    measure(e, g, e.now, 0.0)
    doubt = 1024.0 * g.noise + 4.0 * EPSILON * e.now * extent(g.velocity)
    for number in range(count_images(e, images, g.apart, 1.5 * g.reach + doubt)):
        g.image = image(images, number)
        g.side = 1.0
        time, sure = touch(e, g, e.now)
        if sure and time <= e.now:
            return True
    return False


@kernel
def _meet(e: Engine, slot: int, partner: int) -> int:
    """Any event with a partner."""
    g = local(Gauge)
    aim(e, g, slot, partner)
    harmless = passes_through(e, g)
    if harmless and overlaps.is_full(e):
        return CRAMMED
    if partner > 0 and not _find_image(e, g):
        look(e, slot, False)
        return GOING
    if harmless and partner < 0:
        touch(e, g, e.now)  # for the side
    measure(e, g, e.now, 0.0)
    if harmless:
        wanted = resolve.pass_through(e, g)
        look(e, slot, False)
    elif chatter.needs_solver(e, g):
        e.asked_image = g.image
        return _attend(e, g.a, g.partner)
    else:
        wanted = resolve.impact(e, g, False, material(e, g.a, g.partner, RESTITUTION))
        for each in (g.a, g.b):
            struck = e.balls[each].mass < NEVER
            if struck or each == slot:
                look(e, each, struck)
    return HANDLE if wanted else GOING


@apart
def _attend(e: Engine, slot: int, partner: int) -> int:
    """Hand an event to the code for lasting contact, which is compiled only for runs that need it."""
    if e.equipped < e.slots or not contacts.has_room(e):
        return UNEQUIPPED
    status = call_address(e.contact_code, e, slot, partner)
    before = e.changes
    for at in range(1, e.members + 1):
        member = e.island[at]
        ball = e.balls[member]
        if ball.style == PLAIN or not contacts.is_held(e.traits[ball.traits]):
            relist(e, member)
            e.island[at] = NOBODY
    e.first_stamp = e.changes
    for at in range(1, e.members + 1):
        e.changes += 1
        e.balls[e.island[at]].changed = e.changes
    for at in range(1, e.members + 1):
        if e.members > _CACHED and at % ABREAST == 1 and at + ABREAST <= e.members and not e.broken:
            fetch_visitors(e, e.island + at)
        look(e, e.island[at], True)
    e.first_stamp = LAST_STAMP << 1
    if e.balls[slot].changed <= before:
        look(e, slot, False)
    return status


@kernel
def _expire(e: Engine, slot: int) -> int:
    g = local(Gauge)
    g.a, g.b, g.image = slot, NOBODY, nought()
    locate(e, g, e.now, 0.0, False)
    wanted = resolve.expire(e, g)
    disturb(e, slot)
    return HANDLE if wanted else GOING


@kernel
def _confirm(e: Engine, slot: int) -> None:
    lookahead.confirm(e, slot)
    calendar.schedule(e, slot)


@inline
def _fall_alike(one: Ball, other: Ball) -> bool:
    return (one.style | other.style == PLAIN) & (not one.strays | other.strays)


@inline
def _step(e: Engine, slot: int) -> int:
    ball = e.balls[slot]
    partner = ball.partner
    if ball.exit <= ball.due:
        if ball.style == PLAIN:
            plain.cross(e, slot)
        else:
            recage(e, slot)
    elif partner == NOBODY:
        look(e, slot, False)
    elif ball.rough:
        _confirm(e, slot)
    elif is_stale(e, ball):
        fall_back(ball)
        calendar.schedule(e, slot)
    elif partner > 0 and _fall_alike(ball, e.balls[partner]) and not chatter.is_collapsing(e, slot, partner):
        return _collide_plain(e, slot, partner)
    elif partner in (RENEWAL, NEWS):
        return _attend(e, slot, partner)
    else:
        return _expire(e, slot) if partner == EXPIRY else _meet(e, slot, partner)
    return GOING


@entry("the event engine")
def run(e: Engine, until: Double, collisions: int, work: int) -> int:
    """Go on until a time, a count of collisions or an amount of work. The caller checks `e.broken`."""
    e.notice_count = 0
    e.status = _run(e, until, collisions, work)
    return e.status


@inline
def _run(e: Engine, until: float, collisions: int, work: int) -> int:
    if e.unlooked < e.slots:
        while e.unlooked < e.slots and e.work < work and not e.broken:
            slot = e.unlooked
            e.unlooked += 1
            if e.balls[slot].style == CAGED:
                recage(e, slot)
            else:
                look(e, slot, False)
        return LOOKED
    while e.collisions < collisions:
        if e.work >= work or e.broken:
            e.broken |= e.changes > LAST_STAMP
            return PAUSED
        if e.idle >= e.idle_limit:
            return IDLING
        slot = calendar.first(e)
        if slot == NOBODY and lookahead.refill(e):
            continue
        if slot == NOBODY or not e.nodes[slot].when <= until:
            return REACHED
        e.now = e.nodes[slot].when
        e.work += costs.EVENT
        if e.outgrows_cache:
            lookahead.fetch_ahead(e)
        status = _step(e, slot)
        if status:
            return status
    return COUNTED
