"""Finding a demo's gaps, and reading from each state what it shows of the command that led to it."""

import numpy as np

from verimove.arguments import Array
from verimove.arithmetic import DEGREES_PER_STEP
from verimove.layouts import ANGLES
from verimove.maps import GameName
from verimove.movement import COMMAND, KEY, LAST_START, Model, asking_for_slots, codes, state_bits
from verimove.movement.urban_terror import codes as urt
from verimove.verify.demo.candidates import PITCH, WALKING_KEY, YAW, Gap

_LONGEST_GAP = 1000  # in ms; Pmove skips the rest of a longer command
_LAST_START = LAST_START - 2 * _LONGEST_GAP  # of a gap, so that no trial overflows the clock
# PM_SetMovementDir's eight directions, from straight ahead round to the left.
_FORWARD_OF_DIRECTION = KEY * np.array([1, 1, 0, -1, -1, -1, 0, 1])
_RIGHT_OF_DIRECTION = KEY * np.array([0, -1, -1, -1, 0, 1, 1, 1])
_DEFRAG_STAT_KEYS = 13
_DEFRAG_KEY_BITS = {"forwardmove": (1, 2), "rightmove": (16, 8), "upmove": (32, 64)}  # positive and negative
_DEFRAG_ATTACK_BIT = 256
_DEFRAG_WALKING_BIT = 512
_URBAN_TERROR_KEY_BITS = {
    "forwardmove": (urt.KEY_FORWARD, urt.KEY_BACK),
    "rightmove": (urt.KEY_RIGHT, urt.KEY_LEFT),
    "upmove": (urt.KEY_JUMP, urt.KEY_DUCK),
}


def is_living(states: Array) -> Array:
    """For each state, whether its player is in play, and neither dead nor watching."""
    return np.isin(states["pm_type"], (codes.PM_NORMAL, codes.PM_NOCLIP))


def same_movement(ours: Array, theirs: Array, game: GameName) -> Array:
    """For each pair of a game's states, whether they agree in all that a `miss` covers. A demo has no -0."""
    same = (ours["pm_flags"] ^ theirs["pm_flags"]) & state_bits(game).movement == 0
    for name in ("commandTime", "pm_time", "groundEntityNum"):
        same &= ours[name] == theirs[name]
    for name in ("origin", "velocity", "viewangles"):
        same &= (ours[name] == theirs[name]).all(-1)
    return np.asarray(same)


def durations(starts: Array, states: Array) -> Array:
    """The length of the gap after each of some states, by its player's clock, in ms."""
    times = states["commandTime"]
    return np.asarray(times[starts + 1].astype(np.int64) - times[starts])


def can_be_searched(starts: Array, states: Array) -> Array:
    """For the gap after each of some states, whether a model can play through all of its time."""
    times = states["commandTime"][starts]
    return np.asarray((durations(starts, states) <= _LONGEST_GAP) & (times >= 0) & (times <= _LAST_START))


def forget(gaps: Array, indexes: Array | slice = slice(None)) -> None:
    """Drop the best candidates of some gaps, so that their search begins afresh."""
    gaps["miss"][indexes] = np.inf
    gaps["best"]["count"][indexes] = 0


def adopt(gap: Array, command: Array) -> None:
    """Make one `command` the best candidate of a `gap` (1,), which the next search weighs first."""
    gap["miss"] = np.inf
    gap["best"]["count"] = 1
    gap["best"]["commands"][0, 0] = command


def commands_of(gaps: Array) -> Array:
    """The commands of each gap's best candidate, one gap after another."""
    best = gaps["best"]
    commands = best["commands"][np.arange(best["commands"].shape[1]) < best["count"][:, None]]
    commands["angles"] %= ANGLES
    return np.asarray(commands)


