"""An engine for a whole game that notes what goes into each `Pmove`, what comes out, and what it touches."""

import ctypes
from typing import Annotated

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry, inline, kernel
from verimove.game import MAX_CLIENTS, POINT_CONTENTS, SNAP_VECTOR, TRACE, TRACE_BYTES, VECTOR_BYTES, Trap
from verimove.layouts import PlayerState
from verimove.lowlevel.pointers import copy, local, view
from verimove.lowlevel.structs import Elsewhere, Inline, Int64, Ptr, Struct, UInt8, allocate
from verimove.movement.modules.profile import MAX_PMOVE_BYTES
from verimove.qvm import FIRST_ARGUMENT, MEMCPY, MEMSET, STRNCPY, Machine, Module, Op
from verimove.qvm.interpreter import (
    LARGEST_STACK,
    RUNNING,
    Program,
    Thread,
    begin,
    execute,
    load,
    program_of,
    width,
)

# a word's marks. READ is before the same call wrote it
READ = 1
WRITTEN = 2
VARIED = 4
FRAME_WORDS = MAX_PMOVE_BYTES // 4
_STATE_BYTES = PlayerState.dtype.itemsize


class Sighting(Struct):
    """One call of Pmove."""

    frame_at: int
    cleared: int  # how many bytes the game last cleared there
    state_offset: int  # of the frame's first pointer to a player's state, or -1
    state_at: int
    frame_in: Annotated[Ptr[int], Inline(FRAME_WORDS)]
    frame_out: Annotated[Ptr[int], Inline(FRAME_WORDS)]
    state_in: PlayerState
    state_out: PlayerState


class _Note(Struct):
    """Of one word of memory."""

    marks: int
    address: int  # as it was first used: a module need not align its words
    first: int  # its value when it was first READ
    writer: int  # the last call that wrote all of it, from 1
    cleared: int  # the size of the last memset that began here


class _Watch(Struct):
    program: Annotated[Program, Elsewhere()]
    stack: Ptr[int]
    sightings: Ptr[Sighting]
    notes: Ptr[_Note]
    marked: Ptr[int]  # the words that have marks
    marked_count: Int64
    memory: Ptr[UInt8]
    entry: Int64
    steps: Int64  # what is left for all calls together
    capacity: Int64
    count: Int64  # it goes on past the capacity, while the last sighting is written over
    states_at: Int64
    stride: Int64


class Watcher:
    def __init__(self, module: Module, pmove: int, capacity: int, steps: int) -> None:
        self._module = module
        self._program = program_of(module)
        words = module.memory_size // 4
        self._stack = np.empty(LARGEST_STACK, np.int32)
        self._marked = np.empty(words, np.int32)
        self._sightings = allocate(Sighting, capacity)
        self._notes = allocate(_Note, words)
        self._watch = allocate(_Watch, 1)
        for name in ("program", "stack", "sightings", "notes", "marked"):
            self._watch[name] = getattr(self, f"_{name}").ctypes.data
        self._watch["entry"] = pmove
        self._watch["capacity"] = capacity
        self._watch["steps"] = steps

    def prepare(self, entry: int) -> tuple[int, int]:
        return run.address, self._watch.ctypes.data

    @property
    def sightings(self) -> Array:
        return self._sightings[: self._watch["count"][0]]

    @property
    def stride(self) -> int:
        """From one client's state to the next."""
        return int(self._watch["stride"][0])

    def marks(self) -> dict[int, int]:
        """By address."""
        notes = self._notes[np.sort(self._marked[: self._watch["marked_count"][0]])]
        return dict(zip(notes["address"].tolist(), notes["marks"].tolist(), strict=True))

    def forget(self) -> None:
        words = self._marked[: self._watch["marked_count"][0]]
        self._notes["marks"][words] = self._notes["writer"][words] = 0
        self._watch["count"] = self._watch["marked_count"] = 0

    def write(self, address: int, content: Array) -> None:
        """Change the memory of the game that this last ran."""
        if not 0 <= address <= self._module.memory_size - content.nbytes:
            raise ValueError(f"{address} is outside the module's memory")
        ctypes.memmove(int(self._watch["memory"][0]) + address, content.tobytes(), content.nbytes)


@kernel
def _touch(machine: Machine, watch: _Watch, address: int, size: int, writing: bool) -> None:
    start = address & machine.mask
    end = min(start + size, machine.mask + 1)
    for at in range(start, end, 4):
        note = watch.notes[at >> 2]
        whole = at + 4 <= end
        if not note.marks:
            watch.marked[watch.marked_count] = at >> 2
            watch.marked_count += 1
            note.address = at if whole else at & -4
        if writing:
            note.marks |= WRITTEN
            if whole:
                note.writer = watch.count + 1
        elif note.writer != watch.count + 1:
            value = load(machine, note.address, 4)
            if not note.marks & READ:
                note.first = value
            note.marks |= READ if value == note.first else READ | VARIED


