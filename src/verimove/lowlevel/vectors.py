"""Operations on `Vec` and `Mask`. Each lane is rounded exactly as the same scalar operation would be."""

import operator
from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_getattr_generic

from verimove.lowlevel.numba_internals import declare_attributes
from verimove.lowlevel.primitives import (
    F32,
    F32X4,
    I16,
    I32,
    I64,
    VEC,
    IrBuilder,
    Value,
    call,
    define,
    primitive,
)
from verimove.lowlevel.structs import Mask, Vec

# A bare constant, or an integer, beside a binary32 would make the whole expression double.
f32 = cast(Callable[[float], float], np.float32)
f64 = cast(Callable[[float], float], np.float64)

_LANES = "xyzw"
_I32X4 = ir.VectorType(I32, 4)
_EVERY_LANE = I64(0x0001_0001_0001_0001)


def _lane(b: IrBuilder, v: Value, lane: int) -> Value:
    return b.extract_element(v, I32(lane))


def _shuffled(b: IrBuilder, v: Value, *lanes: int) -> Value:
    return b.shuffle_vector(v, v, ir.Constant(_I32X4, lanes))


def _bits(b: IrBuilder, mask: Value) -> Value:
    """One bit in every 16. ARM gets these with one narrowing, where four adjacent bits take a reduction."""
    return b.and_(b.bitcast(b.sext(mask, ir.VectorType(I16, 4)), I64), _EVERY_LANE)


@primitive(float, float, float, to=Vec)
def vec(b: IrBuilder, *lanes: Value) -> Value:
    """The vector with these x, y and z, and 0 in its last lane."""
    v = ir.Constant(F32X4, None)
    for index, lane in enumerate(lanes):
        v = b.insert_element(v, lane, I32(index))
    return v


@primitive(to=Vec)
def zero(b: IrBuilder) -> Value:
    """0 in every lane."""
    return ir.Constant(F32X4, None)


@primitive(to=Vec)
def lane_numbers(b: IrBuilder) -> Value:
    """The vector (0, 1, 2, 3)."""
    return ir.Constant(F32X4, [0.0, 1.0, 2.0, 3.0])


@primitive(float, to=Vec)
def splat(b: IrBuilder, value: Value) -> Value:
    """One value in every lane."""
    return _shuffled(b, b.insert_element(ir.Constant(F32X4, None), value, I32(0)), 0, 0, 0, 0)


@primitive(Vec, int, float, to=Vec)
def with_lane(b: IrBuilder, v: Value, lane: Value, value: Value) -> Value:
    """The vector with one lane replaced."""
    return b.insert_element(v, value, lane)


@primitive(Vec, float, to=Vec)
def with_z(b: IrBuilder, v: Value, z: Value) -> Value:
    """The vector with its z replaced."""
    return b.insert_element(v, z, I32(2))


@primitive(Vec, Vec, to=float)
def dot(b: IrBuilder, u: Value, v: Value) -> Value:
    """(x + y) + z of the products, in the game's order."""
    products = b.fmul(u, v)
    x, y, z = (_lane(b, products, lane) for lane in range(3))
    return b.fadd(b.fadd(x, y), z)


@primitive(Vec, Vec, to=Vec)
def cross(b: IrBuilder, u: Value, v: Value) -> Value:
    """The cross product, rounded as id's `CrossProduct` rounds it."""
    yzx = (1, 2, 0, 3)
    zxy = (2, 0, 1, 3)
    ahead = b.fmul(_shuffled(b, u, *yzx), _shuffled(b, v, *zxy))
    return b.fsub(ahead, b.fmul(_shuffled(b, u, *zxy), _shuffled(b, v, *yzx)))


@primitive(float, to=float)
def sqrt(b: IrBuilder, value: Value) -> Value:
    """The same bits as a double square root rounded to binary32."""
    return call(b, "llvm.sqrt.f32", F32, value)


@primitive(Mask, Vec, Vec, to=Vec)
def where(b: IrBuilder, mask: Value, chosen: Value, otherwise: Value) -> Value:
    """`chosen` in the lanes where the mask is true, and `otherwise` in the rest."""
    return b.select(mask, chosen, otherwise)


@primitive(Vec, Vec, to=Vec)
def minimum(b: IrBuilder, u: Value, v: Value) -> Value:
    """The minimum in each lane. A NaN loses to a number, and two zeros may give either."""
    return call(b, "llvm.minnum.v4f32", F32X4, u, v)


