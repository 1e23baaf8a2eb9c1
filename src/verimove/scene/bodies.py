"""Many bodies as columns, so that a million cost no more than their arrays."""

import copy
import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array, flag
from verimove.errors import BadInput, suggestion
from verimove.scene.items import MATERIAL, Body, check_kind
from verimove.scene.numbers import checked, checked_material, column

_DEFAULTS: dict[str, Any] = {
    field.name: field.default for field in dataclasses.fields(Body) if field.name not in ("name", "parent")
}
_IMPLIED = ("radius", "mass", "gravity_scale")  # which have no one default
_PLAIN: dict[str, Any] = {"sensor": bool, "layer": int, "mask": int}
_PLAIN |= dict.fromkeys(MATERIAL, lambda value: None if math.isnan(value) else float(value))


@functools.lru_cache(64)
def _usual(key: str, count: int) -> Array:
    return column(key, _DEFAULTS[key], count, str, key in MATERIAL)


class BodyTable(Sequence[Body]):
    """Checked bodies with their defaults filled in. `columns` has an array for each numeric field of `Body`.

    `names` and `parents` hold only the rows that have one. A row with no name goes by `first` plus its index.
    Where a body has no material value of its own, the column has NaN.
    Columns that are not `given` hold only the default.
    """

    def __init__(
        self,
        count: int,
        columns: Mapping[str, ArrayLike | None],
        names: Mapping[int, str] | None = None,
        parents: Mapping[int, str] | None = None,
        first: int = 0,
    ) -> None:
        self.names = names or {}
        self.parents = parents or {}
        self._count = count
        self._first = first
        for key in columns.keys() - _DEFAULTS.keys():
            raise BadInput(f"a body has no {key!r}{suggestion(key, _DEFAULTS)}")
        self.columns: dict[str, Array] = {}
        self.given = {key for key, values in columns.items() if values is not None}.union(_IMPLIED)
        for key in _DEFAULTS:
            given = columns.get(key)
            if key not in self.given:
                self.columns[key] = _usual(key, count)
                continue
            if given is None and key == "radius":
                raise BadInput("a body needs a radius")
            given = self._implied(key) if given is None else given
            self.columns[key] = column(key, given, count, lambda row: f"{self.label(row)}: ", key in MATERIAL)
        for row in self.parents:
            if self.columns["mass"][row] != math.inf:
                raise BadInput(f"{self.label(row)}: a part has infinite mass; leave out its mass")

    @classmethod
    def of(cls, bodies: Sequence[Body], first: int = 0) -> "BodyTable":
        if isinstance(bodies, BodyTable):
            return bodies
        for body in bodies:
            check_kind(body, Body)
        columns = {
            key: [getattr(body, key) for body in bodies]
            for key, default in _DEFAULTS.items()
            if key in _IMPLIED or not bodies or any(getattr(body, key) is not default for body in bodies)
        }
        for row, body in enumerate(bodies):
            if body.mass is None:
                columns["mass"][row] = 1.0 if body.parent is None else math.inf
            if body.gravity_scale is None:
                columns["gravity_scale"][row] = float(columns["mass"][row] != math.inf)
        names = {row: body.name for row, body in enumerate(bodies) if body.name is not None}
        parents = {row: body.parent for row, body in enumerate(bodies) if body.parent is not None}
        for row, sensor in enumerate(columns.get("sensor", ())):
            if type(sensor) is not bool:
                flag(sensor, f"body {names.get(row, str(first + row))!r}: sensor")
        if not columns.keys().isdisjoint(MATERIAL):  # a NaN would pass for None
            for row, body in enumerate(bodies):
                checked_material(body, f"body {names.get(row, str(first + row))!r}")
        try:
            return cls(len(bodies), columns, names, parents, first)
        except BadInput:  # a ragged column has no row to blame, so look for it
            for key, values in columns.items():
                for row, value in enumerate(values):
                    if key not in MATERIAL:
                        checked(key, value, f"body {names.get(row, str(first + row))!r}")
            raise

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy of an array is writeable."""
        vars(self).update(state)
        for rows in self.columns.values():
            rows.flags.writeable = False

    def _implied(self, key: str) -> ArrayLike:
        return 1.0 if key == "mass" else np.isfinite(self.columns["mass"])

    def name(self, row: int) -> str:
        return self.names.get(row, str(self._first + row))

    def label(self, row: int) -> str:
        return f"body {self.name(row)!r}"

    def __copy__(self) -> "BodyTable":
        return copy.deepcopy(self)

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Body: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Body]: ...
    def __getitem__(self, index: int | slice) -> Body | Sequence[Body]:
        row = range(self._count)[index]
        if isinstance(row, range):
            return [self[each] for each in row]
        values: dict[str, Any] = {
            key: tuple(rows[row].tolist()) if rows.ndim == 2 else _PLAIN.get(key, float)(rows[row])
            for key, rows in self.columns.items()
        }
        return Body(self.name(row), parent=self.parents.get(row), **values)
