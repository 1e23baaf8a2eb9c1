"""The interpreter's steps under a probe: checked beforehand, logged afterwards, and paused for Python."""

from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.structs import Int16, Int64, Ptr, Struct, UInt8
from verimove.qvm.interpreter.arithmetic import is_unary
from verimove.qvm.interpreter.program import Instruction, Program
from verimove.qvm.interpreter.step import (
    FAULTED,
    FULL,
    RUNNING,
    Thread,
    advance,
    begin,
    execute,
    is_function,
    load,
    width,
)
from verimove.qvm.machine import FIRST_ARGUMENT, Machine
from verimove.qvm.opcodes import Op

# Why `observe` came back, beside the reasons of `step`.
STOPPED, LOG_FULL, CALLING, ENTERED, LEFT, UNSUPPLIED, NOT_FINITE = range(FULL + 1, FULL + 8)
AS_LOADED, SUPPLIED, UNKNOWN = range(3)  # a byte's state
# a function's marks
FOLLOW = 1
WATCH = 2
STORE, UNKNOWN_STORE, CALL, ARGUMENT, RETURN = range(5)  # an event's kind
_EVENTS_OF_A_CALL = 64  # ARG's offset is one byte
_EXPONENT = 0x7F800000


class Event(Struct):
    """A CALL has the target as its value and the stack pointer as its address, and its ARGUMENTs follow."""

    kind: UInt8
    size: UInt8
    level: Int16  # how many calls deep
    instruction: int
    address: int
    value: int


class Observer(Struct):
    states: Ptr[UInt8]  # of each byte of memory
    marks: Ptr[UInt8]  # of each instruction
    executed: Ptr[UInt8]  # of each instruction
    data_read: Ptr[UInt8]  # of each of the module's own bytes
    events: Ptr[Event]
    capacity: Int64
    own: Int64  # how many bytes the module's data and literals have
    stop: Int64  # the instruction before which a slice ends
    strict: Int64
    count: Int64  # of events
    level: Int64
    last_call: Int64  # the index of its event
    arguments: Int64  # how many words ARG has stored for the next call
    ran: Int64  # how many instructions
    culprit: Int64  # the address for UNSUPPLIED, or the word for NOT_FINITE


@inline
def _is_known(observer: Observer, address: int) -> bool:
    """This also notes a read of the module's own data."""
    if observer.states[address] != AS_LOADED:
        return observer.states[address] == SUPPLIED
    if address < observer.own:
        observer.data_read[address] = 1
    return address < observer.own or not observer.strict


@kernel
def _check_read(observer: Observer, start: int, size: int) -> int:
    for address in range(start, start + size):
        if not _is_known(observer, address):
            observer.culprit = address
            return UNSUPPLIED
    return RUNNING


@inline
def _check_float(observer: Observer, word: int) -> int:
    observer.culprit = word
    return NOT_FINITE if observer.strict and word & _EXPONENT == _EXPONENT else RUNNING


@inline
def _mark(observer: Observer, start: int, size: int, state: int) -> None:
    for address in range(start, start + size):
        observer.states[address] = state


@kernel
def _log(observer: Observer, kind: int, instruction: int, address: int, size: int, value: int) -> None:
    event = observer.events[observer.count]
    event.kind = kind
    event.size = size
    event.level = observer.level
    event.instruction = instruction
    event.address = address
    event.value = value
    observer.count += 1


@kernel
def _log_block(machine: Machine, observer: Observer, instruction: int, start: int, size: int) -> None:
    """As words where they are all known or all unknown, and otherwise as bytes."""
    address = start
    while address < start + size:
        state = observer.states[address]
        length = 4 if address + 4 <= start + size else 1
        for offset in range(length):
            if observer.states[address + offset] != state:
                length = 1
        kind = STORE if state == SUPPLIED else UNKNOWN_STORE
        _log(observer, kind, instruction, address, length, load(machine, address, length))
        address += length


@kernel
def _carry_states(observer: Observer, target: int, source: int, size: int) -> None:
    for count in range(size):
        offset = count if target < source else size - 1 - count
        observer.states[target + offset] = SUPPLIED if _is_known(observer, source + offset) else UNKNOWN


