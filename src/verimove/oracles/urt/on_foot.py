"""Walking, jumping, and steering in the air."""

from verimove.oracles.urt import codes, functions
from verimove.oracles.urt.arithmetic import along_plane, dot, f32, length, unit, vector, with_z
from verimove.oracles.urt.contact import PRESSED
from verimove.oracles.urt.forces import GROUND_FRICTION, RUN_SPEED, has_grip, scale_of, steering
from verimove.oracles.urt.game import Game
from verimove.oracles.urt.ground import animate_jump, leave_ground

SWIM_SCALE = f32(0.5)
_CROUCH_SCALE = f32(0.45)
_LIMP_SCALE = f32(0.8)
_STUMBLE_SCALE = f32(0.6)
_TIRED_SCALE = f32(0.75)
_ACCELERATION = f32(5)
_AIR_ACCELERATION = f32(1)
_SPRINT_ACCELERATION = GROUND_FRICTION + f32(0.05)
_TIRED = 7500
_EXHAUSTED = 1500
_JUMP_STAMINA = 1800
_ENDLESS_STAMINA = 2
_JUMP_SPEED = 270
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


def _weak(game: Game) -> bool:
    return bool(game.more_flags & codes.LIMPING) or game.stamina < _EXHAUSTED


def jump(game: Game) -> int:
    if game.flags & codes.RESPAWNED or game.up_move < PRESSED:
        return 0
    if game.flags & codes.JUMP_HELD:
        game.up_move = 0
        return 0
    leave_ground(game)
    game.flags |= codes.JUMP_HELD
    if game.flags & codes.ON_LADDER:
        game.velocity = game.velocity - unit(with_z(game.forward, 0)) * _LADDER_PUSH
        game.flags |= codes.LEFT_LADDER
        return 1
    if _weak(game):
        game.velocity = with_z(game.velocity * f32(0.5), _WEAK_JUMP_SPEED)
    else:
        game.velocity = with_z(game.velocity, _JUMP_SPEED)
    game.call(functions.EVENT, codes.JUMPED)
    animate_jump(game)
    if game.stamina_rule < _ENDLESS_STAMINA:
        laden = any(item & 255 == codes.VEST for item in game.items)
        game.stamina = max(game.stamina - _JUMP_STAMINA * (2 if laden else 1), 0)
    return 1


def _wall_jump(game: Game) -> None:
    wall = vector(game.wall_x, game.wall_y)
    mins = game.mins
    game.mins = with_z(mins, _WALL_FEET)
    hit = game.trace(game.position, game.position - wall * _WALL_REACH)
    game.mins = mins
    if hit.fraction >= 1:
        game.wall_jumps = _NO_MORE_WALL_JUMPS
    elif game.call(functions.JUMP):
        game.wall_jumps += 1
        push, loss = (_WEAK_WALL_PUSH, _WEAK_WALL_LOSS) if _weak(game) else (_WALL_PUSH, 0)
        game.velocity = with_z(game.velocity + wall * push, game.velocity[2] - loss)
        game.call(
            functions.EVENT_WITH, codes.WALL_JUMPED, game.call(functions.DIRECTION_CODE, wall), game.state
        )
        game.call(functions.ANIMATE_LEGS, codes.JUMP)


def air(game: Game) -> None:
    falling = _FASTEST_WALL_FALL < game.velocity[2] < 0
    if game.flags & codes.BY_WALL and falling and game.wall_jumps < game.wall_jump_limit:
        _wall_jump(game)
    game.call(functions.FRICTION)
    scale = scale_of(game)
    game.forward, game.right = (unit(with_z(axis, 0)) for axis in (game.forward, game.right))
    wish = with_z(steering(game, f32(1)), 0)
    game.call(functions.ACCELERATE, unit(wish), length(wish) * scale, _AIR_ACCELERATION)
    if game.on_plane:
        game.velocity = along_plane(game.velocity, game.ground_normal)
    game.flags &= ~codes.SEEK_LADDER
    game.call(functions.STEP_AND_SLIDE, 1)


def _pace(game: Game, speed: f32) -> f32:
    """What posture, injury, tiredness and water leave of the speed that was asked for."""
    top = f32(game.speed)
    limping = game.more_flags & codes.LIMPING
    if game.flags & codes.CROUCHED:
        speed = top * _CROUCH_SCALE
    if limping:
        speed = min(speed, top * _LIMP_SCALE)
    if game.stamina < _TIRED:
        least = speed * _TIRED_SCALE
        tired = f32(game.stamina) * f32(1 / _TIRED) * (speed - least) + least
        speed = min(speed, max(tired, RUN_SPEED * _TIRED_SCALE))
    if game.water_level:
        speed = min(speed, top * (1 - (1 - SWIM_SCALE) * (f32(game.water_level) * f32(1 / 3))))
    if limping and (game.command_time < 0 or game.command_time % _LIMP_MSEC < _LIMP_MSEC // 2):
        speed = top * _STUMBLE_SCALE
    return speed


def walk(game: Game) -> None:
    normal = game.ground_normal
    if game.water_level > 2 and dot(game.forward, normal) > 0:
        game.call(functions.SWIM)
        return
    if game.call(functions.JUMP):
        game.call(functions.SWIM if game.water_level > 1 else functions.AIR)
        return
    game.call(functions.FRICTION)
    scale = scale_of(game)
    game.call(functions.FACE_MOTION)
    game.forward, game.right = (unit(along_plane(with_z(v, 0), normal)) for v in (game.forward, game.right))
    wish = steering(game, f32(1))
    speed = _pace(game, length(wish) * scale)
    rate = _ACCELERATION if has_grip(game) else _AIR_ACCELERATION
    game.call(functions.ACCELERATE, unit(wish), speed, _SPRINT_ACCELERATION if speed > game.speed else rate)

    velocity = game.velocity
    if not has_grip(game):
        velocity = with_z(velocity, velocity[2] - f32(game.gravity) * game.frame_time)
    speed = length(velocity)
    turned = along_plane(velocity, normal)
    turned = vector() if dot(velocity, turned) < _TURNED_BACK else unit(turned) * speed
    game.velocity = unit(along_plane(turned, normal)) * speed
    game.call(functions.STAMINA, speed)
    game.flags &= ~codes.SEEK_LADDER
    if game.velocity[:2].any():
        game.call(functions.STEP_AND_SLIDE, 0)
