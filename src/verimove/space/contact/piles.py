"""Renewing a pile: who is in it, how long its step is, and what follows from solving that."""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.triples import along, dot, extent, greater, lesser, nought
from verimove.lowlevel.vectors import f32
from verimove.space.contact import budget, convergence, energy, impacts, island, sleep, steps, tangents
from verimove.space.contact.neighbours import add_contacts_near, is_near
from verimove.space.contact.records import SolverContext
from verimove.space.contact.rows import flat
from verimove.space.contact.solver import HUGE
from verimove.space.contact.touches import describe, is_loaded, measure_contact, set_up
from verimove.space.engine import contacts
from verimove.space.engine.gauge import Gauge, is_facet, least_radius
from verimove.space.engine.materials import is_elastic, material
from verimove.space.engine.records import MOST_BINARY32, MOST_REPORTS, NEVER, RESTITUTION

# Steps for which an island stays a pile, after it has cost too much and after a piece has failed
STAY = 256
RESPITE = 2

_LEASH = 0.2  # of its radius, after which a body looks for neighbours again
# of the usual step, to which the forces may cut it
_SHORTEST_SAGGING = 1 / 64
_SHORTEST_STIFF = 1 / 1024
_CHEAP = 64  # contacts: with fewer, the sag may cut it by up to four times more
_DEAR = 16  # the most by which a large pile's shortest step is longer
_GROWTH = 1.25  # of the step
_HALVINGS = 4
_BOUNCINGS = 3  # the most times that impacts are looked for in one step
_SCATTERED = 100  # members, from which their order matters to the cache
_BUSY = 30  # members for each contact that is made in a step, below which exact events would cost more
_BUSY_STAY = 4  # steps


@kernel
def _take_in(ctx: SolverContext) -> float:
    """Find what is near the members that have moved. Returns the step that was planned, or 0."""
    e = ctx.e
    planned = NEVER
    at = 1
    for known in range(1, e.members + 1):
        traits = island.traits_at(e, e.island[known])
        planned = lesser(planned, traits.step if traits.piled and traits.step else NEVER)
    planned = planned if planned < NEVER else 0.0
    while at <= e.members:
        ball, traits = island.member(e, at)
        off = ball.position - traits.anchor
        has_moved = not traits.piled or dot(off, off) > (_LEASH * ball.radius) ** 2
        if has_moved:
            traits.piled = True
            traits.anchor = ball.position
            traits.leeway = 2.0 * steps.SLOP * ball.radius
            add_contacts_near(e, e.island[at], planned)
        if e.facet_count:
            tangents.renew(e, e.island[at], planned)
        if has_moved or at > ctx.spread:
            island.enrol_partners(ctx, e.island[at], False)
        at += 1
    ctx.spread = e.members
    return planned


@inline
def _measure(ctx: SolverContext, at: int, g: Gauge, step: float) -> float:
    """Fill a row from a gauge of half a step ahead. Returns the steps that it needs in a unit of time."""
    e = ctx.e
    touch = ctx.touches[at]
    contact = e.contacts[touch.contact]
    if is_facet(e, contact.partner) and g.curvature > 0.0 and not is_loaded(contact):
        # Seen from behind, the edge of a flush facet would stand in the way.
        measure_contact(e, g, contact, e.now + 1.5 * step)
        g.gap -= step * g.rate
    describe(e, g, touch, e.now + 0.5 * step)
    if touch.driven:  # an immovable body has a lead too
        lean = dot(touch.drive, g.normal)
        touch.gap = touch.gap - 0.125 * lean * step * step
        touch.rate = touch.rate - 0.5 * lean * step
        touch.slip = along(touch.slip, flat(touch.drive, g.normal), -0.5 * step * (g.side > 0.0))
    curving = 0.125 * step * step * dot(touch.turning, g.velocity)
    touch.sunk = lesser(touch.gap - 0.5 * step * touch.rate + curving, 0.0)
    set_up(ctx, at, g)
    contact.row, touch.lands, touch.reached, touch.loaded = at, False, False, is_loaded(contact)
    ctx.rows[at].elastic = ctx.rows[at].friction == 0.0 and is_elastic(e, g.a, g.partner)
    ctx.elastic &= ctx.rows[at].elastic
    ctx.plastic = ctx.plastic and material(e, g.a, g.partner, RESTITUTION) == 0.0
    ctx.pushed |= touch.driven
    ctx.rough &= ctx.rows[at].friction > 0.0
    ctx.pull = greater(ctx.pull, extent(touch.pull))
    travel = budget.TRAVEL * touch.size
    travel = travel if g.side > 0.0 else lesser(travel, budget.TURN * g.reach)
    return touch.speed / travel + touch.steering / budget.TURN


