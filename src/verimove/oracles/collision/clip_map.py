"""A map's collision data, as the walk reads it, and reading it from the bytes of a valid .bsp."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.lowlevel.structs import Inline, Ptr, Struct
from verimove.oracles.collision.facets import Precision, facets_of, subdivide

Vector3 = Annotated[Ptr[float], Inline(3)]

NON_AXIAL = 3  # PLANE_NON_AXIAL: a node's axis, unless its normal has a component of exactly +1
NO_PATCH = -1


class Plane(Struct):
    """The points whose dot product with `normal` is `dist`."""

    normal: Vector3
    dist: float


class Bounds(Struct):
    """An axis-aligned bounding box."""

    low: Vector3
    high: Vector3


class Node(Struct):
    """A node of the BSP tree (`cNode_t`). A negative child is the leaf `-1 - child`."""

    plane: Plane
    axis: int
    front: int
    back: int


class Leaf(Struct):
    """A leaf of the tree (`cLeaf_t`), with its runs of `leaf_brushes` and `leaf_patches`."""

    first_brush: int
    brush_count: int
    first_surface: int
    surface_count: int


class BrushSide(Struct):
    """One plane of a brush (`cbrushside_t`)."""

    plane: Plane
    surface_flags: int


class Brush(Struct):
    """A convex solid (`cbrush_t`)."""

    bounds: Bounds
    contents: int
    first_side: int
    side_count: int


class Border(Struct):
    """A plane that bounds a facet. `plane` is shared and may face `inward`; `outward` never does."""

    plane: Plane
    outward: Plane
    inward: bool


class Facet(Struct):
    """A flat piece of a patch (`facet_t`). Its last border is the back of its surface."""

    surface: Plane
    first_border: int
    border_count: int


class Patch(Struct):
    """A curved surface, as a run of facets (`cPatch_t` with its `patchCollide_t`)."""

    bounds: Bounds
    contents: int
    surface_flags: int
    first_facet: int
    facet_count: int


class ClipMap(Struct):
    """The world model's collision data (`clipMap_t`)."""

    nodes: Ptr[Node]
    leaves: Ptr[Leaf]
    leaf_brushes: Ptr[int]
    leaf_patches: Ptr[int]  # one for each surface that a leaf lists, so most are NO_PATCH
    brushes: Ptr[Brush]
    sides: Ptr[BrushSide]
    patches: Ptr[Patch]
    facets: Ptr[Facet]
    borders: Ptr[Border]
    quake3e: bool  # the arithmetic is Quake3e's, and not ioquake3's


_DIRECTORY_OFFSET = 8
_PATCH_SURFACE = 2  # MST_PATCH
AXIAL_SIDES = 6  # the first sides of a brush, which are its bounding box
_FAR = 99999  # where the engine starts a patch's bounds from

_SURFACE = [("shader", "<i4"), ("", "V4"), ("kind", "<i4"), ("first_vertex", "<i4"), ("", "V80")]
_SURFACE += [("width", "<i4"), ("height", "<i4")]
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
    "surfaces": (13, _SURFACE),
}


class ClipTables(NamedTuple):
    """The arrays that the fields of `ClipMap` point to."""

    nodes: Array
    leaves: Array
    leaf_brushes: Array
    leaf_patches: Array
    brushes: Array
    sides: Array
    patches: Array
    facets: Array
    borders: Array


def read_tables(data: bytes, quake3e: bool) -> ClipTables:
    """Read the lumps that collision needs, as `CM_LoadMap` does."""
    lumps = {name: _lump(data, number, record) for name, (number, record) in _LUMPS.items()}
    curved = lumps["surfaces"]["kind"] == _PATCH_SURFACE
    patch_of_surface = np.where(curved, np.cumsum(curved) - 1, NO_PATCH).astype(np.int32)
    sides = _sides(lumps)
    return ClipTables(
        _nodes(lumps),
        _leaves(lumps),
        lumps["leaf_brushes"].copy(),
        patch_of_surface[lumps["leaf_surfaces"]],
        _brushes(lumps, sides),
        sides,
        *_patches(lumps, lumps["surfaces"][curved], np.float64 if quake3e else np.float32),
    )


