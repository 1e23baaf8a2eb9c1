"""An interpreter for a whole game that logs each `Pmove`: its input, its output and its memory accesses."""

from typing import Annotated

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry, inline, kernel
from verimove.game import MAX_CLIENTS, POINT_CONTENTS, SNAP_VECTOR, TRACE, Trap, queries
from verimove.layouts import PlayerState
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.pointers import copy, local, view
from verimove.lowlevel.structs import Elsewhere, Inline, Int64, Ptr, Struct, allocate
from verimove.movement.modules.profile import MAX_PMOVE_BYTES
from verimove.qvm import FIRST_ARGUMENT, MEMCPY, MEMSET, STRNCPY, Machine, Module, Op, interpreter
from verimove.qvm.interpreter import LARGEST_STACK, RUNNING, CodeTable, Thread, begin, execute, load, width

# The flags of a word's accesses.
READ = 1  # before the same call wrote it
WRITTEN = 2
VARIED = 4  # it did not have the same value at each READ
_PMOVE_WORDS = MAX_PMOVE_BYTES // 4
_STATE_BYTES = PlayerState.dtype.itemsize


class ObservedCall(Struct):
    """One call of Pmove."""

    pmove_at: int  # the address of its argument
    cleared: int  # how many bytes the game last cleared there
    state_offset: int  # of the pmove_t's first pointer to a player's state, or -1
    state_at: int
    pmove_in: Annotated[Ptr[int], Inline(_PMOVE_WORDS)]
    pmove_out: Annotated[Ptr[int], Inline(_PMOVE_WORDS)]
    state_in: PlayerState
    state_out: PlayerState


class _WordLog(Struct):
    """What the calls of Pmove have done with one word of memory."""

    accesses: int
    address: int  # as it was first used: a module need not align its words
    first_value: int  # when it was first READ
    writer: int  # the last call that wrote all of it, from 1
    cleared: int  # the size of the last memset that began here


class _Logger(Struct):
    """The log, as the kernel sees it."""

    program: Annotated[CodeTable, Elsewhere()]
    stack: Ptr[int]
    calls: Ptr[ObservedCall]
    word_logs: Ptr[_WordLog]
    accessed: Ptr[int]  # the numbers of the words that have flags
    accessed_count: Int64
    entry: Int64
    steps: Int64  # what is left for all calls together
    capacity: Int64
    count: Int64  # it goes on past the capacity, while the last call is written over
    states_at: Int64  # the address of the first client's state
    stride: Int64


class InstrumentedEngine:
    """An execution engine that logs up to `capacity` calls of the function that starts at `pmove`.

    It runs at most `steps` instructions in all.
    """

    def __init__(self, module: Module, pmove: int, capacity: int, steps: int) -> None:
        self._program = interpreter.code_table(module)
        words = module.memory_size // 4
        self._stack = np.empty(LARGEST_STACK, np.int32)
        self._accessed = np.empty(words, np.int32)
        self._calls = allocate(ObservedCall, capacity)
        self._word_logs = allocate(_WordLog, words)
        self._logger = allocate(_Logger, 1)
        for name in ("program", "stack", "calls", "word_logs", "accessed"):
            self._logger[name] = address_of(getattr(self, f"_{name}"))
        self._logger["entry"] = pmove
        self._logger["capacity"] = capacity
        self._logger["steps"] = steps

    def prepare(self, entry: int) -> tuple[int, int]:
        """The address of the function that runs bytecode, and that of its data, as for any engine."""
        return run.address, address_of(self._logger)

    @property
    def calls(self) -> Array:
        """The `ObservedCall` rows so far."""
        return self._calls[: self._logger["count"][0]]

    @property
    def stride(self) -> int:
        """The bytes from one client's state to the next."""
        return int(self._logger["stride"][0])

    def accesses(self) -> dict[int, int]:
        """The READ, WRITTEN and VARIED flags of each word that Pmove has accessed, by address."""
        word_logs = self._word_logs[np.sort(self._accessed[: self._logger["accessed_count"][0]])]
        return dict(zip(word_logs["address"].tolist(), word_logs["accesses"].tolist(), strict=True))

    def clear(self) -> None:
        """Forget the calls and the accesses so far."""
        words = self._accessed[: self._logger["accessed_count"][0]]
        self._word_logs[["accesses", "writer"]][words] = 0
        self._logger[["count", "accessed_count"]] = 0


@kernel
def _log_access(machine: Machine, logger: _Logger, address: int, size: int, writing: bool) -> None:
    start = address & machine.mask
    end = min(start + size, machine.mask + 1)
    for at in range(start, end, 4):
        log = logger.word_logs[at >> 2]
        whole = at + 4 <= end
        if not log.accesses:
            logger.accessed[logger.accessed_count] = at >> 2
            logger.accessed_count += 1
            log.address = at if whole else at & -4
        if writing:
            log.accesses |= WRITTEN
            if whole:
                log.writer = logger.count + 1
        elif log.writer != logger.count + 1:
            value = load(machine, log.address, 4)
            if not log.accesses & READ:
                log.first_value = value
            log.accesses |= READ if value == log.first_value else READ | VARIED


