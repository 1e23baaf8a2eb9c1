"""How the keys change the velocity: on foot, in the air, in water, in flight and through walls.

Each way of moving sets the velocity and says how the move is then to be made.
"""

from verimove.arithmetic import at_most, less, more
from verimove.compiled import inline, kernel
from verimove.layouts import CONTENTS_SOLID, ENTITY_NONE, MASK_PLAYERSOLID, SURF_SLICK
from verimove.lowlevel.structs import Vec
from verimove.lowlevel.vectors import dot, f32, sqrt, vec, with_z, zero
from verimove.maps import length, normalize
from verimove.movement.quake3 import codes
from verimove.movement.quake3.animation import leap, point_legs
from verimove.movement.quake3.mover import AHEAD, Mover, add_event, contents
from verimove.movement.quake3.slide import clip, fall

STAY, SLIDE, STEP, FALL, VAULT = range(5)  # each from STEP on may climb steps, and from FALL on has gravity
JUMP_KEY = 10  # the least upmove that counts
_SINK_SPEED = f32(60)
_VAULT_MSEC = 2000


@inline
def _key_scale(pm: Mover) -> float:
    """Makes the speed the same along a diagonal as along one key."""
    forward = pm.forwardmove
    right = pm.rightmove
    up = pm.upmove
    largest = max(abs(forward), abs(right), abs(up))
    if largest == 0:
        return f32(0)
    return (
        f32(pm.ps.speed) * f32(largest) / (f32(127) * sqrt(f32(forward * forward + right * right + up * up)))
    )


@inline
def _is_slipping(pm: Mover) -> bool:
    return (pm.memory.ground.surface_flags & SURF_SLICK | pm.ps.pm_flags & codes.PMF_TIME_KNOCKBACK) != 0


@inline
def _ground_drag(pm: Mover, speed: float, friction: float) -> float:
    return (pm.rules.stop_speed if less(speed, pm.rules.stop_speed) else speed) * friction * pm.seconds


@inline
def _slow(pm: Mover, speed: float, loss: float) -> None:
    pm.velocity *= (f32(0) if less(speed - loss, f32(0)) else speed - loss) / speed


@inline
def _apply_friction(pm: Mover) -> None:
    speed = length(with_z(pm.velocity, f32(0)) if pm.walking else pm.velocity)
    rules = pm.rules
    loss = f32(0)
    if less(speed, f32(1)):
        pm.velocity = with_z(zero(), pm.velocity.z)
        return
    if pm.walking and pm.waterlevel <= 1 and not _is_slipping(pm):
        loss += _ground_drag(pm, speed, rules.friction)
    if pm.waterlevel:
        loss += speed * rules.water_friction * f32(pm.waterlevel) * pm.seconds
    if pm.ps.powerups[codes.PW_FLIGHT]:
        loss += speed * rules.flight_friction * pm.seconds
    if pm.ps.pm_type == codes.PM_SPECTATOR:
        loss += speed * rules.spectator_friction * pm.seconds
    _slow(pm, speed, loss)


@inline
def _accelerate(pm: Mover, direction: Vec, speed: float, rate: float) -> None:
    """Only the speed along the wished direction is limited, which is why strafe jumping works."""
    lacking = speed - dot(pm.velocity, direction)
    if not at_most(lacking, f32(0)):
        pm.velocity += direction * _capped(rate * pm.seconds * speed, lacking)


@inline
def _capped(value: float, cap: float) -> float:
    return cap if more(value, cap) else value


@inline
def _keys_along(pm: Mover, forward: Vec, right: Vec) -> Vec:
    return forward * f32(pm.forwardmove) + right * f32(pm.rightmove)


@inline
def _free_wish(pm: Mover, idle: Vec) -> tuple[Vec, float]:
    """Where a swimmer or flier wants to go, and how fast."""
    scale = _key_scale(pm)
    wish = _keys_along(pm, pm.forward * scale, pm.right * scale)
    return normalize(idle if scale == f32(0) else with_z(wish, wish.z + scale * f32(pm.upmove)))


@inline
def _follow_ground(pm: Mover) -> None:
    """Turn the whole speed along the ground. After a fall that ends just above it, this is the overbounce."""
    turned, _ = normalize(clip(pm.velocity, pm.memory.ground.normal, pm.rules.overclip))
    pm.velocity = turned * length(pm.velocity)


@inline
def _walk(pm: Mover) -> int:
    rules = pm.rules
    normal = pm.memory.ground.normal
    top_speed = f32(pm.ps.speed)
    _apply_friction(pm)
    point_legs(pm)
    forward, _ = normalize(clip(with_z(pm.forward, f32(0)), normal, rules.overclip))
    right, _ = normalize(clip(with_z(pm.right, f32(0)), normal, rules.overclip))
    direction, speed = normalize(_keys_along(pm, forward, right))
    speed *= _key_scale(pm)
    if pm.ps.pm_flags & codes.PMF_DUCKED:
        speed = _capped(speed, top_speed * rules.duck_scale)
    if pm.waterlevel:
        speed = _capped(
            speed, top_speed * (f32(1) - (f32(1) - rules.swim_scale) * (f32(pm.waterlevel) / f32(3)))
        )
    _accelerate(pm, direction, speed, rules.air_accelerate if _is_slipping(pm) else rules.accelerate)
    if _is_slipping(pm):
        pm.velocity = fall(pm, pm.velocity)
    _follow_ground(pm)
    return STAY if pm.velocity.x == f32(0) and pm.velocity.y == f32(0) else STEP


