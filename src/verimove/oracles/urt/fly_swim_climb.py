"""The moves without gravity: a spectator's flight, noclip, swimming, and climbing a ladder or a ledge."""

import numpy as np

from verimove.oracles.urt import codes, friction, functions, vector_math
from verimove.oracles.urt.duck_and_water import STANDING
from verimove.oracles.urt.friction import current_command_scale, wish_velocity, wish_velocity_with_up
from verimove.oracles.urt.pmove_memory import PmoveMemory
from verimove.oracles.urt.vector_math import Vector, f32, length, normalised, vector, with_z
from verimove.oracles.urt.walk_and_air import SWIM_SCALE

_FLYING_ACCELERATION = 8
_FLYING_BOOST = f32(1.5)
_NOCLIP_FRICTION = friction.GROUND_FRICTION * f32(1.5)
_SINKING_SPEED = 60
_SWIM_ACCELERATION = 4
_LADDER_SPEED = 150
_LADDER_SCALE = f32(0.5)
_LADDER_ACCELERATION = 3000
_FULL_CLIMB_MOVE = 100
_SLOW_CLIMB_SCALE = f32(0.25)
_LEDGE_SPEED = 70
_LEDGE_ACCELERATION = 10


def advance(pm: PmoveMemory) -> None:
    """Move by the velocity for one sub-step, through anything."""
    pm.position = pm.position + pm.velocity * pm.frame_time


def advance_unless_slow(pm: PmoveMemory) -> None:
    """The same, if some component of the velocity is above 1."""
    if abs(pm.velocity).max() > 1:
        advance(pm)


def fly_move(pm: PmoveMemory) -> None:
    """PM_FlyMove, which here meets no walls."""
    pm.call(functions.FRICTION)
    scale = current_command_scale(pm) * _FLYING_BOOST
    wish = wish_velocity_with_up(pm, scale) if scale else vector()
    pm.call(functions.ACCELERATE, normalised(wish), length(wish), _FLYING_ACCELERATION)
    advance_unless_slow(pm)


def noclip_move(pm: PmoveMemory) -> None:
    """PM_NoclipMove."""
    pm.view_height = STANDING.eyes
    speed = length(pm.velocity)
    loss = max(speed, friction.STOP_SPEED) * _NOCLIP_FRICTION * pm.frame_time
    pm.velocity = friction.after_friction(pm.velocity, speed, loss) if speed >= 1 else vector()
    scale = current_command_scale(pm)
    wish = wish_velocity_with_up(pm, f32(1))
    pm.call(functions.ACCELERATE, normalised(wish), length(wish) * scale, _FLYING_ACCELERATION)
    advance(pm)


def _accelerate_along_ground(pm: PmoveMemory, wish: Vector, scale: f32, rate: int) -> None:
    """Accelerate towards a wish. A slope then turns the player without slowing it."""
    pm.call(functions.ACCELERATE, normalised(wish), min(length(wish), f32(pm.speed) * scale), rate)
    if pm.on_plane and vector_math.dot(pm.velocity, pm.ground_normal) < 0:
        turned = vector_math.clip_velocity(pm.velocity, pm.ground_normal)
        pm.velocity = normalised(turned) * length(pm.velocity)


def _climb_speed(pm: PmoveMemory, wish: Vector, speed: int) -> f32:
    return f32(np.copysign(speed, pm.forward_move) if pm.forward_move else wish[2])


def _sideways_unless_on_plane(pm: PmoveMemory, scale: f32) -> Vector:
    return wish_velocity(pm, scale) if pm.on_plane else pm.right * scale * pm.right_move


def water_move(pm: PmoveMemory) -> None:
    """PM_WaterMove."""
    if pm.call(functions.START_WATER_JUMP):
        pm.call(functions.WATER_JUMP)
        return
    pm.call(functions.FRICTION)
    scale = current_command_scale(pm)
    wish = wish_velocity_with_up(pm, scale) if scale else vector(z=-_SINKING_SPEED)
    _accelerate_along_ground(pm, wish, SWIM_SCALE, _SWIM_ACCELERATION)
    blocked = pm.call(functions.SLIDE, 0)
    pm.flags = pm.flags | codes.PMF_BLOCKED if blocked else pm.flags & ~codes.PMF_BLOCKED


def ladder_move(pm: PmoveMemory) -> None:
    """The move on a ladder, which Quake 3 does not have."""
    pm.call(functions.JUMP)
    if pm.flags & codes.PMF_LEFT_LADDER:
        pm.call(functions.SLIDE, 0)
        return
    pm.call(functions.FRICTION)
    wish = vector()
    if scale := current_command_scale(pm):
        wish = _sideways_unless_on_plane(pm, scale)
        rise = _climb_speed(pm, wish, _LADDER_SPEED)
        wish = with_z(wish, rise if abs(pm.forward_move) >= _FULL_CLIMB_MOVE else rise * _SLOW_CLIMB_SCALE)
    _accelerate_along_ground(pm, wish, _LADDER_SCALE, _LADDER_ACCELERATION)
    pm.call(functions.SLIDE, 0)
    pm.call(functions.STAMINA, length(pm.velocity))


def ledge_move(pm: PmoveMemory) -> None:
    """The climb onto a ledge, which Quake 3 does not have."""
    pm.call(functions.FRICTION)
    wish = vector(z=_climb_speed(pm, _sideways_unless_on_plane(pm, current_command_scale(pm)), _LEDGE_SPEED))
    pm.velocity = vector(z=pm.velocity[2])
    pm.call(functions.ACCELERATE, normalised(wish), length(wish), _LEDGE_ACCELERATION)
    if pm.trace(pm.position, pm.position, codes.CONTENTS_SOLID | codes.CONTENTS_PLAYERCLIP).fraction < 1:
        pm.call(functions.PRINT, None)
    pm.call(functions.SLIDE, 0)
