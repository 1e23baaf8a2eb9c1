"""Productions for statements: stores, copies, branches, loops, switches, and code that faults."""

from functools import partial

from verimove.qvm import ENTRY_FRAME, MAX_OPERANDS, STACK_BYTES, Op, library
from verimove.verify.jit.builder import COUNTERS, STORE, WIDTHS, FunctionBuilder, Signature, argument
from verimove.verify.jit.calls import call, pass_arguments, system_call
from verimove.verify.jit.choices import weighted
from verimove.verify.jit.expressions import address, data_address, maybe_conditional_address, real_binary
from verimove.verify.jit.linking import INT_MAX, INT_MIN, MEMORY, QUIET_NAN, Label

_FAR = 1 << 30  # an instruction beyond any module
_UNSERVED_CALLS = ~0, ~24, ~107, ~109, ~112  # the targets of system calls that `library` lacks


def assign(out: FunctionBuilder, depth: int) -> None:
    """Store an integer of any width."""
    width = out.pick(WIDTHS)
    maybe_conditional_address(out, width, depth - 1)
    out.above_operand(out.integer, depth)
    out.emit(STORE[width])


def assign_real(out: FunctionBuilder, depth: int) -> None:
    """Store a float, and replace it with a known NaN if it is one. Nothing in between can fault."""
    words = [slot.offset for slot in out.locals if slot.width == 4]
    place = (Op.LOCAL, out.pick(words)) if words else (Op.CONST, out.global_word())
    out.emit(*place)
    out.above_operand(partial(real_binary, out) if out.below(3) else out.real, depth)
    out.emit(Op.STORE4)
    for _ in range(2):
        out.emit(*place)
        out.emit(Op.LOAD4)
    done = Label()
    out.emit(Op.EQF, done)
    out.emit(*place)
    out.with_constant(Op.STORE4, QUIET_NAN)
    out.code.append(done)


def assign_by_arg(out: FunctionBuilder, depth: int) -> None:
    """Use ARG as a store like any other, into a local or an argument's place, and read that back."""
    words = [slot.offset for slot in out.locals if slot.width == 4]
    out.emit(Op.CONST, out.global_word())
    out.above_operand(out.integer, depth)
    unused = argument(-1) if out.pending_arguments else argument(0)
    place = out.pick([unused, *words])
    out.emit(Op.ARG, place)
    out.load(place)
    out.emit(Op.STORE4)


def assign_call(out: FunctionBuilder, depth: int) -> None:
    """Store the result of a call."""
    out.emit(Op.CONST, out.global_word())
    out.above_operand(partial(call, out), depth)
    out.emit(Op.STORE4)


def discard(out: FunctionBuilder, depth: int) -> None:
    """Compute a value and pop it."""
    out.integer(depth)
    out.emit(Op.POP)


def no_operation(out: FunctionBuilder, _: int) -> None:
    """An instruction that does nothing."""
    out.emit(out.pick((Op.IGNORE, Op.BREAK)))


def copy(out: FunctionBuilder, depth: int) -> None:
    """Write a block of bytes, with BLOCK_COPY or a system call."""
    size = out.pick((4, 0, 1, 3, 8, 12, 37, 100))
    number = out.pick((None, None, None, library.MEMSET, library.MEMCPY, library.STRNCPY))

    def block(depth: int) -> None:
        if out.uses_pointers:
            out.keeps_arguments = False
            address(out, size, depth)
        else:
            data_address(out, size, depth)

    if number is None or out.pending_arguments:
        out.two_operands(block, depth - 1)
        out.emit(Op.BLOCK_COPY, size)
        return
    source = out.integer if number == library.MEMSET else block
    pass_arguments(out, [block, source, lambda _: out.emit(Op.CONST, size)], depth - 1)
    system_call(out, number)
    out.emit(Op.POP)


def if_then(out: FunctionBuilder, depth: int) -> None:
    """A statement that a branch may skip."""
    skip = Label()
    out.branch(skip, depth)
    out.statement(depth)
    out.code.append(skip)


def if_then_else(out: FunctionBuilder, depth: int) -> None:
    """One of two statements."""
    out.if_else(out.statement, depth)


def leave_early(out: FunctionBuilder, depth: int) -> None:
    """A conditional return."""
    if out.pending_operands:
        return if_then(out, depth)
    skip = Label()
    out.branch(skip, depth)
    out.integer(depth)
    out.emit(Op.LEAVE, out.frame)
    out.code.append(skip)


def loop(out: FunctionBuilder, depth: int) -> None:
    """A counted loop. Now and then it has a second entry, which makes the control-flow graph irreducible."""
    counter = COUNTERS + 4 * depth
    top = Label()
    middle = Label()
    done = Label()
    out.emit(Op.LOCAL, counter)
    out.with_constant(Op.STORE4, 1 + out.below(5))
    if out.one_in(5):
        out.branch(middle, 0)
    out.code.append(top)
    out.statement(depth)
    out.code.append(middle)
    out.emit(Op.LOCAL, counter)
    out.load(counter)
    out.with_constant(Op.SUB, 1)
    out.emit(Op.STORE4)
    out.load(counter)
    out.emit(Op.PUSH)
    if out.one_in(2):
        out.emit(Op.LEI, done)
        out.with_constant(Op.JUMP, top)
    else:
        out.emit(Op.GTI, top)
    out.code.append(done)


def repeat(out: FunctionBuilder, depth: int) -> None:
    """Repeat a statement until a condition fails, which may be never."""
    top = Label()
    out.code.append(top)
    out.statement(depth)
    out.branch(top, depth)


