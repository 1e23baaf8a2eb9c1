"""The impacts of one instant among bodies in touch. Pieces and time-stepping get all their rebounds here.

Closing pairs are resolved one at a time, lowest ids first, as the event queue would. A body's contacts are
found when it is first struck, so the cost follows the blow and not the island. If the impacts do not end,
`projection.py` finishes them. Velocities change only at the end; until then the changes are the responses.
"""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import dot, extent, greater, lesser, norm, nought
from verimove.space.contact import island, projection, steps, supports
from verimove.space.contact.neighbours import add_touching
from verimove.space.contact.records import SolverContext
from verimove.space.contact.rows import closing_speed, push, slip_of, within
from verimove.space.contact.touches import describe, is_loaded, measure_contact, set_up
from verimove.space.engine import chatter, contacts, costs, resolve
from verimove.space.engine.calendar import rank
from verimove.space.engine.gauge import Gauge, is_facet
from verimove.space.engine.materials import is_elastic, material
from verimove.space.engine.records import ACROSS, EPSILON, NEVER, REST, RESTITUTION, Engine

# impacts, and more for each contact, after which they count as endless
_TRIAL = 16_384
_TRIAL_EACH = 64
_DRIVEN_EACH = (
    2  # the same in a step between a moving obstacle and another, where a crush would otherwise stall
)
_FACING = 1e-3  # the cosine between two normals, negated
_FAINT = 1e-7  # of the blow's speed: the energy of a slower elastic impact is below rounding
_ECHO = 64.0  # times the noise: a rest waits for the impacts that come this soon after
_WORK = 5  # of one impact, in the units of `budget.py`


@kernel
def begin(ctx: SolverContext, step: float, blow: float) -> None:
    """`step` is that of time-stepping, or 0 for an exact instant. `blow` is the greatest closing speed."""
    ctx.step = step
    ctx.blow = blow
    ctx.driven = False
    ctx.has_supports = False
    ctx.cramped = False
    ctx.jaw = nought()
    ctx.squeezed = False
    ctx.reached_count = ctx.queued_count = ctx.struck_count = 0
    for at in range(ctx.e.members + 1):
        ctx.responses[at].move = ctx.responses[at].rim = nought()
        ctx.members[at].reached = False


@inline
def time_of_rest(
    e: Engine, closing: float, restitution_threshold: float, restitution: float, bend: float, noise: float
) -> float:
    """When the bounces that are left out would have piled up."""
    tail = 2.0 * restitution * closing / ((1.0 - restitution) * -bend)
    return e.now + greater(
        tail if 0.0 < tail < NEVER else 0.0,
        lesser(_ECHO * noise / greater(closing, restitution_threshold), e.skin * e.now),
    )


@inline
def _set_thresholds(ctx: SolverContext, at: int, g: Gauge) -> None:
    e = ctx.e
    touch = ctx.touches[at]
    impact = ctx.impacts[at]
    if ctx.step:
        impact.restitution_threshold, impact.threshold = steps.thresholds(ctx, at, g.gap, g.normal)
        impact.touching = steps.is_touching(touch, g.gap)
        if g.curvature > 0.0:  # its path may miss a round partner
            across = norm(touch.turning) / g.curvature
            clearance = greater(g.gap, 0.0) + steps.DEEP * touch.size * is_facet(e, g.partner)
            impact.threshold = greater(impact.threshold, across * math.sqrt(2.0 * clearance * g.curvature))
        return
    impact.restitution_threshold = chatter.restitution_threshold(e, g) + e.skin * ctx.blow
    impact.touching = touch.loaded or g.gap <= chatter.skin(e, g)
    impact.threshold = impact.restitution_threshold if impact.touching else NEVER
    if impact.touching and impact.restitution == 1.0:
        lighter = lesser(ctx.rows[ctx.reached[0] if ctx.reached_count else at].mass / ctx.rows[at].mass, 1.0)
        faint = _FAINT * ctx.blow * math.sqrt(lighter)
        impact.threshold = lesser(impact.restitution_threshold, faint + chatter.CLEARANCE * g.slow)


