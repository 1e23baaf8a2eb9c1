"""A module's code as one table, with the faults that do not depend on any value."""

import weakref

import numpy as np

from verimove.arguments import Array
from verimove.lowlevel.structs import Int64, Ptr, Struct, UInt8
from verimove.qvm.machine import Kind
from verimove.qvm.module import MAX_OPERANDS, Module
from verimove.qvm.opcodes import LEAVES, TAKES, Op

SMALLEST_CALLING_FRAME = 8

_programs: weakref.WeakKeyDictionary[Module, tuple[Array, Array]] = weakref.WeakKeyDictionary()


class Instruction(Struct):
    op: UInt8
    fault: UInt8  # the Kind that reaching it raises
    operand: int
    depth: int
    first: int  # its function's ENTER
    end: int  # the instruction after its function's last


class Program(Struct):
    code: Ptr[Instruction]
    length: Int64
    stack_bytes: Int64


def program_of(module: Module) -> Array:
    """One `Program`, whose code lives as long as the module."""
    if module not in _programs:
        code = _tabulate(module)
        _programs.setdefault(
            module, (np.array([(code.ctypes.data, len(code), module.stack_bytes)], Program.dtype), code)
        )
    return _programs[module][0]


def _tabulate(module: Module) -> Array:
    ops = module.ops
    operands = module.operands
    depths = module.depths
    function = np.cumsum(ops == Op.ENTER) - 1
    code = np.zeros(len(ops), Instruction.dtype)
    code["op"] = ops
    code["operand"] = operands
    code["depth"] = depths
    code["first"] = module.functions[function]
    code["end"] = np.append(module.functions[1:], len(ops))[function]
    frame = operands[code["first"]]
    left = depths - TAKES[ops]
    faults = {
        Kind.OPERAND_STACK: (left < 0) | (left + LEAVES[ops] > MAX_OPERANDS) | (ops == Op.LEAVE) & (left > 0),
        Kind.UNDEFINED_INSTRUCTION: ops == Op.UNDEF,
        Kind.BAD_FRAME: (ops == Op.ENTER) & ((frame < 0) | (frame % 4 != 0))
        | (ops == Op.LEAVE) & (operands != frame)
        | (ops == Op.CALL) & (frame < SMALLEST_CALLING_FRAME),
    }
    code["fault"] = np.select(list(faults.values()), list(faults))
    return code
