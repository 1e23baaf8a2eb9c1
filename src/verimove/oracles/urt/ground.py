"""Finding the ground, losing it, and landing on it."""

import itertools

import numpy as np

from verimove.oracles.urt import codes, functions
from verimove.oracles.urt.arithmetic import Vector, dot, f32, length, truncated, vector, with_z
from verimove.oracles.urt.game import Game
from verimove.oracles.urt.posture import SLIDE_SPEED

_REACH = 0.25
_LONG_DROP = 64
_TAKE_OFF_SPEED = 10
_STEEPEST_NORMAL = f32(0.7)
_HEAVY_LANDING = -200
_RECOVERY_MSEC = 250
_LANDING_MSEC = 130
_STOMP_BOUNCE = 300
_SEVERITY_PER_SQUARED_SPEED = f32(0.0001)
_SOFTENING = {1: f32(0.5), 2: f32(0.25), 3: f32(0)}
_FELT = 1
_HEARD = 7
_HARD = 30
_VERY_HARD = 45


def _below(game: Game, depth: float) -> Vector:
    return with_z(game.position, game.position[2] - f32(depth))


def leave_ground(game: Game, on_plane: int = 0) -> None:
    game.ground = codes.NOTHING
    game.on_plane = on_plane
    game.walking = 0


def animate_jump(game: Game) -> None:
    """The feet take turns."""
    game.flags ^= codes.OTHER_FOOT
    other = game.flags & codes.OTHER_FOOT
    ahead, back = (codes.OTHER_JUMP, codes.OTHER_JUMP_BACK) if other else (codes.JUMP, codes.JUMP_BACK)
    game.call(functions.ANIMATE_LEGS, back if game.forward_move < 0 else ahead)


def ground(game: Game) -> None:
    hit = game.ground_trace = game.trace(game.position, _below(game, _REACH))
    if hit.all_solid:
        escaped, hit = game.call(functions.ESCAPE_SOLID, None)
        if not escaped:
            return
    if hit.fraction == 1:
        game.call(functions.LOSE_GROUND)
        game.on_plane = game.walking = 0
    elif game.velocity[2] > 0 and dot(game.velocity, hit.normal) > _TAKE_OFF_SPEED:
        game.log()
        animate_jump(game)
        leave_ground(game)
    elif hit.normal[2] < _STEEPEST_NORMAL:
        game.log()
        leave_ground(game, on_plane=1)
    elif game.water_level > 2:
        leave_ground(game, on_plane=1)
    else:
        _stand_on(game, hit.entity)


def _stand_on(game: Game, entity: int) -> None:
    if game.flags & codes.WATER_JUMP:
        game.timer = 0
    game.flags &= ~(codes.LEFT_LADDER | codes.MUST_CROUCH | codes.WATER_JUMP)
    game.on_plane = game.walking = 1
    if game.ground == codes.NOTHING:
        game.log()
        game.call(functions.LAND, entity)
        if game.earlier_velocity[2] < _HEAVY_LANDING:
            game.timer = _RECOVERY_MSEC
    game.ground = entity
    game.call(functions.TOUCH, entity)


def escape_solid(game: Game, answer: int) -> int:
    """It looks for room within a unit, but never moves there: it only asks for the ground again."""
    game.log()
    for offset in itertools.product((-1, 0, 1), repeat=3):
        nearby = game.position + vector(*offset)
        if not game.trace(nearby, nearby, into=answer).all_solid:
            game.ground_trace = game.trace(game.position, _below(game, _REACH), into=answer)
            return 1
    leave_ground(game)
    return 0


def lose_ground(game: Game) -> None:
    """Over a short drop the ground entity stays, so that stepping down is no landing."""
    if game.flags & codes.ON_LADDER:
        leave_ground(game)
        return
    game.flags |= codes.SEEK_LADDER
    game.call(functions.FIND_LADDER, 1)
    if game.ground != codes.NOTHING:
        game.log()
        if game.flags & codes.ON_LADDER:
            return
        if game.trace(game.position, _below(game, _LONG_DROP)).fraction == 1:
            animate_jump(game)
            leave_ground(game)
    game.on_plane = 0


def _impact_speed(game: Game) -> f32 | None:
    """The vertical speed at this height, on the parabola that began the sub-step, if it gets here."""
    rise = game.position[2] - game.earlier_position[2]
    start = game.earlier_velocity[2]
    pull = f32(-game.gravity)
    discriminant = start * start + 2 * pull * rise
    if discriminant < 0:
        return None
    return f32(start + (-start - np.sqrt(discriminant)) / pull * pull)


def land(game: Game, entity: int) -> None:
    game.wall_jumps = 0
    game.more_flags &= ~codes.HAS_KICKED
    speed = _impact_speed(game)
    if speed is None:
        return
    if speed < _HEAVY_LANDING and not game.flags & codes.CROUCHED:
        game.legs_timer = _LANDING_MSEC
        game.call(functions.ANIMATE_LEGS, codes.LAND)
    severity = speed * speed * _SEVERITY_PER_SQUARED_SPEED * _SOFTENING.get(game.water_level, f32(1))
    if severity < _FELT:
        return
    if game.health > 0 and not game.ground_surface & codes.CUSHIONED:
        _suffer(game, entity, severity)
    game.bob = 0
    if game.flags & codes.CROUCHED and length(with_z(game.velocity, 0)) > SLIDE_SPEED:
        game.entity_flags |= codes.SLIDING


def _suffer(game: Game, entity: int, severity: f32) -> None:
    if severity > _HARD and entity < codes.PLAYERS:
        game.call(functions.EVENT_WITH, codes.STOMPED, entity, game.state)
        game.velocity = with_z(game.velocity, _STOMP_BOUNCE)
    elif severity > _VERY_HARD:
        game.call(functions.EVENT, codes.VERY_HARD_FALL)
        game.fall_damage = truncated(severity * f32(1 / 65) * 110)
    elif severity > _HARD:
        game.call(functions.EVENT, codes.HARD_FALL)
        game.fall_damage = truncated(severity * f32(1 / 40) * 30)
    elif severity > _HEARD:
        game.call(functions.LANDING_SOUND)
