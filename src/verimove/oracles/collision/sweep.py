"""One query in progress, and how its shape lies against a plane.

Arithmetic is binary32, except where `f64` shows that the engine's C widens it. Comparisons keep the engine's
sense, because `not a > b` and `a <= b` differ for NaN.
"""

from collections.abc import Callable
from typing import Annotated, cast

import numpy as np

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Elsewhere, Ptr, Struct, UInt8
from verimove.oracles.collision.records import Bounds, Plane, Triple

f32 = cast(Callable[[float], float], np.float32)
f64 = cast(Callable[[float], float], np.float64)

SKIN = 0.125  # a move stops this far short of a surface; a double


class Result(Struct):
    allsolid: UInt8
    startsolid: UInt8
    fraction: float
    endpos: Triple
    normal: Triple
    dist: float
    surface_flags: int
    contents: int


class Segment(Struct):
    start: Triple
    end: Triple


class Sweep(Struct):
    path: Segment  # of the box's centre
    box: Bounds  # about that centre
    bounds: Bounds  # of the whole move
    mask: int
    is_point: bool
    is_capsule: bool
    radius: float
    spine: Triple  # from a capsule's centre to that of its upper ball
    lower_ball: Segment
    upper_ball: Segment
    # Many leaves list the same brush or patch. Each keeps the number of the last query that met it.
    number: int
    brush_met: Ptr[int]
    patch_met: Ptr[int]
    result: Annotated[Result, Elsewhere()]


@inline
def dot(a: Ptr[float], b: Ptr[float]) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def set_box(sweep: Sweep, start: Ptr[float], end: Ptr[float], mins: Ptr[float], maxs: Ptr[float]) -> None:
    path = sweep.path
    box = sweep.box
    for k in range(3):
        centre = (mins[k] + maxs[k]) * f32(0.5)
        box.low[k], box.high[k] = mins[k] - centre, maxs[k] - centre
        path.start[k], path.end[k] = start[k] + centre, end[k] + centre
        least, greatest = _span(path, k)
        sweep.bounds.low[k], sweep.bounds.high[k] = least + box.low[k], greatest + box.high[k]
    sweep.is_point = box.low[0] == 0 and box.low[1] == 0 and box.low[2] == 0


@kernel
def round_to_capsule(sweep: Sweep) -> None:
    path = sweep.path
    half = sweep.box.high
    spine = sweep.spine
    sweep.radius = half[2] if half[0] > half[2] else half[0]
    spine[0], spine[1], spine[2] = f32(0), f32(0), half[2] - sweep.radius
    for k in range(3):
        sweep.lower_ball.start[k], sweep.lower_ball.end[k] = path.start[k] - spine[k], path.end[k] - spine[k]
        sweep.upper_ball.start[k], sweep.upper_ball.end[k] = path.start[k] + spine[k], path.end[k] + spine[k]
        least, greatest = _span(path, k)
        sweep.bounds.low[k] = f32(f64(least) - abs(f64(spine[k])) - f64(sweep.radius))
        sweep.bounds.high[k] = f32(f64(greatest) + abs(f64(spine[k])) + f64(sweep.radius))


@inline
def _span(path: Segment, axis: int) -> tuple[float, float]:
    start = path.start[axis]
    end = path.end[axis]
    return (start, end) if start < end else (end, start)


@inline
def within_skin(one: Bounds, low: Ptr[float], high: Ptr[float]) -> bool:
    for k in range(3):
        if f64(one.high[k]) < f64(low[k]) - SKIN or f64(one.low[k]) > f64(high[k]) + SKIN:
            return False
    return True


@inline
def lowest_corner(box: Bounds, normal: Ptr[float]) -> float:
    """How far along the normal the box's hindmost corner lies from its centre."""
    x = box.high[0] if normal[0] < 0 else box.low[0]
    y = box.high[1] if normal[1] < 0 else box.low[1]
    z = box.high[2] if normal[2] < 0 else box.low[2]
    return x * normal[0] + y * normal[1] + z * normal[2]


@inline
def pushed_out(sweep: Sweep, plane: Plane) -> float:
    """The plane's distance once it has moved out by the shape's size, so that the shape counts as a point."""
    if sweep.is_capsule:
        return plane.dist + sweep.radius
    return plane.dist - lowest_corner(sweep.box, plane.normal)


@inline
def heights(sweep: Sweep, normal: Ptr[float], dist: float) -> tuple[float, float]:
    """How far in front of a pushed-out plane the move starts and ends."""
    path = sweep.path
    if sweep.is_capsule:
        path = sweep.lower_ball if dot(normal, sweep.spine) > 0 else sweep.upper_ball
    return dot(path.start, normal) - dist, dot(path.end, normal) - dist


@inline
def stays_clear(before: float, after: float) -> bool:
    return before > 0 and (after >= SKIN or after >= before)


@inline
def entry_fraction(before: float, after: float) -> float:
    fraction = f32((f64(before) - SKIN) / f64(before - after))
    return f32(0) if fraction < 0 else fraction


@inline
def narrow(enter: float, leave: float, before: float, after: float) -> tuple[float, float, bool]:
    """Cut the part of the move that is inside a solid by one more plane. Say if it now enters by that one."""
    if before <= 0 and after <= 0:
        return enter, leave, False
    if before > after:
        fraction = entry_fraction(before, after)
        return (fraction, leave, True) if fraction > enter else (enter, leave, False)
    fraction = f32((f64(before) + SKIN) / f64(before - after))
    return enter, fraction if fraction < leave else leave, False


@inline
def stop_at(result: Result, fraction: float, normal: Ptr[float], dist: float) -> None:
    result.fraction = fraction
    result.normal = normal
    result.dist = dist


@inline
def stick_in(result: Result, contents: int) -> None:
    """The plane and the surface flags of an earlier hit stay, as they do in the engine."""
    result.startsolid = result.allsolid = 1
    result.fraction = f32(0)
    result.contents = contents
