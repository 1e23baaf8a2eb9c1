"""What a player observes."""

from verimove.arithmetic import DEGREES_PER_STEP
from verimove.compiled import apart, inline
from verimove.layouts import ANGLES, ENTITY_NONE, MASK_PLAYERSOLID, PlayerState
from verimove.lowlevel.pointers import local, view
from verimove.lowlevel.structs import Ptr, Vec
from verimove.lowlevel.vectors import f32, maximum, minimum, round_to_even, splat, vec, zero
from verimove.maps.collision import Hit, Hull, Tracer, add_solids, shape_hull, walk
from verimove.movement.quake3 import codes
from verimove.tasks.environments.records import (
    BODY_WIDTH,
    DISTANCE_UNIT,
    LIMIT,
    RUNNING_SPEED,
    Bearing,
    Body,
    Episode,
    Task,
)

# Dividing vectors would take most of an observation's time.
_PER_STEP = f32(1 / DEGREES_PER_STEP)
_PER_RUN = f32(1 / RUNNING_SPEED)
_PER_RIGHT_ANGLE = f32(1 / 90)


@inline
def _within(v: Vec, limit: float) -> Vec:
    return minimum(maximum(v, splat(-limit)), splat(limit))


@inline
def _as_seen(v: Vec, sine: float, cosine: float) -> Vec:
    """Ahead, to the right and up."""
    return vec(v.x * cosine + v.y * sine, v.x * sine - v.y * cosine, v.z)


@apart
def _cast(task: Task, tracer: Tracer, start: Vec, sine: float, cosine: float, row: Ptr[float]) -> None:
    hit = local(Hit)
    point = shape_hull(local(Hull), zero(), zero(), False)
    for index in range(task.ray_count):
        ray = task.rays[index]
        way = vec(ray.x * cosine - ray.y * sine, ray.x * sine + ray.y * cosine, ray.z)
        end = start + way * task.ray_length
        walk(tracer, hit, 0, point, start, end, MASK_PLAYERSOLID)
        if tracer.solid_count:
            add_solids(tracer, hit, point, start, end, MASK_PLAYERSOLID)
        row[index] = hit.fraction


@inline
def observe(task: Task, tracer: Tracer, ps: PlayerState, episode: Episode, row: Ptr[float]) -> None:
    turn = task.turns + 2 * (int(round_to_even(ps.viewangles * _PER_STEP).y) & ANGLES - 1)
    sine = turn[0]
    cosine = turn[1]
    body = view(Body, row)
    body.velocity = _within(_as_seen(ps.velocity, sine, cosine) * _PER_RUN, LIMIT)
    body.on_ground = f32(ps.groundEntityNum != ENTITY_NONE)
    body.crouched = f32(ps.pm_flags & codes.PMF_DUCKED != 0)
    body.jump_held = f32(ps.pm_flags & codes.PMF_JUMP_HELD != 0)
    body.pitch = _within(ps.viewangles * _PER_RIGHT_ANGLE, f32(1)).x
    body.facing_x = cosine
    body.facing_y = sine
    body.place = _within((ps.origin - task.centre) * task.scale, f32(1))
    if task.goal_count:
        bearing = view(Bearing, row + BODY_WIDTH)
        way = _as_seen(episode.goal - ps.origin, sine, cosine)
        bearing.direction = _within(way * (f32(1) / max(episode.distance, f32(1))), f32(1))
        bearing.distance = _within(splat(episode.distance / DISTANCE_UNIT), LIMIT).x
    if task.ray_count:
        _cast(task, tracer, ps.origin, sine, cosine, row + (task.width - task.ray_count))
