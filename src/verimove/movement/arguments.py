"""Checking the arguments of movement: states, commands, settings, frame lengths and seeds."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from verimove.arguments import Array, integer
from verimove.errors import BadInput
from verimove.layouts import Command, PlayerState
from verimove.maps import as_int32
from verimove.movement.clock import MAX_FRAME_MSEC

PLAYER_STATE: np.dtype[np.void] = PlayerState.dtype
COMMAND = Command.dtype
_SUB_STEPS = {"66ms": 0, "8ms": 1}  # the values of Urban Terror's setting `physics`


def _check(array: Array, dtype: np.dtype[np.void], name: str, axes: str) -> None:
    if not (isinstance(array, np.ndarray) and (array.dtype is dtype or array.dtype == dtype)):
        given = f"an array of {array.dtype!s:.40}" if isinstance(array, np.ndarray) else type(array).__name__
        raise TypeError(f"expected an array of dtype vm.movement.{name}, not {given}")
    if array.ndim != len(axes):
        raise BadInput(f"the {name} array must have the shape ({', '.join(axes)},), not {array.shape}")


def check_states(states: Array) -> None:
    """Raise unless this is an array (N,) of PLAYER_STATE."""
    _check(states, PLAYER_STATE, "PLAYER_STATE", "N")


def check_batch(states: Array, commands: Array) -> None:
    """Raise unless these are arrays (N,) of PLAYER_STATE and (N, F) of COMMAND."""
    check_states(states)
    _check(commands, COMMAND, "COMMAND", "NF")
    if len(states) != len(commands):
        raise BadInput(f"there are {len(states)} states, and commands for {len(commands)} players")


def as_settings(values: Mapping[str, int]) -> Mapping[str, Array]:
    """A model's `default_settings`, as int32. They are read-only, since models share them."""
    return MappingProxyType({name: as_int32(value, name) for name, value in values.items()})


def frame_length(msec: int) -> int:
    """Check the argument `msec`, and return it as an int."""
    return integer(msec, "msec", 1, MAX_FRAME_MSEC)


def generator(seed: int) -> np.random.Generator:
    """A random generator from a checked number, or from whatever else NumPy takes as a seed."""
    return np.random.default_rng(integer(seed, "seed") if np.isscalar(seed) else seed)


def sub_step_settings(physics: Any, source: str) -> Array | int:
    """Urban Terror's setting `physics`, as int32, from numbers or from "8ms" and "66ms"."""
    if type(physics) is int and physics in _SUB_STEPS.values():  # the usual case, which needs no array
        return physics
    given = np.asarray(physics)
    if given.dtype.kind not in "UO":
        values = as_int32(physics, "physics")
        # The game takes any number but 0 for 8 ms, so 66 is translated. A recording's int32 is not.
        return values if given.dtype == np.int32 else np.where(values == 66, _SUB_STEPS["66ms"], values)
    names = [str(each).lower().removesuffix("ms").strip() + "ms" for each in given.flat]
    if not _SUB_STEPS.keys() >= set(names):
        raise BadInput(f"{source}: its physics are 8ms and 66ms, not {physics!r:.60}")
    return np.array([_SUB_STEPS[name] for name in names], np.int32).reshape(given.shape)


def as_number(value: float | str) -> float | str:
    """A cvar's value as a finite number if it is one, so that "1" and 1.0 are equal."""
    try:
        return float(value) if math.isfinite(float(value)) else str(value)
    except (TypeError, ValueError, OverflowError):
        return str(value)