@kernel
def open_row(ctx: SolverContext, number: int) -> int:
    """Give a contact a row that is measured now, unless it has one, and return the row."""
    e = ctx.e
    g = local(Gauge)
    contact = e.contacts[number]
    at = contact.row
    if not (at < ctx.count and ctx.touches[at].contact == number):
        at = contact.row = ctx.count
        ctx.count += 1
        ctx.touches[at].contact = number
        ctx.touches[at].reached = False
    touch = ctx.touches[at]
    row = ctx.rows[at]
    impact = ctx.impacts[at]
    if touch.reached:  # but one of its bodies may have become a member since
        row.a, row.b = island.traits_at(e, contact.a).member, island.traits_at(e, contact.b).member
        row.mass = 1.0 / (ctx.responses[row.a].per_mass + ctx.responses[row.b].per_mass)
        return at
    measure_contact(e, g, contact, e.now)
    describe(e, g, touch, e.now)
    set_up(ctx, at, g)
    touch.reached, touch.loaded, touch.lands = True, is_loaded(contact), False
    row.sinking = g.rate
    row.slipping = touch.slip
    impact.rank, impact.restitution = rank(g.a, g.partner), material(e, g.a, g.partner, RESTITUTION)
    impact.impulse = 0.0
    impact.hits = 0
    impact.rest = NEVER
    impact.bend = g.bend
    impact.noise = g.noise
    impact.queued = False
    impact.reported = False
    impact.found = contact.found
    contact.found = False
    fixed = NEVER in (e.balls[g.a].mass, e.balls[g.b].mass)
    impact.supports = touch.loaded and fixed and g.side > 0.0 and impact.restitution == 0.0
    ctx.has_supports |= impact.supports
    row.elastic = is_elastic(e, g.a, g.partner)
    _set_thresholds(ctx, at, g)
    ctx.driven |= touch.driven and impact.touching
    ctx.reached[ctx.reached_count] = at
    ctx.reached_count += 1
    return at


@kernel
def reach(ctx: SolverContext, slot: int) -> None:
    """Wake a movable body, and give all its contacts rows."""
    e = ctx.e
    before = ctx.e.members
    island.enrol(ctx, slot)
    traits = island.traits_at(e, slot)
    member = ctx.members[traits.member]
    if e.members > before:
        ctx.responses[traits.member].move = ctx.responses[traits.member].rim = nought()
    elif member.reached or not traits.member:
        return
    member.reached = True
    if not traits.piled:  # in a pile, all that is near has its contact already
        add_touching(e, slot)
    number = contacts.first(e, slot)
    while number:
        open_row(ctx, number)
        number = contacts.after(e, number, slot)


@kernel
def reach_all(ctx: SolverContext) -> None:
    """All that touches what has been reached."""
    done = 0
    while done < ctx.reached_count:
        at = ctx.reached[done]
        done = done + 1
        if ctx.impacts[at].touching or ctx.impacts[at].hits:
            contact = ctx.e.contacts[ctx.touches[at].contact]
            reach(ctx, contact.a)
            reach(ctx, contact.b)


@inline
def queue_if_closing(ctx: SolverContext, at: int) -> None:
    """The queue is a binary heap of rows, by rank."""
    impact = ctx.impacts[at]
    heap = ctx.queued
    if impact.queued or not closing_speed(ctx, at) > impact.threshold:
        return
    place = ctx.queued_count
    impact.queued = True
    ctx.queued_count += 1
    while place and ctx.impacts[heap[place - 1 >> 1]].rank > impact.rank:
        heap[place] = heap[place - 1 >> 1]
        place = place - 1 >> 1
    heap[place] = at


@inline
def _take_first(ctx: SolverContext) -> int:
    heap = ctx.queued
    impacts = ctx.impacts
    count = ctx.queued_count = ctx.queued_count - 1
    first = heap[0]
    last = heap[count]
    place = 0
    while 2 * place + 1 < count:
        child = 2 * place + 1
        child += child + 1 < count and impacts[heap[child + 1]].rank < impacts[heap[child]].rank
        if impacts[heap[child]].rank >= impacts[last].rank:
            break
        heap[place] = heap[child]
        place = child
    heap[place] = last
    impacts[first].queued = False
    return first


