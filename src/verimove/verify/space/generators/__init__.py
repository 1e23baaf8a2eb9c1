"""Random scenes, in families, and the same scene in other units. They are plain data, and know no engine.

To add a family, write a function that fills in a `SceneBuilder`, and add it to a list at the end of its
module. The `scaled` and `far` families pick from those lists, so their seeds then give other scenes.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from verimove.arguments import flag, integer
from verimove.errors import BadInput, suggestion
from verimove.scene import ZERO, Block, Capsule, Convex, Mesh, Obstacle, Scene, Vector
from verimove.verify.space.generators import exact_ties, free_bodies, lasting, linkages, obstacles, typed
from verimove.verify.space.generators.scene_builder import SceneBuilder, xyz

_Family = Callable[[SceneBuilder], object]  # it fills in a scene; the family has the function's name

_ORDINARY = (*free_bodies.GASES, *linkages.FAMILIES, free_bodies.materials, obstacles.obstacles)
_BULLETS = (*free_bodies.BULLETS, obstacles.thin_obstacle)
_SPECIAL = (free_bodies.open_world, free_bodies.resting, *exact_ties.FAMILIES)
_LASTING = (*lasting.FAMILIES, *obstacles.LASTING)


def _build(family: _Family, builder: SceneBuilder) -> Scene:
    if family in _LASTING or family is lasting.pile:
        builder.choose_gravity_and_material()
    family(builder)
    return builder.scene()


def _scaled(families: Sequence[_Family], builder: SceneBuilder) -> Scene:
    """A scene of one of these families, in other units."""
    scene = _build(builder.pick(families), builder)
    factor = builder.pick([1e-9, 1e9])
    length, time = builder.pick([(factor, 1), (factor, factor), (1, factor), (factor, 1 / factor)])
    return converted(scene, length, time, mass=builder.pick([1e-9, 1, 1e9]))


def _far(families: Sequence[_Family], builder: SceneBuilder) -> Scene:
    """A scene of one of these families, far from the origin."""
    distance = builder.log_uniform(1e3, 1e8)
    scene = _build(builder.pick(families), builder)
    return converted(scene, shift=xyz(builder.vector(distance, distance)))


def _makers(*families: _Family) -> dict[str, Callable[[SceneBuilder], Scene]]:
    return {each.__name__: partial(_build, each) for each in families}


_MAKERS = _makers(*_ORDINARY, *_BULLETS, *_SPECIAL, *free_bodies.CROWDS)
_MAKERS["scaled"] = partial(_scaled, [*_ORDINARY, *_BULLETS, free_bodies.giant, free_bodies.resting])
_MAKERS["far"] = partial(_far, [*_ORDINARY, free_bodies.giant, free_bodies.resting])
_LASTING_MAKERS = _makers(*_LASTING, lasting.pile)
_LASTING_MAKERS["lasting_scaled"] = partial(_scaled, _LASTING)
_LASTING_MAKERS["lasting_far"] = partial(_far, _LASTING)
_MAKERS |= _LASTING_MAKERS | _makers(*typed.FAMILIES)

FAMILIES = tuple(_MAKERS)
BULLETS = tuple(_makers(*_BULLETS))
CROWDS = tuple(_makers(*free_bodies.CROWDS))
LASTING = tuple(_LASTING_MAKERS)  # these always have gravity
TYPED = tuple(_makers(*typed.FAMILIES))  # in these a body has several impacts at one instant


def generate(family: str, *seed: int, gravity: bool = False, size: int = 1) -> Scene:
    """A random scene of a `family`, which is one of `FAMILIES`. The same `seed` numbers give the same scene.

    `gravity` adds gravity, which the lasting families have anyway. `size` multiplies the number of bodies, in
    the families that have many. An unknown family, a negative seed or a size below 1 raises `BadInput`.
    """
    if family not in _MAKERS:
        raise BadInput(f"there is no family {family!r}{suggestion(family, _MAKERS)}")
    numbers = [*family.encode(), *(integer(each, "seed") for each in seed)]
    return _MAKERS[family](SceneBuilder(numbers, flag(gravity, "gravity"), integer(size, "size", 1)))


def converted(
    scene: Scene, length: float = 1, time: float = 1, mass: float = 1, shift: Vector = ZERO
) -> Scene:
    """The same scene with its lengths, times and masses multiplied, and then moved by `shift`."""

    def times(values: Vector, factor: float) -> Vector:
        return xyz(np.multiply(values, factor))

    def moved(point: Vector) -> Vector:
        return xyz(np.multiply(point, length) + shift)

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
        raise BadInput(f"{obstacle.name!r} is in a file, and cannot be moved")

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
