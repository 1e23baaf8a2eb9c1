"""The bounds of what is shown of a scene, and wrapping paths into a periodic box."""

from typing import TYPE_CHECKING

import numpy as np

from verimove.arguments import Array
from verimove.scene import Box, Facets

if TYPE_CHECKING:
    from verimove.space import Space

_MAX_OBSTACLE_RATIO = 3  # an obstacle is shown whole if it is at most so many times as wide as all the rest


def facet_bounds(facets: Facets) -> tuple[Array, Array]:
    """The low and the high corner of each facet's bounding box."""
    firsts = facets.starts[:-1]
    radii = facets.radius[:, None]
    low = np.minimum.reduceat(facets.vertices, firsts)
    high = np.maximum.reduceat(facets.vertices, firsts)
    return low - radii, high + radii


def view_bounds(space: "Space", points: Array) -> tuple[Array, Array]:
    """The corners of a box round these points, the scene's own box, and the obstacles that are near."""
    if space.box:
        points = np.vstack([points, space.box.min, space.box.max])
    if len(facets := space.facets):
        firsts = np.flatnonzero(np.diff(facets.owner, prepend=-1))
        lows, highs = facet_bounds(facets)
        low = np.minimum.reduceat(lows, firsts)
        high = np.maximum.reduceat(highs, firsts)
        size = (np.nanmax(points, 0) - np.nanmin(points, 0)).max() if len(points) else np.inf
        limit = _MAX_OBSTACLE_RATIO * size
        middle = np.nanmean(points, 0) if len(points) else 0
        near = ((high - low).max(1) <= limit) & (abs((low + high) / 2 - middle).max(1) <= limit)
        points = np.vstack([points, low[near], high[near]])
    return (np.nanmin(points, 0), np.nanmax(points, 0)) if len(points) else (np.zeros(3), np.zeros(3))


def fractional_coordinates(points: Array, box: Box) -> Array:
    """Coordinates in which the box is the unit cube. Their floor is the periodic image that a point is in."""
    return np.asarray((points - box.min) / np.subtract(box.max, box.min))


def image_shifts(displacements: Array, box: Box | None) -> Array:
    """The whole lengths of a periodic box to subtract from each displacement, to leave its minimum image."""
    if not (box and box.periodic):
        return np.zeros_like(displacements)
    size = np.subtract(box.max, box.min)
    return np.asarray(np.rint(displacements / size) * size)


def wrap_polyline(line: Array, box: Box | None) -> Array:
    """Wrap a line, whose rows begin with x, y and z, into a periodic box. A row of NaN breaks it there."""
    if not (box and box.periodic):
        return line
    fractional = fractional_coordinates(line[:, :3], box)
    rows = np.arange(len(line))
    # Add a vertex at each crossing of a face, so that each segment lies in one image.
    places = [rows.astype(float)]
    for row, axis in np.argwhere(np.diff(np.floor(fractional), axis=0)):
        here, there = fractional[row : row + 2, axis]
        faces = np.arange(np.floor(min(here, there)), np.floor(max(here, there))) + 1
        places.append(row + (faces - here) / (there - here))
    vertices = np.unique(np.concatenate(places))
    line = np.column_stack([np.interp(vertices, rows, column) for column in line.T])
    middles = (line[:-1] + line[1:]) / 2 if len(line) > 1 else line
    shifts = np.zeros_like(middles)
    shifts[:, :3] = np.floor(fractional_coordinates(middles[:, :3], box)) * np.subtract(box.max, box.min)
    firsts = np.flatnonzero(np.diff(shifts, axis=0, prepend=np.nan).any(1))
    lasts = [*firsts[1:], len(shifts)]
    pieces = [line[first : last + 1] - shifts[first] for first, last in zip(firsts, lasts, strict=True)]
    gap = np.full(line.shape[1], np.nan)
    return np.vstack([each for piece in pieces for each in (piece, gap)])[:-1]
