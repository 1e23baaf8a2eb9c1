"""The same scene in other units, or in another place."""

from dataclasses import replace

import numpy as np

from verimove.scene import ZERO, Block, Capsule, Convex, Mesh, Obstacle, Scene, Vector
from verimove.verify.space.generators.draft import vector


def converted(
    scene: Scene, length: float = 1, time: float = 1, mass: float = 1, shift: Vector = ZERO
) -> Scene:
    """Lengths, times and masses are multiplied, and then the scene is moved."""

    def times(values: Vector, factor: float) -> Vector:
        return vector(np.multiply(values, factor))

    def moved(point: Vector) -> Vector:
        return vector(np.multiply(point, length) + shift)

    def rebuilt(obstacle: Obstacle) -> Obstacle:
        match obstacle:
            case Block():
                return replace(obstacle, min=moved(obstacle.min), max=moved(obstacle.max))
            case Capsule(ends=(one, other)):
                return replace(obstacle, ends=(moved(one), moved(other)), radius=obstacle.radius * length)
            case Convex():
                return replace(obstacle, points=tuple(map(moved, obstacle.points)))
            case Mesh(path=None):
                return replace(obstacle, vertices=tuple(map(moved, obstacle.vertices)))
        raise ValueError(f"{obstacle.name!r} is in a file, and cannot be moved")

    bodies = [
        replace(
            body,
            radius=body.radius * length,
            mass=body.mass and body.mass * mass,
            position=times(body.position, length) if body.parent else moved(body.position),
            velocity=times(body.velocity, length / time),
            acceleration=times(body.acceleration, length / time**2),
            spin=times(body.spin, 1 / time),
            valid_until=body.valid_until * time,
        )
        for body in scene.table
    ]
    return replace(
        scene,
        bodies=bodies,
        planes=[replace(plane, point=moved(plane.point)) for plane in scene.planes],
        obstacles=[rebuilt(obstacle) for obstacle in scene.obstacles],
        tethers=[replace(tether, length=tether.length * length) for tether in scene.tethers],
        box=scene.box and replace(scene.box, min=moved(scene.box.min), max=moved(scene.box.max)),
        gravity=times(scene.gravity, length / time**2),
        duration=scene.duration and scene.duration * time,
    )
