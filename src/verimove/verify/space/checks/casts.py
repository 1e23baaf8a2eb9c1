"""A check of sphere casts against real bodies, which are sent along the same paths."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.scene import Block, Body, Box, Capsule, Convex, Mesh, Plane, Scene
from verimove.verify.space.checks.measurements import Measurement, holds
from verimove.verify.space.generators import converted
from verimove.verify.space.generators.scene_builder import xyz
from verimove.verify.space.simulators import SpaceFactory, advance_bounded

_SHOTS = 8
_LENGTH = 16.0
_TOLERANCE = 1e-9
# A smaller change of velocity is a graze, and no hit. One as deep as the rounding makes its square root.
_GRAZE = 1e-6
_MAX_GRAZES = 100


class _Hit(NamedTuple):
    name: str | None
    distance: float
    normal: Array


def _targets() -> Iterator[tuple[str, Scene]]:
    """Each lies across the ball of radius 0.5 about the origin, or surrounds it."""
    fixed: dict[str, Any] = {"mass": math.inf, "radius": 0.9}
    corners = [(-2, -2, 0.7), (2, -2, 0.3), (2, 2, -0.7), (-2, 2, -0.3), (0.1, 0.2, -1.3)]
    yield "a plane", Scene(planes=[Plane("plane", normal=(0.3, -0.2, 1), point=(0.7, 0.1, -0.3))])
    yield "walls", Scene(box=Box((-6.1, -6.2, -6.3), (6.3, 6.2, 6.1)))
    yield "a body", Scene(bodies=[Body("body", position=(0.1, -0.1, 0.2), **fixed)])
    box = Box((-5, -5, -5), (5.1, 5.2, 5.3), periodic=True)
    yield "a body's image", Scene(bodies=[Body("body", position=(10.2, -0.1, 0.2), **fixed)], box=box)
    hub = Body("hub", radius=0, mass=math.inf, position=(3.1, 0.7, -0.3))
    yield "a part", Scene(bodies=[hub, Body("part", parent="hub", position=(-3, -0.6, 0.4), **fixed)])
    for obstacle in (
        Block("block", (-0.7, -0.6, -0.9), (0.8, 0.9, 0.7)),
        Convex("convex", tuple(map(xyz, corners))),
        Capsule("capsule", ((-1.1, 0.1, -0.3), (1.2, -0.2, 0.4)), 0.6),
        Mesh("mesh", tuple(map(xyz, corners[:4])), ((0, 1, 2), (0, 2, 3))),
    ):
        yield f"a {obstacle.name}", Scene(obstacles=[obstacle])


def _by_body(make_space: SpaceFactory, scene: Scene, start: Array, heading: Array, radius: float) -> _Hit:
    probe = Body("probe", radius=radius, position=xyz(start), velocity=xyz(heading))
    space = make_space(replace(scene, bodies=[probe, *scene.bodies]))
    for _ in range(_MAX_GRAZES):
        before = space.velocities[0]
        advance_bounded(space, _LENGTH, 1)
        change = space.velocities[0] - before
        size = np.linalg.norm(change)
        if size > _GRAZE:
            return _Hit(space.name(space.events[-1]["b"]), space.time, change / size)
        if space.time == _LENGTH:
            break
    return _Hit(None, _LENGTH, np.zeros(3))


def _by_cast(make_space: SpaceFactory, scene: Scene, start: Array, heading: Array, radius: float) -> _Hit:
    space = make_space(scene)
    hit = space.cast(start, heading, radius, _LENGTH)
    if hit.body == -1:
        return _Hit(None, _LENGTH, np.zeros(3))
    return _Hit(space.name(int(hit.body)), float(hit.distance), hit.normal)


def _unit(direction: Array) -> Array:
    return np.asarray(direction / np.linalg.norm(direction))


def casts_match_bodies(make_space: SpaceFactory) -> Iterator[Measurement]:
    """A shot from afar, and four from where it touches: on, back, along the surface and just into it."""
    random = np.random.default_rng(0)
    for (what, target), shift in itertools.product(_targets(), (0.0, 1000.1)):
        scene = converted(target, shift=(shift,) * 3)
        errors = []
        touches = 0
        for _ in range(_SHOTS):
            radius = random.uniform(0.05, 0.5)
            start = 4 * _unit(random.normal((0, 0, 3)))
            direction = _unit(random.uniform(-0.25, 0.25, 3) - start)
            paths = [(start + shift, direction)]
            first = _by_body(make_space, scene, *paths[0], radius)
            if first.name:
                place = start + shift + first.distance * direction
                touches += 1
                tangent = _unit(np.cross(first.normal, random.normal(size=3)))
                just_into = _unit(tangent - 1e-3 * first.normal)
                paths += [(place, each) for each in (direction, -direction, tangent, just_into)]
            for path in paths:
                body, cast = (side(make_space, scene, *path, radius) for side in (_by_body, _by_cast))
                slant = abs(path[1] @ body.normal)  # the flatter the path, the less certain the distance
                error = max(slant * abs(body.distance - cast.distance), *abs(body.normal - cast.normal))
                errors.append(error if body.name == cast.name else math.inf)
        where = f"{what} at {shift:g}"
        yield holds(f"{where}: every shot hits", touches == _SHOTS)
        yield Measurement(f"{where}: error in {len(errors)} casts", np.array(errors).max(), 0, _TOLERANCE)
