"""Where episodes start, and where their goals are."""

from collections.abc import Callable
from typing import Any

import numpy as np

from verimove import movement
from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.layouts import ENTITY_NONE
from verimove.maps import World
from verimove.tasks import places
from verimove.tasks.environments.options import Options

# from each start, and in all
_SCOUTS = 16
_MOST_SCOUTS = 256
_LEGS = 8
_LEG_MSEC = 500
_LEAST_WAY = 128


def lay_out(world: World, model: movement.Model, options: Options, has_goal: bool) -> tuple[Array, Array]:
    """The states (S,) that episodes start in, and the goals: (S, G, 3) for each, or (1, G, 3) for all."""
    starts = _starts(world, model, options)
    if not has_goal:
        if options.goal is not None:
            raise TypeError("verimove/Speed-v0 has no goal")
        return starts, np.zeros((1, 0, 3), np.float32)
    if options.goal is None:
        return _scout(world, model, starts, options)
    return starts, _points(world, options.goal, places.goal).astype(np.float32)[None]


def _points(world: World, given: Any, check: Callable[[World, places.Where], Array]) -> Array:
    """From one place, or a list of them."""
    several = np.iterable(given) and any(np.ndim(each) or isinstance(each, str) for each in given)
    return np.array(
        [check(world, each) for each in (given if several and not isinstance(given, str) else [given])]
    )


def _starts(world: World, model: movement.Model, options: Options) -> Array:
    given = options.start
    origins = _spawn_points(world, model) if given is None else _points(world, given, places.start)
    return model.spawn(world, len(origins), origin=origins, angles=(0, (options.yaw or 0) % 360, 0))


def _spawn_points(world: World, model: movement.Model) -> Array:
    """Some maps have a few that leave a player stuck."""
    if not len(world.spawn_points):
        raise BadInput(f"{world.source}: the map has no spawn point, so give the environment a start")
    origins = model.spawn(world, len(world.spawn_points))["origin"]
    free = places.is_free(world, origins)
    return np.asarray(origins[free]) if free.any() else _points(world, "spawn", places.start)


def _scout(world: World, model: movement.Model, starts: Array, options: Options) -> tuple[Array, Array]:
    """Goals that can surely be reached: where players who set out from the start came to stand."""
    each = max(min(_SCOUTS, _MOST_SCOUTS // len(starts)), 2)
    homes = starts["origin"][:, None]
    scouts = starts.repeat(each)
    scouts["viewangles"][:, 1] = np.arange(len(scouts)) * (360 / each) % 360
    stops = []
    standing = []
    msec = options.msec
    for leg in range(_LEGS):
        commands = movement.wander(scouts, max(_LEG_MSEC // msec, 1), msec, leg, model=model)
        scouts = model.run(world, scouts, commands, 1)
        stops.append(scouts["origin"].reshape(len(starts), each, 3))
        standing.append(scouts["groundEntityNum"].reshape(len(starts), each) != ENTITY_NONE)
    seen = np.hstack(stops)
    good = np.hstack(standing) & (np.linalg.norm(seen - homes, axis=2) > _LEAST_WAY)
    served = good.any(1)
    if not (served.any() if options.start is None else served.all()):
        home = places.text(homes[served.argmin(), 0])
        raise BadInput(f"{world.source}: no place to walk to was found from {home}, so give a goal")
    goals = [np.resize(row[kept], row.shape) for row, kept in zip(seen, good, strict=True) if kept.any()]
    return starts[served], np.array(goals)
