"""A built-in model as a QVM module.

The model's kernels are translated as they stand. This file supplies the rest: an entry point that takes a
`pmove_t`, and replacements for whatever bytecode does differently, such as traces, which become system
calls. The replacements and the entry point are translated too, and never run as Python.
"""

import functools
from types import SimpleNamespace
from typing import Any, NamedTuple

import msgspec

from verimove import arithmetic, game, maps
from verimove.arithmetic import DEGREES_PER_STEP, RADIANS_PER_DEGREE
from verimove.layouts import Command, PlayerState
from verimove.lowlevel import vectors
from verimove.lowlevel.pointers import copy, local
from verimove.lowlevel.structs import Struct, Vec, offset_of
from verimove.lowlevel.vectors import f32, vec
from verimove.maps.collision import Hull, TraceCache, TraceHit, init_hull
from verimove.movement import BuiltInModel, Details, UrbanTerror, codes, quake3, urban_terror
from verimove.movement.modules import profile
from verimove.movement.quake3 import Hook, PmoveContext, Quake3Context
from verimove.movement.urban_terror import UrtContext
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
    "LENGTH_AS_IN_QUAKE3": "normalising returns the square times 1/sqrt as the length, as Quake 3 does, "
    "where the game returns sqrt",
    "DIVIDE_BY_OVERCLIP": "clipping divides by the overclip, as Quake 3 does, where the game multiplies by "
    "0.999001",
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
    """The module's `pmove_t`, which each game extends with its settings."""

    state: int  # an address
    command: Command
    trace: int
    contents: int
    details: Details


class _Quake3Argument(_PmoveArgument):
    tracemask: int
    pmove_fixed: int
    pmove_msec: int
    no_footsteps: int
    gauntlet_hit: int


class _UrtArgument(_PmoveArgument):
    settings: urban_terror.Settings


def _system_call(*arguments: object) -> Any:
    """An intrinsic. The arguments are the call's number, and then numbers and structs."""


def _original(*arguments: object) -> Any:
    """An intrinsic. Within a replacement, it calls the function that is replaced."""


# The entry points and the replacements.


def _quake3_entry(pm: Quake3Context, call: _Quake3Argument) -> None:
    pm.tracemask = call.tracemask
    pm.no_footsteps = call.no_footsteps
    pm.gauntlet_hit = call.gauntlet_hit
    pm.step_msec = call.pmove_msec if call.pmove_fixed else quake3.USUAL_STEP_MSEC
    pm.origin = pm.ps.origin
    pm.velocity = pm.ps.velocity
    quake3.pmove_frame(pm, call.command)
    quake3.write_details(call.details, pm)


def _urt_entry(pm: UrtContext, call: _UrtArgument) -> None:
    copy(pm.settings, call.settings)
    pm.origin = pm.ps.origin
    pm.velocity = pm.ps.velocity
    urban_terror.pmove_frame(pm, call.command)
    quake3.write_details(call.details, pm)


def _in_memory(value: Vec) -> StoredVec3:
    point = local(StoredVec3)
    point.value = value
    return point


def _trace(pm: PmoveContext, hit: TraceHit, start: Vec, end: Vec) -> TraceHit:
    return _trace_box(pm, hit, pm.hull.mins, pm.hull.maxs, start, end, pm.mask)


def _trace_box(
    pm: PmoveContext, hit: TraceHit, mins: Vec, maxs: Vec, start: Vec, end: Vec, mask: int
) -> TraceHit:
    answer = local(game.Trace)
    box = _in_memory(mins), _in_memory(maxs)
    _system_call(game.TRACE, answer, _in_memory(start), box[0], box[1], _in_memory(end), 0, mask)
    hit.allsolid = answer.allsolid != 0
    hit.startsolid = answer.startsolid != 0
    hit.contents = answer.contents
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


def _urt_normal_step(pm: UrtContext) -> None:
    if _on.DUCK_BEFORE_WATER_LEVEL:
        urban_terror.check_duck(pm)
    _original(pm)


def _urt_normalize(v: Vec) -> tuple[Vec, float]:
    direction, size = _original(v)
    if _on.LENGTH_AS_IN_QUAKE3:
        size = maps.normalize(v)[1]
    return direction, size


def _urt_clip_velocity(velocity: Vec, normal: Vec, overclip: float) -> Vec:
    if _on.DIVIDE_BY_OVERCLIP and vectors.dot(velocity, normal) >= f32(0):
        return velocity - normal * (vectors.dot(velocity, normal) / overclip)
    clipped: Vec = _original(velocity, normal, overclip)
    return clipped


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


def _float_magnitude(a: float) -> float:
    return -a if a < f32(0) else a


# The intrinsics, which run as Python and emit instructions.


def _emit_f32(out: Translator, number: Scalar) -> Scalar:
    if number.value is not None and len(number.code) == 1:
        return out.constant(f32(number.value), number.code[0].note.constant)
    return number if number.kind is float else out.apply(Op.CVIF, float, number)


def _emit_int(out: Translator, number: Scalar) -> Scalar:
    return out.apply(Op.CVFI, int, number) if number.kind is float else number._replace(kind=int)


def _emit_abs(out: Translator, number: Scalar) -> Any:
    return out.call(_float_magnitude if number.kind is float else _magnitude, number)


def _emit_copy(out: Translator, target: Location, source: Location | Scalar) -> None:
    address = source.address if isinstance(source, Location) else source
    out.emit(Op.BLOCK_COPY, target.kind.dtype.itemsize, target.address, address)


def _emit_for_integers(function: Any, out: Translator, *numbers: Scalar) -> Any:
    """Fold a function of two integers over several."""
    if any(each.kind is not int for each in numbers):
        raise emitter.Unsupported("min or max of anything but integers")
    return functools.reduce(functools.partial(out.call, function), numbers)


