"""The facets of a mesh, whose triangles may be repeated or have no area."""

import numpy as np

from verimove.scene.facets import ROUNDING, Shape, dots, loose, units
from verimove.scene.numbers import Array

MAX_TRIANGLES = 1 << 21  # of one mesh
MAX_BYTES = 128 << 20  # of all the files of a scene's meshes
_BATCH = 1 << 14  # rows at a time, so that the arrays in between stay small
_GOLDEN_RATIO = np.uint64(0x9E37_79B9_7F4A_7C15)  # the multiplier of Fibonacci hashing


def surface(vertices: Array, triangles: Array) -> list[Shape]:
    """A triangle with no area becomes a segment or a point, unless others already have that."""
    firsts, numbers = distinct(vertices)
    vertices, triangles = vertices[firsts] + 0.0, numbers[triangles]
    del firsts, numbers
    triangles = triangles[distinct(np.sort(triangles))[0]]
    for rows in _batches(len(triangles)):
        triangles[rows] = _longest_first(vertices, triangles[rows])
    points, triangles = _split(triangles, triangles[:, 0] == triangles[:, 1])
    normals, thin = _normals(vertices, triangles)
    lines, whole = _split(triangles, thin)
    return [
        loose(vertices.take(whole, 0), normals),
        loose(vertices[_bare_segments(lines, whole, len(vertices))]),
        loose(vertices[np.unique(points[~np.isin(points, triangles)])][:, None]),
    ]


def distinct(rows: Array) -> tuple[Array, Array]:
    """Where each different row first comes, in order, and which of those each row is."""
    first = _first_by_hash(rows)
    wrong = np.flatnonzero(np.any([column[first] != column for column in rows.T], 0))
    order = wrong[np.lexsort(rows[wrong].T)]
    ordered = rows[order]
    first[order] = _firsts_of_runs(order, (ordered[1:] != ordered[:-1]).any(1))
    is_first = first == np.arange(len(rows))
    return np.flatnonzero(is_first), (is_first.cumsum(dtype=np.int32) - 1)[first]


def _first_by_hash(rows: Array) -> Array:
    """For each row, the first with the same hash. One sort of integers is many times quicker than `lexsort`."""
    keys, bits = np.zeros(len(rows), np.uint64), np.uint64(len(rows).bit_length())
    for part in _batches(len(rows)):
        key = keys[part]
        for column in rows[part].T:
            key ^= (column.astype(float) + 0.0).view(np.uint64)
            key ^= key >> np.uint64(32)
            key *= _GOLDEN_RATIO
        key[:] = key >> bits << bits | np.arange(part.start, part.start + len(key), dtype=np.uint64)
    keys.sort()
    order, first = (keys & (np.uint64(1) << bits) - np.uint64(1)).astype(np.int32), np.empty(len(rows), np.int32)
    keys >>= bits
    first[order] = _firsts_of_runs(order, keys[1:] != keys[:-1])
    return first


def _firsts_of_runs(values: Array, breaks: Array) -> Array:
    """For each value, the first of its run. `breaks` says, for each but the last, whether a run ends there."""
    starts = np.append(True, breaks)[: len(values)]
    return np.asarray(values[starts][starts.cumsum(dtype=np.int32) - 1])


def _batches(count: int) -> list[slice]:
    return [slice(first, first + _BATCH) for first in range(0, count, _BATCH)]


def _normals(vertices: Array, triangles: Array) -> tuple[Array, Array]:
    """Of the triangles that have an area, and which have none."""
    normals, thin, count = np.empty((len(triangles), 3)), np.empty(len(triangles), bool), 0
    sizes = _largest(abs(vertices))
    for rows in _batches(len(triangles)):
        along, across = _directions(vertices.take(triangles[rows], 0))
        thin[rows] = np.sqrt(dots(across, across)) <= ROUNDING * _largest(sizes[triangles[rows]])
        found = units(np.cross(along, across)[~thin[rows]])
        normals[count : count + len(found)] = found
        count += len(found)
    return normals[:count], thin


def _largest(rows: Array) -> Array:
    """Of three columns, for which NumPy's `max` is slow."""
    return np.asarray(np.maximum(np.maximum(rows[:, 0], rows[:, 1]), rows[:, 2]))


def _split(rows: Array, chosen: Array) -> tuple[Array, Array]:
    return rows[chosen], rows[~chosen] if chosen.any() else rows


def _longest_first(vertices: Array, triangles: Array) -> Array:
    corners = vertices.take(triangles, 0)
    edges = np.roll(corners, -1, 1) - corners
    lengths = np.hypot(np.hypot(edges[..., 0], edges[..., 1]), edges[..., 2])
    return np.take_along_axis(triangles, (lengths.argmax(1)[:, None] + np.arange(3)) % 3, 1)


def _directions(corners: Array) -> tuple[Array, Array]:
    """Along the first edge, and the way from it to the last corner.

    The cross product of a sliver's edges is mostly rounding, and need not be square to either.
    """
    along, across = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    along = units(along / _largest(abs(along))[:, None])
    for _ in range(2):
        across -= dots(across, along)[:, None] * along
    return along, across


def _bare_segments(lines: Array, whole: Array, count: int) -> Array:
    """The ends of the flat triangles that do not lie along edges of the whole ones."""

    def edges(triangles: Array) -> Array:
        following = np.roll(triangles, -1, 1).astype(np.int64)
        return np.asarray(np.minimum(triangles, following) * count + np.maximum(triangles, following))

    covered = np.isin(edges(lines), edges(whole[np.isin(whole, lines).any(1)]))
    ends = lines[~(covered[:, 0] | (covered[:, 1] & covered[:, 2])), :2]
    return ends[distinct(np.sort(ends))[0]]
