"""The controller, which turns an action and a player's state into a command.

It first chooses the direction of the push. How much speed that adds depends on the *strafe angle*, between
the push and the velocity. It then finds keys and a view that give this push, and keeps the view as steady
as the keys allow. Directions are unit vectors, and angles are in radians.
"""

import math

from verimove.compiled import inline, kernel
from verimove.layouts import ANGLES, ENTITY_NONE, Command, PlayerState
from verimove.lowlevel.structs import Ptr, Struct
from verimove.lowlevel.vectors import f32, f64
from verimove.movement import KEY, codes
from verimove.movement.quake3 import JUMP_KEY
from verimove.tasks.inventory import no_change_of_weapon
from verimove.tasks.reach.actions import (
    CROUCH,
    IDLE,
    JUMP,
    PUSH,
    RAW,
    SNAP_STRAFE,
    STEPS_PER_RADIAN,
    TAP_JUMP,
    Action,
)
from verimove.tasks.reach.calibration import AIR, DIAGONAL, FORWARD, GROUND, SIDEWAYS, SLICK, KeySet

_LIGHT_UPMOVE = 2 * JUMP_KEY  # PM_CmdScale weakens the other keys when this one is pressed harder
_DRIFT_RATE = math.radians(240) / 1000  # a millisecond, at which a free view comes round to the course
_LEAST_COURSE_SPEED = 100  # a slower player looks along its heading
_TURN_COST = 0.3  # the share of a push that is given up to save a radian, if the view has to follow it
_ON_TARGET = math.radians(3)  # a shot waits until the view is this near its aim
_SNAP_ZONES = 3  # tried on each side. A zone is a range of directions whose pushes snap to the same velocity
_ZONE_EDGE = 0.515  # a little past the half at which snapping rounds the other way
_CAP_MARGIN = 0.02  # of speed, for the rounding of a command's angle


class Controller(Struct):
    """What the kernels know of the model and of the user's limits, to make commands."""

    key_sets: Ptr[KeySet]
    key_set_count: int
    pitch_offset: int
    jump_held_flag: int
    teleport_bit: int
    msec: int  # of a frame
    running_speed: float  # the state's `speed` for which the key sets were measured
    max_turn: float  # of the view in a frame
    is_urban_terror: bool
    snaps: bool  # the model rounds the velocity to whole numbers
    whole_keys: bool  # each key is up or fully down


@inline
def wrapped(angle: float) -> float:
    """The same direction, from -pi to pi."""
    return angle - math.tau * math.floor(angle / math.tau + 0.5)


@inline
def _angle_of(y: float, x: float) -> float:
    """As `atan2`. Binary32 is far finer than a command's angles, and much quicker."""
    return f64(math.atan2(f32(y), f32(x)))


@inline
def _direction(angle: float) -> tuple[float, float]:
    return f64(math.cos(f32(angle))), f64(math.sin(f32(angle)))


@inline
def _towards(angle: float, target: float, most: float) -> float:
    return angle + min(max(wrapped(target - angle), -most), most)


@inline
def _upmove(controller: Controller, action: Action, ps: PlayerState) -> int:
    pressed = KEY if controller.whole_keys else _LIGHT_UPMOVE
    if action.stance == CROUCH:
        return -pressed
    grounded = ps.groundEntityNum != ENTITY_NONE
    taps = action.stance == TAP_JUMP and ps.commandTime // controller.msec % 2 == 1
    if action.stance == JUMP:
        return pressed if grounded and not ps.pm_flags & controller.jump_held_flag else 0
    return pressed if action.stance == TAP_JUMP and (grounded or taps) else 0


