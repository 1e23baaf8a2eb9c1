"""`PM_Weapon`: using items, changing weapons, and the time between shots."""

from verimove.arithmetic import wrap
from verimove.compiled import inline, kernel
from verimove.layouts import PlayerState
from verimove.lowlevel.vectors import f32
from verimove.movement.quake3 import codes
from verimove.movement.quake3.animation import standing_torso, start_torso_anim
from verimove.movement.quake3.context import Quake3Context, add_event
from verimove.movement.quake3.hooks import reproduces

AMMO_SLOTS = 16
# The tag of each entry in the game's list of items: nothing, armour and health, weapons, ammunition,
# holdables, powerups and flags. Using an item gives the event EV_USE_ITEM0 + its tag, whatever its kind.
ITEM_TAGS = (
    (0,) * 8 + (1, 3, 2, 4, 5, 6, 7, 8, 9, 10) + (3, 2, 4, 8, 6, 5, 7, 9) + (1, 2) + tuple(range(1, 9))
)
_MEDKIT = 2
_RELOAD_MSEC = (400, 400, 100, 1000, 800, 800, 50, 1500, 100, 200) + (400,) * 6  # by weapon
_DROP_MSEC = 200
_RAISE_MSEC = 250
_EMPTY_MSEC = 500


@inline
def _owns(ps: PlayerState, weapon: int) -> bool:
    return codes.WP_NONE < weapon < codes.WP_NUM_WEAPONS and ps.stats[codes.STAT_WEAPONS] >> weapon & 1 != 0


@kernel
def _use_item(ps: PlayerState) -> None:
    """Part of `PM_Weapon`: use the holdable item, unless it is a medkit and the player needs none."""
    tag = ITEM_TAGS[ps.stats[codes.STAT_HOLDABLE_ITEM]]
    if tag != _MEDKIT or ps.stats[codes.STAT_HEALTH] < wrap(ps.stats[codes.STAT_MAX_HEALTH] + 25, 32):
        ps.pm_flags |= codes.PMF_USE_ITEM_HELD
        add_event(ps, codes.EV_USE_ITEM0 + tag)
        ps.stats[codes.STAT_HOLDABLE_ITEM] = 0


@inline
def _set_weaponstate(ps: PlayerState, state: int, msec: int, animation: int) -> None:
    ps.weaponstate = state
    ps.weaponTime += msec
    start_torso_anim(ps, animation)


@inline
@reproduces("PM_BeginWeaponChange")
def _begin_weapon_change(pm: Quake3Context) -> None:
    """`PM_BeginWeaponChange`: start to lower the weapon, if the player owns the new one."""
    ps = pm.ps
    if _owns(ps, pm.weapon) and ps.weaponstate != codes.WEAPON_DROPPING:
        add_event(ps, codes.EV_CHANGE_WEAPON)
        _set_weaponstate(ps, codes.WEAPON_DROPPING, _DROP_MSEC, codes.TORSO_DROP)


@inline
@reproduces("PM_FinishWeaponChange")
def _finish_weapon_change(pm: Quake3Context) -> None:
    """`PM_FinishWeaponChange`: start to raise the weapon that the command names."""
    ps = pm.ps
    ps.weapon = pm.weapon if _owns(ps, pm.weapon) else codes.WP_NONE
    _set_weaponstate(ps, codes.WEAPON_RAISING, _RAISE_MSEC, codes.TORSO_RAISE)


@kernel
def _fire(ps: PlayerState) -> None:
    """The end of `PM_Weapon`: spend a round, and wait for the next shot."""
    ammo = ps.ammo[ps.weapon]
    msec = _RELOAD_MSEC[ps.weapon]
    if ammo == 0:
        msec = _EMPTY_MSEC
    elif ps.powerups[codes.PW_HASTE]:
        msec = int(f32(msec) / f32(1.3))
    if ammo not in (0, -1):  # -1 never runs out
        ps.ammo[ps.weapon] = ammo - 1
    add_event(ps, codes.EV_FIRE_WEAPON if ammo else codes.EV_NOAMMO)
    animation = codes.TORSO_ATTACK2 if ps.weapon == codes.WP_GAUNTLET else codes.TORSO_ATTACK
    _set_weaponstate(ps, codes.WEAPON_FIRING, msec, animation)


@inline
def _next_weaponstate(pm: Quake3Context) -> None:
    """The part of `PM_Weapon` that runs once `weaponTime` has run out."""
    ps = pm.ps
    if ps.weaponstate == codes.WEAPON_DROPPING:
        _finish_weapon_change(pm)
    elif ps.weaponstate == codes.WEAPON_RAISING:
        _set_weaponstate(ps, codes.WEAPON_READY, 0, standing_torso(ps))
    elif pm.buttons & codes.BUTTON_ATTACK and (ps.weapon != codes.WP_GAUNTLET or pm.gauntlet_hit):
        _fire(ps)
    else:
        ps.weaponTime = 0
        ps.weaponstate = codes.WEAPON_READY


@inline
@reproduces("PM_Weapon")
def update_weapon(pm: Quake3Context) -> None:
    """`PM_Weapon`: use an item, change the weapon or fire it, as the command asks."""
    ps = pm.ps
    if ps.pm_flags & codes.PMF_RESPAWNED or ps.persistant[codes.PERS_TEAM] == codes.TEAM_SPECTATOR:
        return
    if ps.stats[codes.STAT_HEALTH] <= 0:
        ps.weapon = codes.WP_NONE
        return
    if not pm.buttons & codes.BUTTON_USE_HOLDABLE:
        ps.pm_flags &= ~codes.PMF_USE_ITEM_HELD
    elif not ps.pm_flags & codes.PMF_USE_ITEM_HELD:
        _use_item(ps)
        return
    if ps.weaponTime > 0:
        ps.weaponTime -= pm.msec
    if ps.weapon != pm.weapon:
        mid_shot = ps.weaponTime > 0 and ps.weaponstate == codes.WEAPON_FIRING
        if not mid_shot:
            _begin_weapon_change(pm)
    if ps.weaponTime <= 0:
        _next_weaponstate(pm)
