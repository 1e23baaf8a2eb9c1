"""A *manoeuvre*, which takes a player from one place to the next, and the controller that steers it.

The player heads for a target, jumping on the way if it is told to, and then brakes until it is at rest. So
manoeuvres can be chained in any order, and most of the states between them are alike for each place.
"""

import math

import numpy as np

from verimove.arguments import Array
from verimove.compiled import inline
from verimove.layouts import ANGLES, ENTITY_NONE, Command, PlayerState
from verimove.lowlevel.structs import Int8, Struct, Vec, Vec3
from verimove.lowlevel.vectors import dot, f32, with_z
from verimove.maps import length
from verimove.movement import BUTTON_SPRINT, KEY
from verimove.movement.quake3 import JUMP_KEY

# What a player presses in the air. Urban Terror's ledge grabs and wall jumps need the jump key there.
NO_KEY, HOLD_JUMP, TAP_JUMP, CROUCH = range(4)
_LIGHT_UPMOVE = 2 * JUMP_KEY  # PM_CmdScale weakens the other keys when this one is pressed harder
_TAP_MSEC = 32
_SLOWEST_PACE = 0.1  # units a millisecond. A player who is slower on its way to the target gives up
_PATIENCE_MSEC = 500  # before that pace counts
_MAX_PUSHING_MSEC = 5000
LEAST_BOUNCE = 150  # the speed of the slowest fall whose overbounce counts
_STEPS_PER_RADIAN = ANGLES / math.tau
_CLIMBING_PITCH = ANGLES // 8
# Quake 3's constants. They only steer, so under other rules a manoeuvre is less exact but no less real.
_GROUND_ACCELERATE = 10
_AIR_ACCELERATE = 1
_FRICTION = 6
_GROUND_BRAKING = 4500  # units/s², from friction and the opposite key together
_AIR_BRAKING = 250  # a little less than the key gives
# Of the last of the speed, in one frame. What is left rounds to 0 in CPM too, which brakes 2.5 times as hard.
_BRAKED_SHARE = 0.55


class Manoeuvre(Struct):
    """What a player is to do. Distances are in map units."""

    target: Vec3  # its height does not count
    later_target: (
        Vec3  # after a jump pad or a teleporter has thrown the player for the `steered_throw`th time
    )
    run_up: float  # the first jump comes after this distance, or sooner at an edge or a wall
    jumps: Int8
    air_key: Int8  # NO_KEY, HOLD_JUMP, TAP_JUMP or CROUCH
    climb: Int8  # 1 to look and swim up, -1 down
    steered_throw: Int8  # or 0. It presses no key during any other
    strafes: bool  # whether it gains speed by strafing
    crouches: bool
    is_gentle: bool  # whether it keeps slow enough to stop over the target in mid-air
    lands_running: bool  # whether it presses forward in a frame that may be an overbounce


class Steering(Struct):
    """What the controller remembers during a manoeuvre."""

    start: Vec
    target: Vec
    course: Vec  # the unit vector from the start to the target
    jumps_left: int
    elapsed_msec: int
    give_up_msec: int
    last_speed: float  # after the last frame, if it was on the ground with no key down; otherwise infinite
    is_braking: bool
    is_coasting: bool  # no key is down until it lands
    is_slipping: bool  # the ground has shown no friction
    must_jump: bool


def towards(targets: Array, **fields: object) -> Array:
    """Manoeuvres (N,) to targets (N, 3), with these fields. With none, each is a plain walk."""
    made = np.zeros(len(targets), Manoeuvre.dtype)
    made["target"] = targets
    for name, value in fields.items():
        made[name] = value
    return made


@inline
def level(vector: Vec) -> Vec:
    """The vector without its height."""
    return with_z(vector, f32(0))


@inline
def aim(steering: Steering, ps: PlayerState, target: Vec) -> None:
    """Head for a target from where the player is now."""
    way = level(target - ps.origin)
    steering.start = ps.origin
    steering.target = target
    steering.course = way * (f32(1) / max(length(way), f32(1)))
    patience = min(_PATIENCE_MSEC + length(way) / _SLOWEST_PACE, _MAX_PUSHING_MSEC)
    steering.give_up_msec = steering.elapsed_msec + int(patience)
    steering.is_braking = False
    steering.is_coasting = False


@inline
def begin(steering: Steering, manoeuvre: Manoeuvre, ps: PlayerState) -> None:
    """Set the controller's memory for a player who is about to start."""
    steering.jumps_left = manoeuvre.jumps
    steering.elapsed_msec = 0
    steering.last_speed = f32(math.inf)
    steering.is_slipping = False
    steering.must_jump = False
    aim(steering, ps, manoeuvre.target)


