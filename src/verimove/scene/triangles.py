"""The facets of a mesh, whose triangles may be repeated or have no area."""

import numpy as np

from verimove.scene.facets import ROUNDING, Shape, dots, loose, units
from verimove.scene.numbers import Array

MAX_TRIANGLES = 1 << 21  # of one mesh
MAX_BYTES = 128 << 20  # of all the files of a scene's meshes


def surface(vertices: Array, triangles: Array) -> list[Shape]:
    """A triangle with no area becomes a segment or a point, unless others already have that."""
    firsts, numbers = distinct(vertices + 0.0)
    vertices, triangles = vertices[firsts], numbers[triangles]
    triangles = _longest_first(vertices, triangles[distinct(np.sort(triangles))[0]])
    points, triangles = _split(triangles, triangles[:, 0] == triangles[:, 1])
    along, across = _directions(vertices[triangles])
    thin = np.sqrt(dots(across, across)) <= ROUNDING * abs(vertices).max(1)[triangles].max(1)
    lines, whole = _split(triangles, thin)
    return [
        loose(vertices[whole], units(np.cross(along[~thin], across[~thin]))),
        loose(vertices[_bare_segments(lines, whole, len(vertices))]),
        loose(vertices[np.setdiff1d(points, triangles)][:, None]),
    ]


def distinct(rows: Array) -> tuple[Array, Array]:
    """Where each different row first comes, in order, and which of those each row is."""
    order = np.lexsort(rows.T)
    ordered, new = rows[order], np.ones(len(rows), bool)
    new[1:] = (ordered[1:] != ordered[:-1]).any(1)
    firsts = np.sort(order[new])
    numbers = np.empty(len(rows), np.int64)
    numbers[order] = firsts.searchsorted(order[new])[new.cumsum() - 1]
    return firsts, numbers


def _split(rows: Array, chosen: Array) -> tuple[Array, Array]:
    return rows[chosen], rows[~chosen]


def _longest_first(vertices: Array, triangles: Array) -> Array:
    edges = vertices[np.roll(triangles, -1, 1)] - vertices[triangles]
    lengths = np.hypot(np.hypot(edges[..., 0], edges[..., 1]), edges[..., 2])
    return np.take_along_axis(triangles, (lengths.argmax(1)[:, None] + np.arange(3)) % 3, 1)


def _directions(corners: Array) -> tuple[Array, Array]:
    """Along the first edge, and the way from it to the last corner.

    The cross product of a sliver's edges is mostly rounding, and need not be square to either.
    """
    along, across = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    along = units(along / abs(along).max(1)[:, None])
    for _ in range(2):
        across -= dots(across, along)[:, None] * along
    return along, across


def _bare_segments(lines: Array, whole: Array, count: int) -> Array:
    """The ends of the flat triangles that do not lie along edges of the whole ones."""

    def edges(triangles: Array) -> Array:
        following = np.roll(triangles, -1, 1)
        return np.asarray(np.minimum(triangles, following) * count + np.maximum(triangles, following))

    covered = np.isin(edges(lines), edges(whole[np.isin(whole, lines).any(1)]))
    ends = lines[~(covered[:, 0] | (covered[:, 1] & covered[:, 2])), :2]
    return ends[distinct(np.sort(ends))[0]]
