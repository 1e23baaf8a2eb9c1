"""`PM_Weapon`: what the hands do in a step. Nothing here moves the player.

`weaponTime` is how long the hands are still busy, with a shot, a reload, a change or a bandage.
"""

from verimove.arithmetic import halved
from verimove.compiled import apart, inline
from verimove.layouts import PlayerState
from verimove.lowlevel.pointers import local
from verimove.lowlevel.vectors import f32, with_z
from verimove.maps.collision import TraceHit
from verimove.movement.quake3.context import add_event, add_event_with
from verimove.movement.quake3.hooks import reproduces
from verimove.movement.urban_terror import codes, firing
from verimove.movement.urban_terror import weapon_table as table
from verimove.movement.urban_terror.animation import aim_torso, force_torso_anim, start_torso_anim
from verimove.movement.urban_terror.context import (
    UrtContext,
    clear_flag,
    finds_body,
    has_flag,
    has_item,
    held_mode,
    held_weapon,
    set_flag,
)
from verimove.movement.urban_terror.weapon_table import (
    MODE_BYTE,
    ROUNDS_BYTE,
    SPARES_BYTE,
    WEAPON_BYTE,
    Mode,
    held,
    set_held,
)

_DROP_MSEC = 300
_RAISE_MSEC = 250
_DELAY_MSEC = 300
_BANDAGE_MSEC = 1000
_HEAL_MSEC = 1500
_MEDKIT_HEAL_MSEC = 750


@inline
def delay_weapon(ps: PlayerState) -> None:
    """Keep the hands busy for a moment longer, as after a climb or a bandage."""
    ps.weaponTime = max(ps.weaponTime, _DELAY_MSEC)


@inline
def _is_climbing(ps: PlayerState) -> bool:
    return ps.pm_flags & codes.PMF_HEAD_ON_LADDER != 0 or has_flag(ps, codes.SF_ON_LEDGE)


# Reloading.


@apart
@reproduces("PM_Reload")
def _begin_reload(pm: UrtContext, is_first_round: bool) -> None:
    ps = pm.ps
    weapon = held_weapon(pm)
    number = held(ps, WEAPON_BYTE)
    rounds = held(ps, ROUNDS_BYTE)
    if number in (codes.WP_SR8, codes.WP_FRF1) and rounds > 0 and ps.weaponstate != codes.WEAPON_READY:
        return  # the bolt is being worked
    if number == codes.WP_NONE or rounds == weapon.magazine or held(ps, SPARES_BYTE) == 0:
        return
    if _is_climbing(ps) or has_flag(ps, codes.SF_RELOADING) or ps.weaponstate == codes.WEAPON_DROPPING:
        return
    set_flag(ps, codes.SF_RELOADING)
    ps.weaponTime = weapon.reload_msec + (weapon.open_msec if is_first_round else 0)
    force_torso_anim(ps, weapon.torso.reload)
    add_event(ps, codes.EV_RELOAD)


@inline
@reproduces("PM_Reload")
def _finish_reload(pm: UrtContext) -> None:
    """Load a magazine or one round, and go on with the next if the button is still down."""
    ps = pm.ps
    weapon = held_weapon(pm)
    set_held(ps, ROUNDS_BYTE, held(ps, ROUNDS_BYTE) + 1 if weapon.loads_singly else weapon.magazine)
    set_held(ps, SPARES_BYTE, held(ps, SPARES_BYTE) - 1)
    ps.stats[codes.STAT_BURST] = 0
    clear_flag(ps, codes.SF_RELOADING)
    if pm.buttons & codes.BUTTON_RELOAD:
        _begin_reload(pm, False)


# Bandaging.


@inline
def _heal_whoever_is_ahead(pm: UrtContext) -> None:
    ps = pm.ps
    start = with_z(pm.origin, pm.origin.z + f32(halved(ps.viewheight)))
    if finds_body(pm, local(TraceHit), start, start + pm.forward * f32(64)):
        set_flag(ps, codes.SF_HEALING)
        has_medkit = ps.stats[codes.STAT_HEALTH] > 0 and has_item(ps, codes.ITEM_MEDKIT)
        ps.weaponTime = _MEDKIT_HEAL_MSEC if has_medkit else _HEAL_MSEC
        force_torso_anim(ps, codes.TORSO_BANDAGE)
        add_event(ps, codes.EV_HEAL)


