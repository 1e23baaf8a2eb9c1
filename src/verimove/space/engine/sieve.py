"""A plain body against its plain neighbours.

Binary32 shadows, made a little fat, give a lower bound on each time of touch. Only the soonest is then worked out
exactly, unless the next bound is too close behind. docs/space-engine.md has the argument for the margins.
"""

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Triple, Vec
from verimove.lowlevel.triples import lesser, whole
from verimove.lowlevel.vectors import f32, f64, from_bits, splat, to_bits, where, zero
from verimove.space.engine import costs, lanes
from verimove.space.engine.gauge import may_meet
from verimove.space.engine.lanes import MISS, TAGS, backs, evens, fronts, half, odds, plus_product
from verimove.space.engine.offers import offer
from verimove.space.engine.predict import plain_touch
from verimove.space.engine.records import NEVER, Engine

RADIUS_STEPS = 255
FRESH_CELLS = 32  # a body looks all round at least once in this many, before its speed's rounding tells
_MARGIN = 2.0**-12  # on the radius, for the rounding of places and speeds
_SQUARED_MARGIN = 2.0**-15  # on its square, for the rounding of the discriminant
_TINY = 1e-30  # keeps a discriminant that underflows from looking like a miss


@inline
def cast_shadow(e: Engine, slot: int, place: Triple, velocity: Triple) -> None:
    shadow, fraction, speed = e.shadows[slot], place * e.per_step, velocity * e.per_speed
    steps = min(whole(e.balls[slot].radius * e.per_radius_step) + 1, RADIUS_STEPS)
    shadow.x, shadow.y, shadow.z = (
        whole(fraction.x) & ~RADIUS_STEPS | steps,
        whole(fraction.y),
        whole(fraction.z),
    )
    shadow.vx, shadow.vy, shadow.vz, shadow.time = f32(speed.x), f32(speed.y), f32(speed.z), e.now


@inline
def _dot(x: Vec, y: Vec, z: Vec, u: Vec, v: Vec, w: Vec) -> Vec:
    return plus_product(plus_product(x * u, y, v), z, w)


@inline
def sieve(e: Engine, slot: int, count: int, parting: int) -> None:
    """Offer a body its events with the `count` in `e.found`. Its shadow is fresh, and `parting` is left out."""
    e.work += count
    e.crowding += count
    for spare in range(3):
        e.found[count + spare] = slot
    for start in range(0, count, TAGS):
        _sieve_some(e, slot, start, min(count - start, TAGS), parting)


@inline
def _sieve_some(e: Engine, slot: int, start: int, count: int, parting: int) -> None:
    shadows, found, lows, scales, sag, sags = (
        e.shadows,
        e.found + start,
        e.lows,
        e.shadow_scales,
        e.shadow_sag,
        e.sags,
    )
    own, now, per_tick = shadows[slot], e.now, e.per_tick
    own_x, own_y, own_z, own_u, own_v, own_w = own.x, own.y, own.z, own.vx, own.vy, own.vz
    own_radius = splat(f32(e.balls[slot].radius * e.per_length + _MARGIN))
    best = second = lanes.misses()
    for at in range(0, count, 4):
        p, q, r, s = (
            shadows + found[at],
            shadows + found[at + 1],
            shadows + found[at + 2],
            shadows + found[at + 3],
        )
        xy = fronts(half(p, 0), half(q, 0)), fronts(half(r, 0), half(s, 0))
        zu = backs(half(p, 0), half(q, 0)), backs(half(r, 0), half(s, 0))
        vw = fronts(half(p, 1), half(q, 1)), fronts(half(r, 1), half(s, 1))
        age = lanes.elapsed(now, backs(half(p, 1), half(q, 1)), backs(half(r, 1), half(s, 1)), per_tick)
        u, v, w = odds(zu[0], zu[1]), evens(vw[0], vw[1]), odds(vw[0], vw[1])
        x = plus_product(lanes.offsets(evens(xy[0], xy[1]), own_x) * scales.x, u, age)
        y = plus_product(lanes.offsets(odds(xy[0], xy[1]), own_y) * scales.y, v, age)
        z = plus_product(lanes.offsets(evens(zu[0], zu[1]), own_z) * scales.z, w, age)
        if sags:
            du, dv, dw, mean = age * sag.x, age * sag.y, age * sag.z, age * f32(0.5)
            x, y, z = plus_product(x, du, mean), plus_product(y, dv, mean), plus_product(z, dw, mean)
            u, v, w = u + du, v + dv, w + dw
        u, v, w = u - own_u, v - own_v, w - own_w
        reach = plus_product(own_radius, lanes.low_bytes(evens(xy[0], xy[1])), splat(scales.w))
        excess = _dot(x, y, z, x, y, z) - plus_product(splat(f32(_SQUARED_MARGIN)), reach, reach)
        approach = _dot(x, y, z, u, v, w)
        squared = plus_product(splat(f32(_TINY)), approach, approach)
        discriminant = plus_product(squared, -excess, _dot(u, v, w, u, v, w))
        times = where(excess > f32(0.0), excess / (lanes.roots(discriminant) - approach), zero())
        times = lanes.tagged(lanes.strike(times, lanes.four_slots(found + at), slot, parting), at)
        lanes.store(lows + at, times)
        best, second = lanes.sooner(best, times), lanes.sooner(second, lanes.later(best, times))

    bits = lanes.soonest_bits(best)
    if bits >= MISS:
        return
    ball, other = e.balls[slot], found[bits % TAGS]
    runner_up = _time(e, lanes.soonest_bits(lanes.sooner(second, lanes.strike(best, best, bits, bits))))
    time = _exactly(e, slot, other)
    if time < runner_up:
        offer(e, slot, time, other)
        ball.fallback = lesser(ball.fallback, runner_up)
    elif runner_up < NEVER:
        _settle_all(e, slot, start, count)


@inline
def _time(e: Engine, bits: int) -> float:
    return e.now + f64(from_bits(min(bits, MISS) & -TAGS)) * e.tick


@inline
def _exactly(e: Engine, slot: int, other: int) -> float:
    return plain_touch(e, slot, other) if not e.layered or may_meet(e, slot, other) else NEVER


@kernel
def _settle_all(e: Engine, slot: int, start: int, count: int) -> None:
    ball = e.balls[slot]
    for at in range(count):
        low, other = _time(e, to_bits(e.lows[at]) & 0xFFFF_FFFF), e.found[start + at]
        if low > ball.due:
            ball.fallback = lesser(ball.fallback, low)
        elif low < NEVER:
            offer(e, slot, _exactly(e, slot, other), other)
            e.work += costs.MEETING
            e.crowding += costs.MEETING
