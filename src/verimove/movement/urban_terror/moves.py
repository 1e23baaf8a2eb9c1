"""How the keys move a player on the ground, in the air, in water and in flight."""

from verimove.arithmetic import less, more
from verimove.compiled import apart, inline
from verimove.lowlevel.structs import Vec
from verimove.lowlevel.vectors import dot, f32, with_z, zero
from verimove.maps import length
from verimove.movement.quake3 import frame, physics
from verimove.movement.quake3.animation import set_movement_dir
from verimove.movement.quake3.hooks import reproduces
from verimove.movement.quake3.slidemove import with_gravity
from verimove.movement.urban_terror import codes
from verimove.movement.urban_terror.context import UrtContext, has_flag
from verimove.movement.urban_terror.jumps import check_wall_jump
from verimove.movement.urban_terror.slidemove import slide_move, step_slide_move
from verimove.movement.urban_terror.stamina import RUN_SPEED, cmd_scale, update_stamina

STANDING_VIEWHEIGHT = 38
_LADDER_FRICTION = f32(3000)  # which stops a player within any step
_TIRED_STAMINA = 7500
_PER_TIRED_STAMINA = f32(0.00013333333)  # its reciprocal, as the game rounds it
_TIRED_SCALE = f32(0.75)
_LIMP_MSEC = 500  # of a stride
_SLOW_LIMP_MSEC = 250  # its first part, on the bad leg
_ANY_CONTENTS = -1


@inline
def is_spectating(pm: UrtContext) -> bool:
    """Whether the player flies through walls."""
    return pm.ps.pm_type == codes.PM_SPECTATOR or has_flag(pm.ps, codes.SF_GHOST)


@inline
@reproduces("PM_Friction")
def friction(pm: UrtContext) -> None:
    """`PM_Friction`. A power slide loses the same speed in every step, whatever it is on or in."""
    speed = physics.speed_for_friction(pm)
    if physics.stop_if_slow(pm, speed):
        return
    drop = physics.ground_and_water_drop(pm, speed)
    if pm.ps.pm_flags & codes.PMF_ON_LADDER:
        drop += speed * _LADDER_FRICTION * pm.frametime
    if is_spectating(pm):
        drop += speed * pm.rules.spectator_friction * pm.frametime
    if pm.ps.eFlags & codes.EF_POWER_SLIDE:
        drop = pm.frametime * f32(1000) * f32(0.15)
    physics.reduce_speed(pm, speed, drop)


@inline
def _slowed_by_tiredness(stamina: int, wishspeed: float) -> float:
    """The wish falls with the last of the stamina, to three quarters of itself, but not below a tired run."""
    least = wishspeed * _TIRED_SCALE
    cap = f32(stamina) * _PER_TIRED_STAMINA * (wishspeed - least) + least
    if less(cap, _TIRED_SCALE * RUN_SPEED):
        cap = _TIRED_SCALE * RUN_SPEED
    return physics.capped(wishspeed, cap)


@inline
def _walking_speed(pm: UrtContext, wishspeed: float) -> float:
    """What the player's posture and condition make of the speed that the keys ask for."""
    ps = pm.ps
    top_speed = f32(ps.speed)
    limps = has_flag(ps, codes.SF_LIMPING)
    if limps and (pm.time < 0 or pm.time % _LIMP_MSEC < _SLOW_LIMP_MSEC):
        return top_speed * f32(0.6)
    if ps.pm_flags & codes.PMF_DUCKED:
        wishspeed = top_speed * pm.rules.duck_scale
    if limps:
        wishspeed = physics.capped(wishspeed, top_speed * f32(0.8))
    if ps.stats[codes.STAT_STAMINA] < _TIRED_STAMINA:
        wishspeed = _slowed_by_tiredness(ps.stats[codes.STAT_STAMINA], wishspeed)
    return physics.slowed_by_wading(pm, wishspeed)


@inline
def _walking_acceleration(pm: UrtContext, wishspeed: float) -> float:
    if more(wishspeed, f32(pm.ps.speed)):  # a sprint only just overcomes friction
        return pm.rules.friction + f32(0.05)
    return pm.rules.air_accelerate if physics.is_slipping(pm) else pm.rules.accelerate