@apart
@reproduces("PM_Bandage")
def _begin_bandage(pm: UrtContext) -> None:
    """A player's own wounds come first."""
    ps = pm.ps
    if ps.weaponstate != codes.WEAPON_READY or ps.weaponTime > 0 or _is_climbing(ps):
        return
    if has_flag(ps, codes.SF_HEALING | codes.SF_BANDAGING):
        return
    if not has_flag(ps, codes.SF_WOUNDED):
        _heal_whoever_is_ahead(pm)
        return
    set_flag(ps, codes.SF_BANDAGING)
    clear_flag(ps, codes.SF_RELOADING)
    ps.weaponTime = _BANDAGE_MSEC
    force_torso_anim(ps, codes.TORSO_BANDAGE)
    add_event(ps, codes.EV_BANDAGE)


@inline
@reproduces("PM_Bandage")
def _goes_on_bandaging(pm: UrtContext) -> bool:
    """It ends once the game has healed the wounds. Attack ends it early, but not before its time is up."""
    ps = pm.ps
    attacks = pm.buttons & codes.BUTTON_ATTACK != 0
    if (attacks and ps.weaponTime > 0) or (not attacks and has_flag(ps, codes.SF_WOUNDED)):
        return True
    clear_flag(ps, codes.SF_BANDAGING)
    delay_weapon(ps)
    return False


# Changing the weapon and its mode.


@apart
@reproduces("PM_BeginWeaponChange")
def _begin_weapon_change(pm: UrtContext) -> None:
    """`PM_BeginWeaponChange`: start to lower the weapon, if the player has the one that the command names."""
    ps = pm.ps
    number = held(ps, WEAPON_BYTE)
    is_firing = ps.weaponstate == codes.WEAPON_FIRING and not has_flag(ps, codes.SF_RELOADING)
    if (is_firing and held(ps, ROUNDS_BYTE) > 0) or (number == codes.WP_TOD50 and ps.weaponTime > 0):
        return
    if ps.weaponstate == codes.WEAPON_DROPPING or has_flag(ps, codes.SF_HEALING):
        return
    if table.find_slot(ps, pm.weapon) == table.NO_SLOT:
        return
    ps.weaponstate = codes.WEAPON_DROPPING
    ps.weaponTime = 0 if number == codes.WP_NONE else _DROP_MSEC
    ps.stats[codes.STAT_BURST] = 0
    firing.clear_recoil(ps)
    clear_flag(ps, codes.SF_GRENADE_ARMED | codes.SF_RELOADING | codes.SF_BANDAGING)
    force_torso_anim(ps, codes.TORSO_DROP)
    add_event_with(ps, codes.EV_CHANGE_WEAPON, 0)


@apart
@reproduces("PM_FinishWeaponChange")
def _finish_weapon_change(pm: UrtContext) -> None:
    """`PM_FinishWeaponChange`: start to raise the weapon that the command names, or else the knife."""
    ps = pm.ps
    index = table.find_slot(ps, pm.weapon)
    if index == table.NO_SLOT:
        index = table.find_slot(ps, codes.WP_KNIFE)
    if not table.is_known(table.slot_at(ps, index)):
        pm.is_playable = False
        return
    ps.weapon = index
    ps.weaponstate = codes.WEAPON_RAISING
    ps.weaponTime += _RAISE_MSEC
    start_torso_anim(ps, codes.TORSO_RAISE)
    add_event_with(ps, codes.EV_CHANGE_WEAPON, 1)


@inline
def _wants_next_mode(pm: UrtContext) -> bool:
    """The last knife cannot be thrown, so it goes back to slashing by itself."""
    ps = pm.ps
    number = held(ps, WEAPON_BYTE)
    mode = held(ps, MODE_BYTE)
    if number == codes.WP_KNIFE and held(ps, ROUNDS_BYTE) == 1:
        return mode != 0
    if not pm.buttons & codes.BUTTON_MODE or number == codes.WP_NONE:
        return False
    is_grenade = codes.WP_HE_GRENADE <= number <= codes.WP_SMOKE_GRENADE
    return not (is_grenade and mode == 1 and has_flag(ps, codes.SF_ATTACK_HELD))


