"""A module's questions to the world, and its mathematics. None of them enters Python."""

from typing import Annotated

from verimove.arithmetic import DEGREES_PER_STEP, RADIANS_PER_DEGREE, SNAPS, snap, truncate, turn_of
from verimove.compiled import apart, inline
from verimove.layouts import ANGLES
from verimove.lowlevel.pointers import view
from verimove.lowlevel.primitives import F32, I32, Builder, Value, primitive
from verimove.lowlevel.structs import Elsewhere, Inline, Int64, Ptr, Struct, T, Vec, Vec3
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
from verimove.maps import sine_and_cosine
from verimove.maps.collision import (
    GROUND_REACH,
    SAMPLES,
    Hit,
    Hull,
    Memory,
    Tracer,
    add_solids,
    contents_near,
    holds,
    shape_hull,
    solid_contents,
    suits,
    try_nearby,
    walk,
    walk_once,
)
from verimove.qvm import SIN, Machine, word

PRINT = 0
TRACE = 24
POINT_CONTENTS = 25
SNAP_VECTOR = 42
ANGLE_BITS = 6
ANGLE_MIXER = 0x1E3779B9
VECTOR_BYTES = 12
ONE_BITS = 0x3F800000
_TO_EVEN = SNAPS.index("even")
_STEPS_PER_RADIAN = f32(1) / (DEGREES_PER_STEP * RADIANS_PER_DEGREE)
_SHORT = f32(256)
_FAR = f32(1 / 512)
# What a query is charged: about what the worst of its kind takes, so that the budget bounds the time.
_SHORT_STEPS = 2000
_LONG_STEPS = 100_000


class Angle(Struct, size=16):
    """All as bits. The cosine's are XORed with those of 1, so that an unused row stands for the angle 0."""

    radians: int
    sine: int
    cosine: int


class _Corner(Struct):
    """A vector as bits, which are quicker to compare."""

    xy: Int64
    z: int


class Host(Struct):
    machine: Machine
    tracer: Annotated[Tracer, Elsewhere()]
    memory: Annotated[Memory, Elsewhere()]
    turns: Ptr[float]
    hull: Hull  # of the last trace; all zeros is a point's
    mins: _Corner  # likewise
    maxs: _Corner
    zeros: _Corner
    hull_suits: bool
    next_sample: int
    angles: Annotated[Ptr[Angle], Inline(1 << ANGLE_BITS)]  # the last ones asked for, by a hash


class TraceCall(Struct):
    """A trace's arguments. The first five are addresses, and a corner's may be 0."""

    result: int
    start: int
    mins: int
    maxs: int
    end: int
    passed: int
    mask: int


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


TRACE_BYTES = Trace.dtype.itemsize


@primitive(_Vector, to=Vec)
def _gather(b: Builder, address: Value) -> Value:
    """The loads are marked atomic only so that LLVM does not join them."""
    words = b.bitcast(address, F32.as_pointer())
    return vec(b, *(b.load_atomic(b.gep(words, [I32(index)]), "unordered", 4) for index in range(3)))


@inline
def _at(kind: type[T], machine: Machine, address: int) -> T:
    """The spare bytes after memory hold the rest of one that starts near its end."""
    return view(kind, machine.memory + (address & machine.mask))


@inline
def pointed_to(kind: type[T], machine: Machine, argument: int) -> T:
    return _at(kind, machine, word(machine, argument))


@inline
def vector_at(machine: Machine, address: int) -> Vec:
    """Word by word, as the module has just stored it: a wider load would have to wait for those stores."""
    return _gather(_at(_Vector, machine, address))


@inline
def vector(machine: Machine, argument: int) -> Vec:
    return vector_at(machine, word(machine, argument))


@inline
def trace_call(machine: Machine, arguments: int) -> TraceCall:
    return view(TraceCall, machine.memory + arguments)


@inline
def _corner(host: Host, address: int) -> _Corner:
    return _at(_Corner, host.machine, address) if address else host.zeros


@inline
def hull_of(host: Host, hull: Hull, call: TraceCall, capsule: bool) -> Hull:
    mins = view(_Vector, _corner(host, call.mins))
    maxs = view(_Vector, _corner(host, call.maxs))
    return shape_hull(hull, _gather(mins), _gather(maxs), capsule)


@inline
def _fit_hull(host: Host, call: TraceCall) -> None:
    mins = _corner(host, call.mins)
    maxs = _corner(host, call.maxs)
    if (mins.xy ^ host.mins.xy) | (mins.z ^ host.mins.z) | (maxs.xy ^ host.maxs.xy) | (maxs.z ^ host.maxs.z):
        host.hull_suits = suits(hull_of(host, host.hull, call, False))
        host.mins.xy, host.mins.z, host.maxs.xy, host.maxs.z = mins.xy, mins.z, maxs.xy, maxs.z


@inline
def _charge_if_long(machine: Machine, start: Vec, reach: Vec) -> None:
    machine.steps -= _LONG_STEPS * (not all_lanes(abs(start) * _FAR + reach < _SHORT))


@inline
def _charge_walk(machine: Machine, hull: Hull, start: Vec, end: Vec) -> None:
    _charge_if_long(machine, start, abs(end - start) + (hull.maxs - hull.mins) * f32(0.25))