@kernel
def _survey(ctx: SolverContext, step: float) -> float:
    """Measure each contact half a step ahead, and drop the far ones. Returns the longest step allowed."""
    e = ctx.e
    g = local(Gauge)
    kept = 0
    smallest = NEVER
    rate = 0.0
    ctx.burden = 0.0
    ctx.elastic = True
    ctx.plastic = True
    ctx.rough = True
    peak = math.sqrt(ctx.energy)
    ctx.pushed = False
    for at in range(ctx.count):
        number = ctx.touches[at].contact
        contact = e.contacts[number]
        touch = ctx.touches[kept]
        measure_contact(e, g, contact, e.now + 0.5 * step)
        gap = g.gap - 0.5 * step * g.rate
        if not (is_near(gap, g.rate * step, 1.25 * least_radius(e, g)) or is_loaded(contact) or step == 0.0):
            contacts.drop(e, number)
            continue
        touch.contact = number
        rate = greater(rate, _measure(ctx, kept, g, step))
        smallest = lesser(smallest, touch.size)
        peak = greater(peak, 1.0 * contact.peak)
        if ctx.count > convergence.MANY or (touch.loaded and sleep.sleeper(e, contact)):
            ctx.burden += extent(contact.force) * touch.size
        kept += 1
    ctx.count = kept
    ctx.peak = peak * peak
    ctx.fineness = convergence.fineness(ctx, smallest)
    ctx.longest = 1.0 / greater(rate, math.sqrt(ctx.pull / (budget.FALL * smallest)))
    return ctx.longest


@kernel
def _survey_reached(ctx: SolverContext, step: float) -> float:
    """The same for just the rows that impacts have reached."""
    e = ctx.e
    g = local(Gauge)
    rate = 0.0
    for place in range(ctx.reached_count):
        at = ctx.reached[place]
        measure_contact(e, g, e.contacts[ctx.touches[at].contact], e.now + 0.5 * step)
        rate = greater(rate, _measure(ctx, at, g, step))
    return 1.0 / rate


@inline
def _survey_kicked(ctx: SolverContext, step: float) -> float:
    """The same for the rows of the members that impulses have changed."""
    ctx.reached_count = 0
    for at in range(ctx.count):
        row = ctx.rows[at]
        touch = ctx.touches[at]
        ctx.reached[ctx.reached_count] = at
        touch.lands = False
        ctx.reached_count += extent(ctx.responses[row.a].move) + extent(ctx.responses[row.b].move) > 0.0
    return _survey_reached(ctx, step)


@kernel
def _prepare(ctx: SolverContext) -> tuple[float, float]:
    """Returns the length of this step, which is 0 if nothing moves or presses, and of the next."""
    step = _take_in(ctx)
    if ctx.e.members > _SCATTERED:
        island.sort(ctx)
    island.coast(ctx)
    island.list_contacts(ctx)
    longest = _survey(ctx, step)
    if not 0.0 < step < _GROWTH * longest:
        step = longest if longest < NEVER else 0.0
        _survey(ctx, step)
    if not step:  # nothing moves or presses, so the old forces are void
        for at in range(ctx.count):
            contact = ctx.e.contacts[ctx.touches[at].contact]
            ctx.touches[at].loaded = False
            contact.force = contact.torque = nought()
    sleep.note_calm(ctx)
    return step, lesser(longest, _GROWTH * step)


@kernel
def _shortened(ctx: SolverContext, step: float) -> float:
    """After impulses, which may have made light bodies fast, or left a wedge too deep."""
    longest = _survey_kicked(ctx, step) if ctx.count > HUGE else _survey(ctx, step)
    if step > 2.0 * longest:
        step = longest
        _survey(ctx, step)
    for _ in range(_HALVINGS):
        if not steps.is_too_long(ctx):
            break
        step *= 0.5
        _survey(ctx, step)
    return step


