"""The facets of a mesh, whose triangles may be repeated or have no area."""

import numpy as np

from verimove.arguments import Array
from verimove.geometry.facets import ROUNDING, FacetGroup, free_facets
from verimove.geometry.rows import distinct, dots, units

MAX_TRIANGLES = 1 << 21  # of one mesh
MAX_MESH_BYTES = 128 << 20  # of all the files of a scene's meshes
_BATCH = 1 << 14  # rows at a time, so that the arrays in between stay small


def mesh_facets(vertices: Array, triangles: Array) -> list[FacetGroup]:
    """The mesh's distinct triangles, segments and points, as three groups.

    A triangle with no area becomes a segment or a point, unless other triangles already cover that.
    """
    firsts, numbers = distinct(vertices)
    vertices = vertices[firsts] + 0.0
    triangles = numbers[triangles]
    triangles = triangles[distinct(np.sort(triangles))[0]]
    for rows in _batches(len(triangles)):
        triangles[rows] = _longest_first(vertices, triangles[rows])
    is_point = triangles[:, 0] == triangles[:, 1]
    points = triangles[is_point]
    triangles = triangles[~is_point]
    normals, thin = _normals(vertices, triangles)
    whole = triangles[~thin]
    return [
        free_facets(vertices[whole], normals),
        free_facets(vertices[_uncovered_segments(triangles[thin], whole, len(vertices))]),
        free_facets(vertices[np.unique(points[~np.isin(points, triangles)])][:, None]),
    ]


def _batches(count: int) -> list[slice]:
    return [slice(first, first + _BATCH) for first in range(0, count, _BATCH)]


def _normals(vertices: Array, triangles: Array) -> tuple[Array, Array]:
    """The normals of the triangles that have an area, and a mask of those that have none."""
    normals = np.empty((len(triangles), 3))
    thin = np.empty(len(triangles), bool)
    count = 0
    sizes = abs(vertices).max(1)
    for rows in _batches(len(triangles)):
        along, across = _directions(vertices[triangles[rows]])
        thin[rows] = np.sqrt(dots(across, across)) <= ROUNDING * sizes[triangles[rows]].max(1)
        found = units(np.cross(along, across)[~thin[rows]])
        normals[count : count + len(found)] = found
        count += len(found)
    return normals[:count], thin


def _longest_first(vertices: Array, triangles: Array) -> Array:
    """Rotate each triangle's corners so that its longest edge comes first."""
    corners = vertices[triangles]
    edges = np.roll(corners, -1, 1) - corners
    lengths = np.hypot(np.hypot(edges[..., 0], edges[..., 1]), edges[..., 2])
    return np.take_along_axis(triangles, (lengths.argmax(1)[:, None] + np.arange(3)) % 3, 1)


def _directions(corners: Array) -> tuple[Array, Array]:
    """The direction of each triangle's first edge, and the perpendicular from that edge to the last corner.

    This is Gram-Schmidt, done twice, because the cross product of a sliver's own edges is mostly rounding.
    """
    along = corners[:, 1] - corners[:, 0]
    across = corners[:, 2] - corners[:, 0]
    along = units(along / abs(along).max(1)[:, None])
    for _ in range(2):
        across -= dots(across, along)[:, None] * along
    return along, across


def _uncovered_segments(lines: Array, whole: Array, count: int) -> Array:
    """The ends of the flat triangles that do not lie along edges of the whole ones."""

    def edges(triangles: Array) -> Array:
        following = np.roll(triangles, -1, 1).astype(np.int64)
        return np.asarray(np.minimum(triangles, following) * count + np.maximum(triangles, following))

    covered = np.isin(edges(lines), edges(whole[np.isin(whole, lines).any(1)]))
    ends = lines[~(covered[:, 0] | (covered[:, 1] & covered[:, 2])), :2]
    return ends[distinct(np.sort(ends))[0]]
