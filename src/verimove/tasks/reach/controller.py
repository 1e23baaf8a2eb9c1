"""The controller, which turns a macro-action into a command for each frame, and its calibration.

The keys push a player in some direction, the game's `wishdir`. How much speed that adds depends on the
*strafe angle*, between the push and the velocity. Calibration finds the best strafe angle for each speed by
trial, so nothing here knows a game's formulas.
"""

import functools
import math

import numpy as np

from verimove import maps, movement
from verimove.arguments import Array
from verimove.compiled import entry, inline
from verimove.layouts import ANGLES, ENTITY_NONE, ENTITY_WORLD, Command, PlayerState
from verimove.lowlevel.structs import Int8, Ptr, Struct
from verimove.maps import length
from verimove.movement import BUTTON_SPRINT, KEY
from verimove.movement.quake3 import JUMP_KEY
from verimove.tasks.reach.beam import CROUCH, RUN, TAP_JUMP, BeamData, MacroAction
from verimove.tasks.reach.cell_graph import horizontal

_AIR, _GROUND = range(2)
_TABLE_SPEEDS = 4096  # the table of angles has an entry for each whole speed below this
_STEPS_PER_RADIAN = ANGLES / math.tau
_LIGHT_UPMOVE = 2 * JUMP_KEY  # PM_CmdScale weakens the other keys when this one is pressed harder
_TRIAL_SPEEDS = np.geomspace(64, _TABLE_SPEEDS, 19).round()
_MAX_SPEED_ALONG_PUSH = 1024  # that is tried
_FLYING_HEIGHT = 4096
_STANDING_HEIGHT = 24.125
# Two key sets act alike if they gain the same speed, within the tolerance, in this share of the trials.
_ALIKE_TOLERANCE = 0.01
_ALIKE_SHARE = 0.98
_NEARLY_STRAIGHT = 0.9  # the cosine of a strafe angle


class KeySet(Struct):
    """Movement keys and buttons that are held together."""

    forwardmove: Int8
    rightmove: Int8
    buttons: int
    yaw_offset: float  # from the direction in which they push to that in which the player looks, in radians


_KEY_SETS = np.array(
    [(KEY, 0, 0, 0), (KEY, 0, BUTTON_SPRINT, 0), (KEY, KEY, 0, math.pi / 4), (0, KEY, 0, math.pi / 2)],
    KeySet.dtype,
)


class Controller(Struct):
    """What the kernels need to know of the model and the frames, to draw macro-actions and play them."""

    key_sets: Ptr[KeySet]  # the best comes first
    strafe_angles: Ptr[float]  # (key sets, air or ground, speed): the angle that gains most speed
    key_set_count: int
    pitch_offset: int
    action_frames: int  # the length of a macro-action
    msec: int  # of a frame
    may_tap: bool  # whether a jump in the air may do something, as it never does in Quake 3


@inline
def _push_direction(controller: Controller, action: MacroAction, ps: PlayerState, medium: int) -> float:
    """Push at the best strafe angle, on the side that turns the velocity towards the heading.

    If the heading is further from the velocity than that angle, push along the heading.
    """
    velocity = ps.velocity
    speed = length(horizontal(velocity))
    if not speed >= 1:
        return action.heading
    course = math.atan2(velocity.y, velocity.x)
    error = action.heading - course
    error -= math.tau * round(error / math.tau)
    row = 2 * action.keys + medium
    best = controller.strafe_angles[row * _TABLE_SPEEDS + int(min(speed, _TABLE_SPEEDS - 1))]
    return course + math.copysign(max(best + action.angle_offset, abs(error)), error)


@inline
def _upmove(action: MacroAction, frame: int, grounded: bool) -> int:
    if action.stance == CROUCH:
        return -_LIGHT_UPMOVE
    if action.stance == RUN or frame < action.jump_delay:
        return 0
    taps_now = action.stance == TAP_JUMP and (frame + action.jump_delay) % 2 == 1
    return _LIGHT_UPMOVE if grounded or taps_now else 0


