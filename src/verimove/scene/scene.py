"""A whole scene, and the checks that concern more than one of its items."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import flag
from verimove.errors import BadInput, WrongType, suggestion
from verimove.geometry import Facets
from verimove.scene.bodies import BodyTable
from verimove.scene.items import (
    MATERIAL,
    ZERO,
    Body,
    Box,
    Obstacle,
    Plane,
    Tether,
    Vector,
    check_kind,
    plain,
)
from verimove.scene.numbers import checked, checked_corners, checked_material
from verimove.scene.obstacles import checked_surface, facets_of, label

WALLS = tuple(f"box.{sign}{axis}" for axis in "xyz" for sign in "-+")
DEEPEST_TREE = 256


@dataclass(frozen=True, kw_only=True, eq=False)
class Settings:
    """The keys at the top of a scene file."""

    duration: float | None = None
    gravity: Vector = ZERO
    restitution: float = 1.0
    friction: float = 0.0
    rolling_resistance: float = 0.0
    spinning_resistance: float = 0.0
    tolerance: float = 1e-6


SETTINGS = tuple(each.name for each in dataclasses.fields(Settings))


@dataclass(frozen=True, kw_only=True, eq=False)
class Scene(Settings):
    """Checked when it is made. Whether bodies start inside each other is checked by the `Space` that runs it.

    `table` has the bodies as columns. `source` names the scene in messages.
    """

    bodies: Sequence[Body] = ()
    planes: Sequence[Plane] = ()
    obstacles: Sequence[Obstacle] = ()
    tethers: Sequence[Tether] = ()
    box: Box | None = None
    source: str = ""
    table: BodyTable = field(init=False, repr=False)

    def __post_init__(self) -> None:
        for key in ("bodies", "planes", "obstacles", "tethers"):
            if not isinstance(getattr(self, key), Iterable):
                raise BadInput(f"{key} must be a list, not a {type(getattr(self, key)).__name__}")
        bodies = self.bodies if isinstance(self.bodies, BodyTable) else tuple(self.bodies)
        settings = [key for key in SETTINGS if key != "duration" or self.duration is not None]
        values = {key: checked(key, getattr(self, key)) for key in settings} | {
            "bodies": bodies,
            "table": BodyTable.of(bodies),
            "planes": tuple(map(_checked_plane, self.planes)),
            "obstacles": tuple(map(_checked_obstacle, self.obstacles)),
            "tethers": tuple(map(checked_tether, self.tethers)),
            "box": None if self.box is None else _checked_box(self.box),
        }
        for key, value in values.items():
            object.__setattr__(self, key, value)
        self._check_references(self._rows_by_name())
        check_fit(self.table, self.box)
        if self.box and self.box.periodic and (fixed := (*self.planes, *self.obstacles)):
            raise BadInput(f"{label(fixed[0])}: a periodic box has no place for a plane or an obstacle")

    @functools.cached_property
    def facets(self) -> Facets:
        """The obstacles as flat convex polygons. Their files are read when this is first asked for."""
        return facets_of(self.obstacles)

    def __eq__(self, other: object) -> bool:
        """With defaults filled in, wherever each came from, and whatever subclasses its items have."""
        return isinstance(other, Scene) and self._values() == other._values()

    def _values(self) -> list[object]:
        items = *self.table, *map(plain, (*self.planes, *self.obstacles)), *self.tethers
        return [self.box, *(getattr(self, key) for key in SETTINGS), *items]

    def _rows_by_name(self) -> dict[str, int]:
        table = self.table
        seen = set(WALLS if self.box and not self.box.periodic else ())
        labels = {f"plane {number}": plane.name for number, plane in enumerate(self.planes)}
        labels |= {f"obstacle {number}": each.name for number, each in enumerate(self.obstacles)}
        for owner, name in (labels | {f"body {row}": name for row, name in table.names.items()}).items():
            check_name(name, owner)
            numbered = number_in(name) < len(table) and number_in(name) not in table.names
            if name in seen or numbered:
                raise BadInput(f"the name {name!r} is used twice")
            seen.add(name)
        return {name: row for row, name in table.names.items()}

    def _check_references(self, rows: dict[str, int]) -> None:
        table = self.table

        def find(name: str, asker: str) -> int:
            row = rows.get(name, number_in(name))
            if row >= len(table) or table.name(row) != name:
                raise BadInput(f"{asker}: there is no body named {name!r}{suggestion(name, rows)}")
            return row

        for tether in self.tethers:
            for name in tether.between:
                find(name, tether_label(tether))
        parents = {row: find(name, table.label(row)) for row, name in table.parents.items()}
        for row in parents:
            chain = {row: None}
            while (above := parents.get(next(reversed(chain)))) is not None:
                if above in chain:
                    names = " -> ".join(repr(table.name(each)) for each in (*chain, above))
                    raise BadInput(f"{table.label(row)}: its parents form a cycle: {names}")
                chain[above] = None
            root = next(reversed(chain))
            check_tree(table.label(row), table.name(root), table.columns["mass"][root], len(chain))


def number_in(name: object) -> int:
    """The number of the unnamed body that would go by this name, or one that no body has."""
    is_number = isinstance(name, str) and name.isdecimal() and len(name) < 18 and name == str(int(name))
    return int(str(name)) if is_number else 1 << 62


def check_name(name: object, owner: str) -> None:
    if not isinstance(name, str) or not name:
        raise BadInput(f"{owner}: its name must be some text, not {name!r}")


def check_fit(table: BodyTable, box: Box | None) -> None:
    if box and box.periodic and len(table):
        widest = int(table.columns["radius"].argmax())
        if 2 * table.columns["radius"][widest] > min(np.subtract(box.max, box.min)):
            raise BadInput(f"{table.label(widest)}: it is wider than the periodic box")


def check_tree(part: str, root: str, root_mass: float, depth: int) -> None:
    if root_mass != math.inf:
        raise BadInput(f"{part}: the root of its tree, {root!r}, must have mass = inf")
    if depth > DEEPEST_TREE:
        raise BadInput(f"{part}: its tree is deeper than the limit of {DEEPEST_TREE}")


def tether_label(tether: Tether) -> str:
    return f"the tether between {' and '.join(map(repr, tether.between))}"


def checked_tether(tether: Tether) -> Tether:
    check_kind(tether, Tether)
    ends = tether.between
    if isinstance(ends, str) or len(ends) != 2 or ends[0] == ends[1]:
        raise BadInput(f"{tether_label(tether)}: it needs two different bodies")
    owner = tether_label(tether)
    return Tether(
        (ends[0], ends[1]), checked("length", tether.length, owner), **checked_material(tether, owner)
    )


def _checked_plane(plane: Plane) -> Plane:
    check_kind(plane, Plane)
    return checked_surface(plane)


def _checked_obstacle(item: Obstacle) -> Obstacle:
    if not isinstance(item, Obstacle):
        raise BadInput(f"an obstacle is a Block, Convex, Capsule, Mesh or Map, not a {type(item).__name__}")
    return checked_surface(item)


def _checked_box(box: Box) -> Box:
    check_kind(box, Box)
    corners = checked_corners(box.min, box.max, "box")
    return Box(**corners, periodic=_checked_periodic(box.periodic), **checked_material(box, "box"))


def _checked_periodic(periodic: object) -> bool:
    try:
        return flag(periodic, "periodic")
    except WrongType as error:
        raise WrongType(f"{error}: a box wraps on all three axes or on none") from None


def from_arrays(
    positions: ArrayLike,
    velocities: ArrayLike = ZERO,
    radius: ArrayLike = 0.5,
    mass: ArrayLike = 1.0,
    box: tuple[ArrayLike, ArrayLike] | None = None,
    periodic: bool = False,
    *,
    copy: bool = True,
    **more: Any,
) -> Scene:
    """A scene of N bodies, which go by their numbers. Each array has a row for each, or one value for all.

    `more` takes the other fields of `Scene`, and the other numeric fields of `Body`. One material value is
    the scene's, and an array of them the bodies'. Without `copy`, the arrays must not change while the scene
    is in use.
    """
    try:
        positions = np.asarray(positions, float)
    except (TypeError, ValueError):
        raise BadInput("positions must be numbers in the shape (N, 3)") from None
    if np.ndim(positions) != 2:
        raise BadInput(f"positions has the shape {np.shape(positions)}, not (N, 3)")
    if _checked_periodic(periodic) and box is None:
        raise BadInput("periodic=True needs a box")
    if box is not None and (not hasattr(box, "__len__") or len(box) != 2):
        raise BadInput("box must be two corners, (min, max)")
    whole = {each.name for each in dataclasses.fields(Scene)}
    whole -= {key for key in MATERIAL if isinstance(more.get(key), Iterable) and not np.isscalar(more[key])}
    settings = {key: more.pop(key) for key in whole & more.keys()}
    columns = {"position": positions, "velocity": velocities, "radius": radius, "mass": mass, **more}
    if flag(copy, "copy"):
        columns = {
            key: each.copy() if isinstance(each, np.ndarray) else each for key, each in columns.items()
        }
    corners: list[Any] = [
        np.full(3, each) if np.ndim(each) == 0 else each for each in (() if box is None else box)
    ]
    return Scene(
        bodies=BodyTable(np.shape(positions)[0], columns),
        box=Box(corners[0], corners[1], periodic) if corners else None,
        **settings,
    )
