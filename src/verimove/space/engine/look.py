"""A body looks for its next events, among whatever the index puts near it."""

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import dot, extent, lesser, norm
from verimove.space.engine import cages, costs, grid, links
from verimove.space.engine.calendar import schedule
from verimove.space.engine.gauge import Gauge, aim, aim_at_body, may_meet, stops
from verimove.space.engine.images import Images, count_images, image
from verimove.space.engine.motion import moved
from verimove.space.engine.offers import deliver, forget, offer
from verimove.space.engine.predict import plane_touch, safe_step, touch
from verimove.space.engine.records import (
    BARE,
    CAGED,
    EXPIRY,
    FIRST_PLANE,
    FIRST_TETHER,
    GONE,
    NEVER,
    NOBODY,
    PLAIN,
    Ball,
    Engine,
)
from verimove.space.engine.sieve import FRESH_CELLS, cast_shadow, sieve

_CROWDED = 1.5  # edges: a host with a greater radius keeps visitors waiting until they are really near
_OVERSPENT = 4  # times its cost: a cage that has spent this much on visitors is rebuilt tighter


@inline
def outgrows(e: Engine, position: Triple, velocity: Triple, place: Triple, speed: Triple) -> bool:
    """Whether a body's numbers, in the world or in the grid, are too large for a shadow."""
    fast = extent(velocity) + extent(speed)
    return (extent(position) + extent(place) + fast * e.now > e.farthest) | (fast > e.fastest)


@inline
def place_plain(e: Engine, slot: int) -> None:
    ball = e.balls[slot]
    position, velocity = moved(ball, e.fall, e.now)
    place, speed = grid.in_grid(e, position, velocity)
    if outgrows(e, position, velocity, place, speed):
        e.broken = True
    cast_shadow(e, slot, place, speed)
    grid.find_exit(e, ball, place, speed)


@kernel
def look_plain(e: Engine, slot: int, parting: int) -> None:
    """`parting` has just bounced off it, and cannot meet it again as they move now."""
    ball = e.balls[slot]
    layers, rows, columns = grid.ring(e, ball, 2), grid.ring(e, ball, 1), grid.ring(e, ball, 0)
    count = 0
    for layer in range(3):
        count = grid.list_sheet(e, layers[layer], rows, columns, count)
    place_plain(e, slot)
    forget(ball)
    sieve(e, slot, count, parting)
    if e.cage_count:
        _visit_tenants(e, slot)
    if e.plane_count | ball.traits:
        _look_at_fixtures(e, slot)
    e.looks += 1
    e.work += costs.LOOK
    schedule(e, slot)


@kernel
def cross(e: Engine, slot: int) -> None:
    """Move a plain body to the next cell, and look at the nine that are new to it."""
    ball = e.balls[slot]
    axis, ahead = ball.face >> 1, 2 * (ball.face & 1)
    grid.evict(e, slot)
    at, last = ball.cell[axis] + ahead - 1, e.last_cell[axis]
    ball.cell[axis] = at = last if at < 0 else 0 if at > last else at
    grid.insert(e, slot)
    e.crossings += 1
    if at % FRESH_CELLS == 0:
        look_plain(e, slot, NOBODY)
        return
    rows, columns = grid.ring(e, ball, 1 if axis == 2 else 2), grid.ring(e, ball, 0 if axis else 1)
    count = grid.list_sheet(e, grid.ring(e, ball, axis)[ahead], rows, columns, 0)
    place_plain(e, slot)
    sieve(e, slot, count, NOBODY)
    if e.cage_count:
        _visit_tenants(e, slot)
    schedule(e, slot)


@kernel
def _look_at_fixtures(e: Engine, slot: int) -> None:
    """Planes, tethers and the body's own expiry."""
    ball, g = e.balls[slot], local(Gauge)
    traits = e.traits[ball.traits]
    for plane in range(e.plane_count if ball.style != BARE else 0):
        if not stops(e, plane, slot):
            continue
        if ball.mass < NEVER:
            offer(e, slot, plane_touch(e, slot, plane), FIRST_PLANE - plane)
        else:
            aim(e, g, slot, FIRST_PLANE - plane)
            _predict(e, g, slot, g.partner, ball.exit)
    e.work += 3 * e.plane_count
    offer(e, slot, traits.valid_until, EXPIRY)
    end = traits.first_tether
    while end >= 0:
        aim(e, g, slot, FIRST_TETHER - (end >> 1))
        if e.balls[g.a].style != GONE and e.balls[g.b].style != GONE and g.b < e.unlooked:
            _predict(e, g, g.a, g.partner, NEVER)
        end = e.tethers[end >> 1].next[end & 1]


@kernel
def _predict(e: Engine, g: Gauge, owner: int, partner: int, horizon: float) -> None:
    time, sure = touch(e, g, horizon)
    e.work += costs.MEETING
    deliver(e, owner, time, partner if sure else NOBODY)


@inline
def _takes_visitors(e: Engine, ball: Ball) -> bool:
    """Any other body that changes its motion builds a new cage, so plain bodies need not leave their names."""
    return ball.mass < NEVER and not e.traits[ball.traits].sensor


