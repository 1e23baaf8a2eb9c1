"""The built-in movement as a QVM module.

The kernels of `movement/quake3/` are translated as they stand. This file supplies the rest: an entry point
that takes a `pmove_t`, and replacements for whatever bytecode does differently, such as traces, which become
system calls. The replacements and the entry point are translated too, and never run as Python.
"""

import functools
from types import SimpleNamespace
from typing import Any, NamedTuple

from verimove import arithmetic, game, maps
from verimove.arithmetic import DEGREES_PER_STEP, RADIANS_PER_DEGREE
from verimove.layouts import Command, PlayerState
from verimove.lowlevel import vectors
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Struct, Vec, offset_of
from verimove.lowlevel.vectors import f32, vec
from verimove.maps.collision import Hull, TraceHit, init_hull
from verimove.movement import Details, Quake3, codes, quake3
from verimove.movement.modules import profile
from verimove.movement.quake3 import Hook, PmoveContext
from verimove.qvm import COS, FIRST_ARGUMENT, SIN, SQRT, STACK_BYTES, Module, Op, encode
from verimove.verify.port.bytecode import emitter
from verimove.verify.port.bytecode.emitter import EmittedInstruction, Location, Scalar, SourceNote
from verimove.verify.port.bytecode.instrumentation import StoredVec3
from verimove.verify.port.bytecode.translator import Translator

# A variant is another formula that ports are known to use. A replacement below tests its switch, as in
# `_on.SNAP_NOCLIP`. All are 0 in the game. Diagnosis sets one at a time to 1, and reports its text.
VARIANTS = {
    "SQRT_AS_LENGTH": "normalising returns sqrt as the length, where the game returns the square times "
    "1/sqrt",
    "DIVIDE_BY_LENGTH": "normalising divides by the length, where the game multiplies by 1/sqrt",
    "RADIANS_IN_TWO_STEPS": "degrees become radians as x * pi / 180, where the game has the one factor "
    "0x3C8EFA35",
    "WRAP_BY_65535": "an angle past 32767 wraps by 65535, where the game's 16 bits wrap by 65536",
    "DUCK_BEFORE_WATER_LEVEL": "the water level uses the new view height, where the game has that of the "
    "step before",
    "SNAP_SPECTATORS": "the port snaps a spectator's velocity, and the game does not",
    "SNAP_NOCLIP": "the port snaps the velocity in noclip, and the game does not",
}
_on = SimpleNamespace(**dict.fromkeys(VARIANTS, 0))
_STACK_FRAME_BYTES = 64


class Translation(NamedTuple):
    """The built-in movement as a module."""

    module: Module
    profile: profile.Profile  # how to call it
    notes: list[SourceNote]  # for each instruction
    addresses: dict[str, int]  # of the state, the command, the origin and the velocity that it works on


class _PmoveArgument(Struct):
    """The module's `pmove_t`."""

    state: int  # an address
    command: Command
    trace: int
    contents: int
    tracemask: int
    pmove_fixed: int
    pmove_msec: int
    no_footsteps: int
    gauntlet_hit: int
    details: Details


def _system_call(*arguments: object) -> Any:
    """An intrinsic. The arguments are the call's number, and then numbers and structs."""


def _original(*arguments: object) -> Any:
    """An intrinsic. Within a replacement, it calls the function that is replaced."""


# The entry point and the replacements.


def _entry(pm: PmoveContext, call: _PmoveArgument) -> None:
    settings = pm.settings
    settings.tracemask = call.tracemask
    settings.no_footsteps = call.no_footsteps
    settings.gauntlet_hit = call.gauntlet_hit
    settings.step_msec = call.pmove_msec if call.pmove_fixed else quake3.USUAL_STEP_MSEC
    pm.origin = pm.ps.origin
    pm.velocity = pm.ps.velocity
    quake3.pmove_frame(pm, call.command)
    quake3.write_details(call.details, pm)


def _in_memory(value: Vec) -> StoredVec3:
    point = local(StoredVec3)
    point.value = value
    return point


def _trace(pm: PmoveContext, hit: TraceHit, start: Vec, end: Vec) -> TraceHit:
    answer = local(game.Trace)
    mins = _in_memory(pm.hull.mins)
    maxs = _in_memory(pm.hull.maxs)
    _system_call(game.TRACE, answer, _in_memory(start), mins, maxs, _in_memory(end), 0, pm.mask)
    hit.allsolid = answer.allsolid != 0
    hit.fraction = answer.fraction
    hit.entity = answer.entity
    hit.endpos = answer.endpos
    hit.normal = answer.normal
    hit.surface_flags = answer.surface_flags
    return hit


