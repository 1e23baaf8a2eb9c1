"""Collision with entities: inline models that are moved and rotated, and boxes such as players.

A *solid* is an inline model that `World.with_solids` has put in the world as an entity that stands still.
"""

import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np

from verimove.arguments import Array
from verimove.compiled import apart, inline, kernel
from verimove.layouts import CONTENTS_BODY
from verimove.lowlevel.pointers import copy, local
from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec
from verimove.lowlevel.vectors import all_lanes, any_lane, dot, f32, f64, splat, vec, where, with_lane, zero
from verimove.maps.collision import clip_map, trace_work
from verimove.maps.collision.bsp_trace import trace_bsp, trace_through_brush
from verimove.maps.collision.bvh import LANES, AabbScan, clamped, overlapping_ids
from verimove.maps.collision.clip_map import REGULAR_LIMIT, ClipShape, ModelInstance, Plane4, TraceHit, Tracer
from verimove.maps.collision.narrow_phase import overlaps_shape
from verimove.maps.collision.point_contents import ContentsCache, find_contents
from verimove.maps.collision.trace_work import Hull, TraceWork, init_work, recentre_hull
from verimove.maps.engines import QUAKE3E
from verimove.maps.vector_math import sine_and_cosine, view_axes


@inline
def _sin_cos(degrees: float) -> tuple[float, float]:
    """The engine's `AngleVectors`, unlike the bytecode's, converts to radians in double."""
    return sine_and_cosine(f32(f64(degrees) * (math.pi * 2 / 360)))


@inline
def set_transform(instance: ModelInstance, root: int, origin: Vec, angles: Vec) -> None:
    """Set a model's position, and its axes as `CreateRotationMatrix` does."""
    instance.origin = origin
    instance.root = root
    instance.rotated = any_lane(~(angles == f32(0)))
    if instance.rotated:
        forward, right, up = view_axes(_sin_cos(angles.x), _sin_cos(angles.y), _sin_cos(angles.z))
        instance.forward = forward
        instance.up = up
        instance.left = -right


@inline
def rotated_to_model(instance: ModelInstance, v: Vec) -> Vec:
    """A direction in a model's frame: `RotatePoint`."""
    if not instance.rotated:
        return v
    return vec(dot(instance.forward, v), dot(instance.left, v), dot(instance.up, v))


@inline
def _to_model_frame(instance: ModelInstance, point: Vec) -> Vec:
    return rotated_to_model(instance, point - instance.origin)


@kernel
def trace_transformed(
    tracer: Tracer, hit: TraceHit, instance: ModelInstance, hull: Hull, start: Vec, end: Vec, mask: int
) -> None:
    """`CM_TransformedBoxTrace`. The move and a capsule are rotated into the model's frame; a box is not."""
    centred = recentre_hull(local(Hull), hull)
    forward = instance.forward
    left = instance.left
    up = instance.up
    if instance.rotated:
        centred.cap_offset = vec(forward.z, -left.z, up.z) * hull.cap_offset.z
    local_start = _to_model_frame(instance, start + hull.centre)
    local_end = _to_model_frame(instance, end + hull.centre)
    trace_bsp(tracer, hit, instance.root, centred, local_start, local_end, mask)
    if instance.rotated and hit.fraction != f32(1):
        hit.normal = forward * hit.normal.x + left * hit.normal.y + up * hit.normal.z
    hit.endpos = start + (end - start) * hit.fraction


@kernel
def contents_transformed(tracer: Tracer, instance: ModelInstance, point: Vec) -> int:
    """`CM_TransformedPointContents`."""
    found = local(ContentsCache)
    find_contents(tracer, found, instance.root, _to_model_frame(instance, point), False)
    return found.contents


def link_solid(solid: Array, bounds: Array) -> None:
    """Set a solid's AABB as `SV_LinkEntity` does, from its model's `bounds`.

    A rotated model gets the AABB of a sphere around it. Loading a model widens it by 1, and so does linking.
    """
    lo = bounds[0] - 1
    hi = bounds[1] + 1
    if solid["rotated"]:
        x, y, z = np.maximum(abs(lo), abs(hi))
        hi = np.sqrt(x * x + y * y + z * z)
        lo = -hi
    clip_map.set_aabbs(solid, solid["origin"][:3] + lo - 1, solid["origin"][:3] + hi + 1, 1)


@inline
def _touches(solid: ModelInstance, lo: Vec, hi: Vec) -> bool:
    return not any_lane((solid.lo > hi) | (solid.hi < lo))


@inline
def _solids_near(scan: AabbScan, tracer: Tracer, lo: Vec, hi: Vec) -> Iterator[int]:
    """In order, every solid that an AABB touches, and perhaps more. A NaN becomes the outermost bound."""
    groups = (tracer.solid_count + LANES - 1) // LANES
    return overlapping_ids(scan, tracer.solid_aabbs, groups, clamped(lo), -clamped(-hi))


@inline
def move_bounds(start: Vec, end: Vec, mins: Vec, maxs: Vec) -> tuple[Vec, Vec]:
    """The AABB in which `SV_Trace` looks for entities."""
    return where(end > start, start, end) + mins - f32(1), where(end > start, end, start) + maxs + f32(1)