@kernel
def _meet_plain(e: Engine, slot: int, host: int) -> bool:
    """A plain body against a caged one. Returns whether it must hear when the host is struck."""
    if not may_meet(e, slot, host):
        return False
    ball, other, g, images = e.balls[slot], e.balls[host], local(Gauge), local(Images)
    cage, near = e.cages[other.cage], False
    position, velocity = moved(ball, e.fall, e.now)
    place, velocity = grid.in_grid(e, position, velocity)
    reach = ball.radius + cage.radius + grid.OVERHANG * extent(e.edges)
    waits = _takes_visitors(e, other) and other.radius > _CROWDED * extent(e.edges)
    e.work += costs.MEETING
    for number in range(count_images(e, images, place - cage.centre, reach + 1.01 * norm(e.edges))):
        apart = place - cage.centre - image(images, number) * e.period
        distance = norm(apart)
        gap = distance - reach
        if gap > 0.0:
            rate, curve = dot(apart, velocity) / distance, dot(apart, e.sag) / distance
            arrival = e.now + safe_step(gap, rate, curve, 0.0, 0.0)
            if arrival > ball.exit or arrival == NEVER:
                continue
            if waits and gap > cage.room and arrival > e.now:
                deliver(e, slot, arrival, NOBODY)
                continue
        near = True
        aim_at_body(e, g, slot, host)
        g.image = image(images, number) * (1.0 if slot < host else -1.0)
        _predict(e, g, slot, host, lesser(ball.exit, other.exit))
    return near and _takes_visitors(e, other)


@kernel
def _meet_caged(e: Engine, one: int, other: int) -> bool:
    """Returns whether their cages overlap. The smaller is told of the event, since it has fewer neighbours."""
    if not may_meet(e, one, other):
        return False
    g, images, near = local(Gauge), local(Images), False
    a, b = e.balls[min(one, other)], e.balls[max(one, other)]
    first, second = e.cages[a.cage], e.cages[b.cage]
    apart, reach = first.centre - second.centre, first.radius + second.radius
    e.work += costs.CELL
    for number in range(count_images(e, images, apart, reach)):
        if norm(apart - image(images, number) * e.period) <= reach:
            near = True
            aim_at_body(e, g, one, other)
            g.image = image(images, number)
            owner = g.a if first.radius <= second.radius else g.b
            _predict(e, g, owner, g.a + g.b - owner, lesser(a.exit, b.exit))
    return near


@kernel
def _visit_tenants(e: Engine, slot: int) -> None:
    ball, before = e.balls[slot], e.work
    ball.round += 1
    host, rest = links.follow(e, e.tenants + grid.cell_number(e, ball))
    while host:
        if host < e.unlooked and _meet_plain(e, slot, host):
            links.add(e, e.cages[e.balls[host].cage].visitors, slot)
        host, rest = links.follow(e, rest)
    e.crowding += (e.work - before) // 4


@kernel
def recage(e: Engine, slot: int) -> None:
    """Build a new cage, and meet all who are near it."""
    ball, before = e.balls[slot], e.work
    cage = e.cages[ball.cage]
    roamed = cage.outrun and ball.exit <= e.now and cage.slack >= e.most_slack
    cages.adapt(e, cage)
    count = cages.lodge(e, slot)
    cages.find_cage_exit(e, slot)
    forget(ball)
    collected = e.work
    for at in range(count):
        other = e.found[at]
        if other >= e.unlooked:
            continue
        if e.balls[other].style == PLAIN:
            if _meet_plain(e, other, slot):
                links.add(e, cage.visitors, other)
        elif _meet_caged(e, slot, other):
            links.add(e, cage.visitors, other)
            links.add(e, e.cages[e.balls[other].cage].visitors, slot)
    cage.cost, cage.spent = e.work - before + costs.LOOK, 0
    e.crowding += (e.work - collected) // 2
    e.roaming += cage.cost if roamed else collected - before
    _finish(e, slot)


@kernel
def _look_caged(e: Engine, slot: int, struck: bool) -> None:
    ball, before = e.balls[slot], e.work
    cage = e.cages[ball.cage]
    if cage.spent > _OVERSPENT * cage.cost or (struck and not _takes_visitors(e, ball)):
        recage(e, slot)
        return
    if struck:
        cages.find_cage_exit(e, slot)
    forget(ball)
    other, rest = links.follow(e, cage.visitors)
    while other:
        if e.balls[other].style != PLAIN:
            _meet_caged(e, slot, other)
        elif struck:
            _meet_plain(e, other, slot)
        other, rest = links.follow(e, rest)
    cage.spent += e.work - before
    _finish(e, slot)


@inline
def _finish(e: Engine, slot: int) -> None:
    _look_at_fixtures(e, slot)
    e.looks += 1
    e.work += costs.LOOK
    schedule(e, slot)


@kernel
def look(e: Engine, slot: int, struck: bool) -> None:
    """Any body looks all round. `struck` says that its velocity has changed."""
    ball = e.balls[slot]
    if ball.style == PLAIN:
        look_plain(e, slot, NOBODY)
    elif ball.style == CAGED:
        _look_caged(e, slot, struck)
    elif ball.style == BARE:
        forget(ball)
        _finish(e, slot)
