"""The impacts of one instant among bodies in touch. Pieces and time-stepping get all their rebounds here.

Closing pairs are resolved one at a time, lowest ids first, as the event queue would. A body's contacts are
found when it is first struck, so the cost follows the blow and not the island. If the impacts do not end,
`projection.py` finishes them. Velocities change only at the end; until then the changes are the responses.
"""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.triples import greater, lesser, norm, nought
from verimove.space.contact import island, projection, steps, supports
from verimove.space.contact.neighbours import bond_touching
from verimove.space.contact.records import Workshop
from verimove.space.contact.rows import closing_speed, push, slip_of, within
from verimove.space.contact.touches import describe, is_elastic, is_loaded, measure_bond, set_up
from verimove.space.engine import bonds, chatter, costs, resolve
from verimove.space.engine.calendar import rank
from verimove.space.engine.gauge import Gauge, is_facet
from verimove.space.engine.materials import material
from verimove.space.engine.records import ACROSS, EPSILON, NEVER, REST, RESTITUTION, Engine

_TRIAL, _TRIAL_EACH = 16_384, 64  # impacts, and more for each contact, after which they count as endless
_DRIVEN_EACH = 2  # the same in a step under a moving obstacle, where a crush would otherwise stall
_FAINT = 1e-7  # of the blow's speed: the energy of a slower elastic impact is below rounding
_ECHO = 64.0  # times the noise: a rest waits for the impacts that come this soon after
_WORK = 5  # of one impact, in the units of `budget.py`


@kernel
def begin(w: Workshop, step: float, blow: float) -> None:
    """`step` is that of time-stepping, or 0 for an exact instant. `blow` is the greatest closing speed."""
    w.step, w.blow, w.driven, w.has_supports, w.cramped = step, blow, False, False, False
    w.reached_count = w.queued_count = w.struck_count = 0
    for at in range(w.e.members + 1):
        w.responses[at].move = w.responses[at].rim = nought()
        w.members[at].reached = False


@inline
def time_of_rest(
    e: Engine, closing: float, hush: float, restitution: float, bend: float, noise: float
) -> float:
    """When the bounces that are left out would have piled up."""
    tail = 2.0 * restitution * closing / ((1.0 - restitution) * -bend)
    return e.now + greater(
        tail if 0.0 < tail < NEVER else 0.0, lesser(_ECHO * noise / greater(closing, hush), e.skin * e.now)
    )


@inline
def _set_thresholds(w: Workshop, at: int, g: Gauge) -> None:
    e, touch, impact = w.e, w.touches[at], w.impacts[at]
    if w.step:
        impact.hush, impact.threshold = steps.thresholds(w, at, g.gap, g.normal)
        impact.touching = steps.is_touching(touch, g.gap)
        if g.curvature > 0.0:  # its path may miss a round partner
            across = norm(touch.turning) / g.curvature
            clearance = greater(g.gap, 0.0) + steps.DEEP * touch.size * is_facet(e, g.partner)
            impact.threshold = greater(impact.threshold, across * math.sqrt(2.0 * clearance * g.curvature))
        return
    impact.hush = chatter.hush(e, g) + e.skin * w.blow
    impact.touching = touch.loaded or g.gap <= chatter.skin(e, g)
    impact.threshold = impact.hush if impact.touching else NEVER
    if impact.touching and impact.restitution == 1.0:
        lighter = lesser(w.rows[w.reached[0] if w.reached_count else at].mass / w.rows[at].mass, 1.0)
        faint = _FAINT * w.blow * math.sqrt(lighter)
        impact.threshold = lesser(impact.hush, faint + chatter.CLEARANCE * g.slow)


@kernel
def open_row(w: Workshop, number: int) -> int:
    """Give a bond a row that is measured now, unless it has one, and return the row."""
    e, g = w.e, local(Gauge)
    bond = e.bonds[number]
    at = bond.row
    if not (at < w.count and w.touches[at].bond == number):
        at = bond.row = w.count
        w.count += 1
        w.touches[at].bond, w.touches[at].reached = number, False
    touch, row, impact = w.touches[at], w.rows[at], w.impacts[at]
    if touch.reached:  # but one of its bodies may have become a member since
        row.a, row.b = island.traits_at(e, bond.a).member, island.traits_at(e, bond.b).member
        row.mass = 1.0 / (w.responses[row.a].per_mass + w.responses[row.b].per_mass)
        return at
    measure_bond(e, g, bond, e.now)
    describe(e, g, touch, e.now)
    set_up(w, at, g)
    touch.reached, touch.loaded, touch.lands = True, is_loaded(bond), False
    row.sinking, row.slipping = g.rate, touch.slip
    impact.rank, impact.restitution = rank(g.a, g.partner), material(e, g.a, g.partner, RESTITUTION)
    impact.impulse, impact.hits, impact.rest, impact.bend, impact.noise = 0.0, 0, NEVER, g.bend, g.noise
    impact.queued, impact.reported, impact.found, bond.found = False, False, bond.found, False
    fixed = NEVER in (e.balls[g.a].mass, e.balls[g.b].mass)
    impact.supports = touch.loaded and fixed and g.side > 0.0 and impact.restitution == 0.0
    w.has_supports |= impact.supports
    row.elastic = is_elastic(e, bond, row)
    _set_thresholds(w, at, g)
    w.driven |= touch.driven and impact.touching
    w.reached[w.reached_count] = at
    w.reached_count += 1
    return at


