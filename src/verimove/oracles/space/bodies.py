"""A scene's bodies with their defaults resolved, and their motions as a run changes them."""

import copy
import math
from collections import deque

import numpy as np

from verimove.arguments import Array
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
        self.motions["radius"], self.motions["inverse_mass"] = self.radii, self.inverse_masses
        ends = sorted((float(body.valid_until), row) for row, body in enumerate(self.given))
        self.expiries = deque([*ends, (math.inf, 0)])  # times and rows, of those still to come

    def _root(self, row: int) -> int:
        while (parent := self.given[row].parent) is not None:
            row = self.rows[parent]
        return row

    def moving_by(self, motions: Array) -> "Bodies":
        """The same bodies, whose changes go to these motions and leave the others alone."""
        other = copy.copy(self)
        other.motions, other.expiries = motions, self.expiries.copy()
        return other

    def poses(self, time: float) -> Array:
        poses = np.empty(len(self.motions), Pose.dtype)
        place_all.call(self.motions, len(poses), time, poses)
        return poses

    def expire_next(self) -> None:
        time, row = self.expiries.popleft()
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
