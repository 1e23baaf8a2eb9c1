"""Obstacles as flat convex polygons, which is all that the event engine sees of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array

# A length below this share of the coordinates is taken for their rounding.
ROUNDING = 2.0**-44


@dataclass(frozen=True, eq=False)
class Facets:
    """All the obstacles of a scene as facets, in read-only arrays. `Scene.facets` makes it.

    Facet f has `vertices[starts[f]:starts[f + 1]]`, and is a point, a segment or a strictly convex polygon.
    The other arrays have a row for each facet:

    - `normal` is a polygon's unit normal, about which it goes counter-clockwise, and otherwise 0. On a solid
      it points outwards.
    - `radius` is the distance by which the facet is thickened.
    - `owner` is an index into the scene's obstacles.
    - `solid` numbers the convex solid of which it is a face, or is -1. The faces of one are consecutive.
    """

    vertices: Array
    starts: Array
    normal: Array
    radius: Array
    owner: Array
    solid: Array

    def __post_init__(self) -> None:
        for array in vars(self).values():
            array.flags.writeable = False

    def __reduce__(self) -> tuple[type["Facets"], tuple[Array, ...]]:
        """Copy by way of the constructor, since a copy of an array is writeable."""
        return type(self), tuple(vars(self).values())

    def __len__(self) -> int:
        return len(self.radius)


class FacetGroup(NamedTuple):
    """Some facets of one obstacle. The fields are as in `Facets`."""

    vertices: Array
    sizes: Array  # how many vertices each facet has
    normal: Array
    faces: Sequence[int] = ()  # how many each solid has; either all the facets are faces, or none
    radius: float = 0.0


def free_facets(corners: Array, normal: Array | None = None, radius: float = 0.0) -> FacetGroup:
    """Facets of one size that bound no solid, from an array of the shape (facets, size, 3)."""
    count, size, _ = corners.shape
    normal = np.zeros((count, 3)) if normal is None else normal
    return FacetGroup(corners.reshape(-1, 3), np.broadcast_to(size, count), normal, (), radius)


def join_facets(obstacles: Sequence[Sequence[FacetGroup]]) -> Facets:
    """The facets of each obstacle's groups, in order."""
    groups = [group for each in obstacles for group in each if len(group.sizes)]
    owners = [number for number, each in enumerate(obstacles) for group in each if len(group.sizes)]
    counts = np.array([len(group.sizes) for group in groups], np.int64)
    faces = np.array([count for group in groups for count in group.faces], np.int64)
    solid = _repeated(np.full(len(groups), -1, np.int64), counts)
    if len(faces):
        solid = solid.copy()
        bounding = np.array([len(group.faces) for group in groups], bool).repeat(counts)
        solid[bounding] = np.arange(len(faces)).repeat(faces)
    return Facets(
        _joined([group.vertices for group in groups]),
        np.concatenate([np.zeros(1, np.int64), *(group.sizes for group in groups)]).cumsum(),
        _joined([group.normal for group in groups]) + 0.0,
        _repeated(np.array([group.radius for group in groups], float), counts),
        _repeated(np.array(owners, np.int64), counts),
        solid,
    )


def _joined(parts: Sequence[Array]) -> Array:
    """The rows of all the parts. A single part, which may be a large mesh, is not copied."""
    if len(parts) == 1:
        return np.ascontiguousarray(parts[0], float)
    return np.concatenate([np.zeros((0, 3)), *parts])


def _repeated(values: Array, counts: Array) -> Array:
    """Each value, repeated by its count. If all are the same, the result takes no memory."""
    same = len(values) and (values == values[0]).all()
    return np.broadcast_to(values[0], counts.sum()) if same else values.repeat(counts)


NO_FACETS = join_facets([])
