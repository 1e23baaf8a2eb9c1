"""A small map compiler: it bevels brushes, and lays shapes out as a .bsp with a tree of axial splits.

The engine sweeps a box by moving each plane of a brush out. That is right only if the brush also has a plane
wherever a box's face or edge can rest on it: the six axial ones, and *bevels* along its slanted edges. An
array of planes has the rows (nx, ny, nz, dist).

Recordings name a map by its hash, so the same input must always give the same bytes.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.geometry import brushes, dots
from verimove.layouts import CONTENTS_SOLID
from verimove.maps import bsp
from verimove.maps.bsp import AXIAL_NORMALS, AXIAL_SIDES, WORLD_EDGE

_ON_PLANE = 0.01  # a point this near to a plane is on it
_MIN_LENGTH = 1e-6  # of a vector that has a direction
_DIGITS = 9  # planes are rounded to these, so that a processor's last bits do not reach the map
_NORMAL_DIGITS = 5  # normals that agree to these are the same
_CORNER_DIGITS = 4  # and so are corners
_LEAF_SIZE = 4
_WORST_SPLIT = 0.7  # the fuller side of a split must have less than this share of the shapes
_LISTING_MARGIN = np.array(
    [[-1], [1]]
)  # a trace feels a shape from 1/8 unit away, perhaps from the next leaf


class Primitive(NamedTuple):
    """A brush or a patch, ready to be written."""

    numbers: Array  # a brush's planes (n, 4), or a patch's control points (rows, columns, 3)
    aabb: Array
    shader: tuple[int, int]  # surface flags and contents


def hull_planes(points: Array) -> Array:
    """The planes of the faces of the points' convex hull."""
    a, b, c = points[brushes.triples(len(points))]
    normals, usable = _directions(np.cross(b - a, c - a))
    faces = _distinct(_supporting_planes(normals, a[usable], points), _NORMAL_DIGITS)
    if len(faces) < brushes.MIN_SIDES:
        raise BadInput("the solid has no volume")
    return faces


def bevelled_planes(planes: Array) -> Array:
    """The sides of the brush behind these planes: the six axial ones, the other faces, then the bevels."""
    normals, usable = _directions(planes[:, :3])
    if not usable.all():
        raise BadInput("a plane's normal is zero")
    planes = np.column_stack([normals, planes[:, 3] / dots(planes, normals)])
    world_box = np.column_stack([AXIAL_NORMALS, np.full(AXIAL_SIDES, WORLD_EDGE)])
    corners = brushes.corner_points(np.concatenate([planes, world_box]), _ON_PLANE)
    if len(corners) and abs(corners).max() >= WORLD_EDGE - 1:
        raise BadInput(f"the planes do not close a solid within {WORLD_EDGE} units; normals point outwards")
    corners = _distinct(corners, _CORNER_DIGITS)
    on_plane = abs(dots(corners[:, None], normals) - planes[:, 3]) <= _ON_PLANE
    if len(corners) < 4 or on_plane.all(0).any():
        raise BadInput("the solid has no volume")
    shared_planes = on_plane.astype(int) @ on_plane.T
    first, second = np.nonzero(np.triu(shared_planes >= 2, 1))  # the ends of each edge
    edges, _ = _directions(corners[second] - corners[first])
    bevels, usable = _directions(np.cross(edges[:, None], np.eye(3)).reshape(-1, 3))
    sides = [
        np.column_stack([AXIAL_NORMALS, dots(corners[:, None], AXIAL_NORMALS).max(0)]),
        planes[on_plane.sum(0) >= 3],
        _supporting_planes(bevels, np.repeat(corners[first], 3, 0)[usable], corners),
    ]
    return _distinct(np.concatenate(sides).round(_DIGITS) + 0.0, _NORMAL_DIGITS)  # + 0.0 turns -0 into 0


def _distinct(rows: Array, digits: int) -> Array:
    """The first of the rows that have each point or normal."""
    _, firsts = np.unique(rows[:, :3].round(digits) + 0.0, axis=0, return_index=True)
    return rows[np.sort(firsts)]


def _directions(vectors: Array) -> tuple[Array, Array]:
    """The vectors that have a direction, as unit vectors, and which ones they were."""
    lengths = np.sqrt(dots(vectors, vectors))
    usable = lengths > _MIN_LENGTH
    return vectors[usable] / lengths[usable, None], usable


def _supporting_planes(normals: Array, anchors: Array, corners: Array) -> Array:
    """Of the planes through the anchors, facing either way, those that have every corner behind them."""
    normals = np.concatenate([normals, -normals])
    anchors = np.concatenate([anchors, anchors])
    planes = np.column_stack([normals, dots(normals, anchors)])
    for corner in corners:
        planes = planes[dots(planes, corner) <= planes[:, 3] + _ON_PLANE]
    return planes


