"""Kernels that step the bytecode interpreter, record what each branch does, and apply mutations.

For each condition they record which way it went and its *margin*, the left operand minus the right.

A *mutation* makes the reference compute as a port might: in doubles, with fused multiply-add, with another
constant, or with a branch forced. Each word on the stack and in memory has a *shadow value* for that. The
shadow also carries a taint: the word of the case that the value was computed from.

Throughout, `a` and `b` are the two words at the top of the stack. Tests such as `op >= Op.EQF` rely on the
order of the opcodes, in which those for floats follow those for integers.
"""

import math

import numpy as np

from verimove.arithmetic import cosf, sinf
from verimove.compiled import entry, inline, kernel
from verimove.game import POINT_CONTENTS, SNAP_VECTOR, TRACE, Trace, queries
from verimove.layouts import Command, PlayerState
from verimove.lowlevel.pointers import local, view
from verimove.lowlevel.structs import Double, Int64, Ptr, Struct, UInt8, Vec3, Word, offset_of
from verimove.lowlevel.vectors import all_lanes, f32, f64, from_bits, same_bits, to_bits
from verimove.qvm import COS, FIRST_ARGUMENT, SIN, SQRT, Machine, Op
from verimove.qvm.interpreter import RETURNED, RUNNING, CodeTable, Thread, begin, branch_taken, execute, load

# The mutations of an instruction, as flags.
IN_DOUBLES = 1
FUSE_LEFT = 2  # a sum takes a product unrounded; of two products, the left
FUSE_RIGHT = 4
REPLACE_VALUE = 8
ALWAYS_JUMP = 16
NEVER_JUMP = 32
FLIP_IF_EQUAL = 64
FLIP_IF_NAN = 128
# The ways to snap a velocity.
TIES_TO_EVEN, TIES_AWAY, TIES_UP, TOWARD_ZERO, DOWNWARD, NO_SNAP = range(6)
# What happened at a condition, as flags.
JUMPED = 1
FELL_THROUGH = 2
TIED = 4
UNORDERED = 8  # an operand was NaN

SIDES = 3  # of a threshold: below it, on it and above it
SHADOW_ENTRIES = 1 << 15  # memory's shadows are a direct-mapped cache of this size
NO_SOURCE = -1
MOTION = -1  # in place of a system call's number, for a step that changes the origin or the velocity
_INT_LIMIT = 2.0**31
_STATE_BYTES = PlayerState.dtype.itemsize
_COMMAND_BYTES = Command.dtype.itemsize
_BYTE_FIELDS = offset_of(Command, "weapon")  # from here on, each byte of a command is a word of the case
_LONGEST_COPY = 64  # bytes; a longer BLOCK_COPY drops its shadows


class ShadowValue(Struct):
    """What is known of a word besides its bits."""

    wide: Double  # its value in double precision, or NaN if there is none
    product: Double  # its unrounded value if it is a product, or else NaN
    source: int  # a word of the case that it was computed from
    address: int  # a shadow in memory is valid only for this address,
    stamp: Int64  # and in the frame that has this stamp


class NearestFrame(Struct):
    """The frame that came nearest to a condition's threshold from one side."""

    margin: Double
    frame: int
    source: int


class LoggedStep(Struct):
    """A query of the world, or a change of the origin or the velocity."""

    instruction: int
    call: int  # TRACE, POINT_CONTENTS or MOTION
    first: Vec3  # a trace's start, the point, or the new origin
    second: Vec3  # a trace's end, or the new velocity
    normal: Vec3
    fraction: float
    result: int  # a trace's allsolid, or the contents


class Undo(Struct):
    """A word of the module's memory, as it was before a store."""

    address: int
    word: int