@inline
def _note_first_blow(ctx: SolverContext, at: int) -> None:
    impact = ctx.impacts[at]
    row = ctx.rows[at]
    contact = ctx.e.contacts[ctx.touches[at].contact]
    impact.reported = True
    ctx.struck[ctx.struck_count] = at
    ctx.struck_count += 1
    impact.change_a = ctx.responses[row.a].move
    impact.change_b = ctx.responses[row.b].move
    contact.news = NEVER


@inline
def _note_jaw(ctx: SolverContext, inward: Triple) -> None:
    """For an impact with something immovable. A squeeze needs two that face each other."""
    ctx.squeezed |= dot(inward, ctx.jaw) < -_FACING
    if extent(ctx.jaw) == 0.0:
        ctx.jaw = inward


@kernel
def _strike(ctx: SolverContext, at: int, closing: float) -> int:
    """One pair's impact. Returns how many it counts for."""
    e = ctx.e
    row = ctx.rows[at]
    impact = ctx.impacts[at]
    if closing > impact.restitution_threshold and not impact.reported:
        _note_first_blow(ctx, at)
    restitution = impact.restitution
    impact.hits = impact.hits + 1
    if not ctx.step and restitution < 1.0 and restitution * closing <= impact.restitution_threshold:
        # Ending the bounces here, not after one more, gives the friction of all those that are left out.
        impact.rest = time_of_rest(
            e, closing, impact.restitution_threshold, restitution, impact.bend, impact.noise
        )
        restitution = 0.0
    if not (row.a and row.b):
        _note_jaw(ctx, row.normal if row.a else -row.normal)
    # They part by no less than the rounding of their speeds, or they could be found closing again.
    impulse = row.mass * (closing + greater(restitution * closing, 4.0 * EPSILON * ctx.speed))
    total = row.normal * impulse
    if row.friction > 0.0:
        total += within(slip_of(ctx, at) * (-ACROSS * row.mass), row.friction * impulse)
    increments = supports.strike(ctx, at, total, restitution)
    if not increments:
        push(ctx.responses[row.a], ctx.responses[row.b], row.normal, total, row.friction > 0.0)
        impact.impulse += impulse
    return max(increments, 1)


@kernel
def _trial(ctx: SolverContext) -> bool:
    """Pair by pair. Returns whether that came to an end."""
    e = ctx.e
    count = 0
    while ctx.queued_count:
        hurried = ctx.step and ctx.driven and ctx.squeezed
        if count > (
            _DRIVEN_EACH * ctx.reached_count if hurried else _TRIAL + _TRIAL_EACH * ctx.reached_count
        ):
            break
        at = _take_first(ctx)
        closing = closing_speed(ctx, at)
        contact = e.contacts[ctx.touches[at].contact]
        if not closing > ctx.impacts[at].threshold:
            continue
        if not ctx.impacts[at].hits:
            reach(ctx, contact.a)
            reach(ctx, contact.b)
        count += _strike(ctx, at, closing)
        for slot in (contact.a, contact.b):
            number = contacts.first(e, slot) if e.balls[slot].mass < NEVER else 0
            while number:
                queue_if_closing(ctx, e.contacts[number].row)
                number = contacts.after(e, number, slot)
    ctx.work += _WORK * count
    e.work += _WORK * count
    return not ctx.queued_count


@inline
def _leave_out_gaps(ctx: SolverContext) -> bool:
    """Pairs that are struck early can make an exact fit of a loose one. Says if there were any."""
    early = False
    for place in range(ctx.reached_count):
        impact = ctx.impacts[ctx.reached[place]]
        if not impact.touching:
            early |= impact.hits > 0
            impact.threshold = NEVER
            impact.hits = 0
    return early


