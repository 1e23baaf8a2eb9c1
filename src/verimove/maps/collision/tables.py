"""A map as the collision kernels read it. `prepare` builds these tables, and nothing changes them."""

from typing import Annotated

from verimove.lowlevel.structs import Inline, Int64, Ptr, Struct, Vec
from verimove.lowlevel.vectors import f32
from verimove.maps.collision.octets import Octet

GAP = f32(0.125)  # a trace stops this far short of a surface
SLANT_REACH = f32(2048)  # the engine takes a box to reach this far across a slanted node

# A query is "tame" if its box is the right way round and its numbers are below TAME. Then bounding boxes
# predict the engine's planes, and binary32 gives the same fractions as its doubles. Others skip nothing.
TAME = f32(1 << 18)

ANSWERS = 256
BRUSH, PATCH, FACET = range(3)
# a node's kind, if it is not the axis 0, 1 or 2
SLANTED = 3
LEAF = 4
AXIAL_QUADS = 2  # a brush's first six sides, which are axial, have these to themselves


class Quad(Struct):
    """Four planes, one a lane. A spare lane holds a plane that everything is behind."""

    x: Vec
    y: Vec
    z: Vec
    dist: Vec
    sign: Vec  # -1 where a facet uses the plane turned over
    surface_flags: Annotated[Ptr[int], Inline(4)]


class Shape(Struct, size=128):
    """A brush, a patch, or one facet of a patch. `first` and `count` are a patch's octets, else quads."""

    lo: Vec  # a brush's first six planes, or a facet's that are exactly axial
    hi: Vec
    kind: int
    contents: int
    first: int
    count: int
    back: int  # which of a facet's planes is its back
    first_cell: int
    cells: int
    surface_flags: int  # of a patch
    reach_lo: Vec  # the engine tests the shape only if the swept box touches this one
    reach_hi: Vec


class Node(Struct):
    """A node, a leaf or an inline model. A LEAF's `front` and `back` are its first octet and count."""

    plane: Vec
    lo: Vec  # around every shape listed below, clamped as octets are
    hi: Vec
    kind: int
    front: int
    back: int
    contents: int  # of every shape listed below


class Cell(Struct):
    """A box in which the engine's walk is sure to come to a leaf that lists a certain shape."""

    lo: Vec
    hi: Vec


class Placement(Struct):
    """The world or an inline model, and where it stands."""

    origin: Vec
    forward: Vec
    left: Vec
    up: Vec
    lo: Vec  # the server tries a solid only if the move touches this box
    hi: Vec
    root: int
    entity: int
    moved: bool
    turned: bool


class Branch(Struct):
    """A part of a walk that is still to do. The ends have their fraction of the whole move in `w`."""

    near: Vec
    far: Vec
    node: Int64


class Hit(Struct):
    normal: Vec
    endpos: Vec
    fraction: float
    dist: float
    surface_flags: int
    contents: int
    entity: int
    allsolid: bool
    startsolid: bool


class Answer(Struct):
    """A query of the world that needed the walk, and its result. All zeros is one that is never asked."""

    start: Vec
    end: Vec
    mins: Vec
    maxs: Vec
    hit: Hit
    mask: int


class Tracer(Struct):
    """The tables, and the scratch space of one thread."""

    shapes: Ptr[Shape]
    quads: Ptr[Quad]
    cells: Ptr[Cell]
    nodes: Ptr[Node]
    lists: Ptr[Octet]  # what each leaf and each patch holds, in the engine's order
    hierarchy: Ptr[Octet]  # a tree of boxes over the world's brushes and facets; an id n < 0 is the shape ~n
    solids: Ptr[Placement]
    solid_boxes: Ptr[Octet]
    solid_count: int
    depth: int
    tame: float  # TAME, or 0 if the map's own planes are odd
    stamp: Int64
    stamps: Ptr[Int64]  # the last query that tested each brush and patch
    branches: Ptr[Branch]
    queue: Ptr[int]
    answers: Ptr[Answer]
