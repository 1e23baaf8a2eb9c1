"""An impact in a stepped run, with all that follows from it at that instant among the bodies in touch."""

from verimove.compiled import inline, kernel
from verimove.oracles.space.algebra import dot, load, scale, store
from verimove.oracles.space.blows import blur, forget, spend
from verimove.oracles.space.elastic import keep_energy
from verimove.oracles.space.endless import end_impacts
from verimove.oracles.space.forces import give, opening_at_end, press, rub
from verimove.oracles.space.gaps import partner
from verimove.oracles.space.motion import place
from verimove.oracles.space.projections import involve, is_involved
from verimove.oracles.space.records import NONE, Stepping, Touch, World
from verimove.oracles.space.supports import can_support, drives_into_a_support, strike_supported
from verimove.oracles.space.touches import SKIN, share_a_body
from verimove.scene import ZERO

_MOST_IMPACTS = 16_384
_MORE_A_CONTACT = 64
_ALMOST = 16  # times the tolerance: a gap that another run of the same scene may have as shut
_PARALLEL = 1 - 1e-9  # two pieces that meet a body in one point give it one impact, in either order


@kernel
def _first_impact(work: Stepping) -> int:
    """A lasting contact only passes impacts on: what closing it has of itself is the error of the step."""
    found = NONE
    for each in range(work.near_count):
        touch = work.touches[work.near[each]]
        if not touch.lasting and touch.gap <= touch.skin and touch.opening < -touch.slow:
            found = work.near[each] if found == NONE or work.contrary else found
    return found


@kernel
def _is_on_a_bearing_body(world: World, work: Stepping, first: int) -> bool:
    for each in range(work.near_count):
        index = work.near[each]
        if work.touches[index].borne and share_a_body(world, world.watches[first], world.watches[index]):
            return True
    return False


@inline
def _bore(work: Stepping, touch: Touch) -> bool:
    """For as long as a dropped bounce would have flown, the laws do not say whether there is a force."""
    height = touch.skin / SKIN  # of that bounce, which starts at `slow` and so flies for 4 * height / slow
    return touch.borne * touch.slow > 4 * height if work.contrary else touch.borne > 0


@kernel
def _begin(world: World, work: Stepping, time: float, first: int) -> None:
    """List the pairs that are in touch, or almost."""
    for row in range(world.bodies):
        place(world.motions, row, time, 0.0, world.late[row])
        work.shaken[row].struck = False
    # Free bodies take their impacts in order of time, which in an exact touch is a matter of rounding.
    work.shut_count, at_once = 0, _is_on_a_bearing_body(world, work, first)
    for each in range(work.near_count):
        index = work.near[each]
        watch = world.watches[index]
        touch = work.touches[index]
        touch.in_touch = touch.lasting or touch.gap <= touch.skin / SKIN
        if touch.in_touch or touch.gap <= _ALMOST * watch.tolerance * watch.size:
            work.shut[work.shut_count] = index
            work.shut_count += 1
            is_still = touch.gap <= touch.skin and abs(touch.opening) <= touch.slow
            touch.sure = index == first or (at_once and is_still) or (touch.lasting and touch.borne > 0)
            touch.supports = (
                _bore(work, touch) and touch.sure and index != first and can_support(world, watch)
            )
            touch.hits = 0
            store(touch.midway, load(touch.normal))
            store(touch.ending, load(touch.normal))


@kernel
def _next_impact(world: World, work: Stepping) -> int:
    for each in range(work.shut_count):
        watch = world.watches[work.shut[each]]
        touch = work.touches[work.shut[each]]
        least = touch.slow if watch.restitution < 1 else blur(world, watch)
        if touch.in_touch and touch.opening < -least and is_involved(work, watch):
            return work.shut[each]
    return NONE


@kernel
def _note_rivals(world: World, work: Stepping, index: int) -> None:
    """Where rounding decides whether a pair is in touch yet, it decides the order, and so the outcome."""
    watch = world.watches[index]
    touch = work.touches[index]
    for each in range(work.shut_count):
        other = world.watches[work.shut[each]]
        rival = work.touches[work.shut[each]]
        if (touch.sure and rival.sure) or not share_a_body(world, watch, other):
            continue
        is_same = other.a == watch.a and other.b == watch.b
        if not (is_same and dot(load(rival.normal), load(touch.normal)) > _PARALLEL):
            work.free_order = max(work.free_order, min(-touch.opening, -rival.opening))


@kernel
def _strike(world: World, work: Stepping, index: int) -> int:
    """Return the number of impacts that it counts as."""
    watch = world.watches[index]
    touch = work.touches[index]
    closing = -touch.opening
    restitution = watch.restitution
    count = 1
    if restitution < 1 and restitution * closing <= touch.slow:
        restitution = 0.0
    forget(touch)
    impulse = press(world, watch, touch, restitution * closing)
    if watch.friction:
        rub(world, watch, touch)
    spend(work)
    if drives_into_a_support(world, work, index):
        give(world, watch, touch, -touch.push, scale(load(touch.rub), -1.0), ZERO)
        impulse, count = strike_supported(world, work, index, restitution)
    touch.reports += not touch.hits
    touch.hits = touch.hits + 1
    touch.impulse = touch.impulse + impulse
    work.impacts = work.impacts + 1
    work.slowest = max(work.slowest, touch.slow)
    a = world.late[watch.a]
    b = world.late[partner(watch)]
    a.pace = b.pace = max(a.pace, b.pace)
    return count


@inline
def _read_again(world: World, work: Stepping) -> int:
    """Return the number of contacts of the bodies struck so far."""
    contacts = 0
    for each in range(work.shut_count):
        watch = world.watches[work.shut[each]]
        touch = work.touches[work.shut[each]]
        touch.opening = opening_at_end(world, watch, touch)
        contacts += touch.in_touch and is_involved(work, watch)
    return contacts


@kernel
def pass_on_impacts(world: World, work: Stepping, time: float) -> bool:
    """Say whether there were any. If so, the state after them is in `world.late`."""
    index = _first_impact(work)
    if index == NONE:
        return False
    _begin(world, work, time, index)
    speed = -work.touches[index].opening
    count = 0
    while index != NONE and work.work > 0:
        _note_rivals(world, work, index)
        involve(world, work, world.watches[index])
        count += _strike(world, work, index)
        most = _MOST_IMPACTS + _MORE_A_CONTACT * _read_again(world, work)
        index = _next_impact(world, work)
        if index != NONE and count >= most:
            end_impacts(world, work, speed)
            _read_again(world, work)
            work.endless += 1
            break
    keep_energy(world, work, speed, index != NONE)
    _read_again(world, work)
    for each in range(work.shut_count):
        touch = work.touches[work.shut[each]]
        if touch.opening > touch.slow:
            touch.lasting = False
            touch.borne = 0.0
        touch.push = 1.0 if touch.lasting and touch.borne else 0.0
    for row in range(world.bodies):
        if work.shaken[row].struck:
            world.motions[row].pace = world.late[row].pace
    work.work = work.work - 1
    work.warm = 0.0
    return True
