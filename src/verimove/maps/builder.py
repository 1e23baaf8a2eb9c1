"""Making a world from boxes, convex brushes and patches. The result is a real .bsp, with nothing to draw."""

import copy
import reprlib
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array, integer, real, require_type
from verimove.errors import BadInput, WrongType
from verimove.layouts import CONTENTS_SOLID
from verimove.maps import entities
from verimove.maps.bsp import AXIAL_NORMALS, AXIAL_SIDES, WORLD_EDGE
from verimove.maps.bsp_compiler import Primitive, bevelled_planes, compile_bsp, hull_planes
from verimove.maps.patches.subdivision import MAX_GRID_SIZE
from verimove.maps.query_arguments import MAX_MASK, MIN_MASK
from verimove.maps.world import World

MAX_PLANES = 128  # of one brush
MAX_POINTS = MAX_PLANES // 2  # of one hull, which has up to twice as many faces


class ModelBuilder:
    """The geometry of the world, or of one inline model. `number` is what `World.trace` calls `model`.

    Each method adds one shape. Coordinates are in the map's units, and lie within 131,072. Geometry that
    cannot be used raises BadInput.
    """

    def __init__(self, number: int) -> None:
        self.number = number
        self._primitives: list[Primitive] = []

    def __copy__(self) -> Self:
        """What is added to a copy is not added to the original."""
        return copy.deepcopy(self)

    def box(
        self, lo: ArrayLike, hi: ArrayLike, *, contents: int = CONTENTS_SOLID, surface_flags: int = 0
    ) -> None:
        """Add a box along the axes. Its corner `lo` must be below its corner `hi` on each.

        `contents` is its CONTENTS_* flags, and `surface_flags` is the SURF_* flags of its sides.
        """
        corners = _checked_array([lo, hi], "two corners of three numbers", 2, 3)
        if not (corners[0] < corners[1]).all():
            raise BadInput(f"a box's lo must be below its hi on each axis: {corners.tolist()}")
        dists = (corners * [[-1], [1]]).T.ravel() + 0.0  # + 0.0 turns -0 into 0
        self._add_brush(np.column_stack([AXIAL_NORMALS, dists]), contents, surface_flags)

    def brush(self, planes: ArrayLike, *, contents: int = CONTENTS_SOLID, surface_flags: int = 0) -> None:
        """Add the convex solid in which normal · point <= dist for every row (nx, ny, nz, dist) of `planes`.

        There are 4 to 128 rows, whose normals may have any length. They must enclose a volume.
        `contents` is its CONTENTS_* flags, and `surface_flags` is the SURF_* flags of its sides.
        """
        rows = _checked_array(
            planes, f"4 to {MAX_PLANES} planes of four numbers", range(4, MAX_PLANES + 1), 4
        )
        self._add_brush(bevelled_planes(rows), contents, surface_flags)

    def hull(self, points: ArrayLike, *, contents: int = CONTENTS_SOLID, surface_flags: int = 0) -> None:
        """Add the convex hull of 4 to 64 `points`, which must not all lie in one plane.

        `contents` is its CONTENTS_* flags, and `surface_flags` is the SURF_* flags of its sides.
        """
        rows = _checked_array(
            points, f"4 to {MAX_POINTS} points of three numbers", range(4, MAX_POINTS + 1), 3
        )
        self._add_brush(bevelled_planes(hull_planes(rows)), contents, surface_flags)

    def patch(self, control: ArrayLike, *, contents: int = CONTENTS_SOLID, surface_flags: int = 0) -> None:
        """Add a quadratic Bézier surface. `control` is (rows, columns, 3), with odd counts from 3 to 129.

        It is solid from its front only: from above, if x runs along a row and y from row to row.
        `contents` is its CONTENTS_* flags, and `surface_flags` is its SURF_* flags.
        """
        odd = range(3, MAX_GRID_SIZE + 1, 2)
        points = _checked_array(
            control, "control points (rows, columns, 3) with odd counts from 3", odd, odd, 3
        )
        self._add(points, [points.min((0, 1)), points.max((0, 1))], contents, surface_flags)

    def _add_brush(self, planes: Array, contents: int, surface_flags: int) -> None:
        dists = planes[:AXIAL_SIDES, 3]
        self._add(planes, [-dists[0::2], dists[1::2]], contents, surface_flags)

    def _add(self, numbers: Array, aabb: list[Array], contents: int, surface_flags: int) -> None:
        surface_flags = integer(surface_flags, "surface_flags", MIN_MASK, MAX_MASK)
        contents = integer(contents, "contents", MIN_MASK, MAX_MASK)
        self._primitives.append(Primitive(numbers, np.array(aabb), (surface_flags, contents)))


class Builder(ModelBuilder):
    """Makes a `World`: add geometry, inline models and entities, and then call `build`.

    `box`, `brush`, `hull` and `patch` each add one shape. Coordinates are in the map's units, and lie within
    131,072. Geometry that cannot be used raises BadInput. Brushes get the bevel planes that a map compiler
    would give them.
    """

    def __init__(self) -> None:
        super().__init__(0)
        self._models: list[ModelBuilder] = [self]
        self._entities = [{"classname": "worldspawn"}]

    def entity(self, classname: str, **keys: object) -> None:
        """Add an entity of `classname`. A value among `keys` that is not text is written as its numbers."""
        require_type(classname, "classname", str)
        written = {key: value if isinstance(value, str) else _spaced(value) for key, value in keys.items()}
        self._entities.append({"classname": classname} | written)

    def spawn(self, origin: ArrayLike, yaw: float = 0) -> None:
        """Add a spawn point at `origin`, facing `yaw` degrees. A player's origin is 24 above the floor."""
        point = _checked_array(origin, "an origin of three numbers", 3)
        self.entity("info_player_deathmatch", origin=point, angle=real(yaw, "yaw", None))

    def model(self, classname: str = "func_static", **keys: object) -> ModelBuilder:
        """Add an empty inline model, and an entity of `classname` with these `keys` that names it.

        The result has the model's `number`, and its own `box`, `brush`, `hull` and `patch`.
        """
        model = ModelBuilder(len(self._models))
        self._models.append(model)
        self.entity(classname, model=f"*{model.number}", **keys)
        return model

    def build(self, name: str = "built") -> World:
        """Compile all that was added to a world called `name`.

        Raises BadInput if the map is past a limit, or if an entity has a double quote in it.
        """
        models = [model._primitives for model in self._models]
        return World(compile_bsp(models, entities.to_text(self._entities)), name)


def _checked_array(value: object, what: str, *shape: int | range) -> Array:
    """An array of doubles within the world's edge. Each axis has the given length, or one in the range."""
    try:
        array = np.array(value, np.float64)
    except ValueError:
        raise WrongType(f"expected {what}, not {reprlib.repr(value)}") from None
    allowed = [each if isinstance(each, range) else [each] for each in shape]
    if array.ndim != len(shape) or any(
        size not in sizes for size, sizes in zip(array.shape, allowed, strict=True)
    ):
        raise BadInput(f"expected {what}, not the shape {array.shape}")
    if not (abs(array) < WORLD_EDGE).all():
        raise BadInput(f"expected {what}, all numbers within {WORLD_EDGE}")
    return array


def _spaced(value: Any) -> str:
    return " ".join(np.format_float_positional(float(number), trim="-") for number in np.ravel(value))
