"""A module's questions to the world, and its mathematics. None of them enters Python."""

from typing import Annotated

from verimove.arithmetic import DEGREES_PER_STEP, RADIANS_PER_DEGREE, SNAPS, snap, truncate
from verimove.compiled import inline, kernel
from verimove.layouts import ANGLES, Command, PlayerState
from verimove.lowlevel.pointers import prefetch, view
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
from verimove.maps.collision.memory import SAMPLES, Memory
from verimove.maps.collision.nearby import suits, trace_nearby
from verimove.maps.collision.placed import add_solids, solid_contents
from verimove.maps.collision.query import Hull, shape_hull
from verimove.maps.collision.tables import Hit, Tracer
from verimove.maps.collision.walk import walk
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


class Trace(Struct):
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
def pointed_to(kind: type[T], machine: Machine, argument: int) -> T:
    """The spare bytes after memory hold the rest of one that starts near its end."""
    return view(kind, machine.memory + (word(machine, argument) & machine.mask))


@inline
def vector(machine: Machine, argument: int) -> Vec:
    """Word by word, as the module has just stored it: a wider load would have to wait for those stores."""
    return _gather(pointed_to(_Vector, machine, argument))


@inline
def corner(machine: Machine, argument: int) -> Vec:
    return vector(machine, argument) if word(machine, argument) else zero()


@inline
def _charge(machine: Machine, start: Vec, reach: Vec) -> None:
    machine.steps -= _LONG_STEPS - (_LONG_STEPS - _SHORT_STEPS) * all_lanes(
        abs(start) * _FAR + reach < _SHORT
    )


@inline
def ask_world(host: Host, hit: Hit, hull: Hull, near: bool, start: Vec, end: Vec, mask: int) -> None:
    """`near` if the hull suits the player's list of what is near."""
    tracer = host.tracer
    _charge(host.machine, start, abs(end - start) + (hull.maxs - hull.mins) * f32(0.25))
    if near:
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


@inline
def trace_world(host: Host, hit: Hit, start: Vec, end: Vec, mins: Vec, maxs: Vec, mask: int) -> Hit:
    """The answer is in `hit`, or in the player's memory, where it must not be changed."""
    hull = host.hull
    if not all_lanes(same_bits(mins, hull.mins) & same_bits(maxs, hull.maxs)):
        host.hull_suits = suits(shape_hull(hull, mins, maxs, False))
    ground = host.hull_suits and all_lanes(same_bits(end, with_z(start, start.z - _GROUND_REACH)))
    answer = host.memory.ground if ground else hit
    if not (ground and _knows_ground(host.memory, hull, start, mask)):
        ask_world(host, answer, hull, host.hull_suits, start, end, mask)
    return answer


@inline
def trace_arguments(machine: Machine, arguments: int) -> tuple[Vec, Vec, Vec, Vec, int]:
    """The start, end, mins, maxs and mask."""
    start, end = vector(machine, arguments + 4), vector(machine, arguments + 16)
    return (
        start,
        end,
        corner(machine, arguments + 8),
        corner(machine, arguments + 12),
        word(machine, arguments + 24),
    )


@inline
def report_trace(machine: Machine, arguments: int, hit: Hit) -> None:
    result = pointed_to(Trace, machine, arguments)
    result.allsolid, result.startsolid, result.fraction = hit.allsolid, hit.startsolid, hit.fraction
    result.endpos, result.normal, result.dist, result.plane_kind = hit.endpos, hit.normal, hit.dist, 0
    result.surface_flags, result.contents, result.entity = hit.surface_flags, hit.contents, hit.entity


@kernel
def world_contents(host: Host, point: Vec) -> int:
    samples, index = host.memory.samples, 0
    _charge(host.machine, point, zero())
    while index < SAMPLES and not all_lanes((point >= samples[index].lo) & (point < samples[index].hi)):
        index += 1
    if index == SAMPLES:
        index = host.next_sample = (host.next_sample + 1) % SAMPLES
    found = contents_near(host.tracer, samples[index], point)
    return found | solid_contents(host.tracer, point) if host.tracer.solid_count else found


@inline
def turn(host: Host, number: int, arguments: int) -> int:
    """A view angle's sine is in the table, if these are exactly the radians that the table was made from."""
    bits = word(host.machine, arguments)
    steps = from_bits(bits) * _STEPS_PER_RADIAN
    angle = truncate(steps + (f32(0.5) if steps >= f32(0) else f32(-0.5)))
    if abs(angle) < ANGLES // 2 and to_bits(f32(angle) * DEGREES_PER_STEP * RADIANS_PER_DEGREE) == bits:
        return to_bits(host.turns[2 * (angle & ANGLES - 1) + number - SIN])
    return serve(host.machine, number, arguments)


@inline
def expect_turns(host: Host, ps: PlayerState, command: Command, pitch_offset: int) -> None:
    """Start to load the sines that a command will probably ask for."""
    prefetch(host.turns + 2 * (command.angles[0] + ps.delta_angles[0] + pitch_offset & ANGLES - 1))
    prefetch(host.turns + 2 * (command.angles[1] + ps.delta_angles[1] & ANGLES - 1))


@inline
def compute(host: Host, number: int, arguments: int) -> int:
    """Snapping, and the library."""
    if SIN <= number <= COS:
        return turn(host, number, arguments)
    if number != SNAP_VECTOR:
        return serve(host.machine, number, arguments)
    velocity = pointed_to(_Vector, host.machine, arguments)
    velocity.value = snap(_gather(velocity), _TO_EVEN)
    return 0
