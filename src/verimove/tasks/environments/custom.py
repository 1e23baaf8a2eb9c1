"""A user's own reward, ending and observation, as functions of arrays."""

import copy
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from verimove.arguments import Array


class Moment(NamedTuple):
    """Copies, with a row for each player."""

    states: Array  # of PLAYER_STATE
    goals: Array  # (N, 3); zeros if the task has none
    observations: Array  # the built-in ones, with the rays

    def __copy__(self) -> "Moment":
        return copy.deepcopy(self)


def answer(function: str, given: ArrayLike, shape: tuple[int, ...], dtype: DTypeLike | None) -> Array:
    """A copy of what a user's function returned, which must have that shape."""
    array = np.array(given, dtype)
    if array.shape != shape:
        raise ValueError(f"the {function} function must return the shape {shape}, not {array.shape}")
    return array
