"""The interpreter's loop, which does the job of id's `VM_CallInterpreted` by the rules in docs/bytecode.md.

`execute` runs one instruction. `run` repeats it, and tools that watch a module call it from their own loops.
"""

import weakref
from typing import Annotated

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry, inline
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.pointers import call_address, local, view
from verimove.lowlevel.structs import Inline, Int16, Int64, Ptr, Struct, UInt8, Word
from verimove.qvm.interpreter.arithmetic import binary, branch_taken, is_unary, unary
from verimove.qvm.machine import ENTRY_FRAME, FIRST_ARGUMENT, SYSTEM_CALL_STEPS, FaultKind, Machine
from verimove.qvm.module import MAX_OPERANDS, MAX_STACK_BYTES, Module
from verimove.qvm.opcodes import POPS, PUSHES, Op

# The status after an instruction. After STACK_FULL, give the thread a larger operand stack and go on.
RUNNING, RETURNED, FAULTED, STACK_FULL = range(4)

_SMALLEST_CALLING_FRAME = 8
_NO_CALLER = -1  # the return address of the outermost function
SMALL_STACK = 1024  # words of operand stack, which are nearly always enough
LARGEST_STACK = (MAX_STACK_BYTES // _SMALLEST_CALLING_FRAME + 2) * (MAX_OPERANDS + 1)

_tables: weakref.WeakKeyDictionary[Module, tuple[Array, Array]] = weakref.WeakKeyDictionary()


class Instruction(Struct):
    """A decoded instruction, with what is known of it before it runs."""

    op: UInt8
    fault: UInt8  # the FaultKind that reaching it always causes, if any
    operand: int
    depth: int  # of the operand stack before it
    first: int  # its function's ENTER
    end: int  # the instruction after its function's last


class CodeTable(Struct):
    """A module's code, as the interpreter reads it."""

    code: Ptr[Instruction]
    length: Int64
    stack_bytes: Int64


def code_table(module: Module) -> Array:
    """An array of one `CodeTable`, whose code lives as long as the module."""
    if module not in _tables:
        code = _tabulate(module)
        table = np.array([(address_of(code), len(code), module.stack_bytes)], CodeTable.dtype)
        _tables.setdefault(module, (table, code))  # another thread may have been first
    return _tables[module][0]


def _tabulate(module: Module) -> Array:
    """Make the `Instruction`s, and find the faults that do not depend on any value."""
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
    left = depths - POPS[ops]
    too_deep = left + PUSHES[ops] > MAX_OPERANDS
    bad_enter = (ops == Op.ENTER) & ((frame < 0) | (frame % 4 != 0))
    bad_leave = (ops == Op.LEAVE) & (operands != frame)
    bad_call = (ops == Op.CALL) & (frame < _SMALLEST_CALLING_FRAME)
    faults = {  # the first that applies wins
        FaultKind.OPERAND_STACK: (left < 0) | too_deep | ((ops == Op.LEAVE) & (left > 0)),
        FaultKind.UNDEFINED_INSTRUCTION: ops == Op.UNDEF,
        FaultKind.BAD_FRAME: bad_enter | bad_leave | bad_call,
    }
    code["fault"] = np.select(list(faults.values()), list(faults))
    return code


class Thread(Struct):
    """The interpreter's registers during one call from outside.

    `stack` is the operand stack (id's `opStack`). Under each function's operands lies its return address,
    which is the number of its CALL. The program stack, which holds the frames, is in the module's memory.
    """

    code: Ptr[Instruction]
    length: Int64  # of `code`
    stack: Ptr[int]
    room: Int64  # how many words `stack` can hold
    top: Int64  # the index of its last value
    pc: Int64  # the program counter
    stack_pointer: Int64  # the program stack's pointer (id's `programStack`)
    lowest: Int64  # the least value that `stack_pointer` may have


class _Half(Struct):
    value: Int16


@inline
def load(machine: Machine, address: int, size: int) -> int:
    """Load `size` bytes from a masked address. One or two bytes are extended with zeros."""
    place = machine.memory + (address & machine.mask)
    if size == 4:
        return view(Word, place).value
    return view(_Half, place).value & 0xFFFF if size == 2 else place[0]


@inline
def _store(machine: Machine, address: int, size: int, value: int) -> None:
    place = machine.memory + (address & machine.mask)
    if size == 4:
        view(Word, place).value = value
    elif size == 2:
        view(_Half, place).value = value
    else:
        place[0] = value


@inline
def width(op: int) -> int:
    """How many bytes a load or store reaches."""
    if op == Op.LOAD1 or op == Op.STORE1:
        return 1
    return 2 if op == Op.LOAD2 or op == Op.STORE2 else 4


@inline
def is_function(thread: Thread, target: int) -> bool:
    """Whether a function starts at the instruction `target`."""
    return 0 <= target < thread.length and thread.code[target].op == Op.ENTER


@inline
def _push(thread: Thread, value: int) -> None:
    thread.top += 1
    thread.stack[thread.top] = value


@inline
def _pop(thread: Thread) -> int:
    thread.top -= 1
    return thread.stack[thread.top + 1]


@inline
def _fault(machine: Machine, thread: Thread, kind: int, detail: int) -> int:
    machine.fault = kind
    machine.instruction = thread.pc
    machine.detail = detail
    return FAULTED


@inline
def _charge(machine: Machine, thread: Thread, steps: int) -> int:
    """Take `steps` from the step budget."""
    machine.steps -= steps
    return _fault(machine, thread, FaultKind.STEP_BUDGET, 0) if machine.steps < 0 else RUNNING


@inline
def advance(machine: Machine, thread: Thread) -> int:
    """Go on to the next instruction, which must be in the same function."""
    if thread.pc + 1 == thread.code[thread.pc].end:
        return _fault(machine, thread, FaultKind.WILD_JUMP, thread.pc + 1)
    thread.pc += 1
    return RUNNING


@inline
def _jump(machine: Machine, thread: Thread, target: int, depth: int) -> int:
    """Jump with `depth` operands on the stack. A backward jump is charged for the code that it may repeat."""
    here = thread.code[thread.pc]
    if not here.first < target < here.end or thread.code[target].depth != depth:
        return _fault(machine, thread, FaultKind.WILD_JUMP, target)
    if target <= thread.pc and _charge(machine, thread, thread.pc - target + 1) == FAULTED:
        return FAULTED
    thread.pc = target
    return RUNNING


@inline
def _enter(machine: Machine, here: Instruction, thread: Thread) -> int:
    if thread.stack_pointer - here.operand < thread.lowest:
        return _fault(machine, thread, FaultKind.STACK_OVERFLOW, 0)
    if thread.top + MAX_OPERANDS >= thread.room:
        return STACK_FULL
    thread.stack_pointer -= here.operand
    return _charge(machine, thread, here.end - here.first)


@inline
def _leave(here: Instruction, thread: Thread) -> int:
    result = _pop(thread)
    thread.pc = _pop(thread)
    thread.stack_pointer += here.operand
    _push(thread, result)
    return RETURNED if thread.pc == _NO_CALLER else RUNNING


@inline
def _call(machine: Machine, thread: Thread, target: int) -> int:
    if not is_function(thread, target):
        return _fault(machine, thread, FaultKind.WILD_CALL, target)
    _push(thread, thread.pc)
    thread.pc = target
    return RUNNING


@inline
def _call_host(machine: Machine, thread: Thread, number: int) -> int:
    _push(thread, call_address(machine.host, machine, number, thread.stack_pointer + FIRST_ARGUMENT))
    if machine.fault:
        machine.instruction = thread.pc
        return FAULTED
    return _charge(machine, thread, SYSTEM_CALL_STEPS)


@inline
def _copy_block(machine: Machine, thread: Thread, size: int) -> int:
    source = _pop(thread) & machine.mask
    target = _pop(thread) & machine.mask
    if size < 0 or max(source, target) + size > machine.mask + 1:
        return _fault(machine, thread, FaultKind.OUTSIDE_MEMORY, 0)
    if _charge(machine, thread, size) == FAULTED:
        return FAULTED
    memory = machine.memory
    for count in range(size):
        offset = count if target < source else size - 1 - count
        memory[target + offset] = memory[source + offset]
    return RUNNING


@inline
def begin(machine: Machine, program: CodeTable, thread: Thread, entry: int, stack: Ptr[int]) -> None:
    """Make `thread` ready to call `entry`. `stack` has room for SMALL_STACK words."""
    thread.code = program.code
    thread.length = program.length
    thread.stack = stack
    thread.room = SMALL_STACK
    thread.top = 0
    thread.pc = entry
    thread.stack_pointer = machine.mask + 1 - ENTRY_FRAME
    thread.lowest = machine.mask + 1 - program.stack_bytes
    stack[0] = _NO_CALLER


@inline
def execute(machine: Machine, thread: Thread) -> int:
    """Run the instruction at the program counter, and return the status."""
    here = thread.code[thread.pc]
    op = here.op
    status = RUNNING
    if here.fault:
        return _fault(machine, thread, here.fault, 0)
    if op == Op.CONST:
        _push(thread, here.operand)
    elif op == Op.LOCAL:
        _push(thread, thread.stack_pointer + here.operand)
    elif op == Op.PUSH:
        _push(thread, 0)
    elif op == Op.POP:
        _pop(thread)
    elif op == Op.IGNORE or op == Op.BREAK:
        pass
    elif op == Op.ENTER:
        status = _enter(machine, here, thread)
    elif op == Op.LEAVE:
        status = _leave(here, thread)
    elif op == Op.CALL:
        target = _pop(thread)
        if target >= 0:
            return _call(machine, thread, target)
        status = _call_host(machine, thread, ~target)
    elif op == Op.JUMP:
        return _jump(machine, thread, _pop(thread), here.depth - 1)
    elif op == Op.ARG:
        _store(machine, thread.stack_pointer + here.operand, 4, _pop(thread))
    elif op == Op.BLOCK_COPY:
        status = _copy_block(machine, thread, here.operand)
    elif op == Op.LOAD1 or op == Op.LOAD2 or op == Op.LOAD4:
        _push(thread, load(machine, _pop(thread), width(op)))
    elif is_unary(op):
        _push(thread, unary(op, _pop(thread)))
    else:
        b = _pop(thread)
        a = _pop(thread)
        if op <= Op.GEF:
            if branch_taken(op, a, b):
                return _jump(machine, thread, here.operand, here.depth - 2)
        elif op <= Op.STORE4:
            _store(machine, a, width(op), b)
        elif Op.DIVI <= op <= Op.MODU and b == 0:
            return _fault(machine, thread, FaultKind.DIVISION_BY_ZERO, 0)
        else:
            _push(thread, binary(op, a, b))
    return advance(machine, thread) if status == RUNNING else status


class _Stack(Struct):
    words: Annotated[Ptr[int], Inline(SMALL_STACK)]


class Interpreter:
    """The interpreter as an `ExecutionEngine`."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._table = code_table(module)

    def __reduce__(self) -> tuple[object, ...]:
        """The table holds an address, so a copy makes its own."""
        return Interpreter, (self._module,)

    def prepare(self, entry: int) -> tuple[int, int]:
        """The same function and table serve every entry."""
        return run.address, address_of(self._table)


@inline
def _run_until_stopped(machine: Machine, thread: Thread) -> int:
    status = RUNNING
    while status == RUNNING:
        status = execute(machine, thread)
    return status


@entry("the interpreter")
def run(machine: Machine, program: int, entry: int) -> int:
    """Call `entry`, with the `CodeTable` at the address `program`."""
    thread = local(Thread)
    begin(machine, view(CodeTable, program), thread, entry, local(_Stack).words)
    if _run_until_stopped(machine, thread) != STACK_FULL:
        return 0 if machine.fault else thread.stack[thread.top]
    # The worst case is too large for the native stack, and too rare to allocate for on each call.
    large = np.empty(LARGEST_STACK, np.int32)
    for index in range(thread.top + 1):
        large[index] = thread.stack[index]
    thread.stack = view(_Stack, large.ctypes.data).words
    thread.room = LARGEST_STACK
    _run_until_stopped(machine, thread)
    result = int(large[thread.top])  # Numba frees an array after its last use, so this must be one
    return 0 if machine.fault else result
