"""Measuring how a model's keys push a player, so that the controller needs no game's constants.

In every mod, a frame first keeps some share of the velocity. The keys then add speed in one direction, the
game's `wishdir`, until the speed in that direction is at a cap. Those three numbers are found by trial.
"""

import functools
import math
from typing import Annotated, NamedTuple

import numpy as np

from verimove import maps, movement
from verimove.arguments import Array
from verimove.layouts import ENTITY_NONE, ENTITY_WORLD, SURF_SLICK
from verimove.lowlevel.structs import Inline, Ptr, Struct
from verimove.movement import BUTTON_SPRINT, KEY
from verimove.tasks.reach.actions import STEPS_PER_RADIAN

_MEDIA = 3
AIR, GROUND, SLICK = range(_MEDIA)
# How the keys lie. CPM has other rules for the forward key alone, and for a side key alone.
DIAGONAL, FORWARD, SIDEWAYS = range(3)
_KEYS = {DIAGONAL: (KEY, KEY), FORWARD: (KEY, 0), SIDEWAYS: (0, KEY)}
_ORIGINS = (0, -512, 4096), (0, -512, 24.125), (0, 512, 24.125)  # in each medium
_TOP_SPEED = 1024  # that is tried, which is past any cap
_STOP_SPEED = 100  # below this, friction is no longer a share of the speed
_DITHERS = 512  # fractional speeds, over which snapping averages out
_LEAST_GAIN = 0.75  # that snapping alone cannot give
_OBLIQUE = (700, 400, 0)  # a velocity across the push, which shows air control
_ALIKE_TOLERANCE = 1.01  # between the velocities that two key sets give, since snapping may part them by 1


class Push(Struct):
    """What a key set does in a frame, in one medium."""

    retention: float  # the share of the velocity that friction leaves
    gain: float  # the most speed that it adds
    cap: float  # the speed along the push up to which it adds any
    any_keys: bool  # the diagonal keys do the same, so the view need not follow the push


class KeySet(Struct):
    """A layout of the movement keys, and the buttons that are held with them."""

    pushes: Annotated[Ptr[Push], Inline(_MEDIA)]
    layout: int
    buttons: int


class Calibration(NamedTuple):
    """The `key_sets` that act differently, the strongest first, and whether the model `snaps` a velocity."""

    key_sets: Array
    snaps: bool


def calibrate(model: movement.Model, player: Array, msec: int) -> Calibration:
    """Try each key set in each medium, from a `player`'s state (1,)."""
    speeds = np.concatenate([np.arange(_TOP_SPEED), (np.arange(_DITHERS) + 0.5) / _DITHERS])
    speeds = np.concatenate([speeds, speeds[_TOP_SPEED:] + _STOP_SPEED + 1])
    velocities = np.vstack([np.outer(speeds, (1, 0, 0)), _OBLIQUE])
    kept: list[tuple[Array, Array]] = []
    for buttons in (0, BUTTON_SPRINT):
        for layout in _KEYS:
            after = _velocities_after(model, player, msec, layout, buttons, velocities)
            if layout == DIAGONAL:
                diagonal = after
            if not any(_are_alike(after, other).all() for _, other in kept):
                key_set = np.zeros(1, KeySet.dtype)
                key_set["pushes"][0] = [(*_fit(speeds, each[:-1, 0]), False) for each in after]
                key_set["pushes"]["any_keys"] = _are_alike(after, diagonal)
                key_set["layout"] = layout
                key_set["buttons"] = buttons
                kept.append((key_set, after))
    key_sets = np.concatenate([key_set for key_set, _ in kept])
    strengths = (key_sets["pushes"]["gain"] * key_sets["pushes"]["cap"]).prod(1)
    order = np.argsort(-np.log1p(strengths.clip(0)).round(1), kind="stable")
    return Calibration(key_sets[order], bool((diagonal == diagonal.round()).all()))


def _are_alike(velocities: Array, others: Array) -> Array:
    """For each medium."""
    return np.asarray((abs(velocities - others) <= _ALIKE_TOLERANCE).all((1, 2)))


def _fit(before: Array, after: Array) -> tuple[float, float, float]:
    """The retention, gain and cap that turn these speeds along the push into those."""
    fast = slice(_TOP_SPEED * 3 // 4, _TOP_SPEED)
    retention = after[fast].sum() / before[fast].sum()
    gains = after - retention * before
    cap = after[:_TOP_SPEED][gains[:_TOP_SPEED] > _LEAST_GAIN].max(initial=0)
    from_rest, past_stop_speed = gains[_TOP_SPEED:].reshape(2, -1).mean(1)
    return retention, past_stop_speed if cap > 2 * _STOP_SPEED else from_rest, cap


@functools.cache
def _flat_world() -> maps.World:
    builder = maps.Builder()
    builder.box((-65536, -65536, -64), (65536, 0, 0))
    builder.box((-65536, 0, -64), (65536, 65536, 0), surface_flags=SURF_SLICK)
    return builder.build("flat")


def _velocities_after(
    model: movement.Model, player: Array, msec: int, layout: int, buttons: int, velocities: Array
) -> Array:
    """Each horizontal velocity after a frame's push along x, as (media, N, 2)."""
    states = movement.standing_at(player, np.zeros(3)).repeat(_MEDIA * len(velocities))
    by_medium = states.reshape(_MEDIA, -1)
    by_medium["origin"] = np.array(_ORIGINS)[:, None]
    by_medium["groundEntityNum"] = ENTITY_WORLD
    by_medium["groundEntityNum"][AIR] = ENTITY_NONE
    by_medium["velocity"] = velocities
    forward, right = _KEYS[layout]
    commands = movement.idle(player, 1, msec, model=model)
    commands["angles"][..., 0] = -model.pitch_offset - player["delta_angles"][0, 0]
    yaw = round(math.atan2(right, forward) * STEPS_PER_RADIAN)
    commands["angles"][..., 1] = yaw - player["delta_angles"][0, 1]
    commands["forwardmove"] = forward
    commands["rightmove"] = right
    commands["buttons"] = buttons
    after = model.run(_flat_world(), states, commands.repeat(len(states), 0), threads=1)
    return np.asarray(np.nan_to_num(after["velocity"][:, :2], posinf=0, neginf=0).reshape(_MEDIA, -1, 2))
