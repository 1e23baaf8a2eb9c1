"""Turns a patch's control points into a coarse grid of points on its curve."""

from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.oracles.collision.polygons import NEAR, dot

_FLAT_ENOUGH = 16  # how far a curve may stray from the chord that replaces it


class Grid(NamedTuple):
    points: Array  # (I, J, 3)
    closed: tuple[bool, bool]  # along each index: does the last line of points lie on the first?


def flatten(controls: Array) -> Grid:
    """`controls` is (height, width, 3). The width is refined first, which decides the rounding."""
    across, closed_across = _refine(controls.swapaxes(0, 1))
    points, closed_down = _refine(across.swapaxes(0, 1))
    return Grid(points, (closed_down, closed_across))


def _refine(lines: Array) -> tuple[Array, bool]:
    kept = [lines[0]]
    for first in range(0, len(lines) - 2, 2):
        for line in _chord_ends(*lines[first : first + 3]):
            if not _coincide(kept[-1], line):
                kept.append(line)
    return np.array(kept), _coincide(lines[0], lines[-1])


def _chord_ends(start: Array, control: Array, end: Array) -> list[Array]:
    """Halve a bundle of quadratic curves until all are flat enough, and list where the pieces end."""
    before = (start + control) / 2
    after = (control + end) / 2
    middle = (before + after) / 2
    bulge = middle - (start + end) / 2
    if not (np.sqrt(dot(bulge, bulge)) >= _FLAT_ENOUGH).any():
        return [end]
    return _chord_ends(start, before, middle) + _chord_ends(middle, after, end)


def _coincide(one: Array, other: Array) -> bool:
    return not (abs(one - other) > NEAR).any()