class Instruments(Struct):
    """The inputs, outputs and scratch space of a run over some frames."""

    program: Int64  # the address of the interpreter's Program
    stack: Ptr[int]
    stack_shadows: Ptr[ShadowValue]
    memory_shadows: Ptr[ShadowValue]
    # For each instruction.
    conditions: Ptr[int]  # the number of the condition that it tests, or -1
    mutations: Ptr[UInt8]
    replacements: Ptr[int]  # what it pushes under REPLACE_VALUE
    doubles: Ptr[Double]  # its constant in double precision
    first_frames: Ptr[int]  # the first frame that ran it, or -1
    # For each frame.
    outcomes: Ptr[UInt8]  # a row with the flags of each condition
    targets: Ptr[int]  # the condition whose margin is wanted, or -1
    margins: Ptr[Double]  # the smallest at that condition
    played: Ptr[UInt8]  # it ended without a fault
    # For the run.
    nearest: Ptr[NearestFrame]  # for each side of each condition
    steps: Ptr[LoggedStep]
    step_capacity: Int64
    step_count: Int64
    undos: Ptr[Undo]  # a mutated module may store anywhere, and the next frame must not see that
    undo_capacity: Int64
    undo_count: Int64
    condition_count: Int64
    frame: Int64  # the number of the one that is being played
    stamp: Int64  # counts the frames of all runs
    # Addresses in the module.
    state: Int64
    command: Int64
    origin: Int64
    velocity: Int64
    # The arithmetic of system calls.
    rounding: int  # a way to snap
    signed_zero: int  # snapping keeps -0
    sinf: int  # sines are computed in single precision


class StoredVec3(Struct):
    """A `vec3_t` in a module's memory."""

    value: Vec3


@inline
def _as_double(shadow: ShadowValue, word: int) -> float:
    """The shadow's value if it still rounds to the word, and otherwise the word's."""
    return shadow.wide if to_bits(f32(shadow.wide)) == word else f64(from_bits(word))


@inline
def _set_shadow(shadow: ShadowValue, wide: float, source: int) -> None:
    shadow.wide = wide
    shadow.product = np.nan
    shadow.source = source


@inline
def _load_shadow(instruments: Instruments, address: int, slot: ShadowValue) -> None:
    """A word that this frame has not written is its own source, if it is part of the case."""
    shadow = instruments.memory_shadows[(address >> 2) & (SHADOW_ENTRIES - 1)]
    _set_shadow(slot, np.nan, NO_SOURCE)
    if shadow.address == address and shadow.stamp == instruments.stamp:
        slot.wide = shadow.wide
        slot.source = shadow.source
    elif 0 <= address - instruments.state < _STATE_BYTES:
        slot.source = (address - instruments.state) >> 2
    elif 0 <= address - instruments.command < _COMMAND_BYTES:
        offset = address - instruments.command
        whole_words = (_STATE_BYTES + min(offset, _BYTE_FIELDS)) >> 2
        slot.source = whole_words + max(offset - _BYTE_FIELDS, 0)


@inline
def _store_shadow(instruments: Instruments, address: int, slot: ShadowValue, keep_wide: bool) -> None:
    shadow = instruments.memory_shadows[(address >> 2) & (SHADOW_ENTRIES - 1)]
    shadow.address = address
    shadow.stamp = instruments.stamp
    shadow.source = slot.source
    shadow.wide = slot.wide if keep_wide else np.nan


@inline
def _either_source(instruments: Instruments, at: int, left: ShadowValue, right: ShadowValue) -> int:
    """Where both operands have a source, a hash of the frame and the instruction chooses one."""
    coin = ((instruments.frame * 2654435761 + at) * 40503 >> 19) & 1
    return right.source if left.source == NO_SOURCE or (right.source != NO_SOURCE and coin) else left.source


@inline
def _record_margin(instruments: Instruments, condition: int, margin: float, source: int) -> None:
    side = 0
    if margin >= 0:
        side = 2 if margin > 0 else 1
    nearest = instruments.nearest[SIDES * condition + side]
    if abs(margin) < abs(nearest.margin):
        nearest.margin = margin
        nearest.frame = instruments.frame
        nearest.source = source
    frame = instruments.frame
    if instruments.targets[frame] == condition and abs(margin) < abs(instruments.margins[frame]):
        instruments.margins[frame] = margin


