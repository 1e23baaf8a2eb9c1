"""Obstacles as flat convex polygons, which is all that the engine sees of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array

# A length below this share of the coordinates is taken for their rounding.
ROUNDING = 2.0**-44


@dataclass(frozen=True, eq=False)
class Facets:
    """Facet f has `vertices[starts[f]:starts[f + 1]]`: a point, a segment or a strictly convex polygon."""

    vertices: Array
    starts: Array
    normal: Array  # a polygon's goes with its vertices by the right hand, and out of a solid; otherwise 0
    radius: Array  # by which it is thickened
    owner: Array  # an index into the scene's obstacles
    solid: Array  # the convex solid of which it is a face, or -1; the faces of one are consecutive

    def __post_init__(self) -> None:
        for array in vars(self).values():
            array.flags.writeable = False

    def __reduce__(self) -> tuple[type["Facets"], tuple[Array, ...]]:
        """By way of the constructor, since a copy of an array is writeable."""
        return type(self), tuple(vars(self).values())

    def __len__(self) -> int:
        return len(self.radius)


class Shape(NamedTuple):
    """Some facets of one obstacle."""

    vertices: Array
    sizes: Array
    normal: Array
    faces: Sequence[int] = ()  # how many each solid has; either all the facets are faces, or none
    radius: float = 0.0


def loose(corners: Array, normal: Array | None = None, radius: float = 0.0) -> Shape:
    """Facets of one size that bound no solid, from an array of the shape (facets, size, 3)."""
    count, size, _ = corners.shape
    normal = np.zeros((count, 3)) if normal is None else normal
    return Shape(corners.reshape(-1, 3), np.broadcast_to(size, count), normal, (), radius)


def gathered(obstacles: Sequence[Sequence[Shape]]) -> Facets:
    """The facets of each obstacle's shapes, in order."""
    shapes = [shape for each in obstacles for shape in each if len(shape.sizes)]
    owners = [number for number, each in enumerate(obstacles) for shape in each if len(shape.sizes)]
    counts = np.array([len(shape.sizes) for shape in shapes], np.int64)
    faces = np.array([count for shape in shapes for count in shape.faces], np.int64)
    solid = _repeated(np.full(len(shapes), -1, np.int64), counts)
    if len(faces):
        solid = solid.copy()
        bounding = np.array([len(shape.faces) for shape in shapes], bool).repeat(counts)
        solid[bounding] = np.arange(len(faces)).repeat(faces)
    return Facets(
        _joined([shape.vertices for shape in shapes]),
        np.concatenate([np.zeros(1, np.int64), *(shape.sizes for shape in shapes)]).cumsum(),
        _joined([shape.normal for shape in shapes]) + 0.0,
        _repeated(np.array([shape.radius for shape in shapes], float), counts),
        _repeated(np.array(owners, np.int64), counts),
        solid,
    )


def _joined(parts: Sequence[Array]) -> Array:
    """End to end. A lone part, which may be a large mesh, is not copied."""
    return (
        np.ascontiguousarray(parts[0], float)
        if len(parts) == 1
        else np.concatenate([np.zeros((0, 3)), *parts])
    )


def _repeated(values: Array, counts: Array) -> Array:
    """Each value so many times. If all are the same, the result takes no memory."""
    same = len(values) and (values == values[0]).all()
    return np.broadcast_to(values[0], counts.sum()) if same else values.repeat(counts)


NO_FACETS = gathered([])


def dots(a: Array, b: Array) -> Array:
    return np.asarray(a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1] + a[..., 2] * b[..., 2])


def units(vectors: Array) -> Array:
    return np.asarray(vectors / np.sqrt(dots(vectors, vectors))[..., None])


def runs(firsts: Array, counts: Array) -> Array:
    """The numbers from each first on, end to end."""
    return np.asarray(np.arange(counts.sum()) + (firsts - counts.cumsum() + counts).repeat(counts))
