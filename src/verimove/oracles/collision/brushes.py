"""A query against one brush."""

from verimove.compiled import kernel
from verimove.lowlevel.structs import Ptr
from verimove.oracles.collision.records import Brush, World
from verimove.oracles.collision.sweep import (
    Sweep,
    dot,
    f32,
    heights,
    narrow,
    pushed_out,
    stays_clear,
    stick_in,
    stop_at,
    within_skin,
)

_AXIAL_SIDES = 6


@kernel
def sweep_brush(world: World, sweep: Sweep, brush: Brush) -> None:
    if brush.side_count == 0:
        return
    sides = world.sides + brush.first_side
    result = sweep.result
    enter = f32(-1)
    leave = f32(1)
    struck = sides[0]
    starts_outside = ends_outside = False
    for k in range(brush.side_count):
        plane = sides[k].plane
        before, after = heights(sweep, plane.normal, pushed_out(sweep, plane))
        if stays_clear(before, after):
            return
        starts_outside |= before > 0
        ends_outside |= after > 0
        enter, leave, enters_here = narrow(enter, leave, before, after)
        if enters_here:
            struck = sides[k]
    if not starts_outside:
        result.startsolid = 1
        if not ends_outside:
            stick_in(result, brush.contents)
    elif 0 <= enter < leave and enter < result.fraction:
        stop_at(result, enter, struck.plane.normal, struck.plane.dist)
        result.surface_flags = struck.surface_flags
        result.contents = brush.contents


@kernel
def overlaps_brush(world: World, sweep: Sweep, brush: Brush) -> bool:
    for k in range(3):
        if sweep.bounds.low[k] > brush.bounds.high[k] or sweep.bounds.high[k] < brush.bounds.low[k]:
            return False
    for k in range(_AXIAL_SIDES, brush.side_count):
        plane = world.sides[brush.first_side + k].plane
        if heights(sweep, plane.normal, pushed_out(sweep, plane))[0] > 0:
            return False
    return brush.side_count != 0


@kernel
def brush_holds(world: World, brush: Brush, point: Ptr[float]) -> bool:
    if not within_skin(brush.bounds, point, point):
        return False
    for k in range(brush.side_count):
        plane = world.sides[brush.first_side + k].plane
        if dot(point, plane.normal) > plane.dist:
            return False
    return True
