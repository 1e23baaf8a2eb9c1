"""Shots, bursts, throws and recoil."""

from verimove.arithmetic import wrap
from verimove.compiled import apart, inline
from verimove.layouts import PlayerState
from verimove.movement.quake3.context import add_event
from verimove.movement.quake3.hooks import reproduces
from verimove.movement.urban_terror import codes
from verimove.movement.urban_terror import weapon_table as table
from verimove.movement.urban_terror.animation import animate_shot
from verimove.movement.urban_terror.codes import STAT_BURST, STAT_RECOIL, STAT_RECOIL_MSEC
from verimove.movement.urban_terror.context import (
    UrtContext,
    clear_flag,
    has_flag,
    held_mode,
    held_weapon,
    set_flag,
)
from verimove.movement.urban_terror.weapon_table import ROUNDS_BYTE, WEAPON_BYTE, Mode, held, set_held

_EMPTY_MSEC = 500


@inline
def rest(ps: PlayerState) -> None:
    """Make the weapon ready, and forget any time that it has overshot."""
    ps.weaponTime = 0
    ps.weaponstate = codes.WEAPON_READY


@inline
def clear_recoil(ps: PlayerState) -> None:
    """Steady the weapon at once."""
    ps.stats[STAT_RECOIL] = 0
    ps.stats[STAT_RECOIL_MSEC] = 0


@inline
@reproduces("PM_Recoil")
def fade_recoil(pm: UrtContext, mode: Mode) -> None:
    """The recoil stays for a while after a shot, and then falls steadily."""
    stats = pm.ps.stats
    stats[STAT_RECOIL_MSEC] = max(wrap(stats[STAT_RECOIL_MSEC] - pm.msec, 32), 0)
    if stats[STAT_RECOIL_MSEC] == 0:
        stats[STAT_RECOIL] -= mode.recovery * pm.msec
    stats[STAT_RECOIL] = max(stats[STAT_RECOIL], 0)


@inline
@reproduces("PM_Recoil")
def _add_recoil(pm: UrtContext, mode: Mode) -> None:
    stats = pm.ps.stats
    if mode.flags & table.NO_RECOIL:
        stats[codes.STAT_EVENT_AMOUNT] = 0
        clear_recoil(pm.ps)
        return
    weapon = held_weapon(pm)
    if weapon.magazine == 0:  # the game divides by it
        pm.is_playable = False
    stats[codes.STAT_EVENT_AMOUNT] = stats[STAT_RECOIL]
    stats[STAT_RECOIL] = min(wrap(stats[STAT_RECOIL] + weapon.recoil, 32), table.MAX_RECOIL)
    stats[STAT_RECOIL_MSEC] = mode.recoil_msec


@inline
def _has_ammo(pm: UrtContext) -> bool:
    return held_mode(pm).flags & table.NO_AMMO != 0 or held(pm.ps, ROUNDS_BYTE) > 0


@inline
def _count_shot(ps: PlayerState, mode: Mode) -> int:
    """Start or go on with any burst, and return the time until the next shot."""
    if ps.stats[STAT_BURST] == 0:
        ps.stats[STAT_BURST] = mode.burst
    left = ps.stats[STAT_BURST]
    if left > 0:
        ps.stats[STAT_BURST] = left - 1
    return mode.burst_msec if left > 1 else mode.shot_msec


@apart
def _fire(pm: UrtContext, mode: Mode) -> None:
    """After its last round, a weapon is free at once."""
    ps = pm.ps
    if not _has_ammo(pm):
        ps.stats[STAT_BURST] = 0
        ps.weaponTime += _EMPTY_MSEC
        add_event(ps, codes.EV_NOAMMO)
        return
    if held(ps, ROUNDS_BYTE) > 0 and not mode.flags & table.NO_AMMO:
        set_held(ps, ROUNDS_BYTE, held(ps, ROUNDS_BYTE) - 1)
    animate_shot(pm)
    pm.has_fired = True
    ps.weaponstate = codes.WEAPON_FIRING
    msec = _count_shot(ps, mode)
    _add_recoil(pm, mode)
    if held(ps, ROUNDS_BYTE) > 0 or held(ps, WEAPON_BYTE) == codes.WP_TOD50:
        ps.weaponTime += msec


@apart
def _arm_or_throw(pm: UrtContext, mode: Mode) -> None:
    """Asking for another weapon counts as letting go of a flash grenade, and holds back an HE grenade."""
    ps = pm.ps
    number = held(ps, WEAPON_BYTE)
    attacks = pm.buttons & codes.BUTTON_ATTACK != 0
    is_put_away = number in (codes.WP_HE_GRENADE, codes.WP_FLASH_GRENADE) and number != pm.weapon
    is_armed = has_flag(ps, codes.SF_GRENADE_ARMED)
    if not _has_ammo(pm):
        rest(ps)
    elif attacks and not is_put_away:
        if not is_armed:
            set_flag(ps, codes.SF_GRENADE_ARMED | codes.SF_ATTACK_HELD)
            ps.weaponTime = held_weapon(pm).reload_msec
            add_event(ps, codes.EV_ARM_GRENADE)
        elif not has_flag(ps, codes.SF_ATTACK_HELD):  # the button came up and went down again meanwhile
            _throw(pm, mode)
    elif is_armed and not (attacks and number == codes.WP_HE_GRENADE):
        _throw(pm, mode)
    else:
        rest(ps)


@inline
def _throw(pm: UrtContext, mode: Mode) -> None:
    clear_flag(pm.ps, codes.SF_GRENADE_ARMED)
    _fire(pm, mode)


@inline
@reproduces("PM_FireWeapon")
def follow_trigger(pm: UrtContext, mode: Mode) -> None:
    """For a weapon that is ready: fire it if the button is down, or if a burst is not over."""
    ps = pm.ps
    if mode.flags & table.THROWN:
        _arm_or_throw(pm, mode)
    elif ps.stats[STAT_BURST]:
        _fire(pm, mode)
    elif pm.buttons & codes.BUTTON_ATTACK:
        set_flag(ps, codes.SF_ATTACK_HELD)
        _fire(pm, mode)
    else:
        rest(ps)
