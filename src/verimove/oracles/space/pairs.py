"""Which things can meet, and what their meeting means."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from verimove.lowlevel.structs import Array
from verimove.oracles.space.bodies import Bodies, centres
from verimove.oracles.space.records import NONE
from verimove.scene import Body, Box, Plane, Scene
from verimove.scene.items import ZERO, Vector


class Pair(NamedTuple):
    """The fields from `a` on are those of a `Watch`."""

    names: tuple[str, str]
    kind: str  # of the event when it reaches its limit
    pushes: bool  # if not, it passes the limit and overlaps
    a: int
    b: int
    limit: float
    side: float = 1.0
    every_image: bool = False
    shift: Vector = ZERO
    point: Vector = ZERO
    normal: Vector = ZERO

    @property
    def rows(self) -> list[int]:
        return [self.a] if self.b == NONE else [self.a, self.b]


def period_of(scene: Scene) -> Vector | None:
    if scene.box is None or not scene.box.periodic:
        return None
    return _vector(np.subtract(scene.box.max, scene.box.min))


def list_pairs(scene: Scene, bodies: Bodies) -> list[Pair]:
    return [*_body_pairs(scene, bodies), *_plane_pairs(scene, bodies), *_tethers(scene, bodies)]


def _vector(values: Array) -> Vector:
    x, y, z = values.tolist()
    return x, y, z


def _layers_meet(a: Body, b: Body | Plane) -> bool:
    return bool(int(a.layer) & int(b.mask) and int(b.layer) & int(a.mask))


def _body_pairs(scene: Scene, bodies: Bodies) -> Iterator[Pair]:
    periodic = period_of(scene) is not None
    spheres = [(row, body) for row, body in enumerate(bodies.given) if body.radius > 0]
    for (a, first), (b, second) in itertools.combinations(spheres, 2):
        if bodies.roots[a] == bodies.roots[b] or not _layers_meet(first, second):
            continue
        senses = first.sensor or second.sensor
        pushes = not senses and bodies.inverse_masses[a] + bodies.inverse_masses[b] > 0
        names, limit = (bodies.names[a], bodies.names[b]), bodies.radii[a] + bodies.radii[b]
        yield Pair(names, "enter" if senses else "contact", pushes, a, b, limit, every_image=periodic)


def _walls(box: Box | None) -> Iterator[Plane]:
    if box is not None and not box.periodic:
        for axis, normal in zip("xyz", np.eye(3), strict=True):
            yield Plane(f"box.-{axis}", normal=_vector(normal), point=box.min)
            yield Plane(f"box.+{axis}", normal=_vector(-normal), point=box.max)


def _plane_pairs(scene: Scene, bodies: Bodies) -> Iterator[Pair]:
    for is_wall, planes in ((True, _walls(scene.box)), (False, scene.planes)):
        for plane in planes:
            normal = _vector(np.divide(plane.normal, math.hypot(*plane.normal)))
            for a, body in enumerate(bodies.given):
                if body.radius > 0 and not body.sensor and (is_wall or _layers_meet(body, plane)):
                    names, pushes = (bodies.names[a], plane.name), bodies.inverse_masses[a] > 0
                    radius = bodies.radii[a]
                    yield Pair(names, "contact", pushes, a, NONE, radius, point=plane.point, normal=normal)


def _tethers(scene: Scene, bodies: Bodies) -> Iterator[Pair]:
    period, starts = period_of(scene), centres(bodies.poses(0.0))
    for tether in scene.tethers:
        a, b = (bodies.rows[name] for name in tether.between)
        shift = ZERO if period is None else _vector(np.round((starts[a] - starts[b]) / period) * period)
        pushes = bodies.inverse_masses[a] + bodies.inverse_masses[b] > 0
        yield Pair(tether.between, "taut", pushes, a, b, tether.length, side=-1.0, shift=shift)
