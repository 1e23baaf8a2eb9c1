"""A whole scene, and the checks that concern more than one of its items."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from verimove.errors import BadInput, suggestion
from verimove.scene.bodies import BodyTable
from verimove.scene.items import ZERO, Body, Box, Plane, Tether, Vector, check_kind
from verimove.scene.numbers import checked

WALLS = tuple(f"box.{sign}{axis}" for axis in "xyz" for sign in "-+")
DEEPEST_TREE = 256


@dataclass(frozen=True, kw_only=True, eq=False)
class Scene:
    """Checked when it is made. Whether bodies start inside each other is checked by the `Space` that runs it.

    `table` has the bodies as columns. `source` names the scene in messages.
    """

    bodies: Sequence[Body] = ()
    planes: Sequence[Plane] = ()
    tethers: Sequence[Tether] = ()
    box: Box | None = None
    gravity: Vector = ZERO
    restitution: float = 1.0
    friction: float = 0.0
    duration: float | None = None
    source: str = ""
    table: BodyTable = field(init=False, repr=False)

    def __post_init__(self) -> None:
        for key in ("bodies", "planes", "tethers"):
            if not isinstance(getattr(self, key), Iterable):
                raise BadInput(f"{key} must be a list, not a {type(getattr(self, key)).__name__}")
        bodies = self.bodies if isinstance(self.bodies, BodyTable) else tuple(self.bodies)
        settings = ["gravity", "restitution", "friction", *(["duration"] * (self.duration is not None))]
        plain = {key: checked(key, getattr(self, key)) for key in settings} | {
            "bodies": bodies,
            "table": BodyTable.of(bodies),
            "planes": tuple(map(_checked_plane, self.planes)),
            "tethers": tuple(map(checked_tether, self.tethers)),
            "box": None if self.box is None else _checked_box(self.box),
        }
        for key, value in plain.items():
            object.__setattr__(self, key, value)
        self._check_references(self._rows_by_name())
        check_fit(self.table, self.box)
        if self.planes and self.box and self.box.periodic:
            raise BadInput(f"plane {self.planes[0].name!r}: a periodic box has no place for a plane")

    def __eq__(self, other: object) -> bool:
        """With defaults filled in, and wherever each came from."""
        keys = ("planes", "tethers", "box", "gravity", "restitution", "friction", "duration")
        same = isinstance(other, Scene) and list(self.table) == list(other.table)
        return same and all(getattr(self, key) == getattr(other, key) for key in keys)

    def _rows_by_name(self) -> dict[str, int]:
        table, seen = self.table, set(WALLS if self.box and not self.box.periodic else ())
        labels = {f"plane {number}": plane.name for number, plane in enumerate(self.planes)}
        for label, name in (labels | {f"body {row}": name for row, name in table.names.items()}).items():
            check_name(name, label)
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
    plain = isinstance(name, str) and name.isdecimal() and len(name) < 18 and name == str(int(name))
    return int(str(name)) if plain else 1 << 62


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
    return Tether((ends[0], ends[1]), checked("length", tether.length, tether_label(tether)))


def _checked_plane(plane: Plane) -> Plane:
    check_kind(plane, Plane)
    label = f"plane {plane.name!r}"
    vectors = {key: checked(key, getattr(plane, key), label) for key in ("point", "normal")}
    bits: dict[str, Any] = {key: int(checked(key, getattr(plane, key), label)) for key in ("layer", "mask")}
    if not any(vectors["normal"]):
        raise BadInput(f"{label}: its normal must not be zero")
    return dataclasses.replace(plane, **vectors, **bits)


def _checked_box(box: Box) -> Box:
    check_kind(box, Box)
    low, high = checked("min", box.min, "box"), checked("max", box.max, "box")
    if not all(np.less(low, high)):
        raise BadInput(f"box: max {list(high)} must be above min {list(low)} on each axis")
    return Box(low, high, bool(box.periodic))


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

    `more` takes the other fields of `Scene`, and the other numeric fields of `Body`. Without `copy`,
    the arrays must not change while the scene is in use.
    """
    try:
        positions = np.asarray(positions, float)
    except (TypeError, ValueError):
        raise BadInput("positions must be numbers in the shape (N, 3)") from None
    if np.ndim(positions) != 2:
        raise BadInput(f"positions has the shape {np.shape(positions)}, not (N, 3)")
    if periodic and box is None:
        raise BadInput("periodic=True needs a box")
    if box is not None and (not hasattr(box, "__len__") or len(box) != 2):
        raise BadInput("box must be two corners, (min, max)")
    whole = {each.name for each in dataclasses.fields(Scene)}
    settings = {key: more.pop(key) for key in whole & more.keys()}
    columns = {"position": positions, "velocity": velocities, "radius": radius, "mass": mass, **more}
    if copy:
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
