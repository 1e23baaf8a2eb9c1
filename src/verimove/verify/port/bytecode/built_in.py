"""The built-in movement as a module. The plain functions here are translated, and never run as Python."""

import functools
from dataclasses import asdict
from types import SimpleNamespace
from typing import Any

from verimove import arithmetic
from verimove.arithmetic import DEGREES_PER_STEP, RADIANS_PER_DEGREE
from verimove.game import queries
from verimove.layouts import Command, PlayerState
from verimove.lowlevel import vectors
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Struct, Vec, Vec3
from verimove.lowlevel.vectors import f32, sqrt, vec
from verimove.maps import geometry
from verimove.maps.collision import Hit, Hull, shape_hull
from verimove.movement import Details, Quake3
from verimove.movement.modules import profile
from verimove.movement.quake3 import Mover, batch, codes, frame, mover, stance
from verimove.qvm import FIRST_ARGUMENT, STACK_BYTES, Module, Op, encode, library
from verimove.verify.port.bytecode.emitter import Instruction, Label, Note, Place, Vector, Word
from verimove.verify.port.bytecode.translator import Translator

# Other ways to write the game, each a constant that is 0 in the game. They are tried on a port's output.
DIVIDING = ROOTING = TWO_STEPS = SHORT_TURN = EARLY_BOX = SNAP_SPECTATORS = SNAP_NOCLIP = 0
FORMULAS = {
    "ROOTING": "normalising returns sqrt as the length, where the game returns the square times 1/sqrt",
    "DIVIDING": "normalising divides by the length, where the game multiplies by 1/sqrt",
    "TWO_STEPS": "degrees become radians as x * pi / 180, where the game has the one factor 0x3C8EFA35",
    "SHORT_TURN": "an angle past 32767 wraps by 65535, where the game's 16 bits wrap by 65536",
    "EARLY_BOX": "the water level uses the new view height, where the game has that of the step before",
    "SNAP_SPECTATORS": "the port snaps a spectator's velocity, and the game does not",
    "SNAP_NOCLIP": "the port snaps the velocity in noclip, and the game does not",
}
_FRAME_BYTES = 64


class _Frame(Struct):
    """As a pmove_t."""

    state: int
    command: Command
    trace: int
    contents: int
    tracemask: int
    pmove_fixed: int
    pmove_msec: int
    no_footsteps: int
    gauntlet_hit: int
    details: Details


class _Point(Struct):
    value: Vec3


def _system_call(*arguments: object) -> Any:
    """The number, then words and structs."""


def _pmove(pm: Mover, call: _Frame) -> None:
    settings = pm.settings
    settings.tracemask = call.tracemask
    settings.no_footsteps = call.no_footsteps
    settings.gauntlet_hit = call.gauntlet_hit
    settings.step_msec = call.pmove_msec if call.pmove_fixed else batch._USUAL_STEP_MSEC
    pm.origin = pm.ps.origin
    pm.velocity = pm.ps.velocity
    frame.play_frame(pm, call.command)
    batch._report(call.details, pm)


def _point(value: Vec) -> _Point:
    point = local(_Point)
    point.value = value
    return point


def _trace(pm: Mover, hit: Hit, start: Vec, end: Vec) -> Hit:
    answer = local(queries.Trace)
    mins = _point(pm.hull.mins)
    maxs = _point(pm.hull.maxs)
    _system_call(queries.TRACE, answer, _point(start), mins, maxs, _point(end), 0, pm.mask)
    hit.allsolid = answer.allsolid != 0
    hit.fraction = answer.fraction
    hit.entity = answer.entity
    hit.endpos = answer.endpos
    hit.normal = answer.normal
    hit.surface_flags = answer.surface_flags
    return hit


def _contents(pm: Mover, point: Vec, place: int) -> Any:
    return _system_call(queries.POINT_CONTENTS, _point(point), 0)


def _snap(velocity: Vec, rule: int) -> Vec:
    point = _point(velocity)
    _system_call(queries.SNAP_VECTOR, point)
    return point.value


def _turn(degrees: float, trig: int) -> tuple[float, float]:
    radians = degrees * f32(3.141592653589793) / f32(180) if TWO_STEPS else degrees * RADIANS_PER_DEGREE
    return _system_call(library.SIN, radians), _system_call(library.COS, radians)


def _turn_of(pm: Mover, angle: int) -> tuple[float, float]:
    return _turn(f32(angle) * DEGREES_PER_STEP, 0)


def _normalize(v: Vec) -> tuple[Vec, float]:
    direction, size = geometry.normalize(v)
    if (DIVIDING or ROOTING) and size != f32(0):
        size = geometry.length(v)
        direction = v / size if DIVIDING else direction
    return direction, size


def _step(pm: Mover) -> None:
    frame._step(pm)
    kind = pm.ps.pm_type
    if (SNAP_SPECTATORS and kind == codes.PM_SPECTATOR) or (SNAP_NOCLIP and kind == codes.PM_NOCLIP):
        pm.velocity = _snap(pm.velocity, 0)


def _play(pm: Mover) -> None:
    if EARLY_BOX:
        stance.choose_box(pm)
    frame._play(pm)


def _shape_hull(hull: Hull, mins: Vec, maxs: Vec, capsule: bool) -> None:
    hull.mins = mins
    hull.maxs = maxs


def _sqrt(value: float) -> Any:
    return _system_call(library.SQRT, value)