@apart
def walk_world(host: Host, hit: Hit, hull: Hull, start: Vec, end: Vec, mask: int) -> None:
    """For any hull."""
    _charge_walk(host.machine, hull, start, end)
    host.machine.steps -= _SHORT_STEPS + _LONG_STEPS * (not all_lanes(hull.mins <= hull.maxs))
    walk(host.tracer, hit, 0, hull, start, end, mask)
    if host.tracer.solid_count:
        add_solids(host.tracer, hit, hull, start, end, mask)


@apart
def _go_on(host: Host, hit: Hit, listed: bool, start: Vec, end: Vec, mask: int) -> None:
    """With what the list of what is near has left open."""
    _charge_walk(host.machine, host.hull, start, end)
    if not listed:
        walk_once(host.tracer, hit, host.hull, start, end, mask)
    if host.tracer.solid_count:
        add_solids(host.tracer, hit, host.hull, start, end, mask)


@inline
def _looks_down(start: Vec, end: Vec) -> bool:
    floor = start.z - GROUND_REACH
    return end.z == floor and all_lanes(same_bits(end, with_z(start, floor)))


@inline
def _knows_ground(memory: Memory, hull: Hull, start: Vec, mask: int) -> bool:
    """A step looks for the ground where the last one ended. If this is another question, note it."""
    box = same_bits(hull.mins, memory.ground_mins) & same_bits(hull.maxs, memory.ground_maxs)
    known = all_lanes(same_bits(start, memory.ground_asked) & box) and mask == memory.ground_mask
    memory.ground_asked = start
    memory.ground_mask = mask
    memory.ground_mins = hull.mins
    memory.ground_maxs = hull.maxs
    return known


@inline
def trace_world(host: Host, hit: Hit, call: TraceCall, start: Vec, end: Vec) -> Hit:
    """Of a box. The answer is in `hit`, or in the player's memory, where it must not be changed."""
    memory = host.memory
    mask = call.mask
    _fit_hull(host, call)
    if not host.hull_suits:
        walk_world(host, hit, host.hull, start, end, mask)
        return hit
    if _looks_down(start, end):
        hit = memory.ground
        if _knows_ground(memory, host.hull, start, mask):
            return hit
    host.machine.steps -= _SHORT_STEPS
    stuck = memory.ground.allsolid and all_lanes(start == end)  # it tries 27 places, and few will be free
    listed = not stuck and try_nearby(host.tracer, memory.near, hit, host.hull, start, end, mask)
    if not listed or host.tracer.solid_count:
        _go_on(host, hit, listed, start, end, mask)
    return hit


@inline
def report_trace(machine: Machine, call: TraceCall, hit: Hit) -> None:
    result = _at(Trace, machine, call.result)
    result.allsolid = hit.allsolid
    result.startsolid = hit.startsolid
    result.fraction = hit.fraction
    result.endpos = hit.endpos
    result.normal = hit.normal
    result.dist = hit.dist
    result.plane_kind = 0
    result.surface_flags = hit.surface_flags
    result.contents = hit.contents
    result.entity = hit.entity


@apart
def _sample_anew(host: Host, point: Vec) -> int:
    _charge_if_long(host.machine, point, zero())
    host.next_sample = (host.next_sample + 1) % SAMPLES
    return contents_near(host.tracer, host.memory.samples[host.next_sample], point)


@inline
def world_contents(host: Host, point: Vec) -> int:
    samples = host.memory.samples
    index = 0
    host.machine.steps -= _SHORT_STEPS
    while index < SAMPLES and not holds(samples[index], point):
        index += 1
    found = samples[index].contents if index < SAMPLES else _sample_anew(host, point)
    return found | solid_contents(host.tracer, point) if host.tracer.solid_count else found


@inline
def _sine_and_cosine(host: Host, radians: float) -> tuple[float, float]:
    """A view angle's are in the table, if these are exactly the radians that the table was made from."""
    steps = radians * _STEPS_PER_RADIAN
    angle = truncate(steps + (f32(0.5) if steps >= f32(0) else f32(-0.5)))
    tabled = f32(angle) * DEGREES_PER_STEP * RADIANS_PER_DEGREE
    if abs(angle) < ANGLES // 2 and to_bits(tabled) == to_bits(radians):
        return turn_of(host.turns, angle)
    return sine_and_cosine(radians)


@apart
def turn(host: Host, number: int, arguments: int) -> int:
    """A sine or a cosine. Both are noted where the shortcut looks."""
    bits = word(host.machine, arguments)
    sine, cosine = _sine_and_cosine(host, from_bits(bits))
    noted = host.angles[(bits * ANGLE_MIXER & 0xFFFF_FFFF) >> 32 - ANGLE_BITS]
    noted.radians, noted.sine, noted.cosine = bits, to_bits(sine), to_bits(cosine) ^ ONE_BITS
    return to_bits(sine if number == SIN else cosine)


@inline
def snap_vector(machine: Machine, arguments: int) -> None:
    velocity = pointed_to(_Vector, machine, arguments)
    velocity.value = snap(_gather(velocity), _TO_EVEN)
