"""The impulses at the start of a pile's step, and the forces during it.

Each body goes along a parabola, and its *lead* is where the tangents at the ends meet: half a step ahead.
The forces keep the next leads apart. A parabola lies between its leads, so bodies that are closing slow down
in time, and a contact can do no work but to stop them.
"""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.triples import along, dot, greater, lesser, nought
from verimove.space.contact import island
from verimove.space.contact.records import Touch, Workshop
from verimove.space.contact.solver import inertia, relieve, scale, sinking_by, solve, turn
from verimove.space.contact.squeezes import CRUSHING, is_driven, is_sunk
from verimove.space.contact.touches import set_rates, start_from
from verimove.space.engine.materials import material
from verimove.space.engine.records import CONTACT, FIRST_TETHER, INERTIA, RESTITUTION, TAUT

# Lengths, as shares of a pair's smaller radius
_ERROR = 3e-6  # of the solver; also the lift by which its error may raise the energy
SLOP = 5e-5  # an overlap that is left alone
_RELIEF = 2e-4  # one that is worth visits of its own
_DEEP = 6e-4  # an overlap that is worth more sweeps of the whole pile
_CREEP = 2e-5  # unless it grows by less in a step
_DEEPEST = 9e-4  # and has not come to this
_PATCH = 0.02  # the lever of the friction that damps twisting

_SHARE = 0.5  # of the way to the deepest overlap, past which a lead needs an impulse
_DAMPING = 0.1  # of a twist, in a step
_RECOVERY, _HASTE = 0.1, 0.5  # of an overlap in a step, and more of a deep one
_SWEEPS, _LEAST_SWEEPS, _VISITS = 1000, 8, 8000
_ROUNDS, _TEMPERED, _PASSES = 7, 3, 250
MANY = 800  # bonds, from which bounces are spread over the step, to save solving twice


@inline
def _is_slender(w: Workshop) -> bool:
    """As a column or a chain is, whose errors add up along it, and whose sweeps are cheap."""
    return w.count <= MANY and 4 * w.count <= 5 * w.e.members