@inline
def _argument(machine: Machine, thread: Thread, index: int) -> int:
    return load(machine, thread.pointer + FIRST_ARGUMENT + 4 * index, 4)


@kernel
def _touch_for_host(machine: Machine, thread: Thread, watch: _Watch, number: int) -> None:
    first = _argument(machine, thread, 0)
    if number == TRACE:
        for index in range(1, 5):
            _touch(machine, watch, _argument(machine, thread, index), VECTOR_BYTES, False)
        _touch(machine, watch, first, TRACE_BYTES, True)
    elif number in (POINT_CONTENTS, SNAP_VECTOR):
        _touch(machine, watch, first, VECTOR_BYTES, False)
        _touch(machine, watch, first, VECTOR_BYTES * (number == SNAP_VECTOR), True)
    elif MEMSET <= number <= STRNCPY:
        size = _argument(machine, thread, 2)
        _touch(machine, watch, _argument(machine, thread, 1), size * (number >= MEMCPY), False)
        _touch(machine, watch, first, size, True)


@inline
def _look_inside(machine: Machine, thread: Thread, watch: _Watch) -> None:
    here = thread.code[thread.at]
    op = here.op
    top = thread.stack[thread.top]
    under = thread.stack[max(thread.top - 1, 0)]
    if Op.LOAD1 <= op <= Op.LOAD4:
        _touch(machine, watch, top, width(op), False)
    elif Op.STORE1 <= op <= Op.STORE4:
        _touch(machine, watch, under, width(op), True)
    elif op == Op.BLOCK_COPY:
        _touch(machine, watch, top, here.operand, False)
        _touch(machine, watch, under, here.operand, True)
    elif op == Op.CALL and top < 0:
        _touch_for_host(machine, thread, watch, ~top)


@inline
def _look_outside(machine: Machine, thread: Thread, watch: _Watch) -> None:
    number = ~thread.stack[thread.top]
    if number == MEMSET:
        note = watch.notes[(_argument(machine, thread, 0) & machine.mask) >> 2]
        note.cleared = _argument(machine, thread, 2)
    elif number == Trap.LOCATE:
        watch.states_at, watch.stride = _argument(machine, thread, 3), _argument(machine, thread, 4)


@inline
def _take(machine: Machine, address: int, words: Ptr[int], count: int) -> None:
    for index in range(count):
        words[index] = load(machine, address + 4 * index, 4)


@kernel
def _take_state(machine: Machine, address: int, state: PlayerState) -> None:
    if 0 <= address <= machine.mask + 1 - _STATE_BYTES:
        copy(state, view(PlayerState, machine.memory + address))


@kernel
def _enter(machine: Machine, thread: Thread, watch: _Watch) -> None:
    seen = watch.sightings[min(watch.count, watch.capacity - 1)]
    seen.frame_at = _argument(machine, thread, 0) & machine.mask
    seen.state_offset = -1
    seen.state_at = -1
    seen.cleared = watch.notes[seen.frame_at >> 2].cleared
    _take(machine, seen.frame_at, seen.frame_in, FRAME_WORDS)
    for index in range(FRAME_WORDS):
        distance = seen.frame_in[index] - watch.states_at
        if 0 <= distance < MAX_CLIENTS * watch.stride and distance % watch.stride == 0:
            seen.state_offset = 4 * index
            seen.state_at = seen.frame_in[index]
            break
    _take_state(machine, seen.state_at, seen.state_in)


@kernel
def _leave(machine: Machine, watch: _Watch) -> None:
    seen = watch.sightings[min(watch.count, watch.capacity - 1)]
    _take(machine, seen.frame_at, seen.frame_out, FRAME_WORDS)
    _take_state(machine, seen.state_at, seen.state_out)
    watch.count += 1


@entry("the watcher of games")
def run(machine: Machine, program: int, entry: int) -> int:
    watch = view(_Watch, program)
    thread = local(Thread)
    begin(machine, watch.program, thread, entry, watch.stack)
    thread.room = LARGEST_STACK
    watch.memory = machine.memory
    machine.steps = min(machine.steps, watch.steps)
    watch.steps -= machine.steps
    # inside Pmove, `caller` is the stack pointer that it will return with
    status = RUNNING
    caller = -1
    while status == RUNNING:
        op = thread.code[thread.at].op
        if caller >= 0:
            _look_inside(machine, thread, watch)
        elif op == Op.CALL:
            _look_outside(machine, thread, watch)
        elif thread.at == watch.entry:
            caller = thread.pointer
            _enter(machine, thread, watch)
        status = execute(machine, thread)
        if op == Op.LEAVE and thread.pointer == caller:
            caller = -1
            _leave(machine, watch)
    watch.steps += machine.steps
    return 0 if machine.fault else thread.stack[thread.top]