def switch(out: FunctionBuilder, depth: int) -> None:
    """A computed jump to cases that fall through. A case before the jump loops until the budget ends."""
    cases = [Label(), Label()]
    way = out.way(table=4, constant=1, conditional=2, backward=1)
    if way == "backward":
        out.code.append(cases[1])
    if out.pending_operands:  # only an earlier jump to it gives the first case its depth
        out.branch(cases[0], 0)
    if way == "table":
        out.table_lookup(cases * out.pick((1, 2)), depth)
    elif way == "constant":
        out.emit(Op.CONST, out.pick(cases))
        out.emit(Op.IGNORE)
    else:
        targets = list(cases)
        out.if_else(lambda _: out.emit(Op.CONST, targets.pop()), depth)
    out.emit(Op.JUMP)
    for case in cases[:1] if way == "backward" else cases:
        out.code.append(case)
        out.statement(depth - 1)


def faulting_statement(out: FunctionBuilder, depth: int) -> None:
    """Code that must fault or only just does not, which a branch may skip."""
    skip = Label()
    if out.one_in(2):
        out.branch(skip, depth)
    out.pick(_FAULTS)(out)
    out.code.append(skip)


def _undefined(out: FunctionBuilder) -> None:
    """The undefined instruction."""
    out.emit(Op.UNDEF)


def _wild_jump(out: FunctionBuilder) -> None:
    """A jump out of the function, to its ENTER, or to an instruction with another depth of operands."""
    deeper = Label()
    way = out.way(branch=1, jump=1, table=1, computed=1)
    others = [function.start for function in out.program.functions]
    targets: list[int | Label] = [-1, _FAR, INT_MIN, deeper, deeper, out.end, *others]
    target = out.pick(targets)
    if way == "branch":
        out.branch(target, 0)
    elif way == "jump":
        out.with_constant(Op.JUMP, target)
    elif way == "table" and isinstance(target, Label):
        out.table_lookup([target, deeper], 0)
        out.emit(Op.JUMP)
    else:
        out.leaf()
        out.with_constant(Op.BOR, _FAR)
        out.emit(Op.JUMP)
    out.emit(Op.PUSH)
    out.code.append(deeper)
    out.emit(Op.UNDEF)
    out.emit(Op.POP)


def _wild_call(out: FunctionBuilder) -> None:
    """A call of something that is no function, or a system call that nothing serves."""
    inside = Label()
    way = out.way(constant=1, table=1, computed=1)
    out.code.append(inside)
    if way == "constant":
        targets: list[int | Label] = [inside, inside, _FAR, *_UNSERVED_CALLS, INT_MIN]
        out.emit(Op.CONST, out.pick(targets))
    elif way == "table":
        out.table_lookup([inside, inside], 0)
    else:
        out.leaf()
        out.with_constant(Op.BAND, -0x10001)
        out.with_constant(Op.BOR, _FAR)
    out.emit(Op.CALL)
    out.emit(Op.POP)


def _wrong_depth(out: FunctionBuilder) -> None:
    """Leave too many or too few values on the operand stack, or fill it to its limit."""
    if out.pending_operands:
        out.emit(Op.PUSH)
        out.emit(Op.LEAVE, out.frame)
    elif out.one_in(30):
        count = MAX_OPERANDS + out.below(2)
        for op in [Op.PUSH] * count + [Op.POP] * count:
            out.emit(op)
    else:
        for _ in range(out.below(3)):
            out.emit(Op.PUSH)
        for _ in range(3):
            out.emit(*out.pick(((Op.POP, 0), (Op.LEAVE, out.frame), (Op.ARG, 4))))


def _call_bad_frame(out: FunctionBuilder) -> None:
    """Call a function whose frame is invalid or too large, or is valid by one word. Nothing in it is read."""
    room = STACK_BYTES - ENTRY_FRAME - out.frame
    frame = out.pick((-4, 6, 0, 4, 8, room, room + 4, STACK_BYTES, (1 << 31) - 4, INT_MIN))
    callee = FunctionBuilder(out.program, Signature(0), 0)
    callee.emit(Op.ENTER, frame)
    callee.with_constant(out.pick((Op.CALL, Op.BCOM)), -1)
    callee.emit(Op.LEAVE, out.pick((frame, frame, 12)))
    out.with_constant(Op.CALL, callee.start)
    out.emit(Op.POP)


def _copy_outside(out: FunctionBuilder) -> None:
    """Write a block that runs past the end of memory, with BLOCK_COPY or a system call."""
    size, edge = out.pick(((-1, 0), (INT_MIN, 0), (MEMORY + 1, 0), (8, MEMORY - 7), (2, -1), (INT_MAX, 8)))
    number = out.pick((None, None, library.MEMSET, library.MEMCPY, library.STRNCPY))
    ends = (0, edge) if number in (None, library.MEMCPY) and out.one_in(2) else (edge, 0)
    if number is None:
        out.emit(Op.CONST, ends[0])
        out.with_constant(Op.BLOCK_COPY, ends[1], size)
        return
    for index, value in enumerate((*ends, size)):
        out.with_constant(Op.ARG, value, argument(index))
    system_call(out, number)
    out.emit(Op.POP)


_FAULTS = weighted(
    {_undefined: 1, _wild_jump: 3, _wild_call: 3, _wrong_depth: 2, _call_bad_frame: 3, _copy_outside: 2}
)
