"""The system calls that a module's movement makes. None of them enters Python."""

from typing import Annotated

from verimove.compiled import entry, inline, kernel
from verimove.layouts import ANGLES
from verimove.lowlevel.pointers import local, view
from verimove.lowlevel.structs import Elsewhere, Ptr, Struct, T, Vec, Vec3
from verimove.lowlevel.vectors import all_lanes, f32, from_bits, same_bits, to_bits, with_lane, with_z, zero
from verimove.maps.collision.contents import contents_near
from verimove.maps.collision.nearby import suits, trace_nearby
from verimove.maps.collision.placed import add_solids, solid_contents
from verimove.maps.collision.query import Hit, Hull, shape_hull
from verimove.maps.collision.tables import Tracer
from verimove.maps.collision.walk import walk
from verimove.movement.quake3.arithmetic import DEGREES_PER_STEP, RADIANS_PER_DEGREE, SNAPS, snap, truncate
from verimove.movement.records import SAMPLES, Memory
from verimove.qvm.library import COS, SIN, serve, word
from verimove.qvm.machine import Machine

PRINT, TRACE, POINT_CONTENTS, SNAP_VECTOR = 0, 24, 25, 42
_TO_EVEN = SNAPS.index("even")
_STEPS_PER_RADIAN = f32(1) / (DEGREES_PER_STEP * RADIANS_PER_DEGREE)
_GROUND_REACH = f32(0.25)
_SHORT = f32(256)
# What a query is charged: about what the worst of its kind takes, so that the budget bounds the time.
_SHORT_STEPS, _LONG_STEPS = 2000, 100_000


class Host(Struct):
    machine: Machine
    tracer: Annotated[Tracer, Elsewhere()]
    memory: Annotated[Memory, Elsewhere()]
    turns: Ptr[float]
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


@inline
def _pointed_to(kind: type[T], machine: Machine, argument: int) -> T:
    """The spare bytes after memory hold the rest of one that starts near its end."""
    return view(kind, machine.memory + (word(machine, argument) & machine.mask))


@inline
def _corner(machine: Machine, argument: int) -> Vec:
    return _pointed_to(_Vector, machine, argument).value if word(machine, argument) else zero()


@inline
def _charge(machine: Machine, start: Vec, reach: Vec) -> None:
    machine.steps -= (
        _SHORT_STEPS if all_lanes((abs(start) < f32(1 << 16)) & (reach < _SHORT)) else _LONG_STEPS
    )


@kernel
def _ask_world(host: Host, hit: Hit, start: Vec, end: Vec, mins: Vec, maxs: Vec, mask: int) -> None:
    tracer, hull = host.tracer, shape_hull(local(Hull), mins, maxs, False)
    if suits(hull):
        trace_nearby(tracer, host.memory.near, hit, hull, start, end, mask)
    else:
        walk(tracer, hit, 0, hull, start, end, mask)
        if tracer.solid_count:
            add_solids(tracer, hit, hull, start, end, mask)


@inline
def _trace(host: Host, arguments: int) -> None:
    machine, memory = host.machine, host.memory
    start, end = (
        _pointed_to(_Vector, machine, arguments + 4).value,
        _pointed_to(_Vector, machine, arguments + 16).value,
    )
    mins, maxs, mask = (
        _corner(machine, arguments + 8),
        _corner(machine, arguments + 12),
        word(machine, arguments + 24),
    )
    _charge(machine, start, abs(end - start) + abs(mins) + abs(maxs))
    hit = local(Hit)
    if maxs.z != f32(0) and all_lanes(same_bits(end, with_z(start, start.z - _GROUND_REACH))):
        # A step looks for the ground where the last one ended. An unused memory has a top of 0, so it matches nothing.
        hit, question = memory.ground, with_lane(start, 3, maxs.z)
        box = same_bits(mins, memory.ground_mins) & same_bits(maxs, memory.ground_maxs)
        if not (all_lanes(same_bits(question, memory.ground_asked) & box) and mask == memory.ground_mask):
            _ask_world(host, hit, start, end, mins, maxs, mask)
            memory.ground_asked, memory.ground_mins, memory.ground_maxs, memory.ground_mask = (
                question,
                mins,
                maxs,
                mask,
            )
    else:
        _ask_world(host, hit, start, end, mins, maxs, mask)
    result = _pointed_to(_Trace, machine, arguments)
    result.allsolid, result.startsolid, result.fraction = hit.allsolid, hit.startsolid, hit.fraction
    result.endpos, result.normal, result.dist, result.plane_kind = hit.endpos, hit.normal, hit.dist, 0
    result.surface_flags, result.contents, result.entity = hit.surface_flags, hit.contents, hit.entity


@inline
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
        return _contents(host, _pointed_to(_Vector, host.machine, arguments).value)
    elif number == SIN or number == COS:
        return _turn(host, number, arguments)
    elif number == SNAP_VECTOR:
        velocity = _pointed_to(_Vector, host.machine, arguments)
        velocity.value = snap(velocity.value, _TO_EVEN)
    elif number != PRINT:
        return serve(host.machine, number, arguments)
    return 0
