"""Renewing a pile: who is in it, how long its step is, and what follows from solving that."""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.triples import along, dot, extent, greater, lesser
from verimove.lowlevel.vectors import f32
from verimove.space.contact import budget, impacts, island, sleep, steps, tangents
from verimove.space.contact.neighbours import bond_all_near, is_near
from verimove.space.contact.records import Workshop
from verimove.space.contact.rows import flat
from verimove.space.contact.touches import describe, is_elastic, is_loaded, measure_bond, set_up
from verimove.space.engine import bonds
from verimove.space.engine.gauge import Gauge, is_facet, least_radius
from verimove.space.engine.materials import material
from verimove.space.engine.records import MOST_BINARY32, NEVER, RESTITUTION

# Steps for which an island stays a pile, after it has cost too much and after a piece has failed
STAY, RESPITE = 256, 2

_LEASH = 0.2  # of its radius, after which a body looks for neighbours again
_SHORTEST_SAGGING, _SHORTEST_STIFF = 1 / 64, 1 / 1024  # of the usual step, to which the forces may cut it
_CHEAP = 64  # bonds: with fewer, the sag may cut it by up to four times more
_GROWTH = 1.25  # of the step
_HALVINGS = 4
_BOUNCINGS = 3  # the most times that impacts are looked for in one step
_SCATTERED = 100  # members, from which their order matters to the cache
_BUSY = 30  # members for each contact that is made in a step, below which exact events would cost more
_BUSY_STAY = 4  # steps


@kernel
def _take_in(w: Workshop) -> float:
    """Bond the members that have moved to what is near them now. Returns the step that was planned, or 0."""
    e, planned, at = w.e, NEVER, 1
    for known in range(1, e.members + 1):
        traits = island.traits_at(e, e.island[known])
        planned = lesser(planned, traits.step if traits.piled and traits.step else NEVER)
    planned = planned if planned < NEVER else 0.0
    while at <= e.members:
        ball, traits = island.member(e, at)
        off = ball.position - traits.anchor
        has_moved = not traits.piled or dot(off, off) > (_LEASH * ball.radius) ** 2
        if has_moved:
            traits.piled, traits.anchor, traits.leeway = True, ball.position, 2.0 * steps.SLOP * ball.radius
            bond_all_near(e, e.island[at], planned)
        if e.facet_count:
            tangents.renew(e, e.island[at], planned)
        if has_moved or at > w.spread:
            island.enrol_partners(w, e.island[at], False)
        at += 1
    w.spread = e.members
    return planned


@kernel
def _measure(w: Workshop, at: int, g: Gauge, step: float) -> float:
    """Fill a row from a gauge of half a step ahead. Returns the steps that it needs in a unit of time."""
    e, touch = w.e, w.touches[at]
    bond = e.bonds[touch.bond]
    if is_facet(e, bond.partner) and g.curvature > 0.0 and not is_loaded(bond):
        # Seen from behind, the edge of a flush facet would stand in the way.
        measure_bond(e, g, bond, e.now + 1.5 * step)
        g.gap -= step * g.rate
    describe(e, g, touch, e.now + 0.5 * step)
    if touch.driven:  # an immovable body has a lead too
        lean = dot(touch.drive, g.normal)
        touch.gap, touch.rate = touch.gap - 0.125 * lean * step * step, touch.rate - 0.5 * lean * step
        touch.slip = along(touch.slip, flat(touch.drive, g.normal), -0.5 * step * (g.side > 0.0))
    curving = 0.125 * step * step * dot(touch.turning, g.velocity)
    touch.sunk = lesser(touch.gap - 0.5 * step * touch.rate + curving, 0.0)
    set_up(w, at, g)
    bond.row, touch.lands, touch.reached, touch.loaded = at, False, False, is_loaded(bond)
    w.rows[at].elastic = is_elastic(e, bond, w.rows[at])
    w.elastic &= w.rows[at].elastic
    w.plastic = w.plastic and material(e, g.a, g.partner, RESTITUTION) == 0.0
    w.rough &= w.rows[at].friction > 0.0
    w.pull = greater(w.pull, extent(touch.pull))
    travel = budget.TRAVEL * touch.size
    travel = travel if g.side > 0.0 else lesser(travel, budget.TURN * g.reach)
    return touch.speed / travel + touch.steering / budget.TURN


@kernel
def _survey(w: Workshop, step: float) -> float:
    """Measure each bond half a step ahead, and drop the far ones. Returns the longest step allowed."""
    e, g, kept, smallest, rate = w.e, local(Gauge), 0, NEVER, 0.0
    w.burden, w.elastic, w.plastic, w.rough, peak = 0.0, True, True, True, math.sqrt(w.energy)
    for at in range(w.count):
        number = w.touches[at].bond
        bond, touch = e.bonds[number], w.touches[kept]
        measure_bond(e, g, bond, e.now + 0.5 * step)
        gap = g.gap - 0.5 * step * g.rate
        if not (is_near(gap, g.rate * step, 1.25 * least_radius(e, g)) or is_loaded(bond) or step == 0.0):
            bonds.drop(e, number)
            continue
        touch.bond = number
        rate = greater(rate, _measure(w, kept, g, step))
        smallest, peak = lesser(smallest, touch.size), greater(peak, 1.0 * bond.peak)
        if w.count > steps.MANY or (touch.loaded and sleep.sleeper(e, bond)):
            w.burden += extent(bond.force) * touch.size
        kept += 1
    w.count, w.peak = kept, peak * peak
    w.fineness = steps.fineness(w, smallest)
    w.longest = 1.0 / greater(rate, math.sqrt(w.pull / (budget.FALL * smallest)))
    return w.longest


