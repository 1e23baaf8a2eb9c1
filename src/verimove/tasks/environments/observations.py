"""The built-in observation: its layout, its bounds, and the kernel that writes it."""

import numpy as np
from gymnasium import spaces

from verimove.arithmetic import DEGREES_PER_STEP
from verimove.compiled import apart, inline
from verimove.layouts import ANGLES, ENTITY_NONE, MASK_PLAYERSOLID, PlayerState
from verimove.lowlevel.pointers import local, view
from verimove.lowlevel.structs import Ptr, Struct, Vec, Vec3
from verimove.lowlevel.vectors import f32, maximum, minimum, round_to_even, splat, vec, zero
from verimove.maps.collision import Hull, TraceHit, Tracer, clip_to_solids, init_hull, trace_bsp
from verimove.movement.quake3 import codes
from verimove.tasks.environments.task import RUNNING_SPEED, Episode, Task

_LIMIT = f32(32)  # of any observed number
_DISTANCE_UNIT = f32(1024)
# Reciprocals, since dividing vectors would take most of an observation's time.
_PER_ANGLE_STEP = f32(1 / DEGREES_PER_STEP)
_PER_RUNNING_SPEED = f32(1 / RUNNING_SPEED)
_PER_RIGHT_ANGLE = f32(1 / 90)


class _PlayerPart(Struct):
    """The start of an observation. A `_GoalPart` follows if there is a goal, and the rays come last."""

    velocity: Vec3  # ahead, to the right and up
    on_ground: float
    crouched: float
    jump_held: float
    pitch: float
    facing_x: float
    facing_y: float
    position: Vec3  # from -1 to 1 across the map


class _GoalPart(Struct):
    direction: Vec3  # ahead, to the right and up
    distance: float


_PLAYER_WIDTH = _PlayerPart.dtype.itemsize // 4
_GOAL_WIDTH = _GoalPart.dtype.itemsize // 4
GOAL_END = _PLAYER_WIDTH + _GOAL_WIDTH


def built_in_space(has_goal: bool, others: int) -> spaces.Box:
    """The bounds of an observation that goes on with so many other numbers from 0 to 1, such as rays."""
    width = _PLAYER_WIDTH + (_GOAL_WIDTH if has_goal else 0) + others
    low = np.zeros(width, np.float32)
    high = np.ones(width, np.float32)
    low[:_PLAYER_WIDTH].view(_PlayerPart.dtype)[["pitch", "facing_x", "facing_y", "position"]] = -1
    low[:_PLAYER_WIDTH].view(_PlayerPart.dtype)["velocity"] = -_LIMIT
    high[:_PLAYER_WIDTH].view(_PlayerPart.dtype)["velocity"] = _LIMIT
    if has_goal:
        goal_part = slice(_PLAYER_WIDTH, GOAL_END)
        low[goal_part].view(_GoalPart.dtype)["direction"] = -1
        high[goal_part].view(_GoalPart.dtype)["distance"] = _LIMIT
    return spaces.Box(low, high)


@inline
def clamp(v: Vec, limit: float) -> Vec:
    """Bring each part of a vector to within a limit of 0."""
    return minimum(maximum(v, splat(-limit)), splat(limit))


@inline
def _in_player_frame(v: Vec, sine: float, cosine: float) -> Vec:
    """The parts of a vector that are ahead, to the right and up, for a yaw with this sine and cosine."""
    return vec(v.x * cosine + v.y * sine, v.x * sine - v.y * cosine, v.z)


@apart
def _cast_rays(task: Task, tracer: Tracer, start: Vec, sine: float, cosine: float, row: Ptr[float]) -> None:
    hit = local(TraceHit)
    point = init_hull(local(Hull), zero(), zero(), False)
    for index in range(task.ray_count):
        ray = task.rays[index]
        direction = vec(ray.x * cosine - ray.y * sine, ray.x * sine + ray.y * cosine, ray.z)
        end = start + direction * task.ray_length
        trace_bsp(tracer, hit, 0, point, start, end, MASK_PLAYERSOLID)
        if tracer.solid_count:
            clip_to_solids(tracer, hit, point, start, end, MASK_PLAYERSOLID)
        row[index] = hit.fraction


@inline
def observe(task: Task, tracer: Tracer, ps: PlayerState, episode: Episode, row: Ptr[float]) -> None:
    """Write one player's observation to `row`."""
    yaw = int(round_to_even(ps.viewangles * _PER_ANGLE_STEP).y) & ANGLES - 1
    sine = task.sines_and_cosines[2 * yaw]
    cosine = task.sines_and_cosines[2 * yaw + 1]
    player = view(_PlayerPart, row)
    player.velocity = clamp(_in_player_frame(ps.velocity, sine, cosine) * _PER_RUNNING_SPEED, _LIMIT)
    player.on_ground = f32(ps.groundEntityNum != ENTITY_NONE)
    player.crouched = f32(ps.pm_flags & codes.PMF_DUCKED != 0)
    player.jump_held = f32(ps.pm_flags & task.jump_held_flag != 0)
    player.pitch = clamp(ps.viewangles * _PER_RIGHT_ANGLE, f32(1)).x
    player.facing_x = cosine
    player.facing_y = sine
    player.position = clamp((ps.origin - task.map_centre) * task.map_scale, f32(1))
    if task.has_goal:
        goal = view(_GoalPart, row + _PLAYER_WIDTH)
        offset = _in_player_frame(episode.goal - ps.origin, sine, cosine)
        goal.direction = clamp(offset * (f32(1) / max(episode.distance, f32(1))), f32(1))
        goal.distance = clamp(splat(episode.distance / _DISTANCE_UNIT), _LIMIT).x
    if task.ray_count:
        _cast_rays(task, tracer, ps.origin, sine, cosine, row + (task.observation_width - task.ray_count))