def compile_bsp(models: list[list[Primitive]], entity_text: str) -> bytes:
    """The bytes of a .bsp with these models, of which the first is the world."""
    lumps = _Lumps()
    for number, primitives in enumerate(models):
        lumps.add_model(primitives, in_tree=number == 0)
    lumps.rows["entities"] = list(entity_text.encode("latin-1") + b"\0")
    return lumps.to_bytes()


class _Lumps:
    """The records of a .bsp while they are gathered."""

    def __init__(self) -> None:
        self.rows: dict[str, list[Any]] = defaultdict(list)
        self._shaders = {(0, CONTENTS_SOLID): 0}

    def to_bytes(self) -> bytes:
        flags = np.array(list(self._shaders), np.int64).astype(np.int32)  # a mask may be written unsigned
        self.rows["shaders"] = [(b"noshader", *pair) for pair in flags]
        arrays = {name: np.array(self.rows[name], record) for name, record in bsp.RECORDS.items()}
        return bsp.Bsp(**arrays).to_bytes()

    def add_model(self, primitives: list[Primitive], in_tree: bool) -> None:
        first_surface = len(self.rows["surfaces"])
        first_brush = len(self.rows["brushes"])
        numbers = np.array([self._add_primitive(each) for each in primitives], np.intp)
        aabbs = np.array([each.aabb for each in primitives]).reshape(-1, 2, 3)
        lo, hi = (aabbs[:, 0].min(0), aabbs[:, 1].max(0)) if primitives else np.zeros((2, 3))
        self._add("models", (lo, hi, first_surface, np.sum(numbers < 0), first_brush, np.sum(numbers >= 0)))
        if in_tree:
            self._add_tree(
                numbers, aabbs + _LISTING_MARGIN, np.array([np.floor(lo), np.ceil(hi)]) + _LISTING_MARGIN
            )

    def _add(self, lump: str, record: Any) -> int:
        self.rows[lump].append(record)
        return len(self.rows[lump]) - 1

    def _add_primitive(self, primitive: Primitive) -> int:
        """Returns a brush's number, or ~n for the surface n."""
        shader = self._shaders.setdefault(primitive.shader, len(self._shaders))
        if primitive.numbers.ndim == 2:
            first = len(self.rows["sides"])
            for plane in primitive.numbers:
                self._add("sides", (self._add("planes", (plane[:3], plane[3])), shader))
            return self._add("brushes", (first, len(primitive.numbers), shader))
        first = len(self.rows["vertices"])
        height, width, _ = primitive.numbers.shape
        self.rows["vertices"] += [(point, b"") for point in primitive.numbers.reshape(-1, 3)]
        return ~self._add("surfaces", (shader, -1, bsp.PATCH, first, width * height, b"", width, height))

    def _add_tree(self, numbers: Array, aabbs: Array, cell: Array) -> int:
        """Add a subtree for the shapes in the AABB `cell`. Returns a node's number, or ~n for the leaf n."""
        split = _best_split(aabbs) if len(numbers) > _LEAF_SIZE else None
        if split is None and self.rows["nodes"]:  # the root must be a node
            lists = []
            for lump, listed in (
                ("leaf_surfaces", ~numbers[numbers < 0]),
                ("leaf_brushes", numbers[numbers >= 0]),
            ):
                lists += [len(self.rows[lump]), len(listed)]
                self.rows[lump] += listed.tolist()
            return ~self._add("leaves", (0, 0, *cell, *lists))
        axis, dist = split or (0, cell[0, 0])
        node = self._add("nodes", None)
        children = []
        for side, inside in enumerate([aabbs[:, 1, axis] >= dist, aabbs[:, 0, axis] < dist]):
            part = cell.copy()
            part[side, axis] = dist
            children.append(self._add_tree(numbers[inside], aabbs[inside], part))
        self.rows["nodes"][node] = (self._add("planes", (np.eye(3)[axis], dist)), children, *cell)
        return node


def _best_split(aabbs: Array) -> tuple[int, float] | None:
    """The axis and position that leave the fewest AABBs on the fuller side, or None if none gains enough."""
    best = None
    fewest = _WORST_SPLIT * len(aabbs)
    for axis in range(3):
        lo = np.sort(aabbs[:, 0, axis])
        hi = np.sort(aabbs[:, 1, axis])
        positions = np.floor(lo)
        fuller = np.maximum(np.searchsorted(lo, positions), len(aabbs) - np.searchsorted(hi, positions))
        if fuller.min() < fewest:
            best = (axis, float(positions[fuller.argmin()]))
            fewest = fuller.min()
    return best
