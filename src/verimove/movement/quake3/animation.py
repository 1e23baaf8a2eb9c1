"""Animations, footsteps and splashes. None of them moves the player."""

from verimove.arithmetic import less, truncate
from verimove.compiled import inline
from verimove.layouts import ENTITY_NONE, SURF_METALSTEPS, SURF_NOSTEPS, PlayerState
from verimove.lowlevel.vectors import f32, sqrt
from verimove.movement.quake3 import codes
from verimove.movement.quake3.mover import Mover, add_event

_GESTURE_MSEC = 34 * 66 + 50
# By forward then right, each -, 0, +: the eighth of a turn that the legs point in.
_LEG_DIRECTIONS = (3, 4, 5, 2, -1, 6, 1, 0, 7)


@inline
def _restarted(current: int, animation: int) -> int:
    return ~current & codes.ANIM_TOGGLEBIT | animation


@inline
def start_torso(ps: PlayerState, animation: int) -> None:
    if ps.pm_type < codes.PM_DEAD:
        ps.torsoAnim = _restarted(ps.torsoAnim, animation)


@inline
def force_legs(ps: PlayerState, animation: int) -> None:
    ps.legsTimer = 0
    if ps.pm_type < codes.PM_DEAD:
        ps.legsAnim = _restarted(ps.legsAnim, animation)


@inline
def _continue_legs(ps: PlayerState, animation: int) -> None:
    if ps.legsAnim & ~codes.ANIM_TOGGLEBIT != animation and ps.legsTimer <= 0 and ps.pm_type < codes.PM_DEAD:
        ps.legsAnim = _restarted(ps.legsAnim, animation)


@inline
def standing_torso(ps: PlayerState) -> int:
    return codes.TORSO_STAND2 if ps.weapon == codes.WP_GAUNTLET else codes.TORSO_STAND


@inline
def rest_torso(ps: PlayerState) -> None:
    idle = ps.weaponstate == codes.WEAPON_READY and ps.torsoTimer <= 0
    if idle and ps.torsoAnim & ~codes.ANIM_TOGGLEBIT != standing_torso(ps):
        start_torso(ps, standing_torso(ps))


@inline
def leap(pm: Mover) -> None:
    if pm.forwardmove >= 0:
        force_legs(pm.ps, codes.LEGS_JUMP)
        pm.ps.pm_flags &= ~codes.PMF_BACKWARDS_JUMP
    else:
        force_legs(pm.ps, codes.LEGS_JUMPB)
        pm.ps.pm_flags |= codes.PMF_BACKWARDS_JUMP


@inline
def point_legs(pm: Mover) -> None:
    ps = pm.ps
    forward = pm.forwardmove
    right = pm.rightmove
    if forward or right:
        ps.movementDir = _LEG_DIRECTIONS[3 * ((forward >= 0) + (forward > 0)) + (right >= 0) + (right > 0)]
    else:  # legs that point sideways come to rest half turned
        ps.movementDir += int(ps.movementDir == 6) - int(ps.movementDir == 2)


@inline
def gesture(pm: Mover) -> None:
    if pm.buttons & codes.BUTTON_GESTURE and pm.ps.torsoTimer == 0:
        start_torso(pm.ps, codes.TORSO_GESTURE)
        pm.ps.torsoTimer = _GESTURE_MSEC
        add_event(pm.ps, codes.EV_TAUNT)


@inline
def footstep_event(pm: Mover) -> int:
    surface = pm.memory.ground.surface_flags
    if surface & SURF_NOSTEPS:
        return codes.EV_NONE
    return codes.EV_FOOTSTEP_METAL if surface & SURF_METALSTEPS else codes.EV_FOOTSTEP


@inline
def _stride(pm: Mover) -> None:
    ps = pm.ps
    back = ps.pm_flags & codes.PMF_BACKWARDS_RUN
    loud = False
    if ps.pm_flags & codes.PMF_DUCKED:
        pace = f32(0.5)
        legs = codes.LEGS_BACKCR if back else codes.LEGS_WALKCR
    elif pm.buttons & codes.BUTTON_WALKING:
        pace = f32(0.3)
        legs = codes.LEGS_BACKWALK if back else codes.LEGS_WALK
    else:
        pace = f32(0.4)
        legs = codes.LEGS_BACK if back else codes.LEGS_RUN
        loud = not pm.settings.no_footsteps
    _continue_legs(ps, legs)
    before = ps.bobCycle
    ps.bobCycle = truncate(f32(before) + pace * f32(pm.msec)) & 255
    if ((before + 64) ^ (ps.bobCycle + 64)) & 128:  # a foot came down
        if pm.waterlevel == 0 and loud:
            add_event(ps, footstep_event(pm))
        elif 0 < pm.waterlevel < 3:
            add_event(ps, codes.EV_FOOTSPLASH if pm.waterlevel == 1 else codes.EV_SWIM)


@inline
def move_legs(pm: Mover) -> None:
    ps = pm.ps
    pm.xyspeed = sqrt(pm.velocity.x * pm.velocity.x + pm.velocity.y * pm.velocity.y)
    if ps.groundEntityNum == ENTITY_NONE:
        if ps.powerups[codes.PW_INVULNERABILITY]:
            _continue_legs(ps, codes.LEGS_IDLECR)
        if pm.waterlevel > 1:
            _continue_legs(ps, codes.LEGS_SWIM)
    elif pm.forwardmove or pm.rightmove:
        _stride(pm)
    elif less(pm.xyspeed, f32(5)):
        ps.bobCycle = 0
        _continue_legs(ps, codes.LEGS_IDLECR if ps.pm_flags & codes.PMF_DUCKED else codes.LEGS_IDLE)


@inline
def splash(ps: PlayerState, was: int, now: int) -> None:
    """The events of a change in the water level."""
    if was != now:
        if was == 0 or now == 0:
            add_event(ps, codes.EV_WATER_TOUCH if now else codes.EV_WATER_LEAVE)
        if was == 3 or now == 3:
            add_event(ps, codes.EV_WATER_UNDER if now == 3 else codes.EV_WATER_CLEAR)