@inline
def _sweeps(w: Workshop) -> int:
    return min(max(_VISITS * (5 if _is_slender(w) else 1) // (w.count + 1), _LEAST_SWEEPS), _SWEEPS)


@inline
def _tolerance(w: Workshop) -> float:
    return _ERROR / (1.0 + w.count * w.count * _is_slender(w))


@inline
def _allowance(touch: Touch) -> float:
    """How much deeper than now a lead may be. Steps that are cut short can take it again and again."""
    return greater(_DEEPEST * touch.size + touch.sunk, _CREEP * touch.size) * _SHARE


@inline
def _is_sudden(touch: Touch) -> bool:
    return touch.gap < touch.sunk - _allowance(touch)


@inline
def _rebound(w: Workshop, touch: Touch) -> float:
    bond = w.e.bonds[touch.bond]
    return -touch.rate * material(w.e, bond.a, bond.partner, RESTITUTION)


@kernel
def _harmless_share(w: Workshop, time: float, falls: bool) -> float:
    """How much of the responses, acting for a time, does no more work than the solver's error may."""
    error = lesser(_ERROR, 3.0 * w.e.turn * w.e.turn)
    linear, square, allowed = 0.0, 0.0, error * w.burden
    for at in range(1, w.e.members + 1):
        (ball, traits), response = island.member(w.e, at), w.responses[at]
        velocity = along(ball.velocity, island.free_pull(traits), 0.5 * time * falls)
        move, rim, weight = response.move, response.rim, ball.mass * time
        linear += weight * (dot(move, velocity) + INERTIA * ball.radius * dot(rim, traits.spin))
        square += 0.5 * weight * time * (dot(move, move) + INERTIA * dot(rim, rim))
        velocity = along(velocity, move, 0.5 * time)
        allowed += ball.mass * error * (w.pull * ball.radius + 1e-3 * dot(velocity, velocity))
    if linear + square <= allowed or is_driven(w):
        return 1.0
    return (math.sqrt(linear * linear + 4.0 * square * allowed) - linear) / (2.0 * square)


@kernel
def find_impulses(w: Workshop, step: float) -> bool:
    """For pairs that are to bounce in this step, or are too near to slow down. Says if there are any."""
    sudden = False
    for at in range(w.count):
        touch = w.touches[at]
        touch.bounces = -touch.rate > 2.0 * w.pull * step and touch.gap + step * touch.rate < 0.0
        touch.bounces &= not touch.loaded
        sudden |= touch.bounces and w.count <= MANY
        sudden |= _is_sudden(touch)
    if not sudden:
        return False
    # With friction, rebounds at several contacts at once can make energy. Then they are given up.
    for share in (1.0, 0.5, 0.0):
        for at in range(w.count):
            touch = w.touches[at]
            least = (
                share * _rebound(w, touch)
                if touch.bounces
                else touch.rate + 2.0 * (touch.sunk - touch.gap) / step
            )
            # Each blow on a column sinks it by the error, so where it is cheap that is small.
            error = 0.5 * _allowance(touch) if w.count > MANY else _tolerance(w) * touch.size
            start_from(w, at, False, error / step)
            set_rates(w, at, touch.rate - least, touch.slip, touch.roll, touch.twist)
        for round in range(_ROUNDS):
            if solve(w, _sweeps(w) << round) <= 1.0 or relieve(w, 3.0, _PASSES):
                break
        if _harmless_share(w, 1.0, False) == 1.0:
            break
    return True


@kernel
def is_too_long(w: Workshop) -> bool:
    """Whether the impulses have left a lead deep in overlap, as they may in a wedge. No force can move it."""
    deep = False
    for at in range(w.count):
        deep |= _is_sudden(w.touches[at])
    return deep


@kernel
def note_impacts(w: Workshop, time: float) -> int:
    """From the solver's forces over that time. Returns how many there are."""
    count = 0
    for at in range(w.count):
        touch, row = w.touches[at], w.rows[at]
        impulse = time * dot(row.force.value, row.normal) if touch.bounces else 0.0
        if impulse > 0.0:
            bond = w.e.bonds[touch.bond]
            bond.kind = TAUT if bond.partner <= FIRST_TETHER else CONTACT
            bond.news, bond.impulse, bond.bounced, count = w.e.now, impulse, True, count + 1
    return count


@inline
def _mending(depth: float, mends: bool, burdened: bool) -> float:
    """How much of an overlap a step is to take out. Under a great load it would creep deeper with none."""
    slight = _RECOVERY * greater(depth - SLOP, 0.0)
    if mends:
        return slight + _HASTE * greater(depth - _RELIEF, 0.0)
    return _RECOVERY * (greater(depth - _DEEP, 0.0) + slight * burdened)


@kernel
def _aim(w: Workshop, step: float, lively: bool) -> None:
    per_step = 1.0 / step
    for at in range(w.count):
        touch = w.touches[at]
        gap, sinking = touch.gap, dot(w.rows[at].normal, touch.pull)
        if touch.curvature < 0.0:  # the far side of a tether curves back
            gap += 0.5 * (touch.sinking - sinking) * step * step
        opening = -gap if gap > 0.0 else touch.size * _mending(-gap / touch.size, lively, w.burden > 0.0)
        if touch.bounces and lively:
            rebound = step * _rebound(w, touch)
            opening = rebound if rebound > 0.0 else opening
        start_from(w, at, True, _tolerance(w) * touch.size * per_step * per_step)
        sinking += (touch.rate - opening * per_step) * per_step
        slipping, rolling = (
            along(touch.slipping, touch.slip, per_step),
            along(touch.rolling, touch.roll, per_step),
        )
        set_rates(w, at, sinking, slipping, rolling, touch.twisting + touch.twist * per_step)


@kernel
def _deepest(w: Workshop, step: float, growing: bool) -> float:
    """The worst overlap at the next leads, as a share of a radius; perhaps only of those that grow."""
    deepest = 0.0
    for at in range(w.count):
        touch, row = w.touches[at], w.rows[at]
        sinking = dot(row.normal, touch.pull) + sinking_by(w.responses[row.a], w.responses[row.b], row.normal)
        growth = -step * (touch.rate + step * sinking)
        depth = (growth - touch.gap) / touch.size
        if not growing or growth > (_CREEP * touch.size if depth < _DEEPEST else 0.0):
            deepest = greater(deepest, depth)
    return deepest


@kernel
def find_forces(w: Workshop, step: float) -> bool:
    """Returns False if something that cannot yield leaves no room."""
    if is_sunk(w):
        _aim(w, step, True)
        solve(w, _sweeps(w))  # the forces name those that squeeze
        return False
    # Rebounds and the mending of overlaps can make energy, and are then given up.
    for lively in (True, False):
        _aim(w, step, lively)
        for round in range(_ROUNDS):
            solved = solve(w, _sweeps(w) << round) <= 1.0
            fits = solved or _deepest(w, step, True) <= _DEEP
            if not fits:
                relieve(w, _RELIEF / _tolerance(w), _PASSES)
                fits = _deepest(w, step, True) <= _DEEP
            share = _harmless_share(w, step, True)
            if lively and share < 1.0 and fits:
                break
            if not lively and share < 1.0 and round < _TEMPERED:
                scale(w, share)  # the forces of a blow or a wedge, carried over, would fire the pile apart
                fits = round > 0 and _deepest(w, step, True) <= _DEEP
            if fits:
                return True
    return not (is_driven(w) and _deepest(w, step, False) > CRUSHING)


@kernel
def count_new_contacts(w: Workshop) -> int:
    count = 0
    for at in range(w.count):
        row = w.rows[at]
        count += dot(row.force.value, row.normal) > 0.0 and not w.touches[at].loaded
    return count


@kernel
def damp_twisting(w: Workshop, step: float) -> None:
    """A ball that is pinched between two points would swing for ever, and keep the pile awake."""
    for at in range(w.count):
        touch, row = w.touches[at], w.rows[at]
        a, b, load = w.responses[row.a], w.responses[row.b], dot(row.force.value, row.normal)
        if load * row.friction > 0.0 and w.e.bonds[touch.bond].b:
            most = _PATCH * lesser(row.friction, 1.0) * load * touch.size
            wanted = -_DAMPING * touch.twist * inertia(a, b) / step
            turn(a, b, row.normal * greater(lesser(wanted, most), -most))


@kernel
def forget_bounces(w: Workshop) -> None:
    """The force of a bounce is no guess at the next step's."""
    for at in range(w.count):
        if w.touches[at].bounces:
            bond = w.e.bonds[w.touches[at].bond]
            bond.force = bond.torque = nought()