@inline
def _one_if(truth: bool) -> int:
    """An operand that any branch instruction, for integers or for floats, takes as positive or as zero."""
    return queries.ONE_BITS if truth else 0


@kernel
def _before_branch(instruments: Instruments, thread: Thread, op: int, a: int, b: int) -> None:
    """Record a branch. A mutated one is then given operands that send the interpreter the right way."""
    mutation = instruments.mutations[thread.pc]
    condition = instruments.conditions[thread.pc]
    left = instruments.stack_shadows[thread.top - 1]
    right = instruments.stack_shadows[thread.top]
    margin = f64(a - b) if op < Op.EQF else f64(from_bits(a)) - f64(from_bits(b))
    jumps = branch_taken(op, a, b)
    if mutation & IN_DOUBLES and op >= Op.EQF and not math.isnan(margin):
        margin = _as_double(left, a) - _as_double(right, b)
        jumps = branch_taken(op, _one_if(margin > 0), _one_if(margin < 0))
    event = TIED if margin == 0 else 0
    if math.isnan(margin):
        event = UNORDERED
    if condition >= 0:
        way = JUMPED if jumps else FELL_THROUGH
        instruments.outcomes[instruments.frame * instruments.condition_count + condition] |= event | way
        _record_margin(instruments, condition, margin, _either_source(instruments, thread.pc, left, right))
    if not mutation:
        return
    if (mutation & FLIP_IF_EQUAL and event == TIED) or (mutation & FLIP_IF_NAN and event == UNORDERED):
        jumps = not jumps
    if mutation & (ALWAYS_JUMP | NEVER_JUMP):
        jumps = not mutation & NEVER_JUMP
    for order in range(3):  # the left is greater, the right is greater, or they are equal
        if branch_taken(op, _one_if(order == 0), _one_if(order == 1)) == jumps:
            thread.stack[thread.top - 1] = _one_if(order == 0)
            thread.stack[thread.top] = _one_if(order == 1)


@inline
def _recompute(instruments: Instruments, thread: Thread, op: int, mutation: int, a: int, b: int) -> None:
    """Do an operation on two floats again, with its mutations, and replace its result."""
    left = instruments.stack_shadows[thread.top]
    right = instruments.stack_shadows[thread.top + 1]
    x = _as_double(left, a) if mutation & IN_DOUBLES else f64(from_bits(a))
    y = _as_double(right, b) if mutation & IN_DOUBLES else f64(from_bits(b))
    if op <= Op.SUBF and mutation & (FUSE_LEFT | FUSE_RIGHT):
        if not math.isnan(right.product) and (mutation & FUSE_RIGHT or math.isnan(left.product)):
            y = right.product
        elif not math.isnan(left.product):
            x = left.product
    if op == Op.ADDF:
        result = x + y
    elif op == Op.SUBF:
        result = x - y
    else:
        result = x * y if op == Op.MULF else x / y
    left.wide = result if mutation & IN_DOUBLES else np.nan
    left.product = result if op == Op.MULF else np.nan
    thread.stack[thread.top] = to_bits(f32(result))


@inline
def _snapped(instruments: Instruments, x: float) -> float:
    whole = x
    if instruments.rounding == TIES_TO_EVEN:
        whole = np.rint(x)
    elif instruments.rounding == TIES_AWAY:
        whole = math.copysign(np.floor(abs(x) + 0.5), x)
    elif instruments.rounding == TIES_UP:
        whole = np.floor(x + 0.5)
    elif instruments.rounding == TOWARD_ZERO:
        whole = math.copysign(np.floor(abs(x)), x)
    elif instruments.rounding == DOWNWARD:
        whole = np.floor(x)
    if instruments.signed_zero:
        return math.copysign(whole, x)
    return whole + 0.0 if abs(whole) < _INT_LIMIT else -_INT_LIMIT  # as after a conversion to int32


