"""The impulses of lasting contacts over one step, by relaxing each in turn until none changes.

They act along the normal of the middle of the step, and must keep the contact shut along that of its end.
That makes smooth motion right to second order in the step.
"""

from verimove.compiled import inline, kernel
from verimove.oracles.space.algebra import across, add, capped, cross, dot, load, norm, scale, store, subtract
from verimove.oracles.space.gaps import ROUNDING
from verimove.oracles.space.impacts import LEVERAGE, slip
from verimove.oracles.space.records import NONE, Motion, Pose, Stepping, Touch, Watch, World
from verimove.scene import ZERO, Vector

_SETTLED = 1e-7  # of the greatest change of speed that a contact makes in the step
# A contrary run starts as if every body were swelling, by less in each of these sweeps. Where friction can
# keep that squeeze the forces are not determined, and the two runs then show what that costs.
_SWELLING_SWEEPS = 40
_EASING = 0.85


@inline
def _hit(motion: Motion, pose: Pose, impulse: Vector, torque: Vector) -> None:
    store(pose.velocity, add(load(pose.velocity), scale(impulse, motion.inverse_mass)))
    store(pose.spin, add(load(pose.spin), scale(torque, _inverse_inertia(motion))))


@inline
def _inverse_inertia(motion: Motion) -> float:
    return LEVERAGE * motion.inverse_mass / motion.radius**2 if motion.radius else 0.0


@kernel
def give(world: World, watch: Watch, touch: Touch, push: float, drag: Vector, torque: Vector) -> None:
    normal = load(touch.midway)
    impulse = add(scale(normal, push), drag)
    turning = cross(drag, normal)
    a = world.motions[watch.a]
    _hit(a, world.late[watch.a], impulse, add(scale(turning, a.radius), torque))
    if watch.b != NONE:
        b = world.motions[watch.b]
        _hit(b, world.late[watch.b], scale(impulse, -1.0), subtract(scale(turning, b.radius), torque))


@inline
def opening_at_end(world: World, watch: Watch, touch: Touch) -> float:
    other = ZERO if watch.b == NONE else load(world.late[watch.b].velocity)
    return dot(subtract(load(world.late[watch.a].velocity), other), load(touch.ending))


@kernel
def press(world: World, watch: Watch, touch: Touch, goal: float) -> float:
    """This and the next two return the size of their change, as an impulse."""
    wanted = (goal - opening_at_end(world, watch, touch)) * watch.mass
    change = wanted if touch.pinned else max(wanted, -touch.push)
    touch.push += change
    give(world, watch, touch, change, ZERO, ZERO)
    return abs(change)


@kernel
def rub(world: World, watch: Watch, touch: Touch) -> float:
    to_stop = scale(slip(world, watch, world.late, load(touch.ending)), -watch.mass / (1 + LEVERAGE))
    wanted = across(add(load(touch.rub), to_stop), load(touch.midway))
    most = watch.friction * touch.push
    change = subtract(capped(wanted, most), load(touch.rub))
    store(touch.rub, add(load(touch.rub), change))
    give(world, watch, touch, 0.0, change, ZERO)
    # Rolling is resisted only while there is no slip, so its limit grows by the friction left over.
    full = min(watch.rolling_resistance, watch.friction) * touch.push
    before = touch.spare
    touch.spare = min(max(before + most - norm(wanted), 0.0), full)
    return norm(change) + abs(touch.spare - before)


@kernel
def _resist(world: World, watch: Watch, touch: Touch) -> float:
    spin = load(world.late[watch.a].spin)
    ease = _inverse_inertia(world.motions[watch.a])
    if watch.b != NONE:
        spin = subtract(spin, load(world.late[watch.b].spin))
        ease += _inverse_inertia(world.motions[watch.b])
    midway = load(touch.midway)
    ending = load(touch.ending)
    to_stop = scale(spin, -1 / ease)
    roll = capped(across(add(load(touch.roll), across(to_stop, ending)), midway), touch.spare * watch.lever)
    most = watch.spinning_resistance * touch.push * watch.lever
    twist = min(max(touch.twist + dot(to_stop, ending), -most), most)
    change = add(subtract(roll, load(touch.roll)), scale(midway, twist - touch.twist))
    store(touch.roll, roll)
    touch.twist = twist
    give(world, watch, touch, 0.0, ZERO, change)
    return norm(change) / watch.lever


@inline
def _take_hint(watch: Watch, touch: Touch) -> None:
    """Within its limits, since a sweep does not visit a force whose coefficient is 0."""
    force = load(touch.hinted_force)
    torque = load(touch.hinted_torque)
    normal = load(touch.midway)
    touch.push = max(dot(force, normal), 0.0)
    store(touch.rub, capped(across(force, normal), watch.friction * touch.push))
    rolling = min(watch.rolling_resistance, watch.friction) * touch.push * watch.lever
    store(touch.roll, capped(across(torque, normal), rolling))
    touch.spare = norm(load(touch.roll)) / watch.lever if watch.lever else 0.0
    spinning = watch.spinning_resistance * touch.push * watch.lever
    touch.twist = min(max(dot(torque, normal), -spinning), spinning)


@kernel
def _guess(world: World, work: Stepping, watch: Watch, touch: Touch, step: float) -> None:
    growth = step / work.warm if work.warm else 0.0
    if work.follows:
        _take_hint(watch, touch)
        growth = step
    touch.push = touch.push * growth
    touch.twist = touch.twist * growth
    touch.spare = touch.spare * growth
    store(touch.rub, scale(across(load(touch.rub), load(touch.midway)), growth))
    store(touch.roll, scale(across(load(touch.roll), load(touch.midway)), growth))
    torque = add(load(touch.roll), scale(load(touch.midway), touch.twist))
    give(world, watch, touch, touch.push, load(touch.rub), torque)


@kernel
def _sweep(world: World, work: Stepping, swelling: float) -> bool:
    """Say whether nothing has changed."""
    change = enough = 0.0
    for each in range(work.near_count):
        # Of two faces that meet under a body, the first that is asked takes all the load.
        index = work.near[work.near_count - 1 - each if work.contrary else each]
        watch = world.watches[index]
        touch = work.touches[index]
        if not touch.lasting:
            continue
        moved = press(world, watch, touch, swelling)
        if watch.friction:
            moved += rub(world, watch, touch)
        if watch.rolling_resistance or watch.spinning_resistance:
            moved += _resist(world, watch, touch)
        change = max(change, moved / watch.mass)
        enough = max(enough, _SETTLED * touch.push / watch.mass + ROUNDING * world.late[watch.a].pace)
    return change <= enough


@kernel
def solve(world: World, work: Stepping, step: float, sweeps: int) -> None:
    """Add the impulses to the velocities and spins in `world.late`."""
    for each in range(work.near_count):
        if work.touches[work.near[each]].lasting:
            _guess(world, work, world.watches[work.near[each]], work.touches[work.near[each]], step)
    if work.contrary and not work.warm:
        swelling = 0.0
        for row in range(world.bodies):
            swelling = max(swelling, norm(load(world.early[row].acceleration)) * step)
        for sweep in range(_SWELLING_SWEEPS):
            _sweep(world, work, swelling * _EASING**sweep)
    for _ in range(sweeps):
        if _sweep(world, work, 0.0):
            return
