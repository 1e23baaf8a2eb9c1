"""Which things can meet, and what their meeting means."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.oracles.space.bodies import Bodies, centres
from verimove.oracles.space.pieces import Piece, pieces_of
from verimove.oracles.space.records import BALL, NONE, PLANE, Watch
from verimove.scene import MATERIAL, ZERO, Body, Box, Material, Plane, Scene, Surface, Vector

Own = tuple[float | None, ...]  # a value for each key of a material


class Pair(NamedTuple):
    """The fields from `a` on are the first of a `Watch`."""

    names: tuple[str, str]
    kind: str  # of the event when it reaches its limit
    pushes: bool  # if not, it passes the limit and overlaps
    material: tuple[float, ...]
    piece: Piece | None
    a: int
    b: int
    limit: float
    side: float = 1.0
    every_image: bool = False
    shift: Vector = ZERO
    shape: int = BALL
    point: Vector = ZERO
    normal: Vector = ZERO

    @property
    def rows(self) -> list[int]:
        return [self.a] if self.b == NONE else [self.a, self.b]


class Pairs:
    """A scene's pairs, in the order of their impacts at one instant. `watches` has them as records."""

    def __init__(self, scene: Scene, bodies: Bodies) -> None:
        kinds = _body_pairs, _plane_pairs, _obstacle_pairs, _tethers
        every = (pair for kind in kinds for pair in kind(scene, bodies))
        self._pairs = sorted(every, key=lambda pair: min(pair.rows))
        self.period = period_of(scene) or ZERO
        self.watches = _watches(self._pairs, bodies, scene.tolerance)
        self._numbers = defaultdict[tuple[str, frozenset[str]], list[int]](list)
        for number, pair in enumerate(self._pairs):
            self._numbers[pair.kind, frozenset(pair.names)].append(number)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy has its corners at other addresses."""
        vars(self).update(state)
        _point_at_corners(self.watches, self._pairs)

    def __getitem__(self, number: int) -> Pair:
        return self._pairs[number]

    def between(self, kind: str, a: str, b: str) -> list[int]:
        """There are several if an obstacle has several pieces, or two bodies several tethers."""
        return self._numbers.get((kind, frozenset((a, b))), [])


def period_of(scene: Scene) -> Vector | None:
    if scene.box is None or not scene.box.periodic:
        return None
    return _vector(np.subtract(scene.box.max, scene.box.min))


def _watches(pairs: list[Pair], bodies: Bodies, tolerance: float) -> Array:
    watches = np.zeros(len(pairs), Watch.dtype)
    if not pairs:
        return watches
    columns = dict(zip(Pair._fields, zip(*pairs, strict=True), strict=True))
    for field in Pair._fields[Pair._fields.index("a") :]:
        watches[field] = columns[field]
    for field, values in zip(MATERIAL, zip(*columns["material"], strict=True), strict=True):
        watches[field] = values
    _point_at_corners(watches, pairs)
    # A fixed thing has the row after the last, where it is as a sphere of endless mass and radius.
    ends = np.array([watches["a"], watches["b"]])
    radii = np.append(bodies.radii, math.inf)[ends]
    with np.errstate(divide="ignore"):
        watches["mass"] = np.where(columns["pushes"], 1 / np.append(bodies.inverse_masses, 0)[ends].sum(0), 0)
        watches["lever"] = 1 / (1 / radii).sum(0)
    watches["size"] = np.where(watches["side"] < 0, watches["limit"], radii.min(0))
    watches["tolerance"] = tolerance
    return watches


def _point_at_corners(watches: Array, pairs: list[Pair]) -> None:
    for number, pair in enumerate(pairs):
        if piece := pair.piece:
            watches[["corners", "corner_count", "extent"]][number] = (
                piece.corners.ctypes.data,
                len(piece.corners),
                piece.extent,
            )


def _vector(values: Array) -> Vector:
    x, y, z = values.tolist()
    return x, y, z


def _layers_meet(a: Body, b: Body | Surface) -> bool:
    return bool(int(a.layer) & int(b.mask) and int(b.layer) & int(a.mask))


def _own(side: Material | Scene) -> Own:
    return tuple(getattr(side, key) for key in MATERIAL)


@functools.lru_cache(256)
def _material(usual: Own, one: Own, other: Own) -> tuple[float, ...]:
    def mixed(default: float | None, a: float | None, b: float | None) -> float:
        if a is not None and b is not None:
            return math.sqrt(a * b)
        return next(each for each in (a, b, default) if each is not None)

    return tuple(map(mixed, usual, one, other))


def _body_pairs(scene: Scene, bodies: Bodies) -> Iterator[Pair]:
    periodic = period_of(scene) is not None
    usual = _own(scene)
    spheres = [(row, body, _own(body)) for row, body in enumerate(bodies.given) if body.radius > 0]
    for (a, first, one), (b, second, other) in itertools.combinations(spheres, 2):
        if bodies.roots[a] == bodies.roots[b] or not _layers_meet(first, second):
            continue
        senses = first.sensor or second.sensor
        pushes = not senses and bodies.inverse_masses[a] + bodies.inverse_masses[b] > 0
        names = (bodies.names[a], bodies.names[b])
        limit = bodies.radii[a] + bodies.radii[b]
        kind = "enter" if senses else "contact"
        material = _material(usual, one, other)
        yield Pair(names, kind, pushes, material, None, a, b, limit, every_image=periodic)


def _walls(box: Box | None) -> Iterator[Plane]:
    if box is not None and not box.periodic:
        own: dict[str, Any] = dict(zip(MATERIAL, _own(box), strict=True))
        for axis, normal in zip("xyz", np.eye(3), strict=True):
            yield Plane(f"box.-{axis}", normal=_vector(normal), point=box.min, **own)
            yield Plane(f"box.+{axis}", normal=_vector(-normal), point=box.max, **own)


def _against(scene: Scene, bodies: Bodies, surface: Surface, is_wall: bool = False) -> Iterator[Pair]:
    """Each body that can meet it, with no shape as yet."""
    usual = _own(scene)
    its = _own(surface)
    for a, body in enumerate(bodies.given):
        if body.radius > 0 and not body.sensor and (is_wall or _layers_meet(body, surface)):
            names = (bodies.names[a], surface.name)
            pushes = bodies.inverse_masses[a] > 0
            yield Pair(
                names, "contact", pushes, _material(usual, _own(body), its), None, a, NONE, body.radius
            )


def _plane_pairs(scene: Scene, bodies: Bodies) -> Iterator[Pair]:
    for is_wall, planes in ((False, scene.planes), (True, _walls(scene.box))):
        for plane in planes:
            normal = _vector(np.divide(plane.normal, math.hypot(*plane.normal)))
            for pair in _against(scene, bodies, plane, is_wall):
                yield pair._replace(shape=PLANE, point=plane.point, normal=normal)


def _obstacle_pairs(scene: Scene, bodies: Bodies) -> Iterator[Pair]:
    for number, obstacle in enumerate(scene.obstacles):
        for pair, piece in itertools.product(_against(scene, bodies, obstacle), pieces_of(scene, number)):
            limit = pair.limit + piece.thickness
            yield pair._replace(piece=piece, limit=limit, shape=piece.shape, point=_vector(piece.anchor))


def _tethers(scene: Scene, bodies: Bodies) -> Iterator[Pair]:
    period = period_of(scene)
    starts = centres(bodies.poses(0.0))
    for tether in scene.tethers:
        a, b = (bodies.rows[name] for name in tether.between)
        shift = ZERO if period is None else _vector(np.round((starts[a] - starts[b]) / period) * period)
        pushes = bodies.inverse_masses[a] + bodies.inverse_masses[b] > 0
        restitution = scene.restitution if tether.restitution is None else tether.restitution
        material = restitution, 0.0, 0.0, 0.0
        yield Pair(
            tether.between, "taut", pushes, material, None, a, b, tether.length, side=-1.0, shift=shift
        )