@inline
def _drift(pm: Mover) -> int:
    _apply_friction(pm)
    point_legs(pm)
    forward = normalize(with_z(pm.forward, f32(0)))[0]
    right = normalize(with_z(pm.right, f32(0)))[0]
    direction, speed = normalize(with_z(_keys_along(pm, forward, right), f32(0)))
    _accelerate(pm, direction, speed * _key_scale(pm), pm.rules.air_accelerate)
    if pm.on_plane:
        pm.velocity = clip(pm.velocity, pm.memory.ground.normal, pm.rules.overclip)
    return FALL


@inline
def _faces_ledge(pm: Mover) -> bool:
    spot = pm.origin + normalize(with_z(pm.forward, f32(0)))[0] * f32(30)
    spot = with_z(spot, spot.z + f32(4))
    if not contents(pm, spot, AHEAD) & CONTENTS_SOLID:
        return False
    return not contents(pm, with_z(spot, spot.z + f32(16)), AHEAD) & MASK_PLAYERSOLID


@inline
def _swim(pm: Mover) -> int:
    if pm.waterlevel == 2 and pm.ps.pm_time == 0 and _faces_ledge(pm):
        pm.velocity = with_z(pm.forward * f32(200), f32(350))
        pm.ps.pm_flags |= codes.PMF_TIME_WATERJUMP
        pm.ps.pm_time = _VAULT_MSEC
        return VAULT
    _apply_friction(pm)
    direction, speed = _free_wish(pm, vec(f32(0), f32(0), -_SINK_SPEED))
    _accelerate(
        pm, direction, _capped(speed, f32(pm.ps.speed) * pm.rules.swim_scale), pm.rules.water_accelerate
    )
    if pm.on_plane and less(dot(pm.velocity, pm.memory.ground.normal), f32(0)):
        _follow_ground(pm)
    return SLIDE


@kernel
def fly(pm: Mover) -> int:
    _apply_friction(pm)
    direction, speed = _free_wish(pm, zero())
    _accelerate(pm, direction, speed, pm.rules.fly_accelerate)
    return STEP


@kernel
def _reel_in(pm: Mover) -> None:
    pull = pm.ps.grapplePoint + pm.forward * f32(-16) - pm.origin
    pm.velocity = normalize(pull)[0] * (
        f32(10) * length(pull) if at_most(length(pull), f32(100)) else f32(800)
    )
    pm.on_plane = False


@inline
def _try_jump(pm: Mover) -> None:
    ps = pm.ps
    if pm.upmove < JUMP_KEY or ps.pm_flags & codes.PMF_RESPAWNED:
        return
    if ps.pm_flags & codes.PMF_JUMP_HELD:
        pm.upmove = 0  # so that the held key does not slow the run
        return
    pm.on_plane = pm.walking = False
    ps.pm_flags |= codes.PMF_JUMP_HELD
    ps.groundEntityNum, pm.velocity = ENTITY_NONE, with_z(pm.velocity, pm.rules.jump_speed)
    add_event(ps, codes.EV_JUMP)
    leap(pm)


@inline
def steer(pm: Mover) -> int:
    flags = pm.ps.pm_flags
    if pm.ps.powerups[codes.PW_FLIGHT]:
        return fly(pm)
    if flags & codes.PMF_GRAPPLE_PULL:
        _reel_in(pm)
    elif flags & codes.PMF_TIME_WATERJUMP:
        return VAULT
    elif pm.waterlevel > 1:
        return _swim(pm)
    elif pm.walking:
        _try_jump(pm)
        if pm.walking:
            return _walk(pm)
    return _drift(pm)


@kernel
def drag_corpse(pm: Mover) -> None:
    speed = length(pm.velocity) - f32(20)
    pm.velocity = zero() if at_most(speed, f32(0)) else normalize(pm.velocity)[0] * speed


@kernel
def pass_through(pm: Mover) -> None:
    """Noclip."""
    speed = length(pm.velocity)
    if less(speed, f32(1)):
        pm.velocity = zero()
    else:
        _slow(pm, speed, _ground_drag(pm, speed, pm.rules.friction * f32(1.5)))
    wish = _keys_along(pm, pm.forward, pm.right)
    direction, speed = normalize(with_z(wish, wish.z + f32(pm.upmove)))
    _accelerate(pm, direction, speed * _key_scale(pm), pm.rules.accelerate)
    pm.origin += pm.velocity * pm.seconds