def _dot(u: Vec, v: Vec) -> float:
    return u.x * v.x + u.y * v.y + u.z * v.z


def _cross(u: Vec, v: Vec) -> Vec:
    return vec(u.y * v.z - u.z * v.y, u.z * v.x - u.x * v.z, u.x * v.y - u.y * v.x)


def _wrap(value: int, bits: int) -> int:
    wrapped = value << 32 - bits >> 32 - bits
    return wrapped + 1 if SHORT_TURN and bits == 16 and wrapped < 0 else wrapped


def _larger(a: int, b: int) -> int:
    return a if a > b else b


def _smaller(a: int, b: int) -> int:
    return a if a < b else b


def _abs(a: int) -> int:
    return -a if a < 0 else a


def _as_float(out: Translator, word: Word) -> Word:
    if word.value is not None and len(word.code) == 1:
        return out.constant(float(word.value), word.code[0].note.constant)
    return word if word.is_float else out.apply(Op.CVIF, True, word)


def _as_integer(out: Translator, word: Word) -> Word:
    return out.apply(Op.CVFI, False, word) if word.is_float else word


def _call_host(out: Translator, number: Word, *arguments: Word | Place) -> Any:
    for index, each in enumerate(arguments):
        out.emit(Op.ARG, FIRST_ARGUMENT + 4 * index, each.address if isinstance(each, Place) else each)
    return out.kept(out.apply(Op.CALL, number.value >= library.SIN, out.constant(~number.value)))


_STAND_INS: dict[Any, Any] = {
    mover.trace: _trace,
    mover.contents: _contents,
    arithmetic.snap: _snap,
    arithmetic.turn: _turn,
    arithmetic.wrap: _wrap,
    arithmetic.truncate: int,
    frame._step: _step,
    frame._play: _play,
    frame._turn_of: _turn_of,
    stance._set_top: stance.reshape,
    geometry.normalize: _normalize,
    shape_hull: _shape_hull,
    sqrt: _sqrt,
    vectors.dot: _dot,
    vectors.cross: _cross,
    abs: _abs,
}
_PRIMITIVES: dict[Any, Any] = {
    _system_call: _call_host,
    f32: _as_float,
    int: _as_integer,
    local: lambda out, struct: out.reserve(struct),
    vec: lambda out, *lanes: Vector(*lanes),
    max: lambda out, *words: functools.reduce(functools.partial(out.call, _larger), words),
    min: lambda out, *words: functools.reduce(functools.partial(out.call, _smaller), words),
    vectors.zero: lambda out: Vector(*[out.constant(0.0)] * 3),
    vectors.with_z: lambda out, v, z: v._replace(z=z),
    # The kernels' shortcuts, which change no result, are never taken.
    vectors.with_lane: lambda out, v, lane, value: v,
    vectors.same_bits: lambda out, u, v: u,
    vectors.all_lanes: lambda out, mask: out.constant(0),
    mover.is_surely_dry: lambda out, pm, point: out.constant(0),
}


def _is_shown(function: Any) -> bool:
    return bool(function.__module__.startswith(frame.__package__) and function.__module__ != batch.__name__)


def translate(model: Quake3) -> tuple[Module, profile.Profile, list[Note], dict[str, int]]:
    """The module, its profile, a note on each instruction, and the addresses that a watcher needs."""
    rules = {name: each if isinstance(each, str) else float(each) for name, each in asdict(model).items()}
    out = Translator(_STAND_INS, _PRIMITIVES, {"rules": SimpleNamespace(**rules)}, _is_shown)
    pm = out.reserve(Mover)
    call = out.reserve(_Frame)
    state = out.single(PlayerState)
    given = Word(False, (Instruction(Op.LOCAL, _FRAME_BYTES + FIRST_ARGUMENT), Instruction(Op.LOAD4)))
    pairs = [(call, given), (state, out.load(out.field(call, "state")))]
    out.emit(Op.ENTER, _FRAME_BYTES)
    for own, theirs in pairs:
        out.emit(Op.BLOCK_COPY, own.kind.dtype.itemsize, own.address, theirs)
    out.call(_pmove, pm, call)
    for own, theirs in pairs:
        out.emit(Op.BLOCK_COPY, own.kind.dtype.itemsize, theirs, own.address)
    out.emit(Op.LEAVE, _FRAME_BYTES, out.constant(0))
    ops, operands, notes = zip(*out.code, strict=True)
    numbers = [each.at if isinstance(each, Label) else each for each in operands]
    places = {"state": state, "command": out.field(call, "command")}
    places |= {name: out.field(pm, name) for name in ("origin", "velocity")}
    module = Module(encode(ops, numbers, bss=out.size + STACK_BYTES), "the built-in movement")
    return module, _profile(), list(notes), {name: place.address.value for name, place in places.items()}


def _profile() -> profile.Profile:
    offsets, details = (
        {name: at for name, (_, at, *_) in (each.dtype.fields or {}).items()} for each in (_Frame, Details)
    )
    own = {name: offsets[name] for name in ("state", "command", "trace", "contents")}
    return profile.Profile(
        version=2,
        title="Quake 3",
        entry=0,
        frame=profile.Frame(
            _Frame.dtype.itemsize, **own, **{name: offsets["details"] + at for name, at in details.items()}
        ),
        settings={
            name: profile.Setting(offsets[name], int(each)) for name, each in Quake3.default_settings.items()
        },
    )
