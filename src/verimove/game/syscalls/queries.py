"""The system calls that need only the map: traces, contents, sines, cosines and snapping.

A whole game and a module's movement alone both use them. None of them enters Python.
"""

from typing import Annotated

from verimove.arithmetic import DEGREES_PER_STEP, RADIANS_PER_DEGREE, look_up_sin_cos, snap, truncate
from verimove.compiled import apart, inline
from verimove.game.constants import Trap
from verimove.layouts import ANGLES
from verimove.lowlevel.pointers import view
from verimove.lowlevel.primitives import F32, I32, IrBuilder, Value, primitive
from verimove.lowlevel.structs import Elsewhere, Inline, Int64, Ptr, Struct, T, Vec, Vec3
from verimove.lowlevel.vectors import all_lanes, f32, from_bits, same_bits, to_bits, vec, with_z, zero
from verimove.maps import collision, sine_and_cosine
from verimove.maps.collision import CONTENTS_SLOTS, GROUND_TRACE_DEPTH, Hull, TraceCache, TraceHit, Tracer
from verimove.qvm import SIN, Machine, word

# The calls that movement makes, as plain integers.
PRINT = int(Trap.G_PRINT)
TRACE = int(Trap.G_TRACE)
POINT_CONTENTS = int(Trap.G_POINT_CONTENTS)
SNAP_VECTOR = int(Trap.G_SNAPVECTOR)

ANGLE_HASH_BITS = 6
ANGLE_HASH_MULTIPLIER = 0x1E3779B9
VECTOR_BYTES = 12
ONE_BITS = 0x3F800000  # of the float 1
_STEPS_PER_RADIAN = f32(1) / (DEGREES_PER_STEP * RADIANS_PER_DEGREE)
# A query is charged about what the worst of its kind takes, so that the step budget bounds the time.
_SHORT_STEPS = 2000
_LONG_STEPS = 100_000
_SHORT_REACH = f32(256)  # a query that reaches this far along an axis is long
_REACH_PER_DISTANCE = f32(1 / 512)  # one far from the origin counts as reaching further
_REACH_PER_HULL_SIZE = f32(0.25)


class CachedAngle(Struct, size=16):
    """An entry of the angle cache, which `shortcuts.py` reads. Each field holds a float's bits.

    The cosine's are XORed with those of 1, so that an entry of zeros is right for the angle 0.
    """

    radians: int
    sine: int
    cosine: int


class _CornerBits(Struct):
    """A vector as bits, which are quicker to compare."""

    xy: Int64
    z: int


class Host(Struct):
    """A module's machine, with the map and the caches from which these system calls answer it."""

    machine: Machine  # first, so that the machine's address is also the host's
    tracer: Annotated[Tracer, Elsewhere()]
    trace_cache: Annotated[TraceCache, Elsewhere()]  # the trace cache of the player who is moving
    turns: Ptr[float]  # the table of the sines and cosines of view angles
    hull: Hull  # of the last trace; all zeros is a point's
    mins: _CornerBits  # from which that hull was made
    maxs: _CornerBits
    zeros: _CornerBits  # stands for a null pointer to a corner
    hull_is_cacheable: bool  # the trace cache can serve that hull
    next_sample: int  # which of the trace cache's samples of contents was replaced last
    snap: int  # an index into arithmetic.SNAPS
    angles: Annotated[Ptr[CachedAngle], Inline(1 << ANGLE_HASH_BITS)]  # indexed by a hash of the radians


class TraceCall(Struct):
    """The arguments of G_TRACE. The first five are addresses, and a corner's may be 0."""

    result: int
    start: int
    mins: int
    maxs: int
    end: int
    pass_entity: int
    mask: int


class _Vector(Struct):
    value: Vec3


class Trace(Struct):
    """A trace's result as a module receives it (trace_t)."""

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
def _load_by_words(b: IrBuilder, address: Value) -> Value:
    """The loads are marked atomic only so that LLVM does not join them."""
    words = b.bitcast(address, F32.as_pointer())
    return vec(b, *(b.load_atomic(b.gep(words, [I32(index)]), "unordered", 4) for index in range(3)))


