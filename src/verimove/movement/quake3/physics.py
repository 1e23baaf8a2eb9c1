"""How the keys, friction and the ground change a velocity, as far as Quake 3 and its mods agree.

A `scale` is a result of `cmd_scale`. Flags of `pm_flags` are parameters wherever a mod has moved them.
"""

import math

from verimove.arithmetic import at_most, less, more
from verimove.compiled import inline, kernel
from verimove.layouts import CONTENTS_SOLID, ENTITY_NONE, SURF_SLICK
from verimove.lowlevel.structs import Vec
from verimove.lowlevel.vectors import all_lanes, dot, f32, same_bits, sqrt, vec, with_z, zero
from verimove.maps import length, normalize
from verimove.movement.quake3 import codes
from verimove.movement.quake3.context import AHEAD, PmoveContext, contents
from verimove.movement.quake3.hooks import Hook, hook, reproduces

JUMP_KEY = 10  # the least upmove that counts as a jump
_INFINITY = f32(math.inf)
_SINK_SPEED = f32(60)
_WATER_JUMP_MSEC = 2000


@inline
def capped(value: float, cap: float) -> float:
    """The value, or the cap if that is less."""
    return cap if more(value, cap) else value


@inline
def level(axis: Vec) -> Vec:
    """The horizontal direction of one of the view's axes."""
    return normalize(with_z(axis, f32(0)))[0]


@inline
@hook(Hook.OPTIMISATION)
def lies_on_ground(pm: PmoveContext, vector: Vec) -> bool:
    """Whether clipping against the ground would change no bit, as for a level vector on a level floor."""
    has_no_negative_zero = same_bits(vector + f32(0), vector)
    is_square = all_lanes((vector * pm.cache.ground.normal == f32(0)) & has_no_negative_zero)
    return is_square and pm.rules.overclip != f32(0)  # by which the clip would divide


@inline
def along_ground(pm: PmoveContext, vector: Vec) -> Vec:
    """The direction that a vector has once it is clipped against the ground."""
    if lies_on_ground(pm, vector):
        return normalize(vector)[0]
    return normalize(pm.clip_velocity(vector, pm.cache.ground.normal, pm.rules.overclip))[0]


@inline
def keys_along(pm: PmoveContext, forward: Vec, right: Vec) -> Vec:
    """The sum of two axes, each times its key."""
    return forward * f32(pm.forwardmove) + right * f32(pm.rightmove)


@inline
@reproduces("PM_CmdScale")
def cmd_scale(pm: PmoveContext, top_speed: float) -> float:
    """`PM_CmdScale`: the factor that makes the speed the same along a diagonal as along one key."""
    forward = pm.forwardmove
    right = pm.rightmove
    up = pm.upmove
    largest = max(abs(forward), abs(right), abs(up))
    if largest == 0:
        return f32(0)
    total = sqrt(f32(forward * forward + right * right + up * up))
    return top_speed * f32(largest) / (f32(127) * total)


@inline
@reproduces("PM_Accelerate")
def accelerate(pm: PmoveContext, wishdir: Vec, wishspeed: float, rate: float) -> None:
    """`PM_Accelerate`. Only the speed along `wishdir` is limited, which is why strafe jumping works."""
    addspeed = wishspeed - dot(pm.velocity, wishdir)
    if not at_most(addspeed, f32(0)):
        pm.velocity += wishdir * capped(rate * pm.frametime * wishspeed, addspeed)


# Friction.


@inline
def is_slipping(pm: PmoveContext) -> bool:
    """Whether the player has no grip, on ice or while being knocked back."""
    return (pm.cache.ground.surface_flags & SURF_SLICK | pm.ps.pm_flags & codes.PMF_TIME_KNOCKBACK) != 0


@inline
def speed_for_friction(pm: PmoveContext) -> float:
    """The speed that friction works against. On the ground, that leaves out the vertical part."""
    return length(with_z(pm.velocity, f32(0)) if pm.walking else pm.velocity)


@inline
def stop_if_slow(pm: PmoveContext, speed: float) -> bool:
    """Stop a player who hardly moves, and return whether it did. A swimmer can still sink."""
    if less(speed, f32(1)):
        pm.velocity = with_z(zero(), pm.velocity.z)
        return True
    return False


@inline
def _ground_drop(pm: PmoveContext, speed: float, friction: float) -> float:
    """The speed that ground friction takes in one step. A slow player loses as much as one at stop_speed."""
    return (pm.rules.stop_speed if less(speed, pm.rules.stop_speed) else speed) * friction * pm.frametime


@inline
def ground_and_water_drop(pm: PmoveContext, speed: float) -> float:
    """The speed that the ground and the water take in one step."""
    drop = f32(0)
    if pm.walking and pm.waterlevel <= 1 and not is_slipping(pm):
        drop += _ground_drop(pm, speed, pm.rules.friction)
    if pm.waterlevel:
        drop += speed * pm.rules.water_friction * f32(pm.waterlevel) * pm.frametime
    return drop


@inline
@hook(Hook.OPTIMISATION)
def _loses_nothing(speed: float, drop: float) -> bool:
    """Then the factor is exactly 1, and a player in the air need not wait for the division."""
    return drop == f32(0) and speed < _INFINITY


@inline
def reduce_speed(pm: PmoveContext, speed: float, drop: float) -> None:
    """Scale the velocity as if `speed` fell by `drop`, at most to 0."""
    if not _loses_nothing(speed, drop):
        pm.velocity *= (f32(0) if less(speed - drop, f32(0)) else speed - drop) / speed