@inline
@reproduces("PM_WeaponMode")
def _change_mode(pm: UrtContext) -> None:
    ps = pm.ps
    if has_flag(ps, codes.SF_MODE_HELD):
        if not pm.buttons & codes.BUTTON_MODE:
            clear_flag(ps, codes.SF_MODE_HELD)
        return
    if not _wants_next_mode(pm) or ps.weaponTime > 0 or has_flag(ps, codes.SF_ON_LEDGE | codes.SF_RELOADING):
        return
    mode = held(ps, MODE_BYTE)
    next_mode = mode + 1 if mode + 1 < held_weapon(pm).mode_count else 0
    if next_mode != mode:
        set_flag(ps, codes.SF_MODE_HELD)
        set_held(ps, MODE_BYTE, next_mode)
        ps.weaponTime = held_mode(pm).select_msec
        pm.previous_mode = mode


# A step.


@inline
@reproduces("PM_Use")
def _use(pm: UrtContext) -> None:
    """Send an event when the button for doors and switches goes down."""
    if not pm.buttons & codes.BUTTON_USE:
        clear_flag(pm.ps, codes.SF_USE_HELD)
    elif not has_flag(pm.ps, codes.SF_USE_HELD):
        set_flag(pm.ps, codes.SF_USE_HELD)
        add_event(pm.ps, codes.EV_USE)


@inline
def _has_free_hands(pm: UrtContext) -> bool:
    """Whether the hands can start something new in this step."""
    ps = pm.ps
    if has_flag(ps, codes.SF_ATTACK_HELD):
        if ps.pm_flags & codes.PMF_HEAD_ON_LADDER:
            clear_flag(ps, codes.SF_ATTACK_HELD | codes.SF_GRENADE_ARMED)
            ps.weaponstate = codes.WEAPON_DROPPING
            return False
        if has_flag(ps, codes.SF_ROOTED):
            return False
    if _is_climbing(ps):
        return False
    if has_flag(ps, codes.SF_WEAPON_HELD_BACK):
        delay_weapon(ps)
    if has_flag(ps, codes.SF_BANDAGING) and _goes_on_bandaging(pm):
        return False
    return ps.weaponTime <= 0


@inline
def _next_action(pm: UrtContext, mode: Mode) -> None:
    """Finish what the hands were doing, or else fire."""
    ps = pm.ps
    if held(ps, WEAPON_BYTE) == codes.WP_TOD50:  # which never runs out
        set_held(ps, ROUNDS_BYTE, held_weapon(pm).magazine)
    if (
        has_flag(ps, codes.SF_ATTACK_HELD)
        and mode.flags & table.SEMI_AUTOMATIC
        and ps.stats[codes.STAT_BURST] <= 0
    ):
        firing.rest(ps)
    elif has_flag(ps, codes.SF_HEALING):
        clear_flag(ps, codes.SF_HEALING)
        if pm.buttons & codes.BUTTON_BANDAGE:
            _begin_bandage(pm)
    elif has_flag(ps, codes.SF_RELOADING):
        _finish_reload(pm)
    elif ps.weaponstate == codes.WEAPON_DROPPING:
        _finish_weapon_change(pm)
    elif ps.weaponstate == codes.WEAPON_RAISING:
        ps.weaponstate = codes.WEAPON_READY
        aim_torso(pm, held_weapon(pm).torso.raised)
    elif not (pm.settings.pmove_232 or pm.settings.pmove_36):
        firing.follow_trigger(pm, mode)


@inline
@reproduces("PM_Weapon")
def update_weapon(pm: UrtContext) -> None:
    """`PM_Weapon`: do what the buttons ask of the hands. Even the dead can start a reload or a bandage."""
    ps = pm.ps
    if pm.buttons & codes.BUTTON_RELOAD:
        _begin_reload(pm, True)
    if pm.buttons & codes.BUTTON_BANDAGE:
        _begin_bandage(pm)
    if not pm.buttons & codes.BUTTON_ATTACK:
        clear_flag(ps, codes.SF_ATTACK_HELD)
    if ps.pm_flags & codes.PMF_RESPAWNED or ps.stats[codes.STAT_HEALTH] <= 0:
        return
    _use(pm)
    if ps.weaponTime > 0:
        ps.weaponTime -= pm.msec
    mode = held_mode(pm)  # a shot in this step has the mode from before any change
    firing.fade_recoil(pm, mode)
    _change_mode(pm)
    if codes.WP_NONE < pm.weapon <= codes.WP_TOD50 and pm.weapon != held(ps, WEAPON_BYTE):
        _begin_weapon_change(pm)
    if _has_free_hands(pm):
        _next_action(pm, mode)
