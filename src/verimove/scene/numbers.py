"""What each number in a scene may be."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from verimove.errors import BadInput
from verimove.scene.items import ALL_LAYERS

# The engine squares products of lengths and speeds, which must neither overflow nor vanish.
LARGEST, SMALLEST = 1e60, 1e-60

Array = NDArray[Any]
Rule = tuple[Callable[[Array], Array], str]


def _is_size(x: Array) -> Array:
    return (x >= SMALLEST) & (x <= LARGEST)


_SIZE = f"positive (from {SMALLEST:g} to {LARGEST:g})"
_FINITE: Rule = (lambda x: (x >= -LARGEST) & (x <= LARGEST), f"finite (up to {LARGEST:g})")
_NOT_NEGATIVE: Rule = (lambda x: (x >= 0) & (x <= LARGEST), f"0 or more, and finite (up to {LARGEST:g})")
_BITS: Rule = (lambda x: (x >= 0) & (x <= ALL_LAYERS) & (x == np.floor(x)), "a whole number of 32 bits")
_VECTORS = (
    "position",
    "velocity",
    "acceleration",
    "spin",
    "gravity",
    "point",
    "normal",
    "min",
    "max",
    "origin",
    "direction",
)
_RULES: dict[str, Rule] = {
    **dict.fromkeys((*_VECTORS, "gravity_scale"), _FINITE),
    "radius": (lambda x: _is_size(x) | (x == 0), f"0 or {_SIZE}"),
    "mass": (lambda x: _is_size(x) | (x == math.inf), f"inf or {_SIZE}"),
    "length": (_is_size, _SIZE),
    **dict.fromkeys(("valid_until", "distance"), (lambda x: x >= 0, "0 or more")),
    "duration": _NOT_NEGATIVE,
    "friction": _NOT_NEGATIVE,
    "restitution": (lambda x: (x >= 0) & (x <= 1), "from 0 to 1"),
    "sensor": (lambda x: (x == 0) | (x == 1), "true or false"),
    "layer": _BITS,
    "mask": _BITS,
}


def column(key: str, values: ArrayLike, count: int, owner: Callable[[int], str]) -> Array:
    """A read-only row for each of `count` owners, from as many values or from one for all."""
    tail = (3,) if key in _VECTORS else ()
    try:
        given = np.asarray(values, float)
    except (TypeError, ValueError, OverflowError):
        raise BadInput(f"{owner(0) if count == 1 else ''}{key} must be made of numbers") from None
    if count == 0 and given.size == 0:
        given = given.reshape(0, *tail)
    if given.shape not in (tail, (count, *tail)):
        each = "three numbers" if tail else "one number"
        if count == 1:
            raise BadInput(f"{owner(0)}{key} must be {each}, not {given.tolist()}")
        raise BadInput(f"{key} has the shape {given.shape}; give {each}, or the shape {(count, *tail)}")
    allows, wording = _RULES[key]
    rows = given.view() if given.shape != tail else np.broadcast_to(given, (count, *tail))
    rows.flags.writeable = False
    if count and not (allowed := allows(given)).all():
        row = int(np.argwhere(~np.broadcast_to(allowed, rows.shape))[0, 0])
        raise BadInput(f"{owner(row)}{key} must be {wording}, not {rows[row].tolist()}")
    return rows


def checked(key: str, value: ArrayLike, owner: str = "") -> Any:
    """One number or vector, as plain floats."""
    plain = column(key, value, 1, lambda _: owner and f"{owner}: ")[0].tolist()
    return tuple(plain) if key in _VECTORS else plain