def _emit_system_call(out: Translator, number: Scalar, *arguments: Scalar | Location) -> Any:
    for index, each in enumerate(arguments):
        out.emit(Op.ARG, FIRST_ARGUMENT + 4 * index, each.address if isinstance(each, Location) else each)
    kind = float if number.value in (SIN, COS, SQRT) else int
    return out.saved(out.apply(Op.CALL, kind, out.constant(~number.value)))


# A key is a function, a hook, or id's name for a kernel, such as "PM_ClipVelocity".
_REPLACEMENTS: dict[Any, Any] = {
    Hook.TRACE: _trace,
    Hook.TRACE_BOX: _trace_box,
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
_URT_REPLACEMENTS: dict[Any, Any] = {
    Hook.NORMAL_STEP: _urt_normal_step,
    urban_terror.normalize: _urt_normalize,
    "PM_ClipVelocity": _urt_clip_velocity,
}
_INTRINSICS: dict[Any, Any] = {
    Hook.OPTIMISATION: lambda out, *arguments: out.constant(False),
    _system_call: _emit_system_call,
    _original: Translator.call_original,
    f32: _emit_f32,
    int: _emit_int,
    arithmetic.truncate: _emit_int,
    abs: _emit_abs,
    copy: _emit_copy,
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
    urban_terror.normalize: "VectorNormalize",
    maps.length: "VectorLength",
    vectors.dot: "DotProduct",
    vectors.cross: "CrossProduct",
}


def make_translator(model: BuiltInModel) -> Translator:
    """Make a translator for movement kernels, in which `pm.rules` holds the model's numbers as constants."""
    rules = {name: each if isinstance(each, str) else f32(each) for name, each in model._rules().items()}
    replacements = _REPLACEMENTS | (_URT_REPLACEMENTS if isinstance(model, UrbanTerror) else {})
    return Translator(replacements, _INTRINSICS, {"rules": SimpleNamespace(**rules)}, _LIBRARY)


def translate(model: BuiltInModel) -> Translation:
    """Translate the movement. The module copies the `pmove_t` and the state to fixed addresses, and back."""
    out = make_translator(model)
    is_urt = isinstance(model, UrbanTerror)
    pm = out.reserve(UrtContext if is_urt else Quake3Context)
    call = out.reserve(_UrtArgument if is_urt else _Quake3Argument)
    state = out.singleton(PlayerState)
    address = EmittedInstruction(Op.LOCAL, _STACK_FRAME_BYTES + FIRST_ARGUMENT)
    argument = Scalar(int, (address, EmittedInstruction(Op.LOAD4)))
    copies = [(call, argument), (state, out.load(out.field(call, "state")))]
    out.emit(Op.ENTER, _STACK_FRAME_BYTES)
    for own in (pm, out.singleton(TraceCache)):  # so that a mutation cannot read what another frame left
        _emit_copy(out, own, out.reserve(own.kind))
    for own, callers in copies:
        _emit_copy(out, own, callers)
    out.call(_urt_entry if is_urt else _quake3_entry, pm, call)
    for own, callers in copies:
        out.emit(Op.BLOCK_COPY, own.kind.dtype.itemsize, callers, own.address)
    out.emit(Op.LEAVE, _STACK_FRAME_BYTES, out.constant(0))
    locations = {"state": state, "command": out.field(call, "command")}
    locations |= {name: out.field(pm, name) for name in ("origin", "velocity")}
    addresses = {name: each.address.value for name, each in locations.items()}
    described = _urt_profile(model, out) if isinstance(model, UrbanTerror) else _quake3_profile(model)
    return Translation(assemble(out), described, [each.note for each in out.code], addresses)


def assemble(out: Translator) -> Module:
    """Make a module of all that a translator has emitted."""
    ops, operands, _ = zip(*out.code, strict=True)
    numbers = [each.at if isinstance(each, emitter.JumpLabel) else each for each in operands]
    return Module(encode(ops, numbers, bss=out.size + STACK_BYTES), "the built-in movement")


def _profile(model: BuiltInModel, argument: type[Struct], offsets: dict[str, int]) -> profile.Profile:
    """How to call the module. `offsets` are those of the model's settings in the `argument`."""
    layout = {name: offset_of(argument, name) for name in ("state", "command", "trace", "contents")}
    for name in Details.dtype.names or ():
        layout[name] = offset_of(argument, "details") + offset_of(Details, name)
    settings = {
        name: profile.Setting(offsets[name], int(each)) for name, each in model.default_settings.items()
    }
    frame = profile.PmoveLayout(argument.dtype.itemsize, **layout)
    return profile.Profile(version=2, title=type(model).__name__, entry=0, frame=frame, settings=settings)


def _quake3_profile(model: BuiltInModel) -> profile.Profile:
    offsets = {name: offset_of(_Quake3Argument, name) for name in model.default_settings}
    return _profile(model, _Quake3Argument, offsets)


def _urt_profile(model: UrbanTerror, out: Translator) -> profile.Profile:
    """It also has the game's tables, and the model's own values of the switches that are not settings."""
    start = offset_of(_UrtArgument, "settings")
    offsets = {name: start + offset_of(urban_terror.Settings, name) for name in model._own_settings}
    fixed = {
        offsets[name]: each
        for name, each in model._own_settings.items()
        if name not in model.default_settings
    }
    tables = out.singleton(urban_terror.Tables).address.value
    memory = {
        tables + 4 * at: word for at, word in enumerate(urban_terror.make_tables().view("<i4").tolist())
    }
    return msgspec.structs.replace(_profile(model, _UrtArgument, offsets), fixed=fixed, memory=memory)
