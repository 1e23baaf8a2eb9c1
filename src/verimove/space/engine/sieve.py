"""A plain body against its plain neighbours.

Their shadows, made a little fat, give a lower bound on each time of touch. Only the soonest is then worked
out exactly, unless the next bound is too close behind. docs/space-engine.md argues for the margins.
"""

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import prefetch
from verimove.lowlevel.structs import Int64, Ptr, Struct, Vec
from verimove.lowlevel.triples import choose, greater, lesser
from verimove.lowlevel.vectors import f32, maximum, splat, zero
from verimove.space.engine import costs, lanes
from verimove.space.engine.gauge import may_meet
from verimove.space.engine.lanes import TAGS, backs, evens, fronts, half, odds, plus_product
from verimove.space.engine.offers import offer
from verimove.space.engine.predict import plain_touch, stray_touch
from verimove.space.engine.records import NEVER, Engine
from verimove.space.engine.shadows import ticks, time_of

FRESH_CELLS = 32  # a body looks all round at least once in this many, before its speed's rounding tells
FETCHED = 16  # how far ahead of the sieve shadows are prefetched
_SQUARED_MARGIN = 2.0**-15  # on the square of the radius, for the rounding of the discriminant
_TINY = 1e-30  # keeps a discriminant that underflows from looking like a miss


class Glance(Struct):
    """One body's way through the sieve. Its stages are apart so that two bodies can take turns at them."""

    slot: int
    count: int
    found: Ptr[int]
    lows: Ptr[int]  # for each of those, the bits of its bound
    spot: Vec
    pace: Vec
    best: Int64
    second: Int64
    other: int  # whose bound is the best


@inline
def _dot(start: Vec, x: Vec, y: Vec, z: Vec, u: Vec, v: Vec, w: Vec) -> Vec:
    return plus_product(plus_product(plus_product(start, x, u), y, v), z, w)


@inline
def bound(e: Engine, g: Glance, fetch: bool) -> None:
    """With `fetch`, it prefetches the shadows past the first `FETCHED`."""
    if e.sags:
        _bound(e, g, fetch, True)
    else:
        _bound(e, g, fetch, False)


@inline
def _bound(e: Engine, g: Glance, fetch: bool, sags: bool) -> None:
    shadows = e.shadows
    found = g.found
    lows = g.lows
    scales = e.shadow_scales
    sag = e.shadow_sag
    now = ticks(e)
    spot = g.spot
    pace = g.pace
    at = 0
    own_radius = splat(f32(e.balls[g.slot].radius * e.per_length + e.margin))
    best = second = lanes.misses()
    tags = lanes.first_tags()
    while True:
        p = shadows + found[at]
        q = shadows + found[at + 1]
        r = shadows + found[at + 2]
        s = shadows + found[at + 3]
        for ahead in range(FETCHED, FETCHED + 4 * fetch):
            prefetch(shadows + found[at + ahead])
        xy = fronts(half(p, 0), half(q, 0)), fronts(half(r, 0), half(s, 0))
        zu = backs(half(p, 0), half(q, 0)), backs(half(r, 0), half(s, 0))
        vw = fronts(half(p, 1), half(q, 1)), fronts(half(r, 1), half(s, 1))
        age = lanes.elapsed(now, backs(half(p, 1), half(q, 1)), backs(half(r, 1), half(s, 1)))
        u = odds(zu[0], zu[1])
        v = evens(vw[0], vw[1])
        w = odds(vw[0], vw[1])
        x = plus_product(lanes.offsets(evens(xy[0], xy[1]), splat(spot.x)) * scales.x, u, age)
        y = plus_product(lanes.offsets(odds(xy[0], xy[1]), splat(spot.y)) * scales.y, v, age)
        z = plus_product(lanes.offsets(evens(zu[0], zu[1]), splat(spot.z)) * scales.z, w, age)
        if sags:
            du = age * sag.x
            dv = age * sag.y
            dw = age * sag.z
            mean = age * f32(0.5)
            x = plus_product(x, du, mean)
            y = plus_product(y, dv, mean)
            z = plus_product(z, dw, mean)
            u = u + du
            v = v + dv
            w = w + dw
        u = u - pace.x
        v = v - pace.y
        w = w - pace.z
        reach = plus_product(own_radius, lanes.low_bytes(evens(xy[0], xy[1])), splat(scales.w))
        excess = _dot(plus_product(splat(f32(-_SQUARED_MARGIN)), -reach, reach), x, y, z, x, y, z)
        approach = plus_product(plus_product(x * u, y, v), z, w)
        squared_speed = plus_product(plus_product(u * u, v, v), w, w)
        discriminant = plus_product(
            plus_product(splat(f32(_TINY)), approach, approach), -excess, squared_speed
        )
        times = lanes.tagged(maximum(excess, zero()) / (lanes.roots(discriminant) - approach), tags)
        lanes.store(lows + at, times)
        best, second = lanes.sooner(best, times), lanes.sooner(second, lanes.later(best, times))
        at = at + 4
        tags = lanes.next_tags(tags)
        if at >= g.count:
            break

    bits = g.best = lanes.soonest_bits(best)
    g.second = lanes.soonest_bits(lanes.sooner(second, lanes.without(best, bits)))
    at = bits & (TAGS - 1)
    while g.count > TAGS and lows[at] & 0xFFFF_FFFF != bits:
        at += TAGS
    g.other = found[at]
    e.work += g.count
    e.sieved += g.count


@inline
def guess(e: Engine, g: Glance) -> None:
    """Offer the body the soonest bound, to be confirmed when its time draws near. Most never need it."""
    ball = e.balls[g.slot]
    soonest = time_of(e, g.best & -TAGS)
    runner_up = time_of(e, g.second & -TAGS)
    due = ball.due
    first = (soonest <= due) & (g.best < lanes.MISS)
    ball.fallback = lesser(lesser(ball.fallback, runner_up), greater(soonest, due))
    ball.due = lesser(soonest, due)
    ball.rough = ball.rough | first
    ball.partner, ball.found = choose(first, g.other, ball.partner), choose(first, e.changes, ball.found)


@inline
def settle(e: Engine, g: Glance) -> None:
    """Offer the body the first of these events, exactly."""
    ball = e.balls[g.slot]
    soonest = time_of(e, g.best & -TAGS)
    if not soonest <= ball.due or soonest == NEVER:
        ball.fallback = lesser(ball.fallback, soonest)
        return
    time = exactly(e, g.slot, g.other)
    runner_up = time_of(e, g.second & -TAGS)
    if time < runner_up:
        offer(e, g.slot, time, g.other)
        ball.fallback = lesser(ball.fallback, runner_up)
    elif runner_up < NEVER:
        _settle_all(e, g.slot, g.found, g.lows, g.count)


@inline
def exactly(e: Engine, slot: int, other: int) -> float:
    if e.layered and not may_meet(e, slot, other):
        return NEVER
    strays = e.balls[slot].strays | e.balls[other].strays
    return stray_touch(e, slot, other) if strays else plain_touch(e, slot, other)


@kernel
def _settle_all(e: Engine, slot: int, found: Ptr[int], lows: Ptr[int], count: int) -> None:
    ball = e.balls[slot]
    for at in range(count):
        low = time_of(e, lows[at] & 0xFFFF_FFFF & -TAGS)
        if low > ball.due:
            ball.fallback = lesser(ball.fallback, low)
        elif low < NEVER:
            offer(e, slot, exactly(e, slot, found[at]), found[at])
            e.work += costs.MEETING
            e.sieved += costs.MEETING
