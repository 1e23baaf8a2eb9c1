"""The interpreter's steps, watched: which way each branch goes, and how nearly it goes the other.

It can also compute as a port might: in doubles, with fused multiply-add, with another constant, or with a
branch forced. Each word on the stack and in memory has a shadow for that, with its value as a double.
"""

import math

import numpy as np

from verimove.arithmetic import _cosf, _sinf
from verimove.compiled import entry, inline, kernel
from verimove.game import POINT_CONTENTS, SNAP_VECTOR, TRACE, Trace, pointed_to, vector
from verimove.layouts import Command, PlayerState
from verimove.lowlevel.pointers import local, view
from verimove.lowlevel.structs import Double, Int64, Ptr, Struct, UInt8, Vec3
from verimove.lowlevel.vectors import all_lanes, f32, f64, from_bits, same_bits, to_bits
from verimove.qvm import COS, FIRST_ARGUMENT, SIN, SQRT, Machine, Op
from verimove.qvm.interpreter import RETURNED, RUNNING, Program, Thread, begin, execute, holds, load

# An instruction's changes.
WIDE, FUSE_LEFT, FUSE_RIGHT, REPLACED, JUMPS, STAYS, FLIP_EQUAL, FLIP_NAN = (1 << bit for bit in range(8))
EVEN, AWAY, HALF_UP, TOWARD_ZERO, DOWN, UNSNAPPED = range(6)
# what happened at a site
JUMPED = 1
STAYED = 2
TIED = 4
UNORDERED = 8
SIDES = 3  # of a threshold: below, on, above
SHADOWS = 1 << 15
NO_SOURCE = MOVED = -1
_ONE = 0x3F800000
_STATE_BYTES = PlayerState.dtype.itemsize
_COMMAND_BYTES = Command.dtype.itemsize
_COMMAND_WORDS = 5  # the bytes after these are fields of their own
_LONGEST_COPY = 64


class Shadow(Struct):
    wide: Double  # NaN if the word is all there is
    product: Double  # unrounded, if the word is one
    source: int  # a word of the case that it was computed from
    address: int
    stamp: Int64


class Nearest(Struct):
    """The frame that came nearest to a threshold from one side."""

    margin: Double
    frame: int
    source: int


class Step(Struct):
    """A system call, or a change of the origin or velocity, which are then `first` and `second`."""

    instruction: int
    call: int
    first: Vec3
    second: Vec3
    normal: Vec3
    fraction: float
    result: int


class Undo(Struct):
    address: int
    word: int


class Watch(Struct):
    program: Int64
    stack: Ptr[int]
    slots: Ptr[Shadow]
    shadows: Ptr[Shadow]
    # For each instruction.
    sites: Ptr[int]
    changes: Ptr[UInt8]
    replacements: Ptr[int]
    decimals: Ptr[Double]
    first_frames: Ptr[int]  # the first that ran it, or -1
    # For each frame.
    outcomes: Ptr[UInt8]  # a row of sites
    targets: Ptr[int]  # a site
    margins: Ptr[Double]  # the nearest at that site
    faulted: Ptr[UInt8]
    nearest: Ptr[Nearest]  # for each side of each site
    steps: Ptr[Step]
    step_room: Int64
    step_count: Int64
    undos: Ptr[Undo]  # a changed module may store anywhere, and the next frame must not see that
    undo_room: Int64
    undo_count: Int64
    site_count: Int64
    frame: Int64
    stamp: Int64
    state: Int64  # addresses
    command: Int64
    origin: Int64
    velocity: Int64
    rounding: int
    signed_zero: int
    sinf: int


class _Point(Struct):
    value: Vec3


class _Word(Struct):
    value: int


@inline
def _wide(shadow: Shadow, word: int) -> float:
    return shadow.wide if to_bits(f32(shadow.wide)) == word else f64(from_bits(word))


@inline
def _recall(watch: Watch, address: int, slot: Shadow) -> None:
    shadow = watch.shadows[address >> 2 & SHADOWS - 1]
    slot.wide = np.nan
    slot.product = np.nan
    slot.source = NO_SOURCE
    if shadow.address == address and shadow.stamp == watch.stamp:
        slot.wide = shadow.wide
        slot.source = shadow.source
    elif 0 <= address - watch.state < _STATE_BYTES:
        slot.source = address - watch.state >> 2
    elif 0 <= address - watch.command < _COMMAND_BYTES:
        offset = address - watch.command
        slot.source = _STATE_BYTES // 4 + max(offset >> 2, offset - 3 * _COMMAND_WORDS)


@inline
def _remember(watch: Watch, address: int, slot: Shadow, wide: bool) -> None:
    shadow = watch.shadows[address >> 2 & SHADOWS - 1]
    shadow.address = address
    shadow.stamp = watch.stamp
    shadow.source = slot.source
    shadow.wide = slot.wide if wide else np.nan


@inline
def _either_source(watch: Watch, at: int, left: Shadow, right: Shadow) -> int:
    """Where both have one, frames differ in which they follow."""
    coin = (watch.frame * 2654435761 + at) * 40503 >> 19 & 1
    return right.source if left.source == NO_SOURCE or (right.source != NO_SOURCE and coin) else left.source