@entry("the search's controller")
def write_commands(
    controller: Controller, beam: BeamData, states: Ptr[PlayerState], commands: Ptr[Command], frame: int
) -> None:
    """Write column `frame` of `commands` (nodes, action_frames), from each node's action and latest state."""
    for row in range(beam.count):
        action = beam.nodes[row].action
        ps = states[row]
        keys = controller.key_sets[action.keys]
        grounded = ps.groundEntityNum != ENTITY_NONE
        upmove = _upmove(action, frame, grounded)
        medium = _GROUND if grounded and upmove <= 0 else _AIR
        yaw = _push_direction(controller, action, ps, medium) + keys.yaw_offset
        pitch_steps = round(action.pitch * _STEPS_PER_RADIAN) - controller.pitch_offset
        command = commands[row * controller.action_frames + frame]
        command.angles[0] = pitch_steps - ps.delta_angles[0] & ANGLES - 1
        command.angles[1] = round(yaw * _STEPS_PER_RADIAN) - ps.delta_angles[1] & ANGLES - 1
        command.angles[2] = -ps.delta_angles[2] & ANGLES - 1
        command.server_time = ps.commandTime + controller.msec
        command.weapon = ps.weapon
        command.forwardmove = keys.forwardmove
        command.rightmove = keys.rightmove
        command.upmove = upmove
        command.buttons = keys.buttons


def calibrate(model: movement.Model, player: Array, msec: int) -> tuple[Array, Array]:
    """Return the arrays of `Controller.key_sets` and `Controller.strafe_angles` for this model.

    Of key sets that act alike, only the first is kept. In each trial the push is along x and the velocity is
    whole, so that a game's rounding adds as little noise as it can.
    """
    by_speed = [np.arange(min(speed, _MAX_SPEED_ALONG_PUSH), -1, -1) for speed in _TRIAL_SPEEDS]
    along = np.concatenate(by_speed)
    speeds = _TRIAL_SPEEDS.repeat([len(trials) for trials in by_speed])
    velocities = np.column_stack([along, np.sqrt(speeds**2 - along**2).round(), np.zeros_like(along)])
    kept: dict[int, Array] = {}  # the gains of each key set, in the air and on the ground
    for index, keys in enumerate(_KEY_SETS):
        gains = _speed_gains(model, player, msec, keys, velocities)
        if not any((abs(gains - other) < _ALIKE_TOLERANCE).mean() > _ALIKE_SHARE for other in kept.values()):
            kept[index] = gains
    best_first = sorted(kept, key=lambda index: -np.maximum(kept[index], 0).sum(1).prod())
    angles = [[_best_angles(speeds, along, gains) for gains in kept[index]] for index in best_first]
    return _KEY_SETS[best_first], np.array(angles, np.float32)


@functools.cache
def _flat_world() -> maps.World:
    builder = maps.Builder()
    builder.box((-65536, -65536, -64), (65536, 65536, 0))
    return builder.build("flat")


def _speed_gains(model: movement.Model, player: Array, msec: int, keys: Array, velocities: Array) -> Array:
    """The horizontal speed that a frame's push along x adds to each velocity, as (air or ground, N)."""
    states = movement.standing_at(player, np.zeros(3)).repeat(2 * len(velocities))
    by_medium = states.reshape(2, -1)
    by_medium["origin"][_AIR] = (0, 0, _FLYING_HEIGHT)
    by_medium["origin"][_GROUND] = (0, 0, _STANDING_HEIGHT)
    by_medium["groundEntityNum"][_AIR] = ENTITY_NONE
    by_medium["groundEntityNum"][_GROUND] = ENTITY_WORLD
    by_medium["velocity"] = velocities
    commands = movement.idle(player, 1, msec, model=model)
    commands["angles"][..., 1] = round(keys["yaw_offset"] * ANGLES / math.tau) - player["delta_angles"][0, 1]
    for name in ("forwardmove", "rightmove", "buttons"):
        commands[name] = keys[name]
    after = model.run(_flat_world(), states, np.broadcast_to(commands, (len(states), 1)))["velocity"]
    return np.asarray(np.nan_to_num(np.hypot(*after.T[:2]).reshape(2, -1) - np.hypot(*velocities.T[:2])))


def _best_angles(speeds: Array, along: Array, gains: Array) -> Array:
    """The best strafe angle for every whole speed, from trials at a few speeds.

    What is interpolated is the best speed along the push, which changes far less than the angle does.
    """
    best_along = np.array([along[speeds == each][gains[speeds == each].argmax()] for each in _TRIAL_SPEEDS])
    strafes = best_along < _NEARLY_STRAIGHT * _TRIAL_SPEEDS
    if not strafes.any():
        return np.zeros(_TABLE_SPEEDS)
    every_speed = np.arange(_TABLE_SPEEDS).clip(1)
    cosines = np.interp(every_speed, _TRIAL_SPEEDS[strafes], best_along[strafes]) / every_speed
    return np.asarray(np.arccos(np.minimum(cosines, 1)))
