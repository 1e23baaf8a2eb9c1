"""Polygons as lit triangles."""

import numpy as np

from verimove.arguments import Array
from verimove.geometry import Polygons, runs
from verimove.view.stage import Colour, Layer

STONE = (226, 229, 234)
_SUN = np.array([0.3, -0.42, 0.86])
_SHADE = np.array([0.36, 0.4, 0.48])  # of a face that the sun misses
_LOWEST = np.array([0.74, 0.78, 0.84])  # the tint of the lowest faces
_BOX_EDGES = [(corner, corner | bit) for corner in range(8) for bit in (1, 2, 4) if not corner & bit]
_BOX_SIDES = [(0, 4, 6, 2), (1, 3, 7, 5), (0, 1, 5, 4), (2, 6, 7, 3), (0, 2, 3, 1), (4, 5, 7, 6)]


def fans(polygons: Polygons) -> tuple[Array, Array, Array]:
    """Their triangles; and for each, which edges are its polygon's own, and the number of that polygon."""
    polygons = polygons.only(np.bincount(polygons.side)[polygons.side] >= 3)
    starts = polygons.starts()
    counts = np.diff(starts, append=len(polygons.side)) - 2
    first = starts.repeat(counts)
    second = runs(starts + 1, counts)
    outlines = 1 + 2 * (second == first + counts.repeat(counts)) + 4 * (second == first + 1)
    return polygons.point[np.column_stack([first, second, second + 1])], outlines, polygons.side[first]


def areas(triangles: Array) -> Array:
    """As vectors along their normals."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


def normals(triangles: Array) -> Array:
    lengths = np.linalg.norm(across := areas(triangles), axis=1, keepdims=True)
    return np.asarray(across / np.where(lengths > 0, lengths, 1))


def lit(name: str, colour: Colour, triangles: Array, outlines: Array, heights: Array | None = None) -> Layer:
    """Between the two `heights`, higher faces are lighter, so that floors can be told apart."""
    sun = np.clip(normals(triangles) @ _SUN, -0.5, 1)
    light = _SHADE + (1 - _SHADE) * np.interp(sun, (-0.5, 0.5, 0.9), (0, 0.5, 1))[:, None]
    if heights is not None:
        polygon = np.cumsum((outlines & 4 != 0) | (outlines == 0))
        polygon -= polygon[0]
        middles = np.bincount(polygon, triangles[..., 2].mean(1)) / np.bincount(polygon)
        light *= _LOWEST + (1 - _LOWEST) * np.interp(middles[polygon], heights, (0, 1))[:, None]
    return Layer(name, colour, triangles, (light * colour).astype(np.uint8), outlines=outlines)


def box_edges(low: Array, high: Array) -> Array:
    return np.where(np.array(_BOX_EDGES)[..., None] >> np.arange(3) & 1, high, low)


def box_faces(low: Array, high: Array) -> Array:
    corners = np.where(np.array(_BOX_SIDES)[..., None] >> np.arange(3) & 1, high, low)
    return corners[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, 3)
