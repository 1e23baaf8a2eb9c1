"""The instrumented interpreter under a probe.

It checks each instruction before it runs, logs its effects afterwards, and pauses whenever Python is needed.
Shadow memory holds a state for each byte, so that a read of one that nobody supplied is caught.
"""

from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.structs import Int16, Int64, Ptr, Struct, UInt8
from verimove.qvm.interpreter import execution
from verimove.qvm.interpreter.arithmetic import is_unary
from verimove.qvm.interpreter.execution import RUNNING, STACK_FULL, Thread, load, width
from verimove.qvm.machine import FIRST_ARGUMENT, Machine
from verimove.qvm.opcodes import Op

# Why `observe` paused, in addition to the interpreter's own statuses.
STOPPED = STACK_FULL + 1  # a slice reached its end
LOG_FULL = STACK_FULL + 2
CALLING = STACK_FULL + 3  # Python must answer a call
ENTERED = STACK_FULL + 4  # a watched function was called
LEFT = STACK_FULL + 5  # a watched function returned
UNSUPPLIED = STACK_FULL + 6  # the code read a byte that nobody supplied
NOT_FINITE = STACK_FULL + 7  # it computed with an infinity or a NaN

AS_LOADED, SUPPLIED, UNKNOWN = range(3)  # a byte's state in shadow memory
STORE, UNKNOWN_STORE, CALL, ARGUMENT, RETURN = range(5)  # the kinds of `LogEntry`
FOLLOW = 1  # a bit in `marks`: calls of this function run its code
WATCH = 2  # a bit in `marks`: Python is told when it is entered and left
_EVENTS_OF_A_CALL = 64  # at most, since ARG's offset is one byte
_EXPONENT = 0x7F800000


class LogEntry(Struct):
    """One event in the log.

    A CALL has the target as its value and the stack pointer as its address, and its ARGUMENTs follow it. A
    RETURN has a size of 0 if it has no result.
    """

    kind: UInt8
    size: UInt8
    level: Int16  # how many calls deep
    instruction: int
    address: int
    value: int


class Observer(Struct):
    """The shadow memory, coverage and log of one run."""

    states: Ptr[UInt8]  # of each byte of memory
    marks: Ptr[UInt8]  # of each instruction
    executed: Ptr[UInt8]  # of each instruction
    data_read: Ptr[UInt8]  # of each of the module's own bytes
    events: Ptr[LogEntry]
    capacity: Int64
    own: Int64  # how many bytes the module's data and literals have
    stop: Int64  # the instruction before which a slice ends
    strict: Int64  # whether the probe is not lenient
    count: Int64  # of events
    level: Int64  # how many calls deep
    last_call: Int64  # the index of its event
    arguments: Int64  # how many words ARG has stored for the next call
    ran: Int64  # how many instructions
    offender: Int64  # the address for UNSUPPLIED, or the word for NOT_FINITE


@inline
def _is_known(observer: Observer, address: int) -> bool:
    """Whether a byte may be read. This also notes a read of the module's own data."""
    if observer.states[address] != AS_LOADED:
        return observer.states[address] == SUPPLIED
    if address < observer.own:
        observer.data_read[address] = 1
    return address < observer.own or not observer.strict


@kernel
def _check_read(observer: Observer, start: int, size: int) -> int:
    for address in range(start, start + size):
        if not _is_known(observer, address):
            observer.offender = address
            return UNSUPPLIED
    return RUNNING


@inline
def _check_float(observer: Observer, word: int) -> int:
    observer.offender = word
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
    """Log the stores to a block: as words where four bytes have one state, and otherwise as bytes."""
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
def _copy_states(observer: Observer, target: int, source: int, size: int) -> None:
    for count in range(size):
        offset = count if target < source else size - 1 - count
        observer.states[target + offset] = SUPPLIED if _is_known(observer, source + offset) else UNKNOWN


@inline
def _log_call(machine: Machine, thread: Thread, observer: Observer, target: int) -> int:
    observer.level += 1
    observer.last_call = observer.count
    _log(observer, CALL, thread.pc, thread.stack_pointer, 0, target)
    for index in range(observer.arguments):
        address = (thread.stack_pointer + FIRST_ARGUMENT + 4 * index) & machine.mask
        if _check_read(observer, address, 4) != RUNNING:
            return UNSUPPLIED
        _log(observer, ARGUMENT, thread.pc, address, 4, load(machine, address, 4))
    observer.arguments = 0
    return RUNNING if target >= 0 and observer.marks[target] & FOLLOW else CALLING


@inline
def _before(machine: Machine, thread: Thread, observer: Observer, a: int, b: int) -> int:
    """Check the next instruction. `b` is on top of the operand stack, and `a` is under it."""
    op = thread.code[thread.pc].op
    if Op.LOAD1 <= op <= Op.LOAD4:
        return _check_read(observer, b & machine.mask, width(op))
    if Op.EQF <= op <= Op.GEF or (op >= Op.NEGF and op != Op.CVIF):
        if not is_unary(op) and _check_float(observer, a) != RUNNING:
            return NOT_FINITE
        return _check_float(observer, b)
    if op == Op.CALL and (b < 0 or execution.is_function(thread, b)):
        return _log_call(machine, thread, observer, b)
    return RUNNING


@inline
def _after(machine: Machine, thread: Thread, observer: Observer, at: int, a: int, b: int) -> int:
    """Log what the instruction `at` did with the operands `a` and `b`."""
    here = thread.code[at]
    op = here.op
    address = a & machine.mask
    if Op.STORE1 <= op <= Op.STORE4:
        _mark(observer, address, width(op), SUPPLIED)
        _log(observer, STORE, at, address, width(op), load(machine, address, width(op)))
    elif op == Op.ARG:
        _mark(observer, (thread.stack_pointer + here.operand) & machine.mask, 4, SUPPLIED)
        observer.arguments = max(observer.arguments, (here.operand - FIRST_ARGUMENT) // 4 + 1)
    elif op == Op.BLOCK_COPY:
        _copy_states(observer, address, b & machine.mask, here.operand)
        _log_block(machine, observer, at, address, here.operand)
    elif op == Op.ENTER and observer.strict:  # what an earlier frame left there was not supplied to this one
        _mark(observer, thread.stack_pointer, here.operand, UNKNOWN)
    elif op == Op.CALL and observer.marks[b] & WATCH:
        return ENTERED
    elif op == Op.LEAVE:
        _log(observer, RETURN, at, 0, 4, b)
        observer.level -= 1
        observer.arguments = 0
        if observer.marks[here.first] & WATCH:
            return LEFT
    return RUNNING


# Two kernels that Python calls too.
start = entry("the probes' start")(execution.begin)
log_block = entry("the probes' log")(_log_block)


@entry("the probes")
def observe(machine: Machine, thread: Thread, observer: Observer, answered: bool) -> int:
    """Run until Python is needed, and return why.

    `answered` says that Python has put the result of the last CALLING on the operand stack.
    """
    status = execution.advance(machine, thread) if answered else RUNNING
    while status == RUNNING:
        at = thread.pc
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
            status = execution.execute(machine, thread)
        if status == STACK_FULL:
            return STACK_FULL
        observer.executed[at] = 1
        observer.ran += 1
        if status < execution.FAULTED:
            pause = _after(machine, thread, observer, at, a, b)
            status = pause if status == RUNNING else status
    return status
