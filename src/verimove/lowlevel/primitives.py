"""Numba types for the annotations of `structs`, and a short way to define one machine operation."""

from collections.abc import Callable
from typing import Any, TypeVar, get_args, get_origin

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model

from verimove.lowlevel import bounds
from verimove.lowlevel.numba_internals import SAFE_CONVERSION, declare_call
from verimove.lowlevel.numba_internals import IrBuilder as IrBuilder
from verimove.lowlevel.numba_internals import Value as Value
from verimove.lowlevel.numba_internals import call as call
from verimove.lowlevel.structs import Double, Mask, Ptr, StructClass, Triple, Vec, dtype_of, size_of, unwrap

R = TypeVar("R")

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
F32 = ir.FloatType()
F64 = ir.DoubleType()
F32X4 = ir.VectorType(F32, 4)


class Register(types.Type):  # type: ignore[misc]
    """A value that lives in one machine register."""

    def __init__(self, name: str, machine_type: Any) -> None:
        super().__init__(name)
        self.machine_type = machine_type


class Pointer(Register):
    """The address of a `target`, or of a row of them. Only the debug mode has pointers `with_bounds`."""

    def __init__(self, target: Any, with_bounds: bool = bounds.CHECK_BOUNDS) -> None:
        kind, _ = unwrap(target)
        element = f"{kind.__module__}.{kind.__name__}" if is_struct(kind) else dtype_of(target)
        if with_bounds:
            super().__init__(f"CheckedPtr[{element}]", bounds.POINTER)
        else:
            super().__init__(f"Ptr[{element}]", bounds.ADDRESS)
        self.target = target

    def can_convert_to(self, context: Any, other: Any) -> Any:
        """In the debug mode, an entry's bare argument becomes a pointer with bounds."""
        return SAFE_CONVERSION if other == Pointer(self.target) else None


@register_model(Register)
@register_model(Pointer)
class _RegisterModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, register: Register) -> None:
        super().__init__(manager, register, register.machine_type)


VEC = Register("Vec", F32X4)
MASK = Register("Mask", ir.VectorType(ir.IntType(1), 4))
TRIPLE = Register("Triple", ir.ArrayType(F64, 3))
_SIMPLE = {
    int: types.int64,
    float: types.float32,
    bool: types.boolean,
    None: types.none,
    Vec: VEC,
    Mask: MASK,
    Triple: TRIPLE,
}


def is_struct(kind: Any) -> bool:
    """Whether an annotation is a `Struct` class."""
    return isinstance(kind, StructClass)


def numba_type(annotation: Any) -> Any:
    """The type that a kernel sees for a field or an argument."""
    if annotation == Double:
        return types.float64
    kind, _ = unwrap(annotation)
    if get_origin(kind) is Ptr:
        return Pointer(get_args(kind)[0])
    return Pointer(kind) if is_struct(kind) else _SIMPLE[kind]


def argument_type(annotation: Any) -> Any:
    """The type in which an entry's argument arrives. A pointer is a bare address, as in C."""
    kind = numba_type(annotation)
    return Pointer(kind.target, with_bounds=False) if isinstance(kind, Pointer) else kind


def define(function: Any, emit: Callable[..., Value], arguments: tuple[Any, ...], result: Any) -> None:
    """Make `emit` the meaning of `function` for exactly these types, so that an unwanted double is an error.

    `emit` gets a pointer as a bare address. The debug mode checks the first element there.
    """
    signature = numba_type(result)(*map(numba_type, arguments))
    declare_call(function, lambda *given: signature if given == signature.args else None)

    def lower(context: Any, builder: IrBuilder, _: Any, values: list[Value]) -> Value:
        operands = [
            bounds.checked(builder, value, size_of(kind.target)) if isinstance(kind, Pointer) else value
            for kind, value in zip(signature.args, values, strict=True)
        ]
        value = emit(builder, *operands)
        return context.get_dummy_value() if result is None else value

    lower_builtin(function, *signature.args)(lower)


def primitive(*arguments: Any, to: type[R] | None = None) -> Callable[[Any], Callable[..., R]]:
    """Turn a function that emits LLVM into one that kernels call."""

    def register(emit: Any) -> Any:
        define(emit, emit, arguments, to)
        return emit

    return register
