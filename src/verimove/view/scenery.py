"""What stands still in a scene, as layers: its box, planes and obstacles."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from verimove.arguments import Array
from verimove.geometry import Polygons, units
from verimove.scene import Facets
from verimove.view import faces
from verimove.view.stage import Layer

if TYPE_CHECKING:
    from verimove.space import Space

Placing = Callable[[Array], Array]  # from the scene's coordinates to the stage's
_BOX = (150, 160, 178)
_PLANE = (176, 184, 198)
_ROUND = 12  # sides of a capsule
_SQUARE = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])


def layers(space: "Space", placed: Placing, scale: float, low: Array, high: Array) -> Iterator[Layer]:
    """Planes are drawn between the corners `low` and `high`, which are the scene's."""
    if space.box:
        yield Layer("box", _BOX, placed(faces.box_edges(np.array(space.box.min), np.array(space.box.max))))
    if space.planes:
        triangles, outlines, _ = faces.fans(_planes(space, low, high))
        yield faces.lit("plane", _PLANE, placed(triangles), outlines)
    if len(space.facets):
        yield from _obstacles(space.facets, placed, scale)


def _across(directions: Array) -> Array:
    """For each, two unit vectors that make a right-handed frame with it."""
    first = units(np.cross(directions, np.eye(3)[abs(directions).argmin(1)]))
    return np.stack([first, np.cross(directions, first)], 1)


def _planes(space: "Space", low: Array, high: Array) -> Polygons:
    """Each ends where it goes behind another."""
    normals = units(np.array([each.normal for each in space.planes], float))
    dists = (normals * [each.point for each in space.planes]).sum(1)
    middle = (low + high) / 2
    size = float(np.linalg.norm(high - low))
    feet = middle + (dists - normals @ middle)[:, None] * normals
    corners = feet[:, None] + size * _SQUARE @ _across(normals)
    polygons = Polygons(np.arange(len(normals)).repeat(4), corners.reshape(-1, 3))
    knives = zip([*np.eye(3), *-np.eye(3), *-normals], [*high, *-low, *-dists], strict=True)
    for normal, dist in knives:
        each = polygons.point.shape
        polygons = polygons.clipped(np.broadcast_to(normal, each), np.full(each[0], dist), 1e-9 * size)
    return polygons


def _obstacles(facets: Facets, placed: Placing, scale: float) -> Iterator[Layer]:
    sizes = np.diff(facets.starts)
    vertices = placed(facets.vertices)
    polygons = Polygons(np.arange(len(facets)).repeat(sizes), vertices)
    triangles, outlines, owners = faces.fans(polygons)
    thin = facets.solid[owners] < 0
    rounded = np.flatnonzero(sizes <= 2)
    ends = vertices[np.column_stack([facets.starts[rounded], facets.starts[rounded + 1] - 1])]
    radii = facets.radius[rounded] * scale
    tubes = _tubes(ends, radii)
    triangles = np.concatenate([triangles, triangles[thin, ::-1], tubes])  # a surface has two sides
    outlines = np.concatenate([np.where(thin, 0, outlines), np.zeros(thin.sum() + len(tubes), int)])
    yield faces.lit("obstacle", faces.STONE, triangles, outlines)
    yield Layer("obstacle", faces.STONE, ends.reshape(-1, 1, 3), radii=radii.repeat(2))
    yield Layer("obstacle", faces.STONE, ends)  # one may be thinner than a pixel


def _tubes(ends: Array, radii: Array) -> Array:
    long = (ends[:, 0] != ends[:, 1]).any(1)
    ends = ends[long]
    angles = np.linspace(0, 2 * np.pi, _ROUND + 1)
    rims = np.column_stack([np.cos(angles), np.sin(angles)]) @ _across(units(ends[:, 1] - ends[:, 0]))
    near, far = (ends[:, end, None] + radii[long, None, None] * rims for end in (0, 1))
    corners = [near[:, :-1], near[:, 1:], far[:, 1:], near[:, :-1], far[:, 1:], far[:, :-1]]
    return np.stack(corners, 2).reshape(-1, 3, 3)