@inline
def _bounce(ctx: SolverContext, step: float, planned: float) -> tuple[float, float, int]:
    """Carry out the step's impacts. Returns its length and the next one's after them, and their count."""
    count = 0
    for _ in range(_BOUNCINGS):
        members = ctx.e.members
        has_room = ctx.reports <= (MOST_REPORTS - 1) * ctx.count
        if not (step and has_room and impacts.resolve_in_step(ctx, step)):
            break
        count += ctx.struck_count
        if ctx.cramped and ctx.e.members == members:
            step = planned = 0.25 * step
            _survey(ctx, step)
            continue
        longest = _survey_reached(ctx, step) if ctx.e.members == members else 0.0
        if step < _GROWTH * longest:
            return step, lesser(planned, longest), count
        step, planned = _prepare(ctx)  # sleepers have woken, or something is now too fast
    return step, planned, count


@inline
def _longest_for_forces(ctx: SolverContext, step: float, fits: bool) -> float:
    """The step that the forces just found allow. The sag goes with its square."""
    if not fits and step > _SHORTEST_SAGGING * ctx.longest and steps.sinks_too_deep(ctx, step):
        return 0.25 * step
    if not (ctx.elastic or ctx.tethered):
        return NEVER
    stiffest = greater(1.0 / steps.fastest_swing(ctx), _SHORTEST_STIFF * ctx.longest)
    shortest = _SHORTEST_SAGGING * min(max(ctx.count, _CHEAP // 4), _CHEAP) / _CHEAP * ctx.longest
    shortest *= min(1 + ctx.count // convergence.MANY, _DEAR)
    return lesser(stiffest, greater(step / math.sqrt(energy.sag(ctx, step)), shortest))


@inline
def _remember_peak(ctx: SolverContext) -> None:
    """A large pile with losses has no use for it."""
    root = f32(lesser(math.sqrt(ctx.peak), MOST_BINARY32))
    for at in range(ctx.count if ctx.elastic or ctx.tethered or ctx.count <= convergence.MANY else 0):
        ctx.e.contacts[ctx.touches[at].contact].peak = root


@kernel
def renew(ctx: SolverContext, stay: int, timed: bool) -> bool:
    """Returns False if a body is being crushed."""
    e = ctx.e
    whole = True
    rings = 1
    if not (timed and island.traits_at(e, e.island[1]).step):
        sleep.rouse_nearest(ctx, not timed)
    step, planned = _prepare(ctx)
    if timed and (stay == 0 or step == 0.0 or sleep.is_calm(ctx)) and sleep.break_up(ctx):
        return True
    step, planned, made = _bounce(ctx, step, planned)
    while step > 0.0:
        sudden = steps.find_impulses(ctx, step)
        if not (sudden and sleep.rouse(ctx, step, sleep.KNOCK, rings)):
            if sudden:
                made += steps.note_landings(ctx, 1.0)
                island.kick(ctx, 0.0)
                step = _shortened(ctx, step)
            fits = steps.find_forces(ctx, step)
            whole = not steps.is_crushed(ctx, step)
            if not sleep.rouse(ctx, 0.0, sleep.KNOCK, rings):
                longest = _longest_for_forces(ctx, step, fits or not whole)
                if longest >= 0.75 * step:
                    planned = lesser(planned, longest)
                    break
                _survey(ctx, longest)
                step, planned, more = _bounce(ctx, longest, longest)
                made += more
                continue
        (step, planned) = _prepare(ctx)
        rings = 2 * rings
    solved = e.members
    conserving = ctx.elastic and not ctx.pushed
    if step:
        made += steps.note_landings(ctx, step) + steps.count_new_contacts(ctx)
        steps.damp_twisting(ctx, step)
        island.accelerate(ctx, 0.0)
        _remember_peak(ctx)
        sleep.rouse(ctx, 0.0, sleep.STRAIN, 1)
    e.pile_steps = e.pile_steps + 1
    stay = max(stay - 1, 0)
    stay = stay or 1 * energy.rings(ctx)
    until = island.after(e, step) if whole and step else e.now
    for at in range(1, e.members + 1):
        traits = island.traits_at(e, e.island[at])
        traits.until, traits.step = until, lesser(planned, 2.0 * step)
        traits.conserving = conserving and at <= solved
        traits.stay = max(stay, _BUSY_STAY * (made * _BUSY > e.members))
    if step and whole:
        sleep.doze(ctx, solved, step)
        steps.forget_landings(ctx)
    return whole
