"""An environment's task: where its episodes start and end, and the structs that the kernels are given."""

from collections.abc import Callable
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.layouts import ENTITY_NONE, Command, PlayerState
from verimove.lowlevel.structs import Int64, Ptr, Struct, Vec, Vec3
from verimove.lowlevel.vectors import f32
from verimove.maps import World
from verimove.movement import Model, wander
from verimove.tasks import places
from verimove.tasks.environments.options import EnvOptions

RUNNING_SPEED = f32(320)  # the unit of observed velocities and of rewards
# Default goals are found by scouts: players who wander from a start for a few stretches of time.
_SCOUTS_PER_START = 16
_MAX_SCOUTS = 256
_STRETCHES = 8
_STRETCH_MSEC = 500
_MIN_GOAL_DISTANCE = 128


class Episode(Struct):
    """One player's progress in its current episode."""

    goal: Vec3
    distance: float  # to the goal, when it was last observed
    seed: Int64
    number: Int64  # of episodes since that seed was given
    steps: int
    over: bool
    reset_requested: bool


class Task(Struct):
    """All that the step's kernel needs, apart from one step's actions and results."""

    map_centre: Vec
    map_scale: Vec  # takes the map's bounds to -1 and 1
    min_height: float  # a player below this has fallen out of the map
    turn_steps: float  # by which a command's angles change in a frame, at an action of 1
    ray_length: float
    states: Ptr[PlayerState]
    commands: Ptr[Command]  # (players, frames)
    episodes: Ptr[Episode]
    starts: Ptr[PlayerState]
    goals: Ptr[Vec3]  # a row for each start, or one for all
    rays: Ptr[Vec3]  # unit vectors: ahead, to the left and up
    sines_and_cosines: Ptr[float]  # of each of a command's angles
    tickets: Ptr[int]  # by which threads share out the players
    max_steps: Int64
    threads: int
    players: int
    frames: int  # of a step
    msec: int
    pitch_offset: int
    jump_held_flag: int
    start_count: int
    goal_count: int  # in a row; 0 if there are none to draw from
    goal_stride: int  # from one start's row to the next; 0 if they share one
    ray_count: int
    observation_width: int
    has_goal: bool
    urban_terror: bool
    random_yaw: bool
    autoreset: bool


def starts_and_goals(world: World, model: Model, options: EnvOptions, has_goal: bool) -> tuple[Array, Array]:
    """The states (S,) that episodes start in, and the goals: (S, G, 3) for each, or (1, G, 3) for all."""
    if options.start is None:
        origins = _free_spawn_points(world, model)
    else:
        origins = _points(world, options.start, places.start)
    starts = model.spawn(world, len(origins), origin=origins, angles=(0, (options.yaw or 0) % 360, 0))
    if not has_goal:
        if options.goal is not None:
            raise TypeError("verimove/Speed-v0 has no goal")
        return starts, np.zeros((1, 0, 3), np.float32)
    if options.goal is None:
        return _scout_goals(world, model, starts, options)
    return starts, _points(world, options.goal, places.goal).astype(np.float32)[None]


def _points(world: World, given: Any, resolve: Callable[[World, places.Where], Array]) -> Array:
    """Checked points (N, 3), from one place or a list of them."""
    is_sequence = np.iterable(given) and not isinstance(given, str)
    several = is_sequence and any(np.ndim(each) or isinstance(each, str) for each in given)
    return np.array([resolve(world, each) for each in (given if several else [given])])


def _free_spawn_points(world: World, model: Model) -> Array:
    """The origins at the spawn points, without the few in which some maps leave a player stuck."""
    if not len(world.spawn_points):
        raise BadInput(f"{world.source}: the map has no spawn point, so give the environment a start")
    origins = model.spawn(world, len(world.spawn_points))["origin"]
    free = places.is_free(world, origins)
    return np.asarray(origins[free]) if free.any() else _points(world, "spawn", places.start)


def _scout_goals(world: World, model: Model, starts: Array, options: EnvOptions) -> tuple[Array, Array]:
    """Find goals that can surely be reached: places where scouts came to stand. Drop starts with none."""
    per_start = max(min(_SCOUTS_PER_START, _MAX_SCOUTS // len(starts)), 2)
    scouts = starts.repeat(per_start)
    scouts["viewangles"][:, 1] = np.arange(len(scouts)) * (360 / per_start) % 360
    frames = max(_STRETCH_MSEC // options.msec, 1)
    stops = []
    standing = []
    for seed in range(_STRETCHES):
        commands = wander(scouts, frames, options.msec, seed, model=model)
        scouts = model.run(world, scouts, commands, 1)
        stops.append(scouts["origin"].reshape(len(starts), per_start, 3))
        standing.append(scouts["groundEntityNum"].reshape(len(starts), per_start) != ENTITY_NONE)
    candidates = np.hstack(stops)
    is_far = np.linalg.norm(candidates - starts["origin"][:, None], axis=2) > _MIN_GOAL_DISTANCE
    usable = np.hstack(standing) & is_far
    has_goals = usable.any(1)
    if not (has_goals.any() if options.start is None else has_goals.all()):
        start = places.text(starts["origin"][has_goals.argmin()])
        raise BadInput(f"{world.source}: no place to walk to was found from {start}, so give a goal")
    rows = zip(candidates[has_goals], usable[has_goals], strict=True)
    return starts[has_goals], np.array([np.resize(row[kept], row.shape) for row, kept in rows])
