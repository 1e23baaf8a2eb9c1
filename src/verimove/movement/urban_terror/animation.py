"""Animations, footsteps and water events.

The legs are not only for show: their timer delays a change of posture, and swimming shrinks the box.
"""

from verimove.arithmetic import less
from verimove.compiled import inline
from verimove.layouts import ENTITY_NONE, SURF_NOSTEPS, PlayerState
from verimove.lowlevel.vectors import f32
from verimove.movement.quake3 import animation as quake3
from verimove.movement.quake3.animation import advance_bob_cycle, continue_legs_anim, continue_torso_anim
from verimove.movement.quake3.codes import ANIM_TOGGLEBIT
from verimove.movement.quake3.context import add_event, add_event_with
from verimove.movement.quake3.hooks import reproduces
from verimove.movement.urban_terror import codes
from verimove.movement.urban_terror.context import UrtContext, has_flag, held_weapon
from verimove.movement.urban_terror.stamina import holds_sprint

_MATERIAL_SHIFT = 20  # to a surface's material, in its flags
_SLOW_BOB = f32(0.3)  # of the cycle's 256, in a millisecond
_FAST_BOB = f32(0.4)


@inline
def is_swimming(ps: PlayerState) -> bool:
    """Whether the legs show it. They go on after the player has left the water, until they have to change."""
    return ps.legsAnim & ~ANIM_TOGGLEBIT == codes.LEGS_SWIM


@inline
@reproduces("PM_ForceLegsAnim")
def force_legs_anim(ps: PlayerState, animation: int) -> None:
    """`PM_ForceLegsAnim`. It leaves alone the same animation, but only if the toggle bit is clear."""
    if ps.legsAnim != animation:
        quake3.force_legs_anim(ps, animation)


@inline
@reproduces("PM_StartTorsoAnim")
def start_torso_anim(ps: PlayerState, animation: int) -> None:
    """`PM_StartTorsoAnim`, which here waits for a timed animation."""
    if ps.torsoTimer <= 0:
        quake3.start_torso_anim(ps, animation)


@inline
def force_torso_anim(ps: PlayerState, animation: int) -> None:
    """Start an animation at once. An installed game would also time it, from its player models' files."""
    ps.torsoTimer = 0
    quake3.start_torso_anim(ps, animation)


@inline
def force_jump_anim(pm: UrtContext) -> None:
    """Start the legs' jump, with the other leg ahead than last time."""
    ps = pm.ps
    ps.pm_flags ^= codes.PMF_OTHER_LEG
    if ps.pm_flags & codes.PMF_OTHER_LEG:
        force_legs_anim(ps, codes.LEGS_JUMP2 if pm.forwardmove >= 0 else codes.LEGS_JUMPB2)
    else:
        force_legs_anim(ps, codes.LEGS_JUMP if pm.forwardmove >= 0 else codes.LEGS_JUMPB)


@inline
def aim_torso(pm: UrtContext, unzoomed: int) -> None:
    """Hold the weapon still: at the eye, or with this animation."""
    continue_torso_anim(pm.ps, codes.TORSO_STAND_ZOOMED if pm.buttons & codes.BUTTONS_ZOOMED else unzoomed)


@inline
@reproduces("PM_TorsoAnimation")
def torso_animation(pm: UrtContext) -> None:
    """`PM_TorsoAnimation`: bring the torso to rest while the weapon is idle."""
    if pm.ps.weaponstate != codes.WEAPON_READY:
        return
    if is_swimming(pm.ps):
        continue_torso_anim(pm.ps, codes.TORSO_SWIM)
    else:
        aim_torso(pm, held_weapon(pm).torso.stand)


@inline
def animate_shot(pm: UrtContext) -> None:
    """Start the torso's animation for a shot."""
    ps = pm.ps
    torso = held_weapon(pm).torso
    legs = ps.legsAnim & ~ANIM_TOGGLEBIT
    if legs == codes.LEGS_SWIM:
        continue_torso_anim(ps, torso.swimming_attack)
    elif torso.can_zoom and pm.buttons & codes.BUTTONS_ZOOMED:
        continue_torso_anim(ps, codes.TORSO_ATTACK_ZOOMED)
    elif legs in (codes.LEGS_RUN, codes.LEGS_SPRINT, codes.LEGS_BACK):
        force_torso_anim(ps, torso.running_attack)
    else:
        force_torso_anim(ps, torso.attack)


@inline
@reproduces("PM_FootstepForSurface")
def add_footstep(pm: UrtContext) -> None:
    """Add the event of a footstep, with the ground's material."""
    surface = pm.cache.ground.surface_flags
    if not surface & SURF_NOSTEPS:
        add_event_with(pm.ps, codes.EV_FOOTSTEP, surface >> _MATERIAL_SHIFT)


