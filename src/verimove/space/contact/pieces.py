"""The next piece of motion of a small island, as exactly as it can be had.

The forces of this instant are solved for. If no normal and no direction of sliding turns, they stay the same,
and the piece is exact until something stops sliding, rolling or spinning, or reaches an edge. Otherwise it is
short, and its forces are those of its middle.
"""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Triple
from verimove.lowlevel.triples import cross, dot, extent, greater, lesser, norm, nought
from verimove.space.contact import budget, island, spans
from verimove.space.contact.neighbours import bond_flush_facets
from verimove.space.contact.records import Touch, Workshop
from verimove.space.contact.solver import solve
from verimove.space.contact.touches import describe, is_loaded, measure_bond, set_rates, set_up, start_from
from verimove.space.engine import bonds, chatter
from verimove.space.engine.gauge import Gauge, is_facet, is_plane, surface_of
from verimove.space.engine.records import EPSILON, NEVER

_SWEEPS, _VISITS = 1000, 100_000  # the most of either in one solve
_ERROR = 1e-14  # of the accelerations or speeds at hand, at which the solver stops
_UNSOLVED = 1e-9  # above this the forces cannot be trusted
_MIDDLE = 0.03  # of the tolerance, for the forces of a short piece
_NIL = 1e-11  # and below this share of them, a result is taken for zero
_AMPLE = 4.0  # times the worst error of a speed: what a bond may need to take back
_OVERWHELMING = 1e18
_LEVERAGE = 8.0  # the most by which a shift may exceed its gap, where a relaxed tolerance makes those large
_JAMMED = 1e9
_DRIFT = 8.0  # skins of the pair's reach: a gap that is further from its level was left so by a pile