@inline
def _at(kind: type[T], machine: Machine, address: int) -> T:
    """The struct at an address of the module's. One that starts near the end runs into spare bytes."""
    return view(kind, machine.memory + (address & machine.mask))


@inline
def pointed_to(kind: type[T], machine: Machine, argument: int) -> T:
    """The struct to which the argument at this address points."""
    return _at(kind, machine, word(machine, argument))


@inline
def vector_at(machine: Machine, address: int) -> Vec:
    """The vector at an address. It is loaded as it was just stored, by words: a wider load would stall."""
    return _load_by_words(_at(_Vector, machine, address))


@inline
def vector(machine: Machine, argument: int) -> Vec:
    """The vector to which the argument at this address points."""
    return vector_at(machine, word(machine, argument))


@inline
def trace_call(machine: Machine, arguments: int) -> TraceCall:
    """A trace's arguments, where they lie in the module's memory."""
    return view(TraceCall, machine.memory + arguments)


@inline
def _corner(host: Host, address: int) -> _CornerBits:
    return _at(_CornerBits, host.machine, address) if address else host.zeros


@inline
def hull_of(host: Host, hull: Hull, call: TraceCall, capsule: bool) -> Hull:
    """Fill `hull` with the box or the capsule that a trace sweeps, and return it."""
    mins = view(_Vector, _corner(host, call.mins))
    maxs = view(_Vector, _corner(host, call.maxs))
    return collision.init_hull(hull, _load_by_words(mins), _load_by_words(maxs), capsule)


@inline
def _update_hull(host: Host, call: TraceCall) -> None:
    """Make `host.hull` the box of this trace. It is usually that already."""
    mins = _corner(host, call.mins)
    maxs = _corner(host, call.maxs)
    if (mins.xy ^ host.mins.xy) | (mins.z ^ host.mins.z) | (maxs.xy ^ host.maxs.xy) | (maxs.z ^ host.maxs.z):
        host.hull_is_cacheable = collision.is_cacheable(hull_of(host, host.hull, call, False))
        host.mins.xy = mins.xy
        host.mins.z = mins.z
        host.maxs.xy = maxs.xy
        host.maxs.z = maxs.z


@inline
def _charge_if_long(machine: Machine, start: Vec, reach: Vec) -> None:
    is_short = all_lanes(abs(start) * _REACH_PER_DISTANCE + reach < _SHORT_REACH)
    machine.steps -= 0 if is_short else _LONG_STEPS


@inline
def _charge_walk(machine: Machine, hull: Hull, start: Vec, end: Vec) -> None:
    """Charge the step budget for a walk of the BSP tree, if this trace is a long one."""
    _charge_if_long(machine, start, abs(end - start) + (hull.maxs - hull.mins) * _REACH_PER_HULL_SIZE)


@apart
def trace_uncached(host: Host, hit: TraceHit, hull: Hull, start: Vec, end: Vec, mask: int) -> None:
    """CM_BoxTrace of any hull through the world, without the trace cache."""
    _charge_walk(host.machine, hull, start, end)
    host.machine.steps -= _SHORT_STEPS if all_lanes(hull.mins <= hull.maxs) else _SHORT_STEPS + _LONG_STEPS
    collision.trace_bsp(host.tracer, hit, 0, hull, start, end, mask)
    if host.tracer.solid_count:
        collision.clip_to_solids(host.tracer, hit, hull, start, end, mask)


@apart
def _finish_trace(host: Host, hit: TraceHit, answered: bool, start: Vec, end: Vec, mask: int) -> None:
    """Walk the BSP tree unless the trace cache has answered, and then test any solids that were added."""
    _charge_walk(host.machine, host.hull, start, end)
    if not answered:
        collision.trace_bsp_memoised(host.tracer, hit, host.hull, start, end, mask)
    if host.tracer.solid_count:
        collision.clip_to_solids(host.tracer, hit, host.hull, start, end, mask)


@inline
def _is_ground_trace(start: Vec, end: Vec) -> bool:
    floor = start.z - GROUND_TRACE_DEPTH
    return end.z == floor and all_lanes(same_bits(end, with_z(start, floor)))


