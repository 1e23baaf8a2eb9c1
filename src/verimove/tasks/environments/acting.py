"""From an action to the commands of a step."""

import math

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array
from verimove.arithmetic import DEGREES_PER_STEP
from verimove.compiled import entry, inline
from verimove.layouts import ANGLES, Command, PlayerState
from verimove.lowlevel.structs import Ptr
from verimove.lowlevel.vectors import f32, maximum, minimum, round_to_even, splat, vec
from verimove.movement import BUTTON_SPRINT, KEY
from verimove.tasks.environments.records import ACTION_WIDTH, Action, Task

_PRESSED = f32(1 / 3)


def checked_actions(given: ArrayLike, *rows: int) -> Array:
    """Contiguous binary32 of the shape (*rows, ACTION_WIDTH), all finite."""
    actions = np.asarray(given)
    shape = (*rows, ACTION_WIDTH)
    if actions.dtype.kind not in "fiub":
        raise TypeError(f"actions must be real numbers, not {actions.dtype}")
    if actions.shape != shape:
        raise ValueError(f"actions must have the shape {shape}, not {actions.shape}")
    if actions.dtype == np.float32 and actions.flags.c_contiguous and _are_finite.call(actions, actions.size):
        return actions
    if not np.isfinite(actions).all():
        place = tuple(np.argwhere(~np.isfinite(actions))[0].tolist())
        raise ValueError(
            f"actions must not be NaN or infinite, and that at {list(place)} is {actions[place]}"
        )
    return np.ascontiguousarray(actions.clip(-1, 1), np.float32)


@entry("the environments' check of actions")
def _are_finite(numbers: Ptr[float], count: int) -> bool:
    """A step drives NumPy's own check out of the processor's caches, which makes that slow."""
    wrong = False
    for index in range(count):
        wrong |= not abs(numbers[index]) < f32(math.inf)
    return not wrong


@inline
def steer(task: Task, ps: PlayerState, action: Action, commands: Ptr[Command]) -> None:
    """The keys are held for the whole step, and the view turns evenly from where the state has it."""
    top = splat(f32(1))
    bottom = splat(f32(-1))
    keys = round_to_even(minimum(maximum(vec(action.forward, action.right, f32(0)), bottom), top) * f32(KEY))
    rate = minimum(maximum(vec(action.look, action.turn, f32(0)), bottom), top) * task.turn_steps
    up = KEY * (int(action.up > _PRESSED) - int(action.up < -_PRESSED))
    facing = ps.viewangles / DEGREES_PER_STEP
    for frame in range(task.frames):
        command = commands[frame]
        angles = round_to_even(facing + rate * f32(frame + 1))
        command.server_time = ps.commandTime + task.msec * (frame + 1)
        command.angles[0] = int(angles.x) - task.pitch_offset - ps.delta_angles[0] & ANGLES - 1
        command.angles[1] = int(angles.y) - ps.delta_angles[1] & ANGLES - 1
        command.angles[2] = -ps.delta_angles[2] & ANGLES - 1
        command.buttons = BUTTON_SPRINT * int(action.sprint > _PRESSED)
        command.weapon = ps.weapon
        command.forwardmove = int(keys.x)
        command.rightmove = int(keys.y)
        command.upmove = up
