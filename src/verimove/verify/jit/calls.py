"""Whole functions, and calls of them and of the host."""

from collections.abc import Callable

from verimove.qvm import Op, library
from verimove.verify.jit.addresses import through_argument
from verimove.verify.jit.function import LOCALS, MOST_ARGUMENTS, STORE, WIDTHS, Function, Signature
from verimove.verify.jit.linking import WORDS_END, ZEROS, Label
from verimove.verify.jit.values import binary, real_binary

_MATHEMATICS = library.SQRT, library.SIN, library.COS, library.ATAN2, library.FLOOR, library.CEIL
_LITTERED_FRAME = 16


def write(out: Function) -> None:
    out.emit(Op.ENTER, out.frame)
    for slot in out.locals:
        if out.below(4 if out.outermost else 2):  # or else it starts as what an earlier call left there
            out.emit(Op.LOCAL, slot.offset)
            out.leaf()
            out.emit(STORE[slot.width])
        out.slots.append(slot)
    if out.locals:
        out.regions.append(range(LOCALS, sum(out.locals[-1])))
    if out.signature.window:
        assign_through_argument(out)
    if out.signature.counted or out.runaway:
        recurse(out)
    while out.has_room():
        start = len(out.whole.choices.made)
        if not out.below(24 if out.outermost else 2):
            break
        out.statement(out.depth)
        out.whole.choices.end_part(start)
    for slot in out.locals:
        out.emit(Op.CONST, ZEROS + 256 * (1 + out.whole.functions.index(out) % 64) + slot.offset)
        out.load(*slot)
        out.emit(STORE[slot.width])
    out.integer(out.depth - 1)
    out.emit(Op.POP if out.one_in(400) else Op.LEAVE, out.frame)
    out.code.append(out.end)


def assign_through_argument(out: Function) -> None:
    width = out.pick([width for width in WIDTHS if width <= out.signature.window])
    through_argument(out, width)
    out.holding(out.integer, 1)
    out.emit(STORE[width])


def recurse(out: Function) -> None:
    done = Label()
    signature = out.signature
    if not out.runaway:
        out.load(out.count_at)
        out.emit(Op.PUSH)
        out.emit(Op.LEI, done)
    out.emit(Op.CONST, 4 * out.below(WORDS_END // 4))
    for index in range(signature.words):
        out.leaf()
        out.emit(Op.ARG, 8 + 4 * index)
    if signature.window:
        out.load(out.pointer_at)
        out.emit(Op.ARG, out.pointer_at - out.frame)
    if signature.counted:
        out.load(out.count_at)
        out.apply(Op.SUB, 1)
        out.emit(Op.ARG, out.count_at - out.frame)
    out.apply(Op.CALL, out.start)
    out.emit(Op.STORE4)
    out.code.append(done)


def call(out: Function, depth: int) -> None:
    if out.arguments_wait:
        return binary(out, depth)
    if out.one_in(2):
        litter(out)
    makers: list[Callable[[int], None]] = [out.integer] * out.below(MOST_ARGUMENTS - 1)
    signature = Signature(len(makers), counted=out.one_in(5))
    if out.signature.window and out.one_in(2):
        signature = signature._replace(window=out.signature.window, below=out.signature.below)
        makers.append(lambda _: out.load(out.pointer_at))
    elif out.points and out.regions:
        region = out.pick(out.regions)
        signature = signature._replace(window=len(region), below=out.below(len(region)))
        out.keeps_arguments = False
        makers.append(lambda _: out.emit(Op.LOCAL, region[signature.below]))
    if signature.counted:
        makers.append(lambda _: out.emit(Op.CONST, out.below(5)))
    pass_arguments(out, makers, depth - 1)
    out.arguments_wait += 1
    call_new_function(out, signature, depth)
    out.arguments_wait -= 1


def litter(out: Function) -> None:
    """Call a function that leaves words where the next one's locals will be."""
    callee = Function(out.whole, Signature(0), 0)
    callee.emit(Op.ENTER, _LITTERED_FRAME)
    for offset in range(8, _LITTERED_FRAME, 4):
        callee.emit(Op.LOCAL, offset)
        callee.leaf()
        callee.emit(Op.STORE4)
    callee.emit(Op.PUSH)
    callee.emit(Op.LEAVE, _LITTERED_FRAME)
    out.apply(Op.CALL, callee.start)
    out.emit(Op.POP)


def call_new_function(out: Function, signature: Signature, depth: int) -> None:
    way = out.below(8)
    callees = list[Function]()
    for _ in range(2 if way == 7 else 1):
        callees.append(Function(out.whole, signature, max(out.depth - 1, 1)))
        write(callees[-1])
    first = callees[0].start
    last = callees[-1].start
    if way >= 6 and out.one_in(2):
        targets = [first, last]
        out.either(lambda _: out.emit(Op.CONST, targets.pop()), 0)
    elif way >= 6:
        out.look_up([first, last], 0)
    else:
        if way == 5 and callees[0].keeps_arguments:  # they are still there for a second call
            out.apply(Op.CALL, first)
            out.emit(Op.POP)
        out.emit(Op.CONST, first)
    out.emit(Op.CALL)


def pass_arguments(out: Function, makers: list[Callable[[int], None]], depth: int) -> None:
    if out.one_in(3):  # all wait on the operand stack, so they may be calls themselves
        for make in makers:
            out.holding(make, depth)
        for index in reversed(range(len(makers))):
            out.emit(Op.ARG, 8 + 4 * index)
        return
    out.arguments_wait += 1
    for index, make in enumerate(makers):
        make(depth)
        out.emit(Op.ARG, 8 + 4 * index)
    out.arguments_wait -= 1


def system_call(out: Function, number: int) -> None:
    if out.one_in(4):
        out.apply(Op.BCOM, number)
    else:
        out.emit(Op.CONST, ~number)
    out.emit(Op.CALL)


def mathematics(out: Function, depth: int) -> None:
    if out.arguments_wait:
        return real_binary(out, depth)
    number = out.pick(_MATHEMATICS)
    count = 2 if number == library.ATAN2 else 1
    pass_arguments(out, [out.real] * count, depth)
    system_call(out, number)
    for index in range(count):  # a NaN must not stay on the stack
        out.emit(Op.PUSH)
        out.emit(Op.ARG, 8 + 4 * index)