@inline
def _ground_is_cached(cache: TraceCache, hull: Hull, start: Vec, mask: int) -> bool:
    """A move's first ground trace repeats the last move's last. The query is noted for the next time."""
    box = same_bits(hull.mins, cache.ground_mins) & same_bits(hull.maxs, cache.ground_maxs)
    known = all_lanes(same_bits(start, cache.ground_key) & box) and mask == cache.ground_mask
    cache.ground_key = start
    cache.ground_mask = mask
    cache.ground_mins = hull.mins
    cache.ground_maxs = hull.maxs
    return known


@inline
def trace_world(host: Host, hit: TraceHit, call: TraceCall, start: Vec, end: Vec) -> TraceHit:
    """CM_BoxTrace of a box. The result is `hit`, or lies in the trace cache, where it must not be changed."""
    cache = host.trace_cache
    mask = call.mask
    _update_hull(host, call)
    if not host.hull_is_cacheable:
        trace_uncached(host, hit, host.hull, start, end, mask)
        return hit
    if _is_ground_trace(start, end):
        hit = cache.ground
        if _ground_is_cached(cache, host.hull, start, mask):
            return hit
    host.machine.steps -= _SHORT_STEPS
    # PM_CorrectAllSolid tries 27 places around a player who is stuck, and few of them will be free.
    stuck = cache.ground.allsolid and all_lanes(start == end)
    answered = not stuck and collision.try_nearby(host.tracer, cache.near, hit, host.hull, start, end, mask)
    if not answered or host.tracer.solid_count:
        _finish_trace(host, hit, answered, start, end, mask)
    return hit


@inline
def report_trace(machine: Machine, call: TraceCall, hit: TraceHit) -> None:
    """Write a hit to the module's trace_t."""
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
def _sample_contents(host: Host, point: Vec) -> int:
    _charge_if_long(host.machine, point, zero())
    host.next_sample = (host.next_sample + 1) % CONTENTS_SLOTS
    return collision.cached_contents(host.tracer, host.trace_cache.samples[host.next_sample], point)


@inline
def world_contents(host: Host, point: Vec) -> int:
    """CM_PointContents of the world, from a cached sample if one covers the point."""
    samples = host.trace_cache.samples
    index = 0
    host.machine.steps -= _SHORT_STEPS
    while index < CONTENTS_SLOTS and not collision.has_contents_of(samples[index], point):
        index += 1
    found = samples[index].contents if index < CONTENTS_SLOTS else _sample_contents(host, point)
    return found | collision.solid_contents(host.tracer, point) if host.tracer.solid_count else found


@inline
def _sine_and_cosine(host: Host, radians: float) -> tuple[float, float]:
    """They come from the table if these are exactly the radians of a view angle, and are computed if not."""
    steps = radians * _STEPS_PER_RADIAN
    angle = truncate(steps + (f32(0.5) if steps >= f32(0) else f32(-0.5)))
    tabled = f32(angle) * DEGREES_PER_STEP * RADIANS_PER_DEGREE
    if abs(angle) < ANGLES // 2 and to_bits(tabled) == to_bits(radians):
        return look_up_sin_cos(host.turns, angle)
    return sine_and_cosine(radians)


@apart
def sin_or_cos(host: Host, number: int, arguments: int) -> int:
    """The system call for a sine or a cosine. Both go into the angle cache."""
    bits = word(host.machine, arguments)
    sine, cosine = _sine_and_cosine(host, from_bits(bits))
    cached = host.angles[((bits * ANGLE_HASH_MULTIPLIER) & 0xFFFF_FFFF) >> (32 - ANGLE_HASH_BITS)]
    cached.radians = bits
    cached.sine = to_bits(sine)
    cached.cosine = to_bits(cosine) ^ ONE_BITS
    return to_bits(sine if number == SIN else cosine)


@inline
def snap_vector(host: Host, arguments: int) -> None:
    """G_SNAPVECTOR: round each component of a vector as the engine does."""
    velocity = pointed_to(_Vector, host.machine, arguments)
    velocity.value = snap(_load_by_words(velocity), host.snap)
