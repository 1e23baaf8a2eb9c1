"""Commands that go on from given states."""

import numpy as np

from verimove.arguments import Array, integer
from verimove.arithmetic import DEGREES_PER_STEP
from verimove.errors import WrongType
from verimove.layouts import ANGLES
from verimove.movement import clock
from verimove.movement.arguments import COMMAND, check_states
from verimove.movement.model import Model
from verimove.movement.pitch import pitch_offsets

KEY = 127  # a key that is down
BUTTON_SPRINT = 256  # Urban Terror's
_WHIM_MSEC = 400


def frame_length(msec: int) -> int:
    """A checked `msec`."""
    return integer(msec, "msec", 1, clock.MAX_FRAME_MSEC)


def facing(states: Array) -> Array:
    """The views (N, 3) in the steps of a command's angles, from 0 up."""
    with np.errstate(over="ignore", invalid="ignore"):  # a map may give any number as a spawn point's angle
        return np.asarray(np.fmax(states["viewangles"] / DEGREES_PER_STEP % ANGLES, 0), np.int32)


def idle(states: Array, frames: int, msec: int = 8, *, model: Model | None = None) -> Array:
    """Commands (N, frames) that press nothing, and keep each player's clock, view and weapon.

    Urban Terror adds to a command's pitch, and its states are recognised. Any other game that does so needs
    its `model` here.
    """
    check_states(states)
    frames = integer(frames, "frames")
    msec = frame_length(msec)
    if not (model is None or isinstance(model, Model)):
        raise WrongType(f"model must be one of vm.movement, not {type(model).__name__}")
    times = states["commandTime"]
    if frames and len(times) and int(times.max()) + (frames - 1) * msec > clock.LAST_START:
        raise clock.run_out(int(times.argmax()), int(times.max()))
    commands = np.zeros((len(states), frames), COMMAND)
    commands["server_time"] = times[:, None] + msec * np.arange(1, frames + 1, dtype=np.int32)
    angles = facing(states) - states["delta_angles"]
    angles[:, 0] -= model.pitch_offset if model else pitch_offsets(states)
    commands["angles"] = angles[:, None] & ANGLES - 1
    commands["weapon"] = states["weapon"][:, None]
    return commands


def generator(seed: int) -> np.random.Generator:
    """From a checked number, or from whatever else NumPy takes as a seed."""
    return np.random.default_rng(integer(seed, "seed") if np.isscalar(seed) else seed)


def wander(states: Array, frames: int, msec: int = 8, seed: int = 0, *, model: Model | None = None) -> Array:
    """Commands (N, frames) that run, turn, strafe, jump and crouch at random."""
    commands = idle(states, frames, msec, model=model)
    rng = generator(seed)
    frames = commands.shape[1]
    msec = frame_length(msec)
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