@kernel
def reach(w: Workshop, slot: int) -> None:
    """Wake a movable body, and give all its contacts rows."""
    e, before = w.e, w.e.members
    island.enrol(w, slot)
    traits = island.traits_at(e, slot)
    member = w.members[traits.member]
    if e.members > before:
        w.responses[traits.member].move = w.responses[traits.member].rim = nought()
    elif member.reached or not traits.member:
        return
    member.reached = True
    if not traits.piled:  # in a pile, all that is near is bonded already
        bond_touching(e, slot)
    number = bonds.first(e, slot)
    while number:
        open_row(w, number)
        number = bonds.after(e, number, slot)


@kernel
def reach_all(w: Workshop) -> None:
    """All that touches what has been reached."""
    done = 0
    while done < w.reached_count:
        at, done = w.reached[done], done + 1
        if w.impacts[at].touching or w.impacts[at].hits:
            bond = w.e.bonds[w.touches[at].bond]
            reach(w, bond.a)
            reach(w, bond.b)


@inline
def queue_if_closing(w: Workshop, at: int) -> None:
    """The queue is a binary heap of rows, by rank."""
    impact, heap = w.impacts[at], w.queued
    if impact.queued or not closing_speed(w, at) > impact.threshold:
        return
    place, impact.queued = w.queued_count, True
    w.queued_count += 1
    while place and w.impacts[heap[place - 1 >> 1]].rank > impact.rank:
        heap[place], place = heap[place - 1 >> 1], place - 1 >> 1
    heap[place] = at


@inline
def _take_first(w: Workshop) -> int:
    heap, impacts = w.queued, w.impacts
    count = w.queued_count = w.queued_count - 1
    first, last, place = heap[0], heap[count], 0
    while 2 * place + 1 < count:
        child = 2 * place + 1
        child += child + 1 < count and impacts[heap[child + 1]].rank < impacts[heap[child]].rank
        if impacts[heap[child]].rank >= impacts[last].rank:
            break
        heap[place], place = heap[child], child
    heap[place], impacts[first].queued = last, False
    return first


@inline
def _note_first_blow(w: Workshop, at: int) -> None:
    impact, row, bond = w.impacts[at], w.rows[at], w.e.bonds[w.touches[at].bond]
    impact.reported, w.struck[w.struck_count] = True, at
    w.struck_count += 1
    impact.change_a, impact.change_b = w.responses[row.a].move, w.responses[row.b].move
    bond.news = NEVER


@kernel
def _strike(w: Workshop, at: int, closing: float) -> int:
    """One pair's impact. Returns how many it counts for."""
    e, row, impact = w.e, w.rows[at], w.impacts[at]
    if closing > impact.hush and not impact.reported:
        _note_first_blow(w, at)
    restitution, impact.hits = impact.restitution, impact.hits + 1
    if not w.step and restitution < 1.0 and restitution * closing <= impact.hush:
        # Ending the bounces here, not after one more, gives the friction of all those that are left out.
        impact.rest, restitution = (
            time_of_rest(e, closing, impact.hush, restitution, impact.bend, impact.noise),
            0.0,
        )
    # They part by no less than the rounding of their speeds, or they could be found closing again.
    impulse = row.mass * (closing + greater(restitution * closing, 4.0 * EPSILON * w.speed))
    total = row.normal * impulse
    if row.friction > 0.0:
        total += within(slip_of(w, at) * (-ACROSS * row.mass), row.friction * impulse)
    increments = supports.strike(w, at, total, restitution)
    if not increments:
        push(w.responses[row.a], w.responses[row.b], row.normal, total, row.friction > 0.0)
        impact.impulse += impulse
    return max(increments, 1)