@inline
def _note(watch: Watch, site: int, margin: float, source: int) -> None:
    nearest = watch.nearest[SIDES * site + (margin >= 0) + (margin > 0)]
    if abs(margin) < abs(nearest.margin):
        nearest.margin = margin
        nearest.frame = watch.frame
        nearest.source = source
    if watch.targets[watch.frame] == site and abs(margin) < abs(watch.margins[watch.frame]):
        watch.margins[watch.frame] = margin


@kernel
def _branch(watch: Watch, thread: Thread, op: int, a: int, b: int) -> None:
    """A changed branch is given operands that send it the right way."""
    change = watch.changes[thread.at]
    site = watch.sites[thread.at]
    left = watch.slots[thread.top - 1]
    right = watch.slots[thread.top]
    margin = f64(a - b) if op < Op.EQF else f64(from_bits(a)) - f64(from_bits(b))
    jumps = holds(op, a, b)
    if change & WIDE and op >= Op.EQF and margin == margin:
        margin = _wide(left, a) - _wide(right, b)
        jumps = holds(op, _ONE * (margin > 0), _ONE * (margin < 0))
    event = TIED if margin == 0 else UNORDERED if margin != margin else 0
    if site >= 0:
        watch.outcomes[watch.frame * watch.site_count + site] |= event | (JUMPED if jumps else STAYED)
        _note(watch, site, margin, _either_source(watch, thread.at, left, right))
    if (change & FLIP_EQUAL and event == TIED) or (change & FLIP_NAN and event == UNORDERED):
        jumps = not jumps
    jumps = (jumps or change & JUMPS != 0) and change & STAYS == 0
    for side in range(SIDES if change else 0):
        if holds(op, _ONE * (side == 0), _ONE * (side == 1)) == jumps:
            thread.stack[thread.top - 1] = _ONE * (side == 0)
            thread.stack[thread.top] = _ONE * (side == 1)


@inline
def _compute(watch: Watch, thread: Thread, op: int, change: int, a: int, b: int) -> None:
    """After an operation on two floats."""
    left = watch.slots[thread.top]
    right = watch.slots[thread.top + 1]
    x, y = (_wide(left, a), _wide(right, b)) if change & WIDE else (f64(from_bits(a)), f64(from_bits(b)))
    if op <= Op.SUBF and change & (FUSE_LEFT | FUSE_RIGHT):
        if right.product == right.product and (change & FUSE_RIGHT or left.product != left.product):
            y = right.product
        elif left.product == left.product:
            x = left.product
    result = x + y if op == Op.ADDF else x - y if op == Op.SUBF else x * y if op == Op.MULF else x / y
    left.wide = result if change & WIDE else np.nan
    left.product = result if op == Op.MULF else np.nan
    thread.stack[thread.top] = to_bits(f32(result))


@inline
def _snapped(watch: Watch, x: float) -> float:
    way = watch.rounding
    whole = x if way == UNSNAPPED else np.rint(x) if way == EVEN else np.floor(x + 0.5 * (way == HALF_UP))
    if way == AWAY or way == TOWARD_ZERO:  # noqa: SIM109
        whole = math.copysign(np.floor(abs(x) + 0.5 * (way == AWAY)), x)
    if watch.signed_zero:
        return math.copysign(whole, x)
    return whole + 0.0 if abs(whole) < 2.0**31 else -(2.0**31)


@inline
def _log(watch: Watch, at: int, call: int) -> Step:
    """Past its room, each takes the place of the last."""
    watch.step_count = min(watch.step_count + 1, watch.step_room)
    step = watch.steps[watch.step_count - 1]
    step.instruction = at
    step.call = call
    return step


@kernel
def _call_host(machine: Machine, watch: Watch, thread: Thread, number: int) -> int:
    at = thread.at
    arguments = thread.pointer + FIRST_ARGUMENT
    slot = watch.slots[thread.top]
    first = load(machine, arguments, 4)
    wide = watch.changes[at] & WIDE
    before = local(_Point)
    before.value = vector(machine, arguments)
    status = execute(machine, thread)
    for lane in range(3 if number == SNAP_VECTOR else 0):
        address = first + 4 * lane & machine.mask
        _recall(watch, address, slot)
        x = _wide(slot, to_bits(before.value[lane])) if wide else f64(before.value[lane])
        view(_Word, machine.memory + address).value = to_bits(f32(_snapped(watch, x)))
        _remember(watch, address, slot, False)
    _recall(watch, arguments, slot)
    x = _wide(slot, first)
    slot.wide = np.nan
    if wide and (SIN <= number <= COS or number == SQRT):
        slot.wide = math.sin(x) if number == SIN else math.cos(x) if number == COS else np.sqrt(x)
        thread.stack[thread.top] = to_bits(f32(slot.wide))
    if watch.sinf and SIN <= number <= COS:
        thread.stack[thread.top] = to_bits(
            _sinf(from_bits(first)) if number == SIN else _cosf(from_bits(first))
        )
    if watch.step_room and TRACE <= number <= POINT_CONTENTS:
        step = _log(watch, at, number)
        step.first = before.value
        step.result = thread.stack[thread.top]
        if number == TRACE:
            hit = pointed_to(Trace, machine, arguments)
            step.first, step.second = vector(machine, arguments + 4), vector(machine, arguments + 16)
            step.normal = hit.normal
            step.fraction = hit.fraction
            step.result = hit.allsolid
    return status


