"""A gate that sets casts against real bodies, which are sent along the same paths."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.scene import Block, Body, Box, Capsule, Convex, Mesh, Plane, Scene
from verimove.verify.space.checks import Measure, holds
from verimove.verify.space.generators import converted
from verimove.verify.space.generators.draft import vector
from verimove.verify.space.sides import Opener, advance

_SHOTS = 8
_LENGTH = 16.0
_TOLERANCE = 1e-9
_BRUSH = 1e-6  # of the speed: a graze as deep as the rounding changes it by about the root of that
_MOST_BRUSHES = 100


class _End(NamedTuple):
    name: str | None
    distance: float
    normal: Array


def _targets() -> Iterator[tuple[str, Scene]]:
    """Each lies across the ball of radius 0.5 about the origin, or round it."""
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
        Convex("convex", tuple(map(vector, corners))),
        Capsule("capsule", ((-1.1, 0.1, -0.3), (1.2, -0.2, 0.4)), 0.6),
        Mesh("mesh", tuple(map(vector, corners[:4])), ((0, 1, 2), (0, 2, 3))),
    ):
        yield f"a {obstacle.name}", Scene(obstacles=[obstacle])


def _by_body(open_space: Opener, scene: Scene, origin: Array, way: Array, radius: float) -> _End:
    probe = Body("probe", radius=radius, position=vector(origin), velocity=vector(way))
    space = open_space(replace(scene, bodies=[probe, *scene.bodies]))
    for _ in range(_MOST_BRUSHES):
        before = space.velocities[0]
        advance(space, _LENGTH, 1)
        change = space.velocities[0] - before
        if (size := np.linalg.norm(change)) > _BRUSH:
            return _End(space.name(space.events[-1]["b"]), space.time, change / size)
        if space.time == _LENGTH:
            break
    return _End(None, _LENGTH, np.zeros(3))


def _by_cast(open_space: Opener, scene: Scene, origin: Array, way: Array, radius: float) -> _End:
    space = open_space(scene)
    hit = space.cast(origin, way, radius, _LENGTH)
    if hit.body == -1:
        return _End(None, _LENGTH, np.zeros(3))
    return _End(space.name(int(hit.body)), float(hit.distance), hit.normal)


def _unit(arrow: Array) -> Array:
    return np.asarray(arrow / np.linalg.norm(arrow))


def casts_match_bodies(open_space: Opener) -> Iterator[Measure]:
    """A shot from afar, and then four from where it touches: on, back, along the surface and just into it."""
    random = np.random.default_rng(0)
    for (what, target), shift in itertools.product(_targets(), (0.0, 1000.1)):
        scene = converted(target, shift=(shift,) * 3)
        errors = []
        touches = 0
        for _ in range(_SHOTS):
            radius = random.uniform(0.05, 0.5)
            start = 4 * _unit(random.normal((0, 0, 3)))
            way = _unit(random.uniform(-0.25, 0.25, 3) - start)
            paths = [(start + shift, way)]
            if (first := _by_body(open_space, scene, *paths[0], radius)).name:
                place = start + shift + first.distance * way
                touches = touches + 1
                level = _unit(np.cross(first.normal, random.normal(size=3)))
                paths += [(place, each) for each in (way, -way, level, _unit(level - 1e-3 * first.normal))]
            for path in paths:
                body, cast = (side(open_space, scene, *path, radius) for side in (_by_body, _by_cast))
                slant = abs(path[1] @ body.normal)  # the distance is as doubtful as the path is flat
                error = max(slant * abs(body.distance - cast.distance), *abs(body.normal - cast.normal))
                errors.append(error if body.name == cast.name else math.inf)
        where = f"{what} at {shift:g}"
        yield holds(f"{where}: every shot hits", touches == _SHOTS)
        yield Measure(f"{where}: error in {len(errors)} casts", np.array(errors).max(), 0, _TOLERANCE)
