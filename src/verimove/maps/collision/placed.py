"""Inline models where they stand, alone or as solid entities in the world."""

import math
from collections.abc import Iterator

import numpy as np

from verimove.arguments import Array
from verimove.compiled import apart, entry, inline, kernel
from verimove.lowlevel.pointers import copy, local, shift
from verimove.lowlevel.structs import Int64, Ptr, Vec, Vec3
from verimove.lowlevel.vectors import any_lane, dot, f32, f64, vec, where
from verimove.maps.collision.contents import Sample, sample_at
from verimove.maps.collision.octets import LANES, Scan, clamped, touched
from verimove.maps.collision.query import Hull, centre_hull
from verimove.maps.collision.tables import Hit, Placement, Tracer
from verimove.maps.collision.tree_walk import walk
from verimove.maps.geometry import sine_and_cosine, view_axes


@inline
def _turn(degrees: float) -> tuple[float, float]:
    """The engine's own code, unlike the bytecode, converts to radians in double."""
    return sine_and_cosine(f32(f64(degrees) * (math.pi * 2 / 360)))


@inline
def place(placement: Placement, root: int, origin: Vec, angles: Vec) -> None:
    placement.origin, placement.root, placement.turned = origin, root, any_lane(~(angles == f32(0)))
    if placement.turned:
        placement.forward, right, placement.up = view_axes(_turn(angles.x), _turn(angles.y), _turn(angles.z))
        placement.left = -right


@entry("inline models")
def place_all(
    placements: Ptr[Placement],
    count: int,
    origins: Ptr[Vec3],
    angles: Ptr[Vec3],
    models: Ptr[int],
    strides: Ptr[Int64],
    roots: Ptr[int],
    model_count: int,
    moved: bool,
) -> bool:
    """False if a model's number is out of range."""
    for index in range(count):
        model = shift(models, index * strides[2])[0]
        if not 0 <= model < model_count:
            return False
        origin = shift(origins, index * strides[0])[0]
        turn = shift(angles, index * strides[1])[0]
        place(placements[index], roots[model], origin, turn)
        placements[index].moved = moved
    return True


@inline
def _into(placement: Placement, point: Vec) -> Vec:
    point = point - placement.origin
    if not placement.turned:
        return point
    return vec(dot(placement.forward, point), dot(placement.left, point), dot(placement.up, point))


@kernel
def trace_placed(
    tracer: Tracer, hit: Hit, placement: Placement, hull: Hull, start: Vec, end: Vec, mask: int
) -> None:
    """The move is turned into the model's frame and the box is not, as in the engine."""
    centred = centre_hull(local(Hull), hull)
    forward = placement.forward
    left = placement.left
    up = placement.up
    if placement.turned:
        centred.spine = vec(forward.z, -left.z, up.z) * hull.spine.z
    own_start = _into(placement, start + hull.centre)
    own_end = _into(placement, end + hull.centre)
    walk(tracer, hit, placement.root, centred, own_start, own_end, mask)
    if placement.turned and hit.fraction != f32(1):
        hit.normal = forward * hit.normal.x + left * hit.normal.y + up * hit.normal.z
    hit.endpos = start + (end - start) * hit.fraction


@kernel
def contents_placed(tracer: Tracer, placement: Placement, point: Vec) -> int:
    sample = local(Sample)
    sample_at(tracer, sample, placement.root, _into(placement, point), False)
    return sample.contents


@inline
def _touches(solid: Placement, lo: Vec, hi: Vec) -> bool:
    return not any_lane((solid.lo > hi) | (solid.hi < lo))


@inline
def _solids_near(room: Scan, tracer: Tracer, lo: Vec, hi: Vec) -> Iterator[int]:
    """In order, all that a box touches and perhaps more. A NaN goes to the furthest bound on its side."""
    octets = (tracer.solid_count + LANES - 1) // LANES
    return touched(room, tracer.solid_boxes, octets, clamped(lo), -clamped(-hi))


@inline
def move_bounds(start: Vec, end: Vec, mins: Vec, maxs: Vec) -> tuple[Vec, Vec]:
    """The box in which the server looks for entities."""
    return where(end > start, start, end) + mins - f32(1), where(end > start, end, start) + maxs + f32(1)


@inline
def take_nearer(hit: Hit, other: Hit, entity: int) -> None:
    """Join an entity's trace to the result so far, which is not all in solid, as the server does."""
    started_inside = hit.startsolid or (other.startsolid and not other.allsolid)
    hit.allsolid = other.allsolid
    if other.fraction < hit.fraction:
        other.entity = entity
        copy(hit, other)
    hit.startsolid = hit.startsolid or started_inside


@apart
def add_solids(tracer: Tracer, hit: Hit, hull: Hull, start: Vec, end: Vec, mask: int) -> None:
    """Go on from a trace of the world as the server does, through the solids in their order."""
    other = local(Hit)
    if hit.fraction == f32(0):
        return
    lo, hi = move_bounds(start, end, hull.mins, hull.maxs)
    for index in _solids_near(local(Scan), tracer, lo, hi):
        solid = tracer.solids[index]
        if mask and not hit.allsolid and _touches(solid, lo, hi):
            trace_placed(tracer, other, solid, hull, start, end, mask)
            take_nearer(hit, other, solid.entity)


@apart
def solid_contents(tracer: Tracer, point: Vec) -> int:
    contents = 0
    for index in _solids_near(local(Scan), tracer, point, point):
        if _touches(tracer.solids[index], point, point):
            contents |= contents_placed(tracer, tracer.solids[index], point)
    return contents


def set_server_bounds(solid: Array, bounds: Array) -> None:
    """The box in which the server links a model: a sphere's if it is turned. Load and link each add 1."""
    lo = bounds[0] - 1
    hi = bounds[1] + 1
    if solid["turned"]:
        x, y, z = np.maximum(abs(lo), abs(hi))
        hi = np.sqrt(x * x + y * y + z * z)
        lo = -hi
    solid["lo"][:3], solid["hi"][:3] = solid["origin"][:3] + lo - 1, solid["origin"][:3] + hi + 1
    solid["lo"][3] = -1
    solid["hi"][3] = 1
