"""Productions for whole functions, for calls of them, and for system calls."""

from collections.abc import Callable

from verimove.qvm import Op, library
from verimove.verify.jit import builder
from verimove.verify.jit.builder import STORE, FunctionBuilder, Signature, argument
from verimove.verify.jit.expressions import binary, real_binary, through_argument
from verimove.verify.jit.linking import ZEROS, Label

_MATHEMATICS = library.SQRT, library.SIN, library.COS, library.ATAN2, library.FLOOR, library.CEIL
_GARBAGE_FRAME = 16
_COPY_BYTES = 256  # each function copies its locals to one of _COPIES areas of this size, after ZEROS
_COPIES = 64


def function_body(out: FunctionBuilder) -> None:
    """A whole function. At its end it copies its locals below the stack, where the engines are compared."""
    out.emit(Op.ENTER, out.frame)
    for slot in out.locals:
        if out.below(4 if out.outermost else 2):  # or else it starts as what an earlier call left there
            out.emit(Op.LOCAL, slot.offset)
            out.leaf()
            out.emit(STORE[slot.width])
        out.slots.append(slot)
    if out.locals:
        out.regions.append(range(builder.LOCALS, out.locals[-1].offset + out.locals[-1].width))
    if out.signature.pointer_bytes:
        _assign_through_argument(out)
    if out.signature.recursive or out.recurses_forever:
        _recurse(out)
    while out.program.size < out.program.limit:
        start = len(out.program.choices.made)
        if not out.below(24 if out.outermost else 2):
            break
        out.statement(out.depth)
        out.program.choices.end_span(start)
    copy_at = ZEROS + _COPY_BYTES * (1 + out.program.functions.index(out) % _COPIES)
    for slot in out.locals:
        out.emit(Op.CONST, copy_at + slot.offset)
        out.load(*slot)
        out.emit(STORE[slot.width])
    out.integer(out.depth - 1)
    out.emit(Op.POP if out.one_in(400) else Op.LEAVE, out.frame)  # without LEAVE it runs off its end
    out.code.append(out.end)


def _assign_through_argument(out: FunctionBuilder) -> None:
    width = out.pick([width for width in builder.WIDTHS if width <= out.signature.pointer_bytes])
    through_argument(out, width)
    out.above_operand(out.integer, 1)
    out.emit(STORE[width])


def _recurse(out: FunctionBuilder) -> None:
    """Call the function itself, while its count lasts or else for ever."""
    done = Label()
    signature = out.signature
    if not out.recurses_forever:
        out.load(out.count_at)
        out.emit(Op.PUSH)
        out.emit(Op.LEI, done)
    out.emit(Op.CONST, out.global_word())
    for index in range(signature.words):
        out.leaf()
        out.emit(Op.ARG, argument(index))
    if signature.pointer_bytes:
        out.load(out.pointer_at)
        out.emit(Op.ARG, out.pointer_at - out.frame)
    if signature.recursive:
        out.load(out.count_at)
        out.with_constant(Op.SUB, 1)
        out.emit(Op.ARG, out.count_at - out.frame)
    out.with_constant(Op.CALL, out.start)
    out.emit(Op.STORE4)
    out.code.append(done)


def call(out: FunctionBuilder, depth: int) -> None:
    """Call a new function. Its arguments may include a pointer into this frame, or this function's own."""
    if out.pending_arguments:
        return binary(out, depth)
    if out.one_in(2):
        _leave_garbage(out)
    makers: list[Callable[[int], None]] = [out.integer] * out.below(builder.MOST_ARGUMENTS - 1)
    signature = Signature(len(makers), recursive=out.one_in(5))
    if out.signature.pointer_bytes and out.one_in(2):
        signature = out.signature._replace(words=signature.words, recursive=signature.recursive)
        makers.append(lambda _: out.load(out.pointer_at))
    elif out.uses_pointers and out.regions:
        region = out.pick(out.regions)
        signature = signature._replace(pointer_bytes=len(region), bytes_below=out.below(len(region)))
        out.keeps_arguments = False
        makers.append(lambda _: out.emit(Op.LOCAL, region[signature.bytes_below]))
    if signature.recursive:
        makers.append(lambda _: out.emit(Op.CONST, out.below(5)))
    pass_arguments(out, makers, depth - 1)
    out.pending_arguments += 1
    _call_new_function(out, signature)
    out.pending_arguments -= 1


def _leave_garbage(out: FunctionBuilder) -> None:
    """Call a function that leaves words where the next one's locals will be."""
    callee = FunctionBuilder(out.program, Signature(0), 0)
    callee.emit(Op.ENTER, _GARBAGE_FRAME)
    for offset in range(argument(0), _GARBAGE_FRAME, 4):
        callee.emit(Op.LOCAL, offset)
        callee.leaf()
        callee.emit(Op.STORE4)
    callee.emit(Op.PUSH)
    callee.emit(Op.LEAVE, _GARBAGE_FRAME)
    out.with_constant(Op.CALL, callee.start)
    out.emit(Op.POP)


def _call_new_function(out: FunctionBuilder, signature: Signature) -> None:
    """Generate the callee and call it, directly or through a pointer to one or either of two."""
    way = out.way(direct=5, twice=1, pointer=1, two_targets=1)
    callees = list[FunctionBuilder]()
    for _ in range(2 if way == "two_targets" else 1):
        callees.append(FunctionBuilder(out.program, signature, max(out.depth - 1, 1)))
        function_body(callees[-1])
    targets = [callees[0].start, callees[-1].start]
    if way in ("direct", "twice"):
        if way == "twice" and callees[0].keeps_arguments:  # they are still there for a second call
            out.with_constant(Op.CALL, targets[0])
            out.emit(Op.POP)
        out.emit(Op.CONST, targets[0])
    elif out.one_in(2):
        out.if_else(lambda _: out.emit(Op.CONST, targets.pop()), 0)
    else:
        out.table_lookup(targets, 0)
    out.emit(Op.CALL)


def pass_arguments(out: FunctionBuilder, makers: list[Callable[[int], None]], depth: int) -> None:
    """Store the value that each of `makers` generates as an argument."""
    if out.one_in(3):  # all wait on the operand stack, so they may be calls themselves
        for make in makers:
            out.above_operand(make, depth)
        for index in reversed(range(len(makers))):
            out.emit(Op.ARG, argument(index))
        return
    out.pending_arguments += 1
    for index, make in enumerate(makers):
        make(depth)
        out.emit(Op.ARG, argument(index))
    out.pending_arguments -= 1


def system_call(out: FunctionBuilder, number: int) -> None:
    """Make a system call, whose target is now and then computed."""
    if out.one_in(4):
        out.with_constant(Op.BCOM, number)
    else:
        out.emit(Op.CONST, ~number)
    out.emit(Op.CALL)


def mathematics(out: FunctionBuilder, depth: int) -> None:
    """The float result of a system call such as `sqrt`."""
    if out.pending_arguments:
        return real_binary(out, depth)
    number = out.pick(_MATHEMATICS)
    count = 2 if number == library.ATAN2 else 1
    pass_arguments(out, [out.real] * count, depth)
    system_call(out, number)
    for index in range(count):  # a NaN must not stay on the stack
        out.emit(Op.PUSH)
        out.emit(Op.ARG, argument(index))
