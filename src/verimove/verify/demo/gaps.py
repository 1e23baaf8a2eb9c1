"""Finding a demo's gaps, and reading from each state what it shows of the command that led to it."""

import numpy as np

from verimove.arguments import Array
from verimove.arithmetic import DEGREES_PER_STEP
from verimove.layouts import ANGLES
from verimove.movement import COMMAND, KEY, codes
from verimove.verify.demo.candidates import Gap

# PM_SetMovementDir's eight directions, from straight ahead round to the left.
_FORWARD_OF_DIRECTION = KEY * np.array([1, 1, 0, -1, -1, -1, 0, 1])
_RIGHT_OF_DIRECTION = KEY * np.array([0, -1, -1, -1, 0, 1, 1, 1])
_DEFRAG_STAT_KEYS = 13
_DEFRAG_KEY_BITS = {"forwardmove": (1, 2), "rightmove": (16, 8), "upmove": (32, 64)}  # up, and down
_DEFRAG_ATTACK_BIT = 256


def _signed(steps: Array) -> Array:
    return np.asarray((steps + ANGLES // 2) % ANGLES - ANGLES // 2)


def last_commands(states: Array, shows_keys: bool, pitch_offset: int = 0) -> Array:
    """For each state, the likeliest last command."""
    commands = np.zeros(len(states), COMMAND)
    commands["server_time"] = states["commandTime"]
    view = np.rint(states["viewangles"] / DEGREES_PER_STEP).astype(np.int32)
    view[:, 0] -= pitch_offset
    commands["angles"] = (view - states["delta_angles"]) % ANGLES
    commands["weapon"] = states["weapon"]
    is_firing = states["eFlags"] & codes.EF_FIRING != 0
    if shows_keys:
        keys = states["stats"][:, _DEFRAG_STAT_KEYS]
        for name, (positive, negative) in _DEFRAG_KEY_BITS.items():
            commands[name] = np.select([keys & positive != 0, keys & negative != 0], [KEY, -KEY])
        is_firing |= keys & _DEFRAG_ATTACK_BIT != 0
    else:
        flags = states["pm_flags"]
        commands["forwardmove"] = _FORWARD_OF_DIRECTION[states["movementDir"] & 7]
        commands["rightmove"] = _RIGHT_OF_DIRECTION[states["movementDir"] & 7]
        held = [flags & codes.PMF_JUMP_HELD != 0, flags & codes.PMF_DUCKED != 0]
        commands["upmove"] = np.select(held, [KEY, -KEY])
    commands["buttons"][is_firing] |= codes.BUTTON_ATTACK
    commands["buttons"][states["eFlags"] & codes.EF_TALK != 0] |= codes.BUTTON_TALK
    return commands


def find_gaps(states: Array, shows_keys: bool) -> Array:
    """The gaps."""
    living = (states["pm_type"] == 0) & (states["stats"][:, 0] > 0)
    msec = np.diff(states["commandTime"].astype(np.int64))
    same = np.diff(states["clientNum"]) == 0
    starts = np.flatnonzero(living[:-1] & living[1:] & same & (msec > 0))
    commands = last_commands(states, shows_keys)
    gaps = np.zeros(len(starts), Gap.dtype)
    gaps["start"] = starts
    gaps["before"] = commands[starts]
    gaps["after"] = commands[starts + 1]
    rates = _signed(np.diff(commands["angles"][:, 1]))[starts] / msec[starts]
    padded = np.pad(rates, 1, "edge")
    gaps["turn_before"] = (padded[:-2] + rates) / 2
    gaps["turn_after"] = (padded[2:] + rates) / 2
    gaps["keys_known"] = shows_keys
    gaps["miss"] = np.inf
    return gaps
