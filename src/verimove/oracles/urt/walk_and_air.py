"""Walking, jumping, and steering in the air."""

from verimove.oracles.urt import codes, friction, functions
from verimove.oracles.urt.friction import current_command_scale, has_traction, wish_velocity
from verimove.oracles.urt.ground import PRESSED, animate_jump, leave_ground
from verimove.oracles.urt.pmove_memory import PmoveMemory
from verimove.oracles.urt.vector_math import clip_velocity, dot, f32, length, normalised, vector, with_z

SWIM_SCALE = f32(0.5)
_CROUCH_SCALE = f32(0.45)
_LIMP_SCALE = f32(0.8)
_STUMBLE_SCALE = f32(0.6)
_TIRED_SCALE = f32(0.75)
_ACCELERATION = f32(5)
_AIR_ACCELERATION = f32(1)
_SPRINT_ACCELERATION = friction.GROUND_FRICTION + f32(0.05)
_TIRED_STAMINA = 7500
_EXHAUSTED_STAMINA = 1500
_JUMP_STAMINA = 1800
_ENDLESS_STAMINA = 2
_ITEM_BITS = 0xFF
_JUMP_SPEED = 270
_WEAK_JUMP_SCALE = f32(0.5)
_WEAK_JUMP_SPEED = 202.5
_LADDER_PUSH = 50
_WALL_REACH = 5
_WALL_FEET = 10
_FASTEST_WALL_FALL = -450
_NO_MORE_WALL_JUMPS = 10
_WALL_PUSH = 200
_WEAK_WALL_PUSH = 100
_WEAK_WALL_LOSS = 100
_LIMP_MSEC = 500
_TURNED_BACK = -0.5


def _is_weak(pm: PmoveMemory) -> bool:
    return bool(pm.more_flags & codes.LIMPING) or pm.stamina < _EXHAUSTED_STAMINA


def check_jump(pm: PmoveMemory) -> int:
    """PM_CheckJump. Returns 1 if the player jumps."""
    if pm.flags & codes.PMF_RESPAWNED or pm.up_move < PRESSED:
        return 0
    if pm.flags & codes.PMF_JUMP_HELD:
        pm.up_move = 0
        return 0
    leave_ground(pm)
    pm.flags |= codes.PMF_JUMP_HELD
    if pm.flags & codes.PMF_ON_LADDER:
        pm.velocity = pm.velocity - normalised(with_z(pm.forward, 0)) * _LADDER_PUSH
        pm.flags |= codes.PMF_LEFT_LADDER
        return 1
    if _is_weak(pm):
        pm.velocity = with_z(pm.velocity * _WEAK_JUMP_SCALE, _WEAK_JUMP_SPEED)
    else:
        pm.velocity = with_z(pm.velocity, _JUMP_SPEED)
    pm.call(functions.EVENT, codes.EV_JUMP)
    animate_jump(pm)
    if pm.stamina_rule < _ENDLESS_STAMINA:
        has_vest = any(item & _ITEM_BITS == codes.ITEM_VEST for item in pm.items)
        pm.stamina = max(pm.stamina - _JUMP_STAMINA * (2 if has_vest else 1), 0)
    return 1


def _wall_jump(pm: PmoveMemory) -> None:
    wall = vector(pm.wall_x, pm.wall_y)
    mins = pm.mins
    pm.mins = with_z(mins, _WALL_FEET)
    hit = pm.trace(pm.position, pm.position - wall * _WALL_REACH)
    pm.mins = mins
    if hit.fraction >= 1:
        pm.wall_jumps = _NO_MORE_WALL_JUMPS
    elif pm.call(functions.JUMP):
        pm.wall_jumps += 1
        push, loss = (_WEAK_WALL_PUSH, _WEAK_WALL_LOSS) if _is_weak(pm) else (_WALL_PUSH, 0)
        pm.velocity = with_z(pm.velocity + wall * push, pm.velocity[2] - loss)
        direction = pm.call(functions.DIRECTION_CODE, wall)
        pm.call(functions.EVENT_WITH, codes.EV_WALL_JUMP, direction, pm.state)
        pm.call(functions.ANIMATE_LEGS, codes.LEGS_JUMP)


