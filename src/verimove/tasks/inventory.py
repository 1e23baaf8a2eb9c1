"""A player's health and weapons, which Urban Terror keeps in other fields of the state than Quake 3 does.

Weapons are numbered from 1, as Quake 3's keys are. In Urban Terror, weapon n is the slot n - 1.
"""

from verimove.compiled import inline
from verimove.layouts import PlayerState
from verimove.movement.quake3 import codes

_SLOTS = 16  # of `ammo` and of `powerups`
_ROUNDS_SHIFT = 8  # to the rounds in the magazine, in one of Urban Terror's slots
_BYTE = 0xFF


@inline
def held_weapon(ps: PlayerState, urban_terror: bool) -> int:
    """The weapon in hand."""
    return ps.weapon + 1 if urban_terror else ps.weapon


@inline
def weapon_in_command(ps: PlayerState, weapon: int, urban_terror: bool) -> int:
    """What a command's `weapon` must be to take one up. In Urban Terror, it is its slot's low byte."""
    return ps.powerups[(weapon - 1) % _SLOTS] & _BYTE if urban_terror else weapon


@inline
def no_change_of_weapon(ps: PlayerState, urban_terror: bool) -> int:
    """What a command's `weapon` must be to keep the one in hand."""
    return 0 if urban_terror else ps.weapon


@inline
def owns(ps: PlayerState, weapon: int, urban_terror: bool) -> bool:
    """Whether the player has a weapon from 1 to 15."""
    if urban_terror:
        return ps.powerups[(weapon - 1) % _SLOTS] != 0
    return ps.stats[codes.STAT_WEAPONS] >> weapon & 1 != 0


@inline
def rounds(ps: PlayerState, urban_terror: bool) -> int:
    """What the weapon in hand can fire without reloading. It is negative if that has no end."""
    slot = ps.weapon % _SLOTS
    return ps.powerups[slot] >> _ROUNDS_SHIFT & _BYTE if urban_terror else ps.ammo[slot]
