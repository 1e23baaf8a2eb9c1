"""The player's body: its box, its eyes, and how deep it is in water."""

import math
from typing import NamedTuple

from verimove.oracles.urt import codes, functions
from verimove.oracles.urt.arithmetic import f32, length, truncated, vector, with_z
from verimove.oracles.urt.game import Game


class Stance(NamedTuple):
    top: int
    eyes: int


STANDING = Stance(45, 38)
_CROUCHING = Stance(24, 20)
_LYING = Stance(10, -5)
_DEAD = Stance(45, -16)
SLIDE_SPEED = 300
_HALF_WIDTH = 15
_FEET = -24
_CROUCH_STAMINA = 3000
_CHANGE_MSEC = 200
_SLIDE_UP_MOVE = -10


def posture(game: Game) -> None:
    game.mins = vector(-_HALF_WIDTH, -_HALF_WIDTH, _FEET)
    game.maxs = vector(_HALF_WIDTH, _HALF_WIDTH, STANDING.top)
    if game.type == codes.DEAD or game.skip_view:
        _take(game, _DEAD)
        return
    if not game.legs_timer:
        wants_to = game.up_move < 0 or game.flags & codes.MUST_CROUCH
        if wants_to and not game.flags & codes.ON_LADDER and game.water_level <= 1:
            _crouch(game)
        else:
            _stand(game)
    if game.flags & codes.CROUCHED:
        _take(game, _CROUCHING)
    else:
        _take(game, _LYING if game.legs & ~codes.RESTARTED == codes.LYING else STANDING)
    if length(with_z(game.velocity, 0)) < SLIDE_SPEED or game.up_move > _SLIDE_UP_MOVE:
        game.entity_flags &= ~codes.SLIDING


def _take(game: Game, stance: Stance) -> None:
    game.maxs = with_z(game.maxs, stance.top)
    game.view_height = stance.eyes


def _crouch(game: Game) -> None:
    if game.flags & codes.CROUCHED:
        return
    if game.ground != codes.NOTHING:
        game.stamina = max(truncated(f32(game.stamina) - _CROUCH_STAMINA), 0)
    game.call(functions.ANIMATE_LEGS, codes.CROUCH_DOWN)
    game.legs_timer = _CHANGE_MSEC
    game.flags |= codes.CROUCHED


def _stand(game: Game) -> None:
    supported = game.ground != codes.NOTHING or game.water_level > 1
    if game.flags & codes.CROUCHED and supported and not game.trace(game.position, game.position).all_solid:
        game.flags &= ~codes.CROUCHED
        game.crouch_mark = 0
        game.call(functions.ANIMATE_LEGS, codes.STAND_UP)
        game.legs_timer = _CHANGE_MSEC


def water_level(game: Game) -> None:
    game.water_level = game.water_type = 0
    feet = game.position[2] + _FEET
    eyes = game.view_height - _FEET
    for height in 1, math.trunc(eyes / 2), eyes:
        found = game.call(functions.CONTENTS, with_z(game.position, feet + f32(height)), game.client)
        if not found & codes.LIQUID:
            return
        game.water_type = game.water_type or found
        game.water_level += 1