@inline
def _sweeps(w: Workshop) -> int:
    return min(_SWEEPS, _VISITS // (w.count + 1))


@kernel
def _survey(w: Workshop) -> None:
    """Measure each bond, and drop those that have come apart or been struck."""
    e, g, kept = w.e, local(Gauge), 0
    island.list_bonds(w)
    for at in range(w.count):
        number = w.touches[at].bond
        bond, touch = e.bonds[number], w.touches[kept]
        measure_bond(e, g, bond, e.now)
        skin, hush = chatter.skin(e, g), chatter.hush(e, g)
        drift = skin + _DRIFT * e.skin * g.reach
        if g.gap > (drift if is_loaded(bond) else 0.25 * skin) or abs(g.rate) > hush:
            bonds.drop(e, number)
            continue
        stepped = island.traits_at(e, bond.a).piled or island.traits_at(e, bond.b).piled
        if stepped or abs(g.gap - bond.level) > drift or (g.gap > bond.level and not is_loaded(bond)):
            bond.level = lesser(g.gap, 0.0)
        describe(e, g, touch, e.now)
        set_up(w, kept, g)
        touch.bond, touch.skin, touch.hush, touch.hidden = number, skin, hush, False
        w.pull = greater(w.pull, greater(extent(touch.pull), abs(touch.sinking)))
        w.speed = greater(w.speed, touch.speed + norm(touch.slip) + math.sqrt(w.pull * touch.size))
        kept += 1
    w.count = kept


@inline
def _roundness(touch: Touch) -> int:
    return 0 if touch.curvature == 0.0 else 1 if extent(touch.axis) > 0.0 else 2


@inline
def _hides(w: Workshop, other: int, at: int) -> bool:
    """Whether one touches the same point as the other, and is flatter, or is its copy and bears more."""
    e, touch, off = w.e, w.touches[at], w.rows[at].normal - w.rows[other].normal
    bond, rival = e.bonds[touch.bond], e.bonds[w.touches[other].bond]
    if rival.a != bond.a or rival.b or not is_plane(rival.partner):
        return False
    if _roundness(w.touches[other]) != _roundness(touch):
        flatter = _roundness(w.touches[other]) < _roundness(touch)
        return flatter and dot(off, off) * touch.size < 8.0 * touch.skin
    return (
        (extent(off) + extent(cross(touch.axis, w.touches[other].axis))) * touch.size <= touch.skin
        and surface_of(e, rival.partner) == surface_of(e, bond.partner)
        and not w.touches[other].hidden
        and (extent(rival.force), -other) > (extent(bond.force), -at)
    )


@kernel
def _hide_seams(w: Workshop) -> None:
    """A body is borne once at each point, by the flattest feature there."""
    for at in range(w.count):
        touch = w.touches[at]
        bond = w.e.bonds[touch.bond]
        for other in range(w.count if is_facet(w.e, bond.partner) else 0):
            if _hides(w, other, at):
                touch.hidden, bond.force, bond.torque = True, nought(), nought()


@kernel
def _sort_out(w: Workshop) -> None:
    """Tell what slides, rolls and twists from what only seems to, by the error of earlier pieces."""
    e = w.e
    still = e.skin * greater(16.0, 16e3 * e.turn) * w.speed + 16.0 * EPSILON * e.now * w.pull
    for at in range(w.count):
        touch = w.touches[at]
        touch.slides = extent(touch.slip) > still
        touch.rolls, touch.twists = (
            extent(touch.roll) * touch.size > still,
            abs(touch.twist) * touch.size > still,
        )


@inline
def _hold(w: Workshop, at: int) -> float:
    """The mass that a loaded bond may pull back. With no limit, two nearly parallel ones would lock."""
    bond, row = w.e.bonds[w.touches[at].bond], w.rows[at]
    return 4.0 * greater(row.mass, extent(bond.force) / w.pull) if is_loaded(bond) else 0.0


@kernel
def _put_back(w: Workshop) -> None:
    """Close the gaps that the pieces' error has opened."""
    e, adrift, worst = w.e, False, 0.0
    for at in range(w.count):
        touch = w.touches[at]
        off = abs(touch.gap - e.bonds[touch.bond].level) * is_loaded(e.bonds[touch.bond])
        adrift, worst = adrift | (off > 0.125 * touch.skin), greater(worst, off)
    if not adrift:
        return
    for at in range(w.count):
        touch, bond = w.touches[at], e.bonds[w.touches[at].bond]
        w.rows[at].least = -_hold(w, at) * (touch.skin + abs(touch.gap - bond.level))
        start_from(w, at, False, 0.01 * touch.skin)
        set_rates(w, at, NEVER if touch.hidden else touch.gap - bond.level, nought(), nought(), 0.0)
    linear = solve(w, _sweeps(w) // 10) <= 1.0
    for at in range(w.count):  # across a straight rope, a small gap asks for a shift that opens a large one
        touch, row = w.touches[at], w.rows[at]
        shift = w.responses[row.a].move - w.responses[row.b].move
        linear &= dot(shift, shift) * abs(touch.curvature) <= touch.skin
        linear &= e.turn == e.scene_turn or extent(shift) <= _LEVERAGE * worst
    for at in range(1, e.members + 1 if linear else 0):
        e.balls[e.island[at]].position += w.responses[at].move


@inline
def _what_holds(w: Workshop, at: int) -> tuple[bool, bool, bool]:
    """Whether a bond is to have no slip, no rolling and no twist."""
    touch, brake = w.touches[at], w.brakes[at]
    sticks = touch.loaded and w.rows[at].friction > 0.0 and not touch.slides
    holds = w.resists and sticks and brake.rolling_share > 0.0 and not touch.rolls
    return sticks, holds, w.resists and touch.loaded and brake.twisting_share > 0.0 and not touch.twists


@kernel
def _steady(w: Workshop) -> bool:
    """Take out the little speed that the bonds should not have. Returns whether there was any."""
    e, error, worst = w.e, greater(1e-4 * w.error, _ERROR) * w.speed, 0.0
    for at in range(w.count):
        touch = w.touches[at]
        touch.loaded = is_loaded(e.bonds[touch.bond])
        sticks, holds, grips = _what_holds(w, at)
        worst = greater(worst, abs(touch.rate) if touch.loaded else -touch.rate)
        worst = greater(worst, extent(touch.slip) * sticks)
        worst = greater(worst, (extent(touch.roll) * holds + abs(touch.twist) * grips) * touch.size)
    for at in range(w.count):
        touch, row, brake = w.touches[at], w.rows[at], w.brakes[at]
        sticks, holds, grips = _what_holds(w, at)
        hold = _hold(w, at) * lesser(touch.hush, _AMPLE * worst)  # sliding friction can drive it to its limit
        row.least, row.grip = -hold, hold * sticks
        if w.resists:
            brake.rolling_grip, brake.twisting_grip = hold * touch.size * holds, hold * touch.size * grips
        start_from(w, at, False, error)
        set_rates(w, at, NEVER if touch.hidden else touch.rate, touch.slip, touch.roll, touch.twist)
    solve(w, _sweeps(w) if worst > error else 0)
    island.kick(w, _NIL)
    return worst > error


@inline
def _against(w: Workshop, moving: Triple, scale: float) -> Triple:
    """A rate that no force can cancel, so that friction opposes it with all that it has."""
    return moving * (_OVERWHELMING * scale / extent(moving))


@inline
def _escape(touch: Touch) -> float:
    """The acceleration against which a pair that is opening would still get out of touch."""
    return 0.0 if touch.loaded or touch.rate <= 0.0 else touch.rate * touch.rate / (2.0 * touch.skin)


@kernel
def _find_forces(w: Workshop, time: float, again: bool) -> bool:
    """At `time` along the members' present pieces. Returns whether they were found."""
    e, g, later = w.e, local(Gauge), local(Touch)
    scale = w.pull
    for at in range(w.count):
        touch, row, brake = w.touches[at], w.rows[at], w.brakes[at]
        now = touch
        if again:
            now = touch if time == e.now else later
            measure_bond(e, g, e.bonds[touch.bond], time)
            describe(e, g, now, time)
            row.normal = g.normal
            touch.slipping, touch.rolling, touch.twisting = now.slipping, now.rolling, now.twisting
        row.least = row.grip = brake.rolling_grip = brake.twisting_grip = 0.0
        start_from(w, at, True, w.error * scale + 1e-150)
        slipping = _against(w, now.slip, scale) if touch.slides and extent(now.slip) else now.slipping
        rolling = (
            _against(w, now.roll, scale / touch.size) if touch.rolls and extent(now.roll) else now.rolling
        )
        twisting = math.copysign(NEVER, touch.twist) if touch.twists and touch.twist else now.twisting
        set_rates(w, at, NEVER if touch.hidden else now.sinking + _escape(touch), slipping, rolling, twisting)
    if not solve(w, _sweeps(w)) * w.error < greater(_UNSOLVED, 10.0 * w.error):
        return False
    for at in range(w.count):  # sliding friction can wedge bodies so that only an impulse stops them
        if not extent(w.rows[at].force.value) <= _JAMMED * scale * w.rows[at].mass:
            return False
    island.accelerate(w, _NIL)
    return True


@inline
def _has_caught_a_rebound(w: Workshop) -> bool:
    """Whether a bond that was opening has taken a load, which would keep it opening at that speed."""
    caught = False
    for at in range(w.count):
        touch = w.touches[at]
        caught |= is_loaded(w.e.bonds[touch.bond]) and not touch.loaded and touch.rate > _NIL * w.speed
    return caught


@kernel
def _set_leeway(w: Workshop) -> None:
    e = w.e
    for at in range(1, e.members + 1):
        island.traits_at(e, e.island[at]).leeway = 0.0
    for at in range(w.count):
        bond = e.bonds[w.touches[at].bond]
        if not bond.b:
            traits = island.traits_at(e, bond.a)
            traits.leeway = greater(traits.leeway, w.touches[at].skin - bond.level)


@kernel
def renew(w: Workshop) -> bool:
    """Returns False if the island needs a pile's steps after all."""
    e = w.e
    for at in range(1, e.members + 1):
        if e.facet_count and e.balls[e.island[at]].radius:
            bond_flush_facets(e, e.island[at])
    _survey(w)
    w.work += budget.EACH * (e.members + w.count)
    if e.facet_count:
        _hide_seams(w)
    _sort_out(w)
    _put_back(w)
    # A short piece has an error of its own, so where the last one was short, try rougher forces first.
    _, first = island.member(e, 1)
    w.error = e.turn * e.turn if 0.0 < first.step < NEVER else _ERROR
    while True:
        if not _find_forces(w, e.now, _steady(w)):
            return False
        if _has_caught_a_rebound(w) and not _find_forces(w, e.now, _steady(w)):
            return False
        span, bending = spans.longest(w)
        if bending < NEVER or w.error == _ERROR:
            break
        w.error = _ERROR
    if bending < NEVER:
        w.error = _MIDDLE * e.turn * e.turn
        if not _find_forces(w, e.now + 0.5 * span, True):
            return False
        span = lesser(span, spans.until_change(w))
    for at in range(1, e.members + 1):
        traits = island.traits_at(e, e.island[at])
        traits.until = island.after(e, span)
        traits.step, traits.piled, traits.calm = bending, False, 0.0
    _set_leeway(w)
    return True
