"""Making a world from boxes, convex brushes and patches. The result is a real .bsp, with nothing to draw."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array, integer, real
from verimove.layouts import CONTENTS_SOLID
from verimove.maps import convex, entities
from verimove.maps.collision.prepare_shapes import AXIAL_NORMALS
from verimove.maps.compiler import Piece, to_bsp
from verimove.maps.patches.grid import MAX_GRID
from verimove.maps.world import World


def _finite(value: object, what: str, *shape: int | range) -> Array:
    array = np.array(value, np.float64)
    fits = [
        size in want if isinstance(want, range) else size == want
        for size, want in zip(array.shape, shape, strict=False)
    ]
    if array.ndim != len(shape) or not all(fits):
        raise ValueError(f"expected {what}, not the shape {array.shape}")
    if not (abs(array) < convex.WORLD_EDGE).all():
        raise ValueError(f"expected {what}, all numbers within {convex.WORLD_EDGE}")
    return array


def _shader(surface_flags: int, contents: int) -> tuple[int, int]:
    """Each may be written signed or unsigned."""
    least = -(1 << 31)
    most = (1 << 32) - 1
    return integer(surface_flags, "surface_flags", least, most), integer(contents, "contents", least, most)


class Model:
    """The geometry of the world, or of one inline model. `number` is what `World.trace` calls `model`."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.pieces: list[Piece] = []

    def __copy__(self) -> Self:
        """What is added to a copy is not added to this one."""
        return copy.deepcopy(self)

    def box(
        self, lo: ArrayLike, hi: ArrayLike, *, contents: int = CONTENTS_SOLID, surface_flags: int = 0
    ) -> None:
        corners = _finite([lo, hi], "two corners of three numbers", 2, 3)
        if not (corners[0] < corners[1]).all():
            raise ValueError(f"a box's lo must be below its hi on each axis: {corners.tolist()}")
        dists = (corners * [[-1], [1]]).T.ravel() + 0.0
        self._add_brush(np.column_stack([AXIAL_NORMALS, dists]), contents, surface_flags)

    def brush(self, planes: ArrayLike, *, contents: int = CONTENTS_SOLID, surface_flags: int = 0) -> None:
        """The solid where normal · point <= dist for every row (nx, ny, nz, dist)."""
        rows = _finite(
            planes, f"4 to {convex.MAX_PARTS} planes of four numbers", range(4, convex.MAX_PARTS + 1), 4
        )
        self._add_brush(convex.brush_planes(rows), contents, surface_flags)

    def hull(self, points: ArrayLike, *, contents: int = CONTENTS_SOLID, surface_flags: int = 0) -> None:
        """The smallest convex brush around the points."""
        most = convex.MAX_PARTS // 2  # they make up to twice as many faces
        corners = _finite(points, f"4 to {most} points of three numbers", range(4, most + 1), 3)
        self._add_brush(convex.brush_planes(convex.planes_around(corners)), contents, surface_flags)

    def patch(self, control: ArrayLike, *, contents: int = CONTENTS_SOLID, surface_flags: int = 0) -> None:
        """A quadratic surface, solid from the front only: from above, if x runs along a row and y across."""
        odd = range(3, MAX_GRID + 1, 2)
        points = _finite(control, "control points (rows, columns, 3) with odd counts from 3", odd, odd, 3)
        self.pieces.append(
            Piece(
                points, np.array([points.min((0, 1)), points.max((0, 1))]), _shader(surface_flags, contents)
            )
        )

    def _add_brush(self, planes: Array, contents: int, surface_flags: int) -> None:
        self.pieces.append(
            Piece(planes, np.array([-planes[0:6:2, 3], planes[1:6:2, 3]]), _shader(surface_flags, contents))
        )


class Builder(Model):
    """Add geometry and spawn points, then `build`."""

    def __init__(self) -> None:
        super().__init__(0)
        self._models: list[Model] = [self]
        self._entities = [{"classname": "worldspawn"}]

    def entity(self, classname: str, **keys: object) -> None:
        """A value that is not text is written as its numbers, with spaces between."""
        written = {key: value if isinstance(value, str) else _spaced(value) for key, value in keys.items()}
        self._entities.append({"classname": classname} | written)

    def spawn(self, origin: ArrayLike, yaw: float = 0) -> None:
        """A spawn point. A player's origin is 24 units above the floor."""
        place = _finite(origin, "an origin of three numbers", 3)
        self.entity("info_player_deathmatch", origin=place, angle=real(yaw, "yaw", None))

    def model(self, classname: str = "func_static", **keys: object) -> Model:
        """A new inline model to add geometry to, with an entity that names it."""
        self._models.append(Model(len(self._models)))
        self.entity(classname, model=f"*{self._models[-1].number}", **keys)
        return self._models[-1]

    def build(self, name: str = "built") -> World:
        return World(to_bsp([model.pieces for model in self._models], entities.to_text(self._entities)), name)


def _spaced(value: Any) -> str:
    return " ".join(np.format_float_positional(float(number), trim="-") for number in np.ravel(value))
