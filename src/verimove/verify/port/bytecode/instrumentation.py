"""Kernels that step the bytecode interpreter, record what each branch does, and apply mutations.

For each condition they record which way it went and its *margin*, the left operand minus the right.

A *mutation* makes the reference compute as a port might: in doubles, with fused multiply-add, with another
constant or operator, with a branch forced, or with a statement left out. Each word on the stack and in memory
has a *shadow value* for that. The shadow also carries a taint: the word of the case that the value was
computed from. Each frame of a run may have a mutation of its own, its *trial*.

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
from verimove.lowlevel.vectors import all_lanes, f32, f64, from_bits, same_bits, to_bits, zero
from verimove.qvm import COS, FIRST_ARGUMENT, SIN, SQRT, Machine, Op
from verimove.qvm.interpreter import (
    RETURNED,
    RUNNING,
    CodeTable,
    Thread,
    begin,
    binary,
    branch_taken,
    execute,
    load,
)
from verimove.verify.port.bytecode.other_arithmetic import operate, other_operation, regrouped

# The mutations of an instruction, as flags.
IN_DOUBLES = 1
FUSE_LEFT = 2  # a sum takes a product unrounded; of two products, the left
FUSE_RIGHT = 4
REPLACE_VALUE = 8
ALWAYS_JUMP = 16
NEVER_JUMP = 32
FLIP_IF_EQUAL = 64
FLIP_IF_NAN = 128
FLIP = 256
OTHER_OPERATION = 512  # its replacement says which
REGROUP_FIRST = 1024  # of three terms, the first of the two that were joined earlier is taken last
REGROUP_SECOND = 2048
SKIP = 4096  # go to the instruction that its replacement names
SWAP = 8192  # the code up to its replacement runs after the code from there up to that one's replacement
SWAP_MIDDLE = 16384  # marks the second of those instructions
WITH_REPLACEMENT = REPLACE_VALUE | OTHER_OPERATION | SKIP | SWAP | SWAP_MIDDLE
NEEDS_SHADOWS = IN_DOUBLES | FUSE_LEFT | FUSE_RIGHT | REGROUP_FIRST | REGROUP_SECOND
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
STORED = -2  # and for a store to the state
_STOPPED = -1  # in place of the interpreter's status
_INT_LIMIT = 2.0**31
_STATE_BYTES = PlayerState.dtype.itemsize
STATE_WORDS = _STATE_BYTES // 4
_ORIGIN = offset_of(PlayerState, "origin") // 4
_VELOCITY = offset_of(PlayerState, "velocity") // 4
_VECTOR_BYTES = 12
_COMMAND_BYTES = Command.dtype.itemsize
_BYTE_FIELDS = offset_of(Command, "weapon")  # from here on, each byte of a command is a word of the case
_LONGEST_COPY = 64  # bytes; a longer BLOCK_COPY drops its shadows


class ShadowValue(Struct):
    """What is known of a word besides its bits."""

    wide: Double  # its value in double precision, or NaN if there is none
    product: Double  # its unrounded value if it is a product, or else NaN
    source: int  # a word of the case that it was computed from
    made_by: int  # the last operation on floats that left its result here,
    first: float  # and its operands
    second: float
    address: int  # a shadow in memory is valid only for this address,
    stamp: Int64  # and in the frame that has this stamp


class NearestFrame(Struct):
    """The frame that came nearest to a condition's threshold from one side."""

    margin: Double
    frame: int
    source: int


class LoggedStep(Struct):
    """A query of the world, a change of the origin or the velocity, or a store to the state."""

    instruction: int
    call: int  # TRACE, POINT_CONTENTS, MOTION or STORED
    first: Vec3  # a trace's start, the point, or the new origin
    second: Vec3  # a trace's end, or the new velocity
    normal: Vec3
    fraction: float
    result: int  # a trace's allsolid, the contents, or the bits that a store changed
    mins: Vec3
    maxs: Vec3
    mask: int
    word: int  # of the state, for a store


class Patch(Struct):
    """A trial's change to one entry of `mutations` and `replacements`."""

    at: int
    flags: int
    value: int
    old_flags: int
    old_value: int