def _lump(data: bytes, number: int, record: Any) -> Array:
    offset, size = np.frombuffer(data, "<i4", 2, _DIRECTORY_OFFSET + 8 * number).tolist()
    return np.frombuffer(data[offset : offset + size], record)


def _nodes(lumps: dict[str, Array]) -> Array:
    stored = lumps["nodes"]
    nodes = np.zeros(len(stored), Node.dtype)
    nodes["plane"] = lumps["planes"][stored["plane"]]
    is_one = nodes["plane"]["normal"] == 1
    nodes["axis"] = np.where(is_one.any(axis=1), is_one.argmax(axis=1), NON_AXIAL)
    nodes["front"] = stored["front"]
    nodes["back"] = stored["back"]
    return nodes


def _leaves(lumps: dict[str, Array]) -> Array:
    stored = lumps["leaves"]
    leaves = np.zeros(len(stored), Leaf.dtype)
    leaves["first_brush"], leaves["brush_count"] = stored["brushes"].T
    leaves["first_surface"], leaves["surface_count"] = stored["surfaces"].T
    return leaves


def _sides(lumps: dict[str, Array]) -> Array:
    stored = lumps["sides"]
    sides = np.zeros(len(stored), BrushSide.dtype)
    sides["plane"] = lumps["planes"][stored["plane"]]
    sides["surface_flags"] = lumps["shaders"]["surface_flags"][stored["shader"]]
    return sides


def _brushes(lumps: dict[str, Array], sides: Array) -> Array:
    """`CMod_LoadBrushes` and `CM_BoundBrush`."""
    stored = lumps["brushes"]
    brushes = np.zeros(len(stored), Brush.dtype)
    brushes["first_side"] = stored["first_side"]
    brushes["side_count"] = stored["side_count"]
    brushes["contents"] = lumps["shaders"]["contents"][stored["shader"]]
    # The engine takes six sides for -x, +x, -y, +y, -z, +z without a look at their normals or their count.
    dists = sides["plane"]["dist"].take(stored["first_side"][:, None] + np.arange(AXIAL_SIDES), mode="clip")
    brushes["bounds"]["low"] = -dists[:, 0::2]
    brushes["bounds"]["high"] = dists[:, 1::2]
    return brushes


def _patches(lumps: dict[str, Array], surfaces: Array, precision: Precision) -> tuple[Array, Array, Array]:
    """The patches, facets and borders, as `CMod_LoadPatches` and `CM_GeneratePatchCollide` make them."""
    patches: list[Any] = []
    facets: list[Any] = []
    borders: list[Any] = []
    for surface in surfaces:
        width = surface["width"]
        height = surface["height"]
        controls = lumps["vertices"]["position"][surface["first_vertex"] :][: width * height]
        with np.errstate(all="ignore"):
            grid = subdivide(controls.reshape(height, width, 3))
            pieces = facets_of(grid, precision)
        points = grid.points.reshape(-1, 3)
        shader = lumps["shaders"][surface["shader"]]
        bounds = np.fmin.reduce(points, initial=_FAR) - 1, np.fmax.reduce(points, initial=-_FAR) + 1
        patches.append((bounds, shader["contents"], shader["surface_flags"], len(facets), len(pieces)))
        for face, facet_borders in pieces:
            facets.append((_record(face), len(borders), len(facet_borders)))
            borders += [
                (_record(border.plane), _record(border.outward), border.inward) for border in facet_borders
            ]
    return np.array(patches, Patch.dtype), np.array(facets, Facet.dtype), np.array(borders, Border.dtype)


def _record(plane: Array) -> tuple[Array, Array]:
    return plane[:3], plane[3]
