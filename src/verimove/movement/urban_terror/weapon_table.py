"""The numbers of each weapon, and how a state stores one.

Each word of `powerups` is a *slot*. Its four bytes are, from the lowest: the weapon, the rounds in it, its
mode and the spare magazines. The state's `weapon` is the index of the slot in hand.
"""

from typing import Annotated, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.compiled import inline
from verimove.layouts import PlayerState
from verimove.lowlevel.structs import Inline, Ptr, Struct
from verimove.movement.urban_terror.codes import PERS_BEFORE_SLOTS, TORSO_SWIM

SLOTS = 16
NO_SLOT = -1
WEAPON_BYTE, ROUNDS_BYTE, MODE_BYTE, SPARES_BYTE = range(4)
MAX_MODES = 3
# The flags of a mode.
SEMI_AUTOMATIC = 0x1  # the button must come up between shots, or between bursts
NO_AMMO = 0x4
THROWN = 0x8  # the button arms it, and it fires when the button comes up
NO_RECOIL = 0x10


class _Mode(NamedTuple):
    """A way to fire. Times are in milliseconds."""

    flags: int
    shot_msec: int  # until the next shot
    select_msec: int = 0  # that a change to this mode takes
    recoil_msec: int = 0  # for which the recoil stays after a shot
    recovery: int = 0  # the recoil that then fades in a millisecond
    burst: int = 0  # shots for one press of the button
    burst_msec: int = 0  # between those


class _Torso(NamedTuple):
    """The values of `torsoAnim` that go with a way to hold a weapon."""

    raised: int
    stand: int
    run: int
    crouched_walk: int
    slide: int
    reload: int
    attack: int
    running_attack: int
    swimming_attack: int = TORSO_SWIM
    can_zoom: int = 1


class _Weapon(NamedTuple):
    torso: _Torso
    magazine: int = 0
    reload_msec: int = 0
    modes: tuple[_Mode, ...] = ()
    loads_singly: bool = False  # a reload adds one round
    open_msec: int = 0  # how much longer the first of those takes


# raised, stand, run, crouched_walk, slide, reload, attack, running_attack
_KNIFE = _Torso(67, 67, 63, 69, 68, 56, 53, 53, swimming_attack=53)
_GRENADE = _Torso(67, 67, 63, 69, 68, 56, 52, 52)
_BOMB = _Torso(67, 67, 62, 69, 68, 57, 52, 52)
_PISTOL = _Torso(66, 66, 63, 69, 68, 56, 47, 59)
_MACHINE_PISTOL = _Torso(72, 66, 74, 69, 68, 57, 47, 59)
_SUBMACHINE_GUN = _Torso(72, 72, 74, 76, 71, 57, 73, 60)
_SHOTGUN = _Torso(72, 72, 74, 76, 71, 57, 51, 61, can_zoom=0)
_RIFLE = _Torso(65, 65, 62, 69, 68, 57, 48, 60)


def _single(shot_msec: int, recovery: int, recoil_msec: int = 0) -> tuple[_Mode, ...]:
    return (_Mode(SEMI_AUTOMATIC, shot_msec, 0, recoil_msec, recovery),)


def _automatic(shot_msec: int, recovery: int, recoil_msec: int) -> tuple[_Mode, ...]:
    return (_Mode(0, shot_msec, 0, recoil_msec, recovery),)


def _assault(
    shot_msec: int, recoil_msec: int, recovery: int, burst_msec: int, after_burst_msec: int
) -> tuple[_Mode, ...]:
    """Bursts of three, single shots and automatic fire."""
    single = _Mode(SEMI_AUTOMATIC, shot_msec, 800, recoil_msec, recovery)
    burst = single._replace(shot_msec=after_burst_msec, burst=3, burst_msec=burst_msec)
    return burst, single, single._replace(flags=0)


