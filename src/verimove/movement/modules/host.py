"""The system calls that a module's movement makes. None of them enters Python."""

from typing import Annotated

from verimove.compiled import entry, inline, kernel
from verimove.layouts import ANGLES
from verimove.lowlevel.pointers import local, view
from verimove.lowlevel.primitives import F32, I32, Builder, Value, primitive
from verimove.lowlevel.structs import Elsewhere, Ptr, Struct, T, Vec, Vec3
from verimove.lowlevel.vectors import (
    all_lanes,
    f32,
    from_bits,
    same_bits,
    to_bits,
    vec,
    with_z,
    zero,
)
from verimove.maps.collision.contents import contents_near
from verimove.maps.collision.nearby import suits, trace_nearby
from verimove.maps.collision.placed import add_solids, solid_contents
from verimove.maps.collision.query import Hull, shape_hull
from verimove.maps.collision.tables import Hit, Tracer
from verimove.maps.collision.walk import walk
from verimove.movement.quake3.arithmetic import DEGREES_PER_STEP, RADIANS_PER_DEGREE, SNAPS, snap, truncate
from verimove.movement.records import SAMPLES, Memory
from verimove.qvm.library import COS, SIN, serve, word
from verimove.qvm.machine import Machine

PRINT, TRACE, POINT_CONTENTS, SNAP_VECTOR = 0, 24, 25, 42
_TO_EVEN = SNAPS.index("even")
_STEPS_PER_RADIAN = f32(1) / (DEGREES_PER_STEP * RADIANS_PER_DEGREE)
_GROUND_REACH = f32(0.25)
_SHORT, _FAR = f32(256), f32(1 / 512)
# What a query is charged: about what the worst of its kind takes, so that the budget bounds the time.
_SHORT_STEPS, _LONG_STEPS = 2000, 100_000


class Host(Struct):
    machine: Machine
    tracer: Annotated[Tracer, Elsewhere()]
    memory: Annotated[Memory, Elsewhere()]
    turns: Ptr[float]
    hull: Hull  # of the last trace; all zeros is a point's
    hull_suits: bool
    next_sample: int


class _Vector(Struct):
    value: Vec3


class _Trace(Struct):
    """trace_t."""

    allsolid: int
    startsolid: int
    fraction: float
    endpos: Vec3
    normal: Vec3
    dist: float
    plane_kind: int  # the plane's type and sign bits, which are left at zero
    surface_flags: int
    contents: int
    entity: int


@primitive(_Vector, to=Vec)
def _gather(b: Builder, address: Value) -> Value:
    """The loads are marked atomic only so that LLVM does not join them."""
    words = b.bitcast(address, F32.as_pointer())
    return vec(b, *(b.load_atomic(b.gep(words, [I32(index)]), "unordered", 4) for index in range(3)))


@inline
def _pointed_to(kind: type[T], machine: Machine, argument: int) -> T:
    """The spare bytes after memory hold the rest of one that starts near its end."""
    return view(kind, machine.memory + (word(machine, argument) & machine.mask))


@inline
def _vector(machine: Machine, argument: int) -> Vec:
    """Word by word, as the module has just stored it: a wider load would have to wait for those stores."""
    return _gather(_pointed_to(_Vector, machine, argument))


@inline
def _corner(machine: Machine, argument: int) -> Vec:
    return _vector(machine, argument) if word(machine, argument) else zero()


@inline
def _charge(machine: Machine, start: Vec, reach: Vec) -> None:
    machine.steps -= _LONG_STEPS - (_LONG_STEPS - _SHORT_STEPS) * all_lanes(
        abs(start) * _FAR + reach < _SHORT
    )


