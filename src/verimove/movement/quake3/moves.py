"""How the keys change the velocity: `PM_WalkMove`, `PM_AirMove`, `PM_WaterMove` and the other moves.

id's functions end by calling `PM_SlideMove` or `PM_StepSlideMove`. These return a *motion* instead, which
says which call is due, and pmove.py makes that call in one place.
"""

from verimove.arithmetic import at_most, less, more
from verimove.compiled import inline, kernel
from verimove.layouts import CONTENTS_SOLID, ENTITY_NONE, MASK_PLAYERSOLID, SURF_SLICK
from verimove.lowlevel.structs import Vec
from verimove.lowlevel.vectors import dot, f32, sqrt, vec, with_z, zero
from verimove.maps import length, normalize
from verimove.movement.quake3 import codes
from verimove.movement.quake3.animation import force_jump_anim, set_movement_dir
from verimove.movement.quake3.context import AHEAD, PmoveContext, add_event, contents
from verimove.movement.quake3.ground import DEFAULT_VIEWHEIGHT
from verimove.movement.quake3.hooks import reproduces
from verimove.movement.quake3.slidemove import clip_velocity, with_gravity

# The motions. Those from STEP_SLIDE on may climb steps, and those from STEP_SLIDE_GRAVITY on have gravity.
NO_MOVE, SLIDE, STEP_SLIDE, STEP_SLIDE_GRAVITY, WATER_JUMP = range(5)
JUMP_KEY = 10  # the least upmove that counts as a jump
_SINK_SPEED = f32(60)
_WATER_JUMP_MSEC = 2000


@inline
@reproduces("PM_CmdScale")
def _cmd_scale(pm: PmoveContext) -> float:
    """`PM_CmdScale`: the factor that makes the speed the same along a diagonal as along one key."""
    forward = pm.forwardmove
    right = pm.rightmove
    up = pm.upmove
    largest = max(abs(forward), abs(right), abs(up))
    if largest == 0:
        return f32(0)
    total = sqrt(f32(forward * forward + right * right + up * up))
    return f32(pm.ps.speed) * f32(largest) / (f32(127) * total)


@inline
def _is_slipping(pm: PmoveContext) -> bool:
    """Whether the player has no grip, on ice or while being knocked back."""
    return (pm.cache.ground.surface_flags & SURF_SLICK | pm.ps.pm_flags & codes.PMF_TIME_KNOCKBACK) != 0


@inline
def _ground_drop(pm: PmoveContext, speed: float, friction: float) -> float:
    """The speed that ground friction takes in one step. A slow player loses as much as one at stop_speed."""
    return (pm.rules.stop_speed if less(speed, pm.rules.stop_speed) else speed) * friction * pm.frametime


@inline
def _reduce_speed(pm: PmoveContext, speed: float, drop: float) -> None:
    pm.velocity *= (f32(0) if less(speed - drop, f32(0)) else speed - drop) / speed


@inline
@reproduces("PM_Friction")
def _friction(pm: PmoveContext) -> None:
    """`PM_Friction`: slow the player on the ground, in water and in flight."""
    speed = length(with_z(pm.velocity, f32(0)) if pm.walking else pm.velocity)
    rules = pm.rules
    drop = f32(0)
    if less(speed, f32(1)):
        pm.velocity = with_z(zero(), pm.velocity.z)
        return
    if pm.walking and pm.waterlevel <= 1 and not _is_slipping(pm):
        drop += _ground_drop(pm, speed, rules.friction)
    if pm.waterlevel:
        drop += speed * rules.water_friction * f32(pm.waterlevel) * pm.frametime
    if pm.ps.powerups[codes.PW_FLIGHT]:
        drop += speed * rules.flight_friction * pm.frametime
    if pm.ps.pm_type == codes.PM_SPECTATOR:
        drop += speed * rules.spectator_friction * pm.frametime
    _reduce_speed(pm, speed, drop)


