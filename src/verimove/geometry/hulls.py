"""The facets of a convex hull, which may be flat, a segment or a point."""

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.geometry.facets import ROUNDING, Shape, loose, units

_THINNEST = 2**12 * ROUNDING  # of the coordinates: the rim of a thinner solid would be all rounding


def hull(points: Array) -> Shape:
    scale = 2.0 ** np.frexp(abs(points).max())[1]
    near = (points - points[0]) / scale
    axes = np.linalg.svd(near, full_matrices=False).Vh
    spans = near @ axes.T
    wide = np.ptp(spans, axis=0) > _THINNEST
    if wide.sum() < 2:
        ends = [spans[:, wide].argmin(), spans[:, wide].argmax()] if wide.any() else [0]
        return loose(points[None, ends])
    try:
        if wide.sum() == 2:
            normal = _squared_up(units(np.cross(*axes[wide])), points)
            flat = points - np.outer((points - points[0]) @ normal, normal)
            return loose(flat[None, _outline((flat - flat[0]) / scale, normal)], normal[None])
        return _solid(points, near)
    except QhullError as error:
        raise BadInput(f"Qhull finds no hull of its points: {str(error).splitlines()[0]}") from None


def _hull(near: Array) -> ConvexHull:
    """With faces merged that are flush but for rounding."""
    return ConvexHull(near, qhull_options=f"C-{ROUNDING / 16} Q12")


def _solid(points: Array, near: Array) -> Shape:
    found = _hull(near)
    # The triangles of a face share one plane.
    planes, face = np.unique(found.equations, axis=0, return_inverse=True)
    groups = np.split(found.simplices[face.argsort(kind="stable")], np.bincount(face).cumsum()[:-1])
    outlines = []
    normals = []
    for plane, group in zip(planes, groups, strict=True):
        members = np.unique(group)
        normals.append(_squared_up(plane[:3], points[members]))
        outlines.append(members[_outline(near[members], normals[-1])])
    sizes = np.array([len(outline) for outline in outlines])
    return Shape(points[np.concatenate(outlines)], sizes, np.array(normals), [len(sizes)])


def _squared_up(normal: Array, points: Array) -> Array:
    """Exactly along an axis, if the points are level on it."""
    axis = abs(normal).argmax()
    return np.eye(3)[axis] * np.sign(normal[axis]) if np.ptp(points[:, axis]) == 0 else normal


def _outline(near: Array, normal: Array) -> Array:
    """The corners of points in a plane, counter-clockwise about its normal."""
    axis = abs(normal).argmax()
    flat = (near - near[0])[:, [axis - 2, axis - 1] if normal[axis] > 0 else [axis - 1, axis - 2]]
    if len(flat) == 3:
        return np.array([0, 1, 2] if flat[1, 0] * flat[2, 1] > flat[1, 1] * flat[2, 0] else [0, 2, 1])
    return np.asarray(_hull(flat).vertices)