@kernel
def _trial(w: Workshop) -> bool:
    """Pair by pair. Returns whether that came to an end."""
    e, count = w.e, 0
    while w.queued_count:
        hurried = w.step and w.driven
        if count > (_DRIVEN_EACH * w.reached_count if hurried else _TRIAL + _TRIAL_EACH * w.reached_count):
            break
        at = _take_first(w)
        closing, bond = closing_speed(w, at), e.bonds[w.touches[at].bond]
        if not closing > w.impacts[at].threshold:
            continue
        if not w.impacts[at].hits:
            reach(w, bond.a)
            reach(w, bond.b)
        count += _strike(w, at, closing)
        for slot in (bond.a, bond.b):
            number = bonds.first(e, slot) if e.balls[slot].mass < NEVER else 0
            while number:
                queue_if_closing(w, e.bonds[number].row)
                number = bonds.after(e, number, slot)
    w.work += _WORK * count
    e.work += _WORK * count
    return not w.queued_count


@inline
def _leave_out_gaps(w: Workshop) -> bool:
    """Pairs that are struck early can make an exact fit of a loose one. Says if there were any."""
    early = False
    for place in range(w.reached_count):
        impact = w.impacts[w.reached[place]]
        if not impact.touching:
            early |= impact.hits > 0
            impact.threshold, impact.hits = NEVER, 0
    return early


@kernel
def _report(w: Workshop, at: int) -> None:
    """One event for the pair, with the sum of its impulses, and the velocities before the first."""
    e, g, impact = w.e, local(Gauge), w.impacts[at]
    bond = e.bonds[w.touches[at].bond]
    measure_bond(e, g, bond, e.now)
    g.first.velocity += impact.change_a
    g.second.velocity += impact.change_b
    e.collisions, e.work, bond.bounced = e.collisions + 1, e.work + costs.EVENT, w.step > 0.0
    if e.balls[g.a].mass < NEVER and e.balls[g.b].mass < NEVER:
        e.virial += g.side * impact.impulse * g.reach
    resolve.report(e, g, resolve.kind_of_impact(g), impact.impulse)


@kernel
def resolve_queued(w: Workshop) -> None:
    """Carry out the queued impacts and all that follow, report them, and change the velocities."""
    ended = _trial(w)
    if not ended and w.step and not w.driven and _leave_out_gaps(w):
        ended, w.cramped = _trial(w), True
    if not ended or projection.would_lose_rebound(w):
        reach_all(w)
        if not ended:
            projection.finish(w)
        projection.restore_energy(w)
        for place in range(w.reached_count):
            at = w.reached[place]
            impact = w.impacts[at]
            if not impact.reported and impact.impulse > impact.hush * w.rows[at].mass:
                _note_first_blow(w, at)
                impact.change_a = impact.change_b = nought()
            if impact.restitution < 1.0:
                impact.rest = lesser(impact.rest, w.e.now)
    for place in range(w.struck_count):
        _report(w, w.struck[place])
    if w.reached_count:
        island.kick(w, 0.0)


@kernel
def drop_unstruck(w: Workshop) -> None:
    """The bonds that were made only in case the blow came their way."""
    for place in range(w.reached_count):
        impact, touch = w.impacts[w.reached[place]], w.touches[w.reached[place]]
        if impact.found and not impact.hits and not impact.reported:
            bonds.drop(w.e, touch.bond)


@kernel
def part_or_rest(w: Workshop) -> None:
    """After an exact instant: a pair that rebounds is free again, and another may have come to rest."""
    for place in range(w.reached_count):
        at = w.reached[place]
        impact, touch = w.impacts[at], w.touches[at]
        bond, parts = w.e.bonds[touch.bond], -closing_speed(w, at) > impact.threshold
        if not (impact.hits or impact.reported):
            if parts and w.rows[at].elastic:  # so that it is not held shut
                bond.force = bond.torque = nought()
        elif parts:
            bonds.drop(w.e, touch.bond)
        elif impact.reported and (impact.rest < NEVER or touch.loaded):
            bond.kind, bond.news, bond.impulse = REST, impact.rest if impact.rest < NEVER else w.e.now, 0.0


@kernel
def resolve_in_step(w: Workshop, step: float) -> bool:
    """For the pairs that would meet in this step. Returns whether any row has to be measured again."""
    rows = w.count
    w.reached_count = 0
    for at in range(rows):
        touch, row = w.touches[at], w.rows[at]
        if touch.rate < 0.0 and (
            steps.is_pressed(w, at, step) if row.elastic else touch.gap + step * touch.rate < 0.0
        ):
            w.step = step
            _, threshold = steps.thresholds(w, at, touch.gap - 0.5 * step * touch.rate, row.normal)
            if -touch.rate > threshold:
                if not w.reached_count:
                    begin(w, step, w.speed)
                queue_if_closing(w, open_row(w, touch.bond))
    if w.reached_count:
        resolve_queued(w)
    return w.reached_count > 0
