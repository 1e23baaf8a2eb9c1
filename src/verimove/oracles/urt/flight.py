"""The two modes that meet no walls: a spectator's flight, and noclip."""

from verimove.oracles.urt import functions
from verimove.oracles.urt.arithmetic import f32, length, unit, vector
from verimove.oracles.urt.forces import GROUND_FRICTION, STOP_SPEED, free_steering, scale_of, slowed
from verimove.oracles.urt.game import Game
from verimove.oracles.urt.posture import STANDING

_ACCELERATION = 8
_FLYING_BOOST = f32(1.5)
_NOCLIP_FRICTION = GROUND_FRICTION * f32(1.5)


def advance(game: Game) -> None:
    game.position = game.position + game.velocity * game.frame_time


def advance_unless_slow(game: Game) -> None:
    if abs(game.velocity).max() > 1:
        advance(game)


def fly(game: Game) -> None:
    game.call(functions.FRICTION)
    scale = scale_of(game) * _FLYING_BOOST
    wish = free_steering(game, scale) if scale else vector()
    game.call(functions.ACCELERATE, unit(wish), length(wish), _ACCELERATION)
    advance_unless_slow(game)


def noclip(game: Game) -> None:
    game.view_height = STANDING.eyes
    speed = length(game.velocity)
    loss = max(speed, STOP_SPEED) * _NOCLIP_FRICTION * game.frame_time
    game.velocity = slowed(game.velocity, speed, loss) if speed >= 1 else vector()
    scale = scale_of(game)
    wish = free_steering(game, f32(1))
    game.call(functions.ACCELERATE, unit(wish), length(wish) * scale, _ACCELERATION)
    advance(game)
