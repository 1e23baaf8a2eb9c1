"""Checking the arrays and settings of a batch of players."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.layouts import Command, PlayerState
from verimove.maps import words

PLAYER_STATE: np.dtype[np.void] = PlayerState.dtype
COMMAND = Command.dtype


def _check(array: Array, dtype: np.dtype[np.void], name: str, shape: str) -> None:
    if not (isinstance(array, np.ndarray) and (array.dtype is dtype or array.dtype == dtype)):
        given = f"an array of {array.dtype!s:.40}" if isinstance(array, np.ndarray) else type(array).__name__
        raise TypeError(f"expected an array of dtype vm.movement.{name}, not {given}")
    if array.ndim != len(shape):
        raise ValueError(f"the {name} array must have the shape ({', '.join(shape)},), not {array.shape}")


def check_states(states: Array) -> None:
    _check(states, PLAYER_STATE, "PLAYER_STATE", "N")


def check_batch(states: Array, commands: Array) -> None:
    check_states(states)
    _check(commands, COMMAND, "COMMAND", "NF")
    if len(states) != len(commands):
        raise ValueError(f"there are {len(states)} states, and commands for {len(commands)} players")


def as_settings(values: Mapping[str, int]) -> Mapping[str, Array]:
    """Read-only, since models share them."""
    return MappingProxyType({name: words(value, name) for name, value in values.items()})


def per_player(defaults: Mapping[str, Array], given: Mapping[str, Any], players: int) -> list[Any]:
    """Each setting as int32, then a number whose kth bit says that the kth has a value for each player."""
    columns = dict(defaults)
    varied = 0
    for name, value in given.items():
        if name not in defaults:
            raise TypeError(f"this model's settings are {', '.join(defaults)}; it has no {name}")
        columns[name] = column = words(value, name)
        if column.size != 1:
            if column.shape != (players,):
                raise ValueError(
                    f"{name} must be one value or {players}, one a player, not the shape {column.shape}"
                )
            varied |= 1 << list(defaults).index(name)
    return [*columns.values(), varied]
