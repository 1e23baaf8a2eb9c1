"""Commands that go on from given states."""

import numpy as np

from verimove.arithmetic import DEGREES_PER_STEP
from verimove.layouts import ANGLES
from verimove.lowlevel.structs import Array
from verimove.movement.arguments import COMMAND, check_states
from verimove.movement.model import Model

KEY = 127  # a key that is down
BUTTON_SPRINT = 256  # Urban Terror's
_WHIM_MSEC = 400


def idle(states: Array, frames: int, msec: int = 8, *, model: Model | None = None) -> Array:
    """Commands (N, frames) that press nothing, and keep each player's clock, view and weapon.

    A game that tilts the view, as Urban Terror does, needs its `model` here for the pitch to be kept.
    """
    check_states(states)
    if not 1 <= msec <= 1000:
        raise ValueError(f"a frame lasts 1 to 1000 ms, not {msec}")
    commands = np.zeros((len(states), frames), COMMAND)
    commands["server_time"] = states["commandTime"][:, None] + msec * np.arange(1, frames + 1, dtype=np.int32)
    with np.errstate(over="ignore", invalid="ignore"):  # a map may give any number as a spawn point's angle
        facing = np.nan_to_num(states["viewangles"] / DEGREES_PER_STEP % ANGLES).astype(np.int32)
    facing[:, 0] -= model.pitch_offset if model else 0
    commands["angles"] = (facing - states["delta_angles"])[:, None] & ANGLES - 1
    commands["weapon"] = states["weapon"][:, None]
    return commands


def wander(states: Array, frames: int, msec: int = 8, seed: int = 0, *, model: Model | None = None) -> Array:
    """Commands (N, frames) that run, turn, strafe, jump and crouch at random."""
    commands, rng = idle(states, frames, msec, model=model), np.random.default_rng(seed)
    hold = max(_WHIM_MSEC // msec, 1)
    whims = len(states), frames // hold + 1

    def held(choices: Array) -> Array:
        return np.repeat(choices, hold, 1)[:, :frames]

    turn = rng.normal(0, ANGLES / 4000 * msec, whims).astype(np.int32)  # about a quarter turn a second
    commands["angles"][..., 1] += np.cumsum(held(turn), 1, np.int32)
    commands["forwardmove"] = KEY
    commands["rightmove"] = held(rng.choice(np.array([-KEY, 0, 0, KEY], np.int8), whims))
    commands["upmove"] = held(rng.choice(np.array([-KEY, 0, KEY], np.int8), whims, p=[0.05, 0.65, 0.3]))
    return commands