@inline
def _next_zone(vx: float, vy: float, gain: float, x: float, y: float, side: float) -> tuple[float, float]:
    """Turn a direction to one side, until its push just snaps to another velocity."""
    x_edge = (math.floor(vx + gain * x + 0.5) + math.copysign(_ZONE_EDGE, -side * y) - vx) / gain
    y_edge = (math.floor(vy + gain * y + 0.5) + math.copysign(_ZONE_EDGE, side * x) - vy) / gain
    y_at_x_edge = math.copysign(math.sqrt(max(1 - x_edge * x_edge, 0.0)), y)
    x_at_y_edge = math.copysign(math.sqrt(max(1 - y_edge * y_edge, 0.0)), x)
    x_nearness = x_edge * x + y_at_x_edge * y if abs(x_edge) < 1 else -1.0
    y_nearness = x_at_y_edge * x + y_edge * y if abs(y_edge) < 1 else -1.0
    if max(x_nearness, y_nearness) == -1.0:
        return x, y
    return (x_edge, y_at_x_edge) if x_nearness > y_nearness else (x_at_y_edge, y_edge)


@inline
def _keys_angle(layout: int, wanted: float, whole_keys: bool, eight_ways: bool) -> float:
    """The angle from the push to the view that keys of this layout allow, nearest to that `wanted`."""
    if layout == FORWARD:
        return 0.0
    if layout == SIDEWAYS:
        return math.copysign(math.pi / 2, wanted)
    if not whole_keys:
        return wanted
    if eight_ways:
        return math.floor(wanted / (math.pi / 4) + 0.5) * (math.pi / 4)
    return (math.floor(wanted / (math.pi / 2)) + 0.5) * (math.pi / 2)


@inline
def _push_angle(
    controller: Controller, action: Action, ps: PlayerState, medium: int, upmove: int, layout: int
) -> float:
    """The direction of the push that gains most speed along the heading."""
    heading = action.heading / STEPS_PER_RADIAN
    push = controller.key_sets[action.keys % controller.key_set_count].pushes[medium]
    # Haste and a pressed jump key both scale the game's wishspeed. CPM's small cap for a side key is fixed.
    scale = ps.speed / controller.running_speed if 2 * push.cap > controller.running_speed else 1.0
    if upmove and 2 * push.cap > controller.running_speed:
        keys_squared = KEY * KEY * (2 if layout == DIAGONAL and controller.whole_keys else 1)
        scale *= math.sqrt(keys_squared / (keys_squared + upmove * upmove))
    gain = push.gain * scale
    vx = f64(ps.velocity.x * push.retention)
    vy = f64(ps.velocity.y * push.retention)
    speed = math.sqrt(vx * vx + vy * vy)
    along = max(push.cap * scale - gain - _CAP_MARGIN, 0.0)
    if action.kind == PUSH or not speed > max(along, 1.0) or not gain > 0:
        return heading
    cosine = along / speed
    if action.angle_offset:
        cosine = math.cos(min(max(math.acos(cosine) + action.angle_offset / STEPS_PER_RADIAN, 0.0), math.pi))
    heading_x, heading_y = _direction(heading)
    if (heading_x * vx + heading_y * vy) / speed <= cosine:
        return heading
    sine = math.sqrt(1 - cosine * cosine)
    snaps = action.kind == SNAP_STRAFE and controller.snaps
    view_follows = (layout != DIAGONAL or controller.whole_keys) and not action.aims
    best = -math.inf
    best_x = heading_x
    best_y = heading_y
    for side in (1.0, -1.0):
        x = (vx * cosine - side * vy * sine) / speed
        y = (vy * cosine + side * vx * sine) / speed
        penalty = 0.0
        if view_follows:
            wanted = wrapped(math.radians(ps.viewangles.y) - _angle_of(y, x))
            penalty = _TURN_COST * gain * abs(wanted - _keys_angle(layout, wanted, True, False))
        for zone in range(_SNAP_ZONES if snaps and medium == AIR and layout == DIAGONAL else 1):
            if zone:
                x, y = _next_zone(vx, vy, gain, x, y, side)
            added_x = math.floor(vx + gain * x + 0.5) - vx if snaps else gain * x
            added_y = math.floor(vy + gain * y + 0.5) - vy if snaps else gain * y
            score = added_x * heading_x + added_y * heading_y - penalty
            if score > best:
                best = score
                best_x = x
                best_y = y
    return _angle_of(best_y, best_x)


