"""One instruction. The engine repeats it, and a probe looks at the machine before and after each."""

from verimove.compiled import inline
from verimove.lowlevel.pointers import call_address, view
from verimove.lowlevel.structs import Int16, Int64, Ptr, Struct, Word
from verimove.qvm.interpreter.arithmetic import binary, holds, is_unary, unary
from verimove.qvm.interpreter.program import SMALLEST_CALLING_FRAME, Instruction, Program
from verimove.qvm.machine import ENTRY_FRAME, FIRST_ARGUMENT, SYSTEM_CALL_STEPS, Kind, Machine
from verimove.qvm.module import MAX_OPERANDS, MAX_STACK_BYTES
from verimove.qvm.opcodes import Op

RUNNING, RETURNED, FAULTED, FULL = range(4)  # after FULL, give the thread a larger stack and go on
SMALL_STACK = 1024
LARGEST_STACK = (MAX_STACK_BYTES // SMALLEST_CALLING_FRAME + 2) * (MAX_OPERANDS + 1)
_OUTSIDE = -1  # where the first function returns to


class Thread(Struct):
    """Under each function's operands on `stack` lies the number of the CALL that it returns to."""

    code: Ptr[Instruction]
    length: Int64
    stack: Ptr[int]
    room: Int64
    top: Int64  # the index of the last value
    at: Int64  # the next instruction
    pointer: Int64  # the module's stack pointer
    lowest: Int64  # that it may be


class _Half(Struct):
    value: Int16


@inline
def load(machine: Machine, address: int, size: int) -> int:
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
    """The bytes that a load or store reaches."""
    return 1 if op == Op.LOAD1 or op == Op.STORE1 else 2 if op == Op.LOAD2 or op == Op.STORE2 else 4


@inline
def is_function(thread: Thread, target: int) -> bool:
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
def _fail(machine: Machine, thread: Thread, kind: int, detail: int) -> int:
    machine.fault = kind
    machine.instruction = thread.at
    machine.detail = detail
    return FAULTED


@inline
def _charge(machine: Machine, thread: Thread, steps: int) -> int:
    machine.steps -= steps
    return _fail(machine, thread, Kind.STEP_BUDGET, 0) if machine.steps < 0 else RUNNING


@inline
def advance(machine: Machine, thread: Thread) -> int:
    if thread.at + 1 == thread.code[thread.at].end:
        return _fail(machine, thread, Kind.WILD_JUMP, thread.at + 1)
    thread.at += 1
    return RUNNING


@inline
def _jump(machine: Machine, thread: Thread, target: int, depth: int) -> int:
    here = thread.code[thread.at]
    if not here.first < target < here.end or thread.code[target].depth != depth:
        return _fail(machine, thread, Kind.WILD_JUMP, target)
    if target <= thread.at and _charge(machine, thread, thread.at - target + 1) == FAULTED:
        return FAULTED
    thread.at = target
    return RUNNING


@inline
def _enter(machine: Machine, here: Instruction, thread: Thread) -> int:
    if thread.pointer - here.operand < thread.lowest:
        return _fail(machine, thread, Kind.STACK_OVERFLOW, 0)
    if thread.top + MAX_OPERANDS >= thread.room:
        return FULL
    thread.pointer -= here.operand
    return _charge(machine, thread, here.end - here.first)


@inline
def _leave(here: Instruction, thread: Thread) -> int:
    result = _pop(thread)
    thread.at = _pop(thread)
    thread.pointer += here.operand
    _push(thread, result)
    return RETURNED if thread.at == _OUTSIDE else RUNNING


@inline
def _call(machine: Machine, thread: Thread, target: int) -> int:
    if not is_function(thread, target):
        return _fail(machine, thread, Kind.WILD_CALL, target)
    _push(thread, thread.at)
    thread.at = target
    return RUNNING


@inline
def _call_host(machine: Machine, thread: Thread, number: int) -> int:
    _push(thread, call_address(machine.host, machine, number, thread.pointer + FIRST_ARGUMENT))
    if machine.fault:
        machine.instruction = thread.at
        return FAULTED
    return _charge(machine, thread, SYSTEM_CALL_STEPS)


@inline
def _copy_block(machine: Machine, thread: Thread, size: int) -> int:
    source = _pop(thread) & machine.mask
    target = _pop(thread) & machine.mask
    if size < 0 or max(source, target) + size > machine.mask + 1:
        return _fail(machine, thread, Kind.OUTSIDE_MEMORY, 0)
    if _charge(machine, thread, size) == FAULTED:
        return FAULTED
    memory = machine.memory
    for count in range(size):
        offset = count if target < source else size - 1 - count
        memory[target + offset] = memory[source + offset]
    return RUNNING


@inline
def begin(machine: Machine, program: Program, thread: Thread, entry: int, stack: Ptr[int]) -> None:
    """`stack` has room for SMALL_STACK words."""
    thread.code = program.code
    thread.length = program.length
    thread.stack = stack
    thread.room = SMALL_STACK
    thread.top = 0
    thread.at = entry
    thread.pointer = machine.mask + 1 - ENTRY_FRAME
    thread.lowest = machine.mask + 1 - program.stack_bytes
    stack[0] = _OUTSIDE


@inline
def execute(machine: Machine, thread: Thread) -> int:
    here = thread.code[thread.at]
    op = here.op
    status = RUNNING
    if here.fault:
        return _fail(machine, thread, here.fault, 0)
    if op == Op.CONST:
        _push(thread, here.operand)
    elif op == Op.LOCAL:
        _push(thread, thread.pointer + here.operand)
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
        _store(machine, thread.pointer + here.operand, 4, _pop(thread))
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
            if holds(op, a, b):
                return _jump(machine, thread, here.operand, here.depth - 2)
        elif op <= Op.STORE4:
            _store(machine, a, width(op), b)
        elif Op.DIVI <= op <= Op.MODU and b == 0:
            return _fail(machine, thread, Kind.DIVISION_BY_ZERO, 0)
        else:
            _push(thread, binary(op, a, b))
    return advance(machine, thread) if status == RUNNING else status
