"""Where a body is at any time, from its closed form and those of its ancestors."""

from verimove.compiled import entry, kernel
from verimove.lowlevel.structs import Double, Ptr
from verimove.oracles.space.algebra import add, apply, cross, load, norm, rotation, scale, store, subtract
from verimove.oracles.space.records import NONE, Motion, Pose
from verimove.scene import ZERO, Vector


@kernel
def _flight(motion: Motion, time: float) -> tuple[Vector, Vector]:
    """How far a body is from its `position`, and its velocity, in its parent's frame."""
    elapsed = time - motion.since
    velocity = load(motion.velocity)
    gained = scale(load(motion.acceleration), elapsed)
    travelled = scale(add(velocity, scale(gained, 0.5)), elapsed)
    return add(load(motion.remainder), travelled), add(velocity, gained)


@kernel
def _turn(motion: Motion, time: float) -> Vector:
    return add(load(motion.turned), scale(load(motion.spin), time - motion.since))


@kernel
def place(motions: Ptr[Motion], row: int, time: float, horizon: float, pose: Pose) -> None:
    """Carry a centre up its tree, frame by frame. The bound `pose.swing` holds for `horizon` after `time`."""
    motion = motions[row]
    offset = velocity = spin = ZERO
    lever = speed = swing = 0.0  # bounds on the distance, speed and acceleration in the frame reached so far
    while motion.parent != NONE:
        moved, own_velocity = _flight(motion, time)
        arm = add(load(motion.position), moved)
        push = norm(load(motion.acceleration))
        offset = add(offset, arm)
        velocity = add(velocity, own_velocity)
        spin = add(spin, load(motion.spin))
        fastest = norm(own_velocity) + push * horizon
        lever = lever + norm(arm) + fastest * horizon
        speed = speed + fastest
        swing = swing + push

        motion = motions[motion.parent]
        matrix = rotation(_turn(motion, time))
        turning = norm(load(motion.spin))
        offset = apply(matrix, offset)
        spin = apply(matrix, spin)
        velocity = add(apply(matrix, velocity), cross(load(motion.spin), offset))
        swing += 2 * turning * speed + turning * turning * lever  # Coriolis and centripetal
        speed += turning * lever

    moved, own_velocity = _flight(motion, time)
    store(pose.origin, load(motion.position))
    store(pose.offset, add(offset, moved))
    store(pose.velocity, add(velocity, own_velocity))
    store(pose.spin, add(spin, load(motion.spin)))
    store(pose.acceleration, load(motion.acceleration))
    pose.swing = swing
    pose.size = norm(load(motion.position)) + norm(moved) + lever
    pose.pace = max(motion.pace, norm(load(motion.velocity)), norm(own_velocity)) + speed


@entry("the oracle's motions")
def place_all(motions: Ptr[Motion], count: int, time: Double, poses: Ptr[Pose]) -> None:
    for row in range(count):
        place(motions, row, time, 0.0, poses[row])


@kernel
def restart_from(motion: Motion, time: float) -> None:
    """Write the same motion from a new time, so that its velocity and spin can be changed there."""
    moved, velocity = _flight(motion, time)
    before = load(motion.position)
    after = add(before, moved)
    store(motion.position, after)
    store(motion.remainder, subtract(moved, subtract(after, before)))
    store(motion.velocity, velocity)
    store(motion.turned, _turn(motion, time))
    motion.since = time


@entry("the oracle's changes of motion")
def restart(motions: Ptr[Motion], row: int, time: Double) -> None:
    restart_from(motions[row], time)
