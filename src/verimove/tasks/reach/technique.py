"""Finding out, by trial, how a model's player gains speed. Nothing here knows a game's formulas."""

import functools
import math

import numpy as np

from verimove import maps, movement
from verimove.arguments import Array
from verimove.layouts import ANGLES, ENTITY_NONE, ENTITY_WORLD
from verimove.movement import BUTTON_SPRINT, KEY
from verimove.tasks.reach.records import AIR, GROUND, SPEEDS, Grip

_GRIPS = np.array(
    [(KEY, 0, 0, 0), (KEY, 0, BUTTON_SPRINT, 0), (KEY, KEY, 0, math.pi / 4), (0, KEY, 0, math.pi / 2)],
    Grip.dtype,
)
_TRIED_SPEEDS = np.geomspace(64, SPEEDS, 19).round()
_MOST_ALONG = 1024  # of the velocity, in the direction of the push
_HEIGHTS = {AIR: 4096, GROUND: 24.125}


@functools.cache
def _plain() -> maps.World:
    builder = maps.Builder()
    builder.box((-65536, -65536, -64), (65536, 65536, 0))
    return builder.build("plain")


def measure(model: movement.Model, player: Array, msec: int) -> tuple[Array, Array]:
    """The grips that act differently, best first, and for each the angles of `Pilot`.

    Velocities are whole and the push is along x, so that a game's rounding adds as little noise as it can.
    """
    speeds = np.concatenate([np.full(min(int(each), _MOST_ALONG) + 1, each) for each in _TRIED_SPEEDS])
    along = np.concatenate([np.arange(min(each, _MOST_ALONG), -1, -1) for each in _TRIED_SPEEDS])
    velocities = np.column_stack([along, np.sqrt(speeds**2 - along**2).round(), np.zeros_like(along)])
    kept: dict[int, Array] = {}
    for number, grip in enumerate(_GRIPS):
        gains = np.array([_gains(model, player, msec, grip, each, velocities) for each in (AIR, GROUND)])
        if not any((abs(gains - other) < 0.01).mean() > 0.98 for other in kept.values()):
            kept[number] = gains
    order = sorted(kept, key=lambda number: -np.maximum(kept[number], 0).sum(1).prod())
    angles = [[_best_angles(speeds, along, gains) for gains in kept[number]] for number in order]
    return _GRIPS[order], np.array(angles, np.float32)


def _gains(
    model: movement.Model, player: Array, msec: int, grip: Array, medium: int, velocities: Array
) -> Array:
    states = player.repeat(len(velocities))
    states["origin"] = (0, 0, _HEIGHTS[medium])
    states["velocity"] = velocities
    states["groundEntityNum"] = ENTITY_WORLD if medium == GROUND else ENTITY_NONE
    commands = movement.idle(player, 1, msec, model=model)
    commands["angles"][..., 1] = round(grip["turn"] * ANGLES / math.tau) - player["delta_angles"][0, 1]
    commands["forwardmove"], commands["rightmove"] = grip["forward"], grip["right"]
    commands["buttons"] = grip["buttons"]
    after = model.run(_plain(), states, np.broadcast_to(commands, (len(states), 1)))["velocity"]
    return np.asarray(np.nan_to_num(np.hypot(*after.T[:2]) - np.hypot(*velocities.T[:2])))


def _best_angles(speeds: Array, along: Array, gains: Array) -> Array:
    """For every speed. What is interpolated is the speed along the push, which changes little."""
    best = np.array([along[speeds == each][gains[speeds == each].argmax()] for each in _TRIED_SPEEDS])
    angled = best < 0.9 * _TRIED_SPEEDS
    every = np.arange(SPEEDS).clip(1)
    if not angled.any():
        return np.zeros(SPEEDS)
    return np.asarray(np.arccos(np.minimum(np.interp(every, _TRIED_SPEEDS[angled], best[angled]) / every, 1)))
