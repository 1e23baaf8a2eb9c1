"""Rays and spheres swept through the scene as it stands."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from verimove.errors import BadInput
from verimove.lowlevel.structs import Array
from verimove.scene.numbers import column
from verimove.space.engine.queries import Cast, cast_all
from verimove.space.state import State

LAPS = 100  # of a periodic box


class Hit(NamedTuple):
    body: Array
    distance: Array
    point: Array
    normal: Array


def cast(state: State, sensors: bool, **given: ArrayLike) -> Hit:
    try:
        arrays = {key: np.asarray(value, float) for key, value in given.items()}
        vectors = {key: arrays.pop(key) for key in ("origin", "direction")}
        if any(vector.shape[-1:] != (3,) for vector in vectors.values()):
            raise ValueError("origin and direction need three numbers each")
        shape = np.broadcast_shapes(
            *(each.shape[:-1] for each in vectors.values()), *(each.shape for each in arrays.values())
        )
    except (TypeError, ValueError) as error:
        raise BadInput(f"cast: {error}") from None
    casts = np.zeros(math.prod(shape), Cast.dtype)
    for key, values in (vectors | arrays).items():
        tail = (3,) if key in vectors else ()
        rows = values if values.shape == tail else np.broadcast_to(values, (*shape, *tail)).reshape(-1, *tail)
        casts[key] = column(key, rows, len(casts), lambda row: f"cast {row}: ")
    directions = casts["direction"]
    if not (largest := abs(directions).max(1, keepdims=True)).all():
        raise BadInput(f"cast {largest.argmin()}: direction must not be zero")
    directions /= largest
    directions /= np.sqrt((directions * directions).sum(1, keepdims=True))
    if (period := state.e["period"]).any():
        if (2 * casts["radius"] > period.min()).any():
            raise BadInput("cast: the sphere is wider than the periodic box")
        casts["distance"] = casts["distance"].clip(0, LAPS * period.min())
    chunk = 1 + (1 << 21) // (state.slots + 100)  # so that Ctrl-C is heard
    for start in range(0, len(casts), chunk):
        cast_all.call(state.header, casts[start:], min(chunk, len(casts) - start), sensors)

    slots = casts["body"]
    missed = slots == 0
    casts["distance"][missed], casts["point"][missed], casts["normal"][missed] = math.inf, math.nan, math.nan
    bodies = np.where(slots < 0, slots, state.ids[slots.clip(0)])
    fields = bodies, casts["distance"].copy(), state.wrapped(casts["point"].copy()), casts["normal"].copy()
    return Hit(*(field.reshape((*shape, *field.shape[1:]))[()] for field in fields))
