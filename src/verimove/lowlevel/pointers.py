"""Structs, rows and iterators inside kernels: plain loads and stores, with no reference counts."""

import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.extending import (
    NativeValue,
    lower_builtin,
    lower_cast,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from verimove.lowlevel import bounds
from verimove.lowlevel.bounds import ADDRESS, POINTER
from verimove.lowlevel.numba_internals import (
    array_data,
    declare_attributes,
    declare_call,
    function_type,
    lower_iteration,
)
from verimove.lowlevel.primitives import (
    F32X4,
    I8,
    I32,
    I64,
    IrBuilder,
    Pointer,
    Value,
    argument_type,
    call,
    is_struct,
    numba_type,
)
from verimove.lowlevel.structs import (
    Elsewhere,
    Inline,
    Ptr,
    StructClass,
    Vec,
    dtype_of,
    offset_of,
    size_of,
    unwrap,
)

T = TypeVar("T")
_STACK_ALIGNMENT = 16


def local(struct: type[T]) -> T:
    """Room for a struct on the calling kernel's stack. It is not cleared."""
    raise TypeError("only a kernel can call this")


def copy(target: T, source: T) -> None:
    """Give one struct the bytes of another."""
    raise TypeError("only a kernel can call this")


def shift(row: Ptr[T], size: int) -> Ptr[T]:
    """The address `size` bytes further on, for arrays with strides."""
    raise TypeError("only a kernel can call this")


def prefetch(address: object) -> None:
    """Start to bring the cache line at an address in."""
    raise TypeError("only a kernel can call this")


def take_ticket(counter: Ptr[int]) -> int:
    """Add one to a counter that threads share, and return what it held."""
    raise TypeError("only a kernel can call this")


def call_address(function: int, first: object, second: int, third: int) -> int:
    """Call the C function `int64 function(pointer, int64, int64)`."""
    raise TypeError("only a kernel can call this")


def view(kind: type[T], address: object) -> T:
    """The struct at an address, which is a pointer or an integer."""
    raise TypeError("only a kernel can call this")


def _is_held_by_address(annotation: Any) -> bool:
    kind, note = unwrap(annotation)
    return isinstance(note, Inline) or (is_struct(kind) and not isinstance(note, Elsewhere))


def _stored_type(context: Any, annotation: Any) -> Any:
    kind, _ = unwrap(annotation)
    dtype = dtype_of(annotation)
    if kind is Vec:
        return ir.VectorType(ir.FloatType(), dtype.shape[0])
    if kind in (int, bool):
        return ir.IntType(8 * dtype.itemsize)
    return context.get_value_type(argument_type(annotation))


def _lanes(builder: IrBuilder, vector: Value, count: int) -> Value:
    """Cut or pad a vector to `count` lanes. A new lane is zero."""
    picks = ir.Constant(ir.VectorType(I32, count), list(range(count)))
    return builder.shuffle_vector(vector, ir.Constant(vector.type, None), picks)


def _load(context: Any, builder: IrBuilder, pointer: Value, annotation: Any) -> Value:
    kind, note = unwrap(annotation)
    if isinstance(note, Inline) and note.length > 1:
        return bounds.narrowed(builder, pointer, size_of(annotation))
    if _is_held_by_address(annotation):
        return pointer
    address = bounds.checked(builder, pointer, size_of(annotation))
    value = builder.load(builder.bitcast(address, _stored_type(context, annotation).as_pointer()), align=1)
    if kind is int:
        return (builder.zext if dtype_of(annotation).kind == "u" else builder.sext)(value, I64)
    if kind is bool:
        return builder.icmp_unsigned("!=", value, I8(0))
    if isinstance(numba_type(annotation), Pointer):
        return bounds.pointer_to(builder, value)
    return _lanes(builder, value, F32X4.count) if kind is Vec else value


def _store(
    context: Any, builder: IrBuilder, pointer: Value, annotation: Any, value: Value, given: Any
) -> None:
    kind, _ = unwrap(annotation)
    if annotation is float and given != types.float32:
        raise TypeError(f"a binary32 field was given a {given}: wrap its constants in f32()")
    value = context.cast(builder, value, given, numba_type(annotation))
    size = size_of(annotation)
    address = bounds.checked(builder, pointer, size)
    if _is_held_by_address(annotation):
        source = bounds.checked(builder, value, size)
        volatile = ir.IntType(1)(0)
        call(builder, "llvm.memcpy.inline.p0.p0.i64", ir.VoidType(), address, source, I64(size), volatile)
        return
    stored = _stored_type(context, annotation)
    if kind in (int, bool):
        value = (builder.trunc if kind is int else builder.zext)(value, stored)
    elif kind is Vec:
        value = _lanes(builder, value, stored.count)
    elif isinstance(given, Pointer):
        value = bounds.bare(builder, value)
    builder.store(value, builder.bitcast(address, stored.as_pointer()), align=1)


def _field(builder: IrBuilder, kind: Pointer, pointer: Value, name: str) -> tuple[Value, Any]:
    """The pointer to a field, and the field's annotation."""
    offset = I64(offset_of(kind.target, name))
    return bounds.moved(builder, pointer, offset), kind.target.__annotations__[name]


def _element(builder: IrBuilder, kind: Pointer, pointer: Value, index: Value) -> Value:
    return bounds.moved(builder, pointer, builder.mul(index, I64(size_of(kind.target))))


def _field_type(kind: Pointer, name: str) -> Any:
    fields = kind.target.__annotations__ if is_struct(kind.target) else {}
    if name in fields:
        return numba_type(fields[name])
    return function_type(getattr(kind.target, name)) if fields and hasattr(kind.target, name) else None


def _get_field(context: Any, builder: IrBuilder, kind: Pointer, pointer: Value, name: str) -> Value:
    if name not in kind.target.__annotations__:  # a static method, which its type alone identifies
        return context.get_dummy_value()
    return _load(context, builder, *_field(builder, kind, pointer, name))


def _set_field(context: Any, builder: IrBuilder, signature: Any, values: list[Value], name: str) -> None:
    kind, given = signature.args
    _store(context, builder, *_field(builder, kind, values[0], name), values[1], given)


def _get_item(context: Any, builder: IrBuilder, signature: Any, values: list[Value]) -> Value:
    kind = signature.args[0]
    return _load(context, builder, _element(builder, kind, *values), kind.target)


def _set_item(context: Any, builder: IrBuilder, signature: Any, values: list[Value]) -> Value:
    kind, _, given = signature.args
    _store(context, builder, _element(builder, kind, *values[:2]), kind.target, values[2], given)
    return context.get_dummy_value()


def _copy(context: Any, builder: IrBuilder, signature: Any, values: list[Value]) -> Value:
    _store(context, builder, values[0], signature.args[0].target, values[1], signature.args[1])
    return context.get_dummy_value()


def _add(context: Any, builder: IrBuilder, signature: Any, values: list[Value]) -> Value:
    return _element(builder, signature.args[0], *values)


def _subtract(context: Any, builder: IrBuilder, signature: Any, values: list[Value]) -> Value:
    size = builder.sub(*(builder.ptrtoint(bounds.bare(builder, value), I64) for value in values))
    return builder.udiv(size, I64(size_of(signature.args[0].target)))


def _shift(context: Any, builder: IrBuilder, signature: Any, values: list[Value]) -> Value:
    return bounds.moved(builder, values[0], values[1], inbounds=False)


def _prefetch(context: Any, builder: IrBuilder, signature: Any, values: list[Value]) -> Value:
    for_reading = I32(0)
    into_every_cache = I32(3)
    as_data = I32(1)
    address = bounds.bare(builder, values[0])
    call(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, into_every_cache, as_data)
    return context.get_dummy_value()


def _take_ticket(context: Any, builder: IrBuilder, signature: Any, values: list[Value]) -> Value:
    counter = builder.bitcast(bounds.checked(builder, values[0], size_of(int)), I32.as_pointer())
    return builder.sext(builder.atomic_rmw("add", counter, I32(1), "monotonic"), I64)


def _call_address(context: Any, builder: IrBuilder, signature: Any, values: list[Value]) -> Value:
    function = builder.inttoptr(values[0], ir.FunctionType(I64, [ADDRESS, I64, I64]).as_pointer())
    return builder.call(function, [bounds.bare(builder, values[1]), *values[2:]])


def _view(context: Any, builder: IrBuilder, signature: Any, values: list[Value]) -> Value:
    if isinstance(signature.args[1], Pointer):
        return values[1]
    return bounds.pointer_to(builder, builder.inttoptr(values[1], ADDRESS))


def _local(context: Any, builder: IrBuilder, signature: Any, values: list[Value]) -> Value:
    size = size_of(signature.return_type.target)
    with builder.goto_entry_block():
        room = builder.alloca(ir.ArrayType(I8, size))
    room.align = _STACK_ALIGNMENT
    return bounds.narrowed(builder, bounds.pointer_to(builder, builder.bitcast(room, ADDRESS)), size)


def _add_bounds(context: Any, builder: IrBuilder, given: Pointer, wanted: Pointer, address: Value) -> Value:
    if not given.can_convert_to(context, wanted):
        raise TypeError(f"a {given} was given for a {wanted}")
    return bounds.pointer_to(builder, address)


def _unbox(kind: Pointer, array: Value, unboxing: Any) -> Any:
    """A kernel's argument is the first byte of the NumPy array that it was given, which the caller holds."""
    address, failed = array_data(unboxing, array)
    with unboxing.builder.if_then(failed, likely=False):
        unboxing.pyapi.err_set_string("PyExc_TypeError", "expected a NumPy array")
    return NativeValue(address, is_error=failed)


def _on_pointers(function: Any, lower: Any, signature: Any, *rest: Any) -> None:
    """Define a function whose first argument is any pointer, and whose others have the types in `rest`."""

    def resolve(first: Any, *others: Any) -> Any:
        return signature(first, *others) if isinstance(first, Pointer) else None

    declare_call(function, resolve)
    lower_builtin(function, Pointer, *rest)(lower)


declare_attributes(Pointer, _field_type)
lower_getattr_generic(Pointer)(_get_field)
lower_setattr_generic(Pointer)(_set_field)
lower_cast(Pointer, Pointer)(_add_bounds)
unbox(Pointer)(_unbox)
_INDEX = types.int64
_on_pointers(operator.getitem, _get_item, lambda p, i: numba_type(p.target)(p, _INDEX), _INDEX)
_on_pointers(operator.setitem, _set_item, lambda p, i, value: types.none(p, _INDEX, value), _INDEX, types.Any)
_on_pointers(operator.add, _add, lambda p, i: p(p, _INDEX), _INDEX)
_on_pointers(operator.sub, _subtract, lambda p, start: _INDEX(p, p), Pointer)
_on_pointers(shift, _shift, lambda p, i: p(p, _INDEX), _INDEX)
_on_pointers(copy, _copy, types.none, Pointer)
_on_pointers(prefetch, _prefetch, types.none)
_on_pointers(take_ticket, _take_ticket, types.int64)
typeof_impl.register(StructClass)(lambda struct, context: types.TypeRef(Pointer(struct)))
declare_call(local, lambda struct: struct.instance_type(struct))
lower_builtin(local, types.TypeRef)(_local)
declare_call(view, lambda struct, address: struct.instance_type(struct, address))
lower_builtin(view, types.TypeRef, types.Any)(_view)
declare_call(call_address, lambda function, first, *rest: _INDEX(_INDEX, first, _INDEX, _INDEX))
lower_builtin(call_address, _INDEX, Pointer, _INDEX, _INDEX)(_call_address)


S = TypeVar("S")
FINISHED = -1 << 40


class _Numbers(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self, state: Any, step: Any) -> None:
        super().__init__(f"Numbers[{step.__module__}.{step.__name__}]", types.int64)
        self.state = state
        self.step = step


def numbers_from(struct: type[S], step: Callable[[S], int]) -> Callable[[S], Iterator[int]]:
    """Make a function with which a kernel loops over what the kernel `step` returns, until that is FINISHED.

    The struct holds the loop's state. One of Numba's generators would allocate.
    """
    state = numba_type(struct)
    numbers = _Numbers(state, step)

    def iterate(_: S) -> Iterator[int]:
        raise TypeError("only a kernel can call this")

    declare_call(iterate, lambda _: numbers(state))
    lower_builtin(iterate, state)(lambda context, builder, signature, values: values[0])
    return iterate


register_model(_Numbers)(lambda manager, numbers: models.PrimitiveModel(manager, numbers, POINTER))
lower_iteration(_Numbers, FINISHED)