@inline
def _log_call(machine: Machine, thread: Thread, observer: Observer, target: int) -> int:
    observer.level += 1
    observer.last_call = observer.count
    _log(observer, CALL, thread.at, thread.pointer, 0, target)
    for index in range(observer.arguments):
        address = (thread.pointer + FIRST_ARGUMENT + 4 * index) & machine.mask
        if _check_read(observer, address, 4) != RUNNING:
            return UNSUPPLIED
        _log(observer, ARGUMENT, thread.at, address, 4, load(machine, address, 4))
    observer.arguments = 0
    return RUNNING if target >= 0 and observer.marks[target] & FOLLOW else CALLING


@inline
def _before(machine: Machine, thread: Thread, observer: Observer, a: int, b: int) -> int:
    op = thread.code[thread.at].op
    if Op.LOAD1 <= op <= Op.LOAD4:
        return _check_read(observer, b & machine.mask, width(op))
    if Op.EQF <= op <= Op.GEF or (op >= Op.NEGF and op != Op.CVIF):
        if not is_unary(op) and _check_float(observer, a) != RUNNING:
            return NOT_FINITE
        return _check_float(observer, b)
    if op == Op.CALL and (b < 0 or is_function(thread, b)):
        return _log_call(machine, thread, observer, b)
    return RUNNING


@inline
def _after(machine: Machine, thread: Thread, observer: Observer, at: int, a: int, b: int) -> int:
    here: Instruction = thread.code[at]
    op = here.op
    address = a & machine.mask
    if Op.STORE1 <= op <= Op.STORE4:
        _mark(observer, address, width(op), SUPPLIED)
        _log(observer, STORE, at, address, width(op), load(machine, address, width(op)))
    elif op == Op.ARG:
        _mark(observer, (thread.pointer + here.operand) & machine.mask, 4, SUPPLIED)
        observer.arguments = max(observer.arguments, (here.operand - FIRST_ARGUMENT) // 4 + 1)
    elif op == Op.BLOCK_COPY:
        _carry_states(observer, address, b & machine.mask, here.operand)
        _log_block(machine, observer, at, address, here.operand)
    elif op == Op.ENTER and observer.strict:  # what an earlier frame left there was not supplied to this one
        _mark(observer, thread.pointer, here.operand, UNKNOWN)
    elif op == Op.CALL and observer.marks[b] & WATCH:
        return ENTERED
    elif op == Op.LEAVE:
        _log(observer, RETURN, at, 0, 4, b)
        observer.level -= 1
        observer.arguments = 0
        if observer.marks[here.first] & WATCH:
            return LEFT
    return RUNNING


@entry("the probes' start")
def start(machine: Machine, program: Program, thread: Thread, entry: int, stack: Ptr[int]) -> None:
    begin(machine, program, thread, entry, stack)


@entry("the probes' log")
def log_block(machine: Machine, observer: Observer, instruction: int, start: int, size: int) -> None:
    _log_block(machine, observer, instruction, start, size)


@entry("the probes")
def observe(machine: Machine, thread: Thread, observer: Observer, answered: bool) -> int:
    """Run until Python is needed. `answered`: it has put the result of the last CALLING on the stack."""
    status = advance(machine, thread) if answered else RUNNING
    while status == RUNNING:
        at = thread.at
        here = thread.code[at]
        if at == observer.stop and observer.level == 0:
            return STOPPED
        block = min(here.operand, machine.steps, machine.mask + 1) if here.op == Op.BLOCK_COPY else 0
        if observer.count + _EVENTS_OF_A_CALL + max(block, 0) > observer.capacity:
            return LOG_FULL
        a = thread.stack[max(thread.top - 1, 0)]
        b = thread.stack[thread.top]
        status = RUNNING if here.fault else _before(machine, thread, observer, a, b)
        if status == RUNNING:
            status = execute(machine, thread)
        if status == FULL:
            return FULL
        observer.executed[at] = 1
        observer.ran += 1
        if status < FAULTED:
            pause = _after(machine, thread, observer, at, a, b)
            status = pause if status == RUNNING else status
    return status
