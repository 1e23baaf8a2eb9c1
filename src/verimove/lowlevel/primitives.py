"""Numba types for the annotations of `structs`, and a short way to define one machine operation."""

from collections.abc import Callable
from typing import Any, TypeVar, get_args, get_origin

from llvmlite import ir
from numba.core import types
from numba.core.typing import templates
from numba.extending import lower_builtin, models, register_model

from verimove.lowlevel.structs import Double, Mask, Ptr, StructClass, Triple, Vec, dtype_of, unwrap

R = TypeVar("R")
Builder = Any  # llvmlite's IRBuilder
Value = Any  # an LLVM value

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
F32 = ir.FloatType()
F64 = ir.DoubleType()
F32X4 = ir.VectorType(F32, 4)
ADDRESS = I8.as_pointer()


class Register(types.Type):  # type: ignore[misc]
    """A value that lives in one machine register."""

    def __init__(self, name: str, machine_type: Any) -> None:
        super().__init__(name)
        self.machine_type = machine_type


class Pointer(Register):
    """The address of a `target`, or of a row of them."""

    def __init__(self, target: Any) -> None:
        kind, _ = unwrap(target)
        element = f"{kind.__module__}.{kind.__name__}" if is_struct(kind) else dtype_of(target)
        super().__init__(f"Ptr[{element}]", ADDRESS)
        self.target = target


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
    return isinstance(kind, StructClass)


def numba_type(annotation: Any) -> Any:
    """The type that a kernel sees for a field or an argument."""
    if annotation == Double:
        return types.float64
    kind, _ = unwrap(annotation)
    if get_origin(kind) is Ptr:
        return Pointer(get_args(kind)[0])
    return Pointer(kind) if is_struct(kind) else _SIMPLE[kind]


def rule(function: Any, resolve: Callable[..., Any]) -> None:
    """Let kernels call `function`. `resolve` maps argument types to a signature, or to None."""

    class Template(templates.AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: tuple[Any, ...], keywords: object) -> Any:
            return resolve(*map(types.unliteral, arguments))

    templates.infer_global(function, types.Function(Template))


def define(function: Any, emit: Callable[..., Value], arguments: tuple[Any, ...], result: Any) -> None:
    """Make `emit` the meaning of `function` for exactly these types, so a stray double is an error."""
    signature = numba_type(result)(*map(numba_type, arguments))
    rule(function, lambda *given: signature if given == signature.args else None)

    def lower(context: Any, builder: Builder, _: Any, values: list[Value]) -> Value:
        value = emit(builder, *values)
        return context.get_dummy_value() if result is None else value

    lower_builtin(function, *signature.args)(lower)


def primitive(*arguments: Any, to: type[R] | None = None) -> Callable[[Any], Callable[..., R]]:
    """Turn a function that emits LLVM into one that kernels call."""

    def register(emit: Any) -> Any:
        define(emit, emit, arguments, to)
        return emit

    return register


def call(builder: Builder, name: str, result: Any, *values: Value) -> Value:
    """Call a function of LLVM's, or of Numba's C helpers."""
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(builder.module.globals.get(name) or ir.Function(builder.module, kind, name), values)
