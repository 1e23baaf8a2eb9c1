"""The events that concern lasting contact: impacts that die out or strike an island, renewals, news."""

from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.pointers import local, view
from verimove.lowlevel.triples import greater
from verimove.space.contact import budget, impacts, island, pieces, piles
from verimove.space.contact.neighbours import CLOSE, bond_flush_planes, is_in_crowd
from verimove.space.contact.records import FEW, Workshop
from verimove.space.contact.touches import measure_bond
from verimove.space.engine import bonds, chatter, resolve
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
_LOOSE, _MANY = 1.0, 24  # the gaps, in radii, and the bodies of a crowd in which islands have less to spend
_SETTLING = 4  # members, from which all that touches them is bonded at once, and not contact by contact


@inline
def _is_crowded(w: Workshop, slot: int) -> bool:
    """Whether a body's impacts would cost more one by one than in steps. Free bodies have no bucket."""
    run = w.e.chatters[slot]
    if not chatter.may_be_crowded(w.e, slot):
        return False
    run.heard = run.count
    return run.spent >= chatter.ENDLESS or is_in_crowd(w, slot, CLOSE, FEW)


@inline
def _has_bounced(e: Engine, g: Gauge, hush: float) -> bool:
    """Whether impacts have led to this touch."""
    bounced = False
    for slot in (g.a, g.b):
        run = e.chatters[slot]
        bounced |= run.vigour > hush and (e.now - run.time) * hush <= chatter.CLEARANCE * chatter.skin(e, g)
    return bounced


@kernel
def _settle(w: Workshop, g: Gauge, hush: float, exact: bool) -> None:
    """Bond a pair that has come to touch with no impact."""
    e, closing = w.e, greater(-g.rate, 0.0)
    restitution, bounced = material(e, g.a, g.partner, RESTITUTION), _has_bounced(e, g, hush)
    chatter.add_to_runs(e, g, closing, chatter.LOSSY, _SILENT_LOSS)
    number = bonds.make(e, g)
    if bounced:
        bond = e.bonds[number]
        bond.kind, bond.news = REST, impacts.time_of_rest(e, closing, hush, restitution, g.bend, g.noise)
    elif is_plane(g.partner):
        bond_flush_planes(e, g.a)
    if exact and e.members > _SETTLING:
        impacts.begin(w, 0.0, 0.0)
        impacts.open_row(w, number)
        impacts.reach_all(w)


@kernel
def _strike(w: Workshop, g: Gauge, flight: float, exact: bool) -> None:
    """The impacts of an instant, from this pair's on. In a pile, only those that its steps can resolve."""
    e, closing = w.e, -g.rate
    hush, piled = chatter.hush(e, g), island.traits_at(e, g.a).piled or island.traits_at(e, g.b).piled
    if not closing > (hush if chatter.dies_out(e, g) else g.slow):
        _settle(w, g, hush, exact)
        return
    chatter.note(e, g, closing, closing * flight <= e.scene_skin * g.reach)
    resolve.count_idling(e, g, flight)
    step = 1.0 / budget.step_rate(w) if piled and not exact else 0.0
    impacts.begin(w, step if step < NEVER else 0.0, closing)
    at = impacts.open_row(w, bonds.make(e, g))
    impact = w.impacts[at]
    impact.touching, impact.threshold = True, min(impact.threshold, hush, 0.5 * closing)
    impact.hush = min(hush, 0.5 * closing)
    impacts.queue_if_closing(w, at)
    impacts.resolve_queued(w)
    impacts.drop_unstruck(w)
    island.spread(w, False)  # before a bond is dropped, so that its other body is renewed too
    if not w.step:
        impacts.part_or_rest(w)
    w.work += budget.IMPACT


@kernel
def _tell(e: Engine, slot: int) -> bool:
    g, row = local(Gauge), island.note_news(e, slot)
    bond = e.bonds[row]
    if not (row and bond.news <= e.now):
        return False
    bond.news = NEVER
    island.note_news(e, slot)
    measure_bond(e, g, bond, e.now)
    e.collisions += bond.kind != REST
    return resolve.report(e, g, bond.kind, bond.impulse)


@entry("lasting contact")
def attend(e: Engine, slot: int, partner: int) -> int:
    """Returns the loop's status, and leaves in `e.island` the bodies whose motion has changed."""
    w, g = view(Workshop, e.workshop), local(Gauge)
    island.begin(w)
    if partner == NEWS:
        return HANDLE if _tell(e, slot) else GOING
    crowded, flight = False, 0.0
    if partner == RENEWAL:
        e.idle = 0
        island.enrol(w, slot)
    else:
        aim(e, g, slot, partner)
        g.image = e.asked_image
        measure(e, g, e.now, 0.0)
        crowded = _is_crowded(w, g.a) | _is_crowded(w, g.b)
        flight = e.now - greater(e.balls[g.a].since, e.balls[g.b].since)
        island.enrol(w, g.a)
        island.enrol(w, g.b)
    stay, whole = max(island.spread(w, False), piles.STAY * crowded), True
    exact = not stay and island.is_small(e)
    if exact:
        island.spread(w, True)
        exact = budget.open_bucket(w)
        stay = 0 if exact else piles.STAY
    if partner == RENEWAL:
        for at in range(1, e.members + 1):
            e.chatters[e.island[at]].spent *= _FADING
    else:
        _strike(w, g, flight, exact)
        stay = max(stay, island.spread(w, False))
        exact = exact and not stay and island.is_small(e)
    if exact:
        island.spread(w, True)
        exact, before = island.is_small(e) and pieces.renew(w), w.level
        stay = piles.STAY if budget.is_full(w) else piles.RESPITE
        if budget.should_look_round(w, before) and is_in_crowd(w, e.island[1], _LOOSE, _MANY):
            exact, stay = False, piles.STAY
    if not exact:
        whole = piles.renew(w, stay, partner == RENEWAL)
        for at in range(1, e.members + 1):
            chatter.end(e.chatters[e.island[at]])
    budget.close_bucket(w, not exact)
    island.finish(w)
    return HANDLE if e.notice_count else GOING if whole else CRUSHED
