"""An impact that is solved together with the supports of its bodies, in increments of its impulse."""

import math

from verimove.compiled import inline, kernel
from verimove.oracles.space.blows import blur, forget, relax, repeat
from verimove.oracles.space.forces import opening_at_end
from verimove.oracles.space.records import Stepping, Watch, World
from verimove.oracles.space.touches import share_a_body

_COMPRESSING = 24
_MOST_INCREMENTS = 96
_WEDGED = 1e-2  # of an increment's gain in speed: a shortfall that no impulse makes up


@inline
def _holds(world: World, work: Stepping, index: int, struck: int) -> bool:
    touch = work.touches[index]
    is_other_support = touch.supports and touch.opening <= touch.slow and index != struck
    return is_other_support and share_a_body(world, world.watches[index], world.watches[struck])


@kernel
def drives_into_a_support(world: World, work: Stepping, struck: int) -> bool:
    """Whether the impact just given to a pair has left one closing."""
    for each in range(work.shut_count):
        watch = world.watches[work.shut[each]]
        touch = work.touches[work.shut[each]]
        is_closing = opening_at_end(world, watch, touch) < -blur(world, watch)
        if is_closing and _holds(world, work, work.shut[each], struck):
            return True
    return False


@kernel
def strike_supported(world: World, work: Stepping, struck: int, restitution: float) -> tuple[float, int]:
    """Return the pair's normal impulse, and the number of increments."""
    for each in range(work.shut_count):
        index = work.shut[each]
        other = work.touches[work.shut[each]]
        other.chosen = index == struck or _holds(world, work, index, struck)
        other.goal = 0.0
        forget(other)
    watch = world.watches[struck]
    touch = work.touches[struck]
    first = opening_at_end(world, watch, touch)
    gain = -first / _COMPRESSING
    impulse = 0.0
    owed = 0.0
    for count in range(1, _MOST_INCREMENTS + 1):
        speed = first + (count - 1) * gain
        touch.goal = speed + gain
        repeat(world, work, 1.0)  # the last increment is the first guess
        if relax(world, work, gain, True) > _WEDGED * gain:
            repeat(world, work, -1.0)
            return impulse, count
        done = touch.push * (speed + gain / 2)
        if count > _COMPRESSING and done >= owed:
            share = (math.sqrt(speed * speed + 2 * gain * owed / touch.push) - speed) / gain
            repeat(world, work, share - 1)
            return impulse + share * touch.push, count
        impulse += touch.push
        owed -= done if count > _COMPRESSING else restitution**2 * done
        if count == _COMPRESSING and not owed:
            return impulse, count
    return impulse, _MOST_INCREMENTS


@inline
def can_support(world: World, watch: Watch) -> bool:
    is_fixed = watch.b < 0 or not (
        world.motions[watch.a].inverse_mass and world.motions[watch.b].inverse_mass
    )
    return is_fixed and watch.side > 0 and not watch.restitution
