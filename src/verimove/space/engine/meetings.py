"""Offering a body its events with planes, obstacles, tethers and caged bodies."""

from verimove.compiled import apart, inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.triples import dot, extent, greater, lesser, norm
from verimove.space.engine import contacts, costs, grid, links, obstacles
from verimove.space.engine.calendar import schedule
from verimove.space.engine.facets import facet_code
from verimove.space.engine.gauge import Gauge, aim, aim_at_body, may_meet, stops
from verimove.space.engine.images import Images, count_images, image
from verimove.space.engine.motion import moved
from verimove.space.engine.offers import deliver, offer
from verimove.space.engine.parabolas import safe_step
from verimove.space.engine.predict import falling_touch, plane_touch, touch
from verimove.space.engine.records import (
    BARE,
    EPSILON,
    EXPIRY,
    FIRST_PLANE,
    FIRST_TETHER,
    GONE,
    NEVER,
    NEWS,
    NOBODY,
    RENEWAL,
    Ball,
    Engine,
)

_CROWDED = 1.5  # edges: a host with a greater radius keeps visitors waiting until they are really near


@kernel
def _look_at_fixtures(e: Engine, slot: int) -> None:
    """Planes, obstacles, tethers, and the body's own expiry and contacts."""
    ball = e.balls[slot]
    g = local(Gauge)
    traits = e.traits[ball.traits]
    for plane in range(e.plane_count if ball.style != BARE else 0):
        if not stops(e, plane, slot):
            continue
        if ball.mass < NEVER:
            time = plane_touch(e, slot, plane)
            if time <= traits.until and not (
                traits.first_contact and contacts.rests_on(e, slot, FIRST_PLANE - plane)
            ):
                offer(e, slot, time, FIRST_PLANE - plane)
        else:
            aim(e, g, slot, FIRST_PLANE - plane)
            _predict(e, g, slot, g.partner, ball.exit)
    e.work += 3 * e.plane_count
    offer(e, slot, traits.valid_until, EXPIRY)
    if e.contact_rows:
        offer(e, slot, traits.until, RENEWAL)
        offer(e, slot, traits.news, NEWS)
    if e.facet_count and ball.style != BARE and not traits.sensor:
        _look_at_facets(e, slot)
    end = traits.first_tether
    while end >= 0:
        aim(e, g, slot, FIRST_TETHER - (end >> 1))
        if e.balls[g.a].style != GONE and e.balls[g.b].style != GONE and g.b < e.unlooked:
            _predict(e, g, g.a, g.partner, traits.until)
        end = e.tethers[end >> 1].next[end & 1]


@apart
def _look_at_facets(e: Engine, slot: int) -> None:
    g = local(Gauge)
    sweep = local(obstacles.Sweep)
    ball = e.balls[slot]
    until = e.traits[ball.traits].until
    count, end = obstacles.begin_sweep(e, sweep, slot, lesser(until, ball.due))
    while count or sweep.stack.count:
        for at in range(count):
            facet = e.facets[e.near_facets[at]]
            if stops(e, facet.surface, slot):
                aim(e, g, slot, facet_code(e, e.near_facets[at]))
                g.reach -= obstacles.sinking_into(sweep, facet.width)
                _predict(e, g, slot, g.partner, end)
                end = lesser(end, ball.due)
        count = obstacles.next_facets(e, sweep, end)
    if end < until:
        _look_again(e, slot, end)


@inline
def _look_again(e: Engine, slot: int, time: float) -> None:
    """Just after `time`, so that it does not come before the events that are due then."""
    offer(e, slot, time + greater(EPSILON * time, 1e-300), NOBODY)


@kernel
def _predict(e: Engine, g: Gauge, owner: int, partner: int, horizon: float) -> None:
    time, sure = touch(e, g, horizon)
    e.work += costs.MEETING
    deliver(e, owner, time, partner if sure else NOBODY)


@inline
def _horizon(e: Engine, ball: Ball) -> float:
    """By when a caged body will have looked again."""
    return lesser(ball.exit, e.traits[ball.traits].until)