@inline
def _log(instruments: Instruments, at: int, call: int) -> LoggedStep:
    """Once the log is full, each step takes the place of the last."""
    instruments.step_count = min(instruments.step_count + 1, instruments.step_capacity)
    step = instruments.steps[instruments.step_count - 1]
    step.instruction = at
    step.call = call
    return step


@kernel
def _system_call(machine: Machine, instruments: Instruments, thread: Thread, number: int) -> int:
    """Make a system call, redo its arithmetic with the mutations, and log it if it is a query."""
    at = thread.pc
    arguments = thread.stack_pointer + FIRST_ARGUMENT
    slot = instruments.stack_shadows[thread.top]
    first = load(machine, arguments, 4)
    in_doubles = instruments.mutations[at] & IN_DOUBLES
    before = queries.vector(machine, arguments)
    status = execute(machine, thread)
    if number == SNAP_VECTOR:
        for lane in range(3):
            address = (first + 4 * lane) & machine.mask
            _load_shadow(instruments, address, slot)
            x = _as_double(slot, to_bits(before[lane])) if in_doubles else f64(before[lane])
            view(Word, machine.memory + address).value = to_bits(f32(_snapped(instruments, x)))
            _store_shadow(instruments, address, slot, False)
    _load_shadow(instruments, arguments, slot)
    x = _as_double(slot, first)
    slot.wide = np.nan
    is_trig = SIN <= number <= COS
    if in_doubles and (is_trig or number == SQRT):
        if is_trig:
            slot.wide = math.sin(x) if number == SIN else math.cos(x)
        else:
            slot.wide = np.sqrt(x)
        thread.stack[thread.top] = to_bits(f32(slot.wide))
    if instruments.sinf and is_trig:
        radians = from_bits(first)
        thread.stack[thread.top] = to_bits(sinf(radians) if number == SIN else cosf(radians))
    if instruments.step_capacity and TRACE <= number <= POINT_CONTENTS:
        step = _log(instruments, at, number)
        step.first = before
        step.result = thread.stack[thread.top]
        if number == TRACE:
            call = queries.trace_call(machine, arguments)
            hit = queries.pointed_to(Trace, machine, arguments)
            step.first = queries.vector_at(machine, call.start)
            step.second = queries.vector_at(machine, call.end)
            step.normal = hit.normal
            step.fraction = hit.fraction
            step.result = hit.allsolid
    return status


@inline
def _update_shadows(
    machine: Machine, instruments: Instruments, thread: Thread, at: int, top: int, a: int, b: int
) -> None:
    """Update the shadows after instruction `at`. Before it, `a` and `b` were on the stack, `b` at `top`."""
    op = thread.code[at].op
    mutation = instruments.mutations[at]
    slot = instruments.stack_shadows[thread.top]
    old_top = instruments.stack_shadows[top]
    if op == Op.CONST or op == Op.LOCAL or op == Op.PUSH:
        _set_shadow(slot, instruments.doubles[at], NO_SOURCE)
    elif Op.LOAD1 <= op <= Op.LOAD4:
        index_source = slot.source
        _load_shadow(instruments, b & machine.mask, slot)
        if slot.source == NO_SOURCE:  # an entry of a table depends on its index
            slot.source = index_source
    elif Op.STORE1 <= op <= Op.ARG:
        address = thread.stack_pointer + thread.code[at].operand if op == Op.ARG else a
        _store_shadow(instruments, address & machine.mask, old_top, mutation & IN_DOUBLES != 0)
    elif op == Op.BLOCK_COPY and thread.code[at].operand <= _LONGEST_COPY:
        for offset in range(0, thread.code[at].operand, 4):
            _load_shadow(instruments, (b + offset) & machine.mask, old_top)
            _store_shadow(instruments, (a + offset) & machine.mask, old_top, True)
    elif op == Op.LEAVE:
        _set_shadow(slot, old_top.wide, old_top.source)
    elif op == Op.NEGF:
        slot.wide = -slot.wide
        slot.product = -slot.product
    elif op == Op.CVIF:
        _set_shadow(slot, f64(b), slot.source)
    elif op == Op.CVFI and mutation & IN_DOUBLES and abs(_as_double(slot, b)) < _INT_LIMIT:
        thread.stack[top] = int(_as_double(slot, b))
    elif op >= Op.ADD and thread.top < top:  # an operation on two words
        slot.source = _either_source(instruments, at, slot, old_top)
        if op >= Op.ADDF:
            _recompute(instruments, thread, op, mutation, a, b)
    if mutation & REPLACE_VALUE:
        thread.stack[thread.top] = instruments.replacements[at]