# On the ground and in the air.


@inline
def slowed_by_wading(pm: PmoveContext, wishspeed: float) -> float:
    """The most of a wished speed that the water around a walker's legs allows."""
    if not pm.waterlevel:
        return wishspeed
    water_scale = f32(1) - (f32(1) - pm.rules.swim_scale) * (f32(pm.waterlevel) / f32(3))
    return capped(wishspeed, f32(pm.ps.speed) * water_scale)


@inline
def follow_ground(pm: PmoveContext) -> None:
    """Turn the whole speed along the ground. After a fall that ends just above it, this is the overbounce."""
    pm.velocity = along_ground(pm, pm.velocity) * length(pm.velocity)


@inline
def stay_above_ground(pm: PmoveContext) -> None:
    """Follow the ground, if the player is on it and moving into it."""
    if pm.ground_plane and less(dot(pm.velocity, pm.cache.ground.normal), f32(0)):
        follow_ground(pm)


@inline
def take_off(pm: PmoveContext, respawned_flag: int, held_flag: int) -> bool:
    """The start of a jump: leave the ground if the key has just gone down, and return whether it has."""
    ps = pm.ps
    if pm.upmove < JUMP_KEY or ps.pm_flags & respawned_flag:
        return False
    if ps.pm_flags & held_flag:
        pm.upmove = 0  # so that the held key does not slow the run
        return False
    pm.ground_plane = False
    pm.walking = False
    ps.pm_flags |= held_flag
    ps.groundEntityNum = ENTITY_NONE
    return True


@inline
def steer_in_air(pm: PmoveContext, forward: Vec, right: Vec, scale: float) -> None:
    """Accelerate along two `level` axes, and slide down any ground that is too steep to walk on."""
    wishdir, wishspeed = pm.normalize(with_z(keys_along(pm, forward, right), f32(0)))
    accelerate(pm, wishdir, wishspeed * scale, pm.rules.air_accelerate)
    if pm.ground_plane:
        pm.velocity = pm.clip_velocity(pm.velocity, pm.cache.ground.normal, pm.rules.overclip)


@kernel
@reproduces("PM_DeadMove")
def dead_move(pm: PmoveContext) -> None:
    """`PM_DeadMove`: a corpse on the ground loses the same speed in every step."""
    if pm.walking:
        speed = length(pm.velocity) - f32(20)
        pm.velocity = zero() if at_most(speed, f32(0)) else normalize(pm.velocity)[0] * speed


# Swimming and flying.


@inline
def _wish_in_3d(pm: PmoveContext, scale: float, idle: Vec) -> tuple[Vec, float]:
    """The direction and speed that a swimmer or flier asks for. With no key down, the velocity is `idle`."""
    wish = keys_along(pm, pm.forward * scale, pm.right * scale)
    return pm.normalize(idle if scale == f32(0) else with_z(wish, wish.z + scale * f32(pm.upmove)))


@inline
def swim(pm: PmoveContext, scale: float) -> None:
    """Accelerate where the view points, or downward if no key is down."""
    wishdir, wishspeed = _wish_in_3d(pm, scale, vec(f32(0), f32(0), -_SINK_SPEED))
    wishspeed = capped(wishspeed, f32(pm.ps.speed) * pm.rules.swim_scale)
    accelerate(pm, wishdir, wishspeed, pm.rules.water_accelerate)
    stay_above_ground(pm)


@inline
@reproduces("PM_CheckWaterJump")
def check_water_jump(pm: PmoveContext, blocking_contents: int, flag: int) -> bool:
    """`PM_CheckWaterJump`: throw a player who is waist deep onto a ledge, and return whether it did.

    A ledge is a wall a little way ahead, with none of `blocking_contents` above it.
    """
    if pm.waterlevel != 2 or pm.ps.pm_time != 0:
        return False
    spot = pm.origin + level(pm.forward) * f32(30)
    spot = with_z(spot, spot.z + f32(4))
    if not contents(pm, spot, AHEAD) & CONTENTS_SOLID:
        return False
    if contents(pm, with_z(spot, spot.z + f32(16)), AHEAD) & blocking_contents:
        return False
    forward_speed = f32(200)
    upward_speed = f32(350)
    pm.velocity = with_z(pm.forward * forward_speed, upward_speed)
    pm.ps.pm_flags |= flag
    pm.ps.pm_time = _WATER_JUMP_MSEC
    return True


@inline
def fly(pm: PmoveContext, scale: float) -> None:
    """Accelerate where the view points."""
    wishdir, wishspeed = _wish_in_3d(pm, scale, zero())
    accelerate(pm, wishdir, wishspeed, pm.rules.fly_accelerate)


@inline
def noclip(pm: PmoveContext, scale: float, rate: float) -> None:
    """A step in noclip: brake hard, accelerate at this rate, and move through everything."""
    speed = length(pm.velocity)
    if less(speed, f32(1)):
        pm.velocity = zero()
    else:
        reduce_speed(pm, speed, _ground_drop(pm, speed, pm.rules.friction * f32(1.5)))
    wish = keys_along(pm, pm.forward, pm.right)
    wishdir, wishspeed = pm.normalize(with_z(wish, wish.z + f32(pm.upmove)))
    accelerate(pm, wishdir, wishspeed * scale, rate)
    pm.origin += pm.velocity * pm.frametime
