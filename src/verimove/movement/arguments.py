"""Checking the arrays and settings of a batch of players."""

from collections.abc import Mapping
from types import MappingProxyType

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.layouts import Command, PlayerState
from verimove.maps import as_int32

PLAYER_STATE: np.dtype[np.void] = PlayerState.dtype
COMMAND = Command.dtype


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