@inline
def _after(machine: Machine, watch: Watch, thread: Thread, at: int, top: int, a: int, b: int) -> None:
    """Bring the shadows up to date. `top` is the stack's before the instruction."""
    op = thread.code[at].op
    change = watch.changes[at]
    slot = watch.slots[thread.top]
    last = watch.slots[top]
    if op == Op.CONST or op == Op.LOCAL or op == Op.PUSH:
        slot.wide = watch.decimals[at]
        slot.product = np.nan
        slot.source = NO_SOURCE
    elif Op.LOAD1 <= op <= Op.LOAD4:
        index = slot.source
        _recall(watch, b & machine.mask, slot)
        slot.source = index if slot.source == NO_SOURCE else slot.source  # as in a table
    elif Op.STORE1 <= op <= Op.ARG:
        address = thread.pointer + thread.code[at].operand if op == Op.ARG else a
        _remember(watch, address & machine.mask, last, change & WIDE != 0)
    elif op == Op.BLOCK_COPY and thread.code[at].operand <= _LONGEST_COPY:
        for offset in range(0, thread.code[at].operand, 4):
            _recall(watch, b + offset & machine.mask, last)
            _remember(watch, a + offset & machine.mask, last, True)
    elif op == Op.LEAVE:
        slot.wide = last.wide
        slot.product = np.nan
        slot.source = last.source
    elif op == Op.NEGF:
        slot.wide = -slot.wide
        slot.product = -slot.product
    elif op == Op.CVIF:
        slot.wide = f64(b)
        slot.product = np.nan
    elif op == Op.CVFI and change & WIDE and abs(_wide(slot, b)) < 2.0**31:
        thread.stack[top] = int(_wide(slot, b))
    elif op >= Op.ADD and thread.top < top:
        slot.source = _either_source(watch, at, slot, last)
        if op >= Op.ADDF:
            _compute(watch, thread, op, change, a, b)
    if change & REPLACED:
        thread.stack[thread.top] = watch.replacements[at]


@kernel
def _follow(machine: Machine, watch: Watch, at: int, last: Step) -> None:
    origin = view(_Point, machine.memory + watch.origin)
    velocity = view(_Point, machine.memory + watch.velocity)
    if not all_lanes(same_bits(origin.value, last.first) & same_bits(velocity.value, last.second)):
        step = _log(watch, at, MOVED)
        step.first = last.first = origin.value
        step.second = last.second = velocity.value


@inline
def _prepare_undo(machine: Machine, watch: Watch, address: int, size: int) -> bool:
    """False if there is no room. The state, the pmove_t and the stack lie above the module's own memory."""
    for at in range(address, address + size * (address < watch.command), 4):
        if watch.undo_count == watch.undo_room:
            return False
        undo = watch.undos[watch.undo_count]
        watch.undo_count = watch.undo_count + 1
        undo.address, undo.word = at & machine.mask, load(machine, at, 4)
    return True


@entry("the watcher of branches")
def run(machine: Machine, address: int, entry: int) -> int:
    """An engine's `run`, for one frame. A fault is noted, and does not stop the other frames."""
    watch = view(Watch, address)
    thread = local(Thread)
    last = local(Step)
    status = RUNNING
    begin(machine, view(Program, watch.program), thread, entry, watch.stack)
    watch.stamp += 1
    last.first = last.second = view(_Point, machine.memory + watch.origin).value * f32(np.nan)
    while status == RUNNING:
        at = thread.at
        top = thread.top
        op = thread.code[at].op
        a = thread.stack[max(top - 1, 0)]
        b = thread.stack[top]
        if thread.code[at].fault:
            break
        if watch.undo_room and Op.STORE1 <= op <= Op.BLOCK_COPY and op != Op.ARG:
            size = thread.code[at].operand if op == Op.BLOCK_COPY else 1
            if not _prepare_undo(machine, watch, a & machine.mask, size):
                break
        if watch.first_frames[at] < 0:
            watch.first_frames[at] = watch.frame
        if op == Op.CALL and b < 0:
            status = _call_host(machine, watch, thread, ~b)
        else:
            if Op.EQ <= op <= Op.GEF:
                _branch(watch, thread, op, a, b)
            status = execute(machine, thread)
            if status == RUNNING:
                _after(machine, watch, thread, at, top, a, b)
        if watch.step_room:
            _follow(machine, watch, at, last)
    while watch.undo_count:
        watch.undo_count -= 1
        undo = watch.undos[watch.undo_count]
        view(_Word, machine.memory + undo.address).value = undo.word
    watch.faulted[watch.frame] = status != RETURNED
    machine.fault = 0
    watch.frame += 1
    return 0
