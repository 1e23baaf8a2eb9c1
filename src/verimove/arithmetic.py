"""What sets the game's bytecode apart from ordinary arithmetic.

Its compiler turns `if (a < b)` into "skip if a >= b", so the body also runs when either is NaN. The four
comparisons here do the same. Landing with no gravity makes a NaN from ordinary numbers, and depends on it.
"""

import functools

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry, inline, kernel
from verimove.layouts import ANGLES, Command, PlayerState
from verimove.lowlevel.pointers import prefetch
from verimove.lowlevel.primitives import F32, Builder, Value, call, primitive
from verimove.lowlevel.structs import Ptr, Vec
from verimove.lowlevel.vectors import f32, round_away, round_to_even, vec, where
from verimove.maps import sine_and_cosine

SNAPS = ("even", "rint", "away")
TRIGS = ("double", "sinf")
DEGREES_PER_STEP = f32(360 / ANGLES)

_EVEN = SNAPS.index("even")
_AWAY = SNAPS.index("away")
_SINF = TRIGS.index("sinf")
RADIANS_PER_DEGREE = f32(0.017453292)  # 0x3C8EFA35
_INT_MIN = -(1 << 31)


@inline
def less(a: float, b: float) -> bool:
    return not a >= b


@inline
def more(a: float, b: float) -> bool:
    return not a <= b


@inline
def at_most(a: float, b: float) -> bool:
    return not a > b


@inline
def at_least(a: float, b: float) -> bool:
    return not a < b


@inline
def wrap(value: int, bits: int) -> int:
    """What a signed integer of that width would hold."""
    return value << 64 - bits >> 64 - bits


@inline
def truncate(value: float) -> int:
    """As x86 converts: whatever does not fit becomes the least int32."""
    return int(value) if abs(value) < f32(-_INT_MIN) else _INT_MIN


@inline
def snap(velocity: Vec, rule: int) -> Vec:
    whole = round_away(velocity) if rule == _AWAY else round_to_even(velocity)
    if rule != _EVEN:
        return whole
    least = f32(_INT_MIN)
    return where(abs(whole) < -least, whole + f32(0), vec(least, least, least))  # -0 + 0 is 0


def _from_c_library(b: Builder, name: str, radians: Value) -> Value:
    """LLVM would otherwise join the two calls into sincosf, which in some C libraries rounds differently."""
    result = call(b, name, F32, radians)
    result.callee.attributes.add("nobuiltin")
    return result


@primitive(float, to=float)
def _sinf(b: Builder, radians: Value) -> Value:
    return _from_c_library(b, "sinf", radians)


@primitive(float, to=float)
def _cosf(b: Builder, radians: Value) -> Value:
    return _from_c_library(b, "cosf", radians)


@kernel
def turn(degrees: float, trig: int) -> tuple[float, float]:
    """The sine and cosine of a view angle."""
    radians = degrees * RADIANS_PER_DEGREE
    return (_sinf(radians), _cosf(radians)) if trig == _SINF else sine_and_cosine(radians)


@entry("the table of sines")
def fill_turns(table: Ptr[float], trig: int) -> None:
    """A sine and a cosine for each angle that a command can give, by its low 16 bits."""
    for angle in range(ANGLES):
        table[2 * angle], table[2 * angle + 1] = turn(f32(wrap(angle, 16)) * DEGREES_PER_STEP, trig)


@inline
def turn_of(table: Ptr[float], angle: int) -> tuple[float, float]:
    row = table + 2 * (angle & ANGLES - 1)
    return row[0], row[1]


@inline
def expect_turns(table: Ptr[float], ps: PlayerState, command: Command, pitch_offset: int) -> None:
    """Start to load the sines that a command will probably ask for."""
    prefetch(table + 2 * (command.angles[0] + ps.delta_angles[0] + pitch_offset & ANGLES - 1))
    prefetch(table + 2 * (command.angles[1] + ps.delta_angles[1] & ANGLES - 1))


@functools.cache
def turns(trig: str) -> Array:
    table = np.empty((ANGLES, 2), np.float32)
    fill_turns.call(table, TRIGS.index(trig))
    return table
