"""A scene's bodies with their defaults resolved, and their motions as a run changes them."""

import math

import numpy as np

from verimove.lowlevel.structs import Array
from verimove.oracles.space.motion import place_all, restart
from verimove.oracles.space.records import NONE, Motion, Pose
from verimove.scene import Body, Scene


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


def centres(poses: Array) -> Array:
    return np.asarray(poses["origin"] + poses["offset"])


class Bodies:
    """Everything is by row, in the scene's order."""

    def __init__(self, scene: Scene) -> None:
        self.given = list(scene.bodies)
        self.names = [str(row) if body.name is None else body.name for row, body in enumerate(self.given)]
        self.rows = {name: row for row, name in enumerate(self.names)}
        self.radii = [float(body.radius) for body in self.given]
        self.inverse_masses = [1 / _mass(body) for body in self.given]
        self.roots = [self._root(row) for row in range(len(self.given))]
        self._gravities = np.outer([_gravity_scale(body) for body in self.given], scene.gravity)
        self.motions = np.zeros(len(self.given), Motion.dtype)
        for motion, body in zip(self.motions, self.given, strict=True):
            motion["parent"] = NONE if body.parent is None else self.rows[body.parent]
            for key in ("position", "velocity", "acceleration", "spin"):
                motion[key] = getattr(body, key)
        self.motions["acceleration"] += self._gravities

    def _root(self, row: int) -> int:
        while (parent := self.given[row].parent) is not None:
            row = self.rows[parent]
        return row

    def poses(self, time: float) -> Array:
        poses = np.empty(len(self.motions), Pose.dtype)
        place_all.call(self.motions, len(poses), time, poses)
        return poses

    def kick(self, row: int, time: float, velocity: Array, spin: Array, pace: float) -> None:
        """Add to the velocity and spin of a body of finite mass."""
        restart.call(self.motions, row, time)
        motion = self.motions[row]
        motion["velocity"] += velocity
        motion["spin"] += spin
        motion["pace"] = pace

    def expire(self, row: int, time: float) -> None:
        restart.call(self.motions, row, time)
        motion = self.motions[row]
        motion["velocity"] = motion["spin"] = 0
        motion["acceleration"] = self._gravities[row]

    def adopt(self, time: float, positions: Array, velocities: Array, spins: Array) -> None:
        movable = np.flatnonzero(self.inverse_masses)
        for key, values in (("position", positions), ("velocity", velocities), ("spin", spins)):
            self.motions[key][movable] = values[movable]
        self.motions["since"][movable] = time
        self.motions["remainder"][movable] = 0
