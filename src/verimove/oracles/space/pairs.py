"""The table of all pairs of things that can meet. The twins use it in place of a broad phase."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.lowlevel.bounds import address_of
from verimove.oracles.space.convex_pieces import ConvexPiece, pieces_of
from verimove.oracles.space.kinematics import TwinBodies, centres
from verimove.oracles.space.structs import BALL, NONE, PLANE, BodyPose, OwnedStruct, PairRecord, TwinWorld
from verimove.scene import MATERIAL, ZERO, Body, Box, Material, Plane, Scene, Surface, Vector

_MaterialValues = tuple[float | None, ...]  # for each key in MATERIAL; None where it is not given


class PairInfo(NamedTuple):
    """A pair as Python sees it. The fields from `a` on are copied to its `PairRecord`."""

    names: tuple[str, str]
    kind: str  # of the event when it reaches its limit
    pushes: bool  # if not, it passes the limit and overlaps
    material: tuple[float, ...]
    piece: ConvexPiece | None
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
        """The rows of its one or two bodies."""
        return [self.a] if self.b == NONE else [self.a, self.b]


class PairTable:
    """All the pairs of a scene, numbered in the order in which simultaneous impacts are resolved.

    Get one as `Oracle(scene).pairs`. Indexing it gives a pair's names and material, and `records` is the
    structured array that the kernels read.
    """

    def __init__(self, scene: Scene, bodies: TwinBodies) -> None:
        sources = _body_pairs, _plane_pairs, _obstacle_pairs, _tether_pairs
        every = (pair for source in sources for pair in source(scene, bodies))
        self._pairs = sorted(every, key=lambda pair: min(pair.rows))
        self.period = period_of(scene) or ZERO
        self.records = _records(self._pairs, bodies, scene.tolerance)
        self._numbers = defaultdict[tuple[str, frozenset[str]], list[int]](list)
        for number, pair in enumerate(self._pairs):
            self._numbers[pair.kind, frozenset(pair.names)].append(number)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy has its corners at other addresses."""
        vars(self).update(state)
        _point_at_corners(self.records, self._pairs)

    def __getitem__(self, number: int) -> PairInfo:
        return self._pairs[number]

    def between(self, kind: str, a: str, b: str) -> list[int]:
        """The numbers of the pairs of the things named `a` and `b` whose event is of this `kind`.

        There are several if an obstacle has several pieces, or two bodies have several tethers.
        """
        return self._numbers.get((kind, frozenset((a, b))), [])


def make_world(motions: Array, pairs: PairTable) -> OwnedStruct:
    """A `TwinWorld`. It sees any change that is made in place to `motions`."""
    before, after = np.zeros((2, len(motions)), BodyPose.dtype)
    bodies = {"body_count": len(motions), "motions": motions, "before": before, "after": after}
    table = {"pair_count": len(pairs.records), "pairs": pairs.records, "period": pairs.period}
    return OwnedStruct(TwinWorld, **bodies, **table)


def period_of(scene: Scene) -> Vector | None:
    """The sides of the scene's box, if that is periodic."""
    if scene.box is None or not scene.box.periodic:
        return None
    return _vector(np.subtract(scene.box.max, scene.box.min))


def _records(pairs: list[PairInfo], bodies: TwinBodies, tolerance: float) -> Array:
    records = np.zeros(len(pairs), PairRecord.dtype)
    if not pairs:
        return records
    columns = dict(zip(PairInfo._fields, zip(*pairs, strict=True), strict=True))
    for field in PairInfo._fields[PairInfo._fields.index("a") :]:
        records[field] = columns[field]
    for field, values in zip(MATERIAL, zip(*columns["material"], strict=True), strict=True):
        records[field] = values
    _point_at_corners(records, pairs)
    # NONE indexes the appended row, so a fixed shape counts as a sphere of infinite mass and radius.
    ends = np.array([records["a"], records["b"]])
    radii = np.append(bodies.radii, math.inf)[ends]
    with np.errstate(divide="ignore"):
        records["mass"] = np.where(columns["pushes"], 1 / np.append(bodies.inverse_masses, 0)[ends].sum(0), 0)
        records["lever"] = 1 / (1 / radii).sum(0)
    records["size"] = np.where(records["side"] < 0, records["limit"], radii.min(0))
    records["tolerance"] = tolerance
    return records


def _point_at_corners(records: Array, pairs: list[PairInfo]) -> None:
    for number, pair in enumerate(pairs):
        if piece := pair.piece:
            records["corners"][number] = address_of(piece.corners)
            records["corner_count"][number] = len(piece.corners)
            records["extent"][number] = piece.extent


