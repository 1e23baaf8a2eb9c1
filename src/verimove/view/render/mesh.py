"""Triangle meshes: triangulating polygons, flat shading, and boxes."""

import numpy as np

from verimove.arguments import Array
from verimove.geometry import Polygons, runs
from verimove.view.render.animation import Layer
from verimove.view.render.palette import Colour

# A triangle's edge flags. Only the edges of the polygon that it came from are outlined.
_FAR_EDGE = 1  # opposite the fan's first vertex
_LAST_EDGE = 2  # back to that vertex
_FIRST_EDGE = 4  # from that vertex
QUAD_EDGE_FLAGS = (_FAR_EDGE | _FIRST_EDGE, _FAR_EDGE | _LAST_EDGE)  # of a quadrilateral's two triangles
_LIGHT_DIRECTION = np.array([0.3, -0.42, 0.86])
_AMBIENT = np.array([0.36, 0.4, 0.48])  # the light on a face that is turned away
_LOW_TINT = np.array([0.74, 0.78, 0.84])  # of the lowest faces
# A box's corner is numbered by three bits, which are set where its x, y and z are the higher.
_CORNER_BITS = np.arange(8)[:, None] >> np.arange(3) & 1
_BOX_EDGES = [(corner, corner | bit) for corner in range(8) for bit in (1, 2, 4) if not corner & bit]
_BOX_FACES = [(0, 4, 6, 2), (1, 3, 7, 5), (0, 1, 5, 4), (2, 6, 7, 3), (0, 2, 3, 1), (4, 5, 7, 6)]


def triangulate(polygons: Polygons) -> tuple[Array, Array, Array]:
    """Cut convex polygons into fans. Returns the triangles, and each one's edge flags and polygon."""
    polygons = polygons.only(np.bincount(polygons.side)[polygons.side] >= 3)
    starts = polygons.starts()
    counts = np.diff(starts, append=len(polygons.side)) - 2
    first = starts.repeat(counts)
    second = runs(starts + 1, counts)
    edge_flags = np.full(len(first), _FAR_EDGE)
    edge_flags[second == first + counts.repeat(counts)] |= _LAST_EDGE
    edge_flags[second == first + 1] |= _FIRST_EDGE
    return polygons.point[np.column_stack([first, second, second + 1])], edge_flags, polygons.side[first]


def clip_by_plane(polygons: Polygons, normal: Array, dist: Array | float, tolerance: float = 0.0) -> Polygons:
    """What lies behind a plane. `dist` may be given for each vertex."""
    shape = polygons.point.shape
    return polygons.clipped(np.broadcast_to(normal, shape), np.broadcast_to(dist, shape[0]), tolerance)


def polygon_edges(polygons: Polygons) -> Array:
    """Every edge, as an array (edges, 2, 3)."""
    return np.stack([polygons.point, polygons.point[polygons.following()]], 1)


def area_vectors(triangles: Array) -> Array:
    """Each triangle's normal times its area."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


def normals(triangles: Array) -> Array:
    """Each triangle's unit normal, or zero if it has no area."""
    vectors = area_vectors(triangles)
    areas = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(areas > 0, areas, 1))


def shaded_layer(
    name: str, colour: Colour, triangles: Array, edge_flags: Array, heights: Array | None = None
) -> Layer:
    """A flat-shaded layer. Between the two `heights` higher polygons are lighter, to tell floors apart."""
    cosines = np.clip(normals(triangles) @ _LIGHT_DIRECTION, -0.5, 1)
    light = _AMBIENT + (1 - _AMBIENT) * np.interp(cosines, (-0.5, 0.5, 0.9), (0, 0.5, 1))[:, None]
    if heights is not None:
        polygon = np.cumsum((edge_flags & _FIRST_EDGE != 0) | (edge_flags == 0))
        polygon -= polygon[0]
        middles = np.bincount(polygon, triangles[..., 2].mean(1)) / np.bincount(polygon)
        light *= _LOW_TINT + (1 - _LOW_TINT) * np.interp(middles[polygon], heights, (0, 1))[:, None]
    return Layer(name, colour, triangles, (light * colour).astype(np.uint8), edge_flags=edge_flags)


def box_edges(low: Array, high: Array) -> Array:
    """The twelve edges of an axis-aligned box."""
    return np.where(_CORNER_BITS[_BOX_EDGES], high, low)


def box_layer(low: Array, high: Array, colour: Colour) -> Layer:
    """An axis-aligned box, as twelve shaded triangles."""
    quads = np.where(_CORNER_BITS[_BOX_FACES], high, low)
    triangles = quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, 3)
    return shaded_layer("", colour, triangles, np.tile(QUAD_EDGE_FLAGS, len(quads)))
