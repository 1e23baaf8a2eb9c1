"""Triangles into pixels, with a buffer of depths, in NumPy alone."""

import numpy as np

from verimove.arguments import Array
from verimove.geometry import runs
from verimove.view.faces import areas

_NOTHING = np.iinfo(np.int64).max
_FACE_BITS, _DEPTH_BITS = 26, 36
_PIXELS_AT_ONCE = 1 << 21


def nearest(triangles: Array, width: int, height: int) -> tuple[Array, Array]:
    """For each pixel, the number of the nearest triangle or -1, and its depth or infinity.

    A corner is a column, a row and a depth. No triangle is seen edge on.
    """
    low, span = triangles[..., 2].min(initial=0), np.ptp(np.append(triangles[..., 2], [0, 1]))
    step = span / (1 << _DEPTH_BITS)
    face, row, left, count = _spans(triangles, width, height)
    corner, across = triangles[:, 0], areas(triangles)
    slopes = -across[:, :2] / across[:, 2:]
    depth = corner[face, 2] + ((np.column_stack([left, row]) + 0.5 - corner[face, :2]) * slopes[face]).sum(1)
    buffer = np.full(width * height, _NOTHING)
    stops = count.cumsum().searchsorted(np.arange(_PIXELS_AT_ONCE, count.sum(), _PIXELS_AT_ONCE))
    for part in np.split(np.arange(len(face)), stops):
        counts = count[part]
        along = runs(np.zeros_like(counts), counts)
        firsts, rises = (depth[part] - low) / step, slopes[face[part], 0] / step
        depths = firsts.repeat(counts) + along * rises.repeat(counts)
        keys = depths.clip(0, 1 << _DEPTH_BITS).astype(np.int64) << _FACE_BITS | face[part].repeat(counts)
        np.minimum.at(buffer, (row[part] * width + left[part]).repeat(counts) + along, keys)
    keys = buffer.reshape(height, width)
    empty = keys == _NOTHING
    faces, depths = keys & (1 << _FACE_BITS) - 1, (keys >> _FACE_BITS) * step + low
    return np.where(empty, -1, faces), np.where(empty, np.inf, depths)


def _spans(triangles: Array, width: int, height: int) -> tuple[Array, Array, Array, Array]:
    """For each row of each triangle: the triangle, the row, its first pixel and how many it has."""
    top, bottom = (_pixel(each(triangles[..., 1], 1), height) for each in (np.min, np.max))
    face, row = np.arange(len(triangles)).repeat(bottom - top), runs(top, bottom - top)
    (x, y), middle = triangles[face, :, :2].T, row + 0.5
    next_x, next_y = np.roll(x, 1, 0), np.roll(y, 1, 0)
    crosses = (y <= middle) != (next_y <= middle)
    columns = x + (next_x - x) * (middle - y) / np.where(crosses, next_y - y, 1)
    left = _pixel(np.where(crosses, columns, np.inf).min(0), width)
    right = _pixel(np.where(crosses, columns, -np.inf).max(0), width)
    return face, row, left, np.maximum(right - left, 0)


def _pixel(coordinates: Array, size: int) -> Array:
    """The first whose middle is at or past each."""
    return np.asarray(np.ceil(coordinates - 0.5).clip(0, size).astype(np.int64))