@kernel
def _report(ctx: SolverContext, at: int) -> None:
    """One event for the pair, with the sum of its impulses, and the velocities before the first."""
    e = ctx.e
    g = local(Gauge)
    impact = ctx.impacts[at]
    contact = e.contacts[ctx.touches[at].contact]
    measure_contact(e, g, contact, e.now)
    g.first.velocity += impact.change_a
    g.second.velocity += impact.change_b
    e.collisions = e.collisions + 1
    e.work = e.work + costs.EVENT
    contact.bounced = ctx.step > 0.0
    if e.balls[g.a].mass < NEVER and e.balls[g.b].mass < NEVER:
        e.virial += g.side * impact.impulse * g.reach
    resolve.report(e, g, resolve.kind_of_impact(g), impact.impulse)


@kernel
def resolve_queued(ctx: SolverContext) -> None:
    """Carry out the queued impacts and all that follow, report them, and change the velocities."""
    ended = _trial(ctx)
    if not ended and ctx.step and not ctx.driven and _leave_out_gaps(ctx):
        ended = _trial(ctx)
        ctx.cramped = True
    if not ended or projection.would_lose_rebound(ctx):
        reach_all(ctx)
        if not ended:
            projection.finish(ctx)
        projection.restore_energy(ctx)
        for place in range(ctx.reached_count):
            at = ctx.reached[place]
            impact = ctx.impacts[at]
            if not impact.reported and impact.impulse > impact.restitution_threshold * ctx.rows[at].mass:
                _note_first_blow(ctx, at)
                impact.change_a = impact.change_b = nought()
            if impact.restitution < 1.0:
                impact.rest = lesser(impact.rest, ctx.e.now)
    ctx.reports += ctx.struck_count
    for place in range(ctx.struck_count):
        _report(ctx, ctx.struck[place])
    if ctx.reached_count:
        island.kick(ctx, 0.0)


@kernel
def drop_unstruck(ctx: SolverContext) -> None:
    """The contacts that were made only in case the blow came their way."""
    for place in range(ctx.reached_count):
        impact = ctx.impacts[ctx.reached[place]]
        touch = ctx.touches[ctx.reached[place]]
        if impact.found and not impact.hits and not impact.reported:
            contacts.drop(ctx.e, touch.contact)


@kernel
def part_or_rest(ctx: SolverContext) -> None:
    """After an exact instant: a pair that rebounds is free again, and another may have come to rest."""
    for place in range(ctx.reached_count):
        at = ctx.reached[place]
        impact = ctx.impacts[at]
        touch = ctx.touches[at]
        contact = ctx.e.contacts[touch.contact]
        parts = -closing_speed(ctx, at) > impact.threshold
        if not (impact.hits or impact.reported):
            if parts and ctx.rows[at].elastic:  # so that it is not held shut
                contact.force = contact.torque = nought()
        elif parts:
            contacts.drop(ctx.e, touch.contact)
        elif impact.reported and (impact.rest < NEVER or touch.loaded):
            contact.kind = REST
            contact.news = impact.rest if impact.rest < NEVER else ctx.e.now
            contact.impulse = 0.0


@kernel
def resolve_in_step(ctx: SolverContext, step: float) -> bool:
    """For the pairs that would meet in this step. Returns whether any row has to be measured again."""
    rows = ctx.count
    ctx.reached_count = 0
    for at in range(rows):
        touch = ctx.touches[at]
        row = ctx.rows[at]
        if touch.rate < 0.0 and (
            steps.is_pressed(ctx, at, step) if row.elastic else touch.gap + step * touch.rate < 0.0
        ):
            ctx.step = step
            _, threshold = steps.thresholds(ctx, at, touch.gap - 0.5 * step * touch.rate, row.normal)
            if -touch.rate > threshold:
                if not ctx.reached_count:
                    begin(ctx, step, ctx.speed)
                queue_if_closing(ctx, open_row(ctx, touch.contact))
    if ctx.reached_count:
        resolve_queued(ctx)
    return ctx.reached_count > 0
