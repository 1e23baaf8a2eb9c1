"""Where a course's starts and finishes are: their AABBs, and the nearest of them to a player."""

from collections.abc import Sequence

import numpy as np

from verimove.arguments import Array
from verimove.compiled import inline
from verimove.lowlevel.structs import Ptr, Struct, Vec, Vec3
from verimove.lowlevel.vectors import dot, f32, maximum, minimum
from verimove.maps import World, entities
from verimove.tasks.timers.course_finding import Point


class Bounds(Struct):
    """An AABB."""

    low: Vec3
    high: Vec3


def bounds_of(world: World, models: Sequence[int], points: Sequence[Point]) -> Array:
    """The `Bounds` of the entities that have these inline models, as the map places them, and of points."""
    brushes = [(each, entities.brush_bounds(each, world.model_bounds)) for each in world.entities]
    boxes = [tuple(box) for each, box in brushes if box is not None and int(each["model"][1:]) in models]
    return np.array([*boxes, *zip(points, points, strict=True)], Bounds.dtype)


@inline
def _clamped(point: Vec, bounds: Bounds) -> Vec:
    return minimum(maximum(point, bounds.low), bounds.high)


@inline
def nearest_bounds(bounds: Ptr[Bounds], count: int, point: Vec) -> int:
    """The index of the first of the AABBs that are nearest to a point."""
    nearest = 0
    least = f32(np.inf)
    for index in range(count):
        offset = point - _clamped(point, bounds[index])
        if dot(offset, offset) < least:
            least = dot(offset, offset)
            nearest = index
    return nearest


@inline
def nearest_point(bounds: Ptr[Bounds], count: int, point: Vec) -> Vec:
    """The place in any of the AABBs that is nearest to a point. There must be at least one."""
    return _clamped(point, bounds[nearest_bounds(bounds, count, point)])
