"""Checking the arrays and settings of a batch of players."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from verimove.layouts import Command, PlayerState
from verimove.lowlevel.structs import Array
from verimove.maps.arguments import words

PLAYER_STATE = PlayerState.dtype
COMMAND = Command.dtype


def check_batch(states: Array, commands: Array) -> None:
    for array, dtype, name in ((states, PLAYER_STATE, "PLAYER_STATE"), (commands, COMMAND, "COMMAND")):
        if not (isinstance(array, np.ndarray) and (array.dtype is dtype or array.dtype == dtype)):
            given = f"an array of {str(array.dtype):.40}" if isinstance(array, np.ndarray) else type(array).__name__
            raise TypeError(f"expected an array of dtype vm.movement.{name}, not {given}")
    if states.ndim != 1 or commands.ndim != 2 or len(states) != len(commands):
        raise ValueError(
            f"states must have the shape (N,) and commands (N, F), not {states.shape} and {commands.shape}"
        )


def per_player(record: np.dtype[np.void], values: Mapping[str, Any], players: int) -> Array:
    """Settings as records: one for everybody, or one a player if any of them varies."""
    columns = {name: words(value, name) for name, value in values.items()}
    for name, column in columns.items():
        if column.shape not in ((), (1,), (players,)):
            raise ValueError(f"{name} must be one value or {players}, one a player, not the shape {column.shape}")
    table = np.zeros(players if any(column.size != 1 for column in columns.values()) else 1, record)
    for name, column in columns.items():
        table[name] = column
    return table
