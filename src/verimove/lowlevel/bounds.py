"""A kernel's pointers in LLVM IR, and the debug mode that checks their bounds: `NUMBA_BOUNDSCHECK=1`.

A pointer is normally a bare address. In the debug mode it also carries the start and end of the memory that
it may reach. An access outside them prints the kernel's file and line, and aborts the process.

- A pointer into a NumPy array may reach all the memory of the array that owns it.
- A pointer from `local` may reach that struct, and one into an `Inline` array may reach that array.
- A pointer in a struct's field is stored as a bare address. Its bounds are looked up when it is loaded, in a
  table of the addresses that `address_of` has given out. Any other address is not checked.
"""

import os
import weakref

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir

from verimove.arguments import Array
from verimove.lowlevel.numba_internals import IrBuilder, Value, call, line_being_lowered

CHECK_BOUNDS = os.environ.get("NUMBA_BOUNDSCHECK", "0") not in ("", "0")

_I8 = ir.IntType(8)
_I64 = ir.IntType(64)
ADDRESS = _I8.as_pointer()
POINTER = ir.LiteralStructType([ADDRESS, _I64, _I64]) if CHECK_BOUNDS else ADDRESS
_START = 1
_END = 2
_NO_END = 2**63 - 1

_TABLE_SYMBOL = "verimove_bounds"
_TABLE_ROWS = 65_521  # a prime. An address has one row, and takes it from any other
_table = np.zeros((_TABLE_ROWS if CHECK_BOUNDS else 0, 3), np.int64)  # address, start and end
_listed: dict[int, set[int]] = {}  # the addresses in the table, by the id of the array that owns them
llvm.add_symbol(_TABLE_SYMBOL, _table.ctypes.data)


def address_of(array: Array) -> int:
    """The address of an array's first byte, to store in a struct. The caller must keep the array alive."""
    address: int = array.ctypes.data
    if CHECK_BOUNDS:
        _list(address, array)
    return address


def _list(address: int, owner: Array) -> None:
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    if id(owner) not in _listed:
        _listed[id(owner)] = set()
        weakref.finalize(owner, _forget, id(owner))
    _listed[id(owner)].add(address)
    row = _table[address % _TABLE_ROWS]
    start, end = np.lib.array_utils.byte_bounds(owner)
    if row[0] != address or start < row[_START] or end > row[_END]:  # two owners may wrap one buffer
        row[0] = 0  # another thread's kernel may be reading it
        row[_START:] = start, end
        row[0] = address


def _forget(owner: int) -> None:
    for address in _listed.pop(owner):
        _table[address % _TABLE_ROWS, 0] = 0


def _pointer(b: IrBuilder, *parts: Value) -> Value:
    pointer = ir.Constant(POINTER, None)
    for index, part in enumerate(parts):
        pointer = b.insert_value(pointer, part, index)
    return pointer


def pointer_to(b: IrBuilder, address: Value) -> Value:
    """The pointer to a bare address, with the bounds that the table has for it."""
    if not CHECK_BOUNDS:
        return address
    table = b.module.globals.get(_TABLE_SYMBOL) or ir.GlobalVariable(b.module, _I64, _TABLE_SYMBOL)
    number = b.ptrtoint(address, _I64)
    row = b.gep(table, [b.mul(b.urem(number, _I64(_TABLE_ROWS)), _I64(3))])
    listed, start, end = (b.load(b.gep(row, [_I64(column)])) for column in range(3))
    found = b.icmp_signed("==", listed, number)
    return _pointer(b, address, b.select(found, start, _I64(0)), b.select(found, end, _I64(_NO_END)))


def bare(b: IrBuilder, pointer: Value) -> Value:
    """A pointer's address, unchecked."""
    return b.extract_value(pointer, 0) if CHECK_BOUNDS else pointer


def moved(b: IrBuilder, pointer: Value, size: Value, inbounds: bool = True) -> Value:
    """The pointer `size` bytes further on. `inbounds` promises LLVM that it stays in one allocation."""
    if not CHECK_BOUNDS:
        return b.gep(pointer, [size], inbounds=inbounds)
    return b.insert_value(pointer, b.gep(bare(b, pointer), [size]), 0)


def narrowed(b: IrBuilder, pointer: Value, size: int) -> Value:
    """The same pointer, but it may reach only its next `size` bytes."""
    if not CHECK_BOUNDS:
        return pointer
    first = b.ptrtoint(bare(b, pointer), _I64)
    start = call(b, "llvm.smax.i64", _I64, b.extract_value(pointer, _START), first)
    end = call(b, "llvm.smin.i64", _I64, b.extract_value(pointer, _END), b.add(first, _I64(size)))
    return _pointer(b, bare(b, pointer), start, end)


def checked(b: IrBuilder, pointer: Value, size: int) -> Value:
    """A pointer's address, for a load or store of `size` bytes."""
    if CHECK_BOUNDS:
        message = _text(b.module, f"a kernel's access is out of bounds, at {line_being_lowered()}")
        b.call(_checker(b.module), [pointer, _I64(size), b.bitcast(message, ADDRESS)])
    return bare(b, pointer)


def _text(module: ir.Module, text: str) -> Value:
    if text not in module.globals:
        data = bytearray(text.encode(errors="replace") + b"\0")
        constant = ir.GlobalVariable(module, ir.ArrayType(_I8, len(data)), text)
        constant.initializer = constant.value_type(data)
        constant.linkage = "private"
    return module.globals[text]


def _checker(module: ir.Module) -> Value:
    """The function that aborts with its message. An exception could not cross a `call_address`."""
    name = "verimove_check_bounds"
    if name in module.globals:
        return module.globals[name]
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [POINTER, _I64, ADDRESS]), name)
    function.linkage = "linkonce_odr"
    function.attributes.add("noinline")
    pointer, size, message = function.args
    b = ir.IRBuilder(function.append_basic_block())
    first = b.ptrtoint(bare(b, pointer), _I64)
    too_low = b.icmp_signed("<", first, b.extract_value(pointer, _START))
    too_high = b.icmp_signed(">", first, b.sub(b.extract_value(pointer, _END), size))
    with b.if_then(b.or_(too_low, too_high), likely=False):
        call(b, "Py_FatalError", ir.VoidType(), message)
    b.ret_void()
    return function