class Trial(Struct):
    """The patches of one frame, and the most instructions that it may take."""

    first: int
    end: int
    limit: int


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
    blocks: Ptr[int]  # the number of its basic block
    mutations: Ptr[int]  # then, for each word of the state, bits that no store sets; then, that none clears
    replacements: Ptr[int]  # what it pushes under REPLACE_VALUE
    doubles: Ptr[Double]  # its constant in double precision
    first_frames: Ptr[int]  # the first frame that ran it, or -1
    # For each frame.
    outcomes: Ptr[UInt8]  # a row with the flags of each condition
    targets: Ptr[int]  # the condition whose margin is wanted, or -1
    margins: Ptr[Double]  # the smallest at that condition
    played: Ptr[UInt8]  # it ended without a fault
    trials: Ptr[Trial]
    lengths: Ptr[int]  # how many instructions it took
    visits: Ptr[UInt8]  # a row that says which blocks it ran
    # For the run.
    patches: Ptr[Patch]
    shadowed: Int64  # shadows are kept and conditions are recorded, which takes as long as the rest
    visit_stride: Int64  # 0 if the frames share a row of `visits`
    scratch: Ptr[UInt8]  # what some memory is reset to before each frame, since a mutation may skip a store
    scratch_start: Int64
    scratch_bytes: Int64
    nearest: Ptr[NearestFrame]  # for each side of each condition
    steps: Ptr[LoggedStep]
    step_capacity: Int64
    step_count: Int64
    undos: Ptr[Undo]  # a mutated module may store anywhere, and the next frame must not see that
    undo_capacity: Int64
    undo_count: Int64
    pointers: Ptr[Undo]  # those that Pmove is given; a frame that changes one has faulted
    pointer_count: Int64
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
def _copy_operands(shadow: ShadowValue, other: ShadowValue) -> None:
    shadow.made_by = other.made_by
    shadow.first = other.first
    shadow.second = other.second


@inline
def _load_shadow(instruments: Instruments, address: int, slot: ShadowValue) -> None:
    """A word that this frame has not written is its own source, if it is part of the case."""
    shadow = instruments.memory_shadows[(address >> 2) & (SHADOW_ENTRIES - 1)]
    _set_shadow(slot, np.nan, NO_SOURCE)
    if shadow.address == address and shadow.stamp == instruments.stamp:
        slot.wide = shadow.wide
        slot.source = shadow.source
        _copy_operands(slot, shadow)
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
    _copy_operands(shadow, slot)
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
    if condition >= 0 and instruments.shadowed:
        way = JUMPED if jumps else FELL_THROUGH
        instruments.outcomes[instruments.frame * instruments.condition_count + condition] |= event | way
        _record_margin(instruments, condition, margin, _either_source(instruments, thread.pc, left, right))
    if not mutation:
        return
    if (mutation & FLIP_IF_EQUAL and event == TIED) or (mutation & FLIP_IF_NAN and event == UNORDERED):
        jumps = not jumps
    if mutation & FLIP:
        jumps = not jumps
    if mutation & (ALWAYS_JUMP | NEVER_JUMP):
        jumps = not mutation & NEVER_JUMP
    for order in range(3):  # the left is greater, the right is greater, or they are equal
        if branch_taken(op, _one_if(order == 0), _one_if(order == 1)) == jumps:
            thread.stack[thread.top - 1] = _one_if(order == 0)
            thread.stack[thread.top] = _one_if(order == 1)


@inline
def _can_regroup(shadow: ShadowValue, op: int, word: int) -> bool:
    """Whether a word is the result of an operation of the same rank. Its shadow's operands may be stale."""
    same_rank = shadow.made_by >= Op.ADDF and (shadow.made_by <= Op.SUBF) == (op <= Op.SUBF)
    return same_rank and to_bits(operate(shadow.made_by, shadow.first, shadow.second)) == word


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
    result = operate(op, x, y)
    if mutation & (REGROUP_FIRST | REGROUP_SECOND):
        x_last = mutation & REGROUP_FIRST != 0
        if _can_regroup(left, op, a):
            result = f64(regrouped(op, left.made_by, True, left.first, left.second, from_bits(b), x_last))
        elif _can_regroup(right, op, b):
            result = f64(regrouped(op, right.made_by, False, right.first, right.second, from_bits(a), x_last))
    left.made_by = op
    left.first = from_bits(a)
    left.second = from_bits(b)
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
            step.mins = queries.vector_at(machine, call.mins) if call.mins else zero()
            step.maxs = queries.vector_at(machine, call.maxs) if call.maxs else zero()
            step.mask = call.mask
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
        _copy_operands(slot, old_top)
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


