"""Planes, walls and obstacles in the form that the kernels read, with the tree of boxes over the facets."""

import math
import operator
from collections.abc import Sequence

import numpy as np

from verimove.lowlevel.structs import Array, allocate
from verimove.scene import MATERIAL, Box, Facets, Plane
from verimove.scene.facets import ROUNDING
from verimove.scene.items import Surface
from verimove.scene.scene import WALLS
from verimove.space.engine import records
from verimove.space.engine.records import Bounds, Corner, Facet

material_of = operator.attrgetter(*MATERIAL)


def walls(box: Box) -> list[Plane]:
    """Their mask of -1 holds even a body that is on no layer."""
    own, planes = dict(zip(MATERIAL, material_of(box), strict=True)), []
    for number, name in enumerate(WALLS):
        axis, far = divmod(number, 2)
        x, y, z = np.eye(3)[axis] * (-1 if far else 1) + 0.0
        planes.append(Plane(name, normal=(x, y, z), point=box.max if far else box.min, mask=-1, **own))
    return planes


def surface_tables(planes: Sequence[Plane], obstacles: Sequence[Surface], facets: Facets) -> dict[str, Array]:
    """By their names in `Engine`."""
    surfaces = [*planes, *obstacles]
    rows = allocate(records.Plane, len(surfaces))
    for row, plane in enumerate(planes):
        rows["normal"][row] = np.divide(plane.normal, math.hypot(*plane.normal))
        rows["point"][row] = plane.point
    if surfaces:
        rows["layer"], rows["mask"] = [each.layer for each in surfaces], [each.mask for each in surfaces]
        rows["material"] = np.array([material_of(each) for each in surfaces], float)
    return {"planes": rows} | (_facet_tables(facets, len(planes)) if len(facets) else {})


def _facet_tables(facets: Facets, first_surface: int) -> dict[str, Array]:
    starts, counts = facets.starts[:-1], np.diff(facets.starts)
    low, high = np.minimum.reduceat(facets.vertices, starts), np.maximum.reduceat(facets.vertices, starts)
    rows = allocate(Facet, len(facets))
    rows["normal"], rows["radius"] = facets.normal, facets.radius
    rows["surface"] = first_surface + facets.owner
    rows["first"], rows["corners"], rows["size"] = starts, counts, np.maximum(-low, high).max(1)
    faces = np.flatnonzero(facets.solid >= 0)
    if len(faces):
        solids = facets.solid[faces]
        rows["first_face"][faces] = faces[solids.searchsorted(solids)]
        rows["end_face"][faces] = faces[solids.searchsorted(solids, "right") - 1] + 1
    margin = (facets.radius + ROUNDING * (rows["size"] + facets.radius))[:, None]
    bounds, leaves = _tree(low - margin, high + margin)
    tables = {"facets": rows, "corners": _corners(facets, counts), "bounds": bounds, "leaves": leaves}
    return tables | {"near_facets": np.zeros(len(facets) + 1, np.int32)}


def _corners(facets: Facets, counts: Array) -> Array:
    vertices = facets.vertices
    following = np.arange(1, len(vertices) + 1)
    following[facets.starts[1:] - 1] = facets.starts[:-1]
    edges = vertices[following] - vertices
    lengths = np.sqrt((edges * edges).sum(1))
    corners = allocate(Corner, len(vertices))
    corners["at"], corners["length"] = vertices, lengths
    corners["along"] = along = edges / np.where(lengths, lengths, 1)[:, None]
    normals, after, before = facets.normal.repeat(counts, 0), [1, 2, 0], [2, 0, 1]
    corners["out"] = along[:, after] * normals[:, before] - along[:, before] * normals[:, after]
    return corners


def _tree(low: Array, high: Array) -> tuple[Array, Array]:
    """A complete binary tree. Each node splits its facets in halves along the axis where they spread most."""
    count = len(low)
    width = 1 << (count - 1).bit_length()
    leaves = np.arange(width)
    centres = np.full((width, 3), np.nan)  # which sorts last
    centres[:count] = low + high
    size = width
    while size > 2 and count > 32:
        groups = centres[leaves].reshape(-1, size, 3)
        axes = np.nan_to_num(np.fmax.reduce(groups, 1) - np.fmin.reduce(groups, 1)).argmax(1)
        order = np.take_along_axis(groups, axes[:, None, None], 2)[..., 0].argpartition(size // 2, 1)
        leaves, size = np.take_along_axis(leaves.reshape(-1, size), order, 1).reshape(-1), size // 2
    # As (low, -high), so that one minimum joins two boxes. An empty leaf is inside out.
    boxes = np.full((2 * width, 6), np.inf)
    real = leaves < count
    boxes[width:][real] = np.hstack([low, -high])[leaves[real]]
    while width > 1:
        np.minimum(
            boxes[width : 2 * width : 2], boxes[width + 1 : 2 * width : 2], out=boxes[width // 2 : width]
        )
        width //= 2
    bounds = allocate(Bounds, len(boxes))
    bounds["low"], bounds["high"] = boxes[:, :3], -boxes[:, 3:]
    return bounds, leaves.astype(np.int32)
