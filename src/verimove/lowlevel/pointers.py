"""Structs and rows inside kernels: plain loads and stores, with no reference counts."""

import operator
from typing import Any, TypeVar

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing import templates
from numba.extending import NativeValue, lower_builtin, typeof_impl, unbox

from verimove.lowlevel.primitives import (
    ADDRESS,
    F32X4,
    I8,
    I32,
    I64,
    Builder,
    Pointer,
    Value,
    call,
    is_struct,
    numba_type,
    rule,
)
from verimove.lowlevel.structs import Elsewhere, Inline, Ptr, StructClass, Vec, dtype_of, unwrap

T = TypeVar("T")
_NUMPY_MAX_DIMENSIONS = 64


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
    return context.get_value_type(numba_type(annotation))


def _lanes(builder: Builder, vector: Value, count: int) -> Value:
    """Cut or pad a vector to `count` lanes. A new lane is zero."""
    picks = ir.Constant(ir.VectorType(I32, count), list(range(count)))
    return builder.shuffle_vector(vector, ir.Constant(vector.type, None), picks)


def _load(context: Any, builder: Builder, address: Value, annotation: Any) -> Value:
    if _is_held_by_address(annotation):
        return address
    kind, _ = unwrap(annotation)
    value = builder.load(builder.bitcast(address, _stored_type(context, annotation).as_pointer()), align=1)
    if kind is int:
        return (builder.zext if dtype_of(annotation).kind == "u" else builder.sext)(value, I64)
    if kind is bool:
        return builder.icmp_unsigned("!=", value, I8(0))
    return _lanes(builder, value, F32X4.count) if kind is Vec else value


def _store(context: Any, builder: Builder, address: Value, annotation: Any, value: Value, given: Any) -> None:
    kind, _ = unwrap(annotation)
    if annotation is float and given != types.float32:
        raise TypeError(f"a binary32 field was given a {given}: wrap its constants in f32()")
    value = context.cast(builder, value, given, numba_type(annotation))
    if _is_held_by_address(annotation):
        size = I64(dtype_of(annotation).itemsize)
        volatile = ir.IntType(1)(0)
        call(builder, "llvm.memcpy.inline.p0.p0.i64", ir.VoidType(), address, value, size, volatile)
        return
    stored = _stored_type(context, annotation)
    if kind in (int, bool):
        value = (builder.trunc if kind is int else builder.zext)(value, stored)
    elif kind is Vec:
        value = _lanes(builder, value, stored.count)
    builder.store(value, builder.bitcast(address, stored.as_pointer()), align=1)


def _field(builder: Builder, pointer: Pointer, address: Value, name: str) -> tuple[Value, Any]:
    offset = pointer.target.dtype.fields[name][1]
    return builder.gep(address, [I64(offset)], inbounds=True), pointer.target.__annotations__[name]


def _element(builder: Builder, pointer: Pointer, address: Value, index: Value) -> Value:
    return builder.gep(address, [builder.mul(index, I64(dtype_of(pointer.target).itemsize))], inbounds=True)


class _Fields(templates.AttributeTemplate):  # type: ignore[misc]
    key = Pointer

    def generic_resolve(self, pointer: Pointer, name: str) -> Any:
        fields = pointer.target.__annotations__ if is_struct(pointer.target) else {}
        return numba_type(fields[name]) if name in fields else None


def _get_field(context: Any, builder: Builder, pointer: Pointer, address: Value, name: str) -> Value:
    return _load(context, builder, *_field(builder, pointer, address, name))


def _set_field(context: Any, builder: Builder, signature: Any, values: list[Value], name: str) -> None:
    pointer, given = signature.args
    _store(context, builder, *_field(builder, pointer, values[0], name), values[1], given)


def _get_item(context: Any, builder: Builder, signature: Any, values: list[Value]) -> Value:
    pointer = signature.args[0]
    return _load(context, builder, _element(builder, pointer, *values), pointer.target)


def _set_item(context: Any, builder: Builder, signature: Any, values: list[Value]) -> Value:
    pointer, _, given = signature.args
    _store(context, builder, _element(builder, pointer, *values[:2]), pointer.target, values[2], given)
    return context.get_dummy_value()


def _copy(context: Any, builder: Builder, signature: Any, values: list[Value]) -> Value:
    _store(context, builder, values[0], signature.args[0].target, values[1], signature.args[1])
    return context.get_dummy_value()


