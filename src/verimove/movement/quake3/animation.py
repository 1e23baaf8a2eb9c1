"""Animations, `PM_Footsteps` and `PM_WaterEvents`. None of them moves the player."""

from verimove.arithmetic import less, truncate
from verimove.compiled import inline
from verimove.layouts import ENTITY_NONE, SURF_METALSTEPS, SURF_NOSTEPS, PlayerState
from verimove.lowlevel.vectors import f32, sqrt
from verimove.movement.quake3 import codes
from verimove.movement.quake3.context import PmoveContext, Quake3Context, add_event
from verimove.movement.quake3.hooks import reproduces

_GESTURE_MSEC = 34 * 66 + 50
# The eighth of a turn that the legs point in. Each row of three is for the keys left, none and right, and
# the rows are for backward, none and forward.
_LEG_DIRECTIONS = (3, 4, 5, 2, -1, 6, 1, 0, 7)


@inline
def _restarted(current: int, animation: int) -> int:
    """An animation's number with the toggle bit flipped, by which a client sees that it starts afresh."""
    return ~current & codes.ANIM_TOGGLEBIT | animation


@inline
@reproduces("PM_StartTorsoAnim")
def start_torso_anim(ps: PlayerState, animation: int) -> None:
    """`PM_StartTorsoAnim`: start an animation of a living player's torso."""
    if ps.pm_type < codes.PM_DEAD:
        ps.torsoAnim = _restarted(ps.torsoAnim, animation)


@inline
@reproduces("PM_ForceLegsAnim")
def force_legs_anim(ps: PlayerState, animation: int) -> None:
    """`PM_ForceLegsAnim`: start an animation of a living player's legs, whatever they were doing."""
    ps.legsTimer = 0
    if ps.pm_type < codes.PM_DEAD:
        ps.legsAnim = _restarted(ps.legsAnim, animation)


@inline
@reproduces("PM_ContinueLegsAnim")
def continue_legs_anim(ps: PlayerState, animation: int) -> None:
    """`PM_ContinueLegsAnim`: start an animation, unless it is playing or a timed one is."""
    if ps.legsAnim & ~codes.ANIM_TOGGLEBIT != animation and ps.legsTimer <= 0 and ps.pm_type < codes.PM_DEAD:
        ps.legsAnim = _restarted(ps.legsAnim, animation)


@inline
def standing_torso(ps: PlayerState) -> int:
    """The torso's animation at rest, as `PM_TorsoAnimation` and `PM_Weapon` choose it."""
    return codes.TORSO_STAND2 if ps.weapon == codes.WP_GAUNTLET else codes.TORSO_STAND


@inline
@reproduces("PM_ContinueTorsoAnim")
def continue_torso_anim(ps: PlayerState, animation: int) -> None:
    """`PM_ContinueTorsoAnim`: start an animation, unless it is playing or a timed one is."""
    if ps.torsoTimer <= 0 and ps.torsoAnim & ~codes.ANIM_TOGGLEBIT != animation:
        start_torso_anim(ps, animation)


@inline
@reproduces("PM_TorsoAnimation")
def torso_animation(ps: PlayerState) -> None:
    """`PM_TorsoAnimation`: bring the torso to rest while the weapon is idle."""
    if ps.weaponstate == codes.WEAPON_READY:
        continue_torso_anim(ps, standing_torso(ps))


@inline
def force_jump_anim(pm: PmoveContext) -> None:
    """Start the legs' jump, as `PM_CheckJump`, `PM_GroundTrace` and `PM_GroundTraceMissed` all do."""
    if pm.forwardmove >= 0:
        force_legs_anim(pm.ps, codes.LEGS_JUMP)
        pm.ps.pm_flags &= ~codes.PMF_BACKWARDS_JUMP
    else:
        force_legs_anim(pm.ps, codes.LEGS_JUMPB)
        pm.ps.pm_flags |= codes.PMF_BACKWARDS_JUMP


@inline
@reproduces("PM_SetMovementDir")
def set_movement_dir(pm: PmoveContext) -> None:
    """`PM_SetMovementDir`: point the legs along the keys. Legs that point sideways rest half turned."""
    ps = pm.ps
    forward = pm.forwardmove
    right = pm.rightmove
    if forward or right:
        row = 1 if forward >= 0 else 0
        if forward > 0:
            row = 2
        column = 1 if right >= 0 else 0
        if right > 0:
            column = 2
        ps.movementDir = _LEG_DIRECTIONS[3 * row + column]
    elif ps.movementDir == 6:
        ps.movementDir += 1
    elif ps.movementDir == 2:
        ps.movementDir -= 1


