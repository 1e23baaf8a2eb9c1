"""A guide: an earlier route or a demo, which a beam search follows and tries to get ahead of."""

from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry
from verimove.layouts import Command
from verimove.lowlevel.structs import Ptr, Struct, Vec3
from verimove.lowlevel.vectors import f32
from verimove.maps import length
from verimove.tasks.reach.grid import horizontal

_LEAST_PACE = 100  # units a second
_TELEPORT_DISTANCE = 100  # more than a player moves in a frame at its speed
_FLOOR_SECONDS = 0.5, 1.5  # before and after a point, in which the guide's lowest height is its `floor`
_LOOP_HEIGHT = 20  # by which the two ends of a loop may differ
_LOOP_STRIDE = 3  # frames between those that are tried as a loop's end
_SHORTEST_LOOP_MSEC = 400


class Sample(Struct):
    """A route after one of its frames, as a `Node` has it."""

    origin: Vec3
    velocity: Vec3
    command: Command
    stage: int
    clock: int
    gained: int
    on_ground: bool


class GuidePoint(Struct):
    """One frame of a guide."""

    origin: Vec3
    velocity: Vec3
    direction: Vec3  # in which it makes progress
    pace: float  # its speed in that direction
    seconds_left: float
    distance_left: float  # along the guide
    floor: float  # a player who lands far below this has fallen off the route
    ahead: int  # the point to head for
    frame: int  # of the action that follows
    stage: int
    gained: int


class GuideShape(NamedTuple):
    """How a guide is cut from a route. `parameters.py` explains each."""

    look_ahead: float
    loop_radius: float
    loop_speed_loss: float
    needs_items: bool


@entry("the search's guides")
def _cut_loops(
    samples: Ptr[Sample],
    count: int,
    radius: float,
    speed_loss: float,
    shortest: int,
    first: int,
    kept: Ptr[int],
) -> int:
    """List the frames that are left if the route goes straight on from a place to which it later returns."""
    found = 0
    frame = 0
    while frame < count:
        kept[found] = frame
        found += 1
        here = samples[frame]
        frame += 1
        if radius > 0 and frame > first and (here.on_ground or frame % _LOOP_STRIDE == 0):
            speed = length(horizontal(here.velocity))
            for later in range(count - 1, frame + shortest, -_LOOP_STRIDE):
                there = samples[later]
                offset = there.origin - here.origin
                if abs(offset.z) > _LOOP_HEIGHT or length(offset) > radius:
                    continue
                is_alike = there.stage == here.stage and there.gained == here.gained
                keeps_up = length(horizontal(there.velocity)) <= speed + speed_loss
                if (
                    is_alike
                    and keeps_up
                    and (here.on_ground or there.velocity.z <= here.velocity.z + f32(speed_loss))
                ):
                    frame = later
                    break
    return found


def guide_points(samples: Array, shape: GuideShape, msec: int, uncut: int = 0) -> Array:
    """The `GuidePoint`s for a route's `samples`, with no loop cut out of the first `uncut`."""
    samples = samples.copy()
    if not shape.needs_items:
        samples["gained"] = 0
    frames = np.empty(len(samples), np.int32)
    shortest = _SHORTEST_LOOP_MSEC // msec
    frames = frames[
        : _cut_loops.call(
            samples, len(samples), shape.loop_radius, shape.loop_speed_loss, shortest, uncut, frames
        )
    ]
    kept = samples[frames]
    points = np.zeros(len(kept), GuidePoint.dtype)
    for name in ("origin", "velocity", "stage", "gained"):
        points[name] = kept[name]
    points["frame"] = frames
    points["seconds_left"] = np.arange(len(kept))[::-1] * msec / 1000

    # Progress is level, unless the player climbs or falls more steeply than in any jump.
    velocities = kept["velocity"].astype(float)
    level_speeds = np.hypot(*velocities.T[:2])
    velocities[:, 2] *= level_speeds < 2 * _LEAST_PACE
    points["pace"] = np.maximum(np.linalg.norm(velocities, axis=1), _LEAST_PACE)
    points["direction"] = velocities / points["pace"][:, None]

    moves = np.linalg.norm(np.diff(kept["origin"], axis=0, append=kept["origin"][-1:]), axis=1)
    teleports = moves > _TELEPORT_DISTANCE + shape.loop_radius + points["pace"] * msec / 1000
    moves[teleports] = 0
    points["distance_left"] = moves[::-1].cumsum()[::-1]
    travelled = points["distance_left"][0] - points["distance_left"]
    # Nobody should head past a teleporter, a goal or an item, and so miss it.
    changes = (np.diff(kept["stage"]) != 0) | (np.diff(kept["gained"]) != 0)
    stops = np.union1d(np.flatnonzero(teleports), np.append(np.flatnonzero(changes) + 1, len(kept) - 1))
    next_stops = stops[
        stops.searchsorted(np.arange(len(kept)) + np.append(False, changes)).clip(max=len(stops) - 1)
    ]
    points["ahead"] = np.minimum(travelled.searchsorted(travelled + shape.look_ahead), next_stops)

    before, after = (round(1000 * seconds / msec) for seconds in _FLOOR_SECONDS)
    heights = np.pad(kept["origin"][:, 2], (before, after), "edge")
    points["floor"] = np.lib.stride_tricks.sliding_window_view(heights, before + after + 1).min(1)
    return points
