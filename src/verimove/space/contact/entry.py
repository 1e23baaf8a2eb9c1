"""The events that concern lasting contact: impacts that die out or strike an island, renewals, news."""

from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.pointers import local, view
from verimove.lowlevel.triples import greater, lesser, nought
from verimove.space.contact import island, pieces, piles, squeezes
from verimove.space.contact.neighbours import is_in_crowd
from verimove.space.contact.records import Workshop
from verimove.space.contact.touches import measure_bond
from verimove.space.engine import bonds, chatter, resolve
from verimove.space.engine.gauge import Gauge, aim, measure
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
_ECHO = 64.0  # times the noise: a rest waits for the impacts that come this soon after


@inline
def _needs_pile(w: Workshop, slot: int) -> bool:
    run = w.e.chatters[slot]
    if not chatter.may_be_crowded(w.e, slot):
        return False
    run.heard = run.count
    return run.spent >= chatter.ENDLESS or is_in_crowd(w, slot)


@inline
def _time_of_rest(e: Engine, g: Gauge, hush: float) -> float:
    """When the bounces that are left out would have piled up; NEVER if there were no bounces."""
    closing, restitution = -g.rate, material(e, g.a, g.partner, RESTITUTION)
    bounced = closing > hush
    for slot in (g.a, g.b):
        run = e.chatters[slot]
        bounced |= run.vigour > hush and (e.now - run.time) * hush <= chatter.CLEARANCE * chatter.skin(e, g)
    if not bounced:
        return NEVER
    tail = 2.0 * restitution * closing / ((1.0 - restitution) * -g.bend)
    echo = lesser(_ECHO * g.noise / greater(closing, hush), e.skin * e.now)
    return e.now + greater(tail if 0.0 < tail < NEVER else 0.0, echo)


@kernel
def _strike(e: Engine, g: Gauge) -> bool:
    """An impact, after which the pair may be bonded. Returns whether a handler wants it."""
    hush, ends = chatter.hush(e, g), chatter.dies_out(e, g)
    rest, wanted = _time_of_rest(e, g, hush) if ends else NEVER, False
    if ends and not -g.rate > hush:
        e.lossy = True
        for slot in (g.a, g.b):
            if e.balls[slot].mass < NEVER:
                chatter.add(e.chatters[slot], chatter.LOSSY, _SILENT_LOSS)
    else:
        for slot, now in ((g.a, g.first), (g.b, g.second)):
            if e.balls[slot].mass < NEVER:
                traits = island.traits_at(e, slot)
                traits.spin, traits.whirl = now.spin, nought()
        # Ending the bounces here, not after one more, gives the friction of all those that are left out.
        wanted = resolve.impact(e, g, False, 0.0 if ends else material(e, g.a, g.partner, RESTITUTION))
    if ends or island.traits_at(e, g.a).piled or island.traits_at(e, g.b).piled:
        bond = e.bonds[bonds.make(e, g)]
        bond.kind, bond.news = REST, rest
    return wanted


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
    wanted = crowded = False
    if partner == RENEWAL:
        e.idle = 0
        island.enrol(w, slot)
    else:
        aim(e, g, slot, partner)
        g.image = e.asked_image
        measure(e, g, e.now, 0.0)
        crowded = _needs_pile(w, g.a) | _needs_pile(w, g.b)
        wanted = _strike(e, g)
        island.enrol(w, g.a)
        island.enrol(w, g.b)
    stay, whole = max(island.spread(w, False), piles.STAY * crowded), True
    for at in range(1, e.members + 1 if partner == RENEWAL else 0):
        e.chatters[e.island[at]].spent *= _FADING
    exact = not stay and island.is_small(e)
    if exact:
        island.spread(w, True)
        exact = island.is_small(e) and pieces.renew(w)
        stay = piles.STAY if pieces.gets_nowhere(e) else piles.RESPITE
    if not exact:
        whole, vigour = piles.renew(w, stay, partner == RENEWAL), 0.0
        for at in range(1, e.members + 1):
            run = e.chatters[e.island[at]]
            vigour = greater(vigour, run.vigour * (run.spent >= chatter.ENDLESS))
            chatter.end(run)
            run.pieces = 0
        whole = whole and not (vigour and squeezes.is_pumped(w, vigour))
    island.finish(w)
    return HANDLE if wanted else GOING if whole else CRUSHED