@inline
@reproduces("PM_Animate")
def animate(pm: PmoveContext) -> None:
    """`PM_Animate`: taunt if that button is down."""
    if pm.buttons & codes.BUTTON_GESTURE and pm.ps.torsoTimer == 0:
        start_torso_anim(pm.ps, codes.TORSO_GESTURE)
        pm.ps.torsoTimer = _GESTURE_MSEC
        add_event(pm.ps, codes.EV_TAUNT)


@inline
@reproduces("PM_FootstepForSurface")
def footstep_for_surface(pm: PmoveContext) -> int:
    """`PM_FootstepForSurface`: the event of a footstep on the present ground."""
    surface = pm.cache.ground.surface_flags
    if surface & SURF_NOSTEPS:
        return codes.EV_NONE
    return codes.EV_FOOTSTEP_METAL if surface & SURF_METALSTEPS else codes.EV_FOOTSTEP


@inline
def advance_bob_cycle(pm: PmoveContext, bob_per_msec: float) -> bool:
    """Return whether a foot came down. The cycle runs from 0 to 255, and one does at 64 and at 192."""
    before = pm.ps.bobCycle
    pm.ps.bobCycle = truncate(f32(before) + bob_per_msec * f32(pm.msec)) & 255
    return ((before + 64) ^ (pm.ps.bobCycle + 64)) & 128 != 0


@inline
def horizontal_speed(pm: PmoveContext) -> float:
    """The length of the velocity's x and y."""
    return sqrt(pm.velocity.x * pm.velocity.x + pm.velocity.y * pm.velocity.y)


@inline
def _stride(pm: Quake3Context) -> None:
    """The part of `PM_Footsteps` for a player on the ground with a key down."""
    ps = pm.ps
    back = ps.pm_flags & codes.PMF_BACKWARDS_RUN
    audible = False
    if ps.pm_flags & codes.PMF_DUCKED:
        bob_per_msec = f32(0.5)
        legs = codes.LEGS_BACKCR if back else codes.LEGS_WALKCR
    elif pm.buttons & codes.BUTTON_WALKING:
        bob_per_msec = f32(0.3)
        legs = codes.LEGS_BACKWALK if back else codes.LEGS_WALK
    else:
        bob_per_msec = f32(0.4)
        legs = codes.LEGS_BACK if back else codes.LEGS_RUN
        audible = not pm.no_footsteps
    continue_legs_anim(ps, legs)
    if advance_bob_cycle(pm, bob_per_msec):
        if pm.waterlevel == 0 and audible:
            add_event(ps, footstep_for_surface(pm))
        elif 0 < pm.waterlevel < 3:
            add_event(ps, codes.EV_FOOTSPLASH if pm.waterlevel == 1 else codes.EV_SWIM)


@inline
@reproduces("PM_Footsteps")
def footsteps(pm: Quake3Context) -> None:
    """`PM_Footsteps`: measure `xyspeed`, animate the legs, and add the events of footsteps."""
    ps = pm.ps
    pm.xyspeed = horizontal_speed(pm)
    if ps.groundEntityNum == ENTITY_NONE:
        if ps.powerups[codes.PW_INVULNERABILITY]:
            continue_legs_anim(ps, codes.LEGS_IDLECR)
        if pm.waterlevel > 1:
            continue_legs_anim(ps, codes.LEGS_SWIM)
    elif pm.forwardmove or pm.rightmove:
        _stride(pm)
    elif less(pm.xyspeed, f32(5)):
        ps.bobCycle = 0
        continue_legs_anim(ps, codes.LEGS_IDLECR if ps.pm_flags & codes.PMF_DUCKED else codes.LEGS_IDLE)


@inline
@reproduces("PM_WaterEvents")
def water_events(ps: PlayerState, was: int, now: int) -> None:
    """`PM_WaterEvents`: add the events of a change in the water level."""
    if was != now:
        if was == 0 or now == 0:
            add_event(ps, codes.EV_WATER_TOUCH if now else codes.EV_WATER_LEAVE)
        if was == 3 or now == 3:
            add_event(ps, codes.EV_WATER_UNDER if now == 3 else codes.EV_WATER_CLEAR)
