"""The facets of a convex hull, which may be flat, a segment or a point."""

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.geometry.facets import ROUNDING, FacetGroup, free_facets
from verimove.geometry.rows import units

_THINNEST = 2**12 * ROUNDING  # of the coordinates: the rim of a thinner solid would be all rounding


def hull_facets(points: Array) -> FacetGroup:
    """The faces of the points' convex hull, or one facet if it has no volume."""
    scale = 2.0 ** np.frexp(abs(points).max())[1]
    scaled = (points - points[0]) / scale
    axes = np.linalg.svd(scaled, full_matrices=False).Vh  # the principal axes
    spans = scaled @ axes.T
    wide = np.ptp(spans, axis=0) > _THINNEST
    if wide.sum() < 2:
        ends = [spans[:, wide].argmin(), spans[:, wide].argmax()] if wide.any() else [0]
        return free_facets(points[None, ends])
    try:
        if wide.sum() == 2:
            normal = _snapped_normal(units(np.cross(*axes[wide])), points)
            flat = points - np.outer((points - points[0]) @ normal, normal)
            return free_facets(flat[None, _outline((flat - flat[0]) / scale, normal)], normal[None])
        return _solid_facets(points, scaled)
    except QhullError as error:
        raise BadInput(f"Qhull finds no hull of its points: {str(error).splitlines()[0]}") from None


def _qhull(scaled: Array) -> ConvexHull:
    """Run Qhull, which merges faces that are flush but for rounding."""
    return ConvexHull(scaled, qhull_options=f"C-{ROUNDING / 16} Q12")


def _solid_facets(points: Array, scaled: Array) -> FacetGroup:
    found = _qhull(scaled)
    # The triangles of a face share one plane.
    planes, face = np.unique(found.equations, axis=0, return_inverse=True)
    groups = np.split(found.simplices[face.argsort(kind="stable")], np.bincount(face).cumsum()[:-1])
    outlines = []
    normals = []
    for plane, group in zip(planes, groups, strict=True):
        members = np.unique(group)
        normals.append(_snapped_normal(plane[:3], points[members]))
        outlines.append(members[_outline(scaled[members], normals[-1])])
    sizes = np.array([len(outline) for outline in outlines])
    return FacetGroup(points[np.concatenate(outlines)], sizes, np.array(normals), [len(sizes)])


def _snapped_normal(normal: Array, points: Array) -> Array:
    """The normal, made exactly axial if all the points have one coordinate on that axis."""
    axis = abs(normal).argmax()
    return np.eye(3)[axis] * np.sign(normal[axis]) if np.ptp(points[:, axis]) == 0 else normal


def _outline(scaled: Array, normal: Array) -> Array:
    """The indices of the corners among points in a plane, counter-clockwise about its normal."""
    axis = abs(normal).argmax()
    flat = (scaled - scaled[0])[:, [axis - 2, axis - 1] if normal[axis] > 0 else [axis - 1, axis - 2]]
    if len(flat) == 3:
        return np.array([0, 1, 2] if flat[1, 0] * flat[2, 1] > flat[1, 1] * flat[2, 0] else [0, 2, 1])
    return np.asarray(_qhull(flat).vertices)
