"""Where each body is at any time, from its closed-form motion and those of its ancestors."""

import copy
import math
from collections import deque

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry, kernel
from verimove.lowlevel.structs import Double, Ptr
from verimove.oracles.space.structs import NONE, BodyMotion, BodyPose
from verimove.oracles.space.vec3 import add, cross, load, norm, rotation, scale, store, subtract, transform
from verimove.scene import ZERO, Body, Scene, Vector


@kernel
def _local_state(motion: BodyMotion, time: float) -> tuple[Vector, Vector]:
    """A body's displacement from its `position`, and its velocity, in its parent's frame."""
    elapsed = time - motion.start_time
    velocity = load(motion.velocity)
    gained = scale(load(motion.acceleration), elapsed)
    travelled = scale(add(velocity, scale(gained, 0.5)), elapsed)
    return add(load(motion.remainder), travelled), add(velocity, gained)


@kernel
def _rotation_at(motion: BodyMotion, time: float) -> Vector:
    return add(load(motion.rotation), scale(load(motion.spin), time - motion.start_time))


@kernel
def compute_pose(motions: Ptr[BodyMotion], row: int, time: float, horizon: float, pose: BodyPose) -> None:
    """Fill in a body's pose at `time`, by transforming its centre into each ancestor's frame in turn.

    The bound `pose.extra_acceleration` holds from `time` to `time + horizon`.
    """
    motion = motions[row]
    offset = ZERO
    velocity = ZERO
    spin = ZERO
    # These bounds hold in the frame that has been reached so far.
    max_distance = 0.0
    max_speed = 0.0
    max_acceleration = 0.0
    while motion.parent != NONE:
        moved, own_velocity = _local_state(motion, time)
        arm = add(load(motion.position), moved)
        own_acceleration = norm(load(motion.acceleration))
        offset = add(offset, arm)
        velocity = add(velocity, own_velocity)
        spin = add(spin, load(motion.spin))
        fastest = norm(own_velocity) + own_acceleration * horizon
        max_distance = max_distance + norm(arm) + fastest * horizon
        max_speed += fastest
        max_acceleration += own_acceleration

        motion = motions[motion.parent]
        matrix = rotation(_rotation_at(motion, time))
        omega = norm(load(motion.spin))
        offset = transform(matrix, offset)
        spin = transform(matrix, spin)
        velocity = add(transform(matrix, velocity), cross(load(motion.spin), offset))
        max_acceleration += 2 * omega * max_speed + omega * omega * max_distance  # Coriolis and centripetal
        max_speed += omega * max_distance

    moved, own_velocity = _local_state(motion, time)
    store(pose.origin, load(motion.position))
    store(pose.offset, add(offset, moved))
    store(pose.velocity, add(velocity, own_velocity))
    store(pose.spin, add(spin, load(motion.spin)))
    store(pose.acceleration, load(motion.acceleration))
    pose.extra_acceleration = max_acceleration
    pose.position_scale = norm(load(motion.position)) + norm(moved) + max_distance
    pose.speed_scale = max(motion.speed_scale, norm(load(motion.velocity)), norm(own_velocity)) + max_speed


@entry("the oracle's motions")
def _compute_poses(motions: Ptr[BodyMotion], count: int, time: Double, poses: Ptr[BodyPose]) -> None:
    for row in range(count):
        compute_pose(motions, row, time, 0.0, poses[row])


@kernel
def restart_motion(motion: BodyMotion, time: float) -> None:
    """Express the same motion from a new start time, so that its velocity and spin can be changed there."""
    moved, velocity = _local_state(motion, time)
    before = load(motion.position)
    after = add(before, moved)
    store(motion.position, after)
    store(motion.remainder, subtract(moved, subtract(after, before)))
    store(motion.velocity, velocity)
    store(motion.rotation, _rotation_at(motion, time))
    motion.start_time = time


@entry("the oracle's changes of motion")
def _restart_row(motions: Ptr[BodyMotion], row: int, time: Double) -> None:
    restart_motion(motions[row], time)


def centres(poses: Array) -> Array:
    """The centres of an array of `BodyPose`."""
    return np.asarray(poses["origin"] + poses["offset"])


def _mass(body: Body) -> float:
    if body.parent is not None:
        return math.inf
    return 1.0 if body.mass is None else float(body.mass)


def _gravity_scale(body: Body) -> float:
    if body.parent is not None:
        return 0.0
    if body.gravity_scale is None:
        return 0.0 if _mass(body) == math.inf else 1.0
    return float(body.gravity_scale)


class TwinBodies:
    """A scene's bodies with their defaults filled in, and their motions as a run changes them.

    Every list and array has a row for each body, in the scene's order.
    """

    def __init__(self, scene: Scene) -> None:
        self.given = list(scene.bodies)
        self.names = [str(row) if body.name is None else body.name for row, body in enumerate(self.given)]
        self.rows = {name: row for row, name in enumerate(self.names)}
        self.radii = [float(body.radius) for body in self.given]
        self.inverse_masses = [1 / _mass(body) for body in self.given]
        self.roots = [self._root(row) for row in range(len(self.given))]
        self._gravities = np.outer([_gravity_scale(body) for body in self.given], scene.gravity)
        self.motions = np.zeros(len(self.given), BodyMotion.dtype)
        for motion, body in zip(self.motions, self.given, strict=True):
            motion["parent"] = NONE if body.parent is None else self.rows[body.parent]
            for key in ("position", "velocity", "acceleration", "spin"):
                motion[key] = getattr(body, key)
        self.motions["acceleration"] += self._gravities
        self.motions["radius"] = self.radii
        self.motions["inverse_mass"] = self.inverse_masses
        ends = sorted((float(body.valid_until), row) for row, body in enumerate(self.given))
        self.expiries = deque([*ends, (math.inf, 0)])  # the time and row of each that is still to come

    def _root(self, row: int) -> int:
        while (parent := self.given[row].parent) is not None:
            row = self.rows[parent]
        return row

    def with_motions(self, motions: Array) -> "TwinBodies":
        """A copy that changes these motions, and leaves the original's alone."""
        other = copy.copy(self)
        other.motions = motions
        other.expiries = self.expiries.copy()
        return other

    def poses(self, time: float) -> Array:
        """A `BodyPose` for each body."""
        poses = np.empty(len(self.motions), BodyPose.dtype)
        _compute_poses.call(self.motions, len(poses), time, poses)
        return poses

    def expire_next(self) -> None:
        """End the motion that has the earliest `valid_until`. Only gravity acts on that body afterwards."""
        time, row = self.expiries.popleft()
        _restart_row.call(self.motions, row, time)
        motion = self.motions[row]
        motion["velocity"] = 0
        motion["spin"] = 0
        motion["acceleration"] = self._gravities[row]

    def set_state(self, time: float, positions: Array, velocities: Array, spins: Array) -> None:
        """Restart the movable bodies from this state. The rows of immovable bodies are ignored."""
        movable = np.flatnonzero(self.inverse_masses)
        for key, values in (("position", positions), ("velocity", velocities), ("spin", spins)):
            self.motions[key][movable] = values[movable]
        self.motions["start_time"][movable] = time
        self.motions["remainder"][movable] = 0