@inline
def _state_word(instruments: Instruments, address: int) -> int:
    """The word of the state at an address, or -1. A translation keeps its working motion elsewhere."""
    if 0 <= address - instruments.origin < _VECTOR_BYTES:
        return _ORIGIN + ((address - instruments.origin) >> 2)
    if 0 <= address - instruments.velocity < _VECTOR_BYTES:
        return _VELOCITY + ((address - instruments.velocity) >> 2)
    word = (address - instruments.state) >> 2
    return word if 0 <= word < STATE_WORDS and not _ORIGIN <= word < _VELOCITY + 3 else -1


@kernel
def _store_to_state(
    machine: Machine, instruments: Instruments, thread: Thread, address: int, word: int
) -> int:
    """Run a store to the state, keep the bits that a mutation holds, and log it."""
    at = thread.pc
    stored = view(Word, machine.memory + (address & ~3))
    old = stored.value
    status = execute(machine, thread)
    never_set = instruments.mutations[thread.length + word]
    never_cleared = instruments.mutations[thread.length + STATE_WORDS + word]
    stored.value = (stored.value & (old | ~never_set)) | (old & never_cleared)
    if instruments.step_capacity:
        step = _log(instruments, at, STORED)
        step.word = word
        step.result = old ^ stored.value
    return status


@kernel
def _begin_trial(instruments: Instruments) -> None:
    """Take back the last frame's patches and make this one's, unless they are the same."""
    trial = instruments.trials[instruments.frame]
    if instruments.frame:
        last = instruments.trials[instruments.frame - 1]
        if last.first == trial.first and last.end == trial.end:
            return
        for index in range(last.end - 1, last.first - 1, -1):
            patch = instruments.patches[index]
            instruments.mutations[patch.at] = patch.old_flags
            instruments.replacements[patch.at] = patch.old_value
    for index in range(trial.first, trial.end):
        patch = instruments.patches[index]
        patch.old_flags = instruments.mutations[patch.at]
        patch.old_value = instruments.replacements[patch.at]
        instruments.mutations[patch.at] |= patch.flags
        if patch.flags & WITH_REPLACEMENT:
            instruments.replacements[patch.at] = patch.value


@inline
def _step(machine: Machine, instruments: Instruments, thread: Thread, mutation: int, shadowed: bool) -> int:
    """Run one instruction with its mutation."""
    at = thread.pc
    top = thread.top
    op = thread.code[at].op
    a = thread.stack[max(top - 1, 0)]
    b = thread.stack[top]
    word = -1
    if Op.STORE1 <= op <= Op.BLOCK_COPY and op != Op.ARG:
        size = thread.code[at].operand if op == Op.BLOCK_COPY else 1
        if instruments.undo_capacity and not _prepare_undo(machine, instruments, a & machine.mask, size):
            return _STOPPED
        word = _state_word(instruments, a & machine.mask) if size <= _LONGEST_COPY else -1
    elif op == Op.CALL and b < 0:
        return _system_call(machine, instruments, thread, ~b)
    elif Op.EQ <= op <= Op.GEF and (shadowed or mutation):
        _before_branch(instruments, thread, op, a, b)
    if word >= 0:
        status = _store_to_state(machine, instruments, thread, a & machine.mask, word)
    else:
        status = execute(machine, thread)
    if status == RUNNING and shadowed:
        _update_shadows(machine, instruments, thread, at, top, a, b)
    if mutation & REPLACE_VALUE:
        thread.stack[thread.top] = instruments.replacements[at]
    elif mutation & OTHER_OPERATION:
        thread.stack[thread.top] = other_operation(instruments.replacements[at], op, a, b)
    return status


