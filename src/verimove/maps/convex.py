"""Convex solids, and the planes that make one a brush.

The engine sweeps a box by moving each plane out. That is only right if the brush also has a plane wherever a
box's face or edge can rest on it: the six axial ones, and bevels along its slanted edges.
"""

import itertools

import numpy as np

from verimove.arguments import Array
from verimove.maps.collision.prepare_shapes import AXIAL_NORMALS

MAX_PARTS = 128  # planes or points of one solid
WORLD_EDGE = 1 << 17
_TOUCH = 0.01
_DIGITS = 9  # results are rounded to these, so that the last bits of a processor do not reach the map


def _dots(a: Array, b: Array) -> Array:
    return np.asarray((a[:, None] * b).sum(-1))


def _triples(count: int) -> Array:
    return np.array(list(itertools.combinations(range(count), 3))).T


def _distinct(rows: Array, digits: int) -> Array:
    """The first of the rows that have each point or normal."""
    return rows[np.sort(np.unique(rows[:, :3].round(digits) + 0.0, axis=0, return_index=True)[1])]


def _units(vectors: Array) -> tuple[Array, Array]:
    """The vectors that have a direction, as unit vectors, and which ones they were."""
    lengths = np.sqrt((vectors * vectors).sum(-1))
    usable = lengths > 1e-6
    return vectors[usable] / lengths[usable, None], usable


def _supporting(normals: Array, anchors: Array, corners: Array) -> Array:
    """Of the planes through the anchors, facing either way, those that have every corner behind them."""
    normals = np.concatenate([normals, -normals])
    anchors = np.concatenate([anchors, anchors])
    planes = np.column_stack([normals, (normals * anchors).sum(-1)])
    for corner in corners:
        planes = planes[(planes[:, :3] * corner).sum(-1) <= planes[:, 3] + _TOUCH]
    return planes


def planes_around(points: Array) -> Array:
    """The faces of the points' convex hull, as rows of normal and distance."""
    a, b, c = points[_triples(len(points))]
    normals, usable = _units(np.cross(b - a, c - a))
    faces = _distinct(_supporting(normals, a[usable], points), 5)
    if len(faces) < 4:
        raise ValueError("the solid has no volume")
    return faces


def _corners(planes: Array) -> Array:
    fenced = np.concatenate([planes, np.column_stack([AXIAL_NORMALS, np.full(6, WORLD_EDGE)])])
    a, b, c = fenced[_triples(len(fenced))]
    bc, ca, ab = (np.cross(u[:, :3], v[:, :3]) for u, v in ((b, c), (c, a), (a, b)))
    volume = (a[:, :3] * bc).sum(-1)
    meet = abs(volume) > 1e-9
    points = (bc * a[:, 3:] + ca * b[:, 3:] + ab * c[:, 3:])[meet] / volume[meet, None]
    for plane in fenced:
        points = points[(points * plane[:3]).sum(-1) <= plane[3] + _TOUCH]
    if len(points) and abs(points).max() >= WORLD_EDGE - 1:
        raise ValueError(f"the planes do not close a solid within {WORLD_EDGE} units; normals point outwards")
    return _distinct(points, 4)


def brush_planes(planes: Array) -> Array:
    """The sides of the brush behind these planes: the six axial ones, the other faces, then the bevels."""
    normals, usable = _units(planes[:, :3])
    if not usable.all():
        raise ValueError("a plane's normal is zero")
    planes = np.column_stack([normals, planes[:, 3] / (planes[:, :3] * normals).sum(-1)])
    corners = _corners(planes)
    on_plane = abs(_dots(corners, normals) - planes[:, 3]) <= _TOUCH
    if len(corners) < 4 or on_plane.all(0).any():
        raise ValueError("the solid has no volume")
    first, second = np.nonzero(np.triu(on_plane.astype(int) @ on_plane.T >= 2, 1))
    bevels, usable = _units(
        np.cross(_units(corners[second] - corners[first])[0][:, None], np.eye(3)).reshape(-1, 3)
    )
    sides = [
        np.column_stack([AXIAL_NORMALS, _dots(corners, AXIAL_NORMALS).max(0)]),
        planes[on_plane.sum(0) >= 3],
        _supporting(bevels, np.repeat(corners[first], 3, 0)[usable], corners),
    ]
    return _distinct(np.concatenate(sides).round(_DIGITS) + 0.0, 5)