@inline
def merge_entity_hit(hit: TraceHit, other: TraceHit, entity: int) -> None:
    """Merge an entity's trace into a result that is not allsolid, as `SV_ClipMoveToEntities` does."""
    started_inside = hit.startsolid or (other.startsolid and not other.allsolid)
    hit.allsolid = other.allsolid
    if other.fraction < hit.fraction:
        other.entity = entity
        copy(hit, other)
    hit.startsolid = hit.startsolid or started_inside


@apart
def clip_to_solids(tracer: Tracer, hit: TraceHit, hull: Hull, start: Vec, end: Vec, mask: int) -> None:
    """`SV_ClipMoveToEntities`: go on from a trace of the world through the solids, in their order."""
    other = local(TraceHit)
    if hit.fraction == f32(0):
        return
    lo, hi = move_bounds(start, end, hull.mins, hull.maxs)
    for index in _solids_near(local(AabbScan), tracer, lo, hi):
        solid = tracer.solids[index]
        if mask and not hit.allsolid and _touches(solid, lo, hi):
            trace_transformed(tracer, other, solid, hull, start, end, mask)
            merge_entity_hit(hit, other, solid.entity)


@apart
def solid_contents(tracer: Tracer, point: Vec) -> int:
    """What the solids add to the world's contents in `SV_PointContents`."""
    contents = 0
    for index in _solids_near(local(AabbScan), tracer, point, point):
        if _touches(tracer.solids[index], point, point):
            contents |= contents_transformed(tracer, tracer.solids[index], point)
    return contents


class _BoxBrush(Struct):
    shape: ClipShape
    planes: Annotated[Ptr[Plane4], Inline(clip_map.AXIAL_GROUPS)]


@inline
def _lanes(a: float, b: float, c: float, d: float) -> Vec:
    return with_lane(vec(f32(a), f32(b), f32(c)), 3, f32(d))


@inline
def _init_box_brush(brush: _BoxBrush, mins: Vec, maxs: Vec) -> None:
    """`CM_TempBoxModel`: make a brush of six sides from a box."""
    shape = brush.shape
    walls = brush.planes[0]  # facing -x, +x, -y and +y
    caps = brush.planes[1]  # facing -z and +z, with two spare lanes
    shape.lo = with_lane(mins, 3, f32(-1))
    shape.hi = with_lane(maxs, 3, f32(1))
    shape.kind = clip_map.BRUSH
    shape.contents = CONTENTS_BODY
    shape.first = 0
    shape.count = clip_map.AXIAL_GROUPS
    shape.back = -1
    walls.x = _lanes(-1, 1, 0, 0)
    walls.y = _lanes(0, 0, -1, 1)
    walls.z = zero()
    caps.x = zero()
    caps.y = zero()
    caps.z = _lanes(-1, 1, 0, 0)
    walls.dist = _lanes(-mins.x, maxs.x, -mins.y, maxs.y)
    caps.dist = _lanes(-mins.z, maxs.z, 1, 1)
    walls.sign = splat(f32(1))
    caps.sign = splat(f32(1))
    for lane in range(4):
        walls.surface_flags[lane] = 0
        caps.surface_flags[lane] = 0


@inline
def _box_bounds_intersect(work: TraceWork, mins: Vec, maxs: Vec) -> bool:
    """`CM_BoundsIntersect`, which enlarges the box in double in ioquake3, and in binary32 in Quake3e."""
    if QUAKE3E:
        gap = clip_map.BOUNDS_CLIP_EPSILON
        return not any_lane((work.hi < mins - gap) | (work.lo > maxs + gap))
    epsilon = clip_map.SURFACE_CLIP_EPSILON
    for axis in range(3):
        if work.hi[axis] < f64(mins[axis]) - epsilon or work.lo[axis] > f64(maxs[axis]) + epsilon:
            return False
    return True


@kernel
def trace_box_entity(
    hit: TraceHit, origin: Vec, mins: Vec, maxs: Vec, hull: Hull, start: Vec, end: Vec
) -> None:
    """`CM_TransformedBoxTrace` for an entity that is the box `mins`, `maxs` at `origin`."""
    brush = local(_BoxBrush)
    centred = recentre_hull(local(Hull), hull)
    local_start = start + hull.centre - origin
    local_end = end + hull.centre - origin
    regular = all_lanes((mins <= maxs) & (mins > -REGULAR_LIMIT) & (maxs < REGULAR_LIMIT))
    work = init_work(local(TraceWork), centred, local_start, local_end, REGULAR_LIMIT if regular else f32(0))
    _init_box_brush(brush, mins, maxs)
    trace_work.clear_hit(hit, end)
    if all_lanes(local_start == local_end):
        if overlaps_shape(brush.planes, brush.shape, work):
            trace_work.set_allsolid(hit, CONTENTS_BODY)
    elif _box_bounds_intersect(work, mins, maxs):
        trace_through_brush(brush.planes, hit, brush.shape, work)
    hit.endpos = start + (end - start) * hit.fraction