def find_gaps(states: Array, shows_keys: bool, model: Model) -> Array:
    """The gaps between `states`, which are still to be searched with a `model`. Only Defrag `shows_keys`."""
    living = is_living(states)
    msec = np.diff(states["commandTime"].astype(np.int64))
    starts = np.flatnonzero(living[:-1] & living[1:] & (np.diff(states["clientNum"]) == 0) & (msec > 0))
    commands = _last_commands(states, shows_keys, model)
    gaps = np.zeros(len(starts), Gap.dtype)
    gaps["start"] = starts
    gaps["before"] = commands[starts]
    gaps["after"] = commands[starts + 1]
    turns = (np.diff(commands["angles"][:, YAW]) + ANGLES // 2) % ANGLES - ANGLES // 2
    rates = turns[starts] / msec[starts]
    gaps["turn_before"] = (np.concatenate([rates[:1], rates[:-1]]) + rates) / 2
    gaps["turn_after"] = (np.concatenate([rates[1:], rates[-1:]]) + rates) / 2
    bits = state_bits(model._game)
    gaps["teleport_bit"] = bits.teleport
    gaps["respawned_bit"] = bits.respawned
    gaps["movement_flags"] = bits.movement
    gaps["animation_flags"] = bits.animation
    gaps["keys_known"] = shows_keys
    gaps["miss"] = np.inf
    return gaps


def _last_commands(states: Array, shows_keys: bool, model: Model) -> Array:
    """For each state, the likeliest last command. Its time and its view are certain."""
    commands = np.zeros(len(states), COMMAND)
    commands["server_time"] = states["commandTime"]
    view = np.rint(states["viewangles"] / DEGREES_PER_STEP).astype(np.int32)
    view[:, PITCH] -= model.pitch_offset
    commands["angles"] = (view - states["delta_angles"]) % ANGLES
    if model._game == "urt":
        _read_urban_terror_keys(commands, states)
    else:
        _read_quake3_keys(commands, states, shows_keys)
    return commands


def _read_urban_terror_keys(commands: Array, states: Array) -> None:
    """A state has the last command's buttons and keys. But jump shows only while it is held after a jump."""
    keys = states["stats"][:, urt.STAT_KEYS]
    commands["buttons"] = states["stats"][:, urt.STAT_BUTTONS]
    _set_keys(commands, keys, _URBAN_TERROR_KEY_BITS, keys & urt.KEY_WALK != 0)
    commands["weapon"] = asking_for_slots(states, _wanted_weapons(states))


def _set_keys(commands: Array, keys: Array, bits: dict[str, tuple[int, int]], is_walking: Array) -> None:
    pace = np.where(is_walking, WALKING_KEY, KEY)
    for name, (positive, negative) in bits.items():
        commands[name] = np.select([keys & positive != 0, keys & negative != 0], [pace, -pace])


def _read_quake3_keys(commands: Array, states: Array, shows_keys: bool) -> None:
    commands["weapon"] = _wanted_weapons(states)
    is_firing = states["eFlags"] & codes.EF_FIRING != 0
    if shows_keys:
        keys = states["stats"][:, _DEFRAG_STAT_KEYS]
        is_walking = keys & _DEFRAG_WALKING_BIT != 0
        _set_keys(commands, keys, _DEFRAG_KEY_BITS, is_walking)
        commands["buttons"][is_walking] |= codes.BUTTON_WALKING
        is_firing |= keys & _DEFRAG_ATTACK_BIT != 0
    else:
        flags = states["pm_flags"]
        directions = states["movementDir"] % len(_FORWARD_OF_DIRECTION)
        commands["forwardmove"] = _FORWARD_OF_DIRECTION[directions]
        commands["rightmove"] = _RIGHT_OF_DIRECTION[directions]
        held = [flags & codes.PMF_JUMP_HELD != 0, flags & codes.PMF_DUCKED != 0]
        commands["upmove"] = np.select(held, [KEY, -KEY])
        is_firing |= flags & codes.PMF_RESPAWNED != 0  # which lasts until the trigger is let go
    commands["buttons"][is_firing] |= codes.BUTTON_ATTACK
    commands["buttons"][states["eFlags"] & codes.EF_TALK != 0] |= codes.BUTTON_TALK


def _wanted_weapons(states: Array) -> Array:
    """While a weapon is put away, the commands already ask for the next."""
    last = len(states) - 1
    settled = np.where(states["weaponstate"] == codes.WEAPON_DROPPING, last, np.arange(len(states)))
    return np.asarray(states["weapon"][np.minimum.accumulate(settled[::-1])[::-1]])