@kernel
def _survey_reached(w: Workshop, step: float) -> float:
    """The same for just the rows that impacts have reached."""
    e, g, rate = w.e, local(Gauge), 0.0
    for place in range(w.reached_count):
        at = w.reached[place]
        measure_bond(e, g, e.bonds[w.touches[at].bond], e.now + 0.5 * step)
        rate = greater(rate, _measure(w, at, g, step))
    return 1.0 / rate


@kernel
def _prepare(w: Workshop) -> tuple[float, float]:
    """Returns the length of this step, which is 0 if nothing moves or presses, and of the next."""
    step = _take_in(w)
    if w.e.members > _SCATTERED:
        island.sort(w)
    island.coast(w)
    island.list_bonds(w)
    longest = _survey(w, step)
    if not 0.0 < step < _GROWTH * longest:
        step = longest if longest < NEVER else 0.0
        _survey(w, step)
    sleep.note_calm(w)
    return step, lesser(longest, _GROWTH * step)


@kernel
def _shortened(w: Workshop, step: float) -> float:
    """After impulses, which may have made light bodies fast, or left a wedge too deep."""
    longest = _survey(w, step)
    if step > 2.0 * longest:
        step = longest
        _survey(w, step)
    for _ in range(_HALVINGS):
        if not steps.is_too_long(w):
            break
        step *= 0.5
        _survey(w, step)
    return step


@inline
def _bounce(w: Workshop, step: float, planned: float) -> tuple[float, float, int]:
    """Carry out the step's impacts. Returns its length and the next one's after them, and their count."""
    count = 0
    for _ in range(_BOUNCINGS):
        members = w.e.members
        if not (step and impacts.resolve_in_step(w, step)):
            break
        count += w.struck_count
        if w.cramped and w.e.members == members:
            step = planned = 0.25 * step
            _survey(w, step)
            continue
        longest = _survey_reached(w, step) if w.e.members == members else 0.0
        if step < _GROWTH * longest:
            return step, lesser(planned, longest), count
        step, planned = _prepare(w)  # sleepers have woken, or something is now too fast
    return step, planned, count


@inline
def _longest_for_forces(w: Workshop, step: float, fits: bool) -> float:
    """The step that the forces just found allow. The sag goes with its square."""
    if not fits and step > _SHORTEST_SAGGING * w.longest and steps.sinks_too_deep(w, step):
        return 0.25 * step
    if not (w.elastic or w.tethered):
        return NEVER
    stiffest = greater(1.0 / steps.fastest_swing(w), _SHORTEST_STIFF * w.longest)
    shortest = _SHORTEST_SAGGING * min(max(w.count, _CHEAP // 4), _CHEAP) / _CHEAP * w.longest
    return lesser(stiffest, greater(step / math.sqrt(steps.sag(w, step)), shortest))


@inline
def _remember_peak(w: Workshop) -> None:
    root = f32(lesser(math.sqrt(w.peak), MOST_BINARY32))
    for at in range(w.count):
        w.e.bonds[w.touches[at].bond].peak = root


@kernel
def renew(w: Workshop, stay: int, timed: bool) -> bool:
    """Returns False if a body is being crushed."""
    e, whole, rings = w.e, True, 1
    if not (timed and island.traits_at(e, e.island[1]).step):
        sleep.rouse_nearest(w, not timed)
    step, planned = _prepare(w)
    if timed and (stay == 0 or step == 0.0 or sleep.is_calm(w)) and sleep.break_up(w):
        return True
    step, planned, made = _bounce(w, step, planned)
    while step > 0.0:
        sudden = steps.find_impulses(w, step)
        if not (sudden and sleep.rouse(w, 1.0 / step, sleep.KNOCK, rings)):
            if sudden:
                made += steps.note_landings(w, 1.0)
                island.kick(w, 0.0)
                step = _shortened(w, step)
            fits = steps.find_forces(w, step)
            whole = not steps.is_crushed(w, step)
            if not sleep.rouse(w, 1.0, sleep.KNOCK, rings):
                longest = _longest_for_forces(w, step, fits or not whole)
                if longest >= 0.75 * step:
                    planned = lesser(planned, longest)
                    break
                _survey(w, longest)
                step, planned, more = _bounce(w, longest, longest)
                made += more
                continue
        (step, planned), rings = _prepare(w), 2 * rings
    solved, conserving = e.members, w.elastic and not steps.is_driven(w)
    if step:
        made += steps.note_landings(w, step) + steps.count_new_contacts(w)
        steps.damp_twisting(w, step)
        island.accelerate(w, 0.0)
        _remember_peak(w)
        sleep.rouse(w, 1.0, sleep.STRAIN, 1)
    e.pile_steps, stay = e.pile_steps + 1, max(stay - 1, 0)
    stay = stay or 1 * steps.rings(w)
    until = island.after(e, step) if whole and step else e.now
    for at in range(1, e.members + 1):
        traits = island.traits_at(e, e.island[at])
        traits.until, traits.step = until, lesser(planned, 2.0 * step)
        traits.conserving = conserving and at <= solved
        traits.stay = max(stay, _BUSY_STAY * (made * _BUSY > e.members))
    if step and whole:
        sleep.doze(w, solved, step)
        steps.forget_landings(w)
    return whole