@inline
def _capped(value: float, cap: float) -> float:
    return cap if more(value, cap) else value


@inline
@reproduces("PM_Accelerate")
def _accelerate(pm: PmoveContext, wishdir: Vec, wishspeed: float, rate: float) -> None:
    """`PM_Accelerate`. Only the speed along `wishdir` is limited, which is why strafe jumping works."""
    addspeed = wishspeed - dot(pm.velocity, wishdir)
    if not at_most(addspeed, f32(0)):
        pm.velocity += wishdir * _capped(rate * pm.frametime * wishspeed, addspeed)


@inline
def _keys_along(pm: PmoveContext, forward: Vec, right: Vec) -> Vec:
    return forward * f32(pm.forwardmove) + right * f32(pm.rightmove)


@inline
def _wish_in_3d(pm: PmoveContext, idle: Vec) -> tuple[Vec, float]:
    """The direction and speed that a swimmer or flier asks for. With no key down, the velocity is `idle`."""
    scale = _cmd_scale(pm)
    wish = _keys_along(pm, pm.forward * scale, pm.right * scale)
    return normalize(idle if scale == f32(0) else with_z(wish, wish.z + scale * f32(pm.upmove)))


@inline
def _follow_ground(pm: PmoveContext) -> None:
    """Turn the whole speed along the ground. After a fall that ends just above it, this is the overbounce."""
    turned, _ = normalize(clip_velocity(pm.velocity, pm.cache.ground.normal, pm.rules.overclip))
    pm.velocity = turned * length(pm.velocity)


@inline
@reproduces("PM_CheckJump")
def _check_jump(pm: PmoveContext) -> bool:
    """`PM_CheckJump`: jump if the key has just gone down, and return whether the player did."""
    ps = pm.ps
    if pm.upmove < JUMP_KEY or ps.pm_flags & codes.PMF_RESPAWNED:
        return False
    if ps.pm_flags & codes.PMF_JUMP_HELD:
        pm.upmove = 0  # so that the held key does not slow the run
        return False
    pm.ground_plane = False
    pm.walking = False
    ps.pm_flags |= codes.PMF_JUMP_HELD
    ps.groundEntityNum = ENTITY_NONE
    pm.velocity = with_z(pm.velocity, pm.rules.jump_speed)
    add_event(ps, codes.EV_JUMP)
    force_jump_anim(pm)
    return True


@inline
@reproduces("PM_WalkMove")
def _walk_move(pm: PmoveContext) -> int:
    """`PM_WalkMove`, for a player who has not jumped."""
    rules = pm.rules
    normal = pm.cache.ground.normal
    top_speed = f32(pm.ps.speed)
    _friction(pm)
    set_movement_dir(pm)
    forward, _ = normalize(clip_velocity(with_z(pm.forward, f32(0)), normal, rules.overclip))
    right, _ = normalize(clip_velocity(with_z(pm.right, f32(0)), normal, rules.overclip))
    wishdir, wishspeed = normalize(_keys_along(pm, forward, right))
    wishspeed *= _cmd_scale(pm)
    if pm.ps.pm_flags & codes.PMF_DUCKED:
        wishspeed = _capped(wishspeed, top_speed * rules.duck_scale)
    if pm.waterlevel:
        water_scale = f32(1) - (f32(1) - rules.swim_scale) * (f32(pm.waterlevel) / f32(3))
        wishspeed = _capped(wishspeed, top_speed * water_scale)
    _accelerate(pm, wishdir, wishspeed, rules.air_accelerate if _is_slipping(pm) else rules.accelerate)
    if _is_slipping(pm):
        pm.velocity = with_gravity(pm, pm.velocity)
    _follow_ground(pm)
    return NO_MOVE if pm.velocity.x == f32(0) and pm.velocity.y == f32(0) else STEP_SLIDE