@inline
def _run_plain(
    machine: Machine, instruments: Instruments, thread: Thread, visits: Ptr[UInt8], stop: int
) -> int:
    """Run the commonest instructions for as long as none has a mutation, and return how many.

    This only saves time: the registers stay in local variables.
    """
    code = thread.code
    stack = thread.stack
    mutations = instruments.mutations
    blocks = instruments.blocks
    frame = thread.stack_pointer
    at = thread.pc
    top = thread.top
    while not (mutations[at] or code[at].fault or at == stop or at + 1 == code[at].end):
        op = code[at].op
        if op == Op.CONST or op == Op.LOCAL:
            top += 1
            stack[top] = code[at].operand + (frame if op == Op.LOCAL else 0)
        elif op == Op.LOAD4:
            stack[top] = load(machine, stack[top], 4)
        elif op == Op.ADD or Op.ADDF <= op <= Op.MULF:
            top -= 1
            stack[top] = binary(op, stack[top], stack[top + 1])
        elif op == Op.STORE4 and _is_unwatched(instruments, stack[top - 1] & machine.mask):
            view(Word, machine.memory + (stack[top - 1] & machine.mask)).value = stack[top]
            top -= 2
        else:
            break
        visits[blocks[at]] = 1
        at += 1
    count = at - thread.pc
    thread.pc = at
    thread.top = top
    return count


@inline
def _is_unwatched(instruments: Instruments, address: int) -> bool:
    """Whether a store there need be neither undone nor logged."""
    is_kept = instruments.undo_capacity != 0 and address < instruments.command
    return not is_kept and _state_word(instruments, address) < 0


@inline
def _play(machine: Machine, instruments: Instruments, thread: Thread, shadowed: bool) -> int:
    """Run a frame to its end or its limit, and return the status."""
    last = local(LoggedStep)
    last.first = view(StoredVec3, machine.memory + instruments.origin).value * f32(np.nan)
    last.second = last.first
    visits = instruments.visits + instruments.frame * instruments.visit_stride
    limit = instruments.trials[instruments.frame].limit
    length = 0
    swap = awaited = -1  # the instruction that began a swap, and that at which its running half ends
    status = RUNNING
    while status == RUNNING and length < limit:
        if not shadowed:
            length += _run_plain(machine, instruments, thread, visits, awaited)
        at = thread.pc
        mutation = instruments.mutations[at]
        visits[instruments.blocks[at]] = 1
        length += 1
        if at == awaited:
            middle = instruments.replacements[swap]
            thread.pc = instruments.replacements[middle] if at == middle else swap
            awaited = -1 if at == middle else middle
        elif mutation & SKIP:
            thread.pc = instruments.replacements[at]
        elif mutation & SWAP and awaited < 0:
            swap = at
            thread.pc = instruments.replacements[at]
            awaited = instruments.replacements[thread.pc]
        elif thread.code[at].fault:
            status = _STOPPED
        else:
            if shadowed and instruments.first_frames[at] < 0:
                instruments.first_frames[at] = instruments.frame
            status = _step(machine, instruments, thread, mutation, shadowed)
            if shadowed and instruments.step_capacity:
                _log_motion(machine, instruments, at, last)
    instruments.lengths[instruments.frame] = length
    return status


@entry("the instrumented interpreter")
def run(machine: Machine, address: int, entry: int) -> int:
    """Play one frame, in place of a bytecode engine's `run`. `address` is that of the `Instruments`.

    A fault is recorded, and does not stop the other frames.
    """
    instruments = view(Instruments, address)
    thread = local(Thread)
    begin(machine, view(CodeTable, instruments.program), thread, entry, instruments.stack)
    instruments.stamp += 1
    memory = machine.memory
    scratch = memory + instruments.scratch_start
    fresh = instruments.scratch
    for at in range(instruments.scratch_bytes):
        scratch[at] = fresh[at]
    _begin_trial(instruments)
    if instruments.shadowed:
        status = _play(machine, instruments, thread, True)
    else:
        status = _play(machine, instruments, thread, False)
    while instruments.undo_count:
        instruments.undo_count -= 1
        undo = instruments.undos[instruments.undo_count]
        view(Word, machine.memory + undo.address).value = undo.word
    for index in range(instruments.pointer_count):
        pointer = view(Word, memory + instruments.pointers[index].address)
        if pointer.value != instruments.pointers[index].word:
            pointer.value = instruments.pointers[index].word
            status = _STOPPED
    instruments.played[instruments.frame] = status == RETURNED
    machine.fault = 0
    instruments.frame += 1
    return 0
