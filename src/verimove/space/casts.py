"""Rays and spheres swept through the scene as it stands."""

import copy
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.scene import checked
from verimove.space.engine.casting import Cast, cast_all
from verimove.space.engine.records import MOST_PERIODS
from verimove.space.state import State

_VECTORS = ("origin", "direction")


class Hit(NamedTuple):
    body: Array
    distance: Array
    point: Array
    normal: Array

    def __copy__(self) -> "Hit":
        return copy.deepcopy(self)


def cast(state: State, sensors: bool, **given: ArrayLike) -> Hit:
    casts = _broadcast(given)
    # so that Ctrl-C is heard
    rows = casts.reshape(-1)
    chunk = 1 + (1 << 21) // (state.slots + 100)
    for start in range(0, len(rows), chunk):
        end = min(start + chunk, len(rows))
        if (at := cast_all.call(state.header, rows, start, end, sensors, state.ids)) < end:
            for key in given:
                checked(key, rows[at][key], f"cast {at}")
            if not rows[at]["direction"].any():
                raise BadInput(f"cast {at}: its direction is zero")
            raise BadInput(f"cast {at}: it is wider than the periodic box, or {MOST_PERIODS:g} boxes away")
    return Hit(casts["body"][()], casts["distance"][()], state.wrapped(casts["point"]), casts["normal"])


def _broadcast(given: dict[str, ArrayLike]) -> Array:
    try:
        arrays = {key: np.asarray(value) for key, value in given.items()}
        if arrays["mask"].dtype.kind not in "iu":
            raise ValueError("mask must be whole numbers")
        shapes = {array.shape for key, array in arrays.items() if key not in _VECTORS}
        for key in _VECTORS:
            if arrays[key].shape[-1:] != (3,):
                raise ValueError(f"{key} needs three numbers, not the shape {arrays[key].shape}")
            shapes.add(arrays[key].shape[:-1])
        casts = np.empty(np.broadcast_shapes(*shapes) if len(shapes) > 1 else shapes.pop(), Cast.dtype)
        for key, array in arrays.items():
            casts[key] = array
    except (TypeError, ValueError, OverflowError) as error:
        raise BadInput(f"cast: {error}") from None
    return casts