def _contents(pm: PmoveContext, point: Vec, place: int) -> Any:
    return _system_call(game.POINT_CONTENTS, _in_memory(point), 0)


def _snap(velocity: Vec, rule: int) -> Vec:
    point = _in_memory(velocity)
    _system_call(game.SNAP_VECTOR, point)
    return point.value


def _sin_cos_degrees(degrees: float, trig: int) -> tuple[float, float]:
    if _on.RADIANS_IN_TWO_STEPS:
        radians = degrees * f32(3.141592653589793) / f32(180)
    else:
        radians = degrees * RADIANS_PER_DEGREE
    return _system_call(SIN, radians), _system_call(COS, radians)


def _sine_lookup(pm: PmoveContext, angle: int) -> tuple[float, float]:
    return arithmetic.sin_cos_degrees(f32(angle) * DEGREES_PER_STEP, 0)


def _normalize(v: Vec) -> tuple[Vec, float]:
    direction, size = _original(v)
    if (_on.DIVIDE_BY_LENGTH or _on.SQRT_AS_LENGTH) and size != f32(0):
        size = maps.length(v)
        if _on.DIVIDE_BY_LENGTH:
            direction = v / size
    return direction, size


def _pmove_single(pm: PmoveContext) -> None:
    _original(pm)
    kind = pm.ps.pm_type
    if (_on.SNAP_SPECTATORS and kind == codes.PM_SPECTATOR) or (_on.SNAP_NOCLIP and kind == codes.PM_NOCLIP):
        pm.velocity = _snap(pm.velocity, 0)


def _normal_step(pm: PmoveContext) -> None:
    if _on.DUCK_BEFORE_WATER_LEVEL:
        quake3.check_duck(pm)
    _original(pm)


def _init_hull(hull: Hull, mins: Vec, maxs: Vec, capsule: bool) -> None:
    hull.mins = mins
    hull.maxs = maxs


def _sqrt(value: float) -> Any:
    return _system_call(SQRT, value)


def _dot(u: Vec, v: Vec) -> float:
    return u.x * v.x + u.y * v.y + u.z * v.z


def _cross(u: Vec, v: Vec) -> Vec:
    return vec(u.y * v.z - u.z * v.y, u.z * v.x - u.x * v.z, u.x * v.y - u.y * v.x)


def _wrap(value: int, bits: int) -> int:
    unused_bits = 32 - bits
    wrapped = (value << unused_bits) >> unused_bits
    return wrapped + 1 if _on.WRAP_BY_65535 and bits == 16 and wrapped < 0 else wrapped


def _larger(a: int, b: int) -> int:
    return a if a > b else b


def _smaller(a: int, b: int) -> int:
    return a if a < b else b


def _magnitude(a: int) -> int:
    return -a if a < 0 else a


# The intrinsics, which run as Python and emit instructions.


def _emit_f32(out: Translator, number: Scalar) -> Scalar:
    if number.value is not None and len(number.code) == 1:
        return out.constant(f32(number.value), number.code[0].note.constant)
    return number if number.kind is float else out.apply(Op.CVIF, float, number)


def _emit_int(out: Translator, number: Scalar) -> Scalar:
    return out.apply(Op.CVFI, int, number) if number.kind is float else number._replace(kind=int)


def _emit_for_integers(function: Any, out: Translator, *numbers: Scalar) -> Any:
    """Apply a function of one integer, or fold a function of two over several."""
    if any(each.kind is not int for each in numbers):
        raise emitter.Unsupported("abs, min or max of anything but integers")
    if len(numbers) == 1:
        return out.call(function, *numbers)
    return functools.reduce(functools.partial(out.call, function), numbers)


def _emit_system_call(out: Translator, number: Scalar, *arguments: Scalar | Location) -> Any:
    for index, each in enumerate(arguments):
        out.emit(Op.ARG, FIRST_ARGUMENT + 4 * index, each.address if isinstance(each, Location) else each)
    kind = float if number.value in (SIN, COS, SQRT) else int
    return out.saved(out.apply(Op.CALL, kind, out.constant(~number.value)))