@inline
def takes_visitors(e: Engine, ball: Ball) -> bool:
    """Other hosts build a new cage when their motion changes, so plain bodies need not sign in."""
    return ball.mass < NEVER and not e.traits[ball.traits].sensor


@kernel
def meet_plain(e: Engine, slot: int, host: int) -> bool:
    """A plain body against a caged one. Returns whether it must hear when the host is struck."""
    if not may_meet(e, slot, host):
        return False
    ball = e.balls[slot]
    other = e.balls[host]
    g = local(Gauge)
    images = local(Images)
    cage = e.cages[host]
    near = False
    pull = e.traits[ball.traits].pull
    position, velocity = moved(ball, pull, e.now)
    place, velocity = grid.in_grid(e, position, velocity)
    reach = ball.radius + cage.radius + grid.OVERHANG * extent(e.edges)
    solid = takes_visitors(e, other)
    falls_alike = solid and not ball.strays and extent(e.traits[other.traits].pull - e.fall) == 0.0
    waits = solid and other.radius > _CROWDED * extent(e.edges)
    e.work += costs.MEETING
    for number in range(count_images(e, images, place - cage.centre, reach + 1.01 * norm(e.edges))):
        apart = place - cage.centre - image(images, number) * e.period
        distance = norm(apart)
        gap = distance - reach
        if gap > 0.0:
            rate = dot(apart, velocity) / distance
            curve = dot(apart, pull - e.drift_pull) / distance
            arrival = e.now + safe_step(gap, rate, curve, 0.0, 0.0)
            if arrival > ball.exit or arrival == NEVER:
                continue
            if waits and gap > cage.room and arrival > e.now:
                deliver(e, slot, arrival, NOBODY)
                continue
        near = True
        aim_at_body(e, g, slot, host)
        g.image = image(images, number) * (1.0 if slot < host else -1.0)
        if falls_alike:
            deliver(e, slot, falling_touch(e, g), host)
        else:
            _predict(e, g, slot, host, lesser(ball.exit, _horizon(e, other)))
    return near and solid


@inline
def is_yet_to_look(e: Engine, one: int, other: int) -> bool:
    """Whether the other is a later member of the island that has just been renewed."""
    return e.first_stamp < e.balls[one].changed < e.balls[other].changed


@kernel
def meet_caged(e: Engine, one: int, other: int) -> bool:
    """Returns whether their cages overlap. The smaller gets the event, since it has fewer neighbours."""
    if not may_meet(e, one, other):
        return False
    g = local(Gauge)
    images = local(Images)
    near = False
    a = e.balls[min(one, other)]
    b = e.balls[max(one, other)]
    first = e.cages[min(one, other)]
    second = e.cages[max(one, other)]
    apart = first.centre - second.centre
    reach = first.radius + second.radius
    e.work += costs.CELL
    for number in range(count_images(e, images, apart, reach)):
        if norm(apart - image(images, number) * e.period) <= reach:
            near = True
            if is_yet_to_look(e, one, other):
                continue
            aim_at_body(e, g, one, other)
            g.image = image(images, number)
            owner = g.a if first.radius <= second.radius else g.b
            _predict(e, g, owner, g.a + g.b - owner, lesser(_horizon(e, a), _horizon(e, b)))
    return near


@kernel
def visit_tenants(e: Engine, slot: int) -> None:
    ball = e.balls[slot]
    before = e.work
    ball.round += 1
    host, rest = links.follow(e, e.tenants + grid.cell_number(e, ball))
    while host:
        if host < e.unlooked and meet_plain(e, slot, host):
            links.add(e, e.cages[host].visitors, slot)
        host, rest = links.follow(e, rest)
    e.crowding += (e.work - before) // 4


@inline
def finish_look(e: Engine, slot: int) -> None:
    if e.plane_count | e.facet_count | e.balls[slot].traits:
        _look_at_fixtures(e, slot)
    e.looks += 1
    e.work += costs.LOOK
    schedule(e, slot)