_BLOW = SEMI_AUTOMATIC | NO_AMMO | NO_RECOIL
_THROW = THROWN | NO_RECOIL
_HAND_GRENADE = _Weapon(_GRENADE, 2, 860, (_Mode(_THROW, 400),))
_NOTHING = _Weapon(_KNIFE)
# In the order of their numbers.
WEAPONS = {
    "none": _NOTHING,
    "knife": _Weapon(_KNIFE, 5, 400, (_Mode(_BLOW, 250, 1148), _Mode(_THROW, 200, 1148))),
    "Beretta": _Weapon(_PISTOL, 15, 1640, _single(120, 50)),
    "Desert Eagle": _Weapon(_PISTOL, 7, 3220, _single(120, 20)),
    "SPAS-12": _Weapon(_SHOTGUN, 8, 533, _single(350, 15), loads_singly=True, open_msec=533),
    "MP5K": _Weapon(
        _SUBMACHINE_GUN,
        30,
        2460,
        (_Mode(SEMI_AUTOMATIC, 100, 800, 130, 100, 3, 100), _Mode(0, 100, 800, 130, 100)),
    ),
    "UMP45": _Weapon(
        _SUBMACHINE_GUN,
        30,
        2650,
        (_Mode(SEMI_AUTOMATIC, 500, 800, 180, 80, 3, 50), _Mode(0, 150, 800, 140, 30)),
    ),
    "HK69": _Weapon(_RIFLE, 1, 2400, (_Mode(SEMI_AUTOMATIC | NO_RECOIL, 50, 769),) * 2, loads_singly=True),
    "LR300": _Weapon(_RIFLE, 30, 2450, _assault(120, 160, 50, 120, 120)),
    "G36": _Weapon(_RIFLE, 30, 2380, _assault(138, 175, 23, 130, 138)),
    "PSG1": _Weapon(_RIFLE, 8, 3000, _single(500, 10, 50)),
    "HE grenade": _HAND_GRENADE,
    "flash grenade": _HAND_GRENADE,
    "smoke grenade": _HAND_GRENADE,
    "SR8": _Weapon(_RIFLE, 5, 2870, _single(2100, 12)),
    "AK103": _Weapon(_RIFLE, 30, 3150, _assault(140, 155, 50, 140, 140)),
    "bomb": _Weapon(_BOMB, 1, 860, (_Mode(_BLOW, 3000),)),
    "Negev": _Weapon(_RIFLE, 90, 7000, _automatic(100, 100, 130)),
    "unused 18": _NOTHING,
    "M4A1": _Weapon(_RIFLE, 30, 2450, _assault(120, 160, 100, 120, 370)),
    "Glock": _Weapon(
        _PISTOL,
        12,
        2600,
        (_Mode(SEMI_AUTOMATIC, 420, 800, 180, 80, 3, 50), _Mode(SEMI_AUTOMATIC, 120, 800, 0, 50)),
    ),
    "Colt 1911": _Weapon(_PISTOL, 10, 2300, _single(120, 30)),
    "MAC-11": _Weapon(_MACHINE_PISTOL, 32, 1800, _automatic(75, 100, 130)),
    "FR-F1": _Weapon(_RIFLE, 6, 2870, _single(1180, 12)),
    "Benelli": _Weapon(_SHOTGUN, 5, 300, _single(450, 12, 15), loads_singly=True, open_msec=533),
    "P90": _Weapon(
        _SUBMACHINE_GUN,
        50,
        5000,
        (*_automatic(100, 85, 175), _Mode(SEMI_AUTOMATIC, 100, 0, 175, 90, 3, 100), *_single(138, 85, 175)),
    ),
    "Magnum": _Weapon(_PISTOL, 6, 4500, _single(360, 10)),
    "TOD-50": _Weapon(_RIFLE, 1, 2800, _automatic(1200, 28, 0)),
    "unused 28": _NOTHING,
    "kick": _Weapon(_KNIFE, modes=(_Mode(NO_AMMO | NO_RECOIL, 400),)),
    "thrown knife": _Weapon(_GRENADE, modes=(_Mode(NO_AMMO | NO_RECOIL, 400),)),
}
WEAPON_COUNT = len(WEAPONS)


