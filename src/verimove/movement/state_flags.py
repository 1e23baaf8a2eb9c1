"""The flags that tools read in a player's state, which Urban Terror keeps in other bits than Quake 3 does."""

from typing import NamedTuple

from verimove.maps import GameName
from verimove.movement.quake3 import codes as quake3
from verimove.movement.urban_terror import codes as urt


class StateBits(NamedTuple):
    """One game's bits: `teleport` and `firing` are of `eFlags`, and the others are of `pm_flags`."""

    jump_held: int
    respawned: int
    grapple_pull: int  # 0 in a game with no hook
    movement: int  # all that affect later movement
    animation: int  # those that only choose an animation
    teleport: int  # flips at each teleport
    firing: int


_QUAKE3 = StateBits(
    jump_held=quake3.PMF_JUMP_HELD,
    respawned=quake3.PMF_RESPAWNED,
    grapple_pull=quake3.PMF_GRAPPLE_PULL,
    movement=quake3.PMF_DUCKED
    | quake3.PMF_JUMP_HELD
    | quake3.PMF_RESPAWNED
    | quake3.PMF_ALL_TIMES
    | quake3.PMF_GRAPPLE_PULL,
    animation=quake3.PMF_BACKWARDS_JUMP | quake3.PMF_BACKWARDS_RUN,
    teleport=quake3.EF_TELEPORT_BIT,
    firing=quake3.EF_FIRING,
)
_URBAN_TERROR = StateBits(
    jump_held=urt.PMF_JUMP_HELD,
    respawned=urt.PMF_RESPAWNED,
    grapple_pull=0,
    movement=urt.PMF_DUCKED
    | urt.PMF_MUST_DUCK
    | urt.PMF_JUMP_HELD
    | urt.PMF_RESPAWNED
    | urt.PMF_ALL_TIMES
    | urt.PMF_ON_LADDER
    | urt.PMF_LEFT_LADDER
    | urt.PMF_BLOCKED
    | urt.PMF_AT_WALL,
    animation=urt.PMF_OTHER_LEG | urt.PMF_BACKWARDS_RUN,
    teleport=urt.EF_TELEPORT_BIT,
    firing=urt.EF_FIRING,
)


def state_bits(game: GameName) -> StateBits:
    """The bits of a game. Quake 3's other mods keep its own."""
    return _URBAN_TERROR if game == "urt" else _QUAKE3
