"""The events that concern lasting contact: impacts that die out or strike an island, renewals, news."""

from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.pointers import local, view
from verimove.lowlevel.triples import greater
from verimove.space.contact import budget, impacts, island, pieces, piles
from verimove.space.contact.neighbours import CLOSE, add_flush_planes, is_in_crowd
from verimove.space.contact.records import FEW, SolverContext
from verimove.space.contact.touches import measure_contact
from verimove.space.engine import chatter, contacts, resolve
from verimove.space.engine.gauge import Gauge, aim, is_plane, measure
from verimove.space.engine.materials import material
from verimove.space.engine.records import (
    CRUSHED,
    GOING,
    HANDLE,
    NEVER,
    NEWS,
    RENEWAL,
    REST,
    RESTITUTION,
    Engine,
)

_SILENT_LOSS = 0.1
_FADING = 0.99  # of a body's chatter, with each piece that runs its course
# the gaps, in radii, and the bodies of a crowd in which islands have less to spend
_LOOSE = 1.0
_MANY = 24
_SETTLING = 4  # members, from which all that touches them gets its contact at once


@inline
def _is_crowded(ctx: SolverContext, slot: int) -> bool:
    """Whether a body's impacts would cost more one by one than in steps. Free bodies have no bucket."""
    run = ctx.e.chatters[slot]
    if not chatter.may_be_crowded(ctx.e, slot):
        return False
    run.heard = run.count
    return run.spent >= chatter.ENDLESS or is_in_crowd(ctx, slot, CLOSE, FEW)


@inline
def _has_bounced(e: Engine, g: Gauge, restitution_threshold: float) -> bool:
    """Whether impacts have led to this touch."""
    bounced = False
    for slot in (g.a, g.b):
        run = e.chatters[slot]
        bounced |= run.vigour > restitution_threshold and (
            e.now - run.time
        ) * restitution_threshold <= chatter.CLEARANCE * chatter.skin(e, g)
    return bounced


@kernel
def _settle(ctx: SolverContext, g: Gauge, restitution_threshold: float, exact: bool) -> None:
    """Make the contact of a pair that has come to touch with no impact."""
    e = ctx.e
    closing = greater(-g.rate, 0.0)
    restitution = material(e, g.a, g.partner, RESTITUTION)
    bounced = _has_bounced(e, g, restitution_threshold)
    chatter.add_to_runs(e, g, closing, chatter.LOSSY, _SILENT_LOSS)
    number = contacts.make(e, g)
    if bounced:
        contact = e.contacts[number]
        contact.kind, contact.news = (
            REST,
            impacts.time_of_rest(e, closing, restitution_threshold, restitution, g.bend, g.noise),
        )
    elif is_plane(g.partner):
        add_flush_planes(e, g.a)
    if exact and e.members > _SETTLING:
        impacts.begin(ctx, 0.0, 0.0)
        impacts.open_row(ctx, number)
        impacts.reach_all(ctx)


@kernel
def _strike(ctx: SolverContext, g: Gauge, flight: float, exact: bool) -> None:
    """The impacts of an instant, from this pair's on. In a pile, only those that its steps can resolve."""
    e = ctx.e
    closing = -g.rate
    restitution_threshold = chatter.restitution_threshold(e, g)
    piled = island.traits_at(e, g.a).piled or island.traits_at(e, g.b).piled
    if not closing > (restitution_threshold if chatter.dies_out(e, g) else g.slow):
        _settle(ctx, g, restitution_threshold, exact)
        return
    chatter.note(e, g, closing, closing * flight <= e.scene_skin * g.reach)
    resolve.count_idling(e, g, flight)
    step = 1.0 / budget.step_rate(ctx) if piled and not exact else 0.0
    impacts.begin(ctx, step if step < NEVER else 0.0, closing)
    at = impacts.open_row(ctx, contacts.make(e, g))
    impact = ctx.impacts[at]
    impact.touching = True
    impact.threshold = min(impact.threshold, restitution_threshold, 0.5 * closing)
    impact.restitution_threshold = min(restitution_threshold, 0.5 * closing)
    impacts.queue_if_closing(ctx, at)
    impacts.resolve_queued(ctx)
    impacts.drop_unstruck(ctx)
    island.spread(ctx, False)  # before a contact is dropped, so that its other body is renewed too
    if not ctx.step:
        impacts.part_or_rest(ctx)
    ctx.work += budget.IMPACT


@kernel
def _tell(e: Engine, slot: int) -> bool:
    g = local(Gauge)
    row = island.note_news(e, slot)
    contact = e.contacts[row]
    if not (row and contact.news <= e.now):
        return False
    contact.news = NEVER
    island.note_news(e, slot)
    measure_contact(e, g, contact, e.now)
    e.collisions += contact.kind != REST
    return resolve.report(e, g, contact.kind, contact.impulse)


@entry("lasting contact")
def attend(e: Engine, slot: int, partner: int) -> int:
    """Returns the loop's status, and leaves in `e.island` the bodies whose motion has changed."""
    ctx = view(SolverContext, e.context)
    g = local(Gauge)
    island.begin(ctx)
    if partner == NEWS:
        return HANDLE if _tell(e, slot) else GOING
    crowded = False
    flight = 0.0
    if partner == RENEWAL:
        e.idle = 0
        island.enrol(ctx, slot)
    else:
        aim(e, g, slot, partner)
        g.image = e.asked_image
        measure(e, g, e.now, 0.0)
        crowded = _is_crowded(ctx, g.a) | _is_crowded(ctx, g.b)
        flight = e.now - greater(e.balls[g.a].since, e.balls[g.b].since)
        island.enrol(ctx, g.a)
        island.enrol(ctx, g.b)
    stay = max(island.spread(ctx, False), piles.STAY * crowded)
    whole = True
    exact = not stay and island.is_small(e)
    if exact:
        island.spread(ctx, True)
        exact = budget.open_bucket(ctx)
        stay = 0 if exact else piles.STAY
    if partner == RENEWAL:
        for at in range(1, e.members + 1):
            e.chatters[e.island[at]].spent *= _FADING
    else:
        _strike(ctx, g, flight, exact)
        stay = max(stay, island.spread(ctx, False))
        exact = exact and not stay and island.is_small(e)
    if exact:
        island.spread(ctx, True)
        exact = island.is_small(e) and pieces.renew(ctx)
        before = ctx.level
        stay = piles.STAY if budget.is_full(ctx) else piles.RESPITE
        if budget.should_look_round(ctx, before) and is_in_crowd(ctx, e.island[1], _LOOSE, _MANY):
            exact = False
            stay = piles.STAY
    if not exact:
        whole = piles.renew(ctx, stay, partner == RENEWAL)
        for at in range(1, e.members + 1):
            chatter.end(e.chatters[e.island[at]])
    budget.close_bucket(ctx, not exact)
    island.finish(ctx)
    return CRUSHED if not whole else HANDLE if e.notice_count else GOING
