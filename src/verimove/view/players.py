"""Players' states as tracks."""

from collections.abc import Mapping

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.maps import WORLD_EDGE
from verimove.movement import pressed
from verimove.view.level import HEADROOM
from verimove.view.stage import Colour, Scale, Sight, Track

SHOWN = ("origin", "velocity", "viewangles", "viewheight", "groundEntityNum")
_MARGIN = 128.0
_LEAST_SPAN = 640.0
_LONGEST_FRAME = 1000  # ms, as in the game
_STRIDE = 64.0  # by which one frame's move may exceed its speed: a step up, or a push from a door
_OVER_THE_EYES = 6
_LONGEST_SHADOW = 512
_RUNNING = 400.0


def seconds(clock: Array) -> Array:
    """From the first frame. A clock may wrap round, stand still or leap."""
    return np.asarray(np.diff(clock, prepend=clock[:1]).clip(0, _LONGEST_FRAME).cumsum() / 1000)


def drawable(places: Array) -> Array:
    """NaN for those that are far outside any map."""
    return np.where((abs(places) <= 2 * WORLD_EDGE).all(-1, keepdims=True), places, np.nan)


def track(
    name: str,
    world: maps.World,
    states: Mapping[str, Array],
    commands: Array,
    times: Array,
    colour: Colour | None = None,
) -> Track:
    """`states` has the SHOWN fields, and `commands` the command that led to each."""
    places = drawable(states["origin"])
    velocity = states["velocity"]
    angles = states["viewangles"]
    with np.errstate(all="ignore"):
        speeds = np.hypot(velocity[:, 0], velocity[:, 1])
        fastest = np.linalg.norm(velocity, axis=1)
        allowed = _STRIDE + np.fmax(fastest[1:], fastest[:-1]) * np.diff(times)
    boxes = np.tile(np.array([maps.PLAYER_MINS, maps.PLAYER_MAXS], np.float32), (len(places), 1, 1))
    eyes = states["viewheight"].clip(-16, 32)
    boxes[:, 1, 2] = eyes + _OVER_THE_EYES
    readings = {
        "speed": speeds,
        "upward": velocity[:, 2],
        "origin": states["origin"],
        "pitch, yaw": angles[:, :2],
        "on ground": states["groundEntityNum"] != maps.ENTITY_NONE,
    }
    jumps = np.append(False, np.linalg.norm(np.diff(places, axis=0), axis=1) > allowed)
    sights = np.column_stack([np.nan_to_num(angles[:, :2], posinf=0, neginf=0), eyes])
    keys = pressed(commands)
    floors = _floors(world, np.nan_to_num(places))
    return Track(name, places, speeds, jumps, readings, colour, boxes, sights, keys, floors)


def _floors(world: maps.World, places: Array) -> Array:
    hits = world.trace(places, places - np.array([0, 0, _LONGEST_SHADOW], np.float32), nearby=True)
    return np.where((hits.fraction < 1) & ~hits.startsolid.astype(bool), hits.endpos[:, 2] + 1, np.nan)


def sight(places: Array) -> Sight:
    places = places[~np.isnan(places).any(1)]
    places = np.array([places.min(0), places.max(0)], float) if len(places) else np.zeros((1, 3))
    return Sight.of(places, max(_MARGIN, (_LEAST_SPAN - np.ptp(places, axis=0).max()) / 2), HEADROOM)


def scale(tracks: list[Track]) -> Scale:
    speeds = np.concatenate([np.zeros(1), *(each.speeds[np.isfinite(each.speeds)] for each in tracks)])
    return Scale(
        "horizontal speed (units/s)",
        float(np.clip(np.ceil(np.quantile(speeds, 0.99) / 100) * 100, _RUNNING, 10_000)),
    )