@inline
@reproduces("PM_AirMove")
def _air_move(pm: PmoveContext) -> int:
    """`PM_AirMove`, which also serves on ground that is too steep to walk on."""
    _friction(pm)
    set_movement_dir(pm)
    forward = normalize(with_z(pm.forward, f32(0)))[0]
    right = normalize(with_z(pm.right, f32(0)))[0]
    wishdir, wishspeed = normalize(with_z(_keys_along(pm, forward, right), f32(0)))
    _accelerate(pm, wishdir, wishspeed * _cmd_scale(pm), pm.rules.air_accelerate)
    if pm.ground_plane:
        pm.velocity = clip_velocity(pm.velocity, pm.cache.ground.normal, pm.rules.overclip)
    return STEP_SLIDE_GRAVITY


@inline
@reproduces("PM_CheckWaterJump")
def _check_water_jump(pm: PmoveContext) -> bool:
    """`PM_CheckWaterJump`: throw a player who is waist deep onto a ledge, and return whether it did.

    A ledge is a wall a little way ahead, with free space above it.
    """
    if pm.waterlevel != 2 or pm.ps.pm_time != 0:
        return False
    spot = pm.origin + normalize(with_z(pm.forward, f32(0)))[0] * f32(30)
    spot = with_z(spot, spot.z + f32(4))
    if not contents(pm, spot, AHEAD) & CONTENTS_SOLID:
        return False
    if contents(pm, with_z(spot, spot.z + f32(16)), AHEAD) & MASK_PLAYERSOLID:
        return False
    forward_speed = f32(200)
    upward_speed = f32(350)
    pm.velocity = with_z(pm.forward * forward_speed, upward_speed)
    pm.ps.pm_flags |= codes.PMF_TIME_WATERJUMP
    pm.ps.pm_time = _WATER_JUMP_MSEC
    return True


@inline
@reproduces("PM_WaterMove")
def _water_move(pm: PmoveContext) -> int:
    """`PM_WaterMove`: swim, or sink if no key is down."""
    if _check_water_jump(pm):
        return WATER_JUMP
    _friction(pm)
    wishdir, wishspeed = _wish_in_3d(pm, vec(f32(0), f32(0), -_SINK_SPEED))
    wishspeed = _capped(wishspeed, f32(pm.ps.speed) * pm.rules.swim_scale)
    _accelerate(pm, wishdir, wishspeed, pm.rules.water_accelerate)
    if pm.ground_plane and less(dot(pm.velocity, pm.cache.ground.normal), f32(0)):
        _follow_ground(pm)
    return SLIDE


@kernel
@reproduces("PM_FlyMove")
def fly_move(pm: PmoveContext) -> int:
    """`PM_FlyMove`, for spectators and the flight powerup."""
    _friction(pm)
    wishdir, wishspeed = _wish_in_3d(pm, zero())
    _accelerate(pm, wishdir, wishspeed, pm.rules.fly_accelerate)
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
@reproduces("PM_DeadMove")
def dead_move(pm: PmoveContext) -> None:
    """`PM_DeadMove`: a corpse on the ground loses the same speed in every step."""
    if pm.walking:
        speed = length(pm.velocity) - f32(20)
        pm.velocity = zero() if at_most(speed, f32(0)) else normalize(pm.velocity)[0] * speed


@kernel
@reproduces("PM_NoclipMove")
def noclip_move(pm: PmoveContext) -> None:
    """`PM_NoclipMove`: fly with extra friction and no collision."""
    pm.ps.viewheight = DEFAULT_VIEWHEIGHT
    speed = length(pm.velocity)
    if less(speed, f32(1)):
        pm.velocity = zero()
    else:
        _reduce_speed(pm, speed, _ground_drop(pm, speed, pm.rules.friction * f32(1.5)))
    wish = _keys_along(pm, pm.forward, pm.right)
    wishdir, wishspeed = normalize(with_z(wish, wish.z + f32(pm.upmove)))
    _accelerate(pm, wishdir, wishspeed * _cmd_scale(pm), pm.rules.accelerate)
    pm.origin += pm.velocity * pm.frametime
