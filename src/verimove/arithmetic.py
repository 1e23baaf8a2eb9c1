"""What sets the game's bytecode apart from ordinary arithmetic: comparisons, integers, snapping and sines.

The game's compiler turns `if (a < b)` into "skip if a >= b", so the body also runs when either is NaN. The
four comparisons here do the same. Landing with no gravity makes a NaN from ordinary numbers, and depends on
it.
"""

import functools
from typing import Literal, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry, inline, kernel
from verimove.errors import BadInput
from verimove.layouts import ANGLES, Command, PlayerState
from verimove.lowlevel.pointers import prefetch
from verimove.lowlevel.primitives import F32, IrBuilder, Value, call, primitive
from verimove.lowlevel.structs import Ptr, Vec
from verimove.lowlevel.vectors import f32, round_away, round_to_even, vec, where
from verimove.maps import Collision, sine_and_cosine, variant_of

Snap = Literal["even", "rint", "away", "none"]
SNAPS = ("even", "rint", "away", "none")  # the ways in which engines round a velocity
DEFAULT_SNAP: Snap = "even"
TRIGS = ("double", "sinf")  # the ways in which they compute sines
DEGREES_PER_STEP = f32(360 / ANGLES)  # of a command's 16-bit angle, as in SHORT2ANGLE
RADIANS_PER_DEGREE = f32(0.017453292)  # 0x3C8EFA35

_EVEN = SNAPS.index("even")
_AWAY = SNAPS.index("away")
_NONE = SNAPS.index("none")
_SINF = TRIGS.index("sinf")
_INT_MIN = -(1 << 31)


class EngineArithmetic(NamedTuple):
    """All in which one engine's movement differs from another's."""

    collision: Collision
    snap: Snap


ARITHMETICS = {
    "ioquake3": EngineArithmetic("ioquake3", "even"),
    "quake3e": EngineArithmetic("quake3e", "rint"),
    "openarena": EngineArithmetic("ioquake3", "none"),  # with its default of pmove_float 1
}


def resolve_arithmetic(
    arithmetic: str | None, collision: Collision | None, snap: Snap | None
) -> tuple[Collision | None, Snap]:
    """The collision and the snap that these keywords choose. No collision means the world's own.

    Raises BadInput for an unknown name, or for a keyword that contradicts `arithmetic`.
    """
    for keyword, value, names in (("arithmetic", arithmetic, tuple(ARITHMETICS)), ("snap", snap, SNAPS)):
        if value is not None and value not in names:
            raise BadInput(f"{keyword} is one of {', '.join(names)}, not {value!r}")
    if collision is not None:
        variant_of(collision)
    if arithmetic is None:
        return collision, snap or DEFAULT_SNAP
    whole = ARITHMETICS[arithmetic]
    if collision not in (None, whole.collision) or snap not in (None, whole.snap):
        raise BadInput(
            f"the arithmetic of {arithmetic} has collision {whole.collision} and snap {whole.snap}; "
            "for another mix, leave out arithmetic"
        )
    return whole


@inline
def less(a: float, b: float) -> bool:
    """Whether a < b, or either is NaN."""
    return not a >= b


@inline
def more(a: float, b: float) -> bool:
    """Whether a > b, or either is NaN."""
    return not a <= b


@inline
def at_most(a: float, b: float) -> bool:
    """Whether a <= b, or either is NaN."""
    return not a > b


@inline
def at_least(a: float, b: float) -> bool:
    """Whether a >= b, or either is NaN."""
    return not a < b


@inline
def wrap(value: int, bits: int) -> int:
    """Return what a signed integer of that many bits would hold."""
    return value << 64 - bits >> 64 - bits


@inline
def halved(value: int) -> int:
    """Divide by 2, rounding toward zero as C does."""
    return (value + 1 if value < 0 else value) >> 1


@inline
def truncate(value: float) -> int:
    """Convert to an integer as x86 does: whatever does not fit becomes the least int32."""
    return int(value) if abs(value) < f32(-_INT_MIN) else _INT_MIN


@inline
def snap(velocity: Vec, rule: int) -> Vec:
    """`trap_SnapVector`: round each component to a whole number. `rule` is an index into SNAPS."""
    whole = round_away(velocity) if rule == _AWAY else round_to_even(velocity)
    if rule != _EVEN:
        return velocity if rule == _NONE else whole
    least = f32(_INT_MIN)
    return where(abs(whole) < -least, whole + f32(0), vec(least, least, least))  # -0 + 0 is 0


def _from_c_library(b: IrBuilder, name: str, radians: Value) -> Value:
    """LLVM would otherwise join the two calls into sincosf, which in some C libraries rounds differently."""
    result = call(b, name, F32, radians)
    result.callee.attributes.add("nobuiltin")
    return result


@primitive(float, to=float)
def sinf(b: IrBuilder, radians: Value) -> Value:
    """The C library's `sinf`."""
    return _from_c_library(b, "sinf", radians)


@primitive(float, to=float)
def cosf(b: IrBuilder, radians: Value) -> Value:
    """The C library's `cosf`."""
    return _from_c_library(b, "cosf", radians)


@kernel
def sin_cos_degrees(degrees: float, trig: int) -> tuple[float, float]:
    """The sine and cosine of a view angle, as `AngleVectors` has them. `trig` is an index into TRIGS."""
    radians = degrees * RADIANS_PER_DEGREE
    return (sinf(radians), cosf(radians)) if trig == _SINF else sine_and_cosine(radians)


@entry("the table of sines")
def _fill_sine_table(table: Ptr[float], trig: int) -> None:
    """A sine and a cosine for each angle that a command can give, by its low 16 bits."""
    for angle in range(ANGLES):
        degrees = f32(wrap(angle, 16)) * DEGREES_PER_STEP
        table[2 * angle], table[2 * angle + 1] = sin_cos_degrees(degrees, trig)


@inline
def look_up_sin_cos(table: Ptr[float], angle: int) -> tuple[float, float]:
    """Look up the sine and cosine of a command's angle."""
    row = table + 2 * (angle & ANGLES - 1)
    return row[0], row[1]


@inline
def prefetch_sines(table: Ptr[float], ps: PlayerState, command: Command, pitch_offset: int) -> None:
    """Start to load the sines that a command will probably ask for."""
    prefetch(table + 2 * (command.angles[0] + ps.delta_angles[0] + pitch_offset & ANGLES - 1))
    prefetch(table + 2 * (command.angles[1] + ps.delta_angles[1] & ANGLES - 1))


@functools.cache
def sine_table(trig: str) -> Array:
    """Return the table of the sine and cosine of every angle, computed in one of the ways in TRIGS."""
    table = np.empty((ANGLES, 2), np.float32)
    _fill_sine_table.call(table, TRIGS.index(trig))
    return table
