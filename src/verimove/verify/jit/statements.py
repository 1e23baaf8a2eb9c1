"""Statements: stores, copies, branches, loops and switches."""

from functools import partial

from verimove.qvm import Op, library
from verimove.verify.jit.addresses import address, data_address, either_address
from verimove.verify.jit.calls import call, pass_arguments, system_call
from verimove.verify.jit.function import COUNTERS, STORE, WIDTHS, Function
from verimove.verify.jit.linking import WORDS_END, Label
from verimove.verify.jit.values import real_binary

_QUIET_NAN = 0x7FC00000


def assign(out: Function, depth: int) -> None:
    width = out.pick(WIDTHS)
    either_address(out, width, depth - 1)
    out.holding(out.integer, depth)
    out.emit(STORE[width])


def assign_real(out: Function, depth: int) -> None:
    """Nothing between the store and its repair can fault."""
    words = [slot.offset for slot in out.locals if slot.width == 4]
    place = (Op.LOCAL, out.pick(words)) if words else (Op.CONST, 4 * out.below(WORDS_END // 4))
    out.emit(*place)
    out.holding(partial(real_binary, out) if out.below(3) else out.real, depth)
    out.emit(Op.STORE4)
    for _ in range(2):
        out.emit(*place)
        out.emit(Op.LOAD4)
    out.emit(Op.EQF, done := Label())
    out.emit(*place)
    out.apply(Op.STORE4, _QUIET_NAN)
    out.code.append(done)


def assign_by_arg(out: Function, depth: int) -> None:
    """ARG is a store like any other, into a local or where one can read it."""
    words = [slot.offset for slot in out.locals if slot.width == 4]
    out.emit(Op.CONST, 4 * out.below(WORDS_END // 4))
    out.holding(out.integer, depth)
    out.emit(Op.ARG, place := out.pick([4 if out.arguments_wait else 8, *words]))
    out.load(place)
    out.emit(Op.STORE4)


def keep_call(out: Function, depth: int) -> None:
    out.emit(Op.CONST, 4 * out.below(WORDS_END // 4))
    out.holding(partial(call, out), depth)
    out.emit(Op.STORE4)


def discard(out: Function, depth: int) -> None:
    out.integer(depth)
    out.emit(Op.POP)


def idle(out: Function, _: int) -> None:
    out.emit(out.pick((Op.IGNORE, Op.BREAK)))


def copy(out: Function, depth: int) -> None:
    size = out.pick((4, 0, 1, 3, 8, 12, 37, 100))
    way = out.below(6)

    def block(depth: int) -> None:
        if out.points:
            out.keeps_arguments = False
        (address if out.points else data_address)(out, size, depth)

    if way < 3 or out.arguments_wait:
        block(depth - 1)
        out.holding(block, depth - 1)
        out.emit(Op.BLOCK_COPY, size)
        return
    number = (library.MEMSET, library.MEMCPY, library.STRNCPY)[way - 3]
    source = out.integer if number == library.MEMSET else block
    pass_arguments(out, [block, source, lambda _: out.emit(Op.CONST, size)], depth - 1)
    system_call(out, number)
    out.emit(Op.POP)


def maybe(out: Function, depth: int) -> None:
    out.branch(skip := Label(), depth)
    out.statement(depth)
    out.code.append(skip)


def one_or_other(out: Function, depth: int) -> None:
    out.either(out.statement, depth)


def leave_early(out: Function, depth: int) -> None:
    if out.held:
        return maybe(out, depth)
    out.branch(skip := Label(), depth)
    out.integer(depth)
    out.emit(Op.LEAVE, out.frame)
    out.code.append(skip)


def loop(out: Function, depth: int) -> None:
    """Now and then it has a second way in, which no structured language can write."""
    counter = COUNTERS + 4 * depth
    top = Label()
    middle = Label()
    done = Label()
    out.emit(Op.LOCAL, counter)
    out.apply(Op.STORE4, 1 + out.below(5))
    if out.one_in(5):
        out.branch(middle, 0)
    out.code.append(top)
    out.statement(depth)
    out.code.append(middle)
    out.emit(Op.LOCAL, counter)
    out.load(counter)
    out.apply(Op.SUB, 1)
    out.emit(Op.STORE4)
    out.load(counter)
    out.emit(Op.PUSH)
    if out.one_in(2):
        out.emit(Op.LEI, done)
        out.apply(Op.JUMP, top)
    else:
        out.emit(Op.GTI, top)
    out.code.append(done)


def repeat(out: Function, depth: int) -> None:
    """Until a condition fails, which may be never."""
    out.code.append(top := Label())
    out.statement(depth)
    out.branch(top, depth)


def switch(out: Function, depth: int) -> None:
    """Cases fall through. One may come before the jump, which then runs until the budget ends it."""
    cases = [Label(), Label()]
    way = out.below(8)
    if way == 7:
        out.code.append(cases[1])
    if out.held:  # only an earlier jump to it gives the first case its depth
        out.branch(cases[0], 0)
    if way < 4:
        out.look_up(cases * out.pick((1, 2)), depth)
    elif way == 4:
        out.emit(Op.CONST, out.pick(cases))
        out.emit(Op.IGNORE)
    else:
        targets = list(cases)
        out.either(lambda _: out.emit(Op.CONST, targets.pop()), depth)
    out.emit(Op.JUMP)
    for case in cases[: 1 if way == 7 else 2]:
        out.code.append(case)
        out.statement(depth - 1)