def _vector(values: Array) -> Vector:
    x, y, z = values.tolist()
    return x, y, z


def _layers_meet(a: Body, b: Body | Surface) -> bool:
    return bool(int(a.layer) & int(b.mask) and int(b.layer) & int(a.mask))


def _material_of(thing: Material | Scene) -> _MaterialValues:
    return tuple(getattr(thing, key) for key in MATERIAL)


@functools.lru_cache(256)
def _combined(defaults: _MaterialValues, one: _MaterialValues, other: _MaterialValues) -> tuple[float, ...]:
    """For each key: the geometric mean of the two sides' values, or the one that is given, or the default."""

    def combine(default: float | None, a: float | None, b: float | None) -> float:
        if a is not None and b is not None:
            return math.sqrt(a * b)
        return next(each for each in (a, b, default) if each is not None)

    return tuple(map(combine, defaults, one, other))


def _body_pairs(scene: Scene, bodies: TwinBodies) -> Iterator[PairInfo]:
    periodic = period_of(scene) is not None
    defaults = _material_of(scene)
    spheres = [(row, body, _material_of(body)) for row, body in enumerate(bodies.given) if body.radius > 0]
    for (a, first, one), (b, second, other) in itertools.combinations(spheres, 2):
        if bodies.roots[a] == bodies.roots[b] or not _layers_meet(first, second):
            continue
        has_sensor = first.sensor or second.sensor
        pushes = not has_sensor and bodies.inverse_masses[a] + bodies.inverse_masses[b] > 0
        names = (bodies.names[a], bodies.names[b])
        limit = bodies.radii[a] + bodies.radii[b]
        kind = "enter" if has_sensor else "contact"
        material = _combined(defaults, one, other)
        yield PairInfo(names, kind, pushes, material, None, a, b, limit, every_image=periodic)


def _walls(box: Box | None) -> Iterator[Plane]:
    if box is not None and not box.periodic:
        material: dict[str, Any] = dict(zip(MATERIAL, _material_of(box), strict=True))
        for axis, normal in zip("xyz", np.eye(3), strict=True):
            yield Plane(f"box.-{axis}", normal=_vector(normal), point=box.min, **material)
            yield Plane(f"box.+{axis}", normal=_vector(-normal), point=box.max, **material)


def _surface_pairs(scene: Scene, bodies: TwinBodies, surface: Surface, is_wall: bool) -> Iterator[PairInfo]:
    """A pair for each body that can meet the surface. The caller fills in the shape."""
    defaults = _material_of(scene)
    of_surface = _material_of(surface)
    for a, body in enumerate(bodies.given):
        if body.radius > 0 and not body.sensor and (is_wall or _layers_meet(body, surface)):
            names = (bodies.names[a], surface.name)
            pushes = bodies.inverse_masses[a] > 0
            material = _combined(defaults, _material_of(body), of_surface)
            yield PairInfo(names, "contact", pushes, material, None, a, NONE, body.radius)


def _plane_pairs(scene: Scene, bodies: TwinBodies) -> Iterator[PairInfo]:
    for is_wall, planes in ((False, scene.planes), (True, _walls(scene.box))):
        for plane in planes:
            normal = _vector(np.divide(plane.normal, math.hypot(*plane.normal)))
            for pair in _surface_pairs(scene, bodies, plane, is_wall):
                yield pair._replace(shape=PLANE, point=plane.point, normal=normal)


def _obstacle_pairs(scene: Scene, bodies: TwinBodies) -> Iterator[PairInfo]:
    for number, obstacle in enumerate(scene.obstacles):
        pairs = _surface_pairs(scene, bodies, obstacle, is_wall=False)
        for pair, piece in itertools.product(pairs, pieces_of(scene, number)):
            limit = pair.limit + piece.thickness
            yield pair._replace(piece=piece, limit=limit, shape=piece.shape, point=_vector(piece.anchor))


def _tether_pairs(scene: Scene, bodies: TwinBodies) -> Iterator[PairInfo]:
    period = period_of(scene)
    starts = centres(bodies.poses(0.0))
    for tether in scene.tethers:
        names = tether.between
        a, b = (bodies.rows[name] for name in names)
        shift = ZERO if period is None else _vector(np.round((starts[a] - starts[b]) / period) * period)
        pushes = bodies.inverse_masses[a] + bodies.inverse_masses[b] > 0
        restitution = scene.restitution if tether.restitution is None else tether.restitution
        material = restitution, 0.0, 0.0, 0.0
        yield PairInfo(names, "taut", pushes, material, None, a, b, tether.length, side=-1.0, shift=shift)
