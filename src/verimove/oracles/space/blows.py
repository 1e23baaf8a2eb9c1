"""Impulses of one instant that are found together, by relaxing each in turn. They act on `world.late`."""

from verimove.compiled import inline, kernel
from verimove.oracles.space.algebra import load, scale, store
from verimove.oracles.space.forces import give, opening_at_end, press, rub
from verimove.oracles.space.gaps import ROUNDING, partner
from verimove.oracles.space.records import Stepping, Touch, Watch, World
from verimove.scene import ZERO

_SETTLED = 1e-11  # of the speed at stake
# a heavy body on a light one takes more, by the ratio of their masses
_SWEEPS = 2000
_MOST_SWEEPS = 1e7
_RELAXATIONS_A_STEP = 64  # which cost about the same


@inline
def forget(touch: Touch) -> None:
    touch.push = touch.spare = 0.0
    store(touch.rub, ZERO)


@inline
def blur(world: World, watch: Watch) -> float:
    """The rounding in a pair's closing speed."""
    return ROUNDING * (world.late[watch.a].pace + world.late[partner(watch)].pace)


@inline
def spend(work: Stepping) -> None:
    work.work -= 1 / _RELAXATIONS_A_STEP


@kernel
def repeat(world: World, work: Stepping, share: float) -> None:
    """Give a share of the impulses last found once more. A negative one takes them back."""
    for each in range(work.shut_count):
        watch = world.watches[work.shut[each]]
        touch = work.touches[work.shut[each]]
        if touch.chosen:
            give(world, watch, touch, share * touch.push, scale(load(touch.rub), share), ZERO)


@kernel
def _sweeps(world: World, work: Stepping) -> int:
    ratio = 1.0
    for each in range(work.shut_count):
        watch = world.watches[work.shut[each]]
        one = world.motions[watch.a].inverse_mass
        other = world.motions[partner(watch)].inverse_mass
        if work.touches[work.shut[each]].chosen and one and other:
            ratio = max(ratio, one / other, other / one)
    return int(min(_SWEEPS * ratio, _MOST_SWEEPS))


@kernel
def relax(world: World, work: Stepping, speed: float, rough: bool) -> float:
    """Make each chosen pair open no slower than its `goal`, and return the most by which one falls short."""
    for _ in range(_sweeps(world, work)):
        settled = True
        for each in range(work.shut_count):
            index = work.shut[work.shut_count - 1 - each if work.contrary else each]
            watch = world.watches[index]
            touch = work.touches[index]
            if touch.chosen:
                moved = press(world, watch, touch, touch.goal)
                if rough and watch.friction:
                    moved += rub(world, watch, touch)
                settled = settled and moved / watch.mass <= _SETTLED * speed + blur(world, watch)
                spend(work)
        if settled:
            break
    short = 0.0
    for each in range(work.shut_count):
        watch = world.watches[work.shut[each]]
        touch = work.touches[work.shut[each]]
        if touch.chosen:
            short = max(short, touch.goal - opening_at_end(world, watch, touch))
    return short