@inline
def _animate(ps: PlayerState, legs: int, torso: int) -> None:
    continue_legs_anim(ps, legs)
    continue_torso_anim(ps, torso)


@inline
def _animate_climb(pm: UrtContext) -> None:
    ps = pm.ps
    animation = codes.BOTH_CLIMB if pm.forwardmove else codes.BOTH_CLIMB_IDLE
    continue_legs_anim(ps, animation)
    if ps.pm_flags & codes.PMF_HEAD_ON_LADDER:
        continue_torso_anim(ps, animation)
    if abs(pm.forwardmove) > 100 and advance_bob_cycle(pm, _FAST_BOB):
        add_event(ps, codes.EV_LADDER_STEP)


@inline
def _animate_off_ground(pm: UrtContext) -> None:
    """Where two animations are asked for in turn, both start, and the toggle bit flips twice."""
    ps = pm.ps
    if pm.waterlevel > 1:
        continue_legs_anim(ps, codes.LEGS_SWIM)
    elif ps.pm_flags & codes.PMF_DUCKED:
        continue_legs_anim(ps, codes.LEGS_IDLECR)
    if ps.pm_flags & codes.PMF_ON_LADDER:
        _animate_climb(pm)
    elif has_flag(ps, codes.SF_ON_LEDGE):
        _animate(ps, codes.BOTH_LEDGE, codes.BOTH_LEDGE)
    elif ps.pm_flags & codes.PMF_MUST_DUCK:
        _animate(ps, codes.LEGS_IDLECR, codes.TORSO_IDLECR)


@inline
def _upright_legs(pm: UrtContext) -> int:
    backwards = pm.ps.pm_flags & codes.PMF_BACKWARDS_RUN
    if has_flag(pm.ps, codes.SF_LIMPING):
        return codes.LEGS_BACKLIMP if backwards else codes.LEGS_LIMP
    if pm.buttons & codes.BUTTON_WALKING:
        return codes.LEGS_BACKWALK if backwards else codes.LEGS_WALK
    if backwards:
        return codes.LEGS_BACK
    return codes.LEGS_SPRINT if holds_sprint(pm) else codes.LEGS_RUN


@inline
def _stride(pm: UrtContext) -> None:
    """For a player on the ground with a key down. On dry ground, only a runner can be heard."""
    ps = pm.ps
    torso = held_weapon(pm).torso
    runs = False
    if not ps.pm_flags & codes.PMF_DUCKED:
        runs = not pm.buttons & codes.BUTTON_WALKING
        _animate(ps, _upright_legs(pm), torso.run if runs else codes.TORSO_WALK)
    elif ps.eFlags & codes.EF_POWER_SLIDE:
        _animate(ps, codes.LEGS_IDLECR, torso.slide)
    else:
        backwards = ps.pm_flags & codes.PMF_BACKWARDS_RUN
        _animate(ps, codes.LEGS_BACKCR if backwards else codes.LEGS_WALKCR, torso.crouched_walk)
    if advance_bob_cycle(pm, _FAST_BOB if runs else _SLOW_BOB):
        if pm.waterlevel == 0 and runs:
            add_footstep(pm)
        elif 0 < pm.waterlevel < 3:
            add_event(ps, codes.EV_FOOTSPLASH if pm.waterlevel == 1 else codes.EV_SWIM)


@inline
@reproduces("PM_Footsteps")
def footsteps(pm: UrtContext) -> None:
    """`PM_Footsteps`: animate the legs and the torso as the player moves, and add the events of footsteps."""
    ps = pm.ps
    if ps.groundEntityNum == ENTITY_NONE:
        _animate_off_ground(pm)
    elif pm.forwardmove or pm.rightmove:
        _stride(pm)
    elif less(quake3.horizontal_speed(pm), f32(5)):
        ps.bobCycle = 0
        if ps.pm_flags & codes.PMF_DUCKED:
            _animate(ps, codes.LEGS_IDLECR, codes.TORSO_IDLECR)
        else:
            continue_legs_anim(ps, codes.LEGS_IDLE)


@inline
@reproduces("PM_WaterEvents")
def water_events(pm: UrtContext, was: int) -> None:
    """`PM_WaterEvents`: add the events of a change in the water level."""
    now = pm.waterlevel
    if was == 0 and now != 0:
        add_event(pm.ps, codes.EV_WATER_DIVE if less(pm.velocity.z, f32(-500)) else codes.EV_WATER_TOUCH)
    if was != 0 and now == 0:
        add_event(pm.ps, codes.EV_WATER_LEAVE)
    if was != 3 and now == 3:
        add_event(pm.ps, codes.EV_WATER_UNDER)
    if was == 3 and now != 3:
        add_event(pm.ps, codes.EV_WATER_CLEAR)