@inline
def _ask_world(host: Host, hit: Hit, start: Vec, end: Vec, mask: int) -> None:
    tracer, hull = host.tracer, host.hull
    _charge(host.machine, start, abs(end - start) + (hull.maxs - hull.mins) * f32(0.25))
    if host.hull_suits:
        trace_nearby(tracer, host.memory.near, hit, hull, start, end, mask)
    else:
        host.machine.steps -= _LONG_STEPS * (not all_lanes(hull.mins <= hull.maxs))
        walk(tracer, hit, 0, hull, start, end, mask)
        if tracer.solid_count:
            add_solids(tracer, hit, hull, start, end, mask)


@inline
def _knows_ground(memory: Memory, hull: Hull, start: Vec, mask: int) -> bool:
    """A step looks for the ground where the last one ended. If this is another question, note it."""
    box = same_bits(hull.mins, memory.ground_mins) & same_bits(hull.maxs, memory.ground_maxs)
    known = all_lanes(same_bits(start, memory.ground_asked) & box) and mask == memory.ground_mask
    memory.ground_asked, memory.ground_mask = start, mask
    memory.ground_mins, memory.ground_maxs = hull.mins, hull.maxs
    return known


@kernel
def _trace(host: Host, arguments: int) -> None:
    machine, hull = host.machine, host.hull
    start, end = _vector(machine, arguments + 4), _vector(machine, arguments + 16)
    mins, maxs = _corner(machine, arguments + 8), _corner(machine, arguments + 12)
    mask = word(machine, arguments + 24)
    if not all_lanes(same_bits(mins, hull.mins) & same_bits(maxs, hull.maxs)):
        host.hull_suits = suits(shape_hull(hull, mins, maxs, False))
    ground = host.hull_suits and all_lanes(same_bits(end, with_z(start, start.z - _GROUND_REACH)))
    hit = host.memory.ground if ground else local(Hit)
    if not (ground and _knows_ground(host.memory, hull, start, mask)):
        _ask_world(host, hit, start, end, mask)
    result = _pointed_to(_Trace, machine, arguments)
    result.allsolid, result.startsolid, result.fraction = hit.allsolid, hit.startsolid, hit.fraction
    result.endpos, result.normal, result.dist, result.plane_kind = hit.endpos, hit.normal, hit.dist, 0
    result.surface_flags, result.contents, result.entity = hit.surface_flags, hit.contents, hit.entity


@kernel
def _contents(host: Host, point: Vec) -> int:
    samples, index = host.memory.samples, 0
    _charge(host.machine, point, zero())
    while index < SAMPLES and not all_lanes((point >= samples[index].lo) & (point < samples[index].hi)):
        index += 1
    if index == SAMPLES:
        index = host.next_sample = (host.next_sample + 1) % SAMPLES
    found = contents_near(host.tracer, samples[index], point)
    return found | solid_contents(host.tracer, point) if host.tracer.solid_count else found


@inline
def _turn(host: Host, number: int, arguments: int) -> int:
    """A view angle's sine is in the table, if these are exactly the radians that the table was made from."""
    bits = word(host.machine, arguments)
    steps = from_bits(bits) * _STEPS_PER_RADIAN
    angle = truncate(steps + (f32(0.5) if steps >= f32(0) else f32(-0.5)))
    if abs(angle) < ANGLES // 2 and to_bits(f32(angle) * DEGREES_PER_STEP * RADIANS_PER_DEGREE) == bits:
        return to_bits(host.turns[2 * (angle & ANGLES - 1) + number - SIN])
    return serve(host.machine, number, arguments)


@entry("the modules' system calls")
def system_call(host: Host, number: int, arguments: int) -> int:
    if number == TRACE:
        _trace(host, arguments)
    elif number == POINT_CONTENTS:
        return _contents(host, _vector(host.machine, arguments))
    elif SIN <= number <= COS:
        return _turn(host, number, arguments)
    elif number == SNAP_VECTOR:
        velocity = _pointed_to(_Vector, host.machine, arguments)
        velocity.value = snap(_gather(velocity), _TO_EVEN)
    elif number != PRINT:
        return serve(host.machine, number, arguments)
    return 0
