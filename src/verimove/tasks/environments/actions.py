"""From an action to the commands of a step."""

import math

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array
from verimove.arithmetic import DEGREES_PER_STEP
from verimove.compiled import entry, inline
from verimove.errors import BadInput
from verimove.layouts import ANGLES, Command, PlayerState
from verimove.lowlevel.structs import Ptr, Struct
from verimove.lowlevel.vectors import f32, round_to_even, vec
from verimove.movement import BUTTON_SPRINT, KEY
from verimove.movement.quake3 import codes
from verimove.tasks.environments.observations import clamp
from verimove.tasks.environments.task import Task

_PRESS_THRESHOLD = f32(1 / 3)


class Action(Struct):
    """One row of actions, each from -1 to 1."""

    forward: float
    right: float
    up: float
    turn: float  # to the left
    look: float  # down
    sprint: float


class GameAction(Struct):
    """One row of actions in a whole game."""

    movement: Action
    fire: float
    use: float
    weapon: float  # a tenth of the number of the weapon to take up; 0 or less keeps the one in hand


ACTION_WIDTH: int = Action.dtype.itemsize // 4
GAME_ACTION_WIDTH: int = GameAction.dtype.itemsize // 4
WEAPONS = 10  # that an action can choose, which are numbered from 1


def checked_actions(given: ArrayLike, *shape: int) -> Array:
    """Check that actions are finite and of this shape. Return contiguous binary32."""
    actions = np.asarray(given)
    if actions.dtype.kind not in "fiub":
        raise TypeError(f"actions must be real numbers, not {actions.dtype}")
    if actions.shape != shape:
        raise BadInput(f"actions must have the shape {shape}, not {actions.shape}")
    if actions.dtype == np.float32 and actions.flags.c_contiguous and _are_finite.call(actions, actions.size):
        return actions
    if not np.isfinite(actions).all():
        place = tuple(np.argwhere(~np.isfinite(actions))[0].tolist())
        raise BadInput(f"actions must not be NaN or infinite, and that at {list(place)} is {actions[place]}")
    return np.ascontiguousarray(actions.clip(-1, 1), np.float32)


@entry("the environments' check of actions")
def _are_finite(numbers: Ptr[float], count: int) -> bool:
    """NumPy's own check is slow here, because each step drives its code out of the processor's caches."""
    wrong = False
    for index in range(count):
        wrong |= not abs(numbers[index]) < f32(math.inf)
    return not wrong


@inline
def game_buttons(action: GameAction) -> int:
    """The buttons that only a whole game has."""
    fire = codes.BUTTON_ATTACK if action.fire > _PRESS_THRESHOLD else 0
    return fire | (codes.BUTTON_USE_HOLDABLE if action.use > _PRESS_THRESHOLD else 0)


@inline
def chosen_weapon(action: GameAction) -> int:
    """From 1 to WEAPONS, or 0 for no choice."""
    return int(min(max(action.weapon, f32(0)), f32(1)) * f32(WEAPONS) + f32(0.5))


@inline
def write_step_commands(
    task: Task, ps: PlayerState, action: Action, time: int, buttons: int, weapon: int, commands: Ptr[Command]
) -> None:
    """Write the commands of the step from `time`. The keys are held, and the view turns evenly."""
    keys = round_to_even(clamp(vec(action.forward, action.right, f32(0)), f32(1)) * f32(KEY))
    rate = clamp(vec(action.look, action.turn, f32(0)), f32(1)) * task.turn_steps
    buttons |= BUTTON_SPRINT if action.sprint > _PRESS_THRESHOLD else 0
    upmove = 0
    if abs(action.up) > _PRESS_THRESHOLD:
        upmove = KEY if action.up > 0 else -KEY
    facing = ps.viewangles / DEGREES_PER_STEP
    for frame in range(task.frames):
        command = commands[frame]
        angles = round_to_even(facing + rate * f32(frame + 1))
        command.server_time = time + task.msec * (frame + 1)
        command.angles[0] = int(angles.x) - task.pitch_offset - ps.delta_angles[0] & ANGLES - 1
        command.angles[1] = int(angles.y) - ps.delta_angles[1] & ANGLES - 1
        command.angles[2] = -ps.delta_angles[2] & ANGLES - 1
        command.buttons = buttons
        command.weapon = weapon
        command.forwardmove = int(keys.x)
        command.rightmove = int(keys.y)
        command.upmove = upmove