def air_move(pm: PmoveMemory) -> None:
    """PM_AirMove, which first tries a wall jump."""
    falling = _FASTEST_WALL_FALL < pm.velocity[2] < 0
    if pm.flags & codes.PMF_AT_WALL and falling and pm.wall_jumps < pm.wall_jump_limit:
        _wall_jump(pm)
    pm.call(functions.FRICTION)
    scale = current_command_scale(pm)
    pm.forward = normalised(with_z(pm.forward, 0))
    pm.right = normalised(with_z(pm.right, 0))
    wish = with_z(wish_velocity(pm, f32(1)), 0)
    pm.call(functions.ACCELERATE, normalised(wish), length(wish) * scale, _AIR_ACCELERATION)
    if pm.on_plane:
        pm.velocity = clip_velocity(pm.velocity, pm.ground_normal)
    pm.flags &= ~codes.PMF_BLOCKED
    pm.call(functions.STEP_AND_SLIDE, 1)


def _limited_wish_speed(pm: PmoveMemory, speed: f32) -> f32:
    """What crouching, a limp, low stamina and water leave of the speed that was asked for."""
    top = f32(pm.speed)
    limping = pm.more_flags & codes.LIMPING
    if pm.flags & codes.PMF_DUCKED:
        speed = top * _CROUCH_SCALE
    if limping:
        speed = min(speed, top * _LIMP_SCALE)
    if pm.stamina < _TIRED_STAMINA:
        least = speed * _TIRED_SCALE
        tired = f32(pm.stamina) * f32(1 / _TIRED_STAMINA) * (speed - least) + least
        speed = min(speed, max(tired, friction.RUN_SPEED * _TIRED_SCALE))
    if pm.water_level:
        speed = min(speed, top * (1 - (1 - SWIM_SCALE) * (f32(pm.water_level) * f32(1 / 3))))
    if limping and (pm.command_time < 0 or pm.command_time % _LIMP_MSEC < _LIMP_MSEC // 2):
        speed = top * _STUMBLE_SCALE
    return speed


def walk_move(pm: PmoveMemory) -> None:
    """PM_WalkMove."""
    normal = pm.ground_normal
    if pm.water_level > 2 and dot(pm.forward, normal) > 0:
        pm.call(functions.SWIM)
        return
    if pm.call(functions.JUMP):
        pm.call(functions.SWIM if pm.water_level > 1 else functions.AIR)
        return
    pm.call(functions.FRICTION)
    scale = current_command_scale(pm)
    pm.call(functions.FACE_MOTION)
    pm.forward = normalised(clip_velocity(with_z(pm.forward, 0), normal))
    pm.right = normalised(clip_velocity(with_z(pm.right, 0), normal))
    wish = wish_velocity(pm, f32(1))
    speed = _limited_wish_speed(pm, length(wish) * scale)
    rate = _ACCELERATION if has_traction(pm) else _AIR_ACCELERATION
    pm.call(functions.ACCELERATE, normalised(wish), speed, _SPRINT_ACCELERATION if speed > pm.speed else rate)

    velocity = pm.velocity
    if not has_traction(pm):
        velocity = with_z(velocity, velocity[2] - f32(pm.gravity) * pm.frame_time)
    speed = length(velocity)
    turned = clip_velocity(velocity, normal)
    turned = vector() if dot(velocity, turned) < _TURNED_BACK else normalised(turned) * speed
    pm.velocity = normalised(clip_velocity(turned, normal)) * speed
    pm.call(functions.STAMINA, speed)
    pm.flags &= ~codes.PMF_BLOCKED
    if pm.velocity[:2].any():
        pm.call(functions.STEP_AND_SLIDE, 0)