# A key is a function, a hook, or id's name for a kernel, such as "PM_ClipVelocity".
_REPLACEMENTS: dict[Any, Any] = {
    Hook.TRACE: _trace,
    Hook.POINT_CONTENTS: _contents,
    Hook.SINE_LOOKUP: _sine_lookup,
    Hook.PMOVE_SINGLE: _pmove_single,
    Hook.NORMAL_STEP: _normal_step,
    arithmetic.snap: _snap,
    arithmetic.sin_cos_degrees: _sin_cos_degrees,
    arithmetic.wrap: _wrap,
    maps.normalize: _normalize,
    init_hull: _init_hull,
    vectors.sqrt: _sqrt,
    vectors.dot: _dot,
    vectors.cross: _cross,
}
_INTRINSICS: dict[Any, Any] = {
    Hook.OPTIMISATION: lambda out, *arguments: out.constant(False),
    _system_call: _emit_system_call,
    _original: Translator.call_original,
    f32: _emit_f32,
    int: _emit_int,
    arithmetic.truncate: _emit_int,
    abs: functools.partial(_emit_for_integers, _magnitude),
    max: functools.partial(_emit_for_integers, _larger),
    min: functools.partial(_emit_for_integers, _smaller),
    local: Translator.reserve,
    vec: lambda out, *lanes: emitter.VecSlots(*lanes),
    vectors.zero: lambda out: emitter.VecSlots(*[out.constant(f32(0))] * 3),
    vectors.with_z: lambda out, vector, z: vector._replace(z=z),
}
# id's names, from q_math.c and q_shared.h, for the arithmetic that lies outside the movement.
_LIBRARY: dict[Any, str] = {
    arithmetic.sin_cos_degrees: "AngleVectors",
    maps.view_axes: "AngleVectors",
    maps.normalize: "VectorNormalize",
    maps.length: "VectorLength",
    vectors.dot: "DotProduct",
    vectors.cross: "CrossProduct",
}


def make_translator(model: Quake3) -> Translator:
    """Make a translator for movement kernels, in which `pm.rules` holds the model's numbers as constants."""
    rules = {name: each if isinstance(each, str) else f32(each) for name, each in model._rules().items()}
    return Translator(_REPLACEMENTS, _INTRINSICS, {"rules": SimpleNamespace(**rules)}, _LIBRARY)


def translate(model: Quake3) -> Translation:
    """Translate the movement. The module copies the `pmove_t` and the state to fixed addresses, and back."""
    out = make_translator(model)
    pm = out.reserve(PmoveContext)
    call = out.reserve(_PmoveArgument)
    state = out.singleton(PlayerState)
    address = EmittedInstruction(Op.LOCAL, _STACK_FRAME_BYTES + FIRST_ARGUMENT)
    argument = Scalar(int, (address, EmittedInstruction(Op.LOAD4)))
    copies = [(call, argument), (state, out.load(out.field(call, "state")))]
    out.emit(Op.ENTER, _STACK_FRAME_BYTES)
    for own, callers in copies:
        out.emit(Op.BLOCK_COPY, own.kind.dtype.itemsize, own.address, callers)
    out.call(_entry, pm, call)
    for own, callers in copies:
        out.emit(Op.BLOCK_COPY, own.kind.dtype.itemsize, callers, own.address)
    out.emit(Op.LEAVE, _STACK_FRAME_BYTES, out.constant(0))
    locations = {"state": state, "command": out.field(call, "command")}
    locations |= {name: out.field(pm, name) for name in ("origin", "velocity")}
    addresses = {name: each.address.value for name, each in locations.items()}
    return Translation(assemble(out), _profile(), [each.note for each in out.code], addresses)


def assemble(out: Translator) -> Module:
    """Make a module of all that a translator has emitted."""
    ops, operands, _ = zip(*out.code, strict=True)
    numbers = [each.at if isinstance(each, emitter.JumpLabel) else each for each in operands]
    return Module(encode(ops, numbers, bss=out.size + STACK_BYTES), "the built-in movement")


def _profile() -> profile.Profile:
    offsets = {name: offset_of(_PmoveArgument, name) for name in ("state", "command", "trace", "contents")}
    for name in Details.dtype.names or ():
        offsets[name] = offset_of(_PmoveArgument, "details") + offset_of(Details, name)
    settings = {
        name: profile.Setting(offset_of(_PmoveArgument, name), int(default))
        for name, default in Quake3.default_settings.items()
    }
    frame = profile.PmoveLayout(_PmoveArgument.dtype.itemsize, **offsets)
    return profile.Profile(version=2, title="Quake 3", entry=0, frame=frame, settings=settings)