@inline
def _axis_on_ground(pm: UrtContext, axis: Vec, level_axis: Vec) -> Vec:
    flattened = with_z(axis, f32(0))
    return level_axis if physics.lies_on_ground(pm, flattened) else physics.along_ground(pm, flattened)


@inline
def _turn_along_ground(pm: UrtContext, speed: float) -> None:
    """Give the velocity this length along the ground. A straight fall stops, where Quake 3's would bounce."""
    clipped = pm.velocity
    if not physics.lies_on_ground(pm, clipped):
        clipped = pm.clip_velocity(clipped, pm.cache.ground.normal, pm.rules.overclip)
        if less(dot(pm.velocity, clipped), f32(-0.5)):
            clipped = zero()
    pm.velocity = physics.along_ground(pm, pm.normalize(clipped)[0] * speed) * speed


@inline
@reproduces("PM_WalkMove")
def walk_move(pm: UrtContext) -> None:
    """`PM_WalkMove`, for a player who has not jumped."""
    friction(pm)
    set_movement_dir(pm)
    pm.forward = _axis_on_ground(pm, pm.forward, pm.level_forward)
    right = _axis_on_ground(pm, pm.right, pm.level_right)
    wishdir, wishspeed = pm.normalize(physics.keys_along(pm, pm.forward, right))
    wishspeed = _walking_speed(pm, wishspeed * cmd_scale(pm))
    physics.accelerate(pm, wishdir, wishspeed, _walking_acceleration(pm, wishspeed))
    if physics.is_slipping(pm):
        pm.velocity = with_gravity(pm, pm.velocity)
    speed = length(pm.velocity)
    _turn_along_ground(pm, speed)
    update_stamina(pm, speed)
    if pm.velocity.x == f32(0) and pm.velocity.y == f32(0):
        pm.ps.pm_flags &= ~codes.PMF_BLOCKED
    else:
        step_slide_move(pm, False)


@inline
@reproduces("PM_AirMove")
def air_move(pm: UrtContext) -> None:
    """`PM_AirMove`, which also serves on ground that is too steep to walk on."""
    if pm.ps.pm_flags & codes.PMF_AT_WALL:
        check_wall_jump(pm)
    friction(pm)
    pm.forward = pm.level_forward
    physics.steer_in_air(pm, pm.level_forward, pm.level_right, cmd_scale(pm))
    step_slide_move(pm, True)


@apart
@reproduces("PM_WaterJumpMove")
def water_jump_move(pm: UrtContext) -> None:
    """`PM_WaterJumpMove`: fly out of the water, with no control."""
    step_slide_move(pm, True)
    frame.finish_water_jump_move(pm, codes.PMF_ALL_TIMES)


@apart
@reproduces("PM_WaterMove")
def water_move(pm: UrtContext) -> None:
    """`PM_WaterMove`: swim, or sink if no key is down."""
    if physics.check_water_jump(pm, _ANY_CONTENTS, codes.PMF_TIME_WATERJUMP):
        water_jump_move(pm)
        return
    friction(pm)
    physics.swim(pm, cmd_scale(pm))
    if slide_move(pm, False):
        pm.ps.pm_flags |= codes.PMF_BLOCKED
    else:
        pm.ps.pm_flags &= ~codes.PMF_BLOCKED


@apart
@reproduces("PM_FlyMove")
def fly_move(pm: UrtContext) -> None:
    """`PM_FlyMove`: a spectator is half as fast again, and passes through everything."""
    friction(pm)
    physics.fly(pm, cmd_scale(pm) * f32(1.5))
    velocity = pm.velocity
    if abs(velocity.x) > f32(1) or abs(velocity.y) > f32(1) or more(abs(velocity.z), f32(1)):
        pm.origin += velocity * pm.frametime


@apart
@reproduces("PM_NoclipMove")
def noclip_move(pm: UrtContext) -> None:
    """`PM_NoclipMove`: fly with extra friction and no collision."""
    pm.ps.viewheight = STANDING_VIEWHEIGHT
    physics.noclip(pm, cmd_scale(pm), pm.rules.fly_accelerate)
