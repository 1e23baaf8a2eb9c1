"""Quake 3's moves, put together from physics.py: `PM_WalkMove`, `PM_AirMove`, `PM_WaterMove` and the others.

id's functions end by calling `PM_SlideMove` or `PM_StepSlideMove`. These return a *motion* instead, which
says which call is due, and pmove.py makes that call in one place.
"""

from verimove.arithmetic import at_most
from verimove.compiled import inline, kernel
from verimove.layouts import MASK_PLAYERSOLID
from verimove.lowlevel.vectors import f32, with_z
from verimove.maps import length, normalize
from verimove.movement.quake3 import codes, physics
from verimove.movement.quake3.animation import force_jump_anim, set_movement_dir
from verimove.movement.quake3.context import PmoveContext, add_event
from verimove.movement.quake3.ground import DEFAULT_VIEWHEIGHT
from verimove.movement.quake3.hooks import reproduces
from verimove.movement.quake3.slidemove import with_gravity

# The motions. Those from STEP_SLIDE on may climb steps, and those from STEP_SLIDE_GRAVITY on have gravity.
NO_MOVE, SLIDE, STEP_SLIDE, STEP_SLIDE_GRAVITY, WATER_JUMP = range(5)


@inline
def _cmd_scale(pm: PmoveContext) -> float:
    return physics.cmd_scale(pm, f32(pm.ps.speed))


@inline
@reproduces("PM_Friction")
def _friction(pm: PmoveContext) -> None:
    """`PM_Friction`: slow the player on the ground, in water and in flight."""
    speed = physics.speed_for_friction(pm)
    if physics.stop_if_slow(pm, speed):
        return
    drop = physics.ground_and_water_drop(pm, speed)
    if pm.ps.powerups[codes.PW_FLIGHT]:
        drop += speed * pm.rules.flight_friction * pm.frametime
    if pm.ps.pm_type == codes.PM_SPECTATOR:
        drop += speed * pm.rules.spectator_friction * pm.frametime
    physics.reduce_speed(pm, speed, drop)


@inline
@reproduces("PM_CheckJump")
def _check_jump(pm: PmoveContext) -> bool:
    """`PM_CheckJump`: jump if the key has just gone down, and return whether the player did."""
    if not physics.take_off(pm, codes.PMF_RESPAWNED, codes.PMF_JUMP_HELD):
        return False
    pm.velocity = with_z(pm.velocity, pm.rules.jump_speed)
    add_event(pm.ps, codes.EV_JUMP)
    force_jump_anim(pm)
    return True


@inline
@reproduces("PM_WalkMove")
def _walk_move(pm: PmoveContext) -> int:
    """`PM_WalkMove`, for a player who has not jumped."""
    rules = pm.rules
    _friction(pm)
    set_movement_dir(pm)
    forward = physics.along_ground(pm, with_z(pm.forward, f32(0)))
    right = physics.along_ground(pm, with_z(pm.right, f32(0)))
    wishdir, wishspeed = normalize(physics.keys_along(pm, forward, right))
    wishspeed *= _cmd_scale(pm)
    if pm.ps.pm_flags & codes.PMF_DUCKED:
        wishspeed = physics.capped(wishspeed, f32(pm.ps.speed) * rules.duck_scale)
    wishspeed = physics.slowed_by_wading(pm, wishspeed)
    rate = rules.air_accelerate if physics.is_slipping(pm) else rules.accelerate
    physics.accelerate(pm, wishdir, wishspeed, rate)
    if physics.is_slipping(pm):
        pm.velocity = with_gravity(pm, pm.velocity)
    physics.follow_ground(pm)
    return NO_MOVE if pm.velocity.x == f32(0) and pm.velocity.y == f32(0) else STEP_SLIDE


@inline
@reproduces("PM_AirMove")
def _air_move(pm: PmoveContext) -> int:
    """`PM_AirMove`, which also serves on ground that is too steep to walk on."""
    _friction(pm)
    set_movement_dir(pm)
    physics.steer_in_air(pm, physics.level(pm.forward), physics.level(pm.right), _cmd_scale(pm))
    return STEP_SLIDE_GRAVITY


@inline
@reproduces("PM_WaterMove")
def _water_move(pm: PmoveContext) -> int:
    """`PM_WaterMove`: swim, or sink if no key is down."""
    if physics.check_water_jump(pm, MASK_PLAYERSOLID, codes.PMF_TIME_WATERJUMP):
        return WATER_JUMP
    _friction(pm)
    physics.swim(pm, _cmd_scale(pm))
    return SLIDE


@kernel
@reproduces("PM_FlyMove")
def fly_move(pm: PmoveContext) -> int:
    """`PM_FlyMove`, for spectators and the flight powerup."""
    _friction(pm)
    physics.fly(pm, _cmd_scale(pm))
    return STEP_SLIDE


@kernel
@reproduces("PM_GrappleMove")
def _grapple_move(pm: PmoveContext) -> None:
    """`PM_GrappleMove`: head for a point just short of the hook, and slow down when near it."""
    to_hook = pm.ps.grapplePoint + pm.forward * f32(-16) - pm.origin
    distance = length(to_hook)
    speed = f32(10) * distance if at_most(distance, f32(100)) else f32(800)
    pm.velocity = normalize(to_hook)[0] * speed
    pm.ground_plane = False


@inline
@reproduces("PmoveSingle")
def choose_move(pm: PmoveContext) -> int:
    """The part of `PmoveSingle` that chooses a move and calls it. Return that move's motion."""
    flags = pm.ps.pm_flags
    if pm.ps.powerups[codes.PW_FLIGHT]:
        return fly_move(pm)
    if flags & codes.PMF_GRAPPLE_PULL:
        _grapple_move(pm)
    elif flags & codes.PMF_TIME_WATERJUMP:
        return WATER_JUMP
    elif pm.waterlevel > 1:
        return _water_move(pm)
    elif pm.walking and not _check_jump(pm):
        return _walk_move(pm)
    return _air_move(pm)


@kernel
@reproduces("PM_NoclipMove")
def noclip_move(pm: PmoveContext) -> None:
    """`PM_NoclipMove`: fly with extra friction and no collision."""
    pm.ps.viewheight = DEFAULT_VIEWHEIGHT
    physics.noclip(pm, _cmd_scale(pm), pm.rules.accelerate)
