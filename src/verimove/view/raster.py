"""Triangles into pixels, with a buffer of depths, in NumPy alone."""

import numpy as np

from verimove.arguments import Array
from verimove.geometry import runs
from verimove.view.faces import areas

_NOTHING = np.iinfo(np.int64).max
_FACE_BITS = 26
_DEPTH_BITS = 36
_PIXELS_AT_ONCE = 1 << 21


def nearest(triangles: Array, width: int, height: int) -> tuple[Array, Array]:
    """For each pixel, the number of the nearest triangle or -1, and its depth or infinity.

    A corner is a column, a row and a depth. No triangle is seen edge on.
    """
    low = triangles[..., 2].min(initial=0)
    span = np.ptp(np.append(triangles[..., 2], [0, 1]))
    step = span / (1 << _DEPTH_BITS)
    face, row, left, count = _spans(triangles, width, height)
    corner = triangles[:, 0]
    across = areas(triangles)
    slopes = -across[:, :2] / across[:, 2:]
    depth = corner[face, 2] + ((np.column_stack([left, row]) + 0.5 - corner[face, :2]) * slopes[face]).sum(1)
    buffer = np.full(width * height, _NOTHING)
    stops = count.cumsum().searchsorted(np.arange(_PIXELS_AT_ONCE, count.sum(), _PIXELS_AT_ONCE))
    for part in np.split(np.arange(len(face)), stops):
        counts = count[part]
        along = runs(np.zeros_like(counts), counts)
        firsts = (depth[part] - low) / step
        rises = slopes[face[part], 0] / step
        depths = firsts.repeat(counts) + along * rises.repeat(counts)
        keys = depths.clip(0, 1 << _DEPTH_BITS).astype(np.int64) << _FACE_BITS | face[part].repeat(counts)
        np.minimum.at(buffer, (row[part] * width + left[part]).repeat(counts) + along, keys)
    keys = buffer.reshape(height, width)
    empty = keys == _NOTHING
    faces = keys & (1 << _FACE_BITS) - 1
    depths = (keys >> _FACE_BITS) * step + low
    return np.where(empty, -1, faces), np.where(empty, np.inf, depths)


def _spans(triangles: Array, width: int, height: int) -> tuple[Array, Array, Array, Array]:
    """For each row of each triangle: the triangle, the row, its first pixel and how many it has."""
    top, bottom = (_pixel(each(triangles[..., 1], 1), height) for each in (np.min, np.max))
    face = np.arange(len(triangles)).repeat(bottom - top)
    row = runs(top, bottom - top)
    (x, y) = triangles[face, :, :2].T
    middle = row + 0.5
    next_x = np.roll(x, 1, 0)
    next_y = np.roll(y, 1, 0)
    crosses = (y <= middle) != (next_y <= middle)
    columns = x + (next_x - x) * (middle - y) / np.where(crosses, next_y - y, 1)
    left = _pixel(np.where(crosses, columns, np.inf).min(0), width)
    right = _pixel(np.where(crosses, columns, -np.inf).max(0), width)
    return face, row, left, np.maximum(right - left, 0)


def _pixel(coordinates: Array, size: int) -> Array:
    """The first whose middle is at or past each."""
    return np.asarray(np.ceil(coordinates - 0.5).clip(0, size).astype(np.int64))
