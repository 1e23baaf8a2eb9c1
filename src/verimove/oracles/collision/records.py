"""What a map is made of, as the walk reads it."""

from typing import Annotated

from verimove.lowlevel.structs import Inline, Ptr, Struct

Triple = Annotated[Ptr[float], Inline(3)]

SLANTED = 3  # a node's axis, unless its normal has a component of exactly +1
NO_PATCH = -1


class Plane(Struct):
    normal: Triple
    dist: float


class Bounds(Struct):
    low: Triple
    high: Triple


class Node(Struct):
    """A negative child is the leaf `-1 - child`."""

    plane: Plane
    axis: int
    front: int
    back: int


class Leaf(Struct):
    first_brush: int
    brush_count: int
    first_surface: int
    surface_count: int


class Side(Struct):
    plane: Plane
    surface_flags: int


class Brush(Struct):
    bounds: Bounds
    contents: int
    first_side: int
    side_count: int


class Border(Struct):
    """`plane` is shared between facets and may face into this one. `outward` never does."""

    plane: Plane
    outward: Plane
    inward: bool


class Facet(Struct):
    surface: Plane
    first_border: int
    border_count: int


class Patch(Struct):
    bounds: Bounds
    contents: int
    surface_flags: int
    first_facet: int
    facet_count: int


class World(Struct):
    nodes: Ptr[Node]
    leaves: Ptr[Leaf]
    leaf_brushes: Ptr[int]
    leaf_patches: Ptr[int]  # one for each surface that a leaf lists, so most are NO_PATCH
    brushes: Ptr[Brush]
    sides: Ptr[Side]
    patches: Ptr[Patch]
    facets: Ptr[Facet]
    borders: Ptr[Border]
