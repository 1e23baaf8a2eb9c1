"""From an action to the commands of a step."""

from verimove.arithmetic import DEGREES_PER_STEP
from verimove.compiled import inline
from verimove.layouts import ANGLES, Command, PlayerState
from verimove.lowlevel.structs import Ptr
from verimove.lowlevel.vectors import f32, maximum, minimum, round_to_even, splat, vec
from verimove.movement.commands import BUTTON_SPRINT, KEY
from verimove.tasks.environments.records import Action, Task

_PRESSED = f32(1 / 3)


@inline
def steer(task: Task, ps: PlayerState, action: Action, commands: Ptr[Command]) -> None:
    """The keys are held for the whole step, and the view turns evenly from where the state has it."""
    top, bottom = splat(f32(1)), splat(f32(-1))
    keys = round_to_even(minimum(maximum(vec(action.forward, action.right, f32(0)), bottom), top) * f32(KEY))
    rate = minimum(maximum(vec(action.look, action.turn, f32(0)), bottom), top) * task.turn_steps
    up = KEY * (int(action.up > _PRESSED) - int(action.up < -_PRESSED))
    facing = ps.viewangles / DEGREES_PER_STEP
    for frame in range(task.frames):
        command, angles = commands[frame], round_to_even(facing + rate * f32(frame + 1))
        command.server_time = ps.commandTime + task.msec * (frame + 1)
        command.angles[0] = int(angles.x) - task.pitch_offset - ps.delta_angles[0] & ANGLES - 1
        command.angles[1] = int(angles.y) - ps.delta_angles[1] & ANGLES - 1
        command.angles[2] = -ps.delta_angles[2] & ANGLES - 1
        command.buttons, command.weapon = BUTTON_SPRINT * int(action.sprint > _PRESSED), ps.weapon
        command.forwardmove, command.rightmove, command.upmove = int(keys.x), int(keys.y), up
