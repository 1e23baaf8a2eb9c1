"""Reads the bytes of a valid .bsp into the walk's records."""

from typing import Any, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.oracles.collision.facets import facets_of
from verimove.oracles.collision.grid import flatten
from verimove.oracles.collision.records import (
    NO_PATCH,
    SLANTED,
    Border,
    Brush,
    Facet,
    Leaf,
    Node,
    Patch,
    Plane,
    Side,
)

_DIRECTORY_OFFSET = 8
_PATCH_SURFACE = 2
_FAR = 99999  # where the engine starts a patch's bounds from

# Each lump's place in the directory, and its record. Fields that collision ignores are left as padding.
_LUMPS: dict[str, tuple[int, Any]] = {
    "shaders": (1, [("", "V64"), ("surface_flags", "<i4"), ("contents", "<i4")]),
    "planes": (2, Plane.dtype),
    "nodes": (3, [("plane", "<i4"), ("front", "<i4"), ("back", "<i4"), ("", "V24")]),
    "leaves": (4, [("", "V32"), ("surfaces", "<i4", 2), ("brushes", "<i4", 2)]),
    "leaf_surfaces": (5, "<i4"),
    "leaf_brushes": (6, "<i4"),
    "brushes": (8, [("first_side", "<i4"), ("side_count", "<i4"), ("shader", "<i4")]),
    "sides": (9, [("plane", "<i4"), ("shader", "<i4")]),
    "vertices": (10, [("position", "<f4", 3), ("", "V32")]),
    "surfaces": (
        13,
        [
            ("shader", "<i4"),
            ("", "V4"),
            ("kind", "<i4"),
            ("first_vertex", "<i4"),
            ("", "V80"),
            ("width", "<i4"),
            ("height", "<i4"),
        ],
    ),
}


class Tables(NamedTuple):
    """The arrays that the fields of `World` point to."""

    nodes: Array
    leaves: Array
    leaf_brushes: Array
    leaf_patches: Array
    brushes: Array
    sides: Array
    patches: Array
    facets: Array
    borders: Array


def read(data: bytes) -> Tables:
    lumps = {name: _lump(data, number, record) for name, (number, record) in _LUMPS.items()}
    curved = lumps["surfaces"]["kind"] == _PATCH_SURFACE
    patch_of_surface = np.where(curved, np.cumsum(curved) - 1, NO_PATCH).astype(np.int32)
    sides = _sides(lumps)
    return Tables(
        _nodes(lumps),
        _leaves(lumps),
        lumps["leaf_brushes"].copy(),
        patch_of_surface[lumps["leaf_surfaces"]],
        _brushes(lumps, sides),
        sides,
        *_patches(lumps, lumps["surfaces"][curved]),
    )


def _lump(data: bytes, number: int, record: Any) -> Array:
    offset, size = np.frombuffer(data, "<i4", 2, _DIRECTORY_OFFSET + 8 * number).tolist()
    return np.frombuffer(data[offset : offset + size], record)


def _nodes(lumps: dict[str, Array]) -> Array:
    stored = lumps["nodes"]
    nodes = np.zeros(len(stored), Node.dtype)
    nodes["plane"] = lumps["planes"][stored["plane"]]
    is_one = nodes["plane"]["normal"] == 1
    nodes["axis"] = np.where(is_one.any(axis=1), is_one.argmax(axis=1), SLANTED)
    nodes["front"], nodes["back"] = stored["front"], stored["back"]
    return nodes


def _leaves(lumps: dict[str, Array]) -> Array:
    stored = lumps["leaves"]
    leaves = np.zeros(len(stored), Leaf.dtype)
    leaves["first_brush"], leaves["brush_count"] = stored["brushes"].T
    leaves["first_surface"], leaves["surface_count"] = stored["surfaces"].T
    return leaves


def _sides(lumps: dict[str, Array]) -> Array:
    stored = lumps["sides"]
    sides = np.zeros(len(stored), Side.dtype)
    sides["plane"] = lumps["planes"][stored["plane"]]
    sides["surface_flags"] = lumps["shaders"]["surface_flags"][stored["shader"]]
    return sides


def _brushes(lumps: dict[str, Array], sides: Array) -> Array:
    stored = lumps["brushes"]
    brushes = np.zeros(len(stored), Brush.dtype)
    brushes["first_side"], brushes["side_count"] = stored["first_side"], stored["side_count"]
    brushes["contents"] = lumps["shaders"]["contents"][stored["shader"]]
    # The engine takes six sides for -x, +x, -y, +y, -z, +z without a look at their normals or their count.
    dists = sides["plane"]["dist"].take(stored["first_side"][:, None] + np.arange(6), mode="clip")
    brushes["bounds"]["low"], brushes["bounds"]["high"] = -dists[:, 0::2], dists[:, 1::2]
    return brushes


def _patches(lumps: dict[str, Array], surfaces: Array) -> tuple[Array, Array, Array]:
    patches: list[Any] = []
    facets: list[Any] = []
    borders: list[Any] = []
    for surface in surfaces:
        width = surface["width"]
        height = surface["height"]
        controls = lumps["vertices"]["position"][surface["first_vertex"] :][: width * height]
        with np.errstate(all="ignore"):
            grid = flatten(controls.reshape(height, width, 3))
            pieces = facets_of(grid)
        points = grid.points.reshape(-1, 3)
        shader = lumps["shaders"][surface["shader"]]
        bounds = np.fmin.reduce(points, initial=_FAR) - 1, np.fmax.reduce(points, initial=-_FAR) + 1
        patches.append((bounds, shader["contents"], shader["surface_flags"], len(facets), len(pieces)))
        for face, edges in pieces:
            facets.append((_record(face), len(borders), len(edges)))
            borders += [(_record(edge.plane), _record(edge.outward), edge.inward) for edge in edges]
    return np.array(patches, Patch.dtype), np.array(facets, Facet.dtype), np.array(borders, Border.dtype)


def _record(plane: Array) -> tuple[Array, Array]:
    return plane[:3], plane[3]
