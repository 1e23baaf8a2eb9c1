"""The entry points for `World.trace` and `World.contents`. A single query is a batch of one."""

from verimove.compiled import entry
from verimove.lowlevel.pointers import local, shift
from verimove.lowlevel.structs import Int64, Ptr, Struct, Vec3
from verimove.maps.collision.contents import Sample, contents_near
from verimove.maps.collision.near_list import Nearby
from verimove.maps.collision.nearby import suits, trace_nearby
from verimove.maps.collision.placed import add_solids, contents_placed, solid_contents, trace_placed
from verimove.maps.collision.query import Hull, shape_hull
from verimove.maps.collision.tables import Hit, Placement, Tracer
from verimove.maps.collision.tree_walk import walk


class Trace(Struct):
    """A result as users get it."""

    allsolid: bool
    startsolid: bool
    fraction: float
    endpos: Vec3
    normal: Vec3
    dist: float
    surface_flags: int
    contents: int
    entity: int


class Surroundings(Struct):
    """What `nearby=True` keeps from one query to the next."""

    near: Nearby
    sample: Sample


@entry("collision")
def trace_all(
    tracer: Tracer,
    kept: Surroundings,
    results: Ptr[Trace],
    count: int,
    starts: Ptr[Vec3],
    ends: Ptr[Vec3],
    mins: Ptr[Vec3],
    maxs: Ptr[Vec3],
    masks: Ptr[int],
    placements: Ptr[Placement],
    strides: Ptr[Int64],
    capsule: bool,
    nearby: bool,
) -> None:
    hit = local(Hit)
    hull = local(Hull)
    for index in range(count):
        start = shift(starts, index * strides[0])[0]
        end = shift(ends, index * strides[1])[0]
        shape_hull(hull, shift(mins, index * strides[2])[0], shift(maxs, index * strides[3])[0], capsule)
        mask = shift(masks, index * strides[4])[0]
        placement = shift(placements, index * strides[5])[0]
        if placement.moved:
            trace_placed(tracer, hit, placement, hull, start, end, mask)
        elif nearby and placement.root == 0 and suits(hull):
            trace_nearby(tracer, kept.near, hit, hull, start, end, mask)
        else:
            walk(tracer, hit, placement.root, hull, start, end, mask)
            if tracer.solid_count and placement.root == 0:
                add_solids(tracer, hit, hull, start, end, mask)
        result = results[index]
        result.allsolid = hit.allsolid
        result.startsolid = hit.startsolid
        result.fraction = hit.fraction
        result.endpos = hit.endpos
        result.normal = hit.normal
        result.dist = hit.dist
        result.surface_flags = hit.surface_flags
        result.contents = hit.contents
        result.entity = hit.entity


@entry("point contents")
def contents_all(
    tracer: Tracer,
    kept: Surroundings,
    results: Ptr[int],
    count: int,
    points: Ptr[Vec3],
    placements: Ptr[Placement],
    strides: Ptr[Int64],
    nearby: bool,
) -> None:
    for index in range(count):
        point = shift(points, index * strides[0])[0]
        placement = shift(placements, index * strides[1])[0]
        whole_world = placement.root == 0 and not placement.moved
        if nearby and whole_world:
            results[index] = contents_near(tracer, kept.sample, point)
        else:
            results[index] = contents_placed(tracer, placement, point)
        if whole_world:
            results[index] |= solid_contents(tracer, point)
