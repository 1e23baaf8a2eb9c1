"""The player's box and eyes, and how deep it is in water."""

import math
from typing import NamedTuple

from verimove.oracles.urt import codes, functions
from verimove.oracles.urt.pmove_memory import PmoveMemory
from verimove.oracles.urt.vector_math import f32, length, truncated, vector, with_z


class Stance(NamedTuple):
    """The heights of the box's top and of the eyes, above the origin."""

    top: int
    eyes: int


STANDING = Stance(45, 38)
_CROUCHING = Stance(24, 20)
_SWIMMING = Stance(10, -5)
_DEAD = Stance(45, -16)
SLIDE_SPEED = 300
_HALF_WIDTH = 15
_FEET = -24
_CROUCH_STAMINA = 3000
_CHANGE_MSEC = 200
_SLIDE_UP_MOVE = -10


def check_duck(pm: PmoveMemory) -> None:
    """PM_CheckDuck: crouch or stand up, set the box and the eyes, and end a power slide."""
    pm.mins = vector(-_HALF_WIDTH, -_HALF_WIDTH, _FEET)
    pm.maxs = vector(_HALF_WIDTH, _HALF_WIDTH, STANDING.top)
    if pm.type == codes.PM_DEAD or pm.skip_view:
        _set_stance(pm, _DEAD)
        return
    if not pm.legs_timer:
        wants_to = pm.up_move < 0 or pm.flags & codes.PMF_MUST_DUCK
        if wants_to and not pm.flags & codes.PMF_ON_LADDER and pm.water_level <= 1:
            _crouch(pm)
        else:
            _stand(pm)
    if pm.flags & codes.PMF_DUCKED:
        _set_stance(pm, _CROUCHING)
    else:
        _set_stance(pm, _SWIMMING if pm.legs & ~codes.ANIM_TOGGLEBIT == codes.LEGS_SWIM else STANDING)
    if length(with_z(pm.velocity, 0)) < SLIDE_SPEED or pm.up_move > _SLIDE_UP_MOVE:
        pm.entity_flags &= ~codes.EF_SLIDING


def _set_stance(pm: PmoveMemory, stance: Stance) -> None:
    pm.maxs = with_z(pm.maxs, stance.top)
    pm.view_height = stance.eyes


def _crouch(pm: PmoveMemory) -> None:
    if pm.flags & codes.PMF_DUCKED:
        return
    if pm.ground != codes.ENTITYNUM_NONE:
        pm.stamina = max(truncated(f32(pm.stamina) - _CROUCH_STAMINA), 0)
    pm.call(functions.ANIMATE_LEGS, codes.LEGS_CROUCH_DOWN)
    pm.legs_timer = _CHANGE_MSEC
    pm.flags |= codes.PMF_DUCKED


def _stand(pm: PmoveMemory) -> None:
    supported = pm.ground != codes.ENTITYNUM_NONE or pm.water_level > 1
    if pm.flags & codes.PMF_DUCKED and supported and not pm.trace(pm.position, pm.position).all_solid:
        pm.flags &= ~codes.PMF_DUCKED
        pm.crouch_mark = 0
        pm.call(functions.ANIMATE_LEGS, codes.LEGS_STAND_UP)
        pm.legs_timer = _CHANGE_MSEC


def set_water_level(pm: PmoveMemory) -> None:
    """PM_SetWaterLevel."""
    pm.water_level = 0
    pm.water_type = 0
    feet = pm.position[2] + _FEET
    eyes = pm.view_height - _FEET
    for height in 1, math.trunc(eyes / 2), eyes:
        found = pm.call(functions.CONTENTS, with_z(pm.position, feet + f32(height)), pm.client)
        if not found & codes.MASK_WATER:
            return
        pm.water_type = pm.water_type or found
        pm.water_level += 1