@inline
def _strafing_yaw(ps: PlayerState, bearing: float, on_foot: bool, seconds: float) -> float:
    """The push that gains most speed, on the side that turns the velocity towards the bearing."""
    speed = length(level(ps.velocity)) * (1 - _FRICTION * seconds if on_foot else 1)
    free_speed = ps.speed * (1 - seconds * (_GROUND_ACCELERATE if on_foot else _AIR_ACCELERATE))
    if speed <= max(free_speed, 1):
        return bearing
    course = math.atan2(ps.velocity.y, ps.velocity.x)
    error = bearing - course
    error -= math.tau * round(error / math.tau)
    return course + math.copysign(max(math.acos(max(free_speed, 0) / speed), abs(error)), error)


@inline
def _braking_key(steering: Steering, ps: PlayerState, on_foot: bool, seconds: float) -> int:
    """How hard to push against the velocity. Friction takes the last of it, where there is any."""
    speed = length(level(ps.velocity))
    push = max(ps.speed, 1) * seconds
    steering.is_slipping |= on_foot and speed >= steering.last_speed
    if on_foot and not steering.is_slipping:
        return KEY if speed > 2 * _GROUND_ACCELERATE * push else 0
    return math.ceil(KEY * min(_BRAKED_SHARE * speed / (_AIR_ACCELERATE * push), 1))


@inline
def _upmove(steering: Steering, manoeuvre: Manoeuvre, ps: PlayerState, in_water: bool) -> int:
    if in_water:
        return KEY * manoeuvre.climb
    if manoeuvre.crouches:
        return -_LIGHT_UPMOVE
    if ps.groundEntityNum != ENTITY_NONE:
        has_run_up = dot(ps.origin - steering.start, steering.course) >= manoeuvre.run_up
        is_due = steering.must_jump or has_run_up or steering.jumps_left < manoeuvre.jumps
        return _LIGHT_UPMOVE if steering.jumps_left and is_due else 0
    if manoeuvre.air_key == CROUCH:
        return -_LIGHT_UPMOVE
    taps_now = manoeuvre.air_key == TAP_JUMP and steering.elapsed_msec // _TAP_MSEC % 2 == 1
    return _LIGHT_UPMOVE if manoeuvre.air_key == HOLD_JUMP or taps_now else 0


@inline
def steer(
    steering: Steering, manoeuvre: Manoeuvre, ps: PlayerState, in_water: bool, msec: int, command: Command
) -> None:
    """Write the next frame's command. Its pitch still lacks the model's offset."""
    seconds = msec / 1000
    grounded = ps.groundEntityNum != ENTITY_NONE
    speed = length(level(ps.velocity))
    way = level(steering.target - ps.origin)
    left = dot(way, steering.course)
    steering.is_braking |= left <= (max(speed * speed / (2 * _GROUND_BRAKING), 1) if grounded else 1)
    steering.is_braking |= steering.elapsed_msec > steering.give_up_msec
    is_too_fast = manoeuvre.is_gentle and speed * speed > 2 * _AIR_BRAKING * left
    upmove = 0 if steering.is_braking else _upmove(steering, manoeuvre, ps, in_water)
    on_foot = grounded and upmove <= 0
    forward = KEY
    yaw = math.atan2(way.y, way.x) * 1.0
    is_backwards = steering.is_braking or is_too_fast
    if (
        grounded and ps.velocity.z < -LEAST_BOUNCE and upmove <= 0
    ):  # an overbounce, which a key turns sideways
        forward = KEY if manoeuvre.lands_running else 0
        yaw = math.atan2(steering.course.y, steering.course.x) * 1.0
        is_backwards = False
    elif steering.is_coasting:
        forward = 0
    elif steering.is_braking or (is_too_fast and not grounded):
        forward = _braking_key(steering, ps, on_foot, seconds)
        yaw = math.atan2(ps.velocity.y, ps.velocity.x) * 1.0
    elif is_too_fast:
        forward = 0
    elif manoeuvre.strafes:
        yaw = _strafing_yaw(ps, yaw, on_foot, seconds)
    if forward or not steering.elapsed_msec:
        command.angles[1] = round(yaw * _STEPS_PER_RADIAN) - ps.delta_angles[1] & ANGLES - 1
    command.angles[0] = -_CLIMBING_PITCH * manoeuvre.climb - ps.delta_angles[0]
    command.angles[2] = -ps.delta_angles[2] & ANGLES - 1
    command.server_time = ps.commandTime + msec
    command.weapon = ps.weapon
    command.forwardmove = -forward if is_backwards else forward
    command.rightmove = 0
    command.upmove = upmove
    command.buttons = BUTTON_SPRINT if manoeuvre.strafes else 0
    steering.last_speed = speed if on_foot and not forward else f32(math.inf)
