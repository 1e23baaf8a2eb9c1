"""Making commands that go on from given states."""

import numpy as np

from verimove.arguments import Array, integer
from verimove.arithmetic import DEGREES_PER_STEP
from verimove.errors import WrongType
from verimove.layouts import ANGLES, ENTITY_NONE, URBAN_TERROR_PITCH_OFFSET
from verimove.maps import World
from verimove.movement import clock
from verimove.movement.arguments import COMMAND, check_states, frame_length, generator
from verimove.movement.model import Model
from verimove.movement.quake3.codes import STAT_WEAPONS, WEAPON_DROPPING
from verimove.movement.urban_terror import codes as urt
from verimove.movement.urban_terror.weapon_table import SLOTS

KEY = 127  # a command's forwardmove, rightmove or upmove while the key is down
WALKING_KEY = 64  # the same while the player walks
_MAX_LANDING_FRAMES = 375
_WANDER_HOLD_MSEC = 400  # how long `wander` keeps each random choice
_WANDER_FULL_TURN_MSEC = 4000  # at its typical rate of turning

# How Urban Terror uses a state, as docs/urban-terror.md lists it.
_URT_VIEWHEIGHTS = np.array([38, 20, -5])  # standing, crouched and swimming; Quake 3's are 26, 12 and -16
_URT_SPEED = 220
_MAX_QUAKE3_HEALTH = 1000  # Quake 3 keeps the health where Urban Terror keeps the stamina


def at_rest(states: Array) -> Array:
    """Which players stand still and can jump. A newly spawned one is in the air, and cannot jump yet."""
    grounded = states["groundEntityNum"] != ENTITY_NONE
    return np.asarray(grounded & (states["pm_time"] == 0) & ~states["velocity"].any(-1))


def view_in_steps(states: Array) -> Array:
    """The view angles (N, 3) in a command's units, from 0 up."""
    with np.errstate(over="ignore", invalid="ignore"):  # a map may give any number as a spawn point's angle
        return np.asarray(np.fmax(states["viewangles"] / DEGREES_PER_STEP % ANGLES, 0), np.int32)


def are_urban_terror(states: Array, model: Model | None = None) -> Array:
    """For each of `states` (N,), whether it is Urban Terror's: as its `model` says, or else as it looks.

    That game uses some fields in its own way. A state must show two signs of that, so that no single edit of
    a Quake 3 state makes it Urban Terror's.
    """
    if model:
        return np.full(len(states), model._game == "urt")
    stats = states["stats"]
    has_stamina = stats[:, urt.STAT_STAMINA] > _MAX_QUAKE3_HEALTH
    has_stepped = states["persistant"][:, urt.PERS_STEP_MSEC] > 0
    has_urt_numbers = (states["speed"] == _URT_SPEED) | has_stamina | has_stepped
    if not has_urt_numbers.any():
        return np.asarray(has_urt_numbers)
    height = states["viewheight"]
    has_urt_viewheight = (height[:, None] == _URT_VIEWHEIGHTS).any(1)
    # The first frame sets the view's height and the animation. Quake 3's players have weapons from the start.
    has_not_moved = (height == 0) | (states["torsoAnim"] == 0)
    is_new_urt_player = has_not_moved & (stats[:, urt.STAT_HEALTH] > 0) & (stats[:, STAT_WEAPONS] == 0)
    return np.asarray(has_urt_numbers & (has_urt_viewheight | is_new_urt_player))


def asking_for_slots(states: Array, slots: Array) -> Array:
    """For Urban Terror's states (N,): the `weapon` of a command with which a change of weapon ends in a slot.

    A command names a weapon by its number, which is the low byte of its slot. 0 asks for no change, so it
    serves unless the weapon is already being lowered. Then it would raise an empty slot.
    """
    return np.where(states["weaponstate"] == WEAPON_DROPPING, weapons_in_slots(states, slots), 0)


def weapons_in_slots(states: Array, slots: Array) -> Array:
    """For Urban Terror's states (N,): the number of the weapon in one slot of each."""
    return np.asarray(states["powerups"][np.arange(len(states)), slots % SLOTS] & 0xFF)


def _keeping_weapons(states: Array, is_urban_terror: Array) -> Array:
    held = states["weapon"]
    return np.where(is_urban_terror, asking_for_slots(states, held), held) if is_urban_terror.any() else held


def idle(states: Array, frames: int, msec: int = 8, *, model: Model | None = None) -> Array:
    """Return commands (N, `frames`) that press nothing, and keep the clock, view and weapon of `states` (N,).

    Each frame lasts `msec` milliseconds, from 1 to 1000. Urban Terror's states are recognised, since it adds
    to a command's pitch and numbers its weapons otherwise; any other game that adds to the pitch needs its
    `model` here. Raises `BadInput` for a count that is out of range or a clock that would overflow, and
    `TypeError` for an argument of the wrong type.
    """
    check_states(states)
    frames = integer(frames, "frames")
    msec = frame_length(msec)
    if not (model is None or isinstance(model, Model)):
        raise WrongType(f"model must be one of vm.movement, not {type(model).__name__}")
    times = states["commandTime"]
    if frames and len(times) and int(times.max()) + (frames - 1) * msec > clock.LAST_START:
        raise clock.overflow_error(int(times.argmax()), int(times.max()))
    commands = np.zeros((len(states), frames), COMMAND)
    commands["server_time"] = times[:, None] + msec * np.arange(1, frames + 1, dtype=np.int32)
    angles = view_in_steps(states) - states["delta_angles"]
    is_urban_terror = are_urban_terror(states, model)
    angles[:, 0] -= model.pitch_offset if model else is_urban_terror * URBAN_TERROR_PITCH_OFFSET
    commands["angles"] = angles[:, None] & ANGLES - 1
    commands["weapon"] = _keeping_weapons(states, is_urban_terror)[:, None]
    return commands


def landed(model: Model, world: World, state: Array) -> Array:
    """The first state (1,) in which an idle player is at rest, or the given one if that takes too long."""
    frames = model.record(world, state, idle(state, _MAX_LANDING_FRAMES, model=model))[0]
    resting = at_rest(frames)
    return frames[resting][:1] if resting.any() else state


def wander(states: Array, frames: int, msec: int = 8, seed: int = 0, *, model: Model | None = None) -> Array:
    """Return commands (N, `frames`) that run, turn, strafe, jump and crouch at random.

    The same `seed` gives the same commands. `states`, `msec`, `model` and the errors are as for `idle`.
    """
    commands = idle(states, frames, msec, model=model)
    rng = generator(seed)
    frames = commands.shape[1]
    msec = frame_length(msec)
    hold = max(_WANDER_HOLD_MSEC // msec, 1)
    shape = len(states), frames // hold + 1

    def held(choices: Array) -> Array:
        return np.repeat(choices, hold, 1)[:, :frames]

    turn = rng.normal(0, ANGLES / _WANDER_FULL_TURN_MSEC * msec, shape).astype(np.int32)
    commands["angles"][..., 1] += np.cumsum(held(turn), 1, np.int32)
    commands["forwardmove"] = KEY
    commands["rightmove"] = held(rng.choice(np.array([-KEY, 0, 0, KEY], np.int8), shape))
    commands["upmove"] = held(rng.choice(np.array([-KEY, 0, KEY], np.int8), shape, p=[0.05, 0.65, 0.3]))
    return commands
