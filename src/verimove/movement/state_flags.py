"""The flags that tools read in a player's state, which Urban Terror keeps in other bits than Quake 3 does."""

from typing import NamedTuple

from verimove.maps import GameName
from verimove.movement.quake3 import codes as quake3
from verimove.movement.urban_terror import codes as urt


class StateBits(NamedTuple):
    """One game's bits: the first is of `pm_flags`, and the others are of `eFlags`."""

    jump_held: int
    teleport: int  # flips at each teleport
    firing: int


def state_bits(game: GameName) -> StateBits:
    """The bits of a game. Quake 3's other mods keep its own."""
    codes = urt if game == "urt" else quake3
    return StateBits(codes.PMF_JUMP_HELD, codes.EF_TELEPORT_BIT, codes.EF_FIRING)
