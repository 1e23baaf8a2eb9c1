"""What the search chooses among: an `Action` for each frame, a `MacroAction` at a time."""

import math

import numpy as np

from verimove.arguments import Array
from verimove.layouts import ANGLES
from verimove.lowlevel.structs import Int8, Int16, Struct, UInt8

NEVER = 1e9  # an infinite cost, time or distance
NO_ROW = -1
STEPS_PER_RADIAN = ANGLES / math.tau  # an action's angles are in a command's steps

# The kinds of action:
IDLE = 0  # press no movement key
PUSH = 1  # push along the heading
STRAFE = 2  # push at the strafe angle, on the side that turns the velocity towards the heading
SNAP_STRAFE = 3  # likewise, at the angle that gains most along the heading once the velocity is snapped
RAW = 4  # give the action's own keys and view, as a recording has them
# The stances. JUMP presses the key only on the ground, and TAP_JUMP also taps it in the air, for wall jumps.
RUN, JUMP, TAP_JUMP, CROUCH = range(4)


class Action(Struct):
    """What a player tries to do in a frame. `controller.py` turns it into a command."""

    heading: Int16  # the direction to move in
    angle_offset: Int16  # added to the best strafe angle
    yaw: Int16  # of the view, if it `aims`
    pitch: Int16  # of the view. If it does not aim, this is 0 unless it swims, climbs or flies
    buttons: Int16
    kind: UInt8
    stance: UInt8
    keys: UInt8  # an index into `Controller.key_sets`
    weapon: UInt8  # to take in hand, or 0 to keep the present one
    aims: bool  # the view is given, and the keys have to fit it
    forwardmove: Int8  # this and the next two are for RAW alone
    rightmove: Int8
    upmove: Int8


class MacroAction(Struct):
    """The actions of one step of a beam search, and a link to the step before. These links form a tree.

    It goes on with the action `before` for `delay` frames, and then changes to the action `after`. Or else it
    copies the actions of a guide, from `guide_frame` on.
    """

    parent: int  # a row of the tree, or NO_ROW at its root
    guide_frame: int  # or NO_ROW
    before: Action
    after: Action
    delay: int


NO_ACTIONS = np.zeros(0, Action.dtype)
_PLAIN_ACTION = np.dtype((np.void, Action.dtype.itemsize))  # NumPy joins these far quicker than structs


def frame_actions(
    steps: Array, step_frames: int, guide_actions: Array = NO_ACTIONS, root: Array = NO_ACTIONS
) -> Array:
    """The `Action` of each frame of a sequence of macro-actions, after those of a `root`."""
    frames = np.arange(step_frames)
    before, after = (steps[name].view(_PLAIN_ACTION)[:, None] for name in ("before", "after"))
    actions = np.where(frames < steps["delay"][:, None], before, after)
    copies = steps["guide_frame"] != NO_ROW
    if copies.any():
        copied = steps["guide_frame"][copies, None] + frames
        actions[copies] = guide_actions.view(_PLAIN_ACTION).take(copied, mode="clip")
    return np.concatenate([root.view(_PLAIN_ACTION), actions.ravel()]).view(Action.dtype)