def _advance(context: Any, builder: Builder, signature: Any, values: list[Value]) -> Value:
    return _element(builder, signature.args[0], *values)


def _between(context: Any, builder: Builder, signature: Any, values: list[Value]) -> Value:
    size = builder.sub(*(builder.ptrtoint(value, I64) for value in values))
    return builder.udiv(size, I64(dtype_of(signature.args[0].target).itemsize))


def _shift(context: Any, builder: Builder, signature: Any, values: list[Value]) -> Value:
    return builder.gep(values[0], [values[1]])


def _prefetch(context: Any, builder: Builder, signature: Any, values: list[Value]) -> Value:
    read = I32(0)
    keep = I32(3)
    data = I32(1)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), values[0], read, keep, data)
    return context.get_dummy_value()


def _take_ticket(context: Any, builder: Builder, signature: Any, values: list[Value]) -> Value:
    counter = builder.bitcast(values[0], I32.as_pointer())
    return builder.sext(builder.atomic_rmw("add", counter, I32(1), "monotonic"), I64)


def _call_address(context: Any, builder: Builder, signature: Any, values: list[Value]) -> Value:
    function = builder.inttoptr(values[0], ir.FunctionType(I64, [ADDRESS, I64, I64]).as_pointer())
    return builder.call(function, values[1:])


def _view(context: Any, builder: Builder, signature: Any, values: list[Value]) -> Value:
    return values[1] if isinstance(signature.args[1], Pointer) else builder.inttoptr(values[1], ADDRESS)


def _local(context: Any, builder: Builder, signature: Any, values: list[Value]) -> Value:
    with builder.goto_entry_block():
        room = builder.alloca(ir.ArrayType(I8, signature.return_type.target.dtype.itemsize))
    room.align = 16
    return builder.bitcast(room, ADDRESS)


def _unbox(pointer: Pointer, array: Value, c: Any) -> Any:
    """A kernel's argument is the first byte of the NumPy array that it was given, which the caller holds."""
    header = types.Array(types.uint8, _NUMPY_MAX_DIMENSIONS, "A")
    room = c.builder.alloca(c.context.get_value_type(header))
    status = call(c.builder, "numba_adapt_ndarray", I32, array, c.builder.bitcast(room, ADDRESS))
    failed = cgutils.is_not_null(c.builder, status)
    with cgutils.if_unlikely(c.builder, failed):
        c.pyapi.err_set_string("PyExc_TypeError", "expected a NumPy array")
    return NativeValue(c.context.make_array(header)(c.context, c.builder, ref=room).data, is_error=failed)


def _on_pointers(function: Any, lower: Any, signature: Any, *rest: Any) -> None:
    rule(function, lambda first, *others: signature(first, *others) if isinstance(first, Pointer) else None)
    lower_builtin(function, Pointer, *rest)(lower)


templates.infer_getattr(_Fields)
lower_getattr_generic(Pointer)(_get_field)
lower_setattr_generic(Pointer)(_set_field)
unbox(Pointer)(_unbox)
_INDEX = types.int64
_on_pointers(operator.getitem, _get_item, lambda p, i: numba_type(p.target)(p, _INDEX), _INDEX)
_on_pointers(operator.setitem, _set_item, lambda p, i, value: types.none(p, _INDEX, value), _INDEX, types.Any)
_on_pointers(operator.add, _advance, lambda p, i: p(p, _INDEX), _INDEX)
_on_pointers(operator.sub, _between, lambda p, start: _INDEX(p, p), Pointer)
_on_pointers(shift, _shift, lambda p, i: p(p, _INDEX), _INDEX)
_on_pointers(copy, _copy, types.none, Pointer)
_on_pointers(prefetch, _prefetch, types.none)
_on_pointers(take_ticket, _take_ticket, types.int64)
typeof_impl.register(StructClass)(lambda struct, context: types.TypeRef(Pointer(struct)))
rule(local, lambda struct: struct.instance_type(struct))
lower_builtin(local, types.TypeRef)(_local)
rule(view, lambda struct, address: struct.instance_type(struct, address))
lower_builtin(view, types.TypeRef, types.Any)(_view)
rule(call_address, lambda function, first, *rest: _INDEX(_INDEX, first, _INDEX, _INDEX))
lower_builtin(call_address, _INDEX, Pointer, _INDEX, _INDEX)(_call_address)