@kernel
def _log_motion(machine: Machine, instruments: Instruments, at: int, last: LoggedStep) -> None:
    """Log the origin and the velocity if either differs from `last`."""
    origin = view(StoredVec3, machine.memory + instruments.origin).value
    velocity = view(StoredVec3, machine.memory + instruments.velocity).value
    if not all_lanes(same_bits(origin, last.first) & same_bits(velocity, last.second)):
        last.first = origin
        last.second = velocity
        step = _log(instruments, at, MOTION)
        step.first = origin
        step.second = velocity


@inline
def _prepare_undo(machine: Machine, instruments: Instruments, address: int, size: int) -> bool:
    """Save the words that a store will overwrite. Return False if there is no room for them."""
    if address >= instruments.command:  # every frame writes the state, the pmove_t and the stack afresh
        return True
    for at in range(address, address + size, 4):
        if instruments.undo_count == instruments.undo_capacity:
            return False
        undo = instruments.undos[instruments.undo_count]
        instruments.undo_count += 1
        undo.address = at & machine.mask
        undo.word = load(machine, at, 4)
    return True


@entry("the instrumented interpreter")
def run(machine: Machine, address: int, entry: int) -> int:
    """Play one frame, in place of a bytecode engine's `run`. `address` is that of the `Instruments`.

    A fault is recorded, and does not stop the other frames.
    """
    instruments = view(Instruments, address)
    thread = local(Thread)
    last = local(LoggedStep)
    status = RUNNING
    begin(machine, view(CodeTable, instruments.program), thread, entry, instruments.stack)
    instruments.stamp += 1
    last.first = view(StoredVec3, machine.memory + instruments.origin).value * f32(np.nan)
    last.second = last.first
    while status == RUNNING:
        at = thread.pc
        top = thread.top
        op = thread.code[at].op
        a = thread.stack[max(top - 1, 0)]
        b = thread.stack[top]
        if thread.code[at].fault:
            break
        if instruments.undo_capacity and Op.STORE1 <= op <= Op.BLOCK_COPY and op != Op.ARG:
            size = thread.code[at].operand if op == Op.BLOCK_COPY else 1
            if not _prepare_undo(machine, instruments, a & machine.mask, size):
                break
        if instruments.first_frames[at] < 0:
            instruments.first_frames[at] = instruments.frame
        if op == Op.CALL and b < 0:
            status = _system_call(machine, instruments, thread, ~b)
        else:
            if Op.EQ <= op <= Op.GEF:
                _before_branch(instruments, thread, op, a, b)
            status = execute(machine, thread)
            if status == RUNNING:
                _update_shadows(machine, instruments, thread, at, top, a, b)
        if instruments.step_capacity:
            _log_motion(machine, instruments, at, last)
    while instruments.undo_count:
        instruments.undo_count -= 1
        undo = instruments.undos[instruments.undo_count]
        view(Word, machine.memory + undo.address).value = undo.word
    instruments.played[instruments.frame] = status == RETURNED
    machine.fault = 0
    instruments.frame += 1
    return 0
