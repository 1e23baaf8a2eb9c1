"""Friction, and how a command becomes acceleration."""

from verimove.oracles.urt import codes, functions
from verimove.oracles.urt.pmove_memory import PmoveMemory
from verimove.oracles.urt.values import UserCmd
from verimove.oracles.urt.vector_math import Vector, dot, f32, length, vector, with_z

STOP_SPEED = f32(100)
GROUND_FRICTION = f32(4)
RUN_SPEED = f32(220)
_WATER_FRICTION = 1
_LADDER_FRICTION = 3000
_FLYING_FRICTION = 5
_SLIDE_LOSS_PER_MSEC = f32(0.15)
_SPRINT_SPEED = f32(340)
_FULL_MOVE = 127
_SPRINT_FORWARD = 80
_SPRINT_STAMINA = 10


def has_traction(pm: PmoveMemory) -> bool:
    """Whether the ground's friction and full acceleration apply."""
    return not (pm.ground_surface & codes.SURF_SLICK or pm.flags & codes.PMF_TIME_KNOCKBACK)


def after_friction(velocity: Vector, speed: f32, loss: f32) -> Vector:
    """A velocity whose `speed` has fallen by `loss`, down to 0."""
    return velocity * (max(speed - loss, f32(0)) / speed)


def friction(pm: PmoveMemory) -> None:
    """PM_Friction."""
    velocity = pm.velocity
    time = pm.frame_time
    speed = length(with_z(velocity, 0) if pm.walking else velocity)
    if speed < 1:
        pm.velocity = vector(z=velocity[2])
        return
    loss = f32(0)
    if pm.water_level <= 1 and pm.walking and has_traction(pm):
        loss += max(speed, STOP_SPEED) * GROUND_FRICTION * time
    loss += speed * _WATER_FRICTION * f32(pm.water_level) * time
    if pm.flags & codes.PMF_ON_LADDER:
        loss += speed * _LADDER_FRICTION * time
    if pm.type == codes.PM_SPECTATOR or pm.more_flags & codes.GHOST:
        loss += speed * _FLYING_FRICTION * time
    if pm.entity_flags & codes.EF_SLIDING:
        loss = time * 1000 * _SLIDE_LOSS_PER_MSEC
    pm.velocity = after_friction(velocity, speed, loss)


def command_scale(pm: PmoveMemory, command: UserCmd) -> f32:
    """PM_CmdScale. Times a command's moves, this gives a speed that is no greater on a diagonal."""
    moves = command.forward, command.right, command.up
    straight_ahead = command.forward > _SPRINT_FORWARD and not command.right
    sprints = command.buttons & codes.BUTTON_SPRINT and straight_ahead and pm.stamina > _SPRINT_STAMINA
    if not any(moves):
        return f32(0)
    speed = _SPRINT_SPEED if sprints else RUN_SPEED
    return speed * max(map(abs, moves)) / (length(vector(*moves)) * _FULL_MOVE)


def accelerate(pm: PmoveMemory, direction: Vector, speed: f32, rate: f32) -> None:
    """PM_Accelerate."""
    missing_speed = speed - dot(pm.velocity, direction)
    if missing_speed > 0:
        pm.velocity = pm.velocity + direction * min(rate * pm.frame_time * speed, missing_speed)


def current_command_scale(pm: PmoveMemory) -> f32:
    """Call PM_CmdScale for the pmove_t's own command."""
    return f32(pm.call(functions.COMMAND_SCALE, pm.command))


def wish_velocity(pm: PmoveMemory, scale: f32) -> Vector:
    """The velocity that the forward and right moves ask for, along the view's axes."""
    return pm.forward * scale * pm.forward_move + pm.right * scale * pm.right_move


def wish_velocity_with_up(pm: PmoveMemory, scale: f32) -> Vector:
    """The same, with the up move added to z."""
    wish = wish_velocity(pm, scale)
    return with_z(wish, wish[2] + scale * pm.up_move)
