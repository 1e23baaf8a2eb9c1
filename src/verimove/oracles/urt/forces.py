"""Friction, and how a command becomes acceleration."""

from verimove.oracles.urt import codes, functions
from verimove.oracles.urt.arithmetic import Vector, dot, f32, length, vector, with_z
from verimove.oracles.urt.game import Game
from verimove.oracles.urt.records import Command

STOP_SPEED = f32(100)
GROUND_FRICTION = f32(4)
RUN_SPEED = f32(220)
_WATER_FRICTION = 1
_LADDER_FRICTION = 3000
_FLYING_FRICTION = 5
_SLIDE_LOSS_PER_MSEC = f32(0.15)
_SPRINT_SPEED = f32(340)
_SPRINT_FORWARD = 80
_SPRINT_STAMINA = 10


def has_grip(game: Game) -> bool:
    return not (game.ground_surface & codes.SLICK or game.flags & codes.KNOCKED_BACK)


def slowed(velocity: Vector, speed: f32, loss: f32) -> Vector:
    return velocity * (max(speed - loss, f32(0)) / speed)


def friction(game: Game) -> None:
    velocity = game.velocity
    time = game.frame_time
    speed = length(with_z(velocity, 0) if game.walking else velocity)
    if speed < 1:
        game.velocity = vector(z=velocity[2])
        return
    loss = f32(0)
    if game.water_level <= 1 and game.walking and has_grip(game):
        loss += max(speed, STOP_SPEED) * GROUND_FRICTION * time
    loss += speed * _WATER_FRICTION * f32(game.water_level) * time
    if game.flags & codes.ON_LADDER:
        loss += speed * _LADDER_FRICTION * time
    if game.type == codes.SPECTATOR or game.more_flags & codes.GHOST:
        loss += speed * _FLYING_FRICTION * time
    if game.entity_flags & codes.SLIDING:
        loss = time * 1000 * _SLIDE_LOSS_PER_MSEC
    game.velocity = slowed(velocity, speed, loss)


def command_scale(game: Game, command: Command) -> f32:
    """Times a command's moves, this gives a speed that is no greater on a diagonal."""
    moves = command.forward, command.right, command.up
    straight_ahead = command.forward > _SPRINT_FORWARD and not command.right
    sprints = command.buttons & codes.SPRINT and straight_ahead and game.stamina > _SPRINT_STAMINA
    if not any(moves):
        return f32(0)
    return (_SPRINT_SPEED if sprints else RUN_SPEED) * max(map(abs, moves)) / (length(vector(*moves)) * 127)


def accelerate(game: Game, direction: Vector, speed: f32, rate: f32) -> None:
    lacking = speed - dot(game.velocity, direction)
    if lacking > 0:
        game.velocity = game.velocity + direction * min(rate * game.frame_time * speed, lacking)


def scale_of(game: Game) -> f32:
    return f32(game.call(functions.COMMAND_SCALE, game.command))


def steering(game: Game, scale: f32) -> Vector:
    return game.forward * scale * game.forward_move + game.right * scale * game.right_move


def free_steering(game: Game, scale: f32) -> Vector:
    wish = steering(game, scale)
    return with_z(wish, wish[2] + scale * game.up_move)