@inline
def _argument(machine: Machine, thread: Thread, index: int) -> int:
    return load(machine, thread.stack_pointer + FIRST_ARGUMENT + 4 * index, 4)


@kernel
def _log_system_call(machine: Machine, thread: Thread, logger: _Logger, number: int) -> None:
    """Log the memory that the host will read and write for a system call from inside Pmove."""
    first = _argument(machine, thread, 0)
    if number == TRACE:
        for index in range(1, 5):  # start, mins, maxs and end
            _log_access(machine, logger, _argument(machine, thread, index), queries.VECTOR_BYTES, False)
        _log_access(machine, logger, first, queries.TRACE_BYTES, True)
    elif number in (POINT_CONTENTS, SNAP_VECTOR):
        _log_access(machine, logger, first, queries.VECTOR_BYTES, False)
        if number == SNAP_VECTOR:
            _log_access(machine, logger, first, queries.VECTOR_BYTES, True)
    elif MEMSET <= number <= STRNCPY:
        size = _argument(machine, thread, 2)
        if number >= MEMCPY:
            _log_access(machine, logger, _argument(machine, thread, 1), size, False)
        _log_access(machine, logger, first, size, True)


@inline
def _log_instruction(machine: Machine, thread: Thread, logger: _Logger) -> None:
    here = thread.code[thread.pc]
    op = here.op
    top = thread.stack[thread.top]
    under = thread.stack[max(thread.top - 1, 0)]
    if Op.LOAD1 <= op <= Op.LOAD4:
        _log_access(machine, logger, top, width(op), False)
    elif Op.STORE1 <= op <= Op.STORE4:
        _log_access(machine, logger, under, width(op), True)
    elif op == Op.BLOCK_COPY:
        _log_access(machine, logger, top, here.operand, False)
        _log_access(machine, logger, under, here.operand, True)
    elif op == Op.CALL and top < 0:
        _log_system_call(machine, thread, logger, ~top)


@inline
def _note_system_call(machine: Machine, thread: Thread, logger: _Logger) -> None:
    """Outside Pmove, note what the game clears, and where trap_LocateGameData says that its clients are."""
    number = ~thread.stack[thread.top]
    if number == MEMSET:
        log = logger.word_logs[(_argument(machine, thread, 0) & machine.mask) >> 2]
        log.cleared = _argument(machine, thread, 2)
    elif number == Trap.G_LOCATE_GAME_DATA:
        logger.states_at = _argument(machine, thread, 3)
        logger.stride = _argument(machine, thread, 4)


@inline
def _copy_pmove(machine: Machine, address: int, words: Ptr[int]) -> None:
    for index in range(_PMOVE_WORDS):
        words[index] = load(machine, address + 4 * index, 4)


@kernel
def _copy_state(machine: Machine, address: int, state: PlayerState) -> None:
    if 0 <= address <= machine.mask + 1 - _STATE_BYTES:
        copy(state, view(PlayerState, machine.memory + address))


@kernel
def _on_entry(machine: Machine, thread: Thread, logger: _Logger) -> None:
    call = logger.calls[min(logger.count, logger.capacity - 1)]
    call.pmove_at = _argument(machine, thread, 0) & machine.mask
    call.state_offset = -1
    call.state_at = -1
    call.cleared = logger.word_logs[call.pmove_at >> 2].cleared
    _copy_pmove(machine, call.pmove_at, call.pmove_in)
    for index in range(_PMOVE_WORDS):
        distance = call.pmove_in[index] - logger.states_at
        if 0 <= distance < MAX_CLIENTS * logger.stride and distance % logger.stride == 0:
            call.state_offset = 4 * index
            call.state_at = call.pmove_in[index]
            break
    _copy_state(machine, call.state_at, call.state_in)


@kernel
def _on_return(machine: Machine, logger: _Logger) -> None:
    call = logger.calls[min(logger.count, logger.capacity - 1)]
    _copy_pmove(machine, call.pmove_at, call.pmove_out)
    _copy_state(machine, call.state_at, call.state_out)
    logger.count += 1


@entry("the instrumented interpreter")
def run(machine: Machine, program: int, entry: int) -> int:
    """Interpret a call of the module, and log what happens inside Pmove."""
    logger = view(_Logger, program)
    thread = local(Thread)
    begin(machine, logger.program, thread, entry, logger.stack)
    thread.room = LARGEST_STACK
    machine.steps = min(machine.steps, logger.steps)
    logger.steps -= machine.steps
    status = RUNNING
    caller = -1  # inside Pmove, the stack pointer that it will return with
    while status == RUNNING:
        op = thread.code[thread.pc].op
        if caller >= 0:
            _log_instruction(machine, thread, logger)
        elif op == Op.CALL:
            _note_system_call(machine, thread, logger)
        elif thread.pc == logger.entry:
            caller = thread.stack_pointer
            _on_entry(machine, thread, logger)
        status = execute(machine, thread)
        if op == Op.LEAVE and thread.stack_pointer == caller:
            caller = -1
            _on_return(machine, logger)
    logger.steps += machine.steps
    return 0 if machine.fault else thread.stack[thread.top]