@inline
def _press_keys(command: Command, angle: float, avoids_lone_keys: bool) -> float:
    """Press the keys that push about this angle to the right of the view. Return their true angle."""
    ahead, right = _direction(angle)
    scale = KEY / max(abs(ahead), abs(right))
    least = 1 if avoids_lone_keys else 0
    command.forwardmove = int(math.copysign(max(int(abs(ahead) * scale + 0.5), least), ahead))
    command.rightmove = int(math.copysign(max(int(abs(right) * scale + 0.5), least), right))
    return _angle_of(command.rightmove, command.forwardmove)


@inline
def _move(
    controller: Controller, action: Action, ps: PlayerState, on_slick: bool, yaw: float, command: Command
) -> float:
    """Press the movement keys for a view near `yaw`, and return the yaw at which they push just right."""
    medium = AIR
    if ps.groundEntityNum != ENTITY_NONE and command.upmove <= 0:
        medium = SLICK if on_slick or ps.pm_flags & codes.PMF_TIME_KNOCKBACK else GROUND
    key_set = controller.key_sets[action.keys % controller.key_set_count]
    command.buttons |= key_set.buttons
    layout = DIAGONAL if key_set.pushes[medium].any_keys or action.aims else key_set.layout
    if action.pitch and not action.aims:
        layout = FORWARD  # a swimmer's pitch tilts only that key
    push = _push_angle(controller, action, ps, medium, command.upmove, layout)
    lone_keys_differ = controller.key_set_count > 1
    whole = controller.whole_keys
    angle = _keys_angle(layout, wrapped(yaw - push), whole, not lone_keys_differ)
    angle = _press_keys(command, angle, layout == DIAGONAL and lone_keys_differ and not whole)
    return yaw if action.aims and whole else push + angle


@kernel
def write_command(
    controller: Controller, action: Action, ps: PlayerState, on_slick: bool, command: Command
) -> float:
    """Fill in the `command` for the next frame. Returns the square of the angle by which its view turns."""
    old_pitch = math.radians(ps.viewangles.x)
    old_yaw = math.radians(ps.viewangles.y)
    pitch = action.pitch / STEPS_PER_RADIAN
    yaw = action.yaw / STEPS_PER_RADIAN
    command.server_time = ps.commandTime + controller.msec
    command.weapon = action.weapon if action.weapon else no_change_of_weapon(ps, controller.is_urban_terror)
    command.buttons = action.buttons & 0xFFFF
    command.forwardmove = action.forwardmove
    command.rightmove = action.rightmove
    command.upmove = action.upmove
    if action.kind != RAW:
        most = controller.max_turn
        drift = min(_DRIFT_RATE * controller.msec, most)
        if action.aims:
            if max(abs(wrapped(yaw - old_yaw)), abs(wrapped(pitch - old_pitch))) > most + _ON_TARGET:
                command.buttons &= ~codes.BUTTON_ATTACK
            yaw = _towards(old_yaw, yaw, most)
        else:
            velocity = ps.velocity
            has_course = abs(velocity.x) + abs(velocity.y) > _LEAST_COURSE_SPEED
            course = _angle_of(velocity.y, velocity.x) if has_course else action.heading / STEPS_PER_RADIAN
            yaw = _towards(old_yaw, course, drift)
            pitch = pitch if action.pitch else _towards(old_pitch, 0.0, drift)
        command.upmove = _upmove(controller, action, ps)
        if action.kind != IDLE:
            yaw = _move(controller, action, ps, on_slick, yaw, command)
    yaw_turn = wrapped(yaw - old_yaw)
    pitch_turn = wrapped(pitch - old_pitch)
    turn_squared = yaw_turn * yaw_turn + pitch_turn * pitch_turn
    if not turn_squared <= controller.max_turn * controller.max_turn:
        share = controller.max_turn / math.sqrt(turn_squared)
        yaw = old_yaw + share * yaw_turn
        pitch = old_pitch + share * pitch_turn
        turn_squared = controller.max_turn * controller.max_turn
    pitch_steps = round(pitch * STEPS_PER_RADIAN) - controller.pitch_offset
    command.angles[0] = pitch_steps - ps.delta_angles[0] & ANGLES - 1
    command.angles[1] = round(yaw * STEPS_PER_RADIAN) - ps.delta_angles[1] & ANGLES - 1
    command.angles[2] = -ps.delta_angles[2] & ANGLES - 1
    return turn_squared
