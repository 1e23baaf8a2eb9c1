"""The modes without gravity: swimming, and climbing a ladder or a ledge."""

import numpy as np

from verimove.oracles.urt import codes, functions
from verimove.oracles.urt.arithmetic import Vector, along_plane, dot, f32, length, unit, vector, with_z
from verimove.oracles.urt.forces import free_steering, scale_of, steering
from verimove.oracles.urt.game import Game
from verimove.oracles.urt.on_foot import SWIM_SCALE

_SINKING_SPEED = 60
_SWIM_ACCELERATION = 4
_LADDER_SPEED = 150
_LADDER_SCALE = f32(0.5)
_LADDER_ACCELERATION = 3000
_FULL_CLIMB_MOVE = 100
_SLOW_CLIMB_SCALE = f32(0.25)
_LEDGE_SPEED = 70
_LEDGE_ACCELERATION = 10


def _drift(game: Game, wish: Vector, scale: f32, rate: int) -> None:
    """A slope turns the player without slowing it."""
    game.call(functions.ACCELERATE, unit(wish), min(length(wish), f32(game.speed) * scale), rate)
    if game.on_plane and dot(game.velocity, game.ground_normal) < 0:
        game.velocity = unit(along_plane(game.velocity, game.ground_normal)) * length(game.velocity)


def _climbing(game: Game, wish: Vector, speed: int) -> f32:
    return f32(np.copysign(speed, game.forward_move) if game.forward_move else wish[2])


def _sideways_unless_on_plane(game: Game, scale: f32) -> Vector:
    return steering(game, scale) if game.on_plane else game.right * scale * game.right_move


def swim(game: Game) -> None:
    if game.call(functions.START_WATER_JUMP):
        game.call(functions.WATER_JUMP)
        return
    game.call(functions.FRICTION)
    scale = scale_of(game)
    wish = free_steering(game, scale) if scale else vector(z=-_SINKING_SPEED)
    _drift(game, wish, SWIM_SCALE, _SWIM_ACCELERATION)
    blocked = game.call(functions.SLIDE, 0)
    game.flags = game.flags | codes.SEEK_LADDER if blocked else game.flags & ~codes.SEEK_LADDER


def ladder(game: Game) -> None:
    game.call(functions.JUMP)
    if game.flags & codes.LEFT_LADDER:
        game.call(functions.SLIDE, 0)
        return
    game.call(functions.FRICTION)
    wish = vector()
    if scale := scale_of(game):
        wish = _sideways_unless_on_plane(game, scale)
        rise = _climbing(game, wish, _LADDER_SPEED)
        wish = with_z(wish, rise if abs(game.forward_move) >= _FULL_CLIMB_MOVE else rise * _SLOW_CLIMB_SCALE)
    _drift(game, wish, _LADDER_SCALE, _LADDER_ACCELERATION)
    game.call(functions.SLIDE, 0)
    game.call(functions.STAMINA, length(game.velocity))


def ledge(game: Game) -> None:
    game.call(functions.FRICTION)
    wish = vector(z=_climbing(game, _sideways_unless_on_plane(game, scale_of(game)), _LEDGE_SPEED))
    game.velocity = vector(z=game.velocity[2])
    game.call(functions.ACCELERATE, unit(wish), length(wish), _LEDGE_ACCELERATION)
    if game.trace(game.position, game.position, codes.SOLID | codes.PLAYER_CLIP).fraction < 1:
        game.call(functions.PRINT, None)
    game.call(functions.SLIDE, 0)
