"""Wide vectors: four doubles, for kernels whose source serves both binary32 and double.

`widen` makes one from a `Vec`, and `narrow` rounds it back. Arithmetic, `<=`, `>`, `>=`, `where`, `maximum`,
`dot` and `cross` take one as they take a `Vec`, and widen their other operand, as C does. `sqrt` also takes a
lone double. To mypy, a wide vector is a `Vec`.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin

from verimove.lowlevel import vectors
from verimove.lowlevel.numba_internals import declare_call
from verimove.lowlevel.primitives import (
    F32,
    F32X4,
    F64,
    I32,
    MASK,
    VEC,
    IrBuilder,
    Register,
    Value,
    call,
    define,
)
from verimove.lowlevel.structs import Double, Vec

_F64X4 = ir.VectorType(F64, 4)
_WIDE = Register("Wide", _F64X4)
_OPERANDS = {_WIDE, VEC, MASK, types.float32, types.float64}


def widen(v: Vec) -> Vec:
    """The same four numbers as doubles."""
    raise TypeError("only a kernel can call this")


def narrow(v: Vec) -> Vec:
    """Each lane, rounded to binary32. A `Vec` is left as it is."""
    raise TypeError("only a kernel can call this")


def add_product(total: Vec, u: Vec, v: Vec | float) -> Vec:
    """`total + u * v` in double, for a wide `total`, and a `u` and `v` in binary32.

    Their product is exact in double, so the bits are the same whether or not the machine fuses the two steps.
    """
    raise TypeError("only a kernel can call this")


def _widened(b: IrBuilder, value: Value) -> Value:
    """A vector or a lone number as four doubles. A mask is left as it is."""
    if value.type == F32:
        value = b.fpext(value, F64)
    if value.type == F64:
        first = b.insert_element(ir.Constant(_F64X4, None), value, I32(0))
        return b.shuffle_vector(first, first, ir.Constant(ir.VectorType(I32, 4), None))
    return b.fpext(value, _F64X4) if value.type == F32X4 else value


def _define(function: Any, emit: Callable[..., Value], result: Any, *patterns: tuple[Any, ...]) -> None:
    """Give `function` a meaning for operands of which one is wide. `emit` gets them all widened."""

    def resolve(*given: Any) -> Any:
        return result(*given) if _WIDE in given and _OPERANDS.issuperset(given) else None

    def lower(context: Any, b: IrBuilder, signature: Any, values: list[Value]) -> Value:
        return emit(b, *(_widened(b, value) for value in values))

    declare_call(function, resolve)
    for pattern in patterns:
        lower_builtin(function, *pattern)(lower)


def _instruction(name: str, b: IrBuilder, *values: Value) -> Value:
    return getattr(b, name)(*values)


def _comparison(symbol: str, b: IrBuilder, u: Value, v: Value) -> Value:
    return b.fcmp_ordered(symbol, u, v)


def _multiply_add(b: IrBuilder, total: Value, u: Value, v: Value) -> Value:
    return call(b, "llvm.fmuladd.v4f64", _F64X4, u, v, total)


_PAIRS = ((_WIDE, types.Any), (VEC, _WIDE))
declare_call(widen, lambda v: _WIDE(VEC) if v == VEC else None)
lower_builtin(widen, VEC)(lambda context, b, signature, values: _widened(b, values[0]))
declare_call(narrow, lambda v: VEC(v) if v in (VEC, _WIDE) else None)
lower_builtin(narrow, VEC)(lambda context, b, signature, values: values[0])
lower_builtin(narrow, _WIDE)(lambda context, b, signature, values: b.fptrunc(values[0], F32X4))
for _name, _opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), partial(_instruction, _opcode), _WIDE, *_PAIRS)
for _name, _symbol in {"le": "<=", "gt": ">", "ge": ">="}.items():
    _define(getattr(operator, _name), partial(_comparison, _symbol), MASK, *_PAIRS)
_define(vectors.where, partial(_instruction, "select"), _WIDE, (MASK, _WIDE, types.Any))
_define(vectors.maximum, lambda b, u, v: call(b, "llvm.maxnum.v4f64", _F64X4, u, v), _WIDE, *_PAIRS)
_define(add_product, _multiply_add, _WIDE, (_WIDE, VEC, VEC), (_WIDE, VEC, types.float32))
define(vectors.sqrt, lambda b, value: call(b, "llvm.sqrt.f64", F64, value), (Double,), Double)
_define(vectors.dot, vectors.dot, types.float64, *_PAIRS)
_define(vectors.cross, vectors.cross, _WIDE, *_PAIRS)