class Mode(Struct):
    """A `_Mode`, for kernels. One that a weapon does not have is all zeros."""

    flags: int
    shot_msec: int
    select_msec: int
    recoil_msec: int
    recovery: int
    burst: int
    burst_msec: int


class Torso(Struct):
    """A `_Torso`, for kernels."""

    raised: int
    stand: int
    run: int
    crouched_walk: int
    slide: int
    reload: int
    attack: int
    running_attack: int
    swimming_attack: int
    can_zoom: int


class Weapon(Struct):
    """A `_Weapon`, for kernels."""

    torso: Torso
    magazine: int
    reload_msec: int
    loads_singly: int
    open_msec: int
    recoil: int  # that a shot adds
    mode_count: int
    modes: Annotated[Ptr[Mode], Inline(MAX_MODES)]


class WeaponTable(Struct):
    """Every weapon, by its number."""

    rows: Annotated[Ptr[Weapon], Inline(WEAPON_COUNT)]


MAX_RECOIL = 30000  # which a whole magazine reaches


def _in_order(struct: type[Struct], values: _Mode | _Torso) -> tuple[int, ...]:
    return tuple(getattr(values, name) for name in struct.__annotations__)


def weapon_table() -> Array:
    """Fill in a `WeaponTable`."""
    table = np.zeros((), WeaponTable.dtype)
    for row, weapon in zip(table["rows"], WEAPONS.values(), strict=True):
        row["torso"] = _in_order(Torso, weapon.torso)
        for name in ("magazine", "reload_msec", "loads_singly", "open_msec"):
            row[name] = getattr(weapon, name)
        row["recoil"] = weapon.magazine and MAX_RECOIL // weapon.magazine
        row["mode_count"] = len(weapon.modes)
        row["modes"][: len(weapon.modes)] = [_in_order(Mode, mode) for mode in weapon.modes]
    return table


def playable_slots(slots: Array) -> Array:
    """The slots, changed as little as need be so that the game could play each."""
    parts = np.ascontiguousarray(slots, "<i4").copy().view(np.uint8).reshape(*slots.shape, 4)
    parts[..., WEAPON_BYTE] %= WEAPON_COUNT
    parts[..., MODE_BYTE] %= MAX_MODES
    has_magazine = np.array([each.magazine > 0 for each in WEAPONS.values()])
    parts[..., [ROUNDS_BYTE, MODE_BYTE]] *= has_magazine[parts[..., [WEAPON_BYTE]]]
    return parts.view("<i4")[..., 0]


@inline
def byte_of(slot: int, byte: int) -> int:
    """One of the four numbers in a slot."""
    return slot >> 8 * byte & 255


@inline
def is_known(slot: int) -> bool:
    """Whether the table has a slot's weapon and mode."""
    return byte_of(slot, WEAPON_BYTE) < WEAPON_COUNT and byte_of(slot, MODE_BYTE) < MAX_MODES


@inline
def slot_at(ps: PlayerState, index: int) -> int:
    """A slot. A player who is left with NO_SLOT in hand holds the word before the first."""
    return ps.persistant[PERS_BEFORE_SLOTS] if index < 0 else ps.powerups[index]


@inline
def held(ps: PlayerState, byte: int) -> int:
    """One of the numbers of the slot in hand."""
    return byte_of(slot_at(ps, ps.weapon), byte)


@inline
def set_held(ps: PlayerState, byte: int, value: int) -> None:
    """Change one of the numbers of the slot in hand, modulo 256."""
    slot = slot_at(ps, ps.weapon) & ~(255 << 8 * byte) | (value & 255) << 8 * byte
    if ps.weapon < 0:
        ps.persistant[PERS_BEFORE_SLOTS] = slot
    else:
        ps.powerups[ps.weapon] = slot


@inline
def find_slot(ps: PlayerState, weapon: int) -> int:
    """The index of the first slot that has this weapon, or NO_SLOT."""
    for index in range(SLOTS):
        if byte_of(ps.powerups[index], WEAPON_BYTE) == weapon:
            return index
    return NO_SLOT