@primitive(Vec, Vec, to=Vec)
def maximum(b: IrBuilder, u: Value, v: Value) -> Value:
    """The maximum in each lane. A NaN loses to a number, and two zeros may give either."""
    return call(b, "llvm.maxnum.v4f32", F32X4, u, v)


@primitive(Vec, to=float)
def least(b: IrBuilder, v: Value) -> Value:
    """The least of the four lanes, by the rules of `minimum`."""
    return call(b, "llvm.vector.reduce.fmin.v4f32", F32, v)


@primitive(Vec, to=float)
def greatest(b: IrBuilder, v: Value) -> Value:
    """The greatest of the four lanes, by the rules of `maximum`."""
    return call(b, "llvm.vector.reduce.fmax.v4f32", F32, v)


@primitive(Vec, to=Vec)
def floor(b: IrBuilder, v: Value) -> Value:
    """Each lane, rounded down."""
    return call(b, "llvm.floor.v4f32", F32X4, v)


@primitive(Vec, to=Vec)
def ceil(b: IrBuilder, v: Value) -> Value:
    """Each lane, rounded up."""
    return call(b, "llvm.ceil.v4f32", F32X4, v)


@primitive(Vec, to=Vec)
def round_to_even(b: IrBuilder, v: Value) -> Value:
    """Each lane, rounded to a whole number. A half goes to the even one."""
    return call(b, "llvm.roundeven.v4f32", F32X4, v)


@primitive(Vec, to=Vec)
def round_away(b: IrBuilder, v: Value) -> Value:
    """Each lane, rounded to a whole number. A half goes away from zero."""
    return call(b, "llvm.round.v4f32", F32X4, v)


@primitive(Mask, to=bool)
def any_lane(b: IrBuilder, mask: Value) -> Value:
    """Whether the mask is true in any lane."""
    return b.icmp_unsigned("!=", _bits(b, mask), I64(0))


@primitive(Mask, to=bool)
def all_lanes(b: IrBuilder, mask: Value) -> Value:
    """Whether the mask is true in all four lanes."""
    return b.icmp_unsigned("==", _bits(b, mask), _EVERY_LANE)


@primitive(Vec, Vec, to=Mask)
def same_bits(b: IrBuilder, u: Value, v: Value) -> Value:
    """The lanes that have equal bits, so that NaN equals itself and 0 differs from -0."""
    return b.icmp_unsigned("==", b.bitcast(u, _I32X4), b.bitcast(v, _I32X4))


@primitive(int, to=int)
def lowest_bit(b: IrBuilder, bits: Value) -> Value:
    """The position of the lowest set bit of a number that is not 0."""
    return call(b, "llvm.cttz.i64", I64, bits, ir.IntType(1)(1))


@primitive(int, to=float)
def from_bits(b: IrBuilder, word: Value) -> Value:
    """The binary32 that has an integer's low 32 bits."""
    return b.bitcast(b.trunc(word, I32), F32)


@primitive(float, to=int)
def to_bits(b: IrBuilder, value: Value) -> Value:
    """A binary32's bits, as a signed word."""
    return b.sext(b.bitcast(value, I32), I64)


def _arithmetic(name: str, b: IrBuilder, u: Value, v: Value) -> Value:
    return getattr(b, name)(u, v if v.type == u.type else splat(b, v))


def _comparison(symbol: str, b: IrBuilder, u: Value, v: Value) -> Value:
    return b.fcmp_ordered(symbol, u, v if v.type == u.type else splat(b, v))


declare_attributes(VEC, lambda kind, name: types.float32 if name in _LANES else None)
lower_getattr_generic(VEC)(lambda context, b, kind, v, name: _lane(b, v, _LANES.index(name)))
for _right in (Vec, float):
    for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
        for _function in (getattr(operator, _name), getattr(operator, f"i{_name}")):
            define(_function, partial(_arithmetic, _instruction), (Vec, _right), Vec)
    for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
        define(getattr(operator, _name), partial(_comparison, _symbol), (Vec, _right), Mask)
define(operator.neg, lambda b, v: b.fneg(v), (Vec,), Vec)
define(abs, lambda b, v: call(b, "llvm.fabs.v4f32", F32X4, v), (Vec,), Vec)
define(operator.getitem, lambda b, v, lane: b.extract_element(v, lane), (Vec, int), float)
define(operator.and_, lambda b, m, n: b.and_(m, n), (Mask, Mask), Mask)
define(operator.or_, lambda b, m, n: b.or_(m, n), (Mask, Mask), Mask)
define(operator.invert, lambda b, m: b.not_(m), (Mask,), Mask)
